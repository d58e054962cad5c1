"""Bad files are refused with their cause, and a failed save spoils nothing."""

import io
import os
import pickle
import random
import signal
import subprocess
import sys

import pytest
import torch

import facade
from facade.serialization import CorruptCheckpointError
from tests.serialization.helpers import both_formats, cross, rewritten


def saved(zipped):
    buffer = io.BytesIO()
    facade.save({"a": facade.arange(6.0), "b": [facade.arange(2)]}, buffer, _use_new_zipfile_serialization=zipped)
    return buffer.getvalue()


@both_formats
def test_a_file_cut_at_any_byte_is_refused(zipped):
    data = saved(zipped)
    for length in range(len(data)):
        with pytest.raises(CorruptCheckpointError, match="truncated|corrupt|empty"):
            facade.load(io.BytesIO(data[:length]))


@both_formats
def test_a_changed_byte_gives_a_loading_error_or_a_result(zipped):
    data, rng = saved(zipped), random.Random(0)
    for position in range(len(data)):
        damaged = bytearray(data)
        damaged[position] ^= rng.randrange(1, 256)
        try:
            loaded = facade.load(io.BytesIO(damaged))
        except pickle.UnpicklingError:
            continue
        # Only the zip format has checksums.
        assert not zipped or (loaded["a"].tolist(), loaded["b"][0].tolist()) == ([0, 1, 2, 3, 4, 5], [0, 1])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda name, data: data[:8] if name == "data/0" else data, "data/0 should have 308 bytes, but has 8"),
        (lambda name, data: None if name == "data/0" else data, "data/0 is missing"),
        (lambda name, data: data.replace(b"KMt", b"J\xff\xff\xff\x7ft"), "sizes exceed its data"),
        (lambda name, data: data.replace(b"KM\x85", b"J\xff\xff\xff\x7f\x85"), "exceeds its data"),
        (lambda name, data: data.replace(b"K\x01\x85", b"J\xff\xff\xff\xff\x85"), "impossible"),
        (lambda name, data: b"\x80\x05\x96" + b"\xff" * 5 + b"\0" * 3 if name == "data.pkl" else data, "truncated"),
    ],
)
def test_sizes_that_exceed_the_data_are_named(change, cause):
    with pytest.raises(CorruptCheckpointError, match=cause):
        facade.load(rewritten(torch.zeros(77), change))


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"<!DOCTYPE html>", "web page"),
        (pickle.dumps({}), "plain pickle"),
    ],
)
def test_a_file_of_another_kind_is_named(tmp_path, contents, cause):
    (tmp_path / "model.pt").write_bytes(contents)
    with pytest.raises(RuntimeError, match=f"model.pt.*{cause}"):
        facade.load(tmp_path / "model.pt")


@both_formats
def test_code_in_a_file_runs_only_when_asked(tmp_path, zipped):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(pickle.UnpicklingError, match="mkdir.*weights_only=False"):
        cross(MakesFolder(), torch, facade, zipped)
    assert not (tmp_path / "ran").exists()
    cross(MakesFolder(), torch, facade, zipped, weights_only=False)
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "program",
    [
        b"ctorch\nfloat32\nN}Vitemsize\nK\x01s\x86b.",  # Sets an attribute of a dtype.
        b"ctorch\nTensor\nN}Vadd\nK\x01s\x86b.",  # Replaces a method.
        b"ctorch\nsave\n.",
        b"ctorch.serialization._files\nos.getcwd\n.",
        b"c__builtin__\nbytearray\nJ\xff\xff\xff\x7f\x85R.",
    ],
)
def test_a_file_cannot_reach_beyond_the_allowed_names(program):
    with pytest.raises(pickle.UnpicklingError):
        facade.load(rewritten(None, lambda name, data: program if name == "data.pkl" else data))
    assert facade.float32.itemsize == 4 and callable(facade.Tensor.add)


def test_an_object_that_cannot_be_saved_leaves_the_earlier_file(tmp_path):
    facade.save(1, tmp_path / "a.pt")
    with pytest.raises(pickle.PicklingError):
        facade.save([facade.ones(2), lambda: None], tmp_path / "a.pt")
    assert (facade.load(tmp_path / "a.pt"), os.listdir(tmp_path)) == (1, ["a.pt"])


FULL_DISK_THEN_KILL = """
import os, resource, signal, sys, numpy, facade
large = facade.from_numpy(numpy.ones(100_000))
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
try:
    facade.save(large, sys.argv[1])
except OSError:
    print(os.listdir(os.path.dirname(sys.argv[1])), flush=True)
signal.signal(signal.SIGXFSZ, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
facade.save(large, sys.argv[1])
"""


def test_a_full_disk_or_a_kill_leaves_the_earlier_file(tmp_path):
    facade.save("earlier", tmp_path / "a.pt")
    run = subprocess.run([sys.executable, "-c", FULL_DISK_THEN_KILL, tmp_path / "a.pt"], capture_output=True, text=True)
    assert (run.stdout, run.returncode) == ("['a.pt']\n", -signal.SIGKILL)
    assert facade.load(tmp_path / "a.pt") == "earlier"


def test_saving_keeps_links_and_permissions(tmp_path):
    facade.save(1, tmp_path / "a.pt")
    (tmp_path / "a.pt").chmod(0o640)
    (tmp_path / "latest.pt").symlink_to("a.pt")
    facade.save(2, tmp_path / "latest.pt")
    assert (facade.load(tmp_path / "a.pt"), (tmp_path / "a.pt").stat().st_mode & 0o777) == (2, 0o640)


def test_a_missing_folder_or_file_is_reported(tmp_path):
    with pytest.raises(RuntimeError, match="does not exist"):
        facade.save(1, tmp_path / "nowhere" / "a.pt")
    with pytest.raises(FileNotFoundError):
        facade.load(tmp_path / "a.pt")
