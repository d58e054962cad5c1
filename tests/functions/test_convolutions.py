import pytest

import facade
import facade.nn.functional as F
from tests.functions.functional_oracle import agree_with_gradients, both_refuse


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    "name, shapes, options",
    [
        ("conv1d", [(4, 7), (6, 2, 4), (6,)], {"padding": "same", "dilation": 3, "groups": 2}),
        ("conv2d", [(2, 3, 5, 6), (6, 1, 3, 2), (6,)], {"stride": [2, 1], "padding": 1, "groups": 3}),
        (
            "conv_transpose2d",
            [(1, 4, 3, 4), (4, 3, 2, 3), (6,)],
            {"stride": 3, "padding": 2, "output_padding": (2, 1), "groups": 2, "dilation": (2, 1)},
        ),
        ("conv_tbc", [(5, 2, 3), (2, 3, 4), (4,)], {"pad": 1}),
    ],
)
def test_values_and_gradients(name, shapes, options):
    agree_with_gradients(lambda F, *tensors: getattr(F, name)(*tensors, **options), *shapes)


def test_half_precision_is_rounded_once_after_the_bias():
    agree_with_gradients(lambda F, *tensors: F.conv1d(*tensors), [[256, 1]], [[[1, 1]]], [-256], dtype="bfloat16")


def test_the_node_shows_its_arguments_as_tuples():
    node = F.conv2d(facade.ones(1, 1, 4, 4, requires_grad=True), facade.ones(1, 1, 2, 2), stride=2, padding=1).grad_fn
    assert (node.name(), node.stride, node.padding, node.dilation) == ("ConvolutionBackward0", (2, 2), (1, 1), (1, 1))


def test_fold_adds_up_the_overlaps_that_unfold_made():
    options = {"kernel_size": (2, 3), "dilation": (2, 1), "padding": 1, "stride": (1, 2)}
    agree_with_gradients(lambda F, x: F.fold(F.unfold(x, **options), (4, 5), **options), (2, 2, 4, 5))


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
@pytest.mark.parametrize("amounts", [(2, 1, 0, 3), (-2, 2, 1, -1)])
def test_padding_can_add_and_crop_at_once(mode, amounts):
    agree_with_gradients(lambda F, x: F.pad(x, amounts, mode), (2, 4, 5))


@pytest.mark.parametrize(
    "call",
    [
        lambda F, lib: F.conv1d(lib.ones(1, 1, 2), lib.ones(1, 1, 3)),
        lambda F, lib: F.conv1d(lib.ones(1, 2, 4), lib.ones(1, 1, 3)),
        lambda F, lib: F.conv1d(lib.ones(1, 1, 4).double(), lib.ones(1, 1, 3)),
        lambda F, lib: F.conv1d(lib.ones(1, 1, 4), lib.ones(1, 1, 3), stride=1.5),
        lambda F, lib: F.conv_transpose1d(lib.ones(1, 1, 4), lib.ones(1, 1, 3), stride=2, output_padding=2),
        lambda F, lib: F.conv_transpose1d(lib.ones(1, 1, 1), lib.ones(1, 1, 3), padding=3),
        lambda F, lib: F.fold(lib.ones(4, 5), 3, 2),
        lambda F, lib: F.pixel_shuffle(lib.ones(3, 2, 2), 2),
        lambda F, lib: F.pad(lib.ones(1, 3), (3, 0), "reflect"),
        lambda F, lib: F.pad(lib.ones(3), (-4, 2)),
    ],
)
def test_bad_arguments_raise(call):
    both_refuse(call)
