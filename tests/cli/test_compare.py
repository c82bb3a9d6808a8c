"""`compare`, and `run --baseline`."""

import json

import pytest
from support.program import QUICK, reasons
from support.samples import NCCL_LOG

CASE = "all_reduce/sum/float32/4194304/out/world"


def log(time_us):
    return NCCL_LOG.replace("200.00", f"{time_us:.2f}")


@pytest.fixture
def history(tmp_path):
    folder = tmp_path / "history"
    folder.mkdir()
    for night, time_us in enumerate([198, 199, 200, 201, 202]):
        (folder / f"{night}.log").write_text(log(time_us))
    return folder


def test_one_slow_case_fails_and_is_named(collbench, tmp_path, history):
    (tmp_path / "new.log").write_text(log(260).replace("22809", "22902"))
    outcome = collbench.with_report("compare", "new.log", "--baseline", history)
    assert (outcome.code, outcome.report["status"]) == (3, "slow")
    assert [error["case_id"] for error in outcome.errors] == [CASE]
    comparison = outcome.report["comparison"]
    assert comparison["cases"][0]["change"] == pytest.approx(0.3, abs=0.001)
    assert comparison["changes"] == [{"what": "library nccl", "before": "2.28.9", "after": "2.29.2"}]
    assert collbench("compare", "new.log", "--baseline", history, "--threshold", "40%").code == 0


def test_baselines_may_be_listed_with_commas(collbench, tmp_path):
    for name, time_us in [("new.log", 200), ("a.log", 199), ("b.log", 201), ("c,d.log", 202)]:
        (tmp_path / name).write_text(log(time_us))
    for listed, files in [
        ("a.log,b.log", ["a.log", "b.log"]),
        ("c,d.log", ["c,d.log"]),
        ("a.log,c,d.log, b.log,", ["a.log", "c,d.log", "b.log"]),
    ]:
        outcome = collbench.with_report("compare", "new.log", "--baseline", listed)
        assert outcome.report["comparison"]["baseline_files"] == files
    absent = collbench("compare", "new.log", "--baseline", "a.log,absent.log")
    assert absent.code == 2 and "absent.log" in absent.stderr and "a.log" not in absent.stderr
    assert collbench("compare", "new.log", "--baseline", ",").code == 2

    overwrite = collbench("run", *QUICK, "--baseline", "a.log,report.json", "--output", "report.json")
    assert overwrite.code == 2 and "overwrite" in overwrite.stderr


def osu_log(title, time_us):
    return f"# OSU {title} Test v7.1\n# Size Avg Latency(us)\n64 {time_us:.2f}\n"


def test_different_osu_benchmarks_are_not_compared(collbench, tmp_path):
    (tmp_path / "put.log").write_text(osu_log("MPI_Put Latency", 9))
    (tmp_path / "send.log").write_text(osu_log("MPI Latency", 3))
    outcome = collbench("compare", "put.log", "--baseline", "send.log")
    assert outcome.code == 2 and "put_latency/64" in outcome.stderr


def test_another_kind_of_memory_is_named_and_never_averaged_in(collbench, tmp_path):
    for name, library, time_us in [("new", "MPI-ROCM", 20), ("gpu", "MPI-ROCM", 21), ("host", "MPI", 5)]:
        (tmp_path / name).write_text(osu_log(f"{library} Broadcast Latency", time_us))
    unlike = collbench.with_report("compare", "new", "--baseline", "host")
    assert unlike.code == 3
    assert unlike.report["comparison"]["changes"] == [{"what": "memory", "before": "host", "after": "GPU"}]

    both = collbench.with_report("compare", "new", "--baseline", "host,gpu")
    assert (both.code, both.report["comparison"]["changes"]) == (0, [])
    assert both.report["comparison"]["left_out"] == ["host: its memory is host, not GPU"]
    mixed = collbench("compare", "new", "host", "--baseline", "gpu")
    assert mixed.code == 2 and "its memory is host, not GPU" in mixed.stderr


def test_an_unknown_rank_count_is_a_warning(collbench, tmp_path):
    (tmp_path / "new").write_text(osu_log("MPI Broadcast Latency", 5))
    (tmp_path / "old").write_text(osu_log("MPI Broadcast Latency", 5.1))
    assert "rank_count_unknown" in reasons(collbench.with_report("compare", "new", "--baseline", "old"))
    told = collbench.with_report("compare", "new", "--baseline", "old", "--ranks", 4)
    assert "rank_count_unknown" not in reasons(told)


def test_a_quiet_failure_still_says_why(collbench, tmp_path, history):
    (tmp_path / "new.log").write_text(log(260))
    compared = collbench("compare", "new.log", "--baseline", history, "--quiet", "--output", "slow.json")
    gated = collbench("report", "slow.json", "--gate", "--quiet")
    for outcome in (compared, gated):
        assert (outcome.code, outcome.stdout) == (3, "")
        assert CASE in outcome.stderr and "TOO SLOW" in outcome.stderr
    assert collbench("report", "slow.json", "--quiet").text == ""
    assert collbench("compare", "new.log", "--baseline", history, "--quiet", "--threshold", "40%").text == ""


def test_a_folders_failed_runs_and_the_new_one_are_left_out(collbench, history):
    (history / "wrong.log").write_text(log(900).replace("0 OK", "1 FAILED"))
    (history / "cut.log").write_text(log(800).partition("# Out of")[0])
    (history / "broken.json").write_text('{"schema_version": 1, "sta')
    (history / "new.log").write_text(log(260))
    outcome = collbench.with_report("compare", history / "new.log", "--baseline", history)
    assert outcome.code == 3
    comparison = outcome.report["comparison"]
    assert len(comparison["baseline_files"]) == 5
    assert len(comparison["left_out"]) == 4


def test_wrong_data_outranks_a_regression(collbench, tmp_path, history):
    (tmp_path / "new.log").write_text(log(260).replace("15.73       0", "15.73       1"))
    assert collbench("compare", "new.log", "--baseline", history).code == 6


def test_what_cannot_be_compared_is_exit_2(collbench, tmp_path, history):
    two_ranks = "".join(line for line in NCCL_LOG.splitlines(True) if "gpu2" not in line)
    for text, cause in [
        (two_ranks, "rank count is 4, not 2"),
        (NCCL_LOG.replace("#\n", "# Blocking Enabled: wait\n", 1), "pipelined, not isolated"),
        (NCCL_LOG.replace("float", " half"), "have no case in common"),
    ]:
        (tmp_path / "new.log").write_text(text)
        outcome = collbench("compare", "new.log", "--baseline", history)
        assert outcome.code == 2 and cause in outcome.stderr
    assert collbench("compare", "new.log").code == 2
    assert collbench("compare", "new.log", "--baseline", "new.log").code == 2


def test_run_compares_in_one_step(collbench, tmp_path):
    plan = ("run", "--collectives", "all_reduce", "--sizes", "64K", *QUICK)
    saved = collbench.with_report(*plan).report
    for name, time_us in [("fast.json", 1e-4), ("slow.json", 1e9)]:
        saved["results"][0]["time_us"] = {"median": time_us}
        (tmp_path / name).write_text(json.dumps(saved))

    slower = collbench.with_report(*plan, "--baseline", "fast.json", "--retest-time", "1ms")
    assert slower.code == 3 and slower.findings("regression")
    faster = collbench.with_report(*plan, "--baseline", "slow.json")
    assert faster.code == 0
    assert faster.report["comparison"]["cases"][0]["verdict"] == "improved"

    refused = collbench(*plan, "--timing", "isolated", "--baseline", "slow.json")
    assert (refused.code, refused.stdout) == (2, "")
    assert "pipelined, not isolated" in refused.stderr


@pytest.mark.parametrize(
    "name, text",
    [("empty.log", ""), ("cut.json", '{"schema_version": 1, "sta'), ("died.out", "srun: error: n3: Killed\n")],
)
def test_an_unreadable_run_in_a_folder_passes_no_gate(collbench, tmp_path, history, name, text):
    runs = tmp_path / "runs"
    runs.mkdir()
    (runs / "good.log").write_text(log(200.5))
    (runs / "notes.txt").write_text("nothing here\n")
    gates = [("report", runs, "--gate"), ("compare", runs, "--baseline", history)]
    assert [collbench(*gate).code for gate in gates] == [0, 0]
    (runs / name).write_text(text)
    for gate in gates:
        outcome = collbench(*gate)
        assert outcome.code == 5 and name in outcome.stdout
    assert collbench("report", runs).code == 0
