from math import nan

import pytest

import facade
from tests.oracle import agree, both_raise, sample


def test_every_nan_is_distinct():
    agree(lambda lib: lib.tensor([nan, 1.0, 1.0]).unique_consecutive(return_counts=True))
    assert facade.tensor([nan, nan, 1.0]).unique().shape == (3,)


def test_unique_rows():
    agree(lambda lib: lib.tensor([[2, 1], [1, 3], [2, 1], [1, 2]]).unique(True, True, True, 0))


def test_a_gradient_through_a_count_raises():
    both_raise(lambda lib: lib.ones(2, requires_grad=True).unique().sum().backward())
    both_raise(lambda lib: lib.bincount(lib.tensor([0, 1]), lib.ones(2, requires_grad=True)).sum().backward())


@pytest.mark.parametrize(
    "program",
    [
        lambda lib: lib.bincount(lib.tensor([-1, 1])),
        lambda lib: lib.histc(lib.tensor([1.0, nan])),
        lambda lib: lib.histc(lib.ones(2), 2, 1, 0),
        lambda lib: lib.histogram(lib.ones(2), 0).hist,
    ],
)
def test_what_pytorch_refuses_raises(program):
    both_raise(lambda lib: program(lib).tolist())


def test_elements_on_the_edges_of_bins():
    def program(lib):
        x = lib.arange(-2.0, 14.0)
        return x.histc(5, 0, 10), x.histogram(5, range=(0, 10)), lib.ones(2).histc(4), lib.ones(2).histogram(2)

    agree(program)


@pytest.mark.parametrize("bins", [(1, 3), (2, 20), (40, 9)], ids=str)
def test_each_dimension_has_its_own_number_of_bins(bins):
    def program(lib):
        points = sample(lib, 200, 2)
        counts, edges = lib.histogramdd(points, bins)
        return counts, edges, lib.histogramdd(lib.cat([points * 2, points / 0]), edges).hist

    agree(program)
