"""Each format, as the programs that consume it see it."""

import copy
import csv
import io
import json
import shutil
import subprocess
from xml.etree import ElementTree

import jsonschema
import pytest
from support import browser
from support.program import QUICK, ROOT, Collbench, require
from support.samples import LOGS

AWKWARD = '=1+1,"<img src=x.png>"|\\ é\n\x1b[2J'
KINDS = ["run", "compare", "diagnose", "logs", "several"]

needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
needs_chromium = pytest.mark.skipif(not browser.CHROMIUM, reason="needs Chromium")


def slowed(report, factor, day):
    other = copy.deepcopy(report)
    other["run"]["started_at"] = f"2026-01-{day:02}T09:00:00Z"
    for result in other["results"]:
        times = result["time_us"]
        times.update({name: time * factor for name, time in times.items() if time})
    return other


def diagnosis_of_256_hosts():
    hosts = [AWKWARD] + [f"node{number}" for number in range(1, 256)]
    pairs = [
        {"from": a, "to": b, "status": "passed", "bandwidth_gbytes_s": 30 if a == AWKWARD else 48}
        for index, a in enumerate(hosts)
        for b in hosts[index + 1 : index + 5]
    ]
    finding = {"kind": "slow_host", "severity": "error", "hosts": [AWKWARD], "message": AWKWARD}
    return {
        "schema_version": 1,
        "status": "slow",
        "exit_code": 3,
        "pairs": pairs,
        "findings": [finding],
        "diagnosis": {"depth": "quick", "drain": [AWKWARD]},
    }


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    """A folder with KIND.ENDING for every kind of report and every format."""
    folder = tmp_path_factory.mktemp("formats")
    collbench = Collbench(folder)
    require("mpi")

    def render(kind, *arguments, exit_code=0):
        for ending in ("json", "md", "html", "csv", "xml", "prom"):
            arguments += ("--output", folder / f"{kind}.{ending}")
        done = collbench(*arguments)
        assert done.code == exit_code, done.text

    def saved(name, report):
        (folder / name).write_text(json.dumps(report))
        return folder / name

    labels = ("--label", f"Rack-Name={AWKWARD}", "--label", "op=x")
    render("run", "run", "--backend", "mpi", "--sizes", "64,4K", *QUICK, *labels)
    run = json.loads((folder / "run.json").read_text())
    days = [saved(f"day{day}.json", slowed(run, 1 + day / 1000, day)) for day in range(1, 5)]
    slower = saved("slower.json", slowed(run, 100, 5))
    render("compare", "compare", slower, "--baseline", *days, exit_code=3)
    render("diagnose", "report", saved("pairs.json", diagnosis_of_256_hosts()))
    render("logs", "report", *sorted(LOGS.iterdir()))
    render("several", "report", *days, folder / "compare.json", folder / "diagnose.json")
    return folder


@pytest.mark.parametrize("kind", KINDS)
def test_json_follows_the_schema(rendered, kind):
    schema = json.loads((ROOT / "configs/report.schema.json").read_text())
    document = json.loads((rendered / f"{kind}.json").read_text())
    jsonschema.validate(document, schema)

    (document[0] if isinstance(document, list) else document)["status"] = "fine"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, schema)


@needs_promtool
@pytest.mark.parametrize("kind", KINDS)
def test_promtool_accepts_the_metrics(rendered, kind):
    text = (rendered / f"{kind}.prom").read_text()
    command = ["promtool", "check", "metrics"]
    done = subprocess.run(command, input=text, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    series = [line.rsplit(" ", 1)[0] for line in text.splitlines() if not line.startswith("#")]
    assert len(set(series)) == len(series) > 0


@pytest.mark.parametrize("kind", KINDS)
def test_csv_rows_are_whole_and_hold_no_formula(rendered, kind):
    header, *rows = csv.reader(io.StringIO((rendered / f"{kind}.csv").read_text()), strict=True)
    assert len(set(header)) == len(header)
    assert {len(row) for row in rows} == {len(header)}
    assert not [cell for row in rows for cell in row if cell.startswith(("=", "+", "@"))]


def test_csv_has_the_figures_of_the_json(rendered):
    rows = csv.DictReader(io.StringIO((rendered / "run.csv").read_text()))
    results = json.loads((rendered / "run.json").read_text())["results"]
    assert [(row["case_id"], float(row["median_us"])) for row in rows] == [
        (result["case_id"], result["time_us"]["median"]) for result in results
    ]


@pytest.mark.parametrize("kind, fails", [("run", False), ("compare", True), ("diagnose", True)])
def test_junit_fails_with_the_report(rendered, kind, fails):
    suites = ElementTree.parse(rendered / f"{kind}.xml").getroot()
    assert int(suites.get("tests")) == len(suites.findall(".//testcase"))
    assert int(suites.get("failures")) == len(suites.findall(".//failure"))
    assert (suites.find(".//testcase[@name='verdict']/failure") is not None) == fails


@needs_chromium
@pytest.mark.parametrize(
    "kind, verdict", [("run", "PASSED"), ("diagnose", "TOO SLOW"), ("several", "FAILED: 2 of 6")]
)
def test_the_page_loads_with_no_error_and_no_request(rendered, kind, verdict):
    expression = """({
        text: document.body.innerText,
        plots: document.querySelectorAll("svg").length,
        overflows: document.documentElement.scrollWidth > innerWidth})"""
    seen = browser.visit(rendered / f"{kind}.html", expression)
    assert (seen.errors, seen.requests) == ([], [])
    assert seen.answer["text"].startswith(verdict)
    assert seen.answer["plots"] > 0
    assert not seen.answer["overflows"]
    assert kind == "several" or "<img src=x.png>" in seen.answer["text"]


@needs_chromium
def test_the_browser_notices_errors_and_requests(tmp_path):
    page = tmp_path / "bad.html"
    page.write_text('<img src="missing.png"><script>undefined_function()</script>')
    seen = browser.visit(page, "0")
    assert seen.requests == [(tmp_path / "missing.png").as_uri()]
    assert "undefined_function" in str(seen.errors)
