"""Custom Functions in forward mode, which records a backward pass and then differentiates it in its seed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from facade.autograd.function import Function, FunctionCtx
from facade.core.dispatch import on_tape
from facade.core.leaves import edge_of
from facade.core.nodes import Edge, Node
from facade.core.tensor import Tensor
from facade.functions.factories import zeros
from facade.runtime.values import Spec
from facade.tracing.lifting import behind


def _zeros_of(spec: Spec) -> Tensor:
    return zeros(spec.shape, dtype=spec.dtype, device=spec.device)


class _Jvp(Node):
    """Stands for a Function's backward step, whose own backward step is the Function's `jvp`."""

    def __init__(self, ctx: FunctionCtx, grads: list[Tensor | None]) -> None:
        self._link([None if grad is None else edge_of(grad) for grad in grads], len(ctx._edges))
        self._ctx = ctx

    def _backward(self, grads: list[Any]) -> Sequence[Any]:
        ctx = self._ctx
        tangents = [
            _zeros_of(spec) if tangent is None and spec is not None and ctx._materialize else tangent
            for tangent, spec in zip(grads, ctx._input_specs, strict=True)
        ]
        for_backward = ctx._saved, ctx._saved_places
        ctx._saved, ctx._saved_places = ctx._saved_for_forward
        try:
            results = ctx._function.jvp(ctx, *tangents)
        finally:
            ctx._saved, ctx._saved_places = for_backward
        results = results if isinstance(results, tuple) else (results,)
        specs = ctx._output_specs
        if len(results) != len(specs) or any(
            result is not None and spec is not None and result.shape != spec.shape
            for result, spec in zip(results, specs, strict=True)
        ):
            raise RuntimeError(f"{ctx._function.__name__}.jvp must return a tangent for each of its outputs, {specs}")
        return results


def _transposable_step(ctx: FunctionCtx, grads: list[Any]) -> Sequence[Any]:
    if ctx._function.jvp is not Function.jvp:
        node, inputs = _Jvp(ctx, grads), enumerate(zip(ctx._input_specs, ctx._edges, strict=True))
        return [edge and spec and on_tape(_zeros_of(spec)._value(), (node, number)) for number, (spec, edge) in inputs]

    results = FunctionCtx._backward(ctx, grads)
    seeds = {edge for grad in grads if grad is not None and (edge := edge_of(grad))}
    ends = [edge_of(result) for result in results if result is not None]
    if seeds and ends and seeds.isdisjoint(edge for edge, _ in behind(ends, min(n._sequence for n, _ in seeds))):
        raise NotImplementedError(
            f"{ctx._function.__name__}.backward cannot be differentiated, so forward mode needs a jvp method"
        )
    return results


@contextmanager
def transposable_functions(edges: Iterable[Edge | None], first_sequence: int) -> Iterator[None]:
    """Make each custom Function behind `edges` record a backward step that can be run forwards, or else raise."""
    nodes = {node for (node, _), outer in behind(edges, first_sequence) if isinstance(node, FunctionCtx) and not outer}
    for node in nodes:
        vars(node)["_backward"] = partial(_transposable_step, node)
    try:
        yield
    finally:
        for node in nodes:
            del vars(node)["_backward"]
