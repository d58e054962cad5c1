import pytest

import facade
from tests.oracle import agree, both_raise, sample


@pytest.mark.parametrize(
    "shapes", [((16, 8), (3, 8, 4)), ((4, 16), (16, 8)), ((3, 4, 8), (8, 16)), ((3, 4, 8), (3, 8, 4))]
)
def test_each_group_has_its_own_product(shapes):
    def program(lib):
        a, b = (sample(lib, *shape, seed=seed, requires_grad=True) for seed, shape in enumerate(shapes))
        ends = None if a.ndim == b.ndim == 3 else lib.tensor([4, 8, 16], dtype=lib.int32)
        result = lib.nn.functional.grouped_mm(a, b, offs=ends)
        return result, lib.autograd.grad(result, (a, b), sample(lib, *result.shape))

    agree(program, atol=1e-5)


def test_a_matrix_needs_offsets():
    both_raise(lambda lib: lib.nn.functional.grouped_mm(lib.ones(8, 4), lib.ones(2, 4, 4)))


def test_offsets_past_the_end_raise():
    ends = facade.tensor([4, 9], dtype=facade.int32)
    with pytest.raises(RuntimeError, match="from 0 to 8"):
        facade.nn.functional.grouped_mm(facade.ones(8, 4), facade.ones(2, 4, 4), offs=ends).tolist()
