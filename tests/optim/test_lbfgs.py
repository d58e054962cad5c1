import pytest
import torch

import facade
from facade.runtime import tiers
from tests.optim.problems import converted, cost, parameters
from tests.oracle import agree, assert_same, both_raise


def valley(optimizer):
    """A closure for Rosenbrock's function. The last parameter gets no gradient."""
    x, y, _ = optimizer.param_groups[0]["params"]

    def closure():
        optimizer.zero_grad()
        across, along = y - x * x, 1 - x
        loss = (10 * across * across + along * along).sum()
        loss.backward()
        return loss

    return closure


@pytest.mark.parametrize(
    "options",
    [
        dict(lr=0.1, max_iter=4),
        dict(lr=0.1, max_eval=3),
        dict(tolerance_grad=1e3),
        dict(line_search_fn="strong_wolfe", max_iter=8),
        dict(line_search_fn="strong_wolfe", max_iter=8, lr=30),
        dict(line_search_fn="strong_wolfe", max_iter=8, lr=1e-3),
        dict(line_search_fn="strong_wolfe", max_iter=1),
        dict(line_search_fn="strong_wolfe", max_iter=50, tolerance_change=1e-2),
    ],
    ids=str,
)
def test_trajectories_and_evaluation_counts_match(options):
    def program(lib):
        params = parameters(lib, "float64")
        optimizer = lib.optim.LBFGS(params, history_size=5, **options)
        losses = [optimizer.step(valley(optimizer)) for _ in range(3)]
        return losses, params, [optimizer.state[params[0]][name] for name in ("n_iter", "func_evals")]

    agree(program, rtol=1e-6, atol=1e-8)


def test_complex_parameters_match():
    def program(lib):
        params = parameters(lib, "complex64")[:1]
        optimizer = lib.optim.LBFGS(params, max_iter=3)

        def closure():
            optimizer.zero_grad()
            loss = ((params[0] - 2j).abs() ** 3).sum()
            loss.backward()
            return loss

        optimizer.step(closure)
        return params

    with tiers.forced("host"):
        agree(program, rtol=1e-4)


def test_a_growing_history_compiles_nothing():
    tiers.forget()
    optimizer = facade.optim.LBFGS(parameters(facade), max_iter=3, line_search_fn="strong_wolfe", max_eval=20)
    compiles = [cost(lambda: optimizer.step(valley(optimizer)))[0] for _ in range(5)]
    assert compiles[0] <= 3 and compiles[1:] == [0] * 4


def test_checkpoints_cross_both_ways():
    def run(optimizer):
        optimizer.step(valley(optimizer))
        return optimizer.param_groups[0]["params"]

    def start(lib):
        return lib.optim.LBFGS(parameters(lib, "float64"), history_size=5, max_iter=8, line_search_fn="strong_wolfe")

    reference = start(torch)
    run(reference)
    expected = run(reference)
    for first, second in [(torch, facade), (facade, torch)]:
        optimizer = start(first)
        resumed = second.optim.LBFGS([param.requires_grad_() for param in converted(second, run(optimizer))])
        resumed.load_state_dict(converted(second, optimizer.state_dict()))
        assert_same(converted(facade, run(resumed)), expected, rtol=1e-6)


def test_several_groups_and_unknown_searches_are_refused():
    def search(lib):
        optimizer = lib.optim.LBFGS(parameters(lib), line_search_fn="armijo")
        optimizer.step(valley(optimizer))

    both_raise(search)
    both_raise(lambda lib: lib.optim.LBFGS([{"params": param} for param in parameters(lib)]))
