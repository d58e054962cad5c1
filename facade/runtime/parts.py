"""Finds the parts that a loop's changing training steps have in common.

A loss may work on the objects in its images, or on the elements that a mask picks. Then no step has the graph of the
one before, although nearly all of its work is the same: the model's forward pass before the loss, and its backward pass
and update after. Each such stretch gets a program, and only the calls between them run one at a time.
"""

from __future__ import annotations

import re
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from facade.runtime import estimates, forecasts, mappings
from facade.runtime.calls import Call
from facade.runtime.graphs import Schedule
from facade.runtime.sites import Site, user_site

MAX_PARTS, MAX_FORMS = 128, 8
# A launch is not worth it for less, by `estimates.cost_of`.
LEAST_COST = 64
# If a graph's calls make fewer, on average, looking for its parts would add noticeably to running them.
LEAST_ELEMENTS = 1024
# Parts that make less of its elements gain no more than NumPy loses by giving up its threads.
LEAST_SHARE = 1 / 4
_COMPARED, _ABOUT = 16, 0.8


class _Tally(NamedTuple):
    """The calls of a graph, and how often it makes each."""

    calls: frozenset[Call]
    counts: frozenset[tuple[Call, int]]


class _Line:
    """The work that one line has run without a program."""

    def __init__(self) -> None:
        self.tallies: deque[_Tally] = deque(maxlen=_COMPARED)
        self.passes = forecasts.passes
        self.is_in_steps = False
        """Whether it runs at every training step or so, as a line that reads a mask in a forward pass does."""
        self.stake = 0
        """How many calls it has compiled in parts."""


class _Part:
    """A sequence of calls. Each way to wire them, and to keep their results, is a *form* with a program of its own."""

    def __init__(self, calls: list[Call]) -> None:
        self.calls = calls
        self.size = sum(call.results[0].numel for call in calls)
        # Plans that had been let go of and made again would give other calls.
        self._makers = {call.maker() for call in calls}
        self.contexts = 0
        """How often a new graph and an earlier one have had just this stretch in common."""
        self.runs = 0
        """How often it has run without a program, since it last got one."""
        self.programs: dict[Hashable, Any] = {}
        """None for a form that failed to compile."""


class Stretch(NamedTuple):
    """Where a part lies among a schedule's steps."""

    start: int
    stop: int
    part: _Part
    credit: int = 0
    """How many calls its line may have compiled, and still compile this one at once."""

    def program(self, form: Hashable, compile_: Callable[[], Any]) -> Any:
        """The form's program, if it has one or has now earned it."""
        part = self.part
        with suppress(KeyError):
            return part.programs[form]
        part.runs += 1
        line = _line(user_site())
        at_once = line.stake + len(part.calls) <= self.credit
        if len(part.programs) >= MAX_FORMS or not forecasts.part_will_repay(part.calls, part.runs, at_once):
            return None
        line.stake += len(part.calls)
        try:
            part.programs[form] = compile_()
        except Exception:
            part.programs[form] = None
            raise
        part.runs = 0
        return part.programs[form]


_parts: OrderedDict[tuple[Call, ...], _Part] = OrderedDict()


@lru_cache(maxsize=256)
def _line(site: Site) -> _Line:
    return _Line()


def find(schedule: Schedule, training: bool) -> list[Stretch]:
    """Note that a graph has no program, and give its parts that have come in several others, if they matter."""
    line, calls = _line(user_site()), schedule.calls
    if line.passes != forecasts.passes:
        line.is_in_steps, line.passes = forecasts.passes - line.passes <= forecasts.RECENT_CUTS, forecasts.passes
    if not (training or line.is_in_steps):
        return []
    counts = Counter(calls)
    sizes = {(call, count): count * call.results[0].numel for call, count in counts.items()}
    total = sum(sizes.values())
    if total < LEAST_ELEMENTS * len(calls) or estimates.mostly_joins(schedule, forecasts.LONG_GRAPH):
        return []
    tally = _Tally(frozenset(counts), frozenset(sizes))
    is_new, steady = tally not in line.tallies, _steady_calls(tally, sizes, line.tallies)
    if is_new:
        line.tallies.appendleft(tally)

    # Keeping to the parts that have programs means that a size which repeats by chance does not move their ends.
    found = [*_known_in(calls, tally)]
    found += _runs_of(steady, calls, found)
    for part in dict.fromkeys(stretch.part for stretch in found):
        part.contexts += is_new
        _parts.move_to_end(tuple(part.calls))
    while len(_parts) > MAX_PARTS:
        _parts.popitem(last=False)
    found = sorted(stretch for stretch in found if stretch.part.contexts >= 2)
    size = sum(stretch.part.size for stretch in found)
    if size < LEAST_SHARE * total:
        return []
    credit, are_most = forecasts.MAX_CREDIT * len(calls), size >= _ABOUT * total
    return [each._replace(credit=credit) if are_most or _is_usual(each.part, line.tallies) else each for each in found]


def _is_usual(part: _Part, tallies: Sequence[_Tally]) -> bool:
    """Where two sizes vary, as a text's and its translation's do, the calls on one often come again by chance."""
    return sum(tally.calls.issuperset(part.calls) for tally in tallies) >= _ABOUT * len(tallies)


def _steady_calls(tally: _Tally, sizes: dict[tuple[Call, int], int], earlier: Sequence[_Tally]) -> set[Call]:
    """Those that come equally often in the latest other graph that is about as like this one as any.

    One that calls back into Python stays out, because a part that fails is run again.
    """
    shared = [tally.counts & other.counts for other in earlier if other != tally]
    likeness = [sum(map(sizes.__getitem__, pairs)) for pairs in shared]
    enough = _ABOUT * max(likeness, default=0)
    latest = next((pairs for pairs, size in zip(shared, likeness, strict=True) if size >= enough), ())
    return {call for call, _ in latest if not call.may_raise}


def _runs_of(steady: set[Call], calls: list[Call], taken: list[Stretch]) -> Iterator[Stretch]:
    """The unbroken runs of steady calls that are worth a launch."""
    is_free = bytearray(map(steady.__contains__, calls))
    for start, stop, *_ in taken:
        is_free[start:stop] = bytes(stop - start)
    for start, stop in map(re.Match.span, re.finditer(b"\1{2,}", is_free)):
        if estimates.cost_of(run := calls[start:stop]) >= LEAST_COST:
            yield Stretch(start, stop, _parts.get(key := tuple(run)) or _parts.setdefault(key, _Part(run)))


def _known_in(calls: list[Call], tally: _Tally) -> Iterator[Stretch]:
    """The stretches whose parts have programs. Where two overlap, the longer wins."""
    taken = bytearray(len(calls))
    known = [part for part in _parts.values() if part.programs and tally.calls.issuperset(part.calls)]
    for part in sorted(known, key=lambda part: -len(part.calls)):
        for start in [place for place, call in enumerate(calls) if call is part.calls[0]]:
            stop = start + len(part.calls)
            if calls[start:stop] == part.calls and not any(taken[start:stop]):
                taken[start:stop] = b"\1" * len(part.calls)
                yield Stretch(start, stop, part)


def share_of(calls: list[Call], stretches: list[Stretch]) -> float:
    """How much of the calls' time the stretches would take, if each call ran by itself."""
    inside = chain.from_iterable(stretch.part.calls for stretch in stretches)
    return sum(call.duration for call in inside) / sum(call.duration for call in calls)


def _release_programs() -> None:
    for key in [*_parts][: 1 + len(_parts) // 8]:
        _parts.pop(key, None)


mappings.releasers.append(_release_programs)


def forget() -> None:
    """Forget every part, as in a new process."""
    _parts.clear()
    _line.cache_clear()
