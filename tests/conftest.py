import pytest

pytest.register_assert_rewrite("support.program")

from support.program import Collbench, require  # noqa: E402


@pytest.fixture
def collbench(tmp_path):
    program = Collbench(tmp_path)
    yield program
    program.end_all()


@pytest.fixture(params=["mpi", "gloo", "nccl"])
def backend(request):
    """Each back end in this build, NCCL on the stand-ins."""
    require(request.param)
    return request.param


def pytest_itemcollected(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    if parameters.get("backend") == "nccl" or item.path.parent.name == "standins":
        item.add_marker("nccl")
