import warnings

import pytest

import facade
from facade.runtime import tiers


@pytest.fixture(autouse=True)
def seeded_and_settled():
    """Each test starts from one seed, and runs the work that it left pending, so that no error reaches the next."""
    facade.manual_seed(0)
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
