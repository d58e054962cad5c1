"""Peak memory of a loop that must not grow, and of the two ways to trade time for memory, each in a new process."""

from __future__ import annotations

import multiprocessing
import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import facade
from facade import nn
from facade.utils.checkpoint import checkpoint_sequential

LAYERS, WIDTH, BATCH = 32, 128, 65_536


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def unread_accumulator(steps: int) -> float:
    x, total = facade.ones(64), facade.zeros(())
    for step in range(steps):
        total = total + (x * step).mean()
    return peak_megabytes()


def training(parts: int = 1, segments: int = 1) -> float:
    model = nn.Sequential(*(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh()) for _ in range(LAYERS)))
    optimizer = facade.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(3):
        optimizer.zero_grad()
        for _ in range(parts):
            checkpoint_sequential(model, segments, facade.rand(BATCH // parts, WIDTH)).square().mean().backward()
        optimizer.step()
    facade.sync()
    return peak_megabytes()


COMPARISONS: dict[str, tuple[Callable[[], float], Callable[[], float]]] = {
    "100,000 unread steps, against 10,000": (partial(unread_accumulator, 100_000), partial(unread_accumulator, 10_000)),
    "gradient accumulation in 8 parts, against one batch": (partial(training, parts=8), training),
    "checkpointing in 8 segments, against none": (partial(training, segments=8), training),
}


def main() -> None:
    context = multiprocessing.get_context("spawn")
    runs = list(dict.fromkeys(run for pair in COMPARISONS.values() for run in pair))
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        peaks = {run: pool.submit(run).result() for run in runs}
    print("| loop | peak (MB) | baseline (MB) | ratio |\n|---|---|---|---|")
    for name, (run, baseline) in COMPARISONS.items():
        print(f"| {name} | {peaks[run]:.0f} | {peaks[baseline]:.0f} | {peaks[run] / peaks[baseline]:.2f} |")


if __name__ == "__main__":
    main()
