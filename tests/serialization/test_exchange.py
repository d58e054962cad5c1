"""Each library reads the other's files."""

import argparse
import gzip
import io
import pickle
import zipfile
from collections import Counter, OrderedDict
from pathlib import Path

import numpy as np
import pytest
import torch

import facade
from tests.oracle import sample
from tests.serialization.helpers import both_formats, cross, every_direction, rewritten

DTYPES = "bool uint8 int8 int16 int32 int64 uint16 uint32 uint64 float16 bfloat16 float32 float64 complex64 complex128"


@both_formats
@pytest.mark.parametrize("name", DTYPES.split())
@every_direction
def test_every_dtype_crosses(writer, reader, zipped, name):
    if not zipped and reader is torch and name in ("uint16", "uint32", "uint64"):
        pytest.skip("PyTorch cannot read these dtypes from its older format")
    dtype = getattr(writer, name)
    saved = [writer.tensor(data, dtype=dtype) for data in ([[0, 1, 1], [1, 0, 100]], 1, [[], []])]
    loaded = cross(saved, writer, reader, zipped)
    assert [(t.dtype, t.shape, t.tolist()) for t in loaded] == [
        (getattr(reader, name), tuple(t.shape), t.tolist()) for t in saved
    ]


def assortment(lib):
    return {
        "containers": (1, [2.5, None], {"é": True}, {3}, OrderedDict(b=1, a=2), Counter("aab")),
        "scalars": [1 << 70, 2j, b"\xff\x00", bytearray(b"ab")],
        "torch's": [lib.Size([2, 3]), lib.bfloat16, lib.device("cpu"), lib.device("cuda", 1), lib.strided],
    }


@both_formats
@every_direction
def test_containers_and_small_types_cross(writer, reader, zipped):
    loaded = cross(assortment(writer), writer, reader, zipped)
    assert loaded == assortment(reader)
    assert type(loaded["torch's"][0]) is reader.Size


@pytest.mark.parametrize("protocol", [1, 3, 4, 5])
@every_direction
def test_other_pickle_protocols_cross(writer, reader, protocol):
    loaded = cross(
        [writer.arange(3), assortment(writer)], writer, reader, protocol=protocol, weights_only=reader is facade
    )
    assert (loaded[0].tolist(), loaded[1]) == ([0, 1, 2], assortment(reader))


@every_direction
def test_parameters_keep_their_class_flags_and_attributes(writer, reader):
    tagged, plain = writer.nn.Parameter(writer.ones(2), requires_grad=False), writer.ones(1, requires_grad=True)
    tagged.decay, plain.note = 0.1, "x"
    weight = writer.nn.Parameter(writer.ones(2))
    loaded = cross([weight, tagged, plain, weight * 2, weight], writer, reader)
    assert [type(t) for t in loaded[:4]] == [reader.nn.Parameter] * 2 + [reader.Tensor] * 2
    assert [t.requires_grad for t in loaded[:4]] == [True, False, True, True]
    assert (loaded[1].decay, loaded[2].note, loaded[3].is_leaf) == (0.1, "x", True)
    assert loaded[0] is loaded[4]


def views(lib):
    x = lib.arange(24.0).view(2, 3, 4)
    return [x[1, :, ::2], x, x.detach(), x.permute(2, 0, 1), x.view(6, 4), x[0, 1].expand(2, 4), x[1, 2, 3], x[:0]]


@both_formats
@pytest.mark.parametrize("first", [0, 1, 3])
@every_direction
def test_aliases_stay_aliases_with_their_strides(writer, reader, zipped, first):
    loaded, expected = cross(views(writer)[first:], writer, reader, zipped), views(torch)[first:]
    assert [(t.stride(), t.storage_offset()) for t in loaded[:-1]] == [
        (t.stride(), t.storage_offset()) for t in expected[:-1]
    ]
    for target in (0, 1, -2):
        assert [t.tolist() for t in loaded] == [t.tolist() for t in expected]
        loaded[target].add_(100), expected[target].add_(100)
    assert [t.tolist() for t in loaded] == [t.tolist() for t in expected]


def test_a_clone_does_not_become_an_alias():
    x = facade.ones(2)
    first, second = cross([x, x.clone()], facade, facade)
    first.zero_()
    assert second.tolist() == [1, 1]


def test_lazily_conjugated_and_negated_tensors_load_with_their_values():
    z = torch.tensor([1 + 2j, 3 - 4j])
    assert [t.tolist() for t in cross([z.conj(), torch._neg_view(z)], torch, facade)] == [
        [1 - 2j, 3 + 4j],
        [-1 - 2j, -3 + 4j],
    ]


@every_direction
def test_named_results_cross(writer, reader):
    loaded = cross(writer.tensor([[1.0, 5.0]]).max(1), writer, reader, weights_only=False)
    assert (loaded.values.tolist(), loaded.indices.tolist()) == ([5], [1])


@every_direction
def test_training_continues_from_the_other_librarys_optimizer_state(writer, reader):
    def train(lib, checkpoint=None):
        weight = lib.nn.Parameter(sample(lib, 3)) if checkpoint is None else checkpoint["weight"]
        optimizer = lib.optim.Adam([weight], lr=0.1)
        if checkpoint is not None:
            optimizer.load_state_dict(checkpoint["optimizer"])
        for _ in range(2):
            optimizer.zero_grad()
            (weight * weight).sum().backward()
            optimizer.step()
        return {"weight": weight, "optimizer": optimizer.state_dict()}

    resumed = train(reader, cross(train(writer), writer, reader))["weight"]
    np.testing.assert_allclose(resumed.tolist(), train(torch, train(torch))["weight"].tolist(), atol=1e-6)


def test_saving_and_loading_compile_nothing():
    large = facade.from_numpy(np.ones((1024, 512), np.float32))
    before = facade.stats()
    loaded = cross([large.t(), large[5:], large], facade, facade)
    assert [t.numpy().sum() for t in loaded] == [1024 * 512, 1019 * 512, 1024 * 512]
    assert facade.stats().compiles == before.compiles


def test_pytorch_can_map_a_saved_file_into_memory(tmp_path):
    facade.save([facade.ones(3, dtype=facade.int8), facade.arange(5.0)], tmp_path / "a.pt")
    loaded = torch.load(tmp_path / "a.pt", mmap=True)
    assert [t.data_ptr() % 64 for t in loaded] == [0, 0]
    assert loaded[1].tolist() == [0, 1, 2, 3, 4]


@both_formats
@every_direction
def test_a_file_object_is_used_from_its_position(writer, reader, zipped):
    buffer = io.BytesIO()
    buffer.write(b"header")
    writer.save(writer.arange(3), buffer, _use_new_zipfile_serialization=zipped)
    buffer.seek(6)
    assert reader.load(buffer).tolist() == [0, 1, 2]


def test_gzip_files_work(tmp_path):
    with gzip.open(tmp_path / "a.gz", "wb") as file:
        facade.save(facade.arange(3), file)
    with gzip.open(tmp_path / "a.gz") as file:
        assert facade.load(file).tolist() == [0, 1, 2]


def test_a_compressed_archive_loads():
    assert facade.load(rewritten(torch.zeros(9000), lambda _, data: data, zipfile.ZIP_DEFLATED)).shape == (9000,)


def test_a_file_from_a_big_endian_machine_loads():
    entries = {"byteorder": b"big", "data/0": np.array([1.5, 2], ">f4").tobytes()}
    assert facade.load(rewritten(torch.zeros(2), entries.get)).tolist() == [1.5, 2]


def test_a_file_without_checksums_loads():
    torch.serialization.set_crc32_options(False)
    try:
        assert cross(torch.arange(3), torch, facade).tolist() == [0, 1, 2]
    finally:
        torch.serialization.set_crc32_options(True)


def saved_on_a_gpu():
    return rewritten(torch.ones(2), lambda _, data: data.replace(b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:7"))


@pytest.mark.parametrize("where", ["cpu", facade.device("cpu"), {"cuda:7": "cpu"}, lambda storage, location: storage])
def test_map_location_brings_a_gpus_tensors_to_the_cpu(where):
    loaded = facade.load(saved_on_a_gpu(), map_location=where)
    assert (loaded.device.type, loaded.tolist()) == ("cpu", [1, 1])


@pytest.mark.parametrize("where", [None, {"cuda:1": "cpu"}, lambda storage, location: None])
def test_a_missing_device_is_reported_with_the_remedy(where):
    with pytest.raises(RuntimeError, match="cuda:7.*map_location='cpu'"):
        facade.load(saved_on_a_gpu(), map_location=where)


@both_formats
def test_other_objects_load_only_when_allowed(zipped):
    saved = {"args": argparse.Namespace(lr=0.1), "array": np.arange(2)}
    with pytest.raises(pickle.UnpicklingError, match="argparse.Namespace"):
        cross(saved, torch, facade, zipped)
    assert cross(saved, torch, facade, zipped, weights_only=False)["array"].tolist() == [0, 1]
    reconstruct = np.arange(2).__reduce__()[0]
    with facade.serialization.safe_globals(
        [argparse.Namespace, reconstruct, np.ndarray, np.dtype, np.dtypes.Int64DType]
    ):
        assert cross(saved, torch, facade, zipped)["args"].lr == 0.1
    assert facade.serialization.get_safe_globals() == []


def test_sparse_tensors_are_refused_by_name():
    with pytest.raises(RuntimeError, match="sparse.*facade lacks"):
        cross(torch.eye(2).to_sparse(), torch, facade)


def test_the_file_that_the_first_version_wrote_still_opens():
    path = Path(__file__).with_name("checkpoint-0.1.pt")
    for lib in (facade, torch):
        loaded = lib.load(path)
        assert isinstance(loaded["weight"], lib.nn.Parameter)
        assert loaded["weight"].tolist() == [[0, 1, 2], [3, 4, 5]]
        assert (loaded["half"].dtype, loaded["half"].tolist()) == (lib.bfloat16, [1.5, -2])
        assert loaded["about"] == {"epoch": 3, "size": (2, 3), "dtype": lib.float16, "device": lib.device("cpu")}
        loaded["column"].zero_()
        assert loaded["weight"].tolist() == [[0, 0, 2], [3, 0, 5]]
    facade.set_rng_state(facade.load(path)["random"])
    assert facade.initial_seed() == 7
