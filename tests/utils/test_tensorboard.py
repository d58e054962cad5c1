import struct

import pytest
from tensorboardX.proto.event_pb2 import Event

import facade
from facade.utils.tensorboard import SummaryWriter


def logged(folder):
    """Each tag's step and value, from all the event files under `folder`."""
    found = {}
    for path in folder.rglob("events.*"):
        data = path.read_bytes()
        while data:
            (size,) = struct.unpack("<Q", data[:8])
            event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
            found |= {value.tag: (event.step, value) for value in event.summary.value}
    return found


def test_tensors_are_logged(tmp_path):
    weight = facade.nn.Parameter(facade.arange(4.0))
    with SummaryWriter(tmp_path) as writer:
        writer.add_scalar("loss", weight.sum(), facade.tensor(3))
        writer.add_scalars("group", {"half": facade.tensor(1.5).bfloat16()}, 4)
        writer.add_histogram("weight", weight, global_step=5)
        writer.add_image("one", facade.ones(3, 4, 6))
        writer.add_images("many", [facade.ones(3, 4, 6)] * 2)
        writer.add_text("note", "hello")
        writer.add_hparams({"lr": 0.1}, {"accuracy": facade.tensor(0.5)}, run_name="first")
    found = logged(tmp_path)
    scalars = [(found[tag][0], found[tag][1].simple_value) for tag in ("loss", "group", "accuracy")]
    assert scalars == [(3, 6), (4, 1.5), (0, 0.5)]
    assert (found["weight"][1].histo.sum, found["one"][1].image.width, found["many"][1].image.width) == (6, 6, 12)
    assert found["note/text_summary"][1].tensor.string_val == [b"hello"]
    assert writer.log_dir == str(tmp_path)


def test_what_cannot_be_stored_is_refused(tmp_path):
    with SummaryWriter(tmp_path) as writer, pytest.raises(NotImplementedError, match="double_precision"):
        writer.add_scalar("a", 1.0, double_precision=True)
