#include "collectives/measure/result_builder.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "collectives/core/append.hpp"
#include "collectives/core/statistics.hpp"
#include "collectives/measure/time_statistics.hpp"
#include "collectives/reference/blame.hpp"
#include "collectives/workloads/collective.hpp"

namespace collbench {
namespace {

void keep_slowest(std::vector<double>& slowest_us, const std::vector<double>& samples_us) {
  slowest_us.resize(std::max(slowest_us.size(), samples_us.size()));
  for (std::size_t i = 0; i < samples_us.size(); ++i) {
    slowest_us[i] = std::max(slowest_us[i], samples_us[i]);
  }
}

void keep_slowest_phases(std::vector<PhaseTime>& slowest, const std::vector<PhaseTime>& phases) {
  if (slowest.empty()) slowest = phases;
  for (std::size_t i = 0; i < std::min(slowest.size(), phases.size()); ++i) {
    slowest[i].median_us = std::max(slowest[i].median_us, phases[i].median_us);
  }
}

void add_totals(std::vector<double>& totals_us, const std::vector<const Readings*>& members) {
  totals_us.resize(members.size());
  for (std::size_t rank = 0; rank < members.size(); ++rank) {
    const std::vector<double>& samples_us = members[rank]->samples_us;
    totals_us[rank] += std::accumulate(samples_us.begin(), samples_us.end(), 0.0);
  }
}

std::optional<double> algorithm_bandwidth(const Case& the_case, int ranks, double time_us) {
  if (the_case.collective->extent == nullptr || time_us <= 0) return std::nullopt;
  return static_cast<double>(the_case.collective->extent(the_case, ranks).bytes) / time_us / 1e3;
}

void require(std::optional<bool>& so_far, bool holds) { so_far = so_far.value_or(true) && holds; }

}  // namespace

ResultBuilder::ResultBuilder(const Case& the_case, const Layout& layout, const Method& method,
                             const Capabilities& capabilities)
    : case_(the_case),
      layout_(layout),
      method_(method),
      mean_(capabilities.mean),
      groups_(layout.groups.size()),
      result_(unmeasured_result(the_case, layout)) {}

void ResultBuilder::set_support(const Support& support) {
  if (support.level == Support::Level::unsupported) {
    result_.status = ResultStatus::skipped;
    result_.reason = support.reason;
    return;
  }
  result_.support = support.level == Support::Level::native ? "native" : "emulated";
  if (support.level == Support::Level::emulated) result_.emulation = support.reason;
  result_.timing = name_in(kTimings, method_.real_timing());
  result_.checked_calls = 0;
  if (method_.check != CheckMode::off) result_.wrong_elements = 0;
}

void ResultBuilder::add(const Instruction& done, const std::vector<Readings>& readings,
                        SamplingPolicy::State& state) {
  double call_us = 0;
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    Group& group = groups_[index];
    std::vector<const Readings*> members;
    std::vector<double> times_us;
    for (const int rank : layout_.groups[index]) {
      members.push_back(&readings[static_cast<std::size_t>(rank)]);
      keep_slowest(times_us, members.back()->samples_us);
    }
    call_us = std::max(call_us, median_of(times_us));
    if (done.kind == Instruction::Kind::sample) {
      append(group.samples_us, times_us);
      add_totals(group.total_us_by_rank, members);
      state.samples = group.samples_us.size();
      state.precise = state.precise && !method_.iterations &&
                      is_within(summarise(group.samples_us), method_.precision);
      result_.calls_per_sample = done.calls;
    }
    for (const Readings* member : members) {
      keep_slowest_phases(group.phases, member->phases);
    }
    if (index == 0) {
      result_.checked_calls = result_.checked_calls.value_or(0) + members[0]->checked_calls;
    }
    add_inspections(done, group, members);
  }
  if (done.kind == Instruction::Kind::first_call) result_.first_call_us = call_us;
  state.call_us = std::max(state.call_us, call_us);
  state.wrong |= wrong_;
}

void ResultBuilder::add_inspections(const Instruction& done, Group& group,
                                    const std::vector<const Readings*>& members) {
  group.inspections.resize(members.size());

  for (std::size_t rank = 0; rank < members.size(); ++rank) {
    const std::optional<Inspection>& seen = members[rank]->inspection;
    if (!seen) continue;
    result_.wrong_elements = result_.wrong_elements.value_or(0) + members[rank]->wrong_elements;
    wrong_ |= seen->failed();
    Inspection& kept = group.inspections[rank];
    merge(result_.numerics, seen->numerics);
    if (seen->numerics && result_.numerics) {
      const std::optional<Inspection>& first = members[0]->inspection;
      if (seen->output_is_shared && first) {
        require(result_.numerics->ranks_agree, seen->digest == first->digest);
      }
      if (done.kind == Instruction::Kind::repeat && kept.call == seen->call) {
        require(result_.numerics->repeatable, seen->digest == kept.digest);
      }
    }
    if (!kept.failed()) kept = *seen;
  }
}

std::size_t ResultBuilder::slowest_group() const {
  std::vector<double> medians_us;
  medians_us.reserve(groups_.size());
  for (const Group& group : groups_) medians_us.push_back(median_of(group.samples_us));
  return static_cast<std::size_t>(std::ranges::max_element(medians_us) - medians_us.begin());
}

RankMeans ResultBuilder::rank_means() const {
  std::vector<double> means_us;
  for (const Group& group : groups_) {
    for (const double total : group.total_us_by_rank) {
      means_us.push_back(total / static_cast<double>(group.samples_us.size()));
    }
  }
  const double sum = std::accumulate(means_us.begin(), means_us.end(), 0.0);
  const auto [fastest, slowest] = std::ranges::minmax(means_us);
  return {means_us.front(), sum / static_cast<double>(means_us.size()), fastest, slowest};
}

void ResultBuilder::fill_in_figures(Result& result) const {
  result.rank_means_us = rank_means();
  const std::size_t slowest = slowest_group();
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    const auto ranks = static_cast<int>(layout_.groups[index].size());
    GroupResult figures{static_cast<int>(index), ranks, median_of(groups_[index].samples_us)};
    const auto algbw = algorithm_bandwidth(case_, ranks, figures.median_us.value_or(0));
    // One rank has no bus.
    if (algbw && ranks > 1) figures.busbw_gbytes_s = *algbw * case_.collective->bus_factor(ranks);
    result.groups.push_back(figures);
    if (index != slowest) continue;
    result.group_size = ranks;
    result.samples = groups_[index].samples_us.size();
    result.time_us = summarise(groups_[index].samples_us);
    result.algbw_gbytes_s = algbw;
    result.busbw_gbytes_s = figures.busbw_gbytes_s;
    result.phases = groups_[index].phases;
  }
}

void ResultBuilder::fill_in_checking(Result& result) const {
  result.status = wrong_ ? ResultStatus::wrong : ResultStatus::passed;
  if (method_.check == CheckMode::off) result.reason = "checking is off";
  if (method_.check != CheckMode::off && case_.collective->extent != nullptr) {
    result.tolerance_ulps = 0;
    std::size_t last_size = 0;
    for (const std::vector<int>& group : layout_.groups) {
      if (std::exchange(last_size, group.size()) == group.size()) continue;
      const auto pattern =
          make_pattern({case_.type, case_.op, int(group.size()), 0, case_.data, mean_});
      const std::optional<int> tolerance = pattern->tolerance_ulps();
      if (!tolerance || tolerance > result.tolerance_ulps) result.tolerance_ulps = tolerance;
      if (!wrong_ && !result.reason) result.reason = pattern->unchecked_reason();
    }
  }
  if (result.reason) result.status = ResultStatus::unchecked;
}

Measurement ResultBuilder::measurement() const {
  Measurement measurement{result_};
  if (result_.status == ResultStatus::skipped) return measurement;
  if (!groups_.front().samples_us.empty()) fill_in_figures(measurement.result);
  fill_in_checking(measurement.result);
  measurement.samples_us = groups_[slowest_group()].samples_us;
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    if (std::optional<Finding> finding = blame(groups_[index].inspections, layout_.groups[index])) {
      finding->case_id = result_.case_id;
      if (groups_.size() > 1) finding->evidence["group"] = index;
      finding->at = now_utc();
      measurement.findings.push_back(std::move(*finding));
    }
  }
  return measurement;
}

}  // namespace collbench
