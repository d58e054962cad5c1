"""The device that the tests run on, which `make test DEVICE=cuda` passes as `FACADE_TEST_DEVICE`.

`stand-in` presents two virtual CPU devices as GPUs, so that the accelerator's paths run without one.
"""

import os
import subprocess
import sys
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import jax

import facade
from facade.runtime import devices

DEVICE = os.environ.get("FACADE_TEST_DEVICE") or "cpu"

# These rely on the CPU's compiler, on NumPy running large work, on `autocast("cpu")`, or on how a CPU tensor prints.
ABOUT_THE_CPU = """
    amp/test_autocast.py::*
    core/test_printing.py::*
    core/test_tensor.py::test_repr_*
    functions/test_legacy.py::test_each_type_makes_recognises_and_names_its_tensors
    functions/test_legacy.py::test_type_converts_by_dtype_class_or_name
    functions/test_selection.py::test_a_large_median_does_not_compile
    jit/test_short_steps.py::*
    modules/test_module.py::test_dicts_and_parameter_containers
    modules/test_rnn.py::test_packed_data_is_the_same_whenever_it_is_first_asked_for
    runner/test_runner.py::test_spawned_workers_get_facade_too
    runtime/test_batches.py::*
    runtime/test_code_size.py::*
    runtime/test_cpu.py::*
    runtime/test_direct.py::*
    runtime/test_disk_cache.py::test_a_change_to_the_source_or_to_a_setting_of_jax_misses
    runtime/test_disk_cache.py::test_a_second_run_neither_tunes_nor_lowers_a_training_step
    runtime/test_elementary.py::*
    runtime/test_forecasts.py::test_a_large_sort_stays_on_numpy
    runtime/test_forecasts.py::test_a_larger_operation_runs_on_numpy_*
    runtime/test_forecasts.py::test_a_layer_at_a_new_length_compiles_nothing_*
    runtime/test_forecasts.py::test_a_loop_whose_programs_do_not_fit_stops_compiling
    runtime/test_forecasts.py::test_a_product_with_a_huge_matrix_*
    runtime/test_host.py::*
    runtime/test_host_graphs.py::test_samples_that_are_stacked_into_batches_compile_nothing
    runtime/test_mappings.py::*
    runtime/test_metrics.py::*
    runtime/test_tables.py::test_a_loan_*
    runtime/test_tables.py::test_programs_and_numpy_take_turns_on_one_array
""".split()


def choose():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Several processes share the GPU.
    facade.backends.cudnn.allow_tf32 = False  # The oracle runs on the CPU, in full precision.
    if DEVICE.startswith("cpu") or DEVICE == "stand-in":
        os.environ["JAX_PLATFORMS"] = "cpu"
        jax.config.update("jax_platforms", "cpu")
    if DEVICE == "stand-in":
        jax.config.update("jax_num_cpu_devices", 3)
        found = {"cpu": jax.devices()[:1], "cuda": jax.devices()[1:]}
        jax.config.update("jax_default_device", found["cuda"][0])
        devices.jax_devices = cache(lambda kind: found.get(kind, []))
    elif devices.present(DEVICE) != devices.best_device():
        devices.set_default_device(DEVICE)


def is_about_the_cpu(test):
    return any(fnmatchcase(test.partition("[")[0], f"tests/{pattern}") for pattern in ABOUT_THE_CPU)


def run_tests_apart(path, device, **environment):
    """Run a file of tests in a new process, because JAX fixes its devices when it starts."""
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", str(path)]
    environment = os.environ | environment | {"FACADE_TEST_DEVICE": device}
    done = subprocess.run(command, cwd=Path(__file__).parent.parent, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
