"""NumPy rules for the primitives that slide a window: convolutions and pools."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import product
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
    if _is_quicker_spread(step):
        return _spreading(step)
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


def _is_quicker_spread(step: Step) -> bool:
    """Whether it is the transpose of a strided convolution, and `_spreading` would go through fewer elements."""
    params, (x, _), result = step.params, step.operands, step.results[0]
    is_transposed = max(params["lhs_dilation"], default=1) > max(params["window_strides"], default=1) == 1
    input_order, _, result_order = params["dimension_numbers"]
    inputs, outputs = x.shape[input_order[1]], result.shape[result_order[1]]
    return is_transposed and params["batch_group_count"] == 1 and x.size * outputs**2 <= result.size * inputs**2


def _spreading(step: Step) -> Function:
    """Each tap adds its product with the whole input to a strided part of the result, so no inserted zero is read."""
    params = step.params
    input_order, kernel_order, result_order = params["dimension_numbers"]
    groups, gaps, dilations = params["feature_group_count"], params["lhs_dilation"], params["rhs_dilation"]
    batch, _, *sizes = (step.operands[0].shape[axis] for axis in input_order)
    channels, group_inputs, *taps = (step.operands[1].shape[axis] for axis in kernel_order)
    spans = [(size - 1) * gap + 1 for size, gap in zip(sizes, gaps, strict=True)]
    reaches = [(count - 1) * dilation for count, dilation in zip(taps, dilations, strict=True)]
    along_each = [
        [slice(start, start + span, gap) for start in range(reach, -1, -dilation)]
        for span, gap, reach, dilation in zip(spans, gaps, reaches, dilations, strict=True)
    ]
    margins = [(low - reach, high - reach, 0) for (low, high), reach in zip(params["padding"], reaches, strict=True)]

    def convolve(x: Any, kernel: Any) -> Any:
        x = x.transpose(input_order).swapaxes(0, 1).reshape(groups, group_inputs, -1)
        weights = kernel.transpose(kernel_order).reshape(groups, channels // groups, group_inputs, -1)
        terms = (np.moveaxis(weights, -1, 0).copy() @ x).reshape(-1, channels, batch, *sizes)
        result = np.zeros((channels, batch, *np.add(spans, reaches)), x.dtype)
        for term, part in zip(terms, product(*along_each), strict=True):
            result[:, :, *part] += term
        return padded(result.swapaxes(0, 1), 0, [(0, 0, 0)] * 2 + margins).transpose(np.argsort(result_order))

    return convolve
