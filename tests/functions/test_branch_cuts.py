import numpy as np
import pytest

from tests.oracle import agree

PARTS = [0.0, -0.0, 1e-12, -1e-6, 0.5, -0.5, 2, -2, 30, -30]
GRID = np.array([complex(real, imaginary) for real in PARTS for imaginary in PARTS], np.complex64)
FUNCTIONS = "sqrt rsqrt log log1p acos acosh asin asinh atan atanh sin cos tan sinh cosh tanh expm1 exp2 sigmoid sgn"


@pytest.mark.parametrize("name", FUNCTIONS.split())
@pytest.mark.sampled(every=5)
def test_a_complex_function_takes_pytorchs_side_of_its_cut_and_keeps_its_digits_near_zero(name, tier):
    points = GRID[GRID != 0] if name in ("rsqrt", "log") else GRID
    agree(lambda lib: getattr(lib, name)(lib.tensor(points)), rtol=3e-5, atol=1e-30)


@pytest.mark.parametrize("name", FUNCTIONS.split())
def test_its_gradient_holds_on_both_sides_of_the_axes(name):
    def program(lib):
        z = lib.tensor([0.5 + 2j, -2 + 0.5j, -0.5 - 2j, 2 - 0.5j], requires_grad=True)
        return lib.autograd.grad(getattr(lib, name)(z), z, z.detach())

    agree(program, rtol=3e-5)
