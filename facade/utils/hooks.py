"""The handle that every `register_*_hook` method returns."""

from facade.core.hooks import RemovableHandle

__all__ = ["RemovableHandle"]
