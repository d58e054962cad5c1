"""Replays a traced function with some of JAX's primitives written another way. Results keep their meaning."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime.jaxprs import NESTED, evaluate, is_literal, literal_value

Rewrite = Callable[[Any], Callable[..., Any] | None]
"""Given an equation, gives a function to call in its place, or None to leave it."""

# Below this many elements, a rewrite costs more than it saves.
_LARGE = 4096


def _applies(rewrite: Rewrite, closed: Any) -> bool:
    return any(
        _applies(rewrite, equation.params[NESTED[name]])
        if (name := equation.primitive.name) in NESTED
        else rewrite(equation)
        for equation in closed.jaxpr.eqns
    )


def replay(closed: Any, arguments: Sequence[Array], rewrite: Rewrite) -> list[Array]:
    """The result must not be differentiated, because custom derivative rules are dropped."""
    if not _applies(rewrite, closed):
        return evaluate(closed, arguments)
    jaxpr = closed.jaxpr
    known = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*closed.consts, *arguments), strict=True))

    def value_of(atom: Any) -> Any:
        return literal_value(atom) if is_literal(atom) else known[atom]

    for equation in jaxpr.eqns:
        primitive, operands = equation.primitive, [*map(value_of, equation.invars)]
        if primitive.name in NESTED:
            results: Any = replay(equation.params[NESTED[primitive.name]], operands, rewrite)
        elif (replacement := rewrite(equation)) is not None:
            results = replacement(*operands)
        else:
            results = primitive.bind(*operands, **equation.params)
        known.update(zip(equation.outvars, results if primitive.multiple_results else [results], strict=True))
    return [*map(value_of, jaxpr.outvars)]


def for_cpu(equation: Any) -> Callable[..., Any] | None:
    """Faster forms of the gradients of biases and weights, which XLA's CPU backend runs slowly as JAX writes them."""
    name, params = equation.primitive.name, equation.params
    if name not in ("reduce_sum", "dot_general"):
        return None
    first, result = equation.invars[0].aval, equation.outvars[0].aval
    if first.dtype != np.float32 or first.size < _LARGE or not result.size:
        return None

    if name == "reduce_sum":
        # A sum over several dimensions is a scalar loop, but a product with ones is vectorised.
        axes = sorted(params["axes"])
        kept = [axis for axis in range(first.ndim) if axis not in axes]
        if len(axes) < 2 or not kept or kept != list(range(kept[0], kept[-1] + 1)):
            return None
        before, after = math.prod(first.shape[: kept[0]]), math.prod(first.shape[kept[-1] + 1 :])

        def total(x: Array) -> Array:
            rows = x.reshape(-1, after) @ jnp.ones(after, x.dtype) if after > 1 else x
            return (jnp.ones(before, x.dtype) @ rows.reshape(before, -1)).reshape(result.shape)

        return total

    # The fast matrix library takes only products that contract the last dimension of the left operand.
    (left_axes, right_axes), (batch, _) = params["dimension_numbers"]
    leading = tuple(range(first.ndim - 1))
    if batch or not leading or not tuple(left_axes) == tuple(right_axes) == leading or result.dtype != first.dtype:
        return None
    count = math.prod(first.shape[:-1])
    return lambda a, b: (lax.optimization_barrier(a.reshape(count, -1).T) @ b.reshape(count, -1)).reshape(result.shape)


def with_narrow_indices(equation: Any) -> Callable[..., Any] | None:
    """Makes a function safe to lower with 64-bit types off, as inside a user's `jax.jit`.

    JAX lowers these primitives by tracing Python code again, under the user's settings, which fails on int64.
    """
    primitive, params = equation.primitive, equation.params
    if primitive.name in ("argmax", "argmin"):
        return lambda x: primitive.bind(x, **params | {"index_dtype": np.dtype(np.int32)}).astype(params["index_dtype"])
    family = primitive.name.partition("-")[0]
    indices = {"gather": 1, "scatter": 1, "dynamic_slice": 1, "dynamic_update_slice": 2}.get(family)
    if indices is None:
        return None
    end = 2 if family == "scatter" else len(equation.invars)

    def narrowed(*operands: Array) -> Any:
        narrow = [jnp.asarray(index).astype(jnp.int32) for index in operands[indices:end]]
        return primitive.bind(*operands[:indices], *narrow, *operands[end:], **params)

    return narrowed
