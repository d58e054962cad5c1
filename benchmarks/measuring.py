"""Timing steps side by side, and measuring one alone in a new process."""

from __future__ import annotations

import itertools
import multiprocessing
import re
import resource
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from benchmarks.contenders import CONTENDERS, allow_tf32
from benchmarks.workloads import Step, Workload

WARM_UP_STEPS = 5
ROUND_SECONDS = 0.15
# Each library's worker threads spin for a while after its last call, and would slow the next one down.
SETTLE_SECONDS = 0.05


class Timing(NamedTuple):
    """Milliseconds per step in each round. It prints as their median ± half their range."""

    rounds: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.rounds)

    def over(self, other: Timing) -> float:
        """The median of each round's own ratio. Two medians could come from times when the machine's speed differed."""
        return statistics.median(ours / theirs for ours, theirs in zip(self.rounds, other.rounds, strict=True))

    def __str__(self) -> str:
        median, spread = self.median, (max(self.rounds) - min(self.rounds)) / 2
        return f"{median:.3g} ± {spread:.2g}" if median < 100 else f"{median:.0f} ± {spread:.0f}"


class Runner:
    """A step and the batches that it takes in turn."""

    def __init__(self, step: Step, batches: list[Any]) -> None:
        self._step, self._batches = step, batches

    def losses(self, steps: int | None = None) -> list[float]:
        if "facade" in sys.modules:  # All the workloads step from one line.
            warnings.simplefilter("ignore", sys.modules["facade"].RecompileWarning)
        return [self._step(*batch) for batch in [self._batches[0], *self._batches][:steps]]

    def losses_before_tf32(self, steps: int) -> list[float]:
        """So many losses in full precision, then only the first in TensorFloat-32, in which runs soon drift apart."""
        allow_tf32(False)
        exact = self.losses(steps)
        allow_tf32(True)
        return exact + self.losses()[:1]

    def seconds_per_step(self, count: int) -> float:
        start = time.perf_counter()
        for batch in itertools.islice(itertools.cycle(self._batches), count):
            self._step(*batch)
        return (time.perf_counter() - start) / count

    def compiles(self) -> int:
        return sys.modules["facade"].stats().compiles if "facade" in sys.modules else 0


def runner_for(name: str, workload: Workload, weights: dict[str, Any], device: str) -> Runner:
    return Runner(CONTENDERS[name].step(workload, weights, device), workload.batches(WARM_UP_STEPS))


_own_runner: Runner


def _start_own_runner(*arguments: Any) -> None:
    global _own_runner
    _own_runner = runner_for(*arguments)


def _ask_own_runner(method: str, *arguments: Any) -> Any:
    return getattr(_own_runner, method)(*arguments)


@contextmanager
def runner_apart(name: str, workload: Workload, weights: dict[str, Any], device: str) -> Iterator[Any]:
    """As `runner_for`, in a process of its own, so that it has its own library's heap and threads alone."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(_start_own_runner, name, workload, weights, device).result()

        def ask(method: str, *arguments: Any) -> Any:
            return pool.submit(_ask_own_runner, method, *arguments).result()

        yield SimpleNamespace(
            **{method: partial(ask, method) for method in vars(Runner) if not method.startswith("_")},
            peak_megabytes=lambda: pool.submit(_peak_on, device, CONTENDERS[name].library).result(),
        )


def interleaved(runners: dict[str, Runner], rounds: int) -> dict[str, Timing]:
    """Time warm steps in turns, so that a change in the machine's speed reaches them all."""
    counts = {name: max(3, int(ROUND_SECONDS / runner.seconds_per_step(3))) for name, runner in runners.items()}
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _, (name, runner) in itertools.product(range(rounds), runners.items()):
        time.sleep(SETTLE_SECONDS)
        runner.seconds_per_step(1)
        times[name].append(1e3 * runner.seconds_per_step(counts[name]))
    return {name: Timing(each) for name, each in times.items()}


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


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def alone(name: str, jobs: Sequence[tuple[Workload, dict[str, Any]]], device: str, rounds: int = 1) -> list[Alone]:
    """Give each workload, with its weights, a new process. They start one after another, and are timed in turns."""
    with ExitStack() as processes:
        runners, firsts = {}, []
        for number, job in enumerate(jobs):
            runner = runners[str(number)] = processes.enter_context(runner_apart(name, *job, device))
            firsts.append(runner.seconds_per_step(1))
            runner.seconds_per_step(WARM_UP_STEPS)
        timings = interleaved(runners, rounds).values()
        return [*map(Alone, firsts, timings, (runner.peak_megabytes() for runner in runners.values()))]


def table_row(cells: Iterable[Any]) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def table_head(columns: Sequence[str]) -> str:
    return f"{table_row(columns)}\n{'|---' * len(columns)}|"
