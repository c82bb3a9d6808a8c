#pragma once

#include <map>

#include "collectives/control/session.hpp"
#include "collectives/diagnose/probe/probe.hpp"

namespace collbench {

/// Probes that run at the same time, by rank.
using ProbeBatch = std::map<int, ProbeOrder>;

/// On rank 0: has the ranks run the batch, and returns their outcomes by rank. `step` is what the
/// watchdog calls it.
std::vector<std::optional<ProbeOutcome>> lead_batch(Session& session, Prober& prober,
                                                    const ProbeBatch& batch,
                                                    const std::string& step);
void end_batches(Session& session);

/// On the other ranks: takes part in every batch until they end.
void follow_batches(Session& session, Prober& prober);

}  // namespace collbench
