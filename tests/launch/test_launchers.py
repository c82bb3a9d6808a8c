"""The program under each real launcher."""

import os
import socket
import subprocess

import pytest
from support.program import (
    Process, backends, built_with_open_mpi, environment, eventually, free_port, installed, read_report, require,
)
from support.ranks import MPIRUNS, SMALL, mpirun, own_family
from support.rig import Rig, unavailable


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


@pytest.fixture
def mpirun_on_two_hosts(collbench):
    """The words that start one process on each."""
    require("gloo")
    if own_family() == "mpich":
        yield (*mpirun("mpich", 2), "-launcher", "fork", "-iface", "lo", "-hosts", "127.0.0.1,127.0.0.2")
        return
    if reason := unavailable():
        pytest.skip(reason)
    with Rig(2) as rig:
        yield (*rig.mpirun(collbench.folder), "-N", 1)
        collbench.end_all()


def test_parents_on_several_hosts_meet_through_mpi(collbench, mpirun_on_two_hosts):
    outcome = collbench.with_report("run", *SMALL, "--ranks-per-host", 3, launcher=mpirun_on_two_hosts)
    assert_ran(outcome, "gloo", 6, "mpirun")
    slow = collbench.with_report("run", *SMALL, "--ranks-per-host", 2, "--expect-busbw", "all_reduce=1000",
                                 launcher=mpirun_on_two_hosts)
    assert (slow.code, slow.report["exit_code"]) == (3, 3), slow.text


def test_nccl_tests_ngpus_works_under_mpirun_on_several_hosts(collbench, mpirun_on_two_hosts):
    outcome = collbench("nccl-tests", "all_reduce_perf", *"-b 1K -e 1K -n 2 -w 1 -g 2".split(),
                        launcher=mpirun_on_two_hosts)
    assert outcome.code == 0 and outcome.stdout.count("#  Rank ") == 4, outcome.text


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
    ("--ranks 2", "cannot be used with a launcher"),
])
def test_bad_input_is_reported_once_under_mpirun(collbench, words, cause):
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


def test_torchrun_agents_that_have_counted_different_restarts(collbench):
    """One worker fails once. The other agent restarts its healthy worker too, and does not count that."""
    require("gloo")
    where = ("--rdzv-backend", "c10d", "--rdzv-endpoint", f"127.0.0.1:{free_port()}", "--local-addr", "127.0.0.1")
    worker = '''
        if [ ! -e "began-$0" ]; then touch "began-$0"; [ "$0" = healthy ] && exec sleep 100; exit 1; fi
        echo "$TORCHELASTIC_RESTART_COUNT" > "count-$0"; exec "$@"
    '''
    agent = (installed("torchrun"), "--no-python", "--nnodes", 2, "--rdzv-id", "job", "--max-restarts", 1, *where)
    agents = [collbench.start("run", *SMALL, "--output", collbench.report_path, launcher=(*agent, "sh", "-c", worker, name))
              for name in ("healthy", "failing")]
    outcomes = [process.wait() for process in agents]
    assert [outcome.code for outcome in outcomes] == [0, 0], [outcome.text for outcome in outcomes]
    assert [(collbench.folder / f"count-{name}").read_text() for name in ("healthy", "failing")] == ["0\n", "1\n"]
    assert read_report(collbench.report_path)["run"]["world_size"] == 2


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
