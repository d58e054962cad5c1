"""XLA crashes if a process runs out of memory mappings, so programs must be let go of before that."""

import sys

import numpy as np
import pytest

import facade
from facade.runtime import mappings, tiers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the limit is Linux's")


def mapped():
    return mappings._MAPPINGS.read_bytes().count(b"\n")


@pytest.mark.parametrize("tier", ["fused", "xla"])
@pytest.mark.sampled(every=2)
def test_programs_are_let_go_of_when_mappings_run_short(tier, monkeypatch, tmp_path):
    def work(size):
        x = np.arange(4.0 * size).reshape(size, 4)
        np.testing.assert_allclose(facade.tensor(x).var(0).numpy(), x.var(0, ddof=1))

    with tiers.forced(tier):
        work(700)
        before = mapped()
        work(701)
        each = mapped() - before
        most = mapped() + 4 * each
        (tmp_path / "limit").write_text(f"{int(most / mappings._SHARE)}\n")
        monkeypatch.setattr(mappings, "_LIMIT", tmp_path / "limit")
        for size in [*range(702, 720), 700]:
            work(size)
    assert each > 0 and mapped() <= most + 4 * each
