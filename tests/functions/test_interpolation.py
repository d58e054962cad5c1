import numpy as np
import pytest

from tests.functions.functional_oracle import INF, agree_with_gradients, both_refuse
from tests.oracle import agree, sample

MODES = [
    {"mode": "nearest"},
    {"mode": "nearest-exact"},
    {"mode": "area"},
    {"mode": "bilinear"},
    {"mode": "bilinear", "align_corners": True},
    {"mode": "bilinear", "antialias": True},
    {"mode": "bicubic"},
    {"mode": "bicubic", "antialias": True},
    {"mode": "lanczos", "antialias": True},
]


@pytest.mark.parametrize("options", MODES, ids=str)
@pytest.mark.parametrize("target", [{"size": (3, 14)}, {"scale_factor": (1.7, 0.45)}], ids=str)
def test_values_and_gradients(target, options):
    agree_with_gradients(lambda F, x: F.interpolate(x, **target, **options), (1, 2, 5, 7))


@pytest.mark.parametrize("options", [MODES[0], MODES[3], MODES[7]], ids=str)
def test_bytes_are_resized_exactly(options):
    image = np.random.default_rng(0).integers(0, 256, (1, 3, 9, 7), np.uint8)
    agree(lambda lib: lib.nn.functional.interpolate(lib.tensor(image), (4, 11), **options))


@pytest.mark.parametrize("shape, factor", [((5, 3), (1.1, 2.2)), ((70, 70), 1.01), ((5,), 1.1)])
def test_nearest_with_a_factor_that_rounds_to_the_same_or_double_size(shape, factor):
    agree(lambda lib: lib.nn.functional.interpolate(sample(lib, 1, 1, *shape), scale_factor=factor))


def test_an_infinity_stays_local():
    signal = [[[1, 2, 3, INF, 5, 6, 7, 8.0]]]
    agree(lambda lib: lib.nn.functional.interpolate(lib.tensor(signal), scale_factor=2, mode="linear"))


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("padding_mode, align_corners", [("zeros", False), ("border", True), ("reflection", False)])
def test_sampling_through_an_affine_grid(mode, padding_mode, align_corners):
    def call(F, images, theta):
        return F.grid_sample(
            images, F.affine_grid(theta, (2, 3, 3, 4), align_corners), mode, padding_mode, align_corners
        )

    agree_with_gradients(call, (2, 3, 4, 5), (2, 2, 3), atol=1e-4)


@pytest.mark.parametrize(
    "call",
    [
        lambda F, lib: F.interpolate(lib.ones(1, 1, 3)),
        lambda F, lib: F.interpolate(lib.ones(1, 1, 3), 2, mode="bilinear"),
        lambda F, lib: F.interpolate(lib.ones(1, 1, 3), 2, align_corners=True),
        lambda F, lib: F.interpolate(lib.ones(1, 1, 3), (2, 2)),
        lambda F, lib: F.interpolate(lib.ones(1, 1, 3), scale_factor=0.1),
        lambda F, lib: F.grid_sample(lib.ones(1, 1, 3, 3), lib.ones(1, 2, 2, 3), align_corners=False),
        lambda F, lib: F.affine_grid(lib.ones(1, 3, 3), (1, 1, 2, 2), False),
    ],
)
def test_bad_arguments_raise(call):
    both_refuse(call)
