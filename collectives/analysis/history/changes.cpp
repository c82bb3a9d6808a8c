#include "collectives/analysis/history/changes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "collectives/core/host_list.hpp"
#include "collectives/core/text.hpp"
#include "collectives/results/trend.hpp"

namespace collbench {
namespace {

constexpr std::string_view kVariable = "variable ";
constexpr std::string_view kFact = "hosts' ";

Properties environment_of(const Report& report) {
  const RunInfo& run = report.run;
  std::map<std::string, std::set<std::string>> seen{{"tool", {run.tool}}};
  const auto note = [&](const std::string& what, const std::optional<std::string>& value) {
    if (value) seen[what].insert(*value);
  };
  note(run.tool + " version", run.tool_version);
  note("backend", run.backend);
  note("launcher", run.launcher);
  for (const auto& [name, version] : run.libraries) note("library " + name, version);
  for (const auto& [name, value] : run.variables) note(std::string(kVariable) + name, value);
  for (const auto& [name, value] : run.labels) note("label " + name, value);
  for (const HostInfo& host : report.hosts) {
    for (const auto& [name, value] : host.facts) note(std::string(kFact) + name, value);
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
  const bool may_be_an_id = what.starts_with(kVariable) || what.starts_with(kFact);
  return may_be_an_id && earlier.size() >= kFewestLaunches && values.size() == earlier.size();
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

std::vector<EnvironmentChange> differences(const Properties& before, const Properties& now) {
  Properties either = now;
  either.insert(before.begin(), before.end());
  const bool same_tool = before.at("tool") == now.at("tool");
  std::vector<EnvironmentChange> changes;
  for (const auto& [what, ignored] : either) {
    EnvironmentChange change{what, value_in(before, what), value_in(now, what)};
    const bool recorded =
        (change.before && change.after) || (same_tool && what.starts_with(kVariable));
    if (recorded && change.before != change.after) changes.push_back(std::move(change));
  }
  return changes;
}

std::vector<Properties> environments_of(std::span<const Report* const> runs) {
  std::vector<Properties> environments(runs.size());
  std::ranges::transform(runs, environments.begin(),
                         [](const Report* run) { return environment_of(*run); });
  return environments;
}

/// The hosts' facts repeat the libraries of the run.
bool repeats_a_library(const EnvironmentChange& change, std::span<const EnvironmentChange> all) {
  return change.what.starts_with(kFact) &&
         std::ranges::any_of(all, [&](const EnvironmentChange& other) {
           return other.what.starts_with("library ") && other.before == change.before &&
                  other.after == change.after;
         });
}

}  // namespace

std::vector<EnvironmentChange> environment_changes(const Report& run,
                                                   std::span<const Report* const> earlier) {
  constexpr std::size_t kRunsLookedAt = 30;
  if (earlier.empty()) return {};
  const auto before = environments_of(earlier.last(std::min(earlier.size(), kRunsLookedAt)));
  std::vector<EnvironmentChange> changes = differences(before.back(), environment_of(run));
  std::erase_if(changes, [&](const EnvironmentChange& change) {
    return differs_in_every_launch(change.what, before);
  });
  if (auto change = memory_change(run, earlier)) changes.push_back(std::move(*change));
  return changes;
}

std::vector<std::vector<EnvironmentChange>> changes_from_run_to_run(
    std::span<const Report* const> runs) {
  const std::size_t most = std::max<std::size_t>(3, runs.size() / 4);
  const std::vector<Properties> environments = environments_of(runs);
  std::vector<std::vector<EnvironmentChange>> changes(runs.size());
  std::map<std::string, std::size_t> times;
  for (std::size_t i = 1; i < runs.size(); ++i) {
    const std::vector<EnvironmentChange> all = differences(environments[i - 1], environments[i]);
    for (const EnvironmentChange& change : all) {
      ++times[change.what];
      if (!repeats_a_library(change, all)) changes[i].push_back(change);
    }
  }
  for (std::vector<EnvironmentChange>& of_run : changes) {
    std::erase_if(of_run, [&](const EnvironmentChange& one) { return times[one.what] > most; });
  }
  return changes;
}

std::optional<std::size_t> latest_change(std::span<const Report* const> runs) {
  const std::vector<std::vector<EnvironmentChange>> changes = changes_from_run_to_run(runs);
  for (std::size_t run = changes.size(); run-- > 0;) {
    if (!changes[run].empty()) return run;
  }
  return std::nullopt;
}

void add_changes(Evidence& evidence, std::span<const EnvironmentChange> changes) {
  std::vector<std::string> texts;
  for (const EnvironmentChange& change : changes) {
    if (!repeats_a_library(change, changes)) texts.push_back(describe_change(change));
  }
  // Libraries and variables are the likeliest causes, and the list may be cut.
  std::stable_partition(texts.begin(), texts.end(), [](const std::string& text) {
    return text.starts_with("library ") || text.starts_with(kVariable);
  });
  evidence["environment_changed"] = !texts.empty();
  if (!texts.empty()) evidence["changes"] = some_of(std::move(texts));
}

}  // namespace collbench
