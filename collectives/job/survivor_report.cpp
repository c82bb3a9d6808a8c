#include "collectives/job/survivor_report.hpp"

#include <fmt/format.h>

#include "collectives/job/report_builder.hpp"

namespace collbench {

SurvivorReport write_survivor_report(const RunInfo& run, const EarlyEnd& end, FileSink& files,
                                     StreamSink& streams) {
  const auto ended = [&](Report report) {
    add_findings(report, end);
    finalise(report, end.signal);
    return report;
  };
  Report report = ended({.run = run});
  // A rank that was refused or got a signal leaves the job's files alone.
  if (report.status != Status::hung) return {report.exit_code};
  try {
    FileSink::LeaderFiles found = files.read_leader_files();
    if (found.unfinished) report = ended(std::move(*found.unfinished));
    if (found.are_final) return {report.exit_code};
    for (const std::string& error : files.write_early_end(report)) streams.notice(error);
  } catch (const std::exception& error) {
    streams.notice(fmt::format("this rank could not finish rank 0's report: {}", error.what()));
  }
  return {report.exit_code, report};
}

}  // namespace collbench
