"""The control traffic into and out of rank 0, for each case and each other rank.

It counts the data on all of rank 0's TCP connections, without TCP's own headers, in real runs on Open MPI over
shared memory. That includes the heartbeats, and the copy of the report for the standby rank. A run of one
case is subtracted from a run of many, which leaves out what the start and the end of a job cost.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

SWEEPS = {"small": "8:320:+8", "large": "1M:16M:+1M", "default": "8:16M"}


def run(build: Path, ranks: int, sizes: str, flags: list[str]) -> tuple[int, list[int]]:
    """Rank 0's bytes, and the number of samples of each case."""
    env = {**os.environ, "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    rank = [str(build / "collbench"), "run", "--backend", "mpi", "--collectives", "all_reduce", "--sizes", sizes,
            "--format", "json", *flags]
    with tempfile.NamedTemporaryFile("r") as log:
        counter = ["env", f"LD_PRELOAD={build}/benchmarks/libcontrol_byte_counter.so", f"BYTE_LOG={log.name}"]
        command = ["mpirun", "--oversubscribe", "-n", "1", *counter, *rank, ":", "-n", str(ranks - 1), *rank]
        report = json.loads(subprocess.run(command, env=env, check=True, capture_output=True).stdout)
        return sum(map(int, log.read().split())), [result["samples"] for result in report["results"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 8, 16])
    parser.add_argument("--launches", type=int, default=3)
    parser.add_argument("flags", nargs="*", help="for collbench run, after --")
    options = parser.parse_args()
    build = options.build.resolve()

    print("Control traffic of rank 0, for each case and other rank (target: under 1,000 B)")
    for ranks in options.ranks:
        one_case, _ = run(build, ranks, "16M", options.flags)
        for name, sizes in SWEEPS.items():
            runs = [run(build, ranks, sizes, options.flags) for _ in range(options.launches)]
            each = [(total - one_case) / (len(samples) - 1) / (ranks - 1) for total, samples in runs]
            mean_samples = statistics.mean(count for _, samples in runs for count in samples)
            print(f"  {ranks:>3} ranks, {name + ' sizes':<13} {statistics.median(each):6.0f} B"
                  f"  ({min(each):.0f} to {max(each):.0f}; {mean_samples:.0f} samples a case)", flush=True)


if __name__ == "__main__":
    main()
