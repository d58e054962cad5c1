"""The kernels of the recurrent layers: one step of a cell, and a sweep of it along a sequence.

A node's backward step normally redoes its operator, which would double the cost of a loop. So a sweep is two
operators: `_run` loops and keeps its trajectory, and `_replay` puts that on the tape, with a derivative that reads it.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core import loops
from facade.core.autocasting import LOWER, WIDEST_ON_CPU, Autocast
from facade.core.declare import op
from facade.core.kernels import Array, Raw
from facade.core.modes import mode as grad_mode
from facade.core.promotion import MATCHING, MATCHING_FLOAT
from facade.core.tensor import Tensor
from facade.functions.products import linear
from facade.functions.settings import cudnn_precision
from facade.runtime import dtypes

State = tuple[Array, ...]
"""The hidden state, followed by the cell state of an LSTM."""


class _Plain:
    """A cell in two stages: an elementwise function of the summed projections gives the gates, and they the state."""

    gates = 1
    adds = True
    """Whether the projected input is part of the sum. If not, it is a further argument of `advance`."""

    def total(self, incoming: Array, recurrent: Array) -> Array:
        return incoming + recurrent if self.adds else recurrent

    def apart(self, incoming: Array) -> tuple[Array, ...]:
        return () if self.adds else (incoming,)

    def squash(self, total: Array) -> Array:
        return jnp.tanh(total)

    def squash_tangent(self, gates: Array, d_total: Array) -> Array:
        """In terms of the gates, so that the backward pass need not compute them again."""
        return d_total * (1 - gates * gates)

    def advance(self, gates: Array, state: State, *apart: Array) -> State:
        return (gates,)


class _Rectified(_Plain):
    def squash(self, total: Array) -> Array:
        return jnp.where(total <= 0, 0, total)

    def squash_tangent(self, gates: Array, d_total: Array) -> Array:
        return jnp.where(gates <= 0, 0, d_total)


class _GRU(_Plain):
    """Its gates depend on one another, so `advance` does all the work."""

    gates, adds = 3, False

    def squash(self, total: Array) -> Array:
        return total

    def squash_tangent(self, gates: Array, d_total: Array) -> Array:
        return d_total

    def advance(self, gates: Array, state: State, *apart: Array) -> State:
        (reset_x, keep_x, new_x), (reset_h, keep_h, new_h) = jnp.split(apart[0], 3, -1), jnp.split(gates, 3, -1)
        new = jnp.tanh(new_x + lax.logistic(reset_x + reset_h) * new_h)
        return (new + lax.logistic(keep_x + keep_h) * (state[0] - new),)


class _LSTM(_Plain):
    """A sigmoid is `tanh(x / 2) / 2 + 1 / 2`. One tanh over all four gates runs a third faster than four functions."""

    gates = 4

    @staticmethod
    def _halves(gates: Array) -> np.ndarray:
        return np.repeat(np.array([0.5, 0.5, 1, 0.5], gates.dtype), gates.shape[-1] // 4)

    def squash(self, total: Array) -> Array:
        return jnp.tanh(total * self._halves(total))

    def squash_tangent(self, gates: Array, d_total: Array) -> Array:
        return d_total * ((1 - gates * gates) * self._halves(gates))

    def advance(self, gates: Array, state: State, *apart: Array) -> State:
        admit, keep, new, emit = jnp.split(gates, 4, -1)
        cell = (keep / 2 + 0.5) * state[1] + (admit / 2 + 0.5) * new
        return (emit / 2 + 0.5) * jnp.tanh(cell), cell


CELLS = {"RNN_TANH": _Plain(), "RNN_RELU": _Rectified(), "GRU": _GRU(), "LSTM": _LSTM()}


def _affine(input: Array, weight: Array, bias: Array | None, precision: str | None = None) -> Array:
    product = jnp.matmul(input, weight.T, precision=precision)
    return product if bias is None else product + bias


@op(promote=MATCHING, node="AddmmBackward0")
def _projection(input: Array, weight: Array, bias: Array | None, precision: str) -> Array:
    return _affine(input, weight, bias, precision)


@op(promote=MATCHING_FLOAT, node="RnnCellBackward0")
def _cell(
    input: Array, state: Sequence[Array], w_ih: Array, w_hh: Array, b_ih: Array | None, b_hh: Array | None, mode: str
) -> State:
    cell, incoming = CELLS[mode], _affine(input, w_ih, b_ih)
    gates = cell.squash(cell.total(incoming, _affine(state[0], w_hh, b_hh)))
    return cell.advance(gates, tuple(state), *cell.apart(incoming))


class _Inputs(NamedTuple):
    """What a sweep is differentiated by. `incoming` is the projected input of every step."""

    incoming: Array
    initial: State
    w_hh: Array
    b_hh: Array | None
    w_hr: Array | None


class _Trajectory(NamedTuple):
    """A sweep's results, then each step's gates and the state that it started from."""

    output: Array
    final: State
    gates: Array
    before: State

    def flat(self) -> tuple[Array, ...]:
        return (self.output, *self.final, self.gates, *self.before)

    @staticmethod
    def of(flat: Sequence[Array]) -> _Trajectory:
        half = len(flat) // 2
        return _Trajectory(flat[0], tuple(flat[1:half]), flat[half], tuple(flat[half + 1 :]))


class _Kind(NamedTuple):
    """What is compiled into a sweep."""

    mode: str
    reverse: bool
    precision: str | None


def _step(
    kind: _Kind, active: Array | None, gates: Array, state: State, apart: Sequence[Array], w_hr: Array | None
) -> State:
    """The next state. A sequence that is not active at this step keeps the one that it has."""
    new = CELLS[kind.mode].advance(gates, state, *apart)
    if w_hr is not None:
        new = (_affine(new[0], w_hr, None, kind.precision), *new[1:])
    return new if active is None else tuple(jnp.where(active[:, None], a, b) for a, b in zip(new, state, strict=True))


@op(promote=MATCHING_FLOAT, differentiable=False)
def _run(
    incoming: Array,
    initial: Sequence[Array],
    w_hh: Array,
    b_hh: Array | None,
    w_hr: Array | None,
    active: Raw | None,
    mode: str,
    reverse: bool,
    precision: str | None,
) -> tuple[Array, ...]:
    cell, matrix = CELLS[mode], w_hh.T  # Transposed once, and not at every step.

    def body(state: State, now: Any) -> tuple[State, Any]:
        recurrent = jnp.matmul(state[0], matrix, precision=precision)
        gates = cell.squash(cell.total(now[1], recurrent if b_hh is None else recurrent + b_hh))
        new = _step(_Kind(mode, reverse, precision), now[0], gates, state, cell.apart(now[1]), w_hr)
        return new, (new[0], gates, state)

    final, (output, gates, before) = loops.scan(body, tuple(initial), (active, incoming), reverse=reverse)
    return _Trajectory(output, final, gates, before).flat()


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _known(kind: _Kind, inputs: _Inputs, active: Array | None, trajectory: _Trajectory) -> _Trajectory:
    return trajectory


@_known.defjvp
def _known_jvp(kind: _Kind, primals: Any, tangents: Any) -> tuple[_Trajectory, _Trajectory]:
    cell, (inputs, active, _), change = CELLS[kind.mode], primals, tangents[0]
    trajectory = _known(kind, *primals)  # Through `_known` again, so that higher derivatives are right too.

    # Recomputing the rest of a step is cheaper than a loop that stores them.
    @partial(jax.checkpoint, prevent_cse=False)
    def body(d_state: State, now: Any) -> tuple[State, Any]:
        is_active, gates, state, apart, d_apart, d_direct = now
        d_gates = cell.squash_tangent(gates, _affine(d_state[0], inputs.w_hh, d_direct, kind.precision))
        point, direction = (gates, state, apart, inputs.w_hr), (d_gates, d_state, d_apart, change.w_hr)
        _, d_new = jax.jvp(partial(_step, kind, is_active), point, direction)
        return d_new, (d_new[0], d_gates, d_state)

    # Outside the loop, this makes the weights' gradient one large product.
    d_direct = cell.total(change.incoming, _affine(trajectory.before[0], change.w_hh, change.b_hh, kind.precision))
    steps = (
        active,
        trajectory.gates,
        trajectory.before,
        *map(cell.apart, (inputs.incoming, change.incoming)),
        d_direct,
    )
    d_final, (d_output, d_gates, d_before) = loops.scan(body, change.initial, steps, reverse=kind.reverse)
    return trajectory, _Trajectory(d_output, d_final, d_gates, d_before)


@op(promote=MATCHING_FLOAT, node="RnnLayerBackward0")
def _replay(
    incoming: Array,
    initial: Sequence[Array],
    w_hh: Array,
    b_hh: Array | None,
    w_hr: Array | None,
    active: Raw | None,
    mode: str,
    reverse: bool,
    precision: str | None,
    trajectory: Sequence[Array],
) -> tuple[Array, ...]:
    inputs = _Inputs(incoming, tuple(initial), w_hh, b_hh, w_hr)
    known = _known(_Kind(mode, reverse, precision), inputs, active, _Trajectory.of(trajectory))
    return (known.output, *known.final)


# On the CPU a gated cell's state keeps its dtype, as in PyTorch, where only a plain LSTM layer's does not.
_GATED_CELL = Autocast(cpu="widest", cuda="lower")


def step(input: Tensor, state: Sequence[Tensor], weights: Sequence[Tensor | None], mode: str) -> tuple[Tensor, ...]:
    """One step of a cell, whose `weights` are w_ih, w_hh, b_ih and b_hh."""
    input, *state = (_GATED_CELL if mode in ("GRU", "LSTM") else LOWER).cast(input, *state)
    return _cell(input, state, *weights, mode)


def project(steps: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """The `incoming` of a sweep. Only float32 has a precision to choose."""
    precision = cudnn_precision(steps) if steps.dtype is dtypes.float32 and not grad_mode.autocast else None
    result: Tensor = linear(steps, weight, bias) if precision is None else _projection(steps, weight, bias, precision)
    return result


def sweep(
    incoming: Tensor,
    initial: Sequence[Tensor],
    weights: Sequence[Tensor | None],
    active: Tensor | None,
    mode: str,
    reverse: bool,
) -> Sequence[Tensor]:
    """Every step's hidden state, then the final state. `weights` are w_hh, b_hh and w_hr.

    `incoming` has size (steps, batch, gates * hidden), and `active` says which of its steps are not padding.
    """
    if mode == "GRU" or (mode == "LSTM" and active is not None):
        incoming, *initial = WIDEST_ON_CPU.cast(incoming, *initial)
    arguments = (incoming, initial, *weights, active, mode, reverse, cudnn_precision(incoming))
    trajectory = _run(*arguments)
    return _replay(*arguments, trajectory) if grad_mode.taping else trajectory[: 1 + len(initial)]
