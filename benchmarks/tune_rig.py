#!/usr/bin/python3
"""Tunes Open MPI on six hosts in network namespaces, and checks the rules file in new launches.

    benchmarks/tune_rig.py FOLDER

It compares `run` with the rules against the default and against the best forced algorithm, which is
found by a short launch of each and then measured again. The reports stay in FOLDER, and a second call
goes on where the first one stopped. Needs root.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.dont_write_bytecode = True
sys.path.insert(0, str(ROOT / "tests"))

from support import rig  # noqa: E402

PROGRAM = Path(os.environ.get("COLLBENCH_BUILD", ROOT / "build")).resolve() / "collbench"
COLLECTIVES = "all_reduce,broadcast"
SIZES = "64K,512K,4M"
BRIEFLY = ("--iters", "7", "--warmup", "0")
PRECISELY = ("--time-budget", "8s", "--precision", "1%")


def launch(hosts: rig.Rig, report: Path, flags: list[str], *words: str) -> dict[str, Any]:
    if not report.exists() or json.loads(report.read_text())["status"] != "passed":
        command = [*hosts.mpirun(report.parent), *flags, PROGRAM, *words, "--quiet", "--output", report]
        subprocess.run(command, check=True)
    return json.loads(report.read_text())


def times_ms(
    hosts: rig.Rig, report: Path, flags: list[str], how: tuple[str, ...], collectives: str = COLLECTIVES, sizes: str = SIZES
) -> dict[str, float]:
    saved = launch(hosts, report, flags, "run", "--collectives", collectives, "--sizes", sizes, *how)
    return {result["case_id"]: result["time_us"]["median"] / 1e3 for result in saved["results"]}


def main(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    rig.RATE_MBIT = 400
    forced: dict[str, tuple[str, float]] = {}
    with rig.Rig(6) as hosts:
        tuned = launch(hosts, folder / "tune.json", [], "tune", "--collectives", COLLECTIVES, "--sizes", SIZES,
                       "--write", "rules")
        with_rules = times_ms(hosts, folder / "rules.json", tuned["tuning"]["flags"].split(), PRECISELY)
        default = times_ms(hosts, folder / "default.json", [], PRECISELY)
        for case in tuned["tuning"]["cases"]:
            name, collective = case["case_id"], case["collective"]
            trials = []
            for one in case["candidates"][1:]:
                flags = [word for key, value in one["settings"].items() for word in ("-x", f"{key}={value}")]
                report = folder / f"{collective}-{one['algorithm'].replace('/', '-')}.json"
                trials.append((times_ms(hosts, report, flags, BRIEFLY, collective)[name], one["algorithm"], flags))
            _, best, flags = min(trials)
            report = folder / f"best-{collective}-{case['bytes']}.json"
            forced[name] = best, times_ms(hosts, report, flags, PRECISELY, collective, str(case["bytes"]))[name]

    print(f"Tuning took {tuned['run']['duration_s']:.0f} s. Times in ms:")
    is_good = tuned["run"]["duration_s"] < 120 and any(default[case] >= 1.5 * with_rules[case] for case in default)
    for case in tuned["tuning"]["cases"]:
        name = case["case_id"]
        best, best_ms = forced[name]
        print(f"{name:42} default {default[name]:6.1f}  rules {with_rules[name]:6.1f} ({case['recommended']})"
              f"  best forced {best_ms:6.1f} ({best})")
        is_good &= with_rules[name] <= 1.1 * min(default[name], best_ms)
    return 0 if is_good else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()) if len(sys.argv) == 2 else __doc__)
