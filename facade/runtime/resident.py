"""Runs a small model's training step with the least that can be done between one launch and the next.

The weights and the optimizer's state stay in one bundle, which each launch hands to the next. The launch goes around
the recorder, and is waited for. So this is only for a short step on the CPU, with no other work pending.
"""

from __future__ import annotations

import marshal
from collections import deque
from collections.abc import Callable
from functools import cached_property, reduce
from operator import call
from typing import Any
from weakref import ref

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from facade.runtime import bundles, checks, cuts, devices, dtypes, explanations, tiers, xla
from facade.runtime.bundles import Bundle, Layout, own_buffer
from facade.runtime.counters import totals
from facade.runtime.graphs import origins_of
from facade.runtime.pending import current
from facade.runtime.routines import Piece
from facade.runtime.values import HostArray, Spec, Value, spec_of

MAX_ELEMENTS = 1 << 19
"""In the operands and results of all the step's calls together."""
MAX_PASSED_ELEMENTS = 1 << 16
"""In the inputs other than the state, which are copied for each launch."""


def _heirs(piece: Piece) -> dict[int, int]:
    """For each input that is overwritten, the output that takes its place."""
    origins = origins_of(sorted(piece.writes))
    return {old: new for new, old in origins.items() if old < len(piece.inputs) and new in piece.outputs}


def can_be_resident(piece: Piece) -> bool:
    calls, heirs, specs = [step[0] for step in piece.steps], _heirs(piece), piece.specs()
    crossing = [*piece.inputs, *map(specs.__getitem__, piece.outputs), *_number_specs(piece)]
    return (
        devices.is_host(None)
        and bool(heirs)
        and all(call.device is None and call.operations == 1 for call in calls)
        and all(map(bundles.can_hold, crossing))
        and sum(spec.numel for call in calls for spec in call.operands + call.results) <= MAX_ELEMENTS
        and sum(spec.numel for number, spec in enumerate(piece.inputs) if number not in heirs) <= MAX_PASSED_ELEMENTS
    )


def _number_specs(piece: Piece) -> list[Spec]:
    return [spec_of((), dtypes.from_numpy(dtype)) for dtype in piece.number_types()]


class ResidentProgram:
    """A piece as a program from its state and its other arguments, to its new state and its other results.

    The last of those says whether every check held.
    """

    def __init__(self, piece: Piece) -> None:
        heirs, specs = _heirs(piece), piece.specs()
        self.held, self.passed = list(heirs), [number for number in range(len(piece.inputs)) if number not in heirs]
        """The numbers of the inputs that are state, and of the others."""
        others = [number for number in piece.outputs if number not in heirs.values()]
        self.piece = piece._replace(outputs=(*heirs.values(), *others))
        self.number_types = piece.number_types()
        self.state = Layout([specs[number] for number in heirs])
        self.arguments = Layout([*(specs[number] for number in self.passed), *_number_specs(piece)])
        self.results = Layout([specs[number] for number in others])

    def _trace(self, state: Array, arguments: Array) -> list[Array]:
        given = self.arguments.split(arguments)
        inputs = dict(zip(self.held + self.passed, self.state.split(state) + given, strict=False))
        with checks.collecting() as found:
            made = self.piece(*map(inputs.__getitem__, sorted(inputs)), *given[len(self.passed) :])
        sound = reduce(jnp.logical_and, (holds for _, holds, _ in found), jnp.array(True))
        return [Layout.join(made[: len(self.held)]), Layout.join([*made[len(self.held) :], sound.astype(np.float32)])]

    @cached_property
    def executable(self) -> Callable[..., Any]:
        calls_python = any(call.may_raise for call, _ in self.piece.steps)
        arguments = [self.state.abstract, self.arguments.abstract]
        return xla.compile_for(None, self._trace, arguments, calls_python=calls_python)


class Resident:
    """One user of a program, with the state that its last launch left."""

    def __init__(self, program: ResidentProgram) -> None:
        self._program = program
        self._state: list[ref[Value]] = []
        self._words: Any = None
        self._results = Bundle(program.results, None)
        self._numbers: tuple[bytes, list[HostArray]] = b"", []
        self._compiles = 0
        self._broken = False
        self._recent: deque[list[ref[Value]]] = deque()

    def start(
        self, state: list[Value], passed: list[Value], numbers: list[Any], applies: Callable[[], bool]
    ) -> list[Value] | None:
        """Launch the program and give its piece's outputs, or None if the caller must record it instead.

        Nothing is donated, so a launch can be dropped. That lets `applies` be asked while the program runs.
        The caller must hold the recorders' lock until it has called `succeeds`.
        """
        program, self._compiles = self._program, totals.compiles
        if self._broken or not (tiers.may_fuse() and cuts.is_idle(current.recorder)):
            return None
        in_place = state == [*map(call, self._state)]
        if not all(map(_is_ready, passed if in_place else passed + state)) or not (in_place or applies()):
            return None
        try:
            words = self._words if in_place else program.state.pack(map(own_buffer, state))
            arguments = program.arguments.pack([*map(own_buffer, passed), *self._arrays_of(numbers)])
            words, results = program.executable(words, arguments)
        except Exception:  # The recorder will meet the same fault, and explain it.
            self._broken = applies()
            return None
        if not applies():
            return None
        self._results = Bundle(program.results, results)
        outputs = Bundle(program.state, words).values() + self._results.values()
        references = [*map(ref, outputs)]
        self._retire_later(references)
        self._state, self._words = references[: len(state)], words
        return outputs

    def _arrays_of(self, numbers: list[Any]) -> list[HostArray]:
        if (text := marshal.dumps(numbers, 2)) != self._numbers[0]:  # Unlike equality, this tells 0.0 from -0.0.
            with np.errstate(over="ignore"):
                self._numbers = text, [*map(np.array, numbers, self._program.number_types)]
        return self._numbers[1]

    def succeeds(self) -> bool:
        """Wait for the launch. If it failed, its outputs must be dropped and the piece recorded instead."""
        try:
            words = self._results.words = np.asarray(self._results.words)
        except jax.errors.JaxRuntimeError:
            return False
        if not words[-1]:
            return False
        totals.cuts += 1
        totals.launches += 1
        if explanations.active:
            explanations.note_launch(len(self._program.piece.steps), totals.compiles - self._compiles)
        return True

    def _retire_later(self, outputs: list[ref[Value]]) -> None:
        """Move out the values that outlive the next step, or a list of losses would keep every step's bundle."""
        self._recent.append(outputs)
        if len(self._recent) > 2:
            for value in filter(None, map(call, self._recent.popleft())):
                own_buffer(value)


def _is_ready(value: Value) -> bool:
    return value.recorder is None and type(value.buffer) is not checks.Failure
