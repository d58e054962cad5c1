"""PyTorch's import path for these names."""

from facade.modules.instancenorm import *
from facade.modules.instancenorm import _InstanceNorm
from facade.modules.lazy import LazyInstanceNorm1d, LazyInstanceNorm2d, LazyInstanceNorm3d
