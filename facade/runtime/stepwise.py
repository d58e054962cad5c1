"""The per-operator tier: a graph's calls, run one at a time. It needs no compilation of the whole."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from facade.runtime import devices
from facade.runtime.calls import Call
from facade.runtime.checks import Failure
from facade.runtime.counters import totals
from facade.runtime.graphs import Graph, failed_check
from facade.runtime.sites import Site

borrowed_xla: Callable[[Call, list[Any]], Sequence[Any]] | None = None
"""Set in a forked loader worker: has the parent process run a call that NumPy cannot."""


def run(
    graph: Graph, payloads: Sequence[Any], sites: Mapping[int, Site], use_host: bool, any_size: bool = False
) -> tuple[list[Any], Failure | None]:
    """Give the buffer of each wanted slot, and the first failure. Calls that do not depend on it still run."""
    steps = graph.schedule()
    replaced = dict(graph.writes)
    # An overwritten value stays until its write has happened, in case that fails.
    last_use = {operand: slot for slot, _, operands in steps for operand in operands}
    for new, old in graph.writes:
        last_use[old] = max(last_use.get(old, 0), _call_slot(graph, new))

    buffers = list(payloads)
    first = None
    may_be_spoiled = Failure in map(type, payloads)
    with jax.enable_x64(True), np.errstate(all="ignore"):
        for slot, call, operands in steps:
            arguments = [*map(buffers.__getitem__, operands)]
            count = len(call.results)
            failure = next((item for item in arguments if type(item) is Failure), None) if may_be_spoiled else None
            if failure is None:
                arguments += map(np.array, payloads[slot], call.numbers)
                try:
                    results = _launch(call, arguments, any_size or (use_host and call.suits_host))
                except Exception as error:  # Out of memory, say. Raising here would leave the work pending for ever.
                    failure = Failure(RuntimeError, f"{call} could not run: {error}")
                else:
                    buffers[slot : slot + count] = results[:count]
                    if call.checks:
                        failure = failed_check(call, results[count:], slot, sites)
                first = first or failure
            if failure is not None:
                may_be_spoiled = True
                for target in range(slot, slot + count):
                    buffers[target] = _copy(buffers[replaced[target]]) if target in replaced else failure
            for operand in operands:
                if last_use[operand] == slot and not graph.wanted[operand]:
                    buffers[operand] = None
    return buffers, first


def _call_slot(graph: Graph, slot: int) -> int:
    """The slot of the call that has a result at `slot`."""
    while graph.instructions[slot] is None:
        slot -= 1
    return slot


def _launch(call: Call, arguments: list[Any], use_host: bool) -> Sequence[Any]:
    totals.launches += 1
    if (use_host or not devices.xla_is_usable()) and call.on_host is not None:
        results: Sequence[Any] = call.on_host(*map(np.asarray, arguments))
    elif borrowed_xla is not None:
        results = borrowed_xla(call, arguments)
    else:
        devices.require_xla()
        results = call.on_xla(*arguments)
    return results


def _copy(buffer: Any) -> Any:
    return buffer if type(buffer) is Failure else np.array(buffer)
