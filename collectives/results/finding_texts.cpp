#include "collectives/results/finding_texts.hpp"

#include <algorithm>
#include <array>

namespace collbench {

namespace {

constexpr std::string_view kHangAdvice =
    "Run 'collbench diagnose' to find the host or link. If a call really needs this long, raise "
    "--timeout.";
constexpr std::string_view kJoinAdvice =
    "Check that the launcher started every rank, and that the hosts can reach each other "
    "(--rendezvous, --interface). To wait longer, raise --start-timeout.";
constexpr std::string_view kSlowHostAdvice =
    "Run 'collbench diagnose' on these hosts to find the slow one.";
constexpr std::string_view kFailedTestAdvice =
    "Run 'collbench diagnose' on these hosts to find the cause.";
constexpr std::string_view kPairLogAdvice =
    "Run the same test, with the same sizes and rank count, on each pair of hosts.";

constexpr FindingText cause(Reason reason, std::string_view words) {
  return {reason, words,
          "Repeat the run with --check every[. If it fails on {suspects} again, check that "
          "host's memory, device and network adapter. 'collbench diagnose' tests its links.|, and "
          "with another version of the library. 'collbench diagnose' shows whether a host, a link "
          "or the library is faulty.]",
          true};
}

constexpr auto kPhrases = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"during", "[ during {step}| during start-up]"},
    {"who", "[{reporting_ranks}[ ({reporting_hosts})]|every rank]"},
    {"location", "[PCI address: {pci_address}[, serial number: {serial}]. ]"},
    {"port", "[adapter {adapter} of ][rank {rank} on ]{hosts}"},
    {"link",
     "the link [{one_way}from {first_end} to {second_end}|between {first_end} and {second_end}][ "
     "on rail {on_rails}]"},
    {"switch",
     "[{uplinks_only}the uplink path of ][{inferred}host group|switch] {switch}[ on rail "
     "{on_rails}]"},
    {"layer",
     "[rail {rail}[{between_leaves} between leaf switches]|{between_leaves}the fabric between leaf "
     "switches|the whole fabric]"},
    {"way", "[{sending} when sending|{receiving} when receiving]"},
    {"caveats",
     "[. The cause could also be {alternative}, so no host is drained][{unconfirmed}. Retests have "
     "not confirmed this][. Bad periods: {bad_periods}]"},
    {"failures", " in {failed_samples} of {samples:probe}[ ({detail})]{&caveats}"},
    {"slowness",
     "[{lossy} loses packets|{unsteady} is intermittently slow|{high_latency} has high latency| is "
     "slow]{&way}[{under_load} under load]: "
     "[{lossy}{retransmissions:retransmission}|{high_latency}{latency_us}, compared with "
     "{expected_latency_us} for comparable pairs|{measured_gbytes_s}, {shortfall_share} below the "
     "{expected_gbytes_s} of comparable [{under_load}switches|pairs]][, in {failed_samples} of "
     "{samples:probe}][, with {link_errors:link error}][. It has {uplinks:uplink}]{&caveats}"},
    {"drain",
     "[{unconfirmed}Run again on these hosts with --depth full. |{drained}Drain the host. ]"},
});

constexpr auto kTexts = std::to_array<FindingText>({
    // Wrong data.
    cause(Reason::wrote_outside, "the call wrote outside its buffer on {affected_ranks}"),
    cause(Reason::damaged_input, "the call modified its input buffer on {affected_ranks}"),
    cause(
        Reason::left_barrier_early,
        "{affected_ranks} left the barrier before [rank {other_rank}|another rank] had entered it"),
    cause(Reason::wrong_metadata,
          "[rank {source_rank}|some rank]'s length or shape was corrupted in transfer"),
    cause(Reason::contribution_missing, "[rank {source_rank}|some rank]'s contribution is missing"),
    cause(Reason::contribution_doubled,
          "[rank {source_rank}|some rank]'s contribution was counted twice"),
    cause(Reason::contribution_replaced,
          "[rank {other_rank}|another rank]'s data was used in place of [rank {source_rank}|some "
          "rank]'s"),
    cause(Reason::corrupt_source,
          "[rank {source_rank}|some rank]'s data arrived corrupted on every rank"),
    cause(Reason::never_written, "the wrong elements were never written"),
    cause(Reason::stale_result, "stale result: the data is from an earlier call"),
    cause(Reason::nan, "the result contains a NaN"),
    cause(Reason::bit_flip, "one bit is flipped"),
    cause(Reason::misplaced, "chunks are swapped or misplaced: the data belongs at another index"),
    cause(Reason::low_precision,
          "the values are close but not exact, as if reduced at lower precision"),
    cause(Reason::wrong_result, "the result is wrong"),
    // Lost ranks and hangs.
    {Reason::rank_died, "{suspects} died{&during}.[ Its groups: {own_groups}.]",
     "Look in the launcher's output and the host's kernel log for a crash or an out-of-memory "
     "kill."},
    {Reason::died_starting_library, "{suspects} died while the library was starting.",
     "The library may have rejected a setting. Check its output above and its environment "
     "variables."},
    {Reason::rank_silent,
     "{suspects} stopped responding{&during}. The cause may also be a bad link to rank "
     "{observer_rank}.[ Its groups: {own_groups}.]",
     "Check whether the process is stopped or its host is down. Run 'collbench diagnose' to find "
     "the host or link."},
    {Reason::never_joined,
     "{suspects} did not join within {timeout_s}[, and the job continued with the other "
     "ranks{job_went_on}]. The cause may also be a bad link to rank {observer_rank}.",
     kJoinAdvice},
    {Reason::not_joined_yet, "{suspects} had not joined yet."},
    {Reason::leader_never_joined,
     "rank {observer_rank} ({observer_host}) waited {timeout_s} for {awaited}, but it did not "
     "join. The cause may also be a bad link to rank {observer_rank}.",
     kJoinAdvice},
    {Reason::start_timed_out,
     "rank {observer_rank} ({observer_host}) waited {timeout_s} for {awaited}, and got no "
     "response.",
     kJoinAdvice},
    {Reason::rank_behind,
     "no progress for {timeout_s}{&during}: the other ranks are waiting for {suspects}[ in "
     "{communicators}], {activity}.",
     kHangAdvice},
    {Reason::rank_stuck,
     "no progress for {timeout_s}{&during}: the job is waiting for {suspects}, {activity}. No "
     "other rank takes part in that call.",
     "Check that rank's device and library. If a call really needs this long, raise --timeout."},
    {Reason::circular_wait,
     "no progress for {timeout_s}{&during}: {suspects} wait for each other in different groups.",
     "Every rank must call its groups in the same order."},
    {Reason::same_call,
     "no progress for {timeout_s}{&during}: all ranks respond, and [all "
     "are{all_ranks}|{affected_ranks} are] inside the same call[ of {communicators}] ({activity}). "
     "The likely cause is a dead link or a fault in the library.",
     kHangAdvice},
    {Reason::no_progress, "no progress for {timeout_s}{&during}.", kHangAdvice},
    {Reason::call_failed, "on {&who}{&during}: {error}",
     "Run 'collbench diagnose' to find the host or link."},
    {Reason::driver_timed_out,
     "the drivers and libraries of {observer_host} did not respond within {timeout_s}.",
     "Check whether nvidia-smi hangs too. To wait longer, raise --start-timeout."},
    {Reason::signal, "{&who} got signal {signal} ({signal_name}){&during}.",
     "The report contains the results measured before the signal."},
    // Training jobs, from their dumps, traces and logs.
    {Reason::call_not_made,
     "{suspects} never made {call} in group {group}.[ The last call made was {last_call} in group "
     "{last_group}[, at {last_source}].][ The others are waiting at {source}.][ This is not "
     "certain, because logs do not show whether a rank waits in another group.{from_logs}]",
     "The process is stuck or has exited in code that does not communicate. Check its log, and "
     "what the program does after its last call: data loading, a checkpoint, or a branch that only "
     "this rank takes."},
    {Reason::call_not_started,
     "{suspects} issued {call} in group {group}[ at {source}], but the GPU never started it.",
     "An earlier kernel on that GPU did not finish. Look for Xid errors in the host's kernel log."},
    {Reason::call_not_finished,
     "{suspects} got stuck inside {call} in group {group}[, at {source}]. Other members have "
     "finished that call.[ This is not certain, so no host is drained.{is_uncertain}]",
     "The likely cause is this rank's GPU or network adapter. Look for Xid errors in the host's "
     "kernel log, and run 'collbench diagnose' on this host together with a healthy one."},
    {Reason::rank_left_nothing,
     "{suspects} [left no usable dump ({damage})|logged no timeout{from_logs}|left no dump], and "
     "may have died or frozen: the other members stopped at {call} in group {group}[, at "
     "{source}].[ The job has another fault too, so this is not certain.{has_other_fault}| It may "
     "also have been waiting like the others, so no host is drained.{is_uncertain}]",
     "Check whether this rank's files are still on its host. Then look in its log and the host's "
     "kernel log for a crash or an out-of-memory kill."},
    {Reason::rank_failed, "{suspects} died: {error}",
     "[Look for Xid errors or an out-of-memory kill in the host's kernel "
     "log.{may_be_hardware}|There is no sign of a hardware fault, so no host is drained. Check "
     "that rank's log. SIGKILL usually means that the host ran out of memory.]"},
    {Reason::calls_differ,
     "call #{sequence} of group {group} differs between its members: {calling_ranks} called "
     "{call}[ at {source}], but {other_ranks} called {other_call}[ at {other_source}].[ Some other "
     "ranks made a third kind of call.{has_more_variants}][{is_decided}| The files do not show "
     "which is right.]",
     "This is a bug in the program, so no host is drained. Every member must make the same calls, "
     "with the same sizes and types. TORCH_DISTRIBUTED_DEBUG=DETAIL checks each call."},
    {Reason::call_order_differs,
     "{cycle_ranks} wait for each other, because they called their groups in different orders.[ "
     "The order first differs from earlier steps where {suspects} called {call} in group {group}[, "
     "at {source}].{is_decided}]",
     "This is a bug in the program, so no host is drained. Every rank must call its groups in the "
     "same order, and skip no call."},
    {Reason::all_inside_call,
     "[most members{some_finished}|all members] of group {group} are inside {call}[, at "
     "{source}].[ The same is true of {other_count:other call}.] No rank is behind the others, so "
     "the likely cause is the fabric between {affected_ranks}.",
     "[A stuck GPU has the same symptoms, unless the job sets TORCH_NCCL_ENABLE_TIMING=1. "
     "{lacks_starts}]Test these hosts: {command}"},
    {Reason::culprit_unknown,
     "the job stopped[ at {call} in group {group}], but the files do not show which rank caused "
     "it.[ There is no data for {unknown_ranks}.]",
     "Add the dumps and logs of every host. Before the next job, set TORCH_FR_BUFFER_SIZE=2000 and "
     "TORCH_FR_DUMP_TEMP_FILE=SHARED_FOLDER/rank_ (see docs/postmortem.md for older PyTorch), and "
     "NCCL_DEBUG=INFO."},
    {Reason::rdma_errors_shared,
     "[adapter {adapter} of ][{hosts}|the host with the address {address}] is involved in "
     "{shared_count} of the {error_count:RDMA completion error} (status {statuses}), with "
     "{peer_count:peer}.[ A timeout in another log may have caused these errors, so this host is "
     "not drained for them.{is_uncertain}]",
     "Check that host's adapter, cable and switch port, and whether its process died first. Then "
     "test it: {command}"},
    {Reason::rdma_errors_unshared,
     "the logs have {error_count:RDMA completion error} (status {statuses}) between {ends}. They "
     "do not point to a single host.",
     "Test these hosts: {command}"},
    {Reason::rank_arrives_late,
     "the other [members of group {group}|ranks] wait for {suspects}: this costs "
     "[{lost_per_step_s} in each step of {step_s}, or ]{lost_share} of the job's time.[ There is "
     "no data for {unknown_ranks}, and rank {late_rank} may itself be waiting for them, so no host "
     "is drained.]",
     "Compare that rank's GPU clocks, temperature, CPU load and data loading with those of the "
     "other ranks. If it has more work to do, the cause is in the program."},
    {Reason::dumps_missing,
     "there is no readable dump of {missing_ranks}[ ({damage})], so a fault there may be missed.",
     "Collect the dumps from every host, or set TORCH_FR_DUMP_TEMP_FILE to a prefix in a shared "
     "folder."},
    {Reason::hang_undecided,
     "the files do not show whether the job hung: [they contain no calls.{has_no_calls}|NCCL "
     "initialization never completed on {starting_hosts}.|the dumps show no hang, but rank "
     "{raising_rank} printed an exception, which it may have handled: {error}|the other ranks are "
     "ahead of {behind_ranks}, but that is also normal if the dumps of a running job were taken at "
     "different times.]",
     "Add the job's log. Before the next job, set TORCH_FR_BUFFER_SIZE=2000 and "
     "TORCH_FR_DUMP_TEMP_FILE=SHARED_FOLDER/rank_ (see docs/postmortem.md for older PyTorch), and "
     "copy dumps with 'cp -p'."},
    {Reason::sends_unrecorded,
     "Gloo does not record sends and receives, so {idle_ranks} may be waiting in a send or a "
     "receive. No host is drained.",
     "Take a stack trace of these ranks, for example with py-spy."},
    {Reason::job_was_running,
     "some calls are unfinished, but the job was still running: [calls finished between one dump "
     "and the next.{is_overtaken}|the dumps were written just {waited_s} after the last calls.]",
     "If the job seems stuck, take the dumps again in a minute."},
    {Reason::stragglers_unknown,
     "[there is too little data to find a slow rank: at least two steps are needed from most "
     "members of a group.{lacks_steps}|the others seem to wait for {late_ranks} at every call, but "
     "a host clock that runs ahead would look the same.|there is no readable trace of "
     "{missing_ranks}, so a slow rank may be missed.|a slow rank may be missed, because the dumps "
     "do not say how long each call took.]",
     "Add a profiler trace of a few steps from every rank, or set TORCH_NCCL_ENABLE_TIMING=1 for "
     "the dumps."},
    {Reason::first_logged_error, "the first error in {file}: {error}"},
    // Ranks that do not form one job.
    {Reason::release_differs,
     "rank {joining_rank} ({joining_host}) runs collbench {value}, but rank 0 runs "
     "{leader_value}.[ Most ranks differ from rank 0, so check rank 0 first.{most_ranks_differ}]",
     "Install the same release on every host."},
    {Reason::world_size_differs,
     "rank {joining_rank} ({joining_host}) was given a world size of {value}, but rank 0 was given "
     "{leader_value}.[ Most ranks differ from rank 0, so check rank 0 first.{most_ranks_differ}]",
     "Give every rank the same WORLD_SIZE. If several jobs share a port, give each its own "
     "COLLBENCH_JOB_ID."},
    {Reason::rank_repeated,
     "rank {joining_rank} ({joining_host}) is a duplicate: a process on {other_host} has the same "
     "rank.",
     "Give each process its own RANK. If several jobs share a port, give each its own "
     "COLLBENCH_JOB_ID."},
    {Reason::join_refused, "a running job refused this rank: {error}",
     "Give each job its own port or COLLBENCH_JOB_ID, and each process its own rank."},
    {Reason::wrong_launcher, "[on {suspects}: ]{error}"},
    {Reason::backend_differs,
     "{suspects}: the backend is {value} ({backend_reason}), but it is {majority_value} on "
     "{majority_ranks}.",
     "Run 'collbench info' on these hosts. One of them may have lost its GPUs."},
    {Reason::setting_differs,
     "{suspects}: the setting {setting} is {value}, but it is {majority_value} on "
     "{majority_ranks}.",
     "Give every rank the same flags, config file and model."},
    {Reason::library_differs,
     "{suspects}: the library is {library} {value}, but it is {library} {majority_value} on "
     "{majority_ranks}.",
     "Different versions of this library cannot work together. Load the same version on every host "
     "(--nccl-library)."},
    {Reason::gpu_used_twice, "{suspects} use the same GPU, {gpu}, which NCCL does not allow.",
     "Start at most one rank per GPU, and check CUDA_VISIBLE_DEVICES and the launcher's GPU "
     "binding."},
    // Hosts.
    {Reason::gpu_shared,
     "{suspects} use the same GPU, {gpu}. The results are checked, but the times are not "
     "meaningful.",
     "Give each rank its own GPU for timing."},
    {Reason::cpus_shared,
     "{suspects}: {rank_count:rank} share {cpu_count:CPU}, so the times include waiting for a CPU.",
     "For timing, start fewer ranks or let the launcher give them more CPUs."},
    {Reason::gpus_unused,
     "{suspects}: only {tested_gpus} of the {visible_gpus} GPUs per host are tested.",
     "Start one rank per GPU, or use --ranks-per-host auto."},
    {Reason::gpus_withheld,
     "{hosts}: the job was given {given_gpus} of the {installed_gpus:GPU} per host, so [it ran on "
     "the CPUs and tested no GPU{ran_on_cpus}|the others are not tested].",
     "Request the GPUs (srun --gpus-per-node {installed_gpus}, or a pod's nvidia.com/gpu limit), "
     "and check CUDA_VISIBLE_DEVICES.[ To test the CPUs, use --backend gloo or mpi.{ran_on_cpus}]"},
    {Reason::gpus_missing,
     "{hosts} has {visible_gpus:GPU}, but other hosts with the same model have {expected_gpus}.",
     "Drain the host. Compare `nvidia-smi -L` with a healthy host's, and look for Xid errors in "
     "its kernel log."},
    {Reason::gpus_unseen,
     "{hosts}: the driver shows {visible_gpus:GPU}, but the host should have {expected_gpus}.",
     "Unless MIG or CUDA_VISIBLE_DEVICES explains it, check `nvidia-smi -L`, and look for Xid "
     "errors in the kernel log."},
    {Reason::gpus_unusable, "{hosts} cannot use the GPUs, and was not tested: {error}",
     "Drain the host, and look for Xid errors in its kernel log."},
    {Reason::single_cpu,
     "{suspects}: each rank is bound to a single CPU, which it shares with NCCL's proxy thread, so "
     "transfers may be slow.",
     "Give each rank at least two CPUs: srun --cpus-per-task, or mpirun --bind-to none."},
    {Reason::fact_differs,
     "{label} differs: {values_by_host}[; the other {majority_count} have {majority_value}]."},
    {Reason::variable_partly_set, "{variable} is set on {set_hosts}, and unset on {hosts}.",
     "Pass it to every host, as in 'mpirun -x {variable}', or set it on none."},
    {Reason::error_counters_rose,
     "error counters increased on {hosts} during the run: {counter_rises}.",
     "Reseat or replace that port's cable or transceiver, and check the counters of its switch "
     "port."},
    {Reason::rdma_unused,
     "NCCL used TCP sockets between {hosts}, which have active InfiniBand, RoCE or EFA ports.",
     "Run with NCCL_DEBUG=INFO and read the NET lines. Check NCCL_IB_DISABLE, NCCL_IB_HCA, "
     "libibverbs, and that a container has /dev/infiniband."},
    {Reason::transport_unknown,
     "NCCL's log showed no connection on {hosts}, so a fallback to TCP there cannot be detected.",
     "If NCCL_DEBUG_SUBSYS is set, add INIT to it."},
    // GPUs and adapters.
    {Reason::too_few_gpus, "[{hosts}: ]only {found_count} of {expected_count:GPU} found.",
     "Compare `nvidia-smi -L` and `lspci` with a healthy host's, and look for Xid errors in the "
     "kernel log."},
    {Reason::too_few_gpus_given,
     "[{hosts}: ]the job was given {found_count} of the {expected_count:GPU} expected.",
     "Request all the GPUs from the scheduler, check CUDA_VISIBLE_DEVICES, or lower "
     "--expect-gpus."},
    {Reason::gpu_lost, "[{hosts}: ]{part} is lost: {error}.",
     "{&location}Reboot the host. If it happens again, reseat or replace the GPU."},
    {Reason::gpu_ecc_errors, "[{hosts}: ]{part} has {error_count:uncorrected ECC error}.",
     "{&location}Reset the GPU (nvidia-smi -r). If the errors return, replace it."},
    {Reason::gpu_remapping_pending,
     "[{hosts}: ]{part} has bad memory rows that are not remapped yet.",
     "{&location}Reset the GPU (nvidia-smi -r), which remaps them."},
    {Reason::gpu_remapping_failed, "[{hosts}: ]{part} failed to remap bad memory rows.",
     "{&location}Replace the GPU."},
    {Reason::gpu_needs_recovery, "[{hosts}: ]{part} needs recovery: the driver asks for {action}.",
     "{&location}Wait until the jobs on this host have ended, then do what the driver asks for."},
    {Reason::gpu_xid, "[{hosts}: ]{part} raised Xid {xid}[ ({meaning})].",
     "{&location}Read the kernel log (dmesg), and look up the number in NVIDIA's list of Xid "
     "errors."},
    {Reason::gpu_fabric_not_ready,
     "[{hosts}: ]{part} [failed to join{has_failed}|has not joined] the NVLink fabric.",
     "Check that nvidia-fabricmanager is running, and read its log."},
    {Reason::gpu_fabric_degraded, "[{hosts}: ]{part} has degraded bandwidth in the NVLink fabric.",
     "Check the NVLink switches, and the fabric manager's log."},
    {Reason::gpu_throttled,
     "[{hosts}: ]{part} is throttled {throttled_share} of the time: {throttling}.",
     "{&location}Check its cooling and the host's power supplies (nvidia-smi -q -d "
     "PERFORMANCE,TEMPERATURE)."},
    {Reason::nvlinks_down,
     "[{hosts}: ]{part} has {active_links:active NVLink}[; the others have {peer_links}| of "
     "{link_count}].",
     "{&location}Check `nvidia-smi nvlink -s`, and reset the GPUs. If links stay down, ask your "
     "vendor to check the GPU board."},
    {Reason::nvlink_errors,
     "[{hosts}: ]{part} had [{recovery_count:NVLink outage}|{error_count:NVLink error}] in "
     "{watched_s}.",
     "{&location}Check `nvidia-smi nvlink -e`. If the counts keep rising, ask your vendor to check "
     "the GPU board."},
    {Reason::pcie_narrow,
     "[{hosts}: ]{part} runs at PCIe x{width}[; the others run at x{peer_width}|, but supports "
     "x{max_width}].",
     "{&location}Reseat the card and its riser, and check the slot's settings in the BIOS."},
    {Reason::pcie_slow,
     "[{hosts}: ]{part} runs at PCIe Gen{generation}[; the others run at Gen{peer_generation}|, "
     "but supports Gen{max_generation}].",
     "{&location}Reseat the card and its riser, and check the slot's settings in the BIOS."},
    {Reason::port_slow,
     "[{hosts}: ]{part} runs at {port_rate}; the others run at {peer_port_rate}.",
     "{&location}Check its cable and its switch port. `ibstat` shows the rate of each port."},
    {Reason::pcie_replays, "[{hosts}: ]{part} had {replay_count:PCIe replay} in {watched_s}.",
     "{&location}Reseat the card and its riser, and check the slot's settings in the BIOS."},
    {Reason::acs_enabled, "[{hosts}: ]ACS is on between {gpus} and the adapters, at {bridges}.",
     "ACS sends GPUDirect traffic through the CPU. Unless the adapters use ATS, turn ACS off in "
     "the BIOS or with setpci."},
    {Reason::gpu_direct_missing,
     "[{hosts}: ]GPUDirect RDMA is off: no nvidia_peermem, and no DMA-BUF.",
     "Load the nvidia_peermem module, or use NVIDIA's open kernel driver."},
    {Reason::adapter_down,
     "[{hosts}: ][0 of {port_count:RDMA port} active|{part}, the adapter next to GPU {gpu}, is "
     "down].",
     "Check the port and its cable with `ibstat`. If jobs do not use this port, remove it from "
     "NCCL_IB_HCA. To treat this as a fault, run 'collbench health' with --expect-adapters."},
    {Reason::driver_hung, "[{hosts}: ]the drivers did not respond within {timeout_s}.",
     "Check whether nvidia-smi and ibstat hang too, and look for Xid errors in the kernel log. A "
     "reboot usually helps."},
    {Reason::driver_broken, "[{hosts}: ]{error}", "Look for Xid errors in the kernel log."},
    {Reason::adapter_failed, "[{hosts}: ]a transfer through {part} failed. The error was: {error}",
     "Check the port with `ibstat`, and the kernel log for its driver's errors."},
    {Reason::adapter_corrupts,
     "[{hosts}: ]a transfer through {part} returned wrong data. The error was: {error}",
     "Check the adapter, its firmware and its PCIe link."},
    {Reason::too_few_adapters,
     "[{hosts}: ]only {found_count} of {expected_count:adapter} [allowed by NCCL's "
     "variables{are_left_out}|active][; down: {down}].",
     "[Check NCCL_IB_HCA, NCCL_IB_DISABLE and NCCL_NET{are_left_out}|Check the ports and their "
     "cables with `ibstat`]."},
    {Reason::cpus_far_from_gpu,
     "{suspects}: the CPUs and the GPU are on different NUMA nodes. Rank {first_rank} runs on NUMA "
     "node {cpu_numa_nodes}, and its GPU is on node {gpu_numa_node}.",
     "Bind each rank to CPUs near its GPU (`nvidia-smi topo -m` lists them), or turn binding off: "
     "srun --cpu-bind=none, or mpirun --bind-to none."},
    {Reason::adapter_far_from_gpu,
     "{suspects}: the adapter and the GPU are on different NUMA nodes, although a nearer adapter "
     "is active. Rank {first_rank} uses {adapter} on node {adapter_numa_node}, and its GPU is on "
     "node {gpu_numa_node}.",
     "Check that NCCL_IB_HCA lists the adapters of all the GPUs."},
    {Reason::gpu_health_unread,
     "the health of the GPUs could not be read[ on {unread_hosts}]: {error}",
     "Install the driver's libnvidia-ml.so.1. In a container, add 'utility' to "
     "NVIDIA_DRIVER_CAPABILITIES."},
    {Reason::gpus_busy, "not tested, because a job is using {gpus}.",
     "Run the check again when the GPUs are idle."},
    {Reason::not_tested, "[{part} ]not tested: {error}"},
    {Reason::deadline_passed, "{step} did not finish within {timeout_s}.",
     "Run the check again. On a host that starts slowly, turn on persistence mode (nvidia-smi -pm "
     "1) or raise --timeout."},
    // Speed.
    {Reason::slower_than_larger_size,
     "{sweep}: {size_bytes} takes {time_us}, but the larger {other_size_bytes} takes only "
     "{other_time_us}.",
     "Run these sizes again to rule out other load. If the result is the same, the library chooses "
     "a poor algorithm or protocol at this size. Try other values of NCCL_ALGO and NCCL_PROTO, or "
     "of MPI's eager limit."},
    {Reason::bandwidth_falls,
     "{sweep}: bandwidth falls from {peak_gbytes_s} at {peak_bytes} to {measured_gbytes_s} at "
     "{size_bytes}.",
     "Look for packet loss, flow control or swapping under sustained load. 'collbench diagnose' "
     "shows whether one host or link causes it."},
    {Reason::below_expected_bandwidth,
     "{collective}@{layout}[ with {dtype}][ and {op}] reaches {measured_gbytes_s} of bus bandwidth "
     "at its best size ({size_bytes}), {shortfall_share} below the expected {expected_gbytes_s}[, "
     "which is {expected_share} of the ceiling][; group {slowest_group} of {group_count} is the "
     "slowest].",
     "Check that the sizes are large enough to saturate the links. If 'collbench diagnose' finds "
     "no faulty host or link, check what all hosts share: the transport, environment variables and "
     "switch settings."},
    {Reason::expectation_not_measured,
     "{collective}[@{layout}] should [take at most {expected_us}, but no time was measured for "
     "it|reach [{expected_share} of its ceiling|{expected_gbytes_s}], but no bus bandwidth was "
     "measured for it].",
     "Check why its cases were skipped or not run, or correct the rule."},
    {Reason::below_ceiling,
     "{collective}@{layout} reaches only {ceiling_share} of its ceiling. The peak is "
     "{measured_gbytes_s} at {size_bytes}, but the links allow {ceiling_gbytes_s} ({basis}).[ Also "
     "below half of the ceiling: {other_collectives}.]",
     "[On the same links, {good_collective} reaches {good_share} of its ceiling. Check the "
     "library's algorithm, and look for congestion between switches.|Likely causes: [a fallback to "
     "TCP, no GPUDirect RDMA, ACS, unused adapters{over_network}{on_gpus}|one TCP stream that "
     "cannot saturate the link, a small MTU{over_network}|NVLinks that are down, peer-to-peer "
     "turned off, throttled GPUs{over_nvlink}|ACS, a narrow PCIe link, traffic between CPU "
     "sockets][, congested switches, or one slow host ('collbench diagnose' finds it). If the "
     "links really are slower, set --link-rate{over_network}]. 'collbench tune' shows whether "
     "another algorithm is faster.]"},
    {Reason::above_expected_latency,
     "{collective}@{layout}[ with {dtype}][ and {op}] takes {measured_us}[ at its fastest size "
     "({size_bytes})], more than the expected {expected_us}[; group {slowest_group} of "
     "{group_count} is the slowest].",
     "Check that --sizes includes a small size and that each rank has its own CPU. Also check the "
     "CPU frequency governor."},
    {Reason::expectation_lacks_ceiling,
     "{collective}@{layout} should reach {expected_share} of its ceiling, but no ceiling is known.",
     "Set --link-rate, or write the rule in GB/s."},
    {Reason::expectation_off_plateau,
     "{collective}@{layout} should reach {expected_share} of its ceiling, but the sizes are too "
     "small to test this. The best size, {size_bytes}, reaches {ceiling_share}.",
     "Add larger --sizes."},
    {Reason::below_min_bandwidth,
     "The mean bus bandwidth is {measured_gbytes_s}, below 90% of the {expected_gbytes_s} in "
     "NCCL_TESTS_MIN_BW.",
     kSlowHostAdvice},
    {Reason::slow_period,
     "from {at} to {until}, {case_count} cases in a row took up to {slowdown} times as long as "
     "usual.[ Later slow periods are not listed.{is_last_listed}]",
     "Check the host and switch logs for that time, and whether other jobs were running."},
    // The verdict of a diagnosis.
    {Reason::host_corrupts, "{&port} corrupts data{&way}{&failures}",
     "{&drain}Recent jobs on this host may have wrong results. Test its memory, GPUs and "
     "adapters."},
    {Reason::link_corrupts, "{&link} corrupts data{&failures}",
     "Recent jobs that used this path may have wrong results. Check its switches, cables and "
     "checksum offload."},
    {Reason::switch_corrupts, "{&switch} corrupts data{&failures}",
     "Recent jobs that used this switch may have wrong results. Check its ports' error counters, "
     "cables and firmware."},
    {Reason::layer_corrupts, "{&layer} corrupts data{&failures}",
     "Recent jobs may have wrong results. [{between_leaves}Take the spine switches out of service "
     "one at a time, and run again.|Check what these paths share: the switches, the library and "
     "its environment variables. Add --topology to see whether paths within one leaf switch are "
     "affected.]"},
    {Reason::host_dead, "{&port} cannot communicate{&way}{&failures}",
     "{&drain}Check its cable, port state, address and firewall."},
    {Reason::link_dead, "{&link} is dead{&failures}",
     "Check the routes, firewall rules, MTU and switch ports between the two ends. If the link is "
     "only slow to connect, raise --probe-timeout."},
    {Reason::switch_dead, "{&switch} is dead{&failures}",
     "Check the switch's power, uplinks and routes. The hosts connected to it need no repair."},
    {Reason::layer_dead, "{&layer} is dead{&failures}",
     "Check what these paths share: the switches and their routes, the interface (--interface), "
     "firewall rules, the library and its environment variables."},
    {Reason::host_slow, "{&port}{&slowness}",
     "{&drain}[{high_latency}Check its power saving and CPU binding|Check its port's rate, its "
     "cable, the PCIe link's width and speed], and other load on the host."},
    {Reason::rank_slow,
     "{&port}{&slowness}[. {sharing_ranks} share one adapter, so another adapter may be down]",
     "{&drain}Check this rank's GPU and adapter: PCIe width and speed, NVLinks, port rate, cable "
     "and CPU binding."},
    {Reason::link_slow, "{&link}{&slowness}",
     "[{inside_host}{&drain}Check the NVLinks or PCIe links between the two ranks.|Check the "
     "cables, switch ports and routes between the two ends.]"},
    {Reason::switch_slow, "{&switch}{&slowness}",
     "Check the rate and state of the switch's [{uplinks_only}uplinks|ports], and other jobs' "
     "traffic through it. The hosts connected to it need no repair."},
    {Reason::layer_slow, "{&layer}{&slowness}",
     "Check the rate and state of the ports of these switches, and other jobs' traffic through "
     "them."},
    {Reason::corrupts_inside,
     "[{hosts} corrupts data|every host gets wrong data] among its own ranks ({detail})",
     "[Drain {hosts}. Recent jobs on it may have wrong results.|Check what all hosts share: the "
     "library, the driver and their environment variables.]"},
    {Reason::slow_inside,
     "{hosts} is slow among its own ranks: {measured_gbytes_s}, {shortfall_share} below the "
     "{expected_gbytes_s} of comparable hosts ({inside_test}){&caveats}",
     "{&drain}Check its NVLinks, PCIe links and clocks, and other load on the host."},
    {Reason::slower_tier,
     "[rail {rail} is slower than the other rails|traffic between groups of hosts[ on rail "
     "{on_rails}] is slower than within a group]: {measured_gbytes_s} compared with "
     "{expected_gbytes_s}[. The groups are {groups}]",
     "The slower pairs were compared only with each other. If the fabric was not designed this "
     "way, check [rail {rail}'s switches and adapters|the links between the groups]."},
    {Reason::as_slow_as_a_tier,
     "{&port} reaches every peer at only {measured_gbytes_s}, which is the usual speed between "
     "different groups of hosts",
     "This is normal if it is the only tested host on its switch. Otherwise the host is slow, or "
     "cabled to another switch."},
    {Reason::cabled_elsewhere,
     "the topology lists {hosts} under {listed_switch}, but the measurements show it under "
     "{measured_switch}",
     "Check the cable, or correct the topology. This diagnosis uses the measured location."},
    {Reason::hosts_not_in_topology, "the topology in {source} does not list {missing_hosts}",
     "These hosts were tested, but their switches are unknown. Add them to the topology, with the "
     "names that this report uses."},
    {Reason::figures_scatter,
     "the speeds of comparable [hosts ({inside_test})|pairs] vary so much that the threshold for "
     "slow was raised from {threshold_share} to {widened_share}",
     "Run on idle hosts, with a CPU bound to each rank."},
    {Reason::short_of_cpu,
     "{samples:slow probe} had to wait for a CPU on {busy_hosts}, so those times were ignored",
     "Run on idle hosts, with a CPU bound to each rank. A slow link on these hosts may have been "
     "missed."},
    {Reason::deadline_missed_once, "{pair_count:pair} timed out, but not every time: {pairs}",
     "Look for a flapping link, or raise --probe-timeout."},
    {Reason::slow_at_times, "{pair_count:pair} looked slow, but not every time: {pairs}",
     "This is noise or congestion, unless the same pairs are slow in later runs."},
    {Reason::only_two_sites,
     "only {first_end} and {second_end} were tested, so there is no other pair to compare with, "
     "and a fault cannot be traced to one of them or to their link",
     "Add a third host or rank, or set --expect-busbw."},
    {Reason::pairs_untested,
     "{untested_pairs} of {possible_pairs} pairs were not tested, so a bad link among them would "
     "be missed",
     "To test every pair of hosts that respond, run 'collbench diagnose --depth full'."},
    {Reason::judged_from_logs,
     "these logs have no retests and do not show the direction of traffic, so a finding may be "
     "temporary congestion, and a link may be slow in one direction only",
     "Confirm the findings with 'collbench diagnose' on the cluster."},
    {Reason::adapters_untested,
     "probes between hosts went over multi-node NVLink, so the adapters and switches there were "
     "not tested",
     "Run again with NCCL_MNNVL_ENABLE=0 to test the network."},
    // Saved diagnoses, and logs of pairs of hosts.
    {Reason::pair_test_died, "{detail}",
     "A failed test does not show the link's speed. Run this pair again."},
    {Reason::host_tests_died,
     "the tests of {hosts} died with {failed_count} of its {peer_count:peer}",
     "Check that host first, and run its pairs again."},
    {Reason::all_tests_died, "every test died, so nothing was measured",
     "Run 'collbench diagnose' on the cluster."},
    {Reason::logs_lack_pairs,
     "these files were ignored, because they have no bandwidth between two named hosts: {files}",
     kPairLogAdvice},
    {Reason::tests_not_compared,
     "these pairs were not compared, because no other pair ran the same test: {pairs}",
     kPairLogAdvice},
    {Reason::diagnosis_incomplete, "the saved diagnosis is incomplete",
     "Run 'collbench diagnose' on the cluster."},
    // Comparisons with baselines.
    {Reason::case_regressed,
     "{case} is {slowdown_share} slower than the baseline: {time_us} compared with {baseline_us}[ "
     "(best of {measurement_count} measurements)].[ The baseline was adjusted, because the "
     "neighbouring sizes are faster in this run.{baseline_scaled}][ {other_case_count:other case} "
     "also slowed down, typically by {typical_share}: {moved}.][ The slowdown has lasted for "
     "{run_count} runs, and [grew gradually from{gradual}|began with] {first_run}.][ Changed in "
     "the first slow run: {changes}.]",
     "[Check the changes in the environment first{environment_changed}|Look for other load on the "
     "hosts]. Run 'collbench diagnose' to find a slow host or link.[ To accept the slower times as "
     "the new baseline, use --since {accept_since}.]"},
    {Reason::more_cases_regressed,
     "{case_count:case} regressed in total, each by {slowdown_share} or more.",
     "The JSON report lists all of them."},
    {Reason::comparison_noisy,
     "In {noisy_count} of {case_count:case}, runs differ too much to detect a slowdown of "
     "{threshold_share}. In {worst_case}, only a slowdown of more than {noise_share} can be "
     "detected.[ {undecided_count:case} took longer than usual, and may have slowed down.]",
     "Add more baseline runs or more new runs, pin the ranks to cores, or use a machine with less "
     "other load."},
    {Reason::single_baseline,
     "There is only one baseline[ for {case_count:case}], so the variation between runs is unknown "
     "and the verdict is less reliable.",
     "Keep five or more runs in a folder, and pass the folder to --baseline."},
    {Reason::baseline_cases_missing,
     "The new run did not measure {case_count:case} of the baseline, such as {first_case}.",
     "To compare these cases too, add them to the new run."},
    {Reason::baseline_incomplete,
     "The baseline {baseline} is incomplete, so only its finished cases were used.",
     "If the run finished and only the last lines of its log are missing, add --complete."},
    {Reason::rank_count_unknown,
     "[Neither the new run nor {baseline} states a{in_new_run} rank count|{baseline} does not "
     "state a rank count|The new run does not state a rank count], so the two may have run on "
     "different numbers of ranks.",
     "If both ran on N ranks, add --ranks N to 'collbench compare'."},
    {Reason::not_compared, "The run was not compared with the baseline: {error}",
     "Fix the run's own failure first."},
    {Reason::baseline_is_later,
     "No baseline is earlier than the new run, so later ones were used, such as {baseline}.",
     "Check that the new run comes first on the command line."},
    {Reason::no_baseline_since,
     "No earlier run[ of the cluster {cluster}] [started on or after {since}|is among the "
     "baselines], so this run was not compared.",
     "Keep this run as the first baseline for later runs."},
    {Reason::fail_on_inconclusive,
     "{case_count:case} may be slower, but the times vary too much to be sure, and --fail-on "
     "inconclusive is set.",
     "Add more baseline runs or more new runs, or use a machine with less other load."},
    // Histories.
    {Reason::step_slower,
     "[{series}: ]{case_count:case} became {change_share} slower starting with {first_run}[, until "
     "{until}]: {moved}. {case} went from {before_us} to {after_us}. [Changed in that run: "
     "{changes}.|No change in the environment was recorded in that run.]",
     "[[Check these changes first{environment_changed}|Check the cluster's logs for that time]. "
     "Run 'collbench diagnose' to find a slow host or link.{lasts}]"},
    {Reason::step_faster,
     "[{series}: ]{case_count:case} took {change_share} less time starting with {first_run}: "
     "{moved}. {case} went from {before_us} to {after_us}.[ Changed in that run: {changes}.]"},
    {Reason::drift_slower,
     "[{series}: ]{case_count:case} gradually became {change_share} slower over {run_count} runs, "
     "from {first_run} to {last_run}[, and recovered in {until}]: {moved}. {case} went from "
     "{before_us} to {after_us}.",
     "Look for something that grows over time: error counters, temperatures, other jobs' traffic, "
     "or time since the last reboot."},
    {Reason::drift_faster,
     "[{series}: ]{case_count:case} gradually became faster ({change_share} less time) over "
     "{run_count} runs, from {first_run} to {last_run}: {moved}. {case} went from {before_us} to "
     "{after_us}."},
    // Tuning.
    {Reason::algorithm_stopped_job,
     "The job ended while {case} ran with the algorithm {algorithm}. The results of the earlier "
     "cases are kept.",
     "To tune the rest, add --exclude-algorithms {algorithm}."},
    {Reason::algorithms_overridden,
     "Open MPI uses {components} in preference to its 'tuned' component, so choosing one of "
     "tuned's algorithms may have no effect.",
     "Add '--mca coll_tuned_priority 100' to mpirun, for this run and for jobs that use the "
     "rules."},
    {Reason::no_rules_file, "{file} was not written, because only Open MPI reads a rules file.",
     "Use the settings that the report recommends."},
    // What a job could not do or show.
    {Reason::cannot_run, "[on {suspects}: ]{error}"},
    {Reason::cannot_write, "{error}"},
    {Reason::low_limit,
     "{limit} leaves only [{left_count}|{left_bytes}][ on {affected_ranks}][, which most likely "
     "made the job fail{caused_failure}].",
     "Raise the limit so that it leaves at least [{wanted_count}|{wanted_bytes}], in the shell, "
     "the container or the scheduler that starts the ranks."},
    {Reason::limit_under_advice,
     "{limit} is only {left_bytes}[ on {affected_ranks}], and NCCL fails if it needs more.",
     "Raise the limit to at least {wanted_bytes}, in the shell, the container or the scheduler "
     "that starts the ranks."},
    {Reason::limit_reached, "on {&who}: {error}"},
    {Reason::bad_input, "[on {suspects}: ]{error}"},
    {Reason::bug, "on {&who}: {error}",
     "This is a bug in collbench. Please report it with this output."},
    {Reason::nothing_measured,
     "nothing was measured: {case_count:case} skipped.[ The reason for the first: "
     "{first_skip_reason}.]",
     "Choose sizes and types that this backend and these hosts can run."},
    {Reason::fail_on_skipped, "{case_count:case} skipped, and --fail-on skipped is set.",
     "See the reason in each skipped row."},
    {Reason::fail_on_warning, "the run has {warning_count:warning}, and --fail-on warning is set.",
     "Follow the advice of each warning."},
    {Reason::single_rank,
     "the job has a single rank, so its collectives are local copies and no link is tested.",
     "Run at least two ranks."},
    {Reason::single_rank_groups,
     "every group of {layouts} has one rank, so those cases move no data between ranks.",
     "Use more ranks, or other --groups."},
    {Reason::too_few_healthy_ranks,
     "no all_reduce ran across the cluster, because fewer than two ranks are free of errors.",
     "Fix the faults above, and run again."},
    // Other tools' logs.
    {Reason::log_wrong_data,
     "[The log shows wrong data in {case_count:case}: {case}[ to {last_case}].|The log says that "
     "its check of the data failed.]",
     "Run 'collbench diagnose' on these hosts to find the one that corrupts data."},
    {Reason::log_several_worlds,
     "Several processes each ran as Rank 0 of a separate job. The log mixes their output, and "
     "nothing was sent between them.",
     "Build the tests with MPI=1, and start them with the launcher of that MPI."},
    {Reason::log_timed_out,
     "The [{collective} ]test timed out [after {last_case}|before its first result]: {error}",
     kFailedTestAdvice},
    {Reason::log_died,
     "The [{collective} ]test died [after {last_case}|before its first result]: {error}",
     kFailedTestAdvice},
    {Reason::log_cut_off,
     "The [{collective} ]test is incomplete: the log stops [after {last_case}|before its first "
     "result].",
     "Run the test again. If it finished and only the last lines of the log are missing, add "
     "--complete."},
    {Reason::log_empty, "The [{collective} ]test measured nothing.",
     "Run the test again with other sizes."},
    {Reason::log_too_slow, "The log says that its bus bandwidth is too low.", kSlowHostAdvice},
    {Reason::log_lacks_rank_count,
     "The log does not state a rank count, so the sizes shown are per rank.",
     "Add --ranks N to get total sizes and bandwidths."},
    {Reason::log_single_rank, "The test ran on one rank, so it sent nothing.",
     "If you started more ranks, use the launcher of the MPI that the test was built with."},
    {Reason::log_enqueue_times,
     "The log has the time to enqueue a call (-C 1), not to finish it, so only its bandwidths are "
     "kept.",
     "Run the test without -C to get times that can be compared."},
    {Reason::log_broken_rows, "{row_count:row} could not be read completely.",
     "Keep other output out of the table, for example with NCCL_DEBUG_FILE."},
    {Reason::log_unknown_table,
     "Ignored {row_count:row} of numbers with no known table heading. The first is '{row}'.",
     "If they are results of nccl-tests, OSU or IMB, pass the whole log, with its headings."},
    {Reason::log_empty_rows, "Ignored {row_count:row} of size 0, where nothing is sent.",
     "Start the sweep at a larger size to avoid them."},
    {Reason::log_collective_deduced,
     "The log does not name its collective, but its table matches only {collective}.",
     "If that is wrong, add --collective NAME."},
    {Reason::log_collective_unknown,
     "The log does not name its collective, and its table matches several.",
     "Add --collective NAME, so that its cases match those of other runs."},
    {Reason::file_unreadable, "{error}",
     "Run that test again, or remove the file from the folder."},
});
static_assert(lists_every_reason(kTexts));

}  // namespace

const FindingText& text_for(Reason reason) { return kTexts[static_cast<std::size_t>(reason)]; }

std::string_view phrase_named(std::string_view name) {
  return std::ranges::find(kPhrases, name, [](const auto& phrase) { return phrase.first; })->second;
}

}  // namespace collbench
