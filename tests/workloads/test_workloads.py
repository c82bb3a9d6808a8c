"""Workloads of several steps on the groups 0-2 and 1-3, each of which has a queue."""

import pytest
from support.program import BUILD, Collbench, environment, loading_fault_shim

LEFT, RIGHT = "all_reduce/sum/float32/4096/out/left", "all_reduce/sum/float32/8192/out/right"
BYTES = {"left": 4096, "right": 8192}


@pytest.fixture
def measure(tmp_path, backend):
    program = Collbench(tmp_path, BUILD / "tests" / "workloads" / "run_workload")

    def run(workload, *words, fault=None, rank_in_group=None, group=None):
        flags, variables = (), {}
        if fault:
            flags, variables = loading_fault_shim(backend)
            variables.update(FAULT=fault, FAULT_RANK=rank_in_group,
                             FAULT_MIN_BYTES=BYTES[group], FAULT_MAX_BYTES=BYTES[group])
        outcome = program.with_report("measure", workload, "--backend", backend, "--ranks", 4, *words, *flags,
                                      env=environment(backend, **variables))
        assert "misuse" not in outcome.text, outcome.text
        return outcome

    yield run
    program.end_all()


def assert_all_checked(outcome):
    assert outcome.code == 0, outcome.text
    for result in outcome.report["results"]:
        assert (result["status"], result["checked_calls"], result["samples"]) == ("passed", 2, 3), result


def hang_in(outcome):
    assert outcome.code == 4, outcome.text
    (finding,) = outcome.errors
    return finding["evidence"]["reason"], finding["ranks"]


def test_two_checked_all_reduces_run_at_once(measure):
    outcome = measure("interlocked", "--timeout", "20s")
    assert_all_checked(outcome)
    assert {LEFT, RIGHT} <= outcome.results.keys()


@pytest.mark.parametrize("words", [("interlocked", "--one-queue"), ("interlocked_in_order",)], ids=" ".join)
def test_one_after_the_other_they_wait_in_a_cycle(measure, words):
    assert hang_in(measure(*words, "--timeout", "2s")) == ("circular_wait", [0, 1, 2, 3])


@pytest.mark.parametrize("words", [(), ("--one-queue",)], ids=["two queues", "one queue"])
def test_every_kind_of_step(measure, words):
    outcome = measure("every_kind", *words)
    assert_all_checked(outcome)
    assert len({result["collective"] for result in outcome.report["results"]}) == 13 + 5


@pytest.mark.parametrize("queue, rank", [(0, 0), (0, 2), (1, 1), (1, 3)])
def test_a_rank_that_stalls_before_either_is_named_alone(measure, queue, rank):
    outcome = measure("two", "--stall-rank", rank, "--stall-queue", queue, "--timeout", "2s")
    assert hang_in(outcome) == ("rank_behind", [rank])
    assert outcome.errors[0]["evidence"]["communicators"] == [["left", "right"][queue]]


@pytest.mark.parametrize("group, rank", [("left", 1), ("right", 2)])
def test_a_rank_that_stalls_inside_the_library(measure, backend, group, rank):
    outcome = measure("two", "--timeout", "2s", fault="stall", rank_in_group=1, group=group)
    # Gloo's worker thread has started the call, like those of its peers, so nothing tells them apart.
    assert hang_in(outcome) == (("same_call", []) if backend == "gloo" else ("rank_behind", [rank]))


@pytest.mark.parametrize("group, rank", [("left", 1), ("right", 2)])
def test_wrong_data_in_either_is_blamed_on_its_rank_and_its_step(measure, group, rank):
    outcome = measure("two", fault="flipped_bit", rank_in_group=1, group=group)
    assert outcome.code == 6, outcome.text
    (finding,) = outcome.errors
    assert (finding["ranks"], finding["evidence"]["reason"]) == ([rank], "bit_flip")
    assert [case for case, result in outcome.results.items() if result["status"] != "passed"] == [finding["case_id"]]
    assert finding["case_id"].endswith(group)
