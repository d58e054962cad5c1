"""Messages between a loader and its workers.

An array crosses the socket in one system call, with no copy into a pickle. A `multiprocessing` queue reads small
pieces and needs the interpreter's lock after each, so it crawls while the main thread is recording a step.
"""

from __future__ import annotations

import io
import os
import pickle
import socket
import traceback
from contextlib import suppress
from typing import Any, NamedTuple
from weakref import WeakSet

import numpy as np

from facade.core.operators import Operator, all_operators
from facade.core.tensor import Tensor, wrap
from facade.runtime.devices import device
from facade.runtime.recording import read
from facade.runtime.values import HostArray, Spec, from_host, spec_of

_LEAST_SEPARATE_BYTES = 1 << 15
_WORD = np.dtype(np.int64)


def _tensor(array: HostArray, place: device | None) -> Tensor:
    return wrap(from_host(array, place))


def _operator(position: int, name: str) -> Operator:
    if position >= len(all_operators) or all_operators[position].name != name:
        raise RuntimeError(f"the main process does not have the operator {name}; import its module there too")
    return all_operators[position]


class _Pickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if type(obj) is Tensor and not obj.requires_grad and not obj.__dict__:
            return _tensor, (np.asarray(read(obj._value()), order="C"), obj._spec.device)
        if isinstance(obj, Spec):
            return spec_of, (obj.shape, obj.dtype, obj.device)
        if isinstance(obj, Operator):
            return _operator, (all_operators.index(obj), obj.name)
        return NotImplemented


class Raised:
    """An exception on its way to another process."""

    def __init__(self, error: BaseException, where: str) -> None:
        self._story = f"{type(error).__name__} was raised {where}:\n{''.join(traceback.format_exception(error))}"
        self._pickles = []
        for form in (error, type(error)):
            with suppress(Exception):
                self._pickles.append(pickle.dumps(form))

    def rebuild(self) -> BaseException:
        """The exception itself if it survives pickling, or else one of its type, or else a RuntimeError."""
        for pickled in self._pickles:
            with suppress(Exception):
                error = pickle.loads(pickled)
                if isinstance(error, type):
                    return error(self._story)
                error.add_note(self._story)
                return error
        return RuntimeError(self._story)


class Message(NamedTuple):
    number: int
    frames: list[Any]

    @classmethod
    def of(cls, number: int, content: Any) -> Message:
        stream, large = io.BytesIO(), []

        def keep_inside(buffer: pickle.PickleBuffer) -> bool:
            small = buffer.raw().nbytes < _LEAST_SEPARATE_BYTES
            if not small:
                large.append(buffer.raw())
            return small

        _Pickler(stream, 5, buffer_callback=keep_inside).dump(content)
        return cls(number, [stream.getvalue(), *large])

    def open(self) -> Any:
        """The content. If the sender failed to make it, this raises the sender's exception."""
        content = pickle.loads(self.frames[0], buffers=self.frames[1:])
        if isinstance(content, Raised):
            raise content.rebuild()
        return content


class Channel:
    """One end of a connection. Both methods raise an OSError once the other end has gone."""

    def __init__(self, end: socket.socket) -> None:
        self._socket = end

    def send(self, message: Message) -> None:
        self._socket.setblocking(True)  # Whatever `socket.setdefaulttimeout` says.
        header = np.array([message.number, len(message.frames), *map(len, message.frames)], _WORD)
        for frame in (header.data, *message.frames):
            self._socket.sendall(frame)

    def receive(self) -> Message:
        self._socket.setblocking(True)
        number, count = self._read(2 * _WORD.itemsize).view(_WORD).tolist()
        return Message(number, [self._read(size) for size in self._read(count * _WORD.itemsize).view(_WORD)])

    def _read(self, size: int) -> HostArray:
        data, done = np.empty(size, np.uint8), 0
        while done < size:
            received = self._socket.recv_into(data[done:].data, 0, socket.MSG_WAITALL)
            if not received:
                raise ConnectionError("the other process has closed the connection")
            done += received
        return data

    def hang_up(self) -> None:
        """End the conversation, which wakes any thread that waits at either end."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Let go of this process's copy of the socket."""
        self._socket.close()

    def __del__(self) -> None:
        self.close()


_parent_ends: WeakSet[Channel] = WeakSet()


def connected() -> tuple[Channel, Channel]:
    """The ends for this process and for a child."""
    ours, theirs = map(Channel, socket.socketpair())
    _parent_ends.add(ours)
    return ours, theirs


def _close_parent_ends() -> None:
    """A worker learns of its parent's death only if no other child holds the parent's end open."""
    for channel in list(_parent_ends):
        channel.close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_parent_ends)
