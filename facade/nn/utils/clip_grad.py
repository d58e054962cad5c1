"""PyTorch's import path for these names."""

from facade.modules.clipping import clip_grad_norm_, clip_grad_value_
