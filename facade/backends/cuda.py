"""Matrix products on NVIDIA GPUs."""

from __future__ import annotations

from facade.functions.settings import get_float32_matmul_precision, set_float32_matmul_precision
from facade.runtime import devices

__all__ = ["is_built", "matmul"]


def is_built() -> bool:
    """Whether JAX has a working CUDA backend."""
    return bool(devices.jax_devices("cuda"))


class _Matmul:
    """Two spellings of `set_float32_matmul_precision`, and two permissions that are only hints."""

    allow_fp16_reduced_precision_reduction = True
    allow_bf16_reduced_precision_reduction = True

    @property
    def allow_tf32(self) -> bool:
        return get_float32_matmul_precision() != "highest"

    @allow_tf32.setter
    def allow_tf32(self, allowed: bool) -> None:
        set_float32_matmul_precision("high" if allowed else "highest")

    @property
    def fp32_precision(self) -> str:
        return "tf32" if self.allow_tf32 else "ieee"

    @fp32_precision.setter
    def fp32_precision(self, precision: str) -> None:
        if precision not in ("none", "ieee", "tf32"):
            raise RuntimeError(f"fp32_precision must be 'none', 'ieee' or 'tf32', not {precision!r}")
        self.allow_tf32 = precision == "tf32"


matmul = _Matmul()
