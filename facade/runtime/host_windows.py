"""NumPy rules for the primitives that slide a window: convolutions and pools."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from facade.runtime.host_types import Function
from facade.runtime.listings import Step


def padded(x: Any, fill: Any, config: Sequence[tuple[int, int, int]]) -> Any:
    """XLA's `pad`. Each dimension has elements to add before, after and between; a negative number removes some."""
    if not any(map(any, config)):
        return x
    sizes = [n + max(n - 1, 0) * gap for n, (_, _, gap) in zip(x.shape, config, strict=True)]
    edges = [(max(low, 0), n, max(high, 0), gap) for n, (low, high, gap) in zip(sizes, config, strict=True)]
    result = np.full([low + n + high for low, n, high, _ in edges], fill, x.dtype)
    result[tuple(slice(low, low + n, gap + 1) for low, n, _, gap in edges)] = x
    ends = zip(result.shape, config, strict=True)
    return result[tuple(slice(max(-low, 0), n + min(high, 0)) for n, (low, high, _) in ends)]


def _windows(x: Any, fill: Any, sizes: Any, strides: Any, padding: Any, spread: Any, dilation: Any) -> Any:
    """A view with the dimensions of the result, followed by those of a window."""
    x = padded(x, fill, [(low, high, gap - 1) for (low, high), gap in zip(padding, spread, strict=True)])
    spans = [(size - 1) * gap + 1 for size, gap in zip(sizes, dilation, strict=True)]
    return sliding_window_view(x, spans)[tuple(slice(None, None, step) for step in (*strides, *dilation))]


def pool(ufunc: np.ufunc, fill: Callable[[Any], Any]) -> Callable[[Step], Function]:
    """The rule for one kind of `reduce_window`. `fill` gives the padding for a dtype."""

    def rule(step: Step) -> Function:
        names = "window_dimensions window_strides padding base_dilation window_dilation".split()
        geometry, result = [step.params[name] for name in names], step.results[0]
        axes = tuple(range(len(result.shape), 2 * len(result.shape)))
        wide = np.float64 if ufunc is np.add and result.dtype == np.float32 else result.dtype
        return lambda x: ufunc.reduce(_windows(x, fill(x.dtype), *geometry), axes, wide).astype(result.dtype)

    return rule


def convolution(step: Step) -> Function:
    params = step.params
    input_order, kernel_order, result_order = params["dimension_numbers"]
    feature_groups, batch_groups = params["feature_group_count"], params["batch_group_count"]
    groups, shape = feature_groups * batch_groups, step.results[0].shape
    batch, channels, *sizes = (shape[axis] for axis in result_order)
    rank = len(sizes)
    geometry = [(1, 1, *params["window_strides"]), ((0, 0), (0, 0), *params["padding"])]
    geometry += [(1, 1, *params["lhs_dilation"]), (1, 1, *params["rhs_dilation"])]

    def convolve(x: Any, kernel: Any) -> Any:
        kernel = kernel.transpose(kernel_order)
        patches = _windows(x.transpose(input_order), 0, (1, 1, *kernel.shape[2:]), *geometry)
        patches = patches.reshape(batch_groups, batch, feature_groups, kernel.shape[1], *sizes, *kernel.shape[2:])
        places, taps = range(4, 4 + rank), range(4 + rank, 4 + 2 * rank)
        weights = kernel.reshape(groups, channels // groups, -1)
        if rank and sizes[-1] > kernel.shape[-1]:  # The copy is quickest with its longer run innermost.
            columns = patches.transpose(0, 2, 3, *taps, 1, *places).reshape(groups, kernel[0].size, -1)
        else:
            columns = patches.transpose(0, 2, 1, *places, 3, *taps).reshape(groups, -1, kernel[0].size).swapaxes(1, 2)
        result = (weights @ columns).reshape(channels, batch, *sizes).swapaxes(0, 1)
        return result.transpose(np.argsort(result_order))

    return convolve
