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
    last_use = {}
    for slot, call, operands in steps:
        overwritten = (replaced[s] for s in range(slot, slot + len(call.results)) if s in replaced) if replaced else ()
        for operand in (*operands, *overwritten):
            last_use[operand] = slot

    buffers = list(payloads)
    first = None
    with jax.enable_x64(True), np.errstate(all="ignore"):
        for slot, call, operands in steps:
            arguments = [buffers[operand] for operand in operands]
            count = len(call.results)
            failure = next((argument for argument in arguments if type(argument) is Failure), None)
            if failure is None:
                arguments += [
                    np.array(number, dtype) for number, dtype in zip(payloads[slot], call.numbers, strict=True)
                ]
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
                for target in range(slot, slot + count):
                    buffers[target] = _copy(buffers[replaced[target]]) if target in replaced else failure
            for operand in operands:
                if last_use[operand] == slot and not graph.wanted[operand]:
                    buffers[operand] = None
    return buffers, first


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
