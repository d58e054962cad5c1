"""The kernels of the recurrent layers: one step of a cell, and a sweep of it along a sequence.

A node's backward step normally redoes its operator, which would double the cost of a loop. So a sweep is two
operators: `_run` loops and keeps its trajectory, and `_replay` puts that on the tape, with a derivative that reads it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core.declare import op
from facade.core.kernels import Array, Raw
from facade.core.modes import mode as grad_mode
from facade.core.promotion import MATCHING_FLOAT
from facade.core.tensor import Tensor

State = tuple[Array, ...]
"""The hidden state, followed by the cell state of an LSTM."""


def _tanh(total: Array, state: State) -> State:
    return (jnp.tanh(total),)


def _relu(total: Array, state: State) -> State:
    return (jnp.where(total <= 0, 0, total),)


def _gru(recurrent: Array, state: State, incoming: Array) -> State:
    (reset_x, keep_x, new_x), (reset_h, keep_h, new_h) = jnp.split(incoming, 3, -1), jnp.split(recurrent, 3, -1)
    new = jnp.tanh(new_x + lax.logistic(reset_x + reset_h) * new_h)
    return (new + lax.logistic(keep_x + keep_h) * (state[0] - new),)


def _lstm(total: Array, state: State) -> State:
    # A sigmoid is `tanh(x / 2) / 2 + 1 / 2`. One tanh over all four gates runs a third faster than four functions.
    scale = np.repeat(np.array([0.5, 0.5, 1, 0.5], total.dtype), state[1].shape[-1])
    admit, keep, new, emit = jnp.split(jnp.tanh(total * scale) * scale + (1 - scale), 4, -1)
    cell = keep * state[1] + admit * new
    return emit * jnp.tanh(cell), cell


class Cell(NamedTuple):
    gates: int
    advance: Callable[..., State]
    """Gives the next state, from the sum of the projected input and the projected hidden state, and the state."""
    adds: bool = True
    """If not, the sum is without the projected input, which is then a further argument."""

    def total(self, incoming: Array, recurrent: Array) -> Array:
        return incoming + recurrent if self.adds else recurrent

    def apart(self, incoming: Array) -> tuple[Array, ...]:
        return () if self.adds else (incoming,)


CELLS = {"RNN_TANH": Cell(1, _tanh), "RNN_RELU": Cell(1, _relu), "GRU": Cell(3, _gru, False), "LSTM": Cell(4, _lstm)}


def _affine(input: Array, weight: Array, bias: Array | None) -> Array:
    return input @ weight.T if bias is None else input @ weight.T + bias


@op(promote=MATCHING_FLOAT, node="RnnCellBackward0")
def _cell(
    input: Array, state: Sequence[Array], w_ih: Array, w_hh: Array, b_ih: Array | None, b_hh: Array | None, mode: str
) -> State:
    cell, incoming = CELLS[mode], _affine(input, w_ih, b_ih)
    return cell.advance(cell.total(incoming, _affine(state[0], w_hh, b_hh)), tuple(state), *cell.apart(incoming))


class _Inputs(NamedTuple):
    """What a sweep is differentiated by. `incoming` is the projected input of every step."""

    incoming: Array
    initial: State
    w_hh: Array
    b_hh: Array | None
    w_hr: Array | None


class _Trajectory(NamedTuple):
    """A sweep's results, then each step's `Cell.total` and the state that it started from."""

    output: Array
    final: State
    total: Array
    before: State

    def flat(self) -> tuple[Array, ...]:
        return (self.output, *self.final, self.total, *self.before)

    @staticmethod
    def of(flat: Sequence[Array]) -> _Trajectory:
        half = len(flat) // 2
        return _Trajectory(flat[0], tuple(flat[1:half]), flat[half], tuple(flat[half + 1 :]))


def _step(
    mode: str, active: Array | None, total: Array, state: State, apart: Sequence[Array], w_hr: Array | None
) -> State:
    """The next state. A sequence that is not active at this step keeps the one that it has."""
    new = CELLS[mode].advance(total, state, *apart)
    if w_hr is not None:
        new = (new[0] @ w_hr.T, *new[1:])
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
) -> tuple[Array, ...]:
    cell, matrix = CELLS[mode], w_hh.T  # Transposed once, and not at every step.

    def body(state: State, now: Any) -> tuple[State, Any]:
        total = cell.total(now[1], state[0] @ matrix if b_hh is None else state[0] @ matrix + b_hh)
        new = _step(mode, now[0], total, state, cell.apart(now[1]), w_hr)
        return new, (new[0], total, state)

    final, (output, total, before) = lax.scan(body, tuple(initial), (active, incoming), reverse=reverse)
    return _Trajectory(output, final, total, before).flat()


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _known(mode: str, reverse: bool, inputs: _Inputs, active: Array | None, trajectory: _Trajectory) -> _Trajectory:
    return trajectory


@_known.defjvp
def _known_jvp(mode: str, reverse: bool, primals: Any, tangents: Any) -> tuple[_Trajectory, _Trajectory]:
    cell, (inputs, active, _), change = CELLS[mode], primals, tangents[0]
    trajectory = _known(mode, reverse, *primals)  # Through `_known` again, so that higher derivatives are right too.

    @partial(jax.checkpoint, prevent_cse=False)  # Recomputing the gates is cheaper than a loop that stores them.
    def body(d_state: State, now: Any) -> tuple[State, Any]:
        is_active, total, state, apart, d_apart, d_direct = now
        d_total = d_state[0] @ inputs.w_hh.T + d_direct
        point, direction = (total, state, apart, inputs.w_hr), (d_total, d_state, d_apart, change.w_hr)
        _, d_new = jax.jvp(partial(_step, mode, is_active), point, direction)
        return d_new, (d_new[0], d_total, d_state)

    # Outside the loop, this makes the weights' gradient one large product.
    d_direct = cell.total(change.incoming, _affine(trajectory.before[0], change.w_hh, change.b_hh))
    steps = (
        active,
        trajectory.total,
        trajectory.before,
        *map(cell.apart, (inputs.incoming, change.incoming)),
        d_direct,
    )
    d_final, (d_output, d_total, d_before) = lax.scan(body, change.initial, steps, reverse=reverse)
    return trajectory, _Trajectory(d_output, d_final, d_total, d_before)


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
    trajectory: Sequence[Array],
) -> tuple[Array, ...]:
    inputs = _Inputs(incoming, tuple(initial), w_hh, b_hh, w_hr)
    known = _known(mode, reverse, inputs, active, _Trajectory.of(trajectory))
    return (known.output, *known.final)


def step(input: Tensor, state: Sequence[Tensor], weights: Sequence[Tensor | None], mode: str) -> tuple[Tensor, ...]:
    """One step of a cell, whose `weights` are w_ih, w_hh, b_ih and b_hh."""
    return _cell(input, state, *weights, mode)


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
    arguments = (incoming, initial, *weights, active, mode, reverse)
    trajectory = _run(*arguments)
    return _replay(*arguments, trajectory) if grad_mode.taping else trajectory[: 1 + len(initial)]
