"""The checks. Each is a program that runs on either library, and whose results are then compared."""

from collections.abc import Callable
from types import ModuleType
from typing import NamedTuple

import numpy as np

from tests.parity.translate import Sample, tensors_in


class Trial(NamedTuple):
    """One sample of one entry, made ready for one library."""

    lib: ModuleType
    name: str
    operator: Callable
    sample: Sample
    view: Callable
    """Gives the part of a result that is well defined."""
    smooth_part: Callable
    """Gives the part of a result whose gradient is well defined."""


def values(trial):
    result = trial.sample.feed(trial.operator)
    return {"result": trial.view(result), "fields": _fields(result), "arguments": tensors_in(trial.sample)}


def _fields(result):
    return " ".join(getattr(result, "__match_args__", ()))


def _cotangents(lib, tensors, seed):
    """Random multiples of 1/16, which every dtype holds exactly."""
    rng = np.random.default_rng(seed)

    def draw(tensor):
        real, imag = rng.integers(1, 33, (2, *tensor.shape)) * rng.choice([-1, 1], (2, *tensor.shape)) / 16
        return lib.tensor(np.asarray(real + 1j * imag if tensor.is_complex() else real), dtype=tensor.dtype)

    return [draw(tensor) for tensor in tensors]


def _pull_back(lib, outputs, inputs, cotangents, create_graph=False):
    pairs = [pair for pair in zip(outputs, cotangents, strict=True) if pair[0].requires_grad]
    found = [None] * len(inputs)
    if pairs and inputs:
        outputs, cotangents = zip(*pairs, strict=True)
        found = lib.autograd.grad(outputs, inputs, cotangents, allow_unused=True, create_graph=create_graph)
    return [lib.zeros_like(x) if gradient is None else gradient for x, gradient in zip(inputs, found, strict=True)]


def _forward(trial):
    inputs = [tensor for tensor in tensors_in(trial.sample) if tensor.requires_grad]
    result = trial.sample.feed(trial.operator)
    viewed = trial.view(result)
    return inputs, tensors_in(trial.smooth_part(result) if viewed is result else viewed)


def grad(trial):
    inputs, outputs = _forward(trial)
    gradients = _pull_back(trial.lib, outputs, inputs, _cotangents(trial.lib, outputs, 1))
    return {"requires_grad": [output.requires_grad for output in outputs], "grad": gradients}


def gradgrad(trial):
    lib = trial.lib
    inputs, outputs = _forward(trial)
    outputs = [output for output in outputs if output.dtype.is_floating_point or output.dtype.is_complex]
    cotangents = [cotangent.requires_grad_() for cotangent in _cotangents(lib, outputs, 1)]
    first = _pull_back(lib, outputs, inputs, cotangents, create_graph=True)
    return {"gradgrad": _pull_back(lib, first, inputs + cotangents, _cotangents(lib, first, 2))}


def inplace(trial):
    name = trial.name.removeprefix("nn.functional.")
    if name == trial.name:
        result = trial.sample.feed(getattr(trial.lib.Tensor, f"{name}_"))
    elif hasattr(trial.lib.nn.functional, f"{name}_"):
        result = trial.sample.feed(getattr(trial.lib.nn.functional, f"{name}_"))
    else:
        result = trial.sample.feed(trial.operator, inplace=True)
    return {"result": trial.view(trial.sample.input), "returns its input": result is trial.sample.input}


def method(trial):
    return trial.view(trial.sample.feed(getattr(trial.lib.Tensor, trial.name)))


def out(trial):
    plain = trial.sample.feed(trial.operator)
    targets = [trial.lib.ones(tuple(tensor.shape), dtype=tensor.dtype) for tensor in tensors_in(plain)]
    given = tuple(targets) if isinstance(plain, (tuple, list)) else targets[0]
    result = trial.sample.feed(trial.operator, out=given)
    returned = all(a is b for a, b in zip(tensors_in(result), targets, strict=False))
    return {"out": trial.view(given if result is None else result), "returns out": returned}


PROGRAMS = {program.__name__: program for program in (values, grad, gradgrad, inplace, method, out)}
CHECKS = (*PROGRAMS, "errors")
DTYPES = ("float32", "float64", "int64", "bool", "bfloat16", "complex64")


def applies(check, entry, dtype):
    """Whether PyTorch supports this check. Forms and errors do not depend on the dtype, so float32 stands for all."""
    supported = entry.supported_dtypes("cpu")
    if dtype not in supported:
        return False
    if check in ("grad", "gradgrad"):
        differentiable = entry.supports_autograd and dtype in entry.supported_backward_dtypes("cpu")
        return differentiable and (check == "grad" or (entry.supports_gradgrad and dtype.itemsize > 2))
    return check == "values" or (
        str(dtype) == f"torch.{main_dtype(entry)}"
        and {
            "inplace": entry.inplace_variant is not None,
            "method": entry.method_variant is not None,
            "out": entry.supports_out,
            "errors": entry.error_inputs_func is not None,
        }[check]
    )


def main_dtype(entry):
    """float32, or the first dtype that an entry without it supports."""
    supported = set(map(str, entry.supported_dtypes("cpu")))
    return next((name for name in DTYPES if f"torch.{name}" in supported), DTYPES[0])
