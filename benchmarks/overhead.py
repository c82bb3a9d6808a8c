"""What collbench adds to a measurement, how soon it answers, and how its cost grows.

Launches on one machine differ more than the programs do, so the programs take turns.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

MIB = 2**20
SIZES = {"8 B": 8, "64 KiB": 65536, "1 MiB": MIB}
Words = tuple[object, ...]


def in_turns(launches: int, *contenders: Callable[[], float]) -> list[list[float]]:
    """In a shuffled order, as a fixed one can match the period of a hypervisor's scheduler."""
    order = random.Random(0)
    figures: list[list[float]] = [[] for _ in contenders]
    for _ in range(launches):
        for turn in order.sample(range(len(contenders)), len(contenders)):
            figures[turn].append(contenders[turn]())
    return figures


def paired(launches: int, ours: Callable[[], float], theirs: Callable[[], float], unit: str) -> tuple[str, str]:
    """The median ratio of neighbouring launches, and both medians.

    A virtual machine's launches fall into a fast and a slow mode. Pairs of different modes lie on
    both sides of the median ratio, so it compares like with like.
    """
    own, other = in_turns(launches, ours, theirs)
    ratio = statistics.median(one / its_pair for one, its_pair in zip(own, other))
    return f"{ratio:.2f}", f"{statistics.median(own):.3f} {unit} over {statistics.median(other):.3f}"


def show(what: str, figure: str, target: str, detail: str) -> None:
    print(f"{what:<42} {figure:>8}  (target: {target}; {detail})", flush=True)


class Bench:
    def __init__(self, build: Path, peers: Path | None, launches: int) -> None:
        self.build = build
        self.peers = peers
        self.launches = launches

    def launch(self, *words: object) -> str:
        env = {**os.environ, "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        command = ["mpirun", "-n", "2", *map(str, words)]
        return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout

    def ours(self, sizes: object, *words: object) -> Words:
        return (self.build / "collbench", "run", "--backend", "mpi", "--collectives", "all_reduce",
                "--sizes", sizes, *words)

    def peer(self, name: str) -> Path | None:
        found = next(self.peers.rglob(name), None) if self.peers else None
        if found is None:
            print(f"{name} was not found, so nothing is compared with it. Name its folder with --peers.")
        return found

    def reported_us(self, size: int, *words: object) -> float:
        report = json.loads(self.launch(*self.ours(size, "--format", "json", *words)))
        return float(report["results"][0]["time_us"]["median"])

    def osu_us(self, osu: Path, size: int) -> float:
        rows = map(str.split, self.launch(osu, "-T", "mpi_float", "-m", f"{size}:{size}").splitlines())
        return next(float(row[1]) for row in rows if row[:1] == [str(size)])

    def wall_seconds(self, words: Words) -> float:
        start = time.perf_counter()
        self.launch(*words)
        return time.perf_counter() - start

    def peak_mib(self, words: Words) -> float:
        """Of the rank that needs the most."""
        with tempfile.NamedTemporaryFile("r") as log:
            self.launch("/usr/bin/time", "--append", "--output", log.name, "--format", "%M", *words)
            return max(map(int, log.read().split())) / 1024

    def against_bare_loop(self) -> None:
        for name, size in SIZES.items():
            calls = max(3, 2000 // (1 + size // 1024))
            ratio, medians = paired(
                self.launches,
                lambda: self.reported_us(size),
                lambda: float(self.launch(self.build / "benchmarks/bare_loop", size, calls)),
                "us",
            )
            show(f"time over a bare loop, {name}", ratio, "0.97 to 1.03", medians)

    def against_peers(self) -> None:
        sweep = self.ours("8:16M")
        if osu := self.peer("osu_allreduce"):
            for name, size in SIZES.items():
                ratio, medians = paired(
                    self.launches,
                    lambda: self.reported_us(size, "--timing", "isolated"),
                    lambda: self.osu_us(osu, size),
                    "us",
                )
                show(f"isolated time over OSU's, {name}", ratio, "0.90 to 1.10", medians)
            self.race("OSU", sweep, (osu, "-T", "mpi_float", "-m", f"8:{16 * MIB}"))
        if imb := self.peer("IMB-MPI1"):
            self.race("IMB", sweep, (imb, "Allreduce", "-msglog", "3:24"))

    def race(self, name: str, sweep: Words, peer: Words) -> None:
        ratio, medians = paired(self.launches, lambda: self.wall_seconds(sweep), lambda: self.wall_seconds(peer), "s")
        show(f"checked sweep over {name}'s unchecked", ratio, "1.0 or less", medians)

    def memory(self) -> None:
        for collective in ("all_reduce", "broadcast", "all_gather"):
            words = (self.build / "collbench", "run", "--collectives", collective, "--sizes", "256M")
            buffers = json.loads(self.launch(*words, "--dry-run", "--format", "json"))["memory_per_rank_bytes"] / MIB
            peak = self.peak_mib(words)
            show(f"memory over the buffers, {collective}", f"{peak - buffers:+.0f} MiB", "+64 or less",
                 f"{peak:.0f} MiB with {buffers:.0f} of buffers")
        bare = self.peak_mib((self.build / "benchmarks/bare_loop", 256 * MIB, 1))
        show("the same for the bare all_reduce loop", f"{bare - 512:+.0f} MiB", "none", "MPI's own working space")

    def growth(self) -> None:
        def plan(cases: int, output: str) -> Words:
            # Sizes stay small, so that the calls themselves cost the same in both plans.
            sizes = f"8:{8 * max(cases // 100, 1)}:+8"
            axes = ("--ops", "all", "--dtypes", "all", "--placement", "both") if cases > 1 else ()
            return self.ours(sizes, *axes, "--iters", 10, "--warmup", 1, "--output", output)

        with tempfile.TemporaryDirectory() as folder:
            # A file each, as a run reads the report that it is about to replace.
            plans = {cases: plan(cases, f"{folder}/{cases}.json") for cases in (1, 2000, 20000)}
            for what, measure, unit, scale in (("time per case", self.wall_seconds, "us", 1e6),
                                               ("memory per result", self.peak_mib, "KiB", 1024)):
                figures = in_turns(3, *[lambda words=words: measure(words) for words in plans.values()])
                base, few, many = map(statistics.median, figures)
                few, many = scale * (few - base) / 2000, scale * (many - base) / 20000
                show(f"{what}, 20,000 over 2,000", f"{many / few:.2f}", "1.2 or less",
                     f"{many:.1f} {unit} over {few:.1f}")


def main() -> None:
    steps = {"bare": Bench.against_bare_loop, "peers": Bench.against_peers,
             "memory": Bench.memory, "growth": Bench.growth}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--peers", type=Path, help="a folder that holds osu_allreduce and IMB-MPI1")
    parser.add_argument("--launches", type=int, default=15)
    parser.add_argument("--only", choices=steps, action="append")
    options = parser.parse_args()
    bench = Bench(options.build.resolve(), options.peers, options.launches)
    for name in options.only or steps:
        steps[name](bench)


if __name__ == "__main__":
    main()
