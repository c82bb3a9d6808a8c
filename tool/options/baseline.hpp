#pragma once

#include <span>
#include <string>
#include <vector>

#include "reporters/readers/read.hpp"
#include "tool/options/command.hpp"

namespace collbench {

/// --baseline and --threshold.
std::vector<Option> baseline_options();

/// What a run is compared with.
struct Baseline {
  std::vector<Report> reports;
  std::vector<std::string> left_out;  // each a file and the reason
  double threshold = 0;

  /// Adds what was left out on reading to what the comparison left out.
  void note_left_out(Report& compared) const;
};

/// Of a folder it takes only the runs that passed, and none of `new_files`. Throws UsageError.
Baseline read_baseline(const Arguments& arguments, std::span<const std::string> new_files,
                       const LogFacts& facts = {});

}  // namespace collbench
