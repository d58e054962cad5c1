"""Steps that XLA's partitioner gets wrong alone. Run by `test_sharding.py`, in a process with four virtual devices."""

import re

import numpy as np
import pytest
import torch

import facade
from facade import nn, sharding
from facade.runtime import tiers, xla
from facade.sharding import Mesh, shard
from tests.oracle import sample

pytestmark = pytest.mark.filterwarnings("error:facade could not fuse")

# The input's shape, how it is split, and its results. `w` makes filters, and `whole` gives each device all of a tensor.
CASES = {
    "wide filters": ((32, 8), (None, "a"), "[F.conv1d(x, w(1, 32, 7), None, 2, 4, 2)]"),
    "the filters' gradient": ((1, 9, 128), (None, None, "a"), "[F.conv1d(x, w(129, 9, 2), None, 3, 1, 2)]"),
    "a stride that skips the padding": ((9, 24), (None, "a"), "[F.conv1d(x, w(3, 9, 1), None, 2, 1, 2)]"),
    "a transposed convolution": ((7, 5, 128), (None, None, "a"), "[F.conv_transpose1d(x, w(5, 31, 1), None, 2, 1)]"),
    "running values": ((100,), ("a",), "[x.cummin(0).values, x.cumsum(0), x.cummax(0).values]"),
    "pools": ((2, 3, 64), (None, None, "a"), "[F.max_pool1d(x - 9, 3, 1, 1), F.avg_pool1d(x, 3, 1, 1)]"),
    "a Fourier transform": (
        (4, 16, 9),
        (None, "a"),
        "[lib.fft.fft(x.double(), dim=1).imag, lib.fft.fft(x, dim=1).real]",
    ),
    "two paddings": ((128,), ("a",), "[lib.stack([F.pad(x, (3, 1), value=fill) for fill in (0.0, 1.0)])]"),
    "one index": (
        (128, 1),
        ("a",),
        "[x.scatter_add(1, lib.zeros(128, 1).long(), x * x).scatter(0, lib.tensor([[70]]), w(1, 1))]",
    ),
    "nearly whole slices": ((16, 3), ("a",), "[whole(x[:15]), whole(F.pad(x, (0, 0, 0, -2))), whole(x)]"),
    "a cropped result": ((3, 64), (None, "a"), "[y := x.diagonal(), F.pad(y, (1, -1))]"),
}


def results_and_gradients(lib, case):
    shape, spec, code = CASES[case]
    mesh, leaves = Mesh(a=4), []

    def leaf(*shape):
        leaves.append(sample(lib, *shape, seed=len(leaves), requires_grad=True))
        return leaves[-1]

    def split(tensor, spec=()):
        return shard(tensor, mesh, spec) if lib is facade else tensor

    results = eval(
        code, {"lib": lib, "F": lib.nn.functional, "x": split(leaf(*shape), spec), "w": leaf, "whole": split}
    )
    sum(result.sin().sum() for result in results).backward()
    facade.sync()
    return [tensor.detach().numpy() for tensor in results + [each.grad for each in leaves]]


@pytest.mark.parametrize("case", CASES)
def test_a_split_step_gives_pytorchs_numbers(case):
    with tiers.forced("fused"):
        found = results_and_gradients(facade, case)
    for a, b in zip(found, results_and_gradients(torch, case), strict=True):
        np.testing.assert_allclose(a, b, atol=1e-4 * np.abs(b).max(), strict=True)


def test_a_split_batch_of_images_is_never_gathered(monkeypatch):
    texts, build = [], xla._build_for_mesh

    def recorded(*arguments):
        texts.append((executable := build(*arguments)).as_text())
        return executable

    monkeypatch.setattr(xla, "_build_for_mesh", recorded)
    layers = nn.Conv2d(3, 8, 3, 2, 1), nn.BatchNorm2d(8), nn.MaxPool2d(3, 2, 1), nn.ConvTranspose2d(8, 4, 3, 2)
    model = sharding.data_parallel(nn.Sequential(*layers, nn.ConstantPad2d(1, 2.0), nn.AvgPool2d(2)))
    model(facade.randn(8, 3, 16, 16))[..., :-1].cumsum(2).square().mean().backward()
    facade.sync()
    assert {*re.findall(r" (all-\w+|collective-permute)\(", "".join(texts))} == {"all-reduce"}
