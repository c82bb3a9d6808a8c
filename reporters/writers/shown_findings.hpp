#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "collectives/results/report.hpp"
#include "reporters/writers/finding_groups.hpp"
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

/// A report's findings, grouped by cause and ranked so that one kind does not displace the others.
class RankedFindings {
 public:
  explicit RankedFindings(const Report& report);

  /// The first `most` causes.
  ShownFindings show(std::size_t most) const;

 private:
  struct Place {
    bool is_note;
    bool is_repeat;
    Severity severity;

    auto operator<=>(const Place&) const = default;
  };

  const Report& report_;
  std::multimap<Place, FindingGroup> groups_;
};

inline ShownFindings show_findings(const Report& report, std::size_t most) {
  return RankedFindings(report).show(most);
}

/// "all_gather and all_reduce; 1 KiB to 1 MiB; in world and node", or the ids of a few.
std::string summarise_cases(std::span<const Result* const> results);

}  // namespace collbench
