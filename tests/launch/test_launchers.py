"""The program under each real launcher."""

import os
import socket
import subprocess

import pytest
from support.program import (
    Process, backends, built_with_open_mpi, environment, eventually, free_port, installed, require,
)
from support.ranks import MPIRUNS, SMALL, mpirun, own_family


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
