import inspect

import numpy as np
import pytest
import torch
from torch.testing._internal.common_optimizers import optim_db

import facade
from facade.runtime import tiers
from tests.optim.problems import converted, cost, descend, give_gradients, parameters, train_step
from tests.oracle import agree, as_numpy, assert_same, both_raise

OPTIONS = {
    "SGD": dict(momentum=0.9, dampening=0.3, weight_decay=0.1),
    "Adam": dict(amsgrad=True, weight_decay=0.1),
    "AdamW": dict(maximize=True),
    "RMSprop": dict(momentum=0.5, centered=True),
    "Adagrad": dict(lr_decay=0.1, initial_accumulator_value=0.2),
    "Adadelta": dict(weight_decay=0.1),
    "Adamax": dict(weight_decay=0.1),
    "NAdam": dict(weight_decay=0.1, decoupled_weight_decay=True),
    "RAdam": dict(weight_decay=0.1),
    "ASGD": dict(t0=2),
    "Rprop": dict(step_sizes=(0.05, 0.13)),
}
INFOS = {info.optim_cls.__name__: info for info in optim_db}
each_optimizer = pytest.mark.parametrize("name", OPTIONS)


def make(lib, name, params):
    return getattr(lib.optim, name)(params, lr=0.1, **OPTIONS[name])


@pytest.fixture
def on_numpy():
    with tiers.forced("host"):
        yield


@each_optimizer
def test_trajectories_and_state_match_for_pytorchs_sample_options(name, on_numpy):
    for sample in INFOS[name].optim_inputs_func(device="cpu"):

        def program(lib, options=sample.kwargs):
            optimizer = getattr(lib.optim, name)(parameters(lib), **converted(lib, options))
            return descend(lib, optimizer, range(8)), optimizer.state_dict()

        agree(program, rtol=2e-5)


@each_optimizer
@pytest.mark.parametrize("dtype, tolerance", [("float64", 1e-12), ("complex64", 1e-5)])
def test_other_dtypes_match(name, dtype, tolerance, on_numpy):
    if name in ("NAdam", "ASGD"):  # PyTorch keeps their running coefficients in float32.
        tolerance = max(tolerance, 1e-6)
    agree(lambda lib: descend(lib, make(lib, name, parameters(lib, dtype)), range(8)), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name", [*OPTIONS, "LBFGS"])
def test_signatures_match(name):
    ours, theirs = (inspect.signature(getattr(lib.optim, name)).parameters.values() for lib in (facade, torch))
    assert [(p.name, p.kind, p.default) for p in ours] == [(p.name, p.kind, p.default) for p in theirs]


@each_optimizer
def test_a_step_is_one_launch_of_one_program_whatever_is_scheduled(name):
    tiers.forget()
    optimizer = make(facade, name, [{"params": parameters(facade)[:2]}, {"params": parameters(facade)[:1]}])
    costs = []
    for step, rate in enumerate([0, 0.9, 1, np.float32(0.01), np.float64(0.02), np.int64(0)]):
        for group in optimizer.param_groups:
            changes = dict(lr=rate, momentum=[0.9, 0][step % 2], weight_decay=step % 2 / 10, betas=(step / 10, 0.99))
            group.update({option: value for option, value in changes.items() if option in group})
        costs.append(cost(lambda: train_step(optimizer)))
    assert costs == [(1, 1)] + [(0, 1)] * 5


@each_optimizer
def test_checkpoints_cross_both_ways(name, on_numpy):
    expected = descend(torch, make(torch, name, parameters(torch)), range(6))
    for first, second in [(torch, facade), (facade, torch)]:
        optimizer = make(first, name, parameters(first))
        params = converted(second, descend(first, optimizer, range(3)))
        resumed = getattr(second.optim, name)(params)
        resumed.load_state_dict(converted(second, optimizer.state_dict()))
        assert_same(converted(facade, descend(second, resumed, range(3, 6))), expected, rtol=2e-5)


@pytest.mark.parametrize("name", ["SGD", "AdamW", "NAdam"])
def test_a_resumed_run_has_the_same_program_and_the_same_bits(name):
    tiers.forget()

    def start(params):
        return make(facade, name, [{"params": params[:2]}, {"params": params[2:]}])

    params = parameters(facade)
    optimizer = start(params)
    for _ in range(3):
        train_step(optimizer)
    copies = [param.requires_grad_() for param in converted(facade, params)]
    resumed, checkpoint = start(copies), optimizer.state_dict()
    resumed.load_state_dict(checkpoint)
    for _ in range(3):
        assert cost(lambda: train_step(resumed)) == cost(lambda: train_step(optimizer)) == (0, 1)
    assert [param.tolist() for param in params] == [param.tolist() for param in copies]


def test_parameters_and_state_are_updated_in_their_own_buffers():
    tiers.forget()
    params = parameters(facade)
    optimizer = facade.optim.Adam(params)
    train_step(optimizer)
    old = [tensor._value().buffer for tensor in (params[0], *optimizer.state[params[0]].values())]
    train_step(optimizer)
    assert all(buffer.is_deleted() for buffer in old)


@pytest.mark.parametrize("name", ["SGD", "Adam", "NAdam"])
def test_a_parameter_counts_only_the_steps_at_which_it_had_a_gradient(name, on_numpy):
    def program(lib):
        params = parameters(lib)
        optimizer = make(lib, name, params)
        for step in range(6):
            give_gradients(lib, params, step)
            params[step % 3].grad = None
            optimizer.step()
        return params, optimizer.state_dict()

    agree(program)


@pytest.mark.parametrize("name", ["SGD", "RMSprop"])
def test_momentum_can_be_switched_on_and_off(name, on_numpy):
    def program(lib):
        optimizer = make(lib, name, parameters(lib))
        for step, momentum in enumerate([0 if name == "SGD" else 0.3, 0.5, 0.9, 0, 0.9]):
            optimizer.param_groups[0]["momentum"] = momentum
            params = descend(lib, optimizer, [step])
        return params

    agree(program)


def test_state_can_be_edited_by_hand(on_numpy):
    def program(lib):
        optimizer = lib.optim.Adam(parameters(lib), lr=0.1)
        params = descend(lib, optimizer, range(2))
        optimizer.state[params[0]]["step"].zero_()
        optimizer.state[params[1]]["exp_avg"] = lib.ones(3, 2)
        del optimizer.state[params[2]]
        return descend(lib, optimizer, range(2)), optimizer.state_dict()

    agree(program)


def test_parameters_that_are_views_update_their_base(on_numpy):
    def program(lib):
        base = lib.ones(4, 2)
        descend(lib, lib.optim.Adam([base[:2].requires_grad_(), base[3].requires_grad_()], lr=0.1), range(2))
        return base

    agree(program)


def test_an_infinite_parameter_stays_infinite(on_numpy):
    agree(lambda lib: descend(lib, lib.optim.Adam([lib.tensor([-np.inf, 1.0])]), range(2)))


def test_mixed_dtypes_keep_their_dtypes_and_one_program():
    tiers.forget()
    params = [facade.ones(2, dtype=dtype, requires_grad=True) for dtype in (facade.bfloat16, facade.float64)]
    optimizer = facade.optim.Adam(params, lr=0.125)
    assert [cost(lambda: train_step(optimizer)) for _ in range(2)] == [(1, 1), (0, 1)]
    assert [optimizer.state[param]["exp_avg"].dtype for param in params] == [facade.bfloat16, facade.float64]
    np.testing.assert_allclose([as_numpy(param) for param in params], 0.75, atol=0.01)


@pytest.mark.parametrize("beta2", [0.0, 0.9, 0.999, 0.99999])
def test_radam_turns_adaptive_at_the_right_step_in_float32(beta2, on_numpy):
    agree(lambda lib: descend(lib, lib.optim.RAdam(parameters(lib), lr=0.1, betas=(0.9, beta2)), range(12)))


@pytest.mark.parametrize("name", ["SGD", "Adam"])
def test_a_differentiable_step_passes_gradients_to_the_rate_and_the_start(name, on_numpy):
    def program(lib):
        start, lr = parameters(lib, "float64")[0], lib.tensor(0.1, dtype=lib.float64, requires_grad=True)
        param = start.clone()
        optimizer = getattr(lib.optim, name)([param], lr=lr, differentiable=True)
        for _ in range(2):
            param.grad = param.clone() ** 2 + 1
            optimizer.step()
        return lib.autograd.grad((param * param).sum(), (start, lr))

    torch.set_default_dtype(torch.float64)  # Otherwise PyTorch rounds its bias corrections to float32 here.
    try:
        agree(program, rtol=1e-9, atol=1e-9)
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    "name, options",
    [
        ("SGD", dict(lr=-1)),
        ("SGD", dict(momentum=-1)),
        ("SGD", dict(nesterov=True)),
        ("Adam", dict(betas=(0.9, 1.0))),
        ("Adam", dict(lr=float("nan"))),
        ("Adam", dict(lr=torch.ones(2))),
        ("AdamW", dict(weight_decay=-1)),
        ("RMSprop", dict(alpha=-1)),
        ("Adagrad", dict(lr_decay=-1)),
        ("Adadelta", dict(rho=1.1)),
        ("Adamax", dict(eps=-1)),
        ("NAdam", dict(momentum_decay=-1)),
        ("Rprop", dict(etas=(1.0, 1.2))),
    ],
)
def test_senseless_options_are_refused(name, options):
    both_raise(lambda lib: getattr(lib.optim, name)(parameters(lib), **converted(lib, options)))


def test_state_of_the_wrong_shape_is_refused():
    optimizer = facade.optim.Adam(parameters(facade))
    params = descend(facade, optimizer, [0])
    optimizer.state[params[0]]["exp_avg"] = facade.zeros(2)
    with pytest.raises(RuntimeError, match=r"exp_avg has shape \[2\]"):
        optimizer.step()


@pytest.mark.parametrize("tier", ["host", "fused"])
def test_a_step_after_a_bad_label_changes_neither_parameters_nor_state(tier):
    param = parameters(facade)[0]
    optimizer = facade.optim.Adam([param])

    def step(labels):
        optimizer.zero_grad()
        facade.nn.functional.cross_entropy(param, facade.tensor(labels)).backward()
        optimizer.step()
        facade.sync()

    def snapshot():
        return [tensor.tolist() for tensor in (param, *optimizer.state[param].values())]

    with tiers.forced(tier):
        step([0, 1, 0])
        before = snapshot()
        with pytest.raises(IndexError):
            step([0, 5, 0])
        assert snapshot() == before
