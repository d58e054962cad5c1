"""Draws each contender's speed as a multiple of PyTorch eager's."""

from __future__ import annotations

from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from benchmarks.contenders import CONTENDERS
from benchmarks.measuring import Timing

_COLOURS = {"facade": "#0b5cad", "traced": "#7db4e6", "fused": "#f3c178", "compile": "#d9730d", "jit": "#8c8c8c"}


def draw(timings: dict[str, dict[str, Timing]], path: Path) -> None:
    shown = [name for name in _COLOURS if name in next(iter(timings.values()))]
    figure = Figure(figsize=(10, 4), layout="constrained")
    axes, width = figure.subplots(), 0.84 / max(len(shown), 1)
    for number, name in enumerate(shown):
        places = np.arange(len(timings)) + (number - (len(shown) - 1) / 2) * width
        speeds = np.array([row["eager"].over(row[name]) for row in timings.values()])
        bars = axes.bar(places, speeds - 1, width, bottom=1, color=_COLOURS[name], label=CONTENDERS[name].label)
        axes.bar_label(bars, [f"{speed:.1f}" for speed in speeds], fontsize=7, padding=1)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}×")
    axes.set_xticks(range(len(timings)), list(timings))
    axes.set_ylabel("speed of a training step (PyTorch eager = 1)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, ncols=len(shown), loc="lower center", bbox_to_anchor=(0.5, 1))
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "facade"}):
        figure.savefig(path, metadata={"Date": None})
