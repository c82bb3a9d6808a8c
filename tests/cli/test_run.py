"""`run` and `info` as a user meets them: outputs, skips, gates and a faulty host."""

import json
import os
import re

import pytest
from support.program import ONE_CASE, QUICK, assert_refused, built_with_open_mpi, environment, read_report, require


def test_json_on_standard_output_stands_alone_and_holds_no_secret(collbench):
    env = environment(NCCL_ALGO="Ring", NCCL_API_TOKEN="hunter2", UNRELATED="hunter2")
    outcome = collbench("run", *ONE_CASE, "--format", "json", "--output", "new/folder/report.json", env=env)
    assert json.loads(outcome.stdout) == read_report(collbench.folder / "new/folder/report.json")
    assert json.loads(outcome.stdout)["run"]["variables"]["NCCL_ALGO"] == "Ring"
    assert "hunter2" not in outcome.text


def test_what_does_not_fit_is_skipped_and_an_empty_run_fails(collbench):
    words = ("run", "--collectives", "all_reduce", *QUICK)
    outcome = collbench.with_report(*words, "--sizes", "8,100T")
    assert outcome.code == 0
    assert "memory" in outcome.results[f"all_reduce/sum/float32/{100 * 2**40}/out/world"]["reason"]
    assert collbench(*words, "--sizes", "8,100T", "--fail-on", "skipped").code == 5
    nothing = collbench.with_report(*words, "--sizes", "100T")
    assert (nothing.code, nothing.report["status"]) == (5, "failed")


def test_an_object_over_16_mib_is_skipped(collbench):
    outcome = collbench.with_report("run", "--collectives", "object_gather", "--sizes", "1K,8G", *QUICK)
    assert "supports sizes up to 16 MiB" in outcome.results[f"all_gather_object/{2**33}/world"]["reason"]


@pytest.mark.nccl
def test_a_driver_that_hangs_gives_a_waiting_message_and_then_a_timeout(collbench):
    require("nccl")
    os.mkfifo(collbench.folder / "libnccl.so.2")  # opening it never returns
    outcome = collbench("run", "--nccl-library", "./libnccl.so.2", "--timeout", "1s", "--start-timeout", "1s",
                        env=environment("nccl"))
    assert outcome.code == 4
    assert "waiting for the drivers" in outcome.stderr and "did not respond within 1 s" in outcome.stderr


@pytest.mark.parametrize("variables", [{"WORLD_SIZE": 2}, {"OMPI_MCA_plm": "none-such"}], ids=str)
def test_a_failed_start_replaces_an_earlier_passing_report(collbench, variables):
    if "OMPI_MCA_plm" in variables and not built_with_open_mpi():
        pytest.skip("this build has no Open MPI")
    assert collbench.with_report("run", *ONE_CASE).code == 0
    assert collbench("run", *ONE_CASE, "--output", "report.json", env=environment(**variables)).code == 5
    assert collbench("report", "--gate", "report.json").code == 5


def test_groups_of_one_rank_prove_nothing_and_say_so(collbench):
    assert collbench("run", *ONE_CASE, "--groups", "rail", "--fail-on", "warning").code == 5
    (note,) = collbench.with_report("run", *ONE_CASE, "--groups", "world,rail").findings("limited")
    assert note["severity"] == "note"


def test_a_soak_with_nothing_to_measure_ends_at_once(collbench):
    assert collbench("run", *ONE_CASE, "--dtypes", "float8_e4m3", "--duration", "8h").code == 5


def test_a_reader_that_pauses_is_no_hang(collbench):
    require("gloo")
    pager = ("bash", "-o", "pipefail", "-c", '"$@" | (sleep 5; cat)', "bash")
    outcome = collbench("run", "--backend", "gloo", "--collectives", "all_reduce", "--sizes", "4:400:+4", *QUICK,
                        "--format", "json", "--timeout", "2s", launcher=pager)
    assert outcome.code == 0, outcome.stderr
    assert len(json.loads(outcome.stdout)["results"]) == 100


def test_a_rendezvous_file_never_replaces_other_data(collbench):
    require("gloo")
    (collbench.folder / "notes").write_text("precious")
    assert_refused(collbench("run", "--backend", "gloo", "--rendezvous", "file:notes"), "already has other contents")
    assert (collbench.folder / "notes").read_text() == "precious"


def test_an_expected_bandwidth_is_a_gate(collbench):
    assert collbench("run", *ONE_CASE, "--expect-busbw", "AllReduce@all=0.0000001").code == 0
    slow = collbench.with_report("run", *ONE_CASE, "--expect-busbw", "all_reduce@world=100000")
    assert (slow.code, slow.report["status"], slow.errors[0]["kind"]) == (3, "slow", "below_expectation")


def test_a_world_of_one_rank_fails_only_on_warnings(collbench):
    alone = ("run", *ONE_CASE, "--ranks", 1)
    assert collbench(*alone).code == 0
    assert collbench(*alone, "--fail-on", "warning").code == 5


def test_more_ranks_than_cpus_is_a_warning(collbench):
    one_cpu = ("taskset", "-c", min(os.sched_getaffinity(0)))
    outcome = collbench.with_report("run", *ONE_CASE, launcher=one_cpu)
    assert outcome.code == 0
    assert outcome.findings("oversubscribed")[0]["severity"] == "warning"


def test_a_full_disk_is_an_error_that_leaves_the_last_good_file(collbench):
    outcome = collbench.with_report(
        "run", "--backend", "gloo", "--collectives", "all_reduce", "--sizes", "4:2K:+4", "--quiet", *QUICK,
        launcher=("prlimit", "--fsize=20000"),
    )
    assert outcome.code == 5
    assert "cannot write" in outcome.stderr
    assert outcome.report["status"] == "incomplete"
    assert not list(collbench.folder.glob(".collbench-*"))


def test_standard_output_on_a_full_disk_is_an_error(collbench, cpu_backend):
    to_full_disk = ("bash", "-c", '"$@" >/dev/full', "bash")
    outcome = collbench.with_report("run", "--backend", cpu_backend, *ONE_CASE, "--format", "json", launcher=to_full_disk)
    assert outcome.code == outcome.report["exit_code"] == 5
    assert outcome.stderr.count("cannot write to standard output") == 1


def test_a_reader_that_leaves_early_does_not_fail_the_run(collbench, cpu_backend):
    to_head = ("bash", "-c", 'set -o pipefail; "$@" 2>&1 | head -1', "bash")
    outcome = collbench.with_report("run", "--backend", cpu_backend, *ONE_CASE, "--duration", "1s", launcher=to_head)
    assert (outcome.code, outcome.report["status"]) == (0, "passed")


def test_gloo_takes_a_list_of_interfaces(collbench):
    outcome = collbench.run("gloo", 2, *ONE_CASE, variables={"GLOO_SOCKET_IFNAME": "lo,lo"})
    assert outcome.code == 0, outcome.text


def test_a_duration_repeats_the_plan_into_one_row_per_case(collbench):
    outcome = collbench.with_report("run", "--preset", "soak", "--duration", "1s", *ONE_CASE, "--dtypes", "float32")
    (result,) = outcome.report["results"]
    passes = outcome.report["run"]["passes"]
    assert outcome.code == 0 and passes > 1
    assert (result["samples"], result["checked_calls"]) == (2 * passes, 4 * passes)
    assert f"repeated in {passes} passes" in outcome.stdout


def test_the_reason_for_mpi_agrees_with_the_launcher_that_the_report_names(collbench):
    run = collbench.with_report("run", *ONE_CASE).report["run"]
    if run["backend"] != "mpi":
        pytest.skip("MPI is not the default here")
    assert run["backend_reason"].endswith("MPI's launcher is installed")


def test_info_and_help(collbench):
    assert "Examples:" in collbench("--help").stdout
    assert collbench("help", "report").stdout == collbench("report", "--help").stdout
    assert re.search(r"nccl +not available", collbench("info").stdout)
    assert_refused(collbench("rnu"), "Did you mean 'run'?")
