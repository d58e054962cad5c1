"""Times the first answer to an operation at a new shape, and a first training step without and with the disk cache."""

from __future__ import annotations

import gc
import os
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from timeit import timeit
from typing import Any

import numpy as np

import facade
from benchmarks.measuring import in_new_process, table_head, table_row
from benchmarks.workloads import WORKLOADS
from facade.nn import functional as F

SAMPLES = 6
OPERATIONS: dict[str, Callable[[Any], Any]] = {
    "`x * 2`": lambda x: x * 2,
    "`x @ x.T`": lambda x: x @ x.T,
    "`x.mean(0)`": lambda x: x.mean(0),
    "`x[1:, 2]`": lambda x: x[1:, 2],
    "`randn`": lambda x: facade.randn(x.shape),
    "`softmax`": lambda x: x.softmax(-1),
    "`sort`": lambda x: x.sort().values,
    "`conv2d`": lambda x: F.conv2d(x[None], facade.ones(2, 1, 3, 3)),
    "`cross_entropy`": lambda x: F.cross_entropy(x, facade.tensor([0] * len(x))),
    "`multinomial`": lambda x: facade.multinomial(x, 3, replacement=True),
    "`median`": lambda x: x.median(0).values,
    "`lgamma`": lambda x: x.lgamma(),
    "`fft.rfft(x).abs()`": lambda x: facade.fft.rfft(x).abs(),
    "`linalg.inv`": lambda x: facade.linalg.inv(x),
    "`linalg.det`": lambda x: facade.linalg.det(x),
    "`linalg.svd`": lambda x: facade.linalg.svd(x),
    "`linalg.eigh`": lambda x: facade.linalg.eigh(x),
}


def milliseconds_to_print(operation: Callable[[Any], Any], size: int) -> float:
    x = facade.tensor(np.random.default_rng(size).random((size, size), np.float32))
    start = time.perf_counter()
    repr(operation(x))
    return 1e3 * (time.perf_counter() - start)


def first_answers_in_the_database() -> list[tuple[str, float, bool]]:
    """For small samples of each operator in PyTorch's database: the milliseconds, and whether the collector took part.

    Only a full collection counts. It falls on whatever is running, and its time is that of the whole heap.
    """
    from tests.parity import first_sight  # It imports PyTorch, which the other measurements do without.

    warnings.simplefilter("ignore")
    facade.ones(1).tolist()
    found = []
    for name in first_sight.NAMES:
        for action in first_sight.actions(name, SAMPLES):
            before = gc.get_stats()[-1]["collections"]
            seconds = timeit(action, gc.enable, number=1)
            found.append((name, 1e3 * seconds, gc.get_stats()[-1]["collections"] > before))
    return found


def report_on_the_database() -> None:
    answers = in_new_process(first_answers_in_the_database)
    names, times, _ = zip(*answers, strict=True)
    median, most = np.percentile(times, [50, 99])
    print(f"\n{len(times)} samples of {len(set(names))} operators: median {median:.1f} ms, 99% within {most:.1f} ms")
    for name, milliseconds, collected in answers:
        if milliseconds > 10:
            print(f"{name}: {milliseconds:.1f} ms{', with a full collection' * collected}")


def seconds_to_full_speed(name: str) -> float:
    """From building the model to the end of the second step, which compiles nothing."""
    start, workload = time.perf_counter(), WORKLOADS[name]
    model = workload.build(facade)
    optimizer = facade.optim.Adam(model.parameters())
    for x, y in workload.batches(2):
        optimizer.zero_grad()
        F.cross_entropy(model(facade.from_numpy(x)), facade.from_numpy(y)).backward()
        optimizer.step()
    facade.sync()
    return time.perf_counter() - start


def main() -> None:
    os.environ["FACADE_CACHE_DIR"] = ""
    warnings.simplefilter("ignore", facade.RecompileWarning)
    print(table_head(["operation, printed", "first use (ms)", "at a new shape (ms, median of 9)"]))
    for name, operation in OPERATIONS.items():
        first, *later = (milliseconds_to_print(operation, size) for size in range(4, 14))
        print(table_row([name, f"{first:.0f}", f"{statistics.median(later):.1f}"]), flush=True)
    report_on_the_database()

    print("\n" + table_head(["workload", "first run (s)", "second run (s)", "ratio"]))
    for name in WORKLOADS:
        with tempfile.TemporaryDirectory() as os.environ["FACADE_CACHE_DIR"]:
            cold, warm = (in_new_process(seconds_to_full_speed, name) for _ in range(2))
        print(table_row([f"`{name}`", f"{cold:.2f}", f"{warm:.2f}", f"{warm / cold:.2f}"]), flush=True)


if __name__ == "__main__":
    main()
