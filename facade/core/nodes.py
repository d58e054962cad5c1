"""The tape is a graph of nodes. Each points to the nodes that made its inputs, and never the other way."""

from __future__ import annotations

import importlib
import itertools
from collections.abc import Sequence
from typing import Any

from facade.core.hooks import Hook, NodeHooks, RemovableHandle, add_hook

next_sequence = itertools.count().__next__


class Node:
    """One step of the backward pass: it turns gradients of its outputs into gradients of its inputs.

    Internal names start with an underscore, because a custom Function's node is the `ctx` on which users keep things.
    """

    __slots__ = ("__dict__", "__weakref__", "_arity", "_edges", "_hooks", "_sequence")
    _arity: int
    """The number of outputs of the forward operation."""
    _edges: Sequence[Edge | None]
    """For each input, where its gradient goes, or None if it needs none."""
    _hooks: NodeHooks | None
    _sequence: int
    """Increases with time, so a node's is greater than that of any node that it points to."""
    _runs_without_grads = False
    """Whether the backward step runs even if only Nones have reached it."""

    def _link(self, edges: Sequence[Edge | None], arity: int) -> None:
        self._edges, self._arity, self._hooks, self._sequence = edges, arity, None, next_sequence()

    def _backward(self, grads: list[Any]) -> Sequence[Any]:
        """Given a gradient or None for each output, give one for each edge."""
        raise NotImplementedError

    def _release(self) -> None:
        """Drop whatever was saved for the backward pass."""

    def _listed_inputs(self) -> Sequence[int | None]:
        """The edge behind each entry of `next_functions`."""
        return range(len(self._edges))

    def _own_hooks(self) -> NodeHooks:
        if self._hooks is None:
            self._hooks = NodeHooks()
        return self._hooks

    def name(self) -> str:
        return type(self).__name__

    @property
    def next_functions(self) -> tuple[tuple[Node | None, int], ...]:
        """For each input, the node that made it and which of that node's outputs it was."""
        return tuple((None if i is None else self._edges[i]) or (None, 0) for i in self._listed_inputs())

    @property
    def metadata(self) -> dict[str, Any]:
        """A place for notes about this node."""
        notes: dict[str, Any] = self.__dict__.setdefault("_metadata", {})
        return notes

    def register_prehook(self, fn: Hook) -> RemovableHandle:
        """Call `fn(grad_outputs)` before this node runs. It may return other gradients to use."""
        return add_hook(self._own_hooks().pre, fn)

    def register_hook(self, fn: Hook) -> RemovableHandle:
        """Call `fn(grad_inputs, grad_outputs)` after this node runs. It may return other input gradients."""
        return add_hook(self._own_hooks().post, fn)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} object at {id(self):#x}>"

    def _repr_svg_(self) -> Any:
        """A notebook shows a picture of the graph. `viz` is built on this layer, so it is found only now."""
        return importlib.import_module("facade.viz").graph(self)._repr_svg_()


Edge = tuple[Node, int]
