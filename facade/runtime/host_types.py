"""What the NumPy rules have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from facade.runtime import devices
from facade.runtime.listings import Step

Function = Callable[..., Any]
Rule = Callable[[Step], Function]

# Costs are counted in NumPy calls on small arrays, of about a microsecond each. So many additions take as long.
ELEMENTS_PER_COST = 2048
# Up to this many elements in any array, running once on NumPy is far cheaper than compiling.
HOST_ELEMENTS = 1 << 18


def cost_of_compiling(steps: int) -> int:
    return 60_000 + 6_000 * steps


class Unsupported(Exception):
    """The step has no faithful NumPy form. A rule raises it, or the function that it gave does for some arguments."""


class Allowance:
    """Lets a step loop in Python until that has cost, over all its runs, about as much as compiling it would."""

    def __init__(self, cost_of_a_run: int = 0, steps: int = 0) -> None:
        self._left = cost_of_compiling(steps)
        if cost_of_a_run > self._left:
            raise Unsupported

    def spend(self, cost: int) -> None:
        self._left -= cost
        if self._left < 0 and devices.xla_is_usable():
            raise Unsupported
