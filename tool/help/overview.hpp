#pragma once

#include <string_view>

namespace collbench {

// What both --help and the man page say of the whole program.

inline constexpr std::string_view kProgramSummary =
    "Checks and times collective communication on NCCL, MPI and Gloo";

inline constexpr std::string_view kProgramExamples =
    R"(  collbench run --preset smoke               a quick check of this host
  collbench health                           is this host fit for a job?
  mpirun collbench run --format summary      the core collectives on a cluster
  mpirun collbench diagnose                  find the bad host or link
  collbench compare new.json --baseline history/)";

inline constexpr std::string_view kExitCodes =
    "Exit codes: 0 passed, 1 a bug in collbench, 2 bad input, 3 too slow,\n"
    "4 hang or lost rank, 5 cannot run, 6 wrong data, 128 + N stopped by signal N.";

}  // namespace collbench
