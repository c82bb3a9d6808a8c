"""Broken switches and rails. Faults that only timing shows are in benchmarks/diagnose_rig.py."""

import pytest
from support.rig import unavailable
from support.rig_cases import drained, named_findings, run_on
from support.rig_fabric_cases import CORRUPT_SPINE, CUT_LEAF, DEAD_RAIL

# Small probes and a wide threshold keep a busy machine from mattering.
DIAGNOSE = ("diagnose", "--probe-size", "64K", "--threshold", "90%", "--probe-timeout", "1s")


@pytest.fixture
def rig(collbench, case):
    if reason := unavailable():
        pytest.skip(reason)
    with case.build() as built:
        case.apply(built)
        yield built
        collbench.end_all()


@pytest.mark.parametrize("case", [CUT_LEAF, CORRUPT_SPINE, DEAD_RAIL], ids=lambda case: case.name)
def test_the_shared_part_is_named_and_no_host_is_drained(collbench, rig, case, network_backend):
    outcome = run_on(rig, collbench, network_backend, *DIAGNOSE, "--topology", rig.write_topology(collbench.folder))
    assert named_findings(outcome, "error") == list(case.errors), outcome.text
    assert outcome.code == case.code
    assert drained(outcome) == ()
