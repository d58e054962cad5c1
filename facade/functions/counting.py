"""Distinct elements, and how often they occur. The sizes of these results depend on the data, so they read it."""

from __future__ import annotations

from typing import Any

import numpy as np

from facade.core.anticipation import contents_of
from facade.core.declare import composite, op
from facade.core.kernels import Array, Raw, wrap_dim
from facade.core.tensor import Tensor, wrap
from facade.functions.operands import check_tensor
from facade.functions.tangents import with_tangents
from facade.runtime import dtypes
from facade.runtime.recording import read, read_for_a_shape
from facade.runtime.values import HostArray, from_host


@op(node="NotImplemented")
def _underivable(result: Array, source: Raw) -> Array:
    return with_tangents(None, None)(lambda source, result: result)(source, result)


def _computed_from(source: Tensor, array: HostArray) -> Tensor:
    """`array` beside `source`. If a gradient is asked for through it, that raises rather than giving zero."""
    result = wrap(from_host(np.array(array, order="C"), source._spec.device))
    return _underivable(result, source) if source.requires_grad and result._spec.differentiable else result


def _sorting_order(rows: HostArray) -> HostArray:
    keys = rows.astype(np.float32) if rows.dtype == dtypes.bfloat16._numpy else rows
    return np.argsort(keys[:, 0]) if keys.shape[1] == 1 else np.lexsort(keys.T[::-1])


def _distinct(name: str, input: Tensor, dim: int | None, sort: bool, inverse: bool, counts: bool) -> Any:
    """Keep the first of each run of equal slices, after sorting them if `sort`. NaN equals nothing."""
    check_tensor(name, input)
    if input.dtype.is_complex:
        raise NotImplementedError(f"{name}: not implemented for {input.dtype}")
    if dim is not None and input.ndim == 0:
        raise IndexError(f"{name}: dimension {dim} was asked for, but the tensor has no dimensions")
    axis = 0 if dim is None else wrap_dim(dim, input.ndim)
    array = read_for_a_shape(input._value())
    slices = array.ravel() if dim is None else np.moveaxis(array, axis, 0)
    if 0 in slices.shape[1:]:
        raise RuntimeError(f"{name}: only dimension {dim} may be empty, but the shape is {list(input.shape)}")

    rows = slices.reshape(len(slices), slices[:1].size or 1)
    order: Any = slice(None)
    if sort and rows.shape[1] == 1 and rows.dtype.kind in "biu" and not inverse:  # That is five times as quick.
        rows = np.sort(rows, 0)
    elif sort:
        rows = rows[order := _sorting_order(rows)]
    starts = np.ones(len(rows), bool)
    starts[1:] = (rows[1:] != rows[:-1]).any(1)
    results = [np.moveaxis(rows[starts].reshape(-1, *slices.shape[1:]), 0, axis)]
    if inverse:
        groups = np.empty(len(rows), np.int64)
        groups[order] = np.cumsum(starts) - 1
        results.append(groups.reshape(array.shape) if dim is None else groups)
    if counts:
        results.append(np.diff(np.flatnonzero(starts), append=len(rows)).astype(np.int64))
    tensors = tuple(_computed_from(input, result) for result in results)
    return tensors if inverse or counts else tensors[0]


@composite()
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements, or slices along `dim`. They are always sorted.

    `return_inverse` adds where each of the input's went, and `return_counts` how often each occurs.
    """
    return _distinct("unique", input, dim, True, return_inverse, return_counts)


@composite()
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """Like `unique`, but it merges only neighbours that are equal, and does not sort."""
    return _distinct("unique_consecutive", input, dim, False, return_inverse, return_counts)


@composite()
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each integer from 0 up occurs in a vector, or the total of its `weights`."""
    check_tensor("bincount", input)
    if input.dtype._kind != dtypes.INTEGER:
        raise NotImplementedError(f"bincount: not implemented for {input.dtype}")
    if minlength < 0:
        raise RuntimeError(f"bincount: minlength cannot be negative, but got {minlength}")
    labels = contents_of(input).astype(np.int64)
    if labels.ndim != 1 or labels.min(initial=0) < 0:
        raise RuntimeError("bincount: the input must be a vector of integers that are not negative")
    if weights is None or not labels.size:
        return _computed_from(input, np.bincount(labels, minlength=minlength).astype(np.int64))
    check_tensor("bincount", weights)
    if weights.shape != input.shape:
        raise RuntimeError(f"bincount: weights must have shape {list(input.shape)}, not {list(weights.shape)}")
    totals = np.bincount(labels, read(weights._value()).astype(np.float64), minlength)
    return _computed_from(weights, totals.astype(np.float32) if weights.dtype is dtypes.float32 else totals)
