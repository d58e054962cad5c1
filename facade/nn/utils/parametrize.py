"""PyTorch's import path for these names."""

from facade.modules.parametrize import *
