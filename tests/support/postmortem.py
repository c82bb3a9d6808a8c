"""What the tests of `collbench postmortem` share."""


def verdict(outcome):
    """The exit code, the errors' reasons and their ranks."""
    reasons = sorted({finding["evidence"]["reason"] for finding in outcome.errors})
    return outcome.code, reasons, sorted(rank for finding in outcome.errors for rank in finding["ranks"])


def reasons(outcome):
    return [finding["evidence"]["reason"] for finding in outcome.report["findings"]]


def drained(outcome):
    return outcome.report["postmortem"]["drain"]


PASSED = (0, [], [])
