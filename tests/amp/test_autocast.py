import threading

import pytest

import facade
from facade import get_autocast_dtype, is_autocast_enabled
from tests.oracle import agree, both_raise, sample


def product_dtype(lib, dtype="float32"):
    return str((sample(lib, 2, 2, dtype=dtype) @ sample(lib, 2, 2, dtype=dtype)).dtype)


def test_products_are_lowered_losses_are_widened_and_gradients_keep_their_dtype():
    def program(lib):
        weight = sample(lib, 3, 4, requires_grad=True)
        with lib.autocast("cpu"):
            logits = lib.nn.functional.linear(sample(lib, 5, 4, seed=1), weight)
            loss = lib.nn.functional.cross_entropy(logits, lib.tensor([0, 1, 2, 0, 1]))
        loss.backward()
        return logits, loss, weight.grad

    agree(program, rtol=2e-2, atol=1e-2)


def test_regions_nest_and_end_even_on_an_error():
    def program(lib):
        seen, region = [], lib.autocast("cpu", lib.float16)
        with pytest.raises(KeyError), region:
            with lib.autocast("cpu", enabled=False):
                seen.append(product_dtype(lib))
                with lib.autocast("cpu"), lib.autocast("cpu", lib.float16):
                    seen.append(product_dtype(lib))
            seen += [product_dtype(lib), product_dtype(lib, "float64")]
            raise KeyError
        return seen

    agree(program)
    assert (is_autocast_enabled("cpu"), get_autocast_dtype("cpu")) == (False, facade.bfloat16)


def test_it_decorates_and_belongs_to_one_thread():
    seen = []

    @facade.autocast("cpu")
    def function():
        thread = threading.Thread(target=lambda: seen.append(is_autocast_enabled("cpu")))
        thread.start()
        thread.join()
        return product_dtype(facade)

    assert (function(), seen, product_dtype(facade)) == ("torch.bfloat16", [False], "torch.float32")


def test_another_devices_region_changes_nothing():
    with facade.autocast("mps"):
        assert (product_dtype(facade), is_autocast_enabled("mps")) == ("torch.float32", True)
    with facade.autocast("cpu"), facade.autocast("cuda", enabled=False):
        assert product_dtype(facade) == "torch.bfloat16"


@pytest.mark.parametrize("arguments", [("cuda",), ("cpu", facade.float32)])
def test_an_absent_gpu_or_a_wide_dtype_disables_it_with_a_warning(arguments):
    with pytest.warns(UserWarning, match="Disabling"), facade.autocast(*arguments):
        assert (product_dtype(facade), is_autocast_enabled(arguments[0])) == ("torch.float32", False)


def test_bad_device_types_are_refused():
    both_raise(lambda lib: lib.autocast("abacus"))
    both_raise(lambda lib: lib.autocast(lib.device("cpu")))


@pytest.mark.parametrize("cast", [None, "float32"])
def test_custom_functions_see_the_same_settings_in_both_passes(cast):
    def program(lib):
        seen = []

        class Double(lib.autograd.Function):
            @staticmethod
            @lib.amp.custom_fwd(device_type="cpu", cast_inputs=cast and getattr(lib, cast))
            def forward(ctx, x):
                seen.extend([str(x.dtype), product_dtype(lib)])
                return x * 2

            @staticmethod
            @lib.amp.custom_bwd(device_type="cpu")
            def backward(ctx, grad):
                seen.append(product_dtype(lib))
                return grad * 2

        x = lib.ones(2, dtype=lib.float16, requires_grad=True)
        with lib.autocast("cpu", lib.float16):
            y = Double.apply(x)
        y.sum().backward()
        return seen, x.grad

    agree(program)


def test_the_older_spellings_work():
    from facade.cpu import amp

    with amp.autocast(), facade.cuda.amp.autocast(enabled=False):
        assert product_dtype(facade) == "torch.bfloat16"
    assert amp.GradScaler(4.0).get_scale() == 4
    with pytest.warns(UserWarning, match="CUDA is not available"):
        assert not facade.cuda.amp.GradScaler().is_enabled()


def test_set_autocast_enabled_with_one_argument_means_cuda():
    facade.set_autocast_enabled(True)
    enabled = is_autocast_enabled("cuda"), is_autocast_enabled("cpu")
    facade.set_autocast_enabled(False)
    assert enabled == (True, False) and not is_autocast_enabled("cuda")
