#pragma once

#include <vector>

#include "collectives/results/result.hpp"

namespace collbench {

/// The interval is the median's 95% interval from order statistics, which assumes no distribution
/// and needs 6 samples. p95 needs 20 and p99 needs 100.
TimeStatistics summarise(std::vector<double> samples_us);

/// Whether both ends of the interval are within this fraction of the median.
bool is_within(const TimeStatistics& statistics, double precision);

}  // namespace collbench
