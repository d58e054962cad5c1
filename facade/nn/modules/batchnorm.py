"""PyTorch's import path for these names."""

from facade.distributed._sync_batchnorm import SyncBatchNorm
from facade.modules.batchnorm import *
from facade.modules.batchnorm import _BatchNorm, _NormBase
from facade.modules.lazy import LazyBatchNorm1d, LazyBatchNorm2d, LazyBatchNorm3d
