"""NumPy rules for special functions. NumPy has none, and SciPy takes longer to import than they take to compile."""

from __future__ import annotations

import math
from functools import cache, partial
from typing import Any

import numpy as np
from jax import lax

from facade.runtime import devices
from facade.runtime.host_chunks import Demand, in_chunks, xla_for_large
from facade.runtime.host_types import Allowance, Function, Rule, Unsupported
from facade.runtime.listings import Step

# For float32: the points of each function's grid in a unit, and where the function has settled.
_ERF_STEPS, _ERF_END = 2048, 4
_ERFC_STEPS, _ERFC_END = 256, 11
_SMALL_CHUNK = 4096
# `erf_inv` must stay here: normal draws in float64 use it, and have the same bits in every tier.
_BORROWED = "bessel_i0e bessel_i1e erf_inv igamma igamma_grad_a igammac polygamma zeta".split()
_DEMANDS = {"erf": Demand(slowness=8), "erfc": Demand(slowness=16)}


@cache
def _error_table(name: str, steps: int, end: int, dtype: type) -> tuple[Any, Any]:
    """The values and slopes of erf or erfc, on a grid."""
    grid = np.arange(-end * steps, end * steps + 1) / steps
    slopes = np.exp(-grid * grid) * ((2 if name == "erf" else -2) / math.sqrt(math.pi))
    return np.fromiter(map(getattr(math, name), grid.tolist()), dtype), slopes.astype(dtype)


def _erf(x: Any) -> Any:
    """The tangent at the nearest point of the grid."""
    values, slopes = _error_table("erf", _ERF_STEPS, _ERF_END, np.float32)
    x = x.clip(-_ERF_END, _ERF_END)
    steps = np.rint(x * _ERF_STEPS)
    index = (steps + _ERF_END * _ERF_STEPS).astype(np.intp)
    return values.take(index, mode="clip") + slopes.take(index, mode="clip") * (x - steps * (1 / _ERF_STEPS))


def _erfc(x: Any) -> Any:
    """Its tail needs a short series from the nearest point, in double precision."""
    values, slopes = _error_table("erfc", _ERFC_STEPS, _ERFC_END, np.float64)
    x = x.clip(-_ERFC_END, _ERFC_END)
    steps = np.rint(x * _ERFC_STEPS)
    near, index = steps / _ERFC_STEPS, steps.astype(np.intp) + _ERFC_END * _ERFC_STEPS
    gap = x - near
    series = gap * (1 - gap * (near - gap * (near * near * (2 / 3) - 1 / 3)))
    return (values.take(index, mode="clip") + slopes.take(index, mode="clip") * series).astype(np.float32)


def _error_function(step: Step) -> Function:
    name, result = step.name, step.results[0]
    if result.dtype != np.float32 or result.size <= 256:
        each = np.frompyfunc(getattr(math, name), 1, 1)
        return lambda x: np.asarray(each(x), x.dtype)
    return xla_for_large(_erf if name == "erf" else _erfc, getattr(lax, name), _DEMANDS[name])


def _borrowed(name: str, *operands: Any) -> Any:
    """XLA's own answer, from one program that serves every shape."""
    if not devices.xla_is_usable():
        raise Unsupported
    return in_chunks(getattr(lax, name), *operands, chunk=_SMALL_CHUNK)


def _is_away_from_poles(x: Any) -> bool:
    """What the gamma functions give at and between their poles is XLA's to say."""
    return bool(((x >= np.finfo(x.dtype).tiny) & (x < 1e30)).all())


def _lgamma(step: Step) -> Function:
    cost, each = step.results[0].size // 8, np.frompyfunc(math.lgamma, 1, 1)
    allowance = Allowance(cost)

    def lgamma(x: Any) -> Any:
        allowance.spend(cost)
        return np.asarray(each(x), x.dtype) if _is_away_from_poles(x) else _borrowed("lgamma", x)

    return lgamma


# Stirling's series for digamma, in 1 / x**2. It reaches double precision once x has been raised by the shift.
_DIGAMMA_SERIES = (1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12, 0)
_DIGAMMA_SHIFT = 10


def _digamma(x: Any) -> Any:
    if not _is_away_from_poles(x):
        return _borrowed("digamma", x)
    wide = x.astype(np.float64)
    far = wide + _DIGAMMA_SHIFT
    at_far = np.log(far) - 0.5 / far - np.polyval(_DIGAMMA_SERIES, 1 / (far * far))
    return (at_far - sum(1 / (wide + shift) for shift in range(_DIGAMMA_SHIFT))).astype(x.dtype)


SPECIAL_RULES: dict[str, Rule] = {
    **dict.fromkeys(_BORROWED, lambda step: partial(_borrowed, step.name)),
    "digamma": lambda step: _digamma,
    "erf": _error_function,
    "erfc": _error_function,
    "lgamma": _lgamma,
}
