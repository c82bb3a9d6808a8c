"""What `cmake --install` gives."""

import json
import os
import re
import shutil
import subprocess

import pytest
from support.installed import broken_links
from support.program import BUILD, STAND_INS, Collbench, environment, installed, require


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a prefix")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder], check=True, capture_output=True)
    return folder


@pytest.fixture(scope="module")
def man_page(prefix):
    done = subprocess.run([installed("man"), "--warnings=w", "collbench"], capture_output=True, text=True,
                          env={"PATH": f"{prefix}/bin:{os.defpath}", "MANWIDTH": "80", "LC_ALL": "C.UTF-8"})
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("path", [
    "share/bash-completion/completions/collbench", "share/zsh/site-functions/_collbench",
    "share/collbench/report.schema.json", "share/collbench/deploy/nhc/nhc.conf",
    "share/doc/collbench/README.md", "share/doc/collbench/docs/kubernetes/job.yaml",
    "libexec/collbench/all_reduce_perf",
])
def test_it_has_the_file(prefix, path):
    assert (prefix / path).is_file()


def test_the_links_of_the_docs_work(prefix):
    assert broken_links(prefix / "share" / "doc" / "collbench") == []


def test_a_broken_link_would_be_noticed(tmp_path):
    (tmp_path / "a.md").write_text("[a](a.md#top), [here](#top), [web](https://example.com) and [b](../b.json)")
    assert broken_links(tmp_path) == ["a.md: ../b.json"]


def test_the_man_page_has_every_flag_and_example_of_every_command(collbench, man_page):
    sections = dict(re.findall(r"^collbench (\S+)\n(.*?)^(?=\S)", man_page, re.MULTILINE | re.DOTALL))
    commands = [line.split("\t")[0] for line in collbench("__complete", "").stdout.splitlines()]
    assert list(sections) == commands and "run" in commands
    for command, section in sections.items():
        flags, _, examples = collbench(command, "--help").stdout.partition("Examples:\n")
        listed = set(re.findall(r"^ {7}(?:-., )?(--[\w-]+)", section, re.MULTILINE))
        assert listed >= set(re.findall(r"^ {1,10}(?:-., *)?(--[\w-]+)", flags, re.MULTILINE)) - {"--help"}
        assert " ".join(examples.split()) in " ".join(section.split())


def test_only_a_copy_that_pip_installed_prefers_the_nccl_beside_it(prefix, tmp_path):
    require("nccl")
    shutil.copytree(prefix / "bin", tmp_path / "bin")
    collbench = Collbench(tmp_path, tmp_path / "bin" / "collbench")
    packages = tmp_path / "lib" / "python3.12" / "site-packages"
    own = packages / "nvidia" / "nccl" / "lib" / "libnccl.so.2"
    own.parent.mkdir(parents=True)
    own.symlink_to(STAND_INS / "libnccl.so.2")

    def loaded(folders=""):
        outcome = collbench("info", "--format", "json", env=environment(LD_LIBRARY_PATH=folders))
        return json.loads(outcome.stdout)["backends"]["nccl"]["library"]

    assert loaded() != str(own)
    (packages / f"collbench-{collbench('-V').stdout.split()[1]}.dist-info").mkdir()
    assert loaded() == str(own)
    assert f"loaded {own}\n" in collbench("info", env=environment(LD_LIBRARY_PATH="")).stdout
    assert loaded(STAND_INS) == str(STAND_INS / "libnccl.so.2")
