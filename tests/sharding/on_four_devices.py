"""Run by `test_sharding.py`, in a process that has four virtual CPU devices."""

import copy
import io
import pickle
from functools import cache

import numpy as np
import pytest

import facade
import facade.nn.functional as F
from facade import nn, sharding
from facade.runtime import tiers
from facade.sharding import Mesh, bytes_per_device, shard, spec_of
from tests.counting import compiles

pytestmark = pytest.mark.filterwarnings("error:facade could not fuse")

SPECS = {"up.*": ("model",), "down.weight": (None, "model")}
WAYS = {
    "one device": lambda model: model,
    "data parallel": sharding.data_parallel,
    "DataParallel": lambda model: nn.DataParallel(model).to("cpu"),
    "fully sharded": sharding.fully_shard,
    "tensor parallel": lambda model: sharding.tensor_parallel(model, Mesh(data=2, model=2), SPECS, "data"),
}


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(11, 16)
        self.up = nn.Linear(16, 32, bias=False)
        self.down = nn.Linear(32, 5)  # Its bias does not divide among the devices.

    def forward(self, tokens):
        hidden = self.up(self.tokens(tokens) + facade.arange(16, device=tokens.device) / 16)
        return self.down(F.dropout(hidden.tanh(), 0.2, self.training))


class Training:
    """One loop, with dropout and clipping, for every way."""

    def __init__(self, way, loop="plain"):
        facade.manual_seed(0)
        self.model, self.loop = WAYS[way](Model()), loop
        self.optimizer = facade.optim.Adam(self.model.parameters(), lr=0.05)
        self.step = facade.jit.traced(self.step, enabled=loop == "traced")
        self.steps = 0

    def step(self, tokens, labels):
        self.optimizer.zero_grad()
        for _ in range(2 if self.loop == "accumulation" else 1):
            loss = F.cross_entropy(self.model(tokens), labels)
            if self.loop == "early read":
                loss.item()
            loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 0.5)
        self.optimizer.step()
        return loss

    def run(self, count, batch=8):
        losses = []
        for number in range(self.steps, self.steps + count):
            facade.manual_seed(number)
            tokens, labels = np.random.default_rng(number).integers(5, size=(2, batch))
            losses.append(self.step(facade.tensor(tokens), facade.tensor(labels)).item())
        self.steps += count
        return losses

    def checkpoint(self):
        file = io.BytesIO()
        facade.save([self.model.state_dict(), self.optimizer.state_dict(), self.steps], file)
        return file.getvalue()

    def resume(self, checkpoint):
        model, optimizer, self.steps = facade.load(io.BytesIO(checkpoint))
        self.model.load_state_dict(model)
        self.optimizer.load_state_dict(optimizer)

    def state(self):
        moments = ("exp_avg", "exp_avg_sq")
        return [[p, p.grad, *map(self.optimizer.state[p].get, moments)] for p in self.model.parameters()]

    def placement(self):
        """The spec of each parameter, which its gradient and its moments must share."""
        return [spec for tensors in self.state() for (spec,) in [set(map(spec_of, tensors))]]


@cache
def reference(loop="plain", batch=8):
    with tiers.forced("host"):
        return Training("one device", loop).run(4, batch)


PLACEMENTS = {
    "data parallel": [(None, None), (None, None), (None, None), (None,)],
    "fully sharded": [(None, "data"), ("data", None), (None, "data"), (None,)],
    "tensor parallel": [(None, None), ("model", None), (None, "model"), (None,)],
}
PLACEMENTS["DataParallel"] = PLACEMENTS["data parallel"]


@pytest.mark.parametrize("way", PLACEMENTS)
def test_losses_match_one_device_and_placement_lasts_with_no_recompile(way):
    training = Training(way)
    losses = training.run(1)
    assert training.placement() == PLACEMENTS[way]
    launches = facade.stats().launches
    assert compiles(lambda: losses.extend(training.run(3))) == 0
    assert facade.stats().launches - launches == 3
    assert losses == pytest.approx(reference(), rel=1e-5) and training.placement() == PLACEMENTS[way]


@pytest.mark.parametrize(
    "way, loop",
    [
        ("fully sharded", "accumulation"),
        ("tensor parallel", "early read"),
        ("fully sharded", "traced"),
        ("DataParallel", "traced"),
    ],
)
def test_other_loops_match_too(way, loop):
    training = Training(way, loop)
    losses = training.run(2)
    assert compiles(lambda: losses.extend(training.run(2))) == 0
    expected = reference(loop if loop == "accumulation" else "plain")
    assert losses == pytest.approx(expected, rel=1e-5) and training.placement() == PLACEMENTS[way]


def test_a_batch_that_does_not_divide_evenly_works():
    training = Training("fully sharded")
    assert training.run(4, batch=6) == pytest.approx(reference(batch=6), rel=1e-5)
    assert training.placement() == PLACEMENTS["fully sharded"]


def test_fully_sharded_state_takes_a_quarter_of_the_bytes_on_each_device():
    training = Training("fully sharded")
    training.run(1)
    tensors = [tensor for tensors in training.state() for tensor in tensors]
    held, whole = bytes_per_device(tensors), sum(tensor.nbytes for tensor in tensors)
    assert [*map(str, held)] == ["cpu", "cpu:1", "cpu:2", "cpu:3"]
    assert all(0.25 <= size / whole < 0.26 for size in held.values())
    assert {part.data.shape for part in training.model.up.weight.jax().addressable_shards} == {(8, 16)}


@pytest.mark.parametrize("source, target", [("fully sharded", "tensor parallel"), ("tensor parallel", "fully sharded")])
def test_a_checkpoint_moves_between_meshes_and_the_step_is_not_compiled_again(source, target):
    first, second, alone = Training(source), Training(target), Training("one device")
    first.run(2)
    second.run(1)
    for training in (second, alone):
        training.resume(first.checkpoint())
    losses = []
    assert compiles(lambda: losses.extend(second.run(2))) == 0
    assert losses == pytest.approx(reference()[2:], rel=1e-5) and second.placement() == PLACEMENTS[target]
    with tiers.forced("host"):
        assert alone.run(2) == pytest.approx(losses, rel=1e-5)


@pytest.mark.parametrize("tier", ["xla", "fused"], indirect=True)
def test_writes_that_ignore_the_old_value_keep_its_split(tier):
    layer = sharding.fully_shard(nn.Linear(4, 8, bias=False))
    layer.weight.grad = shard(facade.ones(8, 4), Mesh(), ["data"])
    facade.sync()
    layer.zero_grad(set_to_none=False)
    layer.load_state_dict({"weight": facade.tensor(np.ones((8, 4)))})
    assert spec_of(layer.weight) == spec_of(layer.weight.grad) == ("data", None)
    assert (layer.weight.tolist()[7], layer.weight.grad.tolist()[7]) == ([1] * 4, [0] * 4)


def test_a_bad_label_leaves_the_weights_as_they_were():
    training = Training("fully sharded")
    training.run(1)
    before = training.model.up.weight.tolist()
    with pytest.raises(IndexError, match="Target 5"):
        training.step(facade.tensor([0] * 8), facade.tensor([0] * 7 + [5])).item()
    assert training.model.up.weight.tolist() == before
    assert compiles(lambda: training.run(1)) == 0


def test_both_kinds_of_split_combine_and_a_tied_weight_is_split_once():
    model, mesh = Model(), Mesh(data=2, model=-1)
    model.twin = model.up
    sharding.fully_shard(sharding.tensor_parallel(model, mesh, {"twin.weight": ("model",)}), mesh)
    assert (spec_of(model.up.weight), spec_of(model.down.weight)) == (("model", "data"), (None, "data"))


def test_batches_are_split_wherever_they_are_among_the_arguments():
    class Echo(nn.Module):
        def forward(self, x, extra):
            return x, extra["mask"], extra["scale"], extra["name"]

    x = facade.ones(2, 4)
    x, mask, scale, name = nn.DataParallel(Echo(), dim=1)(x, extra={"mask": x > 0, "scale": x.sum(), "name": "a"})
    assert (spec_of(x), spec_of(mask), scale.item(), name) == ((None, "data"), (None, "data"), 8, "a")


def test_a_modules_writes_to_its_arguments_reach_its_caller():
    class Cache(nn.Linear):
        def forward(self, keys):
            keys[:, 0] = 7

    keys = facade.zeros(4, 2)
    sharding.data_parallel(Cache(1, 1))(keys)
    assert keys.tolist() == [[7, 0]] * 4


def test_batch_norm_takes_its_statistics_from_the_whole_batch():
    x = facade.tensor(np.arange(16, dtype=np.float32).reshape(8, 2))
    alone, split = nn.BatchNorm1d(2), sharding.data_parallel(nn.BatchNorm1d(2))
    facade.testing.assert_close(split(x).cpu(), alone(x))
    facade.testing.assert_close(split.running_var.cpu(), alone.running_var)


def test_a_model_can_be_copied_saved_whole_and_taken_off_its_mesh():
    model = sharding.fully_shard(nn.Linear(4, 8))
    assert spec_of(copy.deepcopy(model).weight) == ("data", None)
    assert pickle.loads(pickle.dumps(model)).weight.tolist() == model.weight.tolist()
    file = io.BytesIO()
    facade.save(model, file)
    for plain in (facade.load(io.BytesIO(file.getvalue()), weights_only=False), model.cpu()):
        plain(facade.ones(4, 4)).sum().backward()
        assert (plain.weight.grad.device, spec_of(plain.weight)) == (facade.device("cpu"), None)


def test_a_mesh_takes_tensors_from_its_own_devices_but_from_no_others():
    mesh = Mesh(["cpu:1", "cpu:2"])
    x = shard(facade.tensor([1.0, 2.0]), mesh, ("data",))
    assert (x + facade.ones(2, device="cpu:2")).tolist() == [2, 3]
    assert (x * 2).to("cpu:1").jax().device.id == 1
    assert x.new_zeros(2).device == facade.ones(2).to(mesh).device == Mesh(["cpu:1", "cpu:2"], data=2) != Mesh()
    with pytest.raises(RuntimeError, match=r"Mesh\(\['cpu:1', 'cpu:2'\], data=2\) and cpu:3"):
        x + facade.ones(2, device="cpu:3")


def test_moving_a_free_tensor_to_the_cpu_ties_that_very_tensor():
    x = facade.ones(2)
    view = x[:1]
    assert view.to("cpu") is view and x.cpu() is x
    with pytest.raises(RuntimeError, match="cpu and cpu:1"):
        view + facade.ones(1).to("cpu:1")


@pytest.mark.parametrize(
    "use, error, message",
    [
        (lambda: Mesh(4), TypeError, r"Mesh\(data=4\)"),
        (lambda: Mesh(data=8), ValueError, "from 4 devices"),
        (lambda: Mesh(data=3, model=-1), ValueError, "from 4 devices"),
        (lambda: Mesh(data=0), ValueError, "positive"),
        (lambda: Mesh(["cpu", "cpu:0"]), ValueError, "distinct"),
        (lambda: shard(facade.ones(6), Mesh(), ("data",)), ValueError, "dimension 0 does not divide among the 4"),
        (lambda: shard(facade.ones(4), Mesh(), "data"), TypeError, "must be a tuple"),
        (lambda: shard(facade.ones(4), Mesh(), (None, "data")), ValueError, "too few dimensions"),
        (lambda: shard(facade.ones(4, 4), Mesh(), ("data", "data")), ValueError, "twice"),
        (lambda: sharding.fully_shard(Model(), Mesh(model=4)), ValueError, r"'data', but the mesh has \['model'\]"),
        (lambda: sharding.fully_shard(nn.LazyLinear(4)), RuntimeError, "call the module once"),
        (lambda: sharding.tensor_parallel(Model(), Mesh(), {"upp.*": ()}), ValueError, "no parameter is named"),
        (lambda: sharding.tensor_parallel(Model(), Mesh(), {"down.*": ("data",)}), ValueError, "down.weight has shape"),
    ],
)
def test_a_wrong_mesh_or_spec_is_a_clear_error(use, error, message):
    with pytest.raises(error, match=message):
        use()


def test_a_large_batch_of_factorisations_runs_on_a_mesh():
    matrices = facade.eye(48) * 8 + facade.randn(64, 48, 48) / 4
    expected, split = matrices.inverse(), shard(matrices, Mesh(data=4), ("data",))
    with tiers.forced("fused"):
        for _ in range(20):
            found = split.inverse() + split.mT.inverse().mT
            facade.testing.assert_close(found.cpu(), expected * 2)
