"""Compares a CPU program with its rewrite. They run on NumPy where it can, which spares compiling them."""

from contextlib import suppress

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import facade
from facade.runtime import host, xla
from facade.runtime.cpu import tuning
from facade.runtime.host_types import Unsupported
from facade.runtime.listings import LOOPS, listing_of


def normal(*shapes, seed=0):
    random = np.random.default_rng(seed)
    return [random.standard_normal(shape, np.float32) for shape in shapes]


def compiled(function, *arrays, donate=()):
    return xla.compile_for(
        facade.device("cpu"), function, [jax.ShapeDtypeStruct(a.shape, a.dtype) for a in arrays], donate
    )


def result_of(function, arrays):
    on_numpy = host.translate(host.simplified(jax.make_jaxpr(function)(*arrays)))
    if on_numpy:
        with suppress(Unsupported):  # It may decline the values themselves, such as a matrix with NaN in it.
            return on_numpy(*arrays)
    return jax.jit(function)(*arrays)


def assert_rewritten_alike(function, *arrays):
    with xla.tracing():
        faster, options = tuning.tuned(function, arrays)
        assert options
        expected, found = result_of(function, arrays), result_of(faster, arrays)
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(
            a, b, rtol=1e-4, atol=1e-5 * np.abs(b).max(initial=1, where=np.isfinite(b)), strict=True
        )


def with_gradients(function):
    def both(*arrays):
        result, pull_back = jax.vjp(function, *arrays)
        return [result, *pull_back(jnp.cos(lax.iota(result.dtype, result.size)).reshape(result.shape))]

    return both


def rewritten_steps(function, *arrays):
    """At any depth."""
    with xla.tracing():
        listing = listing_of(jax.make_jaxpr(tuning.tuned(function, arrays)[0])(*arrays))
    return [*_all_steps(listing)]


def _all_steps(listing):
    for step in listing.steps:
        yield step
        for body in jax.tree.leaves([step.params[name] for name in LOOPS.get(step.name, ())]):
            yield from _all_steps(listing_of(body))


def steps_left(name, function, *arrays):
    return [step for step in rewritten_steps(function, *arrays) if step.name == name]
