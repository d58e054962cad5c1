"""A linear map that is defined by its transpose.

`jax.custom_vjp` has no forward mode, and `jax.custom_jvp` works out the backward pass for itself. As the tangent of a
`custom_jvp`, this primitive gives both: reverse mode calls the given backward pass, whether or not that is truly
linear, and forward mode differentiates it with respect to its seed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

PullBack = Callable[[Any, list[Any]], list[Array]]
"""Takes what was saved and a cotangent or None for each result, and gives a cotangent for each tangent."""

_primitive = Primitive("push_forward")
_primitive.multiple_results = True


def zeros_like(array: Array) -> Array:
    """Keeps a 64-bit dtype, which a tensor's array can have even while JAX has those types off."""
    with jax.enable_x64(True):
        return jnp.zeros_like(array)


def push_forward(pull_back: PullBack, saved: Any, results: Sequence[Array], tangents: Sequence[Array]) -> list[Array]:
    """The tangents of `results`. Every traced array that `pull_back` uses must be in the pytree `saved`."""
    operands, tree = jax.tree.flatten((saved, [*map(zeros_like, results)], list(tangents)))
    return list(_primitive.bind(*operands, pull_back=pull_back, tree=tree))


def _evaluate(*operands: Array, pull_back: PullBack, tree: Any) -> list[Array]:
    saved, zeros, tangents = tree.unflatten(operands)
    return list(jax.vjp(lambda cotangents: pull_back(saved, cotangents), zeros)[1](tangents)[0])


def _transpose(cotangents: Sequence[Any], *operands: Any, pull_back: PullBack, tree: Any) -> list[Array | None]:
    saved, _, tangents = tree.unflatten(operands)
    grads = pull_back(saved, [None if isinstance(cotangent, ad.Zero) else cotangent for cotangent in cotangents])
    wanted = [grad if ad.is_undefined_primal(tangent) else None for grad, tangent in zip(grads, tangents, strict=True)]
    return [*[None] * (len(operands) - len(wanted)), *wanted]


def _differentiate(operands: Sequence[Array], tangents: Sequence[Any], **params: Any) -> Any:
    varied = {number: tangent for number, tangent in enumerate(tangents) if not isinstance(tangent, ad.Zero)}

    def of_varied(given: dict[int, Array]) -> list[Array]:
        return _evaluate(*(given.get(number, operand) for number, operand in enumerate(operands)), **params)

    return jax.jvp(of_varied, [{number: operands[number] for number in varied}], [varied])


def _batch(operands: Sequence[Array], axes: Sequence[int | None], pull_back: PullBack, tree: Any) -> Any:
    saved, *linear = tree.unflatten(operands)
    saved_axes, *linear_axes = tree.unflatten(axes)
    size = next(operand.shape[axis] for operand, axis in zip(operands, axes, strict=True) if axis is not None)
    zeros, tangents = jax.vmap(lambda arrays: arrays, (linear_axes,), axis_size=size)(linear)
    results = push_forward(jax.vmap(pull_back, (saved_axes, 0), axis_size=size), saved, zeros, tangents)
    return results, [0] * len(results)


_primitive.def_impl(_evaluate)
_primitive.def_abstract_eval(lambda *types, pull_back, tree: tree.unflatten(types)[1])
mlir.register_lowering(_primitive, mlir.lower_fun(_evaluate, multiple_results=True))
ad.primitive_transposes[_primitive] = _transpose
ad.primitive_jvps[_primitive] = _differentiate
batching.primitive_batchers[_primitive] = _batch
