#pragma once

#include "collectives/job/job.hpp"

namespace collbench {

/// The case on one queue, and a computation on another.
Workload beside_compute(Case the_case, const Layout& layout, Microseconds duration = {});

/// Adds to rank 0's measurement of a case how much of the call hides behind a computation of the
/// call's own length. The results of those calls are checked too. All ranks call this.
void add_overlap(Job& job, const Case& the_case, const Layout& layout, const Method& method,
                 std::optional<Measurement>& measured);

}  // namespace collbench
