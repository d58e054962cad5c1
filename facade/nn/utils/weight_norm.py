"""PyTorch's import path for these names."""

from facade.modules.weight_norms import WeightNorm, remove_weight_norm
from facade.modules.weight_norms import hook_weight_norm as weight_norm
