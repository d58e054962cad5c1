"""PyTorch's import path for these names."""

from facade.modules.batchnorm import *
from facade.modules.batchnorm import _BatchNorm, _NormBase
