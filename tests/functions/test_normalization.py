import pytest

from tests.functions.functional_oracle import agree_with_gradients, both_refuse
from tests.oracle import agree, sample


@pytest.mark.parametrize("name", ["batch_norm", "instance_norm"])
def test_training_updates_the_running_statistics_that_evaluation_uses(name):
    def program(lib):
        norm, mean, variance = getattr(lib.nn.functional, name), lib.zeros(3), lib.ones(3)
        trained = [norm(sample(lib, 2, 3, 4, seed=n) + n, mean, variance, None, None, True, 0.3) for n in range(2)]
        return trained, mean, variance, norm(sample(lib, 2, 3, 4), mean, variance, None, None, False)

    agree(program, atol=1e-5)


@pytest.mark.parametrize(
    "call",
    [
        lambda F, x, w, b: F.layer_norm(x, [4], w, b),
        lambda F, x, w, b: F.rms_norm(x, [4], w) + b,
        lambda F, x, w, b: F.group_norm(x, 2, w, b),
        lambda F, x, w, b: F.batch_norm(x, None, None, w, b, training=True),
        lambda F, x, w, b: F.local_response_norm(x * w + b, 2, alpha=0.5),
    ],
)
def test_values_and_gradients(call):
    agree_with_gradients(call, (3, 4, 4), (4,), (4,))


def test_half_precision_does_not_overflow_and_may_meet_float32_weights():
    agree(lambda lib: lib.nn.functional.layer_norm(lib.tensor([300, -300], dtype=lib.float16), [2], lib.ones(2)))


def test_a_large_mean_does_not_swamp_the_variance():
    agree(lambda lib: lib.nn.functional.layer_norm(lib.tensor([1e4 - 1, 1e4 + 1]), [2]))


@pytest.mark.parametrize(
    "call",
    [
        lambda F, x: F.normalize(x),
        lambda F, x: F.cosine_similarity(x, x.detach() + 1),
        lambda F, x: F.pairwise_distance(x, x.detach() * 2, eps=0),
    ],
)
def test_the_gradient_at_a_zero_vector_is_finite(call):
    agree_with_gradients(call, [[0.0, 0.0], [3.0, 4.0]])


@pytest.mark.parametrize(
    "call",
    [
        lambda F, lib: F.batch_norm(lib.ones(1, 3), None, None, training=True),
        lambda F, lib: F.batch_norm(lib.ones(2, 3), None, None),
        lambda F, lib: F.batch_norm(lib.ones(2, 3), lib.ones(2), lib.ones(2)),
        lambda F, lib: F.instance_norm(lib.ones(2, 3, 1)),
        lambda F, lib: F.group_norm(lib.ones(2, 3, 2), 2),
        lambda F, lib: F.layer_norm(lib.ones(2, 3), [2]),
    ],
)
def test_bad_arguments_raise(call):
    both_refuse(call)
