"""A small cluster on one machine: hosts in network namespaces, with injected faults.

Each namespace has no name and lives only as long as the process that holds it, which ends with
this one. So several rigs can exist at once, and a killed test leaves nothing behind. The switch has
no route out. Needs root, iproute2, nftables and util-linux.
"""

import functools
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Self

SUBNET = "10.213.0"
RENDEZVOUS_PORT = 29500
# Slow enough that the link and not a busy processor is the limit.
RATE_MBIT = 200
# An nftables action on a bit deep in large segments. Virtual links verify no checksum, so it arrives.
FLIP_A_BIT = "meta length > 6000 @th,24000,16 set @th,24000,16 ^ 0x0010"


@functools.cache
def unavailable() -> str | None:
    """Why no rig can be built here, if none can."""
    if os.geteuid() != 0:
        return "hosts in network namespaces need root"
    for tool in ("ip", "tc", "nft", "nsenter", "unshare"):
        if not shutil.which(tool):
            return f"hosts in network namespaces need {tool}"
    try:
        with Rig(1) as rig:
            rig.drop_large_packets(1, 2)
    except (subprocess.CalledProcessError, RuntimeError) as error:
        return f"this kernel or container allows no rig: {error}"
    return None


class Cluster:
    """Hosts node1 to nodeN, each with one interface on a common switch. Launchers use that one."""

    def __init__(self, hosts: int, interface: str) -> None:
        self.hosts = range(1, hosts + 1)
        self._interface = interface
        self._holders: dict[int | str, subprocess.Popen] = {}
        self._folder = tempfile.TemporaryDirectory(prefix="rig-")

    def __enter__(self) -> Self:
        try:
            self._build()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for holder in self._holders.values():
            holder.communicate()
        self._folder.cleanup()

    @staticmethod
    def address(host: int) -> str:
        return f"{SUBNET}.{host or 254}"

    def on(self, host: int | str, folder: Path | str = "/") -> list[str]:
        """The words that run a command on a host, in a folder. Host 0 is the switch."""
        target = f"--target={self._holders[host].pid}"
        return ["nsenter", target, "--net", "--uts", "--mount", f"--wd={folder}"]

    def rank_options(self) -> list[tuple[str, ...]]:
        """For each rank of a host, the options that give it its interface on Gloo."""
        return [()]

    def mpirun(self, folder: Path, **more_settings: object) -> list[str]:
        """The words that run a command on every host under Open MPI."""
        branches = "".join(
            f'{self.address(host)}) exec {shlex.join(self.on(host))} sh -c "$*";;\n'
            for host in self.hosts
        )
        shell = Path(self._folder.name) / "remote-shell"
        shell.write_text(f"#!/bin/sh\nhost=$1\nshift\ncase $host in\n{branches}esac\n")
        shell.chmod(0o755)
        settings = {
            "plm_rsh_agent": shell,
            "plm_rsh_no_tree_spawn": 1,
            "routed": "direct",
            "pml": "ob1",
            "btl": "self,tcp",
            "mpi_yield_when_idle": 1,
            "orte_tmpdir_base": shell.parent,
            **more_settings,
        }
        slots = ",".join(f"{self.address(host)}:{len(self.rank_options())}" for host in self.hosts)
        words = ["mpirun.openmpi", "--allow-run-as-root", "--bind-to", "none", "--host", slots]
        for name, value in settings.items():
            words += ["--mca", name, str(value)]
        return self.on(0, folder) + words

    def _build(self) -> None:
        self._hold(0, "switch")
        ports = []
        for host in self.hosts:
            self._hold(host, f"node{host}")
            peer = f"peer name {self._interface} netns {self._holders[host].pid}"
            ports.append(f"link add port{host} up master {self._interface} type veth {peer}")
        self._batch(0, "ip", f"link add {self._interface} type bridge", *ports)
        for host in self._holders:
            address = f"address add {self.address(host)}/24 dev {self._interface}"
            self._batch(host, "ip", address, f"link set {self._interface} up", "link set lo up")

    def _hold(self, host: int | str, name: str) -> None:
        # A fresh /sys shows the namespace's own interfaces.
        script = f"hostname {name} && mount -t sysfs sysfs /sys && echo ready && exec cat"
        self._holders[host] = subprocess.Popen(
            ["unshare", "--net", "--uts", "--mount", "sh", "-c", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        if not self._holders[host].stdout.readline():
            raise RuntimeError("unshare failed")

    def _batch(self, host: int | str, tool: str, *lines: str) -> None:
        self._feed(host, [tool, "-batch", "-"], list(lines))

    def _feed(self, host: int | str, command: list[str], lines: list[str]) -> None:
        text = "".join(f"{line}\n" for line in lines)
        subprocess.run(self.on(host) + command, input=text, text=True, check=True, timeout=30)


class Rig(Cluster):
    """One switch, whose links carry the data too."""

    def __init__(self, hosts: int) -> None:
        super().__init__(hosts, "eth0")

    def slow_host(self, host: int, share: float) -> None:
        """The host sends at this share of the usual rate."""
        self._limit(host, 1, share)

    def slow_link(self, sender: int, receiver: int, share: float) -> None:
        traffic_class = receiver + 1
        self._limit(sender, traffic_class, share)
        match = f"u32 match ip dst {self.address(receiver)} classid 1:{traffic_class}"
        self._batch(sender, "tc", f"filter add dev eth0 parent 1: protocol ip {match}")

    def corrupt(self, sender: int, receiver: int) -> None:
        self._filter(sender, receiver, FLIP_A_BIT)

    def drop_large_packets(self, sender: int, receiver: int) -> None:
        """As a switch port with too small an MTU does."""
        self._filter(sender, receiver, "meta length > 1000 drop")

    def set_mtu(self, host: int, mtu: int) -> None:
        self._batch(host, "ip", f"link set eth0 mtu {mtu}")

    def cut(self, first: int, second: int) -> None:
        self._filter(first, second, "drop")
        self._filter(second, first, "drop")

    def _build(self) -> None:
        super()._build()
        for host in self.hosts:
            self._batch(host, "tc", "qdisc add dev eth0 root handle 1: htb default 1")
            self._limit(host, 1, 1.0)

    def _limit(self, host: int, traffic_class: int, share: float) -> None:
        rate = f"rate {round(1000 * RATE_MBIT * share)}kbit burst 16k cburst 16k quantum 65536"
        self._batch(host, "tc", f"class replace dev eth0 parent 1: classid 1:{traffic_class} htb {rate}")

    def _filter(self, sender: int, receiver: int, action: str) -> None:
        chain = "add chain ip faults sent { type filter hook postrouting priority 0; }"
        rule = f"add rule ip faults sent ip daddr {self.address(receiver)} {action}"
        self._feed(sender, ["nft", "-f", "-"], ["add table ip faults", chain, rule])
