"""JAX's primitives in NumPy. A rule takes a step and returns the function that evaluates it.

No function may change its arguments. One with several results returns a list.
"""

from __future__ import annotations

import math
from functools import cache, partial, reduce
from itertools import accumulate, pairwise
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.runtime.host_draws import DRAW_RULES
from facade.runtime.host_indexing import gather_rule, scatter_with
from facade.runtime.host_linalg import LINALG_RULES
from facade.runtime.host_reductions import REDUCTION_RULES, bounds
from facade.runtime.host_sorting import sort_rule, top_k_rule
from facade.runtime.host_special import SPECIAL_RULES
from facade.runtime.host_types import HOST_ELEMENTS, Function, Rule, Unsupported
from facade.runtime.host_windows import convolution, padded, pool
from facade.runtime.listings import Step
from facade.runtime.selection import by_partitioning

HALVES = frozenset(map(np.dtype, (jnp.float16, jnp.bfloat16)))
# `np.where` branches at each element. From this many on, mixing their bits is quicker, as for `relu`.
_MANY_CHOICES = 2048
# An iota is a read-only view of one row, which is kept if it is no longer than this.
_KEPT_POSITIONS = 256


def _direct(function: Function) -> Rule:
    return lambda step: function


def _div(step: Step) -> Function:
    if step.results[0].dtype.kind in "fc":
        return np.divide
    return lambda a, b: (a - np.fmod(a, b)) // b


def _shift(function: Function, kinds: str) -> Rule:
    def rule(step: Step) -> Function:
        if step.results[0].dtype.kind not in kinds:
            raise Unsupported
        return function

    return rule


def _round(step: Step) -> Function:
    if step.params["rounding_method"] == lax.RoundingMethod.TO_NEAREST_EVEN:
        return np.rint
    return lambda x: np.where(np.abs(x - np.trunc(x)) == 0.5, np.trunc(x) + np.sign(x), np.rint(x))


def _convert(step: Step) -> Function:
    dtype = step.results[0].dtype
    if step.operands[0].dtype.kind == "c" and dtype.kind == "f":
        return lambda x: x.real.astype(dtype)
    if step.operands[0].dtype.kind != "f" or dtype.kind not in "iu":
        return lambda x: x.astype(dtype, copy=False)
    low, high = dtype.type(np.iinfo(dtype).min), dtype.type(np.iinfo(dtype).max)
    # XLA saturates, and turns NaN into zero.
    return lambda x: np.where(x >= float(high), high, np.where(x <= float(low), low, np.nan_to_num(x).astype(dtype)))


def _bitcast(step: Step) -> Function:
    dtype = step.results[0].dtype
    if dtype.itemsize != step.operands[0].dtype.itemsize:
        raise Unsupported
    return lambda x: x.view(dtype)


def _polynomial(x: Any, *coefficients: Any) -> Any:
    """The coefficients start with the constant."""
    return reduce(lambda total, coefficient: total * x + coefficient, reversed(coefficients))


def _select_by_number(which: Any, *cases: Any) -> Any:
    return np.choose(which, cases, mode="clip")


def _select(step: Step) -> Function:
    if step.operands[0].dtype != np.bool_ or len(step.operands) != 3:
        return _select_by_number
    dtype = step.results[0].dtype
    if not step.results[0].shape:
        return lambda which, otherwise, then: then if which else otherwise
    if step.results[0].size < _MANY_CHOICES or dtype.itemsize != 4:
        return lambda which, otherwise, then: np.where(which, then, otherwise)

    def blend(which: Any, otherwise: Any, then: Any) -> Any:
        bits = otherwise.view(np.uint32)
        return (((bits ^ then.view(np.uint32)) * which) ^ bits).view(dtype)

    return blend


def _broadcast(step: Step) -> Function:
    shape = step.results[0].shape
    sizes = dict(zip(step.params["broadcast_dimensions"], step.operands[0].shape, strict=True))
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


def _reshape(step: Step) -> Function:
    shape = step.results[0].shape
    if step.name == "reshape" and (order := step.params["dimensions"]) is not None:
        return lambda x: x.transpose(order).reshape(shape)
    return lambda x: x.reshape(shape)


def _iota(step: Step) -> Function:
    result, axis = step.results[0], step.params["dimension"]
    aligned = [-1 if other == axis else 1 for other in range(len(result.shape))]

    def iota() -> Any:
        return np.broadcast_to(np.arange(result.shape[axis]).astype(result.dtype).reshape(aligned), result.shape)

    return cache(iota) if result.shape[axis] <= _KEPT_POSITIONS else iota


def is_a_view(step: Step) -> bool:
    """Whether it is a slice that is left where it lies. A smaller one is copied, or it would hold on to its source."""
    is_a_slice = step.name in ("slice", "dynamic_slice")
    return is_a_slice and step.results[0].size > max(HOST_ELEMENTS, step.operands[0].size // 4)


def _slice(step: Step) -> Function:
    starts, limits = step.params["start_indices"], step.params["limit_indices"]
    window = tuple(map(slice, starts, limits, step.params["strides"] or [1] * len(starts)))
    return (lambda x: x[window]) if is_a_view(step) else lambda x: x[window].copy()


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


def _dynamic_slice(step: Step) -> Function:
    shape, sizes = step.operands[0].shape, step.results[0].shape
    window = _window(shape, sizes)

    def rows(x: Any, start: Any, *zeros: Any) -> Any:
        start = int(start)
        return (x[start : start + count] if 0 <= start <= last else x[window((start,))]).copy()

    if is_a_view(step):
        return lambda x, *starts: x[window(starts)]
    if shape and shape[1:] == sizes[1:]:
        count, last = sizes[0], shape[0] - sizes[0]
        return rows
    return lambda x, *starts: x[window(starts)].copy()


def _update_slice(step: Step) -> Function:
    window = _window(step.results[0].shape, step.operands[1].shape)

    def update(x: Any, new: Any, *starts: Any) -> Any:
        x[window(starts)] = new
        return x

    return update


def _on_a_copy(rule: Rule) -> Rule:
    def copying(step: Step) -> Function:
        update = rule(step)
        return lambda x, *others: update(np.array(x, order="C"), *others)

    return copying


def _unless_empty(rule: Rule) -> Rule:
    def checked(step: Step) -> Function:
        if any(variable.size == 0 for variable in step.operands + step.results):
            raise Unsupported
        return rule(step)

    return checked


def _complex(real: Any, imaginary: Any) -> Any:
    result = np.empty(np.broadcast_shapes(real.shape, imaginary.shape), np.result_type(real, np.complex64))
    result.real, result.imag = real, imaginary
    return result


def _fft(step: Step) -> Function:
    lengths, dtype = step.params["fft_lengths"], step.results[0].dtype
    transform = getattr(np.fft, step.params["fft_type"].name.lower() + "n")
    return lambda x: transform(x, lengths, range(-len(lengths), 0)).astype(dtype, copy=False)


def _stack(step: Step) -> Function:
    axis, dtype = step.params["axis"], step.results[0].dtype
    # `np.stack` goes through its arrays three times in Python.
    return (lambda *arrays: np.stack(arrays, axis)) if axis else lambda *arrays: np.array(arrays, dtype)


def _split(step: Step) -> Function:
    before = (slice(None),) * step.params["axis"]
    windows = [(*before, slice(*ends)) for ends in pairwise(accumulate(step.params["sizes"], initial=0))]
    return lambda x: [*map(x.__getitem__, windows)]


def _dot(step: Step) -> Function:
    (left_sum, right_sum), (left_batch, right_batch) = step.params["dimension_numbers"]
    left, right, result = step.operands[0], step.operands[1], step.results[0]
    if not left.dtype == right.dtype == result.dtype:
        raise Unsupported

    def arrange(shape: Any, *groups: Any) -> tuple[list[int], list[int]]:
        return [axis for group in groups for axis in group], [math.prod(shape[a] for a in group) for group in groups]

    if len(left.shape) == len(right.shape) == 2 and len(left_sum) == 1 and not left_batch:
        flip_left, flip_right = left_sum[0] == 0, right_sum[0] == 1
        return lambda a, b: np.dot(a.T if flip_left else a, b.T if flip_right else b)
    if left_sum == (len(left.shape) - 1,) and len(right.shape) == 2 and not left_batch:  # A linear layer's.
        flat, flip = (math.prod(left.shape[:-1]), left.shape[-1]), right_sum[0] == 1
        return lambda a, b: a.reshape(flat).dot(b.T if flip else b).reshape(result.shape)
    left_free = [axis for axis in range(len(left.shape)) if axis not in (*left_sum, *left_batch)]
    right_free = [axis for axis in range(len(right.shape)) if axis not in (*right_sum, *right_batch)]
    left_order, left_shape = arrange(left.shape, left_batch, left_free, left_sum)
    right_order, right_shape = arrange(right.shape, right_batch, right_sum, right_free)
    return lambda a, b: np.matmul(
        a.transpose(left_order).reshape(left_shape), b.transpose(right_order).reshape(right_shape)
    ).reshape(result.shape)


def _integer_pow(step: Step) -> Function:
    exponent = step.params["y"]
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
    "one_minus_square": lambda x: (1 + x) * (1 - x),
    "or": np.bitwise_or,
    "polynomial": _polynomial,
    "pow": lambda x, y: np.power(x, y.astype(x.dtype)),
    "rem": np.fmod,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sub": np.subtract,
    "xor": np.bitwise_xor,
}

BROADCASTING = frozenset({*_SAME_NAME.split(), *_RENAMED, "div", "select_n"})
"""The rules that take operands of different shapes."""

ONLY_MOVE = """bitcast_convert_type broadcast_in_dim concatenate dynamic_slice dynamic_update_slice gather pad reshape
    rev scatter select_n slice split squeeze stack tile transpose unstack""".split()
"""The rules that do no arithmetic, and so are exact in every dtype."""

IN_PLACE: dict[str, Rule] = {
    "dynamic_update_slice": _update_slice,
    "scatter": scatter_with(np.ndarray.__setitem__),
    "scatter-add": scatter_with(np.add.at),
    "scatter-max": scatter_with(np.maximum.at),
    "scatter-min": scatter_with(np.minimum.at),
    "scatter-mul": scatter_with(np.multiply.at),
}
"""The only rules that change an argument, their first. They are for an array that nothing else can see."""

RULES: dict[str, Rule] = {
    **{name: _on_a_copy(rule) for name, rule in IN_PLACE.items()},
    **{name: _direct(getattr(np, name)) for name in _SAME_NAME.split()},
    **{name: _direct(function) for name, function in _RENAMED.items()},
    **DRAW_RULES,
    **LINALG_RULES,
    **REDUCTION_RULES,
    **SPECIAL_RULES,
    "bitcast_convert_type": _bitcast,
    "broadcast_in_dim": _broadcast,
    "complex": _direct(_complex),
    "concatenate": lambda step: lambda *arrays: np.concatenate(arrays, step.params["dimension"]),
    "conj": _direct(np.conj),
    "conv_general_dilated": _unless_empty(convolution),
    "convert_element_type": _convert,
    "div": _div,
    "dot_general": _dot,
    "dynamic_slice": _dynamic_slice,
    "empty2": lambda step: partial(np.zeros, step.results[0].shape, step.results[0].dtype),
    "fft": _unless_empty(_fft),
    "facade_select": lambda step: by_partitioning,
    "gather": gather_rule,
    "imag": _direct(np.imag),
    "integer_pow": _integer_pow,
    "iota": _iota,
    "pad": lambda step: partial(padded, config=step.params["padding_config"]),
    "real": _direct(np.real),
    "reduce_window_max": _unless_empty(pool(np.maximum, lambda dtype: bounds(dtype)[0])),
    "reduce_window_sum": _unless_empty(pool(np.add, lambda dtype: 0)),
    "reshape": _reshape,
    "rev": lambda step: lambda x: np.flip(x, step.params["dimensions"]),
    "round": _round,
    "select_n": _select,
    "shift_left": _shift(np.left_shift, "iu"),
    "shift_right_arithmetic": _shift(np.right_shift, "i"),
    "shift_right_logical": _shift(np.right_shift, "u"),
    "slice": _slice,
    "sort": sort_rule,
    "split": _split,
    "squeeze": _reshape,
    "stack": _stack,
    "tile": lambda step: partial(np.tile, reps=step.params["reps"]),
    "top_k": top_k_rule,
    "transpose": lambda step: lambda x: x.transpose(step.params["permutation"]),
    "unstack": lambda step: lambda x: list(np.moveaxis(x, step.params["axis"], 0)),
}
