"""PyTorch's import path for these names."""

from facade.modules.weight_norms import SpectralNorm, remove_spectral_norm
from facade.modules.weight_norms import hook_spectral_norm as spectral_norm
