import os
import shutil

import pytest

pytest.register_assert_rewrite("support.program")

from support.program import Collbench, built_with_open_mpi, require  # noqa: E402


@pytest.fixture(autouse=True)
def no_preemption_on_waking():
    """Short of cores, Gloo's socket thread preempts the holder of a lock and then spins on it."""
    policy, priority = os.sched_getscheduler(0), os.sched_getparam(0)
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    yield
    os.sched_setscheduler(0, policy, priority)


@pytest.fixture
def collbench(tmp_path):
    program = Collbench(tmp_path)
    yield program
    program.end_all()


@pytest.fixture(params=["mpi", "gloo", "nccl"])
def backend(request):
    """Each backend in this build, NCCL on the stand-ins."""
    require(request.param)
    return request.param


@pytest.fixture(params=["mpi", "gloo"])
def cpu_backend(request):
    require(request.param)
    return request.param


@pytest.fixture
def network_backend(cpu_backend):
    """Each backend that can run between the hosts of a rig."""
    if cpu_backend == "mpi" and not (built_with_open_mpi() and shutil.which("mpirun.openmpi")):
        pytest.skip("the rig starts MPI ranks with Open MPI")
    return cpu_backend


def pytest_itemcollected(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if parameters.get("backend") == "nccl" or item.path.parent.name == "standins":
        item.add_marker("nccl")
