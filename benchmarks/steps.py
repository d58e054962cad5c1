"""Times a training step on facade, PyTorch eager and hand-written `jax.jit`, interleaved in one run."""

from __future__ import annotations

import argparse
import itertools
import statistics
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import facade
from benchmarks import handwritten
from benchmarks.workloads import LEARNING_RATE, WORKLOADS, Workload, per_sample_gradients, trainer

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


def initial_weights(workload: Workload) -> dict[str, Any]:
    torch.manual_seed(0)
    return {name: tensor.numpy() for name, tensor in workload.build(torch).state_dict().items()}


def measure(steps: dict[str, Step], batches: list[Any], rounds: int) -> tuple[list[float], list[str], float]:
    """Each contender's median milliseconds per step, the same as text with its spread, and facade's first step."""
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
    cells = [f"{statistics.median(each):.3g} ± {(max(each) - min(each)) / 2:.2f}" for each in times.values()]
    return [*map(statistics.median, times.values())], cells, first


def training_row(name: str, rounds: int, device: str) -> str:
    workload = WORKLOADS[name]
    weights = initial_weights(workload)
    steps = {
        "facade": trainer(facade, workload, weights, device),
        "PyTorch": trainer(torch, workload, weights, device),
        "jax.jit": handwritten.trainer(workload.forward, weights, LEARNING_RATE),
        "traced": trainer(facade, workload, weights, device, facade.jit.traced),
    }
    (ours, eager, jitted, traced), cells, first = measure(steps, workload.batches(WARM_UP_STEPS), rounds)
    ratios = f"{eager / ours:.2f}× | {ours / jitted:.2f} | {traced / jitted:.2f}"
    return f"| `{name}` | {' | '.join(cells)} | {ratios} | {first:.1f} s |"


def per_sample_line(rounds: int, device: str) -> str:
    workload = WORKLOADS["mlp_small"]
    weights = initial_weights(workload)
    steps = {name: per_sample_gradients(lib, weights, device) for name, lib in (("facade", facade), ("PyTorch", torch))}
    (ours, theirs), cells, _ = measure(steps, workload.batches(WARM_UP_STEPS), rounds)
    return f"Per-sample gradients of `mlp_small`: {cells[0]}, against `torch.func`'s {cells[1]}: {theirs / ours:.2f}×."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"any of {', '.join(WORKLOADS)}; default: all")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload named {', '.join(sorted(unknown))}")

    warnings.simplefilter("ignore", facade.RecompileWarning)  # All the workloads step from one line.
    print(f"Milliseconds per step: the median of {options.rounds} rounds ± half their range.\n")
    columns = "workload,facade,PyTorch eager,`jax.jit`,traced,speed-up,facade / jit,traced / jit,first step".split(",")
    print(f"| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for name in options.workloads or WORKLOADS:
        print(training_row(name, options.rounds, options.device), flush=True)
    print("\n" + per_sample_line(options.rounds, options.device))


if __name__ == "__main__":
    main()
