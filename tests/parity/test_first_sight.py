import pytest

from facade.runtime.host_linalg import XLA_HAS_ITS_OWN_LAPACK
from tests.counting import compiles
from tests.devices import DEVICE
from tests.parity import first_sight

SHOWING_A_CHOICE = {
    *"geqrf lu pca_lowrank qr svd svd_lowrank".split(),
    *(f"linalg.{name}" for name in "eig eigh eigvals lu lu_factor lu_factor_ex qr svd".split()),
}


@pytest.mark.sweep
@pytest.mark.skipif(DEVICE != "cpu", reason="some small work is left to XLA")
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dtype", ["main", "bfloat16", "int64"])
def test_no_small_operation_compiles_at_first_sight(dtype):
    compiling = {name for name in first_sight.NAMES if any(map(compiles, first_sight.actions(name, 3, dtype)))}
    assert compiling <= (SHOWING_A_CHOICE if XLA_HAS_ITS_OWN_LAPACK else set())
