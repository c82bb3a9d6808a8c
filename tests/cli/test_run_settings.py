"""The inputs of `run`: flags, config files and models, and the plan that they make."""

import json
import re
import struct

import jsonschema
import pytest
from support.program import QUICK, ROOT, assert_refused


def plan(collbench, *words):
    outcome = collbench("run", "--dry-run", "--format", "json", *words)
    assert outcome.code == 0, outcome.text
    return {case["case_id"]: case["memory_per_rank_bytes"] for case in json.loads(outcome.stdout)["cases"]}


@pytest.mark.parametrize("words, cause", [
    ("--size 1M", "Did you mean '--sizes'?"),
    ("--collectives allreduse", "Did you mean 'all_reduce'?"),
    ("--dtypes float33", "Did you mean 'float32'?"),
    ("--preset smok", "Did you mean 'smoke'?"),
    ("--backend ncl", "Did you mean 'nccl'?"),
    ("--model resnet", "Did you mean 'resnet50'?"),
    ("--model llama", "use the path of a .safetensors or .json file"),
    ("--ops sum max", "belongs to no flag"),
    ("--sizes --quiet", "needs a value"),
    ("--sizes 0:1M", "moves no data"),
    ("--sizes 8:1M:x1", "does not increase the size"),
    ("--sizes 8:1M:+0", "does not increase the size"),
    ("--sizes 1M:8", "reversed"),
    ("--sizes 99999999999G", "too large"),
    ("--sizes ,", "empty"),
    ("--sizes 1:1G:+1", "over a million"),
    ("--sizes 8:1M:+8 --dtypes all --ops all", "over a million"),
    ("--groups 0+1/1", "overlap"),
    ("--groups 0+2", "does not fit"),
    ("--groups block:2 --ranks 3", "does not fit"),
    ("--groups block", "block:K"),
    ("--root 2", "outside a group"),
    ("--virtual-hosts 3", "does not divide"),
    ("--ranks 0", "whole number"),
    ("--iters -1", "whole number"),
    ("--timeout soon", "not a duration"),
    ("--label nightly", "KEY=VALUE"),
    ("--graph", "NCCL backend"),
    ("--expect-busbw all_reduce@node=1", "matches no case"),
    ("--output report.pdf", "report.pdf"),
    ("--output /proc/nowhere/report.json", "cannot write"),
    ("--config missing.json", "cannot read"),
])
def test_bad_flags_are_refused_before_anything_is_lost(collbench, words, cause):
    collbench.report_path.write_text("an earlier report")
    assert_refused(collbench("run", "--output", collbench.report_path, *words.split()), cause)
    assert collbench.report_path.read_text() == "an earlier report"


def test_names_take_aliases_and_no_row_appears_twice(collbench):
    cases = plan(collbench, "--ranks", 3, "--collectives", "All-Reduce,allreduce,ALLGATHER", "--ops", "avg,MEAN",
                 "--dtypes", "half", "--sizes", "1,2,3,1mb,1MiB")
    assert list(cases) == [
        "all_reduce/mean/float16/2/out/world", "all_reduce/mean/float16/1048576/out/world",
        "all_gather/float16/6/out/world", "all_gather/float16/1048572/out/world",
    ]


def test_a_range_of_objects_stops_at_16_mib(collbench):
    assert len(plan(collbench, "--collectives", "object_gather", "--sizes", "8M:1G")) == 2


def test_a_dry_run_gives_the_memory_of_any_world_and_writes_nothing(collbench):
    cases = plan(collbench, "--ranks", 4096, "--collectives", "all_reduce", "--sizes", "8G", "--placement", "both",
                 "--output", "report.json")
    assert list(cases.values()) == [3 * 2**33, 2 * 2**33]
    assert not collbench.report_path.exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_reads_as_people_save_it_and_flags_win(collbench, encoding):
    text = """// nightly
    { "collectives": ["broadcast",], /* not "ops" */ "sizes": [1024, "2K"], "root": "1",
      "dtypes": "int8", "label": {"url": "http://a/#b,"}, "quiet": "yes", "seed": null, } # the end
    """
    (collbench.folder / "night.json").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    outcome = collbench.with_report("run", "--config", "night.json", "--dtypes", "int32", *QUICK)
    assert list(outcome.results) == [f"broadcast/int32/{size}/out/world/root=1" for size in (1024, 2048)]
    assert outcome.report["run"]["labels"] == {"url": "http://a/#b,"}
    assert outcome.text == ""


@pytest.mark.parametrize("text, cause", [
    ('{"colectives": "all"}', "Did you mean 'collectives'?"),
    ('{"sizes": "1M:8"}', "sizes in bad.json"),
    ('{"sizes": 8, "sizes": 16}', "twice"),
    ('{"timing": ["isolated", "pipelined"]}', "one value"),
    ('{\n"sizes" 8}', "line 2"),
    ("[1]", "one JSON object"),
    ("", "empty"),
    ("[" * 65 + "]" * 65, "64 levels"),
    (" " * 2**20 + "{}", "1 MiB"),
], ids=lambda value: value[:20])
def test_bad_configs_are_refused(collbench, text, cause):
    (collbench.folder / "bad.json").write_text(text)
    assert_refused(collbench("run", "--config", "bad.json"), cause)


def test_a_dry_run_marks_what_is_always_skipped(collbench):
    words = ("run", "--dry-run", "--format", "json", "--collectives", "object_gather", "--sizes", "1K,1G")
    planned = json.loads(collbench(*words).stdout)
    small, large = planned["cases"]
    assert "skip_reason" not in small and "supports sizes up to 16 MiB" in large["skip_reason"]
    assert planned["memory_per_rank_bytes"] == small["memory_per_rank_bytes"]


def test_the_config_schema_knows_every_flag_and_accepts_the_presets(collbench):
    schema = json.loads((ROOT / "configs" / "config.schema.json").read_text())
    helps = "".join(collbench(command, "--help").stdout for command in ("run", "diagnose", "replay"))
    flags = set(re.findall(r"^ {2,10}--([a-z-]+)", helps, re.MULTILINE)) - {"config", "from"}
    assert {flag.replace("-", "_") for flag in flags} <= set(schema["properties"])
    for name in ("smoke", "bringup", "dashboard", "soak"):
        path = ROOT / "configs" / f"{name}.json"
        jsonschema.validate(json.loads(path.read_text()), schema)
        assert plan(collbench, "--preset", name) == plan(collbench, "--config", path)


def safetensors(shapes):
    header = json.dumps({"__metadata__": {"format": "pt"}} | {
        name: {"dtype": "F32", "shape": shape, "data_offsets": [0, 0]} for name, shape in shapes.items()
    }).encode()
    return struct.pack("<Q", len(header)) + header


def test_models_load_from_lists_safetensors_and_shards(collbench):
    folder = collbench.folder
    (folder / "list.json").write_text('[{"name": "a", "shape": [2, 3]}, {"name": "b", "shape": ["4"]}]')
    (folder / "whole.safetensors").write_bytes(safetensors({"a": [2, 3], "b": [4]}))
    (folder / "1.safetensors").write_bytes(safetensors({"a": [2, 3]}))
    (folder / "2.safetensors").write_bytes(safetensors({"b": [4], "bn.running_var": [9]}))
    (folder / "split.safetensors.index.json").write_text(
        json.dumps({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}))
    for name in ("list.json", "whole.safetensors", "split.safetensors.index.json"):
        cases = plan(collbench, "--collectives", "param_sync", "--strategies", "flat", "--model", name)
        assert list(cases) == [f"param_sync/float32/40/in/world/strategy=flat/model={name.split('.')[0]}"]


@pytest.mark.parametrize("content, cause", [
    (b"abc", "too short"),
    (struct.pack("<Q", 2**62) + b"{}", "header claims"),
    (safetensors({"a": [2]})[:-4], "header claims"),
    (struct.pack("<Q", 3) + b"{{{", "not valid JSON"),
    (safetensors({"a": [-1]}), "an invalid length"),
    (safetensors({"a": [2**40, 2**40]}), "too large"),
    (safetensors({}), "no elements"),
    (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_damaged_models_are_refused(collbench, content, cause):
    (collbench.folder / "bad.safetensors").write_bytes(content)
    assert_refused(collbench("run", "--collectives", "grad_sync", "--model", "bad.safetensors"), cause)
