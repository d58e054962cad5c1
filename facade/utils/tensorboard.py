"""Logging for TensorBoard, on the tensorboardX package."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, Self

import numpy as np

from facade.core.anticipation import contents_of
from facade.core.tensor import Tensor
from facade.runtime import dtypes

__all__ = ["SummaryWriter"]


def _import_tensorboardx() -> Any:
    # It imports PyTorch, if that is installed, only to name a type. None in `sys.modules` makes it go without.
    hide_torch = "torch" not in sys.modules
    if hide_torch:
        sys.modules["torch"] = None  # type: ignore[assignment]
    try:
        import tensorboardX
    except ImportError as error:
        raise ImportError("SummaryWriter needs another package: pip install tensorboardX pillow") from error
    finally:
        if hide_torch:
            del sys.modules["torch"]
    return tensorboardX


_Writer = _import_tensorboardx().SummaryWriter


def _plain(item: Any) -> Any:
    """`item` with NumPy arrays in place of tensors."""
    if isinstance(item, Tensor):
        array = contents_of(item)
        return array.astype(dtypes.widen_half(item.dtype)._numpy)
    if isinstance(item, Mapping):
        return {key: _plain(part) for key, part in item.items()}
    if type(item) in (list, tuple):
        return type(item)(map(_plain, item))
    return item


def _passed_on(name: str) -> Callable[..., None]:
    """A method that tensorboardX has with PyTorch's arguments."""

    @wraps(getattr(_Writer, name))
    def method(self: SummaryWriter, *args: Any, **kwargs: Any) -> None:
        getattr(self._writer, name)(*_plain(args), **_plain(kwargs))

    return method


class SummaryWriter:
    """Writes event files into `log_dir`, by default a new folder under `runs/`. Logging a tensor reads it."""

    def __init__(
        self,
        log_dir: str | os.PathLike[str] | None = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: int = 120,
        filename_suffix: str = "",
    ) -> None:
        self._writer = _Writer(
            log_dir and os.fspath(log_dir), comment, purge_step, max_queue, flush_secs, filename_suffix
        )
        self.log_dir: str = self._writer.logdir

    def get_logdir(self) -> str:
        return self.log_dir

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: Any = None,
        walltime: float | None = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        """Log one number. `new_style` is only a hint, since TensorBoard shows both encodings alike."""
        if double_precision:
            raise NotImplementedError(
                "add_scalar: tensorboardX stores scalars as float32, so double_precision is refused"
            )
        self._writer.add_scalar(tag, _plain(scalar_value), _plain(global_step), walltime)

    def add_hparams(
        self,
        hparam_dict: dict[str, Any],
        metric_dict: dict[str, Any],
        hparam_domain_discrete: None = None,
        run_name: str | None = None,
        global_step: int | None = None,
    ) -> None:
        """Log a run's hyperparameters, with the results to compare runs by."""
        if hparam_domain_discrete:
            raise NotImplementedError("add_hparams: tensorboardX cannot store hparam_domain_discrete")
        settings = {name: value.item() if isinstance(value, Tensor) else value for name, value in hparam_dict.items()}
        self._writer.add_hparams(settings, _plain(metric_dict), run_name, global_step)

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: Any = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        """Log a batch of images as a grid."""
        self._writer.add_images(tag, np.asarray(_plain(img_tensor)), _plain(global_step), walltime, dataformats)

    add_audio = _passed_on("add_audio")
    add_custom_scalars = _passed_on("add_custom_scalars")
    add_embedding = _passed_on("add_embedding")
    add_figure = _passed_on("add_figure")
    add_histogram = _passed_on("add_histogram")
    add_histogram_raw = _passed_on("add_histogram_raw")
    add_image = _passed_on("add_image")
    add_mesh = _passed_on("add_mesh")
    add_pr_curve = _passed_on("add_pr_curve")
    add_pr_curve_raw = _passed_on("add_pr_curve_raw")
    add_scalars = _passed_on("add_scalars")
    add_text = _passed_on("add_text")
    add_video = _passed_on("add_video")
    flush = _passed_on("flush")
    close = _passed_on("close")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
