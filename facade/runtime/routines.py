"""Runs of calls that are worked out once and then recorded as one entry, such as a whole backward pass."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from jax import Array

from facade.runtime import checks, devices
from facade.runtime.calls import Call
from facade.runtime.values import Spec


class Piece(NamedTuple):
    """A pure function made of calls. Its arrays are numbered: first the inputs, then each step's results."""

    inputs: tuple[Spec, ...]
    steps: tuple[tuple[Call, tuple[int, ...]], ...]
    outputs: tuple[int, ...]
    writes: tuple[tuple[int, int], ...] = ()
    """The (new, old) arrays of each in-place write."""

    def specs(self) -> list[Spec]:
        return [*self.inputs, *(spec for call, _ in self.steps for spec in call.results)]

    def number_types(self) -> list[Any]:
        return [dtype for call, _ in self.steps for dtype in call.numbers]

    def __call__(self, *arguments: Array) -> list[Array]:
        """Evaluate it in JAX, on its inputs and then the numbers of all its steps."""
        arrays, numbers = list(arguments[: len(self.inputs)]), iter(arguments[len(self.inputs) :])
        for call, operands in self.steps:
            results = call.replay(*(arrays[i] for i in operands), *(next(numbers) for _ in call.numbers))
            flags = iter(results[len(call.results) :])
            arrays += results[: len(call.results)]
            for check, holds, detail in zip(call.conditions, flags, flags, strict=True):
                checks.require(holds, check.error, f"{call.name}: {check.message}", detail)
        return [arrays[i] for i in self.outputs]

    def __str__(self) -> str:
        lines = [f"inputs {', '.join(f'%{i}: {spec}' for i, spec in enumerate(self.inputs))}"]
        made = len(self.inputs)
        for call, operands in self.steps:
            results = ", ".join(f"%{i}: {spec}" for i, spec in enumerate(call.results, made))
            lines.append(f"{results} = {call.name}({', '.join(f'%{i}' for i in operands)})")
            made += len(call.results)
        return "\n".join([*lines, f"return {', '.join(f'%{i}' for i in self.outputs)}"])


class Routine:
    """A piece, made ready to record. Only recording treats it as one: it runs as if each call had been recorded.

    Its outputs must be distinct results of its steps. Its numbers are those of all the steps, in order.
    """

    def __init__(self, piece: Piece) -> None:
        self.piece = piece
        specs = piece.specs()
        self.size = len(specs)
        self.results = tuple(specs[number] for number in piece.outputs)
        self.checks = any(call.checks for call, _ in piece.steps)
        self.is_a_choice = any(call.is_a_choice for call, _ in piece.steps)
        self.device = devices.widest(call.device for call, _ in piece.steps)
        self.overwritten = [old for _, old in piece.writes if old < len(piece.inputs)]

    def places(self, operands: Sequence[int], first_result: int, spare: Iterator[int]) -> list[int]:
        """The slot of each of its arrays in a graph. Those that are neither inputs nor outputs take `spare` ones."""
        outputs = {number: slot for slot, number in enumerate(self.piece.outputs, first_result)}
        return [*operands, *[outputs[n] if n in outputs else next(spare) for n in range(len(operands), self.size)]]


_routines: WeakValueDictionary[Piece, Routine] = WeakValueDictionary()


def routine_of(piece: Piece) -> Routine:
    """Equal pieces share one routine, so working one out again compiles nothing."""
    return _routines.get(piece) or _routines.setdefault(piece, Routine(piece))
