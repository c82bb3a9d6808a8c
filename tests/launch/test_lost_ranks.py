"""Ranks that are stopped, killed or never started; and signals."""

import os
import signal
import time
from pathlib import Path

import pytest
from support.program import QUICK, built_with_open_mpi, environment, eventually, fault_shim, read_report, require
from support.ranks import BareJob, await_results, mpirun, own_family, rank_pids

ENDLESS = ("--collectives", "all_reduce", "--sizes", "1K,2K", "--duration", "5m", "--timeout", "2s", *QUICK)
STOP, KILL = signal.SIGSTOP, signal.SIGKILL
MESSAGE = {STOP: "stopped responding", KILL: "died"}
REASON = {STOP: "rank_silent", KILL: "rank_died"}
VICTIMS = [{2: STOP}, {2: KILL}, {0: STOP}, {0: KILL}, {1: STOP, 3: STOP}, {2: KILL, 3: KILL}, {0: KILL, 3: KILL}]


def name_of(victims):
    return "-".join(f"{how.name}{rank}" for rank, how in victims.items())


def named(report, reason=None):
    return {
        rank for finding in report["findings"] for rank in finding["ranks"]
        if finding["severity"] == "error" and reason in (None, finding["evidence"]["reason"])
    }


def assert_hung(collbench, ranks):
    report = read_report(collbench.report_path)
    assert (report["status"], report["exit_code"], named(report)) == ("hung", 4, set(ranks)), report["findings"]
    eventually(lambda: not collbench.leftovers(), "every process to be gone", timeout=10)
    return report


def is_suspended(pid):
    return "State:\tT" in Path(f"/proc/{pid}/status").read_text()


def start_own_ranks(collbench, backend):
    process = collbench.start("run", "--backend", backend, "--ranks", 4, "--output", collbench.report_path, *ENDLESS)
    await_results(collbench)
    return process


@pytest.mark.parametrize("victims", VICTIMS, ids=name_of)
def test_in_mid_sweep(collbench, cpu_backend, victims):
    process = start_own_ranks(collbench, cpu_backend)
    pids = rank_pids(process)
    for rank, how in victims.items():
        os.kill(pids[rank], how)
    outcome = process.wait()
    assert outcome.code == 4, outcome.text
    report = assert_hung(collbench, victims)
    assert report["results"], "what was measured must not be lost"
    for rank, how in victims.items():
        assert rank in named(report, REASON[how])
        assert MESSAGE[how] in outcome.stderr
    assert report["findings"][0]["evidence"]["step"].startswith("all_reduce/sum/float32/")
    assert report["findings"][0]["hosts"] == [report["ranks"][0]["host"]]


@pytest.mark.parametrize("victims", [{1: KILL, 2: STOP}, {0: KILL, 1: KILL}, {0: STOP, 2: KILL}], ids=name_of)
def test_every_survivor_exits_4_with_no_launcher_to_clean_up(collbench, victims):
    require("gloo")
    job = BareJob(collbench, 4, *ENDLESS)
    ranks = [job.start(rank) for rank in range(4)]
    await_results(collbench)
    for rank, how in victims.items():
        ranks[rank].popen.send_signal(how)
    codes = [process.wait().code for process in ranks]
    assert codes == [-KILL if victims.get(rank) == KILL else 4 for rank in range(4)]
    report = assert_hung(collbench, victims)
    assert {host for finding in report["findings"] for host in finding["hosts"]} >= {f"host{rank}" for rank in victims}


@pytest.mark.parametrize("withheld", [{2}, {0}, {1, 3}], ids=str)
def test_ranks_that_never_join(collbench, withheld):
    require("gloo")
    job = BareJob(collbench, 4, *ENDLESS, "--start-timeout", "2s")
    outcomes = [process.wait() for process in [job.start(rank) for rank in range(4) if rank not in withheld]]
    assert {outcome.code for outcome in outcomes} == {4}
    assert "waiting for" in outcomes[0].stderr and "did not join" in outcomes[0].stderr
    assert_hung(collbench, withheld)


@pytest.mark.parametrize("victim", [0, 2])
@pytest.mark.parametrize("fault, code", [("no_thread", 5), ("die", 4)])
def test_a_rank_that_fails_before_it_joins_is_not_taken_for_an_interruption(collbench, cpu_backend, victim, fault, code):
    env = environment(LD_PRELOAD=fault_shim("start"), FAULT=fault, FAULT_RANK=victim)
    outcome = collbench.with_report("run", "--backend", cpu_backend, "--ranks", 3, *ENDLESS, env=env)
    assert (outcome.code, outcome.report["exit_code"]) == (code, code), outcome.text


@pytest.mark.parametrize("victim", [0, 2])
def test_a_signal_to_one_rank_is_an_interruption(collbench, cpu_backend, victim):
    process = start_own_ranks(collbench, cpu_backend)
    os.kill(rank_pids(process)[victim], signal.SIGTERM)
    assert (process.wait().code, read_report(collbench.report_path)["exit_code"]) == (143, 143)


@pytest.mark.parametrize("victims", [{1: KILL}, {1: STOP}, {1: KILL, 2: STOP}], ids=name_of)
def test_ranks_lost_while_others_are_still_awaited(collbench, victims):
    require("gloo")
    job = BareJob(collbench, 4, *ENDLESS)
    ranks = [job.start(rank) for rank in range(3)]
    eventually(lambda: "waiting for rank 3 to join" in ranks[0].output()[1], "ranks 1 and 2 to join")
    for rank, how in victims.items():
        ranks[rank].popen.send_signal(how)
    assert ranks[0].wait().code == 4
    assert_hung(collbench, victims)


@pytest.mark.parametrize("withheld", [{2}, {0}, {1, 2}], ids=str)
@pytest.mark.parametrize("instead", ["exec sleep 60", "kill -STOP $$"])
def test_ranks_that_mpirun_starts_but_that_never_reach_mpi(collbench, withheld, instead):
    cases = "|".join(map(str, withheld))
    wrapper = f'case ${{OMPI_COMM_WORLD_RANK:-$PMI_RANK}} in {cases}) {instead};; *) exec "$@";; esac'
    outcome = collbench("run", *ENDLESS, "--start-timeout", "2s", "--output", collbench.report_path,
                        launcher=(*mpirun(own_family(), 3), "sh", "-c", wrapper, "rank"))
    assert outcome.code == 4 or not built_with_open_mpi(), outcome.text  # Hydra mixes in its own kills
    assert "did not join" in outcome.stderr
    assert_hung(collbench, withheld)


@pytest.mark.parametrize("victims", [{1: KILL}, {0: KILL}, {2: STOP}], ids=name_of)
def test_under_the_users_own_mpirun(collbench, victims):
    process = collbench.start("run", *ENDLESS, "--output", collbench.report_path,
                              launcher=mpirun(own_family(), 3))
    await_results(collbench)
    for rank, how in victims.items():
        os.kill(rank_pids(process)[rank], how)
    assert process.wait().code != 0
    if KILL in victims.values() and not built_with_open_mpi():  # Hydra leaves the others no time
        assert read_report(collbench.report_path)["status"] in ("incomplete", "hung")
    else:
        assert_hung(collbench, victims)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=lambda how: how.name)
def test_a_signal_writes_the_report(collbench, cpu_backend, how):
    process = start_own_ranks(collbench, cpu_backend)
    process.popen.send_signal(how)
    assert process.wait().code == 128 + how
    report = read_report(collbench.report_path)
    assert (report["status"], report["exit_code"]) == ("incomplete", 128 + how)
    assert report["results"] and report["findings"][0]["kind"] == "interrupted"
    eventually(lambda: not collbench.leftovers(), "every process to be gone", timeout=10)


def test_ranks_do_not_outlive_the_process_that_started_them(collbench, cpu_backend):
    start_own_ranks(collbench, cpu_backend).popen.kill()
    eventually(lambda: not collbench.leftovers(), "every process to be gone", timeout=20)


def test_rank_0_once_woken_does_not_undo_a_survivors_report(collbench):
    require("gloo")
    job = BareJob(collbench, 3, *ENDLESS)
    ranks = [job.start(rank) for rank in range(3)]
    await_results(collbench)
    ranks[0].popen.send_signal(STOP)
    # The survivors wake it once they have written the report.
    assert [process.wait().code for process in ranks] == [4, 4, 4]
    assert assert_hung(collbench, {0})["results"]


def test_ctrl_z_suspends_the_ranks_and_fg_resumes_them(collbench, cpu_backend):
    job_control = ("bash", "-c", 'set -m; "$@" & echo $! >job; wait -f $!', "bash")
    process = collbench.start("run", "--backend", cpu_backend, "--output", collbench.report_path, *ENDLESS,
                              launcher=job_control)
    await_results(collbench)
    job = int((collbench.folder / "job").read_text())
    everyone = [job, *rank_pids(process).values()]
    assert len(everyone) == 3
    os.killpg(job, signal.SIGTSTP)
    eventually(lambda: all(map(is_suspended, everyone)), "the job to be suspended")
    os.killpg(job, signal.SIGCONT)
    eventually(lambda: not any(map(is_suspended, everyone)), "the job to go on")
    os.killpg(job, signal.SIGTERM)
    assert "stopped by a signal" in process.wait().stdout
    assert read_report(collbench.report_path)["exit_code"] == 128 + signal.SIGTERM


def test_a_long_case_and_a_suspended_job_are_no_hang(collbench):
    require("gloo")
    process = collbench.start(
        "run", "--backend", "gloo", "--collectives", "all_reduce", "--sizes", "8,16", "--timeout", "2s",
        "--time-budget", "3s", "--precision", "0.000001%", "--output", collbench.report_path,
    )
    await_results(collbench)
    pids = rank_pids(process).values()
    assert len(pids) == 2
    for how, pause in ((STOP, 3), (signal.SIGCONT, 0)):
        for pid in pids:
            os.kill(pid, how)
        time.sleep(pause)
    assert process.wait().code == 0


def test_a_job_with_relays_names_a_relay_that_is_lost(collbench):
    """Above 128 ranks, readings reach rank 0 through relays: here through ranks 1 and 128."""
    require("gloo")
    process = collbench.start(
        "run", "--backend", "gloo", "--ranks", 132, "--groups", "block:2", "--collectives", "all_reduce",
        "--sizes", "1K", "--duration", "5m", "--output", collbench.report_path, *QUICK,
    )
    await_results(collbench)
    os.kill(rank_pids(process)[128], KILL)
    assert process.wait().code == 4
    [result] = assert_hung(collbench, {128})["results"]
    assert len(result["groups"]) == 66 and all(group["median_us"] > 0 for group in result["groups"])
