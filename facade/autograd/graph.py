"""The type of the tape's nodes, such as a tensor's `grad_fn`."""

from facade.core.nodes import Node

__all__ = ["Node"]
