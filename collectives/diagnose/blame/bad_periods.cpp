#include "collectives/diagnose/blame/bad_periods.hpp"

#include "collectives/core/statistics.hpp"
#include "collectives/core/units.hpp"

namespace collbench {
namespace {

struct BadPeriod {
  double began_s;
  double ended_s;
};

/// From the first to the last of its timings that are about as slow as the slowest.
BadPeriod bad_part_of(const PairMeasurement& row) {
  BadPeriod period{*row.at_s, *row.at_s};
  const double slow_us = 0.5 * quantile(row.samples_us, 1);
  double now_s = *row.at_s;
  for (const double time_us : row.samples_us) {
    now_s += time_us / 1e6;
    if (time_us >= slow_us) period.ended_s = now_s;
    if (time_us < slow_us && period.ended_s == period.began_s) period = {now_s, now_s};
  }
  return period;
}

}  // namespace

void add_bad_periods(Finding& finding, const Fault& fault,
                     std::chrono::system_clock::time_point started_at) {
  constexpr std::size_t kMostPeriods = 1000;
  if (fault.is_steady || fault.is_under_load) return;
  std::map<int, std::optional<BadPeriod>> rounds;
  for (const Sample* sample : fault.samples) rounds[sample->round()];
  for (const Sample* sample : fault.bad) {
    if (!sample->row->at_s) continue;
    const BadPeriod own = bad_part_of(*sample->row);
    const BadPeriod known = rounds[sample->round()].value_or(own);
    rounds[sample->round()] = {std::min(known.began_s, own.began_s),
                               std::max(known.ended_s, own.ended_s)};
  }
  const auto date = [&](double at_s) {
    return format_utc(started_at + std::chrono::round<std::chrono::seconds>(Seconds(at_s)));
  };
  std::vector<std::string> began, ended;
  bool is_in_period = false;
  for (const auto& [round, period] : rounds) {
    if (period && !is_in_period) {
      if (began.size() == kMostPeriods) break;
      began.push_back(date(period->began_s));
      ended.emplace_back();
    }
    if (period) ended.back() = date(period->ended_s);
    is_in_period = period.has_value();
  }
  const auto is_bad = [](const auto& round) { return round.second.has_value(); };
  if (began.empty() || std::ranges::all_of(rounds, is_bad)) return;
  finding.at = began.front();
  finding.evidence.insert({{"bad_periods_began_at", began}, {"bad_periods_ended_at", ended}});
}

}  // namespace collbench
