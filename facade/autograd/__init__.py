"""Automatic differentiation: backward passes, custom Functions and gradient checks."""

from facade.autograd import function, functional, graph, profiler
from facade.autograd._numerical import GradcheckError, gradcheck, gradgradcheck
from facade.autograd._passes import backward, grad
from facade.autograd.anomaly_mode import detect_anomaly, set_detect_anomaly
from facade.autograd.function import Function
from facade.core.modes import enable_grad, inference_mode, no_grad, set_grad_enabled
from facade.core.tensor import Tensor as Variable

__all__ = [
    "Function",
    "GradcheckError",
    "Variable",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "function",
    "functional",
    "grad",
    "gradcheck",
    "gradgradcheck",
    "graph",
    "inference_mode",
    "no_grad",
    "profiler",
    "set_detect_anomaly",
    "set_grad_enabled",
]
