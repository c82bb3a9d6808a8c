"""Ceilings and expectations. The shares of healthy links depend on timing, and are in benchmarks/ceilings_rig.py."""

import re

import pytest
from support.program import ONE_CASE, assert_refused, require
from support.rig import RATE_MBIT, Rig, unavailable
from support.rig_cases import run_on

PLATEAU = ("--collectives", "all_reduce", "--sizes", "512K", "--iters", "3", "--warmup", "1")


@pytest.fixture
def rig(collbench):
    require("gloo")
    if reason := unavailable():
        pytest.skip(reason)
    with Rig(3) as built:
        yield built
        collbench.end_all()


@pytest.mark.parametrize("command", [("run", *PLATEAU), ("diagnose", "--probe-size", "32K", "--threshold", "90%")])
def test_a_cluster_that_is_slow_everywhere_is_warned_of_and_fails_a_share(collbench, rig, command):
    for host in rig.hosts:
        rig.slow_host(host, 0.4)
    outcome = run_on(rig, collbench, "gloo", *command, "--link-rate", f"{RATE_MBIT}Mbit",
                     "--expect-busbw", "all_reduce=70%", "--expect-busbw", "all_reduce=1Mbit")
    assert outcome.code == 3, outcome.text
    assert [finding["severity"] for finding in outcome.findings("below_ceiling")] == ["warning"]
    assert outcome.report["results"][0]["ceiling_gbytes_s"] == RATE_MBIT / 8000
    share, rate = outcome.report["expectations"]
    assert (share["rule"], share["required"], share["met"], rate["met"]) == ("all_reduce=70%", 70, False, True)
    assert share["measured"] < 45
    assert "1 adapter of 200 Mbit/s per host, set by --link-rate" in outcome.stdout


def test_the_speed_that_a_virtual_adapter_reports_is_no_ceiling(collbench, rig):
    outcome = run_on(rig, collbench, "gloo", "run", *ONE_CASE)
    assert outcome.code == 0 and outcome.report["results"][0]["ceiling_gbytes_s"] is None
    assert "No ceiling is known for world: eth0 is virtual" in outcome.stdout


def test_ranks_of_one_host_have_no_ceiling_whatever_the_link_rate(collbench):
    outcome = collbench.run("gloo", 2, *ONE_CASE, "--link-rate", "400Gbit", "--expect-busbw", "all_reduce=50%")
    assert outcome.code == 3 and "no ceiling is known" in outcome.errors[0]["message"]


@pytest.mark.parametrize("rule, code", [("barrier=10s", 0), ("barrier=0.001us", 3)])
def test_a_latency_is_listed_whether_met_or_not(collbench, rule, code):
    outcome = collbench.run("gloo", 2, "--collectives", "barrier", "--iters", "2", "--expect-latency", rule)
    expectation, = outcome.report["expectations"]
    assert (outcome.code, expectation["met"]) == (code, code == 0)
    assert expectation["measured"] == pytest.approx(outcome.report["results"][0]["time_us"]["median"])


@pytest.mark.parametrize("words, cause", [
    (("--link-rate", "400"), "is not a rate"),
    (("--expect-busbw", "all_reduce=400Gb/s"), "Write it like 400Gbit"),
    (("--expect-latency", "all_reduce=30"), "has no unit"),
    (("--expect-latency", "gather=30us"), "--expect-latency gather matches no case"),
    (("--exclude-file", "a.json", "--output", "a.json"), "is also an input or an output"),
])
def test_bad_rules_are_refused(collbench, words, cause):
    assert_refused(collbench("run", *ONE_CASE, *words), cause)


def test_a_burn_in_logs_its_progress_and_is_plotted(collbench):
    outcome = collbench.run("gloo", 2, *ONE_CASE, "--duration", "3s", "--output", "soak.html")
    assert re.search(r"Z [\d.]+ s of 3 s, pass \d+: \d+% of the first pass's speed, 0 errors", outcome.stderr)
    assert sum(point["cases"] for point in outcome.report["timeline"]) == outcome.report["run"]["passes"]
    assert "Speed over time" in (collbench.folder / "soak.html").read_text()
