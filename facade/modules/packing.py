"""Batches of sequences that differ in length. Lengths decide shapes, so these functions read them on the host.

The number of packed rows is new at almost every batch, and would make each training step a new program. So a packed
sequence stays padded, through recurrent layers and back, until something asks for its `data`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from facade.core.modes import enable_grad, inference_mode
from facade.core.tensor import Tensor
from facade.modules.operators import F, ops

__all__ = [
    "PackedSequence",
    "invert_permutation",
    "pack_padded_sequence",
    "pack_sequence",
    "pad_packed_sequence",
    "pad_sequence",
    "unpack_sequence",
    "unpad_sequence",
]


class _Deferred:
    """Stands for the packed rows of a (steps, batch, ...) tensor that nothing else can change."""

    def __init__(self, steps: Tensor, occupied: NDArray[np.bool_]) -> None:
        self.steps, self.occupied = steps, occupied
        self.rows: Tensor | None = None

    def gathered(self) -> Tensor:
        if self.rows is None:
            with inference_mode(False), enable_grad():  # Whether they need gradients was settled at the packing.
                self.rows = self.steps[tuple(map(ops.from_numpy, self.occupied.nonzero()))]
        return self.rows

    def __repr__(self) -> str:
        return repr(self.gathered())


class _Fields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_Fields):
    """Sequences without their padding, longest first. `data` holds `batch_sizes[t]` rows for each step `t` in turn."""

    __slots__ = ()

    def __new__(
        cls,
        data: Any,
        batch_sizes: Any = None,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> Self:
        if batch_sizes is None:
            data, batch_sizes = data
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    @property
    def data(self) -> Tensor:
        held: Any = tuple.__getitem__(self, 0)
        return held.gathered() if type(held) is _Deferred else held

    def __iter__(self) -> Iterator[Any]:
        return iter((self.data, self.batch_sizes, self.sorted_indices, self.unsorted_indices))

    def __getitem__(self, index: Any) -> Any:
        return (*self,)[index]

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Convert `data`. The indices follow it to its device."""
        data = self.data.to(*args, **kwargs)
        orders = (None if order is None else order.to(data.device) for order in self[2:])
        return self if data is self.data else type(self)(data, self.batch_sizes, *orders)

    def cpu(self) -> Self:
        return self.to("cpu")

    def cuda(self) -> Self:
        return self.to("cuda")

    def half(self) -> Self:
        return self._replace(data=self.data.half())

    def float(self) -> Self:
        return self._replace(data=self.data.float())

    def double(self) -> Self:
        return self._replace(data=self.data.double())

    def long(self) -> Self:
        return self._replace(data=self.data.long())

    @property
    def is_cuda(self) -> bool:
        return self.data.is_cuda


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """The indices that undo a reordering."""
    return None if permutation is None else permutation.argsort()


def _on_host(sizes: Any) -> NDArray[np.int64]:
    return np.array(sizes.tolist() if isinstance(sizes, Tensor) else [int(size) for size in sizes], np.int64)


def as_steps(sequence: PackedSequence) -> tuple[Tensor, NDArray[np.bool_]]:
    """Its rows laid out as (steps, batch, ...), and which of those places they occupy. The others are arbitrary."""
    held: Any = tuple.__getitem__(sequence, 0)
    if type(held) is _Deferred and held.rows is None:  # Rows that were handed out may since have been written to.
        return held.steps, held.occupied
    sizes = _on_host(sequence.batch_sizes)
    occupied = np.arange(sizes[0]) < sizes[:, None]
    return sequence.data[ops.from_numpy((occupied.cumsum() - 1).reshape(occupied.shape))], occupied


def from_steps(steps: Tensor, occupied: NDArray[np.bool_], like: PackedSequence) -> PackedSequence:
    """The inverse of `as_steps`, for sequences of the same lengths as those `like`."""
    return PackedSequence(_Deferred(steps, occupied), like.batch_sizes, like.sorted_indices, like.unsorted_indices)


def _filled(steps: Tensor, occupied: NDArray[np.bool_], value: float) -> Tensor:
    return steps.masked_fill(ops.from_numpy(~occupied.reshape(*occupied.shape, *[1] * (steps.ndim - 2))), value)


def _rounded_up(length: int) -> int:
    """One of four lengths in each octave, so that batches that were padded alike need few programs."""
    unit = 1 << max(length.bit_length() - 3, 0)
    return -(-length // unit) * unit


def pack_padded_sequence(
    input: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Drop the padding from a batch. With `enforce_sorted`, the longest sequence must already come first."""
    padded, sizes = input.transpose(0, 1) if batch_first else input, _on_host(lengths)
    if not input.numel() or sizes.shape != padded.shape[1:2]:
        raise RuntimeError(f"cannot pack a tensor of size {list(input.shape)} with lengths of size {list(sizes.shape)}")
    if sizes.min() <= 0 or sizes.max() > len(padded):
        raise RuntimeError(f"each length must be between 1 and {len(padded)}, but got {sizes.tolist()}")
    if enforce_sorted and (np.diff(sizes) > 0).any():
        raise RuntimeError("`lengths` must be sorted in decreasing order; or else pass enforce_sorted=False")
    order = np.argsort(-sizes, kind="stable")
    orders = [] if enforce_sorted else [ops.from_numpy(order), ops.from_numpy(np.argsort(order))]
    longest = int(sizes.max())
    steps = padded[: _rounded_up(longest)]
    occupied = np.arange(len(steps))[:, None] < sizes[order]
    # The padding may be NaN, which a weight's gradient would take up.
    steps = _filled(steps.index_select(1, orders[0]) if orders else steps, occupied, 0)
    return PackedSequence(_Deferred(steps, occupied), ops.from_numpy(occupied[:longest].sum(1)), *orders)


def pad_packed_sequence(
    sequence: PackedSequence, batch_first: bool = False, padding_value: float = 0.0, total_length: int | None = None
) -> tuple[Tensor, Tensor]:
    """The padded batch in its original order, and the lengths."""
    steps, occupied = as_steps(sequence)
    longest, lengths = len(sequence.batch_sizes), occupied.sum(0)
    length = longest if total_length is None else total_length
    if length < longest:
        raise ValueError(f"total_length is {total_length}, but the longest sequence has {longest} steps")
    steps = F.pad(steps, (0, 0) * (steps.ndim - 1) + (0, length - len(steps)))
    padded = _filled(steps, np.arange(length)[:, None] < lengths, padding_value)
    if sequence.unsorted_indices is not None:
        padded = padded.index_select(1, sequence.unsorted_indices)
        lengths = lengths[_on_host(sequence.unsorted_indices)]
    return padded.transpose(0, 1) if batch_first else padded, ops.from_numpy(lengths)


def pad_sequence(
    sequences: Tensor | Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack sequences, padding each to the length of the longest."""
    items = list(sequences)
    if not items:
        raise RuntimeError("pad_sequence needs at least one sequence")
    if padding_side not in ("left", "right"):
        raise RuntimeError(f"padding_side must be 'left' or 'right', not {padding_side!r}")
    longest = max(map(len, items))

    def padded(item: Tensor) -> Tensor:
        sides = (longest - len(item), 0) if padding_side == "left" else (0, longest - len(item))
        return F.pad(item.to(items[0].dtype), (0, 0) * (item.ndim - 1) + sides, value=padding_value)

    return ops.stack([padded(item) for item in items], 0 if batch_first else 1)


def unpad_sequence(padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False) -> list[Tensor]:
    """The sequences of a padded batch, each cut to its length."""
    items = padded_sequences.unbind(0 if batch_first else 1)
    return [item[:length].clone() for item, length in zip(items, _on_host(lengths).tolist(), strict=True)]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack a list of sequences."""
    lengths = [len(sequence) for sequence in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """The list of sequences that were packed."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
