"""Where the tape begins: the nodes that add gradients to leaves' `.grad`."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any

from facade.core.hooks import NodeHooks
from facade.core.modes import mode
from facade.core.nodes import Edge, Node
from facade.core.tensor import LeafState, Tensor, wrap
from facade.runtime.pending import lock
from facade.runtime.values import Value


class AccumulateGrad(Node):
    """Adds the gradient that reaches it to `variable.grad`."""

    __slots__ = ("variable",)
    # Every parameter gets a new node at each step, so what is the same for all of them is not set each time.
    _edges, _arity, _sequence = (), 1, -1
    variable: Tensor

    def name(self) -> str:
        return "torch::autograd::AccumulateGrad"

    def _own_hooks(self) -> NodeHooks:
        # The leaf keeps the hooks, since it outlives its node.
        hooks = state_of(self.variable).hooks = super()._own_hooks()
        return hooks

    def _backward(self, grads: list[Any]) -> Sequence[Any]:
        leaf = self.variable
        if leaf._requires_grad:
            accumulate(leaf, grads[0])
            if self._hooks is not None:
                for hook in list(self._hooks.post_accumulate.values()):
                    if hook(leaf) is not None:
                        raise RuntimeError("a post-accumulate-grad hook must return None")
        return ()

    def _receive(self, grad: Value) -> None:
        """`_backward`, for a node without hooks and a gradient that is not on the tape."""
        leaf = self.variable
        if leaf._requires_grad:
            with lock:
                if leaf._grad is None:
                    leaf._grad = wrap(grad)
                else:
                    leaf._grad.add_(wrap(grad))


def accumulate(tensor: Tensor, grad: Tensor) -> None:
    with lock:
        if tensor._grad is None:
            # A cell of its own, so that a write to `.grad` cannot reach a tensor that the caller passed in.
            tensor._grad = grad.clone() if mode.taping and grad.requires_grad else wrap(grad._value())
        elif mode.taping:
            tensor._grad = tensor._grad + grad
        else:
            tensor._grad.add_(grad)


def state_of(leaf: Tensor) -> LeafState:
    if leaf._leaf is None:
        leaf._leaf = LeafState()
    return leaf._leaf


def leaf_edge(leaf: Tensor) -> Edge:
    state = leaf._leaf or state_of(leaf)
    node = state.node()
    if node is None:
        node = AccumulateGrad()
        node.variable, node._hooks = leaf, state.hooks
        state.node = weakref.ref(node)
    return node, 0


def edge_of(tensor: Tensor) -> Edge | None:
    """Where the tensor's gradient goes, or None if it needs none."""
    return (tensor._edge or leaf_edge(tensor)) if tensor.requires_grad else None
