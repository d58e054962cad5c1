"""Checking gradients against finite differences.

A complex number counts as two real ones, so each Jacobian here is a real matrix.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from facade.autograd._passes import grad
from facade.core.modes import enable_grad
from facade.core.tensor import Tensor
from facade.functions.factories import tensor
from facade.runtime import dtypes
from facade.runtime.recording import read
from facade.runtime.values import HostArray

Function = Callable[..., Any]


class GradcheckError(RuntimeError):
    """A gradient is not what finite differences say that it should be."""


def _as_tuple(given: Any) -> tuple[Any, ...]:
    return tuple(given) if isinstance(given, (tuple, list)) else (given,)


def _requiring_grad(items: Sequence[Any]) -> list[Tensor]:
    return [item for item in items if isinstance(item, Tensor) and item.requires_grad]


def _reals(source: Tensor) -> HostArray:
    wide = np.complex128 if source.dtype.is_complex else np.float64
    return np.array(read(source._value()), wide).ravel().view(np.float64)


def _from_reals(reals: HostArray, model: Tensor) -> Tensor:
    numbers = reals.view(np.complex128) if model.dtype.is_complex else reals
    return tensor(numbers.reshape(model.shape), dtype=model.dtype, device=model.device)


def _numerical_jacobians(evaluate: Callable[[], list[Tensor]], varied: Tensor, eps: float) -> list[HostArray]:
    """For each output, a row for each number in `varied`. It is changed in place, so closures see it too."""
    centre = _reals(varied)
    jacobians = [np.zeros((centre.size, _reals(output).size)) for output in evaluate()]

    def outputs_at(index: int, step: float) -> list[HostArray]:
        point = centre.copy()
        point[index] += step
        varied.detach().copy_(_from_reals(point, varied))
        return [_reals(output) for output in evaluate()]

    try:
        for index in range(centre.size):
            for jacobian, above, below in zip(jacobians, outputs_at(index, eps), outputs_at(index, -eps), strict=True):
                jacobian[index] = (above - below) / (2 * eps)
    finally:
        varied.detach().copy_(_from_reals(centre, varied))
    return jacobians


def _analytical_jacobians(output: Tensor, inputs: list[Tensor], scale: float = 1.0) -> list[HostArray]:
    """For each input, a column for each number in `output`."""
    count = _reals(output).size
    jacobians = [np.zeros((_reals(each).size, count)) for each in inputs]
    for index in range(count if output.requires_grad else 0):
        seed = _from_reals(scale * np.eye(1, count, index)[0], output)
        for jacobian, found in zip(jacobians, grad(output, inputs, seed, True, allow_unused=True), strict=True):
            if found is not None:
                jacobian[:, index] = _reals(found)
    return jacobians


def _check(func: Function, arguments: tuple[Any, ...], eps: float, atol: float, rtol: float, nondet_tol: float) -> None:
    def evaluate() -> list[Tensor]:
        return [out for out in _as_tuple(func(*arguments)) if isinstance(out, Tensor) and out._spec.differentiable]

    inputs, outputs = _requiring_grad(arguments), evaluate()
    numerical = [_numerical_jacobians(evaluate, each, eps) for each in inputs]
    any_taped = bool(_requiring_grad(outputs))
    for i, output in enumerate(outputs):
        if any_taped and not output.requires_grad:
            continue
        # Seeding with 2 as well as 1 catches a backward step that ignores the gradient that it is given.
        passes = _analytical_jacobians(output, inputs), _analytical_jacobians(output, inputs, 2.0)
        for j, (analytical, doubled) in enumerate(zip(*passes, strict=True)):
            if not np.allclose(analytical, numerical[j][i], rtol, atol):
                raise GradcheckError(
                    f"Jacobian mismatch for output {i} with respect to input {j},\n"
                    f"numerical:\n{numerical[j][i]}\nanalytical:\n{analytical}"
                )
            if not np.allclose(doubled / 2, analytical, rtol, max(atol, nondet_tol)):
                raise GradcheckError(
                    f"the backward pass of output {i} is not repeatable, or not linear in its gradient"
                )


@enable_grad()
def gradcheck(
    func: Function,
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_forward_ad: bool = False,
    fast_mode: bool = False,
) -> bool:
    """Compare `func`'s gradients with finite differences. Use float64 inputs, since `eps` is small.

    `check_undefined_grad`, `check_grad_dtypes` and `check_batched_grad` ask for what the engine always ensures.
    `fast_mode` is only a speed hint.
    """
    if check_forward_ad:
        raise NotImplementedError("forward-mode derivatives come from the backward pass, so there is none to check")
    arguments = _as_tuple(inputs)
    if not _requiring_grad(arguments):
        raise ValueError("gradcheck expects at least one input tensor to require gradient")
    if any(each.dtype.to_real() is not dtypes.float64 for each in _requiring_grad(arguments)):
        warnings.warn(
            "an input requires gradient and is not double precision, so gradcheck will likely fail", stacklevel=3
        )
    try:
        _check(func, arguments, eps, atol, rtol, nondet_tol)
    except GradcheckError:
        if raise_exception:
            raise
        return False
    return True


@enable_grad()
def gradgradcheck(func: Function, inputs: Any, grad_outputs: Any = None, **options: Any) -> bool:
    """`gradcheck` of `func`'s backward pass, with the same options. `grad_outputs` are random by default."""
    arguments = _as_tuple(inputs)
    if grad_outputs is None:
        random = np.random.default_rng(0)
        outputs = _requiring_grad(_as_tuple(func(*arguments)))
        grad_outputs = [_from_reals(random.uniform(-1, 1, _reals(out).size), out).requires_grad_() for out in outputs]

    def backward(*given: Any) -> Any:
        own, seeds = given[: len(arguments)], given[len(arguments) :]
        return grad(
            _requiring_grad(_as_tuple(func(*own))), _requiring_grad(own), seeds, create_graph=True, allow_unused=True
        )

    return gradcheck(backward, (*arguments, *_as_tuple(grad_outputs)), **options)
