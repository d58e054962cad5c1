import io

import pytest
import safetensors.torch
import torch

import facade
from tests.oracle import assert_same


def tensors(lib):
    x = lib.arange(6.0).view(2, 3)
    return {"a": x.bfloat16(), "b": x.t().contiguous(), "c": lib.tensor(7), "d": x > 2, "e": x[:0].clone()}


def test_files_cross_both_ways(tmp_path):
    facade.save(tensors(facade), tmp_path / "ours.safetensors")
    assert_same(tensors(facade), dict(sorted(safetensors.torch.load_file(tmp_path / "ours.safetensors").items())))
    safetensors.torch.save_file(tensors(torch), tmp_path / "theirs.bin")
    for source in (tmp_path / "theirs.bin", io.BytesIO((tmp_path / "theirs.bin").read_bytes())):
        assert_same(dict(sorted(facade.load(source).items())), tensors(torch))


def test_strided_and_shared_tensors_are_written_by_value(tmp_path):
    x = facade.arange(4).view(2, 2)
    facade.save({"x": x, "t": x.t()}, tmp_path / "a.safetensors")
    assert facade.load(tmp_path / "a.safetensors")["t"].tolist() == [[0, 2], [1, 3]]


def test_anything_but_a_dict_of_tensors_is_refused(tmp_path):
    with pytest.raises(ValueError, match="'epoch' is a int"):
        facade.save({"epoch": 3}, tmp_path / "a.safetensors")


def test_a_truncated_file_is_refused(tmp_path):
    (tmp_path / "a.safetensors").write_bytes(safetensors.torch.save(tensors(torch))[:-1])
    with pytest.raises(RuntimeError, match="a.safetensors.*truncated"):
        facade.load(tmp_path / "a.safetensors")
