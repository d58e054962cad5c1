# Generated from the operator declarations by `make generate`. Do not edit.
# mypy: disable-error-code="override, misc, assignment"
from facade.core.tensor import Tensor
from facade.functions.linear_algebra.least_squares import Tolerance
from facade.functions.linear_algebra.matrices import LinAlgError as _LinAlgError
from facade.functions.linear_algebra.matrix_norms import Dims
from facade.functions.linear_algebra.matrix_norms import Sequence
from facade.runtime.dtypes import dtype
from typing import Any

LinAlgError = _LinAlgError
def cholesky(input: Tensor, *, upper: bool = False, out: Any = None) -> Tensor:
    """The lower-triangular `L` with `L @ L.mH == input`, or its adjoint. Only that triangle of `input` is read."""
def cholesky_ex(input: Tensor, *, upper: bool = False, check_errors: bool = False, out: Any = None) -> Any:
    """`cholesky`, with the order of the first minor that is not positive-definite (or 0) in place of an error."""
def cond(input: Tensor, p: float | str | None = None, *, out: Any = None) -> Tensor:
    """The condition number in the matrix norm of order `p`, which is 2 by default. It is inf for a singular matrix."""
def cross(input: Tensor, other: Tensor, *, dim: int = -1, out: Any = None) -> Tensor:
    """The cross products of the 3-vectors along `dim`."""
def det(A: Tensor, *, out: Any = None) -> Tensor:
    """The determinant."""
def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """A view of the diagonals, by default of the last two dimensions."""
def eig(input: Tensor, *, out: Any = None) -> Any:
    """The complex eigenvalues of a square matrix, in no set order, and its unit eigenvectors as columns."""
def eigh(input: Tensor, UPLO: str = 'L', *, out: Any = None) -> Any:
    """The ascending eigenvalues of a Hermitian matrix, and its eigenvectors as columns. One triangle is read."""
def eigvals(input: Tensor, *, out: Any = None) -> Tensor:
    """The complex eigenvalues of a square matrix, in no set order."""
def eigvalsh(input: Tensor, UPLO: str = 'L', *, out: Any = None) -> Tensor:
    """The ascending eigenvalues of a Hermitian matrix. One triangle is read."""
def householder_product(input: Tensor, tau: Tensor, *, out: Any = None) -> Tensor:
    """The first columns of the product of the reflectors from `geqrf`."""
def inv(A: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of a square matrix."""
def inv_ex(A: Tensor, *, check_errors: bool = False, out: Any = None) -> Any:
    """`inv`, with the place of the first zero pivot (or 0) in place of an error."""
def ldl_factor(input: Tensor, *, hermitian: bool = False, out: Any = None) -> Any:
    """The LDL factors of a symmetric or Hermitian matrix in one matrix, and the pivots, for `ldl_solve`."""
def ldl_factor_ex(input: Tensor, *, hermitian: bool = False, check_errors: bool = False, out: Any = None) -> Any:
    """`ldl_factor`, with the place of the first zero pivot (or 0) in place of an error."""
def ldl_solve(LD: Tensor, pivots: Tensor, B: Tensor, *, hermitian: bool = False, out: Any = None) -> Tensor:
    """Solve `A @ X = B` from `ldl_factor(A)`."""
def lstsq(input: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None, out: Any = None) -> Any:
    """The shortest `X` that minimises the error in `input @ X = b`."""
def lu(A: Tensor, *, pivot: bool = True, out: Any = None) -> Any:
    """A permutation, a unit lower triangle and an upper triangle, with `P @ L @ U == A`."""
def lu_factor(A: Tensor, *, pivot: bool = True, out: Any = None) -> Any:
    """Both LU factors in one matrix, and the pivots, for `lu_solve`."""
def lu_factor_ex(A: Tensor, *, pivot: bool = True, check_errors: bool = False, out: Any = None) -> Any:
    """`lu_factor`, with the place of the first zero pivot (or 0) in place of an error."""
def lu_solve(LU: Tensor, pivots: Tensor, B: Tensor, *, left: bool = True, adjoint: bool = False, out: Any = None) -> Tensor:
    """Solve `A @ X = B`, or `X @ A = B`, from `lu_factor(A)`. With `adjoint`, `A.mH` stands in for `A`."""
def matmul(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The matrix product, with broadcasting over leading dimensions."""
def matrix_exp(input: Tensor) -> Tensor:
    """The exponential of a square matrix."""
def matrix_norm(input: Tensor, ord: float | str = 'fro', dim: Sequence[int] = ..., keepdim: bool = False, *, dtype: dtype | None = None, out: Any = None) -> Tensor:
    """The Frobenius ("fro") or nuclear ("nuc") norm, or the norm of order ±1, ±2 or ±inf."""
def matrix_power(input: Tensor, n: int, *, out: Any = None) -> Tensor:
    """A square matrix multiplied by itself `n` times. A negative `n` takes powers of the inverse."""
def matrix_rank(input: Tensor, tol: Tolerance = None, hermitian: bool = False, *, atol: Tolerance = None, rtol: Tolerance = None, out: Any = None) -> Tensor:
    """How many singular values exceed both `atol` and `rtol` times the largest. `tol` is an `atol` with no `rtol`."""
def multi_dot(tensors: Sequence[Tensor], *, out: Any = None) -> Tensor:
    """The product of several matrices, in the cheapest order. The first and the last may be vectors."""
def norm(input: Tensor, ord: float | str | None = None, dim: Dims = None, keepdim: bool = False, *, dtype: dtype | None = None, out: Any = None) -> Tensor:
    """`vector_norm` over one dimension or `matrix_norm` over two. With no `ord` and no `dim`, the 2-norm of it all."""
def pinv(input: Tensor, rcond: Tolerance = None, hermitian: bool = False, *, atol: Tolerance = None, rtol: Tolerance = None, out: Any = None) -> Tensor:
    """The Moore-Penrose inverse, from the singular values that `matrix_rank` counts. `rcond` is the same as `rtol`."""
def qr(A: Tensor, mode: str = 'reduced', *, out: Any = None) -> Any:
    """Orthonormal columns `Q` and an upper triangle `R` with `Q @ R == A`. Mode "r" leaves `Q` empty."""
def slogdet(A: Tensor, *, out: Any = None) -> Any:
    """The determinant's sign, and the logarithm of its magnitude."""
def solve(A: Tensor, B: Tensor, *, left: bool = True, out: Any = None) -> Tensor:
    """Solve `A @ X = B`, or with `left=False`, `X @ A = B`."""
def solve_ex(A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False, out: Any = None) -> Any:
    """`solve`, with the place of the first zero pivot (or 0) in place of an error."""
def solve_triangular(input: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False, out: Any = None) -> Tensor:
    """`solve`, reading only one triangle of `input`. With `unitriangular`, its diagonal is taken to be ones."""
def svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None, out: Any = None) -> Any:
    """`U`, descending `S` and `Vh` with `U @ diag(S) @ Vh == A`. `driver` is only a hint: XLA picks the method."""
def svdvals(A: Tensor, *, driver: str | None = None, out: Any = None) -> Tensor:
    """The singular values, descending. `driver` is only a hint: XLA picks the method."""
def tensorinv(input: Tensor, ind: int = 2, *, out: Any = None) -> Tensor:
    """The inverse with respect to `tensordot(result, input, ind)`."""
def tensorsolve(input: Tensor, other: Tensor, dims: Sequence[int] | None = None, *, out: Any = None) -> Tensor:
    """The `X` with `tensordot(input, X, X.ndim) == other`, once the `dims` of `input` are moved to its end."""
def vander(x: Tensor, *, N: int | None = None) -> Tensor:
    """The Vandermonde matrix, whose `N` columns are the powers of `x` from 0 upwards."""
def vecdot(x: Tensor, y: Tensor, *, dim: int = -1, out: Any = None) -> Tensor:
    """The dot products along `dim`, after broadcasting and conjugating `x`."""
def vector_norm(x: Tensor, ord: float = 2, dim: Dims = None, keepdim: bool = False, *, dtype: dtype | None = None, out: Any = None) -> Tensor:
    """The norm of the elements along `dim`, or of all of them. Its gradient at zero is zero."""
