#pragma once

#include "collectives/results/trace.hpp"
#include "reporters/readers/pytorch/document.hpp"

namespace collbench::pytorch {

bool is_flight_recorder_dump(const Document& document, Value root);

/// The trace has no rank, which only the file's name gives. Throws UsageError.
Trace read_flight_recorder_dump(const Document& document, Value root);

}  // namespace collbench::pytorch
