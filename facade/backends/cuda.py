"""Matrix products and attention on NVIDIA GPUs."""

from __future__ import annotations

from facade.functions import fused_attention
from facade.functions.settings import get_float32_matmul_precision, set_float32_matmul_precision
from facade.runtime import devices

__all__ = ["cudnn_sdp_enabled", "enable_cudnn_sdp", "is_built", "matmul"]


def is_built() -> bool:
    """Whether JAX has a working CUDA backend."""
    return bool(devices.jax_devices("cuda"))


def enable_cudnn_sdp(enabled: bool) -> None:
    """Allow or forbid cuDNN's fused attention, which has no second derivative."""
    fused_attention.enabled = bool(enabled)


def cudnn_sdp_enabled() -> bool:
    """Whether attention may use cuDNN's fused kernel."""
    return fused_attention.enabled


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
