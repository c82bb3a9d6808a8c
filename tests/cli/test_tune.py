"""`tune`: on MPI, and on the NCCL stand-ins, whose algorithms can be made fast, wrong or hung."""

import shlex

import pytest
from support.program import QUICK, assert_refused, built_with_open_mpi, environment, fault_shim, require

ALL_REDUCE = ("--collectives", "all_reduce", "--sizes", "4K,16K")


def tune(collbench, backend, ranks, *words, **variables):
    require(backend)
    return collbench.with_report(
        "tune", "--backend", backend, "--ranks", ranks, *words, env=environment(backend, **variables), timeout=300)


def candidates(outcome, index=0):
    return {one["algorithm"]: one for one in outcome.report["tuning"]["cases"][index]["candidates"]}


def require_open_mpi():
    if not built_with_open_mpi():
        pytest.skip("needs a build with Open MPI")


def test_gloo_has_nothing_to_tune(collbench):
    assert_refused(collbench("tune", "--backend", "gloo"), "nothing to tune")


@pytest.mark.parametrize("words, cause", [
    ("--check off", "must check an algorithm's results"),
    ("--duration 1h", "Remove --duration"),
    ("--write run.json --output run.json", "also an input or an output"),
    ("--exclude-algorithms rnig", "no 'rnig'"),
    ("--expect-busbw gather=1", "matches no case"),
])
def test_bad_input_is_refused(collbench, words, cause):
    require("mpi")
    assert_refused(collbench("tune", "--backend", "mpi", *words.split()), cause)


def test_mpi_tries_every_collective_and_skips_what_it_refuses(collbench):
    outcome = tune(collbench, "mpi", 3, "--collectives", "all", "--sizes", "1K", "--threshold", "99%", *QUICK)
    assert outcome.code == 0, outcome.text
    cases = outcome.report["tuning"]["cases"]
    assert len(cases) == 9
    assert all(sum(one["time_us"] is not None for one in case["candidates"]) >= 3 for case in cases)
    gathers = candidates(outcome, [case["collective"] for case in cases].index("all_gather"))
    refused = gathers["two_proc" if built_with_open_mpi() else "recursive_doubling"]
    assert refused["status"] == "skipped" and "MPI_Allgather failed" in refused["reason"]
    assert gathers["ring"]["time_us"] > 0


def test_wrong_data_on_mpi_names_the_algorithm(collbench):
    # The default makes the first four calls, and the next algorithm the four after those.
    fault = {"FAULT": "flipped_bit", "FAULT_MIN_BYTES": 4096, "FAULT_AFTER": 4, "FAULT_UNTIL": 8}
    outcome = tune(collbench, "mpi", 2, *ALL_REDUCE, *QUICK, LD_PRELOAD=fault_shim("mpi"), **fault)
    name = list(candidates(outcome))[1]
    assert outcome.code == 6 and [error["evidence"]["algorithm"] for error in outcome.errors] == [name]
    assert [candidates(outcome, index)[name]["status"] for index in (0, 1)] == ["wrong", "skipped"]


def test_open_mpi_settings_that_would_spoil_it_are_named(collbench, tmp_path):
    require_open_mpi()
    (tmp_path / "old.conf").write_text("0\n")
    with_rules = tune(collbench, "mpi", 2, *ALL_REDUCE, OMPI_MCA_coll_tuned_dynamic_rules_filename="old.conf")
    assert with_rules.code == 5 and "old.conf" in with_rules.errors[0]["message"]
    with_han = tune(collbench, "mpi", 2, "--collectives", "barrier", *QUICK, OMPI_MCA_coll_han_priority=35)
    assert ["han"] in [one["evidence"].get("components") for one in with_han.findings("limited")]


def test_open_mpi_applies_the_rules_to_what_was_measured_alone(collbench, tmp_path):
    require_open_mpi()
    others = "basic_linear,nonoverlapping,recursive_doubling,rabenseifner,segmented_ring"
    slow_default = {"LD_PRELOAD": fault_shim("mpi"), "FAULT": "delay", "FAULT_ONLY_FIRST_COMMUNICATOR": 1}
    tuned = tune(collbench, "mpi", 2, *ALL_REDUCE, *QUICK, "--exclude-algorithms", others, "--write", "my rules",
                 **slow_default)
    rules = tmp_path / "my rules"
    numbers = [number for line in rules.read_text().splitlines() for number in line.partition("#")[0].split()]
    assert " ".join(numbers) == "1 2 3 1 1 0 0 0 0 2 3 0 0 0 0 4096 4 4 0 16385 0 0 0 3 1 0 0 0 0", tuned.text

    flags = shlex.split(tuned.report["tuning"]["flags"])
    assert flags[0::3] == ["--mca", "--mca"]
    variables = {f"OMPI_MCA_{name}": value for name, value in zip(flags[1::3], flags[2::3])}

    def exit_code(ranks, sizes):
        return collbench.run("mpi", ranks, "--collectives", "all_reduce", "--sizes", sizes, *QUICK, variables=variables).code

    assert exit_code(2, "8K") == 0
    # With an algorithm that does not exist, a call fails wherever the rule applies.
    rules.write_text(rules.read_text().replace("4096 4 ", "4096 99 "))
    assert [exit_code(2, "4092,16388"), exit_code(3, "8K"), exit_code(2, "4K"), exit_code(2, "16K")] == [0, 0, 4, 4]


@pytest.mark.nccl
@pytest.mark.parametrize("flags", [(), ("--graph",)])
def test_nccl_prints_the_settings_and_never_forces_ll128(collbench, tmp_path, flags):
    outcome = tune(collbench, "nccl", 2, *ALL_REDUCE, *QUICK, *flags, "--write", "rules", "--output", "page.html",
                   "--exclude-algorithms", "Tree,Ring/LL,Ring/Simple",
                   STANDIN_FAST_ALGORITHM="nvls", STANDIN_NCCL_VERSION=22809, NCCL_PROTO="LL128")
    assert outcome.code == 0, outcome.text
    assert [(rule["min_bytes"], rule["max_bytes"], rule["settings"]) for rule in outcome.report["tuning"]["rules"]] == [
        (4096, 16384, {"NCCL_ALGO": "allreduce:NVLS", "NCCL_PROTO": "allreduce:^LL128"})]
    assert "NCCL_ALGO=allreduce:NVLS" in outcome.stdout and "Confirmed speed-up" in (tmp_path / "page.html").read_text()
    assert "corrupt" in candidates(outcome)["Ring/LL128"]["reason"]
    assert "does not support this algorithm" in candidates(outcome)["CollNetChain"]["reason"]
    assert "only Open MPI" in outcome.stdout and not (tmp_path / "rules").exists()


@pytest.mark.nccl
def test_an_old_nccl_skips_nvls_and_gets_settings_without_a_collective_prefix(collbench):
    outcome = tune(collbench, "nccl", 2, *ALL_REDUCE, *QUICK, STANDIN_NCCL_VERSION=22105)
    assert candidates(outcome)["NVLS"]["status"] == "skipped"
    assert candidates(outcome)["Tree/LL"]["settings"] == {"NCCL_ALGO": "Tree", "NCCL_PROTO": "LL"}


@pytest.mark.nccl
def test_a_fast_wrong_algorithm_is_a_finding(collbench):
    outcome = tune(collbench, "nccl", 2, *ALL_REDUCE, *QUICK, STANDIN_WRONG_ALGORITHM="tree")
    assert outcome.code == 6 and "with the algorithm Tree" in outcome.errors[0]["message"]
    assert not [case for case in outcome.report["tuning"]["cases"] if "Tree" in (case["recommended"] or "")]


@pytest.mark.nccl
def test_a_hung_algorithm_is_named_and_the_rest_is_kept(collbench):
    plan = ("--collectives", "broadcast,all_reduce", "--sizes", "4K", *QUICK, "--timeout", "3s")
    outcome = tune(collbench, "nccl", 2, *plan, STANDIN_HUNG_ALGORITHM="tree")
    assert outcome.code == 4 and outcome.errors[0]["evidence"]["algorithm"] == "Tree"
    assert candidates(outcome, 0)["Ring"]["time_us"] > 0 and candidates(outcome, 1)["Tree"]["status"] == "hung"
    assert "--exclude-algorithms Tree" in outcome.stdout
    assert tune(collbench, "nccl", 2, *plan, "--exclude-algorithms", "Tree", STANDIN_HUNG_ALGORITHM="tree").code == 0
