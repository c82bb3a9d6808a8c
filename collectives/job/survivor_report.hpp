#pragma once

#include "collectives/control/culprits.hpp"
#include "collectives/job/sinks.hpp"

namespace collbench {

struct SurvivorReport {
  int exit_code = 0;
  std::optional<Report> written;
};

/// What a rank other than 0 does to the files when it has to report the end itself. If it has lost
/// rank 0, it adds its findings to the last report that rank 0 saved. It leaves a final report
/// alone, because rank 0 may be alive behind a dead link.
SurvivorReport write_survivor_report(const RunInfo& run, const EarlyEnd& end, FileSink& files,
                                     StreamSink& streams);

}  // namespace collbench
