"""Finds the steps that update weights, and what each update must wait for.

XLA copies a weight before it updates it in place, unless the update depends on every other step that reads it.
"""

from __future__ import annotations

from collections.abc import Iterator

from facade.runtime.cpu.storing import ELEMENTWISE, REDUCTIONS, SMALL
from facade.runtime.listings import Listing, Variable
from facade.runtime.patches import is_a_patch

_WORTH_WAITING = 4 * SMALL


def anchored(listing: Listing) -> set[Variable]:
    """The variables that take part, element by element, in making an output from an input, as in a weight's update."""
    steps = [(s.results[0], s.operands) for s in listing.steps if s.name in ELEMENTWISE]
    peers = [(result, [operand for operand in operands if operand.shape == result.shape]) for result, operands in steps]
    from_inputs = set(listing.inputs)
    for result, operands in peers:
        if not from_inputs.isdisjoint(operands):
            from_inputs.add(result)
    found = from_inputs.intersection(listing.outputs)
    for result, operands in reversed(peers):
        if result in found:
            found.update(operands)
    return found


def awaited(listing: Listing, updated: set[Variable]) -> dict[Variable, list[Variable]]:
    """For the result of a step that reads large weights, those of them whose later uses should wait for it."""
    weights = [variable for variable in listing.inputs if variable.size >= _WORTH_WAITING]
    found = _last_products(listing, weights) | _side_results(listing, [w for w in weights if w in updated])
    for result, table in _readers_of_tables(listing):
        found[result] = [*found.get(result, ()), table]
    return found


def _to_be_patched(listing: Listing) -> set[Variable]:
    """The large arrays that a step patches, and those that they are reshaped from."""
    found = set()
    for step in reversed(listing.steps):
        result = step.results[0]
        if (is_a_patch(step) and result.size >= _WORTH_WAITING) or (step.name == "reshape" and result in found):
            found.add(step.operands[0])
    return found


def _readers_of_tables(listing: Listing) -> Iterator[tuple[Variable, Variable]]:
    """The small results that come from an input which is yet to be patched, each with the input's latest form."""
    awaiting = _to_be_patched(listing)
    latest = {table: table for table in listing.inputs if table in awaiting}
    tables = dict(latest)  # For each array that has been computed from a table element by element, that table.
    for step in listing.steps if tables else ():
        result = step.results[0]
        for table in dict.fromkeys(tables[operand] for operand in step.operands if operand in tables):
            if step.operands[0] is latest[table] and (
                is_a_patch(step) or (step.name == "reshape" and result in awaiting)
            ):
                tables[result], latest[table] = table, result
            elif result.size == table.size and (step.name in ELEMENTWISE or step.name in ("reshape", "transpose")):
                tables[result] = table
            elif latest[table] in awaiting and 2 * result.size <= table.size:
                yield result, latest[table]


def _last_products(listing: Listing, weights: list[Variable]) -> dict[Variable, list[Variable]]:
    """The last product that reads each weight before its update."""
    forms = {weight: weight for weight in weights}
    latest, found = {}, {}
    for step in listing.steps:
        for weight in filter(None, map(forms.get, step.operands)):
            if step.name in ("transpose", "rev"):
                forms[step.results[0]] = weight
            elif step.name in ("dot_general", "conv_general_dilated"):
                latest[weight] = step.results[0]
            elif step.name in ELEMENTWISE and weight in latest:
                found[latest.pop(weight)] = [weight]
    return found


def _side_results(listing: Listing, weights: list[Variable]) -> dict[Variable, list[Variable]]:
    """The ends of loops that read a weight on the side: a reduction, such as its norm, or its moving average."""
    last_uses = {operand: number for number, step in enumerate(listing.steps) for operand in step.operands}
    sources = {weight: [weight] for weight in weights}
    found = {}
    for number, step in enumerate(listing.steps):
        read = (weight for operand in step.operands for weight in sources.get(operand, ()))
        if not (used_again := [weight for weight in dict.fromkeys(read) if last_uses[weight] > number]):
            continue
        result = step.results[0]
        passes_on = step.name in ELEMENTWISE or step.name == "reshape"
        if step.name in REDUCTIONS or (passes_on and result not in last_uses):
            found[result] = used_again
        elif passes_on:
            sources[result] = used_again
    return found
