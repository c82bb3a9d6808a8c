#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "collectives/results/report.hpp"
#include "collectives/workloads/case.hpp"

namespace collbench {

/// All groups of a layout run one case, on one queue.
struct Step {
  Case what;
  std::size_t layout = 0;          // an index into the workload's layouts
  std::size_t queue = 0;           // steps on one queue run in their order in the workload
  std::vector<std::size_t> after;  // earlier steps that must finish first, on ranks that have both
};

/// What is measured as a whole. The groups of different layouts may overlap. Every rank issues its
/// steps in the listed order, which keeps the libraries' rule that all ranks order their calls
/// alike.
struct Workload {
  std::string name;
  std::vector<Layout> layouts;
  std::vector<Step> steps;
};

/// The workload of one step, named by its case_id.
Workload single_case(const Case& the_case, const Layout& layout);

/// Throws UsageError for a step that refers to a layout, a step or a rank that is not there.
void require_valid(const Workload& workload);

/// For each step, the seed of its data. A receive has that of its send.
std::vector<std::uint64_t> step_seeds(const Workload& workload, std::uint64_t seed);

}  // namespace collbench
