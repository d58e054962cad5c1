"""Tells models apart by the shapes of their parameters. A step may update only some, as one through a supernet does."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

from facade.runtime.dtypes import dtype
from facade.runtime.graphs import Graph
from facade.runtime.values import Shape, Spec

Model = frozenset[tuple[Shape, dtype]]

_latest: deque[Model] = deque(maxlen=8)


def _model(specs: Iterable[Spec]) -> Model:
    return frozenset((spec.shape, spec.dtype) for spec in specs if spec.shape)


def note(parameters: Iterable[Spec]) -> None:
    """Call when an optimizer is given these."""
    _latest.appendleft(_model(parameters))


def trained_by(step: Graph) -> Model:
    updated = _model(map(step.instructions.__getitem__, step.spare_inputs()))
    return next(filter(updated.issubset, _latest), updated) if updated else updated


def forget() -> None:
    _latest.clear()
