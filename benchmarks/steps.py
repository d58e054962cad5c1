"""Times a training step on facade, on PyTorch and in hand-written `jax.jit`, interleaved in one run."""

from __future__ import annotations

import argparse
import os
import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.contenders import CONTENDERS
from benchmarks.measuring import (
    WARM_UP_STEPS,
    Runner,
    Timing,
    alone,
    interleaved,
    runner_apart,
    runner_for,
    table_head,
    table_row,
)
from benchmarks.workloads import ACCELERATOR_WORKLOADS, WORKLOADS, Workload, per_sample_gradients

# Each is the first contender's time over the second's.
RATIOS = [
    *((peer, "facade") for peer in ("eager", "fused", "compile")),
    *(("facade", "jit"), ("traced", "jit"), ("early", "facade")),
]
ALONE = ("facade", "eager", "compile", "jit")
LOSS_TOLERANCES = {"float32": 2e-3, "bfloat16": 2e-2}
CACHE_VARIABLES = ("FACADE_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")


def compare(runners: dict[str, Runner], workload: Workload, rounds: int) -> dict[str, Timing]:
    """Check that the steps give the same losses, and then time them."""
    steps = workload.steps_before_tf32
    losses = {name: runner.losses_before_tf32(steps) if steps else runner.losses() for name, runner in runners.items()}
    reference = "eager" if "eager" in runners else next(iter(runners))
    for name, found in losses.items():
        message = f"the losses of {name} are not those of {reference}"
        np.testing.assert_allclose(found, losses[reference], rtol=LOSS_TOLERANCES[workload.dtype], err_msg=message)
    compiles = [runner.compiles() for runner in runners.values()]
    timings = interleaved(runners, rounds)
    if [runner.compiles() for runner in runners.values()] != compiles:
        raise AssertionError("facade compiled after its warm-up")
    return timings


def initial_weights(workload: Workload) -> dict[str, Any]:
    import torch

    return workload.initial_weights(torch)


def report_first_steps(workloads: dict[str, Workload], contenders: list[str], device: str) -> None:
    print("The first step with an empty compilation cache, and peak memory, each in a new process.\n")
    print(table_head(["workload", *(CONTENDERS[name].label for name in contenders)]))
    for title, workload in workloads.items():
        found = [alone(name, [(workload, initial_weights(workload))], device)[0] for name in contenders]
        cells = [f"{each.first_seconds:.2f} s, {each.peak_megabytes:.0f} MB" for each in found]
        print(table_row([f"`{title}`", *cells]), flush=True)
    print()


def report_steps(
    workloads: dict[str, Workload], contenders: list[str], device: str, rounds: int, apart: bool
) -> dict[str, dict[str, Timing]]:
    print(f"Milliseconds per step: the median of {rounds} rounds ± half their range.\n")
    print(table_head(["workload", *(CONTENDERS[name].label for name in contenders)]))
    timings = {}
    for title, workload in workloads.items():
        weights = initial_weights(workload)
        with ExitStack() as processes:
            runners = {
                name: processes.enter_context(runner_apart(name, workload, weights, device))
                if apart
                else runner_for(name, workload, weights, device)
                for name in contenders
            }
            timings[title] = compare(runners, workload, rounds)
        print(table_row([f"`{title}`", *timings[title].values()]), flush=True)
    return timings


def report_ratios(timings: dict[str, dict[str, Timing]], contenders: list[str]) -> None:
    pairs = [(a, b) for a, b in RATIOS if a in contenders and b in contenders]
    if not pairs:
        return
    rows = {f"`{title}`": [row[a].over(row[b]) for a, b in pairs] for title, row in timings.items()}
    rows["geometric mean"] = [*map(statistics.geometric_mean, zip(*rows.values(), strict=True))]
    print("\nRatios of those times: the median of each round's own.\n")
    print(table_head(["workload", *(f"{CONTENDERS[a].label} / {CONTENDERS[b].label}" for a, b in pairs)]))
    for title, ratios in rows.items():
        print(table_row([title, *(f"{ratio:.2f}" for ratio in ratios)]))


def report_per_sample_gradients(device: str, rounds: int) -> None:
    import torch

    import facade

    workload = WORKLOADS["mlp_small"]
    weights = initial_weights(workload)
    steps = {name: per_sample_gradients(lib, weights, device) for name, lib in (("facade", facade), ("eager", torch))}
    runners = {name: Runner(step, workload.batches(WARM_UP_STEPS)) for name, step in steps.items()}
    ours, theirs = compare(runners, workload, rounds).values()
    speed_up = theirs.over(ours)
    print(f"\nPer-sample gradients of `mlp_small`: {ours}, against `torch.func`'s {theirs}: {speed_up:.2f}×.")


def parse_options() -> tuple[argparse.Namespace, dict[str, Workload]]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"any of {', '.join(WORKLOADS)}; default: all")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--device", default="cpu", help="any other than cpu gets larger workloads")
    parser.add_argument("--quick", action="store_true", help="skip first-step time and memory, and use warm caches")
    parser.add_argument("--apart", action="store_true", help="give each contender a process of its own")
    parser.add_argument("--autocast", action="store_true", help="run the forward passes under autocast, in bfloat16")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the speeds in this SVG or PNG file")
    options = parser.parse_args()
    known = WORKLOADS if options.device.startswith("cpu") else ACCELERATOR_WORKLOADS
    if unknown := set(options.workloads) - set(known):
        parser.error(f"there is no workload named {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.chart and "eager" not in options.contenders:
        parser.error("--chart needs the contender eager, which it compares the others with")
    options.contenders = list(dict.fromkeys(options.contenders))
    if options.autocast:
        known = {name: workload._replace(dtype="bfloat16") for name, workload in known.items()}
    return options, {name: known[name] for name in options.workloads or known}


def main() -> None:
    options, workloads = parse_options()
    contenders, device = options.contenders, options.device
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # PyTorch needs its share of a GPU.
    with tempfile.TemporaryDirectory() as caches:
        if not options.quick:
            os.environ.update({variable: str(Path(caches, variable)) for variable in CACHE_VARIABLES})
            report_first_steps(workloads, [name for name in contenders if name in ALONE], device)
        timings = report_steps(workloads, contenders, device, options.rounds, options.apart)
        report_ratios(timings, contenders)
        if "mlp_small" in workloads:
            report_per_sample_gradients(device, options.rounds)
    if options.chart:
        from benchmarks import chart

        chart.draw(timings, options.chart)


if __name__ == "__main__":
    main()
