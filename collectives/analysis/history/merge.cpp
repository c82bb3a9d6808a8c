#include "collectives/analysis/history/merge.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "collectives/core/append.hpp"

namespace collbench {
namespace {

bool same_setting(const Report& first, const Report& second) {
  const bool same_ranks =
      first.run.world_size == second.run.world_size &&
      std::ranges::equal(first.ranks, second.ranks, {}, &RankInfo::host, &RankInfo::host);
  const bool died_at_once = second.results.empty() && second.ranks.empty();
  const bool are_logs = !first.run.command && !second.run.command;
  return are_logs && first.run.source == second.run.source && first.run.tool == second.run.tool &&
         (same_ranks || died_at_once);
}

}  // namespace

void absorb(Report& report, Report other) {
  const bool says_more = other.exit_code == report.exit_code && report.status == Status::incomplete;
  if (says_more || worse_exit_code(report.exit_code, other.exit_code) != report.exit_code) {
    report.status = other.status;
    report.exit_code = other.exit_code;
  }
  std::unordered_map<std::string, std::size_t> index_by_id;
  for (std::size_t i = 0; i < report.results.size(); ++i) {
    index_by_id.emplace(report.results[i].case_id, i);
  }
  for (Result& result : other.results) {
    const auto known = index_by_id.find(result.case_id);
    if (known == index_by_id.end()) {
      report.results.push_back(std::move(result));
    } else if (failed(result) && report.results[known->second].status != ResultStatus::wrong) {
      report.results[known->second] = std::move(result);
    }
  }
  for (Layout& layout : other.layouts) {
    if (std::ranges::count(report.layouts, layout.name, &Layout::name) == 0) {
      report.layouts.push_back(std::move(layout));
    }
  }
  append(report.findings, std::move(other.findings));
  std::ranges::stable_sort(report.findings, {}, &Finding::severity);
  std::erase_if(report.run.settings, [&](const auto& setting) {
    const auto theirs = other.run.settings.find(setting.first);
    return theirs != other.run.settings.end() && theirs->second != setting.second;
  });
}

std::vector<Report> join_tests_of_a_log(std::vector<Report> reports) {
  // Joining takes time in the size of what is joined so far.
  constexpr std::size_t kMostJoined = 64;
  std::vector<Report> joined;
  std::unordered_set<std::string> cases;
  std::size_t tests = 0;
  for (Report& report : reports) {
    const auto repeats = [&](const Result& result) { return cases.contains(result.case_id); };
    if (joined.empty() || tests == kMostJoined || !same_setting(joined.back(), report) ||
        std::ranges::any_of(report.results, repeats)) {
      cases.clear();
      tests = 0;
    }
    for (const Result& result : report.results) cases.insert(result.case_id);
    if (tests++ == 0) {
      joined.push_back(std::move(report));
    } else {
      absorb(joined.back(), std::move(report));
    }
  }
  return joined;
}

}  // namespace collbench
