"""Job logs, in the forms that versions of PyTorch and NCCL print. The lines are made up."""

import gzip
import json

import pytest
from support.postmortem import PASSED, drained, timeout_lines, verdict
from support.program import reasons
from support.simulated_job import Job, start_log

PROGRESS = {
    "2.1": "",
    "2.3": "[PG 0 Rank {r}] Timeout at NCCL work: 41, last enqueued NCCL work: 43, "
    "last completed NCCL work: 9876543210.",
    "2.4": "[PG 0 (default_pg) Rank {r}] Exception (either an error or timeout) detected by watchdog at work: 41, "
    "last enqueued NCCL work: 43, last completed NCCL work: 40.",
    "2.8": "[PG ID 0 PG GUID 0(default_pg) Rank {r}]  failure detected by watchdog at work sequence id: 41 PG status: "
    "last enqueued work: 43, last completed work: 40",
}
COMPLETIONS = {
    "2.18": "NET/IB : Got completion from peer 10.0.0.{p}<4100> with error {s}, opcode 0, len 0, vendor err 129 (Recv)",
    "2.21": "NET/IB : Got completion from peer 10.0.0.{p}<4100> with status={s} opcode=0 len=0 vendor err 129 (Recv) "
    "localGid fe80::{h}:{a} remoteGidsfe80::{p}:{a}",
    "2.27": "NET/IB: Got completion from peer 10.0.0.{p}<4100> with status={s} opcode=0 len=0 vendor err 129 (Send) "
    "localGid fe80::{h}:{a} remoteGidsfe80::{p}:{a} hca mlx5_{a}",
    "2.30": "NET/IB: Got completion from peer 10.0.0.{p}<4100> with status=IBV_WC_ERR({s}) opcode=IBV_WC_SEND(0) "
    "vendor_err=129 localGid fe80::{h}:{a} remoteGidsfe80::{p}:{a} hca mlx5_{a}",
}
ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
NVLINK = "RuntimeError: CUDA error: Invalid access of peer GPU memory over nvlink or a hardware error"


def timeout(rank, version="2.8", elements=1024):
    prefix = "" if version == "2.1" else f"[rank{rank}]:"
    prefix += "[E1206 18:44:16.99 ProcessGroupNCCL.cpp:616] "
    return (
        f"{prefix}[Rank {rank}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=41, OpType=ALLREDUCE, "
        f"NumelIn={elements}, NumelOut={elements}, Timeout(ms)=600000) ran for 600031 milliseconds before timing out.\n"
        f"{prefix}{PROGRESS[version].format(r=rank)}\n"
    )


def signalled(rank, issued, finished):
    return (
        f"[rank{rank}]:[E1206 18:44:17.01 ProcessGroupNCCL.cpp:1746] [PG ID 0 PG GUID 0(default_pg) Rank {rank}] "
        "Received a dump signal due to a collective timeout from  rank 0 and we will try our best to dump the debug "
        f"info. Last enqueued NCCL work: {issued}, last completed NCCL work: {finished}.This is most likely\n"
    )


def completion(host, peer, version="2.27", status=12, adapter=3):
    text = COMPLETIONS[version].format(h=host, p=peer, s=status, a=adapter)
    return f"gpu{host}:4000:4100 [0] transport/net_ib.cc:2244 NCCL WARN {text}\n"


def others_time_out(rank, version="2.8"):
    return "".join(timeout(other, version) for other in range(32) if other != rank)


@pytest.fixture
def examine(collbench, tmp_path):
    def run(text, start=start_log(32)):
        (tmp_path / "job.log").write_text(start + text)
        return collbench.with_report("postmortem", "job.log")

    return run


@pytest.mark.parametrize("version", PROGRESS)
def test_the_one_rank_that_logs_no_timeout_is_named_but_not_drained(examine, version):
    outcome = examine(others_time_out(19, version))
    assert verdict(outcome) == (4, ["rank_left_nothing"], [19])
    assert outcome.errors[0]["hosts"] == ["gpu3"] and drained(outcome) == []


@pytest.mark.parametrize("issued, finished, reason", [(40, 40, "call_not_made"), (43, 39, "call_not_finished")])
def test_a_ranks_counts_show_where_it_stopped(examine, issued, finished, reason):
    outcome = examine(others_time_out(19) + signalled(19, issued, finished))
    assert verdict(outcome) == (4, [reason], [19]) and drained(outcome) == []
    assert "not certain" in outcome.errors[0]["message"]


def test_a_rank_that_may_wait_in_another_group_does_not_hide_the_silent_one(examine):
    outcome = examine("".join(timeout(rank) for rank in range(32) if rank not in (3, 19)) + signalled(3, 40, 40))
    assert verdict(outcome) == (4, ["call_not_made", "rank_left_nothing"], [3, 19]) and drained(outcome) == []


def unplaced(group_rank, sequence, prefix="", call="ALLREDUCE"):
    return (
        f"{prefix}[E ProcessGroupNCCL.cpp:475] [Rank {group_rank}] Watchdog caught collective operation timeout: "
        f"WorkNCCL(SeqNum={sequence}, OpType={call}, Timeout(ms)=600000) ran for 600031 milliseconds\n"
    )


@pytest.mark.parametrize("lines", [
    [unplaced(rank, 900) for rank in range(31)] + [unplaced(0, 900)],
    [unplaced(rank, 77 if rank == 3 else 900) for rank in range(32)],
    [unplaced(rank, 77 if rank == 3 else 900, f"[rank{rank}]:") for rank in range(32)],
], ids=["a rank repeats", "numbers far apart", "the same with prefixes"])
def test_timeouts_of_several_groups_are_not_compared(examine, collbench, tmp_path, lines):
    assert verdict(examine("".join(lines))) == (4, ["culprit_unknown"], [])
    for name, part in (("a.log", lines[::2]), ("b.log", lines[1::2])):
        (tmp_path / name).write_text(start_log(32) + "".join(part))
    assert verdict(collbench.with_report("postmortem", "a.log", "b.log")) == (4, ["culprit_unknown"], [])


def test_a_timeout_that_is_quoted_again_is_no_second_group(examine):
    quotes = others_time_out(19, "2.1").replace("] [Rank", "] terminated with exception: [Rank")
    assert verdict(examine(others_time_out(19, "2.1") + quotes)) == (4, ["rank_left_nothing"], [19])


def test_the_numbers_of_batches_that_may_be_sends_are_not_compared(examine):
    text = ""
    for stage, sequence in enumerate([500, 1000, 1000, 500]):
        prefix = f"[rank{3 + 8 * stage}]:"
        text += unplaced(stage, sequence, prefix, "COALESCED")
        text += f"{prefix}[PG ID 2 PG GUID 9(pipeline) Rank {stage}] failure detected by watchdog at work sequence id: "
        text += f"{sequence} PG status: last enqueued work: {sequence}, last completed work: {sequence - 1}\n"
    assert verdict(examine(text)) == (4, ["culprit_unknown"], [])


def test_torchruns_local_rank_is_not_taken_for_the_global_one(examine):
    start = "".join(f"[rank{i // 5 % 8}]:{line}\n" for i, line in enumerate(start_log(32).splitlines()))
    outcome = examine(f"[rank3]:[rank19]: {ECC}\n", start)
    assert verdict(outcome) == (4, ["rank_failed"], [19]) and drained(outcome) == ["gpu3"]
    outcome = examine(f"[rank3]:[rank3]: {ECC}\n", "[rank3]:gpu4:7:8 [3] NCCL INFO Using network IB\n")
    assert verdict(outcome) == (4, ["rank_failed"], [3]) and drained(outcome) == []


def test_lines_that_run_together_keep_their_ranks(examine):
    assert verdict(examine(others_time_out(19).replace("\n", " ") + "\n")) == (4, ["rank_left_nothing"], [19])


def test_nccls_version_is_read_without_a_prefix(examine):
    assert examine("NCCL version 2.19.3+cuda12.3\n").report["run"]["libraries"] == {"nccl": "2.19.3"}


def test_timeouts_alone(examine):
    assert verdict(examine(others_time_out(None))) == (4, ["all_inside_call"], [])
    assert verdict(examine(others_time_out(7) + timeout(7, elements=8))) == (4, ["calls_differ"], [7])
    broadcasts = (others_time_out(7) + timeout(7, elements=8)).replace("ALLREDUCE", "BROADCAST")
    assert verdict(examine(broadcasts)) == (4, ["calls_differ"], [7])
    assert verdict(examine(timeout(3))) == (4, ["culprit_unknown"], [])
    assert verdict(examine(timeout(1), start="")) == (4, ["culprit_unknown"], [])
    stuck = "[rank6]:[E429 ProcessGroupNCCL.cpp:1743] ProcessGroupNCCL's watchdog got stuck for 480 seconds\n"
    assert verdict(examine(stuck)) == (4, ["culprit_unknown"], [])


def test_a_log_with_no_failure_cannot_show_that_the_job_was_healthy(examine):
    outcome = examine("")
    assert verdict(outcome) == PASSED and reasons(outcome) == ["hang_undecided"]
    outcome = examine("", start_log(32).replace("COMPLETE", "START"))
    assert outcome.report["findings"][0]["evidence"]["starting_hosts"] == ["gpu1", "gpu2", "gpu3", "gpu4"]


@pytest.mark.parametrize("version, subject", [
    ("2.18", "gpu3"), ("2.21", "gpu3:fe80::3:3"), ("2.27", "gpu3:mlx5_3"), ("2.30", "gpu3:mlx5_3"),
])
def test_completion_errors_blame_the_shared_end_and_not_the_host_that_logs_most(examine, version, subject):
    errors = 9 * completion(1, 3, version) + completion(4, 3, version) + completion(3, 2, version)
    flushed = completion(1, 2, version, status=5) + completion(1, 4, version, status=5)
    outcome = examine(errors + flushed + others_time_out(None))
    assert verdict(outcome) == (4, ["rdma_errors_shared"], [])
    assert outcome.errors[0]["subject"]["name"] == subject and drained(outcome) == ["gpu3"]


def test_completion_errors_that_share_no_end_drain_nobody(examine):
    for errors in (completion(1, 2) + completion(2, 1), completion(1, 2) + completion(3, 4)):
        outcome = examine(errors)
        assert verdict(outcome) == (4, ["rdma_errors_unshared"], []) and drained(outcome) == []
    outcome = examine(completion(1, 3) + completion(2, 3), start="")
    assert outcome.errors[0]["evidence"]["address"] == "10.0.0.3" and drained(outcome) == []


def test_completion_errors_after_a_timeout_are_its_effect(examine):
    outcome = examine(others_time_out(19) + signalled(19, 40, 40) + completion(2, 1) + completion(4, 1))
    assert verdict(outcome) == (4, ["call_not_made"], [19])


def test_completion_errors_may_be_the_effect_of_a_timeout_in_another_log(examine, collbench, tmp_path):
    (tmp_path / "nccl.log").write_text(completion(2, 1) + completion(4, 1))
    examine(others_time_out(19))
    outcome = collbench.with_report("postmortem", "job.log", "nccl.log")
    assert verdict(outcome) == (4, ["rank_left_nothing", "rdma_errors_shared"], [19]) and drained(outcome) == []


@pytest.mark.parametrize("error, hosts", [
    (ECC, ["gpu2"]),
    (NVLINK, ["gpu2"]),
    ("FileNotFoundError: No such file or directory: '/runs/nccl_test/NCCL error'", []),
    ("RuntimeError: cannot open /data/ECCV/nccl", []),
    ("torch.OutOfMemoryError: CUDA out of memory.", []),
    ("KeyError: 'labels'", []),
])
def test_a_ranks_own_error_is_the_cause_and_drains_only_for_hardware(examine, error, hosts):
    effects = "[rank2]: torch.distributed.DistBackendError: NCCL error\n" + completion(1, 4) + completion(3, 4)
    outcome = examine(f"[rank9]: Traceback (most recent call last):\n[rank9]: {error}\n" + effects + timeout(5))
    assert verdict(outcome) == (4, ["rank_failed"], [9])
    assert error in outcome.errors[0]["message"] and drained(outcome) == hosts


@pytest.mark.parametrize("error", [
    "RuntimeError: Socket Timeout", "RuntimeError: [Rank 0]: Ranks 19 failed to pass monitoredBarrier in 60000 ms",
])
def test_a_rank_that_gave_up_waiting_is_not_blamed(examine, error):
    assert verdict(examine(f"[rank0]: {error}\n")) == (4, ["culprit_unknown"], [])


def test_a_later_error_drains_only_if_no_earlier_one_explains_it(examine):
    assert drained(examine(f"[rank9]: KeyError: 'x'\n[rank9]: {ECC}\n")) == ["gpu2"]
    outcome = examine(f"[rank9]: KeyError: 'x'\n[rank10]: {NVLINK}\n")
    assert verdict(outcome) == (4, ["rank_failed"], [9]) and drained(outcome) == []


def root_cause(rank, code):
    return (
        "Root Cause (first observed failure):\n[0]:\n  host      : gpu2\n"
        f"  rank      : {rank} (local_rank: 1)\n  exitcode  : {code} (pid: 77)\n"
    )


@pytest.mark.parametrize("code, hosts", [(1, []), (-6, []), (-9, []), (-15, []), (-11, ["gpu2"])])
def test_any_exit_code_is_a_death_and_only_a_crash_drains(examine, code, hosts):
    outcome = examine(root_cause(9, code))
    assert verdict(outcome) == (4, ["rank_failed"], [9]) and drained(outcome) == hosts


def test_the_exit_of_a_rank_that_only_waited_is_no_death(examine, collbench, tmp_path):
    outcome = examine("RuntimeError: Connection closed by peer\n" + root_cause(9, 1))
    assert verdict(outcome) == (4, ["culprit_unknown"], [])
    (tmp_path / "torchrun.log").write_text(root_cause(9, -6))
    examine(others_time_out(19))
    assert verdict(collbench.with_report("postmortem", "job.log", "torchrun.log")) == (4, ["rank_left_nothing"], [19])


def test_a_rank_that_exited_with_an_error_is_not_drained_for_its_missing_dump(examine, collbench, tmp_path):
    (Job("host", 13, 22).run().write(tmp_path / "dumps") / "nccl_trace_rank_13").unlink()
    examine(root_cause(13, 1) + timeout_lines(set(range(24)) - {13}), start_log())
    outcome = collbench.with_report("postmortem", "dumps", "job.log")
    assert verdict(outcome) == (4, ["rank_failed"], [13]) and drained(outcome) == []


def test_an_exception_that_a_rank_outlived_is_no_death(examine, collbench, tmp_path):
    examine("[rank2]: FileNotFoundError: '/tmp/pymp-x'\n", start_log())
    Job().run().write(tmp_path / "dumps")
    outcome = collbench.with_report("postmortem", "dumps", "job.log")
    assert verdict(outcome) == PASSED and "INCONCLUSIVE" in outcome.stdout and "pymp-x" in outcome.stdout
    Job("host", 13, 22).run().write(tmp_path / "dumps")
    assert verdict(collbench.with_report("postmortem", "dumps", "job.log")) == (4, ["call_not_made"], [13])


@pytest.mark.parametrize("code, expected", [(-11, (4, ["rank_failed"], [9])), (-6, (4, ["culprit_unknown"], []))])
def test_torchruns_summary_names_a_crash_but_not_the_watchdogs_abort(examine, code, expected):
    block = "[0]:\n  host      : {}\n  rank      : {} (local_rank: 1)\n  exitcode  : {} (pid: 77)\n"
    text = "Failures:\n" + block.format("n1", 8, -9) + "Root Cause (first observed failure):\n"
    outcome = examine(timeout(2) + text + block.format("n1", 9, code), start="")
    assert verdict(outcome) == expected
    assert {"rank": 9, "host": "n1"}.items() <= outcome.report["ranks"][1].items()


def test_a_logged_timeout_shows_that_a_rank_with_no_dump_only_waited(collbench, tmp_path):
    job = Job("link", 0, 7).run()
    assert job.programs[0][7].elements == 1
    (job.write(tmp_path / "dumps") / "nccl_trace_rank_5").unlink()
    assert verdict(collbench.with_report("postmortem", "dumps")) == (4, ["rank_left_nothing"], [5])
    (tmp_path / "job.log").write_text(timeout(5, elements=1).replace("41", "1").replace("40", "-1"))
    assert verdict(collbench.with_report("postmortem", "dumps", "job.log")) == (4, ["all_inside_call"], [])


@pytest.mark.parametrize("save", [
    lambda text: gzip.compress(text.encode()),
    lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    lambda text: text.encode("utf-16"),
    lambda text: "".join(f" 3: {line}\n" for line in text.splitlines()).encode(),
    lambda text: "".join(f"2026-01-31 09:00:00 [1,3]<stdout>:\x1b[31m{x}\x1b[0m\n" for x in text.split("\n")).encode(),
    lambda text: "".join(f"Epoch 1: 3%\r{line}\n" for line in text.splitlines()).encode(),
    lambda text: ("{'lr': 0.1}\n" + text).encode(),
    lambda text: (json.dumps({"lr": [0.1] * 30000}, indent=1) + "\n" + text).encode(),
], ids=["gzip", "CRLF", "UTF-16", "srun", "mpirun and colours", "a progress bar", "after a dict", "after long JSON"])
def test_a_log_reads_the_same_however_it_was_saved(collbench, tmp_path, save):
    (tmp_path / "job.log").write_bytes(save(start_log(32) + others_time_out(19) + signalled(19, 40, 40)))
    outcome = collbench.with_report("postmortem", "job.log")
    assert verdict(outcome) == (4, ["call_not_made"], [19]) and outcome.errors[0]["hosts"] == ["gpu3"]
