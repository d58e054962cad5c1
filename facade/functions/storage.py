"""Operators that treat a tensor's data as flat storage, or change in place which part of it the tensor shows."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, cast

import jax.numpy as jnp
from jax import lax

from facade.core.declare import METHOD, TOP, composite, op, publish, view_op
from facade.core.kernels import Array, Offset, Shape, as_shape
from facade.core.layouts import Layout, contiguous_layout
from facade.core.modes import mode
from facade.core.tensor import Cell, Tensor, wrap
from facade.core.views import layout_of, point_at, strides_of, view_of_cell
from facade.core.writes import change_view, check_writable
from facade.functions.gathering import take_rows
from facade.functions.shapes import given_sizes
from facade.runtime import devices
from facade.runtime.formats import check_memory_format, memory_format


def _as_given(source: Layout, shape: Shape, size: Shape, stride: Shape, storage_offset: int) -> Layout:
    return Layout(shape, stride, storage_offset)


@view_op(layout=_as_given)
def _as_strided(input: Array, size: Shape, stride: Shape, storage_offset: Offset) -> Array:
    if Layout(size, stride, 0).is_contiguous():
        return lax.dynamic_slice_in_dim(input.ravel(), storage_offset, math.prod(size)).reshape(size)
    steps = (lax.broadcasted_iota(jnp.int64, size, axis) * apart for axis, apart in enumerate(stride))
    return take_rows(input.ravel(), sum(steps, storage_offset))


@composite()
def as_strided(input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None) -> Tensor:
    """A view with any sizes and strides. They refer to the whole of the data, which `input` may show only part of."""
    if input.is_conj():
        return as_strided(input.conj(), size, stride, storage_offset).conj()
    offset = layout_of(input).offset if storage_offset is None else operator.index(storage_offset)
    layout, data = Layout(as_shape((size,)), as_shape((stride,)), offset), input._cell.value.spec
    if len(layout.shape) != len(layout.strides) or min((offset, *layout.shape, *layout.strides)) < 0:
        raise RuntimeError(f"as_strided needs a stride for each size, and no negative number, but got {layout}")
    if data.dtype is not input.dtype:
        raise NotImplementedError(f"as_strided cannot be applied to a {input.dtype} view of {data.dtype} data")
    if layout.end() > data.numel:
        raise RuntimeError(f"as_strided: {layout} is out of bounds for storage of {data.numel} elements")
    return view_of_cell(cast(Any, _as_strided).operator, input, (offset,), (layout.shape, layout.strides))


def _in_place(viewer: Callable[..., Tensor], name: str) -> Callable[..., Tensor]:
    @wraps(viewer)
    def change(input: Tensor, *arguments: Any, **keywords: Any) -> Tensor:
        return change_view(input, lambda tensor: viewer(tensor, *arguments, **keywords))

    change.__name__ = change.__qualname__ = f"{name}_"
    change.__doc__ = f"`{name}`, in place. Other tensors that share the data keep their shapes."
    return change


for _name in ("squeeze", "unsqueeze", "t", "transpose", "swapaxes", "swapdims"):
    composite(at=METHOD)(_in_place(getattr(Tensor, _name), _name))
composite()(_in_place(as_strided, "as_strided"))


@op()
def _grown(data: Array, numel: int) -> Array:
    return jnp.pad(data.ravel(), (0, numel - data.size))


def _restride(tensor: Tensor, layout: Layout) -> Tensor:
    """Give the tensor this layout. Data that is too small is copied into more, which older aliases do not share."""
    data = tensor._cell.value
    if layout.end() > data.spec.numel and data.spec.dtype is tensor.dtype and not tensor.is_conj():
        point_at(tensor, _grown(wrap(data), layout.end()))
    return change_view(tensor, lambda source: as_strided(source, *layout))


@composite(at=METHOD)
def resize_(
    self: Tensor, *sizes: Any, size: Sequence[int] | None = None, memory_format: memory_format | None = None
) -> Tensor:
    """Show the data in another shape, of any size. New elements are zero. `memory_format` is only a hint."""
    check_memory_format(memory_format)
    shape = given_sizes(sizes, size)
    if self.requires_grad:
        raise RuntimeError("cannot resize variables that require grad")
    if shape == self._spec.shape:
        return self
    if min(shape, default=0) < 0:
        raise RuntimeError(f"resize_: a tensor cannot have a negative size: {list(shape)}")
    if self._cell.value.spec.numel == 0:
        point_at(self, self.new_full(shape, 0))
        return self
    return _restride(self, contiguous_layout(shape)._replace(offset=layout_of(self).offset))


@composite()
def resize_as_(input: Tensor, the_template: Tensor, *, memory_format: memory_format | None = None) -> Tensor:
    """`resize_`, to the shape of another tensor."""
    return resize_(input, the_template.shape, memory_format=memory_format)


class UntypedStorage:
    """The data that a tensor and its views share. It tells aliases apart, and can be given to `set_`."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell

    def data_ptr(self) -> int:
        """A number that stands for this data while it lives. It is not an address."""
        # The gap keeps the numbers of all its elements apart from those of any other data.
        return id(self._cell) << 32 if self.nbytes() else 0

    def nbytes(self) -> int:
        spec = self._cell.value.spec
        return spec.numel * spec.dtype.itemsize

    size = __len__ = nbytes

    def element_size(self) -> int:
        return 1

    @property
    def device(self) -> devices.device:
        return self._as_tensor().device

    def _as_tensor(self) -> Tensor:
        whole = wrap(self._cell.value)
        whole._cell = self._cell
        return whole


@composite(at=METHOD)
def untyped_storage(self: Tensor) -> UntypedStorage:
    """The data that this tensor shares with its aliases."""
    return UntypedStorage(self._cell)


@composite(at=METHOD)
def data_ptr(self: Tensor) -> int:
    """A number that is equal for tensors that start at the same element of the same data. It is not an address."""
    return untyped_storage(self).data_ptr() + layout_of(self).offset * self.dtype.itemsize if self._spec.numel else 0


@composite(at=METHOD)
def is_set_to(self: Tensor, tensor: Tensor) -> bool:
    """Whether the two tensors show the same elements of the same data in the same way."""
    return self._cell is tensor._cell and layout_of(self) == layout_of(tensor)


@composite(at=METHOD)
def set_(
    self: Tensor,
    source: Tensor | UntypedStorage | None = None,
    storage_offset: int = 0,
    size: Sequence[int] | None = None,
    stride: Sequence[int] | None = None,
) -> Tensor:
    """Make this tensor share the data of `source`, as that shows it or with the given layout. Without one, empty it."""
    if isinstance(source, UntypedStorage):
        source = source._as_tensor().view(-1)
    elif source is None:
        source = self.new_full((0,), 0)
    if source.dtype is not self.dtype:
        raise RuntimeError(f"set_: a tensor of {self.dtype} cannot be set to data of {source.dtype}")
    if mode.taping and (self.requires_grad or source.requires_grad):
        check_writable(self)
        raise NotImplementedError("set_ has no gradient; call it under no_grad(), or detach() the source")
    if size is None:
        if storage_offset or stride is not None:
            raise TypeError("set_ needs a size to go with storage_offset or stride")
        point_at(self, source)
        return self
    shape = as_shape((size,))
    strides = as_shape((stride,)) if stride else contiguous_layout(shape).strides
    point_at(self, as_strided(source, shape, strides, layout_of(source).offset + storage_offset))
    return self


@composite(at=METHOD)
def dim_order(self: Tensor) -> tuple[int, ...]:
    """The dimensions, from the one with the largest stride to the one with the smallest."""
    layout = strides_of(self)
    dims = range(self.ndim)
    return tuple(dims if layout.is_contiguous() else sorted(dims, key=lambda dim: -layout.strides[dim]))


publish(UntypedStorage, "UntypedStorage", TOP)
