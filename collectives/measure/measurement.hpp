#pragma once

#include <vector>

#include "collectives/results/report.hpp"
#include "collectives/workloads/case.hpp"

namespace collbench {

struct Measurement {
  Result result;
  std::vector<Finding> findings;  // with ranks, but no hosts yet
  std::vector<double> samples_us;
};

struct WorkloadMeasurement {
  std::vector<Measurement> steps;
  std::vector<double> samples_us;  // of one run of all steps, each on its slowest rank
};

/// The row of a case before it is measured.
Result unmeasured_result(const Case& the_case, const Layout& layout);

}  // namespace collbench
