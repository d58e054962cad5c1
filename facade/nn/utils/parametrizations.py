"""PyTorch's import path for these names."""

from facade.modules.weight_norms import spectral_norm, weight_norm
