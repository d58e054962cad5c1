"""Tools for kernels whose derivative is not the one that JAX would find."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.custom_derivatives import SymbolicZero

from facade.core.kernels import Array

Rule = Callable[..., Array]


def with_tangents(*rules: Rule | None) -> Callable[[Callable[..., Array]], Callable[..., Array]]:
    """Give a function of arrays its derivative, as one `rule(tangent, result, *arguments)` for each argument.

    A rule gives that argument's part of the result's tangent. It runs only if the argument varies, so a constant
    argument cannot leak NaN. None means that there is no such derivative, and asking for it raises.
    """

    def decorate(function: Callable[..., Array]) -> Callable[..., Array]:
        custom = jax.custom_jvp(lambda *arguments: function(*arguments))  # Hides any defaults, which JAX would trace.

        def jvp(arguments: tuple[Array, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
            result, terms = custom(*arguments), []
            for position, (rule, tangent) in enumerate(zip(rules, tangents, strict=True), 1):
                if not isinstance(tangent, SymbolicZero):
                    if rule is None:
                        raise NotImplementedError(f"detach argument {position}, which has no derivative")
                    terms.append(rule(tangent, result, *arguments))
            return result, jnp.broadcast_to(sum(terms[1:], terms[0]), result.shape)

        custom.defjvp(jvp, symbolic_zeros=True)
        return wraps(function)(lambda *arguments: custom(*arguments))

    return decorate


def transpose_of(backward: Callable[..., Array]) -> Rule:
    """The rule for the first argument of a function that is linear in it, whose gradient is `backward(grad, *others)`.

    Reverse mode transposes the rule, and so arrives at `backward` itself. Unlike `custom_vjp`, this keeps forward mode.
    """

    def rule(tangent: Array, result: Array, _: Array, *others: Array) -> Array:
        return jax.linear_transpose(lambda grad: backward(grad, *others), result)(tangent)[0]

    return rule


def picked(pick: Callable[[Array, Any], Array], table: Array, positions: Any) -> Array:
    """`pick(table, positions)`. In half precision, the gradients of repeated positions add up in float32.

    In bfloat16 itself, a sum of ones stalls at 256.
    """
    is_half = table.dtype in (jnp.float16, jnp.bfloat16)
    return _picked_from_halves(pick, table, positions) if is_half else pick(table, positions)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _picked_from_halves(pick: Callable[[Array, Any], Array], table: Array, positions: Any) -> Array:
    return pick(table, positions)


@_picked_from_halves.defjvp
def _picked_jvp(pick: Callable[[Array, Any], Array], primals: Any, tangents: Any) -> tuple[Array, Array]:
    table, positions = primals
    change = pick(tangents[0].astype(np.float32), positions).astype(table.dtype)
    return _picked_from_halves(pick, table, positions), change


def only_where(mask: Array, x: Array, elsewhere: float = 0) -> Array:
    """`x` where `mask` is true. Unlike a product with the mask, this stops an infinite gradient too.

    It takes half as long to trace as `jnp.where`.
    """
    shape = lax.broadcast_shapes(jnp.shape(mask), x.shape)
    filling = lax.broadcast_in_dim(np.array(elsewhere, x.dtype), shape, ())
    return lax.select(jnp.broadcast_to(mask, shape), jnp.broadcast_to(x, shape), filling)


def flat(tangent: Array, result: Array, *arguments: Array) -> Array:
    """The rule for an argument that the result does not vary with."""
    return jnp.zeros_like(result)


def quotient_or_zero(numerator: Array, denominator: Array) -> Array:
    """A quotient that is zero where the denominator is, with a finite derivative there."""
    vanishes = denominator == 0
    return jnp.where(vanishes, 0, numerator / jnp.where(vanishes, 1, denominator))
