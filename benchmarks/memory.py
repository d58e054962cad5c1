"""Peak memory, each in a new process: of GPT-2, of a loop that must not grow, and of ways to trade time for it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from tempfile import TemporaryFile
from typing import Any

from benchmarks.measuring import in_new_process, peak_megabytes, table_head, table_row
from benchmarks.workloads import GPT2_SMALL

LAYERS, WIDTH, BATCH = 32, 128, 65_536


def gpt2(library: str, batch: int, length: int, resumed: bool = False, averaged: bool = False) -> float:
    torch, workload = import_module(library), GPT2_SMALL._replace(input_shape=(batch, length))
    model = workload.build(torch)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    if resumed:
        resume(torch, model, optimizer)
    if averaged:
        average = torch.optim.swa_utils.AveragedModel(model, multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn())
    for x, y in workload.batches(3):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(torch.from_numpy(x)), torch.from_numpy(y))
        loss.backward()
        optimizer.step()
        if averaged:
            average.update_parameters(model)
        loss.item()
    return peak_megabytes()


def resume(torch: Any, model: Any, optimizer: Any) -> None:
    """Load a checkpoint of the model with the state of AdamW, and let go of it."""
    state = {
        number: {"step": torch.tensor(1.0), "exp_avg": param.detach(), "exp_avg_sq": param.detach().square()}
        for number, param in enumerate(model.parameters())
    }
    with TemporaryFile() as weights, TemporaryFile() as moments:
        torch.save(model.state_dict(), weights)
        torch.save(optimizer.state_dict() | {"state": state}, moments)
        del state
        for owner, file in ((model, weights), (optimizer, moments)):
            file.seek(0)
            owner.load_state_dict(torch.load(file))


def unread_accumulator(steps: int) -> float:
    import facade

    x, total = facade.ones(64), facade.zeros(())
    for step in range(steps):
        total = total + (x * step).mean()
    return peak_megabytes()


def training(parts: int = 1, segments: int = 1) -> float:
    import facade
    from facade import nn
    from facade.utils.checkpoint import checkpoint_sequential

    model = nn.Sequential(*(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh()) for _ in range(LAYERS)))
    optimizer = facade.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(3):
        optimizer.zero_grad()
        for _ in range(parts):
            checkpoint_sequential(model, segments, facade.rand(BATCH // parts, WIDTH)).square().mean().backward()
        optimizer.step()
    facade.sync()
    return peak_megabytes()


def against_pytorch(*sizes: int, **options: bool) -> tuple[Callable[[], float], Callable[[], float]]:
    return partial(gpt2, "facade", *sizes, **options), partial(gpt2, "torch", *sizes, **options)


COMPARISONS: dict[str, tuple[Callable[[], float], Callable[[], float]]] = {
    **{
        f"GPT-2 small with AdamW on {batch} × {length} tokens, against PyTorch": against_pytorch(batch, length)
        for batch, length in ((1, 128), (4, 256), (2, 1024))
    },
    "the same on 4 × 256, resumed from a checkpoint": against_pytorch(4, 256, resumed=True),
    "the same on 4 × 256, with a moving average of the weights": against_pytorch(4, 256, averaged=True),
    "100,000 unread steps, against 10,000": (partial(unread_accumulator, 100_000), partial(unread_accumulator, 10_000)),
    "gradient accumulation in 8 parts, against one batch": (partial(training, parts=8), training),
    "checkpointing in 8 segments, against none": (partial(training, segments=8), training),
}


def main() -> None:
    peak = cache(in_new_process)
    print(table_head(["loop", "peak (MB)", "baseline (MB)", "ratio"]))
    for name, (run, baseline) in COMPARISONS.items():
        cells = f"{peak(run):.0f}", f"{peak(baseline):.0f}", f"{peak(run) / peak(baseline):.2f}"
        print(table_row([name, *cells]), flush=True)


if __name__ == "__main__":
    main()
