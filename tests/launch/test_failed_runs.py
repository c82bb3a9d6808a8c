"""A run that fails leaves no output that looks like a pass."""

import contextlib
import json
import os
import signal

import pytest
from support.program import (
    ONE_CASE, environment, eventually, fault_shim, free_port, installed, needs_root, read_report, require,
)
from support.ranks import await_results, mpirun, own_family, rank_pids

PASS_MARKS = {"json": '"status": "passed",\n', "md": "PASSED", "html": "PASSED", "csv": ",passed,0,",
              "xml": 'failures="0" errors="0"', "prom": 'status="passed"} 1\ncollbench_run_status'}
OUTPUTS = [word for ending in PASS_MARKS for word in ("--output", f"report.{ending}")]
RUN = ("run", *ONE_CASE, *OUTPUTS)


def passing_outputs(collbench):
    paths = {ending: collbench.folder / f"report.{ending}" for ending in PASS_MARKS}
    return {ending for ending, path in paths.items() if path.exists() and PASS_MARKS[ending] in path.read_text()}


def snapshot(collbench):
    return {path.name: (path.read_text(), path.stat().st_mtime_ns) for path in collbench.folder.glob("report.*")}


@pytest.fixture
def earlier_pass(collbench):
    require("gloo")
    assert collbench(*RUN, "--backend", "gloo").code == 0
    assert passing_outputs(collbench) == set(PASS_MARKS)


@pytest.mark.parametrize("limit", ["--fsize=0", "--nofile=8"])
def test_when_nothing_can_be_written(collbench, earlier_pass, cpu_backend, limit):
    assert collbench(*RUN, "--backend", cpu_backend, "--start-timeout", "3s", launcher=("prlimit", limit)).code == 5
    assert not passing_outputs(collbench)


def test_no_rank_waits_for_one_that_cannot_write(collbench, earlier_pass):
    variables = {"WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    ranks = [collbench.start(*RUN, "--backend", "gloo", env=environment(RANK=rank, **variables),
                             launcher=("prlimit", "--fsize=0")) for rank in (0, 1)]
    assert [process.wait().code for process in ranks] == [5, 5]
    assert not passing_outputs(collbench)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGHUP], ids=lambda how: how.name)
def test_when_no_rank_survives(collbench, earlier_pass, how):
    collbench.report_path.unlink()
    process = collbench.start(*RUN, "--backend", "gloo", "--duration", "1m")
    await_results(collbench)
    pids = rank_pids(process).values()
    for step in (signal.SIGSTOP, how, signal.SIGCONT):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, step)
    assert process.wait().code == 4
    assert not passing_outputs(collbench) and len(snapshot(collbench)) == len(PASS_MARKS)


@needs_root
def test_when_no_file_can_be_made(collbench):
    """The config names the outputs."""
    require("gloo")
    (collbench.folder / "full").mkdir()
    (collbench.folder / "config.json").write_text('{"output": ["full/report.json"]}')
    script = 'mount -t tmpfs -o nr_inodes=2 none full && echo passed > full/report.json && "$@"; echo $?; cat full/*'
    outcome = collbench("run", "--backend", "gloo", *ONE_CASE, "--config", "config.json", "--quiet",
                        launcher=(installed("unshare"), "--mount", "sh", "-c", script, "sh"))
    assert outcome.stdout.startswith("5\n") and "passed" not in outcome.stdout, outcome.text


def test_when_mpirun_never_starts_the_ranks(collbench, earlier_pass):
    require("mpi")
    # The shim freezes mpirun, which inherits it, as it loads.
    env = environment(LD_PRELOAD=fault_shim("mpi"), FAULT_STOP_LAUNCHER=1)
    process = collbench.start(*RUN, "--backend", "mpi", "--start-timeout", "2s", env=env)
    eventually(lambda: not passing_outputs(collbench), "the outputs to be marked")
    assert process.popen.poll() is None
    assert process.wait().code == read_report(collbench.report_path)["exit_code"] == 5


def test_a_dry_run_from_a_config_leaves_every_output_alone(collbench, earlier_pass):
    before = snapshot(collbench)
    (collbench.folder / "config.json").write_text('{"dry_run": true}')
    assert collbench(*RUN, "--backend", "gloo", "--config", "config.json").code == 0
    assert snapshot(collbench) == before


def test_an_output_that_is_a_link_to_standard_output_is_written_once(collbench):
    require("gloo")
    (collbench.folder / "link.csv").symlink_to("/dev/stdout")
    to_file = ("sh", "-c", '"$@" > report.csv', "sh")
    assert collbench("run", "--backend", "gloo", *ONE_CASE, "--quiet", "--output", "link.csv", launcher=to_file).code == 0
    assert passing_outputs(collbench) == {"csv"}


def test_bad_input_that_shows_late_leaves_every_output_alone(collbench, earlier_pass):
    (collbench.folder / "report.drain").write_text("node7\n")
    before = snapshot(collbench)
    variables = {"WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    ranks = [collbench.start("diagnose", "--backend", "gloo", *OUTPUTS, "--exclude-file", "report.drain",
                             "--expect-busbw", "broadcast=1", env=environment(RANK=rank, **variables)) for rank in (0, 1)]
    assert [process.wait().code for process in ranks] == [2, 2]
    assert snapshot(collbench) == before


@pytest.mark.parametrize("own_mpirun", [True, False], ids=["ours", "the user's"])
@pytest.mark.parametrize("rank, when", [(0, "before"), (0, "after"), (1, "after")])
def test_when_an_mpi_rank_freezes_in_its_teardown(collbench, rank, when, own_mpirun):
    launcher = mpirun(own_family(), 2)
    env = environment(LD_PRELOAD=fault_shim("mpi"), FAULT_RANK=rank, FAULT_STOP_AT_END=when)
    outcome = collbench(*RUN, "--backend", "mpi", "--timeout", "2s", env=env, launcher=() if own_mpirun else launcher, timeout=30)
    report = read_report(collbench.report_path)
    assert report["exit_code"] == 4 and (outcome.code == 4 if own_mpirun else outcome.code != 0), outcome.text
    assert (report["findings"][0]["ranks"], len(report["results"])) == ([rank], 1)
    assert not passing_outputs(collbench)


def test_the_standby_rank_judges_the_rounds_that_were_finished(collbench):
    """Each rank has files of its own, as pods do."""
    require("nccl")
    variables = {"WORLD_SIZE": 8, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(),
                 "STANDIN_FAULT": "corruption", "STANDIN_FAULT_DEVICE": 3}
    ranks = [collbench.start("diagnose", "--host-name", f"node{rank}", "--probe-size", "8M", "--threshold", "90%",
                             "--output", f"{rank}.json", "--exclude-file", f"{rank}.drain",
                             env=environment("nccl", RANK=rank, LOCAL_RANK=rank, **variables)) for rank in range(8)]

    def saved():
        path = collbench.folder / "0.json"
        return json.loads(path.read_text()) if path.exists() else {"pairs": []}

    eventually(lambda: any(pair["round"] == 5 for pair in saved()["pairs"]), "the fifth round")
    ranks[0].popen.kill()
    assert not saved()["diagnosis"]["drain"], "rank 0 must not have reached its verdict"
    assert ranks[1].wait().code == 6
    report = read_report(collbench.folder / "1.json")
    assert [(finding["kind"], finding["hosts"]) for finding in report["findings"][:2]] == [
        ("corrupt_host", ["node3"]), ("lost_rank", ["node0"])]
    assert (collbench.folder / "1.drain").read_text() == "node[0,3]\n"
