"""NumPy rules for reductions and running totals."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from facade.runtime.host_types import Function, Rule
from facade.runtime.listings import Step

# NumPy's reductions are slow to start on each row, as a softmax's or a layer norm's. Up to this length, that matters.
_SHORT_ROW = 4096
_MANY_ROWS = 32


def bounds(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """The least and the greatest value of a dtype."""
    if dtype.kind == "b":
        return False, True
    return (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


@cache
def _ones(dtype: np.dtype[Any]) -> Any:
    return np.ones(_SHORT_ROW, dtype)


def _row_sums(step: Step) -> Function:
    """One dot product for each row. A matrix product would be quicker, but could give equal rows unequal sums."""
    ones = _ones(step.results[0].dtype)[: step.operands[0].shape[-1]]
    return lambda x: np.vecdot(x, ones)


def _row_maxima(step: Step) -> Function | None:
    result, length = step.results[0], step.operands[0].shape[-1]
    if result.size < _MANY_ROWS:
        return None
    return lambda x: x.take(x.argmax(-1) + np.arange(0, x.size, length).reshape(result.shape))


def _reduce(ufunc: np.ufunc, for_rows: Callable[[Step], Function | None] = lambda step: None) -> Rule:
    def rule(step: Step) -> Function:
        axes, operand, result = tuple(step.params["axes"]), step.operands[0], step.results[0]
        if operand.size == 0 and ufunc.identity is None:
            return lambda x: np.full(result.shape, bounds(result.dtype)[ufunc is np.minimum], result.dtype)
        if result.size == operand.size:
            return lambda x: x.reshape(result.shape)
        # Along an outer axis NumPy adds in order, and float32 would lose digits that XLA keeps.
        wide = np.float64 if ufunc is np.add and result.dtype == np.float32 else result.dtype

        def reduce(x: Any) -> Any:
            return ufunc.reduce(x, axes, wide).astype(result.dtype, copy=False)

        has_short_rows = axes == (len(operand.shape) - 1,) and 0 < operand.shape[-1] <= _SHORT_ROW
        if not (has_short_rows and result.dtype.kind == "f" and (reduce_rows := for_rows(step))):
            return reduce
        return lambda x: reduce_rows(x) if x.flags.c_contiguous else reduce(x)

    return rule


def _arg(function: Function) -> Rule:
    return lambda step: lambda x: function(x, axis=step.params["axes"][0]).astype(step.results[0].dtype)


def _scan(ufunc: np.ufunc) -> Rule:
    def rule(step: Step) -> Function:
        axis, dtype = step.params["axis"], step.results[0].dtype
        wide = np.float64 if dtype.kind == "f" else dtype
        if step.params["reverse"]:
            return lambda x: np.flip(ufunc.accumulate(np.flip(x, axis), axis, wide), axis).astype(dtype)
        return lambda x: ufunc.accumulate(x, axis, wide).astype(dtype)

    return rule


REDUCTION_RULES: dict[str, Rule] = {
    "argmax": _arg(np.argmax),
    "argmin": _arg(np.argmin),
    "cummax": _scan(np.maximum),
    "cummin": _scan(np.minimum),
    "cumprod": _scan(np.multiply),
    "cumsum": _scan(np.add),
    "reduce_and": _reduce(np.bitwise_and),
    "reduce_max": _reduce(np.maximum, _row_maxima),
    "reduce_min": _reduce(np.minimum),
    "reduce_or": _reduce(np.bitwise_or),
    "reduce_prod": _reduce(np.multiply),
    "reduce_sum": _reduce(np.add, _row_sums),
    "reduce_xor": _reduce(np.bitwise_xor),
}
