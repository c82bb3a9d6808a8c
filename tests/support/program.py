"""Starts the built program as a user would, and reads what it leaves."""

import functools
import json
import os
import shutil
import signal
import socket
import subprocess
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path

import jsonschema
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("COLLBENCH_BUILD", ROOT / "build")).resolve()
PROGRAM = BUILD / "collbench"
STAND_INS = BUILD / "tests" / "standins"

# The fewest calls that still check a first one, and a last one that follows another.
QUICK = ("--iters", "2", "--warmup", "1")
ONE_CASE = ("--collectives", "all_reduce", "--sizes", "4K", *QUICK)

needs_root = pytest.mark.skipif(os.getuid() != 0, reason="needs root")

_LAUNCHER_PREFIXES = ("SLURM_", "OMPI_COMM_", "PMI_", "PMIX_", "TORCHELASTIC_", "MASTER_", "SLURMD_", "PET_")
_SETTING_PREFIXES = ("NCCL_", "STANDIN_", "FAULT")
_LAUNCHER_NAMES = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")


def environment(backend=None, **variables):
    """This environment without launcher, NCCL and fault variables. Real GPUs are hidden; "nccl" gets the stand-ins."""
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_LAUNCHER_PREFIXES + _SETTING_PREFIXES) and name not in _LAUNCHER_NAMES
    }
    env.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    if backend == "nccl":
        env.pop("CUDA_VISIBLE_DEVICES", None)
        env["LD_LIBRARY_PATH"] = str(STAND_INS)
    else:
        env["CUDA_VISIBLE_DEVICES"] = ""
    env.update({name: str(value) for name, value in variables.items()})
    return env


@functools.cache
def backends():
    """What `info` says of each backend, with NCCL on the stand-ins."""
    info = subprocess.run(
        [PROGRAM, "info", "--format", "json"],
        env=environment("nccl"), capture_output=True, text=True, check=True,
    )
    return json.loads(info.stdout)["backends"]


def require(backend):
    if not backends()[backend]["available"]:
        pytest.skip(f"{backend}: {backends()[backend]['reason']}")


def installed(program):
    if not (path := shutil.which(program)):
        pytest.skip(f"{program} is not installed")
    return path


def fault_shim(backend):
    return BUILD / "tests" / "faults" / f"libfaulty_{backend}.so"


def loading_fault_shim(backend):
    """The flags and the variables that make the program load the backend's fault shim."""
    shim = fault_shim(backend)
    return (("--nccl-library", shim), {}) if backend == "nccl" else ((), {"LD_PRELOAD": shim})


def built_with_open_mpi():
    return backends()["mpi"]["versions"].get("mpi", "").startswith("Open MPI")


@functools.cache
def _validator():
    schema = json.loads((ROOT / "configs" / "report.schema.json").read_text())
    return jsonschema.validators.validator_for(schema)(schema)


def read_report(path):
    """The report, validated. A sample of a long list of results will do, as the validator is slow."""
    report = json.loads(Path(path).read_text())
    results = report["results"]
    _validator().validate({**report, "results": results[:: len(results) // 40 + 1] + results[-1:]})
    return report


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str
    report: dict = field(default_factory=dict)  # empty unless one was read

    @property
    def text(self):
        return self.stdout + self.stderr

    @property
    def results(self):
        return {result["case_id"]: result for result in self.report["results"]}

    @property
    def errors(self):
        return [finding for finding in self.report["findings"] if finding["severity"] == "error"]

    def findings(self, kind):
        return [finding for finding in self.report["findings"] if finding["kind"] == kind]


def reasons(outcome):
    return [finding["evidence"]["reason"] for finding in outcome.report["findings"]]


def assert_refused(outcome, cause):
    assert outcome.code == 2, outcome.text
    assert outcome.stderr.count(cause) == 1, outcome.text
    assert outcome.stdout == ""


class Process:
    """A command whose environment is marked, so that all that it starts can be found and ended."""

    def __init__(self, command, folder, env, name="process"):
        self._mark = uuid.uuid4().hex
        env = {**env, "TEST_PROCESS_MARK": self._mark}
        self._outputs = [folder / f"{name}.{stream}" for stream in ("out", "err")]
        with open(self._outputs[0], "w") as out, open(self._outputs[1], "w") as err:
            self.popen = subprocess.Popen(
                [str(word) for word in command],
                cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=out, stderr=err,
                start_new_session=True,
            )

    def output(self):
        return [path.read_text(errors="replace") for path in self._outputs]

    def members(self):
        """Its live processes, by id, each with its environment. Some launchers start new sessions."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                state, _, _, session = (folder / "stat").read_text().rpartition(")")[2].split()[:4]
                entries = (folder / "environ").read_text(errors="replace").split("\0")
                ours = int(session) == self.popen.pid or f"TEST_PROCESS_MARK={self._mark}" in entries
                if ours and state != "Z":
                    found[int(folder.name)] = dict(e.split("=", 1) for e in entries if "=" in e)
            except (OSError, ValueError):
                continue
        return found

    def wait(self, timeout=120):
        try:
            code = self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            self.end()
            pytest.fail("still running after {} s:\n{}{}".format(timeout, *self.output()))
        return Outcome(code, *self.output())

    def end(self):
        for pid in self.members():
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                pass
        self.popen.wait()


class Collbench:
    """The `collbench` fixture. Commands run in the test's own folder."""

    def __init__(self, folder, program=PROGRAM):
        self._program = program
        self.folder = folder
        self.report_path = folder / "report.json"
        self._processes = []

    def start(self, *words, env=None, launcher=()):
        process = Process(
            [*launcher, self._program, *words], self.folder, env or environment(), f"p{len(self._processes)}"
        )
        self._processes.append(process)
        return process

    def __call__(self, *words, timeout=120, **how):
        return self.start(*words, **how).wait(timeout)

    def with_report(self, *words, **how):
        """The same, with `--output report.json` added and read."""
        self.report_path.unlink(missing_ok=True)
        outcome = self(*words, "--output", self.report_path, **how)
        assert self.report_path.exists(), outcome.text
        outcome.report = read_report(self.report_path)
        return outcome

    def run(self, backend, ranks, *words, variables=None, timeout=300):
        """`collbench run` on ranks of its own."""
        require(backend)
        return self.with_report(
            "run", "--backend", backend, "--ranks", ranks, *words,
            env=environment(backend, **(variables or {})), timeout=timeout,
        )

    def leftovers(self):
        return [pid for process in self._processes for pid in process.members()]

    def end_all(self):
        for process in self._processes:
            process.end()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, what, timeout=60):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.02)
    return value
