import _thread
import multiprocessing
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pytest

import facade
from facade.runtime import forecasts, fused, recording, tiers, xla
from tests.counting import counted

F = facade.nn.functional


def test_nothing_runs_until_a_value_is_read():
    x = facade.tensor([1.0, 2.0])
    before = facade.stats()
    y = (x * 3).exp()
    assert y.shape == (2,) and facade.stats() == before
    assert counted(facade.sync)[1] > 0
    assert counted(y.tolist) == (0, 0)


def test_eager_mode_runs_each_operation_and_raises_on_its_line():
    x = facade.ones(3)
    with facade.eager():
        assert counted(lambda: x + 1)[1] == 1
        with pytest.raises(IndexError):
            x[facade.tensor([3])]
    assert counted(lambda: x + 1)[1] == 0


def test_wiring_is_part_of_the_cache_key(tier):
    a, b, c = (facade.tensor(n) for n in (2.0, 3.0, 5.0))
    assert [(a * b + c).item(), (a * c + b).item(), (a * a + b).item(), (a * b + a).item()] == [11, 13, 7, 8]


def test_numbers_and_offsets_are_inputs():
    x = facade.arange(40.0).view(10, 4).clone()
    facade.sync()

    def compute(i, scale):
        assert (x[i] * scale + x[i : i + 2].sum()).tolist()[0] == 4 * i * scale + 32 * i + 28

    with tiers.forced("fused"):
        compute(5, 0.5)
        assert counted(lambda: [compute(i, scale) for i, scale in enumerate([0, 1, 0.5, True, -1.0])]) == (0, 5)


def test_repeated_work_is_fused():
    x = facade.tensor([0.1, 0.2, 0.7])
    assert [counted(lambda: (x.sin() * x + 2).sum().item())[1] for _ in range(4)][-1] == 1


def test_a_long_python_loop_is_not_compiled_just_because_it_ran_twice():
    def count():
        counts = facade.zeros(3, 3)
        for number in range(200):
            counts[number % 3, 1] += 1
        assert counts.tolist()[0] == [0, 67, 0]

    assert counted(lambda: [count() for _ in range(3)])[0] == 0


def test_graphs_that_never_repeat_stop_compiling():
    tiers.forget()
    weight = facade.nn.Parameter(facade.ones(4, 4) / 4)
    optimizer = facade.optim.SGD([weight], lr=0.01)

    def step(number):
        h = facade.ones(1, 4)
        for bit in f"{number:06b}":
            h = (h @ weight).tanh() if bit == "1" else (h @ weight).sigmoid()
        optimizer.zero_grad()
        h.sum().backward()
        optimizer.step()

    assert counted(lambda: [step(number) for number in range(10)])[0] <= 6
    assert counted(lambda: [step(number) for number in range(10, 40)])[0] == 0

    other = facade.nn.Parameter(facade.ones(7))
    optimizer = facade.optim.SGD([other], lr=0.01)
    other.sum().backward()
    assert counted(optimizer.step) == (1, 1)


def test_each_length_of_batch_is_compiled_in_the_first_epoch_up_to_a_limit(monkeypatch):
    tiers.forget()
    monkeypatch.setattr(forecasts, "MAX_BATCH_SHAPES", 8)
    weight = facade.nn.Parameter(facade.ones(3))
    optimizer = facade.optim.SGD([weight], lr=0.01)

    def epoch(lengths):
        for length in lengths:
            optimizer.zero_grad()
            (facade.tensor([[1.0, 2, 3]] * length) @ weight).sum().backward()
            optimizer.step()

    assert [counted(lambda: epoch(range(1, 9))) for _ in range(2)] == [(8, 8), (0, 8)]
    assert counted(lambda: epoch(range(9, 40)))[0] <= 8 + forecasts.MAX_CREDIT + 1


def test_a_loop_over_elements_writes_in_place_but_spares_what_was_kept(tier):
    counts, kept = facade.zeros(2, 2), []
    for number in range(6):
        counts[number % 2, 1] += 1
        if number in (1, 3):
            kept.append(counts.clone() if number == 1 else counts.T.contiguous().view(4))
    assert [each.flatten().tolist() for each in (*kept, counts)] == [[0, 1, 0, 1], [0, 0, 2, 2], [0, 3, 0, 3]]


def test_small_operations_at_new_shapes_compile_nothing():
    def play(size):
        x = facade.randn(1, 2, size, size)
        F.max_pool2d(F.conv2d(x, facade.rand(3, 2, 2, 2)), 2).half().softmax(-1).tolist()

    tiers.forget()
    play(5)
    assert counted(lambda: [play(size) for size in (6, 7, 8)])[0] == 0


def test_a_loop_that_keeps_changing_warns_once_with_the_operator_and_line():
    weight = facade.nn.Parameter(facade.ones(3))
    optimizer = facade.optim.SGD([weight], lr=0.01)
    with warnings.catch_warnings(record=True) as caught, tiers.forced("host"):
        warnings.simplefilter("always")
        for rows in range(2, 16):
            (facade.tensor(np.ones((rows, 3), np.float32)).cos() * weight).sum().backward()
            optimizer.step()
    (warning,) = caught
    assert warning.category is facade.RecompileWarning
    assert "cos(float32[" in str(warning.message) and f"]) at {__file__}:" in str(warning.message)


def test_the_program_cache_is_bounded(monkeypatch):
    tiers.forget()
    monkeypatch.setattr(tiers, "MAX_PROGRAMS", 2)
    with tiers.forced("fused"):
        assert [facade.ones(size).sum().item() for size in (1, 2, 3, 4, 1)] == [1, 2, 3, 4, 1]
    assert len(tiers._programs) == 2


def test_unread_work_is_capped(monkeypatch):
    monkeypatch.setattr(recording, "MAX_PENDING", 100)
    total = facade.zeros(())
    for _ in range(1000):
        total += 1
        assert len(recording.current.recorder.entries) <= 102
    assert total.item() == 1000


@pytest.mark.skipif(facade.get_default_device().type != "cpu", reason="an accelerator's copy is in other memory")
def test_a_large_loaded_weight_is_moved_before_its_first_step_runs(monkeypatch):
    weight = facade.from_numpy(np.ones((1000, 600), np.float32)).requires_grad_()
    loaded, launch, held = weight._value().buffer, fused.Program.launch, []
    optimizer = facade.optim.SGD([weight], lr=0.25)

    def watched(self, payloads):
        held.extend(payload is loaded for payload in payloads)
        return launch(self, payloads)

    monkeypatch.setattr(fused.Program, "launch", watched)
    weight.sum().backward()
    optimizer.step()
    assert held and not any(held) and weight.mean().item() == 0.75 and (loaded == 1).all()


@pytest.mark.parametrize("offset", [0, 16])
def test_a_moved_weight_does_not_borrow_its_numpy_array(offset):
    array = np.ones(10_000, np.uint8)
    moved = xla.moved_in(array[-array.ctypes.data % 64 + offset :], facade.device("cpu"))
    assert not np.shares_memory(np.asarray(moved), array) and np.asarray(moved).all()


def test_dropped_batches_are_capped_by_bytes(monkeypatch):
    monkeypatch.setattr(recording, "MAX_DEAD_HOST_BYTES", 10_000)
    total = facade.zeros(())
    for _ in range(100):
        total = total + facade.from_numpy(np.ones(1000, np.float32)).sum()
        assert len(recording.current.recorder.host_inputs) <= 4
    assert total.item() == 100_000


def test_a_deep_graph_runs_differentiates_and_is_freed():
    x = facade.ones((), requires_grad=True)
    y = x
    for _ in range(100_000):
        y = y + 1
    y.backward()
    assert (y.item(), x.grad.item()) == (100_001, 1)
    del y


def test_weights_are_updated_in_place_but_old_values_stay_right():
    with tiers.forced("fused"):
        weight = facade.ones(1000)
        facade.sync()
        buffer = weight._value().buffer
        weight.add_(1)
        facade.sync()
        assert buffer.is_deleted()

        copy, array, pending = weight.clone(), weight.numpy(), weight * 10
        saved = facade.ones(1000, requires_grad=True)
        product = (saved * weight).sum()
        for _ in range(3):
            weight.add_(1)
            facade.sync()
        product.backward()
        assert [t[0].item() for t in (copy, array, pending, saved.grad, weight)] == [2, 2, 20, 2, 5]


def test_numpy_arrays_are_copied_both_ways(tier):
    array = np.ones(4096, np.float32)
    x = facade.from_numpy(array)
    y = x * 2
    array[:] = 7
    y.numpy()[:] = 9
    x += 1
    assert (x[0].item(), y[0].item(), array[0]) == (2, 2, 7)


def test_dropout_masks_differ_and_do_not_depend_on_tier_or_cuts():
    def masks(tier, cut):
        facade.manual_seed(5)
        found = []
        with tiers.forced(tier):
            for _ in range(2):
                found.append(F.dropout(facade.ones(64)))
                if cut:
                    facade.sync()
            return [mask.tolist() for mask in found]

    first, second = masks("host", False)
    assert first != second
    assert masks("fused", False) == masks("fused", True) == masks("xla", True) == [first, second]


def test_an_index_error_names_its_line_and_spares_other_tensors(tier):
    x = facade.arange(3.0)
    good, bad = x * 2, x[facade.tensor([2**32 + 1])] + 1
    with pytest.raises(IndexError, match=rf"index 4294967297 .*{__file__}:\d+"):
        bad.tolist()
    assert good.tolist() == [0, 2, 4]
    with pytest.raises(IndexError):
        (bad * 2).tolist()


def test_an_error_that_is_met_in_a_gradient_is_not_raised_again(tier):
    x = facade.ones(3, requires_grad=True)
    x[facade.tensor([3])].sum().backward()
    with pytest.raises(IndexError):
        x.grad.tolist()
    assert (x * 2).tolist() == [2, 2, 2]


def test_an_index_error_is_raised_even_if_its_result_is_dropped(tier):
    facade.ones(3)[facade.tensor([3])]
    with pytest.raises(IndexError):
        facade.sync()


@pytest.mark.parametrize("read", [True, False])
def test_a_bad_label_leaves_the_weights_as_they_were(tier, read):
    model = facade.nn.Linear(2, 3)
    optimizer = (facade.optim.Adam if read else facade.optim.SGD)(model.parameters(), lr=0.1)

    def step(label):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(facade.ones(1, 2)), facade.tensor([label]))
        loss.backward()
        optimizer.step()
        return loss

    step(0)
    before = model.weight.tolist()
    with pytest.raises(IndexError, match="Target 3 is out of bounds"):
        loss = step(3)
        loss.item() if read else facade.sync()
    assert model.weight.tolist() == before
    assert np.isfinite(step(1).item()) and model.weight.tolist() != before


def test_ctrl_c_while_compiling_leaves_the_work_pending(monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    weight = facade.tensor([1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]).mul_(2).add_(1)
    with tiers.forced("fused"):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(fused.Program, "__init__", interrupted)
            facade.sync()
        assert weight.tolist()[:2] == [3, 5]


def test_ctrl_c_just_after_a_launch_does_not_lose_the_donated_weights(monkeypatch):
    launch = fused.Program.launch

    def launch_then_interrupt(self, payloads):
        results = launch(self, payloads)
        _thread.interrupt_main()
        return results

    with tiers.forced("fused"):
        weight = facade.ones(1000)
        facade.sync()
        weight.add_(1)
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(fused.Program, "launch", launch_then_interrupt)
            facade.sync()
        assert weight.sum().item() == 2000


def test_any_thread_reads_any_tensor():
    mine = facade.tensor([2**40]) + 5
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(mine.item).result() == 2**40 + 5
        theirs = pool.submit(lambda: mine * 2).result()
    assert (theirs + 1).item() == 2**41 + 11


def test_a_buffer_that_another_thread_is_waiting_to_use_is_not_donated():
    with tiers.forced("fused"), ThreadPoolExecutor(1) as pool:
        weight = facade.ones(1000)
        facade.sync()
        theirs = pool.submit(weight.sum).result()
        weight.add_(1)
        facade.sync()
        assert theirs.item() == 1000


def test_threads_train_at_once():
    barrier = threading.Barrier(3)

    def fit(target):
        weight = facade.nn.Parameter(facade.zeros(4))
        optimizer = facade.optim.SGD([weight], lr=0.25)
        barrier.wait()
        for _ in range(60):
            optimizer.zero_grad()
            ((weight - target) ** 2).sum().backward()
            optimizer.step()
        return weight[0].item()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(fit, [1.0, 2.0, 3.0])) == pytest.approx([1, 2, 3])


def in_forked_child(results):
    results.put((facade.ones(600, 600) @ facade.ones(600, 600)).sum().item())
    try:
        results.put(facade.wrap_jax(jax.lax.cumlogsumexp)(facade.ones(1)).item())  # NumPy has no rule for it.
    except RuntimeError as error:
        results.put(str(error))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_works_or_raises_clearly():
    facade.randn(3).tolist()
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=in_forked_child, args=(results,), daemon=True)
    child.start()
    try:
        assert results.get(timeout=60) == 600**3
        assert "forked" in results.get(timeout=60)
    finally:
        child.kill()
