#pragma once

#include <set>
#include <string>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// The findings that have one cause. They point into their report.
struct FindingGroup {
  std::vector<const Finding*> members;  // never empty; if any names suspects, the first does
  std::set<int> ranks;                  // the suspects
  std::vector<std::string> hosts;       // likewise, each once

  const Finding& first() const { return *members.front(); }
  /// Adds the finding and its suspects.
  void add(const Finding& finding);
};

/// Whether the finding is about the wrong result of one case.
bool is_wrong_case(const Finding& finding);

/// The algorithm that `tune` had forced. Empty for the library's default, where a rank is the
/// likelier cause, as in any other run.
std::string blamed_algorithm(const Finding& finding);

/// In the order of the findings. One group holds:
/// - the wrong results that point to one host, or that one algorithm gave;
/// - the cliffs at one size, or the missed expectations of one layout and set of hosts;
/// - findings that differ only in their suspects, such as one wrong setting on many hosts.
std::vector<FindingGroup> group_findings(const Report& report);

}  // namespace collbench
