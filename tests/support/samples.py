"""The saved logs and reports in fixtures/."""

from support.program import ROOT

LOGS = ROOT / "tests" / "fixtures" / "logs"
REPORTS = ROOT / "tests" / "fixtures" / "reports"
NCCL_LOG = (LOGS / "nccl_tests.log").read_text()
