"""PyTorch's import path for these names."""

from facade.modules.packing import *
