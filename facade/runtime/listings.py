"""A jaxpr as one flat list of steps, in which nothing is computed twice and nothing is computed in vain."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax

from facade.runtime.jaxprs import NESTED, is_literal, literal_value, programs_in

LOOPS = {"cond": ("branches",), "scan": ("jaxpr",), "while": ("cond_jaxpr", "body_jaxpr")}
"""The primitives of control flow, and the parameters that hold their bodies."""


class Variable:
    """An array of the program. `constant` is its value if that is known."""

    __slots__ = ("constant", "dtype", "shape", "size")

    def __init__(self, aval: Any, constant: Any = None) -> None:
        self.shape: tuple[int, ...] = aval.shape
        self.dtype, self.size, self.constant = aval.dtype, math.prod(aval.shape), constant


class Step(NamedTuple):
    primitive: Any
    params: dict[str, Any]
    operands: tuple[Variable, ...]
    results: tuple[Variable, ...]
    scope: str
    """The names that a profile shows it under."""

    @property
    def name(self) -> str:
        return self.primitive.name

    def bind(self, *operands: Any, **changed: Any) -> Any:
        return self.primitive.bind(*operands, **self.params | changed)


class Listing(NamedTuple):
    inputs: list[Variable]
    steps: list[Step]
    outputs: list[Variable]


def is_ordinary(jaxpr: Any) -> bool:
    """Whether it only computes arrays of numbers, and holds no other programs than those that we can look into."""
    if jaxpr.effects:
        return False
    for equation in jaxpr.eqns:
        name, params = equation.primitive.name, equation.params
        for result in equation.outvars:
            dtype = getattr(result.aval, "dtype", None)
            # The derivative of an integer has dtype float0. JAX often makes one and then has no use for it.
            if not isinstance(dtype, np.dtype) or (dtype == jax.dtypes.float0 and _is_used(result, jaxpr)):
                return False
        if not params or not (bodies := programs_in(equation)):
            continue
        inlined = name in NESTED or name == "custom_linear_solve" or "prevent_cse" in params
        known = inlined or name in LOOPS or name.startswith(("scatter", "reduce"))
        if not (known and all(map(is_ordinary, bodies))):
            return False
    return True


def _is_used(variable: Any, jaxpr: Any) -> bool:
    uses = chain(jaxpr.outvars, *(equation.invars for equation in jaxpr.eqns))
    return any(atom is variable for atom in uses)


def listing_of(closed: Any) -> Listing:
    lister, inputs = Lister(), [Variable(aval) for aval in closed.in_avals]
    outputs = lister.inline(closed.jaxpr, closed.consts, inputs, "")
    return pruned(Listing(inputs, lister.steps, outputs))


def pruned(listing: Listing) -> Listing:
    needed, steps = set(listing.outputs), []
    for step in reversed(listing.steps):
        if not needed.isdisjoint(step.results):
            needed.update(step.operands)
            steps.append(step)
    return listing._replace(steps=steps[::-1])


class Lister:
    """Appends the steps of jaxprs to one list, apart from those that it has appended before."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._seen: dict[Any, tuple[Variable, ...]] = {}
        self._constants: dict[Any, Variable] = {}

    def _constant(self, aval: Any, value: Any) -> Variable:
        key = (aval.dtype, aval.shape, value.tobytes()) if isinstance(value, np.ndarray) else id(value)
        return self._constants.setdefault(key, Variable(aval, value))

    def traced(self, function: Callable[..., Any], operands: Sequence[Variable], scope: str) -> Variable:
        """Append the steps of a JAX function that has one result."""
        closed = jax.make_jaxpr(function)(*(jax.ShapeDtypeStruct(x.shape, x.dtype) for x in operands))
        return self.inline(closed.jaxpr, closed.consts, operands, scope)[0]

    def inline(self, jaxpr: Any, consts: Sequence[Any], inputs: Sequence[Variable], outer: str) -> list[Variable]:
        known = dict(zip(jaxpr.invars, inputs, strict=True))
        known.update((v, self._constant(v.aval, value)) for v, value in zip(jaxpr.constvars, consts, strict=True))

        def find(atom: Any) -> Variable:
            return self._constant(atom.aval, literal_value(atom)) if is_literal(atom) else known[atom]

        for equation in jaxpr.eqns:
            scope = "/".join(filter(None, (outer, str(equation.source_info.name_stack))))
            results = self._results(equation, tuple(map(find, equation.invars)), scope)
            known.update(zip(equation.outvars, results, strict=True))
        return [*map(find, jaxpr.outvars)]

    def _results(self, equation: Any, operands: tuple[Variable, ...], scope: str) -> Sequence[Variable]:
        name, params = equation.primitive.name, equation.params
        if name == "stop_gradient":
            return operands
        if name == "select_n" and len(set(operands[1:])) == 1:  # Its cases differed only in their gradients.
            return operands[1:2]
        if name in NESTED:
            inner = params[NESTED[name]]
            return self.inline(inner.jaxpr, inner.consts, operands, scope)
        if name == "custom_linear_solve":  # Its other programs, and their constants, are there for derivatives.
            inner, counts = params["jaxprs"].solve, params["const_lengths"]
            own = operands[counts.matvec + counts.vecmat :][: counts.solve]
            return self.inline(inner.jaxpr, inner.consts, own + operands[sum(counts) :], scope)
        if platforms := params.get("branches_platforms"):  # `lax.platform_dependent`
            inner = next(
                b for b, names in zip(params["branches"], platforms, strict=True) if "cpu" in (names or ["cpu"])
            )
            return self.inline(inner.jaxpr, inner.consts, operands[1:], scope)
        if "prevent_cse" in params:  # `jax.checkpoint`, whose barrier has it computed again, and no sooner than needed.
            if params["prevent_cse"] and params["differentiated"]:
                operands = self._add(lax.optimization_barrier_p, {}, operands, operands, scope)
            return self.inline(params["jaxpr"], (), operands, scope)
        return self._add(equation.primitive, params, operands, [result.aval for result in equation.outvars], scope)

    def _add(
        self, primitive: Any, params: dict[str, Any], operands: tuple[Variable, ...], avals: Sequence[Any], scope: str
    ) -> tuple[Variable, ...]:
        # Each backward call repeats its forward call, and XLA could not merge the two across our barriers.
        key = object() if primitive.name == "rng_uniform" else (primitive, operands, *params.items())
        if key not in self._seen:
            self._seen[key] = tuple(map(Variable, avals))
            self.steps.append(Step(primitive, params, operands, self._seen[key], scope))
        return self._seen[key]


def multiplications(step: Step) -> int:
    """The number of terms in a matrix product. Any other step has none."""
    if step.name != "dot_general":
        return 0
    (summed, _), _ = step.params["dimension_numbers"]
    return step.results[0].size * math.prod(step.operands[0].shape[axis] for axis in summed)


def scan_counts(step: Step, body: Listing) -> tuple[int, int]:
    """How many of a scan's operands are fixed, and how many after those are carried. The rest are sliced.

    JAX's releases record the counts differently, so shapes tell. Raises ValueError if the body does not match.
    """
    carried, unsliced = count_whole(body.outputs, step.results), count_whole(body.inputs, step.operands)
    return unsliced - carried, carried


def count_whole(inside: Sequence[Any], outside: Sequence[Any]) -> int:
    """How many of a scan's operands, or of its results, have the same shape inside its body."""
    return sum(inner.shape == outer.shape for inner, outer in zip(inside, outside, strict=True))
