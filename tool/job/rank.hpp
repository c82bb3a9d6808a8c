#pragma once

#include "tool/job/job.hpp"

namespace collbench {

/// Launchers end all ranks when one fails, so the others wait this long for rank 0 to say why.
inline constexpr Seconds kLeaderHeadStart{1};

/// All that a process knows before it meets the other ranks.
struct RankSetup {
  Launch launch;
  Arguments arguments;
  JobSettings settings;
  Properties plan;  // what all ranks must agree on
  std::optional<std::string> bad_input;
  BackendChoice backend;
};

/// Joins the other ranks, does the work and ends the job. It returns only from an orderly end;
/// otherwise the process exits once the report is out.
int run_rank(const RankSetup& setup, const JobSpec& spec);

}  // namespace collbench
