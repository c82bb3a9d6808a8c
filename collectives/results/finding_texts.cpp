#include "collectives/results/finding_texts.hpp"

#include <array>

namespace collbench {

namespace {

constexpr std::string_view kHangAdvice =
    "Run 'collbench diagnose' to find the host or link. If one call really takes this long, raise "
    "--timeout.";
constexpr std::string_view kJoinAdvice =
    "See whether the launcher started every rank, and whether the hosts can reach each other "
    "(--rendezvous, --interface). --start-timeout allows more time.";
constexpr std::string_view kSlowHostAdvice =
    "Run 'collbench diagnose' on these hosts to find the slow one.";
constexpr std::string_view kFailedTestAdvice =
    "Run 'collbench diagnose' on these hosts to find the cause.";

constexpr FindingText cause(Reason reason, std::string_view words) {
  return {
      reason, words,
      "Run this case again with --check every[. If the blame stays on {suspects}, check the host's "
      "memory, device and adapter; 'collbench diagnose' tests its links.|, and on another version "
      "of the library; 'collbench diagnose' tells a faulty host or link from a faulty library.]",
      true};
}

constexpr auto kTexts = std::to_array<FindingText>({
    // Wrong data.
    cause(Reason::wrote_outside, "the call wrote outside its buffer on {affected_ranks}"),
    cause(Reason::damaged_input, "the call damaged its input on {affected_ranks}"),
    cause(
        Reason::left_barrier_early,
        "{affected_ranks} left the barrier before [rank {other_rank}|another rank] had entered it"),
    cause(Reason::wrong_metadata, "[rank {source_rank}|some rank]'s length or shape arrived wrong"),
    cause(Reason::contribution_missing, "[rank {source_rank}|some rank]'s contribution is missing"),
    cause(Reason::contribution_doubled,
          "[rank {source_rank}|some rank]'s contribution was counted twice"),
    cause(Reason::contribution_replaced,
          "[rank {other_rank}|another rank]'s data was used in place of [rank {source_rank}|some "
          "rank]'s"),
    cause(Reason::corrupt_source,
          "[rank {source_rank}|some rank]'s data arrived damaged on every rank"),
    cause(Reason::never_written, "the wrong elements were never written"),
    cause(Reason::stale_result, "stale result: it is that of an earlier call"),
    cause(Reason::nan, "a NaN appeared"),
    cause(Reason::bit_flip, "one bit is flipped"),
    cause(Reason::misplaced, "chunks are swapped or misplaced: the data belongs at another index"),
    cause(Reason::low_precision,
          "the values are close but not exact, as if reduced at lower precision"),
    cause(Reason::wrong_result, "the result is wrong"),
    // Lost ranks and hangs.
    {Reason::rank_died, "{suspects} died[ during {step}| during start-up].",
     "Look in the launcher's output and the host's kernel log for a crash or an out-of-memory "
     "kill."},
    {Reason::died_starting_library, "{suspects} died while the library was starting.",
     "A library aborts on a setting that it cannot use, perhaps on every rank: see its output "
     "above, and its variables."},
    {Reason::rank_silent,
     "{suspects} stopped answering[ during {step}| during start-up]. A host that rank "
     "{observer_rank} cannot reach may be healthy behind a bad link.",
     "See whether the process is stopped or its host is down. Run 'collbench diagnose' to find the "
     "host or link."},
    {Reason::never_joined,
     "{suspects} never joined within {timeout_s}[, and the job went on with the "
     "rest{job_went_on}]. A host that rank {observer_rank} cannot reach may be healthy behind a "
     "bad link.",
     kJoinAdvice},
    {Reason::not_joined_yet, "{suspects} had not joined by then."},
    {Reason::leader_never_joined,
     "rank {observer_rank} ({observer_host}) waited {timeout_s} for {awaited}, but it never "
     "joined. A host that rank {observer_rank} cannot reach may be healthy behind a bad link.",
     kJoinAdvice},
    {Reason::start_timed_out,
     "rank {observer_rank} ({observer_host}) waited {timeout_s} for {awaited}, and got no answer.",
     kJoinAdvice},
    {Reason::rank_behind,
     "no progress for {timeout_s}[ during {step}| during start-up]: the other ranks are waiting "
     "for {suspects}, {activity}.",
     kHangAdvice},
    {Reason::rank_stuck,
     "no progress for {timeout_s}[ during {step}| during start-up]: the job is waiting for "
     "{suspects}, {activity}. No other rank takes part in that call.",
     "Check that rank's device and library. If one call really takes this long, raise --timeout."},
    {Reason::circular_wait,
     "no progress for {timeout_s}[ during {step}| during start-up]: {suspects} wait for each other "
     "in different groups.",
     "Every rank must call its groups in the same order."},
    {Reason::same_call,
     "no progress for {timeout_s}[ during {step}| during start-up]: all ranks are alive, and [all "
     "are{all_ranks}|{affected_ranks} are] inside the same call ({activity}). That points to a "
     "dead link or a fault in the library.",
     kHangAdvice},
    {Reason::no_progress, "no progress for {timeout_s}[ during {step}| during start-up].",
     kHangAdvice},
    {Reason::call_failed,
     "on [{reporting_ranks}[ ({reporting_hosts})]|every rank][ during {step}| during start-up]: "
     "{error}",
     "Run 'collbench diagnose' to find the host or link."},
    {Reason::driver_timed_out,
     "the drivers and libraries of {observer_host} did not answer within {timeout_s}.",
     "See whether nvidia-smi hangs too; --start-timeout allows more time."},
    {Reason::signal,
     "[{reporting_ranks}[ ({reporting_hosts})]|every rank] got signal {signal} ({signal_name})[ "
     "during {step}| during start-up].",
     "The report holds what was measured until then."},
    // Ranks that do not form one job.
    {Reason::release_differs,
     "rank {joining_rank} ({joining_host}) runs collbench {value}, but rank 0 runs "
     "{leader_value}.[ Most ranks differ from rank 0 in this way.{most_ranks_differ}]",
     "Install the same release on every host."},
    {Reason::world_size_differs,
     "rank {joining_rank} ({joining_host}) was given a world size of {value}, but rank 0 was given "
     "{leader_value}.[ Most ranks differ from rank 0 in this way.{most_ranks_differ}]",
     "Give every rank the same WORLD_SIZE. Jobs that share a port each need a COLLBENCH_JOB_ID."},
    {Reason::rank_repeated,
     "rank {joining_rank} ({joining_host}) is repeated: a process on {other_host} has the same "
     "rank.",
     "Give each process its own RANK. Jobs that share a port each need a COLLBENCH_JOB_ID."},
    {Reason::join_refused, "a running job refused this rank: {error}",
     "Give each job its own port or COLLBENCH_JOB_ID, and each process its own rank."},
    {Reason::wrong_launcher, "[on {suspects}: ]{error}"},
    {Reason::backend_differs,
     "{suspects}: the {value} back end ({backend_reason}), against the {majority_value} back end "
     "on {majority_ranks}.",
     "Run 'collbench info' on these hosts; one may have lost its GPUs."},
    {Reason::setting_differs,
     "{suspects}: a plan with {setting} {value}, against {majority_value} on {majority_ranks}.",
     "Give every rank the same flags, config file and model."},
    {Reason::library_differs,
     "{suspects}: {library} {value}, against {library} {majority_value} on {majority_ranks}.",
     "This library cannot mix versions. Load the same one on every host (--nccl-library)."},
    {Reason::gpu_used_twice, "{suspects}: they are on one GPU, {gpu}, which NCCL does not allow.",
     "Start at most one rank per GPU, and check CUDA_VISIBLE_DEVICES and the launcher's GPU "
     "binding."},
    // Hosts.
    {Reason::gpu_shared,
     "{suspects}: they are on one GPU, {gpu}, so the results are checked but the times mean "
     "nothing.",
     "Give each rank its own GPU for timing."},
    {Reason::cpus_shared,
     "{suspects}: {rank_count:rank} share {cpu_count:CPU}, so times include waiting for one.",
     "For timing, start fewer ranks or let the launcher give them more CPUs."},
    {Reason::gpus_unused,
     "{suspects}: only {tested_gpus} of the {visible_gpus} GPUs in a host are tested.",
     "Start one rank per GPU, or give --ranks-per-host auto."},
    {Reason::gpus_withheld,
     "{hosts}: the job was given {given_gpus} of the {installed_gpus:GPU} in a host, so [it ran on "
     "the CPUs and tested no GPU{ran_on_cpus}|the others are not tested].",
     "Ask for the GPUs (srun --gpus-per-node {installed_gpus}, or a pod's nvidia.com/gpu limit), "
     "and check CUDA_VISIBLE_DEVICES.[ To test the CPUs, give --backend gloo or "
     "mpi.{ran_on_cpus}]"},
    {Reason::gpus_missing,
     "{hosts} has {visible_gpus:GPU}, but other hosts with the same model have {expected_gpus}.",
     "Drain the host. Compare `nvidia-smi -L` with a healthy host's, and look for Xid errors in "
     "its kernel log."},
    {Reason::gpus_unseen,
     "{hosts}: the driver shows {visible_gpus:GPU}, but {expected_gpus} should be there.",
     "Unless MIG or CUDA_VISIBLE_DEVICES explains it, check `nvidia-smi -L`, and look for Xid "
     "errors in the kernel log."},
    {Reason::gpus_unusable, "{hosts} cannot use the GPUs, and took no part: {error}",
     "Drain the host, and look for Xid errors in its kernel log."},
    {Reason::single_cpu,
     "{suspects}: each is bound to a single CPU, which it shares with NCCL's proxy thread, so "
     "transfers may be slow.",
     "Give each rank at least two CPUs: srun --cpus-per-task, or mpirun --bind-to none."},
    {Reason::fact_differs,
     "{label} differs: {values_by_host}[; the other {majority_count} have {majority_value}]."},
    {Reason::variable_partly_set, "{variable} is set on {set_hosts}, and unset on {hosts}.",
     "Pass it to every host, as in 'mpirun -x {variable}', or set it on none."},
    {Reason::error_counters_rose, "error counters rose on {hosts} during the run: {counter_rises}.",
     "Reseat or replace that port's cable or transceiver, and check the counters of its switch "
     "port."},
    {Reason::rdma_unused,
     "NCCL used TCP sockets between {hosts}, which have active InfiniBand, RoCE or EFA ports.",
     "Run with NCCL_DEBUG=INFO and read the NET lines. Check NCCL_IB_DISABLE, NCCL_IB_HCA, "
     "libibverbs, and that a container has /dev/infiniband."},
    {Reason::transport_unknown,
     "NCCL's log showed no connection on {hosts}, so a fallback to TCP there would go unnoticed.",
     "If NCCL_DEBUG_SUBSYS is set, add INIT to it."},
    // Speed.
    {Reason::slower_than_larger_size,
     "{sweep}: {size_bytes} takes {time_us}, but the larger {other_size_bytes} takes only "
     "{other_time_us}.",
     "Run these sizes again to rule out other load. If it repeats, the library picks a poor "
     "algorithm or protocol there: try NCCL_ALGO and NCCL_PROTO, or MPI's eager limit."},
    {Reason::bandwidth_falls,
     "{sweep}: bandwidth falls from {peak_gbytes_s} at {peak_bytes} to {measured_gbytes_s} at "
     "{size_bytes}.",
     "Look for packet loss, flow control or swapping under sustained load. 'collbench diagnose' "
     "shows whether one host or link causes it."},
    {Reason::below_expected_bandwidth,
     "{collective}@{layout}[ with {dtype}][ and {op}] reaches {measured_gbytes_s} of bus bandwidth "
     "at its best size "
     "({size_bytes}), {shortfall_share} under the expected {expected_gbytes_s}[; group "
     "{slowest_group} of {group_count} is the slowest].",
     "Check that the sizes are large enough to fill the links. If 'collbench diagnose' blames no "
     "host or link, look at what all hosts share: transport, variables, switch settings."},
    {Reason::expectation_not_measured,
     "{collective}[@{layout}] should reach {expected_gbytes_s}, but no such case has a bus "
     "bandwidth.",
     "See why its cases were skipped or not run, or correct --expect-busbw."},
    {Reason::below_min_bandwidth,
     "The mean bus bandwidth is {measured_gbytes_s}, under 90% of the {expected_gbytes_s} in "
     "NCCL_TESTS_MIN_BW.",
     kSlowHostAdvice},
    {Reason::slow_period,
     "from {at} to {until}, {case_count} cases in a row took up to {slowdown} times as long as "
     "usual.[ Later slow periods are not listed.{is_last_listed}]",
     "Look at the hosts' and switches' logs for that time, and for other jobs."},
    // Comparisons with baselines.
    {Reason::case_regressed,
     "{case} is {slowdown_share} slower than the baseline: {time_us} against {baseline_us}[, at "
     "best in {measurement_count} measurements].[ The baseline is scaled to this launch, in which "
     "the sizes next to it are faster.{baseline_scaled}][ {other_case_count:other case} "
     "slowed down with "
     "it, by {typical_share} typically: {moved}.][ It has lasted for {run_count} runs, and [grew "
     "slowly from{gradual}|began with] {first_run}.][ Changed in the first slow "
     "run: {changes}.]",
     "[Start with what changed in the environment{environment_changed}|Look for other load on the "
     "hosts]; 'collbench diagnose' looks for a slow host or link.[ To accept the new level, give "
     "--since {accept_since}.]"},
    {Reason::more_cases_regressed,
     "{case_count:case} regressed in all, each by {slowdown_share} or more.",
     "The comparison in the JSON report lists every one."},
    {Reason::comparison_noisy,
     "In {noisy_count} of {case_count:case}, runs differ too much to detect a slowdown of "
     "{threshold_share}. In {worst_case}, only one over {noise_share} can be detected.",
     "Give more baselines or several new launches, pin the ranks to cores, or use a quieter "
     "machine."},
    {Reason::single_baseline,
     "There is only one baseline[ for {case_count:case}], so the verdict is weaker: it cannot show "
     "how much launches differ.",
     "Keep five or more runs in a folder, and give that as --baseline."},
    {Reason::baseline_cases_missing,
     "The new run has no time for {case_count:case} of the baseline, such as {first_case}.",
     "Run the same cases, if they still matter."},
    {Reason::baseline_incomplete,
     "The baseline {baseline} has no end; its finished cases were used.",
     "If it did finish and only its footer is lost, add --complete."},
    {Reason::rank_count_unknown,
     "[Neither the new run nor {baseline} gives a{in_new_run} rank count|{baseline} gives no rank "
     "count|The new run gives no rank count], so the two may have run on different numbers of "
     "ranks.",
     "If they ran on the same number, give it to compare as --ranks N."},
    {Reason::not_compared, "It was not compared with the baseline: {error}",
     "Fix the run's own failure first."},
    {Reason::baseline_is_later,
     "No baseline is earlier than the new run, so later ones were used, such as {baseline}.",
     "Check that the new run comes first on the command line."},
    {Reason::no_baseline_since,
     "No earlier run started on or after {since}, so this run was not compared.",
     "Keep it as the first baseline of the new level."},
    {Reason::fail_on_inconclusive,
     "{case_count:case} may be slower, but noise leaves that undecided, and --fail-on inconclusive "
     "is set.",
     "Give more baselines or several new launches, or use a quieter machine."},
    // Histories.
    {Reason::step_slower,
     "[{series}: ]{case_count:case} became {change_share} slower with {first_run}[, until "
     "{until}]: {moved}. {case} went from {before_us} to {after_us}. [Changed in that run: "
     "{changes}.|No change of the environment was recorded in that run.]",
     "[[Start with what changed{environment_changed}|Look at the cluster's logs for "
     "that time]; 'collbench diagnose' looks for a slow host or link.{lasts}]"},
    {Reason::step_faster,
     "[{series}: ]{case_count:case} took {change_share} less time from {first_run} on: {moved}. "
     "{case} went from {before_us} to {after_us}.[ Changed in that run: {changes}.]"},
    {Reason::drift_slower,
     "[{series}: ]{case_count:case} slowly became {change_share} slower over {run_count} runs, "
     "from "
     "{first_run} to {last_run}[, and recovered with {until}]: {moved}. {case} went from "
     "{before_us} to {after_us}.",
     "Look for what builds up: error counters, temperatures, other jobs' traffic, or time since "
     "the last reboot."},
    {Reason::drift_faster,
     "[{series}: ]{case_count:case} slowly came to take {change_share} less time over {run_count} "
     "runs, from {first_run} to {last_run}: {moved}. {case} went from {before_us} to {after_us}."},
    // Tuning.
    {Reason::algorithm_stopped_job,
     "The job ended while {case} ran with the algorithm {algorithm}. The cases before it are kept.",
     "To tune the rest, add --exclude-algorithms {algorithm}."},
    {Reason::algorithms_overridden,
     "The library prefers {components} to the component whose algorithms are tried, so forcing "
     "them may change nothing.",
     "Add '--mca coll_tuned_priority 100' to mpirun, here and where the rules are used."},
    {Reason::no_rules_file, "{file} was not written, as only Open MPI reads a rules file.",
     "Use the settings in the recommendations."},
    // What a job could not do or show.
    {Reason::cannot_run, "[on {suspects}: ]{error}"},
    {Reason::cannot_write, "{error}"},
    {Reason::low_limit,
     "{limit} leaves only [{left_count}|{left_bytes}][ on {affected_ranks}][, which most likely "
     "made the job fail{caused_failure}].",
     "Raise it to leave at least [{wanted_count}|{wanted_bytes}], in the shell, the container or "
     "the scheduler that starts the ranks."},
    {Reason::limit_under_advice,
     "{limit} is only {left_bytes}[ on {affected_ranks}], and NCCL fails if it needs more.",
     "Raise it to at least {wanted_bytes}, in the shell, the container or the scheduler that "
     "starts the ranks."},
    {Reason::limit_reached, "on [{reporting_ranks}[ ({reporting_hosts})]|every rank]: {error}"},
    {Reason::bad_input, "[on {suspects}: ]{error}"},
    {Reason::bug, "on [{reporting_ranks}[ ({reporting_hosts})]|every rank]: {error}",
     "This is a bug in collbench. Please report it with this output."},
    {Reason::nothing_measured,
     "nothing was measured: {case_count:case} skipped.[ The first: {first_skip_reason}.]",
     "Ask for sizes and types that this back end and these hosts can run."},
    {Reason::fail_on_skipped, "{case_count:case} skipped, and --fail-on skipped is set.",
     "Each skipped row gives its reason."},
    {Reason::fail_on_warning, "{warning_count:warning} given, and --fail-on warning is set.",
     "Each warning has its own advice."},
    {Reason::single_rank,
     "a single rank proves little: its collectives are copies, and no link is used.",
     "Run at least two ranks."},
    {Reason::single_rank_groups,
     "every group of {layouts} has one rank, so those rows move no data between ranks.",
     "Use more ranks, or other --groups."},
    {Reason::too_few_healthy_ranks,
     "no all_reduce ran across the cluster, because fewer than two ranks are free of errors.",
     "Fix the faults above, and run again."},
    // Other tools' logs.
    {Reason::log_wrong_data,
     "[The log shows wrong data in {case_count:case}: {case}[ to {last_case}].|The log says that "
     "its check of the data failed.]",
     "Run 'collbench diagnose' on these hosts to find the one that corrupts."},
    {Reason::log_several_worlds,
     "Several processes each ran as Rank 0 of a world of their own, so the log holds separate "
     "runs, interleaved, and nothing was sent between them.",
     "Build the tests with MPI=1, and start them with the launcher of that MPI."},
    {Reason::log_timed_out,
     "The [{collective} ]test timed out [after {last_case}|before its first result]: {error}",
     kFailedTestAdvice},
    {Reason::log_died,
     "The [{collective} ]test died [after {last_case}|before its first result]: {error}",
     kFailedTestAdvice},
    {Reason::log_cut_off,
     "The [{collective} ]test has no end in the log, which stops [after {last_case}|before its "
     "first result].",
     "Run it again. If it did finish and only the footer is lost, add --complete."},
    {Reason::log_empty, "The [{collective} ]test measured nothing.",
     "Run it again with other sizes."},
    {Reason::log_too_slow, "The log says that its bus bandwidth is too low.", kSlowHostAdvice},
    {Reason::log_lacks_rank_count,
     "The log gives no rank count, so its sizes are still those of one rank's part.",
     "Add --ranks N to get whole sizes and bandwidths."},
    {Reason::log_single_rank, "The test ran on one rank, so it sent nothing.",
     "If you started more, use the launcher of the MPI that it was built with."},
    {Reason::log_enqueue_times,
     "The log has the time to enqueue a call (-C 1), not to finish it, so only its bandwidths are "
     "kept.",
     "Run it without -C to get times that can be compared."},
    {Reason::log_broken_rows, "{row_count:row} could not be read in full.",
     "Keep other output out of the table, for instance with NCCL_DEBUG_FILE."},
    {Reason::log_unknown_table,
     "Left out {row_count:row} of figures under no heading that is known. The first is '{row}'.",
     "If they are results of nccl-tests, OSU or IMB, give the log with its headings."},
    {Reason::log_empty_rows, "Left out {row_count:row} of size 0, where nothing is sent.",
     "Start the sweep at a larger size to avoid them."},
    {Reason::log_collective_deduced,
     "The log names no collective, but its table fits only {collective}.",
     "If that is wrong, give --collective NAME."},
    {Reason::log_collective_unknown, "The log names no collective, and its table fits several.",
     "Add --collective NAME, so that its cases match those of other runs."},
    {Reason::file_unreadable, "{error}",
     "Run that test again, or take the file out of the folder."},
});
static_assert(lists_every_reason(kTexts));

}  // namespace

const FindingText& text_for(Reason reason) { return kTexts[static_cast<std::size_t>(reason)]; }

}  // namespace collbench
