"""Faults to put on a rig of eight hosts, what `diagnose` must say of each, and how to start it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from support.program import Collbench, Outcome, environment, read_report
from support.rig import RENDEZVOUS_PORT, Cluster, Rig

HOSTS = 8


@dataclass(frozen=True)
class RigCase:
    name: str
    apply: Callable[[Any], object]  # to what `build` gives
    errors: tuple[str, ...] | None  # as `named_findings` writes them; None allows any, and any code
    code: int = 0
    drain: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # there may be others
    options: tuple[str, ...] = ()
    build: Callable[[], Cluster] = lambda: Rig(HOSTS)

    def is_met_by(self, outcome: Outcome) -> bool:
        if drained(outcome) != self.drain:
            return False
        return self.errors is None or (
            outcome.code == self.code
            and named_findings(outcome, "error") == sorted(self.errors)
            and set(named_findings(outcome, "warning")) >= set(self.warnings)
        )

    def spares_healthy_hosts(self, outcome: Outcome) -> bool:
        faulty = {*self.drain, *(warning.split()[-1] for warning in self.warnings)}
        drain = drained(outcome)
        return drain is not None and faulty.issuperset(drain)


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
    rig: Cluster, collbench: Collbench, backend: str, *words: object, ranks: list[int] | None = None
) -> Outcome:
    """Under mpirun on MPI, and with plain variables on Gloo. `ranks` has each rank's host."""
    words = (*words, "--backend", backend, "--output", collbench.report_path)
    collbench.report_path.unlink(missing_ok=True)
    if backend == "mpi":
        outcome = collbench(*words, launcher=rig.mpirun(collbench.folder))
    else:
        places = [(host, options) for host in ranks or rig.hosts for options in rig.rank_options()]
        master = {"WORLD_SIZE": len(places), "MASTER_ADDR": rig.address(1), "MASTER_PORT": RENDEZVOUS_PORT}
        processes = [
            collbench.start(
                *words, *options,
                env=environment(RANK=rank, **master), launcher=rig.on(host, collbench.folder),
            )
            for rank, (host, options) in enumerate(places)
        ]
        outcome = [process.wait() for process in processes][0]
    assert collbench.report_path.exists(), outcome.text
    outcome.report = read_report(collbench.report_path)
    return outcome


def named_errors(outcome: Outcome) -> tuple[str, ...]:
    return tuple(" ".join([error["kind"], *error["hosts"]]) for error in outcome.errors)


def named_findings(outcome: Outcome, severity: str) -> list[str]:
    """Sorted, such as "slow_host node3", "dead_switch switch leaf2" and "corrupt_link fabric"."""

    def name(finding: dict) -> str:
        subject = finding["subject"]
        is_shared = subject["type"] in ("switch", "rail", "fabric")
        words = [subject["type"], subject["name"]] if is_shared else finding["hosts"]
        return " ".join(filter(None, [finding["kind"], *words]))

    return sorted(name(each) for each in outcome.report["findings"] if each["severity"] == severity)


def drained(outcome: Outcome) -> tuple[str, ...] | None:
    """None if the run ended before its diagnosis."""
    diagnosis = outcome.report["diagnosis"]
    return tuple(diagnosis["drain"]) if diagnosis else None
