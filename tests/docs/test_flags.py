"""Every example of a command uses only flags that its help lists. This covers those that need a cluster."""

import functools
import re
import subprocess

import pytest
from support.manual import PAGES, inline_code, name_of, shell_blocks
from support.program import PROGRAM

# The command, and its words up to a comment or the next shell command.
CALL = re.compile(r"(?:^|[\s/])collbench +([a-z][a-z-]*)([^#|;&]*)")
FLAG = re.compile(r"(?<![^\s,\[])--?[a-zA-Z][\w-]*")


@functools.cache
def flags_of(command):
    """None if there is no such command. The program then shows its general help."""
    text = subprocess.run([PROGRAM, command, "--help"], capture_output=True, text=True).stdout
    return set(FLAG.findall(text)) if re.search(rf"collbench {command}\b", text) else None


def unknown_words(example):
    unknown = []
    without_other_programs = re.sub(r"\$\([^)]*\)|#.*", "", example)
    for command, words in CALL.findall(without_other_programs):
        known = flags_of(command)
        unknown += [flag for flag in FLAG.findall(words) if flag not in known] if known else [command]
    return unknown


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_examples_use_only_flags_that_exist(page):
    examples = [line for block in shell_blocks(page) for line in block] + inline_code(page)
    assert {example: unknown for example in examples if (unknown := unknown_words(example))} == {}


def test_a_wrong_flag_or_command_is_found():
    assert unknown_words("srun --label collbench run --sizes 1K --depth full  # --other") == ["--depth"]
    assert unknown_words('build/collbench diagnos --output "$(date -u)"') == ["diagnos"]
