"""Runs a traced kernel on NumPy, so that small work at an unseen shape needs no compilation.

Operators are still defined once, in JAX: this only knows JAX's primitives.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from facade.runtime.host_rules import RULES, Unsupported
from facade.runtime.jaxprs import NESTED, is_literal, literal_value
from facade.runtime.values import HostArray

_ONLY_MOVE = """broadcast_in_dim concatenate copy dynamic_slice dynamic_update_slice gather reshape rev select_n slice
    split squeeze stack transpose unstack""".split()


def translate(jaxpr: Any) -> Callable[..., list[HostArray]] | None:
    """A NumPy function that does what `jaxpr` does, or None if it uses something that has no rule."""
    arity = len(jaxpr.in_avals)
    registers: list[Any] = [None] * arity
    equations: list[tuple[Any, list[int], int]] = []
    outputs = _flatten(jaxpr, range(arity), registers, equations)

    steps = []
    needed = set(outputs)
    try:
        for equation, sources, target in reversed(equations):
            if needed.intersection(range(target, target + len(equation.outvars))):
                needed.update(sources)
                steps.append((_rule_for(equation), sources, target))
    except Unsupported:
        return None
    steps.reverse()
    constants = registers[arity:]
    avals: list[Any] = jaxpr.out_avals
    typed_outputs = [(register, aval.dtype) for register, aval in zip(outputs, avals, strict=True)]

    def run(*arguments: HostArray) -> list[HostArray]:
        state = [*arguments, *constants]
        for function, sources, target in steps:
            result = function(*map(state.__getitem__, sources))
            if type(result) is list:
                state[target : target + len(result)] = result
            else:
                state[target] = result
        return [np.asarray(state[register], dtype) for register, dtype in typed_outputs]

    return run


def _flatten(closed: Any, inputs: Sequence[int], registers: list[Any], equations: list[Any]) -> list[int]:
    """Inline nested functions, and number every variable. Returns the registers of the results."""

    def allocate(content: Any = None) -> int:
        registers.append(content)
        return len(registers) - 1

    def locate(atom: Any) -> int:
        return allocate(literal_value(atom)) if is_literal(atom) else known[atom]

    jaxpr = closed.jaxpr
    known = dict(zip(jaxpr.invars, inputs, strict=True))
    for variable, constant in zip(jaxpr.constvars, closed.consts, strict=True):
        known[variable] = allocate(np.asarray(constant, variable.aval.dtype))
    for equation in jaxpr.eqns:
        sources = [locate(atom) for atom in equation.invars]
        name = equation.primitive.name
        if name in NESTED:
            targets = _flatten(equation.params[NESTED[name]], sources, registers, equations)
        else:
            equations.append((equation, sources, len(registers)))
            targets = [allocate() for _ in equation.outvars]
        known.update(zip(equation.outvars, targets, strict=True))
    return [locate(atom) for atom in jaxpr.outvars]


def _rule_for(equation: Any) -> Callable[..., Any]:
    dtypes: list[Any] = [getattr(atom.aval, "dtype", None) for atom in (*equation.invars, *equation.outvars)]
    if not all(isinstance(dtype, np.dtype) for dtype in dtypes):
        raise Unsupported
    # NumPy's half-precision and complex arithmetic differ from XLA's at the edges. Moving and widening are exact.
    name = equation.primitive.name
    exact = name in _ONLY_MOVE or (
        name == "convert_element_type" and dtypes[0].itemsize == 2 and dtypes[1] == np.float32
    )
    if not exact and not all(dtype.kind in "biu" or dtype in (np.float32, np.float64) for dtype in dtypes):
        raise Unsupported
    rule = RULES.get(name)
    if rule is None:
        raise Unsupported
    return rule(equation)
