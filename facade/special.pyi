# Generated from the operator declarations by `make generate`. Do not edit.
# mypy: disable-error-code="override, misc, assignment"
from facade.core.kernels import Number
from facade.core.tensor import Tensor
from facade.functions.reductions import Dims
from facade.runtime.dtypes import dtype
from typing import Any

def airy_ai(input: Tensor, *, out: Any = None) -> Tensor:
    """The Airy function Ai. As in PyTorch, it has no gradient."""
def bessel_j0(input: Tensor, *, out: Any = None) -> Tensor:
    """The Bessel function of the first kind, of order 0. As in PyTorch, it has no gradient."""
def bessel_j1(input: Tensor, *, out: Any = None) -> Tensor:
    """The Bessel function of the first kind, of order 1. As in PyTorch, it has no gradient."""
def bessel_y0(input: Tensor, *, out: Any = None) -> Tensor:
    """The Bessel function of the second kind, of order 0. As in PyTorch, it has no gradient."""
def bessel_y1(input: Tensor, *, out: Any = None) -> Tensor:
    """The Bessel function of the second kind, of order 1. As in PyTorch, it has no gradient."""
def chebyshev_polynomial_t(x: Tensor | Number, n: Tensor | Number, *, out: Any = None) -> Tensor:
    """The Chebyshev polynomial of the first kind of degree `n`, or zero if `n` is negative. As in PyTorch, it has no gradient."""
def chebyshev_polynomial_u(x: Tensor | Number, n: Tensor | Number, *, out: Any = None) -> Tensor:
    """The Chebyshev polynomial of the second kind of degree `n`, or zero if `n` is negative. As in PyTorch, it has no gradient."""
def chebyshev_polynomial_v(x: Tensor | Number, n: Tensor | Number, *, out: Any = None) -> Tensor:
    """The Chebyshev polynomial of the third kind of degree `n`, or zero if `n` is negative. As in PyTorch, it has no gradient."""
def chebyshev_polynomial_w(x: Tensor | Number, n: Tensor | Number, *, out: Any = None) -> Tensor:
    """The Chebyshev polynomial of the fourth kind of degree `n`, or zero if `n` is negative. As in PyTorch, it has no gradient."""
def digamma(input: Tensor, *, out: Any = None) -> Tensor:
    """The derivative of `lgamma`."""
def entr(input: Tensor, *, out: Any = None) -> Tensor:
    """`-input * log(input)`: zero at zero, and minus infinity below it."""
def erf(input: Tensor, *, out: Any = None) -> Tensor:
    """The error function."""
def erfc(input: Tensor, *, out: Any = None) -> Tensor:
    """`1 - erf(input)`, accurate when it is small."""
def erfcx(input: Tensor, *, out: Any = None) -> Tensor:
    """`exp(input ** 2) * erfc(input)`, without overflow."""
def erfinv(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of `erf`."""
def exp2(input: Tensor, *, out: Any = None) -> Tensor:
    """Raise 2 to each element."""
def expit(input: Tensor, *, out: Any = None) -> Tensor:
    """The logistic function of each element."""
def expm1(input: Tensor, *, out: Any = None) -> Tensor:
    """`exp(input) - 1`, accurate near zero."""
def gammainc(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The regularised lower incomplete gamma function of shape `input`, at `other`."""
def gammaincc(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """`1 - igamma(input, other)`, accurate when it is small."""
def gammaln(input: Tensor, *, out: Any = None) -> Tensor:
    """The logarithm of the magnitude of the gamma function."""
def hermite_polynomial_h(x: Tensor | Number, n: Tensor | Number, *, out: Any = None) -> Tensor:
    """The physicists' Hermite polynomial of degree `n`, or zero if `n` is negative. As in PyTorch, it has no gradient."""
def hermite_polynomial_he(x: Tensor | Number, n: Tensor | Number, *, out: Any = None) -> Tensor:
    """The probabilists' Hermite polynomial of degree `n`, or zero if `n` is negative. As in PyTorch, it has no gradient."""
def i0(input: Tensor, *, out: Any = None) -> Tensor:
    """The modified Bessel function of the first kind, of order 0."""
def i0e(input: Tensor, *, out: Any = None) -> Tensor:
    """`exp(-abs(input)) * i0(input)`, without overflow."""
def i1(input: Tensor, *, out: Any = None) -> Tensor:
    """The modified Bessel function of the first kind, of order 1."""
def i1e(input: Tensor, *, out: Any = None) -> Tensor:
    """`exp(-abs(input)) * i1(input)`, without overflow."""
def laguerre_polynomial_l(x: Tensor | Number, n: Tensor | Number, *, out: Any = None) -> Tensor:
    """The Laguerre polynomial of degree `n`, or zero if `n` is negative. As in PyTorch, it has no gradient."""
def legendre_polynomial_p(x: Tensor | Number, n: Tensor | Number, *, out: Any = None) -> Tensor:
    """The Legendre polynomial of degree `n`, or zero if `n` is negative. As in PyTorch, it has no gradient."""
def log1p(input: Tensor, *, out: Any = None) -> Tensor:
    """`log(1 + input)`, accurate near zero."""
def log_ndtr(input: Tensor, *, out: Any = None) -> Tensor:
    """The logarithm of `ndtr`, accurate in both tails."""
def log_softmax(input: Tensor, dim: int, dtype: dtype | None = None, *, out: Any = None) -> Tensor:
    """The logarithm of `softmax`, computed without overflow."""
def logit(input: Tensor, eps: Tensor | Number | None = None, *, out: Any = None) -> Tensor:
    """The inverse of `sigmoid`. With `eps`, the input is first clamped to the range from `eps` to `1 - eps`."""
def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False, *, out: Any = None) -> Tensor:
    """`log(sum(exp(input)))` along `dim`, without overflow."""
def modified_bessel_i0(input: Tensor, *, out: Any = None) -> Tensor:
    """The same as `i0`. As in PyTorch, it has no gradient."""
def modified_bessel_i1(input: Tensor, *, out: Any = None) -> Tensor:
    """The same as `i1`. As in PyTorch, it has no gradient."""
def modified_bessel_k0(input: Tensor, *, out: Any = None) -> Tensor:
    """The modified Bessel function of the second kind, of order 0. As in PyTorch, it has no gradient."""
def modified_bessel_k1(input: Tensor, *, out: Any = None) -> Tensor:
    """The modified Bessel function of the second kind, of order 1. As in PyTorch, it has no gradient."""
def multigammaln(input: Tensor, p: int, *, out: Any = None) -> Tensor:
    """The logarithm of the multivariate gamma function of dimension `p`."""
def ndtr(input: Tensor, *, out: Any = None) -> Tensor:
    """The standard normal distribution function."""
def ndtri(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of `ndtr`."""
def polygamma(n: int, input: Tensor, *, out: Any = None) -> Tensor:
    """The `n`th derivative of `digamma`."""
def psi(input: Tensor, *, out: Any = None) -> Tensor:
    """The derivative of `lgamma`."""
def round(input: Tensor, *, decimals: int = 0, out: Any = None) -> Tensor:
    """Round to `decimals` places. A tie goes to the even neighbour."""
def scaled_modified_bessel_k0(input: Tensor, *, out: Any = None) -> Tensor:
    """`exp(input) * modified_bessel_k0(input)`. As in PyTorch, it has no gradient."""
def scaled_modified_bessel_k1(input: Tensor, *, out: Any = None) -> Tensor:
    """`exp(input) * modified_bessel_k1(input)`. As in PyTorch, it has no gradient."""
def shifted_chebyshev_polynomial_t(x: Tensor | Number, n: Tensor | Number, *, out: Any = None) -> Tensor:
    """The shifted Chebyshev polynomial of the first kind of degree `n`, or zero if `n` is negative. As in PyTorch, it has no gradient."""
def shifted_chebyshev_polynomial_u(x: Tensor | Number, n: Tensor | Number, *, out: Any = None) -> Tensor:
    """The shifted Chebyshev polynomial of the second kind of degree `n`, or zero if `n` is negative. As in PyTorch, it has no gradient."""
def shifted_chebyshev_polynomial_v(x: Tensor | Number, n: Tensor | Number, *, out: Any = None) -> Tensor:
    """The shifted Chebyshev polynomial of the third kind of degree `n`, or zero if `n` is negative. As in PyTorch, it has no gradient."""
def shifted_chebyshev_polynomial_w(x: Tensor | Number, n: Tensor | Number, *, out: Any = None) -> Tensor:
    """The shifted Chebyshev polynomial of the fourth kind of degree `n`, or zero if `n` is negative. As in PyTorch, it has no gradient."""
def sinc(input: Tensor, *, out: Any = None) -> Tensor:
    """`sin(pi * input) / (pi * input)`, and 1 at zero."""
def softmax(input: Tensor, dim: int, dtype: dtype | None = None, *, out: Any = None) -> Tensor:
    """Exponentiate, and scale so that the elements along `dim` add up to 1."""
def spherical_bessel_j0(input: Tensor, *, out: Any = None) -> Tensor:
    """The spherical Bessel function of the first kind, of order 0. As in PyTorch, it has no gradient."""
def xlog1py(input: Tensor | Number, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """`input * log1p(other)`, and zero where `input` is zero."""
def xlogy(input: Tensor | Number, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """`input * log(other)`, and zero where `input` is zero."""
def zeta(input: Tensor | Number, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """The Hurwitz zeta function: the sum of `(other + k) ** -input` over k from 0."""
