"""PyTorch's import path for these names."""

from facade.modules.instancenorm import *
from facade.modules.instancenorm import _InstanceNorm
