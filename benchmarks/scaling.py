"""How time and memory grow at ten times the depth, the batch, the parameter tensors and the turns of a loop."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable

from benchmarks.contenders import CONTENDERS
from benchmarks.measuring import alone, table_head, table_row
from benchmarks.steps import initial_weights
from benchmarks.workloads import CLASSES, Workload, gpt, mlp

FACTOR = 10
SERIES: dict[str, tuple[str, int, Callable[[int], Workload]]] = {
    "depth": ("`gpt` with {} layers", 2, lambda layers: gpt(layers, width=128, batch=12, context=64)),
    "batch": ("`gpt` on {} sequences", 12, lambda batch: gpt(layers=4, width=128, batch=batch, context=64)),
    "tensors": ("an MLP of width 32 with {} tensors", 50, lambda tensors: mlp([32] * (tensors // 2), batch=32)),
    "turns": (
        "an `LSTMCell` of width 64 with dropout, for {} turns",
        20,
        lambda turns: Workload("cell_loop", {"width": 64, "classes": CLASSES}, (16, turns, 64)),
    ),
}


def _growth(small: float, large: float, ratio: float | None = None) -> str:
    return f"{small:.4g} → {large:.4g} ({ratio or large / small:.1f}×)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", nargs="+", choices=SERIES, default=list(SERIES))
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=["facade", "eager"])
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    os.environ["FACADE_CACHE_DIR"] = ""

    print(table_head(["model", "contender", "step (ms)", "first step (s)", "peak memory (MB)"]))
    for title, size, make in map(SERIES.get, options.series):
        for name in options.contenders:
            jobs = [(workload, initial_weights(workload)) for workload in (make(size), make(FACTOR * size))]
            small, large = alone(name, jobs, options.device, rounds=11)
            cells = [
                _growth(small.timing.median, large.timing.median, large.timing.over(small.timing)),
                _growth(small.first_seconds, large.first_seconds),
                _growth(small.peak_megabytes, large.peak_megabytes),
            ]
            print(table_row([title.format(f"{size} → {FACTOR * size}"), CONTENDERS[name].label, *cells]), flush=True)


if __name__ == "__main__":
    main()
