#!/usr/bin/python3
"""Tunes Open MPI on six hosts in network namespaces, and checks the rules file in new launches.

    benchmarks/tune_rig.py FOLDER

It compares `run` with the rules against the default and against every forced algorithm. The reports
stay in FOLDER, and a second call goes on where the first one stopped. Needs root.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.dont_write_bytecode = True
sys.path.insert(0, str(ROOT / "tests"))

from support import rig  # noqa: E402

PROGRAM = Path(os.environ.get("COLLBENCH_BUILD", ROOT / "build")).resolve() / "collbench"
COLLECTIVES = "all_reduce,broadcast"
SIZES = ("--sizes", "64K,512K,4M")


def launch(hosts: rig.Rig, report: Path, flags: list[str], *words: str) -> dict:
    if not report.exists() or json.loads(report.read_text())["status"] != "passed":
        command = [*hosts.mpirun(report.parent), *flags, PROGRAM, *words, *SIZES, "--quiet", "--output", report]
        subprocess.run(command, check=True)
    return json.loads(report.read_text())


def times_ms(hosts: rig.Rig, report: Path, flags: list[str], collectives: str = COLLECTIVES) -> dict[str, float]:
    saved = launch(hosts, report, flags, "run", "--collectives", collectives, "--iters", "7", "--warmup", "0")
    return {result["case_id"]: result["time_us"]["median"] / 1e3 for result in saved["results"]}


def main(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    rig.RATE_MBIT = 400
    forced: dict[str, dict[str, float]] = {}
    with rig.Rig(6) as hosts:
        tuned = launch(hosts, folder / "tune.json", [], "tune", "--collectives", COLLECTIVES, "--write", "rules")
        with_rules = times_ms(hosts, folder / "rules.json", tuned["tuning"]["flags"].split())
        default = times_ms(hosts, folder / "default.json", [])
        for case in tuned["tuning"]["cases"]:
            for one in case["candidates"][1:]:
                flags = [word for name, value in one["settings"].items() for word in ("-x", f"{name}={value}")]
                report = folder / f"{case['collective']}-{one['algorithm'].replace('/', '-')}.json"
                time = times_ms(hosts, report, flags, case["collective"])[case["case_id"]]
                forced.setdefault(case["case_id"], {})[one["algorithm"]] = time

    print(f"Tuning took {tuned['run']['duration_s']:.0f} s. Times in ms:")
    is_good = tuned["run"]["duration_s"] < 120 and any(default[case] >= 1.5 * with_rules[case] for case in default)
    for case in tuned["tuning"]["cases"]:
        name = case["case_id"]
        best = min(forced[name], key=forced[name].get)
        print(f"{name:42} default {default[name]:6.1f}  rules {with_rules[name]:6.1f} ({case['recommended']})"
              f"  best forced {forced[name][best]:6.1f} ({best})")
        is_good &= with_rules[name] <= 1.1 * min(default[name], forced[name][best])
    return 0 if is_good else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()) if len(sys.argv) == 2 else __doc__)
