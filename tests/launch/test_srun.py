"""Under a real Slurm, with a slurmd on each of eight hosts in network namespaces."""

import os
import pty
import re
import shlex
import subprocess

import pytest
from support.program import PROGRAM, ROOT, backends, built_with_open_mpi, installed, read_report, require
from support.ranks import SMALL
from support.rig import Rig, unavailable
from support.slurm import slurm_on


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    require("gloo")
    for daemon in ("slurmctld", "slurmd"):
        installed(daemon)
    if reason := unavailable():
        pytest.skip(reason)
    with Rig(8) as rig, slurm_on(rig, tmp_path_factory.mktemp("slurm")) as slurm:
        yield slurm


@pytest.fixture
def slurm(cluster):
    cluster.set_names("node")
    return cluster


@pytest.fixture
def srun(collbench, slurm):
    def run(flags, *words, through=(), **variables):
        launcher = [*slurm.srun(collbench.folder, *flags.split()), *through]
        return collbench.with_report(*words, launcher=launcher, env=slurm.environment(**variables))

    return run


def hosts_of(outcome):
    assert outcome.code == 0, outcome.text
    return [rank["host"] for rank in outcome.report["ranks"]]


@pytest.mark.parametrize("names", [("node",), ("node", "n")], ids=["by NodeAddr", "by NodeName"])
@pytest.mark.parametrize("order", [[1, 2, 3], [3, 1, 2], [2, 3, 1, 1, 2]], ids=str)
@pytest.mark.parametrize("per_host", [1, 2])
def test_ranks_meet_wherever_task_0_is(srun, slurm, names, order, per_host):
    slurm.set_names(*names)
    nodes = ",".join(f"n{host}" for host in order)
    outcome = srun(f"-n {len(order)} -m arbitrary -w {nodes}", "run", *SMALL, "--ranks-per-host", per_host)
    assert hosts_of(outcome) == [f"node{host}" for host in order for _ in range(per_host)]


def test_a_name_that_nothing_resolves_is_reported_at_once(srun):
    no_scontrol = ("env", "PATH=/nowhere")  # as in a container
    words = ("run", *SMALL, "--start-timeout", "10m")
    outcome = srun("-N 2", *words, through=no_scontrol)
    assert outcome.code == 5 and "neither its name 'n1' nor its NodeAddr" in outcome.errors[0]["message"], outcome.text
    assert hosts_of(srun("-N 2", *words, "--rendezvous", "file:meet", through=no_scontrol)) == ["node1", "node2"]


def test_the_variables_of_enroots_hook_hide_neither_slurm_nor_its_pmi(srun):
    hook = ("sh", "-c", "RANK=$SLURM_PROCID LOCAL_RANK=$SLURM_LOCALID WORLD_SIZE=$SLURM_NTASKS "
                        'MASTER_ADDR=n1 MASTER_PORT=61000 exec "$@"', "hook")
    outcome = srun("-n 2 -m arbitrary -w n2,n1", "run", *SMALL, through=hook)
    assert (hosts_of(outcome), outcome.report["run"]["launcher"]) == (["node2", "node1"], "srun")
    if backends()["mpi"]["available"]:
        pmi = "pmix" if built_with_open_mpi() else "pmi2"
        outcome = srun(f"-N 1 -n 2 --mpi={pmi}", "run", *SMALL, through=hook)
        assert (outcome.code, outcome.report["run"]["backend"]) == (0, "mpi"), outcome.text


@pytest.mark.parametrize("task, typed, launcher, world_size", [
    ("bash --norc", "{run} --ranks 2", "collbench", 2),
    ("bash --norc", "{run} --ranks 2 & wait $!", "collbench", 2),
    ("bash --norc", "srun --overlap -n 3 {run}", "srun", 3),
    ("{run}", "", "srun", 3),
], ids=["typed", "in the background", "a step from the shell", "no shell"])
def test_srun_pty(collbench, slurm, task, typed, launcher, world_size):
    run = shlex.join(map(str, [PROGRAM, "run", *SMALL, "--backend", "gloo", "--quiet", "--output", "report.json"]))
    terminal, its_end = pty.openpty()
    try:
        os.write(terminal, f"{typed.format(run=run)}; exit\n".encode())
        words = slurm.srun(collbench.folder, "-N", "1", "-n", "3", "--pty", *shlex.split(task.format(run=run)))
        subprocess.run(words, stdin=its_end, stdout=its_end, stderr=its_end, env=slurm.environment(), timeout=60)
    finally:
        os.close(terminal)
        os.close(its_end)
    report = read_report(collbench.report_path)
    assert (report["status"], report["run"]["launcher"], report["run"]["world_size"]) == ("passed", launcher, world_size)


def test_the_exclude_file_has_names_that_slurm_knows(collbench, srun, slurm):
    for receiver in (5, 6, 7):
        slurm.rig.corrupt(8, receiver)
    outcome = srun("-N 4 -w n[5-8]", "diagnose", "--probe-size", "64K", "--threshold", "90%",
                   "--exclude-file", "drain.txt")
    assert outcome.report["diagnosis"]["drain"] == ["node8"], outcome.text
    assert (collbench.folder / "drain.txt").read_text() == "n8\n"
    collbench("diagnose", "--from", collbench.report_path, "--exclude-file", "again.txt")
    assert (collbench.folder / "again.txt").read_text() == "n8\n"


def srun_recipes():
    """srun's own flags, from each recipe in the docs and the help."""
    texts = [path.read_text() for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))]
    texts += [subprocess.run([PROGRAM, *command, "--help"], capture_output=True, text=True).stdout
              for command in ((), ("run",), ("diagnose",))]
    recipe = re.compile(r"\bsrun((?: +-[^`\n]*?)?) +collbench ")
    recipes = {" ".join(flags.split()) for text in texts for flags in recipe.findall(text.replace("\\\n", ""))}
    # The test cluster has eight hosts.
    return {re.sub(r"-N (\d+)", lambda hosts: f"-N {min(int(hosts[1]), 8)}", flags) for flags in recipes}


def test_every_recipe_is_given_the_gpus_and_two_cpus_for_each(collbench, slurm):
    recipes = srun_recipes()
    assert len(recipes) >= 3
    for flags in recipes:
        show = ("sh", "-c", 'echo "$CUDA_VISIBLE_DEVICES $SLURM_CPUS_ON_NODE"')
        tasks = subprocess.run(slurm.srun(collbench.folder, *flags.split(), *show), env=slurm.environment(),
                               capture_output=True, text=True, timeout=60, check=True).stdout.splitlines()
        assert tasks, flags
        for gpus, cpus in (task.split()[-2:] for task in tasks):  # --label adds a prefix
            assert gpus == "0,1,2,3,4,5,6,7" and int(cpus) >= 16, flags
