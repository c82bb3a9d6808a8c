"""Real PyTorch jobs on Gloo: as saved in fixtures/, and run afresh where PyTorch is installed.

To save them again:  python tests/postmortem/test_gloo_jobs.py
"""

import gzip
import json
import os
import pickle
import random
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import pytest

TESTS = Path(__file__).parent.parent
sys.path.insert(0, str(TESTS))

from support.postmortem import PASSED, drained, verdict  # noqa: E402
from support.program import reasons  # noqa: E402
from support.replay import torch_python  # noqa: E402
from support.simulated_job import start_log  # noqa: E402

SAVED = TESTS / "fixtures" / "gloo_jobs.tar.xz"
# Each fault's exit code and reason. Gloo aborts a rank that gets more than it expects, so that one leaves no dump.
FAULTS = {
    "none": (0, None),
    "running": (0, None),
    "traced": (0, None),
    "stall": (4, "call_not_made"),
    "freeze": (4, "rank_left_nothing"),
    "death": (4, "rank_left_nothing"),
    "size": (4, "rank_left_nothing"),
    "dtype": (4, "calls_differ"),
    "other_call": (4, "calls_differ"),
    "order": (4, "call_order_differs"),
    "slow": (3, "rank_arrives_late"),
    "slow_traced": (3, "rank_arrives_late"),
    "same_call": (4, "all_inside_call"),  # last, as it takes the network down
}


def culprits(seed):
    generator = random.Random(seed)
    return {fault: generator.randrange(6) for fault in FAULTS}


def expected(fault, culprit):
    code, reason = FAULTS[fault]
    return (code, [reason], [] if fault == "same_call" else [culprit]) if reason else PASSED


def run_jobs(python, folder, culprit_of):
    words = [str(word) for pair in culprit_of.items() for word in pair]
    subprocess.run(
        ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", python, "-B",
         TESTS / "support" / "torch_job.py", folder, *words],
        check=True, timeout=600, capture_output=True,
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    with tarfile.open(SAVED) as archive:  # which keeps the files' times
        archive.extractall(folder)
    return folder


@pytest.mark.parametrize("fault", FAULTS)
def test_a_saved_job_gives_exactly_its_culprit(collbench, saved, fault):
    assert verdict(collbench.with_report("postmortem", saved / fault)) == expected(fault, culprits(0)[fault])


def test_a_new_job_gives_exactly_its_culprit(collbench, tmp_path):
    if not (python := torch_python()).exists():
        pytest.skip("PyTorch is not installed")
    if subprocess.run(["unshare", "--net", "ip", "link"], capture_output=True).returncode != 0:
        pytest.skip("a network namespace takes root and iproute2")
    culprit_of = culprits(int(os.environ.get("POSTMORTEM_SEED", 1)))  # another seed picks other ranks
    run_jobs(python, tmp_path / "jobs", culprit_of)
    verdicts = {fault: verdict(collbench.with_report("postmortem", tmp_path / "jobs" / fault)) for fault in FAULTS}
    assert verdicts == {fault: expected(fault, culprit) for fault, culprit in culprit_of.items()}


def test_a_stall_gives_the_last_call_its_source_line_and_the_chain(collbench, saved):
    culprit = culprits(0)["stall"]
    outcome = collbench.with_report("postmortem", saved / "stall")
    evidence = outcome.errors[0]["evidence"]
    assert (evidence["last_call"], evidence["last_group"]) == ("all_reduce #6", "0 (default_pg)")
    assert "torch_job.py:" in evidence["last_source"] and evidence["last_source"].endswith(" in step")
    assert "hosts unknown;" in " ".join(outcome.stdout.split())  # NCCL_DEBUG would not help on Gloo
    postmortem = outcome.report["postmortem"]
    assert postmortem["waiting_ranks"] == [rank for rank in range(6) if rank != culprit]
    reached = {culprit}
    for wait in postmortem["waits"]:
        assert reached & set(wait["waits_for"]), postmortem["waits"]
        reached |= set(wait["ranks"])
    assert len(reached) == 6


@pytest.mark.parametrize("fault", ["slow", "slow_traced"])
def test_the_time_lost_in_a_step_is_the_delay(collbench, saved, fault):
    evidence = collbench.with_report("postmortem", saved / fault).errors[0]["evidence"]
    assert evidence["lost_per_step_s"] == pytest.approx(0.15, rel=0.1)


@pytest.mark.parametrize("fault", ["none", "slow", "stall"])
def test_clocks_that_differ_change_nothing(collbench, saved, tmp_path, fault):
    (tmp_path / "skewed").mkdir()
    for rank, skew_s in enumerate([0, 0.3, -0.04, 3600, -86400, 0.02]):
        content = (saved / fault / f"rank_{rank}").read_bytes()
        dump = json.loads(content) if content.startswith(b"{") else pickle.loads(content)
        for entry in dump["entries"]:
            entry["time_created_ns"] += int(skew_s * 1e9)
        (tmp_path / "skewed" / f"rank_{rank}").write_text(json.dumps(dump))
    assert verdict(collbench.with_report("postmortem", "skewed")) == expected(fault, culprits(0)[fault])


def test_traces_name_the_slow_host(collbench, saved):
    outcome = collbench.with_report("postmortem", saved / "slow_traced")
    assert drained(outcome) == [outcome.report["ranks"][0]["host"]]
    assert "totals of the rank with the most calls" in " ".join(outcome.stdout.split())
    assert [(use["collective"], use["calls"]) for use in outcome.report["postmortem"]["collectives"]] == [
        ("all_reduce", 33)
    ]


def test_a_healthy_job_that_lacks_a_dump_is_inconclusive_and_blames_nobody(collbench, saved):
    outcome = collbench.with_report("postmortem", *(saved / "none" / f"rank_{rank}" for rank in (0, 1, 3, 4, 5)))
    assert verdict(outcome) == PASSED
    assert "dumps_missing" in reasons(outcome) and "INCONCLUSIVE" in outcome.stdout


def postmortem_without_dump(collbench, saved, tmp_path, fault, rank):
    (tmp_path / "job.log").write_text(start_log(6))
    return collbench.with_report("postmortem", "job.log", *(saved / fault / f"rank_{r}" for r in range(6) if r != rank))


@pytest.mark.parametrize("fault", ["order", "same_call"])
def test_a_lost_dump_drains_nobody_when_no_host_is_at_fault(collbench, saved, tmp_path, fault):
    for rank in range(6):
        assert drained(postmortem_without_dump(collbench, saved, tmp_path, fault, rank)) == []


def test_a_slow_rank_without_a_dump_is_named_and_its_partner_is_not_drained(collbench, saved, tmp_path):
    culprit = culprits(0)["slow"]
    outcome = postmortem_without_dump(collbench, saved, tmp_path, "slow", culprit)
    assert outcome.code == 3 and culprit in verdict(outcome)[2] and drained(outcome) == []


def hide_local_paths(file):
    """With text of the same length, so that a pickle stays as PyTorch wrote it."""
    status, is_packed = file.stat(), file.suffix == ".gz"
    content = gzip.decompress(file.read_bytes()) if is_packed else file.read_bytes()
    for path in (TESTS.resolve(), torch_python().parent.parent, file.parent.parent):
        content = content.replace(bytes(path), b"/".ljust(len(bytes(path)), b"x"))
    file.write_bytes(gzip.compress(content) if is_packed else content)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(SAVED, "w:xz") as output:
        run_jobs(torch_python(), scratch, culprits(0))
        for saved_file in Path(scratch).glob("*/*"):
            hide_local_paths(saved_file)
        for name in FAULTS:
            output.add(Path(scratch) / name, name)
