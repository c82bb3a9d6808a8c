#pragma once

#include "collectives/diagnose/plan/schedule.hpp"
#include "collectives/diagnose/probe/pair_prober.hpp"
#include "collectives/job/job.hpp"

namespace collbench {

struct PairStageOptions {
  PlanOptions plan;
  ProbeOptions probe;
  std::optional<Seconds> duration;
  const Topology* fabric = nullptr;  // null: Slurm's, if it has one
};

/// Probes pairs of hosts and the pairs of GPUs inside each, or the ranks of a lone host, and adds
/// the measurements and the topology to the report. Every rank calls it; only rank 0 needs options.
void probe_pairs(Job& job, Prober& prober, const PairStageOptions& options);

}  // namespace collbench
