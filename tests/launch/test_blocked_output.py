"""Jobs whose output nobody reads, as under a paused pager."""

import fcntl
import json
import os
import signal
import struct
import subprocess
import termios
import time

import pytest
from support.program import ONE_CASE, QUICK, eventually, read_report, require
from support.ranks import rank_pids

PIPE_BYTES = 4096
ENDINGS = ("json", "md", "html", "csv", "xml", "prom")
CASES = 400


@pytest.fixture
def piped_report(collbench):
    """Reads the report that is written to the named pipe piped.json."""
    os.mkfifo(collbench.folder / "piped.json")
    copy = collbench.folder / "copy"
    with open(copy, "w") as file:
        reader = subprocess.Popen(["cat", collbench.folder / "piped.json"], stdout=file)

    def read():
        reader.wait(10)
        return json.loads(copy.read_text())

    yield read
    reader.kill()
    reader.wait()


@pytest.fixture(params=[">pipe", ">pipe 2>&1"])
def blocked_job(request, collbench, piped_report):
    """A job that is stuck printing a row, and the pipe that holds the rows before it."""
    require("gloo")
    os.mkfifo(collbench.folder / "pipe")
    with open(os.open(collbench.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        process = collbench.start(
            "run", "--backend", "gloo", "--collectives", "all_reduce", "--sizes", f"4:{4 * CASES}:+4", *QUICK,
            *(word for ending in ENDINGS for word in ("--output", f"report.{ending}")), "--output", "piped.json",
            launcher=("sh", "-c", f'exec "$@" {request.param}', "sh"),
        )

        def unread_bytes():
            return struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))[0]

        def is_stuck():
            before = unread_bytes()
            time.sleep(0.5)
            return before == unread_bytes() > PIPE_BYTES - 200

        eventually(is_stuck, "the pipe to fill")
        yield process, pipe


def assert_every_output_has_every_row(collbench, pipe, exit_code):
    report = read_report(collbench.report_path)
    printed = sum(line.rstrip().endswith("passed") for line in pipe.read().splitlines())
    assert (report["exit_code"], len(report["results"])) == (exit_code, printed + 1)
    last = report["results"][-1]
    for ending in ENDINGS:
        wanted = f"{last['bytes']} B" if ending in ("md", "html") else last["case_id"]
        assert wanted in (collbench.folder / f"report.{ending}").read_text(), ending


def test_a_signal_writes_every_output_and_ends_the_job_within_3_s(collbench, blocked_job, piped_report):
    process, pipe = blocked_job
    process.popen.send_signal(signal.SIGTERM)
    assert process.wait(timeout=3).code == 128 + signal.SIGTERM
    assert_every_output_has_every_row(collbench, pipe, 128 + signal.SIGTERM)
    assert piped_report() == read_report(collbench.report_path)


def test_a_ranks_death_writes_every_output(collbench, blocked_job):
    process, pipe = blocked_job
    os.kill(rank_pids(process)[1], signal.SIGKILL)
    eventually((collbench.folder / f"report.{ENDINGS[-1]}").exists, "the last output", timeout=3)
    process.popen.send_signal(signal.SIGTERM)
    eventually(lambda: not rank_pids(process), "rank 0 to exit")
    assert_every_output_has_every_row(collbench, pipe, 4)


def test_a_reader_that_comes_back_gets_every_row(blocked_job):
    process, pipe = blocked_job
    os.set_blocking(pipe.fileno(), True)
    assert f"PASSED: {CASES} cases passed" in pipe.read()
    assert process.wait().code == 0


def test_a_pipe_that_nobody_opens_is_not_awaited_for_ever(collbench):
    require("gloo")
    os.mkfifo(collbench.folder / "piped.json")
    outcome = collbench.with_report("run", "--backend", "gloo", *ONE_CASE, "--timeout", "2s", "--output", "piped.json")
    assert (outcome.code, outcome.report["exit_code"]) == (4, 4)


def test_a_survivor_writes_to_a_pipe(collbench, piped_report):
    require("gloo")
    process = collbench.start("run", "--backend", "gloo", *ONE_CASE, "--duration", "1m", "--output", "piped.json")
    eventually(lambda: "passed" in process.output()[0], "the first row")
    os.kill(rank_pids(process)[0], signal.SIGKILL)
    assert (process.wait().code, piped_report()["status"]) == (4, "hung")


def test_a_signal_during_the_last_print_changes_no_output(collbench):
    require("gloo")
    os.mkfifo(collbench.folder / "pipe")
    with open(os.open(collbench.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        process = collbench.start("run", "--backend", "gloo", "--collectives", "all_reduce", "--sizes", "4:80:+4", *QUICK,
                                  "--format", "json", "--output", "report.json", launcher=("sh", "-c", 'exec "$@" >pipe', "sh"))
        eventually(lambda: fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)) != bytes(4), "the print to begin")
        process.popen.send_signal(signal.SIGTERM)
        assert process.wait().code == read_report(collbench.report_path)["exit_code"] == 0
