"""Pending values that the next cut leaves out, and that are computed only if they turn out to be needed."""

from __future__ import annotations

from collections.abc import Sequence
from types import NoneType
from typing import Any
from weakref import ref

from facade.runtime.pending import Recorder, current, lock
from facade.runtime.values import Value


class Postponed:
    """A copy of this thread's pending work, which can stand in for `values` without keeping them alive."""

    def __init__(self, values: Sequence[Value]) -> None:
        recorder = current.recorder
        copy = self._copy = Recorder(eager=False)
        copy.entries, copy.writes = list(recorder.entries), list(recorder.writes)
        copy.inputs, copy.sites = dict(recorder.inputs), dict(recorder.sites)
        copy.device, copy.has_spoiled_input = recorder.device, recorder.has_spoiled_input
        self._equals: list[Any] = [value.slot if value.recorder is recorder else value for value in values]
        self.was_needed = False

    def equals(self) -> list[Value]:
        """An equal of each value. Using one that was pending repeats the work."""
        with lock:
            if not self.was_needed:
                self._equals, self.was_needed = self._made(), True
        return self._equals

    def _made(self) -> list[Value]:
        copy = self._copy
        entries: list[Any] = [(instruction, payload, NoneType) for instruction, payload, _ in copy.entries]
        specs: list[Any] = []
        for instruction, _, _ in entries:
            if instruction is not None:
                specs += instruction[0].results if type(instruction) is tuple else [instruction]
        made = {slot: Value() for slot in self._equals if type(slot) is int}
        for slot, value in made.items():
            value.spec, value.recorder, value.batch, value.slot = specs[slot], copy, copy.batch, slot
            entries[slot] = (*entries[slot][:2], ref(value))
        copy.entries = entries
        return [made.get(each, each) for each in self._equals]


class Part(Sequence[Value]):
    """Some neighbours among postponed values."""

    __slots__ = ("_start", "_stop", "_whole")

    def __init__(self, whole: Postponed, start: int, stop: int) -> None:
        self._whole, self._start, self._stop = whole, start, stop

    def __len__(self) -> int:
        return self._stop - self._start

    def __getitem__(self, index: Any) -> Any:
        return self._whole.equals()[self._start : self._stop][index]
