"""Joins the calls of a graph that keeps running on NumPy into one function.

A Python loop over small things is too long to be worth compiling, yet its graph may be the same each time. Run one by
one, such calls spend most of their time in being handed their operands.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import jax
import numpy as np

from facade.runtime import host
from facade.runtime.graphs import Schedule, places_of_numbers
from facade.runtime.host_rules import is_a_view
from facade.runtime.host_types import Unsupported
from facade.runtime.listings import Listing, Variable

FEWEST_CALLS = 16
RUNS_PER_JOINING = 16
"""Joining the calls takes about as long as it saves in so many runs."""
# Longer calls, such as a transformer's, take longer to join and gain next to nothing.
_STEPS_PER_CALL = 2.5
# A joined function holds its smaller arrays until it returns.
_MAX_ELEMENTS = 1 << 22
# Copying so many elements takes about as long as joining saves on a step.
_COPIED_PER_STEP = 2048


class _Joined:
    """A schedule's steps as one function from its inputs and numbers to its results and the flags of its checks."""

    def __init__(self, schedule: Schedule) -> None:
        self._numbers = places_of_numbers(schedule.steps)
        numbers = {use: _variable((), dtype) for dtype, uses in self._numbers.items() for use in uses}
        inputs: dict[int, Variable] = {}
        made: dict[int, Variable] = {}
        steps, flags = [], []
        for (call, operands, slots, entry, start), spent in zip(schedule.steps, schedule.last_uses, strict=True):
            arguments = [
                made.get(slot) or inputs.setdefault(slot, _variable(spec.shape, spec.dtype._numpy))
                for slot, spec in zip(operands, call.operands, strict=True)
            ]
            arguments += (numbers[entry, start + i] for i in range(len(call.numbers)))
            assert call.listing is not None
            applied = _applied(call.listing, arguments)
            steps += applied.steps
            made.update(zip(slots, applied.outputs, strict=False))
            flags += applied.outputs[len(slots) :: 2]
            for slot in spent:
                made.pop(slot, None)
        self._inputs, self._outputs = [*inputs], [*made]
        large = (operands[place] for call, operands, *_ in schedule.steps for place in call.costly_to_fetch)
        self._costly_to_fetch = inputs.keys() & large
        listing = Listing([*inputs.values(), *numbers.values()], steps, [*made.values(), *flags])
        spare = _spare(listing)
        writes = (step.operands[0] for step in steps if step.name == "dynamic_update_slice")
        # By themselves, the calls may overwrite even the inputs.
        copies_much = sum(array.size for array in writes if array not in spare) > _COPIED_PER_STEP * len(steps)
        if copies_much or (function := host.translate(listing, spare)) is None:
            raise Unsupported
        self._function = function

    def has_run(self, buffers: list[Any]) -> bool:
        if any(type(buffers[slot]) is not np.ndarray for slot in self._costly_to_fetch):
            return False
        arguments = [*map(buffers.__getitem__, self._inputs)]
        for dtype, uses in self._numbers.items():
            arguments += [np.array(buffers[entry][position], dtype) for entry, position in uses]
        results = self._function(*arguments)
        if not all(results[len(self._outputs) :]):
            return False
        for slot, result in zip(self._outputs, results, strict=False):
            buffers[slot] = result
        return True


def _variable(shape: tuple[int, ...], dtype: Any) -> Variable:
    return Variable(jax.ShapeDtypeStruct(shape, dtype))


def _applied(listing: Listing, arguments: Sequence[Variable]) -> Listing:
    """A copy of the listing that starts from these variables."""
    renamed = dict(zip(listing.inputs, arguments, strict=True))
    steps = []
    for step in listing.steps:
        operands, results = tuple(map(renamed.get, step.operands, step.operands)), tuple(map(Variable, step.results))
        renamed.update(zip(step.results, results, strict=True))
        steps.append(step._replace(operands=operands, results=results))
    return Listing([*arguments], steps, [*map(renamed.get, listing.outputs, listing.outputs)])


def _spare(listing: Listing) -> set[Variable]:
    """The results of partial writes that the next write may change, because nothing can see them after it."""
    spare: set[Variable] = set()
    overwritten: set[Variable] = set()
    for step in listing.steps:
        spare -= overwritten.intersection(step.operands)
        # These copy what they take from their first operand. Any other step might give a view of it.
        copies = step.name in ("dynamic_slice", "dynamic_update_slice") and not is_a_view(step)
        spare.difference_update(step.operands[copies:])
        if step.name == "dynamic_update_slice":
            overwritten.add(step.operands[0])
            spare.add(step.results[0])
    return spare.difference(listing.outputs)


_joined: WeakKeyDictionary[Schedule, _Joined] = WeakKeyDictionary()


def is_joined(schedule: Schedule) -> bool:
    return schedule in _joined


def _suits(schedule: Schedule) -> bool:
    calls = schedule.calls
    if len(calls) < FEWEST_CALLS or not schedule.suits_host():
        return False
    steps = sum(len(call.listing.steps) * count for call, count in Counter(calls).items() if call.listing)
    return steps <= _STEPS_PER_CALL * len(calls) and sum(call.elements_made for call in calls) <= _MAX_ELEMENTS


def has_run(schedule: Schedule, buffers: list[Any]) -> bool:
    """Note that the schedule is to run on NumPy, and do so if it has a function. `buffers` starts as its payloads.

    If anything fails, nothing is changed: the calls then run one by one, which shows what is spoiled.
    """
    schedule.runs += 1
    try:
        if schedule.runs == RUNS_PER_JOINING and _suits(schedule):
            _joined[schedule] = _Joined(schedule)
        return (joined := _joined.get(schedule)) is not None and joined.has_run(buffers)
    except Exception:
        _joined.pop(schedule, None)
        return False
