"""`collbench health` on the stand-ins, and the same readings in `run`."""

import json
import shlex
import time

import pytest
from support.gpu_host import H100, GpuHost, booted
from support.program import ONE_CASE, ROOT, environment, read_report

FOUR = {**H100, "STANDIN_DEVICES": 4}
SLOWISH = {"STANDIN_BUSBW_MBYTES_S": 300_500}


@pytest.fixture
def health(collbench):
    def run(*flags, launcher=(), **variables):
        outcome = collbench.with_report("health", *flags, env=environment("nccl", **{**FOUR, **variables}), launcher=launcher)
        outcome.line = outcome.stdout.splitlines()[0]
        assert outcome.line == outcome.report["health"]["summary"] and len(outcome.line) < 80
        assert outcome.line.startswith(outcome.report["health"]["verdict"].upper() + ": ")
        return outcome

    return run


@pytest.fixture
def host(collbench):
    return GpuHost(collbench.folder, 4)


def fault(name, device=3):
    return {"STANDIN_FAULT": name, "STANDIN_FAULT_DEVICE": device}


def test_a_healthy_host_passes_with_its_share_of_the_ceiling(health, collbench):
    outcome = health(STANDIN_DEVICES=8)
    assert (outcome.code, outcome.line) == (0, "HEALTHY: 8 GPUs; all_reduce 460 GB/s, 94% of its ceiling"), outcome.text
    assert {(result["group_size"], result["status"]) for result in outcome.report["results"]} == {(8, "passed")}
    assert [gpu["pci"]["generation"] for gpu in outcome.report["hosts"][0]["hardware"]["gpus"]] == [5] * 8
    assert not collbench.leftovers()


@pytest.mark.parametrize("variables", [
    fault("unsupported"), fault("narrow_slot"), {**fault("xid"), "STANDIN_XID": 31}, {"STANDIN_DEVICES": 1},
    fault("narrow_when_idle"), fault("busy_later"), {"STANDIN_COMPUTE_CAPABILITY": 8, "STANDIN_BUSBW_MBYTES_S": 330_000},
    {"RANK": 3, "WORLD_SIZE": 8, "SLURM_STEP_NUM_TASKS": 8, "SLURM_PROCID": 3},
    {**fault("busy"), "CUDA_VISIBLE_DEVICES": "0,1"},
    {"STANDIN_NVLINKS": 0, "NCCL_P2P_DISABLE": 1}, {"STANDIN_NVSWITCH": 0, "CUDA_VISIBLE_DEVICES": "0,2", "NCCL_P2P_DISABLE": 1},
], ids=lambda variables: " ".join(f"{name}={value}" for name, value in variables.items()))
def test_what_is_normal_raises_nothing(health, variables):
    outcome = health(**variables)
    assert (outcome.code, outcome.report["health"]["verdict"]) == (0, "healthy"), outcome.text


@pytest.mark.parametrize("name, line", [
    ("ecc", "FAULT: GPU 3 has 2 uncorrected ECC errors"),
    ("remap_pending", "FAULT: GPU 3 has bad memory rows that are not remapped yet"),
    ("remap_failed", "FAULT: GPU 3 failed to remap bad memory rows"),
    ("needs_reset", "FAULT: GPU 3 needs recovery: the driver asks for a GPU reset"),
    ("gpu_lost", "FAULT: GPU 3 is lost"),
    ("no_handle", "FAULT: GPU 3 is lost"),
    ("xid", "FAULT: GPU 3 raised Xid 119"),
    ("thermal", "FAULT: GPU 3 is throttled 100% of the time: hardware thermal slowdown"),
    ("power_brake", "FAULT: GPU 3 is throttled 100% of the time: hardware power brake"),
    ("pcie_narrow", "FAULT: GPU 3 runs at PCIe x8; the others run at x16"),
    ("pcie_slow", "FAULT: GPU 3 runs at PCIe Gen3; the others run at Gen5"),
    ("nvlink_down", "FAULT: GPU 3 has 17 active NVLinks; the others have 18"),
    ("nvlink_recovery", "FAULT: GPU 3 had 1 NVLink outage"),
    ("fabric_failed", "FAULT: GPU 3 failed to join the NVLink fabric"),
    ("corruption", "FAULT: all_reduce returned wrong data on GPU 3"),
    ("async_error", "FAULT: all_reduce failed on GPU 3"),
    ("software_thermal", "WARNING: GPU 3 is throttled 100% of the time: software thermal slowdown"),
    ("pcie_replays", "WARNING: GPU 3 had 900 PCIe replays"),
    ("nvlink_errors", "WARNING: GPU 3 had 500 NVLink errors"),
    ("fabric_degraded", "WARNING: GPU 3 has degraded bandwidth in the NVLink fabric"),
    ("mig", "UNKNOWN: not tested: NCCL cannot connect GPUs that are in MIG mode"),
])
def test_each_fault_is_named_with_its_gpu(health, name, line):
    outcome = health("--exit-style", "nagios", **fault(name))
    assert outcome.line.startswith(line), outcome.text
    assert outcome.code == ["HEALTHY", "WARNING", "FAULT", "UNKNOWN"].index(line.partition(":")[0])


@pytest.mark.parametrize("capability", [8, 10])
def test_each_generation_has_its_own_nvlink_counters(health, capability):
    outcome = health(**fault("nvlink_errors,nvlink_recovery"), STANDIN_COMPUTE_CAPABILITY=capability)
    links = outcome.report["hosts"][0]["hardware"]["gpus"][3]["nvlinks"]
    assert (links["active"], links["errors"], links["recoveries"]) == (18, 500, 1)


@pytest.mark.parametrize("flags, variables, line", [
    ((), {"STANDIN_BUSBW_MBYTES_S": 400}, "FAULT: all_reduce@world reaches only 0.1% of its ceiling"),
    ((), {"STANDIN_BUSBW_MBYTES_S": 400, "NCCL_MAX_NCHANNELS": 1}, "WARNING: all_reduce@world reaches only"),
    ((), {"STANDIN_BUSBW_MBYTES_S": 400, "STANDIN_NVLINKS": 0}, "WARNING: all_reduce@world reaches only"),
    (("--expect-busbw", "all_reduce=350"), SLOWISH, "FAULT: all_reduce reaches 300.5 GB/s"),
    (("--expect-busbw", "all_reduce=3500"), {}, "UNKNOWN: "),
    (("--expect-gpus", "8"), {}, "FAULT: only 4 of 8 GPUs found"),
    ((), {"STANDIN_DEVICES": 3}, "FAULT: only 3 of 4 GPUs found"),
    (("--expect-gpus", "3"), {"STANDIN_DEVICES": 3}, "HEALTHY: 3 GPUs"),
    (("--expect-busbw", "all_reduce=3500"), {"STANDIN_NVLINKS": 0, "STANDIN_PCIE_GENERATION": 0}, "UNKNOWN: all_reduce reaches"),
    (("--expect-busbw", "all_reduce=350"), {**SLOWISH, "CUDA_VISIBLE_DEVICES": "0,1"}, "UNKNOWN: all_reduce reaches"),
    (("--expect-busbw", "all_reduce=350"), {**SLOWISH, "NCCL_TOPO_FILE": "topo.xml"}, "UNKNOWN: all_reduce reaches"),
    ((), {"STANDIN_BUSBW_MBYTES_S": 400, **fault("busy_later")}, "UNKNOWN: not tested, because a job is using GPU 3"),
    ((), fault("busy_later,async_error"), "UNKNOWN: not tested, because a job is using GPU 3"),
    ((), fault("busy_later,corruption"), "FAULT: all_reduce returned wrong data"),
    ((), {"STANDIN_NVML_ERROR": 18}, "WARNING: the health of the GPUs could not be read: NVML failed to start"),
    ((), {"NCCL_P2P_DISABLE": 1}, "WARNING: NVLink not tested: NCCL used shared memory, with NCCL_P2P_DISABLE=1"),
    ((), {"STANDIN_NVLINKS": 1, "STANDIN_NVSWITCH": 0, **fault("nvlink_down")}, "WARNING: GPU 3 has 0 active NVLinks"),
    ((), fault("busy,narrow_when_idle"), "UNKNOWN: not tested, because a job"),
    ((), {**fault("xid"), "STANDIN_XID": 140}, "FAULT: GPU 3 raised Xid 140"),
    ((), {**fault("xid"), "STANDIN_XID": 149}, "WARNING: GPU 3 raised Xid 149"),
    ((), {"CUDA_VISIBLE_DEVICES": ""}, "UNKNOWN: "),
    ((), {"STANDIN_NCCL_VERSION": 20100}, "UNKNOWN: "),
    (("--backend", "gloo"), {}, "UNKNOWN: --backend gloo would leave this host's GPUs untested"),
    (("--timeout", "1ms"), {}, "UNKNOWN: "),
])
def test_only_a_fault_of_the_host_drains_it(health, flags, variables, line):
    outcome = health("--exit-style", "slurm", *flags, **variables)
    assert outcome.line.startswith(line), outcome.text
    assert outcome.code == line.startswith("FAULT")
    assert outcome.report["run"]["backend"] in ("nccl", None)


def test_a_share_of_the_ceiling_holds_for_some_of_the_gpus_too(health):
    outcome = health("--expect-busbw", "all_reduce=90%", "--host-name", "a", STANDIN_BUSBW_MBYTES_S=100, CUDA_VISIBLE_DEVICES="0,1")
    assert [finding["hosts"] for finding in outcome.findings("below_expectation")] == [["a"]], outcome.text


@pytest.mark.parametrize("variables, up_s, line", [
    (fault("fabric_starting"), 90, "UNKNOWN: not tested: the host has just booted"),
    (fault("fabric_starting"), 900, "FAULT: GPU 3 has not joined the NVLink fabric"),
    (fault("fabric_failed"), 90, "FAULT: GPU 3 failed to join the NVLink fabric"),
    ({"STANDIN_INIT_ERROR": 802, "STANDIN_NVML_ERROR": 9}, 90, "UNKNOWN: not tested: the host has just booted"),
    ({"STANDIN_INIT_ERROR": 802}, 900, "FAULT: the nccl backend cannot run: the NVIDIA driver failed to start"),
])
def test_a_host_gets_time_to_start_after_a_boot(health, collbench, variables, up_s, line):
    outcome = health("--exit-style", "slurm", "--expect-gpus", "4", launcher=booted(collbench.folder, up_s), **variables)
    assert outcome.line.startswith(line), outcome.text
    assert outcome.code == line.startswith("FAULT")


@pytest.mark.parametrize("name", ["busy", "busy_unseen"])
def test_gpus_that_a_job_uses_are_left_alone(health, collbench, name):
    log = collbench.folder / "stand-in.log"
    outcome = health("--exit-style", "node-problem-detector", **fault(name, 2), STANDIN_LOG=log)
    assert (outcome.code, outcome.line) == (2, "UNKNOWN: not tested, because a job is using GPU 2")
    assert not log.exists()


def test_a_busy_gpus_fault_is_still_a_fault(health):
    assert health(**fault("busy,ecc")).line.startswith("FAULT: GPU 3 has 2 uncorrected")


def test_a_hang_ends_by_the_deadline_and_is_a_fault_only_if_it_is_long(collbench):
    cases = [("nvml_hang", 11, "FAULT: the drivers did not respond within"), ("nvml_hang", 2, "UNKNOWN: "),
             ("hang", 25, "FAULT: all_reduce hung"), ("hang", 6, "UNKNOWN: ")]
    began = time.monotonic()
    checks = [collbench.start("health", "--quiet", "--timeout", f"{seconds}s", env=environment("nccl", **FOUR, **fault(name)))
              for name, seconds, _ in cases]
    for check, (_, _, line) in zip(checks, cases):
        assert check.wait(30).stdout.startswith(line)
    assert time.monotonic() - began < 30


def test_each_adapter_carries_a_checked_transfer(health, host):
    outcome = health("--expect-adapters", "4", launcher=host.launcher())
    assert outcome.line.startswith("HEALTHY: 4 GPUs, 4 adapters; "), outcome.text
    through = [result for result in outcome.report["results"] if result["collective"] == "send_recv"]
    assert [(result["layout"], result["status"]) for result in through] == [(f"adapter:mlx5_{i}:1", "passed") for i in range(4)]
    assert [rank["affinity"] for rank in outcome.report["ranks"]][3] == {
        "cpu_numa_nodes": [0], "gpu_numa_node": 1, "adapters": ["mlx5_3:1"], "adapter_numa_node": 1}


@pytest.mark.parametrize("variables, line", [
    ({"STANDIN_FAULT": "corruption", "STANDIN_FAULT_ADAPTER": "mlx5_2:1"}, "FAULT: a transfer through mlx5_2:1 returned wrong data"),
    ({"STANDIN_FAULT": "call_error", "STANDIN_FAULT_ADAPTER": "mlx5_2:1"}, "FAULT: a transfer through mlx5_2:1 failed"),
    ({"STANDIN_FAULT": "call_error", "STANDIN_FAULT_ADAPTER": ",".join(f"mlx5_{i}:1" for i in range(4))}, "WARNING: mlx5_0:1 not tested"),
    ({"STANDIN_NETWORK": "Socket/0"}, "WARNING: mlx5_0:1 not tested: NCCL did not use this adapter"),
    ({"STANDIN_DEVICES": 2}, "FAULT: only 2 of 4 GPUs found"),
])
def test_adapters_are_blamed_only_beyond_doubt(health, host, variables, line):
    outcome = health(launcher=host.launcher(), **variables)
    assert outcome.line.startswith(line), outcome.text


@pytest.mark.parametrize("spoil, flags, line", [
    (lambda host: host.put(f"{host.adapter(1)}/current_link_width", 8), (), "FAULT: mlx5_1:1 runs at PCIe x8; the others run at x16"),
    (lambda host: host.take_down(1), (), "WARNING: mlx5_1:1, the adapter next to GPU 1, is down"),
    (lambda host: host.take_down(1), ("--expect-adapters", "4"), "FAULT: only 3 of 4 adapters active; down: mlx5_1:1"),
    (lambda host: host.take_down(0, 1), (), "WARNING: mlx5_0:1, the adapter next to GPU 0, is down"),
    (lambda host: host.take_down(0, 1, 2, 3), (), "WARNING: 0 of 4 RDMA ports active"),
    (lambda host: host.add_port(1, "10 Gb/sec (4X SDR)", "InfiniBand"), (), "FAULT: mlx5_1:1 runs at 10 Gbit/s; the others run at 400 Gbit/s"),
    (lambda host: host.turn_acs_on(2), (), "WARNING: ACS is on between GPU 2 and the adapters"),
], ids=["narrow", "down", "down and expected", "half down", "all down", "slow port", "acs"])
def test_the_bus_is_read_from_sysfs(health, host, spoil, flags, line):
    spoil(host)
    outcome = health(*flags, launcher=host.launcher())
    assert outcome.line.startswith(line), outcome.text


def test_only_the_gpus_ports_are_counted(health, host):
    def line(**variables):
        return health("--expect-adapters", "4", launcher=host.launcher(), **variables).line

    host.add_port(9, "100 Gb/sec (4X EDR)", "Ethernet")
    assert line().startswith("HEALTHY: 4 GPUs, 4 adapters")
    assert line(NCCL_IB_HCA="mlx6") == "UNKNOWN: only 0 of 4 adapters allowed by NCCL's variables"
    host.take_down(1)
    assert line() == "FAULT: only 3 of 4 adapters active; down: mlx5_1:1"


@pytest.mark.parametrize("slot_width, verdict", [(8, "healthy"), (16, "fault"), (1, "fault")])
def test_a_gpus_slot_limits_its_width_unless_it_claims_less_than_is_in_use(health, host, slot_width, verdict):
    host.put(f"{host.bridge(3, 0)}/max_link_width", slot_width)
    outcome = health(launcher=host.launcher(), **fault("pcie_narrow"))
    assert outcome.report["health"]["verdict"] == verdict, outcome.text


def test_the_shipped_commands_run(collbench):
    rule, = json.loads((ROOT / "deploy/kubernetes/node-problem-detector.json").read_text())["rules"]
    nhc = shlex.split((ROOT / "deploy/nhc/nhc.conf").read_text().splitlines()[-1])
    for words in (rule["args"], nhc[nhc.index("health"):]):
        assert collbench(*words, env=environment("nccl", **FOUR)).code == 0
        broken = collbench(*words, env=environment("nccl", **FOUR, **fault("ecc")))
        assert (broken.code, broken.stdout) == (1, "FAULT: GPU 3 has 2 uncorrected ECC errors\n")


def test_run_gives_a_wrong_rank_its_cause_and_lists_its_host(collbench):
    outcome = collbench.run("nccl", 4, *ONE_CASE, "--host-name", "gpu7", "--exclude-file", "drain.txt",
                            variables={**FOUR, **fault("corruption,ecc", 2)})
    assert outcome.code == 6
    assert outcome.findings("wrong_data")[0]["evidence"]["likely_causes"] == ["gpu7: GPU 2 has 2 uncorrected ECC errors."]
    assert "Likely cause: gpu7: GPU 2 has" in outcome.stdout
    assert outcome.findings("gpu_fault")[0]["subject"] == {"type": "gpu", "name": "2"}
    assert (collbench.folder / "drain.txt").read_text() == "gpu7\n"


def test_a_run_that_dies_still_shows_what_was_wrong_at_its_start(collbench):
    outcome = collbench.run("nccl", 4, *ONE_CASE, variables={**FOUR, **fault("async_error,remap_failed", 2)})
    assert outcome.code == 4
    assert "GPU 2 failed to remap" in outcome.findings("hang")[0]["evidence"]["likely_causes"][0]


def test_run_counts_gpus_and_gives_the_ceiling(collbench):
    def run(gpus, **variables):
        outcome = collbench.run("nccl", 2, *ONE_CASE, "--expect-gpus", gpus, "--exclude-file", "drain.txt",
                                "--output", "run.prom", "--host-name", "a", variables={**FOUR, **variables})
        return outcome, (collbench.folder / "drain.txt").read_text()

    outcome, drain = run(4, STANDIN_BUSBW_MBYTES_S=1000)
    assert (outcome.code, drain, outcome.report["expectations"][0]["met"]) == (0, "", True)
    assert outcome.report["results"][0]["ceiling_gbytes_s"] == pytest.approx(370.8)
    series = dict(line.rsplit(" ", 1) for line in (collbench.folder / "run.prom").read_text().splitlines())
    labels, = [name.partition("{")[2] for name in series if name.startswith("collbench_case_busbw")]
    assert float(series["collbench_ceiling_ratio{" + labels]) == pytest.approx(1 / 370.8, rel=0.01)
    outcome, drain = run(5)
    assert (outcome.code, drain) == (5, "a\n")
    outcome, drain = run(4, CUDA_VISIBLE_DEVICES="0,1")
    assert (outcome.code, drain) == (5, "")


def test_diagnose_drains_a_host_whose_gpu_has_a_fault(collbench):
    outcome = collbench("diagnose", "--ranks", 2, "--probe-size", "16K", "--threshold", "90%", "--host-name", "a",
                        "--exclude-file", "drain.txt", "--output", collbench.report_path,
                        env=environment("nccl", STANDIN_DEVICES=2, **fault("remap_failed", 1)))
    assert outcome.code == 5, outcome.text
    assert read_report(collbench.report_path)["diagnosis"]["drain"] == ["a"]
    assert (collbench.folder / "drain.txt").read_text() == "a\n"
