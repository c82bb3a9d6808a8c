"""`diagnose --from` on the logs of pairwise tests."""

import itertools


def pair_log(first, second, gbytes_s):
    lines = [
        "# Collective test starting: sendrecv_perf",
        "# nThread 1 nGpus 1 minBytes 1048576 maxBytes 1048576 step: 2(factor)",
        f"#  Rank  0 Group  0 Pid 10 on {first} device  0 [0000:1b:00] Example GPU",
        f"#  Rank  1 Group  0 Pid 11 on {second} device  0 [0000:1b:00] Example GPU",
        "#  size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong",
    ]
    if gbytes_s:
        half = f"{1048.576 / gbytes_s:.2f}  {gbytes_s:.2f}  {gbytes_s:.2f}  0"
        lines += [f"1048576  262144  float  sum  -1  {half}  {half}"]
        lines += ["# Out of bounds values : 0 OK", f"# Avg bus bandwidth    : {gbytes_s}"]
    return "\n".join(lines) + "\n"


def test_pairwise_logs_name_slow_hosts_and_links(collbench):
    logs = collbench.folder / "logs"
    logs.mkdir()
    for one, other in itertools.combinations(range(1, 9), 2):
        speed = 30 if {one, other} & {3, 4} else {(1, 6): 20, (2, 7): None}.get((one, other), 40)
        (logs / f"{one}-{other}.log").write_text(pair_log(f"gpu0{one}", f"gpu0{other}", speed))
    outcome = collbench.with_report("diagnose", "--from", logs, "--exclude-file", "drain.txt")
    assert outcome.code == 3
    assert [(error["kind"], *error["hosts"]) for error in outcome.errors] == [
        ("slow_host", "gpu03"), ("slow_host", "gpu04"), ("slow_link", "gpu01", "gpu06"),
    ]
    assert outcome.findings("failed_test")[0]["hosts"] == ["gpu02", "gpu07"]
    assert (collbench.folder / "drain.txt").read_text() == "gpu[03-04]\n"

    lenient = collbench("diagnose", "--from", logs, "--threshold", 60, "--exclude-file", "drain.txt")
    assert lenient.code == 0
    assert (collbench.folder / "drain.txt").read_text() == ""


def test_a_host_whose_tests_die_and_an_unreadable_log_are_warnings(collbench):
    logs = collbench.folder / "logs"
    logs.mkdir()
    for one, other in itertools.combinations(range(1, 6), 2):
        speed = None if 3 in (one, other) else 40
        (logs / f"{one}-{other}.log").write_text(pair_log(f"n{one}", f"n{other}", speed))
    (logs / "empty.log").touch()
    outcome = collbench.with_report("diagnose", "--from", logs)
    assert outcome.code == 0
    assert [one["hosts"] for one in outcome.findings("failed_test") if len(one["hosts"]) == 1] == [["n3"]]
    assert any("empty.log" in one["message"] for one in outcome.findings("limited"))
    assert collbench("diagnose", "--from", logs, "--fail-on", "warning").code == 5
