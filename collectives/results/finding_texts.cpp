#include "collectives/results/finding_texts.hpp"

#include <algorithm>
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

constexpr auto kPhrases = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"port", "[adapter {adapter} of ][rank {rank} on ]{hosts}"},
    {"link",
     "the link [{one_way}from {first_end} to {second_end}|between {first_end} and {second_end}][ "
     "on rail {on_rails}]"},
    {"switch",
     "[{uplinks_only}the way out of ][{inferred}the group|switch] {switch}[ on rail {on_rails}]"},
    {"layer",
     "[rail {rail}[{between_leaves} above the leaves]|{between_leaves}the fabric above the "
     "leaves|the whole fabric]"},
    {"way", "[{sending} when sending|{receiving} when receiving]"},
    {"doubt",
     "[. The probes fit a fault of {alternative} as well, so no host is drained][{unconfirmed}. "
     "Retests have not confirmed this][. Bad spells: {spells}]"},
    {"failures", " in {failed_samples} of {samples:probe}[ ({detail})]{&doubt}"},
    {"slowness",
     "[{lossy} loses packets|{unsteady} is slow at times|{laggard} has high latency| is "
     "slow]{&way}[{under_load} under load]: "
     "[{lossy}{retransmissions:retransmission}|{laggard}{latency_us}, against "
     "{expected_latency_us} for comparable pairs|{measured_gbytes_s}, {shortfall_share} under the "
     "{expected_gbytes_s} of comparable [{under_load}switches|pairs]][, in {failed_samples} of "
     "{samples:probe}][, with {link_errors:link error}][. It has {uplinks:uplink}]{&doubt}"},
    {"drain",
     "[{unconfirmed}Run again on these hosts with --depth full. |{drained}Drain the host. ]"},
});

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
    {Reason::rank_died,
     "{suspects} died[ during {step}| during start-up].[ Its groups: {own_groups}.]",
     "Look in the launcher's output and the host's kernel log for a crash or an out-of-memory "
     "kill."},
    {Reason::died_starting_library, "{suspects} died while the library was starting.",
     "A library aborts on a setting that it cannot use, perhaps on every rank: see its output "
     "above, and its variables."},
    {Reason::rank_silent,
     "{suspects} stopped answering[ during {step}| during start-up]. A host that rank "
     "{observer_rank} cannot reach may be healthy behind a bad link.[ Its groups: {own_groups}.]",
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
     "for {suspects}[ in {communicators}], {activity}.",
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
     "are{all_ranks}|{affected_ranks} are] inside the same call[ of {communicators}] ({activity}). "
     "That points to a "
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
    // Training jobs, from their dumps, traces and logs.
    {Reason::call_not_made,
     "{suspects} never made {call} in group {group}.[ The last call before that was {last_call} in "
     "group {last_group}[, at {last_source}].][ The others are waiting at {source}.][ This is not "
     "certain, as a log does not show waits in other groups.{from_logs}]",
     "The process is stuck or has ended outside communication. Look in its log, and at what the "
     "program does after that last call: data loading, a checkpoint, or a branch that only this "
     "rank takes."},
    {Reason::call_not_started,
     "{suspects} issued {call} in group {group}[ at {source}], but the GPU never started it.",
     "An earlier kernel on that GPU did not end. Look for Xid errors in the host's kernel log."},
    {Reason::call_not_finished,
     "{suspects} got stuck inside {call} in group {group}[, at {source}]. Other members have "
     "finished that call.[ This is not certain, so no host is drained.{is_uncertain}]",
     "That points to this rank's GPU or adapter. Look for Xid errors in the host's kernel log, and "
     "run 'collbench diagnose' on it and a healthy host."},
    {Reason::rank_left_nothing,
     "{suspects} [left no usable dump ({damage})|logged no timeout{from_logs}|left no dump], and "
     "may have died or frozen: the other members stopped at {call} in group {group}[, at "
     "{source}].[ The job has another fault too, so this is not certain.{has_other_fault}| It may "
     "only have waited too, so no host is drained.{is_uncertain}]",
     "Check that its files were not just left behind on its host. Then look in its log and the "
     "host's kernel log for a crash or an out-of-memory kill."},
    {Reason::rank_failed, "{suspects} died: {error}",
     "[Look for Xid errors or an out-of-memory kill in the host's kernel "
     "log.{may_be_hardware}|Nothing points to the hardware, so no host is drained. See that rank's "
     "log; SIGKILL usually means that the host ran out of memory.]"},
    {Reason::calls_differ,
     "call #{sequence} of group {group} differs between its members: {calling_ranks} called "
     "{call}[ at {source}], but {other_ranks} called {other_call}[ at {other_source}].[ Some ranks "
     "made yet other calls.{has_more_variants}][{is_decided}| The files do not show which is "
     "right.]",
     "This is a bug in the program, so no host is drained. Every member must make the same calls, "
     "with the same sizes and types. TORCH_DISTRIBUTED_DEBUG=DETAIL checks each call."},
    {Reason::call_order_differs,
     "{cycle_ranks} wait for each other, because they called their groups in different orders.[ "
     "{suspects} left the order of earlier steps with {call} in group {group}[, at "
     "{source}].{is_decided}]",
     "This is a bug in the program, so no host is drained. Every rank must call its groups in the "
     "same order, and skip no call."},
    {Reason::all_inside_call,
     "[most members{some_finished}|all members] of group {group} are inside {call}[, at "
     "{source}].[ The same holds for {other_count:other call}.] No rank is behind, which points to "
     "the fabric between {affected_ranks}.",
     "[A stuck GPU looks the same, unless the job has TORCH_NCCL_ENABLE_TIMING=1. "
     "{lacks_starts}]Test these hosts: {command}"},
    {Reason::culprit_unknown,
     "the job stopped[ at {call} in group {group}], but the files do not show which rank caused "
     "it.[ Nothing is known of {unknown_ranks}.]",
     "Give the dumps and logs of every host. Before the next job, set TORCH_FR_BUFFER_SIZE=2000 "
     "and TORCH_FR_DUMP_TEMP_FILE=SHARED_FOLDER/rank_ (see docs/postmortem.md for older PyTorch), "
     "and NCCL_DEBUG=INFO."},
    {Reason::rdma_errors_shared,
     "[adapter {adapter} of ][{hosts}|the host with the address {address}] is one end of "
     "{shared_count} of the {error_count:RDMA completion error} (status {statuses}), with "
     "{peer_count:other end}.[ They may be the effect of a timeout in another log, so that host is "
     "not drained for them.{is_uncertain}]",
     "Check that host's adapter, cable and switch port, and whether its process died first. Then "
     "test it: {command}"},
    {Reason::rdma_errors_unshared,
     "the logs have {error_count:RDMA completion error} (status {statuses}) between {ends}. No "
     "single host stands out as the cause.",
     "Test these hosts: {command}"},
    {Reason::rank_arrives_late,
     "the other [members of group {group}|ranks] wait for {suspects}: [{lost_per_step_s} lost in "
     "each step of {step_s}, or ]{lost_share} of the job's time.[ Nothing is known of "
     "{unknown_ranks}, and rank {late_rank} may only be waiting there, so no host is drained.]",
     "Compare that rank's GPU clocks, temperature, CPU load and data loading with the others'. If "
     "it has more work than they have, the cause is in the program."},
    {Reason::dumps_missing,
     "there is no readable dump of {missing_ranks}[ ({damage})], so a fault there may be missed.",
     "Collect the dumps from every host, or set TORCH_FR_DUMP_TEMP_FILE to a prefix in a shared "
     "folder."},
    {Reason::hang_undecided,
     "the files cannot show whether the job hung: [they hold no calls.{has_no_calls}|NCCL's set-up "
     "never completed on {starting_hosts}.|the dumps show no stop, but rank {raising_rank} printed "
     "an exception, which it may have handled: {error}|the others are ahead of {behind_ranks}, but "
     "dumps that "
     "were taken from a running job at different moments look the same.]",
     "Give the job's log too. Before the next job, set TORCH_FR_BUFFER_SIZE=2000 and "
     "TORCH_FR_DUMP_TEMP_FILE=SHARED_FOLDER/rank_ (see docs/postmortem.md for older PyTorch), and "
     "copy dumps with 'cp -p'."},
    {Reason::sends_unrecorded,
     "Gloo does not record sends and receives, so {idle_ranks} may be waiting in one. No host is "
     "drained.",
     "Take a stack trace of these ranks, for example with py-spy."},
    {Reason::job_was_running,
     "some calls are unfinished, but the job was still running: [calls finished between one dump "
     "and the next.{is_overtaken}|the dumps were written just {waited_s} after the last calls.]",
     "If the job seems stuck, take the dumps again in a minute."},
    {Reason::stragglers_unknown,
     "[a slow rank cannot be found: that takes at least two steps from most members of a "
     "group.{lacks_steps}|the others seem to wait for {late_ranks} at every call, but a clock that "
     "is ahead would look the same.|there is no readable trace of {missing_ranks}, so a slow rank "
     "may be missed.|a slow rank may be missed, because the dumps do not say how "
     "long each call took.]",
     "Give every rank's profiler trace of a few steps, or set TORCH_NCCL_ENABLE_TIMING=1 for the "
     "dumps."},
    {Reason::first_logged_error, "the first error in {file}: {error}"},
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
    // GPUs and adapters.
    {Reason::too_few_gpus, "[{hosts}: ]only {found_count} of {expected_count:GPU} found.",
     "Compare `nvidia-smi -L` and `lspci` with a healthy host's, and look for Xid errors in the "
     "kernel log."},
    {Reason::too_few_gpus_given,
     "[{hosts}: ]the job was given {found_count} of the {expected_count:GPU} expected.",
     "Ask the scheduler for all the GPUs, check CUDA_VISIBLE_DEVICES, or lower --expect-gpus."},
    {Reason::gpu_lost, "[{hosts}: ]{part} is lost: {error}.",
     "[It is at {pci_address}[, with serial number {serial}]. ]Reboot the host. If it happens "
     "again, reseat or replace the GPU."},
    {Reason::gpu_ecc_errors, "[{hosts}: ]{part} has {error_count:uncorrected ECC error}.",
     "[It is at {pci_address}[, with serial number {serial}]. ]Reset the GPU (nvidia-smi -r). If "
     "the errors return, replace it."},
    {Reason::gpu_remapping_pending, "[{hosts}: ]{part} has bad memory rows that await remapping.",
     "[It is at {pci_address}[, with serial number {serial}]. ]Reset the GPU (nvidia-smi -r), "
     "which remaps them."},
    {Reason::gpu_remapping_failed, "[{hosts}: ]{part} failed to remap bad memory rows.",
     "[It is at {pci_address}[, with serial number {serial}]. ]Replace the GPU."},
    {Reason::gpu_needs_recovery, "[{hosts}: ]{part} needs recovery: the driver asks for {action}.",
     "[It is at {pci_address}[, with serial number {serial}]. ]Do that once its jobs have ended."},
    {Reason::gpu_xid, "[{hosts}: ]{part} raised Xid {xid}[ ({meaning})].",
     "[It is at {pci_address}[, with serial number {serial}]. ]Read the kernel log (dmesg), and "
     "look the number up in NVIDIA's list of Xid errors."},
    {Reason::gpu_fabric_not_ready,
     "[{hosts}: ]{part} [failed to join{has_failed}|has not joined] the NVLink fabric.",
     "Check that nvidia-fabricmanager runs, and read its log."},
    {Reason::gpu_fabric_degraded, "[{hosts}: ]{part} has degraded bandwidth in the NVLink fabric.",
     "Check the NVLink switches, and the fabric manager's log."},
    {Reason::gpu_throttled,
     "[{hosts}: ]{part} is throttled {throttled_share} of the time: {throttling}.",
     "[It is at {pci_address}[, with serial number {serial}]. ]Check its cooling and the host's "
     "power supplies (nvidia-smi -q -d PERFORMANCE,TEMPERATURE)."},
    {Reason::nvlinks_down,
     "[{hosts}: ]{part} has {active_links:active NVLink}[; the others have {peer_links}| of "
     "{link_count}].",
     "[It is at {pci_address}[, with serial number {serial}]. ]See `nvidia-smi nvlink -s`, and "
     "reset the GPUs. If links stay down, have the board checked."},
    {Reason::nvlink_errors,
     "[{hosts}: ]{part} had [{recovery_count:NVLink outage}|{error_count:NVLink error}] in "
     "{watched_s}.",
     "[It is at {pci_address}[, with serial number {serial}]. ]See `nvidia-smi nvlink -e`. If the "
     "counts keep rising, have the board checked."},
    {Reason::pcie_narrow,
     "[{hosts}: ]{part} runs at PCIe x{width}[; the others at x{peer_width}|, but can do "
     "x{max_width}].",
     "[It is at {pci_address}[, with serial number {serial}]. ]Reseat it and its riser, and check "
     "the slot's settings in the BIOS."},
    {Reason::pcie_slow,
     "[{hosts}: ]{part} runs at PCIe Gen{generation}[; the others at Gen{peer_generation}|, but "
     "can do Gen{max_generation}].",
     "[It is at {pci_address}[, with serial number {serial}]. ]Reseat it and its riser, and check "
     "the slot's settings in the BIOS."},
    {Reason::port_slow, "[{hosts}: ]{part} runs at {port_rate}; others at {peer_port_rate}.",
     "[It is at {pci_address}. ]Check its cable and its switch port, and why `ibstat` shows only "
     "{port_rate}."},
    {Reason::pcie_replays, "[{hosts}: ]{part} had {replay_count:PCIe replay} in {watched_s}.",
     "[It is at {pci_address}[, with serial number {serial}]. ]Reseat it and its riser, and check "
     "the slot's settings in the BIOS."},
    {Reason::acs_enabled, "[{hosts}: ]ACS is on between {gpus} and the adapters, at {bridges}.",
     "It sends GPUDirect traffic through the CPU. Unless the adapters use ATS, turn it off in the "
     "BIOS or with setpci."},
    {Reason::gpu_direct_missing,
     "[{hosts}: ]GPUDirect RDMA is off: no nvidia_peermem, and no DMA-BUF.",
     "Load the nvidia_peermem module, or use NVIDIA's open kernel driver."},
    {Reason::adapter_down,
     "[{hosts}: ][0 of {port_count:RDMA port} active|{part}, the adapter next to GPU {gpu}, is "
     "down].",
     "Check the port and its cable with `ibstat`. With --expect-adapters, `collbench health` fails "
     "on this. If the port is not meant for jobs, leave it out of NCCL_IB_HCA."},
    {Reason::driver_hung, "[{hosts}: ]the drivers did not answer within {timeout_s}.",
     "See whether nvidia-smi and ibstat hang too, and look for Xid errors in the kernel log. A "
     "reboot usually helps."},
    {Reason::driver_broken, "[{hosts}: ]{error}", "Look for Xid errors in the kernel log."},
    {Reason::adapter_failed, "[{hosts}: ]a transfer through {part} failed. It said: {error}",
     "Check the port with `ibstat`, and the kernel log for its driver's errors."},
    {Reason::adapter_corrupts,
     "[{hosts}: ]a transfer through {part} gave wrong data. It said: {error}",
     "Check the adapter, its firmware and its PCIe link."},
    {Reason::too_few_adapters,
     "[{hosts}: ]only {found_count} of {expected_count:adapter} [allowed by NCCL's "
     "variables{are_left_out}|active][; down: {down}].",
     "[Check NCCL_IB_HCA, NCCL_IB_DISABLE and NCCL_NET{are_left_out}|Check the ports and their "
     "cables with `ibstat`]."},
    {Reason::cpus_far_from_gpu,
     "{suspects}: bound to CPUs on another NUMA node than the GPU's. Rank {first_rank} runs on "
     "node {cpu_numa_nodes}, and its GPU is on node {gpu_numa_node}.",
     "Bind each rank near its GPU (`nvidia-smi topo -m` lists the CPUs), or not at all: srun "
     "--cpu-bind=none, or mpirun --bind-to none."},
    {Reason::adapter_far_from_gpu,
     "{suspects}: the adapter is on another NUMA node than the GPU, although a nearer one is "
     "active. Rank {first_rank} uses {adapter} on node {adapter_numa_node}, and its GPU is on node "
     "{gpu_numa_node}.",
     "Check that NCCL_IB_HCA lists the adapters of all the GPUs."},
    {Reason::gpu_health_unread, "the health of the GPUs was not read[ on {unread_hosts}]: {error}",
     "Install the driver's libnvidia-ml.so.1. In a container, add 'utility' to "
     "NVIDIA_DRIVER_CAPABILITIES."},
    {Reason::gpus_busy, "not tested, as a job is using {gpus}.",
     "Run it again when the GPUs are idle."},
    {Reason::not_tested, "[{part} ]not tested: {error}"},
    {Reason::deadline_passed, "{step} did not end within {timeout_s}.",
     "Run it again. On a host that starts slowly, turn on persistence mode (nvidia-smi -pm 1) or "
     "raise --timeout."},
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
     "({size_bytes}), {shortfall_share} under the expected {expected_gbytes_s}"
     "[, which is {expected_share} of the ceiling][; group "
     "{slowest_group} of {group_count} is the slowest].",
     "Check that the sizes are large enough to fill the links. If 'collbench diagnose' blames no "
     "host or link, look at what all hosts share: transport, variables, switch settings."},
    {Reason::expectation_not_measured,
     "{collective}[@{layout}] should [take at most {expected_us}, but no such case has a "
     "time|reach [{expected_share} of its ceiling|{expected_gbytes_s}], but no such case has a bus "
     "bandwidth].",
     "See why its cases were skipped or not run, or correct the rule."},
    {Reason::below_ceiling,
     "{collective}@{layout} reaches only {ceiling_share} of its ceiling. That is "
     "{measured_gbytes_s} at {size_bytes}, where the links allow {ceiling_gbytes_s} ({basis}).[ "
     "Also under half: {other_collectives}.]",
     "[The same links give {good_collective} {good_share} of its ceiling, so look at the library's "
     "algorithm, or for congestion between switches.|Likely causes: [a fallback to TCP, no "
     "GPUDirect RDMA, ACS, adapters that go unused{over_network}{on_gpus}|one TCP stream that "
     "cannot fill the link, a small MTU{over_network}|NVLinks that are down, peer-to-peer turned "
     "off, throttled GPUs{over_nvlink}|ACS, a narrow PCIe link, traffic between CPU sockets][, "
     "congested switches, or one slow host ('collbench diagnose' finds it). If the links really "
     "are slower, give --link-rate{over_network}]. 'collbench tune' shows whether another "
     "algorithm is faster.]"},
    {Reason::above_expected_latency,
     "{collective}@{layout}[ with {dtype}][ and {op}] takes {measured_us}[ at its fastest size "
     "({size_bytes})], over the expected {expected_us}[; group {slowest_group} of {group_count} is "
     "the slowest].",
     "Check that the sizes start small, that each rank has a CPU of its own, and the CPUs' "
     "frequency governor."},
    {Reason::expectation_lacks_ceiling,
     "{collective}@{layout} should reach {expected_share} of its ceiling, but no ceiling is known.",
     "Give --link-rate, or write the rule in GB/s."},
    {Reason::expectation_off_plateau,
     "{collective}@{layout} should reach {expected_share} of its ceiling, but its sizes are too "
     "small to show that: {size_bytes} reaches {ceiling_share}.",
     "Add larger --sizes."},
    {Reason::below_min_bandwidth,
     "The mean bus bandwidth is {measured_gbytes_s}, under 90% of the {expected_gbytes_s} in "
     "NCCL_TESTS_MIN_BW.",
     kSlowHostAdvice},
    {Reason::slow_period,
     "from {at} to {until}, {case_count} cases in a row took up to {slowdown} times as long as "
     "usual.[ Later slow periods are not listed.{is_last_listed}]",
     "Look at the hosts' and switches' logs for that time, and for other jobs."},
    // The verdict of a diagnosis.
    {Reason::host_corrupts, "{&port} corrupts data{&way}{&failures}",
     "{&drain}Distrust recent jobs on it. Test its memory, GPUs and adapters."},
    {Reason::link_corrupts, "{&link} corrupts data{&failures}",
     "Distrust recent jobs that used this path. Check the switches, cables and checksum offload on "
     "it."},
    {Reason::switch_corrupts, "{&switch} corrupts data{&failures}",
     "Distrust recent jobs that used this switch. Check its ports' error counters, cables and "
     "firmware."},
    {Reason::layer_corrupts, "{&layer} corrupts data{&failures}",
     "Distrust recent jobs. [{between_leaves}Take the spines out of service one at a time, and run "
     "again.|Look at what these paths share: the switches, the library and its variables. "
     "--topology shows whether paths inside a leaf are affected.]"},
    {Reason::host_dead, "{&port} has no path{&way}{&failures}",
     "{&drain}Check its cable, port state, address and firewall."},
    {Reason::link_dead, "{&link} is dead{&failures}",
     "Check the routes, firewall rules, MTU and switch ports between the two. If it is only slow "
     "to connect, raise --probe-timeout."},
    {Reason::switch_dead, "{&switch} is dead{&failures}",
     "Check the switch's power, uplinks and routes. The hosts behind it need no repair."},
    {Reason::layer_dead, "{&layer} is dead{&failures}",
     "Look at what these paths share: the switches and their routes, the interface (--interface), "
     "firewall rules, the library and its variables."},
    {Reason::host_slow, "{&port}{&slowness}",
     "{&drain}[{laggard}Check its power saving and CPU binding|Check its port's rate, its cable, "
     "the PCIe link's width and speed], and what else runs on it."},
    {Reason::rank_slow,
     "{&port}{&slowness}[. {sharing_ranks} share it, so another adapter may be down]",
     "{&drain}Check this rank's GPU and adapter: PCIe width and speed, NVLinks, port rate, cable "
     "and CPU binding."},
    {Reason::link_slow, "{&link}{&slowness}",
     "[{inside_host}{&drain}Check the NVLinks or PCIe links between the two.|Check the cables, "
     "switch ports and routes between the two.]"},
    {Reason::switch_slow, "{&switch}{&slowness}",
     "Check the rate and state of the switch's [{uplinks_only}uplinks|ports], and what other jobs "
     "send through it. The hosts behind it need no repair."},
    {Reason::layer_slow, "{&layer}{&slowness}",
     "Check the rate and state of the ports of these switches, and what other jobs send through "
     "them."},
    {Reason::corrupts_inside,
     "[{hosts} corrupts data|every host gets wrong data] among its own ranks ({detail})",
     "[Drain {hosts}, and distrust recent jobs on it.|Look at what all hosts share: the library, "
     "the driver and their variables.]"},
    {Reason::slow_inside,
     "{hosts} is slow among its own ranks: {measured_gbytes_s}, {shortfall_share} under the "
     "{expected_gbytes_s} of comparable hosts ({inside_test}){&doubt}",
     "{&drain}Check its NVLinks, PCIe links and clocks, and what else runs on it."},
    {Reason::slower_tier,
     "[rail {rail} is slower than the other rails|pairs between groups[ on rail {on_rails}] are "
     "slower than pairs inside one]: {measured_gbytes_s} against {expected_gbytes_s}[. The groups "
     "are {groups}]",
     "These pairs were compared among themselves. If the fabric was not built this way, check "
     "[rail {rail}'s switches and adapters|the links between the groups]."},
    {Reason::fast_minority,
     "{fast_group} reach each other at {measured_gbytes_s}, and the other pairs at "
     "{expected_gbytes_s}",
     "That is right if they share a faster path. If not, all the others are slow."},
    {Reason::as_slow_as_a_tier,
     "every partner of {&port} is as slow as a pair between groups: {measured_gbytes_s}",
     "That is right for a host that is alone under its switch. Otherwise it is slow, or cabled to "
     "another switch."},
    {Reason::cabled_elsewhere,
     "the topology puts {hosts} under {listed_switch}, but the probes put it under "
     "{measured_switch}",
     "Check the cable, or correct the topology. The verdict uses the measured place."},
    {Reason::hosts_not_in_topology, "the topology in {source} lacks {missing_hosts}",
     "They were tested, but no switch can be named for them. Add them, under the names that this "
     "report uses."},
    {Reason::figures_scatter,
     "comparable [hosts ({inside_test})|pairs] scatter so much that only what is {widened_share} "
     "under them counts as slow, not {threshold_share}",
     "Run on idle hosts, with a CPU bound to each rank."},
    {Reason::short_of_cpu,
     "{samples:slow probe} waited for a processor, on {busy_hosts}, so their timings were not "
     "judged",
     "Run on idle hosts, with a CPU bound to each rank. A slow link there may not show."},
    {Reason::deadline_missed_once,
     "{pair_count:pair} missed a deadline, but not every time: {pairs}",
     "Look for a flapping link, or raise --probe-timeout."},
    {Reason::slow_at_times, "{pair_count:pair} looked slow, but not every time: {pairs}",
     "That is noise or congestion, unless the same pairs keep showing."},
    {Reason::only_two_sites,
     "with only {first_end} and {second_end}, blame cannot be placed on either or on their link, "
     "and there is no other pair to compare with",
     "Add a third, or give --expect-busbw."},
    {Reason::pairs_untested,
     "{untested_pairs} of {possible_pairs} pairs were not tested, so a bad link among them would "
     "not show",
     "`collbench diagnose --depth full` tests every pair of the hosts that answer."},
    {Reason::judged_from_logs,
     "these logs have no retests and no direction, so a finding may be passing congestion, and a "
     "link may be slow one way only",
     "Confirm the findings with `collbench diagnose` on the cluster."},
    {Reason::adapters_untested,
     "probes between hosts went over multi-node NVLink, so the adapters and switches there were "
     "not tested",
     "Run again with NCCL_MNNVL_ENABLE=0 to test the network."},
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
     "{threshold_share}. In {worst_case}, only one over {noise_share} can be detected.[ "
     "{undecided_count:case} took longer than usual, and may have slowed down.]",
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
     "No earlier run[ of the cluster {cluster}] [started on or after {since}|is among the "
     "baselines], so this run was not compared.",
     "Keep it as the first baseline for later runs."},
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

std::string_view phrase_named(std::string_view name) {
  return std::ranges::find(kPhrases, name, [](const auto& phrase) { return phrase.first; })->second;
}

}  // namespace collbench
