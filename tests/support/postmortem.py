"""What the tests of `collbench postmortem` share."""


def verdict(outcome):
    """The exit code, the errors' reasons and their ranks."""
    reasons = sorted({finding["evidence"]["reason"] for finding in outcome.errors})
    return outcome.code, reasons, sorted(rank for finding in outcome.errors for rank in finding["ranks"])


def drained(outcome):
    return outcome.report["postmortem"]["drain"]


def timeout_lines(ranks):
    """What ranks log when a call times out, in a group that no line names."""
    return "".join(
        f"[rank{rank}]:[E ProcessGroupNCCL.cpp:616] [Rank 0] Watchdog caught collective operation timeout: "
        "WorkNCCL(SeqNum=9, OpType=ALLREDUCE, Timeout(ms)=600000)\n" for rank in ranks
    )


PASSED = (0, [], [])
