"""Every fault, injected below each backend, must fail the run with the right blame."""

import json

import pytest
from support.program import QUICK, environment, fault_shim, loading_fault_shim, require

RANKS = 3
LAST = RANKS - 1
# A mean is exact over a power of two ranks. Over three, a lowest bit is within its tolerance.
EXACT_RANKS = 4

REDUCTIONS = {"all_reduce", "reduce", "reduce_scatter", "grad_sync", "buffer_sync", "metric_sync"}
FROM_ROOT = {"broadcast", "scatter", "param_sync"}
TO_ROOT = {"reduce", "gather"}
GATHERS = {"all_gather", "all_gather_varlen", "all_gather_object", "gather"}
EXCHANGES = {"all_to_all", "all_to_all_varlen"}
TRAINING = {"grad_sync", "param_sync", "buffer_sync", "metric_sync"}
WITH_DATA = REDUCTIONS | FROM_ROOT | GATHERS | EXCHANGES | {"send_recv"}

# These make several calls, each of which goes wrong, or move bytes that have no type. The rank is
# still named, but not always the cause.
COMPOSED = TRAINING | {"all_gather_object"}

# No two calls have one shape, so that a stale result comes from the same case.
MODEL = {"conv.weight": [16, 3, 5], "bn.running_mean": [96], "bn.running_var": [72], "fc": [20, 30]}


@pytest.fixture
def inject(collbench, backend):
    def run(fault, victim, *words, ranks=RANKS, **settings):
        flags, variables = loading_fault_shim(backend)
        if fault:
            variables.update(FAULT=fault, FAULT_RANK=victim)
        variables.update({f"FAULT_{name.upper()}": value for name, value in settings.items()})
        return collbench.run(backend, ranks, *words, *flags, variables=variables)

    return run


@pytest.fixture
def sweep(collbench):
    """Flags for the named collectives, each with its root at the given rank or at rank 0."""
    model = collbench.folder / "small.json"
    model.write_text(json.dumps(MODEL))

    def flags(collectives, *roots):
        return (*QUICK, "--collectives", ",".join(sorted(collectives)), "--sizes", "12K",
                "--skew", "zipf", "--root", ",".join(map(str, roots or [0])),
                "--model", model, "--bucket-sizes", "1K")

    return flags


def expect(outcome, collectives, blame):
    """`blame(result)` gives a case's suspects and some of its evidence, or None if it must pass."""
    assert outcome.code == 6, outcome.text
    assert outcome.report["status"] == "wrong"
    findings = {finding["case_id"]: finding for finding in outcome.errors}
    caught, mistakes = set(), []
    for case_id, result in outcome.results.items():
        wanted, finding = blame(result), findings.get(case_id)
        if wanted is None:
            right = result["status"] == "passed" and not finding
        else:
            caught.add(result["collective"])
            right = (result["status"] == "wrong" and finding["kind"] == "wrong_data"
                     and finding["ranks"] == wanted[0] and wanted[1].items() <= finding["evidence"].items())
        if not right:
            mistakes.append(f"{case_id}: wanted {wanted}, got {finding and (finding['ranks'], finding['evidence'])}")
    assert not mistakes, "\n".join(mistakes)
    assert caught == collectives


def because(reason, **evidence):
    return {"reason": reason, **evidence}


def is_root(result, rank):
    return result["root"] == rank


def receives(result, rank, backend):
    """Whether a call writes to a buffer of this rank."""
    if result["collective"] in TO_ROOT:
        return is_root(result, rank)
    if result["collective"] in ("broadcast", "param_sync") and is_root(result, rank):
        return backend != "mpi" and not result["in_place"]  # MPI's broadcast has one buffer
    return True


def test_a_shim_without_a_fault_spoils_nothing(inject, sweep):
    outcome = inject(None, None, *sweep(WITH_DATA | {"barrier"}))
    assert outcome.code == 0, outcome.text
    assert {result["status"] for result in outcome.results.values()} == {"passed"}


@pytest.mark.parametrize("fault, cause", [
    ("flipped_bit", "bit_flip"),
    ("nan", "nan"),
    ("unwritten_tail", "never_written"),
    ("unwritten_buffer", "never_written"),
    ("stale_result", "stale_result"),
    ("swapped_chunks", "misplaced"),
])
def test_wrong_data_on_one_receiver(inject, sweep, backend, fault, cause):
    ranks = EXACT_RANKS if fault == "flipped_bit" else RANKS
    victim = ranks - 1
    composed = COMPOSED | ({"reduce_scatter"} if backend == "gloo" else set())

    def blame(result):
        name = result["collective"]
        if not receives(result, victim, backend):
            return None
        if fault == "swapped_chunks" and name == "metric_sync" and result["strategy"] != "flat":
            return None  # a call of one element has nothing to swap
        # With one receiver, its fault cannot be told from a sender's.
        return [] if name in TO_ROOT else [victim], {} if name in composed else because(cause)

    expect(inject(fault, victim, *sweep(WITH_DATA, 0, victim), ranks=ranks), WITH_DATA, blame)


def test_a_write_past_the_end(inject, sweep, backend):
    # Gloo's reduce_scatter is an all_reduce into the backend's own memory, which has no guard.
    collectives = WITH_DATA - ({"reduce_scatter"} if backend == "gloo" else set())
    expect(
        inject("write_past_end", LAST, *sweep(collectives, 0, LAST)),
        collectives,
        lambda result: ([LAST], because("wrote_outside")) if receives(result, LAST, backend) else None,
    )


def test_a_damaged_input(inject, sweep):
    def blame(result):
        if result["collective"] in FROM_ROOT and not is_root(result, 1):
            return None
        if result["strategy"] == "padded" or (
            result["collective"] == "param_sync" and result["strategy"] == "flat"
        ):
            return None  # the call's input is a copy, which is not read again
        # In place, a damaged input is a wrong output.
        return [1], {} if result["collective"] in TRAINING else because("damaged_input")

    outcome = inject("damaged_input", 1, *sweep(WITH_DATA, 0, 1), ranks=EXACT_RANKS)
    expect(outcome, WITH_DATA, blame)


def test_a_dropped_rank(inject, sweep):
    def blame(result):
        if result["collective"] in FROM_ROOT:
            return ([], because("never_written")) if is_root(result, 1) else None
        if result["collective"] == "send_recv":
            return [2], {"only_receiver": 2}
        return [1], because("contribution_missing", source_rank=1)

    expect(inject("dropped_rank", 1, *sweep(WITH_DATA, 0, 1)), WITH_DATA, blame)


def test_one_ranks_data_in_place_of_anothers(inject, sweep):
    def blame(result):
        # Their blocks differ in length or place, so rank 2's does not look like itself in rank 1's.
        uneven = result["collective"] in ("all_gather_object", "all_to_all_varlen")
        return [1], {"source_rank": 1} if uneven else because("contribution_replaced", source_rank=1, other_rank=2)

    collectives = REDUCTIONS | GATHERS | EXCHANGES
    expect(inject("substituted_rank", 1, *sweep(collectives)), collectives, blame)


def test_a_float32_sum_done_at_ten_bits(inject, sweep):
    outcome = inject("low_precision", 1, *sweep(REDUCTIONS))
    expect(outcome, REDUCTIONS, lambda result: ([], because("low_precision")))


def test_one_bad_call_in_37(inject):
    flags = ("--sizes", "4K", "--iters", "36", "--warmup", "0", "--check", "every")
    collectives = {"all_reduce", "broadcast", "all_gather"}
    outcome = inject("flipped_bit", 1, "--collectives", ",".join(collectives), *flags, every=37)
    expect(outcome, collectives, lambda result: ([1], because("bit_flip")))
    assert {result["wrong_elements"] for result in outcome.results.values()} == {1}


def test_a_barrier_that_does_not_wait(inject):
    outcome = inject("early_barrier", 1, *QUICK, "--collectives", "barrier")
    expect(outcome, {"barrier"}, lambda result: ([], because("left_barrier_early")))
    evidence = outcome.errors[0]["evidence"]
    assert evidence["affected_ranks"] and evidence["other_rank"] not in evidence["affected_ranks"]


def test_a_hang_with_no_peer_is_not_blamed_on_a_link(collbench):
    outcome = collbench.run("mpi", 1, *QUICK, "--collectives", "all_reduce", "--sizes", "4K", "--timeout", "2s",
                            variables={"LD_PRELOAD": fault_shim("mpi"), "FAULT": "stall", "FAULT_RANK": 0})
    [finding] = outcome.errors
    assert (outcome.code, finding["evidence"]["reason"], finding["ranks"]) == (4, "rank_stuck", [0])


def test_a_garbage_length_is_a_finding(inject, sweep):
    collectives = {"all_gather_varlen", "all_gather_object"}
    outcome = inject("garbage_length", 1, *sweep(collectives))
    expect(outcome, collectives, lambda result: ([1], because("wrong_metadata", source_rank=1)))


def test_blame_names_world_ranks_in_place_and_in_any_type(inject):
    outcome = inject(
        "flipped_bit", 1, *QUICK, "--collectives", "all_reduce,broadcast", "--groups", "0+2",
        "--dtypes", "int8,bfloat16,uint32", "--ops", "sum,max,product", "--placement", "in",
        "--sizes", "1000",
    )
    expect(outcome, {"all_reduce", "broadcast"}, lambda result: ([2], {"only_receiver": 2}))


def test_wrong_data_is_reported_from_a_case_that_never_ends(collbench):
    require("gloo")
    env = environment(LD_PRELOAD=fault_shim("gloo"), FAULT="flipped_bit", FAULT_RANK=1)
    outcome = collbench.with_report(
        "run", "--backend", "gloo", "--collectives", "all_reduce", "--sizes", "4K", "--iters", 10**8,
        env=env, launcher=("timeout", "--preserve-status", "--signal", "INT", 4),
    )
    assert outcome.code == 6, outcome.text
    assert outcome.findings("wrong_data")[0]["ranks"] == [1]


def test_a_rank_that_stalls_before_a_call(inject, collbench, backend):
    outcome = inject("stall", 1, "--collectives", "all_reduce", "--sizes", "4K", "--iters", "20",
                     "--warmup", "10", "--timeout", "1s", after=3)
    assert outcome.code == 4, outcome.text
    [finding] = outcome.errors
    # NCCL's calls are queued, so the others get ahead. A blocking call holds them all.
    suspects, reason = ([1], "rank_behind") if backend == "nccl" else ([], "same_call")
    assert (finding["kind"], finding["ranks"]) == ("hang", suspects), finding["message"]
    assert because(reason, step="all_reduce/sum/float32/4096/out/world").items() <= finding["evidence"].items()
    assert not collbench.leftovers()
