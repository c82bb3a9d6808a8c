"""Replays on every backend, healthy and with faults."""

import pytest
from support.program import QUICK, environment, loading_fault_shim, read_report, require
from support.replay import TINY, TINY_MIXTURE, saved

GRID = ("--parallel", "tp=2,pp=2,dp=2", "--micro-batches", 1, "--sample", 1)
GRADIENTS = 4 * (2 * ((2 * 32 * 32 + 2 * 32 * 16 + 3 * 32 * 64) // 2 + 2 * 32) + 64 * 32 // 2 + 32)


def words_for(backend, **faults):
    """The flags and the environment."""
    flags, preload = loading_fault_shim(backend) if faults else ((), {})
    return ("--backend", backend, *flags), environment(backend, STANDIN_DEVICES=8, **preload, **faults)


def replay(collbench, backend, *words, **faults):
    flags, env = words_for(backend, **faults)
    outcome = collbench.with_report("replay", *flags, *words, env=env)
    assert "misuse" not in outcome.text, outcome.text
    return outcome


@pytest.mark.parametrize("config, words", [
    (TINY, ("--parallel", "tp=2,pp=2,dp=2", "--virtual-hosts", 4)),
    (TINY, ("--parallel", "cp=2,pp=4", "--sharding", "fsdp", "--micro-batches", 1, "--check", "every")),
    (TINY_MIXTURE, ("--parallel", "tp=2,ep=2,dp=2", "--sharding", "zero1", "--skew", "zipf", "--sample", 1)),
], ids=["dense", "context", "experts"])
def test_a_step_is_checked_and_summed_up(collbench, backend, config, words):
    outcome = replay(collbench, backend, "--model", saved(collbench, config), *words, *QUICK)
    assert outcome.code == 0, outcome.text
    assert {result["status"] for result in outcome.report["results"]} == {"passed"}
    assert len(outcome.results) == len(outcome.report["results"])
    workload = outcome.report["workload"]
    assert workload["step_us"] == outcome.report["results"][0]["time_us"]["median"]
    assert 0 < workload["communication_us"] <= workload["step_us"]
    for part in ("groups", "calls"):
        assert sum(one["share"] for one in workload[part]) == pytest.approx(1)
    assert all(call["busbw_gbytes_s"] > 0 and call["alone_busbw_gbytes_s"] > 0 for call in workload["calls"])
    assert all(groups["slowest"]["hosts"] for groups in workload["groups"])
    assert {span["group"] for span in workload["timeline"]} == {groups["name"] for groups in workload["groups"]}


def test_gaps_are_kept_and_samples_are_scaled_up(collbench, backend):
    transfer = {"from": 1, "to": 0, "bytes": "4K"}
    steps = [{"repeat": 10, "steps": [{"collective": "send", **transfer, "delay_us": 3000}, {"collective": "receive", **transfer}]}]
    outcome = replay(collbench, backend, "--workload", saved(collbench, {"world_size": 2, "steps": steps}), "--sample", 2, *QUICK)
    assert outcome.code == 0 and outcome.report["workload"]["step_us"] >= 30_000, outcome.text


@pytest.fixture(params=[("tp", 32 * 4), ("dp", GRADIENTS)], ids=["tp", "dp"])
def inject(request, collbench, backend):
    """Into rank 7, in one all_reduce of its tp or dp group. Both have the index 3."""
    group, size = request.param

    def run(fault, *words):
        outcome = replay(collbench, backend, "--model", saved(collbench, TINY), *GRID, *QUICK, *words,
                         FAULT=fault, FAULT_PROCESS=7, FAULT_MIN_BYTES=size, FAULT_MAX_BYTES=size)
        (finding,) = outcome.errors
        assert outcome.report["workload"]["step_us"] is None
        return outcome.code, finding

    run.group = group
    return run


def test_wrong_data_names_its_rank_and_its_group(inject):
    code, finding = inject("flipped_bit")
    assert (code, finding["ranks"], finding["evidence"]["group"]) == (6, [7], 3)
    assert finding["case_id"].endswith("/" + inject.group)


def test_a_stall_names_its_rank_and_its_group(inject, backend):
    code, finding = inject("stall", "--timeout", "3s")
    assert code == 4 and f"{inject.group}[3]" in finding["evidence"]["communicators"], finding["message"]
    if backend == "gloo":  # its worker thread has started the call, like that of its peer
        assert (finding["ranks"], finding["evidence"]["affected_ranks"]) == ([], [6 if inject.group == "tp" else 5, 7])
    else:
        assert finding["ranks"] == [7]


@pytest.mark.parametrize("fault", ["die", "stop"])
def test_a_lost_rank_is_named_with_its_groups(inject, fault):
    code, finding = inject(fault, "--timeout", "3s")
    assert (code, finding["kind"], finding["ranks"]) == (4, "lost_rank", [7])
    assert set(finding["evidence"]["own_groups"]) == {"tp[3]", "pp[3]", "dp[3]"}


def test_overlap_checks_the_non_blocking_calls_too(collbench, backend):
    words = ("--collectives", "all_reduce,all_gather", "--sizes", "64K", "--overlap", *QUICK)
    healthy = collbench.run(backend, 2, *words)
    assert healthy.code == 0 and all(0 <= result["overlap"] <= 1 for result in healthy.report["results"]), healthy.text
    flags, env = words_for(backend, FAULT="flipped_bit", FAULT_AFTER=4, FAULT_MIN_BYTES=65536)
    # The first four calls are those of the plain measurement.
    faulty = collbench.with_report("run", *flags, "--ranks", 2, *words, "--collectives", "all_reduce", env=env)
    assert faulty.code == 6 and "overlapping with compute" in faulty.report["results"][0]["reason"], faulty.text


def test_replays_can_be_compared_and_rendered(collbench):
    require("gloo")
    words = ("--model", saved(collbench, TINY), "--parallel", "tp=2,dp=2", "--overlap", *QUICK)
    outcome = replay(collbench, "gloo", *words, "--output", "old.json", "--output", "step.html", "--output", "step.csv")
    assert "PASSED: a step takes" in outcome.stdout
    assert all(call["overlap"] is not None for call in outcome.report["workload"]["calls"])
    assert 'class="timeline"' in (collbench.folder / "step.html").read_text()
    assert (collbench.folder / "step.csv").read_text().splitlines()[0].endswith(",overlap")

    def compared_with(*more):
        replay(collbench, "gloo", *words, *more)
        collbench("compare", "report.json", "--baseline", "old.json", "--output", "compared.json")
        cases = read_report(collbench.folder / "compared.json")["comparison"]["cases"]
        return {case["case_id"] for case in cases if case["verdict"] not in ("added", "missing")}

    assert compared_with() == outcome.results.keys()
    assert outcome.results.keys() - compared_with("--micro-batches", 2) == {outcome.report["results"][0]["case_id"]}


def test_one_call_is_a_step_too_and_each_link_is_timed_alone(collbench):
    require("gloo")
    once = [{"collective": "all_reduce", "bytes": 64, "delay_us": 2000, "repeat": 5}]
    outcome = replay(collbench, "gloo", "--workload", saved(collbench, {"steps": once}), "--sample", 1, *QUICK)
    assert outcome.code == 0 and outcome.report["workload"]["step_us"] >= 10_000, outcome.text
    sends = [{"collective": end, "from": 1, "to": to, "bytes": 64} for to in (0, 2) for end in ("send", "receive")]
    outcome = replay(collbench, "gloo", "--workload", saved(collbench, {"world_size": 3, "steps": sends}), *QUICK)
    assert outcome.code == 0 and len(outcome.results) == 1 + 4, outcome.text
