"""A JAX function as an operator."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from facade.core.dispatch import apply
from facade.core.kernels import Array, Raw, Scalar, require
from facade.core.operators import Operator, parameters_of
from facade.core.tensor import Tensor
from facade.functions.factories import tensor
from facade.functions.sharing import from_jax
from facade.functions.tangents import with_tangents
from facade.interop.pinning import evaluate_pinned
from facade.runtime.choices import is_a_choice
from facade.runtime.jaxprs import evaluate
from facade.runtime.values import Spec


class _Operand:
    """Marks the place of an operand among the leaves of the arguments."""


@dataclass(frozen=True)
class _Signature:
    tree: Any
    fixed: tuple[tuple[type, Any], ...]
    """Each leaf's type, and its value if it is compiled in, or a random key's implementation."""
    x64: bool
    specs: tuple[Spec, ...]


def _narrowed(array: Array) -> Array:
    """JAX code that was written without 64-bit types expects int32."""
    if array.dtype != jnp.int64:
        return array
    narrow = array.astype(jnp.int32)
    require(narrow == array, OverflowError, "an integer does not fit in 32 bits; enable jax_enable_x64")
    return narrow


def _as_operand(leaf: Any) -> Tensor | None:
    if isinstance(leaf, (np.ndarray, np.generic)):
        return tensor(leaf)
    return from_jax(leaf) if isinstance(leaf, jax.Array) else leaf if isinstance(leaf, Tensor) else None


def _restored(array: Array, key_implementation: Any) -> Array:
    """A random key crosses as its bits."""
    return array if key_implementation is None else jax.random.wrap_key_data(array, impl=key_implementation)


@with_tangents(lambda t, y, array, value: t, None)
def _known(array: Array, value: Array) -> Array:
    """`array`, which is not computed, because it is known to equal `value`."""
    return value


def wrap_jax(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Make a pure JAX function over pytrees a differentiable operator that fuses into the step.

    Tensors, arrays, random keys and Python floats are its inputs.
    Other arguments are compiled in, and must be hashable.
    """
    trees: dict[_Signature, Any] = {}

    def kernel(
        arrays: Sequence[Raw], floats: Sequence[Scalar], earlier: Sequence[Raw], signature: _Signature
    ) -> list[Array]:
        """The outputs, and then what was factorised. Given those as `earlier`, it only adds their derivatives."""
        wide = signature.x64 or any(array.dtype in (jnp.float64, jnp.complex128) for array in arrays)
        operands = list(arrays) if wide else [_narrowed(array) for array in arrays]
        real = jnp.float64 if wide else jnp.float32
        operands += [number.astype(real) for number in floats]

        def flat(*given: Array) -> Any:
            sources = {_Operand: iter(given[: len(arrays)]), float: iter(given[len(arrays) :])}
            leaves = [
                _restored(next(sources[kind]), leaf) if kind in sources else leaf for kind, leaf in signature.fixed
            ]
            args, kwargs = jax.tree.unflatten(signature.tree, leaves)
            return fn(*args, **kwargs)

        # Floats are weakly typed, as they are in plain JAX, so they do not widen half-precision arrays.
        specs = [jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=n >= len(arrays)) for n, x in enumerate(operands)]
        with jax.enable_x64(wide):
            jaxpr, shapes = jax.make_jaxpr(flat, return_shape=True)(*specs)
        if earlier:
            outputs, kept = jax.tree.unflatten(trees[signature], earlier)
            return [*map(_known, evaluate_pinned(jaxpr, operands, kept)[0], jax.tree.leaves(outputs))]
        outputs, kept = (
            evaluate_pinned(jaxpr, operands) if is_a_choice(jaxpr.jaxpr) else (evaluate(jaxpr, operands), [])
        )
        trees[signature] = jax.tree.structure((shapes, kept))
        return [*outputs, *jax.tree.leaves(kept)]

    operator = Operator(
        getattr(fn, "__name__", "jax_function").strip("<>"), kernel, parameters_of(kernel), built_in=False
    )

    @functools.wraps(fn, updated=())
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        leaves, tree = jax.tree.flatten((args, kwargs))
        tensors, floats = [], []
        fixed: list[tuple[type, Any]] = []
        for leaf in leaves:
            if type(leaf) is float:
                floats.append(leaf)
                fixed.append((float, None))
            elif isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key):
                tensors.append(from_jax(jax.random.key_data(leaf)))
                fixed.append((_Operand, jax.random.key_impl(leaf)))
            elif (operand := _as_operand(leaf)) is not None:
                tensors.append(operand)
                fixed.append((_Operand, None))
            else:
                fixed.append((type(leaf), leaf))
        signature = _Signature(tree, tuple(fixed), jax.enable_x64.value, tuple(t._spec for t in tensors))
        results = apply(operator, (*tensors, *floats), (len(tensors), len(floats), 0, signature))
        outputs, kept = jax.tree.unflatten(trees[signature], results)
        if not (kept and any(result.requires_grad for result in results)):
            return outputs
        earlier = [result.detach() for result in results]
        results = apply(operator, (*tensors, *floats, *earlier), (len(tensors), len(floats), len(earlier), signature))
        return jax.tree.unflatten(jax.tree.structure(outputs), results)

    return wrapped
