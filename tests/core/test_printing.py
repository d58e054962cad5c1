"""Tensors print as PyTorch's do, and go into the libraries that notebooks use."""

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import train_test_split

import facade

SHAPES = [(), (0,), (2, 0), (1,), (30,), (3, 4), (2, 2, 3), (1200,), (40, 40), (11, 10, 10), (300, 2, 2)]
DTYPES = "float32 float64 float16 bfloat16 int64 int8 uint8 bool complex64 complex128".split()
OPTIONS = [
    {},
    {"precision": 1},
    {"precision": 9, "linewidth": 40},
    {"sci_mode": True},
    {"sci_mode": False},
    {"threshold": 5, "edgeitems": 1},
    {"threshold": 5, "edgeitems": 0},
    {"profile": "short"},
    {"profile": "full", "linewidth": 200},
]


@pytest.fixture(autouse=True)
def default_options():
    yield
    for lib in (facade, torch):
        lib.set_printoptions(profile="default")


def arrays(rng):
    for shape in SHAPES:
        for scale in (1, 1e-6, 100, 1e10):
            array = np.array(rng.normal(size=shape) * scale)
            array = np.array(array.round()) if rng.random() < 0.3 else array
            if array.size and rng.random() < 0.3:
                array.flat[0] = rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0])
            yield array


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_tensors_print_as_pytorchs_do(options):
    rng = np.random.default_rng(OPTIONS.index(options))
    for lib in (facade, torch):
        lib.set_printoptions(**options)
    for array in arrays(rng):
        for name in ("float32", rng.choice(DTYPES)):
            data = array * (1 - 2j) if name.startswith("complex") and np.isfinite(array).all() else array
            theirs = torch.tensor(data).to(getattr(torch, name))
            ours = facade.tensor(theirs.tolist(), dtype=getattr(facade, name)).reshape(array.shape)
            assert repr(ours) == repr(theirs)


def test_notes_and_formats_are_pytorchs():
    def texts(lib):
        x = lib.arange(24.0).div(7).requires_grad_()
        values = [x, x * 2, x.double().sum(), x[:9].exp(), lib.nn.Parameter(x.detach()[:2]), x.view(4, 6).max(1)]
        return [*map(str, values), f"{x[3]:.2f} {x[3]} {x[:2]} {x.shape} {x.dtype}"]

    assert texts(facade) == texts(torch)


def test_printing_compiles_and_launches_nothing():
    tensors = [facade.ones(700, 700) * 3, facade.ones(40, 40).bfloat16(), facade.ones(3, 2, dtype=facade.cfloat).T]
    facade.sync()
    before = facade.stats()
    assert all(repr(tensor).startswith("tensor([[") for tensor in tensors * 3)
    assert facade.stats() == before


def test_tensors_go_into_matplotlib():
    x, axes = facade.linspace(0, 1, 6), Figure().subplots()
    (line,) = axes.plot(x, x * 2)
    (from_scalars,) = axes.plot(list(x))
    assert line.get_xydata()[-1].tolist() == [1, 2] and from_scalars.get_xydata()[-1].tolist() == [5, 1]
    assert axes.scatter(x, x, c=x, s=x).get_offsets().shape == (6, 2)
    assert axes.hist(x, bins=2)[0].tolist() == [3, 3]
    assert axes.imshow(x.view(2, 3)).get_array().shape == (2, 3)
    assert axes.bar(facade.arange(6), x)[-1].get_height() == 1


def test_tensors_go_into_pandas_and_come_back():
    x = facade.arange(6.0).view(3, 2)
    frame = pd.DataFrame(x, columns=["a", "b"]).assign(c=x[:, 0] * 2)
    assert frame.dtypes.tolist() == [np.float32] * 3 and frame.c.tolist() == [0, 4, 8]
    assert pd.DataFrame({"a": x[:, 0]}).a.sum() == pd.Series(x[:, 0]).sum() == 6
    assert facade.tensor(frame.values)[:, :2].equal(x) and facade.tensor(frame.a).tolist() == [0, 2, 4]


def test_tensors_go_into_scikit_learn():
    x = facade.linspace(-1, 1, 20)[:, None] * 9
    train, test, train_labels, test_labels = train_test_split(x, (x[:, 0] > 0).long(), random_state=0)
    guesses = LogisticRegression().fit(train, train_labels).predict(test)
    assert confusion_matrix(test_labels, guesses).trace() == len(test) == 5
