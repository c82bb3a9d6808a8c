"""Completion, in interactive shells on a terminal."""

import os
import pty
import re
import select
import shlex
import subprocess

import pytest
from support.program import BUILD, ROOT, installed

BASH_SCRIPT, ZSH_SCRIPT = (shlex.quote(str(ROOT / "scripts" / f"completion.{shell}")) for shell in ("bash", "zsh"))
SHELLS = {
    "bash": (["bash", "--norc"], f"source {BASH_SCRIPT}"),
    "zsh, sourced": (["zsh", "-f"], f"autoload compinit; compinit -uD; source {ZSH_SCRIPT}"),
    "zsh, in fpath": (["zsh", "-f"], f"cp {ZSH_SCRIPT} _collbench; fpath+=($PWD); autoload compinit; compinit -uD"),
}


class Shell:
    def __init__(self, command, folder):
        self._terminal, inside = pty.openpty()
        self._process = subprocess.Popen(
            ["setsid", "--ctty", installed(command[0]), *command[1:]], stdin=inside, stdout=inside, stderr=inside,
            cwd=folder, env={"PATH": f"{BUILD}:{os.defpath}", "HOME": str(folder), "TERM": "vt100", "PS1": "ready>"})
        os.close(inside)
        self.type("", "ready>")

    def type(self, keys, awaited):
        """Types the keys, and gives the match of the pattern in what the shell then prints."""
        os.write(self._terminal, keys.encode())
        screen = ""
        while not (match := re.search(awaited, screen, re.DOTALL)):
            assert select.select([self._terminal], [], [], 60)[0], screen
            screen += os.read(self._terminal, 4096).decode()
        return match

    def completed(self, line):
        """The line after a tab. Ctrl-A goes to its start, where `echo` is put."""
        return self.type(f"{line}\t\x01echo $((6 * 7)) \n", r"42 ([^\r]*)\r\n.*ready>")[1]

    def close(self):
        self._process.kill()
        self._process.wait()
        os.close(self._terminal)


@pytest.fixture(scope="module", params=SHELLS)
def shell(request, tmp_path_factory):
    command, set_up = SHELLS[request.param]
    folder = tmp_path_factory.mktemp("home")
    (folder / "night.json").touch()
    shell = Shell(command, folder)
    shell.type(f"set -o emacs; {set_up}; echo $((6 * 7))\n", r"42\r\n.*ready>")
    yield shell
    shell.close()


def offered(collbench, *words):
    return [line.split("\t")[0] for line in collbench("__complete", *words).stdout.splitlines()]


@pytest.mark.parametrize("typed, added", [
    ("dia", "gnose"),
    ("help dia", "gnose"),
    ("--ver", "sion"),
    ("run --dry", "-run"),
    ("run --sizes 8:1M --ops sum,me", "an"),
    ("run --backend=g", "loo"),
    ("run --backend=gloo --preset sm", "oke"),
    ("run --format su", "mmary"),
    ("run --groups block:2,wor", "ld"),
    ("run --config nig", "ht.json"),
    ("run --config=nig", "ht.json"),
    ("report --gate nig", "ht.json"),
    ("nccl-tests send", "recv_perf"),
    ("nccl-tests sendrecv_perf --warm", "up_iters"),
    ("nccl-tests sendrecv_perf -d bf", "loat16"),
])
def test_a_tab_completes_the_word(shell, typed, added):
    assert shell.completed(f"collbench {typed}") == f"collbench {typed}{added}"


def test_several_names_may_be_offered(collbench):
    assert offered(collbench, "run", "--ops", "sum,m") == ["sum,mean", "sum,min", "sum,max"]
    assert offered(collbench, "info", "--format", "") == ["console", "json"]
    assert offered(collbench, "rnu", "--") == offered(collbench) == []


def test_every_flag_of_the_help_is_offered(collbench):
    commands = offered(collbench, "")
    assert "run" in commands
    for command in commands:
        listed = re.findall(r"^ {1,10}(?:-., *)?(--[\w-]+)", collbench(command, "--help").stdout, re.MULTILINE)
        assert set(offered(collbench, command, "--")) == set(listed)


@pytest.mark.parametrize("flag", ["--collectives", "--dtypes", "--ops", "--skew", "--strategies", "--groups"])
def test_run_takes_every_name_that_is_offered(collbench, flag):
    names = ",".join(offered(collbench, "run", flag, ""))
    outcome = collbench("run", "--dry-run", "--ranks", "4", "--parallel", "tp=2,dp=2", "--sizes", "1K", flag, names)
    assert outcome.code == 0, outcome.stderr


@pytest.mark.parametrize("words", [
    "run --preset", "run --placement", "run --fail-on", "run --format", "run --backend", "info --format",
    "health --exit-style", "run --rank-order", "report night.log --backend",
])
def test_the_names_offered_are_those_that_the_parser_knows(collbench, words):
    command, *_, flag = words.split()
    refusal = " ".join(collbench(*words.split(), "?").text.split())
    known = re.split(", | or ", re.search(r"Choose from (.*?)\.", refusal)[1])
    assert sorted(offered(collbench, command, flag, "")) == sorted(known)
