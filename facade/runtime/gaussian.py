"""Turns uniform draws into normal ones, with the same bits in NumPy and in XLA.

XLA's `erf_inv` cannot be matched in NumPy, so the first `randn` would have to compile. This uses only arithmetic that
IEEE 754 fixes exactly. Like the cipher, it is one primitive, written out only when a program is compiled.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.interpreters import batching, mlir

from facade.runtime import gpu
from facade.runtime.jaxprs import inlined

# A least-squares fit of sqrt(2) * erfinv(x) / x, in powers of sqrt(2 - log(1 - x**2)) - 2. It errs by 7e-8 of itself.
_QUANTILE = (
    1.9476764, 1.4129032, 0.3086907, -0.17547278, -0.03945195, 0.060877524, 0.012071345, -0.024792127,
    -0.0032691406, 0.010929376, -0.0017231907, -0.0029589906, 0.0018482374, -0.0004411063, 3.966624e-05,
)  # fmt: skip
# For float64: the same at Chebyshev's nodes, in powers of (5 - log(1 - x**2)) ** -0.5 - 5 / 16. It errs by about 1e-15.
_WIDE_QUANTILE = (
    3.0132434626836764, -19.48551307778424, 50.07815154788123, -51.78007334196123, 891.2385919035968,
    -4613.825377453684, -21372.243606411866, 103736.23103846774, 1331220.80797633, -5481448.812746597,
    -53595231.514383696, 234504591.4939491, 2053989349.3111496, -9264604667.120749, -74818580583.35701,
    304857477868.1994, 2936807865340.842, -8771087996278.64, -126973801638039.89, 254414990176398.8, 5520666063207656.0,
    -8537095956268282.0, -2.1858276595194685e+17, 2.891502425790462e+17, 7.472474208846756e+18, -7.503795638852816e+18,
    -2.1327099702448433e+20, 1.0018837383462157e+20, 4.863938066851793e+21, 1.1522533544753487e+21,
    -8.235208959596515e+22, -8.28438926184842e+22, 9.082734749228094e+23, 1.5832591666232706e+24,
    -4.834142536808128e+24, -1.1601722613458403e+25,
)  # fmt: skip


def _bits(x: Any) -> Any:
    return x.view(f"i{x.dtype.itemsize}")


def _times(a: Any, b: Any) -> Any:
    """A product with its last bit set, which keeps XLA from fusing it with a sum and rounding only once."""
    return (_bits(a * b) | 1).view(b.dtype)


def _polynomial(coefficients: Sequence[float], x: Any) -> Any:
    total = x.dtype.type(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total = _times(total, x) + coefficient
    return total


def _log(x: Any, mark: Callable[[Any], Any]) -> Any:
    bits, fraction_bits = _bits(x), np.finfo(x.dtype).nmant
    exponent = (bits - _bits(np.array(0.5**0.5, x.dtype))) >> fraction_bits
    near_one = (bits - (exponent << fraction_bits)).view(x.dtype)
    ratio = (near_one - 1) / mark(near_one + 1)
    twice_atanh = [2 / (2 * k + 1) for k in range(5 if x.dtype == np.float32 else 10)]
    rest = _times(ratio, _polynomial(twice_atanh, ratio * ratio))
    return _times(math.log(2), exponent.astype(x.dtype)) + rest


def quantile(uniform: Any, *, xp: Any = jnp, mark: Callable[[Any], Any] = lambda x: x) -> Any:
    """The standard normal quantile of each multiple of 2**-24 (or 2**-53) in [0, 1), taken half a step higher.

    Divisors and the operands of roots pass through `mark`.
    """
    centred = uniform * 2 - (1 - np.finfo(uniform.dtype).epsneg)
    size = abs(centred)
    depth = _log((1 - size) * (1 + size), mark)
    if uniform.dtype == np.float32:
        return _times(centred, _polynomial(_QUANTILE, xp.sqrt(mark(2 - depth)) - 2))
    return _times(centred, _polynomial(_WIDE_QUANTILE, xp.sqrt(1 / (5 - depth)) - 5 / 16))


def _quantile_on_a_gpu(uniform: Any) -> list[Any]:
    return gpu.exact(lambda x: [quantile(x, mark=lax.optimization_barrier)])(uniform)


quantile_p: Any = type(lax.add_p)("facade_normal_quantile")
quantile_p.def_impl(quantile)
quantile_p.def_abstract_eval(lambda uniform: uniform)
batching.defvectorized(quantile_p)
mlir.register_lowering(quantile_p, mlir.lower_fun(inlined(quantile), multiple_results=False))
mlir.register_lowering(quantile_p, mlir.lower_fun(inlined(_quantile_on_a_gpu)), platform="cuda")
