"""NumPy rules for the elementary functions of finite complex numbers. They work in double precision."""

from __future__ import annotations

import numpy as np
from scipy import special

from facade.runtime.host_types import Function, Rule
from facade.runtime.listings import Step

_SAME_NAME = "acos acosh asin asinh atan atanh cos cosh exp2 log pow sign sin sinh sqrt tan tanh"
_FUNCTIONS: dict[str, Function] = {
    **{name: getattr(np, name) for name in _SAME_NAME.split()},
    "expm1": special.expm1,
    "log1p": special.log1p,
    "logistic": lambda z: 1 / (1 + np.exp(-z)),
    "rsqrt": lambda z: 1 / np.sqrt(z),
}


def _rule(step: Step) -> Function:
    function, dtype = _FUNCTIONS[step.name], step.results[0].dtype
    return lambda *operands: function(*(z.astype(np.complex128) for z in operands)).astype(dtype)


COMPLEX_RULES: dict[str, Rule] = dict.fromkeys(_FUNCTIONS, _rule)
