#include "collectives/diagnose/pair_stage.hpp"

#include <algorithm>
#include <bit>

#include "collectives/diagnose/wave.hpp"
#include "collectives/reference/hash.hpp"
#include "collectives/verdict/quantile.hpp"
#include "collectives/verdict/verdict.hpp"

namespace collbench {
namespace {

/// Long enough that a scheduler's tick or a switch's buffer does not matter.
constexpr double kMessageTimeS = 0.05;
constexpr std::uint64_t kFirstProbeBytes = 256 * kKiB;
/// Above the ids that a run gives its communicators.
constexpr std::uint32_t kFirstLinkId = 1U << 30;

using Measurements = std::vector<PairMeasurement>;

/// Two ranks that probe each other in a wave.
struct Couple {
  std::size_t pairing;  // its index in the round
  const RankInfo* first;
  const RankInfo* second;
  int rail;
};

bool is_fault(const PairMeasurement& measurement) {
  return measurement.status != PairStatus::passed;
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
      const bool sizes = round->number == 1 && !options_.probe_bytes;
      for (Measurements& of_pairing : sizes ? run_sizing_round(*round) : run_round(*round)) {
        std::ranges::move(of_pairing, std::back_inserter(all));
      }
      on_round(*round, scheduler.screening_rounds(), std::span(all).subspan(earlier));
    }
    end_waves(session_);
  }

 private:
  /// The first round starts small and is repeated until its size suits the usual link. All later
  /// ones keep that size, so that their figures compare. A pair with a fault keeps that result.
  std::vector<Measurements> run_sizing_round(Round round) {
    std::vector<Measurements> kept;
    while (true) {
      std::vector<Measurements> measured = run_round(round);
      const std::uint64_t bytes = suitable_bytes(measured);
      if (bytes <= bytes_) {
        std::ranges::move(measured, std::back_inserter(kept));
        return kept;
      }
      bytes_ = bytes;
      std::vector<Pairing> healthy;
      for (std::size_t i = 0; i < measured.size(); ++i) {
        if (std::ranges::none_of(measured[i], is_fault)) {
          healthy.push_back(round.pairings[i]);
          continue;
        }
        for (PairMeasurement& small : measured[i]) small.bandwidth_gbytes_s.reset();
        kept.push_back(std::move(measured[i]));
      }
      round.pairings = std::move(healthy);
    }
  }

  /// A short message may ride on a buffer and look fast, so the size grows in bounded steps.
  std::uint64_t suitable_bytes(std::span<const Measurements> measured) const {
    constexpr std::uint64_t kMostGrowth = 64;
    std::vector<double> speeds;
    for (const Measurements& of_pairing : measured) {
      for (const PairMeasurement& one : of_pairing) {
        if (one.bandwidth_gbytes_s) speeds.push_back(*one.bandwidth_gbytes_s);
      }
    }
    const auto bytes = static_cast<std::uint64_t>(upper_median(speeds) * 1e9 * kMessageTimeS);
    return std::min({std::bit_floor(bytes), kMostGrowth * bytes_, options_.most_probe_bytes});
  }

  std::vector<std::vector<Couple>> waves_of(const Round& round) const {
    std::vector<std::vector<Couple>> waves;
    for (std::size_t i = 0; i < round.pairings.size(); ++i) {
      const Pairing& pairing = round.pairings[i];
      const auto& firsts = ranks_at_[pairing.first];
      const auto& seconds = ranks_at_[pairing.second];
      const auto rails = rail_waves(firsts.size(), seconds.size(), width_);
      waves.resize(std::max(waves.size(), rails.size()));
      for (std::size_t wave = 0; wave < rails.size(); ++wave) {
        for (const auto& [rail, first, second] : rails[wave]) {
          if (!pairing.rails.empty() && !pairing.rails.contains(rail)) continue;
          waves[wave].push_back({i, firsts[first], seconds[second], rail});
        }
      }
    }
    std::erase_if(waves, [](const auto& couples) { return couples.empty(); });
    return waves;
  }

  /// By pairing.
  std::vector<Measurements> run_round(const Round& round) {
    std::vector<Measurements> measured(round.pairings.size());
    for (const std::vector<Couple>& couples : waves_of(round)) {
      Wave wave;
      for (const Couple& couple : couples) {
        const std::uint32_t id = next_id_++;
        const std::uint64_t key = mix(options_.seed, id);
        wave[couple.first->rank] = {couple.second->rank, true, id, bytes_, key};
        wave[couple.second->rank] = {couple.first->rank, false, id, bytes_, key};
      }
      const auto outcomes =
          lead_wave(session_, prober_, wave, fmt::format("round {} of the probes", round.number));
      for (const Couple& couple : couples) {
        for (const auto& [from, to] :
             {std::pair(couple.first, couple.second), std::pair(couple.second, couple.first)}) {
          measured[couple.pairing].push_back(
              measurement_of(round, *from, *to, couple.rail, outcomes));
        }
      }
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
      measurement.detail = sender.failure ? sender.failure : receiver.failure;
    }
    if (!sender.send_times_us.empty()) measurement.bandwidth_gbytes_s = bandwidth_of(sender);
    return measurement;
  }

  /// Noise only adds time, so the quickest message counts. But of rails that share an adapter, the
  /// last to finish has it to itself, and there the middle message counts.
  double bandwidth_of(const ProbeOutcome& sender) const {
    const double time_us = upper_quantile(sender.send_times_us, width_ > 1 ? 0.5 : 0);
    const double round_trip_us = std::min(2 * sender.latency_us.value_or(0), time_us / 10);
    return static_cast<double>(bytes_) / (time_us - round_trip_us) / 1e3;
  }

  Session& session_;
  Prober& prober_;
  const PairOptions& options_;
  std::vector<Site> sites_;
  std::vector<std::vector<const RankInfo*>> ranks_at_;  // by site
  std::size_t width_ = SIZE_MAX;                        // the rails that run together
  std::uint64_t bytes_;
  std::uint32_t next_id_ = kFirstLinkId;
};

}  // namespace

void probe_pairs(Session& session, Prober& prober, std::span<const RankInfo> roster,
                 const PairOptions& options, const RoundListener& on_round) {
  if (session.is_leader()) {
    PairLeader(session, prober, roster, options).run(on_round);
  } else {
    follow_waves(session, prober);
  }
}

}  // namespace collbench
