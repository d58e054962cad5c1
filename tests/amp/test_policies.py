"""Each operator's dtype under `autocast`, by the rules of the device that the tests run on."""

import pytest

import facade
from tests.devices import DEVICE, run_tests_apart
from tests.oracle import agree, sample

KIND = facade.get_default_device().type
pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.skipif(KIND == "tpu", reason="PyTorch has no rules")]
on_the_cpu = pytest.mark.skipif(KIND != "cpu", reason="the oracle runs on the CPU")


@pytest.mark.sweep
def test_the_databases_samples_give_pytorchs_dtypes():
    from tests.parity import autocasting, first_sight

    assert autocasting.unexplained(first_sight.NAMES, KIND) == []


@pytest.mark.sweep
@pytest.mark.skipif(DEVICE != "cpu", reason="the sweep has run on an accelerator")
def test_so_do_they_on_a_stand_in_for_a_gpu():
    run_tests_apart(__file__, "stand-in", PYTEST_ADDOPTS="-m sweep")


@on_the_cpu
@pytest.mark.parametrize(
    "operation",
    [
        lambda lib, a, b: lib.mm(a, b, out=lib.empty(6, 6)),
        lambda lib, a, b: a.clone().addmm_(a, b),
        lambda lib, a, b: lib.mv(a, b[0]),
        lambda lib, a, b: lib.linalg.lstsq(a[:, :3], b).solution,
        lambda lib, a, b: a.index_copy(0, lib.tensor([1]), b[:1].bfloat16()),
        lambda lib, a, b: lib.polar(a.bfloat16().abs(), b),
    ],
)
def test_these_keep_all_of_float32s_digits(operation):
    def program(lib):
        a, b = sample(lib, 6, 6), sample(lib, 6, 6, seed=1)
        with lib.autocast("cpu"):
            return operation(lib, a, b)

    agree(program, rtol=1e-4, atol=1e-5)


@on_the_cpu
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("layer", ["RNN", "GRU", "LSTM"])
def test_a_recurrent_state_has_pytorchs_dtype(layer, dtype):
    def program(lib):
        steps, pack = sample(lib, 3, 2, 4).to(getattr(lib, dtype)), lib.nn.utils.rnn.pack_padded_sequence
        state = (lib.ones(2, 5),) * 2 if layer == "LSTM" else lib.ones(2, 5)
        with lib.autocast("cpu"):
            state = getattr(lib.nn, f"{layer}Cell")(4, 5)(steps[0], state)
            packed = getattr(lib.nn, layer)(4, 5)(pack(steps, [3, 2]))[0].data
            # The dtype of PyTorch's plain LSTM depends on the processor.
            plain = [] if layer == "LSTM" else getattr(lib.nn, layer)(4, 5)(steps)
        return [str(each.dtype) for each in (state[0], packed, *plain)]

    agree(program)


def test_an_error_in_an_in_place_form_does_not_end_the_region():
    x = facade.ones(2, 2)
    with facade.autocast(KIND, facade.float16):
        with pytest.raises(RuntimeError, match="addmm"):
            x.addmm_(x, facade.ones(3, 3))
        assert ((x @ x).dtype, x.tolist()) == (facade.float16, [[1, 1], [1, 1]])
