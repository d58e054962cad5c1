import inspect
import pickle
import random

import numpy as np
import pytest
import torch

import facade
from facade import nn
from tests.modules import sweep
from tests.modules.twins import layers_agree, run, seeded
from tests.oracle import agree, both_raise, sample

LAYERS = [name for name in nn.modules.__all__ if name != "Module"]
WITH_ERRORS = [name for name, entry in sweep.ENTRIES.items() if entry.module_error_inputs_func]
OTHER_ERRORS = {
    "NLLLoss": "half-precision class weights are accepted with float32 input",
    "LinearCrossEntropyLoss": "a target of the wrong rank and batch size is a RuntimeError, not a ValueError",
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", sorted(random.Random(0).sample(sorted(sweep.ENTRIES), 60)))
def test_a_slice_of_module_db_matches(name):
    assert not list(sweep.failures_of(name, sweep.cases_of(name, limit=1)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name for name in WITH_ERRORS if name not in OTHER_ERRORS])
def test_the_errors_of_module_db_are_raised(name):
    entry = sweep.ENTRIES[name]
    for case in entry.module_error_inputs_func(entry, "cpu", torch.float32, requires_grad=False, training=True):
        made, given = case.module_error_input.constructor_input, case.module_error_input.forward_input
        with pytest.raises(case.error_type):
            module = getattr(nn, name)(*sweep.translated(made.args, facade), **sweep.translated(made.kwargs, facade))
            module(*sweep.translated(given.args, facade), **sweep.translated(given.kwargs, facade))
            facade.sync()


def parameters_of(function):
    listed = list(inspect.signature(function).parameters.values())
    return [(p.name, p.kind, getattr(p.default, "__name__", p.default)) for p in listed]


def test_signatures_and_import_paths_are_pytorchs():
    for name in LAYERS:
        ours, theirs = getattr(nn, name), getattr(torch.nn, name)
        assert getattr(getattr(nn.modules, theirs.__module__.rpartition(".")[2]), name) is ours
        if not name.startswith("Lazy") and name not in ("RNN", "RNNBase"):
            assert parameters_of(ours.__init__) == parameters_of(theirs.__init__), name
            assert parameters_of(ours.forward) == parameters_of(theirs.forward), name


@pytest.mark.parametrize(
    ("make", "shapes"),
    [
        (lambda nn: nn.Conv1d(2, 4, 4, padding="same", dilation=2, padding_mode="circular", groups=2), [(2, 2, 7)]),
        (lambda nn: nn.Conv2d(2, 3, 3, 2, (1, 2), bias=False, padding_mode="reflect"), [(2, 2, 5, 5)]),
        (lambda nn: nn.ConvTranspose2d(2, 4, 3, 2, 1, 1, groups=2), [(1, 2, 3, 3)]),
        (lambda nn: nn.BatchNorm1d(3, bias=False), [(4, 3)]),
        (lambda nn: nn.Sequential(nn.PixelShuffle(2), nn.PixelUnshuffle(2), nn.ChannelShuffle(2)), [(1, 4, 2, 2)]),
        (lambda nn: nn.Sequential(nn.Unfold(2), nn.Fold(3, 2), nn.Flatten(), nn.Unflatten(1, (3, 3))), [(2, 1, 3, 3)]),
        (lambda nn: nn.Sequential(nn.Upsample(scale_factor=2), nn.UpsamplingBilinear2d(5)), [(1, 1, 2, 2)]),
        (lambda nn: nn.UpsamplingNearest2d(scale_factor=(2, 1)), [(1, 1, 2, 2)]),
        (lambda nn: nn.Sequential(nn.Hardsigmoid(), nn.Identity(3), nn.ReLU(inplace=True)), [(5,)]),
        (lambda nn: nn.PairwiseDistance(1.0, keepdim=True), [(3, 4)] * 2),
        (lambda nn: nn.CosineSimilarity(0), [(3, 4)] * 2),
        (lambda nn: nn.TripletMarginLoss(swap=True), [(3, 4)] * 3),
        (lambda nn: nn.TripletMarginWithDistanceLoss(margin=2.0), [(3, 4)] * 3),
    ],
)
def test_layers_outside_module_db_match(make, shapes):
    layers_agree(make, *shapes)


@pytest.mark.parametrize("name", ["Dropout", "Dropout2d", "AlphaDropout", "FeatureAlphaDropout", "RReLU"])
def test_random_layers_are_random_only_while_training(name):
    layers_agree(lambda nn: getattr(nn, name)(), (2, 3, 2, 2), training=False)
    layer, x = getattr(nn, name)(), -facade.ones(8, 8, 2, 2)
    assert not facade.equal(layer(x), layer(x))


def test_a_transposed_convolution_reaches_the_requested_size():
    layers_agree(lambda nn: nn.ConvTranspose2d(1, 1, 3, 2, 1), (1, 1, 3, 3), output_size=(1, 1, 6, 5))
    both_raise(lambda lib: lib.nn.ConvTranspose2d(1, 1, 3, 2, 1)(lib.ones(1, 1, 3, 3), output_size=(7, 5)))


def test_unpooling_undoes_max_pooling():
    agree(lambda lib: lib.nn.MaxUnpool2d(2)(*lib.nn.MaxPool2d(2, return_indices=True)(sample(lib, 1, 2, 4, 4))))


def test_embeddings_keep_their_padding_row_at_zero_and_share_pretrained_rows():
    assert nn.Embedding(4, 2, padding_idx=-1).weight[3].tolist() == [0, 0]

    def program(lib):
        table = lib.nn.Embedding.from_pretrained(sample(lib, 4, 2), padding_idx=1)
        bag = lib.nn.EmbeddingBag.from_pretrained(sample(lib, 4, 2), freeze=False, mode="sum", padding_idx=0)
        bags = run(lib, bag, lib.tensor([0, 1, 3, 3]), lib.tensor([0, 1]))
        return repr(table), repr(bag), table.weight.requires_grad, table(lib.tensor([1, 2])), bags

    agree(program)


def test_a_cumulative_average_of_batch_statistics_stays_in_one_program():
    def program(lib):
        layer = lib.nn.BatchNorm1d(3, momentum=None)
        for seed in range(3):
            layer(sample(lib, 4, 3, seed=seed))
        return dict(layer.state_dict())

    agree(program)
    layer, x = nn.BatchNorm1d(3, momentum=None), facade.randn(4, 3)
    facade.sync()
    launches = facade.stats().launches
    layer(x)
    assert facade.stats().launches == launches


def test_batch_norm_loads_checkpoints_that_have_no_batch_count():
    state = {name: tensor for name, tensor in nn.BatchNorm2d(2).state_dict().items() if name != "num_batches_tracked"}
    assert nn.BatchNorm2d(2).load_state_dict(state) == ([], [])


@pytest.mark.parametrize(
    "make",
    [
        lambda nn: nn.Linear(50, 400),
        lambda nn: nn.Bilinear(16, 4, 400),
        lambda nn: nn.Conv2d(4, 400, 3, groups=2),
        lambda nn: nn.ConvTranspose1d(4, 400, 3),
        lambda nn: nn.Embedding(40, 40),
        lambda nn: nn.GroupNorm(2, 4),
        lambda nn: nn.LSTM(8, 100, proj_size=8),
        lambda nn: nn.GRUCell(8, 130),
        lambda nn: nn.MultiheadAttention(400, 2, add_bias_kv=True, kdim=8),
        lambda nn: nn.Transformer(400, 2, 1, 1, 400, batch_first=True),
    ],
)
def test_initial_weights_have_pytorchs_names_and_spread(make):
    torch.manual_seed(0)
    ours, theirs = make(nn).state_dict(), make(torch.nn).state_dict()
    assert list(ours) == list(theirs)
    for name, tensor in theirs.items():
        assert ours[name].shape == tensor.shape
        np.testing.assert_allclose(np.abs(ours[name].numpy()).mean(), tensor.abs().mean(), rtol=0.15, err_msg=name)


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda nn: nn.LazyLinear(3), (2, 5)),
        (lambda nn: nn.LazyConv1d(4, 2, groups=2), (2, 6, 5)),
        (lambda nn: nn.LazyConvTranspose1d(3, 2, bias=False), (2, 5)),
        (lambda nn: nn.LazyBatchNorm1d(), (4, 3)),
        (lambda nn: nn.LazyInstanceNorm1d(), (2, 3, 4)),
    ],
)
def test_a_lazy_layer_becomes_an_ordinary_one_and_keeps_its_parameters(make, shape):
    def program(lib):
        layer = make(lib.nn).double()
        before, weight, x = repr(layer), layer.weight, sample(lib, *shape, dtype="float64")
        layer(x)
        return before, repr(layer), layer.weight is weight, type(weight).__name__, run(lib, seeded(lib, layer), x)

    agree(program)


def test_an_uninitialized_parameter_cannot_be_used_but_can_be_copied():
    both_raise(lambda lib: lib.nn.init.normal_(lib.nn.LazyLinear(2).weight))
    both_raise(lambda lib: lib.nn.LazyLinear(2).weight.shape)
    assert pickle.loads(pickle.dumps(nn.LazyLinear(2)))(facade.ones(3)).shape == (2,)


@pytest.mark.parametrize(
    "program",
    [
        lambda lib: lib.nn.Conv2d(3, 4, 1, groups=2),
        lambda lib: lib.nn.Conv2d(1, 1, 3, stride=2, padding="same"),
        lambda lib: lib.nn.ConvTranspose2d(1, 1, 3, padding_mode="reflect"),
        lambda lib: lib.nn.Dropout(1.5),
        lambda lib: lib.nn.Embedding(3, 2, padding_idx=3),
        lambda lib: lib.nn.BatchNorm2d(2)(lib.ones(3, 2)),
        lambda lib: lib.nn.MultiheadAttention(5, 2),
        lambda lib: lib.nn.TransformerEncoderLayer(4, 2, activation="tanh"),
    ],
)
def test_bad_settings_raise(program):
    both_raise(program)
