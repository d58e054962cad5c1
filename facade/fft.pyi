# Generated from the operator declarations by `make generate`. Do not edit.
# mypy: disable-error-code="override, misc, assignment"
from facade.core.tensor import Tensor
from facade.functions.fourier import Dims
from facade.functions.fourier import Sizes
from facade.runtime.dtypes import dtype
from typing import Any

def fft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None, *, out: Any = None) -> Tensor:
    """The discrete Fourier transform along `dim`, of the signal cut or padded to `n` points."""
def fft2(input: Tensor, s: Sizes = None, dim: Dims = ..., norm: str | None = None, *, out: Any = None) -> Tensor:
    """`fft` in two dimensions."""
def fftfreq(n: int, d: float = 1.0, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """The frequency of each result of `fft`, for `n` samples that are `d` apart."""
def fftn(input: Tensor, s: Sizes = None, dim: Dims = None, norm: str | None = None, *, out: Any = None) -> Tensor:
    """`fft` in several dimensions: by default all, or the last `len(s)`."""
def fftshift(input: Tensor, dim: Dims = None) -> Tensor:
    """Move the zero frequency to the middle of each of the dimensions."""
def hfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None, *, out: Any = None) -> Tensor:
    """The real `fft` of a Hermitian signal, from its first half."""
def hfft2(input: Tensor, s: Sizes = None, dim: Dims = ..., norm: str | None = None, *, out: Any = None) -> Tensor:
    """`hfft` in two dimensions."""
def hfftn(input: Tensor, s: Sizes = None, dim: Dims = None, norm: str | None = None, *, out: Any = None) -> Tensor:
    """`hfft` in several dimensions: by default all, or the last `len(s)`."""
def ifft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None, *, out: Any = None) -> Tensor:
    """The inverse of `fft`."""
def ifft2(input: Tensor, s: Sizes = None, dim: Dims = ..., norm: str | None = None, *, out: Any = None) -> Tensor:
    """`ifft` in two dimensions."""
def ifftn(input: Tensor, s: Sizes = None, dim: Dims = None, norm: str | None = None, *, out: Any = None) -> Tensor:
    """`ifft` in several dimensions: by default all, or the last `len(s)`."""
def ifftshift(input: Tensor, dim: Dims = None) -> Tensor:
    """The inverse of `fftshift`."""
def ihfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None, *, out: Any = None) -> Tensor:
    """The inverse of `hfft`."""
def ihfft2(input: Tensor, s: Sizes = None, dim: Dims = ..., norm: str | None = None, *, out: Any = None) -> Tensor:
    """`ihfft` in two dimensions."""
def ihfftn(input: Tensor, s: Sizes = None, dim: Dims = None, norm: str | None = None, *, out: Any = None) -> Tensor:
    """`ihfft` in several dimensions: by default all, or the last `len(s)`."""
def irfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None, *, out: Any = None) -> Tensor:
    """The inverse of `rfft`. Give `n` to get a signal of odd length."""
def irfft2(input: Tensor, s: Sizes = None, dim: Dims = ..., norm: str | None = None, *, out: Any = None) -> Tensor:
    """`irfft` in two dimensions."""
def irfftn(input: Tensor, s: Sizes = None, dim: Dims = None, norm: str | None = None, *, out: Any = None) -> Tensor:
    """`irfft` in several dimensions: by default all, or the last `len(s)`."""
def rfft(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None, *, out: Any = None) -> Tensor:
    """`fft` of a real signal, without the negative frequencies."""
def rfft2(input: Tensor, s: Sizes = None, dim: Dims = ..., norm: str | None = None, *, out: Any = None) -> Tensor:
    """`rfft` in two dimensions."""
def rfftfreq(n: int, d: float = 1.0, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """The frequency of each result of `rfft`, for `n` samples that are `d` apart."""
def rfftn(input: Tensor, s: Sizes = None, dim: Dims = None, norm: str | None = None, *, out: Any = None) -> Tensor:
    """`rfft` in several dimensions: by default all, or the last `len(s)`."""
