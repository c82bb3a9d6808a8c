"""Time and memory of `collbench postmortem` on large jobs.

    python3 benchmarks/postmortem_scale.py build/collbench [RANKS ...]

Each rank's dump is a pickle of 2,000 entries with stack frames, of a job with tensor groups of 8 and data groups across
them. It is judged once with a straggler, and once with a rank that stopped too. 4,096 ranks take 1.8 GB in TMPDIR.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ENTRIES = 2000
CALLS_IN_STEP = 10
CULPRIT = 77
FRAMES = [{"name": f"f{i}", "filename": f"/lib/torch/nn/module{i}.py", "line": i} for i in range(11)]
FRAMES.append({"name": "step", "filename": "train.py", "line": 41})


def entries_of(wait_ms: float, data_wait_ms: float, count: int, finished: int) -> bytes:
    """The groups' names are placeholders, so that ranks can share one pickle."""
    entries, numbers = [], [0, 0]
    for i in range(count):
        is_data = i % CALLS_IN_STEP == CALLS_IN_STEP - 1
        numbers[is_data] += 1
        created = 1_700_000_000 * 10**9 + i * 20_000_000
        entries.append({
            "frames": list(FRAMES), "record_id": i, "pg_id": 1 + is_data,
            "process_group": ("DDDDD", "data") if is_data else ("TTTTT", "tensor"),
            "thread_name": "python", "thread_id": "1234", "collective_seq_id": numbers[is_data], "p2p_seq_id": 0,
            "op_id": numbers[is_data], "profiling_name": "nccl:all_reduce", "time_created_ns": created,
            "duration_ms": 1.0 + (data_wait_ms if is_data else wait_ms),
            "input_sizes": [[4096, 1, int(is_data) + 5120]], "input_dtypes": ["BFloat16"],
            "output_sizes": [[4096, 1, int(is_data) + 5120]], "output_dtypes": ["BFloat16"],
            "state": "completed" if i < finished else "scheduled", "time_discovered_started_ns": None,
            "time_discovered_completed_ns": created + 10**6 if i < finished else None, "retired": i < finished,
            "timeout_ms": 600_000, "is_p2p": False,
        })
    return pickle.dumps({"version": "2.10", "entries": entries}, 2)


def write_job(folder: Path, ranks: int, hangs: bool) -> None:
    done = ENTRIES - (1 if hangs else 0)
    culprit = entries_of(0, 0, ENTRIES - (2 if hangs else 0), done)
    partner = entries_of(5, 0, ENTRIES, done - (1 if hangs else 0))
    other = entries_of(0, 45, ENTRIES, done)
    world = str(list(range(ranks)))
    for rank in range(ranks):
        tensor, data = f"{10_000 + rank // 8}", f"{90_000 + rank % 8}"
        config = {
            "0": {"desc": "default_pg", "ranks": world},
            tensor: {"desc": "tensor", "ranks": str(list(range(rank // 8 * 8, rank // 8 * 8 + 8)))},
            data: {"desc": "data", "ranks": str(list(range(rank % 8, ranks, 8)))},
        }
        content = culprit if rank == CULPRIT else partner if rank // 8 == CULPRIT // 8 else other
        content = content.replace(b"TTTTT", tensor.encode()).replace(b"DDDDD", data.encode())
        # Before the final STOP, one more key and value, and SETITEM.
        more = b"".join(pickle.dumps(item, 2)[2:-1] for item in ("pg_config", config))
        (folder / f"rank_{rank}").write_bytes(content[:-1] + more + b"s.")


def measure(program: str, ranks: int, hangs: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, report = Path(scratch) / "dumps", Path(scratch) / "report.json"
        folder.mkdir()
        write_job(folder, ranks, hangs)
        size = sum(path.stat().st_size for path in folder.iterdir())
        start = time.monotonic()
        process = subprocess.Popen([program, "postmortem", folder, "--output", report], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - start
        blamed = [rank for finding in json.loads(report.read_text())["findings"] for rank in finding["ranks"]]
    if (os.waitstatus_to_exitcode(status), blamed) != (4 if hangs else 3, [CULPRIT]):
        sys.exit(f"wrong verdict: {blamed}")
    print(f"{ranks:6} ranks, {'hung' if hangs else 'slow'}: {size / 1e6:5.0f} MB, {seconds:5.1f} s, "
          f"{usage.ru_utime + usage.ru_stime:5.1f} s of CPU, {usage.ru_maxrss / 1024:5.0f} MiB", flush=True)


if __name__ == "__main__":
    for count in map(int, sys.argv[2:] or (512, 1024, 2048, 4096)):
        for is_hung in (False, True):
            measure(sys.argv[1], count, is_hung)
