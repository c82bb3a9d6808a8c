"""Trains a small Llama-like model with real PyTorch on Gloo, and records its calls.

    python torch_training.py CONFIG FOLDER MODE [MODE ...]

A mode is ddp, small_buckets, fsdp or tp. Each leaves, in FOLDER/MODE, a profiler trace and a flight recorder dump for
every rank, and calls.json, which has rank 0's calls of one step.
With RANK set it is one rank; else it forks four.
"""

import json
import os
import signal
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

os.environ.update(TORCH_FR_BUFFER_SIZE="2000", OMP_NUM_THREADS="1")
os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")

import torch  # noqa: E402
import torch._inductor.codecache  # noqa: E402  A rank's first dump would import this, which takes seconds.
import torch.distributed as dist  # noqa: E402
from torch import nn  # noqa: E402
from torch.distributed.device_mesh import init_device_mesh  # noqa: E402
from torch.distributed.fsdp import fully_shard  # noqa: E402
from torch.distributed.tensor import Replicate, Shard, parallel  # noqa: E402

STEPS = 6
SMALL_BUCKET_MIB = 2


def linear(inputs: int, outputs: int) -> nn.Linear:
    return nn.Linear(inputs, outputs, bias=False)


class Attention(nn.Module):
    def __init__(self, config: SimpleNamespace) -> None:
        super().__init__()
        hidden, self.width = config.hidden_size, config.hidden_size // config.num_attention_heads
        shared = self.width * config.num_key_value_heads
        self.q, self.k, self.v = linear(hidden, hidden), linear(hidden, shared), linear(hidden, shared)
        self.o = linear(hidden, hidden)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = (part(x).view(1, x.shape[1], -1, self.width).transpose(1, 2) for part in (self.q, self.k, self.v))
        mixed = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        return self.o(mixed.transpose(1, 2).flatten(2))


class Mlp(nn.Module):
    def __init__(self, config: SimpleNamespace) -> None:
        super().__init__()
        hidden, wide = config.hidden_size, config.intermediate_size
        self.gate, self.up, self.down = linear(hidden, wide), linear(hidden, wide), linear(wide, hidden)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.down(nn.functional.silu(self.gate(x)) * self.up(x))


class Layer(nn.Module):
    def __init__(self, config: SimpleNamespace) -> None:
        super().__init__()
        self.first_norm, self.attention = nn.RMSNorm(config.hidden_size), Attention(config)
        self.second_norm, self.mlp = nn.RMSNorm(config.hidden_size), Mlp(config)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x + self.attention(self.first_norm(x))
        return x + self.mlp(self.second_norm(x))


class Model(nn.Module):
    def __init__(self, config: SimpleNamespace) -> None:
        super().__init__()
        self.embedding = nn.Embedding(config.vocab_size, config.hidden_size)
        self.layers = nn.Sequential(*(Layer(config) for _ in range(config.num_hidden_layers)))
        self.norm, self.head = nn.RMSNorm(config.hidden_size), linear(config.hidden_size, config.vocab_size)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.head(self.norm(self.layers(self.embedding(tokens))))


def distribute(model: Model, mode: str) -> nn.Module:
    if mode in ("ddp", "small_buckets"):
        return nn.parallel.DistributedDataParallel(model, bucket_cap_mb=None if mode == "ddp" else SMALL_BUCKET_MIB)
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))
    if mode == "fsdp":
        for module in (*model.layers, model):
            fully_shard(module, mesh=mesh)
        return model
    whole = parallel.PrepareModuleInput(input_layouts=Replicate(), desired_input_layouts=Replicate())
    plan = {"attention": whole, "mlp": whole}
    plan |= {name: parallel.ColwiseParallel() for name in ("attention.q", "attention.k", "attention.v", "mlp.gate", "mlp.up")}
    plan |= {name: parallel.RowwiseParallel() for name in ("attention.o", "mlp.down")}
    for layer in model.layers:
        parallel.parallelize_module(layer, mesh, plan)
    return parallel.parallelize_module(model, mesh, {
        "embedding": parallel.RowwiseParallel(input_layouts=Replicate()),
        "head": parallel.ColwiseParallel(output_layouts=Shard(-1), use_local_output=False),
    })


def recorded() -> bytes:
    return torch._C._distributed_c10d._dump_fr_trace_json()


def train(config: SimpleNamespace, folder: Path, mode: str, rank: int, ranks: int) -> None:
    dist.init_process_group("gloo", store=dist.FileStore(str(folder / ".store"), ranks), rank=rank, world_size=ranks)
    torch.manual_seed(0)
    model = Model(config)
    parameters = sum(weight.numel() for weight in model.parameters())
    model = distribute(model, mode)
    tokens = torch.randint(config.vocab_size, (1, config.max_position_embeddings))

    def step() -> None:
        model.zero_grad()
        with parallel.loss_parallel() if mode == "tp" else torch.enable_grad():
            nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()).backward()

    step()
    step()  # DDP has now rebuilt its buckets
    before = len(json.loads(recorded())["entries"])
    step()
    calls = json.loads(recorded())["entries"][before:]
    schedule = torch.profiler.schedule(wait=0, warmup=1, active=STEPS - 1, repeat=1)
    with torch.profiler.profile(schedule=schedule, record_shapes=True) as profiler:
        for _ in range(STEPS):
            step()
            profiler.step()
    profiler.export_chrome_trace(str(folder / "traces" / f"{rank}.json"))
    (folder / "dumps" / f"rank_{rank}").write_bytes(recorded())
    if rank == 0:
        (folder / "calls.json").write_text(json.dumps({"parameters": parameters, "calls": calls}))
    dist.barrier()


def main() -> int:
    config = SimpleNamespace(**json.loads(Path(sys.argv[1]).read_text()))
    ranks = int(os.environ.get("WORLD_SIZE", 4))
    for mode in sys.argv[3:]:
        folder = Path(sys.argv[2]) / mode
        for part in ("traces", "dumps"):
            (folder / part).mkdir(parents=True, exist_ok=True)
        children = []
        for rank in [int(os.environ["RANK"])] if "RANK" in os.environ else range(ranks):
            if (pid := os.fork()) == 0:
                signal.alarm(240)
                try:
                    train(config, folder, mode, rank, ranks)
                    os._exit(0)
                except Exception:
                    traceback.print_exc()
                    os._exit(1)
            children.append(pid)
        if any([os.waitpid(pid, 0)[1] for pid in children]):
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
