"""A small problem that either library can optimize."""

import numpy as np
import torch

import facade
from tests.oracle import as_numpy

SHAPES = [(3, 2), (3, 2), ()]


def parameters(lib, dtype="float32", shapes=SHAPES):
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal(s) + (1j * rng.standard_normal(s) if "complex" in dtype else 0) for s in shapes]
    return [lib.tensor(np.asarray(array, dtype), requires_grad=True) for array in arrays]


def give_gradients(lib, params, seed):
    rng = np.random.default_rng(100 + seed)
    for param in params:
        noise = rng.standard_normal(param.shape) + (1j * rng.standard_normal(param.shape) if param.is_complex() else 0)
        param.grad = lib.tensor(np.asarray(noise), dtype=param.dtype)


def descend(lib, optimizer, seeds):
    params = [param for group in optimizer.param_groups for param in group["params"]]
    for seed in seeds:
        give_gradients(lib, params, seed)
        optimizer.step()
    return params


def train_step(optimizer):
    optimizer.zero_grad()
    sum((param * param).sum() for group in optimizer.param_groups for param in group["params"]).backward()
    optimizer.step()


def converted(lib, item):
    """A nest of containers with its tensors copied into `lib`."""
    if isinstance(item, (torch.Tensor, facade.Tensor)):
        return lib.tensor(as_numpy(item))
    if type(item) is dict:
        return {key: converted(lib, value) for key, value in item.items()}
    if type(item) in (list, tuple):
        return type(item)(converted(lib, value) for value in item)
    return item


def cost(function):
    """The compiles and launches that a call takes."""
    before = facade.stats()
    function()
    after = facade.stats()
    return after.compiles - before.compiles, after.launches - before.launches
