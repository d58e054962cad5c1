"""The structure of a batch of pending work, apart from its data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from facade.runtime.calls import Call
from facade.runtime.checks import Failure
from facade.runtime.devices import device
from facade.runtime.sites import Site


class Graph(NamedTuple):
    """Everything that decides which program runs, and so the key of the program cache.

    Each value has a numbered slot. Its instruction is a `Spec` for an input, `(call, *operand slots)`
    for a call's first result, and None for each further result of that call.
    """

    instructions: tuple[Any, ...]
    wanted: bytes
    """For each slot, whether it is a result that something still refers to."""
    writes: tuple[tuple[int, int], ...]
    """The (new, old) slots of each in-place write."""
    donated: tuple[int, ...]
    """The inputs that were overwritten and that nothing else can reach."""
    device: device | None

    def outputs(self) -> list[int]:
        return [slot for slot, wanted in enumerate(self.wanted) if wanted]

    def schedule(self) -> list[tuple[int, Call, tuple[int, ...]]]:
        """The slot, call and operands of each call that must run. One that can fail always runs."""
        needed = bytearray(self.wanted)
        replaced = dict(self.writes)
        steps = []
        for slot in reversed(range(len(needed))):
            if needed[slot] and slot in replaced:
                needed[replaced[slot]] = True
            instruction = self.instructions[slot]
            if type(instruction) is tuple:
                call, operands = instruction[0], instruction[1:]
                if call.checks or any(needed[slot : slot + len(call.results)]):
                    steps.append((slot, call, operands))
                    for operand in operands:
                        needed[operand] = True
        return steps[::-1]


def failed_check(call: Call, flags: Any, slot: int, sites: Mapping[int, Site]) -> Failure | None:
    """The first of a call's checks that does not hold, given their flat (holds, detail) pairs."""
    for check, holds, detail in zip(call.checks, flags[::2], flags[1::2], strict=False):
        if not holds:
            message = check.message.replace("{}", str(int(detail)))
            return Failure(check.error, f"{call.name}: {message} (called at {sites[slot]})")
    return None
