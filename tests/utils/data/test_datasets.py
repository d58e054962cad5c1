"""Datasets, samplers and collation."""

from collections import Counter, OrderedDict, UserDict, deque, namedtuple
from itertools import islice
from types import MappingProxyType

import numpy as np
import pytest
import torch

import facade
from facade.utils import data
from tests.oracle import agree, both_raise

Point = namedtuple("Point", "x y")


def types_in(batch):
    parts = batch.values() if hasattr(batch, "values") and hasattr(batch, "keys") else batch
    return [type(batch).__name__, *(type(part).__name__ for part in parts)]


@pytest.mark.parametrize("function", ["default_collate", "default_convert"])
@pytest.mark.parametrize(
    "make",
    [
        lambda lib, i: (i, i / 2, i > 0, "text", b"raw"),
        lambda lib, i: [np.float32(i), np.float64(i), np.int8(i), np.bool_(i), np.full((2, 3), i, np.uint8).T],
        lambda lib, i: {"a": Point(lib.tensor([i]), [i, {"b": np.array(i)}])},
        lambda lib, i: OrderedDict(z=lib.arange(12).view(3, 4)[1:, i], a=lib.tensor(i).bfloat16()),
        lambda lib, i: (lib.ones(2, dtype=lib.float64 if i else lib.int32), np.ones(2, "f8" if i else "i4")),
        lambda lib, i: (i / 2 if i else 0, lib.zeros(3, 0)[i], range(i, i + 2)),
    ],
)
def test_collation_matches_pytorchs(function, make):
    def program(lib):
        batch = getattr(lib.utils.data, function)([make(lib, i) for i in range(3)])
        return batch, types_in(batch)

    agree(program)


@pytest.mark.parametrize("container", [UserDict({"a": 1}), MappingProxyType({"a": 1}), deque([1]), Point(1, 2), (1,)])
def test_collation_keeps_containers_as_pytorch_does(container):
    agree(lambda lib: types_in(lib.utils.data.default_collate([container] * 2)))


@pytest.mark.parametrize(
    "make",
    [
        lambda lib: [lib.ones(2), lib.ones(3)],
        lambda lib: [np.ones(2), np.ones(3)],
        lambda lib: [[1], [1, 2]],
        lambda lib: [None],
        lambda lib: [np.array(["a"])],
    ],
)
def test_samples_that_cannot_be_collated_raise(make):
    both_raise(lambda lib: lib.utils.data.default_collate(make(lib)))


def test_gradients_flow_through_a_batch():
    def program(lib):
        x = lib.arange(4.0, requires_grad=True)
        for (batch,) in lib.utils.data.DataLoader(lib.utils.data.TensorDataset(x), 3):
            (batch * batch).sum().backward()
        return x.grad

    agree(program)


def test_composed_datasets_match_pytorchs():
    def program(lib):
        data = lib.utils.data
        rows = data.TensorDataset(lib.arange(10).view(5, 2), lib.arange(5.0))
        joined = rows + data.Subset(rows, [4, 0])
        nested = data.Subset(data.Subset(rows, lib.tensor([4, -2, 2, 1])), np.array([3, 0, 1]))
        named = data.StackDataset(a=rows, b=range(5))
        return (
            len(joined),
            joined[5],
            joined[-1],
            data.Subset(rows, [3, 1])[[0, 1]],
            [list(data.DataLoader(d, 2)) for d in (nested, named)],
        )

    agree(program)


@pytest.mark.parametrize("lengths", [[3, 7], [0.25, 0.25, 0.5], [1 / 3] * 3, [1]])
def test_random_split_uses_each_sample_once(lengths):
    parts = data.random_split(range(10), lengths)
    assert list(map(len, parts)) == list(map(len, torch.utils.data.random_split(range(10), lengths)))
    assert sorted(sample for part in parts for sample in part) == list(range(10))


def test_a_generator_decides_the_split_and_the_shuffle():
    def orders(seed):
        generator = facade.Generator().manual_seed(seed)
        loader = data.DataLoader(range(20), 20, shuffle=True, generator=generator)
        return [data.random_split(range(20), [20], generator)[0].indices, *(next(iter(loader)).tolist() for _ in "ab")]

    state = facade.get_rng_state().tolist()
    assert orders(1) == orders(1) != orders(2)
    assert orders(1)[1] != orders(1)[2]
    assert facade.get_rng_state().tolist() == state


def test_random_samplers_draw_as_asked():
    assert sorted(Counter(data.RandomSampler(range(4), num_samples=10)).values()) == [2, 2, 3, 3]
    assert len(list(data.RandomSampler(range(4), True, 1500))) == 1500
    assert set(islice(data.RandomSampler(range(4), True, 10**12), 99)) == {0, 1, 2, 3}
    assert sorted(data.SubsetRandomSampler([5, 9, 7])) == [5, 7, 9]


def test_weighted_sampling_follows_the_weights():
    counts = Counter(data.WeightedRandomSampler([1, 0, 3], 4000))
    assert counts[1] == 0 and counts[2] == pytest.approx(3000, abs=120)
    pairs = [list(data.WeightedRandomSampler(facade.tensor([1.0, 0, 3]), 2, False)) for _ in range(400)]
    assert {frozenset(pair) for pair in pairs} == {frozenset({0, 2})}
    assert sum(pair[0] == 2 for pair in pairs) == pytest.approx(300, abs=35)


@pytest.mark.parametrize("size", [1, 8, 10])
@pytest.mark.parametrize("drop_last", [False, True])
def test_distributed_shares_match_pytorchs(size, drop_last):
    def program(lib):
        shares = [lib.utils.data.DistributedSampler(range(size), 4, r, False, drop_last=drop_last) for r in range(4)]
        return [(len(share), list(share)) for share in shares]

    agree(program)


def test_shuffled_distributed_shares_are_disjoint_and_change_with_the_epoch():
    first, second = (data.distributed.DistributedSampler(range(20), 2, rank) for rank in range(2))
    before = list(first)
    assert sorted([*first, *second]) == list(range(20))
    first.set_epoch(1)
    assert list(first) != before


@pytest.mark.parametrize(
    "make",
    [
        lambda d: d.DataLoader([1], shuffle=True, sampler=[0]),
        lambda d: d.DataLoader([1], 2, batch_sampler=[[0]]),
        lambda d: d.DataLoader([1], None, drop_last=True),
        lambda d: d.DataLoader([1], 0),
        lambda d: d.DataLoader([], shuffle=True),
        lambda d: d.DataLoader([1], num_workers=-1),
        lambda d: d.DataLoader([1], prefetch_factor=2),
        lambda d: d.DataLoader([1], persistent_workers=True),
        lambda d: d.DataLoader(d.ChainDataset([]), shuffle=True),
        lambda d: setattr(d.DataLoader([1]), "batch_size", 2),
        lambda d: d.random_split(range(5), [2, 2]),
        lambda d: d.ConcatDataset([[1]])[1],
        lambda d: d.DistributedSampler([1], 2, 2),
        lambda d: list(d.WeightedRandomSampler([0, 0], 1)),
    ],
)
def test_bad_arguments_raise_as_in_pytorch(make):
    both_raise(lambda lib: make(lib.utils.data))
