"""Dividing a dataset among processes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from facade.distributed import get_rank, get_world_size
from facade.utils.data.sampler import Sampler, batch_count

__all__ = ["DistributedSampler"]


class DistributedSampler(Sampler[int]):
    """Process `rank`'s share of the indices. Call `set_epoch` before each pass, or the order repeats.

    All shares have one length: some indices are used twice, or are left out if `drop_last`.
    `num_replicas` and `rank` default to those of the process group.
    """

    def __init__(
        self,
        dataset: Any,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        num_replicas = get_world_size() if num_replicas is None else num_replicas
        rank = get_rank() if rank is None else rank
        if not 0 <= rank < num_replicas:
            raise ValueError(f"rank must lie between 0 and {num_replicas - 1}, but is {rank}")
        self.dataset = dataset
        self.num_replicas = num_replicas
        self.rank = rank
        self.shuffle = shuffle
        self.seed = seed
        self.drop_last = drop_last
        self.epoch = 0
        self.num_samples = batch_count(len(dataset), num_replicas, drop_last)
        self.total_size = self.num_samples * num_replicas

    def __iter__(self) -> Iterator[int]:
        order = np.arange(len(self.dataset))
        if self.shuffle:
            np.random.default_rng((self.seed + self.epoch) % (1 << 64)).shuffle(order)
        return iter(np.resize(order, self.total_size)[self.rank :: self.num_replicas].tolist())

    def __len__(self) -> int:
        return self.num_samples

    def set_epoch(self, epoch: int) -> None:
        """Choose the shuffle. Every process must give the same number."""
        self.epoch = epoch
