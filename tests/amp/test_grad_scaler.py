import math
import pickle

import pytest

import facade
from facade.runtime import tiers
from tests.optim.problems import cost, parameters
from tests.oracle import agree, both_raise

FACTORS = [math.inf, 1.0, 1.0, 1.0, math.nan, 1.0, 1.0]


def iterate(scaler, optimizer, factor=1.0):
    optimizer.zero_grad()
    params = optimizer.param_groups[0]["params"]
    scaler.scale((params[0] * params[0]).sum() * factor + params[2] * params[2]).backward()
    scaler.step(optimizer)
    scaler.update()


@pytest.mark.parametrize(
    "name, options",
    [("AdamW", {}), ("NAdam", {}), ("SGD", dict(momentum=0.9)), ("SGD", dict(momentum=0.9, dampening=0.5))],
)
def test_overflowing_steps_are_skipped_and_the_scale_follows(name, options):
    def program(lib):
        params, states = parameters(lib), []
        scaler, optimizer = lib.GradScaler("cpu", growth_interval=2), getattr(lib.optim, name)(params, 0.1, **options)
        for factor in FACTORS:
            iterate(scaler, optimizer, factor)
            states.append(scaler.state_dict())
        return params, states, optimizer.state_dict()

    with tiers.forced("host"):
        agree(program)


def test_a_scaled_step_is_one_launch_of_one_program():
    tiers.forget()
    scaler, optimizer = facade.GradScaler("cpu", growth_interval=2), facade.optim.AdamW(parameters(facade))
    assert [cost(lambda f=f: iterate(scaler, optimizer, f)) for f in FACTORS] == [(1, 1)] + [(0, 1)] * 6
    assert scaler.get_scale() == 2**16


def test_a_skipped_step_runs_no_hook():
    scaler, optimizer, calls = facade.GradScaler("cpu"), facade.optim.SGD(parameters(facade)), []
    optimizer.register_step_post_hook(lambda *_: calls.append(1))
    with tiers.forced("host"):
        for factor in FACTORS:
            iterate(scaler, optimizer, factor)
    assert len(calls) == 5


def test_optimizers_skip_apart_and_gradients_can_be_changed_after_unscaling():
    def program(lib):
        a, b, _ = parameters(lib)
        scaler, optimizers = lib.GradScaler("cpu", 8.0), [lib.optim.SGD([p], lr=0.1) for p in (a, b)]
        for loss in scaler.scale([a.sum() * math.inf, (b * b).sum()]):
            loss.backward()
        scaler.unscale_(optimizers[1])
        b.grad.mul_(0.5)
        for optimizer in optimizers:
            scaler.step(optimizer)
        scaler.set_backoff_factor(0.25)
        scaler.update()
        scales = [scaler.get_scale()]
        for scale in (3.0, lib.tensor(5.0)):
            scaler.update(scale)
            scales.append(scaler.get_scale())
        return a, b, b.grad, scales

    with tiers.forced("host"):
        agree(program)


def test_state_survives_a_checkpoint_and_a_pickle():
    scaler, other = facade.GradScaler("cpu", 4.0, growth_interval=7), facade.GradScaler("cpu")
    with tiers.forced("host"):
        iterate(scaler, facade.optim.SGD(parameters(facade)))
    other.load_state_dict(scaler.state_dict())
    assert other.state_dict() == scaler.state_dict() == pickle.loads(pickle.dumps(scaler)).state_dict()
    assert other.state_dict()["_growth_tracker"] == 1


def test_a_disabled_scaler_only_steps():
    def program(lib):
        params, scaler = parameters(lib), lib.GradScaler("cpu", enabled=False)
        iterate(scaler, lib.optim.SGD(params))
        return params, scaler.get_scale(), scaler.state_dict()

    with tiers.forced("host"):
        agree(program)


@pytest.mark.parametrize(
    "dtype, misuse",
    [
        ("float16", lambda s, o: s.step(o)),
        ("float32", lambda s, o: s.update()),
        ("float32", lambda s, o: (s.step(o), s.step(o))),
        ("float32", lambda s, o: (s.step(o), s.unscale_(o))),
        ("float32", lambda s, o: (o.zero_grad(), s.step(o))),
        ("float32", lambda s, o: s.step(o, closure=abs)),
        ("float32", lambda s, o: s.scale(3)),
        ("float32", lambda s, o: s.load_state_dict({})),
        ("float32", lambda s, o: type(s)("cpu", growth_factor=1)),
    ],
)
def test_misuse_raises_pytorchs_error(dtype, misuse):
    def program(lib):
        params, scaler = parameters(lib, dtype), lib.GradScaler("cpu", 2.0)
        scaler.scale(params[0].sum()).backward()
        misuse(scaler, lib.optim.SGD(params))

    with tiers.forced("host"):
        both_raise(program)
