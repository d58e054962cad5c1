"""PyTorch's import path for these names."""

from facade.distributed._data_parallel import DistributedDataParallel
