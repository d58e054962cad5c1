"""Has a JAX function's derivative factorise the very matrices that the function did.

A backward call computes its function again, and another program may round a matrix otherwise, and so choose other
signs for its vectors (`runtime/choices.py`). So a first evaluation also gives what it factorised, and later ones take
that in place of what they compute.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from facade.core import loops
from facade.runtime.choices import chooses
from facade.runtime.jaxprs import bind, is_literal
from facade.runtime.listings import count_whole

Kept = Any
"""A pytree of arrays with an entry for each equation that chooses. None in a first evaluation."""
Outcome = tuple[list[Array], Kept]


def _pin(array: Array, kept: Array) -> Array:
    """The value of `kept` with the derivatives of `array`. In a scan, JAX would drop a `custom_jvp` at second order."""
    zero = lax.stop_gradient(array) - array
    return kept - jnp.where(jnp.isfinite(zero), zero, 0)


def _pinned(arrays: Sequence[Any], kept: Kept) -> Outcome:
    """The arrays with the values that were kept, and what to keep: None for each that rounding does not touch."""
    if kept is not None:
        arrays = [
            array if earlier is None else _pin(array, earlier) for array, earlier in zip(arrays, kept, strict=True)
        ]
    return list(arrays), [array if jnp.issubdtype(jax.typeof(array).dtype, jnp.inexact) else None for array in arrays]


def evaluate_pinned(program: Any, arguments: Sequence[Array], kept: Kept = None) -> Outcome:
    """A jaxpr's results, and what to pass as `kept` for another evaluation to choose as this one did."""
    jaxpr, consts = getattr(program, "jaxpr", program), getattr(program, "consts", ())
    known = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*consts, *arguments), strict=True))
    found: list[Kept] = []

    def values_of(atoms: Sequence[Any]) -> list[Any]:
        return [atom.val if is_literal(atom) else known[atom] for atom in atoms]

    for equation in jaxpr.eqns:
        if chooses(equation):
            rule = _RULES.get(equation.primitive.name, _from_outside)
            results, own = rule(equation, values_of(equation.invars), kept and kept[len(found)])
            found.append(own)
        else:
            results = _results(equation, values_of(equation.invars))
        known.update(zip(equation.outvars, results, strict=True))
    return values_of(jaxpr.outvars), found


def _results(equation: Any, operands: Sequence[Array]) -> list[Array]:
    results = bind(equation, operands)
    return list(results) if equation.primitive.multiple_results else [results]


def _from_outside(equation: Any, operands: list[Array], kept: Kept) -> Outcome:
    """For a factorisation itself, and for what cannot be opened, such as a function with a derivative of its own."""
    operands, found = _pinned(operands, kept)
    return _results(equation, operands), found


def _while(equation: Any, operands: list[Array], kept: Kept) -> Outcome:
    """No gradient goes through such a loop, so only its results count."""
    return _pinned(_results(equation, operands), kept)


def _jit(equation: Any, operands: list[Array], kept: Kept) -> Outcome:
    return evaluate_pinned(equation.params["jaxpr"], operands, kept)


def _checkpoint(equation: Any, operands: list[Array], kept: Kept) -> Outcome:
    outcome: Outcome = jax.checkpoint(partial(_jit, equation), policy=equation.params["policy"])(operands, kept)
    return outcome


def _scan(equation: Any, operands: list[Array], kept: Kept) -> Outcome:
    body, length = equation.params["jaxpr"], equation.params["length"]
    carried = count_whole(body.out_avals, [result.aval for result in equation.outvars])
    unsliced = count_whole(body.in_avals, [operand.aval for operand in equation.invars])
    fixed, start, sliced = operands[: unsliced - carried], operands[unsliced - carried : unsliced], operands[unsliced:]

    def turn(carry: list[Array], given: Any) -> tuple[list[Array], Outcome]:
        _, rows, earlier = given
        results, found = evaluate_pinned(body, [*fixed, *carry, *rows], earlier)
        return results[:carried], (results[carried:], found)

    carry, (stacks, found) = loops.scan(turn, start, (jnp.arange(length), sliced, kept), equation.params["reverse"])
    return [*carry, *stacks], found


def _cond(equation: Any, operands: list[Array], kept: Kept) -> Outcome:
    """Each branch has an entry. Those that are not taken fill theirs with zeros."""
    if equation.params.get("branches_platforms"):
        return _from_outside(equation, operands, kept)
    branches, (index, *arguments) = equation.params["branches"], operands
    entries = [jax.eval_shape(partial(evaluate_pinned, branch), arguments)[1] for branch in branches]

    def take(number: int) -> Outcome:
        found = jax.tree.map(jnp.zeros_like, entries)
        results, found[number] = evaluate_pinned(branches[number], arguments, kept and kept[number])
        return results, found

    outcome: Outcome = lax.switch(index, [partial(take, number) for number in range(len(branches))])
    return outcome


_RULES: dict[str, Callable[[Any, list[Array], Kept], Outcome]] = {
    "jit": _jit,
    "remat2": _checkpoint,
    "scan": _scan,
    "cond": _cond,
    "while": _while,
}
