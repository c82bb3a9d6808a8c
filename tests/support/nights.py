"""Saved reports of made-up nightly runs."""

import datetime
import json
import random

SWEEPS = ("all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast")
FIRST = datetime.datetime(2026, 1, 1, 2)


def start_of(night):
    return f"{FIRST + datetime.timedelta(days=night - 1):%Y-%m-%dT%H:%M:%S}Z"


def report_of(night, factor=1, library="4.1.4", sweeps=SWEEPS[:2], **labels):
    """`factor` is a number, or a function of the size. The noise is 2%."""
    noise = random.Random(f"{night} {labels}")
    results = []
    for collective in sweeps:
        for size in (1 << power for power in range(10, 29, 3)):
            time = (10 + size / 1e4) * (factor(size) if callable(factor) else factor) * noise.gauss(1, 0.02)
            results.append({
                "case_id": f"{collective}/{size}/world", "collective": collective, "bytes": size, "layout": "world",
                "status": "passed", "busbw_gbytes_s": size / time / 1e3, "ceiling_gbytes_s": 12.5,
                "time_us": {"median": time, "ci_low": 0.99 * time, "ci_high": 1.01 * time},
            })
    run = {"command": "run", "backend": "mpi", "world_size": 4, "started_at": start_of(night),
           "labels": labels, "libraries": {"mpi": library}}
    return {"schema_version": 1, "status": "passed", "exit_code": 0, "run": run, "results": results}


def save(folder, name, report):
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.json").write_text(json.dumps(report))
    return folder / f"{name}.json"


def save_upgrade(folder):
    """Fifteen nights, 35% slower from night 11, when the library was upgraded."""
    return [
        save(folder, f"night{night:02}", report_of(night, *((1.35, "5.0.3") if night >= 11 else ()), cluster="east"))
        for night in range(1, 16)
    ]
