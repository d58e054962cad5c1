"""Decides which backward passes run apart from the adding up of their gradients.

Where gradients accumulate, a pass is the first of its step, or adds to the gradients, or also updates the weights. That
makes three programs for each shape of batch. By itself, the pass needs one, and the rest is the same for all shapes.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from types import NoneType
from weakref import WeakKeyDictionary, ref

from facade.runtime import estimates
from facade.runtime.counters import totals
from facade.runtime.devices import Mesh
from facade.runtime.routines import Routine
from facade.runtime.sites import Site, user_site
from facade.runtime.values import Spec, Value

# A usual batch and an epoch's short one do not show that shapes vary.
FEW_KINDS = 2
# A pass that runs apart holds its gradients beside their sums.
MAX_BYTES = 1 << 30
# A second launch would slow a smaller pass by a tenth or more. This is by `estimates.cost_of`.
LEAST_COST = 64


@dataclass
class _Line:
    """The passes that one line has made for one model."""

    kinds: int = 0


@dataclass
class _Kind:
    """The passes over tapes of one shape."""

    line: _Line
    is_apart: bool = False

    def reconsider(self, backward: Routine) -> None:
        """Call when it has needed a new program. Until then it does best to keep those that it has."""
        self.is_apart = self.is_apart or (self.line.kinds > FEW_KINDS and _can_afford(backward))


@dataclass
class _Latest:
    backward: Callable[[], Routine | None] = NoneType
    weight: Callable[[], Value | None] = NoneType
    has_added: bool = False
    compiles: int = 0


_kinds: WeakKeyDictionary[Routine, _Kind] = WeakKeyDictionary()
_latest = _Latest()


def runs_apart(backward: Routine, weight: Value, has_a_gradient: bool) -> bool:
    """Call when a pass has been recorded, with the state of its first leaf."""
    adds = has_a_gradient and weight is _latest.weight()
    accumulates = adds or _latest.has_added
    if accumulates and totals.compiles > _latest.compiles and (previous := _latest.backward()) and previous in _kinds:
        _kinds[previous].reconsider(previous)
    _latest.backward, _latest.weight, _latest.has_added = ref(backward), ref(weight), adds
    _latest.compiles = totals.compiles
    if (kind := _kinds.get(backward)) is None:
        kind = _kinds[backward] = _Kind(_line(user_site(), backward.results))
        kind.line.kinds += 1
        if accumulates:
            kind.reconsider(backward)
    return accumulates and kind.is_apart


@lru_cache(maxsize=64)
def _line(site: Site, gradients: tuple[Spec, ...]) -> _Line:
    return _Line()


def _can_afford(backward: Routine) -> bool:
    """On a mesh, whole gradients would have to pass between the programs."""
    size = sum(spec.numel * spec.dtype.itemsize for spec in backward.results)
    cost = estimates.cost_of([call for call, _ in backward.piece.steps])
    return size <= MAX_BYTES and cost >= LEAST_COST and not isinstance(backward.device, Mesh)


def forget() -> None:
    """Forget every pass, as in a new process."""
    _kinds.clear()
    _line.cache_clear()
