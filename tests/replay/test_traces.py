"""Steps that are read from a job's files: of real PyTorch on Gloo, and of a simulated NCCL job."""

import json
import math
import subprocess
from collections import Counter

import pytest
from support.program import QUICK, assert_refused, environment, require
from support.replay import SMALL, TRAINER, calls_of, dry_run, saved, torch_python
from support.simulated_job import RANKS, Job, write_dumps

MODES = {"ddp": ("dp=4",), "small_buckets": ("dp=4", "--bucket-size", "2M"),
         "fsdp": ("dp=4", "--sharding", "fsdp"), "tp": ("tp=4",)}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    (folder / "config.json").write_text(json.dumps(SMALL))
    done = subprocess.run([torch_python(), TRAINER, folder / "config.json", folder, *MODES], env=environment(),
                          capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return folder


def issued(folder):
    """What PyTorch's own recorder saw in one step, in which every tensor is of float32."""
    counts = Counter()
    for call in json.loads((folder / "calls.json").read_text())["calls"]:
        elements = max(sum(map(math.prod, call[side])) for side in ("input_sizes", "output_sizes"))
        counts[call["profiling_name"].removeprefix("gloo:"), 4 * elements] += 1
    return counts


@pytest.mark.parametrize("mode", MODES)
def test_generated_calls_are_those_of_pytorch(collbench, trained, mode):
    workload = dry_run(collbench, "--model", trained, "--parallel", *MODES[mode])
    assert workload["parameters"] == json.loads((trained / mode / "calls.json").read_text())["parameters"]
    # PyTorch makes Gloo's reduce_scatter of an all_reduce.
    generated = {(name.replace("reduce_scatter", "all_reduce"), size): count for (name, size), count in calls_of(workload).items()}
    assert generated == issued(trained / mode)


@pytest.mark.parametrize("files", ["traces", "dumps", "traces/2.json"])
@pytest.mark.parametrize("mode", MODES)
def test_one_step_is_found_in_real_files(collbench, trained, mode, files):
    workload = dry_run(collbench, "--trace", trained / mode / files)
    assert (workload["world_size"], calls_of(workload)) == (4, issued(trained / mode))


def test_a_real_trace_is_replayed_beside_its_own_times(collbench, trained):
    require("gloo")
    outcome = collbench.with_report("replay", "--trace", trained / "fsdp" / "traces", "--backend", "gloo", *QUICK)
    assert outcome.code == 0 and "The job communicated for" in outcome.stdout, outcome.text
    workload = outcome.report["workload"]
    assert 0 < workload["traced_communication_us"] < workload["traced_step_us"]
    assert all(call["traced_us"] > 0 and call["time_us"] > 0 for call in workload["calls"])


def script_of(collbench, *files):
    dry_run(collbench, "--trace", *files, "--save-workload", "step.json")
    return json.loads((collbench.folder / "step.json").read_text())


def test_a_pipeline_keeps_its_groups_and_its_order(collbench):
    script = script_of(collbench, Job().run().write(collbench.folder / "dumps"))
    assert script["world_size"] == RANKS
    assert script["groups"]["pipeline"] == [[rank, rank + 8, rank + 16] for rank in range(8)]
    assert sorted(groups[0] for name, groups in script["groups"].items() if name.startswith("tensor")) == [[0, 1], [8, 9], [16, 17]]
    assert [(step["from"], step["to"]) for step in script["steps"] if step["collective"] == "send"] == [(0, 1), (1, 2), (2, 1), (1, 0)]
    assert Counter(step["collective"] for step in script["steps"]) == {"send": 4, "receive": 4, "all_gather": 6, "all_reduce": 6 + 3 + 1}
    kinds = dry_run(collbench, "--workload", "step.json")["groups"]
    assert {kind["name"]: kind["count"] for kind in kinds} == {"world": 1, "tensor": 12, "data": 6, "pipeline": 8}


def test_one_ranks_dump_stands_for_all(collbench):
    script = script_of(collbench, Job().run().write(collbench.folder / "dumps") / "nccl_trace_rank_11")
    assert script["groups"]["tensor"] == [[rank, rank + 1] for rank in range(0, RANKS, 2)]
    assert sorted(sum(script["groups"]["data"], [])) == list(range(RANKS))
    assert any("1 of the 24 ranks" in line for line in script["assumptions"])
    assert_refused(collbench("replay", "--workload", "step.json", "--ranks", 4), "are for 24 ranks")


def dump_of(*calls):
    return {"version": "2.10", "pg_config": {name: {"name": name, "ranks": "[0, 1]"} for name in "01"}, "entries": [
        {"record_id": place, "pg_id": int(group), "process_group": (group, ""), "collective_seq_id": 1, "state": "scheduled",
         "profiling_name": f"nccl:{name}", "input_sizes": [[8]], "input_dtypes": ["Float"]}
        for place, (group, name) in enumerate(calls)]}


@pytest.mark.parametrize("second, cause", [
    ([("1", "broadcast"), ("0", "all_reduce")], "order their calls differently"),
    ([("0", "broadcast"), ("1", "broadcast")], "disagree on call 1 of group 0"),
])
def test_a_job_that_would_deadlock_is_refused(collbench, second, cause):
    dumps = {0: dump_of(("0", "all_reduce"), ("1", "broadcast")), 1: dump_of(*second)}
    assert_refused(collbench("replay", "--trace", write_dumps(collbench.folder / "dumps", dumps)), cause)


def trace_of(*calls):
    """Each call is a group, a start and a length in us, in a step of 1,000 us."""
    events = [{"ph": "X", "name": "ProfilerStep#1", "ts": 0, "dur": 1000}]
    for number, (group, start, length) in enumerate(calls, 1):
        arguments = {"Collective name": "allreduce", "dtype": "Float", "In msg nelems": 8, "Process Group Name": group}
        events += [{"ph": "X", "name": "record_param_comms", "ts": 10 * number, "dur": 5, "args": arguments},
                   {"ph": "X", "name": "cudaLaunchKernel", "ts": 10 * number + 1, "dur": 1, "args": {"correlation": number}},
                   {"ph": "X", "cat": "kernel", "name": "ncclDevKernel", "ts": start, "dur": length, "args": {"correlation": number}}]
    groups = [{"pg_name": "1", "pg_desc": "mesh_tp", "ranks": [0, 1]}, {"pg_name": "2", "pg_desc": "mesh_dp", "ranks": [0, 2]}]
    return {"distributedInfo": {"rank": 0, "world_size": 4, "backend": "nccl", "pg_config": groups}, "traceEvents": events}


def test_gaps_and_overlap_come_from_the_kernels(collbench):
    trace = saved(collbench, trace_of(("1", 100, 50), ("2", 170, 600), ("1", 300, 50), ("1", 800, 100)), "trace.json")
    script = script_of(collbench, trace)
    assert (script["traced_step_us"], script["traced_communication_us"]) == (1000, 750)
    assert [(step["group"], step.get("waits_for"), step["delay_us"]) for step in script["steps"]] == [
        ("tp", None, 100), ("dp", [0], 20), ("tp", None, 150), ("tp", [1], 30), ("world", [0, 1], 100)]


def test_a_call_takes_its_size_from_the_member_that_has_it(collbench):
    def trace(rank):
        sizes = [("all_reduce", [[1000]]), ("scatter", [[8], [8]] if rank == 0 else None), ("all_reduce", [[10]])]
        events = [{"ph": "X", "name": f"gloo:{name}", "ts": 10 * place, "dur": 5,
                   "args": {"Input Dims": shapes, "Input type": ["float"]} if shapes else {}} for place, (name, shapes) in enumerate(sizes)]
        return saved(collbench, {"distributedInfo": {"rank": rank, "world_size": 2}, "traceEvents": events}, f"{rank}.json")

    assert calls_of(dry_run(collbench, "--trace", trace(0), trace(1))) == {("all_reduce", 4000): 1, ("scatter", 64): 1, ("all_reduce", 40): 1}
    assert any("do not state the size" in line for line in dry_run(collbench, "--trace", trace(1))["assumptions"])


def test_a_trace_without_sizes_is_refused(collbench):
    trace = {"distributedInfo": {"rank": 0, "world_size": 2},
             "traceEvents": [{"ph": "X", "name": "gloo:all_reduce", "ts": 1, "dur": 1}]}
    assert_refused(collbench("replay", "--trace", saved(collbench, trace, "trace.json")), "record_shapes=True")
