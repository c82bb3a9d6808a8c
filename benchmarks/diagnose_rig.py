#!/usr/bin/python3
"""Runs `collbench diagnose` on eight hosts in network namespaces, with each fault and with none.

Every run must name the fault and nothing else, and drain only a slow host, in under 30 s. Needs
root. COLLBENCH_BUILD names the build folder.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.program import Collbench  # noqa: E402
from support.rig import Rig, unavailable  # noqa: E402
from support.rig_cases import BROKEN, HEALTHY, HOSTS, SLOW, RigCase, named_errors, run_on  # noqa: E402

LIMIT_S = 30


def is_met(case: RigCase, backend: str) -> bool:
    with Rig(HOSTS) as rig, tempfile.TemporaryDirectory() as folder:
        case.apply(rig)
        collbench = Collbench(Path(folder))
        start = time.monotonic()
        try:
            outcome = run_on(rig, collbench, backend, "diagnose")
        finally:
            collbench.end_all()
        seconds = time.monotonic() - start
    errors = named_errors(outcome)
    drain = tuple(outcome.report["diagnosis"]["drain"]) if outcome.report["diagnosis"] else None
    met = (errors, outcome.code, drain) == (case.errors, case.code, case.drain) and seconds < LIMIT_S
    print(f"{backend:5}{case.name:14}{seconds:5.1f} s  exit {outcome.code}  {'; '.join(errors)}")
    if not met:
        print(f"MISSED: expected {case.errors or 'no error'}, draining {case.drain or 'nobody'}\n{outcome.text}")
    sys.stdout.flush()
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backends", nargs="+", default=["mpi", "gloo"], choices=["mpi", "gloo"])
    parser.add_argument("--healthy-runs", type=int, default=10)
    arguments = parser.parse_args()
    if reason := unavailable():
        print(f"skipped: {reason}")
        return 0
    cases = SLOW + BROKEN + [HEALTHY] * arguments.healthy_runs
    met = [is_met(case, backend) for backend in arguments.backends for case in cases]
    print(f"{sum(met)} of {len(met)} runs met their target")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
