#pragma once

#include <functional>
#include <span>

#include "collectives/control/session.hpp"
#include "collectives/diagnose/plan/schedule.hpp"
#include "collectives/diagnose/probe/probe.hpp"
#include "collectives/results/report.hpp"

namespace collbench {

struct PairOptions {
  Depth depth = Depth::full;
  double threshold = 0.1;
  std::optional<std::uint64_t> probe_bytes;  // empty: to suit the links' speed
  std::uint64_t most_probe_bytes = 0;
  std::uint64_t seed = 0;
};

/// Called on rank 0 after each round, with what it measured.
using RoundListener = std::function<void(const Round& round, int screening_rounds,
                                         std::span<const PairMeasurement> measured)>;

/// Probes pairs of hosts, or of the ranks of a lone host, and retests the suspects. Every rank
/// calls it; only rank 0 needs the `roster` and the `options`.
void probe_pairs(Session& session, Prober& prober, std::span<const RankInfo> roster,
                 const PairOptions& options, const RoundListener& on_round);

}  // namespace collbench
