import copy
import pickle

import pytest

import facade
from facade import nn
from tests.counting import counted
from tests.modules.twins import layers_agree, run, seeded, weighted_sum
from tests.oracle import agree, both_raise, sample


@pytest.mark.parametrize(
    "make",
    [
        lambda nn: nn.LSTM(3, 4, 2, batch_first=True),
        lambda nn: nn.GRU(3, 4, bias=False, bidirectional=True),
        lambda nn: nn.RNN(3, 4, 1, "relu"),
    ],
)
def test_sweeps_match(make):
    layers_agree(make, (5, 2, 3))


@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_packed_sequences_stop_at_their_lengths_in_both_directions():
    def program(lib):
        layer = seeded(lib, lib.nn.LSTM(3, 4, bidirectional=True, proj_size=2))
        shapes = [(3, 5, 3), (2, 3, 2), (2, 3, 4)]
        x, *state = (sample(lib, *shape, requires_grad=True) for shape in shapes)
        packed = lib.nn.utils.rnn.pack_padded_sequence(x, [2, 4, 1], batch_first=True, enforce_sorted=False)
        results = run(lib, layer, packed, tuple(state))
        return results, x.grad, lib.nn.utils.rnn.pad_packed_sequence(results[0][0], True, -1.0, total_length=5)

    agree(program, atol=1e-5)


def test_second_derivatives_match():
    def program(lib):
        layer, x = seeded(lib, lib.nn.GRU(2, 3)), sample(lib, 3, 2, 2, requires_grad=True)
        (grad,) = lib.autograd.grad(weighted_sum(lib, layer(x)), x, create_graph=True)
        return lib.autograd.grad(grad.square().sum(), [x, *layer.parameters()])

    agree(program, atol=1e-5)


def test_dropout_acts_between_layers_while_training():
    layer, x = nn.RNN(2, 2, 2, dropout=1.0), facade.randn(2, 1, 2)
    with facade.no_grad():
        assert facade.equal(layer(x)[0], layer(x + 1)[0])
        assert not facade.equal(layer.eval()(x)[0], layer(x + 1)[0])


def test_padding_and_packing_lists():
    def program(lib):
        rnn, items = lib.nn.utils.rnn, [sample(lib, n, 2, seed=n) for n in (1, 3, 2)]
        packed = rnn.pack_sequence(items, enforce_sorted=False)
        left = rnn.pad_sequence([lib.tensor([1]), lib.tensor([2, 3])], True, 9, "left")
        return packed, packed.double(), rnn.unpack_sequence(packed), rnn.pad_sequence(items), left

    agree(program)


@pytest.mark.parametrize(
    "program",
    [
        lambda lib: lib.nn.LSTM(2, 3)(lib.ones(4, 1, 5)),
        lambda lib: lib.nn.LSTM(2, 3)(lib.ones(0, 1, 2)),
        lambda lib: lib.nn.LSTM(2, 3)(lib.ones(4, 1, 2).double()),
        lambda lib: lib.nn.LSTM(2, 3)(lib.ones(4, 2, 2), (lib.ones(1, 1, 3), lib.ones(1, 1, 3))),
        lambda lib: lib.nn.GRU(2, 3, proj_size=1),
        lambda lib: lib.nn.GRUCell(2, 3)(lib.ones(4, 2), lib.ones(1, 3)),
        lambda lib: lib.nn.utils.rnn.pack_padded_sequence(lib.ones(3, 2), [1, 3]),
        lambda lib: lib.nn.utils.rnn.pack_padded_sequence(lib.ones(3, 2), [3, 0]),
    ],
)
def test_bad_input_raises(program):
    both_raise(program)


def test_a_step_on_packed_sequences_is_one_launch():
    layer, x = nn.RNN(2, 2), facade.randn(3, 2, 2)
    optimizer = facade.optim.SGD(layer.parameters(), 0.1)
    for _ in range(4):
        before = facade.stats()
        packed = nn.utils.rnn.pack_padded_sequence(x * 2, facade.tensor([2, 3]), enforce_sorted=False)
        optimizer.zero_grad()
        nn.utils.rnn.pad_packed_sequence(layer(packed)[0])[0].sum().backward()
        optimizer.step()
    after = facade.stats()
    assert (after.launches - before.launches, after.compiles - before.compiles) == (1, 0)


@pytest.mark.parametrize("total_length", [None, 21])
def test_new_lengths_of_packed_sequences_compile_nothing(total_length):
    rnn, layer = facade.nn.utils.rnn, facade.nn.GRU(3, 4)
    optimizer = facade.optim.SGD(layer.parameters(), lr=0.1)

    def step(*lengths):
        optimizer.zero_grad()
        output, state = layer(rnn.pack_padded_sequence(sample(facade, 20, 3, 3), lengths, enforce_sorted=False))
        (rnn.pad_packed_sequence(output, total_length=total_length)[0] if total_length else state).sum().backward()
        optimizer.step()

    step(4, 17, 9)
    assert counted(lambda: [step(20, 1, 2), step(5, 5, 18)]) == (0, 2)


def test_what_lies_in_the_padding_reaches_no_result_or_gradient():
    def program(lib):
        rnn, layers = lib.nn.utils.rnn, [lib.nn.LSTM(4, 2, bidirectional=True) for _ in range(2)]
        weights = [weight for layer in layers for weight in layer.parameters()]
        for seed, weight in enumerate(weights):
            weight.data = sample(lib, *weight.shape, seed=seed) / 2
        x, lengths = sample(lib, 12, 3, 4, requires_grad=True), lib.tensor([2, 9, 5])
        spoilt = x.masked_fill((lib.arange(12)[:, None] >= lengths)[..., None], float("nan"))
        packed = rnn.pack_padded_sequence(spoilt, lengths, enforce_sorted=False)
        output, state = layers[1](layers[0](packed)[0])
        padded = [rnn.pad_packed_sequence(output, padding_value=7, total_length=n) for n in (None, 9, 14)]
        loss = padded[0][0].square().sum() + state[1].sum() + (output.data * packed.data).sum()
        return padded, state, tuple(output), lib.autograd.grad(loss, [x, *weights])

    agree(program, atol=1e-5)


def test_packed_data_is_the_same_whenever_it_is_first_asked_for():
    def program(lib):
        rnn, x = lib.nn.utils.rnn, sample(lib, 4, 2, 3, requires_grad=True)
        source = x * 1
        late, written, shown, copied = (rnn.pack_padded_sequence(source, [4, 2]) for _ in range(4))
        source.zero_()
        with lib.inference_mode():
            data = late[0]
        written.data.mul_(2)
        untaped = lib.no_grad()(rnn.pack_padded_sequence)(x, [3, 1])
        return [
            (data, data is late.data, lib.autograd.grad(data.sum(), x), untaped.data.requires_grad),
            rnn.pad_packed_sequence(written),
            repr(shown).split("grad_fn")[0],
            (copied._asdict(), copy.copy(copied).data, pickle.loads(pickle.dumps(untaped)).data),
        ]

    agree(program)
