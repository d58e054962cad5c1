"""PyTorch's imperative API on JAX and XLA."""

import importlib as _importlib
import typing as _typing
from math import e, inf, nan, pi

from facade import autograd, fft, linalg, return_types, special
from facade._operators import *  # noqa: F403
from facade.autograd.anomaly_mode import is_anomaly_enabled
from facade.core.modes import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    is_inference_mode_enabled,
    no_grad,
    set_grad_enabled,
)
from facade.core.printing import set_printoptions
from facade.core.tensor import Tensor
from facade.core.tensor import Tensor as Variable
from facade.functions.generators import Generator, default_generator
from facade.runtime.counters import stats
from facade.runtime.devices import device, get_default_device, set_default_device
from facade.runtime.dtypes import (
    bfloat16,
    bool,
    can_cast,
    complex64,
    complex128,
    dtype,
    float16,
    float32,
    float64,
    get_default_dtype,
    int8,
    int16,
    int32,
    int64,
    promote_types,
    uint8,
    uint16,
    uint32,
    uint64,
)
from facade.runtime.explanations import explain
from facade.runtime.formats import (
    channels_last,
    channels_last_3d,
    contiguous_format,
    layout,
    memory_format,
    preserve_format,
    strided,
)
from facade.runtime.memory import OutOfMemoryError
from facade.runtime.recompiles import RecompileWarning
from facade.runtime.recording import eager, sync
from facade.runtime.tracebacks import trim_in_ipython as _trim_in_ipython
from facade.runtime.values import Size

__version__ = "0.1.0"

half, float, double = float16, float32, float64
short, int, long = int16, int32, int64
cfloat, cdouble = complex64, complex128
newaxis = None

_trim_in_ipython()

# These load at first use, which keeps `import facade` quick.
_SUBMODULES = """accelerator amp backends cpu cuda distributed distributions export func jit masked multiprocessing nn
    optim profiler random serialization sharding signal testing utils version viz""".split()
_DEFERRED = {
    "GradScaler": "amp",
    "autocast": "amp",
    "get_autocast_dtype": "amp.autocast_mode",
    "is_autocast_enabled": "amp.autocast_mode",
    "set_autocast_dtype": "amp.autocast_mode",
    "set_autocast_enabled": "amp.autocast_mode",
    "are_deterministic_algorithms_enabled": "backends._execution",
    "get_num_threads": "backends._execution",
    "set_num_threads": "backends._execution",
    "use_deterministic_algorithms": "backends._execution",
    "as_jax": "interop.purifying",
    "wrap_jax": "interop.wrapping",
    "vmap": "func",
    "compile": "_compile",
    "eval": "modules.evaluation",
    "load": "serialization",
    "save": "serialization",
}


def __getattr__(name: str) -> _typing.Any:
    if name in _SUBMODULES:
        return _importlib.import_module(f"facade.{name}")
    if name in _DEFERRED:
        return getattr(_importlib.import_module(f"facade.{_DEFERRED[name]}"), name)
    raise AttributeError(f"module 'facade' has no attribute '{name}'")


def __dir__() -> list[str]:
    return sorted({*_PUBLIC, *_SUBMODULES, *_DEFERRED, "__version__"})


_PUBLIC = {name for name in globals() if name[0] != "_"} - {"core", "functions", "runtime"}
# A star import leaves these built-in names of Python's as they are.
__all__ = sorted({*_PUBLIC, *_DEFERRED, "nn", "optim"} - {"bool", "compile", "eval", "float", "int", "range"})
