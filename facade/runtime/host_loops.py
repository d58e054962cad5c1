"""NumPy rules for control flow. Short loops run in Python, and long or frequent ones are left to XLA."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from facade.runtime.host_types import ELEMENTS_PER_COST, Allowance, Function, Unsupported
from facade.runtime.listings import Listing, Step, scan_counts


class Body(NamedTuple):
    """A program inside a step, and its NumPy form."""

    listing: Listing
    run: Function

    @property
    def cost(self) -> int:
        steps = self.listing.steps
        elements = sum(variable.size for step in steps for variable in step.operands + step.results)
        return 1 + len(self.listing.inputs) + len(self.listing.outputs) + len(steps) + elements // ELEMENTS_PER_COST


def _cond(step: Step, *branches: Body) -> Function:
    return lambda index, *operands: branches[index].run(*operands)


def _scan(step: Step, body: Body) -> Function:
    try:
        fixed, carried = scan_counts(step, body.listing)
    except ValueError:
        raise Unsupported from None
    unsliced = fixed + carried
    turns = range(step.params["length"])[:: -1 if step.params["reverse"] else 1]
    cost = body.cost * len(turns)
    allowance = Allowance(cost, len(body.listing.steps))

    def scan(*operands: Any) -> list[Any]:
        allowance.spend(cost)
        constants, carry = operands[:fixed], operands[fixed:unsliced]
        stacks = [np.empty(result.shape, result.dtype) for result in step.results[carried:]]
        for turn in turns:
            results = body.run(*constants, *carry, *[rows[turn] for rows in operands[unsliced:]])
            carry = results[:carried]
            for stack, row in zip(stacks, results[carried:], strict=True):
                stack[turn] = row
        return [*carry, *stacks]

    return scan


def _while(step: Step, condition: Body, body: Body) -> Function:
    middle = step.params["cond_nconsts"]
    end = middle + step.params["body_nconsts"]
    cost, allowance = condition.cost + body.cost, Allowance(steps=len(body.listing.steps))

    def repeat(*operands: Any) -> list[Any]:
        carry = list(operands[end:])
        while (going := condition.run(*operands[:middle], *carry)[0]).any():
            allowance.spend(cost)
            after = body.run(*operands[middle:end], *carry)
            if going.ndim:  # Under `vmap`, each member of the leading dimensions has a condition of its own.
                after = [np.where(going.T, new.T, old.T).T for new, old in zip(after, carry, strict=True)]
            carry = after
        return carry

    return repeat


LOOP_RULES: dict[str, Callable[..., Function]] = {"cond": _cond, "scan": _scan, "while": _while}
"""Each takes the step, and then its bodies in the order of `listings.LOOPS`."""
