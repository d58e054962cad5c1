import pytest

from tests.functions.edges import agree_with_gradients, with_gradients
from tests.oracle import agree, both_raise

NUMBERS = [3 + 4j, 0j, -1j]


@pytest.mark.parametrize("name", ["abs", "angle", "sgn"])
def test_gradients_are_zero_at_the_origin(name):
    agree_with_gradients(name, NUMBERS, dtype="complex64")


def test_gradients_follow_the_conjugate_convention():
    agree(lambda lib: with_gradients(lib, lambda z: z.abs() ** 2 + (z.conj() * 2j).imag, NUMBERS, dtype="complex64"))


def test_parts_are_writable_views():
    def program(lib):
        z = lib.tensor(NUMBERS)
        real, pairs, mirrored = z.real, lib.view_as_real(z), z.conj()
        z.imag = lib.tensor([1.0, 2.0, 3.0])
        z.real[1:] += 10
        pairs[0, 1] = 7
        mirrored[2] = 5 + 5j
        return z, real, pairs, mirrored, z.imag.stride(), z.imag.storage_offset(), pairs.stride()

    agree(program)


def test_a_write_to_a_part_is_differentiated():
    def scale_imaginary(z):
        z = z.clone()
        z.imag.mul_(3)
        return z.abs()

    agree(lambda lib: with_gradients(lib, scale_imaginary, NUMBERS, dtype="complex64"))


def test_view_as_complex_aliases_its_pairs():
    def program(lib):
        pairs = lib.arange(6.0).view(3, 2)
        lib.view_as_complex(pairs).mul_(1j)
        return pairs

    agree(program)
    both_raise(lambda lib: lib.view_as_complex(lib.ones(2, 3).t()))
    both_raise(lambda lib: lib.ones(2).imag)


def test_resolving_a_conjugate_copies_only_a_conjugate_view():
    def program(lib):
        z = lib.tensor(NUMBERS)
        resolved = z.conj().resolve_conj()
        z.zero_()
        flags = [each.is_conj() for each in (z, z.conj(), z.conj().conj(), z.conj()[1:], resolved)]
        return resolved, flags, z.resolve_conj() is z, z.conj().imag.is_neg(), z.imag.is_neg()

    agree(program)
