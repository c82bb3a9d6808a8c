"""Faults to put on a rig with leaves and spines, and what `diagnose --topology` must say of each."""

from functools import partial

from support.rig_cases import RigCase
from support.rig_fabric import FabricRig

_one_spine = partial(RigCase, build=partial(FabricRig, spines=1))
_two_spines = partial(RigCase, build=FabricRig)
# Fewer hosts, so that two cores can serve all the ranks.
_two_rails = partial(RigCase, build=partial(FabricRig, hosts=6, rails=2))


def _dead_rail_and_slow_host(rig: FabricRig) -> None:
    rig.dead_rail(1)
    rig.slow_host(5, 0.5)


def _slightly_slow_host(rig: FabricRig) -> None:
    rig.slow_host(5, 0.94)


_SLOW_LEAF = {"errors": ("slow_switch switch leaf2",), "code": 3}
_SLOW_HOST = {"errors": ("slow_host node5",), "code": 3, "drain": ("node5",)}

CUT_LEAF = _two_spines("cut leaf", lambda rig: rig.cut_leaf(2), ("dead_switch switch leaf2",), 4)
CORRUPT_SPINE = _two_spines("corrupt spine", lambda rig: rig.corrupt_spine(1), ("corrupt_link fabric",), 6)
DEAD_RAIL = _two_rails("dead rail", lambda rig: rig.dead_rail(1), ("dead_link rail 1",), 4)

ONE_RAIL = [
    _one_spine("slow uplink", lambda rig: rig.slow_uplink(2, 1, 0.3), **_SLOW_LEAF),
    _two_spines("one of two uplinks", lambda rig: rig.slow_uplink(2, 1, 0.3), **_SLOW_LEAF),
    # One host can send at full speed, but the leaf has three.
    _one_spine("narrow uplink", lambda rig: rig.slow_uplink(2, 1, 1.0), **_SLOW_LEAF),
    CUT_LEAF,
    CORRUPT_SPINE,
    _two_spines("lossy host", lambda rig: rig.lossy_host(5, percent=2), **_SLOW_HOST),
    _two_spines("flapping host", lambda rig: rig.flapping_host(5, 0.1, bad_s=1, good_s=3), **_SLOW_HOST),
    _two_spines("slightly slow", _slightly_slow_host, (), warnings=("slow_host node5",)),
    _two_spines("slightly slow strict", _slightly_slow_host, **_SLOW_HOST, options=("--threshold", "5%")),
    _two_spines("healthy fabric", lambda rig: None, ()),
]
TWO_RAILS = [
    DEAD_RAIL,
    _two_rails(
        "dead rail and slow host", _dead_rail_and_slow_host, ("dead_link rail 1", "slow_host node5"), 4, ("node5",)
    ),
    _two_rails("slow rail", lambda rig: rig.slow_rail(1, 0.04), ("slow_link rail 1",), 3),
    _two_rails("slow adapter", lambda rig: rig.slow_adapter(5, 1, 0.5), ("slow_rank node5",), 3, ("node5",)),
    _two_rails("healthy rails", lambda rig: None, ()),
]
BUSY = _two_spines("busy cores", FabricRig.keep_cores_busy, None)
