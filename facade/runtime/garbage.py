"""Stops a training step from setting off Python's garbage collector.

The collector runs whenever the number of objects has grown by a few hundred. A step's tape and pending work are
thousands of objects, which all die without its help when the step ends. But it keeps finding them alive, and so
goes through the whole heap every few dozen steps, which can take a quarter of a small model's time.
"""

from __future__ import annotations

import gc
import sys

OBJECTS_PER_OPERATION = 16
MAX_THRESHOLD = 200_000

_DEFAULT = 700 if sys.version_info < (3, 13) else 2000
_threshold = _DEFAULT


def make_room_for(operations: int) -> None:
    """Have the collector wait for that much more growth, for the whole process, unless the user has tuned it."""
    global _threshold
    wanted = min(_DEFAULT + OBJECTS_PER_OPERATION * operations, MAX_THRESHOLD)
    if gc.get_threshold()[0] == _threshold < wanted:
        _threshold = wanted
        gc.set_threshold(wanted)
