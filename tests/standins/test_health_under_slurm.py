"""The shipped script, as the prolog and the HealthCheckProgram of a real Slurm."""

import shutil
import subprocess

import pytest
from support.program import PROGRAM, ROOT, STAND_INS, eventually, installed
from support.rig import Rig, unavailable
from support.slurm import slurm_on

# n1 is healthy, n2 has a faulty GPU, and n3 has that too but a mistyped flag.
SETTINGS = f"""
    PATH={PROGRAM.parent}:$PATH
    export LD_LIBRARY_PATH={STAND_INS} STANDIN_DEVICES=2 SLURM_CONF=${{BASH_SOURCE%/*}}/slurm.conf
    logger() {{ echo "${{@: -1}}" >>"${{BASH_SOURCE%/*}}/$SLURMD_NODENAME.log"; }}
    [[ $SLURMD_NODENAME == n1 ]] || export STANDIN_FAULT=ecc STANDIN_FAULT_DEVICE=1
    lock=${{BASH_SOURCE%/*}}/$SLURMD_NODENAME.lock
    flags=(--expect-gpus 2 --output "${{BASH_SOURCE%/*}}/$SLURMD_NODENAME.json")
    [[ $SLURMD_NODENAME == n3 ]] && flags=(--expect-gpu 2)
"""
REASON = "collbench FAULT: GPU 1 has 2 uncorrected ECC errors"


@pytest.fixture
def cluster(tmp_path):
    for daemon in ("slurmctld", "slurmd"):
        installed(daemon)
    if reason := unavailable():
        pytest.skip(reason)
    shutil.copy(ROOT / "deploy/slurm/collbench-health.sh", tmp_path)
    (tmp_path / "collbench-health.conf").write_text(SETTINGS)
    with Rig(3) as rig, slurm_on(rig, tmp_path) as slurm:
        yield slurm


def ask(slurm, *words):
    command = [*slurm.rig.on(0, slurm.folder), *words]
    return subprocess.run(command, env=slurm.environment(), capture_output=True, text=True, timeout=60)


def add_settings(slurm, *lines):
    with open(slurm.folder / "slurm.conf", "a") as conf:
        conf.write("\n".join(lines) + "\n")
    assert ask(slurm, "scontrol", "reconfigure").returncode == 0


def drained(slurm):
    return ask(slurm, "sinfo", "--noheader", "--Node", "--states", "drain", "--format", "%N %E").stdout.splitlines()


def test_the_prolog_drains_only_the_faulty_node(cluster):
    add_settings(cluster, f"Prolog={cluster.folder}/collbench-health.sh")
    started = {node: ask(cluster, "srun", "--nodelist", node, "touch", f"{node}.ran") for node in ("n1", "n2", "n3")}
    assert [path.name for path in sorted(cluster.folder.glob("*.ran"))] == ["n1.ran", "n3.ran"], started
    assert '"verdict": "healthy"' in (cluster.folder / "n1.json").read_text()
    assert (cluster.folder / "n3.log").read_text().startswith("UNKNOWN: unknown flag '--expect-gpu'")
    eventually(lambda: "comp" not in ask(cluster, "sinfo", "--noheader", "--format", "%t").stdout, "the jobs' ends")
    assert drained(cluster) == [f"n2 {REASON}"]


def test_a_drained_node_keeps_its_reason(cluster):
    assert ask(cluster, "scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=new fans").returncode == 0
    assert ask(cluster, "env", "SLURMD_NODENAME=n2", f"{cluster.folder}/collbench-health.sh").returncode == 1
    assert drained(cluster) == ["n2 new fans"]


def test_the_periodic_check_drains_only_the_faulty_node(cluster):
    add_settings(cluster, f"HealthCheckProgram={cluster.folder}/collbench-health.sh", "HealthCheckInterval=3",
                 "HealthCheckNodeState=IDLE")
    healthy = cluster.folder / "n1.json"
    eventually(lambda: drained(cluster) and healthy.exists() and '"healthy"' in healthy.read_text(), "both checks")
    assert drained(cluster) == [f"n2 {REASON}"]
