#!/usr/bin/python3
"""Compares `collbench run` with its bandwidth ceilings, on hosts in network namespaces.

On healthy links, ring-like collectives must reach 75% to 100% of their ceilings. With every link at
40%, the run must warn, and exit 3 under `--expect-busbw all_reduce=70%`. Needs root.
COLLBENCH_BUILD names the build folder.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.program import Collbench  # noqa: E402
from support.rig import RATE_MBIT, Rig, unavailable  # noqa: E402
from support.rig_cases import run_on  # noqa: E402

RING_LIKE = "all_reduce,all_gather,send_recv"
# By default Open MPI picks other algorithms here, which do not fill the links.
OPEN_MPI_RINGS = {"use_dynamic_rules": "1", "allreduce_algorithm": "4", "allgather_algorithm": "4"}


def is_met(backend: str, hosts: int, link_share: float) -> bool:
    is_healthy = link_share == 1
    with Rig(hosts) as rig, tempfile.TemporaryDirectory() as folder:
        for host in rig.hosts:
            rig.slow_host(host, link_share)
        collbench = Collbench(Path(folder))
        try:
            outcome = run_on(
                rig, collbench, backend, "run", "--collectives", RING_LIKE if is_healthy else "all_reduce",
                "--sizes", "4K,256K,8M", "--iters", "5",
                "--link-rate", f"{RATE_MBIT}Mbit", "--expect-busbw", "all_reduce=70%",
            )
        finally:
            collbench.end_all()
    shares = {sweep["collective"]: sweep["share"] for sweep in outcome.report["ceilings"]}
    warned = any(finding["severity"] == "warning" for finding in outcome.findings("below_ceiling"))
    in_range = all(0.75 <= share <= 1 for share in shares.values())
    expected = (0, False, True) if is_healthy else (3, True, False)
    met = bool(shares) and (outcome.code, warned, in_range) == expected
    figures = "  ".join(f"{name} {share:.1%}" for name, share in shares.items())
    print(f"{backend:5}links at {link_share:4.0%}  exit {outcome.code}  {figures}{'  warned' * warned}", flush=True)
    if not met:
        print(f"MISSED\n{outcome.text}")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backends", nargs="+", default=["mpi", "gloo"], choices=["mpi", "gloo"])
    parser.add_argument("--hosts", type=int, default=8)
    arguments = parser.parse_args()
    if reason := unavailable():
        print(f"skipped: {reason}")
        return 0
    os.environ.update({f"OMPI_MCA_coll_tuned_{name}": value for name, value in OPEN_MPI_RINGS.items()})
    met = [is_met(backend, arguments.hosts, share) for backend in arguments.backends for share in (1, 0.4)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
