"""Runs a backward pass ahead of time, when a loss is read just before `backward()`.

The read must run the forward pass. On its own, that program would have to write out every activation for the next
one to read. So the backward pass joins it, and its gradients wait on the loss's node. If some other pass comes
instead, the activations are computed again, and the line that read the loss is not trusted until it has been right.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter
from types import NoneType
from typing import Any, NamedTuple
from weakref import ref

import jax.numpy as jnp
import numpy as np

from facade.core.dispatch import apply
from facade.core.kernels import Array
from facade.core.leaves import AccumulateGrad, state_of
from facade.core.modes import mode
from facade.core.nodes import Edge, next_sequence
from facade.core.operators import Operator, parameters_of
from facade.core.shortcut import Gradients, Tape, release, survey
from facade.core.tensor import Tensor, wrap
from facade.runtime import forecasts
from facade.runtime.devices import Mesh
from facade.runtime.pending import current, lock
from facade.runtime.postponed import Part, Postponed
from facade.runtime.recording import takes_routines
from facade.runtime.sites import Site, user_site
from facade.runtime.values import HostArray, Spec, Value, concrete

MAX_SITES = 1024
MAX_MISSES = 3
"""A line that has been wrong this often is never trusted again."""


class _Guess(NamedTuple):
    site: Site
    seed: Value | None
    """None if nothing was run ahead."""
    earlier_nodes: list[Any]
    """The tape without its root, which holds this."""
    gradients: Gradients
    activations: Callable[[], Postponed | None] = NoneType
    """A weak reference, because a guess that nobody claims lasts as long as its loss."""


# A guess counts against its line from the start, until it is claimed.
_distrusted: set[Site] = set()
_misses: Counter[Site] = Counter()
_hooks_of, _saved_of = attrgetter("_hooks"), attrgetter("_saved")


def _one(output: Array) -> Array:
    return jnp.ones_like(output)


_ONE = Operator("one", _one, parameters_of(_one), differentiable=False)


@lru_cache(maxsize=8)
def _ones(spec: Spec) -> HostArray:
    return np.ones(spec.shape, spec.dtype._numpy)


def seed_for(output: Tensor, edge: Edge) -> Tensor:
    """The gradient that a backward pass from a scalar starts with."""
    guess = vars(edge[0]).get("_guess")
    seed: Tensor = apply(_ONE, (output,), ()) if guess is None or guess.seed is None else wrap(guess.seed)
    return seed


def anticipate(loss: Tensor) -> None:
    """Call before reading a scalar. If it is the newest result on a tape that an optimizer trains, add its pass."""
    recorder, edge = current.recorder, loss._edge
    if edge is None or loss._value().recorder is not recorder or recorder.ends_a_pass or edge[0]._arity != 1:
        return
    root: Any = edge[0]
    if next_sequence() != root._sequence + 1 or not mode.taping or mode.anomaly or not takes_routines():
        return
    if isinstance(recorder.device, Mesh):  # There, hooks on the leaves say how the gradients are to be split.
        return
    site = user_site()
    root._guess = _Guess(site, None, [], [])
    if site in _distrusted or (tape := survey(edge)) is None or not _is_trained(tape) or loss.dtype.is_complex:
        return
    if len(_misses) >= MAX_SITES:
        forget()
    _distrusted.add(site)
    _misses[site] += 1
    with lock:
        seed = seed_for(loss, edge)._value()
        activations = Postponed(tape.saved)
        try:
            gradients = tape.record(seed)
        except NotImplementedError:  # An operator has no derivative, which only `backward()` may complain of.
            return
        start = 0
        for node in tape.nodes:
            if node._saved:
                node._saved = Part(activations, start, start := start + len(node._saved))
        one = concrete(_ones(seed.spec), seed.spec)
        root._guess = _Guess(site, one, tape.nodes[1:], gradients, ref(activations))


def _is_trained(tape: Tape) -> bool:
    return any(type(node) is AccumulateGrad and state_of(node.variable).optimized for node, _ in tape.edges)


def claim(root: Edge, seed: Value, retain_graph: bool) -> Gradients | None:
    """The gradients of the plain pass from `root`, if it has been run ahead and the tape is as it was."""
    guess = vars(root[0]).pop("_guess", None)
    if guess is None or (guess.seed is not None and guess.seed is not seed):
        return None
    nodes = [root[0], *guess.earlier_nodes]
    if any(map(_hooks_of, nodes)) or (guess.seed is not None and None in map(_saved_of, nodes)):
        return None
    activations = guess.activations()
    if not retain_graph and not (activations and activations.was_needed):
        _misses[guess.site] -= guess.seed is not None
        if _misses[guess.site] < MAX_MISSES:
            _distrusted.discard(guess.site)
    if guess.seed is None:
        return None
    if not retain_graph:
        release(nodes)
    forecasts.passes += 1  # It may have left nothing pending for a cut to count.
    gradients: Gradients = guess.gradients
    return gradients


def forget() -> None:
    """Trust every line, as in a new process."""
    _distrusted.clear()
    _misses.clear()
