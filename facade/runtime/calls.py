"""A call is a kernel traced for one set of shapes, dtypes and static arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from types import NoneType
from typing import Any
from weakref import WeakKeyDictionary

import jax
import numpy as np
from jax import Array, lax

from facade.runtime import allocator, checks, choices, devices, dtypes, host, host_costs, mappings, patches, xla
from facade.runtime.frames import roomy
from facade.runtime.host_types import ELEMENTS_PER_COST, HOST_ELEMENTS, cost_of_compiling
from facade.runtime.jaxprs import calls_python, evaluate
from facade.runtime.listings import Listing, multiplications
from facade.runtime.symbols import Sizes, can_be_filled, open_spec
from facade.runtime.values import Spec

# A call that makes arrays of up to this many elements runs on NumPy until that has cost about as much as compiling it.
TRIAL_ELEMENTS = 1 << 24
# NumPy multiplies matrices of so many terms in about the time that it takes to launch on an accelerator and wait.
_TERMS_PER_LAUNCH = 1 << 22
# Handing a call its operands takes as long as so many NumPy calls on small arrays.
_HANDLING = 4
_IN_LAYERS = frozenset(("dot_general", "conv_general_dilated", "scan"))


class Call:
    """What recording needs to know about an operation, worked out once and reused.

    `function` takes one array for each operand, then one 0-dim array for each Python number,
    and returns a sequence of arrays. Tracing it here is what raises shape errors at once.

    If it is `like` a call with open sizes, at some numbers for them, it is traced only when XLA needs it.
    """

    recipe: tuple[Any, ...] = ()
    """What another process needs to make the same call: the arguments of its plan, then each backward pattern."""
    maker: Callable[[], object] = NoneType
    """A weak reference to its plan. For as long as that lives, equal work gets this very call."""
    results: tuple[Spec, ...]
    is_backward = False
    _trials = 0
    _traced: tuple[Any, list[checks.Check]] | None = None

    def __init__(
        self,
        name: str,
        function: Callable[..., Sequence[Array]],
        operands: Sequence[Spec],
        numbers: Sequence[np.dtype[Any]],
        device: devices.device | None,
        operations: int = 1,
        like: tuple[Call, Sizes] | None = None,
    ) -> None:
        self.operations = operations
        """How many operators it stands for: more than one if it replays a trace."""
        self.name = name
        self.function = function
        self.operands = tuple(operands)
        self.numbers = tuple(numbers)
        self.device = device
        self._like = like
        self.checks: int = len(self.conditions) if like is None else like[0].checks
        """How many conditions its kernel states."""
        if like is None:
            results = self.jaxpr.out_avals[: len(self.jaxpr.out_avals) - 2 * self.checks]
            self.results = tuple(open_spec(r.shape, dtypes.from_numpy(r.dtype), device) for r in results)
        else:
            self.results = tuple(map(like[1].spec, like[0].results))
        self.plain_on = device if len(self.results) == 1 and not self.checks else False
        """Most calls have one result and no checks. Recording has a short path for them, if its work is there too."""

    @property
    def _arguments(self) -> list[jax.ShapeDtypeStruct]:
        return [spec.abstract() for spec in self.operands] + [jax.ShapeDtypeStruct((), d) for d in self.numbers]

    def _trace(self) -> tuple[Any, list[checks.Check]]:
        # In Python 3.11 `cached_property` takes one lock for all instances, which a fork could leave held.
        if self._traced is not None:
            return self._traced
        conditions: list[checks.Check] = []

        def with_checks(*arguments: Array) -> list[Array]:
            with checks.collecting() as found:
                results = [_strongly_typed(result) for result in self.function(*arguments)]
            conditions[:] = [check for check, _, _ in found]
            return results + [array for _, holds, detail in found for array in (holds, detail)]

        with xla.tracing():
            self._traced = _jaxpr_of(with_checks, self._arguments), conditions
        return self._traced

    @property
    def jaxpr(self) -> Any:
        """It gives the results, followed by a (holds, detail) pair for each of the `conditions`."""
        return self._trace()[0]

    @property
    def conditions(self) -> list[checks.Check]:
        return self._trace()[1]

    def is_like(self, general: Call, sizes: Sizes) -> bool:
        """Whether a call with open sizes, given these, takes the same steps on NumPy as this one."""
        if self.listing is None or general.listing is None or not can_be_filled(general.listing):
            return False
        listing = sizes.listing(general.listing)
        same_results = self.checks == general.checks and self.results == tuple(map(sizes.spec, general.results))
        return same_results and _work(listing) == _work(self.listing) and host.translate(listing) is not None

    def replay(self, *arguments: Array) -> list[Array]:
        """Repeat the traced operation inside a larger trace."""
        return evaluate(self.jaxpr, arguments)

    @cached_property
    def on_xla(self) -> Callable[..., Any]:
        compiled = xla.compile_for(self.device, self.replay, self._arguments, calls_python=self.may_raise)
        _compiled[self] = None
        return compiled

    @cached_property
    def may_raise(self) -> bool:
        """Whether it calls back into Python, as a function from `wrap_jax` can."""
        return self._like is None and calls_python(self.jaxpr.jaxpr)

    @cached_property
    def _traced_listing(self) -> Listing | None:
        return host.simplified(self.jaxpr)

    @property
    def listing(self) -> Listing | None:
        """Its steps on NumPy. None if it does more than compute arrays."""
        return self._traced_listing if self._like is None else _filled_listing(*self._like)

    @cached_property
    def on_host(self) -> host.Function | None:
        """This call as NumPy code, if it has such a form."""
        allocator.keep_for_numpy(max(spec.numel * spec.dtype.itemsize for spec in self.results))
        if self.listing is None or (not choices.numpy_chooses_alike(self.device) and self.is_a_choice):
            return None
        return host.translate(self.listing)

    @cached_property
    def is_a_choice(self) -> bool:
        """Whether its results show the signs, order or pivots that a factorisation chose."""
        return choices.is_a_choice(self.jaxpr.jaxpr) if self._like is None else self._like[0].is_a_choice

    @property
    def route(self) -> patches.Route | None:
        """The steps from an operand to its only result, if they just reshape and patch."""
        return patches.route_of(listing) if len(self.results) == 1 and (listing := self.listing) else None

    @cached_property
    def is_a_patch(self) -> bool:
        """Whether it gives its first operand with a part replaced."""
        route = self.route if self.operands[:1] == self.results else None
        return route is not None and route.source == 0 and len(route.patches) == 1

    @cached_property
    def on_host_in_place(self) -> host.Function | None:
        """For a call that only replaces part of its first operand, NumPy code that does so without a copy."""
        if not (self.is_a_patch and self.listing and (route := self.route)):
            return None
        return host.overwriting(self.listing, *route.patches)

    @cached_property
    def elements(self) -> int:
        """About the size of the largest array that it works through."""
        if self.listing is None:
            return max(spec.numel for spec in self.operands + self.results)
        if self.is_a_patch and (route := self.route):
            return host_costs.largest_array_in_place(self.listing, route)
        return host_costs.largest_array(self.listing)

    @cached_property
    def elements_made(self) -> int:
        """What fusion may spare: not the reading of a weight, nor the part of an array that a write leaves alone."""
        return min(self.elements, sum(spec.numel for spec in self.results))

    @cached_property
    def duration(self) -> float:
        """What it takes to run by itself, in NumPy calls on small arrays."""
        own = self.elements / ELEMENTS_PER_COST if self.listing is None else host_costs.duration(self.listing)
        return _HANDLING + own

    @cached_property
    def suits_host(self) -> bool:
        """Whether NumPy can run it quickly. For an accelerator too, that costs far less than a compilation."""
        if isinstance(self.device, devices.Mesh) or self.elements > HOST_ELEMENTS or self.on_host is None:
            return False
        assert self.listing is not None
        return devices.is_host(self.device) or sum(map(multiplications, self.listing.steps)) <= _TERMS_PER_LAUNCH

    @cached_property
    def is_light(self) -> bool:
        """Whether it suits NumPy and has no matrix product, convolution or recurrence, as a model's layers have."""
        if self.results[0].numel > HOST_ELEMENTS or self.listing is None:
            return False
        return _IN_LAYERS.isdisjoint(step.name for step in self.listing.steps) and self.suits_host

    @cached_property
    def costly_to_fetch(self) -> list[int]:
        """The places of the large operands of an accelerator's call. NumPy may pick from one only if it has it."""
        if devices.is_host(self.device):
            return []
        return [place for place, spec in enumerate(self.operands) if spec.numel > HOST_ELEMENTS]

    @cached_property
    def _max_trials(self) -> int:
        if self.listing is None or not devices.is_host(self.device):
            return 0
        effort = host_costs.effort(self.listing) if host_costs.largest_result(self.listing) <= TRIAL_ELEMENTS else 0
        return cost_of_compiling(len(self.listing.steps)) * ELEMENTS_PER_COST // effort if effort else 0

    @cached_property
    def _sorts(self) -> bool:
        return self.listing is not None and any(step.name == "sort" for step in self.listing.steps)

    @cached_property
    def lead_of_host(self) -> int:
        """If it is mostly a sort on the CPU, about how many additions' time NumPy takes less than XLA. Otherwise 0."""
        if (self._like and not self._like[0]._sorts) or self.listing is None or not devices.is_host(self.device):
            return 0
        saved = host_costs.saved_in_sorting(self.listing)
        return saved if 2 * saved > host_costs.effort(self.listing) and self.on_host else 0

    @cached_property
    def _is_best_on_host(self) -> bool:
        if self.listing is None or not devices.is_host(self.device):
            return False
        return self.lead_of_host > 0 or host_costs.only_reads_matrices(self.listing, HOST_ELEMENTS)

    def tries_host(self) -> bool:
        """Whether to run it on NumPy once more although it is large, in case its shape does not come again."""
        self._trials += 1
        return self._trials <= self._max_trials or self._is_best_on_host

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(map(repr, self.operands))})"


@roomy
def _jaxpr_of(function: Callable[..., Sequence[Array]], arguments: Sequence[jax.ShapeDtypeStruct]) -> Any:
    return jax.make_jaxpr(function)(*arguments)


@lru_cache(maxsize=16)
def _filled_listing(general: Call, sizes: Sizes) -> Listing | None:
    """Only the latest are kept: a listing is half of a call's memory, and is not needed after its first run."""
    return general.listing and sizes.listing(general.listing)


_compiled: WeakKeyDictionary[Call, None] = WeakKeyDictionary()
"""The calls that hold a program, oldest first."""


def _release_programs() -> None:
    for reference in _compiled.keyrefs()[: 1 + len(_compiled) // 8]:
        if (call := reference()) is not None:
            _compiled.pop(call, None)
            vars(call).pop("on_xla", None)


mappings.releasers.append(_release_programs)


def _work(listing: Listing) -> list[tuple[Any, ...]]:
    """The steps that depend on the inputs. Conversions are left out, because JAX picks an index's dtype by sizes."""
    varying, found = set(listing.inputs), []
    for step in listing.steps:
        if not varying.isdisjoint(step.operands):
            varying.update(step.results)
            if step.name != "convert_element_type":
                found.append((step.name, *(result.shape for result in step.results)))
    return found


def _strongly_typed(array: Any) -> Array:
    array = jax.numpy.asarray(array)
    return lax.convert_element_type(array, array.dtype) if array.weak_type else array
