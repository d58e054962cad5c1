"""The versions of facade and of the GPU platform that it runs on."""

from __future__ import annotations

import re

from facade import __version__
from facade.runtime import devices

__all__ = ["__version__", "cuda", "debug", "hip", "xpu"]


def _cuda_version() -> str | None:
    gpus = devices.jax_devices("cuda")
    found = re.search(r"cuda (\d+)", gpus[0].client.platform_version) if gpus else None
    return found and f"{int(found[1]) // 1000}.{int(found[1]) % 1000 // 10}"


cuda = _cuda_version()
"""The CUDA version that JAX was built for, such as "13.0". None without a GPU."""
hip = xpu = None
debug = False
