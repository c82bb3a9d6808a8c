#include "collectives/analysis/history/changes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "collectives/core/host_list.hpp"

namespace collbench {
namespace {

constexpr std::string_view kVariable = "variable ";

Properties environment_of(const Report& report) {
  const RunInfo& run = report.run;
  std::map<std::string, std::set<std::string>> seen{{"tool", {run.tool}}};
  const auto note = [&](const std::string& what, const std::optional<std::string>& value) {
    if (value) seen[what].insert(*value);
  };
  note(run.tool + " version", run.tool_version);
  note("back end", run.backend);
  note("launcher", run.launcher);
  for (const auto& [name, version] : run.libraries) note("library " + name, version);
  for (const auto& [name, value] : run.variables) note(std::string(kVariable) + name, value);
  for (const HostInfo& host : report.hosts) {
    for (const auto& [name, value] : host.facts) note("hosts' " + name, value);
  }
  std::vector<std::string> hosts;
  for (const RankInfo& rank : report.ranks) {
    note("GPU", rank.gpu);
    note("driver", rank.driver);
    hosts.push_back(rank.host);
  }
  if (!hosts.empty()) note("hosts", host_list(hosts));

  Properties environment;
  for (const auto& [what, values] : seen) {
    environment[what] = fmt::format("{}", fmt::join(values, ", "));
  }
  return environment;
}

std::optional<std::string> value_in(const Properties& environment, const std::string& what) {
  const auto found = environment.find(what);
  return found == environment.end() ? std::nullopt : std::optional(found->second);
}

/// Such as a job's id or address.
bool differs_in_every_launch(const std::string& what, std::span<const Properties> earlier) {
  constexpr std::size_t kFewestLaunches = 3;
  std::set<std::optional<std::string>> values;
  for (const Properties& environment : earlier) values.insert(value_in(environment, what));
  return what != "hosts" && earlier.size() >= kFewestLaunches && values.size() == earlier.size();
}

/// The tests of one log may use different kinds of memory, so this goes case by case.
std::optional<EnvironmentChange> memory_change(const Report& fresh,
                                               std::span<const Report* const> baselines) {
  std::unordered_map<std::string_view, std::string> memory_by_case;
  for (const Result& result : fresh.results) {
    if (result.memory) memory_by_case.emplace(result.case_id, *result.memory);
  }
  for (const Report* baseline : baselines) {
    for (const Result& before : baseline->results) {
      const auto now = memory_by_case.find(before.case_id);
      if (now != memory_by_case.end() && before.memory && before.memory != now->second) {
        return EnvironmentChange{"memory", before.memory, now->second};
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<EnvironmentChange> environment_changes(const Report& fresh,
                                                   std::span<const Report* const> baselines) {
  std::vector<const Report*> by_time(baselines.begin(), baselines.end());
  std::ranges::stable_sort(by_time, {},
                           [](const Report* report) { return report->run.started_at; });
  std::vector<Properties> earlier(by_time.size());
  std::ranges::transform(by_time, earlier.begin(),
                         [](const Report* report) { return environment_of(*report); });
  if (earlier.empty()) return {};

  const Properties now = environment_of(fresh);
  Properties either = now;
  either.insert(earlier.back().begin(), earlier.back().end());
  const bool same_tool = fresh.run.tool == by_time.back()->run.tool;
  std::vector<EnvironmentChange> changes;
  for (const auto& [what, ignored] : either) {
    EnvironmentChange change{what, value_in(earlier.back(), what), value_in(now, what)};
    const bool recorded =
        (change.before && change.after) || (same_tool && what.starts_with(kVariable));
    if (recorded && change.before != change.after && !differs_in_every_launch(what, earlier)) {
      changes.push_back(std::move(change));
    }
  }
  if (auto change = memory_change(fresh, baselines)) changes.push_back(std::move(*change));
  return changes;
}

}  // namespace collbench
