import pytest

import facade
from tests.oracle import agree, both_raise, sample


@pytest.mark.parametrize("name", ["fftn", "rfftn", "irfftn", "hfftn", "ihfftn"])
def test_transforms_take_more_dimensions_than_xla_does(name):
    agree(lambda lib: getattr(lib.fft, name)(sample(lib, 2, 3, 2, 3, 4), (3, 2, -1, 5), norm="forward"), atol=1e-4)


def test_frequencies_match_pytorch():
    agree(lambda lib: [lib.fft.fftfreq(5, 0.1), lib.fft.fftfreq(4), lib.fft.rfftfreq(5, dtype=lib.float64)])


@pytest.mark.parametrize(
    "options", [{}, {"pad_mode": "circular", "normalized": True}, {"center": False, "align_to_window": True}]
)
def test_stft_matches_pytorch(options):
    agree(
        lambda lib: lib.stft(sample(lib, 2, 30), 8, 3, 6, lib.hann_window(6), return_complex=True, **options), atol=1e-5
    )


def test_istft_undoes_stft():
    signal, window = sample(facade, 30), facade.hann_window(8)
    spectra = facade.stft(signal, 8, window=window, return_complex=True)
    assert facade.allclose(facade.istft(spectra, 8, window=window, length=30), signal, atol=1e-5)


@pytest.mark.parametrize(
    "program",
    [
        lambda lib: lib.fft.fft(lib.ones(4), norm="none"),
        lambda lib: lib.fft.rfft(lib.ones(4, dtype=lib.complex64)),
        lambda lib: lib.fft.irfft(lib.ones(1)),
        lambda lib: lib.fft.fft2(lib.ones(4, 4), dim=(0, 0)),
        lambda lib: lib.stft(lib.ones(16), 4, window=lib.ones(4)),
        lambda lib: lib.istft(lib.ones(3, 4, dtype=lib.complex64), 4, 4, window=lib.hann_window(4)),
    ],
)
def test_unsuitable_arguments_raise(program):
    both_raise(program)
