"""Arguments that convolutions and pools share."""

from __future__ import annotations

from collections.abc import Sequence

from facade.core.kernels import Array

Ints = int | Sequence[int]


def per_dimension(given: Ints, rank: int, name: str, least: int = 1) -> tuple[int, ...]:
    """One number for each spatial dimension."""
    values = tuple(given) if isinstance(given, Sequence) else (given,)
    if len(values) not in (1, rank) or not all(isinstance(value, int) and value >= least for value in values):
        raise RuntimeError(f"{name} must be 1 or {rank} ints of at least {least}, but got {given}")
    return values * (rank // len(values))


def with_batch(input: Array, rank: int) -> Array:
    """The input as (batch, channels, *spatial), whether or not it came with a batch dimension."""
    if input.ndim not in (rank + 1, rank + 2):
        raise RuntimeError(
            f"expected {rank + 1}D (unbatched) or {rank + 2}D (batched) input, but got {list(input.shape)}"
        )
    return input if input.ndim == rank + 2 else input[None]
