"""Profiler traces of GPU jobs, made up with round figures."""

import json

import pytest
from support.postmortem import PASSED, verdict
from support.program import reasons

ELEMENTS = 25_000_000  # 100 MB


def trace(rank, compute_ms, has_arguments, ranks=4, steps=4):
    """Each step: compute, then an all_reduce that takes 10 ms from the last rank's arrival, with 4 ms of compute."""
    events, step_ms = [], max(compute_ms) + 10

    def event(category, name, begin_ms, length_ms, thread=1, **arguments):
        begin_us = (begin_ms + rank * 1e7) * 1e3  # each rank has its own clock
        events.append({"ph": "X", "cat": category, "name": name, "tid": thread, "ts": begin_us, "dur": length_ms * 1e3,
                       "args": arguments})

    for step in range(steps):
        start = step * step_ms
        arrival = start + compute_ms[rank]
        arguments = {"Collective name": "allreduce", "dtype": "Float", "In msg nelems": ELEMENTS,
                     "Out msg nelems": ELEMENTS, "Process Group Name": "0", "Process Group Ranks": "[0, 1, ...]",
                     "Global rank start": 0, "Global rank stride": 1, "Group size": ranks} if has_arguments else {}
        event("user_annotation", f"ProfilerStep#{step}", start, step_ms)
        event("cpu_op", "c10d::allreduce_", start + 1, 0.9)
        event("cpu_op", "record_param_comms", start + 1.1, 0.7, **arguments)
        shape = {"Input Dims": [[ELEMENTS]], "Input type": ["float"]}
        event("user_annotation", "nccl:all_reduce", start + 1.2, 0.5, **shape)
        event("cuda_runtime", "cudaLaunchKernelExC", start + 1.3, 0.1, correlation=step + 1)
        event("cpu_op", "record_param_comms", start + 3, 0.1, **{"Collective name": "wait"})
        event("kernel", "gemm", start, compute_ms[rank] + 4, thread=7)
        event("kernel", "ncclDevKernel_AllReduce", arrival, start + step_ms - arrival, thread=9, correlation=step + 1)
        event("gpu_user_annotation", "nccl:all_reduce", arrival, start + step_ms - arrival, thread=9)
    return {"traceEvents": events[::-1], "distributedInfo": {"backend": "nccl", "rank": rank, "world_size": ranks}}


@pytest.fixture
def examine(collbench, tmp_path):
    def run(compute_ms, has_arguments=True, given=range(4)):
        for rank in given:
            (tmp_path / f"{'abcd'[rank]}.json").write_text(json.dumps(trace(rank, compute_ms, has_arguments)))
        return collbench.with_report("postmortem", *(f"{'abcd'[rank]}.json" for rank in given))

    return run


def test_a_call_counts_once_and_gives_its_bandwidth_and_what_compute_does_not_hide(examine):
    outcome = examine([90] * 4)
    assert verdict(outcome) == PASSED and reasons(outcome) == []
    postmortem = outcome.report["postmortem"]
    [use] = postmortem["collectives"]
    assert (use["collective"], use["group_size"], use["calls"], use["bytes"]) == ("all_reduce", 4, 4, 4 * 10**8)
    assert (use["algbw_gbytes_s"], use["busbw_gbytes_s"]) == pytest.approx((10, 15))
    times = [postmortem[key] for key in ("traced_us", "communication_us", "exposed_us")]
    assert times == pytest.approx([400_000, 40_000, 24_000])


@pytest.mark.parametrize("has_arguments", [True, False])
def test_a_slow_rank_is_named_with_the_time_lost(examine, has_arguments):
    outcome = examine([90, 90, 120, 90], has_arguments)
    assert verdict(outcome) == (3, ["rank_arrives_late"], [2])
    assert outcome.errors[0]["evidence"]["lost_per_step_s"] == pytest.approx(0.03)


def test_waiting_does_not_lower_the_bandwidth(examine):
    assert examine([90, 90, 120, 90]).report["postmortem"]["collectives"][0]["algbw_gbytes_s"] == pytest.approx(10)


def test_a_small_difference_or_a_fast_rank_is_no_straggler(examine):
    assert verdict(examine([90, 95, 90, 90])) == PASSED
    assert verdict(examine([90, 40, 90, 90])) == PASSED


def test_too_few_ranks_traces_name_nobody(examine):
    outcome = examine([90, 120, 200, 90], given=[0, 1])
    assert verdict(outcome) == PASSED and reasons(outcome) == ["stragglers_unknown"]
    assert "INCONCLUSIVE" in outcome.stdout


def test_a_missing_or_cut_off_trace_may_be_the_slow_ranks(examine, collbench, tmp_path):
    missing = examine([90, 90, 90, 120], given=range(3))
    (tmp_path / "d.json").write_text(json.dumps(trace(3, [90, 90, 90, 120], True))[:-200])
    for outcome in (missing, collbench.with_report("postmortem", *(f"{name}.json" for name in "abcd"))):
        assert verdict(outcome) == PASSED and "INCONCLUSIVE" in outcome.stdout
        assert outcome.report["findings"][0]["evidence"]["missing_ranks"] == [3]
