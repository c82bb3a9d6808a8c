#pragma once

#include <span>
#include <string>
#include <vector>

#include "collectives/results/report.hpp"
#include "reporters/writers/table.hpp"

namespace collbench {

/// A finding, or several with one cause, in words. All text is raw: each format escapes it.
struct ShownFinding {
  Severity severity = Severity::error;
  std::string title;  // "error: slow_link"
  std::string message;
  std::vector<std::string> members;  // lines on the findings that it stands for
  std::vector<std::string> details;  // a line each for what the message leaves out
  std::string origin;                // the report or log, where there are several
  std::string advice;

  bool operator==(const ShownFinding&) const = default;

  Tone tone() const;
  /// The details and members, then the advice unless the finding `above` gave the same.
  std::vector<std::string> lines(const ShownFinding* above = nullptr) const;
};

ShownFinding show_finding(const Finding& finding);

struct ShownFindings {
  std::vector<ShownFinding> shown;  // the most severe first
  std::size_t left_out = 0;
  std::string rest;  // a sentence on those that are left out, if any are
};

/// Up to `most` causes, chosen so that findings of one kind do not displace all the others.
ShownFindings show_findings(const Report& report, std::size_t most);

/// "all_gather and all_reduce; 1 KiB to 1 MiB; in world and node", or the ids of a few.
std::string summarise_cases(std::span<const Result* const> results);

}  // namespace collbench
