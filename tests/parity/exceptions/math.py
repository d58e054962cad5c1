"""Elementwise operators, reductions and sorting."""

from tests.parity.rules import compared_by, undefined


def _has_ties(sample):
    elements = sample.input.flatten().tolist()
    return len(set(elements)) < len(elements)


_TIES = "which of several equal elements is picked is unspecified"
_ANY_OF_THE_TIES = [
    compared_by(lambda lib, result, sample: result[0], _TIES, when=_has_ties, checks=["values", "method", "out"]),
    undefined(_TIES, when=_has_ties, checks=["grad", "gradgrad"]),
]
_NUMBER_AS_SELF = undefined("the error samples call a method with a number as `self`", checks=["errors"])

RULES = {
    **{f"__r{symbol}__": _NUMBER_AS_SELF for symbol in "add and div mul or xor".split()},
    **dict.fromkeys(["kthvalue", "mode", "topk"], _ANY_OF_THE_TIES),
    "msort": undefined(_TIES, when=_has_ties, checks=["grad", "gradgrad"]),
}
