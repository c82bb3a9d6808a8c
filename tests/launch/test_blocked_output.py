"""Jobs whose output nobody reads, as under a paused pager."""

import fcntl
import os
import signal
import struct
import termios
import time

import pytest
from support.program import QUICK, eventually, read_report, require
from support.ranks import rank_pids

PIPE_BYTES = 4096
ENDINGS = ("json", "md", "html", "csv", "xml", "prom")
CASES = 400


@pytest.fixture(params=[">pipe", ">pipe 2>&1"])
def blocked_job(request, collbench):
    """A job that is stuck printing a row, and the pipe that holds the rows before it."""
    require("gloo")
    os.mkfifo(collbench.folder / "pipe")
    with open(os.open(collbench.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        process = collbench.start(
            "run", "--backend", "gloo", "--collectives", "all_reduce", "--sizes", f"4:{4 * CASES}:+4", *QUICK,
            *(word for ending in ENDINGS for word in ("--output", f"report.{ending}")),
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


def test_a_signal_writes_every_output_and_ends_the_job_within_3_s(collbench, blocked_job):
    process, pipe = blocked_job
    process.popen.send_signal(signal.SIGTERM)
    assert process.wait(timeout=3).code == 128 + signal.SIGTERM
    assert_every_output_has_every_row(collbench, pipe, 128 + signal.SIGTERM)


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
