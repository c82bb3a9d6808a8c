"""The saved logs and reports in fixtures/."""

from support.program import ROOT

LOGS = ROOT / "tests" / "fixtures" / "logs"
REPORTS = ROOT / "tests" / "fixtures" / "reports"
RELEASED = ROOT / "tests" / "fixtures" / "release_0.1.0"
NCCL_LOG = (LOGS / "nccl_tests.log").read_text()


def holds(new, old):
    """Whether every value of the old document is in the new one, which may have more fields."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(name in new and holds(new[name], old[name]) for name in old)
    if isinstance(old, list):
        return isinstance(new, list) and len(new) == len(old) and all(map(holds, new, old))
    return new == old
