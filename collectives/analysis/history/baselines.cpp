#include "collectives/analysis/history/baselines.hpp"

#include <algorithm>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "collectives/core/append.hpp"
#include "collectives/core/text.hpp"
#include "collectives/core/units.hpp"
#include "collectives/results/trend.hpp"

namespace collbench {
namespace {

template <class Value>
bool known_to_differ(const std::optional<Value>& first, const std::optional<Value>& second) {
  return first && second && *first != *second;
}

/// What the new launches have in common, which a baseline must share.
class Conditions {
 public:
  void add(const Report& report) {
    if (!world_size_) world_size_ = report.run.world_size;
    for (const Result& result : report.results) {
      if (result.status != ResultStatus::skipped) cases_.emplace(result.case_id, &result);
    }
  }

  std::optional<std::string> conflict_with(const Report& report) const {
    if (known_to_differ(world_size_, report.run.world_size)) {
      return fmt::format("its rank count is {}, not {}", report.run.world_size.value_or(0),
                         world_size_.value_or(0));
    }
    for (const Result& theirs : report.results) {
      const auto found = cases_.find(theirs.case_id);
      if (found == cases_.end()) continue;
      const Result& ours = *found->second;
      if (known_to_differ(ours.timing, theirs.timing)) {
        return fmt::format("its timing is {}, not {}", theirs.timing.value_or(""),
                           ours.timing.value_or(""));
      }
      if (known_to_differ(ours.group_size, theirs.group_size)) {
        return fmt::format("its rank count in {} is {}, not {}", theirs.case_id,
                           theirs.group_size.value_or(0), ours.group_size.value_or(0));
      }
    }
    return std::nullopt;
  }

  /// The first of its results that a new launch has in another kind of memory, or null.
  const Result* in_other_memory(const Report& report) const {
    const auto differs = std::ranges::find_if(report.results, [&](const Result& theirs) {
      const auto found = cases_.find(theirs.case_id);
      return found != cases_.end() && known_to_differ(found->second->memory, theirs.memory);
    });
    return differs == report.results.end() ? nullptr : &*differs;
  }

  std::string memory_conflict(const Result& theirs) const {
    return fmt::format("its memory is {}, not {}", theirs.memory.value_or(""),
                       cases_.at(theirs.case_id)->memory.value_or(""));
  }

  bool shares_a_case_with(const Report& report) const {
    return std::ranges::any_of(report.results, [&](const Result& result) {
      return is_timed(result) && cases_.contains(result.case_id);
    });
  }

 private:
  std::optional<int> world_size_;
  std::unordered_map<std::string_view, const Result*> cases_;
};

std::optional<std::string> why_unusable(const Report& baseline, const Conditions& conditions) {
  const Status status = baseline.status;
  if (status == Status::wrong || status == Status::hung || status == Status::failed) {
    return fmt::format("its status is {}", name_in(kStatuses, status));
  }
  if (std::ranges::none_of(baseline.results, is_timed)) return "it has no timed case";
  return conditions.conflict_with(baseline);
}

[[noreturn]] void reject_disjoint(const Report& fresh, const Report& baseline) {
  const auto example = [](const Report& report) {
    return report.results.empty() ? "none" : report.results.front().case_id;
  };
  throw UsageError(
      "the new run and the baseline have no case in common: the new run has {} and {} has {}. Run "
      "the same benchmark and cases, or add what a log does not state with compare's --collective, "
      "--dtype and --ranks.",
      example(fresh), launch_name(baseline), example(baseline));
}

[[noreturn]] void reject_all(const std::vector<std::string>& reasons,
                             const std::optional<std::string>& new_history) {
  constexpr std::size_t kMostNamed = 3;
  throw UsageError(
      "no baseline can be compared with the new run{}{}. Use another run that passed, with the "
      "same rank count and timing mode{}.",
      reasons.empty() ? "" : ". ", some_of(reasons, kMostNamed),
      new_history ? ", or start a new history with --since " + *new_history : "");
}

Conditions conditions_of(std::span<const Report> fresh) {
  Conditions conditions;
  for (const Report& report : fresh) {
    std::optional<std::string> conflict = conditions.conflict_with(report);
    if (const Result* other = conditions.in_other_memory(report)) {
      conflict = conditions.memory_conflict(*other);
    }
    if (conflict) {
      throw UsageError("{} differs from the other new runs: {}. Compare them one at a time.",
                       launch_name(report), *conflict);
    }
    conditions.add(report);
  }
  return conditions;
}

/// GPU memory may be compared with host memory, but the two must not be averaged into one baseline.
void prefer_same_memory(BaselineChoice& choice, const Conditions& conditions) {
  std::unordered_set<std::string_view> in_same_memory;
  for (const Report* baseline : choice.used) {
    if (conditions.in_other_memory(*baseline) != nullptr) continue;
    for (const Result& result : baseline->results) in_same_memory.insert(result.case_id);
  }
  std::vector<const Report*> kept;
  for (const Report* baseline : choice.used) {
    const Result* other = conditions.in_other_memory(*baseline);
    if (other != nullptr && in_same_memory.contains(other->case_id)) {
      choice.left_out.push_back(
          fmt::format("{}: {}", launch_name(*baseline), conditions.memory_conflict(*other)));
    } else {
      kept.push_back(baseline);
    }
  }
  choice.used = std::move(kept);
}

/// Leaves out the runs that `objection` gives a reason against. Returns false, and leaves out
/// none, if no baseline would be left.
template <class Objection>
bool prefer(BaselineChoice& choice, const Objection& objection) {
  if (std::ranges::all_of(choice.used, [&](const Report* run) { return !!objection(*run); })) {
    return false;
  }
  for (Runs* runs : {&choice.used, &choice.slow}) {
    std::erase_if(*runs, [&](const Report* run) {
      const std::optional<std::string> reason = objection(*run);
      if (reason) choice.left_out.push_back(fmt::format("{}: {}", launch_name(*run), *reason));
      return reason.has_value();
    });
  }
  return true;
}

std::optional<std::string> other_cluster(const Report& baseline, const Report& fresh) {
  if (!known_to_differ(cluster_of(baseline), cluster_of(fresh))) return std::nullopt;
  return fmt::format("its cluster is {}, not {}", *cluster_of(baseline), *cluster_of(fresh));
}

std::optional<std::string> other_backend(const Report& baseline, const Report& fresh) {
  if (!known_to_differ(baseline.run.backend, fresh.run.backend)) return std::nullopt;
  return fmt::format("its backend is {}, not {}", *baseline.run.backend, *fresh.run.backend);
}

/// The series that `report` would put each run in.
using SeriesByRun = std::unordered_map<const Report*, std::string>;

SeriesByRun series_of(const BaselineChoice& choice, const Report& fresh) {
  Runs runs = choice.used;
  append(runs, choice.slow);
  runs.push_back(&fresh);
  sort_by_start(runs);
  const std::vector<std::string> names = series_names(runs);
  SeriesByRun series;
  for (std::size_t i = 0; i < runs.size(); ++i) series[runs[i]] = names[i];
  return series;
}

/// Makes baselines of the slow runs whose slowdown had begun by the first run since `since`, which
/// may be just a day. Later slowdowns were never accepted.
void accept_slowdown(BaselineChoice& choice, const std::string& since, const SeriesByRun& series,
                     const Report& fresh) {
  std::optional<std::string> first;
  for (const auto& [run, name] : series) {
    const std::optional<std::string>& start = run->run.started_at;
    if (name == series.at(&fresh) && start >= since && (!first || start < first)) first = start;
  }
  const std::string accepted = first.value_or(since);
  std::erase_if(choice.slow, [&](const Report* run) {
    const bool is_accepted = std::ranges::none_of(run->findings, [&](const Finding& finding) {
      return finding.kind == FindingKind::regression && finding.case_id && !is_trend(finding) &&
             (finding.at ? finding.at : run->run.started_at) > accepted;
    });
    if (is_accepted) choice.used.push_back(run);
    return is_accepted;
  });
}

/// Whether nothing is wrong with the baselines, but that all are another cluster's or too old.
bool starts_a_history(std::span<const Report> fresh, const Baselines& baselines) {
  bool has_others = false;
  for (const std::vector<Report>* runs : {&baselines.reports, &baselines.slow_runs}) {
    for (const Report& run : *runs) {
      if (std::ranges::any_of(fresh, [&](const Report& one) { return same_launch(run, one); })) {
        continue;
      }
      const bool is_foreign = baselines.are_a_history && other_cluster(run, fresh.front());
      if (!is_foreign && run.run.started_at >= baselines.since) return false;
      has_others = true;
    }
  }
  return has_others;
}

/// Sorts the runs into those that are used, the slow ones and those that are left out.
BaselineChoice fitting_runs(std::span<const Report> fresh, const Baselines& baselines,
                            const Conditions& conditions) {
  BaselineChoice choice{.left_out = baselines.left_out};
  Runs taken;
  const auto consider = [&](const Report& run, Runs& kept) {
    const auto is_copy_of = [&](const Report& other) { return same_launch(run, other); };
    const auto original =
        std::ranges::find_if(taken, [&](const Report* used) { return is_copy_of(*used); });
    std::optional<std::string> reason = why_unusable(run, conditions);
    if (!reason && baselines.are_a_history) reason = other_cluster(run, fresh.front());
    if (!reason && original != taken.end()) {
      reason = "it is a duplicate of " + launch_name(**original);
    }
    if (!reason && std::ranges::any_of(fresh, is_copy_of)) reason = "it is the new run";
    if (reason) return choice.left_out.push_back(fmt::format("{}: {}", launch_name(run), *reason));
    taken.push_back(&run);
    kept.push_back(&run);
  };
  // A run that is saved both before and after its comparison counts as slow.
  for (const Report& run : baselines.slow_runs) consider(run, choice.slow);
  for (const Report& run : baselines.reports) consider(run, choice.used);
  return choice;
}

}  // namespace

std::string launch_name(const Report& report) {
  return report.run.source.value_or(report.run.started_at.value_or("an unnamed run"));
}

BaselineChoice choose_baselines(std::span<const Report> fresh, const Baselines& baselines) {
  const Conditions conditions = conditions_of(fresh);
  const auto start_of = [](const Report& report) { return report.run.started_at; };
  const std::optional<std::string> start = start_of(*std::ranges::max_element(fresh, {}, start_of));
  if (baselines.since > start.value_or(now_utc())) {
    throw UsageError(
        "--since {} is after the start of the new run. Use the start time of the first run that "
        "should count as a baseline.",
        *baselines.since);
  }
  const auto is_later = [&](const Report& run) {
    return start && start_of(run) > start
               ? std::optional<std::string>("it is later than the new run")
               : std::nullopt;
  };
  const auto is_too_old = [&](const Report& run) -> std::optional<std::string> {
    if (start_of(run) >= baselines.since) return std::nullopt;
    return start_of(run) ? "it is before --since" : "it has no start time for --since";
  };

  BaselineChoice choice = fitting_runs(fresh, baselines, conditions);
  const SeriesByRun series = series_of(choice, fresh.front());
  const auto other_series = [&](const Report& run) -> std::optional<std::string> {
    const std::string& own = series.at(&fresh.front());
    if (series.at(&run) == own) return std::nullopt;
    return fmt::format("its series is '{}', not '{}'", series.at(&run), own);
  };
  if (baselines.since) accept_slowdown(choice, *baselines.since, series, fresh.front());
  const auto list_slow_runs = [&] {
    for (const Report* run : choice.slow) {
      choice.left_out.push_back(launch_name(*run) + ": its status is slow");
    }
  };
  if (choice.used.empty()) {
    if (starts_a_history(fresh, baselines)) return {};
    list_slow_runs();
    reject_all(choice.left_out, baselines.are_a_history ? start : std::nullopt);
  }
  if (baselines.since &&
      std::ranges::none_of(choice.used, [](auto* run) { return !!run->run.started_at; })) {
    throw UsageError(
        "no baseline has a start time, so --since cannot be used. Remove it, and pass only the "
        "newer files.");
  }
  prefer(choice, [&](const Report& run) { return other_cluster(run, fresh.front()); });
  prefer(choice, [&](const Report& run) { return other_backend(run, fresh.front()); });
  choice.are_later = !prefer(choice, is_later);
  prefer(choice, other_series);
  if (!prefer(choice, is_too_old)) return {};
  prefer_same_memory(choice, conditions);
  list_slow_runs();

  const auto is_related = [&](const Report* used) { return conditions.shares_a_case_with(*used); };
  if (std::ranges::none_of(choice.used, is_related)) {
    reject_disjoint(fresh.front(), *choice.used.front());
  }
  return choice;
}

}  // namespace collbench
