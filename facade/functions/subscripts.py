"""`x[...]` and `x[...] = value`. Integers and slices give views; tensors and lists then gather from the view."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from types import EllipsisType, NoneType
from typing import Any, cast

import jax.numpy as jnp
import numpy as np

from facade.core.autocasting import WIDEST_ON_CUDA, suspended
from facade.core.conversion import to_host_array
from facade.core.declare import METHOD, composite, op
from facade.core.elements import expect_picks
from facade.core.kernels import Array, Raw, broadcast_shapes
from facade.core.modes import mode
from facade.core.tensor import Tensor, wrap
from facade.core.views import LARGE_VIEW, Step, step_of
from facade.core.writes import write
from facade.functions.copying import copy_, fill_
from facade.functions.gathering import in_range, take_rows
from facade.functions.masks import flat_nonzero, nonzero
from facade.functions.operands import check_tensor
from facade.functions.points import has_put_at, is_view_at, point_in, select_at
from facade.functions.scattering import accumulate_at, check_same_dtype, overwrite
from facade.functions.shapes import broadcasts, check_tensors, unsqueeze, view
from facade.functions.slicing import select, select_along, slice_along
from facade.functions.tangents import picked
from facade.runtime import dtypes
from facade.runtime.pending import current
from facade.runtime.values import from_host

# The tensors in a subscript, by the first dimension that each one indexes.
Indices = dict[int, Tensor]
_BASIC = frozenset({int, slice, NoneType, EllipsisType})
_MASK_TYPES = (dtypes.bool, dtypes.uint8)


def _all_in_range(input: Array, indices: Sequence[Array | None]) -> list[Array | None]:
    """The indices, checked against the sizes and counted from the front."""
    shapes = [index.shape for index in indices if index is not None]
    try:
        chosen = broadcast_shapes(*shapes)
    except RuntimeError:
        raise IndexError(f"shape mismatch: indexing tensors could not be broadcast together: {shapes}") from None
    indexed = [size for size, index in zip(input.shape, indices, strict=False) if index is not None]
    if 0 in chosen or (input.size == 0 and 0 not in indexed):  # No element is chosen, so none is out of range.
        return [None if index is None else jnp.zeros(chosen, jnp.int64) for index in indices]
    return [
        None if index is None else in_range(index, input.shape[dim], dim, negative=True)
        for dim, index in enumerate(indices)
    ]


def _subscript(positions: Sequence[Array | None]) -> tuple[Any, ...]:
    """As JAX takes them."""
    return tuple(slice(None) if each is None else each for each in positions)


def _merged(input: Array, dim: int, count: int) -> Array:
    return input.reshape(*input.shape[:dim], math.prod(input.shape[dim : dim + count]), *input.shape[dim + count :])


@op(linear=True)
def _index(input: Array, indices: Sequence[Raw | None], mask_dims: int) -> Array:
    """With `mask_dims`, the one index counts through so many dimensions, and cannot be out of range."""
    if mask_dims:
        *before, positions = indices
        return take_rows(_merged(input, len(before), mask_dims), cast(Array, positions), len(before))
    return picked(lambda table, positions: table[_subscript(positions)], input, _all_in_range(input, indices))


@op(linear=True)
def _index_put(input: Array, indices: Sequence[Raw | None], values: Array, accumulate: bool, mask_dims: int) -> Array:
    table = _merged(input, len(indices) - 1, mask_dims) if mask_dims else input
    subscript = _subscript(indices if mask_dims else _all_in_range(input, indices))
    shape = table[subscript].shape
    if not broadcasts(values.shape, shape):
        raise RuntimeError(
            f"shape mismatch: a value of shape {list(values.shape)} cannot be broadcast to {list(shape)}"
        )
    check_same_dtype(input, values)
    return (accumulate_at if accumulate else overwrite)(table, subscript, values).reshape(input.shape)


def _is_sequence(item: Any) -> bool:
    return hasattr(item, "__len__") and hasattr(item, "__getitem__") and not isinstance(item, (str, bytes, dict))


def _as_tuple(index: Any) -> tuple[Any, ...]:
    if isinstance(index, tuple):
        return index
    # For NumPy's old programs, a short list that holds sequences, tensors or slices means a tuple.
    if isinstance(index, Sequence) and len(index) < 32:
        if any(item is None or item is ... or isinstance(item, slice) or _is_sequence(item) for item in index):
            return tuple(index)
    return (index,)


def _plain(item: Any) -> Any:
    """An item of a subscript as an int, a slice, None, an ellipsis or a tensor."""
    if type(item) in _BASIC or isinstance(item, Tensor):
        return item
    if isinstance(item, bool) or _is_sequence(item):
        array = to_host_array(item if isinstance(item, (Sequence, np.ndarray)) else np.asarray(item))
        return wrap(from_host(array if array.dtype in (np.bool_, np.uint8) else array.astype(np.int64, copy=False)))
    if isinstance(item, np.bool_) or not hasattr(item, "__index__"):
        raise IndexError(
            f"only integers, slices, ..., None, and integer or bool tensors are valid indices, not {item!r}"
        )
    return operator.index(item)


def _dims_used(item: Any) -> int:
    if isinstance(item, Tensor) and item.dtype in _MASK_TYPES:
        return item.ndim
    return item is not None and item is not ...


def _too_many(ndim: int) -> IndexError:
    return IndexError(f"too many indices for tensor of dimension {ndim}")


def _apply_basic(input: Tensor, index: Any) -> tuple[Tensor, Indices]:
    """Apply the integers, slices and Nones. Gives the view, and the tensors that are left to index it."""
    items = index if type(index) is tuple else _as_tuple(index)
    if not _BASIC.issuperset(map(type, items)):
        items = tuple(map(_plain, items))
    shape = input._spec.shape
    ndim = len(shape)
    # `axis` counts the dimensions of `input` that have been passed, and `dim` those of the view.
    axis = dim = 0
    indices: Indices = {}
    for item in items:
        kind = type(item)
        if kind is int or kind is slice:
            if axis >= ndim:
                raise _too_many(ndim)
            if kind is int:
                input = select_along(input, dim, item, shape[axis])
            else:
                if not (item.start is item.stop is item.step is None):
                    input = slice_along(input, dim, item)
                dim += 1
            axis += 1
        elif item is None:
            input = unsqueeze(input, dim)
            dim += 1
        elif item is ...:
            skipped = ndim - sum(map(_dims_used, items))
            if skipped < 0:
                raise _too_many(ndim)
            axis, dim = axis + skipped, dim + skipped
        else:
            axis += _dims_used(item)
            if axis > ndim:
                raise _too_many(ndim)
            if item.ndim == 0 and item.dtype in _MASK_TYPES:
                input, item = unsqueeze(input, dim), unsqueeze(item, 0)
            if item.ndim == 0 and not item._spec.differentiable:
                input = select(input, dim, item)
            else:
                indices[dim] = _checked(input, dim, item)
                dim += _dims_used(item)
    return input, indices


def _checked(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """An index of `input` at `dim`, on its device."""
    if index.dtype in _MASK_TYPES:
        if index.shape != input.shape[dim : dim + index.ndim]:
            raise IndexError(
                f"the shape of the mask {list(index.shape)} does not match the shape "
                f"of the indexed tensor {list(input.shape)} at dimension {dim}"
            )
    elif index.dtype is not dtypes.int64 and index.dtype is not dtypes.int32:
        raise IndexError(f"tensors used as indices must be long, int, byte or bool tensors, not {index.dtype}")
    return index if index._spec.device is None else index.to(input.device)


def _positions(indices: Indices) -> tuple[list[Tensor | None], int]:
    """An index or None for each dimension. A mask becomes the positions that it selects, so this reads it.

    A mask that stands alone becomes a single index, and then the number of its dimensions is given too.
    """
    result: list[Tensor | None] = []
    for dim, index in indices.items():
        result += [None] * (dim - len(result))
        if index.dtype not in _MASK_TYPES:
            result.append(index)
        elif len(indices) == 1 and index.ndim:
            return [*result, flat_nonzero(index)], index.ndim
        else:
            result += nonzero(index, as_tuple=True)
    return result, 0


def _assigned(input: Tensor, indices: Indices, value: Any, accumulate: bool) -> Tensor:
    """`input`, with a tensor or a number put or added at the indices."""
    (dim, mask), *others = indices.items()
    is_tensor = isinstance(value, Tensor)
    if not others and not accumulate and mask.dtype in _MASK_TYPES and (not is_tensor or value._spec.numel == 1):
        # One value under one mask needs no positions, so it does not split the step.
        mask = mask.bool().reshape(mask.shape + (1,) * (input.ndim - dim - mask.ndim))
        return input.masked_fill(mask, value.reshape(()) if is_tensor else value)
    if not is_tensor:
        value = input.new_full((), value)
    positions, mask_dims = _positions(indices)
    return _index_put(input, positions, value, accumulate, mask_dims)


def _tensors_first(input: Tensor, index: Any, part: Tensor) -> tuple[tuple[Any, ...], tuple[Any, ...]] | None:
    """A subscript as two: its tensors, then its integers and slices. None unless that touches much less than `part`.

    `x[batch, 1:]` would otherwise copy most of `x` to pick a few rows.
    """
    if part is input or part._spec.numel < LARGE_VIEW or input.requires_grad:
        return None
    items = [*map(_plain, _as_tuple(index))]
    if any(isinstance(item, Tensor) and item.dtype in _MASK_TYPES for item in items):
        return None
    places = [place for place, item in enumerate(items) if isinstance(item, Tensor) and item.ndim]
    first, last = places[0], places[-1]
    if len(tensors := items[first : last + 1]) > len(places):
        return None
    if any(item is ... for item in items[:first]):
        dim = input.ndim - sum(map(_dims_used, items[first:]))
    else:
        dim = sum(map(_dims_used, items[:first]))
    try:
        chosen = broadcast_shapes(*(item.shape for item in tensors))
    except RuntimeError:
        return None
    others = input.shape[:dim] + input.shape[dim + len(tensors) :]
    if 0 in chosen or 2 * math.prod(chosen) * others.numel() > part._spec.numel:
        return None
    return (*[slice(None)] * dim, *tensors), (*items[:first], *[slice(None)] * len(chosen), *items[last + 1 :])


@composite(at=METHOD)
def __getitem__(self: Tensor, index: Any) -> Tensor:
    kind = type(index)
    if (kind is int or kind is slice) and (shape := self._spec.shape):
        if kind is slice:
            return slice_along(self, 0, index)
        if self._view is None or self._requires_grad:
            return select_along(self, 0, index, shape[0])
    if point := point_in(self, index):
        return select_at(self, point)
    part, indices = _apply_basic(self, index)
    if indices and (split := _tensors_first(self, index, part)):
        return self[split[0]][split[1]].clone()
    if indices:
        return _index(part, *_positions(indices))
    return view(self, self.shape) if part is self else part


def _identity_of(step: Step) -> tuple[Any, ...]:
    return step.operator, step.static, *(each._value() if isinstance(each, Tensor) else each for each in step.offsets)


def _is_same_view(part: Tensor, value: Tensor) -> bool:
    if part._cell is not value._cell or part.requires_grad or value.requires_grad:
        return False
    one, other = step_of(part), step_of(value)
    while one is not None and other is not None:
        if _identity_of(one) != _identity_of(other):
            return False
        one, other = one.previous, other.previous
    return one is other


def _may_write_whole_rows(input: Tensor, value: Any) -> bool:
    """A row that is named twice would count twice in a gradient. An expanded tensor's rows overlap."""
    may_be_differentiated = current.recorder.symbolic or (
        isinstance(value, Tensor) and value.requires_grad and mode.taping
    )
    return not may_be_differentiated and ((step := step_of(input)) is None or not step.may_repeat_elements())


@composite(at=METHOD)
def __setitem__(self: Tensor, index: Any, value: Any) -> None:
    point = point_in(self, index)
    if point and (is_view_at(self, point, value) or has_put_at(self, point, value)):
        return
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Tensor):
        while value.ndim and value.shape[0] == 1:
            value = value.squeeze(0)
    elif not isinstance(value, (int, float, complex)):
        raise TypeError(f"can't assign a {type(value).__name__} to a tensor; convert it with facade.tensor() first")
    if index is False:
        return
    part, indices = (select_at(self, point), {}) if point else _apply_basic(self, None if index is True else index)
    if indices and _may_write_whole_rows(self, value) and (split := _tensors_first(self, index, part)):
        rows = self[split[0]]
        rows[split[1]] = value
        self[split[0]] = rows
    elif indices:
        write(part, _assigned(part, indices, value, False))
    elif isinstance(value, Tensor) and _is_same_view(part, value):
        return  # `x[i] += y` has already written through the view that it now assigns.
    elif isinstance(value, Tensor) and value.ndim:
        copy_(part, value)
    else:
        fill_(part, value)


@composite(at=METHOD)
def __delitem__(self: Tensor, index: Any) -> None:
    raise TypeError("Tensor does not support deleting items")


@composite()
def index_put(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False) -> Tensor:
    """A copy with `values` put, or added, where `input[indices]` lies."""
    check_tensors("index_put", indices)
    check_tensor("index_put", values)
    if not indices:
        raise RuntimeError("index_put needs at least one index")
    if sum(map(_dims_used, indices)) > input.ndim:
        raise _too_many(input.ndim)
    input, values = WIDEST_ON_CUDA.cast(input, values)
    by_dim, dim = {}, 0
    for index in indices:
        by_dim[dim] = _checked(input, dim, index)
        dim += _dims_used(index)
    return _assigned(input, by_dim, values, accumulate)


@composite()
def index_put_(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False) -> Tensor:
    """`index_put`, in place."""
    with suspended():
        return write(input, index_put(input, indices, values, accumulate))


@composite(at=METHOD)
def __iter__(self: Tensor) -> Iterator[Tensor]:
    if self.ndim == 0:
        raise TypeError("iteration over a 0-d tensor")
    if self.requires_grad:
        return iter(self.unbind())
    size = self.shape[0]
    expect_picks(self)
    return (select_along(self, 0, index, size) for index in range(size))
