"""The in-place methods that PyTorch also offers as functions, such as `facade.clamp_(x, 0, 1)`."""

from __future__ import annotations

import importlib

from facade.core.declare import METHOD, TOP, namespaces, publish

_FAMILIES = {
    "arithmetic": "gcd lcm",
    "bessel": "i0",
    "complex_numbers": "conj_physical",
    "elementwise": (
        "abs exp exp2 expm1 log log10 log1p log2 logit nan_to_num neg negative reciprocal rsqrt sigmoid sqrt tanh"
    ),
    "powers": "ldexp square",
    "probability": "erf erfc xlogy",
    "rounding": "ceil clamp clamp_max clamp_min clip fix floor frac round trunc",
    "trigonometry": (
        "acos acosh arccos arccosh arcsin arcsinh arctan arctanh asin asinh atan atanh cos cosh deg2rad rad2deg "
        "sin sinc sinh tan"
    ),
}

for _family, _names in _FAMILIES.items():
    importlib.import_module(f"facade.functions.{_family}")
    for _name in _names.split():
        publish(namespaces[METHOD][f"{_name}_"].function, f"{_name}_", TOP)
