"""`report --acceptance`, on reports that release 0.1.0 wrote and on new ones."""

import pytest
from support.browser import CHROMIUM, visit
from support.program import QUICK
from support.samples import RELEASED


@pytest.fixture
def bringup(collbench):
    collbench.run("gloo", 2, "--collectives", "all", "--sizes", "1K,4K", *QUICK, "--expect-latency", "all_reduce=0.001us")
    return collbench.report_path


def test_one_document_has_the_verdict_first_and_few_charts(collbench, bringup):
    outcome = collbench("report", "--acceptance", RELEASED / "diagnose.json", bringup, "--output", "a.html", "--output", "a.md")
    assert outcome.code == 0 and outcome.stdout.startswith("NOT ACCEPTED: ")
    page, text = [(collbench.folder / name).read_text() for name in ("a.html", "a.md")]
    for document in (page, text):
        places = [document.index(part) for part in ("NOT ACCEPTED", "at most 0.001 us", "Faults", "Pairs", "Software", "Not tested")]
        assert places == sorted(places)
    assert 0 < page.count('class="chart"') <= 10 and "<details" not in page
    assert collbench("report", "--acceptance", "--gate", bringup).code == 3


def test_a_report_that_cannot_be_read_is_not_accepted(collbench):
    runs = collbench.folder / "runs"
    runs.mkdir()
    (runs / "good.json").write_bytes((RELEASED / "baseline.json").read_bytes())
    assert collbench("report", "--acceptance", runs).stdout.startswith("ACCEPTED IN PART")
    (runs / "cut.json").write_bytes((RELEASED / "baseline.json").read_bytes()[:200])
    assert collbench("report", "--acceptance", runs).stdout.startswith("NOT ACCEPTED")


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_criteria_are_on_the_first_screen(collbench, bringup):
    collbench("report", "--acceptance", RELEASED / "diagnose.json", bringup, "--output", "a.html")
    seen = visit(collbench.folder / "a.html", "document.querySelector('table').getBoundingClientRect().bottom")
    assert (seen.requests, seen.errors) == ([], []) and seen.answer < 600
