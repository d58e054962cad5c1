"""Gives numbers to the sizes that a trace left open, as JAX's symbolic dimensions."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

import numpy as np
from jax.export import is_symbolic_dim

from facade.runtime import dtypes
from facade.runtime.devices import device
from facade.runtime.listings import LOOPS, Listing, Step, Variable
from facade.runtime.values import Shape, Spec, spec_of


class _OpenSpec(Spec):
    """A spec that no value has, because some of its sizes are symbols."""

    __slots__ = ()

    def __init__(self, shape: Shape, dtype: dtypes.dtype, device: device | None) -> None:
        super().__init__((), dtype, device)
        self.shape, self.numel = shape, math.prod(shape)


def open_spec(shape: Shape, dtype: dtypes.dtype, device: device | None) -> Spec:
    """`spec_of`, for a shape that may hold symbols."""
    return (_OpenSpec if any(map(is_symbolic_dim, shape)) else spec_of)(shape, dtype, device)


def can_be_filled(listing: Listing) -> bool:
    """Whether the steps are right for every number that their symbols may have.

    Code that divides a size may also have tested the remainder, and a symbol always passes for having one. JAX's
    derivative of `rfft` does so. A loop's body has symbols of its own.
    """
    sizes = {size for step in listing.steps for result in step.results for size in result.shape}
    sizes.update(step.params["dim"] for step in listing.steps if step.name == "dim_as_value")
    is_divided = any("floordiv" in text or "mod" in text for text in map(str, sizes))
    return not is_divided and not any(step.name == "fft" or step.name in LOOPS for step in listing.steps)


class _Array(NamedTuple):
    shape: Shape
    dtype: Any


@lru_cache(maxsize=1024)
def _compiled(formula: str) -> CodeType:
    """JAX writes a size as Python would, but for its powers."""
    return compile(formula.replace("^", "**"), "<size>", "eval")


_MAX_FORMULAS = 4096
_formulas: dict[int, tuple[str, Any]] = {}


def _formula(symbol: Any) -> str:
    """Printing a symbol is slow, and so is comparing one. Each is kept, so that no other can come to have its id."""
    if (found := _formulas.get(id(symbol))) is None:
        if len(_formulas) >= _MAX_FORMULAS:
            _formulas.clear()
        found = _formulas[id(symbol)] = str(symbol), symbol
    return found[0]


class Sizes:
    """A number for each symbol."""

    def __init__(self, numbers: Mapping[str, int]) -> None:
        self._numbers = numbers

    def evaluate(self, formula: str) -> Any:
        return eval(_compiled(formula), {}, self._numbers)

    def spec(self, spec: Spec) -> Spec:
        return spec_of(self._filled(spec.shape), spec.dtype, spec.device) if type(spec) is _OpenSpec else spec

    def listing(self, listing: Listing) -> Listing:
        """The steps that a trace at these sizes would have given."""
        made: dict[Variable, Variable] = {}

        def variable(old: Variable) -> Variable:
            if old not in made:
                made[old] = Variable(_Array(self._filled(old.shape), old.dtype), old.constant)
            return made[old]

        steps = []
        for step in listing.steps:
            params = {name: self._filled(param) for name, param in step.params.items()}
            operands, results = tuple(map(variable, step.operands)), tuple(map(variable, step.results))
            if step.name == "dim_as_value":
                results[0].constant = np.asarray(params["dim"], results[0].dtype)
            else:
                steps.append(Step(step.primitive, params, operands, results, step.scope))
        return Listing([*map(variable, listing.inputs)], steps, [*map(variable, listing.outputs)])

    def _filled(self, item: Any) -> Any:
        if type(item) is tuple or type(item) is list:
            return tuple([part if type(part) is int else self._filled(part) for part in item])
        return self.evaluate(_formula(item)) if is_symbolic_dim(item) else item
