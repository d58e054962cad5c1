"""Gives a model that is called over and over without gradients a program for its forward pass alone.

No cut falls between the passes of an evaluation that adds up its scores as tensors. In a text generator, the
growing text makes each graph new, although the model sees a window of one size. Neither would ever reuse a program.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any
from weakref import finalize

from facade.runtime import cuts, estimates
from facade.runtime.calls import Call
from facade.runtime.pending import current
from facade.runtime.sites import Site, user_site
from facade.runtime.tiers import Cause

REPEATS = 3
"""How many times in a row a pass must repeat the one before it, while no program runs, to be set apart."""
# A pass that costs less than this many small calls would gain less than its two cuts take.
_LEAST_COST = 32


class _Habit:
    """What one model has done when called from one line."""

    def __init__(self) -> None:
        self.programs_run = current.recorder.programs_run
        self.latest: int | None = None
        """A hash of its latest pass, unless a program ran before that."""
        self.repeats = 0
        self.runs_apart = False

    def note(self, entries: list[Any]) -> None:
        calls = [each[0] for each, _, _ in entries if type(each) is tuple]
        previous, self.latest = self.latest, hash(tuple(calls))
        self.repeats = self.repeats + 1 if self.latest == previous else 0
        if self.repeats == REPEATS:
            self.runs_apart = estimates.cost_of([call for call in calls if type(call) is Call]) >= _LEAST_COST


# By `id`, because a model need not be hashable.
_habits: dict[int, defaultdict[Site, _Habit]] = {}


def _habit_of(model: object) -> _Habit:
    if id(model) not in _habits:
        _habits[id(model)] = defaultdict(_Habit)
        finalize(model, _habits.pop, id(model), None)
    return _habits[id(model)][user_site()]


def watched(model: object, forward: Callable[[], Any]) -> Any:
    """Run the forward pass of an outermost model. The recorder must not be `in_a_model`, and will be meanwhile."""
    recorder, habit = current.recorder, _habit_of(model)
    if habit.runs_apart:
        cuts.cut(recorder, Cause.MODEL)
    entries, start = recorder.entries, len(recorder.entries)
    try:
        recorder.in_a_model = True
        result = forward()
    finally:
        recorder.in_a_model = False
    if habit.programs_run != recorder.programs_run or recorder.entries is not entries:
        habit.programs_run, habit.latest = recorder.programs_run, None
    elif not habit.runs_apart:
        habit.note(entries[start:])
    if habit.runs_apart:
        cuts.cut(recorder, Cause.MODEL)
    return result
