#pragma once

#include <span>
#include <string>
#include <vector>

#include "collectives/results/report.hpp"

namespace collbench {

/// A report's file, or else its start.
std::string launch_name(const Report& report);

struct BaselineChoice {
  std::vector<const Report*> used;
  std::vector<std::string> left_out;  // each a name and the reason
};

/// Leaves out the baselines that failed, those of another rank count or timing mode, and copies of
/// one another or of a new launch. Those in another kind of memory are used only if no other has
/// their cases. The new results need not be measured yet. Throws UsageError, with the reason, when
/// the new launches differ in those ways or no baseline is left.
BaselineChoice choose_baselines(std::span<const Report> fresh, std::span<const Report> baselines);

}  // namespace collbench
