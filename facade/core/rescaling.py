"""Turns the gradients of a loss into those of a function of it alone, such as `loss / 4`.

By the chain rule they differ by one factor. So a pass that was run ahead for the loss need not be run again.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import jax.numpy as jnp

from facade.core.dispatch import OperatorNode
from facade.core.kernels import Array, Raw, Scalar
from facade.core.nodes import Edge
from facade.core.operators import Operator, parameters_of
from facade.core.planning import make_plan
from facade.core.shortcut import Gradients
from facade.core.tensor import wrap
from facade.runtime.recording import read, record_routine
from facade.runtime.routines import Piece, Routine, routine_of
from facade.runtime.values import Spec, Value

MAX_STEPS = 4


def chain_from(root: Edge) -> Iterator[Any]:
    """The root's node, and then those of the scalars that it is a function of, one of the next and of nothing else."""
    node: Any = root[0]
    for _ in range(MAX_STEPS + 1):
        if not isinstance(node, OperatorNode) or node._arity != 1 or node._plan.call.results[0].numel != 1:
            return
        yield node
        edges = [*filter(None, node._edges)]
        if len(edges) != 1 or node._hooks is not None or node._saved is None:
            return
        node = edges[0][0]


def factor_of(chain: Sequence[OperatorNode], seed: Value) -> float:
    """The gradient that leaves the last of these nodes, if the seed enters the first."""
    grad = wrap(seed)
    for node in chain:
        (grad,) = [each for each in node._backward([grad]) if each is not None]
    factor: float = read(grad._value()).item()
    return factor


def is_moderate(factor: float) -> bool:
    """Any other factor, such as 0, may be what keeps the gradients from overflowing or vanishing on their way."""
    return 2.0**-32 <= abs(factor) <= 2.0**32


def can_wait(factor: float, nodes: Sequence[OperatorNode]) -> bool:
    """Whether applying the factor after a pass through these nodes is as good as applying it before."""
    return is_moderate(factor) and all(node._plan.scales_freely for node in nodes)


def rescaled(gradients: Gradients, factor: float) -> Gradients:
    nodes, values = zip(*gradients, strict=True)
    routine, _ = _routine_for(tuple(value.spec for value in values))
    return [*zip(nodes, record_routine(routine, values, (factor,) * len(values)), strict=True)]


def _rescale(grad: Raw, factor: Scalar) -> Array:
    return (grad * factor.astype(jnp.promote_types(grad.real.dtype, jnp.float32))).astype(grad.dtype)


_RESCALE = Operator("rescale", _rescale, parameters_of(_rescale), differentiable=False)


@lru_cache(maxsize=64)
def _routine_for(specs: tuple[Spec, ...]) -> tuple[Routine, list[Any]]:
    """With the plans that must be held for it to stay the same. Each result takes its operand's memory."""
    plans = [make_plan(_RESCALE, (), [spec, float]) for spec in specs]
    steps = tuple((plan.call, (number,)) for number, plan in enumerate(plans))
    outputs = range(len(specs), 2 * len(specs))
    return routine_of(Piece(specs, steps, tuple(outputs), tuple(zip(outputs, range(len(specs)), strict=True)))), plans
