"""A limit that is too low is named, and is not taken for a fault of the cluster."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from support.program import PROGRAM, QUICK, Collbench, environment, fault_shim, installed, needs_root, require

TIMEOUTS = ("--timeout", "4s", "--start-timeout", "3s")
PLAIN_RUN = ("run", "--collectives", "all_reduce", "--sizes", "1K", *QUICK)
RUN = (*PLAIN_RUN, *TIMEOUTS)
DIAGNOSE = ("diagnose", "--virtual-hosts", 4, "--probe-size", "64K", "--threshold", "90%")
UNUSED_USER = 54321


def assert_limit_is_named(outcome, limit):
    assert outcome.code == 5 and limit in outcome.stderr, outcome.text
    assert "bug" not in outcome.stderr
    if outcome.report:
        assert (outcome.report["exit_code"], {error["kind"] for error in outcome.errors}) == (5, {"environment"})
        assert any(limit in error["evidence"].get("limit", "") for error in outcome.errors)
        assert not (outcome.report["diagnosis"] or {}).get("drain")


@pytest.mark.parametrize("backend, files", [("gloo", 20), ("gloo", 28), ("mpi", 20), ("mpi", 40)])
def test_open_files(collbench, backend, files):
    require(backend)
    outcome = collbench.with_report(*RUN, "--backend", backend, "--ranks", 8, launcher=("prlimit", f"--nofile={files}"))
    assert_limit_is_named(outcome, "ulimit -n")


def test_open_files_in_a_diagnosis(collbench):
    require("gloo")
    outcome = collbench.with_report(*DIAGNOSE, *TIMEOUTS, "--backend", "gloo", "--ranks", 8, "--exclude-file", "drain",
                                    launcher=("prlimit", "--nofile=28"))
    assert_limit_is_named(outcome, "ulimit -n")
    assert (collbench.folder / "drain").read_text() == ""


def test_a_low_soft_limit_on_open_files_is_raised(collbench, cpu_backend):
    outcome = collbench.with_report(*PLAIN_RUN, "--backend", cpu_backend, "--ranks", 4, launcher=("prlimit", "--nofile=20:1024"))
    assert (outcome.code, outcome.findings("environment")) == (0, []), outcome.text


@pytest.mark.parametrize("backend, mib", [("gloo", 30), ("mpi", 60)])
def test_virtual_memory(collbench, backend, mib):
    require(backend)
    assert_limit_is_named(collbench(*RUN, "--backend", backend, launcher=("prlimit", f"--as={mib << 20}")), "ulimit -v")


def test_a_size_past_the_virtual_memory_is_skipped(collbench):
    require("mpi")
    outcome = collbench.with_report("run", "--backend", "mpi", "--collectives", "all_reduce", "--sizes", "1K,550M", *QUICK,
                                    launcher=("prlimit", f"--as={2 << 30}"))
    assert [result["status"] for result in outcome.report["results"]] == ["passed", "skipped"], outcome.text


@needs_root
@pytest.mark.parametrize("processes", [1, 6, 14, 22, 30])
def test_processes(cpu_backend, processes):
    """The limit does not apply to root."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        program = Collbench(Path(folder), shutil.copy(PROGRAM, folder))
        user = (installed("setpriv"), f"--reuid={UNUSED_USER}", f"--regid={UNUSED_USER}", "--clear-groups")
        outcome = program(*RUN, "--backend", cpu_backend, "--ranks", 8, env=environment(HOME=folder, TMPDIR=folder),
                          launcher=(*user, "prlimit", f"--nproc={processes}"))
        program.end_all()
    assert_limit_is_named(outcome, "ulimit -u")


@needs_root
def test_a_small_dev_shm(collbench):
    """Whether a library dies of it depends on its transport, so the death is injected."""
    require("mpi")
    small = (installed("unshare"), "--mount", "sh", "-c", 'mount -t tmpfs -o size=64k none /dev/shm && exec "$@"', "sh")
    env = environment(LD_PRELOAD=fault_shim("mpi"), FAULT="die", FAULT_RANK=1)
    assert_limit_is_named(collbench.with_report(*RUN, "--backend", "mpi", env=env, launcher=small), "/dev/shm")


def test_a_low_limit_fails_no_healthy_job_and_hides_no_wrong_data(collbench):
    require("gloo")
    low = ("prlimit", "--nofile=60")
    healthy = collbench.with_report(*RUN, "--backend", "gloo", launcher=low)
    assert (healthy.code, [note["severity"] for note in healthy.findings("environment")]) == (0, ["note"])
    env = environment(LD_PRELOAD=fault_shim("gloo"), FAULT="flipped_bit", FAULT_RANK=1)
    assert collbench(*RUN, "--backend", "gloo", env=env, launcher=low).code == 6


@pytest.mark.parametrize("limit", ["--nofile=60", f"--as={900 << 20}"])
def test_a_limit_that_was_not_reached_is_not_blamed_for_a_dead_rank(collbench, limit):
    require("gloo")
    env = environment(LD_PRELOAD=fault_shim("gloo"), FAULT="die", FAULT_RANK=1)
    outcome = collbench.with_report(*RUN, "--backend", "gloo", env=env, launcher=("prlimit", limit))
    assert (outcome.code, [error["ranks"] for error in outcome.errors]) == (4, [[1]]), outcome.text
    assert [low["severity"] for low in outcome.findings("environment")] == ["warning"]


@pytest.mark.nccl
def test_a_dead_host_is_drained_despite_a_limit_that_was_not_reached(collbench):
    require("nccl")
    env = environment("nccl", STANDIN_FAULT="hang", STANDIN_FAULT_DEVICE=3)
    outcome = collbench.with_report(*DIAGNOSE, "--ranks", 4, "--probe-timeout", "1s", "--timeout", "10s", env=env,
                                    launcher=("prlimit", "--nofile=70"))
    assert (outcome.code, outcome.report["diagnosis"]["drain"]) == (4, ["vhost3"]), outcome.text
    assert outcome.findings("environment")
