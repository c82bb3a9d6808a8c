#pragma once

#include "collectives/diagnose/probe/pair_prober.hpp"

namespace collbench {

/// Gives each rank the adapters that it sent through. A rank that could not send gets those that
/// most ranks in its place on other hosts used. If no counter shows any, ranks that slow each other
/// down get one adapter between them.
void name_adapters(std::span<Attachment> ranks, const TrialOutcome& trial);

}  // namespace collbench
