"""What release 0.1.0 promised. That release made every file in fixtures/release_0.1.0."""

import json
import re
import shutil

import pytest
from support.program import require
from support.samples import RELEASED, holds

FLAGS = json.loads((RELEASED / "flags.json").read_text())
# These objects are keyed by what a host or a user supplies.
FREE_FORM = {"facts", "labels", "libraries", "variables"}
COMMANDS = {
    "run": "run --config config.json",
    "diagnose": "diagnose --backend gloo --ranks 4 --virtual-hosts 2 --host-name node1 --probe-size 64K --threshold 90%",
    "compare": "compare run.json --baseline baseline.json",
}


def released(name):
    return json.loads((RELEASED / f"{name}.json").read_text())


def fields(value, path=""):
    """Each field's path, with the JSON types of its values other than null."""
    found = {path: set() if value is None else {float if type(value) is int else type(value)}}
    members = []
    if isinstance(value, list):
        members = [(f"{path}[]", item) for item in value]
    elif isinstance(value, dict) and path.rpartition(".")[2] not in FREE_FORM:
        members = [(f"{path}.{name}", item) for name, item in value.items()]
    for inner_path, item in members:
        for name, types in fields(item, inner_path).items():
            found.setdefault(name, set()).update(types)
    return found


def broken_fields(old, new):
    """The fields that an object of the new report has lost, or holds with another type."""
    now = fields(new)
    broken = []
    for path, types in fields(old).items():
        if path in now:
            is_broken = types and not now[path] <= types
        else:
            is_broken = not path.endswith("[]") and dict in now.get(path.rpartition(".")[0], ())
        if is_broken:
            broken.append(path)
    return broken


def test_the_comparisons_notice_a_break():
    old = {"results": [{"bytes": 8, "op": "sum"}]}
    assert broken_fields(old, {"results": [{"bytes": 1.5, "op": None, "added": 1}]}) == []
    assert broken_fields(old, {"results": [{"bytes": "8"}]}) == [".results[].bytes", ".results[].op"]
    assert holds({"results": [{"bytes": 8, "op": "sum", "added": 1}]}, old)
    assert not holds({"results": [{"bytes": 9, "op": "sum"}]}, old) and not holds({"results": []}, old)


@pytest.mark.parametrize("command", FLAGS)
def test_every_flag_is_still_offered(collbench, command):
    offered = re.findall(r"^ {1,10}(?:(-.), *)?(--[\w-]+)", collbench(command, "--help").stdout, re.MULTILINE)
    assert set(FLAGS[command]) <= {flag for forms in offered for flag in forms}


def test_case_ids_are_the_same(collbench):
    plan = collbench(*"""run --backend gloo --ranks 4 --dry-run --format json --collectives all,training
        --ops sum,mean --dtypes bfloat16 --sizes 4K --placement both --root 0,1 --groups world,0+2/1+3
        --bucket-sizes 1M""".split())
    assert [case["case_id"] for case in json.loads(plan.stdout)["cases"]] == (RELEASED / "case_ids.txt").read_text().split()


@pytest.mark.parametrize("name", COMMANDS)
def test_the_same_command_gives_the_same_fields_and_exit_code(collbench, name):
    require("gloo")
    shutil.copytree(RELEASED, collbench.folder, dirs_exist_ok=True)
    old, outcome = released(name), collbench.with_report(*COMMANDS[name].split(), "--quiet")
    assert (outcome.code, outcome.report["exit_code"], outcome.report["status"]) == (
        old["exit_code"], old["exit_code"], old["status"]), outcome.text
    assert outcome.report["schema_version"] == old["schema_version"]
    assert broken_fields(old, outcome.report) == []
    assert outcome.report["results"] and outcome.report["findings"]
    if name == "run":
        assert list(outcome.results) == [result["case_id"] for result in old["results"]]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_saved_report_opens_whole(collbench, name):
    old, path = released(name), RELEASED / f"{name}.json"
    outcome = collbench("report", path, "--gate", "--format", "json")
    assert outcome.code == old["exit_code"]
    del old["run"]["source"]  # the file that it was last read from
    assert holds(json.loads(outcome.stdout), old)
    printed = " ".join(collbench("report", path).stdout.split())
    assert all(finding["message"] in printed for finding in old["findings"])


def test_a_new_comparison_replaces_the_findings_of_a_saved_one(collbench):
    def findings(name):
        outcome = collbench.with_report("compare", RELEASED / name, "--baseline", RELEASED / "baseline.json")
        return [(finding["kind"], finding["evidence"]) for finding in outcome.report["findings"]]

    assert findings("compare.json") == findings("run.json")


def test_a_new_comparison_drops_a_saved_finding_about_an_unfinished_baseline(collbench):
    old = released("compare")
    old["findings"].append({**old["findings"][-1], "message": "The baseline b.log has no end; its finished cases were used.",
                            "advice": "If it did finish and only its footer is lost, add --complete."})
    (collbench.folder / "old.json").write_text(json.dumps(old))
    new, plain = (collbench.with_report("compare", path, "--baseline", RELEASED / "baseline.json").report
                  for path in ("old.json", RELEASED / "run.json"))
    assert new["findings"] == plain["findings"]
