"""The short-time Fourier transform and its inverse."""

from __future__ import annotations

import jax.numpy as jnp

from facade.core.autocasting import FLOAT32
from facade.core.declare import op
from facade.core.kernels import Array, require
from facade.core.promotion import Promotion
from facade.functions.padding import NUMPY_MODES

_WINDOWED = Promotion(integers="refuse", widen_half=False)
_LEAST_ENVELOPE = 1e-11


def _hop_and_window(
    input: Array, n_fft: int, hop_length: int | None, win_length: int | None, window: Array | None
) -> tuple[int, int, Array]:
    """The hop, the window's own length, and the window centred in `n_fft` points."""
    hop = n_fft // 4 if hop_length is None else hop_length
    width = n_fft if win_length is None else win_length
    if input.dtype.itemsize < 4:
        raise NotImplementedError(f"not implemented for {input.dtype}; convert the input to float32")
    if hop <= 0 or not 0 < width <= n_fft:
        raise RuntimeError(f"expected hop_length > 0 and 0 < win_length <= n_fft, but got {hop}, {width} and {n_fft}")
    if window is None:
        window = jnp.ones(width, input.real.dtype)
    if window.shape != (width,):
        raise RuntimeError(f"the window must have shape [{width}], as win_length says, not {list(window.shape)}")
    before = (n_fft - width) // 2
    return hop, width, jnp.pad(window, (before, n_fft - width - before))


def _frame_positions(count: int, hop: int, n_fft: int) -> Array:
    return jnp.arange(count, dtype=jnp.int32)[:, None] * hop + jnp.arange(n_fft, dtype=jnp.int32)


def _pad_last(signal: Array, before: int, after: int, mode: str = "constant") -> Array:
    return jnp.pad(signal, [(0, 0)] * (signal.ndim - 1) + [(before, after)], mode)


def _centred(signal: Array, margin: int, pad_mode: str) -> Array:
    if pad_mode not in NUMPY_MODES:
        raise NotImplementedError(f"pad_mode must be one of {list(NUMPY_MODES)}, not {pad_mode!r}")
    if pad_mode in ("reflect", "circular") and margin > signal.shape[-1] - (pad_mode == "reflect"):
        raise RuntimeError(f"a signal of {signal.shape[-1]} points is too short for {margin} of {pad_mode} padding")
    return _pad_last(signal, margin, margin, NUMPY_MODES[pad_mode])


@op(promote=_WINDOWED, autocast=FLOAT32, out=False, node="TransposeBackward0")
def stft(
    input: Array,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Array | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Array:
    """The Fourier transforms of overlapping windowed frames, as (batch, frequency, frame)."""
    is_complex = jnp.iscomplexobj(input)
    if input.ndim not in (1, 2):
        raise RuntimeError(f"expected a 1D or 2D tensor, but got shape {list(input.shape)}")
    if return_complex is None and not is_complex:
        raise RuntimeError("a real input needs return_complex to be given; True is the usual choice")
    if onesided and is_complex:
        raise RuntimeError("the result cannot be onesided when the input or the window is complex")
    if center and align_to_window is not None:
        raise RuntimeError("align_to_window can be given only with center=False")
    hop, width, window = _hop_and_window(input, n_fft, hop_length, win_length, window)
    signal = _centred(input, n_fft // 2, pad_mode) if center else input
    if signal.shape[-1] < n_fft:
        raise RuntimeError(f"n_fft is {n_fft}, but the signal has only {signal.shape[-1]} points")
    if align_to_window:
        signal = _pad_last(signal, (n_fft - width) // 2, (n_fft - width + 1) // 2)

    frames = signal[..., _frame_positions(1 + (signal.shape[-1] - n_fft) // hop, hop, n_fft)] * window
    transform = jnp.fft.fft if is_complex or onesided is False else jnp.fft.rfft
    spectra = transform(frames, norm="ortho" if normalized else None).mT
    return jnp.stack([spectra.real, spectra.imag], -1) if return_complex is False else spectra


@op(out=False, node="DivBackward0")
def istft(
    input: Array,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Array | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Array:
    """The signal whose `stft` is nearest to `input`, cut or padded to `length` if that is given."""
    if not jnp.iscomplexobj(input) or input.ndim not in (2, 3) or input.size == 0:
        raise RuntimeError(f"expected the complex 2D or 3D result of stft, but got {input.dtype}{list(input.shape)}")
    hop, width, window = _hop_and_window(input, n_fft, hop_length, win_length, window)
    bins, count = input.shape[-2:]
    onesided = bins != n_fft if onesided is None else onesided
    if bins != (n_fft // 2 + 1 if onesided else n_fft):
        raise RuntimeError(f"{bins} frequencies do not suit n_fft={n_fft} with onesided={onesided}")
    if hop > width:
        raise RuntimeError(f"hop_length must not exceed win_length, but they are {hop} and {width}")
    if onesided if return_complex else jnp.iscomplexobj(window):
        raise RuntimeError("a complex signal needs a two-sided input, and a complex window needs return_complex=True")

    transform = jnp.fft.ifft if return_complex else jnp.fft.irfft
    frames = transform(input.mT, n_fft, norm="ortho" if normalized else None) * window
    positions, covered = _frame_positions(count, hop, n_fft), n_fft + hop * (count - 1)
    start = n_fft // 2 if center else 0
    kept = slice(start, covered - start if length is None else start + length)

    def overlapped(parts: Array) -> Array:
        return jnp.zeros((*parts.shape[:-2], covered), parts.dtype).at[..., positions].add(parts)[..., kept]

    envelope = overlapped(jnp.broadcast_to(window * window, positions.shape))
    require(jnp.abs(envelope) >= _LEAST_ENVELOPE, RuntimeError, "the overlapped windows add up to zero somewhere")
    signal = overlapped(frames) / envelope
    return signal if length is None else _pad_last(signal, 0, length - signal.shape[-1])
