#include "collectives/analysis/history/series.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <unordered_map>

#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"

namespace collbench {
namespace {

/// One return to an earlier value may be a rollback. Many values with few runs each, such as the
/// day of the week, would leave no series long enough to show a step.
std::set<std::string> labels_that_take_turns(const Runs& runs) {
  struct Values {
    std::set<std::string> seen;
    std::string last;
    int returns = 0;
  };
  std::map<std::string, Values> labels;
  for (const Report* run : runs) {
    for (const auto& [name, value] : run->run.labels) {
      Values& values = labels[name];
      if (!values.seen.insert(value).second && value != values.last) ++values.returns;
      values.last = value;
    }
  }
  std::set<std::string> names;
  for (const auto& [name, values] : labels) {
    const std::size_t parts = values.seen.size();
    if (values.returns >= 2 && runs.size() >= parts * std::min(parts, kFewestRuns)) {
      names.insert(name);
    }
  }
  return names;
}

std::string series_name(const Report& report, const std::set<std::string>& labels) {
  const RunInfo& run = report.run;
  std::vector<std::string> parts{run.backend.value_or(run.tool)};
  if (run.world_size) parts.push_back(counted(static_cast<std::size_t>(*run.world_size), "rank"));
  if (report.diagnosis) parts.emplace_back("diagnose");
  if (report.tuning) parts.emplace_back("tune");
  if (std::ranges::count(report.results, "isolated", &Result::timing) > 0) {
    parts.emplace_back("isolated");
  }
  for (const auto& [name, value] : run.labels) {
    if (name == kClusterLabel || labels.contains(name)) {
      parts.push_back(fmt::format("{}={}", name, value));
    }
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

LaunchTime time_of(std::size_t launch, const Result& result, bool by_mean) {
  constexpr double kIntervalInErrors = 2 * 1.96;
  const TimeStatistics& time = result.time_us;
  LaunchTime seen{launch, (by_mean && time.mean > 0.0 ? time.mean : time.typical()).value_or(1)};
  if (time.ci_low > 0.0 && time.ci_high > time.ci_low) {
    seen.standard_error =
        std::log(time.ci_high.value_or(1) / time.ci_low.value_or(1)) / kIntervalInErrors;
  }
  for (const double again_us : result.retests_us) {
    if (again_us > 0 && again_us < seen.time_us) seen = {launch, again_us};
  }
  return seen;
}

}  // namespace

std::optional<std::string> cluster_of(const Report& report) {
  const auto found = report.run.labels.find(std::string(kClusterLabel));
  return found == report.run.labels.end() ? std::nullopt : std::optional(found->second);
}

void sort_by_start(Runs& runs) {
  std::ranges::stable_sort(runs, [](const Report* first, const Report* second) {
    return first->run.started_at < second->run.started_at;
  });
}

bool same_launch(const Report& first, const Report& second) {
  const auto same_result = [](const Result& one, const Result& other) {
    return one.time_us.typical() == other.time_us.typical() && one.case_id == other.case_id;
  };
  return first.run.started_at == second.run.started_at &&
         std::ranges::equal(first.results, second.results, same_result);
}

std::vector<std::string> series_names(const Runs& runs) {
  std::map<std::string, Runs> alike;
  for (const Report* run : runs) alike[series_name(*run, {})].push_back(run);
  std::map<std::string, std::set<std::string>> labels;
  for (const auto& [name, its_runs] : alike) labels[name] = labels_that_take_turns(its_runs);
  std::vector<std::string> names;
  names.reserve(runs.size());
  for (const Report* run : runs) names.push_back(series_name(*run, labels[series_name(*run, {})]));
  return names;
}

std::vector<CaseHistory> match_cases(const Runs& runs) {
  using Occurrences = std::vector<std::pair<std::size_t, const Result*>>;
  std::unordered_map<std::string_view, Occurrences> by_id;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    for (const Result& result : runs[run]->results) {
      if (is_timed(result)) by_id[result.case_id].emplace_back(run, &result);
    }
  }
  std::map<std::tuple<std::string, std::optional<std::uint64_t>, std::string_view>, CaseHistory>
      sorted;
  for (const auto& [id, seen] : by_id) {
    const Result* latest = seen.back().second;
    const bool by_mean =
        std::ranges::any_of(seen, [](const auto& one) { return !one.second->time_us.median; });
    CaseHistory& history = sorted[{sweep_id(latest->key), latest->key.bytes, id}];
    history.result = latest;
    for (const auto& [run, result] : seen) {
      history.times.push_back(time_of(run, *result, by_mean));
    }
  }
  std::vector<CaseHistory> cases;
  cases.reserve(sorted.size());
  for (auto& entry : sorted) cases.push_back(std::move(entry.second));
  return cases;
}

std::string describe_cases(std::span<const Result* const> results) {
  constexpr std::size_t kMostSweeps = 4;
  std::map<std::string, std::set<std::uint64_t>> sweeps;
  for (const Result* result : results) {
    std::set<std::uint64_t>& sizes = sweeps[sweep_id(result->key)];
    if (result->key.bytes) sizes.insert(*result->key.bytes);
  }
  std::vector<std::string> parts;
  for (const auto& [sweep, sizes] : sweeps) {
    std::string& part = parts.emplace_back(sweep);
    if (sizes.empty()) continue;
    part += (sizes.size() > 1 ? " from " : " at ") + format_bytes(*sizes.begin());
    if (sizes.size() > 1) part += " to " + format_bytes(*sizes.rbegin());
  }
  return some_of(std::move(parts), kMostSweeps);
}

}  // namespace collbench
