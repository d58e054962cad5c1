import gc
import warnings

import pytest

import facade
from facade.runtime import forecasts, pending, tiers
from tests import devices


def pytest_configure():
    try:
        devices.choose()
    except RuntimeError as error:
        raise pytest.UsageError(f"cannot test on {devices.DEVICE}: {error}") from None


def pytest_collection_modifyitems(items):
    for item in items:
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
