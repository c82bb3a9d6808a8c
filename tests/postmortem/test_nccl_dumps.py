"""Dumps of a simulated job with tensor, data and pipeline groups on three hosts."""

import gzip
import os
import pickle
import random
import xml.dom.minidom

import pytest
from support.postmortem import PASSED, drained, timeout_lines, verdict
from support.program import assert_refused, reasons
from support.simulated_job import RANKS, START_NS, Job, host_of, program, start_log, write_dumps

SEEDS = int(os.environ.get("POSTMORTEM_SEEDS", 4))  # how many jobs to simulate for each fault


def random_job(fault, seed, only_collectives=False):
    generator = random.Random(seed)
    rank = generator.randrange(RANKS)
    places = [i for i, call in enumerate(program(rank)) if 20 <= i < 40 and (call.number or not only_collectives)]
    return Job(fault, rank, generator.choice(places)).run()


@pytest.fixture
def examine(collbench, tmp_path):
    (tmp_path / "job.log").write_text(start_log())
    return lambda *more: collbench.with_report("postmortem", "dumps", "job.log", *more)


@pytest.fixture
def dumps(tmp_path):
    return tmp_path / "dumps"


@pytest.mark.parametrize("options", [{}, {"timing": True}, {"only_active": True}], ids=str)
@pytest.mark.parametrize("fault, reason", [("host", "call_not_made"), ("inside", "call_not_finished")])
def test_a_fault_at_any_rank_and_call_names_that_rank_and_drains_its_host(examine, dumps, fault, reason, options):
    for seed in range(SEEDS):
        job = random_job(fault, seed, only_collectives=fault == "inside")
        job.write(dumps, **options)
        outcome = examine()
        assert verdict(outcome) == (4, [reason], [job.rank]), (seed, outcome.text)
        assert drained(outcome) == [host_of(job.rank)]


def test_a_stuck_gpu_is_named_when_starts_are_recorded_and_else_nobody_is(examine, dumps):
    for seed in range(SEEDS):
        job = random_job("gpu", seed)
        job.write(dumps, timing=True)
        assert verdict(examine()) == (4, ["call_not_started"], [job.rank]), seed
        job.write(dumps)
        outcome = examine()
        assert verdict(outcome) == (4, ["all_inside_call"], []), seed
        assert "TORCH_NCCL_ENABLE_TIMING=1" in outcome.errors[0]["advice"]


def test_a_dead_link_gives_the_diagnose_command_for_the_hosts_of_that_call(examine, dumps, tmp_path):
    place = next(i for i, call in enumerate(program(9)) if i > 20 and call.name == "send 1->2")
    Job("link", 9, place).run().write(dumps, timing=True)
    outcome = examine("--exclude-file", "drain.txt")
    assert verdict(outcome) == (4, ["all_inside_call"], [])
    assert outcome.errors[0]["affected_hosts"] == ["gpu2", "gpu3"]
    advice = outcome.errors[0]["advice"]
    assert "--nodelist 'gpu[2-3]'" in advice and "collbench diagnose" in advice
    assert (tmp_path / "drain.txt").read_text() == ""


@pytest.mark.parametrize("damage", ["missing", "empty", "half", "half gzipped"])
def test_a_missing_or_cut_off_dump_is_evidence(examine, dumps, tmp_path, damage):
    for seed in range(SEEDS):
        job = random_job("host", seed)
        path = job.write(dumps) / f"nccl_trace_rank_{job.rank}"
        content = gzip.compress(path.read_bytes()) if "gzipped" in damage else path.read_bytes()
        path.write_bytes(content[: len(content) // 2] if "half" in damage else b"")
        if damage == "missing":
            path.unlink()
        outcome = examine()
        assert verdict(outcome) == (4, ["rank_left_nothing"], [job.rank]), (seed, outcome.text)
        assert ("damage" in outcome.errors[0]["evidence"]) == (damage != "missing")
        assert drained(outcome) == []
        # Its peers logged a timeout and it none. But a rank that began a dump was alive.
        (tmp_path / "errors.log").write_text(timeout_lines(set(range(RANKS)) - {job.rank}))
        outcome = examine("errors.log")
        assert verdict(outcome) == (4, ["rank_left_nothing"], [job.rank]), (seed, outcome.text)
        assert drained(outcome) == ([host_of(job.rank)] if damage == "missing" else [])


def test_a_lost_dump_does_not_turn_a_dead_link_into_a_drain(examine, dumps, tmp_path):
    (Job("link", 0, 7).run().write(dumps) / "nccl_trace_rank_5").unlink()
    (tmp_path / "errors.log").write_text(timeout_lines(range(RANKS)))
    assert drained(examine()) == [] and drained(examine("errors.log")) == []


@pytest.mark.parametrize("steps, age_s, expected", [
    (3, 86400, (4, ["rank_left_nothing"], [13])), (1000, 86400, (4, ["rank_left_nothing"], [13])), (3, 0, PASSED),
], ids=["a shorter attempt", "a longer attempt", "maybe of this one"])
def test_a_leftover_dump_does_not_hide_a_hang(examine, dumps, steps, age_s, expected):
    Job("host", 13, 22).run().write(dumps)
    earlier = Job()
    for _ in range(steps):
        earlier.advance()
    leftover = earlier.dump(13)
    for entry in leftover["entries"]:
        entry["time_created_ns"] -= age_s * 10**9
    write_dumps(dumps, {13: leftover})
    outcome = examine()
    assert verdict(outcome) == expected and "NO FAULT FOUND" not in outcome.stdout
    assert "dumps_missing" not in reasons(outcome)  # a clock that is behind makes no dump a leftover


@pytest.mark.parametrize("text", ["", "step 1 loss 3\n"])
def test_a_log_with_nothing_to_read_is_ignored(examine, dumps, tmp_path, text):
    Job("host", 13, 22).run().write(dumps)
    (tmp_path / "slurm-42.out").write_text(text)
    outcome = examine("slurm-42.out")
    assert verdict(outcome) == (4, ["call_not_made"], [13]) and "ignored slurm-42.out" in outcome.stderr


def test_the_lost_dump_of_a_healthy_rank_never_drains_its_host(examine, dumps):
    job = random_job("host", 3)
    for rank in set(range(RANKS)) - {job.rank}:
        (job.write(dumps) / f"nccl_trace_rank_{rank}").unlink()
        outcome = examine()
        assert drained(outcome) == [host_of(job.rank)], (rank, outcome.text)


def test_one_hosts_dumps_alone_blame_no_other_host(examine, dumps):
    job = Job("host", 20, 25).run()
    write_dumps(dumps, {rank: job.dump(rank) for rank in range(8)})
    outcome = examine()
    assert verdict(outcome) == (4, ["culprit_unknown"], [])
    assert "TORCH_FR_DUMP_TEMP_FILE" in outcome.errors[0]["advice"] and drained(outcome) == []


@pytest.mark.parametrize("change", [{"elements": 7}, {"name": "broadcast"}])
@pytest.mark.parametrize("group_size", [2, 4])
def test_a_different_call_is_named_even_in_a_pair_and_drains_nobody(examine, dumps, change, group_size):
    job = Job("link", 11)
    job.at = next(i for i, c in enumerate(job.programs[11]) if i > 30 and c.number and len(c.members) == group_size)
    vars(job.programs[11][job.at]).update(change)
    job.run().write(dumps)
    outcome = examine()
    assert verdict(outcome) == (4, ["calls_differ"], [11])
    assert drained(outcome) == []


def test_swapped_calls_are_a_cycle_that_drains_nobody(examine, dumps):
    job = Job()
    calls = job.programs[5]
    place = next(i for i, call in enumerate(calls) if i > 30 and call.elements == 65536)
    calls[place : place + 2] = calls[place + 1], calls[place]
    job.run().write(dumps)
    outcome = examine()
    assert verdict(outcome) == (4, ["call_order_differs"], [5])
    assert outcome.errors[0]["evidence"]["cycle_ranks"] == [1, 3, 5, 7] and drained(outcome) == []


def test_a_rank_that_posted_a_receive_early_is_still_named(examine, dumps):
    job = Job("host", 9, next(i for i, call in enumerate(program(9)) if i > 20 and call.elements == 65536)).run()
    all_dumps = {rank: job.dump(rank) for rank in range(RANKS)}
    entries = all_dumps[9]["entries"]
    early = next(entry for entry in reversed(entries) if entry["profiling_name"] == "nccl:recv 1<-0")
    early.update(state="scheduled", retired=False, time_discovered_completed_ns=None)
    write_dumps(dumps, all_dumps)
    assert verdict(examine()) == (4, ["call_not_made"], [9])


def test_the_parts_of_a_batch_take_the_state_of_its_closing_entry(examine, dumps):
    job = Job().run()
    all_dumps = {rank: job.dump(rank) for rank in range(RANKS)}
    for dump in all_dumps.values():
        entries = []
        for entry in dump["entries"]:
            if entry["is_p2p"]:
                entries.append(entry | {"state": "scheduled", "retired": False, "time_discovered_completed_ns": None})
            entries.append(entry | ({"profiling_name": "nccl:coalesced"} if entry["is_p2p"] else {}))
        dump["entries"] = [entry | {"record_id": i} for i, entry in enumerate(entries)]
    write_dumps(dumps, all_dumps)
    assert verdict(examine()) == PASSED


def set_file_times(folder, dumps, quiet_s):
    for rank, dump in dumps.items():
        written = dump["entries"][-1]["time_created_ns"] + int(quiet_s * 1e9)
        os.utime(folder / f"nccl_trace_rank_{rank}", ns=(written, written))


# Without the files' times, dumps that are only a few calls apart can look just like a hang.
@pytest.mark.parametrize("calls_apart, has_file_times", [(2, True), (10, True), (30, False)])
def test_dumps_of_a_running_job_at_different_moments_are_no_hang(examine, dumps, calls_apart, has_file_times):
    for seed in range(SEEDS):
        job, all_dumps = Job(), {}
        moments = random.Random(seed).choices(range(10, 10 + calls_apart), k=RANKS)
        for moment in range(10 + calls_apart):
            job.advance()
            all_dumps |= {rank: job.dump(rank) for rank in range(RANKS) if moments[rank] == moment}
        write_dumps(dumps, all_dumps)
        if has_file_times:
            set_file_times(dumps, all_dumps, 0.01)
        outcome = examine()
        assert verdict(outcome) == PASSED and "job_was_running" in reasons(outcome), seed


def test_copies_in_which_some_calls_could_go_on_are_inconclusive(examine, dumps):
    earlier, later = Job(), Job()
    for job, calls in ((earlier, 12), (later, 13)):
        for _ in range(calls):
            job.advance()
    write_dumps(dumps, {rank: (earlier if rank % 3 == 0 else later).dump(rank) for rank in range(RANKS)})
    outcome = examine()
    assert verdict(outcome) == PASSED and "hang_undecided" in reasons(outcome)


def test_calls_that_the_watchdog_has_not_seen_yet_show_a_running_job(examine, dumps):
    job = random_job("host", 1)
    all_dumps = {rank: job.dump(rank) for rank in range(RANKS)}
    for active_ranks, code in (([job.rank], 4), (range(RANKS), 0)):
        for rank in active_ranks:
            all_dumps[rank]["entries"][job.done[rank] - 1]["retired"] = False
        write_dumps(dumps, all_dumps)
        assert examine().code == code


@pytest.mark.parametrize("quiet_s, code", [(0.2, 0), (30, 4), (600, 4)])
def test_the_files_times_tell_a_moments_wait_from_a_hang(examine, dumps, quiet_s, code):
    job = random_job("host", 1)
    job.write(dumps)
    set_file_times(dumps, {rank: job.dump(rank) for rank in range(RANKS)}, quiet_s)
    assert examine().code == code


def data_parallel_dumps(lateness_s, field, ranks=8, steps=40):
    """One all_reduce in each step of 300 ms. The watchdog looks every 100 ms, at a different moment on each rank."""
    dumps = {rank: {"version": "2.10", "entries": []} for rank in range(ranks)}
    generator, now = random.Random(1), 0
    phases = [generator.uniform(0, 0.1) for _ in dumps]
    for step in range(steps):
        arrivals = [now + 0.3 + generator.uniform(0, 0.01) + lateness_s(rank, step) for rank in dumps]
        now = max(arrivals) + 0.002
        for rank, dump in dumps.items():
            clock = START_NS + rank * 10**12
            dump["entries"].append({
                "record_id": step, "process_group": ["0", "default_pg"], "collective_seq_id": step + 1,
                "profiling_name": "nccl:all_reduce", "state": "completed",
                "time_created_ns": clock + int(arrivals[rank] * 1e9),
                "time_discovered_completed_ns": clock + int((now + (phases[rank] - now) % 0.1) * 1e9),
            } | ({"duration_ms": (now - arrivals[rank]) * 1e3} if field == "duration_ms" else {}))
    return dumps


@pytest.mark.parametrize("field", ["duration_ms", "the watchdog's times"])
@pytest.mark.parametrize("lateness_s, expected", [
    (lambda rank, step: 0.25 * (rank == 6), (3, ["rank_arrives_late"], [6])),
    (lambda rank, step: 0.25 * (rank in (2, 3)), (3, ["rank_arrives_late"], [2, 3])),
    (lambda rank, step: 0, PASSED),
    (lambda rank, step: 60 * (rank == 0 and step == 20), PASSED),
    (lambda rank, step: 0.25 * (rank == step % 8), PASSED),
], ids=["one", "two", "none", "a checkpoint", "each in turn"])
def test_a_straggler_is_a_rank_that_is_late_step_after_step(collbench, dumps, field, lateness_s, expected):
    write_dumps(dumps, data_parallel_dumps(lateness_s, field))
    outcome = collbench.with_report("postmortem", dumps)
    assert verdict(outcome) == expected, outcome.text
    for finding in outcome.errors:
        assert finding["evidence"]["lost_per_step_s"] == pytest.approx(0.25, abs=0.05)


def blocking_dumps(groups_in_step, delay_s, starts_with_barriers, skew_s=0.0):
    """Four ranks on Gloo, where a call holds its rank until all have come. Rank 2 is late before every call."""
    dumps = {rank: {"version": "2.10", "entries": []} for rank in range(4)}
    now, numbers = [0.0] * 4, {}
    calls = [("barrier", (0, 1, 2, 3), 0, 0)] * 3 * starts_with_barriers
    calls += [("all_reduce", group, 0.03 * (i < 2), delay_s) for i, group in enumerate(groups_in_step)] * 20
    for name, group, compute_s, late_s in calls:
        numbers[group] = numbers.get(group, 0) + 1
        arrivals = {rank: now[rank] + compute_s + late_s * (rank == 2) for rank in group}
        for rank, arrival in arrivals.items():
            now[rank] = max(arrivals.values()) + 0.0005
            dumps[rank]["entries"].append({
                "process_group": ["0" if len(group) == 4 else str(group), ""], "collective_seq_id": numbers[group],
                "profiling_name": f"gloo:{name}", "retired": True,
                "time_created_ns": START_NS + int((arrival + skew_s * (rank == 1)) * 1e9),
            })
    return dumps


def test_a_rank_that_is_late_at_every_call_is_told_from_its_partner_and_from_a_clock(collbench, dumps):
    def examine(*job):
        return collbench.with_report("postmortem", write_dumps(dumps, blocking_dumps(*job)))

    world, grid = [(0, 1, 2, 3)], [(0, 1), (2, 3), (0, 2), (1, 3), (0, 1, 2, 3)]
    assert verdict(examine(grid, 0.08, False)) == (3, ["rank_arrives_late"], [2])
    assert verdict(examine(world, 0.08, True, 5.0)) == (3, ["rank_arrives_late"], [2])
    assert verdict(examine(world, 0, True, 0.02)) == PASSED
    for outcome, rank in ((examine(world, 0.08, False), 2), (examine(world, 0, False, 0.02), 1)):
        assert verdict(outcome) == PASSED and outcome.report["findings"][0]["evidence"]["late_ranks"] == [rank]


def test_every_format_names_the_culprit_and_a_saved_report_reads_the_same(collbench, examine, dumps, tmp_path):
    Job("host", 13, 25).run().write(dumps)
    endings = ("md", "html", "csv", "xml", "prom")
    outcome = examine("--label", "job=42", "--exclude-file", "drain.txt", *(f"--output=out.{e}" for e in endings))
    text = {ending: (tmp_path / f"out.{ending}").read_text() for ending in endings}
    assert (tmp_path / "drain.txt").read_text() == "gpu2\n"
    assert "HUNG: caused by rank 13; 23 ranks only waited; hosts to drain: gpu2" in outcome.stdout
    assert "Who waits for whom" in text["md"] and "Who waits for whom" in text["html"]
    assert '<span class="rank h4" title="gpu2">13</span>' in text["html"]
    assert ",13,gpu2,culprit,call_not_made\n" in text["csv"]
    assert 'job="42",kind="hang",rank="13"} 1' in text["prom"]
    assert "rank 13 (gpu2) never made" in xml.dom.minidom.parseString(text["xml"]).toxml()
    assert collbench("report", "report.json").stdout.split("\n")[2:] == outcome.stdout.split("\n")[2:]


def test_a_config_file_gives_the_flags(examine, dumps, tmp_path):
    Job("host", 13, 25).run().write(dumps)
    (tmp_path / "flags.json").write_text('{"exclude_file": "drain.txt", "labels": {"job": "42"}}')
    assert examine("--config", "flags.json").report["run"]["labels"] == {"job": "42"}
    assert (tmp_path / "drain.txt").read_text() == "gpu2\n"


def test_a_pickle_with_code_is_refused_and_not_run(collbench, dumps, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("it_ran",)

    (Job().run().write(dumps) / "nccl_trace_rank_3").write_bytes(pickle.dumps({"entries": MakesAFolder()}))
    assert_refused(collbench("postmortem", dumps), "would run code")
    assert not (tmp_path / "it_ran").exists()


def test_files_that_are_not_of_one_job_are_refused(collbench, dumps, tmp_path):
    job = Job().run()
    job.write(dumps)
    other = job.dump(0)
    for entry in other["entries"]:
        entry["time_created_ns"] += 10**14
    write_dumps(tmp_path / "other", {0: other})
    assert_refused(collbench("postmortem", dumps, "other"), "are both rank 0, from different jobs")
    assert_refused(collbench("postmortem", dumps, "--ranks", 8), "correct --ranks")
    (dumps / "nccl_trace_rank_0").rename(dumps / "nccl_trace_rank_9")
    assert_refused(collbench("postmortem", dumps), "cannot be from rank 9")


def test_bad_paths_are_refused(collbench, dumps, tmp_path):
    dumps.mkdir()
    (tmp_path / "notes.txt").write_text("nothing here\n")
    assert_refused(collbench("postmortem"), "needs a job's dumps")
    assert_refused(collbench("postmortem", dumps), "found no flight recorder dump")
    (tmp_path / "other").mkdir()
    for name in "abc":
        (tmp_path / "other" / name).write_text("nothing here\n")
    assert_refused(collbench("postmortem", "other"), "of a PyTorch job. Also ignored 2 other files. Before")
    assert_refused(collbench("postmortem", "absent"), "No such file")
    assert_refused(collbench("postmortem", "notes.txt"), "it is not a flight recorder dump")
    path = Job().write(dumps) / "nccl_trace_rank_1"
    assert_refused(collbench("postmortem", dumps, "--exclude-file", path), "is also an input")


@pytest.mark.parametrize("command", [("report",), ("diagnose", "--from")])
def test_other_commands_point_to_postmortem(collbench, dumps, tmp_path, command):
    Job().run().write(dumps)
    (tmp_path / "trace.gz").write_bytes(gzip.compress(b'{"traceEvents": []}'))
    (tmp_path / "job.log").write_text("[rank0]:[E ProcessGroupNCCL.cpp:1] Watchdog caught collective operation timeout")
    logs = {"nccl.log": start_log(), "raised.log": "[rank3]: KeyError: 'x'\n",
            "torchrun.log": "  host      : n1\n  rank      : 3 (local_rank: 3)\n  exitcode  : 1 (pid: 7)\n"}
    for name, text in logs.items():
        (tmp_path / name).write_text(text)
    for path in (dumps, dumps / "nccl_trace_rank_0", dumps / "nccl_trace_rank_4", "trace.gz", "job.log", *logs):
        assert_refused(collbench(*command, path), "'collbench postmortem'")
