"""Eight hosts on a rig. Faults that only timing shows are in benchmarks/diagnose_rig.py."""

import pytest
from support.program import QUICK, require
from support.rig import Rig, unavailable
from support.rig_cases import BROKEN, HOSTS, named_errors, run_on

# Small probes and a wide threshold keep a busy machine from mattering.
DIAGNOSE = ("diagnose", "--probe-size", "64K", "--threshold", "90%")


@pytest.fixture
def rig(collbench):
    if reason := unavailable():
        pytest.skip(reason)
    with Rig(HOSTS) as built:
        yield built
        collbench.end_all()


def test_run_passes(collbench, rig, network_backend):
    outcome = run_on(rig, collbench, network_backend, "run", "--sizes", "4K", *QUICK)
    assert outcome.code == 0, outcome.text
    assert [rank["host"] for rank in outcome.report["ranks"]] == [f"node{i}" for i in rig.hosts]
    assert not outcome.findings("host_difference")


@pytest.mark.parametrize("ends", [(4, 6), (1, 5)])
def test_run_ends_on_a_cut_link(collbench, rig, network_backend, ends):
    rig.cut(*ends)
    outcome = run_on(
        rig, collbench, network_backend, "run", "--collectives", "all_to_all", "--sizes", "1M",
        *QUICK, "--timeout", "3s", "--start-timeout", "5s",
    )
    assert outcome.code == 4, outcome.text
    assert outcome.report["status"] == "hung"


def test_diagnose_names_a_corrupt_link_and_a_cut_one(collbench, rig, network_backend):
    for case in BROKEN:
        case.apply(rig)
    rig.set_mtu(2, 1400)
    outcome = run_on(rig, collbench, network_backend, *DIAGNOSE, "--probe-timeout", "2s")
    assert named_errors(outcome) == sum((case.errors for case in BROKEN), ()), outcome.text
    assert outcome.code == 6
    assert outcome.report["diagnosis"]["drain"] == []
    [mtu] = [finding for finding in outcome.report["findings"] if finding["evidence"].get("label") == "eth0 mtu"]
    assert (mtu["hosts"], mtu["evidence"]["values"], mtu["evidence"]["majority_value"]) == (["node2"], ["1400"], "1500")
    (whole,) = outcome.report["results"]
    assert (whole["layout"], whole["group_size"], whole["status"]) == ("cleared", 5, "passed")


def test_diagnose_goes_on_with_unequal_hosts_when_one_never_joins(collbench, rig):
    require("gloo")
    rig.cut(1, 4)
    for receiver in (1, 3, 5):
        rig.corrupt(2, receiver)
    outcome = run_on(
        rig, collbench, "gloo", *DIAGNOSE, "--start-timeout", "3s", "--exclude-file", "drain.txt",
        ranks=[1, 1, 2, 3, 3, 3, 4, 5],
    )
    assert named_errors(outcome) == ("corrupt_host node2", "lost_rank"), outcome.text
    assert outcome.findings("lost_rank")[0]["ranks"] == [6]
    assert {pair["from_rank"] for pair in outcome.report["pairs"]} >= {0, 1, 2, 3, 4, 5, 7}
    assert (collbench.folder / "drain.txt").read_text() == "node2\n"


def test_diagnose_tells_which_way_large_packets_are_lost(collbench, rig):
    require("gloo")
    rig.drop_large_packets(2, 3)
    outcome = run_on(rig, collbench, "gloo", *DIAGNOSE, "--probe-timeout", "1s", ranks=[1, 2, 3])
    assert named_errors(outcome) == ("dead_link node2 node3",), outcome.text
    assert "from node2 to node3" in outcome.errors[0]["message"]
    assert "small messages pass" in outcome.errors[0]["message"]


def test_rails_on_one_adapter_keep_their_own_figures(collbench, rig):
    require("gloo")
    outcome = run_on(
        rig, collbench, "gloo", "diagnose", "--probe-size", "512K", ranks=[1, 1, 1, 2, 2, 2]
    )
    first = [pair for pair in outcome.report["pairs"] if pair["round"] == 1]
    assert len(first) == 6 and len({pair["bandwidth_gbytes_s"] for pair in first}) == 6
    assert {one["adapter"] for one in outcome.report["topology"]["attachments"]} == {"eth0"}
    assert all(pair["retransmissions"] >= 0 for pair in first)
