"""Divides a scan's batch in two, for a core each, and with it the steps that make and use its large arrays.

Left alone, XLA keeps a loop to one core, or shares each of its products and has the cores meet at every turn.
If the steps around it stayed whole, copying between the whole and the halves would cost much of the gain.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jax import lax

from facade.runtime.cpu import lanes, rows
from facade.runtime.cpu.storing import SMALL
from facade.runtime.listings import Listing, Step, Variable, listing_of, multiplications, pruned, scan_counts

# With fewer multiplications, a turn's time goes on starting its steps, or a scan's on starting its lanes.
_MIN_FOR_A_TURN, _MIN_FOR_A_SCAN = 1 << 19, 1 << 25
# Each core reads the whole weight at every turn, which takes longer than multiplying a few rows by it.
_MIN_BATCH, _MAX_WEIGHT = 8, 1 << 20


class Twins:
    """In place of a primitive, for two scans. Their operands follow one another, as do their results."""

    name = "twin_scans"


class _Cut(NamedTuple):
    """The axis along which each of a step's arrays is halved. A result that has none is a sum over the halves."""

    operands: Sequence[int | None]
    results: Sequence[int | None]
    bodies: Sequence[Listing] = ()
    """For a scan, the body of each half."""


_Cuts = dict[tuple[Variable, ...], _Cut]
"""By the steps' results."""


def with_halved_scans(listing: Listing) -> Listing:
    scans = (step for step in listing.steps if step.name == "scan" and lanes.are_available())
    cuts = {step.results: cut for step in scans if (cut := _of_a_scan(step))}
    if not cuts:
        return listing
    _add_cuts_onwards(listing, cuts)
    _add_cuts_backwards(listing, cuts)
    halver = _Halver()
    for step in listing.steps:
        if step.results in cuts:
            halver.halve(step, cuts[step.results])
        else:
            halver.steps.append(step)
    return pruned(listing._replace(steps=halver.steps))


def _halves(count: int) -> tuple[range, range]:
    return range(count // 2), range(count // 2, count)


def _of_a_scan(scan: Step) -> _Cut | None:
    """None unless the halves of its batch are independent and worth a core each."""
    body = listing_of(scan.params["jaxpr"])
    fixed, carried = scan_counts(scan, body)
    varying = body.inputs[fixed:]
    work = sum(map(multiplications, body.steps))
    if not carried or work < _MIN_FOR_A_TURN or work * scan.params["length"] < _MIN_FOR_A_SCAN:
        return None
    if any(x.size > _MAX_WEIGHT for x in body.inputs[:fixed]) or any(x.dtype != np.float32 for x in varying[:carried]):
        return None
    batch = varying[0].shape[0] if varying[0].shape else 0
    if batch < _MIN_BATCH or any(x.shape[:1] != (batch,) for x in varying):
        return None
    first, second = (rows.narrowed(body, varying, half) for half in _halves(batch))
    if not (first and second):
        return None
    operands = [None] * fixed + [0] * carried + [1] * (len(varying) - carried)
    return _Cut(operands, [0] * carried + [1] * (len(scan.results) - carried), (first, second))


def _add_cuts_onwards(listing: Listing, cuts: _Cuts) -> None:
    """The steps that shrink what is already in halves."""
    axes: dict[Variable, int | None] = {}
    for step in listing.steps:
        cut = cuts.get(step.results)
        if not cut and step.operands:
            position, largest = max(enumerate(step.operands), key=lambda pair: pair[1].size)
            if (axis := axes.get(largest)) is not None and largest.size >= max(SMALL, step.results[0].size):
                cut = _shrinking(step, position, axis)
        if cut:
            cuts[step.results] = cut
            axes.update(zip(step.results, cut.results, strict=True))


def _shrinking(step: Step, position: int, axis: int) -> _Cut | None:
    if step.name not in ("dot_general", "reduce_sum", "scatter-add"):
        return None
    if (kept := rows.result_axis(step, position, axis)) is not None:
        return _Cut(rows.operand_axes(step, position, axis), [kept])
    if step.results[0].dtype not in (np.float32, np.float64):  # Each half's sum would be rounded.
        return None
    if step.name == "reduce_sum":
        return _Cut([axis], [None])
    numbers = step.params["dimension_numbers"]
    if step.name == "dot_general":
        pairs = (pair for pair in zip(*numbers[0], strict=True) if pair[position] == axis)
        return next((_Cut(pair, [None]) for pair in pairs), None)
    places = [each for each in range(len(step.operands[2].shape)) if each not in numbers.update_window_dims]
    if position == 2 and axis in places and not numbers.operand_batching_dims:
        return _Cut([None, places.index(axis), axis], [None])
    return None


def _add_cuts_backwards(listing: Listing, cuts: _Cuts) -> None:
    """The steps whose results are needed only in halves."""
    needs: defaultdict[Variable, set[int | None]] = defaultdict(set, {output: {None} for output in listing.outputs})
    for step in reversed(listing.steps):
        axis, *others = set().union(*(needs[result] for result in step.results))
        if step.results not in cuts and axis is not None and not others and step.results[0].size >= SMALL:
            if (operands := rows.sources(step, axis)) is not None:
                cuts[step.results] = _Cut(operands, [axis] * len(step.results))
        axes = cuts[step.results].operands if step.results in cuts else [None] * len(step.operands)
        for operand, own in zip(step.operands, axes, strict=True):
            needs[operand].add(own)


class _Halver:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._parts: dict[tuple[Variable, int], Sequence[Variable]] = {}

    def halve(self, step: Step, cut: _Cut) -> None:
        """Append the step for each half, and those that join their results, in case they are needed whole."""
        operands = zip(*map(self._halves_of, step.operands, cut.operands), strict=True)
        results = zip(*map(_like_halves_of, step.results, cut.results), strict=True)
        first, second = (rows.resized(step, cut.results[0], *arrays) for arrays in zip(operands, results, strict=True))
        if cut.bodies:
            both = first.operands + second.operands, first.results + second.results
            self.steps.append(Step(Twins, step.params | {"bodies": cut.bodies}, *both, step.scope))
        elif step.name == "scatter-add":
            self.steps += first, step._replace(operands=first.results + second.operands[1:])
            return
        else:
            self.steps += first, second
        for whole, axis, *parts in zip(step.results, cut.results, first.results, second.results, strict=True):
            if axis is None:
                self.steps.append(Step(lax.add_p, {}, tuple(parts), (whole,), step.scope))
            else:
                self._parts[whole, axis] = parts
                self.steps.append(Step(lax.concatenate_p, {"dimension": axis}, tuple(parts), (whole,), step.scope))

    def _halves_of(self, whole: Variable, axis: int | None) -> Sequence[Variable]:
        if axis is None:
            return whole, whole
        if (whole, axis) not in self._parts:
            slices = [rows.slicing(whole, axis, half) for half in _halves(whole.shape[axis])]
            self.steps += slices
            self._parts[whole, axis] = [step.results[0] for step in slices]
        return self._parts[whole, axis]


def _like_halves_of(whole: Variable, axis: int | None) -> list[Variable]:
    if axis is None:
        return [Variable(whole), Variable(whole)]
    return [rows.smaller(whole, axis, len(half)) for half in _halves(whole.shape[axis])]
