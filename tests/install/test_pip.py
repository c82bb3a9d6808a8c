"""collbench as pip installed it in the environment COLLBENCH_VENV, which `scripts/test-all pip` makes."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from support.installed import broken_links
from support.program import ONE_CASE, Collbench, environment

VENV = Path(os.environ.get("COLLBENCH_VENV", ""))
pytestmark = pytest.mark.skipif("COLLBENCH_VENV" not in os.environ, reason="it runs in `scripts/test-all pip`")

ON_EVERY_NODE = re.compile(r"ld-linux|linux-vdso|lib(c|m|dl|rt|pthread|z|gcc_s|stdc\+\+)\.so")


@pytest.fixture
def collbench(tmp_path):
    program = Collbench(tmp_path, VENV / "bin" / "collbench")
    yield program
    program.end_all()


def libraries_of(path):
    """Where the loader finds each library that the file needs, directly or not."""
    listing = subprocess.check_output(["ldd", path], text=True, env={"PATH": os.defpath})
    return dict(re.findall(r"^\t(\S+) => (.*?)(?: \(0x\w+\))?$", listing, re.MULTILINE))


def test_the_smoke_preset_passes_on_gloo(collbench):
    outcome = collbench.with_report("run", "--preset", "smoke", "--quiet")
    assert (outcome.code, outcome.report["run"]["backend"]) == (0, "gloo"), outcome.text


def test_it_loads_the_nccl_of_its_environment_without_activation(collbench):
    (package,) = VENV.glob("lib/python3*/site-packages/nvidia_nccl_*.dist-info")
    nccl = json.loads(collbench("info", "--format", "json", env={"PATH": os.defpath}).stdout)["backends"]["nccl"]
    assert Path(nccl["library"]).samefile(package.parent / "nvidia/nccl/lib/libnccl.so.2")
    assert f"-{nccl['versions']['nccl']}." in package.name


def test_the_nccl_backend_passes_on_the_stand_ins(collbench):
    outcome = collbench.run("nccl", 2, *ONE_CASE)
    assert outcome.code == 0, outcome.text


@pytest.mark.parametrize("file", ["bin/collbench", "lib/collbench/gloo/backend.so"])
def test_it_carries_every_library_that_a_node_may_lack(file):
    libraries = libraries_of(VENV / file)
    assert "libc.so.6" in libraries
    assert {name: path for name, path in libraries.items()
            if not ON_EVERY_NODE.match(name) and not path.startswith(str(VENV))} == {}


def test_the_program_leaves_libibverbs_for_nccl_to_load():
    assert "libibverbs.so.1" not in libraries_of(VENV / "bin" / "collbench")


@pytest.mark.parametrize("name", ["all_reduce_perf", "alltoall_perf_mpi"])
def test_it_runs_under_the_names_of_nccl_tests(tmp_path, name):
    (tmp_path / "link").symlink_to(VENV / "libexec" / "collbench" / name)
    done = subprocess.run([tmp_path / "link", "-b", "1K", "-e", "1K", "-g", "2"], env=environment(),
                          capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert name.removesuffix("_mpi") in done.stdout and "Avg bus bandwidth" in done.stdout


def test_it_knows_its_commit(collbench):
    assert re.fullmatch(r"collbench [\d.]+ \(commit [0-9a-f]{12}\)\n", collbench("-V").stdout)


def test_man_finds_the_page_and_the_docs_have_their_links():
    page = subprocess.check_output(["man", "--where", "collbench"], text=True, env={"PATH": f"{VENV}/bin:{os.defpath}"})
    assert page.startswith(str(VENV))
    assert broken_links(VENV / "share" / "doc" / "collbench") == []
