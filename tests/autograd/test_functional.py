import pytest

from tests.oracle import agree, both_raise, sample


def pair(x, y):
    return (x * y.sum()).sin(), y**3


def scalar(x, y):
    return (x.exp() * y[0]).sum() + (y**3).sum()


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize(
    ("name", "function"),
    [("vjp", pair), ("jvp", pair), ("jacobian", pair), ("hessian", scalar), ("hvp", scalar), ("vhp", scalar)],
)
def test_derivatives_are_pytorchs(name, function, create_graph):
    def program(lib):
        inputs = sample(lib, 3, requires_grad=True), sample(lib, 2, seed=1)
        vectors = [] if name in ("jacobian", "hessian") else [(sample(lib, 3, seed=2), sample(lib, 2, seed=3))]
        result = getattr(lib.autograd.functional, name)(function, inputs, *vectors, create_graph=create_graph)
        last = result[vectors != []][0]
        return result, lib.autograd.grad(last.sum(), inputs[0]) if create_graph else last.requires_grad

    agree(program, atol=1e-5)


def test_strict_mode_refuses_an_independent_input():
    both_raise(lambda lib: lib.autograd.functional.jacobian(lambda x, y: x * 2, (lib.ones(2),) * 2, strict=True))
