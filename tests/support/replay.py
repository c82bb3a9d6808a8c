"""What the tests of `collbench replay` share."""

import json
from collections import Counter
from pathlib import Path

from support.program import Collbench, installed, read_report

LLAMA_70B = {
    "model_type": "llama", "hidden_size": 8192, "intermediate_size": 28672, "num_hidden_layers": 80,
    "num_attention_heads": 64, "num_key_value_heads": 8, "vocab_size": 128256, "max_position_embeddings": 8192,
    "tie_word_embeddings": False, "torch_dtype": "bfloat16",
}
SMALL = {
    "model_type": "llama", "hidden_size": 256, "intermediate_size": 704, "num_hidden_layers": 4,
    "num_attention_heads": 8, "num_key_value_heads": 4, "vocab_size": 1024, "max_position_embeddings": 32,
    "torch_dtype": "float32",
}
TINY = {**SMALL, "hidden_size": 32, "intermediate_size": 64, "vocab_size": 64}
TINY_MIXTURE = {**TINY, "model_type": "mixtral", "num_local_experts": 4, "num_experts_per_tok": 2}
TRAINER = Path(__file__).with_name("torch_training.py")


def torch_python() -> Path:
    return Path(installed("torchrun")).resolve().with_name("python")


def saved(collbench: Collbench, content: object, name: str = "config.json") -> str:
    (collbench.folder / name).write_text(json.dumps(content))
    return name


def dry_run(collbench: Collbench, *words: object) -> dict:
    outcome = collbench("replay", *words, "--dry-run", "--format", "json")
    assert outcome.code == 0, outcome.text
    collbench.report_path.write_text(outcome.stdout)
    return read_report(collbench.report_path)["workload"]


def calls_of(workload: dict, group: str | None = None) -> Counter:
    """How often a step makes each collective, by its bytes."""
    counts = Counter()
    for call in workload["calls"]:
        if group in (None, call["group"]):
            counts[call["collective"], call["bytes"]] += call["per_step"]
    return counts


def bytes_of(workload: dict, group: str, collective: str) -> int:
    return sum(size * count for (name, size), count in calls_of(workload, group).items() if name == collective)
