#include "collectives/diagnose/probe/pair_prober.hpp"

#include <algorithm>
#include <bit>
#include <climits>
#include <cmath>

#include "collectives/core/append.hpp"
#include "collectives/core/statistics.hpp"
#include "collectives/diagnose/plan/schedule.hpp"
#include "collectives/diagnose/probe/batch.hpp"
#include "collectives/reference/hash.hpp"

namespace collbench {
namespace {

/// Long enough that a scheduler's tick or a switch's buffer does not matter.
constexpr double kShortestSampleUs = 25'000;
constexpr double kLeastBudgetS = 0.6;
constexpr std::uint64_t kFirstProbeBytes = 256 * kKiB;

/// Further digits are only noise, and would double the size of a large report.
double rounded(double value, double steps_in_one) {
  return std::round(value * steps_in_one) / steps_in_one;
}

std::optional<int> sum_of(std::optional<std::uint64_t> first,
                          std::optional<std::uint64_t> second = {}) {
  if (!first && !second) return std::nullopt;
  return static_cast<int>(std::min<std::uint64_t>(first.value_or(0) + second.value_or(0), INT_MAX));
}

void note_status(PairMeasurement& row, const ProbeOutcome& sender, const ProbeOutcome& receiver) {
  const bool has_arrived =
      sender.loaded_latency_us || (!sender.samples_us.empty() && receiver.received_all);
  if (receiver.damage) {
    row.status = PairStatus::wrong;
    row.detail = receiver.damage;
  } else if (!has_arrived) {
    row.status = PairStatus::dead;
    // An error at one end makes the other miss its deadline.
    const bool receiver_knows_more = !sender.failure || (sender.timed_out && !receiver.timed_out);
    const ProbeOutcome& cause = receiver.failure && receiver_knows_more ? receiver : sender;
    row.detail = cause.failure;
    row.timed_out = !cause.failure || cause.timed_out;
  }
}

void note_figures(PairMeasurement& row, const ProbeSize& size, const ProbeOutcome& sender,
                  const ProbeOutcome& receiver) {
  row.latency_us = sender.latency_us;
  row.loaded_latency_us = sender.loaded_latency_us;
  if (sender.samples_us.empty()) return;
  for (const double time_us : sender.samples_us) row.samples_us.push_back(rounded(time_us, 10));
  const double time_us = median_of(sender.samples_us);
  const double round_trip_us = std::min(2 * sender.latency_us.value_or(0), time_us / 10);
  row.messages = static_cast<int>(size.messages);
  row.bandwidth_gbytes_s =
      static_cast<double>(size.bytes * size.messages) / (time_us - round_trip_us) / 1e3;
  row.retransmissions = sum_of(sender.sending.retransmissions);
  row.link_errors = sum_of(sender.sending.link_errors, receiver.receiving.link_errors);
  if (const auto wait_ns = std::max(sender.sending.cpu_wait_ns, receiver.receiving.cpu_wait_ns)) {
    row.cpu_wait_us = std::round(static_cast<double>(*wait_ns) / 1e3);
  }
}

}  // namespace

PairProber::PairProber(Session& session, Prober& prober, std::span<const Attachment> ranks,
                       ProbeOptions options, std::uint32_t& next_link_id)
    : session_(session),
      prober_(prober),
      options_(std::move(options)),
      next_link_id_(next_link_id),
      size_{options_.bytes.value_or(kFirstProbeBytes)} {
  std::map<std::string_view, std::size_t> site_of;
  for (const Attachment& rank : ranks) {
    const std::size_t site = options_.inside_hosts
                                 ? ranks_at_.size()
                                 : site_of.try_emplace(rank.host, ranks_at_.size()).first->second;
    ranks_at_.resize(std::max(ranks_at_.size(), site + 1));
    ranks_at_[site].push_back(&rank);
  }
  for (const auto& site : ranks_at_) width_ = std::min(width_, site.size());
}

std::vector<PairProber::Wave> PairProber::waves_of(std::span<const Pairing> pairings) const {
  std::vector<Wave> waves;
  for (const Pairing& pairing : pairings) {
    const auto& firsts = ranks_at_[pairing.first];
    const auto& seconds = ranks_at_[pairing.second];
    const auto rails = rail_waves(firsts.size(), seconds.size(), width_);
    waves.resize(std::max(waves.size(), rails.size()));
    for (std::size_t wave = 0; wave < rails.size(); ++wave) {
      for (int turn = 0; const auto& [rail, first, second] : rails[wave]) {
        if (!pairing.rails.empty() && !pairing.rails.contains(rail)) continue;
        waves[wave].push_back({firsts[first], seconds[second], rail, turn++, &pairing});
      }
    }
  }
  return waves;
}

PairProber::Outcomes PairProber::run_wave(const Wave& wave, const Round& round, bool in_turns,
                                          std::vector<PairMeasurement>& rows) {
  if (wave.empty()) return {};
  ProbeBatch batch;
  for (const RankPair& pair : wave) {
    const std::uint32_t id = next_link_id_++;
    ProbeOrder order{*pair.second->rank,
                     true,
                     id,
                     size_,
                     mix(options_.seed, id),
                     std::max(kLeastBudgetS, 12 * sample_us_ / 1e6)};
    if (in_turns) order.turn = pair.turn;
    if (pair.pairing->times_latency) order.latency_window_s = kProbeSamples * sample_us_ / 1e6;
    batch[*pair.first->rank] = order;
    order.peer = *pair.first->rank;
    order.leads = false;
    batch[*pair.second->rank] = order;
  }
  const Seconds began = std::chrono::system_clock::now() - options_.started_at;
  Outcomes outcomes = lead_batch(
      session_, prober_, batch,
      round.number == 0 ? "the trial probes" : fmt::format("round {} of the probes", round.number));
  const auto add_row = [&](const Attachment& from, const Attachment& to, const RankPair& pair) {
    const auto sender = outcomes[static_cast<std::size_t>(*from.rank)].value_or(ProbeOutcome());
    const auto receiver = outcomes[static_cast<std::size_t>(*to.rank)].value_or(ProbeOutcome());
    PairMeasurement& row = rows.emplace_back(
        PairMeasurement{.from = from.host,
                        .to = to.host,
                        .from_rank = from.rank,
                        .to_rank = to.rank,
                        .rail = pair.rail,
                        .round = round.number,
                        .retest = round.retest,
                        .test = options_.test,
                        .bytes = size_.bytes,
                        .load = pair.pairing->load,
                        .at_s = rounded(began.count() + sender.sent_after_s, 1000)});
    note_status(row, sender, receiver);
    note_figures(row, size_, sender, receiver);
  };
  for (const RankPair& pair : wave) {
    add_row(*pair.first, *pair.second, pair);
    // Once the way out has failed on a link that did connect, the way back is not tried.
    const PairMeasurement& out = rows.back();
    const bool is_over =
        out.loaded_latency_us || (out.status == PairStatus::dead && out.latency_us);
    if (!is_over) add_row(*pair.second, *pair.first, pair);
  }
  return outcomes;
}

std::vector<PairMeasurement> PairProber::run(const Round& round) {
  std::vector<PairMeasurement> rows;
  for (const Wave& wave : waves_of(round.pairings)) run_wave(wave, round, false, rows);
  return rows;
}

double PairProber::try_waves(std::vector<Wave>& waves, bool in_turns, TrialOutcome& trial) {
  std::vector<double> times_us;
  for (Wave& wave : waves) {
    std::vector<PairMeasurement> rows;
    for (int rank = 0; const auto& outcome : run_wave(wave, {}, in_turns, rows)) {
      if (outcome && outcome->adapters) trial.adapters[rank] = *outcome->adapters;
      ++rank;
    }
    std::set<std::optional<int>> dead;
    for (PairMeasurement& row : rows) {
      if (!row.samples_us.empty()) times_us.push_back(median_of(row.samples_us));
      if (row.status == PairStatus::passed) continue;
      if (row.status == PairStatus::dead) dead.insert({row.from_rank, row.to_rank});
      row.bandwidth_gbytes_s.reset();
      trial.failures.push_back(std::move(row));
    }
    std::erase_if(wave, [&](const RankPair& pair) { return dead.contains(pair.first->rank); });
  }
  // Neighbours may be in different racks, where slow uplinks should not set the size.
  return quantile(std::move(times_us), 0.25);
}

/// A short message may fit in a buffer and look fast, so a sample grows in bounded steps.
bool PairProber::grow() {
  constexpr double kMostGrowth = 64;
  constexpr std::uint32_t kMostMessages = 4096;
  if (sample_us_ == 0 || sample_us_ >= kShortestSampleUs) return false;
  const double growth = std::min(kShortestSampleUs / sample_us_, kMostGrowth);
  if (!options_.bytes && size_.bytes < options_.most_bytes) {
    const auto bytes = static_cast<std::uint64_t>(growth * static_cast<double>(size_.bytes));
    size_.bytes = std::min(std::bit_ceil(bytes + 1), options_.most_bytes);
    return true;
  }
  if (!options_.lengthens_samples || size_.messages == kMostMessages) return false;
  size_.messages =
      std::min(static_cast<std::uint32_t>(1.2 * growth * size_.messages) + 1, kMostMessages);
  size_.kept = static_cast<std::uint32_t>(
      std::clamp<std::uint64_t>(options_.most_bytes / size_.bytes, 1, size_.messages));
  return true;
}

TrialOutcome PairProber::run_trial() {
  const auto may_meet = [&](Index site) {
    return !options_.inside_hosts || ranks_at_[site][0]->host == ranks_at_[site + 1][0]->host;
  };
  std::vector<Pairing> neighbours;
  const auto sites = static_cast<Index>(ranks_at_.size());
  for (Index site = 0; site + 1 < sites; ++site) {
    const bool is_free = neighbours.empty() || neighbours.back().second < site;
    if (is_free && may_meet(site)) neighbours.push_back({site, site + 1});
  }
  std::vector<Wave> waves = waves_of(neighbours);
  TrialOutcome trial;
  do {
    sample_us_ = try_waves(waves, false, trial);
  } while (grow());
  if (options_.inside_hosts) return trial;

  const Pairing left_over{sites - 1, 0};
  if (sites % 2 == 1) append(waves, waves_of({&left_over, 1}));
  constexpr double kSharedSlowdown = 1.25;
  const double alone_us = try_waves(waves, true, trial);
  trial.rails_slow_each_other = width_ > 1 && sample_us_ > kSharedSlowdown * alone_us;
  return trial;
}

}  // namespace collbench
