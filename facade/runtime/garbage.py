"""Stops a training step from setting off Python's garbage collector.

The collector runs whenever the number of objects has grown by a few hundred. A step's tape and pending work are
thousands of objects, which all die without its help when the step ends. But it keeps finding them alive, and so
goes through the whole heap every few dozen steps, which can take a quarter of a small model's time.
"""

from __future__ import annotations

import gc
import sys

OBJECTS_PER_OPERATION = 16
MANY_OPERATIONS = 128
MAX_THRESHOLD = 200_000

_DEFAULT = 700 if sys.version_info < (3, 13) else 2000
_threshold = _room = _DEFAULT
# The collector's count at the end of recent steps. It is only comparable between steps that had no collection.
_lowest_count: int | None = None


def make_room_for(operations: int) -> None:
    """Note the size of some of a step's work."""
    global _room
    _room = max(_room, min(_DEFAULT + OBJECTS_PER_OPERATION * operations, MAX_THRESHOLD))


def end_step() -> None:
    """Set the whole process's threshold above the step's own objects, unless the user has chosen one.

    Once the objects that outlive their steps add up to the usual threshold, it goes below their count for one step. So
    cycles are collected as often as they would be if a step made no objects at all.
    """
    global _threshold, _lowest_count
    if gc.get_threshold()[0] != _threshold:
        return
    count, wanted = gc.get_count()[0], _room
    if _threshold != _room:
        _lowest_count = None
    elif _lowest_count is None or count < _lowest_count:
        _lowest_count = count
    elif count > _lowest_count + _DEFAULT:
        wanted = max(_DEFAULT, count - _DEFAULT)  # Any lower, and one step would be searched again and again.
    if wanted != _threshold:
        gc.set_threshold(_threshold := wanted)
