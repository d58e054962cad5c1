"""Names for memory layouts, which scripts pass around. XLA chooses the real layouts."""

from __future__ import annotations


class memory_format:
    """A preferred order of dimensions in memory. It is only a speed hint, and has no effect."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"torch.{self._name}"

    def __reduce__(self) -> str:
        return self._name


class layout:
    """How a tensor is stored. Only dense tensors, `strided`, exist."""

    def __repr__(self) -> str:
        return "torch.strided"

    def __reduce__(self) -> str:
        return "strided"


contiguous_format = memory_format("contiguous_format")
preserve_format = memory_format("preserve_format")
channels_last = memory_format("channels_last")
channels_last_3d = memory_format("channels_last_3d")
strided = layout()


def check_memory_format(given: object) -> str:
    if given is not None and not isinstance(given, memory_format):
        raise TypeError(f"memory_format must be one such as facade.contiguous_format, not {given!r}")
    return (given or contiguous_format)._name
