"""Steps in a history, as `compare`, `run --baseline` and `report` show them; `report --by`."""

import json
import re

import pytest
from support import browser
from support.nights import SWEEPS, report_of, save, save_upgrade, start_of
from support.program import QUICK, assert_refused, fault_shim

UPGRADE = "library mpi from 4.1.4 to 5.0.3"


def test_compare_fails_every_night_after_an_upgrade_and_names_it(collbench, tmp_path):
    nights = save_upgrade(tmp_path / "nights")
    for night, path in list(enumerate(nights, 1))[5:]:
        outcome = collbench.with_report("compare", path, "--baseline", "nights")
        assert len(outcome.report["comparison"]["baseline_files"]) == night - 1
        assert outcome.code == (3 if night >= 11 else 0), outcome.text
        assert [(error["at"], error["evidence"]["changes"]) for error in outcome.errors] == (
            [(start_of(11), UPGRADE)] if night >= 11 else [])
    assert collbench("compare", nights[-1], "--baseline", "nights", "--since", "2026-01-11").code == 0
    assert_refused(collbench("compare", nights[-1], "--baseline", "nights", "--since", "last week"), "--since")


def test_saved_comparisons_keep_the_date_until_the_level_is_accepted(collbench, tmp_path):
    for night, path in enumerate(save_upgrade(tmp_path / "raw"), 1):
        command = ("compare", path, "--baseline", "nights") if night > 5 else ("report", path)
        assert collbench(*command, "--output", f"nights/{path.name}").code == (3 if night >= 11 else 0)
    last = ("compare", "nights/night15.json", "--baseline", "nights")
    assert collbench.with_report(*last).errors[0]["at"] == start_of(11)
    assert collbench(*last, "--since", start_of(11)).code == 0


def gate(collbench, tmp_path, night, report, *flags):
    """Compares a run with the folder, and saves it there with its verdict."""
    return collbench("compare", save(tmp_path, "new", report), "--baseline", "nights", *flags,
                     "--output", f"nights/{night:02}.json")


def save_good_nights(tmp_path, **labels):
    for night in range(1, 11):
        save(tmp_path / "nights", f"{night:02}", report_of(night, **labels))


def test_since_accepts_one_slowdown_and_no_later_one(collbench, tmp_path):
    save_good_nights(tmp_path)
    assert [gate(collbench, tmp_path, night, report_of(night, 1.35)).code for night in (11, 12)] == [3, 3]
    since = ("--since", "2026-01-11")
    codes = [gate(collbench, tmp_path, night, report_of(night, 1.35 if night == 13 else 2.7), *since).code
             for night in range(13, 20)]
    assert codes == [0] + [3] * 6
    assert len(json.loads((tmp_path / "nights/19.json").read_text())["comparison"]["baseline_files"]) == 3
    assert "SLOWER since 2026-01-11. FAILED: 8 of 19 reports did not pass" in collbench("report", "nights").stdout


def test_a_new_cluster_starts_its_own_history(collbench, tmp_path):
    save_good_nights(tmp_path, cluster="east")
    first = gate(collbench, tmp_path, 11, report_of(11, 1.5, cluster="west"))
    assert first.code == 0 and "No earlier run of the cluster west is among the baselines" in first.stdout
    assert collbench("compare", "new.json", "--baseline", "nights/10.json").code == 3
    assert [gate(collbench, tmp_path, night, report_of(night, factor, cluster="west")).code
            for night, factor in [(12, 1.5), (13, 3)]] == [0, 3]


def test_since_accepts_a_new_rank_count(collbench, tmp_path):
    def on(ranks, night, factor, *flags):
        report = report_of(night, factor)
        report["run"]["world_size"] = ranks
        return gate(collbench, tmp_path, night, report, *flags)

    save_good_nights(tmp_path)
    assert_refused(on(8, 11, 2), f"--since {start_of(11)}")
    runs = [(8, 11, 2), (8, 12, 2), (8, 13, 4), (2, 14, 1)]
    assert [on(*run, "--since", start_of(11)).code for run in runs] == [0, 0, 3, 2]


def test_what_noise_leaves_undecided_is_inconclusive(collbench, tmp_path):
    for night, factor in enumerate([1, 1.25, 0.8, 1.55, 0.65], 1):
        save(tmp_path / "nights", night, report_of(night, factor))
    command = ("compare", save(tmp_path, "new", report_of(6, 1.9)), "--baseline", "nights")
    outcome = collbench.with_report(*command)
    assert outcome.code == 0 and "Inconclusive" in outcome.stdout and "Unchanged" not in outcome.stdout
    assert {case["verdict"] for case in outcome.report["comparison"]["cases"]} == {"inconclusive"}
    assert [collbench(*command, "--fail-on", gate).code for gate in ("inconclusive", "warning", "skipped")] == [5, 5, 0]


def test_run_measures_a_suspect_again_before_it_fails_it(collbench, tmp_path):
    plan = ("--collectives", "all_reduce", "--sizes", "4K", *QUICK)
    saved = collbench.run("mpi", 2, *plan).report
    saved["results"][0]["time_us"] = {"median": 20_000}
    baseline = ("--baseline", save(tmp_path, "baseline", saved))
    delay = {"LD_PRELOAD": fault_shim("mpi"), "FAULT": "delay", "FAULT_MIN_BYTES": 4096}

    passing = collbench.run("mpi", 2, *plan, *baseline, variables={**delay, "FAULT_UNTIL": 4})
    (result,) = passing.report["results"]
    assert passing.code == 0 and result["time_us"]["median"] > 40_000 > 2 * result["retests_us"][-1]
    assert collbench("compare", collbench.report_path, *baseline).code == 0

    lasting = collbench.run("mpi", 2, *plan, *baseline, "--retest-time", "1ms", variables=delay)
    assert lasting.code == 3 and lasting.errors[0]["evidence"]["measurement_count"] == 3


def test_wrong_data_in_a_retest_fails_the_run(collbench, tmp_path):
    plan = ("--collectives", "all_reduce", "--sizes", "4K", *QUICK)
    saved = collbench.run("mpi", 2, *plan).report
    saved["results"][0]["time_us"] = {"median": 1e-4}
    fault = {"LD_PRELOAD": fault_shim("mpi"), "FAULT": "flipped_bit", "FAULT_MIN_BYTES": 4096, "FAULT_AFTER": 4}
    outcome = collbench.run("mpi", 2, *plan, "--baseline", save(tmp_path, "baseline", saved), variables=fault)
    assert outcome.code == 6 and outcome.report["results"][0]["status"] == "wrong"


def test_report_leads_with_the_step(collbench, tmp_path):
    save_upgrade(tmp_path / "nights")
    outcome = collbench("report", "nights", "--gate", *(f"--output=all.{end}" for end in ("json", "md", "html")))
    assert outcome.code == 0
    reports = json.loads((tmp_path / "all.json").read_text())
    assert [(night, finding["kind"]) for night, report in enumerate(reports, 1) for finding in report["findings"]] == [
        (11, "regression")]
    assert reports[10]["history"]["changes"] == [{"what": "library mpi", "before": "4.1.4", "after": "5.0.3"}]
    for text in (" ".join(outcome.stdout.split()), *((tmp_path / name).read_text() for name in ("all.md", "all.html"))):
        assert "SLOWER since 2026-01-11" in text and UPGRADE in text


@pytest.fixture
def year_page(collbench, tmp_path):
    """East has 365 nights and a step at one size. West, at half the speed, has the last 100 and one sweep."""
    for night in range(1, 366):
        slowed = (lambda size: 1.2 if size == 1 << 19 else 1, "5.0.3") if night >= 200 else ()
        save(tmp_path / "nights", f"east{night:03}", report_of(night, *slowed, sweeps=SWEEPS, cluster="east"))
        if night > 265:
            save(tmp_path / "nights", f"west{night:03}", report_of(night, 2, sweeps=SWEEPS[1:2], cluster="<west>"))
    assert collbench("report", "nights", "--quiet", "--output", "year.html").code == 0
    return tmp_path / "year.html"


def test_a_year_of_two_clusters_fits_one_page(year_page):
    html = year_page.read_text()
    assert len(html.encode()) < 2e6
    assert html.index("5 cases became") < html.index('class="mark slower"') < html.index("Across the reports")
    assert 'class="mark environment"' in html and "faster from here" not in html
    colours = set(re.findall(r'<i class="(s\d)"></i>mpi, 4 ranks, cluster=([^ <]+)', html))
    assert colours == {("s0", "east"), ("s1", "&#60;west&#62;")}
    lines = re.findall(r'<g class="(s\d) long"><polyline points="([^"]*)"', html)
    assert {(style, len(points.split())) for style, points in lines} == {("s0", 365), ("s1", 100)}
    if browser.CHROMIUM:
        seen = browser.visit(year_page, "document.documentElement.scrollWidth > innerWidth")
        assert (seen.errors, seen.requests, seen.answer) == ([], [], False)


def test_by_sets_runs_side_by_side(collbench, tmp_path):
    for night in range(1, 4):
        save(tmp_path / "runs", f"a{night}", report_of(night, algo="<b>tree|"))
        save(tmp_path / "runs", f"b{night}", report_of(night, lambda size: 2 if size < 1 << 20 else 0.5, algo="ring"))
    outcome = collbench("report", "runs", "--by", "algo", *(f"--output=by.{end}" for end in ("json", "md", "html")))
    sides = json.loads((tmp_path / "by.json").read_text())[-1]["side_by_side"]
    assert all(case["real"] and (case["winner"] == "ring") == (case["bytes"] > 1 << 20) for case in sides["cases"])
    assert [(one["below_bytes"], one["above_bytes"]) for one in sides["crossovers"]] == [(1 << 19, 1 << 22)] * 2
    assert "Crossover near 1.4" in outcome.stdout
    for name in ("by.md", "by.html"):
        text = (tmp_path / name).read_text()
        assert "Crossover near" in text and "<b>tree" not in text
    assert_refused(collbench("report", "runs", "--by", "colour"), "choose from algo")
    assert_refused(collbench("report", "runs", "--by", "backend"), "every run has backend=mpi")


def test_by_never_chooses_a_run_with_wrong_data_as_the_winner(collbench, tmp_path):
    wrong = report_of(2, 0.5, algo="tree")
    wrong["results"][3]["status"] = "wrong"
    save(tmp_path / "runs", "a", report_of(1, algo="ring"))
    save(tmp_path / "runs", "b", {**wrong, "status": "wrong", "exit_code": 6})
    outcome = collbench("report", "runs", "--by", "algo", "--output=by.json", "--output=by.html")
    cases = json.loads((tmp_path / "by.json").read_text())[-1]["side_by_side"]["cases"]
    assert [(case["winner"], case["real"]) for case in cases] == [("ring", False)] * len(wrong["results"])
    assert "tree (wrong data)" in outcome.stdout and "not compared" in outcome.stdout


def test_by_names_another_backend_and_refuses_another_rank_count(collbench, tmp_path):
    save(tmp_path / "runs", "a", report_of(1, algo="ring"))
    other = report_of(2, 2, algo="tree")
    other["run"]["backend"] = "gloo"
    save(tmp_path / "runs", "b", other)
    assert "tree (gloo)" in collbench("report", "runs", "--by", "algo").stdout
    other["run"]["world_size"] = 64
    save(tmp_path / "runs", "b", other)
    assert_refused(collbench("report", "runs", "--by", "algo"), "different rank counts")
    assert collbench("report", "runs", "--by", "world_size").code == 0


def test_a_users_label_named_library_keeps_its_name(collbench, tmp_path):
    report = report_of(1)
    report["run"]["labels"] = {"library": "mine"}
    metrics = collbench("report", save(tmp_path, "run", report), "--format", "prometheus").stdout
    assert 'library="mine",library_="mpi",version="4.1.4"} 1' in metrics
