"""Runs a traced kernel on NumPy, so that small work at an unseen shape needs no compilation.

Operators are still defined once, in JAX: this only knows JAX's primitives. A kernel becomes straight-line Python
over numbered registers, where each `f` is a primitive's rule. For `relu`, the source is like:

    def run(r0):
        r0 = asarray(r0)
        r2 = f2(r0, r1)
        r3 = f3(r2, r0, r1)
        return [r3]
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from facade.runtime.host_rules import ELEMENTWISE, RULES, Unsupported, update_in_place
from facade.runtime.jaxprs import NESTED, is_literal, literal_value
from facade.runtime.sites import GENERATED_FILENAME
from facade.runtime.values import HostArray

Function = Callable[..., list[HostArray]]

_ONLY_MOVE = """broadcast_in_dim concatenate dynamic_slice dynamic_update_slice gather reshape rev select_n slice
    split squeeze stack tile transpose unstack""".split()
_ALSO_COMPLEX = "add add_any complex conj fft imag neg pad real reduce_sum sub".split()
_IDENTITIES = ("copy", "optimization_barrier", "stop_gradient")
# These look at only part of their first operand, or at worst copy it, so its size does not matter.
_SPARSE = ("dynamic_slice", "dynamic_update_slice", "gather", "slice")
# A constant up to this size is worked out once and kept.
_KEPT_ELEMENTS = 256


class _Line(NamedTuple):
    equation: Any
    sources: list[int]
    targets: list[int]


class Listing:
    """A jaxpr's equations in one flat list, without those that no result needs."""

    def __init__(self, jaxpr: Any) -> None:
        self._arity = len(jaxpr.in_avals)
        self._avals = list(jaxpr.in_avals)
        self._constants: dict[int, HostArray] = {}
        self._lines: list[_Line] = []
        self._outputs = self._flatten(jaxpr, range(self._arity))
        self._lines = _needed(self._lines, self._outputs)

    def _allocate(self, aval: Any, content: HostArray | None = None) -> int:
        if content is not None:
            self._constants[len(self._avals)] = content
        self._avals.append(aval)
        return len(self._avals) - 1

    def _flatten(self, closed: Any, inputs: Sequence[int]) -> list[int]:
        """Inline nested functions, and number every variable. Returns the registers of the results."""

        def locate(atom: Any) -> int:
            return self._allocate(atom.aval, literal_value(atom)) if is_literal(atom) else known[atom]

        jaxpr = closed.jaxpr
        known = dict(zip(jaxpr.invars, inputs, strict=True))
        for variable, constant in zip(jaxpr.constvars, closed.consts, strict=True):
            known[variable] = self._allocate(variable.aval, np.asarray(constant, variable.aval.dtype))
        for equation in jaxpr.eqns:
            sources = [locate(atom) for atom in equation.invars]
            name = equation.primitive.name
            if name in NESTED:
                targets = self._flatten(equation.params[NESTED[name]], sources)
            elif name in _IDENTITIES or (name == "convert_element_type" and _keeps_dtype(equation)):
                targets = sources
            else:
                targets = [self._allocate(variable.aval) for variable in equation.outvars]
                self._lines.append(_Line(equation, sources, targets))
            known.update(zip(equation.outvars, targets, strict=True))
        return [locate(atom) for atom in jaxpr.outvars]

    def largest_array(self) -> int:
        """The number of elements in the largest array that NumPy would have to work through."""
        sizes = [0]
        for equation, sources, targets in self._lines:
            name = equation.primitive.name
            registers = sources[name in _SPARSE :] + ([] if name == "dynamic_update_slice" else targets)
            sizes += (getattr(self._avals[register], "size", 0) for register in registers)
            sizes.append(sizes[-1] * _window_size(equation))
        return max(sizes)

    def on_numpy(self, in_place: bool = False) -> Function | None:
        """A function that does what the jaxpr does, or None if it uses something that has no rule.

        If `in_place`, it overwrites its first argument, and there is none unless that is all that it does with it.
        """
        users = [line for line in self._lines if 0 in line.sources]
        if in_place and not (len(users) == 1 and _updates_first_argument(users[0]) and 0 not in self._outputs):
            return None
        constants = dict(self._constants)
        scope: dict[str, Any] = {"asarray": np.asarray}
        body = [f"r{register} = asarray(r{register})" for register in range(self._arity)]
        for equation, sources, targets in _needed(self._without_broadcasts(), self._outputs):
            try:
                rule = update_in_place(equation) if in_place and 0 in sources else _rule_for(equation)
            except Unsupported:
                return None
            several = equation.primitive.multiple_results
            if not several and self._avals[targets[0]].size <= _KEPT_ELEMENTS and constants.keys() >= set(sources):
                with np.errstate(all="ignore"), suppress(Unsupported):
                    constants[targets[0]] = np.asarray(rule(*map(constants.get, sources)))
                    continue
            scope[f"f{targets[0]}"] = rule
            body.append(f"{_names(targets)}{',' * several} = f{targets[0]}({_names(sources)})")
        scope |= {f"r{register}": content for register, content in constants.items()}
        scope |= {f"t{register}": self._avals[register].dtype for register in self._outputs}
        body.append(f"return [{', '.join(f'asarray(r{register}, t{register})' for register in self._outputs)}]")
        exec(_compiled("\n    ".join([f"def run({_names(range(self._arity))}):", *body])), scope)
        function: Function = scope.pop("run")
        return function

    def _without_broadcasts(self) -> list[_Line]:
        """NumPy's elementwise functions broadcast for themselves, so they can skip JAX's explicit broadcasts."""
        narrow: dict[int, int] = {}
        lines = []
        for line in self._lines:
            equation, sources, targets = line
            if equation.primitive.name == "broadcast_in_dim":
                rank = self._avals[targets[0]].ndim
                if tuple(equation.params["broadcast_dimensions"]) == tuple(
                    range(rank - self._avals[sources[0]].ndim, rank)
                ):
                    narrow[targets[0]] = narrow.get(sources[0], sources[0])
            elif equation.primitive.name in ELEMENTWISE and narrow.keys() & sources:
                fewer = [narrow.get(source, source) for source in sources]
                if np.broadcast_shapes(*(self._avals[r].shape for r in fewer)) == self._avals[targets[0]].shape:
                    line = _Line(equation, fewer, targets)
            lines.append(line)
        return lines


def _needed(lines: list[_Line], outputs: list[int]) -> list[_Line]:
    needed, kept = set(outputs), []
    for line in reversed(lines):
        if not needed.isdisjoint(line.targets):
            needed.update(line.sources)
            kept.append(line)
    return kept[::-1]


def _window_size(equation: Any) -> int:
    """About how many elements a convolution or a pool copies for each element of its result."""
    if equation.primitive.name != "conv_general_dilated":
        return math.prod(equation.params.get("window_dimensions", ()))
    kernel, order = equation.invars[1].aval, equation.params["dimension_numbers"].rhs_spec
    return int(kernel.size * equation.params["feature_group_count"] // max(kernel.shape[order[0]], 1) ** 2)


def _keeps_dtype(equation: Any) -> bool:
    return bool(equation.invars[0].aval.dtype == equation.outvars[0].aval.dtype)


def _updates_first_argument(line: _Line) -> bool:
    return line.equation.primitive.name == "dynamic_update_slice" and 0 not in line.sources[1:]


def _names(registers: Sequence[int]) -> str:
    return ", ".join(f"r{register}" for register in registers)


@lru_cache(maxsize=2048)
def _compiled(source: str) -> CodeType:
    """An operator has the same source at most shapes."""
    return compile(source, GENERATED_FILENAME, "exec")


def _rule_for(equation: Any) -> Callable[..., Any]:
    dtypes: list[Any] = [getattr(atom.aval, "dtype", None) for atom in (*equation.invars, *equation.outvars)]
    if not all(isinstance(dtype, np.dtype) for dtype in dtypes):
        raise Unsupported
    # NumPy's half-precision and complex arithmetic differ from XLA's at the edges. Moving and converting are exact.
    name = equation.primitive.name
    unusual = {dtype for dtype in dtypes if dtype.kind not in "biu" and dtype not in (np.float32, np.float64)}
    if name == "convert_element_type":
        exact = dtypes[1].kind == "c" or (dtypes[0].kind != "c" and np.dtype(np.float32) in dtypes)
    else:
        exact = name in _ONLY_MOVE or (name in _ALSO_COMPLEX and all(dtype.kind == "c" for dtype in unusual))
    if unusual and not exact:
        raise Unsupported
    rule = RULES.get(name)
    if rule is None:
        raise Unsupported
    return rule(equation)
