"""Warns, once for each line, when the work that the line runs keeps changing."""

from __future__ import annotations

import warnings
from collections import OrderedDict
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

from facade.runtime.calls import Call
from facade.runtime.graphs import Graph
from facade.runtime.sites import Site, user_site

WATCH_AFTER = 4
WARN_BY = 8
MAX_LINES = 64
_NO_STEP: Any = (None, None, None)


class RecompileWarning(UserWarning):
    """A loop's work differs from one pass to the next, so it cannot reuse one compiled program."""


_misses: OrderedDict[Site, tuple[int, Graph]] = OrderedDict()
_warned: set[Site] = set()


def note_miss(graph: Graph, sites: Mapping[int, Site], watched: bool) -> bool:
    """Count a cut that found no program. Returns whether the next calls should note the user's lines."""
    here = user_site()
    if here in _warned:
        return False
    count, previous = _misses.pop(here, (0, graph))
    _misses[here] = (count + 1, graph)
    if len(_misses) > MAX_LINES:
        _misses.popitem(last=False)
    if count >= WATCH_AFTER and (watched or count >= WARN_BY) and previous != graph:
        _warned.add(here)
        message = (
            f"the work run at {here} has changed {count} times, and each new form is slow until it is compiled. "
            f"{first_difference(previous, graph, sites)} Keep shapes and control flow the same from step to step."
        )
        warnings.warn_explicit(message, RecompileWarning, here.filename, here.line)
        return False
    return count + 1 >= WATCH_AFTER


def first_difference(before: Graph, after: Graph, sites: Mapping[int, Site]) -> str:
    def wiring(graph: Graph) -> list[tuple[Call, list[int], int]]:
        return [(call, list(operands), entry) for call, operands, _, entry, _ in graph.spelt_out()[0]]

    for (old, sources, _), (new, operands, entry) in zip_longest(wiring(before), wiring(after), fillvalue=_NO_STEP):
        if new is None:
            return f"It now ends where it went on with {old}."
        if old is not new or (sources != operands and type(after.instructions[entry][0]) is Call):
            where = f" at {sites[entry]}" if entry in sites else ""
            if old is None or repr(old) != repr(new):
                change = f"in place of {old or 'nothing'}"
            elif old.results != new.results:
                change = f"which gives {list(new.results)} in place of {list(old.results)}"
            else:
                change = "with other arguments"
            return f"The first difference is {new}{where}, {change}."
    return "The operators are the same, but different results are kept."
