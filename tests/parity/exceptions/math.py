"""Elementwise operators, reductions and sorting."""

from tests.parity.rules import differs, undefined

_CASTS_INTO_OUT = differs(
    "`out=` accepts any dtype that the result can be cast to, where PyTorch wants the same one",
    checks=["errors"],
    when=lambda sample: "out" in sample.kwargs,
)

RULES = {
    "__r[!m]*__": undefined("the error samples call a method with a number as `self`", checks=["errors"]),
    "__rm[ou]*__": undefined("the error samples call a method with a number as `self`", checks=["errors"]),
    "aminmax": _CASTS_INTO_OUT,
    "complex": _CASTS_INTO_OUT,
}
