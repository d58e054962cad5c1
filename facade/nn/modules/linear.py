"""PyTorch's import path for these names."""

from facade.modules.lazy import LazyLinear
from facade.modules.linear import *
from facade.modules.linear import NonDynamicallyQuantizableLinear
