from math import inf, nan

import numpy as np
import pytest
from scipy import special

import facade
from tests.functions.edges import agree_with_gradients
from tests.oracle import agree


def test_the_gamma_functions_at_their_poles():
    agree(lambda lib: lib.tensor([0.0, -0.0, -1.0, inf, nan]).digamma())
    assert facade.tensor([1.0, 2.0, 0.0, -1.0]).lgamma().tolist() == [0, 0, inf, inf]


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float32, 5e-7), (np.float64, 1e-14)])
def test_ndtri_is_accurate_from_the_middle_to_the_farthest_tails(dtype, rtol):
    tails = np.geomspace(np.finfo(dtype).tiny * 2000, 0.5, 20_000)
    p = np.r_[tails, 1 - tails, 0, -0.1, 1.1, nan].astype(dtype)
    np.testing.assert_allclose(facade.special.ndtri(facade.tensor(p)).numpy(), special.ndtri(p.astype(float)), rtol)
    agree(lambda lib: lib.special.ndtri(lib.tensor(np.finfo(dtype).tiny * np.array([1, 999], dtype))), rtol=1e-6)


def test_polygamma_far_below_zero():
    agree(lambda lib: lib.tensor([-30.3, -8.6, -0.2, 0.0, 4.0]).double().polygamma(2), rtol=1e-8)


@pytest.mark.parametrize(("dtype", "rtol"), [("float32", 1e-6), ("float64", 1e-14)])
def test_trigamma_at_every_scale(dtype, rtol):
    points = np.r_[np.logspace(-8, 8, 50), -np.logspace(-8, 1.7, 50), 0, -3, inf, nan].astype(dtype)
    exact = special.polygamma(1, points.astype(float))
    np.testing.assert_allclose(facade.tensor(points).polygamma(1).numpy(), exact, rtol)
    agree_with_gradients("digamma", [-2.3, 0.1, 1.0, 40.0], dtype="float64")


@pytest.mark.parametrize("name", ["erfcx", "log_ndtr"])
def test_tails_do_not_overflow(name):
    agree_with_gradients(f"special.{name}", [-20.0, -3.0, 0.0, 3.9, 4.1, 40.0], dtype="float64")


@pytest.mark.parametrize("name", ["bessel_j1", "bessel_y0", "scaled_modified_bessel_k1", "airy_ai"])
def test_bessel_functions_on_both_sides_of_the_series_limit(name):
    # The tolerance is for PyTorch, whose airy_ai is off by 2e-5 at -2.1.
    points = np.array([-9.0, -2.1, -1.0, 0.0, 1e-9, 1.99, 2.01, 2.1, 4.9, 300.0])
    agree(lambda lib: getattr(lib.special, name)(lib.tensor(points)), rtol=2e-5, atol=1e-12)


@pytest.mark.parametrize("name", ["chebyshev_polynomial_u", "legendre_polynomial_p"])
def test_each_element_has_its_own_degree(name):
    def program(lib):
        x = lib.tensor([[-1.0], [-0.3], [0.0], [1.0], [1.2]]).double()
        return getattr(lib.special, name)(x, lib.tensor([-1, 0, 1, 5, 20, 21]))

    agree(program)


@pytest.mark.parametrize(("dtype", "rtol"), [("float32", 1e-4), ("float64", 1e-9)])
def test_the_incomplete_gamma_function_of_large_shapes(dtype, rtol):
    shape = np.repeat([49, 51, 9e3, 1.1e4, 1e20], 5).astype(dtype)
    x = (shape + np.tile([-4, -0.5, 0, 1, 4], 5) * shape**0.5).astype(dtype)
    for ours, exact in (facade.igamma, special.gammainc), (facade.igammac, special.gammaincc):
        result = ours(facade.tensor(shape), facade.tensor(x)).numpy()
        np.testing.assert_allclose(result, exact(shape.astype(float), x.astype(float)), rtol)
