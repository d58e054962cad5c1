"""Loops for kernels. A kernel is traced `inlined`, where `lax`'s own would be spelt out turn by turn."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax import Array, lax

from facade.runtime.jaxprs import inlined

State = TypeVar("State")


def scan(
    body: Callable[[State, Any], tuple[State, Any]], start: State, sequence: Any, reverse: bool = False
) -> tuple[State, Any]:
    with jax.disable_jit(False):
        return lax.scan(inlined(body), start, sequence, reverse=reverse)


def repeat(count: Any, body: Callable[[Array, State], State], start: State, unroll: bool | None = None) -> State:
    """Apply `body` to each number below `count`, which has the count's dtype, and to the state."""
    with jax.disable_jit(False):
        return lax.fori_loop(0, count, inlined(body), start, unroll=unroll)


def while_loop(condition: Callable[[State], Array], body: Callable[[State], State], start: State) -> State:
    with jax.disable_jit(False):
        return lax.while_loop(inlined(condition), inlined(body), start)
