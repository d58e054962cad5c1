"""Replays a traced function with some of JAX's primitives written another way."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from facade.runtime.jaxprs import NESTED, bind, evaluate, is_literal, literal_value, programs_in

Rewrite = Callable[[Any], Callable[..., Any] | None]
"""Given an equation, gives a function to call in its place, or None to leave it."""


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
        scope = str(equation.source_info.name_stack)  # What a profile shows it under.
        with jax.named_scope(scope) if scope else nullcontext():
            if primitive.name in NESTED:
                results: Any = replay(equation.params[NESTED[primitive.name]], operands, rewrite)
            elif (replacement := rewrite(equation)) is not None:
                results = replacement(*operands)
            else:
                results = primitive.bind(*operands, **equation.params)
        known.update(zip(equation.outvars, results if primitive.multiple_results else [results], strict=True))
    return [*map(value_of, jaxpr.outvars)]


def replayed(rewrite: Rewrite, function: Callable[..., Any]) -> Callable[..., Any]:
    """An equal of a function of arrays, which traces it and calls `replay`."""

    def rewritten(*arguments: Any) -> Any:
        closed, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)
        return jax.tree.unflatten(jax.tree.structure(shapes), replay(closed, jax.tree.leaves(arguments), rewrite))

    return rewritten


def everywhere(rewrite: Rewrite, function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `replayed`, but it rewrites inside loops and branches too."""

    def at_any_depth(equation: Any) -> Callable[..., Any] | None:
        if replacement := rewrite(equation):
            return replacement
        if not any(meets(rewrite, body) for body in programs_in(equation)):
            return None
        if equation.primitive.name == "remat2":  # Its body may hold no constants, which a trace of it can have.
            return everywhere(rewrite, partial(jax.core.eval_jaxpr, equation.params["jaxpr"], ()))
        return lambda *operands: bind(equation, operands, **jax.tree.map(traced_again, equation.params))

    def traced_again(parameter: Any) -> Any:
        if not hasattr(parameter, "consts"):
            return parameter
        return jax.make_jaxpr(lambda *arrays: replay(parameter, arrays, at_any_depth))(*parameter.in_avals)

    return replayed(at_any_depth, function)


def meets(rewrite: Rewrite, jaxpr: Any) -> bool:
    """Whether it would change an equation at any depth."""
    return any(rewrite(each) or any(meets(rewrite, body) for body in programs_in(each)) for each in jaxpr.eqns)


def finishing_early(closed: Any, arguments: Sequence[Array], finish: Callable[[int, Array], Array]) -> list[Array]:
    """Replay, passing each result through `finish(number, result)` before the other results make use of it."""
    numbers = {atom: number for number, atom in enumerate(closed.jaxpr.outvars) if not is_literal(atom)}
    done = set()

    def rewrite(equation: Any) -> Callable[..., Any] | None:
        if equation.primitive.multiple_results or (number := numbers.get(equation.outvars[0])) is None:
            return None
        done.add(number)
        return lambda *operands: finish(number, equation.primitive.bind(*operands, **equation.params))

    results = replay(closed, arguments, rewrite)
    return [result if number in done else finish(number, result) for number, result in enumerate(results)]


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
