"""Views that reshape, reorder or repeat all of a tensor's elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import jax.numpy as jnp
from jax import lax

from facade.core import kernels
from facade.core.declare import METHOD, TOP, composite, op, tensor_property, view_op
from facade.core.kernels import Array, Dims, DType, Shape, as_shape, wrap_dim, wrap_dims
from facade.core.layouts import Layout, reshaped
from facade.core.tensor import Tensor
from facade.core.views import detached, layout_of, strides_of
from facade.functions.operands import check_tensor
from facade.runtime import dtypes
from facade.runtime.values import Size


def given_sizes(starred: tuple[Any, ...], keyword: Any) -> Shape:
    """Ints that a method takes one by one, as one sequence, or by keyword."""
    if keyword is None and not starred:
        raise TypeError("expected ints or a sequence of them, but got no argument")
    return as_shape(starred if keyword is None else (*starred, keyword))


def check_tensors(name: str, tensors: Any) -> None:
    if not isinstance(tensors, (tuple, list)):
        raise TypeError(f"{name}: expected a tuple or list of Tensors, not {type(tensors).__name__}")
    for tensor in tensors:
        check_tensor(name, tensor)


def broadcasts(shape: Shape, target: Shape) -> bool:
    """Whether a tensor of this shape can be expanded to `target`."""
    return len(shape) <= len(target) and all(n in (1, m) for n, m in zip(shape[::-1], target[::-1], strict=False))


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


@lru_cache(maxsize=1024)
def _can_view(layout: Layout, size: Shape) -> bool:
    return reshaped(layout, _resolved(size, math.prod(layout.shape))) is not None


def _bits_as(array: Array, dtype: DType) -> Array:
    """JAX's `view` builds complex numbers by arithmetic, which would spoil infinities and NaNs."""
    if array.ndim == 0:
        return _bits_as(array[None], dtype)[0]
    *batch, length = array.shape
    if jnp.iscomplexobj(array):
        array = jnp.stack([array.real, array.imag], -1).reshape(*batch, 2 * length)
    if dtype.kind != "c":
        return array.view(dtype)
    parts = array.view(jnp.finfo(dtype).dtype)
    return lax.complex(parts[..., ::2], parts[..., 1::2])


def _retyped(source: Layout, shape: Shape, dtype: dtypes.dtype, old_size: int) -> Layout:
    if old_size == dtype.itemsize:
        return source
    distances = [n * old_size for n in (source.offset, *source.strides[:-1])]
    if not shape or source.strides[-1] != 1 or any(n % dtype.itemsize for n in distances):
        raise RuntimeError(
            f"view: to change the element size from {old_size} to {dtype.itemsize} bytes, the last stride must be 1 "
            f"and the offset and other strides must be whole elements, but got {source}"
        )
    offset, *strides = (n // dtype.itemsize for n in distances)
    return Layout(shape, (*strides, 1), offset)


def _retype_back(input: Array, new: Array, **arguments: Any) -> Array:
    return _bits_as(new, input.dtype)


@view_op(layout=_retyped, put=_retype_back)
def _view_dtype(input: Array, dtype: DType, old_size: int) -> Array:
    if old_size != dtype.itemsize and (input.ndim == 0 or input.shape[-1] * old_size % dtype.itemsize):
        raise RuntimeError(f"the last dimension of {list(input.shape)} does not hold a whole number of {dtype}")
    return _bits_as(input, dtype)


@composite(at=METHOD)
def view(self: Tensor, *sizes: Any, size: Sequence[int] | None = None, dtype: dtypes.dtype | None = None) -> Tensor:
    """The same data in another shape, where one size may be -1. Given a dtype, the same bits as that type."""
    if dtype is not None or (len(sizes) == 1 and isinstance(sizes[0], (dtypes.dtype, type))):
        result = _view_dtype(detached(self), dtypes.as_dtype(dtype or sizes[0]), self.dtype.itemsize)
        layout_of(result)  # Raises if the strides do not allow it.
        return detached(result)
    shape = given_sizes(sizes, size)
    if self._view is not None and not _can_view(strides_of(self), shape):
        raise RuntimeError("view size is not compatible with input tensor's size and stride; use .reshape(...) instead")
    return _view(self, shape)


@composite()
def reshape(input: Tensor, *sizes: Any, shape: Sequence[int] | None = None) -> Tensor:
    """The same elements in another shape: a view if the strides allow one, or else a copy."""
    size = given_sizes(sizes, shape)
    if input._view is None or _can_view(strides_of(input), size):
        return _view(input, size)
    return _reshape_copy(input, size)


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


@composite()
def ravel(input: Tensor) -> Tensor:
    """The elements as a contiguous vector: a view if they are contiguous already, or else a copy."""
    return _view(input, (-1,)) if strides_of(input).is_contiguous() else _reshape_copy(input, (-1,))


@composite()
def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split one dimension into several. One size may be -1."""
    shape, parts = input._spec.shape, as_shape((sizes,))
    dim = wrap_dim(dim, len(shape))
    if not shape or not parts:
        raise RuntimeError(f"unflatten: cannot split a dimension of {list(shape)} into {list(parts)}")
    return _view(input, (*shape[:dim], *_resolved(parts, shape[dim]), *shape[dim + 1 :]))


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
    if more_dims or not (dim is None or type(dim) is int):
        dim = as_shape((dim, *more_dims))
    return _squeeze(input, dim)


def _at_least(ndim: int, tensors: Any) -> Any:
    if len(tensors) == 1 and not isinstance(tensors[0], (tuple, list)):
        tensor = tensors[0]
        check_tensor(f"atleast_{ndim}d", tensor)
        while tensor.ndim < ndim:
            tensor = unsqueeze(tensor, 0 if tensor.ndim < 2 else -1)
        return tensor
    return tuple(_at_least(ndim, (tensor,)) for tensor in (tensors[0] if len(tensors) == 1 else tensors))


@composite(at=TOP)
def atleast_1d(*tensors: Any) -> Any:
    """Each tensor, with a number viewed as a vector."""
    return _at_least(1, tensors)


@composite(at=TOP)
def atleast_2d(*tensors: Any) -> Any:
    """Each tensor, with a number or a vector viewed as a matrix of one row."""
    return _at_least(2, tensors)


@composite(at=TOP)
def atleast_3d(*tensors: Any) -> Any:
    """`atleast_2d`, with each matrix given a last dimension of size 1."""
    return _at_least(3, tensors)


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
    return _permute(input, given_sizes(order, dims))


@composite(aliases=["moveaxis"])
def movedim(input: Tensor, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
    """Move dimensions to new positions. The others keep their order."""
    old, new = as_shape((source,)), as_shape((destination,))
    if len(old) != len(new):
        raise RuntimeError(f"movedim: source {list(old)} and destination {list(new)} must have the same length")
    moved = dict(zip(wrap_dims(new, input.ndim), wrap_dims(old, input.ndim), strict=True))
    others = (axis for axis in range(input.ndim) if axis not in moved.values())
    return _permute(input, tuple(moved[axis] if axis in moved else next(others) for axis in range(input.ndim)))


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


@composite()
def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """Swap two dimensions."""
    return transpose(input, axis0, axis1)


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


@composite()
def adjoint(input: Tensor) -> Tensor:
    """The conjugate transpose of each matrix."""
    return input.mT.conj() if input.dtype.is_complex else input.mT


@tensor_property
def mH(self: Tensor) -> Tensor:
    """The conjugate transpose of each matrix."""
    return adjoint(self)


@tensor_property
def H(self: Tensor) -> Tensor:
    """The conjugate transpose of a matrix."""
    if self.ndim > 2:
        raise RuntimeError(f"H needs a matrix, but this tensor has {self.ndim} dimensions; mH takes a batch")
    return adjoint(self)


def _expanded(source: Layout, shape: Shape, size: Shape) -> Layout:
    added = len(shape) - len(source.shape)
    kept = (stride * (old == new) for old, new, stride in zip(source.shape, shape[added:], source.strides, strict=True))
    return Layout(shape, (*[0] * added, *kept), source.offset)


@view_op(layout=_expanded)
def _expand(input: Array, size: Shape) -> Array:
    added = len(size) - input.ndim
    shape = [input.shape[axis - added] if n == -1 and axis >= added >= 0 else n for axis, n in enumerate(size)]
    if any(size < 0 for size in shape) or not broadcasts(input.shape, tuple(shape)):
        raise RuntimeError(f"a tensor of size {list(input.shape)} cannot be expanded to {list(size)}")
    # The gradient is a sum, which half precision is too coarse for.
    half = input.dtype in (jnp.float16, jnp.bfloat16)
    return jnp.broadcast_to(input.astype(jnp.float32) if half else input, shape).astype(input.dtype)


@composite(at=METHOD)
def expand(self: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    """A view that repeats dimensions of size 1. A size of -1 leaves a dimension as it is."""
    return _expand(self, given_sizes(sizes, size))


@composite(at=METHOD)
def expand_as(self: Tensor, other: Tensor) -> Tensor:
    """`expand`, to the shape of `other`."""
    return _expand(self, other._spec.shape)


@composite()
def broadcast_to(input: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    """A view that repeats dimensions of size 1, as `Tensor.expand` gives."""
    return _expand(input, given_sizes(sizes, size))


@composite(at=TOP)
def broadcast_shapes(*shapes: int | Sequence[int]) -> Size:
    """The shape that tensors of these shapes broadcast to."""
    checked = [as_shape((shape,)) for shape in shapes]
    if any(n < 0 for shape in checked for n in shape):
        raise ValueError(f"broadcast_shapes: sizes cannot be negative, but got {checked}")
    return Size(kernels.broadcast_shapes(*checked))


@composite(at=TOP)
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Views of the tensors, expanded to one shape."""
    check_tensors("broadcast_tensors", tensors)
    shape = kernels.broadcast_shapes(*(tensor._spec.shape for tensor in tensors))
    return tuple(tensor if tensor._spec.shape == shape else _expand(tensor, shape) for tensor in tensors)


@composite(at=METHOD)
def sum_to_size(self: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    """Sum over the dimensions that broadcasting from the given shape would have repeated."""
    shape, own = given_sizes(sizes, size), self._spec.shape
    if not broadcasts(shape, own):
        raise RuntimeError(f"sum_to_size: size {list(shape)} is not expandable to size {list(own)}")
    added = len(own) - len(shape)
    axes = [axis for axis, n in enumerate(own) if axis < added or shape[axis - added] != n]
    return _view(self.sum(axes, keepdim=True), shape) if axes or not shape else self
