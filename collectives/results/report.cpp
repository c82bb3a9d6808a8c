#include "collectives/results/report.hpp"

#include <algorithm>
#include <set>

namespace collbench {
namespace {

ExitCode exit_code_of(ResultStatus status) {
  switch (status) {
    case ResultStatus::wrong:
      return ExitCode::wrong_data;
    case ResultStatus::hung:
      return ExitCode::hang;
    case ResultStatus::failed:
      return ExitCode::environment;
    default:
      return ExitCode::passed;
  }
}

Status status_of(ExitCode code) {
  switch (code) {
    case ExitCode::passed:
      return Status::passed;
    case ExitCode::wrong_data:
      return Status::wrong;
    case ExitCode::hang:
      return Status::hung;
    case ExitCode::slow:
      return Status::slow;
    default:
      return Status::failed;
  }
}

int severity_rank(int code) {
  constexpr std::array kWorstLast{ExitCode::slow, ExitCode::environment, ExitCode::hang,
                                  ExitCode::wrong_data};
  const auto* const found = std::ranges::find(kWorstLast, static_cast<ExitCode>(code));
  if (found == kWorstLast.end()) return code == 0 ? 0 : 1;
  return 2 + static_cast<int>(found - kWorstLast.begin());
}

int exit_code_of(const Finding& finding) {
  if (finding.severity != Severity::error) return 0;
  return static_cast<int>(exit_code_of(finding.kind));
}

}  // namespace

int largest_group(const Layout& layout) {
  std::size_t largest = 0;
  for (const std::vector<int>& group : layout.groups) largest = std::max(largest, group.size());
  return static_cast<int>(largest);
}

int worse_exit_code(int first, int second) {
  return severity_rank(second) > severity_rank(first) ? second : first;
}

void set_status(Report& report) {
  int code = 0;
  for (const Finding& finding : report.findings) {
    code = worse_exit_code(code, exit_code_of(finding));
  }
  for (const Result& result : report.results) {
    code = worse_exit_code(code, static_cast<int>(exit_code_of(result.status)));
  }
  report.exit_code = code;
  report.status = status_of(static_cast<ExitCode>(code));
  std::ranges::stable_sort(report.findings, {}, [](const Finding& finding) {
    return std::pair(finding.severity, -severity_rank(exit_code_of(finding)));
  });
}

bool ended_on_failed_call(const Report& report) {
  const auto first = std::ranges::find_if(report.findings, [](const Finding& finding) {
    return exit_code_of(finding) == static_cast<int>(ExitCode::hang);
  });
  if (first == report.findings.end()) return false;
  if (first->kind != FindingKind::dead_link) return reason_of(*first) == Reason::call_failed;
  return std::ranges::any_of(report.pairs,
                             [](const auto& pair) { return !pair.timed_out.value_or(true); });
}

std::vector<std::string> hosts_of(const std::vector<RankInfo>& roster,
                                  const std::vector<int>& ranks) {
  const std::set<int> wanted(ranks.begin(), ranks.end());
  std::set<std::string> seen;
  std::vector<std::string> hosts;
  for (const RankInfo& member : roster) {
    if (wanted.contains(member.rank) && seen.insert(member.host).second) {
      hosts.push_back(member.host);
    }
  }
  return hosts;
}

}  // namespace collbench
