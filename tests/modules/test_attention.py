import pytest
import torch

from tests.modules.twins import layers_agree, seeded
from tests.oracle import agree, both_raise, sample

PADDING = torch.tensor([[False] * 4, [False, False, True, True]])
CAUSAL = torch.ones(4, 4, dtype=torch.bool).triu(1)


@pytest.mark.parametrize(
    "options",
    [
        {"key_padding_mask": PADDING, "attn_mask": CAUSAL, "average_attn_weights": False},
        {"attn_mask": torch.arange(64.0).view(4, 4, 4).cos(), "need_weights": False},
        {"attn_mask": CAUSAL, "is_causal": True, "need_weights": False},
    ],
)
def test_masks_match(options):
    layers_agree(lambda nn: nn.MultiheadAttention(6, 2, batch_first=True), *[(2, 4, 6)] * 3, **options)


def test_separate_widths_and_extra_sources_match():
    def make(nn):
        return nn.MultiheadAttention(6, 2, add_bias_kv=True, add_zero_attn=True, kdim=3, vdim=5)

    layers_agree(make, (3, 2, 6), (4, 2, 3), (4, 2, 5), key_padding_mask=PADDING)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
@pytest.mark.parametrize("padding", [[False, False, True], [True, False, False]])
def test_an_evaluating_encoder_treats_padding_as_pytorch_does(padding):
    def program(lib):
        layer = lib.nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
        encoder = seeded(lib, lib.nn.TransformerEncoder(layer, 2)).eval()
        with lib.no_grad():
            return encoder(sample(lib, 2, 3, 4), src_key_padding_mask=lib.tensor([[False] * 3, padding]))

    agree(program, atol=1e-5)


def test_the_causal_mask_matches():
    agree(lambda lib: lib.nn.Transformer.generate_square_subsequent_mask(3))


@pytest.mark.parametrize(
    "options",
    [
        lambda lib: {"is_causal": True},
        lambda lib: {"attn_mask": lib.zeros(1, 3)},
        lambda lib: {"attn_mask": lib.zeros(3, 3, dtype=lib.int64)},
        lambda lib: {"key_padding_mask": lib.zeros(3, 2)},
    ],
)
def test_bad_masks_raise(options):
    both_raise(lambda lib: lib.nn.MultiheadAttention(4, 2)(*[lib.ones(3, 2, 4)] * 3, **options(lib)))
