"""Derivatives of functions over nested tensors.

They use the tape, so each operator's part is `jax.vjp` of its kernel and a custom Function's is its `backward`.
A result stays on the tape only if it depends on something outside that requires gradients.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from facade.core.engine import run_backward
from facade.core.leaves import edge_of
from facade.core.modes import inference_mode, mode
from facade.core.nodes import Edge, next_sequence
from facade.core.tensor import Tensor, wrap
from facade.func._forward import transposable_functions
from facade.functions.factories import ones_like, zeros_like
from facade.tracing import trees
from facade.tracing.lifting import exits

Function = Callable[..., Any]
Argnums = int | tuple[int, ...]


def _differentiable(tree: Any, what: str, or_integers: bool = False) -> tuple[list[Tensor], trees.Structure]:
    leaves, structure = trees.flatten(tree)
    for leaf in leaves:
        if not isinstance(leaf, Tensor) or not (leaf._spec.differentiable or or_integers):
            got = leaf.dtype if isinstance(leaf, Tensor) else type(leaf).__name__
            raise RuntimeError(f"{what} must be floating-point or complex Tensors, but there is a {got}")
    return leaves, structure


class Linearization:
    """A function called on stand-ins for `primals`, with its tape kept for any number of backward passes.

    In `forward` mode, outputs may be integers, whose tangents are zeros.
    """

    def __init__(self, func: Function, primals: tuple[Any, ...], has_aux: bool, forward: bool = False) -> None:
        self._start = next_sequence()
        self._own_leaves: set[Edge | None] = set()
        leaves, self.input_structure = _differentiable(primals, "the inputs")
        self.inputs = [x.view_as(x) if mode.taping and x.requires_grad else self._own_leaf(x) for x in leaves]
        self._input_edges: list[Any] = [edge_of(x) for x in self.inputs]
        with inference_mode(False):
            result = func(*trees.unflatten(self.input_structure, self.inputs))
        self.aux = None
        if has_aux:
            if not isinstance(result, tuple) or len(result) != 2:
                raise RuntimeError("with has_aux=True, the function must return a tuple (output, aux)")
            result, self.aux = result[0], self.settled(result[1])
        self.outputs, self.output_structure = _differentiable(result, "the function's outputs", forward)
        self.result = self.settled(result)
        self._on_outer_tape = self._reaches_outside(self.outputs)

    def _own_leaf(self, model: Tensor) -> Tensor:
        leaf = wrap(model._value())
        leaf._requires_grad = True
        self._own_leaves.add(edge_of(leaf))
        return leaf

    def _reaches_outside(self, tensors: Sequence[Tensor]) -> bool:
        return mode.taping and not self._own_leaves.issuperset(exits(map(edge_of, tensors), self._start))

    def settled(self, tree: Any) -> Any:
        return trees.map_leaves(
            lambda x: x.detach() if isinstance(x, Tensor) and not self._reaches_outside([x]) else x, tree
        )

    @staticmethod
    def _backward(outputs: Sequence[Tensor], seeds: Sequence[Tensor], edges: list[Any], taped: bool) -> list[Any]:
        roots = []
        for output, seed in zip(outputs, seeds, strict=True):
            if seed.shape != output.shape:
                raise RuntimeError(f"expected a vector of shape {list(output.shape)}, but got {list(seed.shape)}")
            if (edge := edge_of(output)) is not None:
                roots.append((edge, seed.to(output.dtype)))
        with inference_mode(False):
            found = run_backward(roots, True, taped, targets=[*filter(None, edges)], stop_at_targets=True)
        return [found.get(edge) for edge in edges]

    def pull_back(self, cotangents: Sequence[Tensor], taped: bool | None = None) -> list[Tensor]:
        if taped is None:
            taped = mode.taping and (self._on_outer_tape or any(c.requires_grad for c in cotangents))
        grads = self._backward(self.outputs, cotangents, self._input_edges, taped)
        return [zeros_like(x) if grad is None else grad for x, grad in zip(self.inputs, grads, strict=True)]

    @functools.cached_property
    def _transposed(self) -> tuple[list[Tensor], list[Any]]:
        seeds = [self._own_leaf(zeros_like(y)) if y._spec.differentiable else zeros_like(y) for y in self.outputs]
        with transposable_functions(map(edge_of, self.outputs), self._start):
            return self.pull_back(seeds, taped=True), [edge_of(seed) for seed in seeds]

    def prepare_push_forward(self) -> None:
        """Record the backward pass now, so that a trace which calls `push_forward` does not own it."""
        _ = self._transposed

    def push_forward(self, tangents: Sequence[Tensor], strict: bool = False) -> list[Tensor]:
        """A backward pass is linear in its seed, so differentiating it with respect to the seed runs it forwards."""
        grads, seed_edges = self._transposed
        taped = mode.taping and (self._on_outer_tape or any(tangent.requires_grad for tangent in tangents))
        results = self._backward(grads, tangents, seed_edges, taped)
        if strict and any(result is None for result in results):
            raise RuntimeError("jvp: an output does not depend on the inputs, which strict=True forbids")
        return [zeros_like(y) if result is None else result for y, result in zip(self.outputs, results, strict=True)]


def _matching(tree: Any, structure: trees.Structure, what: str) -> list[Tensor]:
    leaves, found = _differentiable(tree, what)
    if found != structure:
        raise RuntimeError(f"{what} must be nested in the same way as the tensors that they belong to")
    return leaves


def linearize_in(
    func: Function, args: Sequence[Any], kwargs: dict[str, Any], argnums: Argnums, has_aux: bool, forward: bool = False
) -> Linearization:
    """Linearize `func` in the arguments at `argnums`, which become its one primal."""
    numbers = (argnums,) if isinstance(argnums, int) else argnums
    if not numbers or not all(isinstance(n, int) and -len(args) <= n < len(args) for n in numbers):
        raise RuntimeError(f"argnums={argnums} does not fit {len(args)} positional arguments")
    positions = [number % len(args) for number in numbers]
    if len(set(positions)) < len(positions):
        raise RuntimeError(f"argnums={argnums} names an argument twice")

    def of_chosen(chosen: Any) -> Any:
        given = dict(zip(positions, (chosen,) if isinstance(argnums, int) else chosen, strict=True))
        return func(*(given.get(position, argument) for position, argument in enumerate(args)), **kwargs)

    chosen = args[argnums] if isinstance(argnums, int) else tuple(args[position] for position in positions)
    return Linearization(of_chosen, (chosen,), has_aux, forward)


def vjp(func: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`func(*primals)`, and a function from gradients of the outputs to gradients of the primals."""
    linear = Linearization(func, primals, has_aux)

    def pull_back(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        """`retain_graph` is only a hint: the graph lives as long as this function."""
        grads = linear.pull_back(_matching(cotangents, linear.output_structure, "the cotangents"), create_graph)
        return trees.unflatten(linear.input_structure, grads)

    return (linear.result, pull_back, linear.aux) if has_aux else (linear.result, pull_back)


def jvp(
    func: Function, primals: tuple[Any, ...], tangents: tuple[Any, ...], *, strict: bool = False, has_aux: bool = False
) -> tuple[Any, ...]:
    """`func(*primals)`, and its derivative in the direction of `tangents`. If `strict`, no output may be constant."""
    if not isinstance(primals, tuple):
        raise RuntimeError(f"jvp: primals must be a tuple, not {type(primals).__name__}")
    linear = Linearization(func, primals, has_aux, forward=True)
    pushed = linear.push_forward(_matching(tangents, linear.input_structure, "the tangents"), strict)
    results = linear.result, trees.unflatten(linear.output_structure, pushed)
    return (*results, linear.aux) if has_aux else results


def linearize(func: Function, *primals: Any) -> tuple[Any, Function]:
    """`func(*primals)`, and a function from tangents of the primals to those of the outputs."""
    linear = Linearization(func, primals, has_aux=False, forward=True)
    linear.prepare_push_forward()

    def push_forward(*tangents: Any) -> Any:
        pushed = linear.push_forward(_matching(tangents, linear.input_structure, "the tangents"))
        return trees.unflatten(linear.output_structure, pushed)

    return linear.result, push_forward


def grad_and_value(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives the gradient of the scalar `func` in the arguments at `argnums`, and its value."""

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        linear = linearize_in(func, args, kwargs, argnums, has_aux)
        if linear.output_structure is not None or linear.result.ndim or linear.result.is_complex():
            raise RuntimeError("grad: the function must return a real scalar Tensor; use jacrev or vjp for others")
        (gradient,) = trees.unflatten(linear.input_structure, linear.pull_back([ones_like(linear.result)]))
        return gradient, (linear.result, linear.aux) if has_aux else linear.result

    return differentiated


def grad(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """A function that gives the gradient of the scalar `func` in the arguments at `argnums`."""
    both = grad_and_value(func, argnums, has_aux)

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        gradient, value = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return differentiated
