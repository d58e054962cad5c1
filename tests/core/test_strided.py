import numpy as np
import pytest

import facade
from facade.core.strided import host_array
from tests.serialization.helpers import cross


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[1:, ::2].mT,
        lambda x: x[facade.tensor(1) + 1][1:],
        lambda x: x[-2, facade.tensor(1) - 2],
        lambda x: x[0, :1].expand(2, 3, 4),
        lambda x: x.diagonal(1, 0, 2),
        lambda x: x.unfold(2, 2, 1).unsqueeze(1),
        lambda x: x.as_strided((2, 2), (5, 1), 3)[1],
        lambda x: x.view(facade.int32)[1],
        lambda x: x.view(facade.int16)[..., 2:6].view(facade.float32),
        lambda x: facade.view_as_complex(x[..., 2:]).imag,
        lambda x: facade.view_as_real(facade.view_as_complex(x[..., 2:])[1]),
        lambda x: (x * 1j).conj()[1],
        lambda x: (x * 1j).mH,
    ],
)
def test_a_view_has_its_contents_when_read_by_strides_or_saved(view):
    x = facade.from_numpy(np.arange(48, dtype=np.float32).reshape(4, 3, 4))
    expected = view(x).clone().tolist()
    assert host_array(view(x)).tolist() == expected
    assert cross(view(x), facade, facade).tolist() == expected
