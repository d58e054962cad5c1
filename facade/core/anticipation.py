"""Runs a backward pass ahead of time, when something is read between a loss and its `backward()`.

The read must run the forward pass. On its own, that program would have to write out every activation for the next
one to read. So the backward pass joins it, and its gradients wait on the loss's node. If some other pass comes
instead, the activations are computed again, and the line that read the loss is not trusted until it has been right.
A line that reads anything else, such as an accuracy, starts out that way.

The loss may still be scaled after the read. The pass therefore begins with the factor that its line had last time, and
`rescaling` corrects the gradients if that has changed.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter, call
from types import NoneType
from typing import Any, NamedTuple
from weakref import ref

import jax.numpy as jnp
import numpy as np

from facade.core import rescaling
from facade.core.dispatch import apply
from facade.core.kernels import Array, Scalar
from facade.core.leaves import AccumulateGrad, state_of
from facade.core.modes import mode
from facade.core.nodes import Edge, next_sequence
from facade.core.operators import Operator, parameters_of
from facade.core.shortcut import Gradients, Tape, release, survey
from facade.core.tensor import Tensor, wrap
from facade.runtime import forecasts, questions
from facade.runtime.devices import Mesh
from facade.runtime.pending import current, lock
from facade.runtime.postponed import Part, Postponed
from facade.runtime.recording import read, takes_routines
from facade.runtime.sites import Site, user_site
from facade.runtime.tiers import Cause
from facade.runtime.values import HostArray, Spec, Value, concrete

MAX_SITES = 1024
MAX_MISSES = 3
"""A line that has been wrong this often is never trusted again."""
# A tape so short would notice one more input to its program, and is quickly compiled again if it needs that.
_FEW_NODES = 16


class _Guess(NamedTuple):
    site: Site
    seed: Value | None
    """None if nothing was run ahead."""
    earlier_nodes: list[Any]
    """The tape without its root, which holds this."""
    gradients: Gradients
    activations: Callable[[], Postponed | None] = NoneType
    """A weak reference, because a guess that nobody claims lasts as long as its loss."""
    factor: float = 1.0
    """What the pass began with."""


# A guess counts against its line from the start, until it is claimed.
_is_trusted: dict[Site, bool] = {}
_misses: Counter[Site] = Counter()
# The gradient that each line's loss last began with, which is not 1 if it is scaled after the read.
_factors: dict[tuple[Site, Spec], float] = {}
_hooks_of, _saved_of = attrgetter("_hooks"), attrgetter("_saved")


def _one(output: Array) -> Array:
    return jnp.ones_like(output)


def _filled(output: Array, factor: Scalar) -> Array:
    return jnp.full_like(output, factor)


_ONE = Operator("one", _one, parameters_of(_one), differentiable=False)
_FILLED = Operator("seed", _filled, parameters_of(_filled), differentiable=False)


@lru_cache(maxsize=8)
def _ones(spec: Spec) -> HostArray:
    return np.ones(spec.shape, spec.dtype._numpy)


def seed_for(output: Tensor, edge: Edge) -> Tensor:
    """The gradient that a backward pass from a scalar starts with."""
    guess = vars(edge[0]).get("_guess")
    seed: Tensor = apply(_ONE, (output,), ()) if guess is None or guess.seed is None else wrap(guess.seed)
    return seed


def contents_of(tensor: Tensor, cause: Cause = Cause.READ) -> HostArray:
    """`read`, at the user's request. The tape may correct the `cause`."""
    value = tensor._value()
    return read(value, before_reading(value, cause))


def before_reading(value: Value, cause: Cause = Cause.READ) -> Cause:
    """Call when the user is to have a value's contents. Gives the cause to cut for."""
    if value.recorder is not None and value is not mode.newest_scalar[1]():  # That one is taken for a loss.
        questions.answer(value)
    return cause if value.recorder is None else _anticipate(value) or cause


def _anticipate(wanted: Value) -> Cause | None:
    """If reading this would run the newest scalar on a tape that an optimizer trains, try to add that scalar's pass."""
    recorder = current.recorder
    root, loss = map(call, mode.newest_scalar)
    if root is None or loss is None or loss.recorder is not recorder or wanted.recorder is not recorder:
        return None
    # On a mesh, hooks on the leaves say how the gradients are to be split.
    if recorder.ends_a_pass or mode.anomaly or not takes_routines() or isinstance(recorder.device, Mesh):
        return None
    if recorder.choices > recorder.choices_run:  # Its activations could not be computed again.
        return None
    site, edge = user_site(), (root, 0)
    # It may be a function of a loss that was just read, and whose pass will serve it too.
    if not recorder.is_in_a_pass and (chain := _guessed_behind(edge)) and chain[-1]._guess.seed is not None:
        return None
    root._guess = _Guess(site, None, [], [])
    trusted = _is_trusted.get(site, wanted is loss and next_sequence() == root._sequence + 1)
    if not trusted or (tape := survey(edge)) is None or loss.spec.dtype.is_complex:
        return None
    if not _is_trained(tape):
        return Cause.READ
    if site not in _is_trusted and forecasts.has_settled() and not tape.has_had_a_pass(loss.spec):
        return Cause.READ  # Training goes on without it, so it is more likely a measurement.
    _trust(site, False)
    _misses[site] += 1
    with lock:
        factor = _factors.get((site, loss.spec), 1.0)
        is_fixed = factor == 1 and len(tape.nodes) <= _FEW_NODES
        seed = (apply(_ONE, (wrap(loss),), ()) if is_fixed else apply(_FILLED, (wrap(loss), factor), ()))._value()
        activations = Postponed(tape.saved)
        try:
            gradients, _ = tape.record(seed)
        except NotImplementedError:  # An operator has no derivative, which only `backward()` may complain of.
            return None
        start = 0
        for node in tape.nodes:
            if node._saved:
                node._saved = Part(activations, start, start := start + len(node._saved))
        one = concrete(_ones(seed.spec), seed.spec)
        root._guess = _Guess(site, one, tape.nodes[1:], gradients, ref(activations), factor)
    return Cause.LOSS


def _trust(site: Site, trusted: bool) -> None:
    if len(_is_trusted) >= MAX_SITES:
        forget()
    _is_trusted[site] = trusted


def _is_trained(tape: Tape) -> bool:
    return any(type(node) is AccumulateGrad and state_of(node.variable).optimized for node, _ in tape.edges)


def _guessed_behind(root: Edge) -> list[Any]:
    """The chain of scalars from the root to the first that has a guess. Empty if none has."""
    if "_guess" in vars(root[0]):
        return [root[0]]
    chain = []
    for node in rescaling.chain_from(root):
        chain.append(node)
        if "_guess" in vars(node):
            return chain
    return []


def claim(root: Edge, seed: Value, retain_graph: bool) -> Gradients | None:
    """The gradients of the plain pass from `root`, if it has been run ahead and the tape is as it was.

    That may have been for a loss that the root is only a function of.
    """
    if not (later := _guessed_behind(root)):
        return None
    loss = later.pop()
    guess: _Guess = vars(loss).pop("_guess")
    nodes, factor = [loss, *guess.earlier_nodes], 1.0
    if any(map(_hooks_of, nodes)) or (guess.seed is not None and None in map(_saved_of, nodes)):
        return None
    if guess.seed is not None:
        factor = 1.0 if guess.seed is seed and not later else rescaling.factor_of(later, seed)
        if factor != guess.factor and rescaling.is_moderate(factor):
            _factors[guess.site, guess.seed.spec] = factor
        if factor != guess.factor and not rescaling.can_wait(factor / guess.factor, nodes):
            return None
    if not retain_graph:
        _note_hit(guess)
    if guess.seed is None:
        return None
    if not retain_graph:
        release(nodes + later)
    forecasts.passes += 1  # It may have left nothing pending for a cut to count.
    return guess.gradients if factor == guess.factor else rescaling.rescaled(guess.gradients, factor / guess.factor)


def _note_hit(guess: _Guess) -> None:
    """Its line was right, unless something else has needed the activations."""
    if (activations := guess.activations()) is None or not activations.was_needed:
        _misses[guess.site] -= guess.seed is not None
        if _misses[guess.site] < MAX_MISSES:
            _trust(guess.site, True)


def forget() -> None:
    """Know nothing of any line, as in a new process."""
    _is_trusted.clear()
    _misses.clear()
    _factors.clear()
