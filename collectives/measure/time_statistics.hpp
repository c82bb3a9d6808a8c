#pragma once

#include <span>
#include <vector>

#include "collectives/results/result.hpp"

namespace collbench {

/// The interval is the median's 95% interval from order statistics, which assumes no distribution
/// and needs 6 samples. p95 needs 20 and p99 needs 100.
TimeStatistics summarise(std::vector<double> samples_us);

/// Whether both ends of the interval are within this fraction of the median.
/// It does not sort, as rank 0 asks this for each of thousands of groups.
bool is_precise(std::span<const double> samples_us, double median_us, double precision);

}  // namespace collbench
