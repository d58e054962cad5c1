"""`x[...]` and `x[...] = value`. Integers and slices give views; tensors and lists then gather from the view."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from facade.core.conversion import to_host_array
from facade.core.declare import METHOD, composite, op
from facade.core.kernels import Array, Raw, broadcast_shapes, require_in_range
from facade.core.tensor import Tensor, wrap
from facade.core.writes import write
from facade.functions.comparisons import masked_fill
from facade.functions.copying import copy_, fill_
from facade.functions.shapes import unsqueeze, view
from facade.functions.slicing import select, slice_along
from facade.runtime import dtypes
from facade.runtime.recording import read
from facade.runtime.values import from_host

Indices = list[Tensor | None]
_EVERYTHING = slice(None)


def _subscript(input: Array, indices: Sequence[Array | None]) -> tuple[Any, ...]:
    """The indices as JAX takes them, checked against the sizes."""
    try:
        chosen = broadcast_shapes(*(index.shape for index in indices if index is not None))
    except RuntimeError:
        shapes = ", ".join(str(list(index.shape)) for index in indices if index is not None)
        raise IndexError(
            f"shape mismatch: indexing tensors could not be broadcast together with shapes {shapes}"
        ) from None
    for dim, (index, size) in enumerate(zip(indices, input.shape, strict=False)):
        if index is not None and 0 not in chosen:
            if size == 0:
                raise IndexError(f"an index is out of bounds for dimension {dim} with size 0")
            require_in_range(index, -size, size, f"index {{}} is out of bounds for dimension {dim} with size {size}")
    return tuple(_EVERYTHING if index is None else index.astype(jnp.int64) for index in indices)


@op(linear=True)
def _index(input: Array, indices: Sequence[Raw | None]) -> Array:
    return input[_subscript(input, indices)]


@op(linear=True)
def _index_put(input: Array, indices: Sequence[Raw | None], values: Array, accumulate: bool) -> Array:
    subscript = _subscript(input, indices)
    shape = input[subscript].shape
    while values.ndim > len(shape) and values.shape[0] == 1:
        values = values[0]
    if values.ndim > len(shape) or any(n not in (1, m) for n, m in zip(values.shape[::-1], shape[::-1], strict=False)):
        raise RuntimeError(
            f"shape mismatch: a value of shape {list(values.shape)} cannot be broadcast to {list(shape)}"
        )
    if values.dtype != input.dtype:
        raise RuntimeError(f"the source and destination dtypes must match, but got {values.dtype} and {input.dtype}")
    if accumulate:
        return input.at[subscript].max(values) if input.dtype == bool else input.at[subscript].add(values)
    # Declaring the indices unique makes the gradient a plain gather, which is PyTorch's even when they repeat.
    return input.at[subscript].set(values, unique_indices=True)


def _is_mask(item: Any) -> bool:
    return isinstance(item, Tensor) and item.dtype in (dtypes.bool, dtypes.uint8)


def _items(index: Any) -> list[Any]:
    """The subscript's items, with sequences and bools as tensors."""
    # For NumPy's old programs, a short list that holds sequences, tensors or slices means a tuple.
    if isinstance(index, list) and len(index) < 32:
        if any(
            item is None or item is ... or isinstance(item, (Tensor, Sequence, slice)) or np.ndim(item)
            for item in index
        ):
            index = tuple(index)
    items = []
    for item in index if isinstance(index, tuple) else (index,):
        if isinstance(item, (list, tuple, range, np.ndarray, bool, np.bool_)):
            array = to_host_array(item)
            item = wrap(from_host(array if array.size or array.dtype == bool else array.astype(np.int64)))
        if isinstance(item, Tensor):
            if item._spec.differentiable:
                raise IndexError(f"tensors used as indices must hold integers or bools, not {item.dtype}")
        elif not (item is None or item is ... or isinstance(item, slice) or hasattr(item, "__index__")):
            raise IndexError(
                f"only integers, slices, ..., None, and integer or bool tensors are valid indices, not {item!r}"
            )
        items.append(item)
    return items


def _apply_basic(input: Tensor, index: Any) -> tuple[Tensor, Indices]:
    """Apply the integers, slices and Nones. Gives the view, and the tensor that indexes each of its dimensions."""
    items = _items(index)
    used = sum(item.ndim if _is_mask(item) else item is not None and item is not ... for item in items)
    if used > input.ndim:
        raise IndexError(f"too many indices for tensor of dimension {input.ndim}")
    if sum(item is ... for item in items) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    spare, dim = input.ndim - used, 0
    indices: Indices = []
    for item in items:
        if item is ...:
            indices += [None] * spare
            dim += spare
        elif item is None or isinstance(item, slice):
            if item is None:
                input = unsqueeze(input, dim)
            elif not (item.start is item.stop is item.step is None):
                input = slice_along(input, dim, item)
            indices.append(None)
            dim += 1
        elif _is_mask(item):
            if item.ndim == 0:
                input, item = unsqueeze(input, dim), unsqueeze(item, 0)
            if item.shape != input.shape[dim : dim + item.ndim]:
                raise IndexError(
                    f"the shape of the mask {list(item.shape)} does not match the shape "
                    f"of the indexed tensor {list(input.shape)} at dimension {dim}"
                )
            indices.append(item)
            dim += item.ndim
        elif isinstance(item, Tensor) and item.ndim:
            indices.append(item)
            dim += 1
        else:
            input = select(input, dim, item)
    while indices and indices[-1] is None:
        indices.pop()
    return input, indices


def without_masks(indices: Sequence[Tensor | None]) -> Indices:
    """Replace each mask by the positions that it selects. Their number depends on data, so this reads the mask."""
    result: Indices = []
    for index in indices:
        if index is not None and _is_mask(index):
            result += [wrap(from_host(np.array(positions))) for positions in np.nonzero(read(index._value()))]
        else:
            result.append(index)
    return result


@composite(at=METHOD)
def __getitem__(self: Tensor, index: Any) -> Tensor:
    if type(index) is int:
        return select(self, 0, index)
    if type(index) is slice and self._spec.shape:
        return slice_along(self, 0, index)
    part, indices = _apply_basic(self, index)
    if indices:
        return _index(part, without_masks(indices))
    return view(self, self.shape) if part is self else part


@composite(at=METHOD)
def __setitem__(self: Tensor, index: Any, value: Any) -> None:
    part, indices = _apply_basic(self, index)
    if isinstance(value, np.generic):
        value = value.item()
    if not isinstance(value, (Tensor, bool, int, float, complex)):
        raise TypeError(f"can't assign a {type(value).__name__} to a tensor; convert it with facade.tensor() first")
    single = not isinstance(value, Tensor) or value.ndim == 0

    if not indices:
        while isinstance(value, Tensor) and value.ndim > part.ndim and value.shape[0] == 1:
            value = select(value, 0, 0)
        _ = fill_(part, value) if single else copy_(part, value)
    elif single and (mask := indices[-1]) is not None and _is_mask(mask) and all(i is None for i in indices[:-1]):
        trailing = part.ndim - len(indices) + 1 - mask.ndim
        write(part, masked_fill(part, mask.bool().reshape(*mask.shape, *[1] * trailing), value))
    else:
        if single:
            value = value.to(part.dtype) if isinstance(value, Tensor) else part.new_full((), value)
        write(part, _index_put(part, without_masks(indices), value, False))


@composite(at=METHOD)
def __iter__(self: Tensor) -> Iterator[Tensor]:
    if self.ndim == 0:
        raise TypeError("iteration over a 0-d tensor")
    if self.requires_grad:
        return iter(self.unbind())
    return (select(self, 0, index) for index in range(self.shape[0]))
