"""Ranks that meet through plain variables, and ranks that do not make one job."""

import socket
from pathlib import Path

import pytest
from support.program import environment, eventually, free_port, read_report, require
from support.ranks import SMALL, BareJob


@pytest.fixture
def job(collbench):
    require("gloo")
    return BareJob(collbench, 3, *SMALL)


def codes(processes):
    return [process.wait().code for process in processes]


def test_ranks_join_in_any_order_and_other_connections_are_ignored(collbench, job):
    ranks = [job.start(2, COLLBENCH_JOB_ID="ours", LOCAL_RANK=0)]  # a host's first rank says when it waits
    eventually(lambda: "rank 2 is waiting for" in ranks[0].output()[1], "rank 2 to start waiting")
    ranks.append(job.start(0, COLLBENCH_JOB_ID="ours"))

    def connect():
        try:
            return socket.create_connection(("127.0.0.1", job.port))
        except ConnectionRefusedError:
            return None

    # The first connection sends nothing, and the second sends garbage.
    with eventually(connect, "rank 0's port"), connect() as garbage:
        garbage.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        other_job = job.start(1, "--start-timeout", "1s", "--output", "other.json", COLLBENCH_JOB_ID="theirs")
        assert other_job.wait().code == 4
        listening = f"0100007F:{job.port:04X} 00000000:0000 0A"
        assert listening in Path("/proc/net/tcp").read_text(), "it must listen on loopback alone"
        ranks.append(job.start(1, COLLBENCH_JOB_ID="ours"))
        assert codes(ranks) == [0, 0, 0]
    assert [rank["host"] for rank in read_report(collbench.report_path)["ranks"]] == ["host0", "host1", "host2"]


def test_a_rendezvous_file_and_ranks_per_host(collbench):
    require("gloo")
    (collbench.folder / "meet").write_text(f"collbench stale {free_port()} 127.0.0.1\n")
    job = BareJob(collbench, 2, *SMALL, "--rendezvous", "file:meet", "--interface", "lo", "--ranks-per-host", 2)
    assert codes([job.start(1), job.start(0)]) == [0, 0]
    assert [rank["host"] for rank in read_report(collbench.report_path)["ranks"]] == ["host0"] * 2 + ["host1"] * 2
    assert not (collbench.folder / "meet").exists()


def test_hosts_may_start_different_numbers_of_ranks(collbench):
    require("gloo")
    job = BareJob(collbench, 2, *SMALL)
    assert codes([job.start(host, "--ranks-per-host", host + 1, COLLBENCH_JOB_ID="a b") for host in (0, 1)]) == [0, 0]
    assert [rank["host"] for rank in read_report(collbench.report_path)["ranks"]] == ["host0", "host1", "host1"]


def test_a_pytorchjob_counts_processes_in_its_world_size_and_pods_in_its_rank(collbench):
    require("gloo")
    job = BareJob(collbench, 4, *SMALL, "--ranks-per-host", 2)
    assert codes([job.start(pod, PET_NNODES=2, PET_NPROC_PER_NODE=2, PET_NODE_RANK=pod) for pod in (0, 1)]) == [0, 0]
    run = read_report(collbench.report_path)["run"]
    assert (run["launcher"], run["world_size"]) == ("Kubeflow", 4)


def test_deepspeed_puts_its_flag_first(collbench):
    require("gloo")
    shared = {"WORLD_SIZE": 2, "LOCAL_SIZE": 2, "CROSS_SIZE": 1, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    ranks = [collbench.start(f"--local_rank={rank}", "run", *SMALL, "--output", collbench.report_path,
                             env=environment(RANK=rank, LOCAL_RANK=rank, **shared)) for rank in (0, 1)]
    assert codes(ranks) == [0, 0]
    assert read_report(collbench.report_path)["run"]["launcher"] == "deepspeed"


@pytest.mark.parametrize("rank, words, variables, evidence", [
    (1, (), {}, {"reason": "rank_repeated"}),
    (0, (), {}, {"reason": "rank_repeated"}),
    (2, (), {"WORLD_SIZE": 4}, {"reason": "world_size_differs", "value": 4}),
    (2, ("--ops", "max"), {}, {"reason": "setting_differs", "setting": "ops", "value": "max"}),
])
def test_ranks_that_do_not_make_one_job(collbench, job, rank, words, variables, evidence):
    assert codes([job.start(0), job.start(1), job.start(rank, *words, **variables)]) == [5, 5, 5]
    report = read_report(collbench.report_path)
    (finding,) = report["findings"]
    assert (finding["kind"], finding["ranks"], report["results"]) == ("launcher_mismatch", [rank], [])
    assert evidence.items() <= finding["evidence"].items()


def test_rank_0_is_the_suspect_when_it_is_the_odd_one_out(collbench, job):
    assert codes([job.start(0, WORLD_SIZE=4), job.start(1), job.start(2)]) == [5, 5, 5]
    (finding,) = read_report(collbench.report_path)["findings"]
    assert finding["hosts"] == ["host0"]


def test_a_config_that_one_host_lacks_is_reported_by_rank_0(collbench, job):
    (collbench.folder / "here.json").write_text("{}")
    ranks = [job.start(rank, "--config", "gone.json" if rank == 2 else "here.json") for rank in range(3)]
    outcomes = [rank.wait() for rank in ranks]
    assert [outcome.code for outcome in outcomes] == [2, 2, 2]
    assert "rank 2 (host2): cannot read gone.json" in outcomes[0].stderr
    assert outcomes[1].text == outcomes[2].text == ""


def test_an_ipv6_loopback_address(collbench):
    require("gloo")
    job = BareJob(collbench, 2, *SMALL)
    outcomes = [process.wait() for process in [job.start(rank, MASTER_ADDR="::1") for rank in range(2)]]
    assert [outcome.code for outcome in outcomes] == [0, 0], outcomes[0].text
