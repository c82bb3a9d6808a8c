"""`diagnose` on one machine."""

import itertools
import json
import signal

import pytest
from support.program import environment, eventually, fault_shim, free_port, read_report, require

# Shared memory on a busy machine has no steady speed, and these tests are not about speed.
LENIENT = ("--threshold", "90%")


def diagnose(collbench, backend, ranks, *words, probe_size="500K", **variables):
    require(backend)
    return collbench.with_report(
        "diagnose", "--backend", backend, "--ranks", ranks, "--probe-size", probe_size, *LENIENT, *words,
        env=environment(backend, **variables),
    )


def broken(outcome):
    """The errors that no busy machine can cause."""
    return [error for error in outcome.errors if not error["kind"].startswith("slow_")]


def test_every_stage_runs_on_every_backend(collbench, backend):
    outcome = diagnose(collbench, backend, 6, "--virtual-hosts", 3)
    assert not broken(outcome), outcome.text
    pairs = [pair for pair in outcome.report["pairs"] if not pair["retest"]]
    probes = [pair for pair in pairs if pair["test"] == "probe"]
    assert sorted((pair["from_rank"], pair["to_rank"], pair["rail"]) for pair in probes) == [
        (one, other, one % 2) for one, other in itertools.permutations(range(6), 2)
        if one % 2 == other % 2
    ]
    assert all(pair["status"] == "passed" and pair["bandwidth_gbytes_s"] > 0 for pair in pairs)
    assert all(pair["latency_us"] > 0 and pair["directed"] for pair in probes)
    gpu_pairs = [pair for pair in pairs if pair["test"] == "probe inside a host"]
    assert len(gpu_pairs) == (6 if backend == "nccl" else 0)
    assert len(pairs) - len(probes) - len(gpu_pairs) == 3
    for pair in probes:
        assert pair["at_s"] > 0 and pair["samples_us"]
        assert pair["messages"] > 1 if backend == "nccl" else pair["messages"] == 1
    assert outcome.report["diagnosis"]["path"] == "network"
    # A busy machine can make a host look slow. That is an error, and keeps the host out of the last stage.
    suspects = {host for error in outcome.errors for host in error["hosts"]}
    last_stage = {0: ["world"], 1: ["cleared"], 2: ["cleared"], 3: []}[len(suspects)]
    assert [result["layout"] for result in outcome.report["results"]] == ["node", *last_stage]
    assert outcome.code == (3 if outcome.errors else 0)

    again = collbench("diagnose", "--from", collbench.report_path, "--format", "json")
    assert again.code == outcome.code
    assert json.loads(again.stdout)["diagnosis"] == outcome.report["diagnosis"]


def test_one_host_pairs_its_ranks(collbench):
    outcome = diagnose(collbench, "gloo", 3)
    assert not broken(outcome), outcome.text
    assert {(pair["from_rank"], pair["to_rank"]) for pair in outcome.report["pairs"]} == set(itertools.permutations(range(3), 2))


def test_a_topology_file_places_the_hosts_live_and_in_a_saved_report(collbench):
    hosts = [host["name"] for host in diagnose(collbench, "gloo", 5, "--virtual-hosts", 5).report["hosts"]]
    topology = collbench.folder / "racks.txt"
    topology.write_text("".join(f"{host} leaf{i % 2}\n" for i, host in enumerate(hosts[:4])))
    saved = collbench("diagnose", "--from", collbench.report_path, "--topology", topology, "--format", "json")
    live = diagnose(collbench, "gloo", 5, "--virtual-hosts", 5, "--topology", topology).report
    for report in json.loads(saved.stdout), live:
        assert [one["leaf"] for one in report["topology"]["attachments"]] == ["leaf0", "leaf1", "leaf0", "leaf1", None]
        assert report["topology"]["missing_hosts"] == hosts[4:]
        assert report["diagnosis"]["pairs_tested"] == 10
    assert {pair.get("load", "pairs") for pair in live["pairs"]} == {"pairs", "leaves", "bisection"}
    assert live["diagnosis"]["bisection"]["loaded_latency_us"] > 0

    topology.write_text("SwitchName=leaf0 Nodes=a[1-2]\nSwitchName=leaf1 Nodes=b[1-\n")
    bad = collbench("diagnose", "--ranks", 2, "--topology", topology)
    assert bad.code == 2 and "line 2" in bad.stderr


def test_duration_keeps_probing(collbench):
    outcome = diagnose(collbench, "gloo", 2, "--duration", "2s", probe_size="64K")
    first = [pair for pair in outcome.report["pairs"] if not pair["retest"]]
    assert len({pair["round"] for pair in first}) > 1
    assert outcome.report["run"]["duration_s"] >= 2


def test_an_expectation_fails_a_slow_cluster(collbench):
    # The only other possible error is a slow direction, and 4 KiB takes about as long in both.
    outcome = diagnose(collbench, "gloo", 2, "--expect-busbw", "all_reduce@node=100000", probe_size="4K")
    assert outcome.code == 3
    assert [error["evidence"]["reason"] for error in outcome.errors] == ["below_expected_bandwidth"]


def test_a_signal_leaves_the_verdict_so_far(collbench):
    require("gloo")
    process = collbench.start(
        "diagnose", "--backend", "gloo", "--ranks", 8, "--probe-size", "16M", *LENIENT,
        "--output", collbench.report_path,
    )
    eventually(
        lambda: collbench.report_path.exists() and read_report(collbench.report_path)["pairs"],
        "the first round",
    )
    process.popen.send_signal(signal.SIGTERM)
    assert process.wait().code == 128 + signal.SIGTERM
    assert read_report(collbench.report_path)["diagnosis"]["pairs_tested"] > 0
    assert collbench("diagnose", "--from", collbench.report_path).code != 0


@pytest.mark.parametrize(
    "words, said",
    [
        (("--depth", "quik"), "quick"),
        (("--threshold", "100%"), "from 1% to 90%"),
        (("--probe-size", "0"), "from 1K to 1G"),
        (("--probe-timeout", "3m"), "shorter than --timeout"),
        (("--ranks", "1"), "at least two ranks"),
        (("--expect-busbw", "broadcast=1"), "matches no case"),
        (("--exclude-file", "."), "it is a folder"),
        (("--exclude-file", "a.json", "--output", "./a.json"), "also an input or an output"),
        (("--from", "missing"), "missing"),
        (("--from", ".", "--depth", "full"), "cannot be used with --from"),
    ],
)
def test_bad_input_is_reported_once(collbench, words, said):
    outcome = collbench("diagnose", *words)
    assert outcome.code == 2
    assert outcome.stderr.count("collbench:") == 1 and said in outcome.stderr


def test_an_early_failure_leaves_no_stale_exclude_file_and_a_bad_flag_keeps_it(collbench):
    stale = collbench.folder / "drain.txt"
    stale.write_text("gpu03\n")
    words = ("diagnose", "--backend", "nccl", "--nccl-library", "absent.so", "--exclude-file", stale)
    assert collbench(*words, "--depth", "quik").code == 2
    assert stale.read_text() == "gpu03\n"
    assert collbench(*words).code == 5
    assert stale.read_text() == ""


@pytest.mark.nccl
def test_one_wrong_bit_from_nccl_is_a_corrupt_link(collbench):
    require("nccl")
    # The fault hits one message to one rank, however many retests a busy machine causes.
    fault = {"FAULT": "flipped_bit", "FAULT_MIN_BYTES": 512000, "FAULT_MAX_BYTES": 512000, "FAULT_AFTER": 14, "FAULT_UNTIL": 15}
    job = {"WORLD_SIZE": 4, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    words = ("diagnose", "--nccl-library", fault_shim("nccl"), "--probe-size", "500K", *LENIENT)
    for rank in (1, 2, 3):
        collbench.start(*words, env=environment("nccl", RANK=rank, LOCAL_RANK=rank, **job, **(fault if rank == 3 else {})))
    outcome = collbench.with_report(*words, env=environment("nccl", RANK=0, LOCAL_RANK=0, **job))
    assert outcome.code == 6, outcome.text
    (error,) = broken(outcome)
    assert (error["kind"], error["ranks"][1]) == ("corrupt_link", 3)
    assert outcome.report["diagnosis"]["drain"] == error["hosts"][:1]
    wrong = next(pair for pair in outcome.report["pairs"] if pair["status"] == "wrong")
    assert "1 wrong byte in " in wrong["detail"]


@pytest.mark.nccl
@pytest.mark.parametrize("fault", ["hang", "async_error"])
def test_a_dead_link_on_nccl_is_aborted_and_the_rest_goes_on(collbench, fault):
    outcome = diagnose(
        collbench, "nccl", 4, "--probe-timeout", "1s",
        STANDIN_FAULT=fault, STANDIN_FAULT_DEVICE=1, STANDIN_FAULT_PEER=3, NCCL_COMM_BLOCKING=1,
    )
    assert outcome.code == 4, outcome.text
    assert [(error["kind"], error["ranks"]) for error in broken(outcome)] == [("dead_link", [1, 3])]
    assert outcome.report["diagnosis"]["pairs_tested"] == 6
    assert not collbench.leftovers()


@pytest.mark.nccl
def test_a_rank_that_freezes_in_the_last_stage_reaches_the_exclude_file(collbench):
    # Every probe's message is 4 KiB at most, and the all_reduce across the cluster is 64 KiB.
    outcome = diagnose(
        collbench, "nccl", 3, "--nccl-library", fault_shim("nccl"),
        "--timeout", "3s", "--exclude-file", "drain.txt",
        probe_size="4K", FAULT="stop", FAULT_MIN_BYTES=65536,
    )
    assert outcome.code == 4, outcome.text
    assert outcome.report["diagnosis"]["pairs_tested"] == 3
    host = outcome.report["ranks"][1]["host"]
    assert outcome.report["diagnosis"]["drain"] == [host]
    assert (collbench.folder / "drain.txt").read_text() == f"{host}\n"
