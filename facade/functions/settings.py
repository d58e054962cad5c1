"""Process-wide settings that change how operators are traced."""

from __future__ import annotations

from facade.core.declare import TOP, composite
from facade.core.operators import all_operators
from facade.core.tensor import Tensor
from facade.runtime import devices, dtypes, xla
from facade.runtime.dtypes import dtype


def _forget_plans() -> None:
    for operator in all_operators:
        operator.plans.clear()


@composite(at=TOP)
def set_default_dtype(d: dtype) -> None:
    """Choose the type that Python floats become."""
    if not isinstance(d, dtype) or not d.is_floating_point:
        raise TypeError(f"the default dtype must be a floating-point one, not {d!r}")
    if d is not dtypes.get_default_dtype():
        dtypes.store_default_dtype(d)
        _forget_plans()


@composite(at=TOP)
def set_float32_matmul_precision(precision: str) -> None:
    """Let accelerators multiply float32 matrices in TensorFloat-32 ("high") or coarser ("medium")."""
    if precision not in xla.MATMUL_PRECISIONS:
        raise ValueError(f"precision must be one of {', '.join(xla.MATMUL_PRECISIONS)}, not {precision!r}")
    if precision != xla.matmul_precision:
        xla.matmul_precision = precision
        _forget_plans()


def cudnn_precision(input: Tensor) -> str | None:
    """JAX's precision for a convolution or a recurrent layer on a GPU. None elsewhere, where it is that of products."""
    return xla.cudnn_precision if isinstance(input, Tensor) and devices.is_gpu(input._spec.device) else None


@composite(at=TOP)
def get_float32_matmul_precision() -> str:
    """The setting of `set_float32_matmul_precision`, which starts as "highest"."""
    return xla.matmul_precision
