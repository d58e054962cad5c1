"""Views that reshape, reorder or repeat all of a tensor's elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp

from facade.core.declare import METHOD, TOP, composite, op, tensor_property, view_op
from facade.core.kernels import Array, Dims, Shape, as_shape, wrap_dim, wrap_dims
from facade.core.layouts import Layout, reshaped
from facade.core.tensor import Tensor
from facade.core.views import layout_of


def _same_order(source: Layout, shape: Shape, **arguments: Any) -> Layout:
    layout = reshaped(source, shape)
    assert layout is not None
    return layout


def _reshape_back(input: Array, new: Array, **arguments: Any) -> Array:
    return new.reshape(input.shape)


def _resolved(size: Shape, numel: int) -> Shape:
    """Replace a -1 with the size that gives `numel` elements."""
    known = math.prod(n for n in size if n != -1)
    if size.count(-1) > 1 or any(n < -1 for n in size):
        raise RuntimeError(f"shape {list(size)} is invalid: one size can be -1, and the others cannot be negative")
    if (known == 0 or numel % known) if -1 in size else known != numel:
        raise RuntimeError(f"shape '{list(size)}' is invalid for input of size {numel}")
    return tuple(numel // known if n == -1 else n for n in size)


@view_op(layout=_same_order, put=_reshape_back)
def _view(input: Array, size: Shape) -> Array:
    return input.reshape(_resolved(size, input.size))


@op(linear=True, node="UnsafeViewBackward0")
def _reshape_copy(input: Array, size: Shape) -> Array:
    return input.reshape(_resolved(size, input.size))


def _can_view(input: Tensor, size: Shape) -> bool:
    return input._view is None or reshaped(layout_of(input), _resolved(size, input._spec.numel)) is not None


@composite(at=METHOD)
def view(self: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    """The same data in another shape. One size may be -1."""
    shape = as_shape(sizes if size is None else (*sizes, size))
    if not _can_view(self, shape):
        raise RuntimeError("view size is not compatible with input tensor's size and stride; use .reshape(...) instead")
    return _view(self, shape)


@composite()
def reshape(input: Tensor, *sizes: Any, shape: Sequence[int] | None = None) -> Tensor:
    """The same elements in another shape: a view if the strides allow one, or else a copy."""
    size = as_shape(sizes if shape is None else (*sizes, shape))
    return _view(input, size) if _can_view(input, size) else _reshape_copy(input, size)


@composite(at=METHOD)
def view_as(self: Tensor, other: Tensor) -> Tensor:
    """`view`, to the shape of `other`."""
    return view(self, other.shape)


@composite(at=METHOD)
def reshape_as(self: Tensor, other: Tensor) -> Tensor:
    """`reshape`, to the shape of `other`."""
    return reshape(self, other.shape)


@composite()
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge a run of dimensions into one."""
    shape = input._spec.shape
    start, end = wrap_dim(start_dim, len(shape)), wrap_dim(end_dim, len(shape)) + 1
    if start >= end:
        raise RuntimeError("flatten: start_dim cannot come after end_dim")
    if shape and end - start == 1:
        return input
    return reshape(input, (*shape[:start], math.prod(shape[start:end]), *shape[end:]))


@view_op(layout=_same_order, put=_reshape_back)
def unsqueeze(input: Array, dim: int) -> Array:
    """Insert a dimension of size 1."""
    return jnp.expand_dims(input, wrap_dim(dim, input.ndim + 1))


@view_op(layout=_same_order, put=_reshape_back)
def _squeeze(input: Array, dim: Dims) -> Array:
    axes = () if dim == () else wrap_dims(dim, input.ndim)
    return input.squeeze([axis for axis in axes if input.shape[axis] == 1])


@composite()
def squeeze(input: Tensor, dim: Dims = None, *more_dims: int) -> Tensor:
    """Remove the dimensions of size 1, or those among `dim`."""
    return _squeeze(input, (dim, *more_dims) if more_dims else dim)


def _permuted(source: Layout, shape: Shape, dims: Sequence[int]) -> Layout:
    return Layout(shape, tuple(source.strides[dim] for dim in dims), source.offset)


def _permute_back(input: Array, new: Array, dims: Sequence[int]) -> Array:
    return jnp.moveaxis(new, range(new.ndim), dims)


@view_op(layout=_permuted, put=_permute_back)
def _permute(input: Array, dims: Sequence[int]) -> Array:
    if len(dims) != input.ndim:
        raise RuntimeError(f"got {len(dims)} dimensions for a tensor that has {input.ndim}")
    return input.transpose(wrap_dims(dims, input.ndim))


@composite()
def permute(input: Tensor, *order: Any, dims: Sequence[int] | None = None) -> Tensor:
    """Reorder the dimensions."""
    return _permute(input, as_shape(order if dims is None else (*order, dims)))


def _swapped_order(ndim: int, dim0: int, dim1: int) -> list[int]:
    first, second = wrap_dim(dim0, ndim), wrap_dim(dim1, ndim)
    return [{first: second, second: first}.get(axis, axis) for axis in range(ndim)]


def _swapped(source: Layout, shape: Shape, dim0: int = 0, dim1: int = -1) -> Layout:
    return _permuted(source, shape, _swapped_order(len(shape), dim0, dim1))


def _swap_back(input: Array, new: Array, dim0: int = 0, dim1: int = -1) -> Array:
    return new.transpose(_swapped_order(new.ndim, dim0, dim1))


@view_op(layout=_swapped, put=_swap_back, aliases=["swapdims"])
def transpose(input: Array, dim0: int, dim1: int) -> Array:
    """Swap two dimensions."""
    return input.transpose(_swapped_order(input.ndim, dim0, dim1))


@view_op(layout=_swapped, put=_swap_back)
def t(input: Array) -> Array:
    """Transpose a matrix. A vector or a number stays as it is."""
    if input.ndim > 2:
        raise RuntimeError(f"expects a tensor with at most 2 dimensions, but it has {input.ndim}")
    return input.T


@tensor_property
def T(self: Tensor) -> Tensor:
    """A view with the dimensions reversed."""
    return _permute(self, tuple(reversed(range(self.ndim))))


@tensor_property
def mT(self: Tensor) -> Tensor:
    """A view with the last two dimensions swapped."""
    if self.ndim == 1:
        raise RuntimeError("mT needs a matrix or a batch of matrices, but this tensor has 1 dimension")
    return transpose(self, -2, -1) if self.ndim else view(self, ())


def _expanded(source: Layout, shape: Shape, size: Shape) -> Layout:
    added = len(shape) - len(source.shape)
    kept = (stride * (old == new) for old, new, stride in zip(source.shape, shape[added:], source.strides, strict=True))
    return Layout(shape, (*[0] * added, *kept), source.offset)


@view_op(layout=_expanded, name="broadcast_to", node="ExpandBackward0", at=TOP | METHOD)
def _expand(input: Array, size: Shape) -> Array:
    """A view that repeats dimensions of size 1. A size of -1 leaves a dimension as it is."""
    added = len(size) - input.ndim
    shape = [input.shape[axis - added] if n == -1 and axis >= added >= 0 else n for axis, n in enumerate(size)]
    if (
        added < 0
        or min(shape, default=0) < 0
        or any(old not in (1, n) for old, n in zip(input.shape, shape[added:], strict=True))
    ):
        raise RuntimeError(f"a tensor of size {list(input.shape)} cannot be expanded to {list(size)}")
    # The gradient is a sum, which half precision is too coarse for.
    half = input.dtype in (jnp.float16, jnp.bfloat16)
    return jnp.broadcast_to(input.astype(jnp.float32) if half else input, shape).astype(input.dtype)


@composite(at=METHOD)
def expand(self: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    """A view that repeats dimensions of size 1. A size of -1 leaves a dimension as it is."""
    return _expand(self, as_shape(sizes if size is None else (*sizes, size)))


@composite(at=METHOD)
def expand_as(self: Tensor, other: Tensor) -> Tensor:
    """`expand`, to the shape of `other`."""
    return _expand(self, other.shape)
