"""Starts ranks under mpirun or with plain variables, and finds them once they run."""

import json
import os
from pathlib import Path

from support.program import PROGRAM, QUICK, built_with_open_mpi, environment, eventually, free_port, installed, require

SMALL = ("--collectives", "all_reduce,barrier", "--sizes", "1K", "--start-timeout", "30s", *QUICK)
RANK_VARIABLES = ("COLLBENCH_LOCAL_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "RANK")
MPIRUNS = {"open_mpi": ("mpirun.openmpi", "--oversubscribe"), "mpich": ("mpirun.mpich",)}


def mpirun(family, ranks):
    program, *flags = MPIRUNS[family]
    return (installed(program), *flags, "-n", ranks)


def own_family():
    """The key in MPIRUNS of the MPI that the program was built with."""
    require("mpi")
    return "open_mpi" if built_with_open_mpi() else "mpich"


class BareJob:
    def __init__(self, collbench, world_size, *words):
        self._collbench = collbench
        self._words = ("run", "--backend", "gloo", "--output", collbench.report_path, *words)
        self._variables = {"WORLD_SIZE": world_size, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
        self.port = self._variables["MASTER_PORT"]

    def start(self, rank, *words, **variables):
        return self._collbench.start(
            *self._words, "--host-name", f"host{rank}", *words,
            env=environment(**{**self._variables, "RANK": rank, **variables}),
        )


def rank_pids(process):
    """By rank. Under Hydra a rank has a parent that runs the same program, which is left out."""
    ranks = {
        pid: int(variables[name])
        for pid, variables in process.members().items()
        for name in RANK_VARIABLES
        if name in variables and os.path.realpath(f"/proc/{pid}/exe") == os.path.realpath(PROGRAM)
    }
    parents = {int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]) for pid in ranks}
    return {rank: pid for pid, rank in ranks.items() if pid not in parents}


def await_results(collbench):
    """Returns once the job is in mid-sweep. The report must be whole each time that it is read."""
    path = collbench.report_path
    eventually(lambda: path.exists() and json.loads(path.read_text())["results"], "a first result")
