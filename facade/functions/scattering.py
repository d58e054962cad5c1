"""Writing or combining values at positions that a tensor gives. A position out of range is an error, never dropped."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import WIDEST_ON_CPU, WIDEST_ON_CUDA
from facade.core.declare import composite, op
from facade.core.kernels import Array, Number, Raw, Scalar, wrap_dim
from facade.core.layouts import contiguous_layout
from facade.core.promotion import COMMON, EXACT
from facade.core.tensor import Tensor
from facade.functions.copying import cast
from facade.functions.gathering import check_index_dtype, check_index_shape, in_range, slice_positions, take_rows
from facade.functions.operands import check_fits, checked, same_dtype

# Half-precision elements that meet are combined in float32.
_ACCUMULATING = checked(COMMON, same_dtype)
_REDUCTIONS = {name: name for name in ("sum", "prod", "mean", "amax", "amin")} | {"max": "amax", "min": "amin"}

# To fill one slice in so many, or fewer, a scatter is quicker than a pass over them all.
_SPARSE = 16


def overwrite(input: Array, subscript: Any, values: Array) -> Array:
    # Declaring the positions unique makes the gradient a plain gather, which is PyTorch's even when they repeat.
    return input.at[subscript].set(values, unique_indices=True)


def accumulate_at(input: Array, subscript: Any, values: Array) -> Array:
    return input.at[subscript].max(values) if input.dtype == bool else input.at[subscript].add(values)


def check_same_dtype(input: Array, source: Array) -> None:
    if source.dtype != input.dtype:
        raise RuntimeError(f"the source and destination dtypes must match, but got {source.dtype} and {input.dtype}")


@jax.custom_jvp
def _product(input: Array, rows: Array, values: Array) -> Array:
    return input.at[rows].multiply(values)


@_product.defjvp
def _product_jvp(primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[Array, Array]:
    """A factor's derivative is the product of the others. Division finds it, once zeros have been set aside."""
    input, rows, values = primals
    factors, changes = (input, values), (tangents[0], tangents[2])

    def total(term: Callable[[Array, Array], Array]) -> Array:
        own, others = map(term, factors, changes)
        return own.at[rows].add(others)

    def nonzero(factor: Array) -> Array:
        return jnp.where(factor == 0, 1, factor)

    zeros = total(lambda factor, change: (factor == 0).astype(jnp.int32))
    relative = total(lambda factor, change: jnp.where(factor == 0, 0, change) / nonzero(factor))
    at_zeros = total(lambda factor, change: jnp.where(factor == 0, change, 0))
    # These two are always zero, but they carry the second derivative where one factor is zero, or two are.
    one_zero = total(lambda factor, change: jnp.where(factor == 0, factor, 0))
    two_zeros = one_zero * at_zeros - total(lambda factor, change: jnp.where(factor == 0, factor, 0) * change)
    cases = jnp.where(zeros == 1, at_zeros + one_zero * relative, jnp.where(zeros == 2, two_zeros, 0))
    return _product(*primals), _product(nonzero(input), rows, nonzero(values)) * jnp.where(zeros == 0, relative, cases)


def _identity(reduce: str, dtype: Any) -> Array:
    """The value that leaves a reduction unchanged."""
    if reduce not in ("amax", "amin") or dtype == jnp.bool_:
        return jnp.asarray(reduce in ("prod", "amin"), dtype)
    if jnp.issubdtype(dtype, jnp.integer):
        return jnp.asarray(jnp.iinfo(dtype).min if reduce == "amax" else jnp.iinfo(dtype).max, dtype)
    return jnp.asarray(-jnp.inf if reduce == "amax" else jnp.inf, dtype)


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _extreme(reduce: str, include_self: bool, input: Array, rows: Array, values: Array) -> Array:
    start = input if include_self else overwrite(input, rows, _identity(reduce, input.dtype))
    return start.at[rows].max(values) if reduce == "amax" else start.at[rows].min(values)


@_extreme.defjvp
def _extreme_jvp(
    reduce: str, include_self: bool, primals: Sequence[Array], tangents: Sequence[Array]
) -> tuple[Array, Array]:
    """Ties share the gradient. As in PyTorch, an input that ties takes a share even when it is not included."""
    input, rows, values = primals
    result = _extreme(reduce, include_self, input, rows, values)
    own, others = (input == result).astype(input.dtype), (values == take_rows(result, rows)).astype(input.dtype)
    change = tangents[0] if include_self else overwrite(tangents[0], rows, jnp.zeros((), input.dtype))
    return result, (own * change).at[rows].add(others * tangents[2]) / own.at[rows].add(others)


def _combine(input: Array, rows: Array, values: Array, reduce: str | None, include_self: bool = True) -> Array:
    """`input`, with each row of `values` reduced into the row that `rows` names, or with None, replacing it."""
    if reduce is None:
        return overwrite(input, rows, values)
    if input.dtype == bool and reduce != "mean":
        reduce = "amin" if reduce in ("prod", "amin") else "amax"
    if reduce in ("amax", "amin"):
        if jnp.iscomplexobj(input):
            raise NotImplementedError(f"{reduce} is not implemented for {input.dtype}")
        return _extreme(reduce, include_self, input, rows, values)
    start = input if include_self else overwrite(input, rows, _identity(reduce, input.dtype))
    if reduce == "prod":
        return _product(start, rows, values)
    if reduce == "sum":
        return start.at[rows].add(values)
    if input.dtype == bool:
        raise NotImplementedError("mean is not implemented for bool")
    counts = jnp.maximum(jnp.full(input.shape[:1], include_self, jnp.int32).at[rows].add(1), 1)
    counts, total = counts.reshape(-1, *[1] * (input.ndim - 1)), start.at[rows].add(values)
    if jnp.issubdtype(input.dtype, jnp.integer):
        return (total // counts).astype(input.dtype)
    return total / counts.astype(input.dtype)


def _scatter_with(
    input: Array, dim: int, index: Array, src: Array, reduce: str | None, include_self: bool = True
) -> Array:
    dim = wrap_dim(dim, input.ndim)
    check_same_dtype(input, src)
    if index.size == 0:
        return input
    check_index_dtype(index.dtype)
    target, index, src = jnp.atleast_1d(input, index, src)
    check_index_shape(index, target, "the input", dim)
    check_index_shape(index, src, "src", None)
    index = in_range(index, target.shape[dim], dim, error=RuntimeError)
    positions = sum(
        stride * (index if axis == dim else lax.broadcasted_iota(jnp.int64, index.shape, axis))
        for axis, stride in enumerate(contiguous_layout(target.shape).strides)
    )
    values = lax.slice(src, [0] * src.ndim, index.shape)
    return _combine(target.ravel(), jnp.ravel(positions), values.ravel(), reduce, include_self).reshape(input.shape)


@op(linear=True)
def _scatter(input: Array, dim: int, index: Raw, src: Array) -> Array:
    return _scatter_with(input, dim, index, src, None)


@op(linear=True, node="ScatterBackward1")
def _scatter_value(input: Array, dim: int, index: Raw, value: Scalar) -> Array:
    return _scatter_with(input, dim, index, jnp.broadcast_to(cast(value, input.dtype), index.shape), None)


@op(promote=_ACCUMULATING, linear=True, autocast=WIDEST_ON_CUDA, inplace=True)
def scatter_add(input: Array, dim: int, index: Raw, src: Array) -> Array:
    """Like `scatter`, but add the elements of `src`."""
    return _scatter_with(input, dim, index, src, "sum")


@op(promote=_ACCUMULATING, inplace=True)
def scatter_reduce(input: Array, dim: int, index: Raw, src: Array, reduce: str, *, include_self: bool = True) -> Array:
    """Like `scatter`, but reduce the elements that meet, by "sum", "prod", "mean", "amax" or "amin"."""
    if reduce not in _REDUCTIONS:
        raise RuntimeError(f"reduce must be sum, prod, mean, amax or amin, not {reduce!r}")
    return _scatter_with(input, dim, index, src, _REDUCTIONS[reduce], include_self)


@composite(inplace=True, out=True)
def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor | Number | None = None,
    *,
    value: Number | None = None,
    reduce: str | None = None,
) -> Tensor:
    """Put each element of `src`, or one value, in its own place but at the position along `dim` that `index` gives.

    With `reduce`, "add" or "multiply" it into what is there.
    """
    if (src is None) == (value is None):
        raise TypeError("scatter needs either src or value")
    source: Any = value if src is None else src
    check_fits("scatter", source, input.dtype)
    if reduce is None:
        return (_scatter if isinstance(src, Tensor) else _scatter_value)(input, dim, index, source)
    if reduce not in ("add", "multiply"):
        raise RuntimeError(f"scatter: reduce must be add or multiply, not {reduce!r}")
    if not isinstance(src, Tensor):
        source = input.new_full(index.shape, source)
    return scatter_reduce(input, dim, index, source, "sum" if reduce == "add" else "prod")


def _combine_slices(
    input: Array, dim: int, index: Array, source: Array, reduce: str | None, include_self: bool = True
) -> Array:
    dim = wrap_dim(dim, input.ndim)
    check_index_dtype(index.dtype, allow_int32=reduce is not None)
    check_same_dtype(input, source)
    rows = slice_positions(input, dim, index)
    target, values = jnp.atleast_1d(input, source)
    expected = (*target.shape[:dim], rows.size, *target.shape[dim + 1 :])
    if values.shape != expected:
        miscounted = values.ndim != target.ndim or values.shape[dim] != rows.size
        error = IndexError if miscounted and reduce is None else RuntimeError
        raise error(f"for {rows.size} indices the source must have shape {list(expected)}, not {list(source.shape)}")
    if dim and include_self and reduce in (None, "sum"):  # With no transposition, a large input can stay where it is.
        return (accumulate_at if reduce else overwrite)(target, (*[slice(None)] * dim, rows), values)
    combined = _combine(jnp.moveaxis(target, dim, 0), rows, jnp.moveaxis(values, dim, 0), reduce, include_self)
    return jnp.moveaxis(combined, 0, dim).reshape(input.shape)


@op(promote=checked(EXACT, same_dtype), linear=True, autocast=WIDEST_ON_CPU, inplace=True)
def index_copy(input: Array, dim: int, index: Raw, source: Array) -> Array:
    """Put the slices of `source` at the given positions along `dim`."""
    return _combine_slices(input, dim, index, source, None)


@op(linear=True, inplace=True)
def index_add(input: Array, dim: int, index: Raw, source: Array, *, alpha: Scalar = 1) -> Array:
    """Add `alpha` times the slices of `source` at the given positions along `dim`."""
    return _combine_slices(input, dim, index, source * cast(alpha, source.dtype), "sum")


@op(inplace=True)
def index_reduce(input: Array, dim: int, index: Raw, source: Array, reduce: str, *, include_self: bool = True) -> Array:
    """Reduce the slices of `source` into the given positions along `dim`, by "prod", "mean", "amax" or "amin"."""
    if reduce not in ("prod", "mean", "amax", "amin"):
        raise RuntimeError(f"reduce must be prod, mean, amax or amin, not {reduce!r}")
    return _combine_slices(input, dim, index, source, reduce, include_self)


@op(linear=True)
def _index_fill(input: Array, dim: int, index: Raw, value: Scalar, by_scattering: bool) -> Array:
    dim = wrap_dim(dim, input.ndim)
    check_index_dtype(index.dtype, allow_int32=False, error=IndexError)
    if index.ndim > 1:
        raise RuntimeError(f"the index must be a vector, but it has {index.ndim} dimensions")
    if jnp.iscomplexobj(value) and not jnp.iscomplexobj(input):
        raise RuntimeError(f"a complex value cannot be stored as {input.dtype}")
    target = jnp.atleast_1d(input)
    positions = slice_positions(input, dim, index, negative=True)
    if by_scattering:
        return overwrite(target, (*[slice(None)] * dim, positions), cast(value, input.dtype)).reshape(input.shape)
    chosen = jnp.zeros(target.shape[dim], bool).at[positions].set(True)
    mask = lax.broadcast_in_dim(chosen, target.shape, [dim])
    return jnp.where(mask, cast(value, input.dtype), target).reshape(input.shape)


@composite(inplace=True)
def index_fill(input: Tensor, dim: int, index: Tensor, value: Tensor | Number) -> Tensor:
    """Fill the slices at the given positions along `dim` with `value`."""
    check_fits("index_fill", value, input.dtype)
    is_sparse = input.ndim > 0 and _SPARSE * index.numel() <= input.size(dim)
    # A scatter would give a tensor's gradient twice for a position that repeats.
    return _index_fill(input, dim, index, value, is_sparse and not isinstance(value, Tensor))


@op(linear=True, inplace=True, out=False)
def put(input: Array, index: Raw, source: Array, accumulate: bool = False) -> Array:
    """Put, or add, the elements of `source` at the given positions of the flattened tensor."""
    check_index_dtype(index.dtype, allow_int32=False)
    check_same_dtype(input, source)
    if index.size != source.size:
        raise IndexError(f"the index has {index.size} elements, but the source has {source.size}")
    positions = in_range(index.ravel(), input.size, 0, negative=True)
    return (accumulate_at if accumulate else overwrite)(input.ravel(), positions, source.ravel()).reshape(input.shape)
