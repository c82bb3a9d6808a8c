"""A Slurm cluster on a rig. Slurm calls the hosts n1 to nN, and only their own names, node1 to nodeN, resolve.

Slurm hands out eight device files on each host as its GPUs. They are copies of /dev/null.
"""

import os
import stat
import subprocess
from contextlib import contextmanager

from support.program import Process, environment, eventually


class Slurm:
    def __init__(self, rig, folder):
        self.rig = rig
        self.folder = folder
        self.hosts_file = folder / "hosts"

    def environment(self, backend=None, **variables):
        return environment(backend, SLURM_CONF=self.folder / "slurm.conf", **variables)

    def srun(self, folder, *flags):
        return [*self.rig.on(0, folder), "srun", *flags]

    def set_names(self, *prefixes):
        """The names that resolve: each prefix with each host's number."""
        lines = [f"{self.rig.address(host)} {prefix}{host}\n" for prefix in prefixes for host in self.rig.hosts]
        self.hosts_file.write_text(f"127.0.0.1 localhost\n{self.rig.address(0)} switch\n" + "".join(lines))

    def configure(self):
        nodes = "\n".join(
            f"NodeName=n{host} NodeHostname=node{host} NodeAddr={self.rig.address(host)} CPUs=64 Gres=gpu:8"
            for host in self.rig.hosts
        )
        (self.folder / "slurm.conf").write_text(f"""
            ClusterName=test
            SlurmctldHost=switch({self.rig.address(0)})
            AuthType=auth/none
            CredType=cred/none
            SlurmUser=root
            ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU
            GresTypes=gpu
            SlurmdParameters=config_overrides
            StateSaveLocation={self.folder}
            SlurmdSpoolDir={self.folder}/%n
            SlurmctldPidFile={self.folder}/controller.pid
            SlurmdPidFile={self.folder}/%n.pid
            {nodes}
            PartitionName=all Nodes=ALL Default=YES State=UP
        """)
        (self.folder / "gres.conf").write_text(f"Name=gpu File={self.folder}/device[0-7]\n")
        # Named only so that slurmd does not look for a mount: no plugin that is in use touches cgroups.
        (self.folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        for device in range(8):
            os.mknod(self.folder / f"device{device}", stat.S_IFCHR | 0o666, os.stat("/dev/null").st_rdev)
        self.set_names("node")
        (self.folder / "nsswitch.conf").write_text("passwd: files\ngroup: files\nhosts: files\n")
        for host in (0, *self.rig.hosts):
            for name in ("hosts", "nsswitch.conf"):
                subprocess.run([*self.rig.on(host), "mount", "--bind", self.folder / name, f"/etc/{name}"], check=True)

    def is_up(self):
        words = [*self.rig.on(0), "sinfo", "--noheader", "--Node", "--format", "%t"]
        states = subprocess.run(words, env=self.environment(), capture_output=True, text=True).stdout
        return states.split() == ["idle"] * len(self.rig.hosts)


@contextmanager
def slurm_on(rig, folder):
    slurm = Slurm(rig, folder)
    slurm.configure()
    daemons = {0: ["slurmctld", "-D"], **{host: ["slurmd", "-D", "-N", f"n{host}"] for host in rig.hosts}}
    running = [Process([*rig.on(host, folder), *words], folder, slurm.environment(), f"daemon{host}")
               for host, words in daemons.items()]
    try:
        eventually(slurm.is_up, "Slurm's nodes")
        yield slurm
    finally:
        for process in running:
            process.end()
