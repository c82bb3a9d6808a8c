"""What a person sees on a terminal, and what stays as it was in files and under a launcher."""

import json
import os
import pty
import re
import select
import subprocess

import pytest
from support.program import (
    ONE_CASE, PROGRAM, QUICK, built_with_open_mpi, environment, fault_shim, installed, require,
)

TWO_SWEEPS = ("--collectives", "all_reduce,broadcast", "--sizes", "1K,4K", *QUICK)
ON_GLOO = ("--backend", "gloo", "--ranks", "2")
SUMMARY, TABLES, COLOUR = "min latency", "median us", "\x1b[0m"


@pytest.fixture
def on_terminal(tmp_path):
    """Runs a command with both streams on a pseudo-terminal, and returns what that shows."""

    def run(*command, **variables):
        env = {name: value for name, value in environment().items() if name != "NO_COLOR"}
        reader, terminal = pty.openpty()
        with subprocess.Popen(
            command, cwd=tmp_path, env={**env, "TERM": "xterm", **variables},
            stdin=subprocess.DEVNULL, stdout=terminal, stderr=terminal,
        ) as process:
            shown = b""
            try:
                while True:
                    has_ended = process.poll() is not None
                    if select.select([reader], [], [], 0.1)[0]:
                        shown += os.read(reader, 1 << 16)
                    elif has_ended:
                        break
            finally:
                process.terminate()
                os.close(reader)
                os.close(terminal)
        assert process.returncode == 0, shown.decode()
        return shown.decode()

    return run


def test_several_sweeps_on_a_terminal_give_the_summary(on_terminal, tmp_path, cpu_backend):
    shown = on_terminal(PROGRAM, "run", "--backend", cpu_backend, "--ranks", "2", *TWO_SWEEPS,
                        "--output", "run.txt", "--output", "run.summary")
    assert SUMMARY in shown and TABLES not in shown
    assert "\x1b[1;32mPASSED\x1b[0m" in shown
    assert re.search(r"\[2/4\] all_reduce\S+; about \d+ s left", shown)
    tables, summary = (tmp_path / "run.txt").read_text(), (tmp_path / "run.summary").read_text()
    assert TABLES in tables and SUMMARY in summary
    assert "\x1b" not in tables + summary


@pytest.mark.parametrize("words", [
    ("run", *ON_GLOO, *ONE_CASE),
    ("run", *ON_GLOO, *TWO_SWEEPS, "--format", "console"),
])
def test_one_sweep_or_a_chosen_format_keeps_the_tables(on_terminal, words):
    shown = on_terminal(PROGRAM, *words)
    assert TABLES in shown and COLOUR in shown and SUMMARY not in shown


def test_the_nccl_tests_mode_keeps_its_table(on_terminal):
    shown = on_terminal(PROGRAM, "nccl-tests", "all_reduce_perf", "-b", "8", "-e", "8", "-n", "2", "-w", "1")
    assert "out-of-place" in shown and COLOUR not in shown and SUMMARY not in shown


@pytest.mark.parametrize("variables, unwanted", [({"NO_COLOR": "1"}, COLOUR), ({"TERM": "dumb"}, "\x1b")])
def test_colour_can_be_refused(on_terminal, variables, unwanted):
    shown = on_terminal(PROGRAM, "run", *ON_GLOO, *TWO_SWEEPS, **variables)
    assert SUMMARY in shown and unwanted not in shown


def test_redirected_output_keeps_the_tables(on_terminal, tmp_path, cpu_backend):
    on_terminal("sh", "-c", '"$@" > run.log', "sh", PROGRAM, "run", "--backend", cpu_backend, "--ranks", "2", *TWO_SWEEPS)
    log = (tmp_path / "run.log").read_text()
    assert TABLES in log and "\x1b" not in log


@pytest.mark.parametrize("words", [("-n", "2", PROGRAM, "run"),
                                   ("-n", "1", PROGRAM, "run", "--backend", "gloo", "--ranks-per-host", "2")])
def test_the_terminal_that_mpirun_gives_a_rank_does_not_count(on_terminal, tmp_path, words):
    require("mpi")
    if not built_with_open_mpi():
        pytest.skip("only Open MPI gives its ranks a terminal")
    on_terminal("sh", "-c", '"$@" > run.log', "sh", installed("mpirun"), "--oversubscribe", *words, *TWO_SWEEPS)
    log = (tmp_path / "run.log").read_text()
    assert TABLES in log and "\x1b" not in log


@pytest.mark.parametrize("ranks", [2, 4])
def test_the_smoke_preset_fits_one_screen(collbench, ranks):
    outcome = collbench.run("gloo", ranks, "--preset", "smoke", "--format", "summary", *QUICK)
    lines = outcome.stdout.splitlines()
    assert outcome.code == 0, outcome.text
    assert len(lines) <= 40 and max(map(len, lines)) <= 80, outcome.stdout
    halves = [line for line in lines if "halves (" in line]
    assert halves and any("B/s" in line for line in halves) == (ranks > 2)


@pytest.mark.parametrize("how", [("--format", "summary"), ("--format", "console"), ("--quiet",)])
def test_one_faulty_rank_gives_one_error(collbench, how):
    fault = {"LD_PRELOAD": fault_shim("gloo"), "FAULT": "nan", "FAULT_RANK": 1}
    outcome = collbench.run("gloo", 3, "--collectives", "core", "--root", "0,1", "--sizes", "1K,4K",
                            "--host-name", "node1", *QUICK, *how, variables=fault)
    told = [line for line in outcome.text.splitlines() if line.startswith(("error:", "collbench: rank", "collbench: all"))]
    assert len(outcome.errors) > 10
    assert len(told) == 1 and "rank 1 on node1 is probably faulty" in told[0], outcome.text


def test_a_dry_run_estimates_the_duration(collbench):
    def estimate_s(*words):
        return json.loads(collbench("run", "--dry-run", "--format", "json", *ON_GLOO, *words).stdout)["estimated_duration_s"]

    assert estimate_s("--time-budget", "1s") > 10 * estimate_s("--time-budget", "10ms", "--sizes", "8:1M")
    assert estimate_s("--duration", "2h") == 7200
    assert "Estimated duration: about 10 min" in collbench("run", "--dry-run", "--duration", "10m").stdout


def test_the_summary_of_a_dry_run_has_only_the_totals(collbench):
    words = ("run", "--dry-run", *ON_GLOO, *TWO_SWEEPS)
    assert collbench(*words).stdout.count("/world") == 4
    summary = collbench(*words, "--format", "summary").stdout
    assert summary.startswith("Estimated duration") and "4 cases on gloo" in summary and "/world" not in summary
    too_large = collbench("run", "--dry-run", *ON_GLOO, "--collectives", "all_gather_object", "--sizes", "1K,1G",
                          "--format", "summary")
    assert too_large.stdout.startswith("1 case would be skipped")


def test_every_help_and_the_backends_of_info_fit_80_columns(collbench):
    commands = [line.split("\t")[0] for line in collbench("__complete", "").stdout.splitlines()]
    helps = [collbench(command, "--help").stdout for command in commands]
    assert all(f"Usage: collbench {command} " in text for command, text in zip(commands, helps))
    backends = collbench("info").stdout.partition("\nHost\n")[0]
    lines = "".join((*helps, collbench("--help").stdout, backends)).splitlines()
    # A library's path stays whole.
    assert [line for line in lines if len(line) > 80 and not line.lstrip().startswith("loaded ")] == []
