#pragma once

#include <map>

#include "collectives/control/session.hpp"
#include "collectives/diagnose/probe/probe.hpp"

namespace collbench {

/// Probes that run at the same time, by rank.
using Wave = std::map<int, ProbeOrder>;

/// On rank 0: has the ranks run the wave, and returns their outcomes by rank. `step` is what the
/// watchdog calls it.
std::vector<std::optional<ProbeOutcome>> lead_wave(Session& session, Prober& prober,
                                                   const Wave& wave, const std::string& step);
void end_waves(Session& session);

/// On the other ranks: takes part in every wave until they end.
void follow_waves(Session& session, Prober& prober);

}  // namespace collbench
