"""The real CUDA and NCCL libraries, as far as they go without a GPU."""

import ctypes
import re
import subprocess
from pathlib import Path

import pytest
from support.program import ONE_CASE, PROGRAM, ROOT, STAND_INS, environment


def test_the_program_links_neither_cuda_nor_nccl():
    linked = subprocess.run(["ldd", PROGRAM], text=True, capture_output=True, check=True).stdout
    assert "libc.so" in linked and not re.search("libcuda|libnccl|libnvidia", linked)


def load_or_skip(library):
    try:
        return ctypes.CDLL(library)
    except OSError as error:
        pytest.skip(str(error))


def test_the_real_nccl_has_every_symbol_and_its_version_is_read(nccl_info):
    code = ctypes.c_int()
    load_or_skip("libnccl.so.2").ncclGetVersion(ctypes.byref(code))
    version = f"{code.value // 10000}.{code.value // 100 % 100}.{code.value % 100}"
    # The version is listed only once all symbols have resolved.
    assert nccl_info(environment())["versions"]["nccl"] == version


def test_no_driver(nccl_info, assert_cannot_run):
    env = environment()
    if "cuda_driver" in nccl_info(env)["versions"]:
        pytest.skip("this host has an NVIDIA driver")
    assert_cannot_run(env, "no NVIDIA driver was found")


def test_the_toolkits_stub_has_every_symbol_and_is_not_taken_for_a_driver(collbench, assert_cannot_run):
    stubs = sorted(Path("/usr/local/cuda").glob("lib*/stubs/libcuda.so"))
    if not stubs:
        pytest.skip("the CUDA Toolkit's stub of the driver is not installed")
    table = (ROOT / "collectives" / "devices" / "cuda" / "cuda_api.hpp").read_text()
    symbols = re.findall(r"COLLBENCH_CUDA\(\w+, (cu\w+)\)", table)
    stub = load_or_skip(stubs[0])
    assert symbols and [name for name in symbols if not hasattr(stub, name)] == []

    (collbench.folder / "libcuda.so.1").symlink_to(stubs[0])
    assert_cannot_run(environment(LD_LIBRARY_PATH=collbench.folder), "stub, not a driver")


def test_the_real_nccl_logs_to_our_reader_and_its_error_is_no_timeout(collbench):
    """Only the driver is a stand-in, so NCCL starts up and then fails at its first CUDA call."""
    load_or_skip("libnccl.so.2")
    (collbench.folder / "libcuda.so.1").symlink_to(STAND_INS / "libcuda.so.1")

    def run(**variables):
        env = environment("nccl", LD_LIBRARY_PATH=collbench.folder, NCCL_RAS_ENABLE=0, **variables)
        return collbench.with_report("run", "--backend", "nccl", "--ranks", 1, "--interface", "lo", *ONE_CASE, env=env)

    quiet = run()
    assert quiet.code == 5 and "unhandled cuda error" in quiet.errors[0]["message"], quiet.text
    assert "NCCL INFO" not in quiet.text and "NCCL WARN" not in quiet.text
    warned = run(NCCL_DEBUG="WARN")
    assert "NCCL WARN" in warned.stderr and "NCCL INFO" not in warned.text
    (collbench.folder / "my.conf").write_text("NCCL_DEBUG=INFO\nNCCL_DEBUG_FILE=nccl.log\n")
    assert "NCCL INFO" not in run(NCCL_CONF_FILE="my.conf").text
    assert re.search("NCCL INFO Bootstrap.*lo", (collbench.folder / "nccl.log").read_text())
