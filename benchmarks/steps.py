"""Times a training step on facade, PyTorch eager and hand-written `jax.jit`, interleaved in one run."""

from __future__ import annotations

import argparse
import itertools
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import facade
from benchmarks import handwritten
from benchmarks.workloads import LEARNING_RATE, WORKLOADS, Workload, trainer

Step = Callable[[Any, Any], float]
WARM_UP_STEPS = 5
ROUND_SECONDS = 0.3
# Each library's worker threads spin for a while after its last call, and would slow the next one down.
SETTLE_SECONDS = 0.05


def seconds_per_step(step: Step, batches: list[Any], count: int) -> float:
    start = time.perf_counter()
    for batch in itertools.islice(itertools.cycle(batches), count):
        step(*batch)
    return (time.perf_counter() - start) / count


def measure(workload: Workload, rounds: int, device: str) -> tuple[dict[str, list[float]], float]:
    """Each contender's milliseconds per step in every round, and the seconds that facade's first step took."""
    torch.manual_seed(0)
    weights = {name: tensor.numpy() for name, tensor in workload.build(torch).state_dict().items()}
    batches = workload.batches(WARM_UP_STEPS)
    steps = {
        "facade": trainer(facade, workload, weights, device),
        "PyTorch": trainer(torch, workload, weights, device),
        "jax.jit": handwritten.trainer(workload.forward, weights, LEARNING_RATE),
    }
    first = [seconds_per_step(step, batches, 1) for step in steps.values()][0]
    losses = {name: [step(*batch) for batch in batches] for name, step in steps.items()}
    for name, found in losses.items():
        np.testing.assert_allclose(found, losses["PyTorch"], rtol=2e-3, err_msg=f"{name}'s losses are not PyTorch's")

    counts = {name: max(3, int(ROUND_SECONDS / seconds_per_step(step, batches, 3))) for name, step in steps.items()}
    compiles = facade.stats().compiles
    times: dict[str, list[float]] = {name: [] for name in steps}
    for _, (name, step) in itertools.product(range(rounds), steps.items()):
        time.sleep(SETTLE_SECONDS)
        step(*batches[0])
        times[name].append(1e3 * seconds_per_step(step, batches, counts[name]))
    if facade.stats().compiles != compiles:
        raise AssertionError("facade compiled after its warm-up")
    return times, first


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"any of {', '.join(WORKLOADS)}; default: all")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload named {', '.join(sorted(unknown))}")

    print(f"Milliseconds per step: the median of {options.rounds} rounds ± half their range.\n")
    print(
        "| workload | facade | PyTorch eager | `jax.jit` | speed-up over PyTorch | time over `jax.jit` | first step |"
    )
    print("|---|---|---|---|---|---|---|")
    for name in options.workloads or WORKLOADS:
        times, first = measure(WORKLOADS[name], options.rounds, options.device)
        ours, eager, jitted = map(statistics.median, times.values())
        cells = [f"{statistics.median(t):.3g} ± {(max(t) - min(t)) / 2:.2f}" for t in times.values()]
        print(
            f"| `{name}` | {' | '.join(cells)} | {eager / ours:.2f}× | {ours / jitted:.2f}× | {first:.1f} s |",
            flush=True,
        )


if __name__ == "__main__":
    main()
