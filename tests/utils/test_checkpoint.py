import weakref
from contextlib import nullcontext

import pytest

import facade
from facade.utils.checkpoint import CheckpointError, checkpoint, checkpoint_sequential
from tests.oracle import assert_same, sample


def gradients(run, model):
    facade.manual_seed(1)
    x = sample(facade, 4, 8, requires_grad=True)
    loss = (run(x * 1) ** 2).sum() + facade.rand(())
    first = facade.autograd.grad(loss, [x, *model.parameters()], create_graph=True)
    second = facade.autograd.grad(first[0].square().sum(), x)
    return [pytest.approx(each.flatten().tolist(), rel=1e-4, abs=1e-6) for each in (*first, *second, facade.rand(()))]


def test_gradients_and_random_numbers_are_those_of_the_plain_run():
    nn = facade.nn
    model = nn.Sequential(*(layer for _ in range(3) for layer in (nn.Linear(8, 8), nn.Tanh(), nn.Dropout(0.3))))
    expected = gradients(model, model)
    for run in (lambda x: checkpoint(model, x, use_reentrant=False), lambda x: checkpoint_sequential(model, 3, x)):
        assert [found.expected for found in gradients(run, model)] == expected


def test_inner_values_are_dropped_and_a_later_write_to_the_input_is_harmless():
    weight, x, inner = facade.ones(2, requires_grad=True), facade.ones(2), []

    def block(x, *, scale):
        h = x * weight * scale
        inner.append(weakref.ref(h._value()))
        return {"out": h * h}

    out = checkpoint(block, x, scale=3)["out"]
    assert inner[0]() is None
    x.add_(5)
    out.sum().backward()
    assert_same(weight.grad.tolist(), [18.0, 18.0])
    assert len(inner) == 2


def test_a_function_that_changes_is_refused():
    functions = [facade.sin, facade.cos]
    out = checkpoint(lambda x: functions.pop()(x), facade.ones(1, requires_grad=True))
    with pytest.raises(CheckpointError):
        out.backward()


def test_eigenvectors_that_leave_a_region_get_their_own_gradient_although_a_second_run_rounds_otherwise():
    A, roundings = sample(facade, 24, 24, requires_grad=True), iter([1.0, 1.000001])
    values, vectors = checkpoint(lambda A: facade.linalg.eig(A.sin() * next(roundings)), A)
    (vectors * values @ vectors.inverse()).real.sum().backward()
    assert A.grad.allclose(A.cos(), atol=1e-2)


@pytest.mark.parametrize("mode", [nullcontext, facade.eager])
def test_a_basis_without_a_gradient_is_not_found_again_either(mode):
    x, roundings = sample(facade, 24, 24, requires_grad=True), iter([1.0, 1.000001])

    def project(x):
        basis = facade.linalg.eig(x.detach().sin() * next(roundings)).eigenvectors.abs()
        return x @ basis, basis

    with mode():
        projected, basis = checkpoint(project, x)
    projected.sum().backward()
    assert x.grad.allclose(basis.sum(1)) and next(roundings, None)
