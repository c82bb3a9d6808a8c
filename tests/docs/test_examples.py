"""Runs the shell blocks that begin with MARK. Those of one page run in order, in one folder.

Each line is a command of its own. It must exit with 0, or as its comment says: `# exit code 0 or 3`.
"""

import os
import re

import pytest
from support.manual import PAGES, name_of, shell_blocks
from support.program import BUILD, ROOT, Collbench, environment, require

MARK = "# Try it on one host"


def examples(page):
    return [line for first, *lines in shell_blocks(page) if first == MARK for line in lines if line]


def allowed_codes(command):
    stated = re.search(r"# .*exit code (\d+(?: or \d+)*)", command)
    return [int(code) for code in stated[1].split(" or ")] if stated else [0]


def environment_for(command):
    named = re.search(r"--backend (\w+)", command)
    if named:
        require(named[1])
    return environment(named and named[1], PATH=f"{BUILD}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def shell(tmp_path):
    """In a folder that looks like the top of the source folder."""
    (tmp_path / "build").symlink_to(BUILD)
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    bash = Collbench(tmp_path, program="bash")
    yield lambda command: bash("-e", "-o", "pipefail", "-c", command, env=environment_for(command))
    bash.end_all()


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name_of)
def test_the_examples_for_one_host_work(shell, page):
    for command in examples(page):
        outcome = shell(command)
        assert outcome.code in allowed_codes(command), f"{command}\n{outcome.text}"


def test_the_readme_has_examples_that_are_run():
    assert examples(ROOT / "README.md")
