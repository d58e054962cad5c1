"""Across the border with JAX, a backward pass must use the vectors that its forward pass gave."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import facade
from facade.runtime import tiers
from facade.utils.checkpoint import checkpoint
from tests.oracle import sample


def mixed(weight, x):
    return jnp.tanh(weight * x + weight * weight * 0.1 + x) * 1.3 + x * 0.7


def svd(matrix):
    return tuple(jnp.linalg.svd(matrix, full_matrices=False))


def rebuilt(u, s, vh):
    return u * s[..., None, :] @ vh


def in_a_while_loop(matrix):
    """The vectors have no gradient, but that of the last factor depends on them."""
    start = 0, lax.stop_gradient(matrix)
    _, u = lax.while_loop(lambda state: state[0] < 1, lambda state: (1, svd(state[1])[0]), start)
    return u, jnp.ones(matrix.shape[:-1]), u.mT @ matrix


@jax.custom_jvp
def with_its_own_rule(matrix):
    return svd(matrix)


with_its_own_rule.defjvp(lambda primals, tangents: jax.jvp(svd, primals, tangents))

PLACES = {
    "plain": lambda make, x: svd(make(x)),
    "jit": lambda make, x: jax.jit(lambda x: svd(make(x)))(x),
    "checkpoint": lambda make, x: jax.checkpoint(lambda x: svd(make(x)))(x),
    "vmap": lambda make, x: jax.vmap(lambda x: svd(make(x)))(x),
    "scan": lambda make, x: lax.scan(lambda n, x: (n + 1, svd(make(x))), 0, x, reverse=True)[1],
    "cond": lambda make, x: lax.cond(x.sum() < 1e9, lambda: svd(make(x)), lambda: svd(x)),
    "while": lambda make, x: in_a_while_loop(make(x)),
    "custom rule": lambda make, x: with_its_own_rule(make(x)),
    "after another": lambda make, x: svd(rebuilt(*svd(make(x)))),
}


@pytest.mark.parametrize("place", PLACES)
def test_a_wrapped_functions_vectors_get_their_own_derivatives(place):
    """Rounding seldom flips a sign. So here the matrix moves by a constant when the function is traced again."""
    shifts = iter([0.0])

    def factors(weight, x):
        shift = next(shifts, 0.5)
        return PLACES[place](lambda x: mixed(weight, x) + shift, x)

    def derivatives(matrices):
        weight = sample(facade, 4, 4, dtype="float64", requires_grad=True)
        loss = matrices(weight, sample(facade, 3, 4, 4, seed=1, dtype="float64")).sin().sum()
        (first,) = facade.autograd.grad(loss, weight, create_graph=True)
        return [loss, first, *facade.autograd.grad(first.square().sum(), weight)]

    found = derivatives(lambda *tensors: rebuilt(*facade.wrap_jax(factors)(*tensors)))
    facade.testing.assert_close(found, derivatives(facade.wrap_jax(mixed)))


def test_a_wrapped_factorisation_may_stand_beside_integers_keys_and_infinities():
    def function(matrix, key, scale):
        sign, logarithm = jnp.linalg.slogdet(matrix * 0)
        noise = lax.scan(lambda key, _: (key, jnp.linalg.inv(jax.random.normal(key, (2, 2)))), key, length=1)[1]
        return {
            "pivots": lax.linalg.lu(matrix * scale)[1],
            "solved": jnp.linalg.solve(matrix, noise[0]),
            "log": logarithm,
        }

    x, key = sample(facade, 2, 2, requires_grad=True), jax.random.key(0)
    found, expected = facade.wrap_jax(function)(x, key, 2.0), function(x.detach().jax(), key, 2.0)
    for name, result in found.items():
        np.testing.assert_allclose(result.detach().cpu(), expected[name], rtol=1e-5, strict=True)
    found["solved"].sum().backward()
    gradient = jax.grad(lambda matrix: function(matrix, key, 2.0)["solved"].sum())(x.detach().jax())
    np.testing.assert_allclose(x.grad.cpu(), gradient, rtol=1e-4)


def test_a_wrapped_functions_vectors_keep_their_signs_from_one_tier_to_another():
    def eigenpairs(weight, x):
        return lax.linalg.eig(mixed(weight, x), compute_left_eigenvectors=False, enable_eigvec_derivs=True)

    weight = sample(facade, 24, 24, dtype="float64", requires_grad=True)
    x = sample(facade, 8, 24, 24, seed=2, dtype="float64")
    with tiers.forced("host"):
        values, vectors = facade.wrap_jax(eigenpairs)(weight, x)
        facade.sync()
    with tiers.forced("fused"):
        (vectors * values[..., None, :] @ vectors.inverse()).real.sum().backward()
        expected = facade.autograd.grad(facade.wrap_jax(mixed)(weight, x).sum(), weight)[0]
        assert weight.grad.allclose(expected, atol=1e-6)


@pytest.mark.parametrize(
    "vectors",
    [facade.wrap_jax(lambda a: svd(a)[0]), facade.vmap(lambda a: facade.linalg.qr(a.detach())[0])],
    ids=["wrap_jax", "vmap"],
)
def test_a_checkpoint_does_not_choose_again(vectors):
    calls = []

    def function(x):
        calls.append(None)
        return vectors(x.sin()) * x

    checkpoint(function, sample(facade, 2, 3, 3, requires_grad=True)).sum().backward()
    assert len(calls) == 1


@pytest.mark.sweep
def test_a_pure_functions_derivatives_factorise_the_matrix_that_it_kept():
    def factors(x):
        return tuple(facade.linalg.svd(x.erf()))

    def loss(x):
        return jnp.sin(rebuilt(*facade.as_jax(factors)(x))).sum()

    def in_a_scan(x):
        return lax.scan(lambda total, x: (total + loss(x), None), 0.0, x[None])[0]

    def plain(x):
        return jnp.sin(lax.erf(x)).sum()

    with jax.enable_x64(True):
        x = jnp.asarray(np.random.default_rng(0).normal(size=(3, 3)))
        for transform in (jax.grad, jax.jacfwd, jax.hessian, lambda f: jax.jacrev(jax.grad(f))):
            np.testing.assert_allclose(jax.jit(transform(loss))(x), transform(plain)(x), atol=1e-9)
        np.testing.assert_allclose(jax.jacrev(jax.grad(in_a_scan))(x), jax.hessian(plain)(x), atol=1e-9)
        _, pull_back = jax.vjp(facade.as_jax(factors), x)
        assert any(
            np.shape(saved) == x.shape and np.allclose(saved, lax.erf(x)) for saved in jax.tree.leaves(pull_back)
        )
