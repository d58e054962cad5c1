"""Traces an operator once for all sizes, when it keeps coming at new ones.

A trace takes milliseconds, and a growing sequence or a mask would need one for each operator at each step. A *stencil*
is a plan that was traced with symbols for the sizes that vary. A plan that is cut from it only fills in their numbers.

JAX raises if a kernel asks of a symbol what its bounds do not settle, and the operator is then traced at each size as
before. But `==` just answers False. So a stencil serves only where that is true of the arguments: no open size is
small, and those that were distinct still are. A kernel that tests a size in any other way, such as `n % 2 == 0`, must
first make it an `int`, which raises for a symbol.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax

from facade.core.operators import Operator
from facade.core.plans import OperatorPlan, Stencil
from facade.runtime import devices, dtypes
from facade.runtime.symbols import Sizes, open_spec
from facade.runtime.values import Spec

SMALLEST, LARGEST = 5, (1 << 20) - 1
WITNESSES = 3
"""A stencil is made once this many earlier plans would have fitted it. It must agree with them."""
_REMEMBERED, _MAX_ATTEMPTS = 16, 16
# Kernels change their method at such sizes.
_THRESHOLDS = (256, 4096)

Passed = Sequence[Spec | dtypes.dtype | None]
Numbers = tuple[int, ...]
"""The distinct sizes among an operator's arguments, in order of appearance. Their symbols are s0, s1 and so on."""


class _Form(NamedTuple):
    """The sizes that a stencil serves, in JAX's notation."""

    terms: tuple[str, ...]
    bounds: tuple[str, ...]

    def symbols(self) -> Sequence[Any]:
        return jax.export.symbolic_shape(", ".join(self.terms), constraints=self.bounds)

    def fits(self, numbers: Numbers) -> bool:
        sizes = _sizes(numbers)
        return tuple(map(sizes.evaluate, self.terms)) == numbers and all(map(sizes.evaluate, self.bounds))


class _Family:
    """The plans of an operator that differ only in their sizes."""

    def __init__(self) -> None:
        self.traced: list[tuple[Numbers, OperatorPlan]] = []
        self.stencils: dict[_Form, Stencil | None] = {}

    def stencil_for(self, numbers: Numbers, trace: Callable[[Sequence[Any]], OperatorPlan]) -> Stencil | None:
        for form, stencil in [*self.stencils.items()]:
            if stencil is not None and form.fits(numbers):
                return stencil
        for form in self._untried(numbers):
            witnesses = [(_sizes(earlier), plan) for earlier, plan in self.traced if form.fits(earlier)]
            if len(witnesses) >= WITNESSES:
                self.stencils[form] = Stencil.attempt(partial(trace, form.symbols()), witnesses[-WITNESSES:])
                return self.stencils[form]
        return None

    def _untried(self, numbers: Numbers) -> Iterator[_Form]:
        if len(self.traced) < WITNESSES or len(self.stencils) >= _MAX_ATTEMPTS:
            return
        for terms, count in Counter(_terms(numbers, earlier) for earlier, _ in self.traced).most_common():
            if count < WITNESSES:
                return
            # A slice's length must be known not to exceed its source's, for example.
            fixed = [int(term) for term in terms if term.isdigit()]
            for edges in ((), (*_THRESHOLDS, *fixed)):
                if (form := _Form(terms, _bounds(terms, numbers, edges))) not in self.stencils:
                    yield form


def _sizes(numbers: Numbers) -> Sizes:
    return Sizes({f"s{place}": number for place, number in enumerate(numbers)})


def _terms(numbers: Numbers, earlier: Numbers) -> tuple[str, ...]:
    """Each size as a constant if it has not changed, and else as a symbol, or a multiple or offset of a smaller one."""
    terms = [*map(str, numbers)]
    free: list[tuple[int, int, str]] = []
    for now, before, place in sorted(zip(numbers, earlier, range(len(numbers)), strict=True)):
        if now == before:
            continue
        for base_now, base_before, symbol in free:
            if now - base_now == before - base_before:
                terms[place] = f"{symbol} + {now - base_now}"
                break
            if now % base_now == 0 and now * base_before == before * base_now:
                terms[place] = f"{now // base_now} * {symbol}"
                break
        else:
            terms[place] = f"s{place}"
            free.append((now, before, terms[place]))
    return tuple(terms)


def _bounds(terms: Sequence[str], numbers: Numbers, edges: Sequence[int]) -> tuple[str, ...]:
    """Keep each symbol between the edges on either side of its present number."""
    bounds: list[str] = []
    for term, number in zip(terms, numbers, strict=True):
        if term.isidentifier():
            low = max((edge for edge in edges if edge <= number), default=SMALLEST)
            high = min((edge - 1 for edge in edges if edge > number), default=LARGEST)
            bounds += f"{term} >= {low}", f"{term} <= {high}"
    return tuple(bounds)


def _resized(item: Any, change: Callable[[int], Any]) -> Any:
    if type(item) is tuple:
        return tuple([_resized(part, change) for part in item])
    return change(item) if type(item) is int and SMALLEST <= item <= LARGEST else item


@lru_cache(maxsize=1024)
def _family(key: Hashable) -> _Family:
    return _Family()


def plan_for(
    operator: Operator, static: tuple[Any, ...], passed: Passed, result: dtypes.dtype | None, settings: Hashable
) -> OperatorPlan:
    """A new plan, cut from a stencil if one fits and otherwise traced. `settings` are all else that a trace reads."""
    places: dict[int, int] = {}
    slots = tuple((slot.shape, slot.dtype, slot.device) if isinstance(slot, Spec) else slot for slot in passed)
    outline = _resized((static, slots), lambda size: f"s{places.setdefault(size, len(places))}")
    if not (places and operator.built_in):
        return OperatorPlan(operator, static, passed, result)

    def trace(symbols: Sequence[Any]) -> OperatorPlan:
        open_static, open_slots = _resized((static, slots), lambda size: symbols[places[size]])
        specs = [open_spec(*slot) if type(slot) is tuple else slot for slot in open_slots]
        return OperatorPlan(operator, open_static, specs, result)

    family, numbers = _family((operator, outline, result, settings)), tuple(places)
    if (stencil := family.stencil_for(numbers, trace)) is not None:
        return OperatorPlan(operator, static, passed, result, (stencil, _sizes(numbers)))
    plan = OperatorPlan(operator, static, passed, result)
    if not isinstance(plan.call.device, devices.Mesh):  # Only the NumPy tier can do without a trace.
        family.traced = [*family.traced[1 - _REMEMBERED :], (numbers, plan)]
    return plan


forget = _family.cache_clear
