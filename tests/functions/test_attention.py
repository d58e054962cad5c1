import numpy as np
import pytest

import facade
import facade.nn.functional as F
from tests.functions.functional_oracle import INF, agree_with_gradients

SHAPES = [(1, 2, 2, 4), (1, 2, 3, 4), (1, 2, 3, 4)]


@pytest.mark.parametrize(
    "mask", [lambda q: q.new_tensor([[1, 0, 1], [0, 0, 0]]).bool(), lambda q: q.new_tensor([[1, -INF, 0], [-INF] * 3])]
)
def test_a_fully_masked_row_gives_zeros(mask):
    agree_with_gradients(lambda F, q, k, v: F.scaled_dot_product_attention(q, k, v, mask(q)), *SHAPES)


def test_an_additive_mask_gets_a_gradient():
    agree_with_gradients(lambda F, *tensors: F.scaled_dot_product_attention(*tensors, scale=0.3), *SHAPES, (2, 3))


def test_causal_attention_with_shared_heads():
    agree_with_gradients(
        lambda F, q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True),
        (1, 4, 2, 4),
        *SHAPES[1:],
    )


def test_dropout_falls_on_the_weights():
    scores = facade.zeros(100, 1)
    weights = F.scaled_dot_product_attention(scores, scores, facade.eye(100), dropout_p=0.2).numpy()
    np.testing.assert_allclose(np.unique(weights), [0, 0.0125], rtol=1e-5)
    assert (weights == 0).mean() == pytest.approx(0.2, abs=0.02)
