"""Makes a traced function safe to lower with 64-bit types off.

JAX lowers a few primitives by tracing Python code again. Inside a user's `jax.jit` that happens under the user's
settings, and fails on int64 indices. So those primitives get int32 ones.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.extend.core import Literal

from facade.runtime.host import NESTED


def _index_operands(name: str) -> slice:
    if name == "gather" or name.startswith("scatter"):
        return slice(1, 2)
    return {"dynamic_slice": slice(1, None), "dynamic_update_slice": slice(2, None)}.get(name, slice(0))


def evaluate_with_narrow_indices(closed: Any, arguments: Sequence[Array]) -> list[Array]:
    jaxpr = closed.jaxpr
    known = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*closed.consts, *arguments), strict=True))

    def value_of(atom: Any) -> Any:
        return np.asarray(atom.val, atom.aval.dtype) if isinstance(atom, Literal) else known[atom]

    for equation in jaxpr.eqns:
        primitive, params, operands = equation.primitive, equation.params, [*map(value_of, equation.invars)]
        indices = _index_operands(primitive.name)
        operands[indices] = [jnp.asarray(index).astype(jnp.int32) for index in operands[indices]]
        if primitive.name in NESTED:
            results = evaluate_with_narrow_indices(params[NESTED[primitive.name]], operands)
        elif primitive.name in ("argmax", "argmin"):
            narrow = primitive.bind(*operands, **{**params, "index_dtype": np.dtype(np.int32)})
            results = [narrow.astype(params["index_dtype"])]
        else:
            results = primitive.bind(*operands, **params)
            results = results if primitive.multiple_results else [results]
        known.update(zip(equation.outvars, results, strict=True))
    return [*map(value_of, jaxpr.outvars)]
