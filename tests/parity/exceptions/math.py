"""Elementwise operators, reductions and sorting."""

from tests.parity.rules import compared_by, differs, undefined


def _has_ties(sample):
    elements = sample.input.flatten().tolist()
    return len(set(elements)) < len(elements)


_TIES = "which of several equal elements is picked is unspecified"
_ANY_OF_THE_TIES = [
    compared_by(lambda lib, result, sample: result[0], _TIES, when=_has_ties, checks=["values", "method", "out"]),
    undefined(_TIES, when=_has_ties, checks=["grad", "gradgrad"]),
]
_NUMBER_AS_SELF = undefined("the error samples call a method with a number as `self`", checks=["errors"])

_CASTS_INTO_OUT = differs(
    "`out=` accepts any dtype that the result can be cast to, where PyTorch wants the same one",
    checks=["errors"],
    when=lambda sample: "out" in sample.kwargs,
)

RULES = {
    **{f"__r{symbol}__": _NUMBER_AS_SELF for symbol in "add and div mul or xor".split()},
    **dict.fromkeys(["kthvalue", "mode", "topk"], _ANY_OF_THE_TIES),
    "msort": undefined(_TIES, when=_has_ties, checks=["grad", "gradgrad"]),
    "aminmax": _CASTS_INTO_OUT,
    "complex": _CASTS_INTO_OUT,
    "pow": differs(
        "on one sample, a broadcast exponent's gradient is a sum of large terms, and rounds 2e-4 away from PyTorch's",
        checks=["grad"],
        dtypes=["float32"],
        when=lambda sample: tuple(sample.input.shape) == (10, 1, 5),
    ),
}
