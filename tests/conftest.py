import gc
import warnings
from collections import Counter

import pytest

import facade
from facade.runtime import forecasts, pending, tiers
from tests import devices


def pytest_configure():
    try:
        devices.choose()
    except RuntimeError as error:
        raise pytest.UsageError(f"cannot test on {devices.DEVICE}: {error}") from None


@pytest.hookimpl(tryfirst=True)  # Before `-m` chooses among them.
def pytest_collection_modifyitems(items):
    cases = Counter()
    for item in items:
        if sampled := item.get_closest_marker("sampled"):
            if cases[item.function] % sampled.kwargs["every"]:
                item.add_marker(pytest.mark.sweep)
            cases[item.function] += 1
        if devices.DEVICE != "cpu" and devices.is_about_the_cpu(item.nodeid):
            item.add_marker(pytest.mark.skip(reason="it is about the CPU"))


def pytest_collection_finish():
    gc.freeze()  # Every full collection would go through all of PyTorch's operator database.


@pytest.fixture(autouse=True)
def seeded_and_settled():
    """Each test starts from one seed, and runs the work that it left pending, so that no error reaches the next."""
    facade.manual_seed(0)
    forecasts.expect_a_new_model()
    pending.current.recorder.sender = None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", facade.RecompileWarning)
        yield
        with tiers.forced("host"):
            facade.sync()


@pytest.fixture(params=["host", "xla", "fused"])
def tier(request):
    """Runs a test once in each tier."""
    with tiers.forced(request.param):
        yield request.param


@pytest.fixture
def programs_on_disk(tmp_path_factory, monkeypatch):
    """Saves time in tests that compile the same programs over again. A program that is loaded still counts as compiled.

    The cache's key cannot see a patch to the CPU's rewrites, so tests that make one must do without it.
    """
    monkeypatch.setenv("FACADE_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "programs"))
