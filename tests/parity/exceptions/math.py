"""Elementwise operators, reductions and sorting."""

from dataclasses import replace

import torch

from tests.parity.rules import compared_by, differs, rounding, undefined


def _has_ties(sample):
    elements = sample.input.flatten().tolist()
    return len(set(elements)) < len(elements)


def _lacks_freedom(sample):
    return sample.input.numel() and not sample.feed(torch.cov).isfinite().all()


def _sorts_unstably(sample):
    """PyTorch's sort happens to be stable on short rows."""
    return not sample.kwargs.get("stable") and sample.input.numel() > 1000 and _has_ties(sample)


_TIES = "which of several equal elements is picked is unspecified"
_ANY_OF_THE_TIES = [
    compared_by(lambda lib, result, sample: result[0], _TIES, when=_has_ties, checks=["values", "method", "out"]),
    undefined(_TIES, when=_has_ties, checks=["grad", "gradgrad"]),
]
_NUMBER_AS_SELF = undefined("the error samples call a method with a number as `self`", checks=["errors"])

RULES = {
    **{f"__r{symbol}__": _NUMBER_AS_SELF for symbol in "add and div mul or xor".split()},
    **dict.fromkeys(["kthvalue", "mode", "topk"], _ANY_OF_THE_TIES),
    "cov": [
        undefined("with no degrees of freedom, the result is infinite", when=_lacks_freedom, checks=["gradgrad"]),
        rounding(checks=["grad", "gradgrad"], dtypes=["complex64"]),
    ],
    "masked.logaddexp": differs(
        "beside a masked element, the second derivative is 0, and PyTorch's overflows to NaN", checks=["gradgrad"]
    ),
    "pow": rounding(checks=["grad"], dtypes=["float32"]),
    "sort": [replace(rule, when=_sorts_unstably) for rule in _ANY_OF_THE_TIES],
    "argsort": compared_by(lambda lib, result, sample: sample.input[result], _TIES, when=_sorts_unstably),
    "msort": undefined(_TIES, when=_has_ties, checks=["grad", "gradgrad"]),
}
