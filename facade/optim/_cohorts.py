"""Foresees which of an optimizer's parameters will fall out of step with each other.

Parameters share a count of steps for as long as they take the same ones, and which of them do is part of a step's
graph. If layers are skipped at random, each one's first skip would therefore outdate every program so far. So once one
layer has skipped a step, all that are shaped like it get counts of their own.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate, groupby

from facade.core.tensor import Tensor
from facade.runtime.values import Shape

Layer = tuple[Shape, ...]
"""The shapes of neighbouring parameters."""


class Cohorts:
    """Divides a list of parameters into stretches, whose members have so far had gradients at the same steps."""

    def __init__(self) -> None:
        self._idle: list[bool] = []
        self._layers: set[Layer] = set()
        self._seams: set[int] = set()
        self.numbers: dict[Tensor, int] = {}
        """The cohort of each parameter, once there are several."""

    def divide(self, params: list[Tensor]) -> bool:
        """Note which have gradients at this step, and say whether that has made more cohorts."""
        before, self._idle = self._idle, [param._grad is None for param in params]
        if before == self._idle or len(before) != len(params):
            return False
        shapes, seams, stop = tuple(param._spec.shape for param in params), set(self._seams), 0
        for (was_idle, is_idle), run in groupby(zip(before, self._idle, strict=True)):
            start, stop = stop, stop + len([*run])
            if was_idle != is_idle:
                seams.update((start, stop))
                if (layer := _repeated_in(shapes[start:stop])) not in self._layers:
                    self._layers.add(layer)
                    seams.update(_ends_of(layer, shapes))
        seams -= {0, len(params)}
        if seams == self._seams:
            return False
        self._seams = seams
        self.numbers = dict(zip(params, accumulate(int(place in seams) for place in range(len(params))), strict=True))
        return True


def _repeated_in(shapes: Layer) -> Layer:
    """The shortest layer that they are made of. Several neighbours may have been skipped at once."""
    count = len(shapes)
    return next(shapes[:n] for n in range(1, count + 1) if count % n == 0 and shapes[n:] == shapes[: count - n])


def _ends_of(layer: Layer, shapes: Layer) -> Iterator[int]:
    """Where each of its likes starts and stops."""
    start = 0
    while start < len(shapes):
        stop = start + len(layer)
        if shapes[start:stop] == layer:
            yield from (start, stop)
            start = stop
        else:
            start += 1
