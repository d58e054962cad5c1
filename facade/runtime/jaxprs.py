"""Helpers for JAX's traced programs. `jax.extend.core` has their equals, but takes a tenth of a second to import."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.core
import numpy as np
from jax import Array

NESTED = {"jit": "jaxpr", "closed_call": "call_jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}
"""The primitives that only call another jaxpr, and the parameter that holds it."""


def is_literal(atom: Any) -> bool:
    return hasattr(atom, "val")


def literal_value(atom: Any) -> Any:
    return np.asarray(atom.val, atom.aval.dtype)


def evaluate(closed: Any, arguments: Sequence[Any]) -> list[Array]:
    return list(jax.core.eval_jaxpr(closed.jaxpr, closed.consts, *arguments))
