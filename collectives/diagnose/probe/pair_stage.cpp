#include "collectives/diagnose/probe/pair_stage.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "collectives/core/append.hpp"
#include "collectives/core/statistics.hpp"
#include "collectives/diagnose/blame/verdict.hpp"
#include "collectives/diagnose/probe/batch.hpp"
#include "collectives/reference/hash.hpp"

namespace collbench {
namespace {

/// Long enough that a scheduler's tick or a switch's buffer does not matter.
constexpr double kMessageTimeS = 0.05;
constexpr std::uint64_t kFirstProbeBytes = 256 * kKiB;
/// Above the ids that a run gives its communicators.
constexpr std::uint32_t kFirstLinkId = 1U << 30;

using Measurements = std::vector<PairMeasurement>;

/// Two ranks that probe each other in a batch.
struct RankPair {
  std::size_t pairing;  // its index in the round
  const RankInfo* first;
  const RankInfo* second;
  int rail;
};

bool is_fault(const PairMeasurement& measurement) {
  return measurement.status != PairStatus::passed;
}

double usual_gbytes_s(std::span<const Measurements> measured) {
  std::vector<double> speeds;
  for (const Measurements& of_pairing : measured) {
    for (const PairMeasurement& one : of_pairing) {
      if (one.bandwidth_gbytes_s) speeds.push_back(*one.bandwidth_gbytes_s);
    }
  }
  return upper_median(std::move(speeds));
}

/// A pair that was dead or wrong keeps that result, less its figures, and leaves the round.
void set_faults_aside(Round& round, std::vector<Measurements>& measured,
                      std::vector<Measurements>& faults) {
  std::vector<Pairing> pairings;
  std::vector<Measurements> healthy;
  for (std::size_t i = 0; i < measured.size(); ++i) {
    if (std::ranges::none_of(measured[i], is_fault)) {
      pairings.push_back(round.pairings[i]);
      healthy.push_back(std::move(measured[i]));
      continue;
    }
    for (PairMeasurement& trial : measured[i]) trial.bandwidth_gbytes_s.reset();
    faults.push_back(std::move(measured[i]));
  }
  round.pairings = std::move(pairings);
  measured = std::move(healthy);
}

/// Rails that share an adapter divide it unevenly, but the last to finish has had exactly its
/// share.
void pool_rails(std::span<PairMeasurement> rails) {
  std::map<std::string, double> share_by_sender;
  for (const PairMeasurement& rail : rails) {
    if (!rail.bandwidth_gbytes_s) continue;
    double& share = share_by_sender.try_emplace(rail.from, *rail.bandwidth_gbytes_s).first->second;
    share = std::min(share, *rail.bandwidth_gbytes_s);
  }
  for (PairMeasurement& rail : rails) {
    if (!rail.bandwidth_gbytes_s) continue;
    if (!rail.detail) {
      rail.detail =
          fmt::format("an even share; this rail had {:.3g} GB/s", *rail.bandwidth_gbytes_s);
    }
    rail.bandwidth_gbytes_s = share_by_sender[rail.from];
  }
}

class PairLeader {
 public:
  PairLeader(Session& session, Prober& prober, std::span<const RankInfo> roster,
             const PairOptions& options)
      : session_(session),
        prober_(prober),
        options_(options),
        sites_(sites_of(roster)),
        bytes_(options.probe_bytes.value_or(kFirstProbeBytes)) {
    std::map<std::string_view, std::vector<const RankInfo*>> by_host;
    for (const RankInfo& rank : roster) by_host[rank.host].push_back(&rank);
    for (std::size_t i = 0; i < sites_.size(); ++i) {
      ranks_at_.push_back(sites_[i].rank ? std::vector{&roster[i]} : by_host[sites_[i].host]);
      width_ = std::min(width_, ranks_at_.back().size());
    }
  }

  void run(const RoundListener& on_round) {
    Scheduler scheduler(sites_, options_.depth, options_.threshold);
    Measurements all;
    while (const auto round = scheduler.next(all)) {
      const std::size_t earlier = all.size();
      for (Measurements& of_pairing :
           round->number == 1 ? run_first_round(*round) : run_round(*round)) {
        append(all, std::move(of_pairing));
      }
      on_round(*round, scheduler.screening_rounds(), std::span(all).subspan(earlier));
    }
    end_batches(session_);
  }

 private:
  /// The first round is repeated until the probes suit the fabric. All later ones are then run
  /// alike, so that their figures compare.
  std::vector<Measurements> run_first_round(Round round) {
    std::vector<Measurements> faults;
    std::vector<Measurements> measured = run_round(round);
    while (!options_.probe_bytes && suitable_bytes(measured) > bytes_) {
      bytes_ = suitable_bytes(measured);
      set_faults_aside(round, measured, faults);
      measured = run_round(round);
    }
    if (width_ > 1) {
      // One rail alone is much faster than among the others only if they share an adapter.
      constexpr double kSharedSpeedUp = 1.25;
      set_faults_aside(round, measured, faults);
      Round one_rail = round;
      for (Pairing& pairing : one_rail.pairings) pairing.rails = {0};
      std::vector<Measurements> alone = run_round(one_rail);
      set_faults_aside(one_rail, alone, faults);
      rails_share_ = usual_gbytes_s(alone) > kSharedSpeedUp * usual_gbytes_s(measured);
      if (rails_share_) measured = run_round(round);
    }
    append(measured, std::move(faults));
    return measured;
  }

  /// A short message may fit in a buffer and look fast, so the size grows in bounded steps.
  std::uint64_t suitable_bytes(std::span<const Measurements> measured) const {
    constexpr std::uint64_t kMostGrowth = 64;
    const auto bytes = static_cast<std::uint64_t>(usual_gbytes_s(measured) * 1e9 * kMessageTimeS);
    return std::min({std::bit_floor(bytes), kMostGrowth * bytes_, options_.most_probe_bytes});
  }

  std::vector<std::vector<RankPair>> batches_of(const Round& round) const {
    std::vector<std::vector<RankPair>> batches;
    for (std::size_t i = 0; i < round.pairings.size(); ++i) {
      const Pairing& pairing = round.pairings[i];
      const auto& firsts = ranks_at_[pairing.first];
      const auto& seconds = ranks_at_[pairing.second];
      const auto rails = rail_waves(firsts.size(), seconds.size(), width_);
      batches.resize(std::max(batches.size(), rails.size()));
      for (std::size_t batch = 0; batch < rails.size(); ++batch) {
        for (const auto& [rail, first, second] : rails[batch]) {
          if (!pairing.rails.empty() && !pairing.rails.contains(rail)) continue;
          batches[batch].push_back({i, firsts[first], seconds[second], rail});
        }
      }
    }
    std::erase_if(batches, [](const auto& pairs) { return pairs.empty(); });
    return batches;
  }

  /// By pairing.
  std::vector<Measurements> run_round(const Round& round) {
    std::vector<Measurements> measured(round.pairings.size());
    for (const std::vector<RankPair>& pairs : batches_of(round)) {
      ProbeBatch batch;
      for (const RankPair& pair : pairs) {
        const std::uint32_t id = next_id_++;
        const std::uint64_t key = mix(options_.seed, id);
        batch[pair.first->rank] = {pair.second->rank, true, id, bytes_, key};
        batch[pair.second->rank] = {pair.first->rank, false, id, bytes_, key};
      }
      const auto outcomes =
          lead_batch(session_, prober_, batch, fmt::format("round {} of the probes", round.number));
      for_each_run(std::span(pairs), std::mem_fn(&RankPair::pairing),
                   [&](std::span<const RankPair> rails) {
                     Measurements fresh;
                     for (const auto& [pairing, first, second, rail] : rails) {
                       fresh.push_back(measurement_of(round, *first, *second, rail, outcomes));
                       fresh.push_back(measurement_of(round, *second, *first, rail, outcomes));
                     }
                     if (rails_share_) pool_rails(fresh);
                     append(measured[rails[0].pairing], std::move(fresh));
                   });
    }
    return measured;
  }

  PairMeasurement measurement_of(const Round& round, const RankInfo& from, const RankInfo& to,
                                 int rail,
                                 std::span<const std::optional<ProbeOutcome>> outcomes) const {
    const auto sender = outcomes[static_cast<std::size_t>(from.rank)].value_or(ProbeOutcome());
    const auto receiver = outcomes[static_cast<std::size_t>(to.rank)].value_or(ProbeOutcome());
    PairMeasurement measurement{.from = from.host,
                                .to = to.host,
                                .from_rank = from.rank,
                                .to_rank = to.rank,
                                .rail = rail,
                                .round = round.number,
                                .retest = round.retest,
                                .bytes = bytes_,
                                .latency_us = sender.latency_us};
    if (receiver.damage) {
      measurement.status = PairStatus::wrong;
      measurement.detail = receiver.damage;
    } else if (sender.send_times_us.empty() || !receiver.received_all) {
      measurement.status = PairStatus::dead;
      // An error at one end makes the other miss its deadline.
      const bool receiver_knows_more = !sender.failure || (sender.timed_out && !receiver.timed_out);
      const ProbeOutcome& cause = receiver.failure && receiver_knows_more ? receiver : sender;
      measurement.detail = cause.failure;
      measurement.timed_out = !cause.failure || cause.timed_out;
    }
    if (!sender.send_times_us.empty()) measurement.bandwidth_gbytes_s = bandwidth_of(sender);
    return measurement;
  }

  /// Noise only adds time, so the quickest message counts. But one of several rails may have had
  /// the others' adapter to itself for a moment.
  double bandwidth_of(const ProbeOutcome& sender) const {
    const std::vector<double>& times_us = sender.send_times_us;
    const double time_us = rails_share_ ? std::reduce(times_us.begin(), times_us.end()) /
                                              static_cast<double>(times_us.size())
                                        : quantile(times_us, width_ > 1 ? 0.5 : 0);
    const double round_trip_us = std::min(2 * sender.latency_us.value_or(0), time_us / 10);
    return static_cast<double>(bytes_) / (time_us - round_trip_us) / 1e3;
  }

  Session& session_;
  Prober& prober_;
  const PairOptions& options_;
  std::vector<Site> sites_;
  std::vector<std::vector<const RankInfo*>> ranks_at_;  // by site
  std::size_t width_ = SIZE_MAX;                        // the rails that run together
  bool rails_share_ = false;
  std::uint64_t bytes_;
  std::uint32_t next_id_ = kFirstLinkId;
};

}  // namespace

void probe_pairs(Session& session, Prober& prober, std::span<const RankInfo> roster,
                 const PairOptions& options, const RoundListener& on_round) {
  if (session.is_leader()) {
    PairLeader(session, prober, roster, options).run(on_round);
  } else {
    follow_batches(session, prober);
  }
}

}  // namespace collbench
