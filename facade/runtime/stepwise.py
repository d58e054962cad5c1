"""The per-operator tier: a graph's calls, run one at a time. It needs no compilation of the whole."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from sys import getrefcount
from typing import Any

import jax
import numpy as np

from facade.runtime import devices, host_graphs
from facade.runtime.calls import Call
from facade.runtime.checks import Failure
from facade.runtime.counters import totals
from facade.runtime.frames import roomy
from facade.runtime.graphs import Schedule, Step, failed_check
from facade.runtime.host_types import Unsupported
from facade.runtime.memory import failure_of
from facade.runtime.sites import Site
from facade.runtime.tables import is_no_view
from facade.runtime.turns import Turn

# Fewer calls would notice the cost of `roomy`.
_MANY_CALLS = 64

_Work = tuple[Step, list[int]]
"""A step, and the slots that are not needed after it."""

borrowed_xla: Callable[[Call, list[Any]], Sequence[Any]] | None = None
"""Set in a forked loader worker: has the parent process run a call that NumPy cannot."""


def run(
    schedule: Schedule,
    payloads: list[Any],
    sites: Mapping[int, Site],
    use_host: bool,
    any_size: bool = False,
    turns: Mapping[int, Turn] | None = None,
    spare: Sequence[int] = (),
) -> tuple[list[Any], Failure | None]:
    """Give the buffer of each wanted slot, and the first failure. Calls that do not depend on it still run.

    The `spare` inputs are taken out of the payloads. A write may then overwrite one, if nothing else refers to it.
    """
    buffers = [*payloads, *[None] * (schedule.size - len(payloads))]
    for slot in spare:
        payloads[slot] = None
    fill = _fill_roomily if len(schedule.steps) >= _MANY_CALLS else _fill
    failure = fill(buffers, schedule, payloads, sites, use_host, any_size or not devices.xla_is_usable(), turns)
    totals.launches += len(schedule.steps)
    return buffers, failure


def _fill(
    buffers: list[Any],
    schedule: Schedule,
    payloads: list[Any],
    sites: Mapping[int, Site],
    use_host: bool,
    any_size: bool,
    turns: Mapping[int, Turn] | None,
) -> Failure | None:
    replaced = schedule.replaced
    first = None
    may_be_spoiled = Failure in map(type, payloads)
    steps: Iterator[_Work] = zip(schedule.steps, schedule.last_uses, strict=True)
    if turns:
        steps = _outside(turns, steps, buffers, payloads)
    with jax.enable_x64(True), np.errstate(all="ignore"):
        if use_host and not may_be_spoiled and not turns and host_graphs.has_run(schedule, buffers):
            steps = iter(())
        for (call, operands, targets, entry, start), spent in steps:
            function = call.on_host if any_size or (use_host and (call.suits_host or call.tries_host())) else None
            if call.costly_to_fetch and not any_size and _is_elsewhere(call, operands, buffers):
                function = None
            if function is not None and targets[0] in replaced and _is_spare(buffers, operands, spent):
                function = call.on_host_in_place or function
            arguments = []
            for operand in operands:  # Plain loops are the quickest way through so few items.
                arguments.append(buffers[operand])
            failure = next((item for item in arguments if type(item) is Failure), None) if may_be_spoiled else None
            if failure is None:
                for dtype in call.numbers:
                    arguments.append(np.array(payloads[entry][start], dtype))
                    start += 1
                try:
                    try:
                        results = _on_xla(call, arguments) if function is None else function(*arguments)
                    except Unsupported:
                        results = _on_xla(call, arguments)
                except Exception as error:  # Out of memory, say. Raising here would leave the work pending for ever.
                    failure = failure_of(call, error)
                else:
                    buffers[targets[0]] = results[0]
                    if len(targets) > 1:
                        for target, result in zip(targets, results, strict=False):
                            buffers[target] = result
                    if call.checks:
                        failure = failed_check(call, results[len(targets) :], entry, sites)
                first = first or failure
            if failure is not None:
                may_be_spoiled = True
                for target in targets:
                    buffers[target] = _copy(buffers[replaced[target]], failure) if target in replaced else failure
            for slot in spent:
                buffers[slot] = None
            results = result = ()  # `_is_spare` counts references.
            arguments.clear()
    return first


_fill_roomily = roomy(_fill)


def _outside(
    turns: Mapping[int, Turn], steps: Iterator[_Work], buffers: list[Any], payloads: Sequence[Any]
) -> Iterator[_Work]:
    """Runs each turn when its place comes, and yields the steps that are left."""
    done = 0
    for place, step in enumerate(steps):
        if place in turns and _has_run(turns[place], buffers, payloads):
            done = place + turns[place].length
            totals.launches -= turns[place].length - 1
        if place >= done:
            yield step


def _has_run(turn: Turn, buffers: list[Any], payloads: Sequence[Any]) -> bool:
    """If anything fails, nothing is changed: the turn's calls then run one by one, which shows what is spoiled."""
    arguments = [*map(buffers.__getitem__, turn.operands)]
    if Failure in map(type, arguments):
        return False
    arguments += [np.array([payloads[entry][at] for entry, at in uses], dtype) for dtype, uses in turn.numbers.items()]
    try:
        results = _on_xla(turn.call, arguments)
    except Exception:
        return False
    if not all(results[len(turn.results) :: 2]):
        return False
    for slot, result in zip(turn.results, results, strict=False):
        buffers[slot] = result
    for slot in turn.spent:
        buffers[slot] = None
    return True


def _is_elsewhere(call: Call, operands: Sequence[int], buffers: list[Any]) -> bool:
    return any(type(buffers[operands[place]]) is not np.ndarray for place in call.costly_to_fetch)


def _is_spare(buffers: list[Any], operands: Sequence[int], spent: list[int]) -> bool:
    """Whether a call may overwrite its first operand. As in NumPy's own reuse, the reference count shows any view."""
    if not operands or (slot := operands[0]) not in spent or type(buffers[slot]) is not np.ndarray:
        return False
    return is_no_view(buffers[slot]) and buffers[slot].flags.writeable and getrefcount(buffers[slot]) == 2


def _on_xla(call: Call, arguments: list[Any]) -> Any:
    if borrowed_xla is not None:
        return borrowed_xla(call, arguments)
    devices.require_xla()
    return jax.block_until_ready(call.on_xla(*arguments))  # So that a failure is this call's.


def _copy(buffer: Any, failure: Failure) -> Any:
    try:
        return buffer if type(buffer) is Failure else np.array(buffer)
    except RuntimeError:  # A launch that failed has used it up.
        return failure
