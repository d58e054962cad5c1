"""Judges from the shapes of a training loop's batches whether there are few enough of them to expect each again.

A first epoch cannot prove that. But some shapes show that they were drawn from thousands.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable
from itertools import combinations, starmap
from operator import gt, lt
from typing import NamedTuple

from facade.runtime.graphs import Graph
from facade.runtime.values import Shape, Spec

COMPARED = 16
# If a size could take more values than this, between the least and the greatest that it has had, few will repeat.
MAX_SPREAD = 512


class Batch(NamedTuple):
    """The arrays that a step's shapes follow from."""

    pieces: list[Spec]
    """The inputs of the work before its forward pass, such as sequences that are yet to be padded."""
    arrays: list[Spec]
    """The kinds of array that its forward pass takes, from that work or as inputs."""


def batch_of(graph: Graph, start: int) -> Batch:
    """`start` is the slot at which the forward pass begins."""
    before, after = graph.instructions[:start], graph.instructions[start:]
    made = {
        slot: spec
        for first, instruction in enumerate(before)
        if type(instruction) is tuple
        for slot, spec in enumerate(instruction[0].results, first)
    }
    handed = [made[slot] for each in after if type(each) is tuple for slot in each[1:] if slot in made] if made else []
    inputs = [each for each in after if type(each) is Spec]
    return Batch([each for each in before if type(each) is Spec], [*dict.fromkeys(handed + inputs)])


class History:
    """The shapes of a loop's latest new batches."""

    def __init__(self) -> None:
        self._batches: deque[list[Shape]] = deque(maxlen=COMPARED)
        self._alike: list[list[Shape]] = []
        """Those that have the same kinds of array as the latest, which comes last."""

    def note(self, batch: Batch) -> None:
        new = [spec.shape for spec in (*batch.pieces, *batch.arrays)]
        if new in self._batches:
            self._batches.remove(new)
        self._batches.append(new)
        self._alike = [old for old in self._batches if len(old) == len(new) and [*map(len, old)] == [*map(len, new)]]

    def sizes_vary_apart(self) -> bool:
        """Whether one size has grown and another has shrunk, as the nodes and edges of graphs do."""
        *earlier, new = map(_sizes, self._alike)
        crossings = sum(_cross(old, new) for old in earlier)
        # One crossing may be with an epoch's short batch.
        return crossings >= 2 and not any(map(_trades_off, zip(*self._alike, strict=True)))

    def sizes_are_far_between(self) -> bool:
        """Whether they could take many values, as a clip's samples can. Multiples of 16 take a sixteenth as many."""
        varied = [sizes for sizes in map(set, zip(*map(_sizes, self._alike), strict=True)) if len(sizes) > 1]
        return min(map(_spread, varied), default=0) > MAX_SPREAD


def _sizes(shapes: Iterable[Shape]) -> Shape:
    return tuple(size for shape in shapes for size in shape)


def _cross(one: Shape, other: Shape) -> bool:
    return any(map(lt, one, other)) and any(map(gt, one, other))


def _trades_off(shapes: Iterable[Shape]) -> bool:
    """Whether one of an array's sizes decides another, as when batches have fewer sequences the longer those are."""
    pairs = [*combinations(sorted(set(shapes)), 2)]
    return any(starmap(_cross, pairs)) and all(sum(map(lt, one, other)) < 2 for one, other in pairs)


def _spread(sizes: set[int]) -> int:
    least = min(sizes)
    return (max(sizes) - least) // math.gcd(*(size - least for size in sizes))
