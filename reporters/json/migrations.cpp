#include "reporters/json/migrations.hpp"

#include <array>
#include <utility>

namespace collbench {

namespace {

/// Release 0.1.0 saved no reasons. A new comparison has to remove these warnings of an earlier one,
/// so they are recognised by their advice, which never varied.
constexpr std::array<std::pair<Reason, std::string_view>, 3> kAdviceOfFirstRelease{{
    {Reason::single_baseline, "Keep five or more runs in a folder, and give that as --baseline."},
    {Reason::baseline_cases_missing, "Run the same cases, if they still matter."},
    {Reason::baseline_incomplete, "If it did finish and only its footer is lost, add --complete."},
}};

}  // namespace

void migrate(Report& report) {
  for (Finding& finding : report.findings) {
    for (const auto& [reason, advice] : kAdviceOfFirstRelease) {
      if (finding.evidence.empty() && finding.advice == advice) {
        finding.evidence = make_finding(reason).evidence;
      }
    }
  }
}

}  // namespace collbench
