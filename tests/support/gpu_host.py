"""A made-up GPU host for the stand-ins: their variables, and a /sys with its PCI bus and adapters."""

import struct
import subprocess

import pytest

# The links of an H100, and a clock by which an all_reduce reaches 460 GB/s.
H100 = {"STANDIN_NVLINKS": 18, "STANDIN_PCIE_GENERATION": 5, "STANDIN_BUSBW_MBYTES_S": 460_000,
        "STANDIN_MEMORY": 16 << 20, "STANDIN_NETWORK": "IB/0/GDRDMA"}


def mounting(script):
    """The words that run a command after this script, in a mount namespace of its own."""
    if subprocess.run(["unshare", "--mount", "mount", "--bind", *["/proc/uptime"] * 2], capture_output=True).returncode:
        pytest.skip("this user cannot make a mount namespace")
    return ("unshare", "--mount", "sh", "-ec", f'{script}\nexec "$@"', "sh")


def booted(folder, seconds_ago):
    """The words that run a command on a host that has been up for so long."""
    (folder / "uptime").write_text(f"{seconds_ago}.25 0.00\n")
    return mounting(f"mount --bind {folder}/uptime /proc/uptime")


class GpuHost:
    """Each GPU shares a PCIe switch with an InfiniBand adapter. The first half are on NUMA node 0."""

    def __init__(self, folder, gpus):
        self.root = folder / "sys"
        self.put("module/nvidia_peermem/version", "1")
        self.put("devices/system/node/node0/cpulist", "0-1023")
        for index in range(gpus):
            node = 2 * index // gpus
            gpu = self._device(index, 0, f"0000:{0xA0 + index:02x}:00.0", node, "0x10de", "0x030200")
            adapter = self._device(index, 1, f"0000:{0xC0 + index:02x}:00.0", node, "0x15b3", "0x020700")
            self.add_port(index, "400 Gb/sec (4X NDR)", "InfiniBand")
            self._link(f"class/infiniband/mlx5_{index}/device", adapter)
            self._link(f"bus/pci/devices/{gpu.rpartition('/')[2]}", gpu)

    def put(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())

    def add_port(self, index, rate, link_layer):
        for name, text in {"state": "4: ACTIVE", "rate": rate, "link_layer": link_layer}.items():
            self.put(f"class/infiniband/mlx5_{index}/ports/1/{name}", text)

    def take_down(self, *indices):
        for index in indices:
            self.put(f"class/infiniband/mlx5_{index}/ports/1/state", "1: DOWN")

    @staticmethod
    def bridge(index, port):
        return f"devices/pci0000:{index:02x}/0000:{index:02x}:01.0/0000:{0x20 + index:02x}:00.0/0000:{0x40 + index:02x}:0{port}.0"

    def adapter(self, index):
        return f"{self.bridge(index, 1)}/0000:{0xC0 + index:02x}:00.0"

    def turn_acs_on(self, index):
        """As the second extended capability, after that for error reporting."""
        config = bytearray(4096)
        struct.pack_into("<I", config, 0x100, 0x0001 | 2 << 16 | 0x148 << 20)
        struct.pack_into("<IHH", config, 0x148, 0x000D | 1 << 16, 0x5F, 0x1D)
        self.put(f"{self.bridge(index, 0)}/config", bytes(config))

    def launcher(self):
        """The words that run a command on it, as on bare metal."""
        script = f"""
            sed s/hypervisor// /proc/cpuinfo >{self.root}/cpuinfo; mount --bind {self.root}/cpuinfo /proc/cpuinfo
            mount --bind {self.root} /sys
            mount --rbind /dev {self.root}/dev; mount -t tmpfs none /dev; ln -s {self.root}/dev/* /dev
            rm -f /dev/nvidia*; for i in $(seq $(ls /sys/bus/pci/devices | wc -l)); do touch /dev/nvidia$i; done
        """
        (self.root / "dev").mkdir(exist_ok=True)
        return mounting(script)

    def _device(self, index, port, address, node, vendor, kind):
        folder = f"{self.bridge(index, port)}/{address}"
        link = {"link_width": 16, "link_speed": "32.0 GT/s PCIe"}
        files = {f"{which}_{name}": value for which in ("current", "max") for name, value in link.items()}
        for name, text in {**files, "numa_node": node, "vendor": vendor, "class": kind}.items():
            self.put(f"{folder}/{name}", text)
        return folder

    def _link(self, path, target):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).symlink_to(f"/sys/{target}")
