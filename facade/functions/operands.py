"""Checks on operands that the promotion policies do not make."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Any

import jax.numpy as jnp

from facade.core.kernels import Array, BadType
from facade.core.promotion import Promotion
from facade.core.tensor import Tensor
from facade.core.writes import write_out
from facade.runtime import dtypes
from facade.runtime.values import Spec

Operands = Sequence[Spec | type]


@dataclass(frozen=True, kw_only=True)
class _Checked(Promotion):
    check: Callable[[Operands], None]

    def result_type(self, operands: Operands) -> dtypes.dtype:
        self.check(operands)
        return super().result_type(operands)


def checked(policy: Promotion, check: Callable[[Operands], None]) -> Promotion:
    """`policy`, after a check that sees the operands before they are cast. It runs once for each signature."""
    return _Checked(**asdict(policy), check=check)


def dtype_of(operand: Spec | type) -> dtypes.dtype:
    return operand.dtype if isinstance(operand, Spec) else dtypes.of_python(operand)


def same_dtype(operands: Operands) -> None:
    first, *others = map(dtype_of, operands)
    for other in others:
        if other is not first:
            raise RuntimeError(f"expected tensors of the same dtype, but got {first} and {other}")


def some_tensor(operands: Operands) -> None:
    if not any(isinstance(operand, Spec) for operand in operands):
        raise BadType("at least one operand must be a Tensor")


def no_bools(operands: Operands) -> None:
    if dtypes.bool in map(dtype_of, operands):
        raise RuntimeError("bool operands are not supported; convert them, or use `~` and `^` on masks")


def is_inexact(array: Array) -> bool:
    return jnp.issubdtype(array.dtype, jnp.inexact)


def check_tensor(name: str, input: Any) -> None:
    if not isinstance(input, Tensor):
        raise TypeError(f"{name}: expected a Tensor, not {type(input).__name__}")


def into_same_dtype(name: str, result: Any, out: Any) -> Any:
    """Honour the `out=` of an operator that does not cast its result."""
    if out is None:
        return result
    for part, target in zip(*(x if isinstance(x, (tuple, list)) else [x] for x in (result, out)), strict=False):
        if isinstance(target, Tensor) and target.dtype is not part.dtype:
            raise RuntimeError(f"{name}: out must have the result's dtype, {part.dtype}, not {target.dtype}")
    return write_out(out, result, name)


@cache
def _limits(dtype: dtypes.dtype) -> tuple[float, float]:
    if dtype is dtypes.bool:
        return -math.inf, math.inf
    if dtypes.is_inexact(dtype):
        largest = float(jnp.finfo(dtype._numpy).max)
        return -largest, largest
    info = jnp.iinfo(dtype._numpy)
    return info.min or -info.max, info.max  # A small negative number wraps into an unsigned type.


def check_fits(name: str, number: Any, dtype: dtypes.dtype) -> None:
    """Refuse a Python number that would overflow `dtype`. Tensors and None pass."""
    if isinstance(number, complex) and number.imag and not dtype.is_complex:
        raise RuntimeError(f"{name}: {number} cannot be converted to {dtype}")
    if isinstance(number, (int, float)):
        low, high = _limits(dtype)
        if (number < low or number > high) and (math.isfinite(number) or not dtypes.is_inexact(dtype)):
            raise RuntimeError(f"{name}: value {number} cannot be converted to type {dtype} without overflow")
