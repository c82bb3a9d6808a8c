"""What is learnt from NCCL, on the stand-ins: its transports, its errors and the limits that it reached."""

import re
import socket

import pytest
from support.program import ONE_CASE, environment, installed, needs_root, read_report

# As in a pod: the port has a state, and no counters.
RDMA_PORT = "mount -t tmpfs none /sys/class && p=/sys/class/infiniband/mlx5_0/ports/1 && mkdir -p $p && echo '4: ACTIVE' >$p/state"


def after_mounting(script):
    return (installed("unshare"), "--mount", "sh", "-c", script + ' && exec "$@"', "sh")


def small_shm(size):
    return after_mounting(f"mount -t tmpfs -o size={size} none /dev/shm")


def low_memlock():
    return (installed("setpriv"), "--bounding-set=-ipc_lock", "prlimit", "--memlock=65536")


def on_two_hosts(collbench, *words, launcher=(), only_first=None, **variables):
    """Rank 0's outcome."""
    processes = [
        collbench.start(
            *(words or ("run", *ONE_CASE)), "--backend", "nccl", "--host-name", f"node{rank}",
            "--rendezvous", "file:meet", "--interface", "lo", "--output", "report.json", launcher=launcher,
            env=environment("nccl", RANK=rank, WORLD_SIZE=2, NCCL_HOSTID=rank, CUDA_VISIBLE_DEVICES=rank,
                            **(variables | (only_first if only_first and rank == 0 else {}))))
        for rank in range(2)
    ]
    outcome, _ = [process.wait() for process in processes]
    outcome.report = read_report(collbench.report_path)
    return outcome


def reasons(outcome, kind):
    return [(finding["evidence"]["reason"], finding["severity"]) for finding in outcome.findings(kind)]


def used(host):
    return {name: value for name, value in host["transport"].items() if value}


@pytest.mark.parametrize("variables, transport, words", [
    ({}, {"peer_to_peer": True}, "peer-to-peer"),
    ({"NCCL_P2P_DISABLE": 1}, {"shared_memory": True}, "shared memory"),
    ({"STANDIN_NVLS": 1, "NCCL_DEBUG": "WARN"}, {"peer_to_peer": True, "nvls": True}, "peer-to-peer and NVLS"),
])
def test_the_report_has_the_transport(collbench, variables, transport, words):
    outcome = collbench.run("nccl", 2, *ONE_CASE, variables=variables)
    assert used(outcome.report["hosts"][0]) == transport
    assert f"Transport: {words}\n" in outcome.stdout
    assert f"Transport: {words}\n" in collbench("report", collbench.report_path).stdout
    assert outcome.report["run"]["variables"].get("NCCL_DEBUG") == variables.get("NCCL_DEBUG")


@needs_root
@pytest.mark.parametrize("variables, transport, findings", [
    ({}, {"networks": ["Socket"], "network_connections": 2, "sockets": True}, ["rdma_unused"]),
    ({"STANDIN_NETWORK": "IB/0/GDRDMA"}, {"networks": ["IB"], "network_connections": 2, "gpu_direct_connections": 2}, []),
    ({"STANDIN_MNNVL": 1}, {"peer_to_peer": True, "multi_node_nvlink": True}, []),
    ({"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "COLL"}, {}, ["transport_unknown"]),
])
def test_between_hosts_with_rdma_only_sockets_are_a_fallback(collbench, variables, transport, findings):
    outcome = on_two_hosts(collbench, launcher=after_mounting(RDMA_PORT), **variables)
    assert outcome.code == 0, outcome.text
    assert [used(host) for host in outcome.report["hosts"]] == [transport] * 2
    assert [reason for reason, _ in reasons(outcome, "transport_fallback") + reasons(outcome, "limited")] == findings


@needs_root
def test_sockets_between_hosts_without_rdma_are_no_fallback(collbench):
    outcome = on_two_hosts(collbench, launcher=after_mounting("mount -t tmpfs none /sys/class"))
    assert outcome.report["hosts"][0]["transport"]["sockets"] and not outcome.findings("transport_fallback")


def test_a_variable_that_reached_only_one_host_is_warned_of(collbench):
    outcome = on_two_hosts(collbench, only_first={"NCCL_IB_HCA": "mlx5", "NCCL_DEBUG": "VERSION"})
    [finding] = outcome.findings("host_difference")
    assert (outcome.code, finding["evidence"]["variable"], finding["hosts"]) == (0, "NCCL_IB_HCA", ["node1"])


@pytest.mark.parametrize("fault, detail, verdict", [("call_error", "an injected error", "FAILED"), ("hang", "in time", "HUNG")])
def test_a_probe_gives_the_error_of_one_end_and_not_the_timeout_of_the_other(collbench, fault, detail, verdict):
    outcome = on_two_hosts(collbench, "diagnose", "--probe-size", "4K", "--probe-timeout", "1s",
                           STANDIN_FAULT=fault, STANDIN_FAULT_DEVICE=1,
                           only_first={"STANDIN_FAULT": "hang", "STANDIN_FAULT_DEVICE": 0})
    assert outcome.code == 4 and f"\n{verdict}" in outcome.stdout, outcome.text
    assert {(detail in pair["detail"], pair["timed_out"]) for pair in outcome.report["pairs"]} == {(True, fault == "hang")}


@pytest.mark.parametrize("level, kinds", [
    (None, set()), ("version", {"version"}), ("WARN", {"version", "warning"}),
    ("INFO", {"version", "warning", "information", "its second line"}),
])
def test_the_user_gets_the_lines_of_their_level(collbench, level, kinds):
    variables = {"STANDIN_FAULT": "call_error"} | ({"NCCL_DEBUG": level} if level else {})
    outcome = collbench.run("nccl", 2, *ONE_CASE, variables=variables)
    marks = {"version": "NCCL version", "warning": "NCCL WARN", "information": "NCCL INFO", "its second line": "LL128"}
    assert {kind for kind, mark in marks.items() if mark in outcome.stderr} == kinds
    assert not any(mark in outcome.stdout for mark in marks.values())


def test_the_version_is_printed_once_as_by_nccl(collbench):
    assert collbench.run("nccl", 4, *ONE_CASE, variables={"NCCL_DEBUG": "WARN"}).stderr.count("NCCL version") == 1


def test_the_users_file_and_subsystems_are_kept_even_from_a_conf_file(collbench):
    (collbench.folder / "my.conf").write_text("NCCL_DEBUG=INFO\nNCCL_DEBUG_FILE=nccl.%h.%p.%%.log\n")
    outcome = collbench.run("nccl", 2, *ONE_CASE, variables={"NCCL_CONF_FILE": "my.conf", "NCCL_DEBUG_SUBSYS": "P2P"})
    assert "NCCL INFO" not in outcome.text and used(outcome.report["hosts"][0]) == {}
    logs = list(collbench.folder.glob("nccl.*.log"))
    assert len(logs) == 2
    for log in logs:
        assert re.fullmatch(rf"nccl\.{socket.gethostname().split('.')[0]}\.\d+\.%\.log", log.name)
        assert "via P2P" in log.read_text() and "Using network" not in log.read_text()


@needs_root
@pytest.mark.parametrize("size, findings", [
    ("1g", []), ("64m", [("limit_under_advice", "warning")]), ("64k", [("low_limit", "warning")]),
])
def test_a_small_dev_shm_is_warned_of_before_the_first_case(collbench, size, findings):
    outcome = collbench.with_report("run", *ONE_CASE, "--ranks", 2, env=environment("nccl"), launcher=small_shm(size))
    assert (outcome.code, reasons(outcome, "environment")) == (0, findings), outcome.text
    assert ("warning: the size of /dev/shm" in outcome.stderr) == bool(findings), outcome.text


@needs_root
@pytest.mark.parametrize("ports, warnings", [(RDMA_PORT, 1), ("mount -t tmpfs none /sys/class", 0)], ids=["rdma", "none"])
def test_a_low_memlock_limit_is_warned_of_where_there_is_rdma(collbench, ports, warnings):
    outcome = on_two_hosts(collbench, launcher=(*after_mounting(ports), *low_memlock()))
    assert outcome.code == 0, outcome.text
    assert sum("ulimit -l" in finding["evidence"]["limit"] for finding in outcome.findings("environment")) == warnings


@needs_root
@pytest.mark.parametrize("command", [("run", *ONE_CASE), ("diagnose", "--probe-size", "4K", "--exclude-file", "drain")],
                         ids=["run", "diagnose"])
@pytest.mark.parametrize("fault, limit", [("shm_full", "/dev/shm (64 MiB)"), ("pinning_fails", "(ulimit -l) is 64 KiB")])
def test_a_limit_that_nccl_reaches_is_named_and_drains_nobody(collbench, command, fault, limit):
    outcome = on_two_hosts(collbench, *command, launcher=(*small_shm("64m"), *low_memlock()),
                           STANDIN_FAULT=fault, STANDIN_FAULT_DEVICE=1)
    [error] = outcome.errors
    assert (outcome.code, error["evidence"]["reason"], error["hosts"]) == (5, "limit_reached", []), outcome.text
    assert limit in error["message"] and error["evidence"]["reporting_hosts"] == ["node1"]
    if command[0] == "diagnose":
        assert (collbench.folder / "drain").read_text() == ""


@needs_root
def test_a_limit_that_was_not_reached_is_not_blamed_for_a_fault(collbench):
    outcome = on_two_hosts(collbench, launcher=(*small_shm("64m"), *after_mounting(RDMA_PORT), *low_memlock()),
                           STANDIN_FAULT="async_error")
    assert (outcome.code, reasons(outcome, "environment")) == (4, [("limit_under_advice", "warning")] * 2), outcome.text


@needs_root
def test_a_dev_shm_that_was_just_enough_is_not_blamed_for_a_hang(collbench):
    nearly_full = after_mounting("mount -t tmpfs -o size=64m none /dev/shm && fallocate -l 60m /dev/shm/taken")
    outcome = collbench.with_report("run", *ONE_CASE, "--ranks", 2, "--timeout", "2s",
                                    env=environment("nccl", STANDIN_FAULT="hang"), launcher=nearly_full)
    assert outcome.code == 4, outcome.text


@needs_root
def test_a_small_dev_shm_is_not_blamed_for_a_dead_driver(collbench):
    outcome = on_two_hosts(collbench, "diagnose", "--probe-size", "4K", launcher=small_shm("64m"),
                           only_first={"STANDIN_INIT_ERROR": 802})
    assert (outcome.code, outcome.report["diagnosis"]["drain"]) == (5, ["node0"]), outcome.text
