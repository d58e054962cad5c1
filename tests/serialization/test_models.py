"""Checkpoints of models, and of whole runs."""

import subprocess
import sys

import numpy as np

import facade
from tests.oracle import sample
from tests.serialization.helpers import both_formats, cross, every_direction


def model_in(lib):
    nn = lib.nn
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.GELU(), nn.Dropout(), nn.Linear(3, 3))
    model[4].weight = model[0].weight
    model[0].activations = [lib.tanh, nn.functional.gelu, nn.functional.relu]
    model[0].scratch = nn.Buffer(lib.ones(1), persistent=False)
    model(sample(lib, 4, 3))
    return model.eval()


def outputs(model, lib):
    return model(sample(lib, 2, 3, seed=1)).tolist()


@every_direction
def test_a_state_dict_crosses(writer, reader):
    saved, fresh = model_in(writer), model_in(reader)
    state = cross(saved.state_dict(), writer, reader)
    fresh.load_state_dict(state)
    np.testing.assert_allclose(outputs(fresh, reader), outputs(saved, writer), atol=1e-6)
    assert state._metadata == fresh.state_dict()._metadata


@both_formats
@every_direction
def test_a_whole_module_crosses(writer, reader, zipped):
    saved = model_in(writer)
    loaded = cross(saved, writer, reader, zipped, weights_only=False)
    np.testing.assert_allclose(outputs(loaded, reader), outputs(saved, writer), atol=1e-6)
    assert type(loaded[0]) is reader.nn.Linear and loaded[4].weight is loaded[0].weight
    assert loaded[0].activations == model_in(reader)[0].activations
    assert list(loaded.state_dict()) == list(saved.state_dict()) and isinstance(loaded[0].scratch, reader.nn.Buffer)


@every_direction
def test_safe_globals_admits_a_module(writer, reader):
    saved = writer.nn.Linear(3, 1)
    with reader.serialization.safe_globals([reader.nn.Linear]):
        assert cross(saved, writer, reader).weight.tolist() == saved.weight.tolist()


@every_direction
def test_a_lazy_modules_placeholders_cross(writer, reader):
    loaded = cross(writer.nn.UninitializedParameter(), writer, reader, weights_only=reader is facade)
    assert type(loaded) is reader.nn.UninitializedParameter


TRAIN = """
import sys, facade
from facade import nn
facade.manual_seed(int(sys.argv[1]))
model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 1))
optimizer = facade.optim.AdamW(model.parameters(), 0.01)
rows = facade.utils.data.TensorDataset(facade.arange(64.0).view(16, 4).sin())
first = 0
if len(sys.argv) > 2:
    state = facade.load(sys.argv[2])
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    facade.set_rng_state(state["random"])
    first = state["epoch"] + 1
for epoch in range(first, 4):
    for (x,) in facade.utils.data.DataLoader(rows, 4, shuffle=True):
        optimizer.zero_grad()
        (model(x) ** 2).mean().backward()
        optimizer.step()
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "random": facade.get_rng_state()}
    facade.save({**state, "epoch": epoch}, f"{FOLDER}/seed{sys.argv[1]}-epoch{epoch}.pt")
"""


def test_a_resumed_run_continues_bit_for_bit(tmp_path):
    program = f"FOLDER = {str(tmp_path)!r}{TRAIN}"
    subprocess.run([sys.executable, "-c", program, "0"], check=True)
    subprocess.run([sys.executable, "-c", program, "1", tmp_path / "seed0-epoch1.pt"], check=True)
    straight, resumed = (facade.load(tmp_path / f"seed{seed}-epoch3.pt")["model"] for seed in range(2))
    assert [t.tolist() for t in resumed.values()] == [t.tolist() for t in straight.values()]
    assert resumed["0.weight"].tolist() != facade.load(tmp_path / "seed0-epoch1.pt")["model"]["0.weight"].tolist()
