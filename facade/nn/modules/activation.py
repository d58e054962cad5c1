"""PyTorch's import path for these names."""

from facade.modules.activation import *
from facade.modules.attention import MultiheadAttention
