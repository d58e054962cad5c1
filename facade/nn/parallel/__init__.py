"""Modules that train on several devices or in several processes."""

from facade.nn.parallel.data_parallel import DataParallel, data_parallel
from facade.nn.parallel.distributed import DistributedDataParallel

__all__ = ["DataParallel", "DistributedDataParallel", "data_parallel"]
