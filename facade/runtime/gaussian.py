"""Turns uniform draws into normal ones in float32, with the same bits in NumPy and in XLA.

XLA's `erf_inv` cannot be matched in NumPy, so the first `randn` would have to compile. This uses only arithmetic that
IEEE 754 fixes exactly. Like the cipher, it is one primitive, written out only when a program is compiled.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.interpreters import batching, mlir

from facade.runtime.jaxprs import inlined

_FRACTION_BITS = 23
_SQRT_HALF_BITS = np.float32(0.5**0.5).view(np.int32)
_TWICE_ATANH = (2, 2 / 3, 2 / 5, 2 / 7, 2 / 9)
# A least-squares fit of sqrt(2) * erfinv(x) / x, in powers of sqrt(2 - log(1 - x**2)) - 2. It errs by 7e-8 of itself.
_QUANTILE = (
    1.9476764, 1.4129032, 0.3086907, -0.17547278, -0.03945195, 0.060877524, 0.012071345, -0.024792127,
    -0.0032691406, 0.010929376, -0.0017231907, -0.0029589906, 0.0018482374, -0.0004411063, 3.966624e-05,
)  # fmt: skip


def _times(a: Any, b: Any) -> Any:
    """A product with its last bit set, which keeps XLA from fusing it with a sum and rounding only once."""
    return ((a * b).view(np.int32) | np.int32(1)).view(np.float32)


def _polynomial(coefficients: Sequence[float], x: Any) -> Any:
    total = np.float32(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = _times(total, x) + np.float32(coefficient)
    return total


def _log(x: Any) -> Any:
    bits = x.view(np.int32)
    exponent = (bits - _SQRT_HALF_BITS) >> _FRACTION_BITS
    near_one = (bits - (exponent << _FRACTION_BITS)).view(np.float32)
    ratio = (near_one - 1) / (near_one + 1)
    rest = _times(ratio, _polynomial(_TWICE_ATANH, ratio * ratio))
    return _times(exponent.astype(np.float32), np.float32(math.log(2))) + rest


def quantile(uniform: Any, *, xp: Any = jnp) -> Any:
    """The standard normal quantile of each multiple of 2**-24 in [0, 1), taken half a step higher."""
    centred = uniform * 2 - np.float32(1 - 2**-24)
    size = abs(centred)
    return _times(centred, _polynomial(_QUANTILE, xp.sqrt(2 - _log((1 - size) * (1 + size))) - 2))


quantile_p: Any = type(lax.add_p)("facade_normal_quantile")
quantile_p.def_impl(quantile)
quantile_p.def_abstract_eval(lambda uniform: uniform)
batching.defvectorized(quantile_p)
mlir.register_lowering(quantile_p, mlir.lower_fun(inlined(quantile), multiple_results=False))
