#pragma once

#include "collectives/diagnose/blame/faults.hpp"

namespace collbench {

enum class Reading : std::uint8_t { none, good, bad, short_of_cpu };

/// What each sample says of a symptom. One that is close to the limit says nothing, so that a part
/// at the limit does not look like one that comes and goes.
std::vector<Reading> read_samples(const Assessment& assessment, Symptom symptom);

/// The usual latency at each distance.
std::map<std::size_t, double> usual_latencies_us(const Samples& samples);

}  // namespace collbench
