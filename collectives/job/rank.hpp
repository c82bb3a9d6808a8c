#pragma once

#include <functional>
#include <optional>
#include <string>

#include "collectives/job/backend_choice.hpp"
#include "collectives/job/job.hpp"

namespace collbench {

/// All that a process knows before it meets the other ranks.
struct RankSetup {
  std::string command;
  Launch launch;
  JobSettings settings;
  Properties reported_settings;
  Properties plan;  // what all ranks must agree on
  std::optional<std::string> bad_input;
  BackendChoice backend;
  int ranks_to_start = 1;  // in its own place, once it has met the launcher's other processes
  /// Go on without the ranks that miss the start time-out or cannot run, if the backend can.
  bool start_without_absent = false;
  /// Optional. Adds the conclusions of the report so far, when the job ends early.
  ReportBuilder::Change sum_up;
  /// Optional. Judges a finished job, once the report has its hardware's health and its ceilings.
  ReportBuilder::Change judge;
};

/// What an exception means for the rank that meets it.
RankError rank_error_of(const std::exception& exception);

/// What a rank does to the world outside the job.
struct RankOutputs {
  FileSink& files;
  StreamSink& streams;
  /// Ends the process after an early end, as the rank's own thread may be stuck in a call.
  std::function<void(int exit_code)> exit;
  /// Starts ranks in this process's place, and returns their exit code.
  std::function<int(OwnRanks)> start_ranks = {};
};

/// Joins the other ranks, does the work and ends the job. Returns the exit code.
///
/// `work` runs on every rank, and opens the report once the input is known to be good. If any
/// rank's `work` throws UsageError, that of rank 0 must too.
int run_rank(const RankSetup& setup, const RankOutputs& outputs,
             const std::function<void(Job&)>& work);

}  // namespace collbench
