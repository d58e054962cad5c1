"""Timing steps side by side, and measuring one alone in a new process."""

from __future__ import annotations

import itertools
import multiprocessing
import re
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.contenders import CONTENDERS
from benchmarks.workloads import Step, Workload

WARM_UP_STEPS = 5
ROUND_SECONDS = 0.3
# Each library's worker threads spin for a while after its last call, and would slow the next one down.
SETTLE_SECONDS = 0.05


class Timing(NamedTuple):
    """Milliseconds per step: the median of the rounds, and half their range."""

    median: float
    spread: float

    def __str__(self) -> str:
        return (
            f"{self.median:.3g} ± {self.spread:.2g}" if self.median < 100 else f"{self.median:.0f} ± {self.spread:.0f}"
        )


def _seconds_per_step(step: Step, batches: list[Any], count: int) -> float:
    start = time.perf_counter()
    for batch in itertools.islice(itertools.cycle(batches), count):
        step(*batch)
    return (time.perf_counter() - start) / count


def interleaved(steps: dict[str, Step], batches: list[Any], rounds: int) -> dict[str, Timing]:
    """Time warm steps in turns, so that a change in the machine's speed reaches them all."""
    counts = {name: max(3, int(ROUND_SECONDS / _seconds_per_step(step, batches, 3))) for name, step in steps.items()}
    times: dict[str, list[float]] = {name: [] for name in steps}
    for _, (name, step) in itertools.product(range(rounds), steps.items()):
        time.sleep(SETTLE_SECONDS)
        step(*batches[0])
        times[name].append(1e3 * _seconds_per_step(step, batches, counts[name]))
    return {name: Timing(statistics.median(each), (max(each) - min(each)) / 2) for name, each in times.items()}


def peak_megabytes() -> float:
    """This process's peak resident memory."""
    if sys.platform == "linux":  # There `ru_maxrss` starts from the parent's peak.
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def _peak_on(device: str, library: str) -> float:
    platform, _, index = device.partition(":")
    if platform == "cpu":
        return peak_megabytes()
    if library == "torch":
        return import_module("torch").cuda.max_memory_allocated(device) / 2**20
    return import_module("jax").devices(platform)[int(index or 0)].memory_stats()["peak_bytes_in_use"] / 2**20


class Alone(NamedTuple):
    """What a new process finds. The peak is the whole process's on the CPU, and otherwise the device's."""

    first_seconds: float
    timing: Timing
    peak_megabytes: float


def _run_alone(name: str, workload: Workload, weights: dict[str, Any], device: str, rounds: int) -> Alone:
    contender, batches = CONTENDERS[name], workload.batches(WARM_UP_STEPS)
    step = contender.step(workload, weights, device)
    first = _seconds_per_step(step, batches, 1)
    _seconds_per_step(step, batches, WARM_UP_STEPS)
    return Alone(first, interleaved({name: step}, batches, rounds)[name], _peak_on(device, contender.library))


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def alone(name: str, workload: Workload, weights: dict[str, Any], device: str, rounds: int = 1) -> Alone:
    return in_new_process(_run_alone, name, workload, weights, device, rounds)


def table_row(cells: Iterable[Any]) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def table_head(columns: Sequence[str]) -> str:
    return f"{table_row(columns)}\n{'|---' * len(columns)}|"
