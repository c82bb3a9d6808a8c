"""The shipped program on the stand-in libraries."""

import json

import pytest
from support.program import ONE_CASE, QUICK, STAND_INS, environment, free_port, read_report

MODES = [(), ("--graph",), ("--register",), ("--graph", "--register")]

any_ranks = pytest.mark.parametrize("ranks", [1, 2, 3, 8])
any_mode = pytest.mark.parametrize("mode", MODES, ids=lambda mode: "".join(mode) or "plain")


@pytest.fixture
def run(collbench):
    """Adds `devices(event)` to the outcome: those whose stand-in logged the event."""
    log = collbench.folder / "standin.log"

    def run_on_stand_ins(ranks, *words, **variables):
        log.write_text("")
        outcome = collbench.run("nccl", ranks, *words, variables={"STANDIN_LOG": log, **variables})
        assert "misuse" not in outcome.text, outcome.text
        outcome.devices = lambda event: devices_that_logged(log, event)
        return outcome

    return run_on_stand_ins


def devices_that_logged(log, event):
    lines = (line.split(" ", 1) for line in log.read_text().splitlines())
    return sorted({int(device) for device, logged in lines if logged == event})


def reasons(outcome):
    return {case: result["reason"] for case, result in outcome.results.items()
            if result["status"] != "passed"}


def assert_conforms(outcome, ranks):
    assert outcome.code == 0, outcome.text
    for case, reason in reasons(outcome).items():
        assert ranks == 1 and "/mean/float8" in case and "single rank" in reason, (case, reason)
    assert outcome.devices("context closed") == list(range(ranks))  # when leaks are looked for
    assert all("stand-in" in rank["gpu"] for rank in outcome.report["ranks"])


@any_ranks
@any_mode
def test_every_collective_and_pattern(run, collbench, ranks, mode):
    (collbench.folder / "small.json").write_text('{"a": [50, 3], "bn.running_var": [7], "b": [400]}')
    outcome = run(
        ranks, *mode, "--collectives", "all,training", "--ops", "mean", "--dtypes", "bfloat16",
        "--placement", "both", "--root", ranks - 1, "--sizes", "8,5000", "--model", "small.json",
        "--bucket-sizes", "1K", *QUICK,
    )
    assert_conforms(outcome, ranks)
    assert len({result["collective"] for result in outcome.report["results"]}) == 17
    everyone = list(range(ranks))
    assert outcome.devices("graph made") == (everyone if "--graph" in mode else [])
    assert outcome.devices("buffer registered") == (everyone if "--register" in mode else [])
    assert (collbench.folder / "standin.log").read_text().count("buffer registered") <= ranks, "once for the whole run"


@pytest.mark.parametrize("ranks, mode", [(1, ()), (3, ()), (4, ("--graph", "--span", "64K", "--groups", "world,1+3,halves"))])
def test_a_symmetric_window_has_one_size_and_equal_offsets(run, collbench, ranks, mode):
    (collbench.folder / "small.json").write_text('{"a": [50, 3], "bn.running_var": [7], "b": [400]}')
    outcome = run(
        ranks, "--symmetric", *mode, "--collectives", "all,training", "--placement", "both", "--root", "all",
        "--skew", "ramp,single", "--sizes", "40000", "--model", "small.json", "--bucket-sizes", "1K", *QUICK,
    )
    assert_conforms(outcome, ranks)
    assert outcome.devices("window registered") == list(range(ranks))
    assert all(case.endswith("/registered/symmetric") for case in outcome.results)


def test_a_window_that_cannot_be_allocated_ends_the_run_on_every_rank(run):
    outcome = run(3, "--symmetric", "--collectives", "all_reduce", "--sizes", "2M", *QUICK,
                  STANDIN_FAULT="allocation_failure", STANDIN_FAULT_DEVICE=2)
    assert (outcome.code, [error["ranks"] for error in outcome.errors]) == (5, [[2]]), outcome.text


def test_a_switch_may_lose_the_sign_of_a_sum_of_zeros(run):
    outcome = run(4, "--collectives", "all_reduce", "--dtypes", "all", "--data", "edge", "--sizes", "8K", *QUICK,
                  STANDIN_NVLS=1)
    assert_conforms(outcome, 4)


def test_the_bringup_preset_finds_unsigned_types_that_are_compared_as_signed(run):
    outcome = run(2, "--preset", "bringup", "--groups", "world", *ONE_CASE, STANDIN_SIGNED_MIN_MAX=1)
    assert outcome.code == 6, outcome.text
    wrong = {(result["op"], result["dtype"]) for result in outcome.report["results"] if result["status"] == "wrong"}
    assert wrong == {(op, dtype) for op in ("min", "max") for dtype in ("uint8", "uint32", "uint64")}


@any_ranks
@pytest.mark.parametrize("mode", [MODES[0], MODES[-1]], ids=["plain", "--graph--register"])
def test_every_op_and_type(run, ranks, mode):
    outcome = run(ranks, *mode, "--collectives", "all_reduce,all_gather", "--ops", "all",
                  "--dtypes", "all", "--sizes", "1000", *QUICK)
    assert_conforms(outcome, ranks)
    assert len(outcome.results) == (5 + 1) * 12


@any_ranks
@any_mode
def test_corruption(run, ranks, mode):
    # Only the last calls are spoiled, which are the ones that a graph replays.
    outcome = run(
        ranks, *mode, *ONE_CASE,
        STANDIN_FAULT="corruption", STANDIN_FAULT_DEVICE=ranks - 1, STANDIN_FAULT_AFTER=4,
    )
    assert outcome.code == 6, outcome.text
    [finding] = outcome.errors
    assert finding["evidence"]["reason"] == "bit_flip"
    assert finding["ranks"] == ([ranks - 1] if ranks > 1 else [])


@any_ranks
def test_a_hang_is_reported_and_then_aborted(collbench, ranks):
    def start(index, mode):
        env = environment("nccl", STANDIN_LOG=f"{index}.log", STANDIN_FAULT="hang",
                          STANDIN_FAULT_DEVICE=ranks - 1, STANDIN_FAULT_AFTER=5)
        return collbench.start("run", "--ranks", ranks, *mode, *ONE_CASE, "--timeout", "2s",
                               "--output", f"{index}.json", env=env)

    # Together, as they mostly wait.
    for index, process in enumerate([start(*numbered) for numbered in enumerate(MODES)]):
        outcome = process.wait()
        outcome.report = read_report(collbench.folder / f"{index}.json")
        assert outcome.code == 4 and "misuse" not in outcome.text, outcome.text
        [finding] = outcome.errors
        assert finding["kind"] == "hang" and finding["evidence"]["step"] == finding["case_id"]
        assert finding["case_id"].startswith("all_reduce/sum/float32/4096/out/world")
        assert devices_that_logged(collbench.folder / f"{index}.log", "abort") == list(range(ranks))
    assert not collbench.leftovers()


@any_mode
def test_an_async_error_ends_the_run_without_a_time_out(run, mode):
    outcome = run(3, *mode, *ONE_CASE,
                  STANDIN_FAULT="async_error", STANDIN_FAULT_DEVICE=1, STANDIN_FAULT_AFTER=5)
    assert outcome.code == 4, outcome.text
    evidence = outcome.errors[0]["evidence"]
    assert evidence["reporting_ranks"] == [1] and "an injected network error" in evidence["error"]
    assert outcome.devices("abort") == [0, 1, 2]


@pytest.mark.parametrize("fault, words, line", [
    ("call_error", "FAILED", "Test failure"), ("async_error", "FAILED", "Test failure"), ("hang", "HUNG", "Test timeout"),
])
def test_an_error_is_reported_as_failed_and_only_a_hang_as_hung(run, collbench, fault, words, line):
    outcome = run(2, *ONE_CASE, "--timeout", "2s", STANDIN_FAULT=fault)
    assert outcome.code == 4 and f"\n{words}" in outcome.stdout, outcome.text
    assert [result["status"] for result in outcome.report["results"]] == [words.lower()]
    table = collbench("nccl-tests", "all_reduce_perf", "-b", "1K", "-e", "1K", "-g", 2, "-T", 2,
                      env=environment("nccl", STANDIN_FAULT=fault))
    assert table.code == 4 and line in table.stdout, table.text


def test_an_abort_that_hangs_is_given_up(run, collbench):
    outcome = run(2, *ONE_CASE, STANDIN_FAULT="async_error,abort_hang")
    assert outcome.code == 4, outcome.text
    assert not collbench.leftovers()


@any_mode
def test_a_failed_allocation_skips_its_case_on_every_rank(run, mode):
    outcome = run(3, *mode, "--collectives", "all_reduce,broadcast", "--sizes", "1K,2M", *QUICK,
                  STANDIN_FAULT="allocation_failure", STANDIN_FAULT_DEVICE=2)
    assert outcome.code == 0, outcome.text
    assert [result["status"] for result in outcome.report["results"]] == ["passed", "skipped"] * 2
    assert all("on rank 2" in reason for reason in reasons(outcome).values())
    assert outcome.devices("context closed") == [0, 1, 2]


def test_a_case_runs_without_its_span_when_that_cannot_be_allocated(run):
    outcome = run(2, "--collectives", "all_reduce", "--sizes", "128K", "--span", "4M", "--iters", 20,
                  STANDIN_FAULT="allocation_failure", STANDIN_FAULT_DEVICE=1)
    assert [result["status"] for result in outcome.report["results"]] == ["passed"], outcome.text


def test_each_size_that_cannot_be_allocated_says_how_much_it_needed(run):
    outcome = run(2, "--collectives", "all_reduce", "--sizes", "1M,2M", *QUICK, STANDIN_FAULT="allocation_failure")
    assert [reason.split()[3][0] for reason in reasons(outcome).values()] == ["3", "6"]


def test_what_does_not_fit_the_gpu_is_skipped(run):
    outcome = run(2, "--collectives", "all_reduce", "--sizes", "1K,1G", *QUICK)
    [reason] = reasons(outcome).values()
    assert "smallest GPU" in reason


@pytest.mark.parametrize("variables, reason", [
    ({"STANDIN_COMPUTE_CAPABILITY": 8}, "compute capability 9.0"),
    ({"STANDIN_NCCL_VERSION": 21805}, "needs NCCL 2.24"),
])
def test_float8_is_gathered_where_it_cannot_be_reduced(run, variables, reason):
    outcome = run(2, "--collectives", "all_reduce,all_gather", "--dtypes", "float8_e5m2",
                  "--sizes", "1K", *QUICK, **variables)
    assert [result["status"] for result in outcome.report["results"]] == ["skipped", "passed"]
    assert reason in outcome.report["results"][0]["reason"]


def test_communicators_made_non_blocking_by_a_variable_still_work(run):
    outcome = run(3, "--collectives", "all", "--groups", "world,2+0", "--sizes", "1K", *QUICK,
                  NCCL_COMM_BLOCKING=0)
    assert outcome.code == 0 and not reasons(outcome), outcome.text


def test_the_interface_is_passed_on_and_the_log_stays_off_standard_output(run):
    outcome = run(2, *ONE_CASE, "--interface", "lo", "--format", "json", NCCL_DEBUG="INFO")
    assert json.loads(outcome.stdout)["status"] == "passed"
    assert "NCCL version" in outcome.stderr
    assert outcome.devices("interface =lo") == [0, 1]


def test_the_default_is_one_rank_per_gpu_and_fewer_are_warned_of(run, collbench):
    outcome = collbench.with_report("run", *ONE_CASE, env=environment("nccl", STANDIN_DEVICES=3))
    assert [rank["pci_address"] for rank in outcome.report["ranks"]] == [
        "0000:a0:00.0", "0000:a1:00.0", "0000:a2:00.0"]
    assert not outcome.findings("unused_gpus")
    assert run(2, *ONE_CASE).findings("unused_gpus")[0]["evidence"] == {
        "reason": "gpus_unused", "tested_gpus": 2, "visible_gpus": 8}


@pytest.mark.parametrize("variable, values, code, words", [
    ("CUDA_VISIBLE_DEVICES", ("5", "3"), 0, "PASSED"),  # as srun --gpus-per-task=1 shows them
    ("CUDA_VISIBLE_DEVICES", ("5", "5"), 5, "use the same GPU"),
    ("STANDIN_NCCL_VERSION", ("22809", "22105"), 5, "nccl 2.21.5, but it is nccl 2.28.9 on rank 0"),
    ("STANDIN_DRIVER_VERSION", ("13000", "11080"), 5, "too old"),
])
def test_ranks_that_differ(collbench, variable, values, code, words):
    job = {"WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    processes = [
        collbench.start("run", "--backend", "nccl", *ONE_CASE, env=environment(
            "nccl", RANK=rank, LOCAL_RANK=rank, **job, **{variable: value}))
        for rank, value in enumerate(values)
    ]
    outcomes = [process.wait() for process in processes]
    assert [outcome.code for outcome in outcomes] == [code, code], outcomes[0].text
    assert words in " ".join(outcomes[0].text.split())


@pytest.mark.parametrize("variables, flags, words", [
    ({"STANDIN_DRIVER_VERSION": 11080}, (), "driver is too old: it supports CUDA 11.8"),
    ({"STANDIN_DEVICES": 0}, (), "no GPU is visible to the NVIDIA driver"),
    ({"CUDA_VISIBLE_DEVICES": 9}, (), "CUDA_VISIBLE_DEVICES='9'"),
    ({"STANDIN_INIT_ERROR": 802}, (), "start nvidia-fabricmanager"),
    ({"STANDIN_INIT_ERROR": 803}, (), "have different versions"),
    ({"STANDIN_NCCL_VERSION": 2708}, (), "NCCL 2.7.8"),
    ({}, ("--nccl-library", "missing/libnccl.so.2"), "cannot be loaded (missing/libnccl.so.2"),
    ({}, ("--nccl-library", STAND_INS / "libcuda.so.1"), "is not an NCCL library"),
])
def test_run_and_info_say_what_is_missing(assert_cannot_run, variables, flags, words):
    assert_cannot_run(environment("nccl", **variables), words, *flags)


def test_a_gpu_host_with_a_broken_nccl_does_not_fall_back_to_the_cpu(collbench):
    outcome = collbench("run", *ONE_CASE, env=environment("nccl", STANDIN_NCCL_VERSION=21700))
    assert outcome.code == 5 and "2.17.0" in outcome.text


def test_registering_needs_nccl_2_19(run):
    outcome = run(2, *ONE_CASE, "--register", STANDIN_NCCL_VERSION=21805)
    assert outcome.code == 5 and "cannot register" in outcome.errors[0]["message"]


def test_a_symmetric_window_needs_nccl_2_27(run):
    outcome = run(2, *ONE_CASE, "--symmetric", STANDIN_NCCL_VERSION=22605)
    assert outcome.code == 5 and "no symmetric windows" in outcome.errors[0]["message"]


def test_the_library_may_be_named_by_its_folder_or_in_the_working_one(collbench, nccl_info):
    (collbench.folder / "mine.so").symlink_to(STAND_INS / "libnccl.so.2")
    for name in (STAND_INS, "mine.so"):
        assert nccl_info(environment("nccl"), "--nccl-library", name)["available"]
