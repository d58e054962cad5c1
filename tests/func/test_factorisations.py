"""A transform's backward step must use the vectors that its forward step gave, whichever tier ran each."""

from unittest.mock import Mock

import pytest
import scipy.linalg

import facade
from facade.runtime import choices, tiers
from tests.oracle import agree, sample


def mixed(weight, x):
    """Fused code rounds this otherwise than NumPy."""
    return (weight * x + weight * weight * 0.1 + x).tanh() * 1.3 + x * 0.7


def eigenpairs(weight, x):
    return tuple(facade.linalg.eig(mixed(weight, x)))


TRANSFORMS = {
    "vmap": facade.vmap(eigenpairs, (None, 0)),
    "nested vmap": facade.vmap(facade.vmap(eigenpairs, (None, 0)), (None, 0)),
    "traced": facade.jit.traced(eigenpairs),
    "traced vmap": facade.jit.traced(facade.vmap(eigenpairs, (None, 0))),
}


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.sampled(every=2)
def test_eigenvectors_that_leave_a_transform_get_their_own_gradient(name):
    weight = sample(facade, 24, 24, dtype="float64", requires_grad=True)
    x = sample(facade, 2, 2, 24, 24, seed=2, dtype="float64")
    with tiers.forced("host"):
        values, vectors = TRANSFORMS[name](weight, x)
        facade.sync()
    with tiers.forced("fused"):
        (vectors * values[..., None, :] @ vectors.inverse()).real.sum().backward()
        assert weight.grad.allclose(facade.autograd.grad(mixed(weight, x).sum(), weight)[0], atol=1e-6)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("name", ["eigh", "lu", "qr", "svd"])
def test_what_vmap_keeps_still_has_second_derivatives(name, shared):
    def program(lib):
        weight = sample(lib, 3, 3, dtype="float64", requires_grad=True)
        x = sample(lib, 2, 3, 3, seed=1, dtype="float64", requires_grad=True)

        def factors(x):
            root, other = (weight.sin() * (1 if shared else x)).repeat(2, 1).cumsum(0).chunk(2)
            return [part * other * x for part in getattr(lib.linalg, name)(root @ root.T)]

        loss = sum(part.square().sin().sum() for part in lib.vmap(factors)(x))
        first = lib.autograd.grad(loss, (weight, x), create_graph=True)
        return first, lib.autograd.grad(sum(grad.square().sum() for grad in first), (weight, x))

    agree(program)


@pytest.mark.parametrize("depth", [1, 2])
def test_a_matrix_that_the_examples_share_is_factorised_once_in_each_pass(depth, monkeypatch):
    def project(x):
        return x @ facade.linalg.eigh(weight @ weight.T).eigenvectors.square()

    weight, x, eigh = sample(facade, 3, 3, requires_grad=True), sample(facade, 4, 5, 3), Mock(wraps=scipy.linalg.eigh)
    (expected,) = facade.autograd.grad(project(x).sin().sum(), weight)
    facade.sync()
    monkeypatch.setattr(scipy.linalg, "eigh", eigh)
    for _ in range(depth):
        project = facade.vmap(project)
    with tiers.forced("host"):
        project(x).sin().sum().backward()
        assert weight.grad.allclose(expected, atol=1e-5)
    assert eigh.call_count == (2 if choices.numpy_chooses_alike(None) else 0)
