"""A deep copy of a model changes nothing about the program that trains it."""

import copy

import pytest

import facade
from facade import nn
from facade.runtime import tiers


def compiles_per_step(model, after_step=lambda number: None):
    optimizer, x, counts = facade.optim.Adam(model.parameters()), facade.randn(3, 5, 4), []
    facade.sync()
    tiers.forget()
    for number in range(4):
        before = facade.stats().compiles
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()
        after_step(number)
        counts.append(facade.stats().compiles - before)
    return counts


@pytest.mark.parametrize("settled", [False, True])
def test_a_stack_of_copied_layers_compiles_once(settled):
    layer = nn.Linear(4, 4)
    if settled:
        facade.sync()
    assert compiles_per_step(nn.Sequential(layer, copy.deepcopy(layer))) == [1, 0, 0, 0]


def test_keeping_the_best_weights_compiles_nothing_and_they_stay_as_they_were():
    model, kept = nn.Linear(4, 4), []

    def keep(number):
        if number == 1:
            kept.extend((copy.deepcopy(model.state_dict()), model.weight.tolist()))

    assert compiles_per_step(model, keep) == [1, 0, 0, 0]
    assert kept[0]["weight"].tolist() == kept[1] != model.weight.tolist()


def test_a_tensor_without_data_can_be_copied():
    twin = copy.deepcopy(facade.ones(2, 3).to("meta"))
    assert twin.is_meta and twin.shape == (2, 3)
