"""Derivatives of whole functions, built from backward passes.

Each function takes and gives either a tensor or a tuple of them. With `create_graph` the results can be
differentiated in turn. With `strict`, an output that does not depend on an input is an error, not a zero.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from facade.autograd._passes import grad
from facade.core.modes import enable_grad
from facade.core.tensor import Tensor
from facade.functions.factories import ones_like, zeros_like
from facade.functions.joining import stack

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

Function = Callable[..., Any]
Tensors = tuple[Tensor, ...]


def _tensors(given: Any, what: str) -> Tensors:
    items = given if isinstance(given, tuple) else (given,)
    for item in items:
        if not isinstance(item, Tensor):
            raise TypeError(f"the {what} must be a Tensor or a tuple of Tensors, but there is a {type(item).__name__}")
    return items


def _shaped_like(model: Any, items: Sequence[Any]) -> Any:
    return tuple(items) if isinstance(model, tuple) else items[0]


def _finished(result: Any, create_graph: bool) -> Any:
    if isinstance(result, tuple):
        return tuple(_finished(item, create_graph) for item in result)
    return result if create_graph else result.detach()


def _evaluate(func: Function, inputs: Any, create_graph: bool) -> tuple[Tensors, Any]:
    """Call `func` on stand-ins for the inputs, each with its own place on the tape."""
    stand_ins = tuple(
        x.view_as(x) if create_graph and x.requires_grad else x.detach().requires_grad_()
        for x in _tensors(inputs, "inputs")
    )
    outputs = func(*stand_ins)
    _tensors(outputs, "outputs of the function")
    return stand_ins, outputs


def _vectors(v: Any, models: Tensors) -> Tensors:
    if v is None:
        if len(models) != 1 or models[0].numel() != 1:
            raise RuntimeError("the vector v can be None only where it would be a single Tensor with one element")
        return (ones_like(models[0]),)
    vectors = _tensors(v, "vector v")
    if [x.shape for x in vectors] != [x.shape for x in models]:
        raise RuntimeError(
            f"v has invalid size: should be {[x.shape for x in models]} but got {[x.shape for x in vectors]}"
        )
    return vectors


def _pull_back(outputs: Tensors, inputs: Tensors, vectors: Tensors, create_graph: bool, strict: bool) -> Tensors:
    pairs = [(output, vector) for output, vector in zip(outputs, vectors, strict=True) if output.requires_grad]
    grads: Sequence[Tensor | None] = (None,) * len(inputs)
    if pairs:
        roots, seeds = zip(*pairs, strict=True)
        grads = grad(roots, inputs, seeds, retain_graph=True, create_graph=create_graph, allow_unused=True)
    if strict and (len(pairs) < len(outputs) or any(found is None for found in grads)):
        raise RuntimeError("an output of the function is independent of an input, which is not allowed in strict mode")
    return tuple(
        zeros_like(x, requires_grad=create_graph) if found is None else found
        for x, found in zip(inputs, grads, strict=True)
    )


def _push_forward(outputs: Tensors, inputs: Tensors, vectors: Tensors, create_graph: bool, strict: bool) -> Tensors:
    """A backward pass is linear in its seed, so differentiating it with respect to the seed runs it forwards."""
    seeds = tuple(zeros_like(output, requires_grad=True) for output in outputs)
    return _pull_back(_pull_back(outputs, inputs, seeds, True, strict), seeds, vectors, create_graph, strict)


def _only_number(output: Any) -> Tensor:
    if not isinstance(output, Tensor) or output.numel() != 1:
        raise RuntimeError("the function must return a single Tensor with a single element")
    return output


def _gradient(output: Any, inputs: Tensors, strict: bool) -> Tensors:
    return _pull_back((_only_number(output),), inputs, (ones_like(output),), True, strict)


@enable_grad()
def vjp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """The function's output, and `v` times its Jacobian."""
    stand_ins, output = _evaluate(func, inputs, create_graph)
    outputs = _tensors(output, "outputs")
    product = _pull_back(outputs, stand_ins, _vectors(v, outputs), create_graph, strict)
    return _finished((output, _shaped_like(inputs, product)), create_graph)


@enable_grad()
def jvp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """The function's output, and its Jacobian times `v`."""
    stand_ins, output = _evaluate(func, inputs, create_graph)
    product = _push_forward(_tensors(output, "outputs"), stand_ins, _vectors(v, stand_ins), create_graph, strict)
    return _finished((output, _shaped_like(output, product)), create_graph)


@enable_grad()
def vhp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """A scalar function's output, and `v` times its Hessian."""
    stand_ins, output = _evaluate(func, inputs, create_graph)
    product = _pull_back(_gradient(output, stand_ins, strict), stand_ins, _vectors(v, stand_ins), create_graph, strict)
    return _finished((output, _shaped_like(inputs, product)), create_graph)


@enable_grad()
def hvp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False) -> Any:
    """A scalar function's output, and its Hessian times `v`."""
    stand_ins, output = _evaluate(func, inputs, create_graph)
    gradient = _gradient(output, stand_ins, strict)
    product = _push_forward(gradient, stand_ins, _vectors(v, stand_ins), create_graph, strict)
    return _finished((output, _shaped_like(inputs, product)), create_graph)


def _jacobian_blocks(output: Tensor, inputs: Tensors, create_graph: bool, strict: bool) -> Tensors:
    """One output's Jacobian with respect to each input, by one backward pass for each of its elements."""
    if not output.numel():
        return tuple(x.new_full((*output.shape, *x.shape), 0) for x in inputs)
    flat = output.reshape(-1)
    elements = (flat[index] for index in range(len(flat)))
    rows = [_pull_back((element,), inputs, (ones_like(element),), create_graph, strict) for element in elements]
    columns = zip(*rows, strict=True)
    return tuple(stack(column).view((*output.shape, *x.shape)) for column, x in zip(columns, inputs, strict=True))


def _check_strategy(strategy: str) -> None:
    if strategy not in ("reverse-mode", "forward-mode"):
        raise ValueError(f"the strategy must be 'reverse-mode' or 'forward-mode', not {strategy!r}")


@enable_grad()
def jacobian(
    func: Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """The Jacobian, indexed by output and then by input. `vectorize` and `strategy` are only speed hints."""
    _check_strategy(strategy)
    stand_ins, output = _evaluate(func, inputs, create_graph)
    blocks = [_jacobian_blocks(each, stand_ins, create_graph, strict) for each in _tensors(output, "outputs")]
    return _finished(_shaped_like(output, [_shaped_like(inputs, row) for row in blocks]), create_graph)


def hessian(
    func: Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """A scalar function's Hessian. `vectorize` and `outer_jacobian_strategy` are only speed hints."""

    def gradient(*stand_ins: Tensor) -> Any:
        return _shaped_like(inputs, _gradient(func(*stand_ins), stand_ins, strict))

    return jacobian(gradient, inputs, create_graph, strict, vectorize, outer_jacobian_strategy)
