"""Ranks started with plain variables, and the ranks that a launcher has started."""

import json
import os

from support.program import PROGRAM, environment, eventually, free_port

RANK_VARIABLES = ("COLLBENCH_LOCAL_RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "RANK")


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
    return {
        int(variables[name]): pid
        for pid, variables in process.members().items()
        for name in RANK_VARIABLES
        if name in variables and os.path.realpath(f"/proc/{pid}/exe") == os.path.realpath(PROGRAM)
    }


def await_results(collbench):
    """Returns once the job is in mid-sweep. The report must be whole each time that it is read."""
    path = collbench.report_path
    eventually(lambda: path.exists() and json.loads(path.read_text())["results"], "a first result")
