#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "collectives/results/report.hpp"
#include "collectives/workloads/case.hpp"

namespace collbench {

/// All groups of a layout run one case, on one queue.
struct PlannedCase {
  Case what;
  std::size_t layout = 0;  // an index into the layouts of its plan or workload
  std::size_t queue = 0;
};

/// One call of a case. The steps of a queue run in their order in the workload.
struct Step {
  std::size_t case_index = 0;
  std::vector<std::size_t> waits_for;  // queues whose earlier steps on this rank must finish first
  Microseconds delay{0};               // between that and the call
  double weight = 1;                   // how many steps it stands for, in a sample of a workload
};

/// What is measured as a whole. The groups of different layouts may overlap. Every rank issues its
/// steps in the listed order, which keeps the libraries' rule that all ranks order their calls
/// alike. The steps of one case share its buffers and its result, and the last one is checked.
struct Workload {
  std::string name;
  std::vector<Layout> layouts;
  std::vector<PlannedCase> cases;
  std::vector<Step> steps;

  const PlannedCase& case_of(const Step& step) const { return cases[step.case_index]; }
  const Layout& layout_of(const PlannedCase& planned) const { return layouts[planned.layout]; }
};

/// A step for each case, in their order.
Workload each_once(std::string name, std::vector<Layout> layouts, std::vector<PlannedCase> cases);

/// The workload of one step, named by its case_id.
Workload single_case(const Case& the_case, const Layout& layout);

/// "tp[3]", or the name of a layout that has one group.
std::string group_name(const Layout& layout, std::size_t index);

bool is_send(const Case& the_case);
bool is_compute(const Case& the_case);

/// All members of a group make a call, except that a send or a receive is made by one.
bool is_made_by(const Case& the_case, int rank_in_group);

/// Throws UsageError if the case names a rank that the layout's groups lack.
void require_fit(const Case& the_case, const Layout& layout);

/// For each case, the seed of its data. The n-th case that receives has that of the n-th that sends
/// the same between the same ranks.
std::vector<std::uint64_t> case_seeds(const Workload& workload, std::uint64_t seed);

}  // namespace collbench
