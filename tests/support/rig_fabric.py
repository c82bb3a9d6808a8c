"""A rig with rails, leaves and spines, and a management network for the launcher.

The switches are routers, which spread connections over the spines by a hash, as those of a RoCE
fabric do. Hosts are assigned to the leaves in turn, so their order says nothing of their racks.
"""

import itertools
import os
import subprocess
import sys
import threading
from pathlib import Path

from support.rig import FLIP_A_BIT, RENDEZVOUS_PORT, Cluster

RATE_MBIT = 100
# The bucket holds two of the largest segments, so it never has to split one.
SEGMENT_BYTES = 16384

_ROUTER_SETTINGS = {
    "ip_forward": 1,
    "fib_multipath_hash_policy": 1,  # ports too, not only addresses
    "conf/all/rp_filter": 0,  # a reply may take another spine or rail
    "conf/default/rp_filter": 0,
}
_SPIN_UNTIL_INPUT_ENDS = "import select\nwhile not select.select([0], [], [], 0)[0]: sum(range(99999))"


class FabricRig(Cluster):
    """Rail R is each host's ethR and has its own leaves; all rails share the spines.

    Hosts, leaves and spines count from 1, and rails from 0. A host runs one rank for each rail.
    Speeds are shares of a host's. An uplink has no limit until it is given one.
    """

    def __init__(self, hosts: int = 9, leaves: int = 3, spines: int = 2, rails: int = 1) -> None:
        super().__init__(hosts, "mgmt")
        self.leaves = range(1, leaves + 1)
        self.spines = range(1, spines + 1)
        self.rails = range(rails)
        self._ending = threading.Event()
        self._flappers: list[threading.Thread] = []

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        for flapper in self._flappers:
            flapper.join()
        super().__exit__()

    def leaf_of(self, host: int) -> int:
        return (host - 1) % len(self.leaves) + 1

    def write_topology(self, folder: Path) -> Path:
        """As Slurm's topology.conf, which has one name for the leaves of all of a rack's rails."""
        lines = []
        for leaf in self.leaves:
            numbers = ",".join(str(host) for host in self.hosts if self.leaf_of(host) == leaf)
            lines.append(f"SwitchName=leaf{leaf} Nodes=node[{numbers}]\n")
        lines += [f"SwitchName=spine{spine} Switches=leaf[1-{self.leaves[-1]}]\n" for spine in self.spines]
        path = folder / "topology.conf"
        path.write_text("".join(lines))
        return path

    def rank_options(self) -> list[tuple[str, ...]]:
        # The control channel stays where MASTER_ADDR leads, on the management network.
        return [("--interface", f"eth{rail}") for rail in self.rails]

    def mpirun(self, folder: Path, **more_settings: object) -> list[str]:
        settings = {
            "oob_tcp_if_include": self._interface,
            "btl": "self,vader,tcp",
            "btl_vader_backing_directory": self._folder.name,
            **more_settings,
        }
        own_rail = "OMPI_MCA_btl_tcp_if_include=eth$OMPI_COMM_WORLD_LOCAL_RANK"
        # Or else the ranks would learn rank 0's address through MPI, over the faulty network.
        rendezvous = f"--rendezvous {self.address(1)}:{RENDEZVOUS_PORT}"
        return [*super().mpirun(folder, **settings), "sh", "-c", f'{own_rail} exec "$@" {rendezvous}', "sh"]

    def slow_adapter(self, host: int, rail: int, speed: float) -> None:
        """It sends at this speed."""
        self._limit(host, f"eth{rail}", speed)

    def slow_host(self, host: int, speed: float) -> None:
        for rail in self.rails:
            self.slow_adapter(host, rail, speed)

    def flapping_host(self, host: int, speed: float, bad_s: float, good_s: float) -> None:
        """In turn slow and healthy, until the rig ends."""

        def flap() -> None:
            for share, seconds in itertools.cycle([(speed, bad_s), (1.0, good_s)]):
                self.slow_host(host, share)
                if self._ending.wait(seconds):
                    return

        self._flappers.append(threading.Thread(target=flap, daemon=True))
        self._flappers[-1].start()

    def lossy_host(self, host: int, percent: int) -> None:
        """Its leaves drop this share of the packets that it sends."""
        for rail in self.rails:
            # Or else whole segments of a dozen packets would be lost at once.
            self._batch(host, "ip", f"link set eth{rail} gso_max_segs 1")
            leaf = _leaf(self.leaf_of(host), rail)
            self._forward(leaf, f"iifname node{host} numgen random mod 100 < {percent} drop")

    def slow_uplink(self, leaf: int, spine: int, speed: float) -> None:
        """In both directions, and on every rail."""
        for rail in self.rails:
            self._limit(_leaf(leaf, rail), f"spine{spine}", speed)
            self._limit(f"spine{spine}", _leaf(leaf, rail), speed)

    def cut_leaf(self, leaf: int) -> None:
        """Its hosts reach only each other."""
        for rail in self.rails:
            self._forward(_leaf(leaf, rail), 'iifname "spine*" drop', 'oifname "spine*" drop')

    def corrupt_spine(self, spine: int) -> None:
        self._forward(f"spine{spine}", FLIP_A_BIT)

    def slow_rail(self, rail: int, speed: float) -> None:
        for host in self.hosts:
            self.slow_adapter(host, rail, speed)

    def dead_rail(self, rail: int) -> None:
        """Its leaves forward nothing, though their links stay up."""
        for leaf in self.leaves:
            self._forward(_leaf(leaf, rail), "drop")

    def keep_cores_busy(self) -> None:
        """Until the rig ends. Each loop has a session of its own, as each rank has."""
        for core in os.sched_getaffinity(0):
            self._holders[f"loop{core}"] = subprocess.Popen(
                [sys.executable, "-c", _SPIN_UNTIL_INPUT_ENDS], stdin=subprocess.PIPE, start_new_session=True
            )

    def _build(self) -> None:
        super()._build()
        leaves = [_leaf(leaf, rail) for rail in self.rails for leaf in self.leaves]
        switches = [*leaves, *(f"spine{spine}" for spine in self.spines)]
        for switch in switches:
            self._hold(switch, switch)
        settings = [f"echo {value} > /proc/sys/net/ipv4/{name}" for name, value in _ROUTER_SETTINGS.items()]
        for node in [*switches, *self.hosts]:
            self._feed(node, ["sh", "-e"], settings)
        for rail, leaf in itertools.product(self.rails, self.leaves):
            self._connect_leaf(leaf, rail)
        for rail, host in itertools.product(self.rails, self.hosts):
            self._connect_host(host, rail)

    def _connect_leaf(self, leaf: int, rail: int) -> None:
        name = _leaf(leaf, rail)
        next_hops = ""
        for spine in self.spines:
            lower, upper = self._cable(name, f"spine{spine}", f"spine{spine}", name, f"10.{100 + rail}.{leaf}", spine)
            self._batch(f"spine{spine}", "ip", f"route add 10.{rail}.{leaf}.0/24 via {lower}")
            next_hops += f" nexthop via {upper}"
        self._batch(name, "ip", f"route add 10.0.0.0/12{next_hops}")

    def _connect_host(self, host: int, rail: int) -> None:
        leaf = _leaf(self.leaf_of(host), rail)
        _, gateway = self._cable(host, f"eth{rail}", leaf, f"node{host}", f"10.{rail}.{self.leaf_of(host)}", host)
        route = f"route add 10.{rail}.0.0/16 via {gateway}"
        self._batch(host, "ip", route, f"link set eth{rail} gso_max_size {SEGMENT_BYTES}")
        self._limit(host, f"eth{rail}", 1.0)
        self._limit(leaf, f"node{host}", 1.0)

    def _cable(
        self, lower: int | str, lower_port: str, upper: str, upper_port: str, prefix: str, number: int
    ) -> tuple[str, str]:
        """Joins two ports by the prefix's subnet of this number. Gives their addresses."""
        addresses = f"{prefix}.{4 * number + 1}", f"{prefix}.{4 * number + 2}"
        peer = f"peer name {upper_port} netns {self._holders[upper].pid}"
        self._batch(lower, "ip", f"link add {lower_port} type veth {peer}")
        for node, port, address in zip((lower, upper), (lower_port, upper_port), addresses):
            self._batch(node, "ip", f"address add {address}/30 dev {port}", f"link set {port} up")
        return addresses

    def _limit(self, node: int | str, port: str, speed: float) -> None:
        bucket = f"rate {round(1000 * RATE_MBIT * speed)}kbit burst {2 * SEGMENT_BYTES} latency 50ms"
        self._batch(node, "tc", f"qdisc replace dev {port} root tbf {bucket}")

    def _forward(self, switch: str, *actions: str) -> None:
        chain = "add chain ip faults forwarded { type filter hook forward priority 0; }"
        rules = [f"add rule ip faults forwarded {action}" for action in actions]
        self._feed(switch, ["nft", "-f", "-"], ["add table ip faults", chain, *rules])


def _leaf(leaf: int, rail: int) -> str:
    return f"leaf{leaf}-{rail}"
