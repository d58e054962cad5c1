"""An operator: a kernel, how its parameters are passed, and its dtype rules."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from functools import cache
from inspect import unwrap
from typing import Any, NamedTuple

from facade.core.autocasting import Autocast
from facade.core.promotion import Promotion


class Kind(Enum):
    """How a parameter is passed. The values are the annotations described in `kernels`."""

    ARRAY = "Array"
    OPERAND = "Operand"
    RAW = "Raw"
    SCALAR = "Scalar"
    OFFSET = "Offset"
    KEY = "Key"
    STATIC = ""


class Parameter(NamedTuple):
    name: str
    kind: Kind
    many: bool
    optional: bool


@cache
def _classify(annotation: str) -> tuple[Kind, bool, bool]:
    match = re.match(r"(Sequence\[)?(Array|Operand|Raw|Scalar|Offset|Key)\b", annotation)
    if match is None:
        return Kind.STATIC, False, False
    return Kind(match[2]), bool(match[1]) or match[2] == "Key", "None" in annotation


def parameters_of(kernel: Callable[..., Any]) -> tuple[Parameter, ...]:
    code = unwrap(kernel).__code__
    names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return tuple(Parameter(name, *_classify(kernel.__annotations__[name])) for name in names)


all_operators: list[Operator] = []


class Operator:
    """Called with two flat tuples: the operands, and the static arguments.

    A sequence parameter adds its items to the first and its length to the second.
    """

    def __init__(
        self,
        name: str,
        kernel: Callable[..., Any],
        parameters: Sequence[Parameter],
        *,
        promote: Promotion | None = None,
        refuse: str = "",
        linear: bool = False,
        differentiable: bool = True,
        autocast: Autocast | None = None,
        node: str | None = None,
        built_in: bool = True,
    ) -> None:
        self.name = name
        self.kernel = kernel
        self.parameters = parameters
        self.promote = promote
        self.refuse = refuse.split()
        self.linear = linear
        self.differentiable = differentiable
        self.autocast = autocast
        self.node_name = node or name.title().replace("_", "") + "Backward0"
        self.built_in = built_in
        """Whether its kernel is ours, and so may be traced `inlined`, or with open sizes as `stencils` are."""
        self.plans: dict[tuple[Any, ...], Any] = {}
        all_operators.append(self)

    def assign(self, operands: Sequence[Any], static: Sequence[Any]) -> Iterator[tuple[Parameter, Any]]:
        """Pair each parameter with its argument. A sequence parameter gets a list."""
        dynamic, fixed = iter(operands), iter(static)
        for parameter in self.parameters:
            if parameter.kind is Kind.STATIC:
                yield parameter, next(fixed)
            elif parameter.many:
                yield parameter, [next(dynamic) for _ in range(next(fixed))]
            else:
                yield parameter, next(dynamic)

    def parameter_of_each_operand(self, count: int, static: Sequence[Any]) -> list[Parameter]:
        pairs = self.assign(range(count), static)
        return [p for p, given in pairs if p.kind is not Kind.STATIC for _ in (given if p.many else [given])]
