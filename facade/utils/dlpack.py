"""Exchanging tensors with other libraries through DLPack."""

from facade.functions.sharing import from_dlpack, to_dlpack

__all__ = ["from_dlpack", "to_dlpack"]
