"""The same module in both libraries, with the same weights."""

import numpy as np
import torch

import facade
from tests.oracle import assert_same, sample
from tests.parity.translate import convert, tensors_in


def seeded(lib, module):
    """Fill a module's floating-point state with numbers that depend only on its layout."""
    with lib.no_grad():
        for seed, (name, tensor) in enumerate(module.state_dict().items()):
            if tensor.is_floating_point():
                values = sample(lib, *tensor.shape, seed=seed) * 0.4
                tensor.copy_(values.abs() + 0.5 if name.endswith("running_var") else values)
    return module


def weighted_sum(lib, outputs):
    """A loss in which every element of every differentiable output counts differently."""
    terms = [
        (output * lib.tensor(np.cos(np.arange(output.numel()) + number), dtype=output.dtype).view(output.shape)).sum()
        for number, output in enumerate(tensors_in(outputs))
        if output.requires_grad
    ]
    return sum(terms) if terms else None


def run(lib, module, *args, **kwargs):
    """A module's outputs, every gradient, and its state afterwards."""
    outputs = module(*args, **kwargs)
    if (loss := weighted_sum(lib, outputs)) is not None:
        loss.backward()
    leaves = [tensor for tensor in (*tensors_in([args, kwargs]), *module.parameters()) if tensor.is_leaf]
    grads = [lib.zeros_like(leaf) if leaf.grad is None else leaf.grad for leaf in leaves if leaf.requires_grad]
    return outputs, grads, dict(module.state_dict())


def layers_agree(make, *shapes, training=True, **kwargs):
    """`make(lib.nn)` must print, compute and differentiate alike, on inputs of these shapes."""

    def program(lib):
        module = seeded(lib, make(lib.nn)).train(training)
        inputs = [sample(lib, *shape, seed=100 + n, requires_grad=True) for n, shape in enumerate(shapes)]
        return repr(module), run(lib, module, *inputs, **convert(kwargs, lib))

    assert_same(program(facade), program(torch), rtol=1e-4, atol=2e-5)
