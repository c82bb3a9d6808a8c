"""One suite for every backend: a healthy library passes everything, and the figures add up."""

import pytest
from support.program import QUICK, built_with_open_mpi

CORE = {"all_reduce", "broadcast", "all_gather", "all_gather_varlen", "all_gather_object", "barrier"}
OTHERS = {"reduce", "reduce_scatter", "gather", "scatter", "all_to_all", "all_to_all_varlen", "send_recv"}
TINY_MODEL = """[
  {"name": "conv.weight", "shape": [16, 3, 7, 7]}, {"name": "bn.running_mean", "shape": [16]},
  {"name": "bn.running_var", "shape": [16]}, {"name": "empty", "shape": [0]},
  {"name": "fc.weight", "shape": [333, 11]}, {"name": "fc.bias", "shape": []}
]"""


def assert_all_passed(outcome):
    assert outcome.code == 0, outcome.text
    assert outcome.report["status"] == "passed"
    assert {result["status"] for result in outcome.report["results"]} == {"passed"}
    assert len(outcome.results) == len(outcome.report["results"]), "a row appears twice"


def values(outcome, field):
    return {result[field] for result in outcome.report["results"]} - {None}


def test_every_collective_op_type_and_placement(collbench, backend):
    outcome = collbench.run(
        backend, 3, "--collectives", "all", "--ops", "all", "--dtypes", "all",
        "--placement", "both", "--sizes", "4,5000", *QUICK,
    )
    assert_all_passed(outcome)
    assert values(outcome, "collective") == CORE | OTHERS
    assert len(values(outcome, "op")) == 5
    assert len(values(outcome, "dtype")) == (12 if backend == "nccl" else 10)
    for case, result in outcome.results.items():
        if result["collective"] == "all_reduce":
            emulated = result["op"] == "mean" or "float16" in result["dtype"]
            assert (result["support"] == "emulated") == (emulated and backend != "nccl"), case


@pytest.mark.parametrize("ranks, groups", [(1, "world"), (2, "world"), (4, "block:2,3+0+1/2"), (7, "halves,world")])
def test_rank_counts_groups_and_roots(collbench, backend, ranks, groups):
    assert_all_passed(collbench.run(
        backend, ranks, "--collectives", "all", "--ops", "mean,product", "--dtypes", "int8,float16",
        "--groups", groups, "--root", "all" if ranks < 7 else "2", "--placement", "both",
        "--sizes", "1000", *QUICK,
    ))


@pytest.mark.parametrize("how", [
    "--timing isolated", "--check every", "--misalign 3", "--skew all", "--sizes 5M --dtypes float64",
])
def test_modes(collbench, backend, how):
    words = ["--collectives", "all", "--placement", "both", *how.split(), *QUICK]
    assert_all_passed(collbench.run(backend, 3, *words, *([] if "--sizes" in how else ["--sizes", "8,3000"])))


def test_layouts_are_listed_and_each_group_has_figures(collbench, backend):
    outcome = collbench.run(
        backend, 4, "--collectives", "all_reduce", "--ops", "mean", "--sizes", "1K", "--virtual-hosts", 2,
        "--groups", "world,node,rail,block:1,stride:2,3+1", *QUICK,
    )
    assert_all_passed(outcome)
    assert {layout["name"]: layout["groups"] for layout in outcome.report["layouts"]} == {
        "world": [[0, 1, 2, 3]], "node": [[0, 1], [2, 3]], "rail": [[0, 2], [1, 3]],
        "block:1": [[0], [1], [2], [3]], "stride:2": [[0, 2], [1, 3]], "3+1": [[3, 1]],
    }
    node = outcome.results["all_reduce/mean/float32/1024/out/node"]
    assert node["group_size"] == 2
    assert node["time_us"]["median"] == max(group["median_us"] for group in node["groups"])


def test_sizes_and_bandwidths_follow_nccl_tests(collbench, backend):
    outcome = collbench.run(backend, 4, "--collectives", "all", "--sizes", "4K", *QUICK)
    assert_all_passed(outcome)
    whole = {"all_reduce": 1.5, "broadcast": 1, "reduce": 1, "send_recv": 1}
    for result in outcome.report["results"]:
        name = result["collective"]
        if name == "barrier":
            assert result["bytes"] is result["algbw_gbytes_s"] is result["busbw_gbytes_s"] is None
            continue
        assert result["bytes"] == 4096
        assert result["count"] == {"all_gather_object": 4096, "all_gather_varlen": 1024}.get(
            name, 1024 if name in whole else 256)
        assert result["algbw_gbytes_s"] == pytest.approx(4.096 / result["time_us"]["median"], rel=1e-3)
        assert result["busbw_gbytes_s"] == pytest.approx(result["algbw_gbytes_s"] * whole.get(name, 0.75), rel=1e-3)


def test_adaptive_sampling_takes_ten_samples_and_checks_both_ends(collbench, backend):
    outcome = collbench.run(backend, 2, "--sizes", "64K", "--time-budget", "5ms")
    assert_all_passed(outcome)
    for result in outcome.report["results"]:
        time = result["time_us"]
        assert result["samples"] >= 10 and result["checked_calls"] >= 2
        assert 0 < time["min"] <= time["ci_low"] <= time["median"] <= time["ci_high"] <= time["max"]
    phases = outcome.results["all_gather_object/65536/world"]["phases"]
    assert [phase["name"] for phase in phases] == ["serialise", "lengths", "bytes", "decode"]


def test_training_patterns(collbench, backend):
    (collbench.folder / "tiny.json").write_text(TINY_MODEL)
    outcome = collbench.run(
        backend, 3, "--collectives", "training", "--model", "tiny.json", "--bucket-sizes", "1K,1M",
        "--ops", "all", "--dtypes", "float32,bfloat16,int32", "--groups", "world,2+0", "--root", 1, *QUICK,
    )
    assert_all_passed(outcome)
    bucketed = outcome.results["grad_sync/mean/float32/24064/in/world/strategy=bucketed/bucket=1024/model=tiny"]
    assert [phase["name"] for phase in bucketed["phases"]] == ["pack", "communicate", "unpack"]
    assert "buffer_sync/mean/float32/128/in/world/strategy=flat/model=tiny" in outcome.results
    assert outcome.report["conclusions"]["patterns"]


def test_random_data_reports_its_error_and_agreement(collbench, backend):
    outcome = collbench.run(
        backend, 3, "--collectives", "all_reduce,reduce,reduce_scatter", "--ops", "all", "--dtypes", "all",
        "--data", "random", "--sizes", "3000", *QUICK,
    )
    assert_all_passed(outcome)
    numerics = outcome.results["all_reduce/sum/float32/3000/out/world/data=random"]["numerics"]
    assert 0 < numerics["max_rel_error"] < 2**-22 and 0 < numerics["error_to_bound"] <= 1
    assert numerics["repeatable"] is True
    assert outcome.results["all_reduce/max/float32/3000/out/world/data=random"]["numerics"]["ranks_agree"] is True


@pytest.mark.parametrize("words", [
    ("--ops", "all", "--dtypes", "all", "--data", "edge"), ("--preset", "bringup", "--groups", "world"),
], ids=["--data", "bringup"])
def test_edge_data_passes_and_finds_the_unsigned_fault_of_mpich_4_0(collbench, backend, words):
    outcome = collbench.run(
        backend, 3 if backend != "mpi" or built_with_open_mpi() else 2, "--collectives", "all_reduce",
        *words, "--sizes", "3000", *QUICK,
        timeout=900,  # bringup's 50 cases of 4 MiB take minutes in a build with sanitizers
    )
    assert sum(result["data"] == "edge" for result in outcome.report["results"]) >= 5 * 10
    if not outcome.report["run"]["libraries"].get("mpi", "").startswith("MPICH 4.0"):
        assert_all_passed(outcome)
        return
    assert outcome.code == 6
    wrong = {(result["op"], result["dtype"]) for result in outcome.report["results"] if result["status"] == "wrong"}
    assert wrong == {(op, dtype) for op in ("min", "max") for dtype in ("uint8", "uint32", "uint64")}


def test_an_expected_bandwidth_does_not_apply_to_the_edge_pass(collbench):
    outcome = collbench.run("mpi", 2, "--edge-pass", "--collectives", "all_reduce", "--sizes", "1K", *QUICK,
                            "--expect-busbw", "all_reduce=1000000")
    assert [finding["case_id"] for finding in outcome.findings("below_expectation")] == ["all_reduce/sum/float32/1024/out/world"]


def test_the_smoke_preset_covers_the_core_on_world_and_subgroups(collbench):
    outcome = collbench.with_report("run", "--preset", "smoke", "--output", "report.md")
    assert_all_passed(outcome)
    assert outcome.report["run"]["world_size"] == 2
    assert values(outcome, "collective") == CORE
    assert len(values(outcome, "op")) == 5 and len(values(outcome, "layout")) == 2
    assert "PASSED" in (collbench.folder / "report.md").read_text().upper().splitlines()[0]


def test_counts_beyond_an_int_are_skipped_on_mpi(collbench):
    outcome = collbench.run("mpi", 1, "--collectives", "broadcast", "--dtypes", "int8", "--sizes", "8,2G",
                            "--check", "off", *QUICK)
    small, large = outcome.report["results"]
    assert (small["status"], large["status"], large["bytes"]) == ("unchecked", "skipped", 2**31)
    assert "elements in one call" in large["reason"] or "memory" in large["reason"]
