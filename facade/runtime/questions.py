"""Answers a read in the midst of a forward pass without a cut, if the model's layers have no part in the answer.

A model may draw a number before each layer to see whether to skip it, or ask whether a mask has any ones. Cutting there
would split the step, and write out every activation so far. Those few calls run on NumPy instead, and their results
become inputs of the work that stays pending.
"""

from __future__ import annotations

from functools import partial
from itertools import count
from sys import getrefcount
from typing import Any

import numpy as np

from facade.runtime import stepwise, tiers
from facade.runtime.calls import Call
from facade.runtime.graphs import Graph
from facade.runtime.interrupts import before_handlers, uninterrupted
from facade.runtime.pending import Recorder, current, lock
from facade.runtime.values import Spec, Value
from facade.runtime.verification import verify

MAX_SLOTS = 48
# What stays among the entries is held until the next cut. Each value counts as `_LEAST_ELEMENTS` more than it has.
MAX_ELEMENTS, _LEAST_ELEMENTS = 1 << 24, 1 << 12


def answer(value: Value) -> None:
    """Compute a pending value by itself, if it is such a question. Otherwise do nothing."""
    recorder = current.recorder
    if recorder.is_in_a_pass and recorder.answered < MAX_ELEMENTS and not recorder.symbolic and tiers.host_allowed():
        with lock:
            before_handlers(partial(_answer, value, recorder))


def _needed_for(value: Value, recorder: Recorder) -> list[int]:
    """The slots that a value follows from. None at all if they are many, or the only ones, or include a layer."""
    entries, found, waiting = recorder.entries, set[int](), [value.slot] if value.recorder is recorder else []
    while waiting:
        if (slot := waiting.pop()) in found:
            continue
        instruction = entries[slot][0]
        if instruction is None:  # A further result leads to its call's first.
            waiting.append(slot - 1)
        elif type(instruction) is Spec:
            found.add(slot)
        elif type(call := instruction[0]) is Call and len(found) < MAX_SLOTS and call.is_light:
            found.update(range(slot, slot + len(call.results)))
            waiting += instruction[1:]
        else:
            return []
    return sorted(found) if len(found) < len(entries) else []


def _answer(value: Value, recorder: Recorder) -> None:
    if not (slots := _needed_for(value, recorder)):
        return
    instructions, payloads, _ = zip(*map(recorder.entries.__getitem__, slots), strict=True)
    if not {np.ndarray, tuple}.issuperset(map(type, payloads)):
        verify()
    if recorder.has_spoiled_input:
        return
    number_of = dict(zip(slots, count())).__getitem__
    wiring = tuple((each[0], *map(number_of, each[1:])) if type(each) is tuple else each for each in instructions)
    schedule = Graph(wiring, b"\1" * len(slots), (), (), None).schedule()
    sites = {number_of(slot): recorder.sites[slot] for slot in slots if slot in recorder.sites}
    results, failure = stepwise.run(schedule, [*payloads], sites, use_host=True)
    if failure is not None:  # The cut that follows will meet it again, and spoil all that it should.
        return
    recorder.reads_in_step += value.spec.dtype._numpy.kind in "iu"  # A whole number may be about to decide a shape.
    uninterrupted(partial(_settle, recorder, dict(zip(slots, results, strict=True))))


def _settle(recorder: Recorder, results: dict[int, Any]) -> None:
    """The newest entries are dropped, so that the graph does not show where the question came among the layers."""
    recorder.settle_early([slot for slot in results if type(recorder.entries[slot][0]) is tuple], results)
    first = len(recorder.entries)
    # A signal's handler may be asking while an operation is half recorded. That has a reference to the entries.
    while first - 1 in results and getrefcount(recorder.entries) == 2:
        first -= 1
    recorder.drop_last_inputs(first)
    recorder.answered += sum(recorder.entries[slot][0].numel + _LEAST_ELEMENTS for slot in results if slot < first)
