import math

import pytest

import facade
import facade.nn.functional as F
from tests.functions.functional_oracle import INF, agree_with_gradients, both_refuse, labels
from tests.oracle import agree, sample


def test_an_ignored_label_is_not_a_class_counted_from_the_end(tier):
    loss = F.cross_entropy(facade.zeros(2, 200), facade.tensor([-100, 3]))
    assert loss.item() == pytest.approx(math.log(200))


@pytest.mark.parametrize("label", [-1, 3, 2**32 + 1])
def test_a_label_out_of_range_raises(label):
    both_refuse(lambda F, lib: F.cross_entropy(lib.zeros(1, 3), lib.tensor([label])))


def test_another_class_may_have_a_logit_of_minus_infinity():
    agree_with_gradients(lambda F, x: F.cross_entropy(x, labels(x, [0])), [[1.0, -INF, 2.0]])


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
def test_cross_entropy_with_weights_smoothing_and_ignored_labels(reduction):
    def call(F, x):
        target, weight = labels(x, [[0, 1], [2, 1], [1, 2]]), x.new_tensor([1, 2, 0.5])
        return F.cross_entropy(x, target, weight, ignore_index=2, reduction=reduction, label_smoothing=0.2)

    agree_with_gradients(call, (3, 3, 2))


def test_cross_entropy_is_differentiable_in_soft_targets():
    agree_with_gradients(lambda F, x, y: F.cross_entropy(x, y.softmax(1), label_smoothing=0.1), (2, 3), (2, 3))


def test_ignoring_every_label_gives_nan_and_no_gradient():
    agree_with_gradients(lambda F, x: F.cross_entropy(x, labels(x, [-100, -100])), (2, 3))


@pytest.mark.parametrize(
    "call, inputs",
    [
        (lambda F, x, y: F.binary_cross_entropy_with_logits(x, y), ([0.0, 90.0, -90.0], [1.0, 0.0, 1.0])),
        (lambda F, x: F.binary_cross_entropy(x, x.new_tensor([1, 0, 0, 1])), ([0.0, 1.0, 0.0, 1.0],)),
        (lambda F, x, y: F.l1_loss(x, y), ([1.0, 2.0], [1.0, 3.0])),
        (lambda F, x, y: F.smooth_l1_loss(x, y, beta=0), ([1.0, 2.0], [1.0, 3.0])),
        (lambda F, x, y: F.huber_loss(x, y, delta=2), ([1.0, 2.0, 1e30], [1.0, 4.0, 0.0])),
        (lambda F, x: F.margin_ranking_loss(x, x.detach(), x.new_ones(1)), ([1.0],)),
        (lambda F, x: F.kl_div(x, x.new_tensor([0, 1]), reduction="sum"), ([-1.0, -2.0],)),
        (lambda F, x, v: F.gaussian_nll_loss(x, x.detach() + 0.1, v, eps=0.01), ([1.0, 2.0], [0.0, 1.0])),
        (lambda F, x, y: F.triplet_margin_loss(x, x, y, margin=9.0, eps=0), ((2, 3), (2, 3))),
    ],
)
def test_gradients_at_kinks_and_limits(call, inputs):
    agree_with_gradients(call, *inputs)


@pytest.mark.parametrize("name", ["mse_loss", "l1_loss", "huber_loss"])
def test_regression_losses_take_weights(name):
    agree_with_gradients(lambda F, x, y, w: getattr(F, name)(x, y, weight=w.abs()), (4,), (4,), (4,))


@pytest.mark.filterwarnings("ignore:size_average")
@pytest.mark.parametrize("flags", [{"size_average": False}, {"reduce": False}, {"size_average": 0, "reduce": 1}])
def test_the_old_flags_override_the_reduction(flags):
    agree(lambda lib: lib.nn.functional.mse_loss(sample(lib, 3), lib.ones(3), **flags))


def test_broadcasting_a_target_warns():
    with pytest.warns(UserWarning, match="broadcast"):
        F.mse_loss(facade.ones(3, 1), facade.ones(3))


def test_mixed_dtypes_give_the_dtype_that_pytorch_does():
    def program(lib):
        F, x, y = lib.nn.functional, sample(lib, 2, 3), sample(lib, 2, 3).sigmoid().double()
        return F.mse_loss(x, y), F.cross_entropy(x, y), F.binary_cross_entropy_with_logits(x.double(), y.float())

    agree(program)


@pytest.mark.parametrize(
    "targets, lengths, options",
    [
        ([[1, 1, 2], [2, 9, 9], [1, 2, 1]], [3, 1, 0], {}),
        ([1, 1, 1, 1, 2, 1], [4, 1, 1], {"zero_infinity": True}),
        ([0, 0, 1, 1, 0, 1], [2, 3, 1], {"blank": 2, "reduction": "none"}),
    ],
)
def test_ctc_loss_with_repeats_padding_and_impossible_targets(targets, lengths, options):
    agree_with_gradients(lambda F, x: F.ctc_loss(x, labels(x, targets), [6, 4, 3], lengths, **options), (6, 3, 3))


@pytest.mark.parametrize(
    "call",
    [
        lambda F, lib: F.mse_loss(lib.ones(2), lib.ones(2), reduction="most"),
        lambda F, lib: F.cross_entropy(lib.ones(2, 3), lib.tensor([0, 1, 2])),
        lambda F, lib: F.cross_entropy(lib.ones(2, 3), lib.ones(2)),
        lambda F, lib: F.binary_cross_entropy(lib.tensor([1.5]), lib.ones(1)),
        lambda F, lib: F.binary_cross_entropy_with_logits(lib.ones(2, 1), lib.ones(2)),
        lambda F, lib: F.binary_cross_entropy_with_logits(lib.ones(2), lib.tensor([0, 1])),
        lambda F, lib: F.gaussian_nll_loss(lib.ones(2), lib.ones(2), -lib.ones(2)),
        lambda F, lib: F.multi_margin_loss(lib.ones(1, 2), lib.tensor([2])),
    ],
)
def test_bad_arguments_raise(call):
    both_refuse(call)


@pytest.mark.parametrize("boost", [None, 3.0])
@pytest.mark.parametrize("label", [0.0, 1e-6])
def test_a_confident_negatives_gradient_keeps_its_digits(label, boost):
    def program(lib):
        logits = lib.tensor([-12.0, -16.0, -20.0, -50.0], requires_grad=True)
        options = {"pos_weight": boost and lib.tensor(boost), "reduction": "sum"}
        lib.nn.functional.binary_cross_entropy_with_logits(logits, lib.full((4,), label), **options).backward()
        return logits.grad

    agree(program, atol=0)
