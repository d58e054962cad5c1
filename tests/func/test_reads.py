"""Inside a transform, a value may be read if it depends on nothing that the transform varies."""

import jax
import numpy as np
import pytest
import torch

import facade
from facade.jit import TraceError, traced
from tests.oracle import agree, assert_same, sample


def written_in_place(lib, x):
    mask = lib.arange(4) % 2 == 0
    first = x[: int(mask.sum())]
    mask[1] = True
    return lib.cat([first, x[mask]])


def branching(lib, x):
    steps = lib.linspace(0, 1, 3)
    return x * steps if steps.sum() > 1 else x


OF_CONSTANTS = {
    "a mask": lambda lib, x: x[lib.arange(4) > 1],
    "a triangle": lambda lib, x: (x @ x.T)[lib.ones(4, 4).triu(1).bool()],
    "a number": lambda lib, x: x * lib.tensor([2.0, 3.0]).prod().item(),
    "repeats": lambda lib, x: x.repeat_interleave(lib.arange(4) + 1, 0),
    "one of several results": lambda lib, x: x[: int(lib.tensor([1, 5, 3]).max(0).indices) + 1],
    "a mask that then changes": written_in_place,
    "a branch": branching,
    "a nested map": lambda lib, x: lib.func.vmap(lambda row, mask: row[~mask], (0, None))(x, lib.arange(3) == 1),
}


@pytest.mark.parametrize("name", OF_CONSTANTS)
def test_vmap_reads_what_constants_decide(name):
    def program(lib):
        x = sample(lib, 5, 4, 3, requires_grad=True)
        result = lib.func.vmap(lambda x: OF_CONSTANTS[name](lib, x))(x)
        result.square().sum().backward()
        return result, x.grad

    agree(program)


@pytest.mark.parametrize("name", OF_CONSTANTS)
def test_a_traced_function_reads_what_constants_decide(name):
    function = traced(lambda x: OF_CONSTANTS[name](facade, x))
    for seed in range(3):
        assert_same(
            function(sample(facade, 4, 3, seed=seed)), OF_CONSTANTS[name](torch, sample(torch, 4, 3, seed=seed))
        )
    assert function.stats.traces == 1


def test_as_jax_and_export_read_what_constants_decide():
    class Pairs(facade.nn.Module):
        def forward(self, x):
            return (x[:, :, None] * x[:, None])[:, facade.ones(3, 3).triu(1).bool()]

    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    expected = [[0, 0, 2], [12, 15, 20]]
    assert jax.jit(facade.as_jax(Pairs().forward))(x).tolist() == expected
    assert facade.export.export(Pairs(), (facade.ones(4, 3),))(facade.tensor(x)).tolist() == expected


def test_vmap_reads_what_an_unmapped_weight_decides_and_gives_it_its_gradient():
    def program(lib):
        weight, found = sample(lib, 6, seed=1, requires_grad=True), []

        def loss(x):
            scale = weight.tanh()
            return (x * scale)[scale > 0].sum() * scale.max().item() + scale.tolist()[0] * scale.sum()

        for _ in range(2):
            found.append(lib.func.vmap(loss)(sample(lib, 5, 6)))
            found[-1].sum().backward()
            with lib.no_grad():
                weight -= weight.grad
        return found, weight

    agree(program)


def test_such_a_read_does_not_split_a_step():
    pending = facade.ones(3, 4).sin()
    facade.func.vmap(lambda row: row[facade.arange(4) > 1])(pending)
    assert pending._value().recorder is not None


@pytest.mark.parametrize(
    "mask",
    [
        lambda x, outer: x > 0,
        lambda x, outer: outer * 2 > 0,
        lambda x, outer: facade.rand(3) > 0.5,
    ],
)
def test_what_varies_still_cannot_be_read(mask):
    def inner(outer):
        return facade.func.vmap(lambda x: x[mask(x, outer)], randomness="different")(facade.ones(2, 3))

    with pytest.raises(TraceError, match="inside vmap"):
        facade.func.vmap(inner, randomness="different")(facade.ones(4, 3))


@pytest.mark.parametrize("nested", [False, True])
def test_a_traced_function_cannot_read_what_may_change_between_calls(nested):
    limits = facade.tensor([1.0, -1.0])

    def pick(x):
        return x[limits.exp() > 1]

    with pytest.raises(TraceError, match="value is read"):
        traced(facade.func.vmap(pick) if nested else pick)(facade.ones(2, 2))
