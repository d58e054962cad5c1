import math

import numpy as np
import pytest

import facade
from facade import linalg
from tests.oracle import agree, sample

SINGULAR = [[1.0, 2.0], [2.0, 4.0]]


def assert_close(result, expected):
    np.testing.assert_allclose(result.detach().numpy(), expected.detach().numpy(), atol=1e-4)


@pytest.mark.parametrize("function", [linalg.inv, linalg.cholesky, lambda A: linalg.solve(A, A[0])])
def test_a_singular_matrix_raises_at_the_read_and_names_the_line(function):
    result = function(facade.tensor(SINGULAR))
    with pytest.raises(linalg.LinAlgError, match="test_linear_algebra.py"):
        result.tolist()


def test_svd_of_nan_raises():
    with pytest.raises(linalg.LinAlgError, match="non-finite"):
        linalg.svdvals(facade.full((2, 2), math.nan)).tolist()


def test_ex_forms_say_where_each_matrix_fails():
    def program(lib):
        A = lib.diag_embed(lib.tensor([[1.0, 2, 3, 4, 5], [0, 1, 1, 1, 1], [1, 1, -1, 0, 1], [1, 1, 1, 1, 0]]))
        return [form(A).info for form in (lib.linalg.cholesky_ex, lib.linalg.inv_ex, lib.linalg.ldl_factor_ex)]

    agree(program)


def test_hermitian_routines_read_one_triangle_and_share_the_gradient():
    def program(lib):
        A = (sample(lib, 3, 3) + 5 * lib.eye(3)).requires_grad_()
        results = [lib.linalg.cholesky(A, upper=True), lib.linalg.eigvalsh(A, "U")]
        return results, [lib.autograd.grad(result.square().sum(), A) for result in results]

    agree(program, rtol=1e-4, atol=1e-4)


def test_eigenvalues_have_a_gradient_where_they_repeat():
    A = facade.eye(3, requires_grad=True)
    linalg.eigh(A).eigenvalues.sum().backward()
    assert_close(A.grad, facade.eye(3))


def test_factorisations_reconstruct_their_input():
    A = sample(facade, 2, 4, 3)
    U, S, Vh = linalg.svd(A)
    assert_close(U[..., :3] * S[:, None] @ Vh, A)
    assert_close(facade.matmul(*linalg.qr(A, "complete")), A)
    reflectors, tau = facade.geqrf(A)
    assert_close(facade.ormqr(reflectors, tau, reflectors.triu()), A)
    P, L, U = linalg.lu(A)
    assert_close(P @ L @ U, A)
    values, vectors = linalg.eigh(A.mT @ A)
    assert_close(vectors * values[:, None] @ vectors.mT, A.mT @ A)
    values, vectors = linalg.eig(A[:, :3])
    assert_close(A[:, :3].cfloat() @ vectors, vectors * values[:, None])


def test_low_rank_estimates_are_exact_at_the_true_rank():
    A = sample(facade, 8, 2) @ sample(facade, 2, 5, seed=1)
    U, S, V = facade.pca_lowrank(A, q=2)
    assert_close(U * S @ V.mT, A - A.mean(0))
    U, S, V = facade.svd_lowrank(A, q=2)
    assert_close(U * S @ V.mT, A)


@pytest.mark.parametrize("hermitian", [False, True])
def test_ldl_pivots_as_lapack_does_on_indefinite_matrices(hermitian):
    def program(lib):
        A = sample(lib, 6, 7, 7, dtype="float64")
        A = lib.complex(A, sample(lib, 6, 7, 7, seed=1, dtype="float64")) if hermitian else A
        A = A + A.mH
        LD, pivots = lib.linalg.ldl_factor(A, hermitian=hermitian)
        assert (pivots < 0).any()
        return LD, pivots, lib.linalg.ldl_solve(LD, pivots, A[0, :, :2], hermitian=hermitian)

    agree(program)


@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_ldl_in_a_batch_whose_members_end_at_different_times(scale):
    def program(lib):
        swaps = lib.eye(4).flip(0)
        A = lib.stack([swaps, lib.eye(4), swaps + lib.eye(4) / 8, lib.tensor([1.0, 0, 2, 0]).diag()]) * scale
        LD, pivots, info = lib.linalg.ldl_factor_ex(A)
        return LD, pivots, info, lib.linalg.ldl_solve(LD[:3], pivots[:3], sample(lib, 3, 4, 2) * scale)

    agree(program, atol=0)


def test_matrix_exp_is_accurate_at_every_scale():
    def program(lib):
        scales = lib.tensor([0, 1e-3, 1, 7.7, 30])[:, None, None]
        A = (scales * lib.tensor([[1.0, 0.0], [0.01, -0.5]])).requires_grad_()
        result = lib.linalg.matrix_exp(A)
        return result, lib.autograd.grad(result.sum(), A)

    agree(program, rtol=1e-4)


def test_rank_deficient_least_squares_gives_the_shortest_solution():
    def program(lib):
        A = lib.tensor([*SINGULAR, [3.0, 6.0]])
        return tuple(lib.linalg.lstsq(A, lib.ones(3), driver="gelsd")), lib.linalg.matrix_rank(A)

    agree(program, atol=1e-5)


def test_a_singular_matrix_has_an_infinite_condition_number():
    agree(lambda lib: lib.linalg.cond(lib.tensor([SINGULAR, [[2.0, 0.0], [0.0, 1.0]]]), 1))


def test_half_precision_is_refused():
    with pytest.raises(NotImplementedError, match="float32"):
        linalg.inv(facade.eye(2, dtype=facade.bfloat16))
