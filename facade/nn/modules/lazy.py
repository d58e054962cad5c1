"""PyTorch's import path for these names."""

from facade.modules.lazy import LazyModuleMixin
