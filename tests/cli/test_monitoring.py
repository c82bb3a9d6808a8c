"""The files in docs/monitoring, with the programs that read them."""

import datetime
import json
import os
import re
import subprocess
import urllib.parse
import urllib.request

import pytest
from support.nights import save_upgrade, start_of
from support.program import BUILD, ROOT, Collbench, Process, environment, eventually, free_port, installed, require

FILES = ROOT / "docs" / "monitoring"


def assert_succeeds(*command):
    done = subprocess.run([installed(command[0]), *command[1:]], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="module")
def metrics(tmp_path_factory):
    """The samples of nights 10 and 11 of an upgrade, each a series and its value."""
    collbench = Collbench(tmp_path_factory.mktemp("metrics"))
    nights = save_upgrade(collbench.folder / "nights")
    texts = [collbench("compare", path, "--baseline", "nights", "--format", "prometheus").stdout for path in nights[9:11]]
    return [dict(line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")) for text in texts]


def assert_firing(tmp_path, samples, hours, alerts):
    """Asserts that these alerts fire after so many hours, and no others."""
    started = {series: "0" for series in samples if series.startswith("collbench_run_start")}
    test = {
        "interval": "5m",
        "input_series": [{"series": series, "values": f"{float(value):f}+0x{12 * hours}"}
                         for series, value in {**samples, **started}.items() if "case_id" not in series],
        "promql_expr_test": [{
            "expr": 'count by (alertname) (ALERTS{alertstate="firing"})', "eval_time": f"{hours}h",
            "exp_samples": [{"labels": f'{{alertname="Collbench{name}"}}', "value": 1} for name in alerts],
        }],
    }
    suite = {"rule_files": [str(FILES / "alerts.yml")], "evaluation_interval": "5m", "tests": [test]}
    (tmp_path / "test.yml").write_text(json.dumps(suite))
    assert_succeeds("promtool", "test", "rules", tmp_path / "test.yml")


def test_a_slowdown_alerts_and_a_good_night_does_not(tmp_path, metrics):
    good, slow = metrics
    assert_firing(tmp_path, good, 23, [])
    assert_firing(tmp_path, slow, 1, ["Regression"])
    assert_firing(tmp_path, good, 27, ["Stale"])
    assert_firing(tmp_path, {}, 2, ["Missing"])


@pytest.mark.parametrize("report, hours, alerts", [
    ({"status": "hung"}, 1, ["RunFailed"]),
    ({"status": "incomplete"}, 1, []),
    ({"status": "incomplete"}, 3, ["RunUnfinished"]),
    ({"status": "slow", "diagnosis": {"drain": ["node3"]},
      "findings": [{"kind": "slow_host", "severity": "error", "message": "slow"}]}, 1, ["TooSlow", "HostToDrain"]),
    ({"status": "passed", "findings": [{"kind": "below_ceiling", "severity": "warning", "message": "low"}]}, 1, ["FarBelowCeiling"]),
    ({"status": "passed", "findings": [{"kind": "below_ceiling", "severity": "note", "message": "low"}]}, 1, []),
])
def test_a_bad_run_alerts(collbench, tmp_path, report, hours, alerts):
    (tmp_path / "run.json").write_text(json.dumps({"schema_version": 1, "exit_code": 4, "run": {"command": "run"}, **report}))
    lines = collbench("report", "run.json", "--format", "prometheus").stdout.splitlines()
    assert_firing(tmp_path, dict(line.rsplit(" ", 1) for line in lines if not line.startswith("#")), hours, alerts)


def test_every_query_of_the_dashboard_has_an_answer(tmp_path, metrics):
    installed("prometheus")
    now = int(datetime.datetime.fromisoformat(start_of(11).replace("Z", "+00:00")).timestamp())
    samples = [(series, now - 3 * 3600 * (1 - night), value) for night in (0, 1) for series, value in metrics[night].items()]
    (tmp_path / "samples").write_text("".join(f"{one} {value} {time}\n" for one, time, value in sorted(samples)) + "# EOF\n")
    assert_succeeds("promtool", "tsdb", "create-blocks-from", "openmetrics", tmp_path / "samples", tmp_path / "data")
    (tmp_path / "empty.yml").write_text("")
    address = f"127.0.0.1:{free_port()}"

    def ask(path, **parameters):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}", timeout=30) as reply:
            return json.load(reply)["data"]

    dashboard = json.loads((FILES / "grafana.json").read_text())
    variables = [one for one in dashboard["templating"]["list"] if one["type"] == "query"]
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    queries += [annotation["expr"] for annotation in dashboard["annotations"]["list"]]
    server = Process(["prometheus", "--config.file=empty.yml", "--storage.tsdb.path=data",
                      f"--web.listen-address={address}"], tmp_path, environment())
    try:
        eventually(lambda: "Server is ready" in server.output()[1], "Prometheus")
        every, chosen = {}, {}
        for variable in variables:
            metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
            every[variable["name"]] = variable["allValue"]
            chosen[variable["name"]] = ask(f"label/{label}/values", **{"match[]": metric})[0]
        for values in (every, chosen):
            for query in queries:
                filled = re.sub(r"\$(\w+)", lambda name: values[name[1]], query)
                assert ask("query", query=filled, time=now)["result"], filled
    finally:
        server.end()


def test_actionlint_accepts_the_workflow():
    assert_succeeds("actionlint", FILES / "github-actions.yml")


def script_of(name):
    if name == "nightly.sh":
        return ["sh", FILES / name, "."]
    document = pytest.importorskip("yaml").safe_load((FILES / name).read_text())
    if name == "gitlab-ci.yml":
        return ["bash", "-eo", "pipefail", "-c", document["collectives"]["script"][0]]
    return ["bash", "-e", "-c", document["jobs"]["gate"]["steps"][1]["run"]]


@pytest.mark.parametrize("name", ["nightly.sh", "github-actions.yml", "gitlab-ci.yml"])
def test_a_recipe_starts_with_no_history_and_fails_on_a_slowdown(tmp_path, name):
    require("mpi")
    launcher = tmp_path / "small"
    launcher.write_text(f'#!/bin/sh\nexec "$@" --config {tmp_path}/small.json\n')
    launcher.chmod(0o755)
    (tmp_path / "small.json").write_text(json.dumps(
        {"backend": "mpi", "collectives": "all_reduce", "sizes": "4K", "iters": 2, "retest_time": "1ms"}))
    env = environment(PATH=f"{BUILD}:{os.environ['PATH']}", LAUNCHER=launcher, GITHUB_STEP_SUMMARY=tmp_path / "summary")
    first = Process(script_of(name), tmp_path, env).wait()
    assert first.code == 0, first.text

    (saved,) = tmp_path.glob("*/2*.json")
    report = json.loads(saved.read_text())
    saved.unlink()
    for night in range(1, 6):
        report["run"]["started_at"] = f"2020-01-0{night}T02:00:00Z"
        report["results"][0]["time_us"] = {"median": 1e-3 + night * 1e-6}
        (saved.parent / f"{night}.json").write_text(json.dumps(report, indent=2))
    second = Process(script_of(name), tmp_path, env).wait()
    assert second.code == 3, second.text
    assert "TOO SLOW" in next(tmp_path.glob("*/*.html")).read_text()
    if name == "nightly.sh":
        assert 'status="regressed"} 1' in (tmp_path / "textfile" / "collbench.prom").read_text()
