#include "collectives/measure/result_builder.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "collectives/core/statistics.hpp"
#include "collectives/core/vectorised.hpp"
#include "collectives/measure/time_statistics.hpp"
#include "collectives/reference/blame.hpp"
#include "collectives/workloads/collective.hpp"

namespace collbench {
namespace {

/// Returns the sum of the samples.
std::uint64_t keep_slowest(std::vector<std::uint64_t>& slowest_ns,
                           const std::vector<std::uint64_t>& samples_ns) {
  if (slowest_ns.size() < samples_ns.size()) slowest_ns.resize(samples_ns.size());
  std::uint64_t total_ns = 0;
  run_vectorised([&, samples = std::span(samples_ns), slowest = slowest_ns.data()] {
    std::uint64_t sum = 0;
    for (std::size_t i = 0; i < samples.size(); ++i) {
      slowest[i] = std::max(slowest[i], samples[i]);
      sum += samples[i];
    }
    total_ns = sum;
  });
  return total_ns;
}

void keep_slowest_phases(std::vector<PhaseTime>& slowest, const std::vector<PhaseTime>& phases) {
  if (slowest.empty()) slowest = phases;
  for (std::size_t i = 0; i < std::min(slowest.size(), phases.size()); ++i) {
    slowest[i].median_us = std::max(slowest[i].median_us, phases[i].median_us);
  }
}

double us_per_call(std::uint64_t time_ns, std::uint64_t calls) {
  return static_cast<double>(time_ns) / 1e3 / static_cast<double>(calls);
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
      result_(unmeasured_result(the_case, layout)) {
  int last_rank = 0;
  for (const std::vector<int>& ranks : layout.groups) {
    for (const int rank : ranks) last_rank = std::max(last_rank, rank);
  }
  members_.resize(std::size_t(last_rank) + 1);
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    for (const int rank : layout.groups[index]) members_[std::size_t(rank)].group = int(index);
  }
}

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

void ResultBuilder::add(const Instruction& done, int rank, const Readings& readings) {
  if (std::cmp_greater_equal(rank, members_.size())) return;
  Member& member = members_[std::size_t(rank)];
  if (member.group < 0) return;
  Group& group = groups_[std::size_t(member.group)];
  const std::vector<std::uint64_t>& samples_ns = readings.samples_ns;
  if (!samples_ns.empty()) group.calls_per_sample = readings.calls_per_sample;
  const std::uint64_t total_ns = keep_slowest(group.slowest_ns, samples_ns);
  if (done.kind == Instruction::Kind::sample) {
    member.total_us += us_per_call(total_ns, readings.calls_per_sample);
  }
  if (!readings.phases.empty()) keep_slowest_phases(group.phases, readings.phases);
  if (rank == layout_.groups.front().front()) {
    result_.checked_calls = result_.checked_calls.value_or(0) + readings.checked_calls;
  }
  if (!readings.inspection) return;
  result_.wrong_elements = result_.wrong_elements.value_or(0) + readings.wrong_elements;
  add_inspection(done, rank, *readings.inspection);
}

void ResultBuilder::add_inspection(const Instruction& done, int rank, const Inspection& seen) {
  Member& member = members_[std::size_t(rank)];
  Group& group = groups_[std::size_t(member.group)];
  if (seen.numerics) merge(result_.numerics, seen.numerics);
  if (seen.numerics && result_.numerics) {
    if (seen.output_is_shared) {
      group.shared_digest = group.shared_digest.value_or(seen.digest);
      require(result_.numerics->ranks_agree, seen.digest == group.shared_digest);
    }
    if (done.kind == Instruction::Kind::repeat && member.call == seen.call) {
      require(result_.numerics->repeatable, seen.digest == member.digest);
    }
  }
  if (member.failed) return;
  member.failed = seen.failed();
  member.has_output = seen.has_output;
  member.call = seen.call;
  member.digest = seen.digest;
  if (!member.failed) return;
  failures_.emplace(rank, seen);
  group.wrong = true;
}

void ResultBuilder::end_round(const Instruction& done, SamplingPolicy::State& state) {
  const bool is_sampling = done.kind == Instruction::Kind::sample;
  double call_us = 0;
  for (Group& group : groups_) {
    std::vector<double> untimed_us;
    std::vector<double>& times_us = is_sampling ? group.samples_us : untimed_us;
    const std::size_t earlier = times_us.size();
    times_us.resize(earlier + group.slowest_ns.size());
    for (std::size_t i = 0; i < group.slowest_ns.size(); ++i) {
      times_us[earlier + i] = us_per_call(group.slowest_ns[i], group.calls_per_sample);
    }
    group.slowest_ns.clear();
    group.shared_digest.reset();
    if (!is_sampling) {
      call_us = std::max(call_us, median_of(std::move(untimed_us)));
      continue;
    }
    state.samples = group.samples_us.size();
    group.known_median_us.reset();
    state.precise &= !method_.iterations;
    if (!state.precise) continue;
    group.known_median_us = median_of(group.samples_us);
    state.precise = is_precise(group.samples_us, *group.known_median_us, method_.precision);
  }
  if (is_sampling) result_.calls_per_sample = done.calls;
  if (done.kind == Instruction::Kind::first_call) result_.first_call_us = call_us;
  state.call_us = std::max(state.call_us, call_us);
  state.wrong |= wrong();
}

std::vector<Inspection> ResultBuilder::inspections_of(const std::vector<int>& ranks) const {
  std::vector<Inspection> inspections;
  inspections.reserve(ranks.size());
  for (const int rank : ranks) {
    const Member& member = members_[std::size_t(rank)];
    inspections.push_back(member.failed
                              ? failures_.at(rank)
                              : Inspection{.call = member.call, .has_output = member.has_output});
  }
  return inspections;
}

RankMeans ResultBuilder::rank_means() const {
  std::vector<double> means_us;
  means_us.reserve(members_.size());
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    const auto samples = static_cast<double>(groups_[index].samples_us.size());
    for (const int rank : layout_.groups[index]) {
      means_us.push_back(members_[std::size_t(rank)].total_us / samples);
    }
  }
  const double sum = std::accumulate(means_us.begin(), means_us.end(), 0.0);
  const auto [fastest, slowest] = std::ranges::minmax(means_us);
  return {means_us.front(), sum / static_cast<double>(means_us.size()), fastest, slowest};
}

void ResultBuilder::fill_in_figures(Measurement& measurement) const {
  Result& result = measurement.result;
  result.rank_means_us = rank_means();
  result.groups.reserve(groups_.size());
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    const auto ranks = static_cast<int>(layout_.groups[index].size());
    const Group& group = groups_[index];
    GroupResult figures{static_cast<int>(index), ranks, group.known_median_us};
    if (!figures.median_us) figures.median_us = median_of(group.samples_us);
    const auto algbw = algorithm_bandwidth(case_, ranks, figures.median_us.value_or(0));
    // One rank has no bus.
    if (algbw && ranks > 1) figures.busbw_gbytes_s = *algbw * case_.collective->bus_factor(ranks);
    result.groups.push_back(figures);
  }
  const GroupResult& figures =
      *std::ranges::max_element(result.groups, {}, &GroupResult::median_us);
  const Group& slowest = groups_[std::size_t(figures.index)];
  result.group_size = figures.size;
  result.samples = slowest.samples_us.size();
  result.time_us = summarise(slowest.samples_us);
  result.algbw_gbytes_s = algorithm_bandwidth(case_, figures.size, figures.median_us.value_or(0));
  result.busbw_gbytes_s = figures.busbw_gbytes_s;
  result.phases = slowest.phases;
  measurement.samples_us = slowest.samples_us;
}

void ResultBuilder::fill_in_checking(Result& result) const {
  result.status = wrong() ? ResultStatus::wrong : ResultStatus::passed;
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
      if (!wrong() && !result.reason) result.reason = pattern->unchecked_reason();
    }
  }
  if (result.reason) result.status = ResultStatus::unchecked;
}

Measurement ResultBuilder::measurement() const {
  Measurement measurement{result_};
  if (result_.status == ResultStatus::skipped) return measurement;
  if (!groups_.front().samples_us.empty()) fill_in_figures(measurement);
  fill_in_checking(measurement.result);
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    if (!groups_[index].wrong) continue;
    const std::vector<int>& ranks = layout_.groups[index];
    if (std::optional<Finding> finding = blame(inspections_of(ranks), ranks)) {
      finding->case_id = result_.case_id;
      if (groups_.size() > 1) finding->evidence["group"] = index;
      finding->at = now_utc();
      measurement.findings.push_back(std::move(*finding));
    }
  }
  return measurement;
}

}  // namespace collbench
