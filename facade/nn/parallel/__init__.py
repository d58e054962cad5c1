"""Modules that train on several devices or in several processes."""

from facade.nn.parallel.distributed import DistributedDataParallel

__all__ = ["DistributedDataParallel"]
