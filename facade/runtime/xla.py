"""The settings under which kernels are traced and compiled. None of them outlives its `with` block."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import jax
import numpy as np

from facade.runtime import allocator, devices, disk_cache, gpu, inline, mappings
from facade.runtime.counters import totals
from facade.runtime.cpu.lapack import without_hangs
from facade.runtime.cpu.tuning import tuned
from facade.runtime.disk_cache import Key, Lowering
from facade.runtime.faults import around_faults
from facade.runtime.fingerprints import fingerprint
from facade.runtime.frames import roomy
from facade.runtime.memory import Needs, needs_of, require_room
from facade.runtime.meshes import MeshProgram
from facade.runtime.rewrites import everywhere

# YNNPACK gets only matrix products: its reductions drop NaN from 4,096 elements up, and its convolutions are slow.
_YNNPACK = {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"}
# LLVM's higher levels take longer to compile, and few of XLA's loops run faster for them. Left alone, it would use only
# half of an AVX-512 register.
_LLVM = {"xla_backend_optimization_level": 1, "xla_cpu_prefer_vector_width": 512}
# Before JAX 0.12, XLA's arc tangent takes a 512-bit vector in another way than its callers pass it, and so gives
# garbage or crashes. A program that may come to call it, as a complex logarithm does, keeps to 256 bits.
_HAS_A_NARROW_ARC_TANGENT = jax.__version_info__ < (0, 12, 0)
_MAY_CALL_IT = re.compile(r"hlo\.(atan|asin|acos)|complex<")

# PyTorch's names for the precision of float32 products, and JAX's.
MATMUL_PRECISIONS = {"highest": "highest", "high": "high", "medium": "default"}
matmul_precision = "highest"
cudnn_precision = "high"
"""On a GPU, convolutions and recurrent layers have this one instead."""


@contextmanager
def tracing() -> Iterator[None]:
    """Give kernels 64-bit types and our own precision for products, whatever JAX is set to."""
    with (
        jax.enable_x64(True),
        jax.default_matmul_precision(MATMUL_PRECISIONS[matmul_precision]),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
    ):
        yield


@contextmanager
def jax_setting(name: str, value: Any) -> Iterator[None]:
    """Change a setting for which JAX has no context manager. It holds for all threads."""
    previous = jax.config.values[name]
    jax.config.update(name, value)
    try:
        yield
    finally:
        jax.config.update(name, previous)


@cache
def _compiler_options(platform: str) -> dict[str, Any]:
    # With excess precision, XLA skips the rounding of half-precision results inside a fusion.
    options: dict[str, Any] = {"xla_allow_excess_precision": False}
    if platform == "cpu":
        # The default schedule keeps up to a third more memory. `tuned` brings it back where that is little.
        options |= _YNNPACK | {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"}
        options |= {name: value for name, value in _LLVM.items() if name not in os.environ.get("XLA_FLAGS", "")}
    return options


def compile_for(
    place: devices.device | None,
    function: Callable[..., Any],
    arguments: Sequence[jax.ShapeDtypeStruct],
    donate: Sequence[int] = (),
    overwrites: Mapping[int, int] | None = None,
    autotune: bool = False,
    calls_python: bool = False,
) -> Callable[..., Any]:
    """Compile `function`, which gives a list of arrays, ahead of time. Call the result with 64-bit types enabled.

    `overwrites` maps the position of an output to that of the input that it replaces.
    `autotune` lets a GPU's compiler time rival kernels. `calls_python` says that it has a callback.
    """
    devices.require_xla()
    target = devices.to_jax(place)
    if devices.is_gpu(place):
        function = gpu.exact(function)
    if isinstance(place, devices.Mesh):
        if target.platform == "cpu":
            function = everywhere(_safely, function)
        build = partial(_build_for_mesh, target, autotune)
        return MeshProgram(place, function, arguments, donate, overwrites or {}, build)
    lower = partial(_lowering, target, function, arguments, donate, autotune)
    early_key = partial(_early_key, target, function, arguments, donate)
    executable, needs = _build(target, lambda: disk_cache.compiled(lower, target, early_key))
    if target.platform == "cpu":
        executable = allocator.fitted(executable, needs, target)
        if calls_python:  # On XLA's only thread, a callback would wait for ever for that thread to copy its operands.
            executable = partial(inline.run, executable, target)
    if devices.has_one_device():
        return executable

    def move_then_run(*buffers: Any) -> Any:
        return executable(*(b if is_on(b, target) else jax.device_put(b, target, may_alias=False) for b in buffers))

    return move_then_run


def _safely(equation: Any) -> Callable[..., Any] | None:
    """What every program for the CPU needs, whether or not it is tuned."""
    return without_hangs(equation) or around_faults(equation)


def _lowering(
    target: Any, function: Callable[..., Any], arguments: Sequence[Any], donate: Sequence[int], autotune: bool
) -> Lowering:
    options: dict[str, Any] = {}
    if target.platform == "cpu":
        function, options = tuned(function, arguments)
        function = everywhere(_safely, function)
    own: Any = jax.sharding.make_single_device_sharding(target)
    places, results = tuple(argument.sharding or own for argument in arguments), own
    if arguments and arguments[-1].sharding:  # A GPU's mailbox, which is in the host's memory, comes and goes last.
        results = [*(own for _ in jax.eval_shape(function, *arguments)[1:]), places[-1]]
    jitted = jax.jit(function, in_shardings=places, out_shardings=results, donate_argnums=donate, keep_unused=True)
    return _with_options(jitted.lower(*arguments), target.platform, options, autotune)


def _with_options(lowered: jax.stages.Lowered, platform: str, own: dict[str, Any], autotune: bool) -> Lowering:
    lowering = Lowering(lowered, _compiler_options(platform) | own)
    if platform == "cpu" and _HAS_A_NARROW_ARC_TANGENT and _MAY_CALL_IT.search(lowering.text):
        lowering.options["xla_cpu_prefer_vector_width"] = 256
    if platform == "gpu":
        lowering.options |= gpu.options(lowering.text, autotune)
    return lowering


def _early_key(
    target: Any, function: Callable[..., Any], arguments: Sequence[Any], donate: Sequence[int]
) -> Key | None:
    if target.platform != "cpu":
        return None
    traced = jax.jit(function).trace(*arguments)  # JAX keeps the trace, so lowering does not repeat it.
    if (found := fingerprint(traced.jaxpr)) is None:
        return None
    trees = map(jax.tree.structure, ((tuple(arguments), {}), traced.out_info))
    return Key(f"{_compiler_options('cpu')}{donate}{found}", *trees)


def _build_for_mesh(target: Any, autotune: bool, jitted: Any, arguments: Sequence[Any]) -> Any:
    return _build(target, lambda: _with_options(jitted.lower(*arguments), target.platform, {}, autotune).compile())[0]


@roomy
def _build(target: Any, compile_: Callable[[], Any]) -> tuple[Any, Needs]:
    if target.platform == "cpu":
        mappings.make_room()
    with tracing():
        executable = compile_()
    totals.compiles += 1
    needs = needs_of(executable)
    require_room(needs, target)
    return executable, needs


def uploaded(array: Any, place: devices.device | None, sharding: Any = None) -> jax.Array:
    """A NumPy array on a device. It is a real array, even if the user's `jax.jit` is tracing."""
    with jax.enable_x64(True), jax.ensure_compile_time_eval():
        result: jax.Array = jax.device_put(array, sharding or devices.to_jax(place))
    return result


def moved_in(array: Any, place: devices.device | None) -> jax.Array:
    """`uploaded`, in memory that a CPU program can overwrite. JAX only borrows an array that happens to be aligned."""
    result = uploaded(array, place)
    owned: jax.Array = copied(result) if result.unsafe_buffer_pointer() == array.ctypes.data else result
    return owned.block_until_ready()


def copied(buffer: Any) -> Any:
    """An equal buffer on the same devices, which a program may use up. A NumPy one never is, and so serves as it is."""
    if _is_numpy(buffer):
        return buffer
    with jax.enable_x64(True), jax.ensure_compile_time_eval():
        return jax.device_put(buffer, buffer.sharding, may_alias=False)


def _is_numpy(buffer: Any) -> bool:
    return isinstance(buffer, (np.ndarray, np.generic))


def is_on(buffer: Any, target: Any) -> bool:
    """Whether a program for the JAX device `target` accepts `buffer` as it is."""
    return _is_numpy(buffer) or buffer.device == target
