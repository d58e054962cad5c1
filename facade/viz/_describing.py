"""The lines of text that stand for a node. They come from shapes and arguments alone, so no work is run."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

from facade.autograd.function import FunctionCtx
from facade.core.dispatch import OperatorNode, _Position
from facade.core.nodes import Node
from facade.core.operators import Kind
from facade.core.plans import OperatorPlan
from facade.core.tensor import Tensor
from facade.runtime import devices, dtypes

MAX_ITEMS = 4
MAX_ATTRIBUTES = 8
_PLAIN = (bool, int, complex, str, slice, type(None), dtypes.dtype, devices.device)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def results(node: Node) -> list[str]:
    """A line with the dtypes and shapes of the node's results, if it knows them."""
    if isinstance(node, OperatorNode):
        specs: Any = node._plan.call.results
    else:
        specs = node._output_specs if isinstance(node, FunctionCtx) else ()
    return [f"→ {_listed([repr(spec) for spec in specs if spec is not None])}"] if specs else []


def attributes(node: Node) -> list[str]:
    """An operator's arguments, or what a custom Function keeps on its `ctx`."""
    if isinstance(node, OperatorNode):
        lines = list(_arguments(node))
    else:
        kept = {name: value for name, value in vars(node).items() if name[0] != "_" and name != "needs_input_grad"}
        lines = [f"{name}={_brief(value)}" for name, value in kept.items()]
    return lines if len(lines) <= MAX_ATTRIBUTES else [*lines[: MAX_ATTRIBUTES - 1], "…"]


def _arguments(node: OperatorNode) -> Iterator[str]:
    """Leaves out defaults, options that are off, and tensors that the picture shows as arrows."""
    plan = node._plan
    if not isinstance(plan, OperatorPlan):
        return
    declared, given = inspect.signature(plan.operator.kernel).parameters, node._arguments()
    for parameter in plan.operator.parameters:
        name, value = parameter.name, given[parameter.name]
        if isinstance(value, _Position):
            if node._edges[value] is None:
                yield f"{name}: {plan.call.operands[value]}"
        elif parameter.many and parameter.kind is not Kind.OFFSET:
            continue
        elif _is_informative(value) and value != declared[name].default:
            yield f"{name}={_brief(value)}"


def _is_informative(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return bool(value)
    return isinstance(value, (float, *_PLAIN)) and value is not None and value is not False


def _brief(value: Any, depth: int = 2) -> str:
    """Never `repr` of an arbitrary object, which could read a tensor."""
    if isinstance(value, Tensor):
        return repr(value._spec)
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, (list, tuple)) and depth:
        return f"({_listed([_brief(item, depth - 1) for item in value[: MAX_ITEMS + 1]])}{',' * (len(value) == 1)})"
    return repr(value) if isinstance(value, _PLAIN) else f"<{type(value).__name__}>"


def _listed(items: list[str]) -> str:
    return ", ".join(items[:MAX_ITEMS] + ["…"] * (len(items) > MAX_ITEMS))
