"""Views of part of a dimension. Positions are inputs of the program, so `x[i]` never recompiles."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, pairwise
from typing import Any, cast

import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core.declare import METHOD, TOP, composite, op, view_op
from facade.core.elements import is_at_hand, known_index, pick
from facade.core.kernels import Array, Offset, Raw, Shape, require_in_range, wrap_dim
from facade.core.layouts import Layout
from facade.core.modes import mode
from facade.core.tensor import Tensor, wrap
from facade.core.views import LARGE_VIEW, Step, View, ViewOperator, apply_view, as_view, step_of
from facade.functions.blocks import BLOCK, Subscript, block_of, subscript_of_block
from facade.functions.parts import MAX_PARTS, in_groups
from facade.runtime import dtypes
from facade.runtime.pending import current
from facade.runtime.recording import read


def _take(input: Array, start: Array, length: int, dim: int) -> Array:
    return lax.dynamic_slice_in_dim(input, start, length, dim, allow_negative_indices=False)


def _replace(input: Array, new: Array, start: Array, dim: int) -> Array:
    return lax.dynamic_update_slice_in_dim(input, new, start, dim, allow_negative_indices=False)


def _selected(source: Layout, shape: Shape, dim: int, index: Any) -> Layout:
    offset = source.offset + index % source.shape[dim] * source.strides[dim]
    return Layout(shape, source.strides[:dim] + source.strides[dim + 1 :], offset)


def _put_selected(input: Array, new: Array, dim: int, index: Array) -> Array:
    return _replace(input, jnp.expand_dims(new, dim), index, dim)


@view_op(layout=_selected, put=_put_selected)
def _select(input: Array, dim: int, index: Offset) -> Array:
    return _take(input, index, 1, dim).squeeze(dim)


def _selected_at(source: Layout, shape: Shape, indices: Sequence[int]) -> Layout:
    offset = source.offset + sum(map(operator.mul, indices, source.strides))
    return Layout(shape, source.strides[len(indices) :], offset)


def _corner(input: Array, indices: Sequence[Array]) -> list[Any]:
    return [*indices, *[np.int64(0)] * (input.ndim - len(indices))]


def put_selected_at(input: Array, new: Array, indices: Sequence[Array]) -> Array:
    new = new.reshape((1,) * len(indices) + new.shape)
    return lax.dynamic_update_slice(input, new, _corner(input, indices), allow_negative_indices=False)


def selected_at(input: Array, indices: Sequence[Array]) -> Array:
    rest = input.shape[len(indices) :]
    sizes = (1,) * len(indices) + rest
    return lax.dynamic_slice(input, _corner(input, indices), sizes, allow_negative_indices=False).reshape(rest)


@view_op(layout=_selected_at, put=put_selected_at, node="SelectBackward0")
def _select_at(input: Array, indices: Sequence[Offset]) -> Array:
    return selected_at(input, indices)


def _position(index: Array, size: int, dim: int) -> Array:
    require_in_range(index, -size, size, f"index {{}} is out of bounds for dimension {dim} with size {size}")
    return index.astype(jnp.int64) % size


def _put_selected_by(input: Array, new: Array, dim: int, index: Array) -> Array:
    return _put_selected(input, new, dim, _position(index, input.shape[dim], dim))


@view_op(layout=_selected, put=_put_selected_by, node="SelectBackward0")
def _select_by(input: Array, dim: int, index: Raw) -> Array:
    return _take(input, _position(index, input.shape[dim], dim), 1, dim).squeeze(dim)


@composite()
def select(input: Tensor, dim: int, index: int | Tensor) -> Tensor:
    """The slice at `index` along `dim`, without that dimension."""
    shape = input._spec.shape
    if not shape:
        raise IndexError("a 0-dim tensor cannot be indexed; use item() to get its number")
    dim = wrap_dim(dim, len(shape))
    if isinstance(index, Tensor) and shape[dim] and index.ndim == 0 and not index._spec.differentiable:
        if (position := known_position(index)) is not None:
            index = position
        elif index._value().recorder is not None or current.recorder.symbolic:  # A read would split the step.
            return _select_by(input, dim, wrap(index._value()))
    return select_along(input, dim, operator.index(index), shape[dim])


def known_position(index: Tensor) -> int | None:
    """The number in a 0-dim index that was picked out of a tensor in main memory. This never splits a pass."""
    whole, spec, step = index._cell.value, index._spec, step_of(index)
    if spec.shape or spec.dtype not in (dtypes.int64, dtypes.int32):
        return None
    if (number := known_index(index)) is not None or not is_at_hand(whole):
        return number
    subscripts: list[Any] = [*map(_subscript_of, step.since(None))] if step else []
    return None if None in subscripts else int(reduce(operator.getitem, subscripts, read(whole)))


def _subscript_of(step: Step) -> Subscript | None:
    """NumPy's form of a step that selects or slices."""
    if step.operator is BLOCK:
        return subscript_of_block(step)
    if step.operator is SELECT_AT:
        return step.offsets
    if step.operator is SELECT:
        return (slice(None),) * step.static[0] + step.offsets
    if step.operator is _SLICE:
        (dim, length, stride), (start,) = step.static, step.offsets
        return (slice(None),) * dim + (slice(start, start + length * stride, stride),)
    return None


def as_a_block(input: Tensor, dim: int, items: Subscript) -> Tensor | None:
    """If `input` is a large part of its base: these items of it from `dim` on, taken straight from the base."""
    view: Any = input._view
    if type(view) is not View or view.value.spec.numel < LARGE_VIEW or input._requires_grad:
        return None
    base = view.live_base(input)
    if base is None or base._requires_grad or (mode.taping and not view.taped):
        return None
    first = _subscript_of(view.step) if view.step.previous is step_of(base) else None
    return None if first is None else block_of(base, first, (slice(None),) * dim + items)


def select_along(input: Tensor, dim: int, index: int, size: int) -> Tensor:
    """`select`, for a dimension that is known to exist and to have this size."""
    if not -size <= index < size:
        raise IndexError(f"index {index} is out of bounds for dimension {dim} with size {size}")
    if len(input._spec.shape) == 1:
        return pick(SELECT, input, (index % size,), (0,))
    if input._view is not None and (block := as_a_block(input, dim, (index,))) is not None:
        return block
    return apply_view(SELECT, (input, index % size), (dim,))


def _sliced(source: Layout, shape: Shape, dim: int, start: int, length: int, step: int) -> Layout:
    strides = (*source.strides[:dim], source.strides[dim] * step, *source.strides[dim + 1 :])
    return Layout(shape, strides, source.offset + start * source.strides[dim])


def _span(length: int, step: int) -> int:
    return max((length - 1) * step + 1, 0)


def _put_sliced(input: Array, new: Array, dim: int, start: Array, length: int, step: int) -> Array:
    if step != 1:
        every_step = (*[slice(None)] * dim, slice(None, None, step))
        new = _take(input, start, _span(length, step), dim).at[every_step].set(new)
    return _replace(input, new, start, dim)


@view_op(layout=_sliced, put=_put_sliced)
def _slice(input: Array, dim: int, start: Offset, length: int, step: int) -> Array:
    span = _take(input, start, _span(length, step), dim)
    return span if step == 1 else lax.slice_in_dim(span, None, None, step, dim)


SELECT: ViewOperator = cast(Any, _select).operator
SELECT_AT: ViewOperator = cast(Any, _select_at).operator
_SLICE: ViewOperator = cast(Any, _slice).operator


def slice_along(input: Tensor, dim: int, part: slice) -> Tensor:
    start, stop, step = part.indices(input._spec.shape[dim])
    if step < 0:
        raise ValueError("a slice's step must be greater than zero; flip() reverses a dimension")
    if input._view is not None and (block := as_a_block(input, dim, (slice(start, stop, step),))) is not None:
        return block
    return apply_view(_SLICE, (input, start), (dim, len(range(start, stop, step)), step))


def _axis_to_cut(input: Tensor, dim: int, name: str) -> tuple[int, int]:
    if input.ndim == 0:
        raise RuntimeError(f"{name} cannot be applied to a 0-dim tensor")
    dim = wrap_dim(dim, input.ndim)
    return dim, input._spec.shape[dim]


@composite()
def narrow(input: Tensor, dim: int, start: int | Tensor, length: int) -> Tensor:
    """A view of `length` slices along `dim`, from `start`."""
    dim, size = _axis_to_cut(input, dim, "narrow")
    if isinstance(start, Tensor) and (start.ndim or start._spec.differentiable or start.dtype is dtypes.bool):
        raise RuntimeError(f"narrow: start must be an int or a 0-dim integer tensor, not {start._spec}")
    first, length = operator.index(start), operator.index(length)
    if not -size <= first <= size:
        raise IndexError(f"narrow: start {first} is out of range for a dimension of size {size}")
    first += size * (first < 0)
    if length < 0 or first + length > size:
        raise RuntimeError(f"narrow: start ({first}) + length ({length}) is outside the dimension's size ({size})")
    return slice_along(input, dim, slice(first, first + length))


# One node for all the pieces makes the gradient one concatenation, in place of a full-size sum for each piece.
@op(linear=True)
def _split(input: Array, sizes: Shape, dim: int) -> tuple[Array, ...]:
    return tuple(lax.split(input, sizes, dim))


@op(linear=True)
def _unbind(input: Array, dim: int) -> tuple[Array, ...]:
    return tuple(jnp.unstack(input, axis=dim))


def _pieces(input: Tensor, sizes: Sequence[int], dim: int) -> Sequence[Tensor]:
    if len(sizes) <= MAX_PARTS:
        return _split(input, tuple(sizes), dim) if sizes else ()
    groups = in_groups(sizes)
    blocks = _pieces(input, [*map(sum, groups)], dim)
    return [piece for block, group in zip(blocks, groups, strict=True) for piece in _split(block, group, dim)]


def _slices(input: Tensor, dim: int) -> Sequence[Tensor]:
    if input.shape[dim] <= MAX_PARTS:
        return _unbind(input, dim)
    blocks = _pieces(input, [*map(len, in_groups(range(input.shape[dim])))], dim)
    return [piece for block in blocks for piece in _unbind(block, dim)]


@composite(aliases=["unsafe_split_with_sizes"])
def split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Views of consecutive pieces with the given sizes."""
    dim, size = _axis_to_cut(input, dim, "split")
    sizes = tuple(map(operator.index, split_sizes))
    if sum(sizes) != size or min(sizes, default=0) < 0:
        raise RuntimeError(f"split: the sizes must not be negative and must add up to {size}, but got {list(sizes)}")
    pieces = zip(_pieces(input, sizes, dim), accumulate(sizes, initial=0), sizes, strict=False)
    return tuple(as_view(piece, input, _SLICE, (start,), (dim, length, 1)) for piece, start, length in pieces)


@composite(at=TOP)
def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Views of consecutive pieces, of one size (the last may be smaller) or of the given sizes."""
    if isinstance(split_size_or_sections, Sequence):
        return split_with_sizes(tensor, split_size_or_sections, dim)
    each, size = operator.index(split_size_or_sections), _axis_to_cut(tensor, dim, "split")[1]
    if each < 0 or (each == 0 and size):
        raise RuntimeError(f"split: the size of a piece must be positive, but got {each}")
    return split_with_sizes(tensor, [min(each, size - start) for start in range(0, size, each or 1)] or [0], dim)


@composite(name="split", at=METHOD)
def _split_method(self: Tensor, split_size: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Views of consecutive pieces, of one size (the last may be smaller) or of the given sizes."""
    return split(self, split_size, dim)


@composite()
def unsafe_split(input: Tensor, split_size: int, dim: int = 0) -> tuple[Tensor, ...]:
    """The same as `split`, whose pieces are always safe to write to."""
    return split(input, split_size, dim)


@composite(aliases=["unsafe_chunk"])
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Views of at most `chunks` pieces of equal size. The last may be smaller."""
    size = _axis_to_cut(input, dim, "chunk")[1]
    if chunks <= 0:
        raise RuntimeError(f"chunk: the number of chunks must be positive, but got {chunks}")
    return split(input, -(-size // chunks) if size else [0] * chunks, dim)


@composite()
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """Views of all the slices along `dim`."""
    if input.ndim == 0:
        raise IndexError("unbind cannot be applied to a 0-dim tensor")
    dim = wrap_dim(dim, input.ndim)
    if not input.requires_grad or not input.shape[dim]:
        return tuple(_select(input, dim, index) for index in range(input.shape[dim]))
    return tuple(as_view(piece, input, SELECT, (index,), (dim,)) for index, piece in enumerate(_slices(input, dim)))


Cuts = Tensor | int | Sequence[int] | None


@composite()
def tensor_split(
    input: Tensor,
    tensor_indices_or_sections: Cuts = None,
    dim: int = 0,
    *,
    sections: int | None = None,
    indices: Sequence[int] | None = None,
) -> tuple[Tensor, ...]:
    """Views of a number of pieces whose sizes differ by at most 1, or of the pieces between the given indices."""
    dim, size = _axis_to_cut(input, dim, "tensor_split")
    cuts = _one_of(tensor_indices_or_sections, sections, indices)
    if isinstance(cuts, Tensor):
        if cuts.dtype is not dtypes.int64 or cuts.ndim > 1:
            raise RuntimeError(f"tensor_split: expected an int64 number or vector, but got {cuts._spec}")
        cuts = cuts.tolist()
    if isinstance(cuts, Sequence):
        return tuple(slice_along(input, dim, slice(start, stop)) for start, stop in pairwise([None, *cuts, None]))
    if operator.index(cuts) <= 0:
        raise RuntimeError(f"tensor_split: the number of sections must be larger than 0, but got {cuts}")
    each, larger = divmod(size, cuts)
    return split_with_sizes(input, [each + (piece < larger) for piece in range(cuts)], dim)


def _one_of(*spellings: Cuts) -> Any:
    given = [cuts for cuts in spellings if cuts is not None]
    if len(given) != 1:
        raise TypeError("expected either a number of sections or a sequence of indices")
    return given[0]


def _split_evenly(name: str, input: Tensor, least_ndim: int, dim: int, cuts: Any) -> tuple[Tensor, ...]:
    if input.ndim < least_ndim:
        raise RuntimeError(f"{name} needs a tensor with at least {least_ndim} dimensions, but it has {input.ndim}")
    if not isinstance(cuts, Sequence) and (operator.index(cuts) == 0 or input.shape[dim] % cuts):
        raise RuntimeError(f"{name}: dimension {dim} has size {input.shape[dim]}, which is not divisible by {cuts}")
    return tensor_split(input, cuts, dim)


@composite()
def hsplit(input: Tensor, sections: Cuts = None, *, indices: Sequence[int] | None = None) -> tuple[Tensor, ...]:
    """`tensor_split` between columns. A number of sections must divide the size."""
    return _split_evenly("hsplit", input, 1, 1 if input.ndim > 1 else 0, _one_of(sections, indices))


@composite()
def vsplit(input: Tensor, sections: Cuts = None, *, indices: Sequence[int] | None = None) -> tuple[Tensor, ...]:
    """`tensor_split` between rows. A number of sections must divide the size."""
    return _split_evenly("vsplit", input, 2, 0, _one_of(sections, indices))


@composite()
def dsplit(input: Tensor, sections: Cuts = None, *, indices: Sequence[int] | None = None) -> tuple[Tensor, ...]:
    """`tensor_split` along the third dimension. A number of sections must divide the size."""
    return _split_evenly("dsplit", input, 3, 2, _one_of(sections, indices))


def _unfolded(source: Layout, shape: Shape, dim: int, size: int, step: int) -> Layout:
    strides = source.strides
    if not strides:
        return Layout(shape, (1,), source.offset)
    return Layout(shape, (*strides[:dim], strides[dim] * step, *strides[dim + 1 :], strides[dim]), source.offset)


@view_op(layout=_unfolded)
def _unfold(input: Array, dim: int, size: int, step: int) -> Array:
    length = input.shape[dim] if input.ndim else 1
    if not 0 <= size <= length or step <= 0:
        raise RuntimeError(f"size must be from 0 to {length} and step must be positive, but they are {size} and {step}")
    if input.ndim == 0:
        return jnp.broadcast_to(input, (size,))
    count = (length - size) // step + 1
    if step == size or size == 0:
        windows = lax.slice_in_dim(input, 0, count * size, axis=dim)
        windows = windows.reshape(*input.shape[:dim], count, size, *input.shape[dim + 1 :])
    else:
        windows = jnp.take(input, jnp.arange(count)[:, None] * step + jnp.arange(size), dim, mode="clip")
    return jnp.moveaxis(windows, dim + 1, -1)


@composite(at=METHOD)
def unfold(self: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """A view of the windows of `size` elements that start every `step` along a dimension. They form the last one."""
    return _unfold(self, wrap_dim(dimension, self.ndim), operator.index(size), operator.index(step))
