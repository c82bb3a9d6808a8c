#pragma once

#include "collectives/diagnose/blame/symptoms.hpp"

namespace collbench {

/// Without a topology, hosts that fail alike may be behind one faulty switch. Makes the faults of
/// one symptom ambiguous until probes have ruled that out, or joins them into one.
void consider_shared_switches(const Assessment& so_far, std::span<const Reading> readings,
                              std::vector<Fault>& faults);

}  // namespace collbench
