"""Run by `test_accelerator.py`, with virtual CPU devices as `cuda:0` and `cuda:1`."""

import io
import re
from unittest.mock import Mock

import jax
import numpy as np
import pytest
import scipy.linalg

import facade
import facade.nn.functional as F
from facade import nn
from facade.functions import fused_attention
from facade.modules import recurrence
from facade.runtime import fused, tiers, verification, xla


@pytest.fixture(autouse=True)
def always_fused():
    with tiers.forced("fused"):
        yield


def where_it_is(tensor):
    return str(*facade.sharding.bytes_per_device([tensor]))


def test_tensors_move_and_those_on_different_devices_do_not_mix():
    x = facade.tensor([1.0, 2.0])
    assert x.to(x.device) is x and x.device == facade.device("cuda:0")
    moved = {"cpu": x.cpu(), "cuda:0": x.cuda(), "cuda:1": x.to("cuda:1")}
    for name, tensor in moved.items():
        result = tensor + x
        assert (str(result.device), where_it_is(result), result.tolist()) == (name, name, [2, 4])
        assert tensor.to(name) is tensor
    for one, other in [("cpu", "cuda:0"), ("cuda:0", "cuda:1")]:
        with pytest.raises(RuntimeError, match=f"(?=.*{one})(?=.*{other})"):
            moved[one] * moved[other]
    assert (moved["cuda:1"] * facade.tensor(2.0, device="cpu")).device == facade.device("cuda:1")


def test_pending_work_on_the_cpu_does_not_draw_other_work_there():
    on_cpu, free = facade.tensor([1.0], device="cpu"), facade.tensor([1.0])
    results = [free * 2, on_cpu * 2, free * 2]
    assert [*map(where_it_is, results)] == ["cuda:0", "cpu", "cuda:0"]


def test_a_checkpoint_names_a_gpu_only_for_a_tensor_that_was_committed_to_it():
    file, locations = io.BytesIO(), []
    facade.save([facade.tensor([1.0]), facade.tensor([2.0], device="cuda:1")], file)
    facade.load(io.BytesIO(file.getvalue()), map_location=lambda storage, location: locations.append(location))
    free, committed = facade.load(io.BytesIO(file.getvalue()))
    assert locations == ["cpu", "cuda:1"] and where_it_is(free + committed) == "cuda:1"


class Training:
    def __init__(self):
        self.model = nn.Embedding(4, 3).cuda()
        self.optimizer = facade.optim.SGD(self.model.parameters(), lr=0.1)

    def backward(self, label=0):
        loss = F.cross_entropy(self.model((facade.tensor([0]) + 1).cuda()), facade.tensor([label]).cuda())
        loss.backward()
        return loss

    def step(self, label=0):
        self.optimizer.zero_grad()
        loss = self.backward(label)
        self.optimizer.step()
        return loss


def test_a_step_is_one_launch_and_the_host_runs_a_bounded_way_ahead_of_its_checks():
    training, ahead = Training(), []
    facade.sync()
    before = facade.stats()
    for _ in range(6):
        training.step()
        ahead.append(len(verification.unverified))
    assert ahead == [min(count, verification.RUN_AHEAD + 1) for count in range(1, 7)]
    assert facade.stats().launches - before.launches == 6


def test_work_without_checks_is_bounded_too():
    x = facade.ones(2)
    for _ in range(6):
        x.mul_(2)
        facade.cuda.Event().record()
    assert len(verification.unverified) == verification.RUN_AHEAD + 1


def test_a_bad_label_is_raised_within_the_run_ahead_although_nothing_is_read():
    training = Training()
    training.step(label=3)
    with pytest.raises(IndexError, match="Target 3"):
        for _ in range(verification.RUN_AHEAD + 1):
            training.step()


def test_work_that_uses_an_unchecked_result_does_not_wait_for_it():
    training, total = Training(), facade.zeros(()).cuda()
    for _ in range(6):
        total += training.step().detach()
    assert len(verification.unverified) == verification.RUN_AHEAD + 1


def test_a_bad_label_spares_the_weights_and_spoils_what_later_launches_made_of_its_loss():
    training, total = Training(), facade.zeros(()).cuda()
    before = training.model.weight.tolist()
    total += training.step(label=3).detach()
    facade.cuda.Event().record()
    doubled = total * 2
    facade.cuda.Event().record()
    for spoiled in (doubled, total):
        with pytest.raises(IndexError, match="Target 3"):
            spoiled.item()
    assert training.model.weight.tolist() == before


def test_weights_that_took_a_spoiled_gradient_from_an_earlier_launch_raise_instead_of_giving_numbers():
    training = Training()
    training.backward(label=3)
    training.backward()
    training.optimizer.step()
    for _ in range(2):
        with pytest.raises(IndexError, match="Target 3"):
            training.model.weight.tolist()


def exhausted(*arguments):
    raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating 9 bytes.")


def test_a_launch_that_is_refused_runs_piece_by_piece(monkeypatch):
    weight = facade.tensor([1.0, 2.0]).mul_(2).add_(1)
    monkeypatch.setattr(fused.Program, "launch", exhausted)
    with pytest.warns(UserWarning, match="RESOURCE_EXHAUSTED"):
        assert weight.tolist() == [3, 5]


def test_a_launch_that_runs_out_of_memory_later_says_what_it_was(monkeypatch):
    class Flags:
        __array__ = exhausted

    launch = fused.Program.launch
    with monkeypatch.context() as patch:
        patch.setattr(fused.Program, "launch", lambda *arguments: [*launch(*arguments)[:-1], Flags()])
        with pytest.raises(facade.OutOfMemoryError, match=r"2 operations, of which the largest is tanh\(float32\[3\]"):
            facade.tensor([1.0, 2.0, 3.0]).tanh().sum().item()
    assert (facade.ones(1) * 2).tolist() == [2]


def test_an_event_starts_the_work_before_it():
    event, x, launches = facade.cuda.Event(), facade.ones(2) * 2, facade.stats().launches
    event.record()
    assert facade.stats().launches == launches + 1
    event.synchronize()
    assert event.query() and x.tolist() == [2, 2]


def test_data_parallel_keeps_all_its_gpus_after_cuda_and_its_output_meets_the_first():
    model = nn.DataParallel(nn.Linear(3, 2)).cuda()
    assert model.device_ids == [0, 1] and model.module.weight.device == facade.sharding.Mesh()
    output = model(facade.ones(4, 3, device="cpu"))
    assert facade.sharding.spec_of(output - facade.ones(4, 2).cuda()) == ("data", None)
    assert nn.DataParallel(nn.Linear(3, 2), [1])(facade.ones(4, 3).cuda()).device == facade.device("cuda:1")


@pytest.fixture
def cudnn(monkeypatch):
    """JAX's own reference for cuDNN's kernel stands in for it."""
    attention = jax.nn.dot_product_attention

    def reference(*operands, implementation, **options):
        assert implementation == "cudnn" and operands[0].dtype == "bfloat16"
        assert not (options["return_residual"] and any(x.shape[1] % 2 for x in operands))
        return attention(*operands, implementation="xla", **options)

    monkeypatch.setattr(jax.nn, "dot_product_attention", reference)
    monkeypatch.setattr(fused_attention, "_has_kernel", lambda *_: True)


def heads(count=2, length=4, dtype=facade.bfloat16, seed=0):
    numbers = np.random.default_rng(seed).standard_normal((2, count, length, 8))
    return facade.tensor(numbers, dtype=dtype, requires_grad=True)


def is_fused(result):
    return "Cudnn" in result.grad_fn.name()


@pytest.mark.parametrize(
    ("kind", "length", "keys"), [("causal", 4, 4), ("causal", 5, 5), ("masked", 4, 6), ("masked", 3, 5), ("all", 1, 3)]
)
def test_fused_attention_gives_the_same_results_and_gradients(cudnn, kind, length, keys):
    masked, mask = kind == "masked", facade.tensor(np.tri(length, keys, -1, dtype=bool))  # Its first row is empty.
    options = {"attn_mask": mask, "scale": 0.5, "enable_gqa": True} if masked else {"is_causal": kind == "causal"}
    operands = [heads(4 if masked else 2, length), *(heads(2, keys, seed=seed) for seed in (1, 2))]
    found = []
    for enabled in (False, True):
        facade.backends.cuda.enable_cudnn_sdp(enabled)
        result = F.scaled_dot_product_attention(*operands, **options)
        assert is_fused(result) == enabled == facade.backends.cuda.cudnn_sdp_enabled()
        found.append([result, *facade.autograd.grad(result, operands, operands[0].detach())])
    for plain, quick in zip(*found, strict=True):
        np.testing.assert_allclose(quick.tolist(), plain.tolist(), atol=0.08)


def test_fused_attention_is_used_only_for_what_it_takes(cudnn):
    half, wide, attention = heads(), heads(dtype=facade.float32), F.scaled_dot_product_attention
    with facade.autocast("cuda", facade.bfloat16):
        assert is_fused(attention(wide, wide, wide))
    others = [
        attention(wide, wide, wide),
        attention(half[0], half[0], half[0]),
        attention(half, half, half, dropout_p=0.1),
        attention(half, half, half, attn_mask=half[0, 0, :, :4]),
        attention(heads(length=2), half, half, is_causal=True),
    ]
    assert not any(map(is_fused, others))


def test_attention_does_without_the_fused_kernel_where_cudnn_is_missing():
    assert not is_fused(F.scaled_dot_product_attention(heads(), heads(), heads()))


def test_a_loss_is_read_before_its_step_has_been_waited_for():
    training, twin = Training(), Training()
    twin.model.load_state_dict(training.model.state_dict())
    for _ in range(4):
        late = twin.step()
        facade.sync()
        assert late.item() == training.step().item() and len(verification.unverified) == 1


def test_a_loss_that_is_sent_ahead_does_not_hide_a_failure():
    training = Training()
    with pytest.raises(IndexError, match="Target 3"):
        training.step(label=3).item()
    training.optimizer.zero_grad()
    loss = training.backward()
    picked = training.model.weight.grad[facade.tensor([4]).cuda() + 5]
    training.optimizer.step()
    assert loss.item() > 0
    with pytest.raises(IndexError, match="9"):
        picked.tolist()


@pytest.fixture
def other_signs(monkeypatch):
    """SciPy's SVD picks the other sign for each pair of vectors, as it may beside a GPU's."""
    svd = scipy.linalg.svd

    def flipped(A, **options):
        U, S, Vh = svd(A, **options)
        return -U, S, -Vh

    monkeypatch.setattr(scipy.linalg, "svd", flipped)
    with tiers.forced(None):
        yield


def svd_after_pinv(A):
    return facade.linalg.pinv(A), *facade.linalg.svd(A, full_matrices=False)


@pytest.mark.parametrize(
    "svd", [facade.linalg.svd, facade.vmap(facade.linalg.svd), lambda A: facade.vmap(svd_after_pinv)(A)[1:]]
)
def test_a_gradient_is_right_although_numpy_would_factorise_otherwise_than_the_device(other_signs, svd):
    A = nn.Parameter(facade.tensor(np.random.default_rng(0).standard_normal((2, 3, 3))))
    U, S, Vh = svd(A)
    facade.sync()
    with tiers.forced("fused"):
        (U * S[:, None] @ Vh).sum().backward()
        np.testing.assert_allclose(A.grad.numpy(), 1)


def test_a_result_that_does_not_show_its_factors_compiles_nothing(other_signs):
    A, before = np.random.default_rng(0).standard_normal((5, 5)), facade.stats().compiles
    for function in (facade.linalg.pinv, facade.linalg.inv):
        np.testing.assert_allclose(function(facade.tensor(A)).numpy(), np.linalg.inv(A))
    assert facade.stats().compiles == before


def test_small_work_compiles_nothing_and_a_large_array_is_not_fetched_for_one_row():
    with tiers.forced(None):
        in_memory = facade.from_numpy(np.ones((600, 601), np.float32))
        on_device = facade.from_numpy(np.full((600, 601), 2, np.float32)).cuda()
        facade.sync()
        before = facade.stats().compiles
        assert ((in_memory[3] - 2).cuda() / 4).sum().item() == -601 / 4 and facade.stats().compiles == before
        assert on_device[3].tolist() == [2] * 601 and facade.stats().compiles == before + 1
        square = facade.from_numpy(np.ones((200, 200), np.float32))
        assert (square @ square).numpy().max() == 200 and facade.stats().compiles == before + 2


@pytest.mark.parametrize(
    "layer", [lambda: nn.Conv1d(3, 2, 2), lambda: nn.LSTM(4, 3, proj_size=2), lambda: nn.GRU(4, 3)]
)
@pytest.mark.parametrize(
    ("device", "switches", "precision"),
    [
        ("cuda", {"enabled": True}, "HIGH"),
        ("cuda", {"enabled": True, "allow_tf32": False}, "HIGHEST"),
        ("cuda", {"enabled": False}, "HIGHEST"),
        ("cpu", {"enabled": True}, "HIGHEST"),
    ],
)
def test_cudnns_switches_at_the_forward_pass_set_the_precision_of_both(monkeypatch, layer, device, switches, precision):
    model, x = layer().to(device), facade.ones(2, 3, 4, device=device, requires_grad=True)
    facade.sync()
    tiers.forget()
    with facade.backends.cudnn.flags(**switches):
        output = model(x)[0]
    output.sum().backward()
    compile_for = Mock(wraps=xla.compile_for)
    with monkeypatch.context() as patch:
        patch.setattr(xla, "compile_for", compile_for)
        facade.sync()
    with xla.tracing():
        traces = [str(jax.make_jaxpr(call.args[1])(*call.args[2])) for call in compile_for.call_args_list]
    assert set(re.findall(r"Precision\.(\w+)", "".join(traces))) == {precision}


def test_a_recurrent_layer_projects_half_precision_as_a_linear_one_does():
    operands = [facade.randn(shape).bfloat16() for shape in ((5, 4, 16), (32, 16), (32,))]
    assert recurrence.project(*operands).tolist() == F.linear(*operands).tolist()


def test_autocast_widens_what_would_overflow_float16():
    x = facade.full((100,), 300.0, dtype=facade.float16, requires_grad=True)
    with facade.autocast("cuda"):
        results = [(x**2).sum(), (x / 20).exp()[0], (x * 100).cumsum(0)[-1], (x * 100).norm(), 1e8 / x[0]]
        assert {x.softmax(0).dtype, F.layer_norm(x, (100,)).dtype} == {facade.float32}
        assert x.mean().dtype is x.detach().clone().pow_(2).dtype is facade.float16
    np.testing.assert_allclose([result.item() for result in results], [9e6, np.exp(15), 3e6, 3e5, 1e8 / 300], 1e-5)
    results[0].backward()
    assert (x.grad.dtype, x.grad[0].item()) == (facade.float16, 600)


def test_autocast_keeps_the_rules_of_each_default_device_apart():
    x, found = facade.ones(3, dtype=facade.bfloat16), []
    for kind in ("cpu", "cuda"):
        facade.set_default_device(kind)
        with facade.autocast(kind, facade.bfloat16):
            found.append(x.exp().dtype)
    facade.set_default_device(None)
    assert found == [facade.bfloat16, facade.float32]
