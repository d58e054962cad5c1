import pytest

from facade.runtime.host_linalg import XLA_HAS_ITS_OWN_LAPACK
from tests.counting import compiles
from tests.devices import DEVICE
from tests.parity import first_sight


@pytest.mark.sweep
@pytest.mark.skipif(DEVICE != "cpu" or XLA_HAS_ITS_OWN_LAPACK, reason="some small work is left to XLA")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dtype", ["main", "bfloat16", "int64"])
def test_no_small_operation_compiles_at_first_sight(dtype):
    assert [name for name in first_sight.NAMES if any(map(compiles, first_sight.actions(name, 3, dtype)))] == []
