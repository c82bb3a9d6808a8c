"""`collbench nccl-tests`, and the links that have the names of the nccl-tests programs."""

import json
import re
import signal
import subprocess

import pytest
from support.program import BUILD, environment, eventually, require

LINKS = BUILD / "libexec" / "collbench"
SWEEP = ("-b", "1K", "-e", "16K", "-f", "4", "-n", "2", "-g", "2")
PROGRAMS = "all_gather broadcast reduce reduce_scatter gather scatter alltoall alltoallv sendrecv"


def rows(text):
    return [line.split() for line in text.splitlines() if not line.startswith("#")]


def stand_in(collbench, *words, backend="gloo", **variables):
    require(backend)
    return collbench.with_report(
        "nccl-tests", *words, "--backend", backend, env=environment(backend, **variables)
    )


def read_back(collbench, text):
    (collbench.folder / "table.log").write_text(text)
    return json.loads(collbench("report", "table.log", "--format", "json").stdout)


def test_the_table_has_13_fields_and_the_footer(collbench, backend):
    outcome = stand_in(collbench, "all_reduce_perf", *SWEEP, "-o", "avg", "-d", "half", backend=backend)
    assert outcome.code == 0, outcome.text
    table = rows(outcome.stdout)
    assert [row[:5] for row in table] == [
        [str(size), str(size // 2), "half", "avg", "-1"] for size in (1024, 4096, 16384)
    ]
    assert all(len(row) == 13 and row[8] == row[12] == "0" for row in table)
    assert "# Out of bounds values : 0 OK\n" in outcome.stdout
    mean = float(re.search(r"# Avg bus bandwidth    : (\S+)", outcome.stdout)[1])
    assert mean == pytest.approx(sum(float(r[7]) + float(r[11]) for r in table) / 6, abs=0.01)


@pytest.mark.parametrize("program", PROGRAMS.split())
def test_every_table_reads_back_as_the_cases_that_ran(collbench, program):
    outcome = stand_in(collbench, f"{program}_perf", *SWEEP, "-r", "-1")
    assert outcome.code == 0, outcome.text
    assert all(len(row) == 13 for row in rows(outcome.stdout))
    read = read_back(collbench, outcome.stdout)
    assert (read["status"], read["run"]["backend"], read["run"]["world_size"]) == ("passed", "gloo", 2)
    assert [result["case_id"] for result in read["results"]] == list(outcome.results)
    assert "mean us" in collbench("report", "table.log").stdout
    for result in read["results"]:
        ran = outcome.results[result["case_id"]]
        assert result["time_us"]["mean"] == pytest.approx(ran["rank_means_us"]["mean"], rel=1e-3, abs=0.01)


@pytest.mark.parametrize("name", ["all_gather_perf", "all_gather_perf_mpi"])
def test_a_link_stands_in_for_its_name(tmp_path, name):
    done = subprocess.run(
        [LINKS / name, "-b1000", "--maxbytes=1000", "-g", "2", "-c", "0", "-t", "1"],
        env=environment(), cwd=tmp_path, capture_output=True, text=True, timeout=120,
    )
    assert done.returncode == 0, done.stderr
    [row] = rows(done.stdout)
    assert row[:5] + row[8::4] == ["992", "124", "float", "none", "-1", "N/A", "N/A"]


@pytest.mark.parametrize("average, field", [(0, "first"), (2, "fastest"), (3, "slowest")])
def test_the_average_flag_chooses_which_ranks_time_is_printed(collbench, average, field):
    outcome = stand_in(collbench, "reduce_perf", "-b", "1K", "-e", "1K", "-g", 3, "-a", average, "-z", 1)
    result = outcome.report["results"][0]
    means = result["rank_means_us"]
    assert result["timing"] == "isolated"
    assert means["fastest"] < means["mean"] < means["slowest"] <= result["time_us"]["mean"] * 1.001
    assert float(rows(outcome.stdout)[0][5]) == pytest.approx(means[field], rel=1e-3, abs=0.01)


@pytest.mark.nccl
@pytest.mark.parametrize("how, ending", [(1, "registered"), (2, "registered/symmetric")])
def test_graphs_registration_and_misalignment_reach_the_run(collbench, how, ending):
    outcome = stand_in(collbench, "all_reduce_perf", *SWEEP, "-G", 2, "-R", how, "-u", 1, "-T", 60, backend="nccl")
    assert outcome.code == 0, outcome.text
    assert all(case.endswith(f"/misalign=1/graph/{ending}") for case in outcome.results)


@pytest.mark.nccl
def test_a_variable_names_the_first_gpu(collbench):
    outcome = stand_in(collbench, "all_reduce_perf", *SWEEP, backend="nccl", NCCL_TESTS_DEVICE=5)
    assert [rank["pci_address"] for rank in outcome.report["ranks"]] == ["0000:a5:00.0", "0000:a6:00.0"]
    past_the_last = stand_in(collbench, "all_reduce_perf", *SWEEP, backend="nccl", NCCL_TESTS_DEVICE=7)
    assert past_the_last.code == 5 and "NCCL_TESTS_DEVICE selects GPU 8" in past_the_last.errors[0]["message"]


@pytest.mark.nccl
@pytest.mark.parametrize("mode", [(), ("-G", 1), ("-z", 1)])
def test_calls_move_through_a_buffer_of_the_largest_size(collbench, mode):
    outcome = stand_in(collbench, "all_reduce_perf", "-b", "4K", "-e", "16K", "-f", 4, "-n", 20, *mode,
                       backend="nccl", NCCL_DEBUG="INFO", NCCL_DEBUG_SUBSYS="COLL")
    assert outcome.code == 0, outcome.text

    def offsets(count):
        calls = re.findall(rf"count {count} sendbuff (\d+) recvbuff (\d+)", outcome.stderr)
        timed = {(int(send), int(receive)) for send, receive in calls if send != receive and (send, receive) != calls[0]}
        first_send, first_receive = min(timed)
        return sorted((send - first_send, receive - first_receive) for send, receive in timed)

    assert offsets(1024) == [(offset, offset) for offset in range(0, 16384, 4096)]
    assert offsets(4096) == [(0, 0)]


def test_each_cycle_prints_its_rows(collbench):
    outcome = stand_in(collbench, "all_reduce_perf", *SWEEP, "-N", 3)
    assert outcome.code == 0, outcome.text
    assert [(row[0], len(row)) for row in rows(outcome.stdout)] == [("1024", 13), ("4096", 13), ("16384", 13)] * 3
    assert float(re.search(r"# Avg bus bandwidth    : (\S+)", outcome.stdout)[1]) > 0
    assert (outcome.report["run"]["passes"], len(outcome.results)) == (3, 6)


def test_zero_cycles_go_on_until_a_signal(collbench):
    require("gloo")
    process = collbench.start("nccl-tests", "all_reduce_perf", *SWEEP, "-N", 0, "--backend", "gloo")
    eventually(lambda: len(rows(process.output()[0])) > 12, "five cycles")
    process.popen.send_signal(signal.SIGTERM)
    assert process.wait().code == 128 + signal.SIGTERM


@pytest.mark.parametrize(
    "variables, layout",
    [
        ({"NCCL_TESTS_SPLIT": "MOD 2"}, "stride:2"),
        ({"NCCL_TESTS_SPLIT": "or 0b1"}, "block:2"),
        ({"NCCL_TESTS_SPLIT": "/3"}, "0+1+2/3"),
        ({"NCCL_TESTS_SPLIT": "DIV 2", "NCCL_TESTS_SPLIT_MASK": "0x1"}, "stride:2"),
    ],
)
def test_a_split_becomes_groups(collbench, variables, layout):
    require("gloo")
    words = ("nccl-tests", "all_reduce_perf", "-b", "1K", "-e", "1K", "--backend", "gloo")
    words += ("--rendezvous", f"file:{collbench.folder / 'meet'}")
    ranks = [
        collbench.start(*words, env=environment(RANK=rank, WORLD_SIZE=4, **variables))
        for rank in range(4)
    ]
    outcomes = [rank.wait() for rank in ranks]
    assert [outcome.code for outcome in outcomes] == [0] * 4, outcomes[0].text
    assert read_back(collbench, outcomes[0].stdout)["results"][0]["layout"] == layout


def test_a_split_keeps_the_ranks_of_one_process_together(collbench, backend):
    outcome = stand_in(collbench, "all_reduce_perf", *SWEEP, backend=backend, NCCL_TESTS_SPLIT="MOD 2")
    assert outcome.report["results"][0]["layout"] == "world"


def test_too_little_bandwidth_fails_in_the_footer(collbench):
    outcome = stand_in(collbench, "all_reduce_perf", *SWEEP, NCCL_TESTS_MIN_BW=1e6)
    assert outcome.code == 3
    assert re.search(r"# Avg bus bandwidth    : \S+ FAILED", outcome.stdout)
    assert read_back(collbench, outcome.stdout)["status"] == "slow"


def test_what_cannot_be_honoured_says_what_to_do(collbench):
    for words, variables, advice in [
        (("-t", "8"), {}, "use -g"),
        (("-N", "x"), {}, "-N: "),
        (("-J", "out.json"), {}, "--output"),
        (("-o", "mulsum"), {}, "-o avg"),
        (("-R", "2"), {}, "--backend nccl"),
        (("-d", "flaot"), {}, "-d: unknown"),
        (("-b", "0"), {}, "-b: "),
        (("-e", "1M"), {}, "larger than -e"),
        (("-Q", "1"), {}, "unknown flag"),
        ((), {"NCCL_TESTS_SPLIT": "MOD 0"}, "MOD 8"),
        ((), {"NCCL_TESTS_DEVICE": "first"}, "NCCL_TESTS_DEVICE: "),
    ]:
        outcome = collbench("nccl-tests", "all_reduce_perf", *words, env=environment(**variables))
        assert (outcome.code, outcome.stdout) == (2, ""), words
        assert advice in outcome.stderr
    assert "all_reduce_perf" in collbench("nccl-tests", "hypercube_perf").stderr
