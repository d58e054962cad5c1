"""Batches of sequences that differ in length. Lengths decide shapes, so these functions read them on the host."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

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


def occupancy(batch_sizes: Tensor) -> NDArray[np.bool_]:
    """For each step and each sequence, longest first, whether the sequence has that step."""
    sizes = _on_host(batch_sizes)
    return np.arange(sizes[0]) < sizes[:, None]


def scatter_steps(data: Tensor, occupied: NDArray[np.bool_]) -> Tensor:
    """Lay packed rows out as (steps, batch, ...). What fills the unoccupied places is arbitrary."""
    rows = (occupied.cumsum() - 1).reshape(occupied.shape)
    return data[ops.from_numpy(rows)]


def gather_steps(padded: Tensor, occupied: NDArray[np.bool_]) -> Tensor:
    """The packed rows of a (steps, batch, ...) tensor."""
    return padded[tuple(map(ops.from_numpy, occupied.nonzero()))]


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
    occupied = np.arange(sizes.max())[:, None] < sizes[order]
    data = gather_steps(padded.index_select(1, orders[0]) if orders else padded, occupied)
    return PackedSequence(data, ops.from_numpy(occupied.sum(1)), *orders)


def pad_packed_sequence(
    sequence: PackedSequence, batch_first: bool = False, padding_value: float = 0.0, total_length: int | None = None
) -> tuple[Tensor, Tensor]:
    """The padded batch in its original order, and the lengths."""
    occupied = occupancy(sequence.batch_sizes)
    if total_length is not None:
        if total_length < len(occupied):
            raise ValueError(f"total_length is {total_length}, but the longest sequence has {len(occupied)} steps")
        occupied = np.pad(occupied, [(0, total_length - len(occupied)), (0, 0)])
    vacant = ~occupied.reshape(*occupied.shape, *[1] * (sequence.data.ndim - 1))
    padded = scatter_steps(sequence.data, occupied).masked_fill(ops.from_numpy(vacant), padding_value)
    lengths = occupied.sum(0)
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
