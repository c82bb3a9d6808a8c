#pragma once

#include <vector>

#include "collectives/results/report.hpp"
#include "collectives/workloads/case.hpp"
#include "collectives/workloads/pass_times.hpp"

namespace collbench {

struct Measurement {
  Result result;
  std::vector<Finding> findings;  // with ranks, but no hosts yet
  std::vector<double> samples_us;
};

struct WorkloadMeasurement {
  std::vector<Measurement> cases;  // a sample is the mean of the case's steps in one pass
  // When it has several steps.
  std::vector<double> samples_us;        // of each pass, on its slowest rank
  std::vector<double> communication_us;  // of each pass, the mean of the ranks
  std::vector<StepSpan> spans;           // of the last pass, on rank 0
};

/// The row of a case before it is measured.
Result unmeasured_result(const Case& the_case, const Layout& layout);

}  // namespace collbench
