"""Launches an optimizer's update without recording it, when there is no pending work for it to join.

That is so after a loss was read before `backward()`. The update's graph is then known in advance, and recording its
operands only to take them out again would cost a small model a tenth of its step.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from operator import attrgetter
from sys import getrefcount
from typing import Any
from weakref import ref

import numpy as np

from facade.runtime import cuts, devices, explanations, garbage, tiers, xla
from facade.runtime.bundles import Bundle
from facade.runtime.checks import Failure
from facade.runtime.counters import totals
from facade.runtime.fused import Program
from facade.runtime.graphs import Graph
from facade.runtime.interrupts import before_handlers, uninterrupted
from facade.runtime.pending import Recorder, current, lock
from facade.runtime.recording import record_routine
from facade.runtime.routines import Routine
from facade.runtime.tiers import Cause
from facade.runtime.values import Value

_NOT_ON_XLA = frozenset((np.ndarray, Bundle, Failure))
_buffer_of, _recorder_of = attrgetter("buffer"), attrgetter("recorder")


@lru_cache(maxsize=16)
def _graph_of(routine: Routine) -> Graph:
    """What recording it alone gives, if all its results are wanted and all that they replace can be donated."""
    inputs, count = routine.piece.inputs, len(routine.results)
    instructions = (*inputs, (routine, *range(len(inputs))), *[None] * (count - 1))
    return Graph(instructions, bytes(len(inputs)) + b"\1" * count, (), tuple(range(count)), routine.device)


class Update:
    """A call of a routine, each of whose results takes the place of the operand at the same position.

    `store` puts the results where those old values are held, and so drops `holders` references to them.
    """

    def __init__(
        self,
        routine: Routine,
        operands: list[Value],
        numbers: tuple[Any, ...],
        store: Callable[[list[Value]], None],
        holders: int,
    ) -> None:
        self._routine, self._operands, self._numbers = routine, operands, numbers
        self._store, self._holders, self._count = store, holders, len(routine.results)
        self._launched = False

    def start(self) -> None:
        """Launch it, if it is all the work there is and has a program already. Otherwise record it."""
        recorder = current.recorder
        with lock:
            if devices.is_host(self._routine.device) and cuts.is_idle(recorder):
                before_handlers(partial(self._try, recorder))
            if not self._launched:
                self._store(record_routine(self._routine, self._operands, self._numbers))

    def _try(self, recorder: Recorder) -> None:
        if any(map(_recorder_of, self._operands)) or self._other_references() != self._holders:
            return
        buffers, graph = [*map(_buffer_of, self._operands)], _graph_of(self._routine)
        if not _NOT_ON_XLA.isdisjoint(map(type, buffers)) or cuts.are_used_elsewhere(self._operands[: self._count]):
            return
        if not tiers.may_fuse() or (program := tiers.compiled(graph)) is None:
            return
        uninterrupted(partial(self._launch, recorder, program, buffers))
        if self._launched:
            totals.cuts += 1
            recorder.programs_run += 1
            garbage.end_step()
            cuts.end_pass(recorder)
            if explanations.active:
                explanations.note_cut(graph, Cause.STEP, True, 0)

    def _other_references(self) -> int:
        """How many there are to the old values, besides the list of operands. Counting makes two more to each."""
        return sum(map(getrefcount, self._operands[: self._count])) - 3 * self._count

    def _launch(self, recorder: Recorder, program: Program, buffers: list[Any]) -> None:
        try:
            made = program.launch([*buffers, self._numbers])
        except Exception:  # The recorder will meet the same fault, and explain it.
            return
        results = []
        for spec, buffer in zip(self._routine.results, made, strict=True):
            result = Value()
            result.spec, result.buffer = spec, buffer
            result.recorder = result.batch = None
            results.append(result)
        self._store(results)
        self._launched = True
        recorder.note_launch([ref(results[-1])])
        recorder.clear()
        recorder.husks = buffers[: self._count]
        # Another thread may have picked up an old value since they were counted. It needs the lock to look inside.
        if self._other_references():
            for old, buffer in zip(self._operands, made, strict=False):
                old.buffer = xla.copied(buffer)
