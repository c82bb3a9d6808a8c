#include "collectives/analysis/history/baselines.hpp"

#include <algorithm>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "collectives/core/text.hpp"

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

  bool shares_a_case_with(const Report& report) const {
    return std::ranges::any_of(report.results, [&](const Result& result) {
      return is_timed(result) && cases_.contains(result.case_id);
    });
  }

 private:
  std::optional<int> world_size_;
  std::unordered_map<std::string_view, const Result*> cases_;
};

bool same_launch(const Report& first, const Report& second) {
  const auto same_result = [](const Result& one, const Result& other) {
    return one.time_us.typical() == other.time_us.typical() && one.case_id == other.case_id;
  };
  return first.run.started_at == second.run.started_at &&
         std::ranges::equal(first.results, second.results, same_result);
}

std::optional<std::string> unfitness(const Report& baseline, const Conditions& conditions) {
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
      "no case is common to the new run and the baseline: the new run has {} and {} has {}. Run "
      "the same cases, or say what a log does not with compare's --collective, --dtype and "
      "--ranks.",
      example(fresh), launch_name(baseline), example(baseline));
}

[[noreturn]] void reject_all(const std::vector<std::string>& reasons) {
  constexpr std::size_t kMostNamed = 3;
  throw UsageError(
      "no baseline can be compared with the new run{}{}. Give another run that passed, with the "
      "same rank count and timing mode.",
      reasons.empty() ? "" : ". ", some_of(reasons, kMostNamed));
}

Conditions conditions_of(std::span<const Report> fresh) {
  Conditions conditions;
  for (const Report& report : fresh) {
    if (const auto conflict = conditions.conflict_with(report)) {
      throw UsageError("{} is unlike the other new runs: {}. Compare them one at a time.",
                       launch_name(report), *conflict);
    }
    conditions.add(report);
  }
  return conditions;
}

}  // namespace

std::string launch_name(const Report& report) {
  return report.run.source.value_or(report.run.started_at.value_or("an unnamed run"));
}

BaselineChoice choose_baselines(std::span<const Report> fresh, std::span<const Report> baselines) {
  const Conditions conditions = conditions_of(fresh);
  BaselineChoice choice;
  std::vector<const Report*> itself;
  for (const Report& baseline : baselines) {
    const auto is_copy_of = [&](const Report& other) { return same_launch(baseline, other); };
    const auto original =
        std::ranges::find_if(choice.used, [&](const Report* used) { return is_copy_of(*used); });
    if (const auto reason = unfitness(baseline, conditions)) {
      choice.left_out.push_back(fmt::format("{}: {}", launch_name(baseline), *reason));
    } else if (original != choice.used.end()) {
      choice.left_out.push_back(
          fmt::format("{}: it repeats {}", launch_name(baseline), launch_name(**original)));
    } else {
      (std::ranges::any_of(fresh, is_copy_of) ? itself : choice.used).push_back(&baseline);
    }
  }
  const auto is_related = [&](const Report* used) { return conditions.shares_a_case_with(*used); };
  for (const Report* copy : itself) {
    choice.left_out.push_back(launch_name(*copy) + ": it is the new run");
  }

  if (choice.used.empty()) reject_all(choice.left_out);
  if (std::ranges::none_of(choice.used, is_related)) {
    reject_disjoint(fresh.front(), *choice.used.front());
  }
  return choice;
}

}  // namespace collbench
