"""The switches of PyTorch's backends, as far as XLA has a counterpart."""

from facade.backends import cuda, cudnn, mps

__all__ = ["cuda", "cudnn", "mps"]
