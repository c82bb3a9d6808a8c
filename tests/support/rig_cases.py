"""Faults to put on a rig of eight hosts, what `diagnose` must say of each, and how to start it."""

from collections.abc import Callable
from dataclasses import dataclass

from support.program import Collbench, Outcome, environment, read_report
from support.rig import Rig

HOSTS = 8


@dataclass(frozen=True)
class RigCase:
    name: str
    apply: Callable[[Rig], object]
    errors: tuple[str, ...]
    code: int
    drain: tuple[str, ...] = ()


def _both(rig: Rig) -> None:
    rig.slow_host(7, 0.8)
    rig.slow_link(2, 4, 0.5)


HEALTHY = RigCase("healthy", lambda rig: None, (), 0)
SLOW = [
    RigCase("slow host", lambda rig: rig.slow_host(3, 0.8), ("slow_host node3",), 3, ("node3",)),
    RigCase("slow link", lambda rig: rig.slow_link(5, 2, 0.5), ("slow_link node5 node2",), 3),
    RigCase("both", _both, ("slow_host node7", "slow_link node2 node4"), 3, ("node7",)),
]
BROKEN = [
    RigCase("corrupt link", lambda rig: rig.corrupt(6, 3), ("corrupt_link node6 node3",), 6),
    RigCase("cut link", lambda rig: rig.cut(4, 6), ("dead_link node4 node6",), 4),
]


def run_on(
    rig: Rig, collbench: Collbench, backend: str, *words: object, ranks: list[int] | None = None
) -> Outcome:
    """Under mpirun on MPI, and with plain variables on Gloo. `ranks` has each rank's host."""
    words = (*words, "--backend", backend, "--output", collbench.report_path)
    collbench.report_path.unlink(missing_ok=True)
    if backend == "mpi":
        outcome = collbench(*words, launcher=rig.mpirun(collbench.folder))
    else:
        ranks = ranks or list(rig.hosts)
        master = {"WORLD_SIZE": len(ranks), "MASTER_ADDR": rig.address(1), "MASTER_PORT": 29500}
        processes = [
            collbench.start(
                *words, env=environment(RANK=rank, **master), launcher=rig.on(host, collbench.folder)
            )
            for rank, host in enumerate(ranks)
        ]
        outcome = [process.wait() for process in processes][0]
    assert collbench.report_path.exists(), outcome.text
    outcome.report = read_report(collbench.report_path)
    return outcome


def named_errors(outcome: Outcome) -> tuple[str, ...]:
    return tuple(" ".join([error["kind"], *error["hosts"]]) for error in outcome.errors)
