"""Convolves a dilated input, as in a strided convolution's gradient, without multiplying by its zeros.

With inputs `n` apart, every `n`th result meets the same taps. Those results are a *phase*, and a dense convolution.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime.cpu.layouts import store
from facade.runtime.cpu.sweeps import Axes, Axis

Convolve = Callable[[Array, Array, Axes], Array]
"""From (batch, *space, channels) and (*window, inputs, outputs) to (batch, *places, outputs)."""


class _Run(NamedTuple):
    """Neighbouring phases that read the same inputs. An undilated axis has at most three runs."""

    axis: Axis
    taps: np.ndarray
    """A column for each phase."""


def _runs(axis: Axis, length: int) -> list[_Run]:
    def inputs_by_tap(phase: int) -> dict[int, int]:
        """The taps that meet an input for this phase's first result, and that input's position."""
        met = {tap: divmod(phase + tap * axis.dilation - axis.padding, axis.spacing) for tap in range(length)}
        return {tap: position for tap, (position, gap) in met.items() if not gap}

    size, runs = -(-axis.size // axis.spacing), []
    for positions, phases in itertools.groupby(map(inputs_by_tap, range(axis.spacing)), lambda met: [*met.values()]):
        dense = Axis(
            size, padding=-min(positions, default=0), dilation=axis.dilation // math.gcd(axis.dilation, axis.spacing)
        )
        runs.append(_Run(dense, np.array([[*met] for met in phases], np.int32).T))
    return runs


def _together(convolve: Convolve, x: Array, filters: Array, runs: Sequence[_Run]) -> Array:
    """(batch, *places, *phases, outputs), from one convolution that has the phases as further outputs."""
    rank, axes = len(runs), [run.axis for run in runs]
    shape = (len(x), *(axis.size for axis in axes), *(run.taps.shape[1] for run in runs), filters.shape[-1])
    if not all(run.taps.size for run in runs):
        return jnp.zeros(shape, x.dtype)
    for number, run in reversed([*enumerate(runs)]):
        filters = jnp.take(filters, run.taps, number, mode="clip")
    bank = filters.transpose(*range(0, filters.ndim, 2), *range(1, filters.ndim, 2))
    return convolve(x, store(lax.collapse(bank, rank + 1)), axes).reshape(shape)


def has_phases(axes: Axes) -> bool:
    return any(axis.spacing > 1 for axis in axes) and all(axis.stride == 1 for axis in axes)


def by_phases(convolve: Convolve, x: Array, filters: Array, axes: Axes) -> Array:
    rank, runs = len(axes), [*map(_runs, axes, filters.shape)]
    paired = (0, *(axis for place in range(1, rank + 1) for axis in (place, place + rank)), 2 * rank + 1)
    parts = [_together(convolve, x, filters, chosen).transpose(paired) for chosen in itertools.product(*runs)]
    for number in reversed(range(rank)):
        count = len(runs[number])
        parts = [jnp.concatenate(parts[i : i + count], 2 * number + 2) for i in range(0, len(parts), count)]
    whole = store(parts[0])
    for number in range(1, rank + 1):
        whole = lax.collapse(whole, number, number + 2)
    return whole[:, *(slice(axis.size) for axis in axes)]
