import numpy as np
import pytest

import facade
import facade.nn.functional as F
from facade.functions import attention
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


@pytest.mark.parametrize(
    ("lengths", "mask", "is_causal"), [((7, 5), None, True), ((7, 9), (9,), False), ((6, 6), (2, 6, 6), False)]
)
def test_attention_in_blocks_is_the_same(lengths, mask, is_causal, monkeypatch):
    monkeypatch.setattr(attention, "_LARGE_SCORES", 1)
    monkeypatch.setattr(attention, "_BLOCK_ROWS", 3)
    shapes = [(1, 2, lengths[0], 3), *[(1, 2, lengths[1], 3)] * 2, *([mask] if mask else [])]
    agree_with_gradients(lambda F, *tensors: F.scaled_dot_product_attention(*tensors, is_causal=is_causal), *shapes)


def test_each_block_of_a_long_context_drops_other_weights_and_the_gradient_follows():
    value = facade.eye(256).expand(16, 256, 256).requires_grad_()
    weights = F.scaled_dot_product_attention(*[facade.zeros(16, 256, 1)] * 2, value, dropout_p=0.5)
    weights.sum().backward()
    assert not facade.equal(weights[:, :128], weights[:, 128:])
    np.testing.assert_allclose(value.grad[..., 0].numpy(), weights.detach().sum(1).numpy(), rtol=1e-5)
