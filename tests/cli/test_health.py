"""`collbench health` on a host without GPUs, and its exit codes after bad input."""

import pytest
from support.program import assert_refused, environment, require


def test_a_host_without_gpus_tests_its_cpu_backend(collbench, cpu_backend):
    outcome = collbench.with_report("health", "--backend", cpu_backend)
    assert outcome.code == 0, outcome.text
    assert outcome.stdout.splitlines()[0] == f"HEALTHY: no GPU, tested {cpu_backend}; data correct, speed not judged"
    assert {result["status"] for result in outcome.report["results"]} == {"passed"}
    assert collbench("report", collbench.report_path).stdout.startswith("HEALTHY: ")


def test_a_host_that_should_have_gpus_never_passes_on_its_cpus(collbench):
    outcome = collbench.with_report("health", "--expect-gpus", "8")
    assert outcome.code == 5 and outcome.report["results"] == []


def test_a_config_gives_the_same_flags(collbench):
    require("gloo")
    (collbench.folder / "site.json").write_text('{"backend": "gloo", "expect_adapters": 64, "exit_style": "nagios"}')
    outcome = collbench("health", "--config", "site.json", "--quiet")
    assert outcome.code == 2 and outcome.stdout.startswith("FAULT: only ") and outcome.stdout.count("\n") == 1


@pytest.mark.parametrize("style, code", [("slurm", 0), ("nagios", 3), ("node-problem-detector", 2)])
@pytest.mark.parametrize("line", [
    "health --exit-style {} --expect-gpu 8", "health --expect-gpus 88 --exit-style={}", "health --exit-stlye {}",
    "health --exit-style {}x", "helth --exit-style {}", "health --exit-style {} --config absent.json",
    "health --timeout --exit-style {}", "health --exit-style {} --output /proc/health.json",
    "health --exit-style {} --expect-busbw broadcast=1",
])
def test_a_mistake_is_unknown_and_drains_nothing(collbench, style, code, line):
    outcome = collbench(*line.format(style).split())
    assert outcome.code == code, outcome.text
    assert outcome.stdout.startswith("UNKNOWN: ") and len(outcome.stdout) <= 80 and outcome.stderr


def test_a_prolog_is_safe_from_any_mistake(collbench):
    assert collbench("health", "--exit-style", "?", env=environment(SLURM_SCRIPT_CONTEXT="prolog_slurmd")).code == 0


def test_without_a_style_a_mistake_is_bad_input(collbench):
    assert_refused(collbench("health", "--expect-gpu", "8"), "Did you mean '--expect-gpus'?")
