"""The calls that are generated from a model, and workload files. Nothing here runs a collective."""

import pytest
from support.program import assert_refused
from support.replay import LLAMA_70B, TINY, TINY_MIXTURE, bytes_of, calls_of, dry_run, saved

GPT2 = {"model_type": "gpt2", "n_embd": 768, "n_layer": 12, "n_head": 12, "n_positions": 1024, "vocab_size": 50257}
MIXTRAL = {**LLAMA_70B, "model_type": "mixtral", "hidden_size": 4096, "intermediate_size": 14336, "vocab_size": 32000,
           "num_hidden_layers": 32, "num_attention_heads": 32, "num_local_experts": 8, "num_experts_per_tok": 2}
ACTIVATIONS = 8192 * 8192 * 2


def generated(collbench, config, parallel, *words):
    return dry_run(collbench, "--model", saved(collbench, config), "--parallel", parallel, *words)


@pytest.mark.parametrize("config, parameters", [(LLAMA_70B, 70_553_706_496), (GPT2, 124_439_808), (MIXTRAL, 46_702_792_704)])
def test_published_parameter_counts(collbench, config, parameters):
    assert generated(collbench, config, "dp=2")["parameters"] == parameters


def test_llama_70b_in_three_dimensions(collbench):
    workload = generated(collbench, LLAMA_70B, "tp=8,pp=4,dp=16", "--micro-batches", 8)
    assert workload["world_size"] == 512 and workload["step_us"] is None
    assert {call["group"]: call["group_size"] for call in workload["calls"]} == {"tp": 8, "pp": 4, "dp": 16}
    assert calls_of(workload, "tp") == {("all_reduce", ACTIVATIONS): 8 * (20 * 4 + 1), ("all_reduce", 8192 * 4): 8 * 3}
    assert calls_of(workload, "pp") == {("send_recv_pairs", ACTIVATIONS): 8 * 2}
    layer = (2 * 8192 * 8192 + 2 * 8192 * 1024 + 3 * 8192 * 28672) // 8 + 2 * 8192
    assert bytes_of(workload, "dp", "all_reduce") == 4 * (20 * layer + 128256 * 8192 // 8 + 8192)
    assert workload["memory_per_rank_bytes"] < 4 << 30  # the layers share their buffers


def test_sampling_changes_no_count(collbench):
    whole, sample = (generated(collbench, LLAMA_70B, "tp=8,pp=4,dp=16", *words) for words in ((), ("--sample", 3)))
    assert calls_of(sample) == calls_of(whole)
    assert "sampled" in sample["assumptions"][-1] and "sampled" not in whole["assumptions"][-1]


def test_a_dry_run_takes_any_number_of_ranks(collbench):
    workload = generated(collbench, LLAMA_70B, "tp=8,pp=16", "--ranks", 16384, "--micro-batches", 512)
    assert workload["parallel"] == "tp=8,dp=128,pp=16"


def test_sequence_and_context_parallelism(collbench):
    workload = generated(collbench, LLAMA_70B, "tp=8,cp=4", "--sequence-parallel")
    counts = calls_of(workload, "tp")
    assert (counts["all_gather", ACTIVATIONS // 4], counts["reduce_scatter", ACTIVATIONS // 4]) == (80 * 6 + 3, 80 * 4 + 2)
    keys_and_values = 2 * 2048 * 128 * 2
    assert calls_of(workload, "cp") == {("send_recv", keys_and_values): 80 * (3 + 7)}
    assert {call["group_size"] for call in workload["calls"] if call["group"] == "dp_cp"} == {4}


@pytest.mark.parametrize("sharding, gathers, reductions", [("zero1", 1, 1), ("zero2", 1, 3), ("fsdp", 6, 3)])
def test_sharding(collbench, sharding, gathers, reductions):
    workload = generated(collbench, LLAMA_70B, "dp=64", "--sharding", sharding, "--micro-batches", 3)
    assert bytes_of(workload, "dp", "reduce_scatter") == reductions * 4 * workload["parameters"]
    # FSDP gathers the embedding and the head only once.
    assert bytes_of(workload, "dp", "all_gather") == pytest.approx(gathers * 2 * workload["parameters"], rel=0.02)


@pytest.mark.parametrize("parallel, ranks, dense, experts", [
    ("ep=8,dp=32", 32, ("dp", 32), ("edp", 4)),  # as Megatron counts
    ("ep=8,dp=4", 32, ("dp_ep", 32), ("dp", 4)),
])
def test_experts(collbench, parallel, ranks, dense, experts):
    workload = generated(collbench, MIXTRAL, parallel, "--ranks", ranks)
    assert {(call["group"], call["group_size"]) for call in workload["calls"]} == {("ep", 8), dense, experts}
    assert calls_of(workload, "ep") == {("all_to_all", 8192 * 4096 * 2 * 2): 32 * 4}
    assert bytes_of(workload, experts[0], "all_reduce") == 4 * 32 * 3 * 4096 * 14336
    skewed = generated(collbench, MIXTRAL, parallel, "--ranks", ranks, "--skew", "single")
    assert calls_of(skewed, "ep") == {("all_to_all_varlen", 8 * 8192 * 4096 * 2 * 2): 32 * 4}


def test_tied_embeddings_are_summed_between_the_ends_of_a_pipeline(collbench):
    assert calls_of(generated(collbench, GPT2, "pp=4"), "pp_ends") == {("all_reduce", 50257 * 768 * 4): 1}


@pytest.mark.parametrize("config, words, cause", [
    ({"model_type": "mamba"}, (), "'mamba'"),
    ({"hidden_size": 8}, (), "has no model_type"),
    ({**TINY, "hidden_size": None}, (), "hidden_size is missing"),
    ({**TINY, "num_hidden_layers": -1}, (), "num_hidden_layers: "),
    (TINY, ("--parallel", "tp=3"), "tp=3 does not divide 8 attention heads"),
    (TINY, ("--parallel", "tp=8"), "tp=8 does not divide 4 key-value heads"),
    (TINY, ("--parallel", "pp=3"), "pp=3 does not divide 4 layers"),
    (TINY, ("--parallel", "ep=2"), "has no experts"),
    (TINY_MIXTURE, ("--parallel", "ep=8"), "ep=8 does not divide 4 experts"),
    (TINY, ("--parallel", "tp=2,dp=2", "--ranks", "6"), "needs 4 ranks, but the job has 6"),
    (TINY, ("--parallel", "tp=2,tp=2"), "tp appears twice"),
    (TINY, (), "has no communication between ranks"),
    (TINY, ("--parallel", "dp=2", "--save-workload", "config.json"), "is also an input"),
    (TINY, ("--workload", "config.json"), "needs exactly one of"),
])
def test_what_cannot_be_generated_is_refused(collbench, config, words, cause):
    assert_refused(collbench("replay", "--model", saved(collbench, config), *words, "--dry-run"), cause)


def test_a_model_name_is_answered_with_what_to_use_instead(collbench):
    assert_refused(collbench("replay", "--model", "resnet50"), "Use the path of a Hugging Face config.json")


def test_a_large_job_is_not_started_on_one_host_by_mistake(collbench):
    outcome = collbench("replay", "--model", saved(collbench, LLAMA_70B), "--parallel", "tp=8,pp=4,dp=16")
    assert_refused(outcome, "the step needs 512 ranks")


@pytest.mark.parametrize("config, parallel, words", [
    (TINY_MIXTURE, "tp=2,ep=2,pp=4", ("--skew", "zipf", "--sharding", "fsdp")),
    (GPT2, "tp=2,cp=2,pp=2", ("--rank-order", "pp,tp", "--sharding", "zero2")),
])
def test_a_saved_workload_is_the_same_step(collbench, config, parallel, words):
    first = generated(collbench, config, parallel, *words, "--save-workload", "step.json")
    assert dry_run(collbench, "--workload", "step.json", "--save-workload", "again.json") == first
    assert (collbench.folder / "again.json").read_text() == (collbench.folder / "step.json").read_text()


def transfer(name, sender, receiver, **more):
    return {"collective": name, "from": sender, "to": receiver, "bytes": "1K", **more}


def test_a_workload_as_a_person_writes_it(collbench):
    (collbench.folder / "step.json").write_text("""\ufeff{ // by hand
      "world_size": "4", "groups": {"ends": [[0, 3]]},
      "steps": [{"repeat": 3, "steps": [{"collective": "AllReduce", "group": "block:2", "bytes": "1M", "repeat": 2},]},
                {"collective": "broadcast", "group": "ends", "dtype": "bf16", "bytes": 64.0, "root": 1}]}""")
    assert calls_of(dry_run(collbench, "--workload", "step.json")) == {("all_reduce", 1 << 20): 6, ("broadcast", 64): 1}


@pytest.mark.parametrize("steps, cause", [
    ([transfer("send", 0, 1), transfer("send", 1, 0), transfer("receive", 1, 0), transfer("receive", 0, 1)],
     "would deadlock: rank 0 waits in call 0 (send from 0 to 1 in world) and rank 1 waits in call 1"),
    ([transfer("receive", 0, 1), {"collective": "barrier"}, transfer("send", 0, 1)], "would deadlock"),
    ([transfer("send", 0, 1)], "has no matching send or receive"),
    ([transfer("send", 0, 1), transfer("receive", 0, 1, bytes=8)], "differ in size"),
    ([transfer("send", 0, 2)], "it has no rank 2"),
    ([{"steps": [{"collective": "barrier"}, {"collective": "all_reduce"}]}], "steps[0]: steps[1]: bytes is missing"),
    ([{"collective": "barrier", "qeue": 1}], "'qeue'"),
    ([{"collective": "barrier", "waits_for": 3}], "waits for queue 3"),
    ([{"collective": "barrier", "group": "tp"}], "Add --parallel"),
    ([{"repeat": 10**6, "steps": [{"collective": "barrier", "repeat": 10**6}]}], "too long"),
])
def test_a_bad_workload_is_refused(collbench, steps, cause):
    assert_refused(collbench("replay", "--workload", saved(collbench, {"world_size": 2, "steps": steps})), cause)


def test_a_receive_may_come_first(collbench):
    steps = [transfer("receive", 0, 1), transfer("send", 0, 1), transfer("send", 1, 0), transfer("receive", 1, 0)]
    workload = dry_run(collbench, "--workload", saved(collbench, {"world_size": 2, "steps": steps}))
    assert calls_of(workload) == {("send", 1024): 2, ("receive", 1024): 2}


def test_the_stages_of_a_pipeline_do_not_meet_in_their_own_groups(collbench):
    steps = [transfer("send", 0, 1, group="pp"), {"collective": "barrier", "group": "tp"}, transfer("receive", 0, 1, group="pp")]
    assert dry_run(collbench, "--workload", saved(collbench, {"parallel": "tp=2,pp=2", "steps": steps}))["world_size"] == 4


def curve(collective, layout, size, us_per_kib, sizes):
    return [{"case_id": f"{collective}/{layout}/{bytes_}", "collective": collective, "layout": layout, "bytes": bytes_,
             "group_size": size, "status": "passed", "time_us": {"median": 10 + us_per_kib * bytes_ / 1024}} for bytes_ in sizes]


def test_a_prediction_adds_up_the_curves_and_marks_what_they_lack(collbench):
    sizes = (1 << 10, 1 << 20)
    run = {"schema_version": 1, "status": "passed", "exit_code": 0, "run": {"command": "run", "world_size": 4},
           "ranks": [{"rank": rank, "host": f"node{rank // 2}"} for rank in range(4)],
           "layouts": [{"name": "node", "groups": [[0, 1], [2, 3]]}, {"name": "rail", "groups": [[0, 2], [1, 3]]}],
           "results": curve("all_reduce", "node", 2, 1, sizes) + curve("all_reduce", "rail", 2, 10, sizes)}

    def predicted(*steps):
        step = saved(collbench, {"parallel": "tp=2,dp=2", "steps": steps})
        outcome = collbench.with_report("replay", "--workload", step, "--predict-from", saved(collbench, run, "run.json"))
        assert outcome.code == 0 and "ESTIMATE" in outcome.stdout, outcome.text
        return outcome.report["workload"]

    inside = {"collective": "all_reduce", "group": "tp", "bytes": "100K", "repeat": 3}
    between = {"collective": "all_reduce", "group": "dp", "bytes": "100K"}
    in_turn = predicted(inside, {**between, "delay_us": 50})
    assert (in_turn["step_us"], in_turn["communication_us"]) == pytest.approx((3 * 110 + 50 + 1010, 3 * 110 + 1010))
    assert [call["extrapolation"] for call in in_turn["calls"]] == [None, None]
    assert predicted(inside, {**between, "queue": 1})["step_us"] == pytest.approx(1010)
    assert predicted(between, {**between, "queue": 1})["step_us"] == pytest.approx(2020)  # they share the adapters
    (call,) = predicted({**between, "collective": "all_gather", "bytes": "4M"})["calls"]
    assert (call["extrapolation"], call["time_us"]) == ("from all_reduce and beyond 1 MiB", pytest.approx(2 * 10250))


def test_run_takes_the_groups_and_the_model(collbench):
    words = ("--parallel", "tp=2,pp=2", "--rank-order", "pp,tp", "--groups", "tp,pp,dp", "--iters", 1)
    outcome = collbench.run("gloo", 8, "--collectives", "grad_sync", "--strategies", "flat", "--model", saved(collbench, TINY), *words)
    assert outcome.code == 0, outcome.text
    assert {layout["name"]: layout["groups"][0] for layout in outcome.report["layouts"]} == {"tp": [0, 2], "pp": [0, 1], "dp": [0, 4]}
    assert outcome.report["results"][0]["count"] == generated(collbench, TINY, "dp=2")["parameters"]
