"""What no stand-in can show. Run by `make test DEVICE=cuda`."""

import io

import numpy as np
import pytest
import torch

import facade
import facade.nn.functional as F
from facade import cuda, nn
from facade.runtime import tiers
from tests.devices import DEVICE
from tests.oracle import agree, assert_same, sample

pytestmark = pytest.mark.skipif(not DEVICE.startswith("cuda"), reason="it needs a GPU")


@pytest.fixture(autouse=True)
def never_on_numpy():
    with tiers.forced("fused"):
        yield


def masks(name, length, key_length):
    keep = np.random.default_rng(3).random((2, 1, length, key_length)) < 0.7
    return {
        "random": keep,
        "padding": np.arange(key_length) < np.reshape([key_length // 2, key_length], (2, 1, 1, 1)),
        "with an empty row": np.tri(length, key_length, -1, dtype=bool),
    }[name]


@pytest.mark.parametrize(
    ("dtype", "length", "key_length", "key_heads", "width", "options"),
    [
        ("bfloat16", 128, 128, 4, 64, {"is_causal": True}),
        ("float16", 37, 37, 4, 64, {"is_causal": True, "scale": 0.3}),
        ("bfloat16", 1, 51, 4, 64, {}),
        ("bfloat16", 1, 1, 4, 64, {}),
        ("bfloat16", 33, 70, 2, 128, {"enable_gqa": True}),
        ("bfloat16", 197, 197, 4, 64, {}),
        ("bfloat16", 7, 9, 4, 64, {"attn_mask": "padding"}),
        ("bfloat16", 64, 64, 4, 64, {"attn_mask": "random"}),
        ("float16", 6, 10, 4, 8, {"attn_mask": "padding"}),
        ("bfloat16", 30, 30, 4, 64, {"attn_mask": "with an empty row"}),
        ("float16", 30, 30, 4, 64, {"attn_mask": "with an empty row"}),
    ],
)
def test_cudnns_attention_agrees_with_double_precision(dtype, length, key_length, key_heads, width, options):
    def attend(lib, working):
        shapes = [(2, 4, length, width), *[(2, key_heads, key_length, width)] * 2, (2, 4, length, width)]
        *operands, grad = (sample(lib, *s, seed=i).to(getattr(lib, dtype)).to(working) for i, s in enumerate(shapes))
        mask = {key: lib.tensor(masks(name, length, key_length)) for key, name in options.items() if key == "attn_mask"}
        operands = [x.requires_grad_() for x in operands]
        return lib.nn.functional.scaled_dot_product_attention(*operands, **options | mask), operands, grad

    def with_gradients(lib, result, operands, grad):
        return [x.double() for x in (result, *lib.autograd.grad(result, operands, grad))]

    result, *rest = attend(facade, getattr(facade, dtype))
    theirs = with_gradients(torch, *attend(torch, torch.float64))
    assert_same(with_gradients(facade, result, *rest), theirs, rtol=0.03, atol=0.03)
    assert "Cudnn" in result.grad_fn.name()
    with facade.no_grad():
        assert_same(attend(facade, getattr(facade, dtype))[0].double(), theirs[0], rtol=0.03, atol=0.03)


def test_attention_with_heads_that_cudnn_refuses_is_ordinary():
    heads = sample(facade, 2, 2, 8, 5, requires_grad=True).bfloat16()
    result = F.scaled_dot_product_attention(heads, heads, heads)
    assert "Cudnn" not in result.grad_fn.name() and result.isfinite().all()


def test_quotients_and_roots_are_rounded_as_pytorchs_are():
    def program(lib):
        whole = lib.arange(1.0, 2049)
        return (
            whole[:, None] * whole / whole,
            (whole * whole).sqrt(),
            (whole * 41 / 41).floor(),
            whole[:, None].expand(-1, 7).mean(1),
        )

    agree(program, rtol=0, atol=0)
    agree(lambda lib: sample(lib, 1 << 20) / sample(lib, 1 << 20, seed=1), rtol=1.2e-7, atol=0)


def test_convolutions_round_to_tensorfloat32_only_where_cudnn_is_allowed_to():
    def error(allow_tf32):
        ours, theirs = ((sample(lib, 32, 64, 16, 16), sample(lib, 64, 64, 3, 3, seed=1)) for lib in (facade, torch))
        exact = torch.conv2d(*(x.double() for x in theirs)).numpy()
        with facade.backends.cudnn.flags(enabled=True, allow_tf32=allow_tf32):
            return np.linalg.norm(facade.conv2d(*ours).numpy() - exact) / np.linalg.norm(exact)

    assert error(False) < 1e-5 < error(True) < 1e-3


def test_memory_statistics_follow_a_tensor():
    before = cuda.memory_allocated()
    large = facade.rand(1 << 26)
    assert cuda.memory_allocated() - before >= 1 << 28
    assert cuda.memory_allocated() <= cuda.max_memory_allocated() <= cuda.max_memory_reserved()
    del large
    assert cuda.memory_allocated() - before < 1 << 20


def test_the_gpu_is_described():
    properties = cuda.get_device_properties(0)
    assert "NVIDIA" in properties.name and properties.major >= 5 and properties.multi_processor_count > 0
    assert 0 < cuda.mem_get_info()[0] <= properties.total_memory
    assert float(facade.version.cuda) >= 12 and facade.backends.cudnn.version() >= 90_000


def test_events_mark_and_time_work():
    start, end, marker = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True), cuda.Event()
    start.record()
    ones = facade.ones(512, 512)
    product = ones @ ones
    marker.record()
    marker.synchronize()
    end.record()
    assert marker.query() and start.elapsed_time(end) > 0 and product[0, 0].item() == 512


def test_a_gradient_crosses_between_the_cpu_and_the_gpu():
    def program(lib):
        there = "cuda" if lib is facade else "cpu"
        weight = sample(lib, 4, 4).cpu().requires_grad_()
        ((weight * 2).to(there).tanh().cpu() * weight).sum().backward()
        return weight.grad, weight.grad.device.type

    agree(program)


@pytest.mark.parametrize("dtype", [facade.float16, facade.bfloat16])
def test_a_model_trains_in_mixed_precision_and_resumes_from_a_checkpoint(dtype):
    def build():
        layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(72, 4)
        return nn.Sequential(*layers).cuda()

    model, scaler, losses = build(), facade.GradScaler("cuda"), []
    optimizer = facade.optim.AdamW(model.parameters(), 0.02)
    x, y = sample(facade, 16, 3, 8, 8).cuda(), facade.arange(16).cuda() % 4
    for _ in range(30):
        optimizer.zero_grad()
        with facade.autocast("cuda", dtype):
            loss = F.cross_entropy(model(x), y)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 10
    file, resumed = io.BytesIO(), build()
    facade.save(model.state_dict(), file)
    resumed.load_state_dict(facade.load(io.BytesIO(file.getvalue())))
    assert facade.allclose(resumed.eval()(x), model.eval()(x), atol=1e-2)
    assert torch.load(io.BytesIO(file.getvalue()), map_location="cpu")["0.bias"].tolist() == model[0].bias.tolist()
