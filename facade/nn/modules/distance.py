"""PyTorch's import path for these names."""

from facade.modules.distance import *
