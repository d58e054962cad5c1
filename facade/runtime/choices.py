"""Finds work whose result is one of several right ones, which must then always come from the same library.

A factorisation's signs, order and pivots are its library's choice. A backward call factorises again, so if NumPy had
run the forward call and XLA chose otherwise, the gradient would be wrong. Up to JAX 0.12.1, XLA on the CPU calls
SciPy's LAPACK, as the NumPy tier does. Later releases bring their own, and an accelerator has another.

Even one library chooses otherwise for a matrix that was rounded otherwise, as it may be in another program. So
activations that lead up to a choice are kept, where they would otherwise be computed again.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

import jax

from facade.runtime import devices
from facade.runtime.host_linalg import XLA_HAS_ITS_OWN_LAPACK
from facade.runtime.jaxprs import programs_in

_CHOOSING = ("eig", "eigh", "geqrf", "lu", "qr", "svd")
_CANCELS = "any_factors"


def cancelling(kernel: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a kernel that gives the same results whatever its factorisations choose, as an inverse does."""

    @wraps(kernel)
    def marked(*arguments: Any, **named: Any) -> Any:
        with jax.named_scope(_CANCELS):
            return kernel(*arguments, **named)

    return marked


def numpy_chooses_alike(device: devices.device | None) -> bool:
    return devices.is_host(device) and not XLA_HAS_ITS_OWN_LAPACK


def chooses(equation: Any) -> bool:
    factorises = equation.primitive.name in _CHOOSING or any(map(is_a_choice, programs_in(equation)))
    return factorises and _CANCELS not in str(equation.source_info.name_stack)


def is_a_choice(jaxpr: Any) -> bool:
    return any(map(chooses, jaxpr.eqns))
