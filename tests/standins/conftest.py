import json

import pytest
from support.program import require


@pytest.fixture(autouse=True)
def built_with_nccl():
    require("nccl")


@pytest.fixture
def nccl_info(collbench):
    def info(env, *flags):
        outcome = collbench("info", "--format", "json", *flags, env=env)
        return json.loads(outcome.stdout)["backends"]["nccl"]

    return info


@pytest.fixture
def assert_cannot_run(collbench, nccl_info):
    """`run` must exit 5 with the same sentence as `info` gives, which must hold the words."""

    def check(env, words, *flags):
        reason = nccl_info(env, *flags)["reason"]
        assert words in reason
        outcome = collbench.with_report("run", "--backend", "nccl", *flags, env=env)
        assert outcome.code == 5
        assert reason in outcome.errors[0]["message"]

    return check
