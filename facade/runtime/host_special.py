"""NumPy rules for special functions, which are mostly SciPy's."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from jax import lax
from scipy import special

from facade.runtime import devices
from facade.runtime.host_chunks import Demand, in_chunks, xla_for_large
from facade.runtime.host_types import Function, Rule, Unsupported
from facade.runtime.listings import Step

# GELU needs erf in float32, where a table is quicker than SciPy from this many elements on.
_WORTH_A_TABLE = 2048
# The points of its grid in a unit, and where the function has settled.
_ERF_STEPS, _ERF_END = 2048, 4
_SMALL_CHUNK = 4096
_DEMANDS = {"erf": Demand(slowness=8), "erfc": Demand(slowness=24)}


@cache
def _erf_table() -> tuple[Any, Any]:
    """The values and slopes on a grid."""
    grid = np.arange(-_ERF_END * _ERF_STEPS, _ERF_END * _ERF_STEPS + 1) / _ERF_STEPS
    return special.erf(grid).astype(np.float32), (np.exp(-grid * grid) * (2 / math.sqrt(math.pi))).astype(np.float32)


def _erf(x: Any) -> Any:
    """The tangent at the nearest point of the grid."""
    values, slopes = _erf_table()
    x = x.clip(-_ERF_END, _ERF_END)
    steps = np.rint(x * _ERF_STEPS)
    index = (steps + _ERF_END * _ERF_STEPS).astype(np.intp)
    return values.take(index, mode="clip") + slopes.take(index, mode="clip") * (x - steps * (1 / _ERF_STEPS))


def _error_function(step: Step) -> Function:
    name, result = step.name, step.results[0]
    function: Function = getattr(special, name)
    if result.dtype != np.float32 or result.size < _WORTH_A_TABLE:
        return function
    return xla_for_large(_erf if name == "erf" else function, getattr(lax, name), _DEMANDS[name])


def _borrowed(name: str, *operands: Any) -> Any:
    """XLA's own answer, from one program that serves every shape."""
    if not devices.xla_is_usable():
        raise Unsupported
    return in_chunks(getattr(lax, name), *operands, chunk=_SMALL_CHUNK)


def _from_scipy(function: Function, is_like_xla: Callable[..., Any] = lambda x: True) -> Rule:
    """At some poles and infinities SciPy has other conventions than XLA, which then has its say."""

    def run(step: Step, *operands: Any) -> Any:
        if not np.all(is_like_xla(*operands)):
            return _borrowed(step.name, *operands)
        return function(*(x.astype(np.float64) for x in operands)).astype(step.results[0].dtype)

    return lambda step: partial(run, step)


SPECIAL_RULES: dict[str, Rule] = {
    **dict.fromkeys(("igamma_grad_a", "polygamma"), lambda step: partial(_borrowed, step.name)),
    "bessel_i0e": _from_scipy(special.i0e),
    "bessel_i1e": _from_scipy(special.i1e),
    "digamma": _from_scipy(special.psi, lambda x: x != 0),
    "erf": _error_function,
    "erf_inv": _from_scipy(special.erfinv),
    "erfc": _error_function,
    "igamma": _from_scipy(special.gammainc, lambda a, x: (a != 0) & ~np.isinf(a)),
    "igammac": _from_scipy(special.gammaincc, lambda a, x: (a != 0) & ~np.isinf(a)),
    "lgamma": _from_scipy(lambda x: np.where(np.isinf(x), np.inf, special.gammaln(x))),
    "zeta": _from_scipy(special.zeta, lambda s, q: ~((s <= 1) | (q <= 0) | np.isinf(s) | np.isinf(q))),
}
