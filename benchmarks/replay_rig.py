#!/usr/bin/python3
"""Compares `collbench replay` with a real PyTorch job, on hosts in network namespaces.

The replay of the job's trace must communicate for as long as the job did, within 15%, and the
prediction from a sweep must be within 20% of the replay's step. Needs root, and torchrun on the
PATH. COLLBENCH_BUILD names the build folder.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.program import Collbench, Process, environment  # noqa: E402
from support.replay import SMALL, TRAINER, saved, torch_python  # noqa: E402
from support.rig import Rig, unavailable  # noqa: E402
from support.rig_cases import run_on  # noqa: E402


def train(rig: Rig, folder: Path, mode: str) -> None:
    ranks = [
        Process([*rig.on(host, folder), torch_python(), TRAINER, "config.json", ".", mode], folder,
                environment(RANK=host - 1, WORLD_SIZE=len(rig.hosts), GLOO_SOCKET_IFNAME="eth0"), f"train{host}")
        for host in rig.hosts
    ]
    for rank in ranks:
        outcome = rank.wait(300)
        assert outcome.code == 0, outcome.text


def communication_us(trace: Path) -> float:
    """The mean for a step. It is computed here, independently of collbench's trace reader."""
    events = [event for event in json.loads(trace.read_text())["traceEvents"] if event.get("ph") == "X"]
    total, reached = 0.0, 0.0
    for start, end in sorted((one["ts"], one["ts"] + one["dur"]) for one in events if one["name"].startswith("gloo:")):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total / sum(event["name"].startswith("ProfilerStep#") for event in events)


def is_met(rig: Rig, collbench: Collbench, mode: str) -> bool:
    # Tensor parallelism needs long sequences for the links to be the limit.
    saved(collbench, {**SMALL, "max_position_embeddings": 512} if mode == "tp" else SMALL)
    train(rig, collbench.folder, mode)
    traces = collbench.folder / mode / "traces"
    job_us = statistics.mean(communication_us(trace) for trace in traces.iterdir())
    replay = run_on(rig, collbench, "gloo", "replay", "--trace", traces, "--iters", 5).report["workload"]
    prediction = collbench.with_report("replay", "--trace", traces, "--predict-from", "run.json").report["workload"]
    to_job = replay["communication_us"] / job_us
    to_replay = prediction["step_us"] / replay["step_us"]
    met = abs(to_job - 1) <= 0.15 and abs(to_replay - 1) <= 0.2
    print(f"{mode:5} communication: job {job_us / 1e3:.0f} ms, replay {replay['communication_us'] / 1e3:.0f} ms "
          f"({to_job - 1:+.1%}); step: job {replay['traced_step_us'] / 1e3:.0f} ms, replay {replay['step_us'] / 1e3:.0f} ms, "
          f"predicted {prediction['step_us'] / 1e3:.0f} ms ({to_replay - 1:+.1%}){'' if met else '  MISSED'}", flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--modes", nargs="+", default=["ddp", "fsdp", "tp"], choices=["ddp", "fsdp", "tp"])
    parser.add_argument("--hosts", type=int, default=4)
    arguments = parser.parse_args()
    if reason := unavailable():
        print(f"skipped: {reason}")
        return 0
    # Short of cores, Gloo's socket thread would preempt the holder of a lock and then spin on it.
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    with Rig(arguments.hosts) as rig, tempfile.TemporaryDirectory() as folder:
        collbench = Collbench(Path(folder))
        try:
            run_on(rig, collbench, "gloo", "run", "--collectives", "all_reduce,all_gather", "--sizes", "64:4M:x4")
            collbench.report_path.rename(collbench.folder / "run.json")
            met = [is_met(rig, collbench, mode) for mode in arguments.modes]
        finally:
            collbench.end_all()
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
