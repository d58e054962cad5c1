"""Batches in the main process, and what they cost the training step."""

import numpy as np
import pytest

import facade
from facade.utils.data import DataLoader, Dataset, Subset, TensorDataset
from tests.oracle import agree


@pytest.mark.parametrize(
    "options",
    [{}, {"batch_size": 3}, {"batch_size": 3, "drop_last": True}, {"batch_size": None}, {"sampler": [4, -1]}]
    + [{"batch_sampler": [[0, 6], [2]]}, {"batch_size": None, "sampler": [[1, 2]]}, {"collate_fn": list}],
)
def test_batches_match_pytorchs(options):
    def program(lib):
        rows = lib.utils.data.TensorDataset(lib.arange(14.0).view(2, 7).t(), lib.arange(7))
        loader = lib.utils.data.DataLoader(rows, **options)
        return len(loader), list(loader), loader.batch_size

    agree(program)


def test_a_tensor_dataset_is_batched_without_any_operation():
    loader = DataLoader(Subset(TensorDataset(facade.arange(100)), range(10, 90)), 16, shuffle=True)
    before = facade.stats()
    assert sorted(n for (batch,) in loader for n in batch.tolist()) == list(range(10, 90))
    assert facade.stats() == before


def test_subclasses_that_change_samples_are_not_bypassed():
    class Doubled(TensorDataset):
        def __getitem__(self, index):
            return self.tensors[0][index] * 2

    class Negated(Subset):
        def __getitem__(self, index):
            return -super().__getitem__(index)

    assert next(iter(DataLoader(Negated(Doubled(facade.arange(4)), [3, 1]), 2))).tolist() == [-6, -2]


def test_batches_are_copies_and_see_later_writes_to_the_data():
    x = facade.zeros(4)
    for loader in (DataLoader(TensorDataset(x), 4), DataLoader([(row,) for row in x], 4)):
        x.add_(1)
        (batch,) = next(iter(loader))
        assert batch.tolist() == x.tolist()
        batch.zero_()
    assert x.tolist() == [2] * 4


class Augmented(Dataset):
    def __init__(self):
        self.x = facade.from_numpy(np.ones((100_000, 4), np.float32))

    def __len__(self):
        return 40

    def __getitem__(self, index):
        row = self.x[index]
        return (row + facade.rand(4) if index % 3 else row), self.x[index : index + 2, 0]


def test_operations_in_a_dataset_neither_compile_nor_change_the_step():
    weight = facade.nn.Parameter(facade.ones(4))
    optimizer, total, compiles = facade.optim.SGD([weight], 0.01), facade.tensor(0.0), []
    loader = DataLoader(Augmented(), 4, shuffle=True)
    before = facade.stats().compiles
    assert len(list(loader)) == 10 and facade.stats().compiles == before
    for _ in range(2):
        for x, _ in loader:
            optimizer.zero_grad()
            loss = (x * weight).sum()
            loss.backward()
            optimizer.step()
            total += loss.detach()
            compiles.append(facade.stats().compiles)
    assert compiles[2] == compiles[-1]
