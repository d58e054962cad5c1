"""A short traced step on the CPU is launched directly, and keeps its state in a bundle."""

import copy
import io

import numpy as np
import pytest

import facade
from facade import nn
from facade.jit import traced
from facade.runtime import resident, tiers
from facade.runtime.bundles import Bundle
from facade.tracing import steps


def trainer(wrap, dtype=facade.float32):
    facade.manual_seed(0)
    model = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Dropout(0.3), nn.Linear(6, 3)).to(dtype)
    optimizer = facade.optim.Adam(model.parameters(), lr=0.1)

    @wrap
    def step(x, y):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    def train(seed, label=2):
        x = np.random.default_rng(seed).standard_normal((5, 4))
        return step(facade.tensor(x, dtype=dtype), facade.tensor([0, 1, 2, 1, label]))

    return model, optimizer, train


def is_bundled(tensor):
    return type(tensor._value().buffer) is Bundle


def halve(model, optimizer):
    model[0].weight.data.mul_(0.5)


def halve_and_run(model, optimizer):
    halve(model, optimizer)
    facade.sync()


def reload(model, optimizer):
    file = io.BytesIO()
    facade.save((model.state_dict(), optimizer.state_dict()), file)
    file.seek(0)
    weights, state = facade.load(file)
    model.load_state_dict(weights)
    optimizer.load_state_dict(state)


def bad_label(train):
    with pytest.raises(IndexError, match="test_short_steps.py"):
        train(0, label=3).item()


INTERRUPTIONS = {
    "nothing": lambda model, optimizer: None,
    "a pending write": halve,
    "a write": halve_and_run,
    "a read": lambda model, optimizer: [p.jax() for p in model.parameters()],
    "a new rate": lambda model, optimizer: optimizer.param_groups[0].update(lr=0.01),
    "a new option": lambda model, optimizer: optimizer.param_groups[0].update(eps=0.1),
    "eval mode": lambda model, optimizer: model.eval(),
    "a frozen layer": lambda model, optimizer: model[0].requires_grad_(False),
    "a hook": lambda model, optimizer: model[0].bias.register_hook(lambda grad: -grad),
    "a checkpoint": reload,
}


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("name", "dtype"), [*((name, facade.float32) for name in INTERRUPTIONS), ("nothing", facade.float64)], ids=str
)
def test_it_trains_as_it_does_untraced_whatever_comes_between_steps(name, dtype):
    def run(wrap):
        model, optimizer, train = trainer(wrap, dtype)
        kept = []
        for seed in range(8):
            if seed == 4:
                INTERRUPTIONS[name](model, optimizer)
            kept += train(seed), model[3].bias.grad
        assert is_bundled(model[3].weight) == (wrap is traced)
        return kept, model.state_dict(), optimizer.state_dict()["state"], facade.rand(1)

    facade.testing.assert_close(run(traced), run(lambda step: step), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("short", [True, False])
def test_it_compiles_once_launches_once_a_step_and_is_explained(monkeypatch, short):
    monkeypatch.setattr(resident, "MAX_ELEMENTS", resident.MAX_ELEMENTS * short)
    steps._resident_program.cache_clear()  # An earlier test's programs would hide a second compilation.
    tiers.forget()
    _, _, train = trainer(traced)
    train(0).item()
    before = facade.stats()
    with facade.explain() as report:
        for seed in range(4):
            train(seed).item()
    after = facade.stats()
    assert (after.compiles - before.compiles, after.launches - before.launches) == (0, 4)
    assert [cut.fused for cut in report.cuts] == [True] * 4


def test_a_constant_that_a_recorded_step_overwrites_starts_afresh_at_each_call(monkeypatch):
    monkeypatch.setattr(resident, "MAX_ELEMENTS", 0)
    weight = facade.zeros(1 << 16, requires_grad=True)
    optimizer = facade.optim.SGD([weight], lr=1)

    @traced
    def step():
        optimizer.zero_grad()
        slope = facade.tensor(np.ones(1 << 16, np.float32)).mul_(2)
        (weight * slope).sum().backward()
        optimizer.step()
        return slope

    assert [step().mean().item() for _ in range(6)] == [2] * 6
    assert weight.mean().item() == -12


def test_a_bad_label_raises_and_changes_no_weight():
    model, _, train = trainer(traced)
    for seed in range(4):
        train(seed)
    before = copy.deepcopy(model.state_dict())
    facade.sync()
    bad_label(train)
    facade.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert train(5).isfinite()


def test_a_loss_that_is_kept_does_not_keep_its_bundle():
    _, _, train = trainer(traced)
    losses = [train(seed) for seed in range(6)]
    assert [*map(is_bundled, losses[2:])] == [False, False, True, True]
