"""What a program needs on an NVIDIA GPU, just before it is compiled.

There XLA's float32 division and square root can be a unit or two off in the last place, so that 41 / 41 is less than 1.
A kernel that needs one to be exact has put its operand behind a barrier, to keep XLA's simplifier away. Such a result
is corrected here. The barrier itself, which on a GPU would split a fused loop in two, gives way to a cheaper disguise.
An `argmax` over several NaNs would also give any of them, where PyTorch gives the first.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime import rewrites

_LEADING_BITS = np.uint32(0xFFFFF000)
# Below this, the small products in a remainder would underflow.
_LEAST_CORRECTED = np.float32(2.0**-100)


def options(text: str, autotune: bool) -> dict[str, Any]:
    """The compiler's options for a lowered program.

    Matrix products go to cuBLAS: with XLA's own kernels, compiling takes up to ten times as long, for little gain.
    A convolution is always tuned, or else it gets a kernel that can be hundreds of times slower.
    """
    tuned = autotune or "hlo.convolution" in text
    return {"xla_gpu_enable_triton_gemm": False} | ({} if tuned else {"xla_gpu_autotune_level": 0})


def exact(function: Callable[..., list[Array]]) -> Callable[..., list[Array]]:
    """The same function, with those corrections."""

    def corrected(*arrays: Array) -> list[Array]:
        return rewrites.replay(jax.make_jaxpr(function)(*arrays), arrays, _Corrections().rewrite)

    return corrected


class _Corrections:
    def __init__(self) -> None:
        self._rules: dict[str, Any] = {"optimization_barrier": self._hide, "div": self._divide, "sqrt": self._root}
        self._disguised: dict[int, Array] = {}
        """By their `id`, which they keep for as long as they are held here."""

    def rewrite(self, equation: Any) -> Callable[..., Any] | None:
        name = equation.primitive.name
        if name in ("argmax", "argmin") and jnp.issubdtype(equation.invars[0].aval.dtype, jnp.floating):
            return partial(_first_extreme, name == "argmax", **equation.params)
        rule = self._rules.get(name)
        return rule if rule and [result.aval.dtype for result in equation.outvars] == [np.float32] else None

    def _hide(self, x: Array) -> list[Array]:
        disguised = jnp.where(x != x, np.float32(np.nan), x)
        self._disguised[id(disguised)] = disguised
        return [disguised]

    def _divide(self, a: Array, b: Array) -> Array:
        if id(b) not in self._disguised:
            return lax.div(a, b)
        b = jnp.where(a != a, a, b)  # Or XLA would multiply by a broadcast divisor's reciprocal, which may overflow.
        quotient = lax.div(a, b)
        return _refined(quotient, a, b, b)

    def _root(self, x: Array) -> Array:
        root = lax.sqrt(x)
        return _refined(root, x, root, root + root) if id(x) in self._disguised else root


def _first_extreme(largest: bool, x: Array, axes: tuple[int], index_dtype: Any) -> Array:
    """A position that does not depend on the order in which the elements meet."""

    def better(one: tuple[Array, Array], other: tuple[Array, Array]) -> tuple[Array, Array]:
        (a, i), (b, j) = one, other
        beats = (a > b if largest else a < b) | ((a != a) & (b == b))
        ties = (a == b) | ((a != a) & (b != b))
        wins = beats | (ties & (i < j))
        return lax.select(wins, a, b), lax.select(wins, i, j)

    worst = np.array(-np.inf if largest else np.inf, x.dtype), np.zeros((), index_dtype)
    position: Array = lax.reduce((x, lax.broadcasted_iota(index_dtype, x.shape, axes[0])), worst, better, axes)[1]
    return position


def _refined(estimate: Array, product: Array, factor: Array, slope: Array) -> Array:
    """One step of Newton's method towards the number that gives `product` when it is multiplied by `factor`.

    XLA has no fused multiply-add. So the remainder is taken with halves of 12 bits, whose products are exact.
    """
    remainder = product
    for x in _halves(estimate):
        for y in _halves(factor):
            remainder -= x * y
    step = remainder / slope
    return jnp.where((step != 0) & jnp.isfinite(step) & (abs(product) >= _LEAST_CORRECTED), estimate + step, estimate)


def _halves(x: Array) -> tuple[Array, Array]:
    leading = lax.bitcast_convert_type(lax.bitcast_convert_type(x, np.uint32) & _LEADING_BITS, np.float32)
    return leading, x - leading
