#pragma once

#include <optional>
#include <span>

#include "collectives/results/finding.hpp"
#include "collectives/results/job_log.hpp"

namespace collbench {

/// Either end of a failed transfer may report it, so this blames the end that the errors share.
/// The hosts at the other ends are the finding's affected hosts. Empty if there are no errors.
std::optional<Finding> blame_completion_errors(std::span<const JobLog> logs);

}  // namespace collbench
