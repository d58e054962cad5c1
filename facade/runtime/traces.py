"""Recording that never runs. A trace's inputs are placeholders, and parts of it are cut out as pure functions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import filterfalse, pairwise
from typing import Any, NamedTuple

from facade.runtime import cuts, recording
from facade.runtime.pending import Recorder, current
from facade.runtime.routines import Piece, routine_of
from facade.runtime.sites import user_site
from facade.runtime.tiers import Cause
from facade.runtime.values import Spec, Value, next_serial


class TraceError(RuntimeError):
    """A function did something that cannot be traced."""


class Extract(NamedTuple):
    piece: Piece
    sources: list[Value]
    """What its inputs stand for."""
    numbers: tuple[Any, ...]
    kept: dict[Value, int]
    """The arrays that it computes as the operands and results of `choices`, with their numbers in the piece."""


class Trace(Recorder):
    """A recorder whose inputs hold values instead of buffers: its own placeholders, or values from outside.

    `name` is the transform that made it. If it is `replayed`, the function will not be called again,
    so the function must not read anything that could change.
    """

    symbolic = True

    def __init__(self, name: str, replayed: bool) -> None:
        super().__init__(eager=False)
        outer = current.recorder
        self.name = name
        self.replayed: bool = replayed or (isinstance(outer, Trace) and outer.replayed)
        self.draws: dict[tuple[int, int], Any] = {}
        """The stream behind each random key, in the order that they were taken."""
        self.outer: Recorder | None = None
        """While this trace is active, the recorder that it interrupted."""
        self._serial = next_serial()

    @contextmanager
    def active(self) -> Iterator[None]:
        self.outer, current.recorder = current.recorder, self
        try:
            yield
        finally:
            current.recorder, self.outer = self.outer, None

    def placeholder(self, spec: Spec) -> Value:
        value = self._at(len(self.entries), spec)
        self.entries.append((spec, value, type(None)))
        return value

    def made(self, value: Value) -> bool:
        """Whether the traced function made this value, or was given it."""
        return value.recorder is self or getattr(value, "serial", -1) > self._serial

    def note_draw(self, key: tuple[int, int], stream: Any) -> None:
        self.draws.setdefault(key, stream)
        if isinstance(self.outer, Trace):
            self.outer.note_draw(key, stream)

    def key_positions(self, numbers: Sequence[Any]) -> list[int]:
        """Where the keys of its draws start among a piece's numbers."""
        return [position for position, pair in enumerate(pairwise(numbers)) if pair in self.draws] if self.draws else []

    def give_back_draws(self) -> None:
        """Rewind each random stream by the number of draws that the traced function takes from it."""
        for stream in self.draws.values():
            stream.draws -= 1

    def refuse_read(self) -> Exception:
        if self.outer is None:
            return TraceError(
                f"a tensor made inside {self.name} is used outside it, at {user_site()}; return it instead"
            )
        return TraceError(
            f"a tensor's value is read at {user_site()}, inside {self.name}, where it is not known. Return the tensor "
            "and read it outside, and use operators such as where() in place of `if` or of indexing with a mask."
        )

    def check_read(self, value: Value) -> None:
        if isinstance(self.outer, Trace) and self.outer.replayed:
            self.outer.check_read(value)
        elif self.replayed and not self.made(value):
            raise self.refuse_read()

    def settle(self, value: Value) -> None:
        """Compute a value that is to be read, unless it depends on a placeholder or a random draw.

        Later calls take it as a constant, so that they cannot round it another way.
        """
        if self.outer is None:
            raise self.refuse_read()
        piece, sources, numbers, choices = self.extract([value], len(self.entries))
        if choices or any(source.recorder is self for source in sources) or self.key_positions(numbers):
            raise self.refuse_read()
        for source in sources:
            if isinstance(source.recorder, Trace):
                source.recorder.settle(source)
            self.check_read(source)
        with recording.aside():
            (result,) = recording.record_routine(routine_of(piece._replace(writes=())), sources, numbers)
            buffer = cuts.buffer_of(result, current.recorder, Cause.READ)
        value.buffer, value.recorder, value.batch, value.serial = buffer, None, None, self._serial + 1

    def check_write(self, old: Value) -> None:
        if not self.made(old):
            raise TraceError(f"{self.name} cannot write to a tensor that it was not given, as at {user_site()}")

    def extract(self, outputs: Sequence[Value], checks_from: int = 0, known: Sequence[Value] = ()) -> Extract:
        """The piece that computes `outputs` and makes the checks recorded since slot `checks_from`.

        It takes the `known` values as inputs, although the trace computed them.
        """
        entries, given = self.entries, {value.slot: value for value in known}
        wanted = [value.slot if value.recorder is self else self._slot_of_outsider(value) for value in outputs]
        needed = set(wanted) - given.keys()
        calls = []
        for slot in reversed(range(len(entries))):
            if type(instruction := entries[slot][0]) is tuple:
                call = instruction[0]
                if (call.checks and slot >= checks_from) or not needed.isdisjoint(
                    range(slot, slot + len(call.results))
                ):
                    calls.append(slot)
                    needed.update(filterfalse(given.__contains__, instruction[1:]))
        # In order of use, so that an optimizer's first step, which makes its state, gives the piece of the later ones.
        used = dict.fromkeys([*(operand for slot in reversed(calls) for operand in entries[slot][0][1:]), *wanted])
        inputs = [slot for slot in used if slot in given or type(entries[slot][0]) is Spec]

        numbering, size = {slot: number for number, slot in enumerate(inputs)}, len(inputs)
        steps, numbers = [], []
        chosen: dict[int, Spec] = {}
        for slot in reversed(calls):
            call, *operands = entries[slot][0]
            steps.append((call, tuple(numbering[operand] for operand in operands)))
            numbers += entries[slot][1]
            results = range(slot, slot + len(call.results))
            for result in results:
                numbering.setdefault(result, size)
                size += 1
            if call.is_a_choice:
                chosen.update(zip([*operands, *results], call.operands + call.results, strict=True))
        replaced: dict[int, int] = {}
        for new, old in self.writes:  # A value that is overwritten before anything uses it drops out of the chain.
            replaced[new] = old if old in numbering else replaced.get(old, -1)
        writes = [(numbering[new], numbering[old]) for new, old in replaced.items() if {new, old} <= numbering.keys()]
        sources = [given.get(slot) or entries[slot][1] for slot in inputs]
        specs = tuple(source.spec for source in sources)
        piece = Piece(specs, tuple(steps), tuple(numbering[slot] for slot in wanted), tuple(writes))
        kept = {
            self._at(slot, spec): numbering[slot] for slot, spec in chosen.items() if numbering[slot] >= len(inputs)
        }
        return Extract(piece, sources, tuple(numbers), kept)

    def _at(self, slot: int, spec: Spec) -> Value:
        value = Value()
        value.spec, value.recorder, value.batch, value.slot = spec, self, self.batch, slot
        return value

    def _slot_of_outsider(self, value: Value) -> int:
        self.entries.append((value.spec, value, type(None)))
        return len(self.entries) - 1
