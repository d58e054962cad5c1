import math

import pytest

import facade
from tests.oracle import agree, both_raise, sample


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bij, bjk -> bik", [(2, 3, 4), (2, 4, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("...i,...i->i", [(2, 3), (2, 3)]),
        ("bA,aB", [(2, 3), (4, 5)]),
        ("iij->ji", [(3, 3, 2)]),
        ("ij,jk", [(2, 1), (3, 4)]),
        (",i,ij,j->", [(), (2,), (2, 3), (3,)]),
    ],
)
def test_einsum_and_its_gradients_match_pytorch(equation, shapes):
    def program(lib):
        operands = [sample(lib, *shape, seed=i, requires_grad=True) for i, shape in enumerate(shapes)]
        result = lib.einsum(equation, operands)
        return result, lib.autograd.grad((result * result).sum(), operands)

    agree(program, rtol=1e-4, atol=1e-4)


def test_einsum_takes_sublists():
    agree(lambda lib: lib.einsum(sample(lib, 2, 3, 4), [..., 0, 30], sample(lib, 4), [30], [0, ...]))


def test_einsum_promotes_only_where_it_has_no_matrix_product():
    agree(lambda lib: lib.einsum("i,j->ij", lib.arange(3), sample(lib, 2)))
    agree(lambda lib: lib.einsum("ij->i", lib.ones(2, 3, dtype=lib.bool)))
    both_raise(lambda lib: lib.einsum("i,i", lib.arange(3), sample(lib, 3)))


@pytest.mark.parametrize("equation", ["ij->k", "ij->ii", "i", "ii", "i1", "...i...", "ij,jk"])
def test_einsum_refuses_bad_equations(equation):
    both_raise(lambda lib: lib.einsum(equation, sample(lib, 2, 3)))


def test_a_zero_beta_hides_nan(tier):
    agree(lambda lib: lib.addmm(lib.full((2,), math.nan), sample(lib, 2, 3), sample(lib, 3, 2), beta=0, alpha=0.5))


def test_new_weights_need_no_new_program():
    x = facade.ones(2, 2, 2)
    with facade.runtime.tiers.forced("fused"):
        facade.sync()
        x.baddbmm(x, x, beta=0, alpha=1).tolist()
        before = facade.stats().compiles
        assert x.baddbmm(x, x, beta=0.5, alpha=2).tolist()[0][0] == [4.5, 4.5]
    assert facade.stats().compiles == before


@pytest.mark.parametrize(("rows", "p"), [(3, 0.5), (3, 1), (3, 2), (3, math.inf), (30, 2)])
def test_coincident_points_have_finite_gradients(rows, p):
    def program(lib):
        points = (4 * sample(lib, rows, 2)).round().requires_grad_()
        distances = lib.cdist(points, points, p)
        return distances, lib.autograd.grad(distances.sum(), points)

    agree(program, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    "program",
    [
        lambda lib: lib.mm(lib.ones(2, 3), lib.ones(3)),
        lambda lib: lib.bmm(lib.ones(1, 2, 3), lib.ones(2, 3, 2)),
        lambda lib: lib.dot(lib.ones(2), lib.ones(2, dtype=lib.float64)),
        lambda lib: lib.addmm(lib.ones(2, 2, 2), lib.ones(2, 2), lib.ones(2, 2)),
        lambda lib: lib.tensordot(lib.ones(2, 3), lib.ones(2, 3), 1),
        lambda lib: lib.cross(lib.ones(2, 2), lib.ones(2, 2), 0),
        lambda lib: lib.cdist(lib.ones(2, 2), lib.ones(2, 2), -1),
    ],
)
def test_unsuitable_operands_raise(program):
    both_raise(program)
