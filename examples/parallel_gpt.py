"""Trains the GPT of gpt.py on several devices. In one process, only the line that places the model differs.

JAX_NUM_CPU_DEVICES=4 python -m facade examples/parallel_gpt.py fully-sharded
python -m facade.distributed.run --nproc-per-node 2 examples/parallel_gpt.py ddp

With GPUs or TPUs, leave out JAX_NUM_CPU_DEVICES. Every way prints the same losses.
"""

import argparse
from pydoc_data.topics import topics

import torch
import torch.distributed as dist
from gpt import BATCH, CONTEXT, GPT, evaluate, loss_on
from torch import nn

from facade import sharding

# A layer that widens is split by its outputs, and the one that narrows again by its inputs.
LAYERS = {
    "*.qkv.*": ("model",),
    "*.mix.weight": (None, "model"),
    "*.mlp.1.*": ("model",),
    "*.mlp.3.weight": (None, "model"),
}


def tensor_parallel(model):
    return sharding.tensor_parallel(model, sharding.Mesh(model=-1), LAYERS)


def both(model):
    mesh = sharding.Mesh(data=-1, model=2)
    return sharding.fully_shard(sharding.tensor_parallel(model, mesh, LAYERS), mesh)


def ddp(model):
    dist.init_process_group()
    if torch.cuda.is_available():
        torch.cuda.set_device(dist.get_node_local_rank())
        model.cuda()
    return nn.parallel.DistributedDataParallel(model)


def loss_on_share(model, text):
    """Every process draws the same batch, since all have one seed, and takes its own rows of it."""
    starts = torch.randint(len(text) - CONTEXT, (BATCH, 1))[dist.get_rank() :: dist.get_world_size()]
    windows = text[starts + torch.arange(CONTEXT + 1)]
    return nn.functional.cross_entropy(model(windows[:, :-1]).mT, windows[:, 1:])


def report(line):
    if not dist.is_initialized() or dist.get_rank() == 0:
        print(line)


WAYS = {
    "one": lambda model: model,
    "data": sharding.data_parallel,
    "DataParallel": nn.DataParallel,
    "fully-sharded": sharding.fully_shard,
    "tensor": tensor_parallel,
    "both": both,
    "ddp": ddp,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("way", choices=WAYS)
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()
    torch.manual_seed(0)

    text = torch.tensor(list(" ".join(" ".join(topics.values()).split()).encode("ascii", "ignore")))
    train, held_out = text[: len(text) * 9 // 10], text[len(text) * 9 // 10 :]

    model = WAYS[options.way](GPT(vocabulary=128))
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)

    before = evaluate(model, held_out)
    for step in range(1, options.steps + 1):
        loss = loss_on_share(model, train) if dist.is_initialized() else loss_on(model, train)
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        if step % 50 == 0:
            if dist.is_initialized():
                dist.all_reduce(loss, dist.ReduceOp.AVG)
            report(f"step {step}: loss {loss.item():.3f}")

    state = [*model.parameters(), *(tensor for entries in optimizer.state.values() for tensor in entries.values())]
    for device, size in sharding.bytes_per_device(state).items():
        report(f"{device} holds {size / 1000:.0f} kB of parameters and optimizer state")
    report(f"held-out loss: {before:.3f} -> {evaluate(model, held_out):.3f}")


if __name__ == "__main__":
    main()
