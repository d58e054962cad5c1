"""PyTorch's import path for these names."""

from facade.modules.transformer import *
from facade.modules.transformer import _get_activation_fn, _get_clones
