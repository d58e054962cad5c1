"""JAX's primitives in NumPy. A rule takes an equation and returns the function that evaluates it.

No function may change its arguments. One with several results returns a list.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from jax import lax

from facade.runtime import cipher, devices, xla
from facade.runtime.host_windows import convolution, padded, pool

Function = Callable[..., Any]
Rule = Callable[[Any], Function]


class Unsupported(Exception):
    """The equation has no faithful NumPy form. A rule raises it, or in rare cases the function that it gave."""


def _direct(function: Function) -> Rule:
    return lambda equation: function


_STEPS_PER_UNIT = 256
_ERF_SETTLES_AT = 11


@cache
def _error_table(name: str) -> tuple[Any, Any]:
    """The values and slopes of erf or erfc, on a grid."""
    grid = np.arange(-_ERF_SETTLES_AT * _STEPS_PER_UNIT, _ERF_SETTLES_AT * _STEPS_PER_UNIT + 1) / _STEPS_PER_UNIT
    slopes = np.exp(-grid * grid) * ((2 if name == "erf" else -2) / math.sqrt(math.pi))
    return np.fromiter(map(getattr(math, name), grid.tolist()), float), slopes


def _error_function(equation: Any) -> Function:
    """NumPy has none, and SciPy is slow to import. For float32, a short series from a grid point is enough."""
    name, result = equation.primitive.name, _result(equation)
    if result.dtype != np.float32 or result.size <= 256:
        each = np.frompyfunc(getattr(math, name), 1, 1)
        return lambda x: np.asarray(each(x), x.dtype)
    values, slopes = _error_table(name)

    def function(x: Any) -> Any:
        x = np.clip(x, -_ERF_SETTLES_AT, _ERF_SETTLES_AT)
        steps = np.rint(x * _STEPS_PER_UNIT)
        near, index = steps / _STEPS_PER_UNIT, steps.astype(np.intp) + _ERF_SETTLES_AT * _STEPS_PER_UNIT
        gap = x - near
        series = gap * (1 - gap * (near - gap * (near * near * (2 / 3) - 1 / 3)))
        return (values.take(index, mode="clip") + slopes.take(index, mode="clip") * series).astype(np.float32)

    return function


_CHUNK = 4096


@cache
def _erf_inv_program(dtype: np.dtype[Any]) -> Function:
    return xla.compile_for(devices.commitment("cpu"), lax.erf_inv, [jax.ShapeDtypeStruct((_CHUNK,), dtype)])


def _erf_inv(equation: Any) -> Function:
    """Normal draws use it, and a seed must give the same bits in every tier. So one XLA program serves every shape."""

    def function(x: Any) -> Any:
        if not devices.xla_is_usable():
            raise Unsupported
        chunks = np.zeros((-(-x.size // _CHUNK), _CHUNK), x.dtype)
        chunks.ravel()[: x.size] = x.ravel()
        results = np.array([*map(_erf_inv_program(x.dtype), chunks)], x.dtype)
        return results.ravel()[: x.size].reshape(x.shape).copy()

    return function


def _result(equation: Any) -> Any:
    return equation.outvars[0].aval


def _div(equation: Any) -> Function:
    if _result(equation).dtype.kind == "f":
        return np.divide
    return lambda a, b: (a - np.fmod(a, b)) // b


def _shift(function: Function, kinds: str) -> Rule:
    def rule(equation: Any) -> Function:
        if _result(equation).dtype.kind not in kinds:
            raise Unsupported
        return function

    return rule


def _round(equation: Any) -> Function:
    if equation.params["rounding_method"] != lax.RoundingMethod.TO_NEAREST_EVEN:
        raise Unsupported
    return np.rint


def _convert(equation: Any) -> Function:
    dtype = _result(equation).dtype
    if equation.invars[0].aval.dtype.kind != "f" or dtype.kind not in "iu":
        return lambda x: x.astype(dtype, copy=False)
    low, high = dtype.type(np.iinfo(dtype).min), dtype.type(np.iinfo(dtype).max)
    # XLA saturates, and turns NaN into zero.
    return lambda x: np.where(x >= float(high), high, np.where(x <= float(low), low, np.nan_to_num(x).astype(dtype)))


def _bitcast(equation: Any) -> Function:
    dtype = _result(equation).dtype
    if dtype.itemsize != equation.invars[0].aval.dtype.itemsize:
        raise Unsupported
    return lambda x: x.view(dtype)


def _select(equation: Any) -> Function:
    if equation.invars[0].aval.dtype != np.bool_ or len(equation.invars) != 3:
        raise Unsupported
    return lambda which, otherwise, then: np.where(which, then, otherwise)


def _reduce(ufunc: np.ufunc) -> Rule:
    def rule(equation: Any) -> Function:
        axes, result = tuple(equation.params["axes"]), _result(equation)
        if equation.invars[0].aval.size == 0 and ufunc.identity is None:
            raise Unsupported
        # Along an outer axis NumPy adds in order, and float32 would lose digits that XLA keeps.
        wide = np.float64 if ufunc is np.add and result.dtype == np.float32 else result.dtype
        if result.size == equation.invars[0].aval.size:
            return lambda x: x.reshape(result.shape)
        return lambda x: ufunc.reduce(x, axes, wide).astype(result.dtype, copy=False)

    return rule


def _arg(function: Function) -> Rule:
    return lambda equation: lambda x: function(x, axis=equation.params["axes"][0]).astype(_result(equation).dtype)


def _scan(ufunc: np.ufunc) -> Rule:
    def rule(equation: Any) -> Function:
        axis, dtype = equation.params["axis"], _result(equation).dtype
        wide = np.float64 if dtype.kind == "f" else dtype
        if equation.params["reverse"]:
            return lambda x: np.flip(ufunc.accumulate(np.flip(x, axis), axis, wide), axis).astype(dtype)
        return lambda x: ufunc.accumulate(x, axis, wide).astype(dtype)

    return rule


def _sort(equation: Any) -> Function:
    axis, keys = equation.params["dimension"], equation.params["num_keys"]

    def sort(*arrays: Any) -> list[Any]:
        order = np.lexsort(arrays[:keys][::-1], axis)
        return [np.take_along_axis(array, order, axis) for array in arrays]

    return sort


def _top_k(equation: Any) -> Function:
    k, axis = equation.params["k"], equation.params.get("axis", -1)

    def top_k(x: Any) -> list[Any]:
        keys = x
        if x.dtype.kind == "f":  # XLA orders floats by their bits, so the sign of a NaN or a zero counts.
            bits = x.view(f"i{x.itemsize}")
            keys = np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)
        order = np.argsort(~keys, axis, kind="stable").take(range(k), axis)
        return [np.take_along_axis(x, order, axis), order.astype(np.int32)]

    return top_k


def _broadcast(equation: Any) -> Function:
    shape = _result(equation).shape
    sizes = dict(zip(equation.params["broadcast_dimensions"], equation.invars[0].aval.shape, strict=True))
    aligned = tuple(sizes.get(axis, 1) for axis in range(len(shape)))
    if list(sizes) != sorted(sizes):
        raise Unsupported
    if aligned == shape:
        return lambda x: x.reshape(shape)

    def broadcast(x: Any) -> Any:
        result = np.empty(shape, x.dtype)
        result[...] = x.reshape(aligned)
        return result

    return broadcast


def _reshape(equation: Any) -> Function:
    if equation.primitive.name == "reshape" and equation.params["dimensions"] is not None:
        raise Unsupported
    shape = _result(equation).shape
    return lambda x: x.reshape(shape)


def _iota(equation: Any) -> Function:
    result, axis = _result(equation), equation.params["dimension"]
    aligned = [-1 if other == axis else 1 for other in range(result.ndim)]
    return lambda: np.broadcast_to(np.arange(result.shape[axis]).astype(result.dtype).reshape(aligned), result.shape)


def _slice(equation: Any) -> Function:
    starts, limits = equation.params["start_indices"], equation.params["limit_indices"]
    window = tuple(map(slice, starts, limits, equation.params["strides"] or [1] * len(starts)))
    # A copy, because a view would keep all of a large array alive.
    return lambda x: x[window].copy()


def _window(shape: Any, sizes: Any) -> Function:
    """A function from start indices to the window of that size, shifted to lie inside the array as XLA shifts it."""
    narrowed = [
        (axis, size, full - size) for axis, (full, size) in enumerate(zip(shape, sizes, strict=True)) if size < full
    ]
    whole = [slice(None)] * len(shape)

    def window(starts: Any) -> tuple[slice, ...]:
        parts = whole.copy()
        for axis, size, last in narrowed:
            start = int(starts[axis])
            start = 0 if start < 0 else last if start > last else start
            parts[axis] = slice(start, start + size)
        return tuple(parts)

    return window


def _dynamic_slice(equation: Any) -> Function:
    shape, sizes = equation.invars[0].aval.shape, _result(equation).shape
    window = _window(shape, sizes)

    def rows(x: Any, start: Any, *zeros: Any) -> Any:
        start = int(start)
        return (x[start : start + count] if 0 <= start <= last else x[window((start,))]).copy()

    if shape and shape[1:] == sizes[1:]:
        count, last = sizes[0], shape[0] - sizes[0]
        return rows
    return lambda x, *starts: x[window(starts)].copy()


def update_in_place(equation: Any) -> Function:
    """`dynamic_update_slice`, for an array that nothing else can see. It is the one rule that changes its argument."""
    window = _window(_result(equation).shape, equation.invars[1].aval.shape)

    def update(x: Any, new: Any, *starts: Any) -> Any:
        x[window(starts)] = new
        return x

    return update


def _dynamic_update_slice(equation: Any) -> Function:
    update = update_in_place(equation)
    return lambda x, *others: update(np.array(x), *others)


def _unless_empty(rule: Rule) -> Rule:
    def checked(equation: Any) -> Function:
        if any(atom.aval.size == 0 for atom in (*equation.invars, *equation.outvars)):
            raise Unsupported
        return rule(equation)

    return checked


def _least(dtype: Any) -> Any:
    return -np.inf if dtype.kind == "f" else np.iinfo(dtype).min


def _complex(real: Any, imaginary: Any) -> Any:
    result = np.empty(np.broadcast_shapes(real.shape, imaginary.shape), np.result_type(real, np.complex64))
    result.real, result.imag = real, imaginary
    return result


def _fft(equation: Any) -> Function:
    lengths, dtype = equation.params["fft_lengths"], _result(equation).dtype
    transform = getattr(np.fft, equation.params["fft_type"].name.lower() + "n")
    return lambda x: transform(x, lengths, range(-len(lengths), 0)).astype(dtype, copy=False)


def _split(equation: Any) -> Function:
    edges = np.cumsum(equation.params["sizes"])[:-1]
    return lambda x: np.split(x, edges, equation.params["axis"])


def _dot(equation: Any) -> Function:
    (left_sum, right_sum), (left_batch, right_batch) = equation.params["dimension_numbers"]
    left, right, result = equation.invars[0].aval, equation.invars[1].aval, _result(equation)
    if not left.dtype == right.dtype == result.dtype:
        raise Unsupported

    def arrange(shape: Any, *groups: Any) -> tuple[list[int], list[int]]:
        return [axis for group in groups for axis in group], [math.prod(shape[a] for a in group) for group in groups]

    if left.ndim == right.ndim == 2 and len(left_sum) == 1 and not left_batch:
        flip_left, flip_right = left_sum[0] == 0, right_sum[0] == 1
        return lambda a, b: np.dot(a.T if flip_left else a, b.T if flip_right else b)
    left_free = [axis for axis in range(left.ndim) if axis not in (*left_sum, *left_batch)]
    right_free = [axis for axis in range(right.ndim) if axis not in (*right_sum, *right_batch)]
    left_order, left_shape = arrange(left.shape, left_batch, left_free, left_sum)
    right_order, right_shape = arrange(right.shape, right_batch, right_sum, right_free)
    return lambda a, b: np.matmul(
        a.transpose(left_order).reshape(left_shape), b.transpose(right_order).reshape(right_shape)
    ).reshape(result.shape)


def _positions(
    operand: Any,
    moved: Any,
    window_axes: Any,
    dropped: Any,
    indexed: Any,
    operand_batch: Any,
    index_batch: Any,
) -> Function:
    """For a gather or scatter: where in `operand` each element of `moved` lies, and whether it is in bounds."""
    if operand.size == 0 or operand.ndim == 0:
        raise Unsupported
    batch_axes = [axis for axis in range(moved.ndim) if axis not in window_axes]
    windows = dict(
        zip([a for a in range(operand.ndim) if a not in (*dropped, *operand_batch)], window_axes, strict=True)
    )
    along = windows | {axis: batch_axes[source] for axis, source in zip(operand_batch, index_batch, strict=True)}
    grids = np.indices(moved.shape, sparse=True)
    offsets = [grids[along[axis]] if axis in along else 0 for axis in range(operand.ndim)]
    aligned = [size if axis in batch_axes else 1 for axis, size in enumerate(moved.shape)]

    def positions(indices: Any) -> tuple[tuple[Any, ...], Any]:
        found, inside = list(offsets), np.True_
        for column, axis in enumerate(indexed):
            start = indices[..., column].reshape(aligned).astype(np.int64)
            last = operand.shape[axis] - (moved.shape[windows[axis]] if axis in windows else 1)
            clamped = np.minimum(np.maximum(start, 0), last)
            inside = inside & (clamped == start)
            found[axis] = found[axis] + clamped
        return tuple(np.broadcast_to(position, moved.shape) for position in found), inside

    return positions


def _whole_rows(operand: Any, moved: Any, window_axes: Any, dropped: Any, indexed: Any, *batches: Any) -> bool:
    """Whether a gather or scatter is a plain lookup along the first dimension, as an embedding's is."""
    first = moved.ndim - operand.ndim + 1
    lookup = tuple(dropped) == tuple(indexed) == (0,) and not any(batches)
    return lookup and tuple(window_axes) == tuple(range(first, moved.ndim)) and moved.shape[first:] == operand.shape[1:]


def _all_below(indices: Any, limit: int) -> bool:
    return bool(indices.size and indices.astype(np.uint64).max() < limit)


def _gather(equation: Any) -> Function:
    positions = _positions(equation.invars[0].aval, _result(equation), *equation.params["dimension_numbers"])
    fills = equation.params["mode"] == lax.GatherScatterMode.FILL_OR_DROP
    rows = _whole_rows(equation.invars[0].aval, _result(equation), *equation.params["dimension_numbers"])

    def gather(x: Any, indices: Any) -> Any:
        if rows and _all_below(indices, len(x)):
            return x.take(indices[..., 0], 0)
        where, inside = positions(indices)
        return np.where(inside, x[where], np.asarray(equation.params["fill_value"], x.dtype)) if fills else x[where]

    return gather


def _scatter(combine: Function) -> Rule:
    def rule(equation: Any) -> Function:
        operand, _, moved = (atom.aval for atom in equation.invars)
        positions = _positions(operand, moved, *equation.params["dimension_numbers"])
        clips = equation.params["mode"] == lax.GatherScatterMode.CLIP
        rows = _whole_rows(operand, moved, *equation.params["dimension_numbers"])

        def scatter(x: Any, indices: Any, updates: Any) -> Any:
            if rows and _all_below(indices, len(x)):
                where = indices[..., 0]
            else:
                where, inside = positions(indices)
                if not clips and not inside.all():
                    inside = np.broadcast_to(inside, updates.shape)
                    where, updates = tuple(position[inside] for position in where), updates[inside]
            result = np.array(x)
            combine(result, where, updates)
            return result

        return scatter

    return rule


def _integer_pow(equation: Any) -> Function:
    exponent = equation.params["y"]
    return lambda x: np.power(x, x.dtype.type(exponent))


_SAME_NAME = "abs ceil cos cosh exp exp2 expm1 floor log log1p nextafter sign sin sinh sqrt square tan tanh add"
_RENAMED: dict[str, Function] = {
    "acos": np.arccos,
    "acosh": np.arccosh,
    "add_any": np.add,
    "and": np.bitwise_and,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "atanh": np.arctanh,
    "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high),
    "eq": np.equal,
    "ge": np.greater_equal,
    "gt": np.greater,
    "is_finite": np.isfinite,
    "le": np.less_equal,
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "lt": np.less,
    "max": np.maximum,
    "min": np.minimum,
    "mul": np.multiply,
    "ne": np.not_equal,
    "neg": np.negative,
    "not": np.invert,
    "or": np.bitwise_or,
    "pow": lambda x, y: np.power(x, y.astype(x.dtype)),
    "rem": np.fmod,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sub": np.subtract,
    "xor": np.bitwise_xor,
}

ELEMENTWISE = frozenset({*_SAME_NAME.split(), *_RENAMED, "div", "select_n"})

RULES: dict[str, Rule] = {
    **{name: _direct(getattr(np, name)) for name in _SAME_NAME.split()},
    **{name: _direct(function) for name, function in _RENAMED.items()},
    "argmax": _arg(np.argmax),
    "argmin": _arg(np.argmin),
    "bitcast_convert_type": _bitcast,
    "broadcast_in_dim": _broadcast,
    "complex": _direct(_complex),
    "concatenate": lambda equation: lambda *arrays: np.concatenate(arrays, equation.params["dimension"]),
    "conj": _direct(np.conj),
    "conv_general_dilated": _unless_empty(convolution),
    "convert_element_type": _convert,
    "cummax": _scan(np.maximum),
    "cummin": _scan(np.minimum),
    "cumprod": _scan(np.multiply),
    "cumsum": _scan(np.add),
    "div": _div,
    "dot_general": _dot,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "erf": _error_function,
    "erf_inv": _erf_inv,
    "erfc": _error_function,
    "facade_draw": lambda equation: partial(cipher.draw, **equation.params, xp=np),
    "fft": _unless_empty(_fft),
    "gather": _gather,
    "imag": _direct(np.imag),
    "integer_pow": _integer_pow,
    "iota": _iota,
    "pad": lambda equation: partial(padded, config=equation.params["padding_config"]),
    "real": _direct(np.real),
    "reduce_and": _reduce(np.bitwise_and),
    "reduce_max": _reduce(np.maximum),
    "reduce_min": _reduce(np.minimum),
    "reduce_or": _reduce(np.bitwise_or),
    "reduce_prod": _reduce(np.multiply),
    "reduce_sum": _reduce(np.add),
    "reduce_window_max": _unless_empty(pool(np.maximum, _least)),
    "reduce_window_sum": _unless_empty(pool(np.add, lambda dtype: 0)),
    "reshape": _reshape,
    "rev": lambda equation: lambda x: np.flip(x, equation.params["dimensions"]),
    "round": _round,
    "scatter": _scatter(np.ndarray.__setitem__),
    "scatter-add": _scatter(np.add.at),
    "scatter-max": _scatter(np.maximum.at),
    "scatter-min": _scatter(np.minimum.at),
    "scatter-mul": _scatter(np.multiply.at),
    "select_n": _select,
    "shift_left": _shift(np.left_shift, "iu"),
    "shift_right_arithmetic": _shift(np.right_shift, "i"),
    "shift_right_logical": _shift(np.right_shift, "u"),
    "slice": _slice,
    "sort": _sort,
    "split": _split,
    "squeeze": _reshape,
    "stack": lambda equation: lambda *arrays: np.stack(arrays, equation.params["axis"]),
    "tile": lambda equation: partial(np.tile, reps=equation.params["reps"]),
    "top_k": _top_k,
    "transpose": lambda equation: lambda x: x.transpose(equation.params["permutation"]),
    "unstack": lambda equation: lambda x: list(np.moveaxis(x, equation.params["axis"], 0)),
}
