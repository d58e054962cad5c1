"""NumPy rules for the elementary functions of complex numbers. They work in double precision."""

from __future__ import annotations

import numpy as np
from scipy import special

from facade.runtime.host_rules import RULES
from facade.runtime.host_types import Function, Rule
from facade.runtime.listings import Step

_AS_FOR_REALS = "acos acosh asin asinh atan atanh cos cosh exp2 log logistic pow rsqrt sign sin sinh sqrt tan tanh"
# NumPy's complex log1p loses its digits near zero.
_FROM_SCIPY: dict[str, Function] = {"expm1": special.expm1, "log1p": special.log1p}


def _rule(step: Step) -> Function:
    function, dtype = _FROM_SCIPY.get(step.name) or RULES[step.name](step), step.results[0].dtype
    return lambda *operands: function(*(z.astype(np.complex128) for z in operands)).astype(dtype)


COMPLEX_RULES: dict[str, Rule] = dict.fromkeys([*_AS_FOR_REALS.split(), *_FROM_SCIPY], _rule)
