#!/usr/bin/python3
"""Runs `collbench diagnose` on hosts in network namespaces, with each fault and with none.

A run must name its fault and no other error, and drain only a faulty host, in under 60 s (30 s on
one switch). Without the topology it must only drain no healthy host. The target is 9 runs of 10 for
a fault among leaves and spines whose topology is given, and otherwise every run. Needs root.
COLLBENCH_BUILD names the build folder.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.program import Collbench  # noqa: E402
from support.rig import unavailable  # noqa: E402
from support.rig_cases import BROKEN, HEALTHY, SLOW, RigCase, drained, named_findings, run_on  # noqa: E402
from support.rig_fabric import FabricRig  # noqa: E402
from support.rig_fabric_cases import BUSY, ONE_RAIL, TWO_RAILS  # noqa: E402

ONE_SWITCH = [*SLOW, *BROKEN, HEALTHY]
GROUPS = {"one-switch": ONE_SWITCH, "one-rail": [*ONE_RAIL, BUSY], "two-rails": TWO_RAILS}
CHOICES = GROUPS | {case.name.replace(" ", "-"): [case] for group in GROUPS.values() for case in group}


@dataclass(frozen=True)
class Run:
    case: RigCase
    backend: str
    is_met: bool
    seconds: float


def run_once(case: RigCase, backend: str, arguments: argparse.Namespace) -> Run:
    with case.build() as rig, tempfile.TemporaryDirectory() as folder:
        collbench = Collbench(Path(folder))
        words = ["diagnose", *case.options]
        is_met_by = case.is_met_by
        if isinstance(rig, FabricRig):
            if arguments.no_topology:
                is_met_by = case.spares_healthy_hosts
            else:
                words += ["--topology", str(rig.write_topology(collbench.folder))]
        case.apply(rig)
        start = time.monotonic()
        try:
            outcome = run_on(rig, collbench, backend, *words)
            is_right = is_met_by(outcome)
            errors = "; ".join(named_findings(outcome, "error")) or "no error"
            summary = f"exit {outcome.code}, {errors}, drains {' '.join(drained(outcome) or ['nobody'])}"
        except (AssertionError, pytest.fail.Exception) as failure:  # no report, or no end
            is_right, summary = False, f"no result: {failure}"
        finally:
            seconds = time.monotonic() - start
            collbench.end_all()
        is_in_time = seconds < 30 if case in ONE_SWITCH else seconds < 60 or arguments.no_topology
        run = Run(case, backend, is_right and is_in_time, seconds)
        if arguments.keep and not run.is_met:
            arguments.keep.mkdir(parents=True, exist_ok=True)
            kept = tempfile.mkdtemp(prefix=f"{case.name.replace(' ', '-')}-{backend}-", dir=arguments.keep)
            shutil.copytree(folder, kept, dirs_exist_ok=True)
            summary += f" ({kept})"
    print(f"{'met' if run.is_met else 'MISSED':7}{backend:5}{case.name:24}{seconds:5.1f} s  {summary}", flush=True)
    return run


def print_table(runs: list[Run], no_topology: bool) -> bool:
    """Says whether every case met its target."""
    rows: dict[tuple[RigCase, str], list[Run]] = {}
    for run in runs:
        rows.setdefault((run.case, run.backend), []).append(run)
    print(f"\n{'Case':24}{'Backend':9}{'Runs met':12}{'Time':18}Target")
    all_met = True
    for (case, backend), row in rows.items():
        met = sum(run.is_met for run in row)
        may_miss = (case.errors or case.warnings) and case not in ONE_SWITCH and not no_topology
        is_enough = met / len(row) >= (0.9 if may_miss else 1)
        all_met &= is_enough
        seconds = [run.seconds for run in row]
        times = f"{min(seconds):.1f} to {max(seconds):.1f} s"
        print(f"{case.name:24}{backend:9}{f'{met} of {len(row)}':12}{times:18}{'met' if is_enough else 'MISSED'}")
    return all_met


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cases", nargs="+", default=list(GROUPS), choices=CHOICES, metavar="NAME", help=", ".join(CHOICES))
    add("--backends", nargs="+", default=["mpi", "gloo"], choices=["mpi", "gloo"])
    add("--runs", type=int, default=10, help="of each case on each backend (10); twice as many of a healthy case")
    add("--no-topology", action="store_true", help="let diagnose infer the leaves")
    add("--jobs", type=int, default=1, help="rigs at once, which compete for the processors (1)")
    add("--keep", type=Path, metavar="FOLDER", help="keep the reports and output of missed runs here")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    if reason := unavailable():
        print(f"skipped: {reason}")
        return 0
    # Short of cores, Gloo's socket thread would preempt the holder of a lock and then spin on it.
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    plan = [
        (case, backend, arguments)
        for case in dict.fromkeys(case for name in arguments.cases for case in CHOICES[name])
        for backend in arguments.backends
        for _ in range(2 * arguments.runs if case.errors == case.warnings == () else arguments.runs)
    ]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        runs = list(pool.map(lambda job: run_once(*job), [job for job in plan if job[0] is not BUSY]))
    runs += [run_once(*job) for job in plan if job[0] is BUSY]  # alone, as it would disturb the others
    return 0 if print_table(runs, arguments.no_topology) else 1


if __name__ == "__main__":
    sys.exit(main())
