"""Takes the holes that a large compilation leaves in glibc's heap out of use, until the next one.

There are some 15,000, of every size, and `malloc` searches them each time that XLA's kernels ask for working memory.
That costs a step up to a quarter of its time. So their pages are given back, and the holes are allocated.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_size_t, c_void_p
from typing import Any
from xml.etree import ElementTree

from facade.runtime import allocator

# A larger hole is worth using, and there are few.
_LARGEST = 1 << 20
# A plug fits the smallest hole of its class, so it may leave a smaller hole for the next round.
_ROUNDS = 3
_HEADER, _ALIGNMENT = 8, 16
_plugs: list[int] = []


@contextmanager
def reopened() -> Iterator[None]:
    """Let the block use the holes, and then plug all that it leaves."""
    if (glibc := allocator.with_one_heap()) is None:
        yield
        return
    while _plugs:
        glibc.free(_plugs.pop())
    yield
    glibc.malloc_trim(0)
    for _ in range(_ROUNDS):
        for size in sorted(_sizes(glibc), reverse=True):
            _plugs.append(glibc.malloc(size // _ALIGNMENT * _ALIGNMENT - _HEADER))


def _sizes(glibc: Any) -> list[int]:
    """For each small hole, the least size in its class."""
    text, length = c_void_p(), c_size_t()
    stream = glibc.open_memstream(byref(text), byref(length))
    glibc.malloc_info(0, stream)
    glibc.fclose(stream)
    classes = ElementTree.fromstring(ctypes.string_at(text)).findall("heap[1]/sizes/size")
    glibc.free(text)
    counts = {int(each.attrib["from"]): int(each.attrib["count"]) for each in classes}
    return [size for size, count in counts.items() if size < _LARGEST for _ in range(count)]
