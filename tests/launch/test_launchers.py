"""The program under each real launcher, and ranks that do not make one job."""

import os
import socket
import subprocess
import time

import pytest
from support.program import (
    QUICK, Process, backends, built_with_open_mpi, environment, eventually, free_port, installed, read_report,
    require,
)
from support.ranks import MPIRUNS, BareJob, mpirun, own_family

SMALL = ("--collectives", "all_reduce,barrier", "--sizes", "1K", "--start-timeout", "30s", *QUICK)


def assert_ran(outcome, backend, world_size, launcher):
    assert outcome.code == 0, outcome.text
    run = outcome.report["run"]
    assert (run["backend"], run["world_size"], outcome.report["status"]) == (backend, world_size, "passed")
    assert launcher in run["launcher"]


def test_its_own_mpirun_chooses_mpi(collbench):
    assert_ran(collbench.with_report("run", *SMALL, launcher=mpirun(own_family(), 3)), "mpi", 3, "mpirun")


@pytest.mark.parametrize("family", MPIRUNS)
@pytest.mark.parametrize("words, world_size", [((), 2), (("--ranks-per-host", 2), 4)])
def test_gloo_runs_under_either_mpirun(collbench, family, words, world_size):
    require("gloo")
    outcome = collbench.with_report("run", "--backend", "gloo", *SMALL, *words, launcher=mpirun(family, 2))
    assert_ran(outcome, "gloo", world_size, "mpirun")


def test_the_wrong_mpirun_is_no_pass(collbench):
    (other,) = set(MPIRUNS) - {own_family()}
    outcome = collbench.with_report("run", *SMALL, launcher=mpirun(other, 2))
    assert (outcome.code, outcome.report["exit_code"]) == (5, 5)
    (finding,) = outcome.findings("launcher_mismatch")
    assert "MPICH" in finding["message"] and "Open MPI" in finding["message"]
    assert outcome.text.count(finding["message"]) == 1


@pytest.mark.parametrize("words, cause", [
    ("--sizes 0:1M", "moves no data"), ("--nope", "unknown flag"), ("--groups 0+7", "does not fit"),
    ("--config missing.json", "cannot read"), ("--output /proc/nowhere.json", "cannot write"),
    ("--ranks 2", "no launcher"),
])
def test_bad_input_is_said_once_under_mpirun(collbench, words, cause):
    collbench.report_path.write_text("an earlier report")
    outcome = collbench("run", "--output", "report.json", *words.split(), launcher=mpirun(own_family(), 3))
    assert collbench.report_path.read_text() == "an earlier report"
    assert outcome.code == 2
    assert outcome.text.count(cause) == 1, outcome.text


@pytest.mark.parametrize("rendezvous", ["static", "c10d"])
def test_torchrun(collbench, rendezvous):
    require("gloo")
    port = free_port()
    where = (("--master-addr", "127.0.0.1", "--master-port", port) if rendezvous == "static" else
             ("--rdzv-backend", "c10d", "--rdzv-endpoint", f"127.0.0.1:{port}", "--local-addr", "127.0.0.1"))
    launcher = (installed("torchrun"), "--no-python", "--nproc-per-node", 2, *where)
    assert_ran(collbench.with_report("run", *SMALL, launcher=launcher), "gloo", 2, "torchrun")


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    """The variables that lead to a one-node Slurm on loopback."""
    daemons = [installed(name) for name in ("slurmctld", "slurmd")]
    if os.geteuid() != 0:
        pytest.skip("Slurm's daemons need root")
    folder = tmp_path_factory.mktemp("slurm")
    node = socket.gethostname().split(".")[0]
    (folder / "slurm.conf").write_text(f"""
        ClusterName=test
        SlurmctldHost={node}(127.0.0.1)
        SlurmctldPort={free_port()}
        SlurmdPort={free_port()}
        AuthType=auth/none
        CredType=cred/none
        SlurmUser=root
        CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
        ProctrackType=proctrack/linuxproc
        TaskPlugin=task/none
        SlurmdParameters=config_overrides
        StateSaveLocation={folder}
        SlurmdSpoolDir={folder}
        SlurmctldPidFile={folder}/controller.pid
        SlurmdPidFile={folder}/node.pid
        NodeName={node} NodeAddr=127.0.0.1 CPUs=8
        PartitionName=all Nodes={node} Default=YES State=UP
    """)
    env = environment(SLURM_CONF=folder / "slurm.conf")
    running = [Process([daemon, "-D"], folder, env, os.path.basename(daemon)) for daemon in daemons]
    try:
        eventually(lambda: "idle" in subprocess.run(["sinfo"], env=env, capture_output=True, text=True).stdout,
                   "Slurm's node")
        yield env
    finally:
        for process in running:
            process.end()


def test_srun_with_and_without_pmi(collbench, slurm):
    def srun(pmi, *words):
        return collbench.with_report("run", *SMALL, *words, launcher=("srun", "-n", 2, f"--mpi={pmi}"), env=slurm)

    require("gloo")
    assert_ran(srun("none"), "gloo", 2, "srun")
    if backends()["mpi"]["available"]:
        assert_ran(srun("pmix" if built_with_open_mpi() else "pmi2"), "mpi", 2, "srun")
        refused = srun("none", "--backend", "mpi")
        assert refused.code == 5 and "srun --mpi=" in refused.errors[0]["message"]


@pytest.fixture
def job(collbench):
    require("gloo")
    return BareJob(collbench, 3, *SMALL)


def codes(processes):
    return [process.wait().code for process in processes]


def test_bare_variables_in_any_order_among_strangers(collbench, job):
    ranks = [job.start(2, COLLBENCH_JOB_ID="ours")]
    time.sleep(0.3)
    ranks.append(job.start(0, COLLBENCH_JOB_ID="ours"))

    def connect():
        try:
            return socket.create_connection(("127.0.0.1", job.port))
        except ConnectionRefusedError:
            return None

    with eventually(connect, "rank 0's port") as idle, connect() as garbage:
        garbage.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        other_job = job.start(1, "--start-timeout", "1s", "--output", "other.json", COLLBENCH_JOB_ID="theirs")
        assert other_job.wait().code == 4
        listening = f"0100007F:{job.port:04X} 00000000:0000 0A"
        assert listening in open("/proc/net/tcp").read(), "it must listen on loopback alone"
        ranks.append(job.start(1, COLLBENCH_JOB_ID="ours"))
        assert codes(ranks) == [0, 0, 0]
        idle.close()
    assert [rank["host"] for rank in read_report(collbench.report_path)["ranks"]] == ["host0", "host1", "host2"]


def test_a_rendezvous_file_and_ranks_per_host(collbench):
    require("gloo")
    (collbench.folder / "meet").write_text(f"collbench stale {free_port()} 127.0.0.1\n")
    job = BareJob(collbench, 2, *SMALL, "--rendezvous", "file:meet", "--interface", "lo", "--ranks-per-host", 2)
    assert codes([job.start(1), job.start(0)]) == [0, 0]
    assert [rank["host"] for rank in read_report(collbench.report_path)["ranks"]] == ["host0"] * 2 + ["host1"] * 2
    assert not (collbench.folder / "meet").exists()


def test_deepspeed_puts_its_flag_first(collbench):
    require("gloo")
    shared = {"WORLD_SIZE": 2, "LOCAL_SIZE": 2, "CROSS_SIZE": 1, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    ranks = [collbench.start(f"--local_rank={rank}", "run", *SMALL, "--output", collbench.report_path,
                             env=environment(RANK=rank, LOCAL_RANK=rank, **shared)) for rank in (0, 1)]
    assert codes(ranks) == [0, 0]
    assert read_report(collbench.report_path)["run"]["launcher"] == "deepspeed"


@pytest.mark.parametrize("rank, words, variables, cause", [
    (1, (), {}, "is repeated"),
    (0, (), {}, "is repeated"),
    (2, (), {"WORLD_SIZE": 4}, "world size of 4"),
    (2, ("--ops", "max"), {}, "ops max"),
])
def test_ranks_that_do_not_make_one_job(collbench, job, rank, words, variables, cause):
    assert codes([job.start(0), job.start(1), job.start(rank, *words, **variables)]) == [5, 5, 5]
    report = read_report(collbench.report_path)
    (finding,) = report["findings"]
    assert (finding["kind"], finding["ranks"], report["results"]) == ("launcher_mismatch", [rank], [])
    assert cause in finding["message"]


def test_rank_0_is_the_suspect_when_it_is_the_odd_one_out(collbench, job):
    assert codes([job.start(0, WORLD_SIZE=4), job.start(1), job.start(2)]) == [5, 5, 5]
    (finding,) = read_report(collbench.report_path)["findings"]
    assert finding["hosts"] == ["host0"]


def test_a_config_that_one_host_lacks_is_said_by_rank_0(collbench, job):
    (collbench.folder / "here.json").write_text("{}")
    ranks = [job.start(rank, "--config", "gone.json" if rank == 2 else "here.json") for rank in range(3)]
    outcomes = [rank.wait() for rank in ranks]
    assert [outcome.code for outcome in outcomes] == [2, 2, 2]
    assert "rank 2 (host2): cannot read gone.json" in outcomes[0].stderr
    assert outcomes[1].text == outcomes[2].text == ""
