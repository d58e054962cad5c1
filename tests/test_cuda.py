"""`cuda`, `accelerator`, `backends` and `version`: on a machine without a GPU, and with stand-ins for JAX's GPUs."""

import pytest

import facade
from facade import accelerator, backends, cuda, version
from facade.accelerator import _selection, memory
from facade.backends import _execution
from facade.runtime import devices

without_a_gpu = pytest.mark.skipif(accelerator.is_available(), reason="this machine has an accelerator")


class StandInGpu:
    device_kind, compute_capability, core_count = "Stand-in", "7.5", 40

    class client:
        platform_version = "PJRT C API\ncuda 12080"

    def __init__(self):
        self.stats = dict(bytes_in_use=10, peak_bytes_in_use=50, pool_bytes=64, peak_pool_bytes=64, bytes_limit=100)

    def memory_stats(self):
        return self.stats


@pytest.fixture
def gpus(monkeypatch):
    found, real = [StandInGpu(), StandInGpu()], devices.jax_devices
    cached = [function for function in vars(devices).values() if hasattr(function, "cache_clear")]
    cached.remove(real)
    with monkeypatch.context() as patch:
        patch.setattr(devices, "jax_devices", lambda kind: {"cuda": found, "cpu": real("cpu")}.get(kind, []))
        patch.setattr(devices, "_default", None)
        patch.setattr(_selection, "_chosen", 0)
        patch.setattr(memory, "_resets", {})
        patch.delenv("XLA_FLAGS", raising=False)
        for function in cached:
            function.cache_clear()
        yield found
    for function in cached:
        function.cache_clear()


@without_a_gpu
def test_without_a_gpu_every_question_says_so():
    assert not (cuda.is_available() or cuda.is_bf16_supported() or backends.cudnn.is_available())
    assert not (backends.mps.is_available() or backends.cuda.is_built())
    assert cuda.device_count() == accelerator.device_count() == cuda.max_memory_allocated() == 0
    assert accelerator.current_accelerator() is version.cuda is backends.cudnn.version() is None
    assert not isinstance(facade.ones(1), cuda.FloatTensor)


@without_a_gpu
@pytest.mark.parametrize(
    "use",
    [
        cuda.synchronize,
        cuda.current_device,
        cuda.get_device_name,
        cuda.Event,
        lambda: cuda.set_device(0),
        lambda: cuda.FloatTensor(1),
        lambda: accelerator.set_device_index(0),
    ],
)
def test_without_a_gpu_using_one_is_an_error(use):
    with pytest.raises(RuntimeError, match="there is no"):
        use()


@without_a_gpu
def test_without_a_gpu_seeding_one_leaves_the_cpus_numbers_alone():
    cuda.manual_seed_all(7)
    with cuda.device(-1):
        assert (facade.initial_seed(), cuda.get_rng_state_all()) == (0, [])


def test_a_gpu_is_described_and_seeded(gpus):
    assert (cuda.device_count(), accelerator.current_accelerator()) == (2, facade.device("cuda"))
    assert cuda.get_device_properties("cuda:1") == ("Stand-in", 7, 5, 100, 40)
    assert (cuda.is_bf16_supported(), cuda.is_bf16_supported(including_emulation=False)) == (True, False)
    assert version._cuda_version() == "12.8"
    cuda.manual_seed(7)
    assert facade.initial_seed() == 7


def test_the_current_gpu_is_where_new_tensors_go(gpus):
    with cuda.device("cuda:1"):
        assert (cuda.current_device(), facade.get_default_device()) == (1, facade.device("cuda:1"))
    assert accelerator.current_device_index() == 0
    with pytest.raises(RuntimeError, match="cuda:2"):
        cuda.set_device(2)
    with pytest.raises(ValueError, match="expected a cuda device"):
        cuda.set_device("cpu")


def test_a_reset_peak_is_the_highest_reading_until_xlas_own_is_passed(gpus):
    assert (cuda.memory_allocated(), cuda.memory_reserved(), cuda.mem_get_info()) == (10, 64, (90, 100))
    cuda.reset_peak_memory_stats()
    peaks = []
    for now, peak in [(20, 50), (5, 50), (5, 70)]:
        gpus[0].stats.update(bytes_in_use=now, peak_bytes_in_use=peak)
        peaks.append(cuda.max_memory_allocated())
    assert (peaks, cuda.max_memory_allocated(1)) == ([20, 20, 70], 50)


def test_events_give_the_milliseconds_between_their_records(gpus, monkeypatch):
    start, end = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True)
    with pytest.raises(ValueError, match="recorded"):
        start.elapsed_time(end)
    for event, now in ((start, 1.0), (end, 1.5)):
        with monkeypatch.context() as patch:
            patch.setattr("time.perf_counter", lambda now=now: now)
            event.record()
    assert start.elapsed_time(end) == 500


def test_determinism_on_a_gpu_needs_xlas_flag(gpus, monkeypatch):
    with pytest.raises(RuntimeError, match="XLA_FLAGS"):
        _execution.use_deterministic_algorithms(True)
    with pytest.warns(UserWarning, match="XLA_FLAGS"), backends.cudnn.flags(deterministic=True):
        assert backends.cudnn.deterministic
    assert not backends.cudnn.deterministic
    monkeypatch.setenv("XLA_FLAGS", "--xla_gpu_deterministic_ops=true")
    for mode in (True, False):
        _execution.use_deterministic_algorithms(mode)
        assert _execution.are_deterministic_algorithms_enabled() is mode


def test_allow_tf32_is_the_matmul_precision():
    for allowed, precision in ((True, "high"), (False, "highest")):
        backends.cuda.matmul.allow_tf32 = allowed
        assert (facade.get_float32_matmul_precision(), backends.cuda.matmul.allow_tf32) == (precision, allowed)
