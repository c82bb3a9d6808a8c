#include "collectives/measure/soak.hpp"

#include <algorithm>

#include "collectives/core/statistics.hpp"
#include "collectives/measure/time_statistics.hpp"
#include "collectives/measure/timeline.hpp"

namespace collbench {
namespace {

constexpr std::size_t kMostKeptSamples = 1024;
/// A slow period is this many cases in a row, each this many times slower than it usually is.
constexpr std::uint64_t kSlowPeriodCases = 3;
constexpr double kSlowPeriodFactor = 1.5;
constexpr std::uint64_t kPassesForUsualTime = 3;
constexpr std::size_t kMostSlowPeriods = 200;
constexpr std::size_t kMostFaultsPerCase = 64;

template <class Number>
void add_to(std::optional<Number>& total, std::optional<Number> more) {
  if (more) total = total.value_or(0) + *more;
}

void merge_times(Result& total, const Result& pass, const std::vector<double>& kept_us) {
  const TimeStatistics before = total.time_us;
  const auto earlier = static_cast<double>(total.samples.value_or(0));
  const auto later = static_cast<double>(pass.samples.value_or(0));
  add_to(total.samples, pass.samples);
  total.time_us = summarise(kept_us);
  total.time_us.min = std::min(before.min, pass.time_us.min);
  total.time_us.max = std::max(before.max, pass.time_us.max);
  const auto mean_of = [&](double so_far_us, double pass_us) {
    return (so_far_us * earlier + pass_us * later) / (earlier + later);
  };
  total.time_us.mean = mean_of(before.mean.value_or(0), pass.time_us.mean.value_or(0));
  if (total.rank_means_us && pass.rank_means_us) {
    for (const auto field :
         {&RankMeans::first, &RankMeans::mean, &RankMeans::fastest, &RankMeans::slowest}) {
      double& mean_us = (*total.rank_means_us).*field;
      mean_us = mean_of(mean_us, (*pass.rank_means_us).*field);
    }
  }

  const double speedup = before.median.value_or(1) / total.time_us.median.value_or(1);
  for (std::optional<double>* bandwidth : {&total.algbw_gbytes_s, &total.busbw_gbytes_s}) {
    if (*bandwidth) **bandwidth *= speedup;
  }
  total.groups = pass.groups;
}

}  // namespace

void Soak::History::keep(const std::vector<double>& samples_us) {
  for (const double sample_us : samples_us) {
    if (seen++ % stride != 0) continue;
    kept_us.push_back(sample_us);
    if (kept_us.size() < kMostKeptSamples) continue;
    for (std::size_t i = 0; i < kMostKeptSamples / 2; ++i) kept_us[i] = kept_us[2 * i];
    kept_us.resize(kMostKeptSamples / 2);
    stride *= 2;
  }
}

void Soak::add(Report& report, std::size_t row, Measurement measurement) {
  const Result& pass = measurement.result;
  if (row == report.results.size()) {
    report.results.push_back(pass);
    histories_.emplace_back();
  }
  if (!pass.samples) return;
  History& history = histories_[row];
  find_slow_periods(report, history, pass);
  history.keep(measurement.samples_us);
  Result& total = report.results[row];
  const double time_us = pass.time_us.median.value_or(0);
  if (history.passes == 0) history.first_us = time_us;
  if (time_us > 0 && history.first_us > 0) {
    add_to_timeline(report.timeline, Seconds(report.run.duration_s.value_or(0)),
                    history.first_us / time_us, pass.status == ResultStatus::wrong);
  }
  if (history.passes++ == 0) {
    total = pass;
  } else {
    merge_times(total, pass, history.kept_us);
    add_to(total.checked_calls, pass.checked_calls);
    add_to(total.wrong_elements, pass.wrong_elements);
    if (pass.status == ResultStatus::wrong) total.status = pass.status;
  }
  for (Finding& finding : measurement.findings) record_fault(report, history, std::move(finding));
}

void Soak::record_fault(Report& report, History& history, Finding finding) {
  if (history.faults.size() == kMostFaultsPerCase && !history.faults.contains(finding.ranks)) {
    return;
  }
  const auto [entry, is_new] =
      history.faults.try_emplace(finding.ranks, Fault{report.findings.size()});
  if (is_new) report.findings.push_back(std::move(finding));
  Evidence& evidence = report.findings[entry->second.finding].evidence;
  evidence["times_seen"] = ++entry->second.times;
  evidence["passes"] = history.passes;
  evidence["last_seen_at"] = now_utc();
}

void Soak::find_slow_periods(Report& report, const History& history, const Result& latest) {
  if (history.passes < kPassesForUsualTime) return;
  const double slowdown = latest.time_us.median.value_or(0) / median_of(history.kept_us);
  if (!(slowdown >= kSlowPeriodFactor)) {
    period_ = {};
    return;
  }
  if (period_.cases++ == 0) period_ = {now_utc(), latest.case_id, 1};
  period_.worst = std::max(period_.worst, slowdown);
  if (period_.cases == kSlowPeriodCases && ++periods_ <= kMostSlowPeriods) {
    period_.finding = report.findings.size();
    Finding& finding = report.findings.emplace_back(
        make_finding(Reason::slow_period, {{"is_last_listed", periods_ == kMostSlowPeriods}}));
    finding.case_id = period_.first_case;
    finding.at = period_.began_at;
  }
  if (!period_.finding) return;
  Evidence& evidence = report.findings[*period_.finding].evidence;
  evidence["until"] = now_utc();
  evidence["case_count"] = period_.cases;
  evidence["slowdown"] = period_.worst;
}

}  // namespace collbench
