"""Flight recorder dumps of a simulated NCCL job, for the faults that Gloo cannot show.

Each rank's host runs ahead of its GPU. The GPU takes calls in order, and a call ends when all members have reached it.
The simulation names no culprit: the dumps only record the state in which the job stops.
"""

import json
import pickle
from dataclasses import dataclass, field

TENSOR, DATA, STAGES = 2, 4, 3
RANKS = TENSOR * DATA * STAGES
STAGE_SIZE = TENSOR * DATA
STEPS = 6
HOST_LEAD = 5  # calls
START_NS = 1_700_000_000 * 10**9

GROUPS = [("default_pg", list(range(RANKS)))]
GROUPS += [("tensor", [r, r + 1]) for r in range(0, RANKS, TENSOR)]
GROUPS += [("data", list(range(s + t, s + STAGE_SIZE, TENSOR))) for s in range(0, RANKS, STAGE_SIZE) for t in (0, 1)]
GROUPS += [("pipeline", list(range(r, RANKS, STAGE_SIZE))) for r in range(STAGE_SIZE)]


@dataclass
class Call:
    group: int
    name: str
    elements: int
    members: list
    key: tuple = ()  # the same on all members
    number: int = 0
    sends: int = 0


def program(rank):
    def group(kind):
        return next(i for i, (name, members) in enumerate(GROUPS) if name == kind and rank in members)

    def collective(kind, name, elements):
        return Call(group(kind), name, elements, GROUPS[group(kind)][1])

    def transfer(name, direction):
        stage = rank // STAGE_SIZE
        if not 0 <= stage + direction < STAGES:
            return []
        text = f"{name} {stage}{'->' if name == 'send' else '<-'}{stage + direction}"
        ends = [rank, rank + direction * STAGE_SIZE]
        return [Call(group("pipeline"), text, 4096, ends if name == "send" else ends[::-1])]

    calls = []
    for _ in range(STEPS):
        for direction in (1, -1):
            calls += transfer("recv", -direction)
            calls += [collective("tensor", "_all_gather_base", 2048), collective("tensor", "all_reduce", 4096)]
            calls += transfer("send", direction)
        calls += [collective("data", "all_reduce", 65536), collective("default_pg", "all_reduce", 1)]
    counts = {}
    for call in calls:
        lane = (call.group, *call.members)
        counts[lane] = counts.get(lane, 0) + 1
        call.key = (lane, counts[lane])
        if " " in call.name:
            call.sends = counts[call.group] = counts.get(call.group, 0) + 1
        else:
            call.number = counts[lane]
    return calls


@dataclass
class Job:
    """A fault is one of `host`, `gpu`, `inside` and `link`, at the place in `rank`'s program that `at` gives."""

    fault: str = ""
    rank: int = -1
    at: int = -1
    programs: list = field(default_factory=lambda: [program(rank) for rank in range(RANKS)])
    done: list = field(default_factory=lambda: [0] * RANKS)

    def has(self, fault, rank, place):
        return (fault, rank, place) == (self.fault, self.rank, self.at)

    def issued(self, rank):
        limit = self.at if (self.fault, self.rank) == ("host", rank) else len(self.programs[rank])
        return min(limit, self.done[rank] + HOST_LEAD)

    def running(self, rank):
        place = self.done[rank]
        return self.programs[rank][place] if place < self.issued(rank) and not self.has("gpu", rank, place) else None

    def advance(self):
        """Ends every call that can end now, and says whether there was one."""
        before = list(self.done)
        for call in filter(None, [self.running(rank) for rank in range(RANKS)]):
            if all(self.running(m) and self.running(m).key == call.key for m in call.members):
                if not any(self.has("link", m, self.done[m]) for m in call.members):
                    for member in call.members:
                        self.done[member] += not self.has("inside", member, self.done[member])
        return self.done != before

    def run(self):
        while self.advance():
            pass
        return self

    def dump(self, rank, timing=False, only_active=False):
        own = [i for i, (_, members) in enumerate(GROUPS) if rank in members]
        entries, status = [], {}
        for place, call in enumerate(self.programs[rank][: self.issued(rank)]):
            is_done = place < self.done[rank]
            is_started = timing and (is_done or call is self.running(rank))
            # The hosts' clocks are hours apart.
            created = START_NS + rank // 8 * 7200 * 10**9 + place * 10**7
            counters = status.setdefault(str(own.index(call.group)), {"last_completed_collective": -1})
            counters["last_enqueued_collective"] = call.number or call.sends
            if is_done:
                counters["last_completed_collective"] = call.number or call.sends
            if is_done and only_active:
                continue
            entries.append({
                "frames": [{"name": "all_reduce", "filename": "/lib/torch/distributed/c10d.py", "line": 9},
                           {"name": "step", "filename": "train.py", "line": call.elements % 97}],
                "record_id": place, "pg_id": own.index(call.group),
                "process_group": (str(call.group), GROUPS[call.group][0]),
                "collective_seq_id": call.number, "p2p_seq_id": call.sends, "is_p2p": call.sends > 0,
                "profiling_name": f"nccl:{call.name}", "time_created_ns": created,
                "input_sizes": [[call.elements]], "input_dtypes": ["BFloat16"], "output_sizes": [[call.elements]],
                "state": "completed" if is_done else "started" if is_started else "scheduled",
                "time_discovered_started_ns": created + 1 if is_started else None,
                "time_discovered_completed_ns": created + 10**6 if is_done else None,
                "retired": is_done, "timeout_ms": 600_000,
            })
        config = {str(i): {"name": str(i), "desc": GROUPS[i][0], "ranks": str(GROUPS[i][1])} for i in own}
        return {"version": "2.10", "pg_config": config, "pg_status": status, "entries": entries}

    def write(self, folder, **options):
        return write_dumps(folder, {rank: self.dump(rank, **options) for rank in range(RANKS)})


def write_dumps(folder, dumps):
    """In each pickle protocol and in JSON by turns."""
    folder.mkdir(exist_ok=True)
    for rank, dump in dumps.items():
        content = json.dumps(dump).encode() if rank % 5 == 4 else pickle.dumps(dump, 2 + rank % 5)
        (folder / f"nccl_trace_rank_{rank}").write_bytes(content)
    return folder


def host_of(rank):
    return f"gpu{rank // 8 + 1}"


def start_log(ranks=RANKS):
    """NCCL's first lines, with a smaller communicator whose ranks are not the global ones."""
    lines = []
    for rank in range(ranks):
        prefix = f"{host_of(rank)}:{4000 + rank}:{5000 + rank} [{rank % 8}] NCCL INFO"
        lines.append(f"{prefix} Bootstrap: Using eth0:10.0.0.{rank // 8 + 1}<0>")
        for place, size in ((rank % 2, 2), (rank, ranks)):
            for stage in ("START", "COMPLETE"):
                lines.append(f"{prefix} comm 0x5a rank {place} nranks {size} cudaDev 0 commId 0x1f - Init {stage}")
    return "\n".join(lines) + "\n"
