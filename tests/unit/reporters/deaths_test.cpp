#include <gmock/gmock.h>

#include "log_samples.hpp"
#include "support/findings.hpp"

namespace collbench {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// OSU prints no footer, so only the message tells that it did not finish.
Report osu_followed_by(std::string_view line) {
  return only(fmt::format("{}{}\n", fixture("osu.log"), line));
}

TEST(Deaths, EveryLaunchersAndSchedulersMessageFailsTheTest) {
  for (const char* message : {
           "prterun noticed that process rank 1 with PID 77 on node n2 exited on",
           "mpirun has exited due to process rank 1 with PID 77 on",
           "ORTE has lost communication with a remote daemon.",
           "An ORTE daemon has unexpectedly failed after launch and before",
           "The user-provided time limit for job execution has been reached:",
           "[n2:00077] *** An error occurred in Socket closed",
           "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES",
           "YOUR APPLICATION TERMINATED WITH THE EXIT STRING: Killed (signal 9)",
           "[mpiexec@n1] APPLICATION TIMED OUT, TIMEOUT = 2s",
           "[mpiexec@n1] Sending Ctrl-C to processes as requested",
           "Abort(1) on node 1 (rank 1 in comm 0): application called MPI_Abort(MPI_COMM_WORLD, 1)",
           "MPIEXEC_TIMEOUT = 60 second(s): job ending due to application timeout",
           "[n2:mpispawn_1][child_handler] MPI process (rank: 1, pid: 7) terminated with signal 9",
           "[n2:mpispawn_1][child_handler] MPI process (rank: 1, pid: 7) exited with status 1",
           "n2.site: rank 3 died from signal 9",
           "n2.site: rank 3 exited with code 139",
           "Application 123 exit signals: Killed",
           "Application 123 exit codes: 134",
           "[NID 00012] 2026-01-31 09:00:00 Apid 123: OOM killer terminated this process.",
           "error: *** JOB 9 ON n1 CANCELLED AT 2026-01-31T09:00:00 DUE TO TIME LIMIT ***",
           "error: *** STEP 9.0 ON n1 CANCELLED AT 2026-01-31T09:00:00 DUE TO PREEMPTION ***",
           "error: *** STEP 9.0 STEPD TERMINATED ON n1 AT 2026-01-31T09:00 DUE TO JOB NOT ENDING",
           "slurmstepd: error: Detected 1 oom_kill event in StepId=1.0",
           "slurmstepd: error: Detected 1 oom-kill event(s) in step 1.0",
           "slurmstepd: error: StepId=9.0 exceeded memory limit (2048 > 1024), being killed",
           "srun: error: Node failure on n2",
           "srun: Force Terminated StepId=9.0",
           "salloc: Job 9 has exceeded its time limit and its allocation has been revoked.",
           "=>> PBS: job killed: walltime 61 exceeded limit 60",
           "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit.",
           "Exited with exit code 140.",
           "60.012s: job.exception f2Ab type=timeout severity=0 resource allocation expired",
           "flux-job: task(s) exited with exit code 137",
           "E0131 09:00:00.1 77 api.py:1] failed (exitcode: -9) local_rank: 0 (pid: 78)",
           "W0131 09:00:00.1 77 api.py:1] Received 15 death signal, shutting down workers",
           "Killed",
           "Terminated",
           "User defined signal 2",
           "Bus error",
           "job.sh: line 7:  4711 Killed                  mpirun ./osu_allgather",
           "job.sh: line 7:  4711 Illegal instruction     $LAUNCH",
           "job.sh: line 7:  4711 Killed                  A=1 timeout 60 \"$MPIRUN\" -n 2 $TEST",
           "job.sh: line 7:  4711 Killed                  numactl -N 0 $OSU/osu_bw > bw.log",
           "job.sh: line 7:  4711 User defined signal 1   ./run_tests.sh",
           "16384                   9.00n2.site: rank 3 died from signal 9",
       }) {
    const Report report = osu_followed_by(message);
    EXPECT_EQ(report.exit_code, 5) << message;
    EXPECT_THAT(report.findings.at(0), has_reason(Reason::log_died)) << message;
  }
}

TEST(Deaths, WhatAHealthyJobPrintsDoesNotFailTheTest) {
  for (const char* message : {
           "n2.site: rank 3 exited with code 0",
           "Application 123 resources: utime ~4s, stime ~0s",
           "srun: job 9 has been allocated resources",
           "Successfully completed.",
           "Terminated at Sat Jan 31 09:00:00 2026",
           "TERM_PROGRAM=tmux",
           "1.002s: job.exception f2Ab type=notice severity=3 the queue is busy",
           "job.sh: line 9:  4712 Terminated              nvidia-smi dmon",
           "job.sh: line 9:  4712 Terminated              nvidia-smi dmon -i $GPU > $OUT/gpu.log",
           "job.sh: line 9:  4712 Killed                  mpstat 1 > /run/load",
           "job.sh: line 9:  4712 Terminated              tail -f /opt/mpi/osu_bw.log",
           "Killed processes: 0",
       }) {
    EXPECT_EQ(osu_followed_by(message).status, Status::passed) << message;
  }
}

TEST(Deaths, TheRankThatDiedFirstIsNamed) {
  for (const char* message :
       {"n2: rank 3 died from signal 11\nn1: rank 0 died from signal 15",
        "mpirun noticed that process rank 3 with PID 0 on node n2 exited on signal 9 (Killed).",
        "srun: error: n2: task 3: Out Of Memory"}) {
    const Finding finding = osu_followed_by(message).findings.at(0);
    EXPECT_THAT(finding.ranks, ElementsAre(3)) << message;
    EXPECT_THAT(finding.hosts, ElementsAre("n2")) << message;
  }
  EXPECT_THAT(osu_followed_by("n1: rank 0 died from signal 15").findings.at(0).hosts, IsEmpty())
      << "the launcher ended it";
}

TEST(Deaths, BeforeTheFirstTestOnlyThoseOfTheJobCount) {
  const std::string osu = fixture("osu.log");
  const auto reports = parse_reports("TERM_RUNLIMIT: job killed after reaching a limit.\n" + osu);
  EXPECT_EQ(reports.front().status, Status::failed);
  EXPECT_EQ(only("Segmentation fault\n" + osu).status, Status::passed);
  // LSF's report quotes the script.
  EXPECT_EQ(only("set -e  # stop on a non-zero exit code\n" + osu).status, Status::passed);
  const std::string open_mpi =
      "a non-zero exit code. Per user-direction, the job has been aborted.\n";
  EXPECT_EQ(parse_reports(open_mpi + osu).front().status, Status::failed);
}

TEST(Deaths, AMonitorMayBeStoppedAfterTheFooter) {
  const std::string log = fixture("nccl_tests.log");
  EXPECT_EQ(only(log + "Terminated\n").status, Status::passed);
  EXPECT_EQ(only(up_to(log, "# Out of bounds") + "Terminated\n").status, Status::failed);
}

TEST(Deaths, OneDuringOsuHelloIsKept) {
  const auto reports = parse_reports(
      "# OSU MPI Hello World Test v7.4\nsrun: error: n2: task 3: Killed\n"
      "This is a test with 4 processes\n" +
      fixture("osu.log"));
  EXPECT_EQ(reports.front().status, Status::failed);
}

}  // namespace
}  // namespace collbench
