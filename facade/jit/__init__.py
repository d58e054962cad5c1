"""Tracing: run a function's Python once, and replay what it recorded."""

from facade.jit._traced import Traced, TraceStats, trace, traced
from facade.runtime.traces import TraceError

__all__ = ["TraceError", "TraceStats", "Traced", "trace", "traced"]
