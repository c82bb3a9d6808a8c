#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "collectives/job/job.hpp"

namespace collbench {

struct TuneSettings {
  double threshold = 0.05;  // the smallest gain that is worth a change
  std::vector<std::string> excluded_algorithms;
  std::optional<std::filesystem::path> rules_file;
};

/// Tries the library's algorithms on each case of the plan, and opens and fills the report. A row
/// holds the default's time. The backend must have a tuner. Throws UsageError for an excluded
/// algorithm that it does not know.
void tune_plan(Job& job, const Plan& plan, const TuneSettings& settings);

}  // namespace collbench
