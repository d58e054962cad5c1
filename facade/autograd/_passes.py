"""Starting a backward pass, and watching the gradients of tensors."""

from __future__ import annotations

import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from facade.core.anticipation import seed_for
from facade.core.declare import METHOD, composite
from facade.core.engine import run_backward
from facade.core.hooks import Hook, RemovableHandle, add_hook
from facade.core.leaves import accumulate, edge_of
from facade.core.modes import set_grad_enabled
from facade.core.nodes import Edge
from facade.core.tensor import Tensor
from facade.functions.factories import zeros_like
from facade.functions.joining import stack
from facade.runtime.pending import current

Tensors = Tensor | Iterable[Tensor]
OptionalTensors = Tensor | Sequence[Tensor | None] | None


class _Nesting(threading.local):
    def __init__(self) -> None:
        self.depth = 0
        self.callbacks: dict[Callable[[], None], None] = {}


_nesting = _Nesting()


def after_backward(callback: Callable[[], None]) -> None:
    """From a hook: call `callback` when the outermost backward pass has ended, once however often it is given."""
    _nesting.callbacks[callback] = None


def as_tuple(given: Any) -> tuple[Any, ...]:
    return (given,) if isinstance(given, Tensor) else tuple(given)


def _edge(tensor: Any, problem: str) -> Edge:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"expected Tensors, but got {type(tensor).__name__}")
    edge = edge_of(tensor)
    if edge is None:
        raise RuntimeError(problem)
    return edge


def _roots(outputs: Tensors, gradients: OptionalTensors, create_graph: bool) -> list[tuple[Edge, Tensor]]:
    """Pair each output's edge with the gradient that starts there."""
    tensors = as_tuple(outputs)
    grads = (None,) * len(tensors) if gradients is None else as_tuple(gradients)
    if len(grads) != len(tensors):
        raise RuntimeError(f"got {len(tensors)} tensors and {len(grads)} gradients")
    roots = []
    for number, (tensor, grad) in enumerate(zip(tensors, grads, strict=True)):
        edge = _edge(tensor, f"element {number} of tensors does not require grad and does not have a grad_fn")
        if grad is None:
            if tensor._spec.numel != 1 or tensor.dtype.is_complex:
                kind = "real scalar" if tensor.dtype.is_complex else "scalar"
                raise RuntimeError(f"grad can be implicitly created only for {kind} outputs")
            grad = seed_for(tensor, edge)
        elif not isinstance(grad, Tensor):
            raise TypeError(f"gradients can be either Tensors or None, but got {type(grad).__name__}")
        elif grad.shape != tensor.shape or grad.dtype.is_complex != tensor.dtype.is_complex:
            raise RuntimeError(
                f"Mismatch in shape or kind: gradient {number} is {grad._spec}, but its output is {tensor._spec}"
            )
        elif grad.dtype is not tensor.dtype:
            with set_grad_enabled(create_graph):
                grad = grad.to(tensor.dtype)
        roots.append((edge, grad))
    return roots


def _run(
    roots: list[tuple[Edge, Tensor]], retain_graph: bool | None, create_graph: bool, **targets: Any
) -> dict[Edge, Tensor]:
    current.recorder.ends_a_pass = False
    _nesting.depth += 1
    try:
        found = run_backward(roots, create_graph if retain_graph is None else retain_graph, create_graph, **targets)
        if _nesting.depth == 1:
            for callback in list(_nesting.callbacks):
                callback()
        return found
    finally:
        _nesting.depth -= 1
        if not _nesting.depth:
            _nesting.callbacks.clear()


def _targets(inputs: Tensors | Mapping[str, Tensor]) -> tuple[tuple[Tensor, ...], list[Edge]]:
    tensors = as_tuple(inputs.values() if isinstance(inputs, Mapping) else inputs)
    if not tensors:
        raise RuntimeError("inputs cannot be empty")
    return tensors, [_edge(tensor, "One of the differentiated Tensors does not require grad") for tensor in tensors]


def backward(
    tensors: Tensors,
    grad_tensors: OptionalTensors = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensors | Mapping[str, Tensor] | None = None,
) -> None:
    """Add the gradient of `tensors` to the `.grad` of every leaf behind them, or only to that of `inputs`.

    `create_graph` puts the backward pass on the tape, so that it can be differentiated in turn.
    """
    roots = _roots(tensors, grad_tensors, create_graph)
    if inputs is None:
        _run(roots, retain_graph, create_graph)
    else:
        wanted, edges = _targets(inputs)
        grads = _run(roots, retain_graph, create_graph, targets=edges, run_targets=True)
        with set_grad_enabled(create_graph):
            for edge, tensor in dict(zip(edges, wanted, strict=True)).items():
                if edge in grads and not tensor.is_leaf and not tensor.retains_grad:
                    accumulate(tensor, grads[edge])
                    retain_grad(tensor)
    recorder = current.recorder
    recorder.ends_a_pass = not create_graph and not _nesting.depth and bool(recorder.entries)


def grad(
    outputs: Tensors,
    inputs: Tensors | Mapping[str, Tensor],
    grad_outputs: OptionalTensors = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> Any:
    """Return the gradient of `outputs` with respect to each of `inputs`. No `.grad` changes.

    An input that the outputs do not depend on is an error, unless `allow_unused` gives None for it,
    or `materialize_grads` gives zeros. With `is_grads_batched`, `grad_outputs` and the results have
    one more leading dimension, and one pass runs for each of its entries.
    """
    if not only_inputs:
        raise ValueError("only_inputs=False is not supported; call backward() to fill .grad")
    if materialize_grads and allow_unused is False:
        raise ValueError("materialize_grads=True needs allow_unused to be True or None")
    wanted, edges = _targets(inputs)

    if is_grads_batched:
        if grad_outputs is None:
            raise RuntimeError("is_grads_batched=True needs grad_outputs")
        outputs, rows = as_tuple(outputs), list(zip(*as_tuple(grad_outputs), strict=True))
        passes = [
            _run(
                _roots(outputs, row, create_graph),
                retain_graph if row is rows[-1] else True,
                create_graph,
                targets=edges,
            )
            for row in rows
        ]
        with set_grad_enabled(create_graph):
            found = {edge: stack([each[edge] for each in passes]) for edge in passes[0]}
    else:
        found = _run(_roots(outputs, grad_outputs, create_graph), retain_graph, create_graph, targets=edges)

    results: list[Tensor | None] = []
    for number, (tensor, edge) in enumerate(zip(wanted, edges, strict=True)):
        if edge not in found and not (allow_unused or materialize_grads):
            raise RuntimeError(
                f"The differentiated Tensor at index {number} appears to not have been used in the graph. "
                "Set allow_unused=True if this is the desired behavior."
            )
        missing = edge not in found and materialize_grads
        results.append(zeros_like(tensor, requires_grad=create_graph) if missing else found.get(edge))
    return dict(zip(inputs, results, strict=True)) if isinstance(inputs, Mapping) else tuple(results)


@composite(at=METHOD, name="backward")
def _backward(
    self: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Any = None,
) -> None:
    """Add this tensor's gradient to the `.grad` of every leaf behind it. `gradient` is needed unless it is a scalar."""
    backward(self, gradient, retain_graph, create_graph, inputs)


@composite(at=METHOD)
def retain_grad(self: Tensor) -> None:
    """Make backward passes fill this tensor's `.grad` even though it is not a leaf."""
    node, number = _edge(self, "can't retain_grad on Tensor that has requires_grad=False")
    if not self.is_leaf:
        node._own_hooks().retained[number] = weakref.ref(self)


@composite(at=METHOD)
def register_hook(self: Tensor, hook: Hook) -> RemovableHandle:
    """Call `hook(grad)` whenever this tensor's gradient is computed. It may return a gradient to use instead."""
    node, number = _edge(self, "cannot register a hook on a tensor that doesn't require gradient")
    return add_hook(node._own_hooks().on_output.setdefault(number, OrderedDict()), hook)


@composite(at=METHOD)
def register_post_accumulate_grad_hook(self: Tensor, hook: Hook) -> RemovableHandle:
    """Call `hook(self)` whenever this leaf's `.grad` has been updated."""
    node, _ = _edge(self, "cannot register a hook on a tensor that doesn't require gradient")
    if not self.is_leaf:
        raise RuntimeError("post accumulate grad hooks cannot be registered on non-leaf tensors")
    return add_hook(node._own_hooks().post_accumulate, hook)
