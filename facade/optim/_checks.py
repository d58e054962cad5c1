"""Checks of the options that optimizers are made with."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from facade.core.tensor import Tensor

_NOT_NEGATIVE = {
    "lr": "learning rate",
    "eps": "epsilon value",
    **{
        name: f"{name} value"
        for name in ("alpha", "initial_accumulator_value", "lr_decay", "momentum", "momentum_decay", "weight_decay")
    },
}


def check_options(options: Mapping[str, Any]) -> None:
    """Refuse values that make no sense. An option's name means the same in every optimizer."""
    for name, label in _NOT_NEGATIVE.items():
        if name in options and not _single(options[name], name) >= 0:
            raise ValueError(f"Invalid {label}: {options[name]}; it must not be negative")
    for index, beta in enumerate(options.get("betas", ())):
        if not 0 <= _single(beta, f"betas[{index}]") < 1:
            raise ValueError(f"Invalid beta parameter at index {index}: {beta}; it must be in [0, 1)")
    if not 0 <= options.get("rho", 0) <= 1:
        raise ValueError(f"Invalid rho value: {options['rho']}; it must be in [0, 1]")


def _single(value: Any, name: str) -> Any:
    if not isinstance(value, Tensor):
        return value
    if value.numel() != 1:
        raise ValueError(f"Tensor {name} must be 1-element, but has shape {list(value.shape)}")
    return value.detach().item()
