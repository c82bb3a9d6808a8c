"""Bash completion."""

import shlex
import subprocess

import pytest
from support.program import PROGRAM, ROOT


def offered(*words):
    script = (f"source {shlex.quote(str(ROOT / 'scripts/completion.bash'))}; "
              'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _collbench "$1"; echo "${COMPREPLY[@]}"')
    return subprocess.check_output(["bash", "-c", script, "bash", PROGRAM, *words], text=True).split()


@pytest.mark.parametrize("words, choices", [
    ("dia", ["diagnose"]),
    ("run --dry", ["--dry-run"]),
    ("run --ops sum,m", ["sum,mean", "sum,min", "sum,max"]),
    ("run --backend = g", ["gloo"]),
    ("info --format =", ["console", "json"]),
    ("nccl-tests send", ["sendrecv_perf"]),
    ("nccl-tests sendrecv_perf --warm", ["--warmup_iters"]),
])
def test_completes(words, choices):
    assert offered(*words.split()) == choices


@pytest.mark.parametrize("flag", ["--collectives", "--dtypes", "--ops", "--skew", "--strategies"])
def test_run_takes_every_name_that_is_offered(collbench, flag):
    outcome = collbench("run", "--dry-run", "--sizes", "1K", flag, ",".join(offered("run", flag, "")))
    assert outcome.code == 0, outcome.stderr
