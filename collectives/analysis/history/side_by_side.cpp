#include "collectives/analysis/history/side_by_side.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "collectives/analysis/history/baselines.hpp"
#include "collectives/core/text.hpp"

namespace collbench {
namespace {

constexpr std::size_t kMostValues = 16;
/// Single launches show nothing of how launches differ, so a smaller margin is never called real.
constexpr double kLeastMarginOfSingleLaunches = 0.05;
constexpr std::string_view kUnset = "(none)";

Properties names_of(const RunInfo& run) {
  Properties names = run.labels;
  if (run.backend) names.emplace("backend", *run.backend);
  if (run.world_size) names.emplace("world_size", std::to_string(*run.world_size));
  names.insert(run.libraries.begin(), run.libraries.end());
  names.insert(run.variables.begin(), run.variables.end());
  return names;
}

struct Groups {
  Runs runs;
  std::vector<std::size_t> group_of_run;
  std::vector<std::string> values;  // in the order of the reports
  std::set<std::size_t> wrong;      // the groups that gave wrong data
};

/// The values that the runs have for one of their names, unless they are grouped by it.
std::set<std::string> other_values(std::span<const Report> reports, const std::string& name,
                                   const std::string& label) {
  std::set<std::string> values;
  for (const Report& report : reports) {
    const Properties names = names_of(report.run);
    if (name != label && names.contains(name)) values.insert(names.at(name));
  }
  return values;
}

bool gave_wrong_data(const Report& report) {
  return report.status == Status::wrong ||
         std::ranges::count(report.results, ResultStatus::wrong, &Result::status) > 0;
}

Groups group_runs(std::span<const Report> reports, const std::string& label) {
  Groups groups;
  std::set<std::string> known;
  const bool backends_differ = other_values(reports, "backend", label).size() > 1;
  for (const Report& report : reports) {
    const auto is_original = [&](const Report* other) {
      return same_launch(*other, report) && other->run.labels == report.run.labels;
    };
    if (std::ranges::any_of(groups.runs, is_original)) continue;
    Properties names = names_of(report.run);
    for (const auto& entry : names) known.insert(entry.first);
    std::string value = names.try_emplace(label, kUnset).first->second;
    if (backends_differ && names.contains("backend")) {
      value += fmt::format(" ({})", names["backend"]);
    }
    const auto found = std::ranges::find(groups.values, value);
    groups.runs.push_back(&report);
    groups.group_of_run.push_back(static_cast<std::size_t>(found - groups.values.begin()));
    if (found == groups.values.end()) groups.values.push_back(value);
    if (gave_wrong_data(report)) groups.wrong.insert(groups.group_of_run.back());
  }
  if (!known.contains(label)) {
    throw UsageError(
        "no run has the label '{}'. Set it with 'collbench run' and --label {}=VALUE{}{}.", label,
        label, known.empty() ? "" : ", or choose from ",
        some_of({known.begin(), known.end()}, kMostValues));
  }
  if (groups.values.size() == 1) {
    throw UsageError("every run has {}={}. Add runs with another value.", label, groups.values[0]);
  }
  if (groups.values.size() > kMostValues) {
    throw UsageError("{} has {} values, but at most {} can be shown side by side. Use fewer runs.",
                     label, groups.values.size(), kMostValues);
  }
  if (const auto counts = other_values(reports, "world_size", label); counts.size() > 1) {
    throw UsageError(
        "the runs have different rank counts: {}. Use runs with the same rank count, or use --by "
        "world_size.",
        some_of({counts.begin(), counts.end()}));
  }
  for (const std::size_t group : groups.wrong) groups.values[group] += " (wrong data)";
  return groups;
}

/// One case's times in each group that has it.
using TimesByGroup = std::map<std::size_t, std::vector<LaunchTime>>;

/// For each case, the noise of the difference between two groups, the earlier group first.
using NoiseByPair = std::map<std::pair<std::size_t, std::size_t>, double>;

std::vector<NoiseByPair> noise_between_groups(const std::vector<TimesByGroup>& cases,
                                              std::size_t group_count) {
  std::vector<NoiseByPair> noise(cases.size());
  for (std::size_t second = 1; second < group_count; ++second) {
    for (std::size_t first = 0; first < second; ++first) {
      std::vector<std::size_t> shared;
      std::vector<CaseTimes> times;
      for (std::size_t i = 0; i < cases.size(); ++i) {
        if (!cases[i].contains(first) || !cases[i].contains(second)) continue;
        shared.push_back(i);
        times.push_back({cases[i].at(first), cases[i].at(second)});
      }
      const std::vector<Shift> shifts = measure_shifts(times);
      for (std::size_t i = 0; i < shared.size(); ++i) {
        const bool are_single = times[i].baseline.size() + times[i].fresh.size() == 2;
        noise[shared[i]][{first, second}] =
            std::max(shifts[i].noise, are_single ? kLeastMarginOfSingleLaunches : 0);
      }
    }
  }
  return noise;
}

SideBySideCase judge(const Result& result, const TimesByGroup& times, const NoiseByPair& noise,
                     const Groups& groups) {
  const std::vector<std::string>& values = groups.values;
  SideBySideCase judged{result.case_id, sweep_id(result.key), result.key.bytes};
  std::vector<std::pair<double, std::size_t>> ranking;
  for (const auto& [group, launches] : times) {
    const double time_us = geometric_mean_us(launches);
    judged.times.push_back({values[group], time_us, static_cast<int>(launches.size())});
    if (!groups.wrong.contains(group)) ranking.emplace_back(time_us, group);
  }
  if (ranking.empty()) return judged;
  std::ranges::sort(ranking);
  const auto [best_us, winner] = ranking.front();
  judged.winner = values[winner];
  judged.real = ranking.size() > 1;
  for (std::size_t place = ranking.size() - 1; place > 0; --place) {
    judged.margin = ranking[place].first / best_us - 1;
    judged.noise = noise.at(std::minmax(winner, ranking[place].second));
    judged.real &= judged.margin > judged.noise;
  }
  return judged;
}

/// Where the lines of the two winners meet, on logarithmic scales.
Crossover crossover_between(const SideBySideCase& below, const SideBySideCase& above) {
  const auto lead = [](const SideBySideCase& at, const std::string& other) {
    const auto time = std::ranges::find(at.times, other, &SideTime::value);
    const auto own = std::ranges::find(at.times, at.winner, &SideTime::value);
    return time == at.times.end() ? 0 : std::log(time->time_us / own->time_us);
  };
  const double first = lead(below, above.winner);
  const double second = lead(above, below.winner);
  const double share = first > 0 && second > 0 ? first / (first + second) : 0.5;
  const auto low = static_cast<double>(below.bytes.value_or(0));
  const auto high = static_cast<double>(above.bytes.value_or(0));
  return {below.sweep_id,
          below.winner,
          above.winner,
          below.bytes.value_or(0),
          above.bytes.value_or(0),
          static_cast<std::uint64_t>(std::round(low * std::pow(high / std::max(low, 1.0), share)))};
}

/// Sizes with no real winner make no crossover; they only widen the range that it lies in.
std::vector<Crossover> find_crossovers(std::span<const SideBySideCase> cases) {
  std::vector<Crossover> crossovers;
  const SideBySideCase* last = nullptr;
  for (const SideBySideCase& one : cases) {
    if (!one.real) continue;
    if (last != nullptr && last->sweep_id == one.sweep_id && last->winner != one.winner) {
      crossovers.push_back(crossover_between(*last, one));
    }
    last = &one;
  }
  return crossovers;
}

}  // namespace

SideBySide set_side_by_side(std::span<const Report> reports, const std::string& label) {
  const Groups groups = group_runs(reports, label);
  std::set<std::string_view> failed_cases;
  for (const Report* run : groups.runs) {
    for (const Result& result : run->results) {
      if (failed(result)) failed_cases.insert(result.case_id);
    }
  }
  std::vector<const Result*> results;
  std::vector<TimesByGroup> cases;
  for (const CaseHistory& history : match_cases(groups.runs)) {
    TimesByGroup times;
    for (const LaunchTime& time : history.times) {
      times[groups.group_of_run[time.launch]].push_back(time);
    }
    if (times.size() < 2 && !failed_cases.contains(history.result->case_id)) continue;
    results.push_back(history.result);
    cases.push_back(std::move(times));
  }
  if (cases.empty()) {
    throw UsageError("no case was timed with two values of {}. Run the same cases with each value.",
                     label);
  }
  const std::vector<NoiseByPair> noise = noise_between_groups(cases, groups.values.size());
  SideBySide sides{label, groups.values};
  for (std::size_t i = 0; i < cases.size(); ++i) {
    sides.cases.push_back(judge(*results[i], cases[i], noise[i], groups));
  }
  sides.crossovers = find_crossovers(sides.cases);
  return sides;
}

}  // namespace collbench
