"""A real PyTorch job on Gloo with overlapping groups, and one fault at one rank.

    python torch_job.py FOLDER FAULT CULPRIT [FAULT CULPRIT ...]

Run it with a Python that has PyTorch. Each job leaves its files in FOLDER/FAULT. The ranks are forked, so that
PyTorch is imported once. `same_call` takes the loopback interface down, so it needs a network namespace of its own.
"""

import datetime
import gzip
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

os.environ.update(TORCH_FR_BUFFER_SIZE="2000", GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")

import torch  # noqa: E402
import torch._inductor.codecache  # noqa: E402  A rank's first dump would import this, which takes seconds.
import torch.distributed as dist  # noqa: E402

RANKS = 6
STEPS = 12
FAULTY_STEP = 5
COMPUTE_S = 0.05
DELAY_S = 0.15
QUIET_S = 2  # a job is taken as hung when no rank has made a call for this long


class Rank:
    def __init__(self, folder, rank, fault, culprit):
        self.folder, self.rank, self.fault = folder, rank, fault
        self.is_culprit = rank == culprit
        self.dumps_json = (rank - culprit) % 3 == 1  # both forms in one job, as the reader must tell them by content
        self.activity = folder / ".activity"
        store = dist.FileStore(str(folder / ".store"), RANKS)
        dist.init_process_group("gloo", store=store, rank=rank, world_size=RANKS, timeout=datetime.timedelta(minutes=2))
        self.tensor = [dist.new_group([r, r + 1], group_desc="tensor") for r in range(0, RANKS, 2)][rank // 2]
        self.data = [dist.new_group(list(range(r, RANKS, 2)), group_desc="data") for r in range(2)][rank % 2]

    def dump(self):
        recorder = torch._C._distributed_c10d
        content = recorder._dump_fr_trace_json() if self.dumps_json else recorder._dump_fr_trace()
        (self.folder / f"rank_{self.rank}").write_bytes(content)

    def dump_when_quiet(self):
        while time.time() - self.activity.stat().st_mtime < QUIET_S:
            time.sleep(0.1)
        self.dump()
        time.sleep(1)  # or the ranks that have not dumped yet would see this one end
        os._exit(0)

    def step(self, fault):
        self.activity.touch()
        time.sleep(COMPUTE_S + (DELAY_S if self.is_culprit and self.fault.startswith("slow") else 0))
        if fault == "stall":
            time.sleep(60)
        if fault in ("freeze", "death"):
            os.kill(os.getpid(), signal.SIGSTOP if fault == "freeze" else signal.SIGKILL)
        if fault == "order":
            dist.all_reduce(torch.ones(1))
        dist.all_reduce(torch.ones(256), group=self.tensor)
        if fault == "other_call":
            dist.broadcast(torch.ones(1024), self.rank % 2, group=self.data)
        size, dtype = 512 if fault == "size" else 1024, torch.int32 if fault == "dtype" else torch.float32
        dist.all_reduce(torch.ones(size, dtype=dtype), group=self.data)
        dist.all_reduce(torch.ones(1))

    def cut_the_network(self):
        (self.folder / f".ready_{self.rank}").touch()
        while len(list(self.folder.glob(".ready_*"))) < RANKS:
            time.sleep(0.05)
        subprocess.run(["ip", "link", "set", "lo", "down"], check=True)
        self.activity.touch()
        dist.all_reduce(torch.ones(4096))

    def profile(self):
        schedule = torch.profiler.schedule(wait=0, warmup=1, active=STEPS - 1, repeat=1)
        with torch.profiler.profile(schedule=schedule, record_shapes=True) as profiler:
            for _ in range(STEPS):
                self.step(None)
                profiler.step()
        path = self.folder / f"{self.rank}.pt.trace.json"
        profiler.export_chrome_trace(str(path))
        path.with_suffix(".json.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()

    def run(self):
        dist.barrier()
        if self.fault.endswith("traced"):
            return self.profile()
        self.activity.touch()
        threading.Thread(target=self.dump_when_quiet, daemon=True).start()
        if self.fault == "running":
            threading.Timer(0.5 + 0.02 * self.rank, self.dump).start()
        try:
            for step in range(2 * STEPS if self.fault == "running" else STEPS):
                if step == FAULTY_STEP and self.fault == "same_call":
                    self.cut_the_network()
                self.step(self.fault if self.is_culprit and step == FAULTY_STEP else None)
        except RuntimeError:
            pass  # a peer has gone
        if self.fault != "running":
            self.dump()


def run_job(folder, fault, culprit):
    folder.mkdir(parents=True)
    (folder / ".activity").touch()
    ranks = []
    for rank in range(RANKS):
        if (pid := os.fork()) == 0:
            signal.alarm(100)
            try:
                Rank(folder, rank, fault, culprit).run()
            except Exception:
                traceback.print_exc()
            finally:
                os._exit(0)
        ranks.append(pid)
    for pid in ranks:
        _, status = os.waitpid(pid, os.WUNTRACED)
        if os.WIFSTOPPED(status):
            time.sleep(QUIET_S + 3)
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    for hidden in folder.glob(".*"):
        hidden.unlink()


if __name__ == "__main__":
    for name, number in zip(sys.argv[2::2], sys.argv[3::2]):
        run_job(Path(sys.argv[1]) / name, name, int(number))
