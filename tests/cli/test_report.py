"""`report` on saved reports and on other tools' logs."""

import csv
import json
import shutil

import pytest
from support.program import QUICK
from support.samples import LOGS, NCCL_LOG, REPORTS, holds


@pytest.mark.parametrize("name", ["nccl_tests.log", "nccl_tests.json", "rccl_tests.json", "osu.log", "imb.log"])
def test_a_log_becomes_a_valid_report_that_reads_back(collbench, tmp_path, name):
    shutil.copy(LOGS / name, tmp_path / "no-ending")
    first = collbench.with_report("report", "no-ending", "--gate")
    assert (first.code, first.report["status"]) == (0, "passed")
    assert all(r["time_us"]["median"] is None for r in first.results.values())

    again = json.loads(collbench("report", "report.json", "--format", "json").stdout)
    assert again["results"] == first.report["results"]
    assert again["findings"] == first.report["findings"]


def test_only_gate_turns_the_verdict_into_the_exit_code(collbench, tmp_path):
    (tmp_path / "wrong.log").write_text(NCCL_LOG.replace("31.46       0", "31.46      12"))
    outcome = collbench.with_report("report", "wrong.log")
    assert (outcome.code, outcome.report["status"]) == (0, "wrong")
    assert collbench("report", LOGS / "osu.log", "wrong.log", "--gate").code == 6


def test_the_tests_of_one_log_make_one_report_with_their_cliffs(collbench, tmp_path):
    died = NCCL_LOG[: NCCL_LOG.index("     1048576")].replace("all_reduce", "alltoall")
    died += "gpu2: Test NCCL failure common.cu:401 'remote process exited'\n"
    collapse = NCCL_LOG.replace("600.00   27.96   41.94", "1.8e+07    0.00    0.00")
    (tmp_path / "both.log").write_text(died + collapse)
    outcome = collbench.with_report("report", "both.log")
    assert outcome.report["status"] == "failed"
    assert outcome.findings("failed_test")[0]["evidence"]["collective"] == "all_to_all"
    assert outcome.findings("cliff") and outcome.report["conclusions"]["sweeps"]


def test_flags_supply_what_a_log_does_not_say(collbench, tmp_path):
    (tmp_path / "pasted").write_text("Size Avg Latency(us)\n1024 2.00\n")
    assert collbench.with_report("report", "pasted").report["run"]["world_size"] is None
    told = collbench.with_report(
        "report", "pasted", "--collective", "AllGather", "--ranks", 8, "--dtype", "bf16",
        "--started-at", "2026-01-31",
    )
    assert list(told.results) == ["all_gather/bfloat16/8192/out/world"]
    assert told.report["run"]["started_at"] == "2026-01-31T00:00:00Z"


def test_a_start_with_an_offset_is_saved_in_utc(collbench):
    told = collbench.with_report("report", LOGS / "osu.log", "--started-at", "2026-02-01T01:30:00+02:00")
    assert told.report["run"]["started_at"] == "2026-01-31T23:30:00Z"


def test_mode_and_memory_are_shown_in_the_table_and_the_csv(collbench, tmp_path):
    (tmp_path / "pairs.log").write_text(
        "# OSU MPI Multiple Bandwidth / Message Rate Test v5.9\n# [ pairs: 2 ] [ window size: 8 ]\n"
        "# Send Buffer on DEVICE (D) and Receive Buffer on DEVICE (D)\n# Size MB/s\n4096 2048.00\n"
    )
    assert "2 pairs, window 8, GPU memory" in collbench("report", "pairs.log").stdout
    (row,) = csv.DictReader(collbench("report", "pairs.log", "--format", "csv").stdout.splitlines())
    assert (row["mode"], row["memory"], row["algbw_gbytes_s"]) == ("2_pairs+window_8", "GPU", "2.048")


def test_a_folder_gives_every_report_and_names_the_rest(collbench, tmp_path):
    shutil.copytree(LOGS, tmp_path / "runs" / "january")
    (tmp_path / "runs" / "notes.txt").write_text("nothing here\n")
    outcome = collbench("report", "runs", "--format", "json")
    assert len(json.loads(outcome.stdout)) == 5
    assert "notes.txt" in outcome.stderr


def test_a_saved_run_is_rendered_as_it_was(collbench):
    run = collbench.with_report("run", "--sizes", "1K,64K", *QUICK)
    again = json.loads(collbench("report", "report.json", "--format", "json").stdout)
    again["run"]["source"] = None
    assert again == run.report


def test_bad_input_is_exit_2_and_destroys_nothing(collbench, tmp_path):
    (tmp_path / "empty.log").touch()
    (tmp_path / "heading.log").write_text(NCCL_LOG[: NCCL_LOG.index("     1048576")])
    (tmp_path / "nothing").mkdir()
    shutil.copy(LOGS / "nccl_tests.json", tmp_path / "in.json")
    with open(tmp_path / "huge.log", "w") as huge:
        huge.truncate(300 << 20)
    with open(tmp_path / "huge.json", "w") as huge:
        huge.write("{")
        huge.truncate(17 << 30)
    for words, cause in [
        ((), "needs a file"),
        (("absent.log",), "absent.log"),
        (("empty.log",), "no rows"),
        (("heading.log",), "no rows"),
        (("nothing",), "no report"),
        (("huge.log",), "256 MiB"),
        (("huge.json",), "16 GiB"),
        (("in.json", "--ranks", "0"), "--ranks"),
        (("in.json", "--started-at", "2026-02-31"), "not a time that exists"),
        (("in.json", "--started-at", "2026-01-31T09:00:00"), "no time zone"),
        (("in.json", "--output", "in.json"), "overwrite"),
    ]:
        outcome = collbench("report", *words)
        assert (outcome.code, outcome.stdout) == (2, ""), words
        assert cause in outcome.stderr
    assert (tmp_path / "in.json").read_text() == (LOGS / "nccl_tests.json").read_text()


@pytest.mark.parametrize("saved", sorted(REPORTS.iterdir()), ids=lambda path: path.name)
def test_a_report_of_each_format_version_opens_whole(collbench, saved):
    original = json.loads(saved.read_text())
    del original["run"]["source"], original["schema_version"]
    assert holds(collbench.with_report("report", saved).report, original)


def test_a_report_over_the_limit_for_logs_is_read_whole(collbench, tmp_path):
    pairs = [{"from": "a", "to": to, "status": "passed", "bandwidth_gbytes_s": 7} for to in "bc"]
    text = json.dumps({"schema_version": 1, "status": "passed", "exit_code": 0, "pairs": pairs})
    (tmp_path / "large.json").write_text(text.replace("}, {", "}," + " " * (257 << 20) + "{"))
    outcome = collbench("report", "large.json", "--format", "json")
    assert [pair["to"] for pair in json.loads(outcome.stdout)["pairs"]] == ["b", "c"]
