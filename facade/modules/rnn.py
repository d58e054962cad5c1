"""Recurrent layers, and their cells."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from facade.core.modes import mode as grad_mode
from facade.core.tensor import Tensor
from facade.modules import init, packing, recurrence
from facade.modules.module import Module
from facade.modules.operators import F, ops
from facade.modules.packing import PackedSequence
from facade.modules.parameter import new_parameter
from facade.modules.utils import check_rank
from facade.runtime.devices import DeviceLike
from facade.runtime.dtypes import dtype

__all__ = ["GRU", "GRUCell", "LSTM", "LSTMCell", "RNN", "RNNBase", "RNNCell", "RNNCellBase"]


_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr")


def _mode_of(nonlinearity: str, error: type[Exception]) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise error(f"the nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}")
    return f"RNN_{nonlinearity.upper()}"


def _describe(layer: Module, **usual: Any) -> str:
    changed = [f"{name}={given}" for name, value in usual.items() if (given := getattr(layer, name, value)) != value]
    return ", ".join([str(layer.input_size), str(layer.hidden_size), *changed])


def _initial_state(layer: Module, input: Tensor, hx: Any, shapes: Sequence[tuple[int, ...]]) -> list[Tensor]:
    """The given state, checked against the input and the expected shapes, or else zeros."""
    name = type(layer).__name__
    if input.shape[-1] != layer.input_size:
        raise RuntimeError(f"{name}: the input must have {layer.input_size} features, but it has {input.shape[-1]}")
    if hx is None:
        return [ops.zeros(shape, dtype=input.dtype, device=input._spec.device) for shape in shapes]
    state = [hx] if len(shapes) == 1 else list(hx)
    if not all(isinstance(part, Tensor) for part in state):
        raise TypeError(f"{name}: the hidden state must be {'a Tensor' if len(shapes) == 1 else 'a pair of Tensors'}")
    if (given := [tuple(part.shape) for part in state]) != list(shapes):
        raise RuntimeError(f"{name}: expected a hidden state of size {list(shapes)}, but got {given}")
    return state


class RNNBase(Module):
    """A stack of recurrent layers. Each runs as one compiled loop, in one or both directions."""

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: DeviceLike | None = None,
        dtype: dtype | None = None,
    ) -> None:
        super().__init__()
        if mode not in recurrence.CELLS:
            raise ValueError(f"the mode must be one of {list(recurrence.CELLS)}, not {mode!r}")
        if isinstance(dropout, bool) or not isinstance(dropout, (int, float, np.floating)) or not 0 <= dropout <= 1:
            raise ValueError(f"dropout must be a probability, but got {dropout!r}")
        if dropout and num_layers == 1:
            warnings.warn("dropout acts between layers, so it has no effect when num_layers=1", stacklevel=3)
        if not (isinstance(input_size, int) and isinstance(hidden_size, int)):
            raise TypeError(f"input_size and hidden_size must be ints, but got {input_size!r} and {hidden_size!r}")
        if not (isinstance(bias, bool) and isinstance(batch_first, bool)):
            raise TypeError(f"bias and batch_first must be bools, but got {bias!r} and {batch_first!r}")
        if min(input_size, hidden_size, num_layers) <= 0:
            raise ValueError("input_size, hidden_size and num_layers must be greater than zero")
        if not 0 <= proj_size < (hidden_size if mode == "LSTM" else 1):
            raise ValueError(f"proj_size is only for LSTM, and must be less than hidden_size, but got {proj_size}")
        self.mode, self.input_size, self.hidden_size, self.num_layers = mode, input_size, hidden_size, num_layers
        self.bias, self.batch_first, self.dropout = bias, batch_first, float(dropout)
        self.bidirectional, self.proj_size = bidirectional, proj_size

        gates, width = recurrence.CELLS[mode].gates * hidden_size, proj_size or hidden_size
        self._all_weights: list[list[str]] = []
        for layer in range(num_layers):
            shapes: dict[str, tuple[int, ...]] = {
                "weight_ih": (gates, width * len(self._directions) if layer else input_size),
                "weight_hh": (gates, width),
                **({"bias_ih": (gates,), "bias_hh": (gates,)} if bias else {}),
                **({"weight_hr": (proj_size, hidden_size)} if proj_size else {}),
            }
            for direction in self._directions:
                self._all_weights.append([f"{role}_l{layer}{direction}" for role in shapes])
                for name, shape in zip(self._all_weights[-1], shapes.values(), strict=True):
                    self.register_parameter(name, new_parameter(*shape, device=device, dtype=dtype))
        self.reset_parameters()

    @property
    def _directions(self) -> tuple[str, ...]:
        return ("", "_reverse") if self.bidirectional else ("",)

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each layer and direction."""
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    def reset_parameters(self) -> None:
        init.uniform_within(self.hidden_size, *self.parameters())

    def flatten_parameters(self) -> None:
        """Only a speed hint: XLA chooses layouts."""

    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        """The last layer's hidden state at every step, and the final state of every layer and direction."""
        output, state = self._run_packed(input, hx) if isinstance(input, PackedSequence) else self._run_dense(input, hx)
        return output, tuple(state) if self.mode == "LSTM" else state[0]

    def _state_for(self, input: Tensor, hx: Any, *batch: int) -> list[Tensor]:
        if input.dtype != (wanted := self.weight_ih_l0.dtype) and not grad_mode.autocast:
            raise ValueError(f"{type(self).__name__}: the input is {input.dtype}, but the weights are {wanted}")
        widths = (self.proj_size or self.hidden_size, self.hidden_size)[: 2 if self.mode == "LSTM" else 1]
        return _initial_state(self, input, hx, [(len(self._all_weights), *batch, width) for width in widths])

    def _run_dense(self, input: Tensor, hx: Any) -> tuple[Tensor, list[Tensor]]:
        check_rank(self, input, 2, 3)
        if input.ndim == 2:
            output, state = self._run(input.unsqueeze(1), [part.unsqueeze(1) for part in self._state_for(input, hx)])
            return output.squeeze(1), [part.squeeze(1) for part in state]
        steps = input.transpose(0, 1) if self.batch_first else input
        output, state = self._run(steps, self._state_for(input, hx, steps.shape[1]))
        return output.transpose(0, 1) if self.batch_first else output, state

    def _run_packed(self, input: PackedSequence, hx: Any) -> tuple[PackedSequence, list[Tensor]]:
        steps, occupied = packing.as_steps(input)
        if steps.ndim != 3:
            raise RuntimeError(f"{type(self).__name__}: packed data must have 2 dimensions, not {steps.ndim - 1}")
        initial = _reordered(self._state_for(steps, hx, occupied.shape[1]), input.sorted_indices)
        output, state = self._run(steps, initial, ops.from_numpy(occupied))
        return packing.from_steps(output, occupied, input), _reordered(state, input.unsorted_indices)

    def _run(self, steps: Tensor, initial: list[Tensor], active: Tensor | None = None) -> tuple[Tensor, list[Tensor]]:
        if not len(steps):
            raise RuntimeError(f"{type(self).__name__}: a sequence must have at least one step")
        finals: list[Sequence[Tensor]] = []
        for layer in range(self.num_layers):
            if layer and self.dropout:
                steps = F.dropout(steps, self.dropout, self.training)
            outputs = []
            for direction in self._directions:
                w_ih, w_hh, b_ih, b_hh, w_hr = self._weights(f"_l{layer}{direction}")
                if self.bias and self.mode != "GRU":  # Only a GRU tells its two biases apart.
                    b_ih, b_hh = None, b_ih + b_hh
                start = [part[len(finals)] for part in initial]
                incoming = recurrence.project(steps, w_ih, b_ih)
                output, *final = recurrence.sweep(
                    incoming, start, (w_hh, b_hh, w_hr), active, self.mode, bool(direction)
                )
                outputs.append(output)
                finals.append(final)
            steps = ops.cat(outputs, -1) if self.bidirectional else outputs[0]
        return steps, [ops.stack(parts) for parts in zip(*finals, strict=True)]

    def _weights(self, suffix: str) -> list[Any]:
        # By attribute at each call, because weight dropout and parametrizations replace them.
        present = (True, True, self.bias, self.bias, self.proj_size)
        return [getattr(self, role + suffix) if has else None for role, has in zip(_WEIGHTS, present, strict=True)]

    def extra_repr(self) -> str:
        return _describe(self, proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0, bidirectional=False)


def _reordered(state: list[Tensor], order: Tensor | None) -> list[Tensor]:
    return state if order is None else [part.index_select(1, order) for part in state]


class RNN(RNNBase):
    """Elman's network: `h = nonlinearity(W_ih x + b_ih + W_hh h + b_hh)`. Later arguments are RNNBase's."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(_mode_of(nonlinearity, ValueError), input_size, hidden_size, num_layers, *args, **kwargs)
        self.nonlinearity = nonlinearity


class GRU(RNNBase):
    """Gated recurrent units. The arguments are RNNBase's, after `mode`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("GRU", *args, **kwargs)


class LSTM(RNNBase):
    """Long short-term memory, whose state is a pair `(h, c)`. The arguments are RNNBase's, after `mode`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", *args, **kwargs)


class RNNCellBase(Module):
    """One step of a recurrent layer."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: DeviceLike | None = None,
        dtype: dtype | None = None,
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        gates = num_chunks * hidden_size
        self.weight_ih = new_parameter(gates, input_size, device=device, dtype=dtype)
        self.weight_hh = new_parameter(gates, hidden_size, device=device, dtype=dtype)
        for name in ("bias_ih", "bias_hh"):
            self.register_parameter(name, new_parameter(gates, device=device, dtype=dtype, wanted=bias))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        init.uniform_within(self.hidden_size, *self.parameters())

    def _step(self, input: Tensor, hx: Any, mode: str) -> tuple[Tensor, ...]:
        check_rank(self, input, 1, 2)
        for part in hx if isinstance(hx, (tuple, list)) else () if hx is None else (hx,):
            check_rank(self, part, 1, 2)
        state = _initial_state(self, input, hx, [(*input.shape[:-1], self.hidden_size)] * (2 if mode == "LSTM" else 1))
        return recurrence.step(input, state, (self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh), mode)

    def extra_repr(self) -> str:
        return _describe(self, bias=True, nonlinearity="tanh")


class RNNCell(RNNCellBase):
    """One step of an RNN."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: DeviceLike | None = None,
        dtype: dtype | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._step(input, hx, _mode_of(self.nonlinearity, RuntimeError))[0]


class GRUCell(RNNCellBase):
    """One step of a GRU."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: DeviceLike | None = None,
        dtype: dtype | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        return self._step(input, hx, "GRU")[0]


class LSTMCell(RNNCellBase):
    """One step of an LSTM."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: DeviceLike | None = None,
        dtype: dtype | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)

    def forward(self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, ...]:
        return self._step(input, hx, "LSTM")
