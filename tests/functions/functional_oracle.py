"""Compares a function of `nn.functional` with PyTorch's, in its values and its gradients."""

import numpy as np

from tests.oracle import agree, both_raise, sample

NAN, INF = float("nan"), float("inf")


def agree_with_gradients(call, *inputs, dtype="float32", **tolerances):
    """`call(F, *tensors)` for each library's `nn.functional`. An input is a tuple for a shape, or else its values."""

    def program(lib):
        tensors = [
            (sample(lib, *given, seed=seed) if isinstance(given, tuple) else lib.tensor(np.asarray(given)))
            .to(getattr(lib, dtype))
            .requires_grad_()
            for seed, given in enumerate(inputs)
        ]
        result = call(lib.nn.functional, *tensors)
        main = result[0] if isinstance(result, tuple) else result
        main.backward(sample(lib, *main.shape, seed=99).to(main.dtype))
        return result, [tensor.grad for tensor in tensors]

    agree(program, **{"rtol": 1e-4, "atol": 1e-5, **tolerances})


def both_refuse(call):
    """`call(F, lib)` must fail as it does on PyTorch."""
    return both_raise(lambda lib: call(lib.nn.functional, lib))


def labels(like, values):
    """An int64 tensor of the same library as `like`."""
    return like.new_tensor(values).long()
