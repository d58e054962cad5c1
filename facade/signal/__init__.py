"""Signal processing."""

from facade.signal import windows

__all__ = ["windows"]
