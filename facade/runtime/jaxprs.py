"""Helpers for JAX's traced programs. `jax.extend.core` has their equals, but takes a tenth of a second to import."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import jax.core
import numpy as np
from jax import Array

Params = ParamSpec("Params")
Result = TypeVar("Result")

NESTED = {"jit": "jaxpr", "closed_call": "call_jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}
"""The primitives that only call another jaxpr, and the parameter that holds it."""


def inlined(function: Callable[Params, Result]) -> Callable[Params, Result]:
    """Saves up to half the time of a trace at a new shape, by not making each call of `jax.numpy` a `jit` of its own.

    JAX would also unroll a loop whose length is known, so kernels take theirs from `core/loops.py`.
    """
    return jax.disable_jit()(function)


def is_literal(atom: Any) -> bool:
    return hasattr(atom, "val")


def literal_value(atom: Any) -> Any:
    return np.asarray(atom.val, atom.aval.dtype)


def programs_in(equation: Any) -> list[Any]:
    """The jaxprs among an equation's parameters."""
    found = (getattr(each, "jaxpr", each) for each in jax.tree.leaves([*equation.params.values()]))
    return [each for each in found if hasattr(each, "eqns")]


def calls_python(jaxpr: Any) -> bool:
    return any("callback" in each.primitive.name or any(map(calls_python, programs_in(each))) for each in jaxpr.eqns)


def bind(equation: Any, operands: Sequence[Any], **changed: Any) -> Any:
    """Repeat an equation on other operands. Gives a list if its primitive can have several results."""
    with equation.ctx.manager:
        return equation.primitive.bind(*operands, **equation.primitive.get_bind_params(equation.params | changed))


def evaluate(closed: Any, arguments: Sequence[Any]) -> list[Array]:
    return list(jax.core.eval_jaxpr(closed.jaxpr, closed.consts, *arguments))
