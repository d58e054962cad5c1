"""A backward pass that is recorded at once must be the pass that the engine would walk."""

import random

import pytest

import facade
from facade.core import shortcut
from facade.runtime import tiers


def random_loss(seed, leaves):
    """A graph with shared results, several results, unused results, views, numbers and constants."""
    chance, values = random.Random(seed), [*leaves, facade.ones(2, 4)]
    forms = [
        lambda a, b: a * b,
        lambda a, b: (a + a).tanh() - chance.random(),
        lambda a, b: facade.cat([a.split(2, 1)[1], b[:, :2]], 1) * chance.random(),
        lambda a, b: a.sort(1).values / (2 + b.detach().abs()),
        lambda a, b: sum(row * b for row in a.unbind()),
        lambda a, b: facade.stack([b[chance.randrange(2)]] * 2) + a,
    ]
    for _ in range(25):
        values.append(chance.choice(forms)(chance.choice(values), chance.choice(values)))
    return sum(value.sum() for value in values[2::2])


def gradients(seed, hooked):
    facade.manual_seed(seed)
    leaves = [facade.rand(2, 4, requires_grad=True) for _ in range(3)]
    loss = random_loss(seed, leaves)
    if hooked:  # A hook on the way leaves the whole pass to the engine.
        loss.register_hook(lambda grad: None)
    with tiers.forced("host"):
        loss.backward()
        return [leaf.grad if leaf.grad is None else leaf.grad.tolist() for leaf in leaves]


@pytest.mark.parametrize("seed", range(12))
def test_it_gives_the_engines_very_numbers_at_first_and_from_its_cache(seed):
    assert gradients(seed, False) == gradients(seed, False) == gradients(seed, True)


def test_tapes_that_differ_only_in_wiring_or_numbers_do_not_share_a_result():
    def grads(function):
        a, b = facade.tensor(2.0, requires_grad=True), facade.tensor(3.0, requires_grad=True)
        function(a, b).backward()
        return a.grad.item(), b.grad.item()

    assert grads(lambda a, b: a * b * a) == (12, 4)
    assert grads(lambda a, b: a * b * b) == (9, 12)
    assert grads(lambda a, b: a * 5 + b * 7) == (5, 7)
    assert grads(lambda a, b: b * 11 + a * 13) == (13, 11)


def test_leaf_hooks_run_latest_leaf_first_and_may_replace_the_gradient():
    a, b, seen = facade.tensor(2.0, requires_grad=True), facade.tensor(3.0, requires_grad=True), []
    a.register_hook(lambda grad: seen.append("a") or grad * 10)
    b.register_post_accumulate_grad_hook(lambda leaf: seen.append(leaf.grad.item()))
    (a * 2 * b).backward()
    assert seen == [4, "a"] and a.grad.item() == 60


def test_its_cache_is_bounded_and_a_forgotten_pass_compiles_nothing(monkeypatch):
    monkeypatch.setattr(shortcut, "MAX_CACHED_STEPS", 0)
    weight = facade.nn.Parameter(facade.ones(3))
    optimizer = facade.optim.SGD([weight], lr=0.1)

    def compiles_after_a_step():
        optimizer.zero_grad()
        weight.sin().sum().backward()
        optimizer.step()
        return facade.stats().compiles

    assert len({compiles_after_a_step() for _ in range(4)}) == 1
    assert not shortcut._passes
