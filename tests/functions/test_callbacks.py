import pytest

from tests.oracle import agree, both_raise


def test_python_functions_write_through_views_and_keep_the_dtype():
    def program(lib):
        x = lib.arange(6).view(3, 2)
        x[0].apply_(lambda a: 2.5 * a)
        x[1:].map_(x[0], lambda a, b: a - b)
        return x.map2_(x.flip(0), lib.tensor(4), max)

    agree(program)


@pytest.mark.parametrize(
    "program",
    [
        lambda lib: lib.ones(1, requires_grad=True).apply_(abs),
        lambda lib: lib.ones(1).map_(lib.ones(2), max),
        lambda lib: lib.ones(1).map_(lib.ones(1).long(), max),
    ],
)
def test_unsuitable_tensors_raise(program):
    both_raise(program)
