"""Hosts that differ in their stand-in devices, or whose job was not given all that they have."""

import os
import shlex

import pytest
from support.gpu_host import mounting
from support.program import ONE_CASE, environment, eventually, free_port, read_report

DIAGNOSE = ("diagnose", "--probe-size", "16K", "--threshold", "90%", "--exclude-file", "drain.txt")
HEALTHY = {"STANDIN_DEVICES": 3}
ONE_MISSING = {"STANDIN_DEVICES": 2}
DEAD_DRIVER = {"STANDIN_INIT_ERROR": 802}
NO_DEVICE = {"STANDIN_DEVICES": 0}
NONE_GIVEN = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture
def start_host(collbench):
    rendezvous = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}

    def start(index, hosts, *words, ranks="auto", launchers=None):
        env = environment("nccl", RANK=index, WORLD_SIZE=len(hosts), NCCL_HOSTID=index, **rendezvous, **hosts[index])
        return collbench.start(*words, "--ranks-per-host", ranks, "--host-name", f"host{index}", "--output",
                               collbench.report_path, env=env, launcher=(launchers or {}).get(index, ()))

    return start


@pytest.fixture
def on_hosts(collbench, start_host):
    """One process for each host, with its variables; None for a host that never starts."""

    def run_once(hosts, *words, **how):
        processes = [start_host(index, hosts, *words, **how) for index, host in enumerate(hosts) if host is not None]
        outcome, *others = [process.wait() for process in processes]
        assert {other.code for other in others} == {outcome.code}, [one.text for one in (outcome, *others)]
        outcome.report = read_report(collbench.report_path)
        assert outcome.report["exit_code"] == outcome.code
        return outcome

    def run(*arguments, **how):
        """A busy machine can make a link look slow, and such a run is repeated."""
        for _ in range(4):
            outcome = run_once(*arguments, **how)
            if not any(error["kind"].startswith("slow_") for error in outcome.errors):
                break
        return outcome

    return run


def errors_of(outcome):
    return [(error["evidence"]["reason"], *error["hosts"]) for error in outcome.errors]


def drained(collbench):
    return (collbench.folder / "drain.txt").read_text().split()


def hosts_in_pairs(outcome):
    return sorted({pair[end] for pair in outcome.report["pairs"] for end in ("from", "to")})


@pytest.mark.parametrize("hosts, ranks", [
    ([{"STANDIN_DEVICES": 1}, {"STANDIN_DEVICES": 2}], [1, 2]),
    ([HEALTHY, {**HEALTHY, "CUDA_VISIBLE_DEVICES": "0,1"}, HEALTHY], [3, 2, 3]),
], ids=["two kinds of host", "one was given fewer"])
@pytest.mark.parametrize("words", [("run", *ONE_CASE, "--groups", "world,node,rail"), DIAGNOSE], ids=["run", "diagnose"])
def test_healthy_hosts_may_be_unequal(on_hosts, hosts, ranks, words):
    outcome = on_hosts(hosts, *words)
    assert outcome.code == 0, outcome.text
    assert [rank["host"] for rank in outcome.report["ranks"]] == [
        f"host{index}" for index, count in enumerate(ranks) for _ in range(count)]


@pytest.mark.parametrize("broken, reason, cause", [
    (ONE_MISSING, "gpus_missing", "has 2 GPUs, but other hosts with the same model have 3"),
    (DEAD_DRIVER, "cannot_run", "nvidia-fabricmanager"),
    (NO_DEVICE, "cannot_run", "no GPU is visible"),
])
def test_run_names_the_host_and_the_cause(on_hosts, broken, reason, cause):
    outcome = on_hosts([HEALTHY, broken], "run", *ONE_CASE)
    assert (outcome.code, errors_of(outcome)) == (5, [(reason, "host1")]), outcome.text
    assert cause in outcome.errors[0]["message"]


@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize("broken, reason", [
    (ONE_MISSING, "gpus_missing"), (DEAD_DRIVER, "gpus_unusable"), (NO_DEVICE, "gpus_unusable"),
])
def test_diagnose_drains_the_host_and_tests_the_others(collbench, on_hosts, place, broken, reason):
    outcome = on_hosts([broken if index == place else HEALTHY for index in range(3)], *DIAGNOSE)
    assert (outcome.code, errors_of(outcome)) == (5, [(reason, f"host{place}")]), outcome.text
    assert drained(collbench) == [f"host{place}"]
    assert hosts_in_pairs(outcome) == [f"host{index}" for index in range(3) if index != place]
    last = outcome.report["results"][-1]
    assert (last["layout"], last["group_size"], last["status"]) == ("cleared", 6, "passed")
    again = collbench("diagnose", "--from", collbench.report_path, "--exclude-file", "drain.txt")
    assert (again.code, drained(collbench)) == (5, [f"host{place}"]), again.text


@pytest.mark.parametrize("second, launcher, reasons", [
    (NONE_GIVEN, (), ["cannot_run"]),
    ({**HEALTHY, "CUDA_VISIBLE_DEVICES": "4,5"}, (), ["cannot_run"]),
    ({"STANDIN_NCCL_VERSION": 2708, **HEALTHY}, (), ["cannot_run"]),
    ({"STANDIN_INIT_ERROR": 2}, ("prlimit", "--nofile=64"), ["cannot_run", "low_limit"]),
], ids=["given no GPU", "given GPUs that it never had", "an old NCCL", "a low limit"])
def test_a_fault_of_the_job_drains_no_host(collbench, on_hosts, second, launcher, reasons):
    outcome = on_hosts([HEALTHY, second, HEALTHY], *DIAGNOSE, launchers={1: launcher})
    assert (outcome.code, sorted(error[0] for error in errors_of(outcome))) == (5, reasons), outcome.text
    assert ("cannot_run", "host1") in errors_of(outcome)
    assert drained(collbench) == [] and hosts_in_pairs(outcome) == ["host0", "host2"]


@pytest.mark.parametrize("first, reason, drain", [
    (ONE_MISSING, "gpus_missing", ["host0"]),
    ({**HEALTHY, "STANDIN_FAULT": "allocation_failure", "STANDIN_FAULT_DEVICE": 1, "STANDIN_FAULT_BYTES": 1},
     "cannot_run", []),
], ids=["one is missing", "one is full"])
def test_diagnose_goes_on_without_a_host_where_a_rank_gets_no_gpu(collbench, on_hosts, first, reason, drain):
    outcome = on_hosts([first, HEALTHY, HEALTHY], *DIAGNOSE, ranks=3)
    assert (outcome.code, errors_of(outcome), drained(collbench)) == (5, [(reason, "host0")], drain), outcome.text
    assert hosts_in_pairs(outcome) == ["host1", "host2"]


def test_no_host_is_drained_when_all_fail_alike(collbench, on_hosts):
    outcome = on_hosts([DEAD_DRIVER] * 2, *DIAGNOSE, "--backend", "nccl")
    assert (outcome.code, drained(collbench)) == (5, []), outcome.text


def test_diagnose_goes_on_without_a_host_that_never_starts(on_hosts):
    outcome = on_hosts([HEALTHY, None, HEALTHY], *DIAGNOSE, "--start-timeout", "5s")
    assert (outcome.code, errors_of(outcome)) == (4, [("never_joined",)]), outcome.text
    assert outcome.errors[0]["ranks"] == [3, 4, 5] and hosts_in_pairs(outcome) == ["host0", "host2"]


def test_a_host_that_starts_too_late_is_told_so(collbench, start_host):
    hosts = [{**HEALTHY, "STANDIN_FAULT": "hang"}, HEALTHY, HEALTHY]  # the hang keeps the job running
    for index in (0, 1):
        start_host(index, hosts, *DIAGNOSE, "--start-timeout", "5s")
    eventually(lambda: collbench.report_path.exists() and '"never_joined"' in collbench.report_path.read_text(),
               "the job to start")
    late = start_host(2, hosts, *DIAGNOSE).wait(timeout=30)
    assert late.code == 5 and "started without it" in late.text, late.text


@pytest.fixture
def four_on_the_bus(collbench):
    """The words that run a command where the PCI bus and /dev list four NVIDIA devices."""
    for slot in range(4):
        device = collbench.folder / "bus" / f"0000:0{slot}:00.0"
        device.mkdir(parents=True)
        (device / "vendor").write_text("0x10de\n")
        (device / "class").write_text("0x030200\n")
    return mounting(f"""
        mount -t tmpfs none /sys/bus; mkdir /sys/bus/pci; cp -r {shlex.quote(str(collbench.folder))}/bus /sys/bus/pci/devices
        mkdir /sys/bus/dev; mount --rbind /dev /sys/bus/dev; mount -t tmpfs none /dev; ln -s /sys/bus/dev/* /dev
        rm -f /dev/nvidia*; touch /dev/nvidia0 /dev/nvidia1 /dev/nvidia2 /dev/nvidia3
    """)


def test_auto_warns_of_gpus_that_the_job_was_not_given(collbench, four_on_the_bus):
    def run(*words):
        return collbench.with_report("run", *ONE_CASE, *words, launcher=four_on_the_bus)

    outcome = run()
    (warning,) = outcome.findings("unused_gpus")
    assert warning["evidence"] == {"reason": "gpus_withheld", "given_gpus": 0, "installed_gpus": 4, "ran_on_cpus": True}
    backend = outcome.report["run"]["backend"]
    (verdict,) = [line for line in outcome.stdout.splitlines() if line.startswith("PASSED")]
    assert backend != "nccl" and f"{backend} backend" in verdict
    assert run("--fail-on", "warning").code == 5
    assert not run("--backend", backend).findings("unused_gpus")
    assert not collbench.with_report("run", *ONE_CASE).findings("unused_gpus")


@pytest.mark.parametrize("backend, warnings", [("auto", 1), ("nccl", 0)])
def test_only_auto_warns_of_gpus_that_were_left_out(collbench, four_on_the_bus, backend, warnings):
    outcome = collbench.with_report("run", *ONE_CASE, "--backend", backend, launcher=four_on_the_bus,
                                    env=environment("nccl", STANDIN_DEVICES=4, CUDA_VISIBLE_DEVICES="0,1"))
    assert (outcome.code, len(outcome.findings("unused_gpus"))) == (0, warnings), outcome.text


@pytest.mark.parametrize("devices, messages", [(3, ["the driver shows 3 GPUs, but the host should have 4"]), (4, [])])
def test_a_lone_host_whose_driver_shows_too_few_gpus_is_warned_of(collbench, four_on_the_bus, devices, messages):
    outcome = collbench.with_report("run", *ONE_CASE, launcher=four_on_the_bus,
                                    env=environment("nccl", STANDIN_DEVICES=devices))
    assert outcome.code == 0, outcome.text
    assert [one["message"].split(": ")[1].rstrip(".") for one in outcome.findings("lost_gpus")] == messages


@pytest.mark.parametrize("backend, cpu_count, warned", [("nccl", 1, [[0, 1]]), ("nccl", 2, []), ("gloo", 1, [])])
def test_an_nccl_rank_with_a_single_cpu_is_warned_of(collbench, backend, cpu_count, warned):
    cpus = sorted(os.sched_getaffinity(0))[:cpu_count]
    if len(cpus) < cpu_count:
        pytest.skip("needs two CPUs")
    outcome = collbench.with_report("run", "--backend", backend, "--ranks", 2, *ONE_CASE, env=environment(backend),
                                    launcher=("taskset", "-c", ",".join(map(str, cpus))))
    assert [finding["ranks"] for finding in outcome.findings("cpu_binding")] == warned
