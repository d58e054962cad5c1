import jax
import jax.numpy as jnp
import numpy as np
import pytest

from facade.runtime import rewrites, xla

X = np.random.default_rng(0).standard_normal((8, 6, 10, 12)).astype(np.float32)
X[1, 2, 3, 4], X[0, 0, 0, 0] = np.nan, np.inf

FUNCTIONS = {
    "leading axes": lambda x: x.sum((0, 1)),
    "trailing axes": lambda x: x.mean((2, 3), keepdims=True),
    "around a channel": lambda x: jax.jit(lambda y: y.sum((3, 0, 2)))(x) + 1,
    "weight gradient": lambda x: jax.grad(lambda w: ((x[2:].repeat(2, 0) @ w.T) ** 2).sum())(
        jnp.ones((7, 12), x.dtype)
    ),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_cpu_forms_give_the_same_results(name):
    with xla.tracing():
        jaxpr = jax.make_jaxpr(FUNCTIONS[name])(X)
        rewritten = jax.jit(lambda x: rewrites.replay(jaxpr, [x], rewrites.for_cpu)[0])
        assert rewrites._applies(rewrites.for_cpu, jaxpr)
        np.testing.assert_allclose(rewritten(X), jax.jit(FUNCTIONS[name])(X), rtol=1e-4, atol=2e-3)
