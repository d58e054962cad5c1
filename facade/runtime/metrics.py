"""Works out a step's metrics, such as its accuracy, while the step is still running.

Compiled, those few small calls would queue behind the step. So they run on NumPy, on what the step has sent ahead.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import ref

import numpy as np

from facade.runtime import forecasts, tiers
from facade.runtime.checks import Failure
from facade.runtime.fused import Program
from facade.runtime.graphs import Graph
from facade.runtime.interrupts import before_handlers
from facade.runtime.parcels import MAX_ELEMENTS
from facade.runtime.pending import Recorder, lock
from facade.runtime.values import Value

MAX_CALLS = 32


class Sender(NamedTuple):
    """A recorder's latest launch that had a mailbox."""

    program: Program
    results: list[Callable[[], Value | None]]
    mailbox: Any
    """The mailbox's array, which tells this launch from a later one of another thread's."""

    def positions(self) -> dict[int, int]:
        """For the `id` of the reference to each small result of its forward pass, that result's position."""
        return {id(self.results[position]): position for position in self.program.for_metrics}

    def soonest(self, position: int, buffer: Any) -> Any:
        """Wait for the copy of a result that it sends ahead. If there is none, give the result's own `buffer`."""
        mailbox, parcels = self.program.mailbox, self.program.parcels
        if mailbox is None or mailbox.array is not self.mailbox:
            return buffer
        if position in parcels:
            return buffer if (copy := parcels[position].collect()) is None else copy
        scalars = mailbox.collect() if position in self.program.early else None
        return buffer if scalars is None else scalars[self.program.early.index(position)]


def is_a_metric(recorder: Recorder, graph: Graph) -> bool:
    """Whether a read is of small work, just after a step, that uses its early results or follows a metric."""
    if recorder.sender is None or recorder.reads_in_step >= forecasts.RECENT_CUTS or not tiers.host_allowed():
        return False
    if len(graph.instructions) > 3 * MAX_CALLS or recorder.inner_steps:
        return False
    if recorder.sender.positions().keys().isdisjoint(map(id, recorder.inputs)):
        payloads = (recorder.entries[slot][1] for slot in recorder.inputs.values())
        if not (recorder.ran_a_metric and all(type(payload) is np.ndarray for payload in payloads)):
            return False
    steps = graph.schedule().steps
    return len(steps) <= MAX_CALLS and all(call.elements <= 2 * MAX_ELEMENTS and call.suits_host for call, *_ in steps)


def use_early_copies(recorder: Recorder, payloads: list[Any]) -> None:
    """Replace the inputs that would have to wait for the step's end. Its checks must have been looked at."""
    positions = recorder.sender.positions()
    for reference, slot in recorder.inputs.items():
        if id(reference) in positions and type(payloads[slot]) not in (np.ndarray, Failure):
            payloads[slot] = recorder.sender.soonest(positions[id(reference)], payloads[slot])


def soonest(recorder: Recorder, value: Value, buffer: Any) -> Any:
    """The buffer of a sound value, or an early copy of it."""
    sender, found = recorder.sender, [buffer]
    if sender is not None and (position := sender.positions().get(id(ref(value)))) is not None:
        with lock:
            before_handlers(lambda: found.append(sender.soonest(position, buffer)))
    return found[-1]
