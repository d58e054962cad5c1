# Generated from the operator declarations by `make generate`. Do not edit.
# mypy: disable-error-code="override, misc, assignment"
from builtins import bool as _bool
from builtins import float as _float
from builtins import int as _int
from builtins import type as _type
from facade.autograd._passes import Hook
from facade.autograd._passes import RemovableHandle
from facade.core.kernels import Number
from facade.core.tensor import Tensor
from facade.functions.callbacks import Callable
from facade.functions.casting import DeviceLike
from facade.functions.casting import builtins
from facade.functions.casting import memory_format
from facade.functions.reductions import Dims
from facade.functions.shapes import dtypes
from facade.functions.slicing import Cuts
from facade.functions.storage import Sequence
from facade.functions.storage import UntypedStorage
from facade.functions.subscripts import Iterator
from facade.functions.variates import Generator
from facade.runtime.dtypes import dtype
from typing import Any

class TensorMethods:
    @property
    def H(self) -> Tensor:
        """The conjugate transpose of a matrix."""
    @property
    def T(self) -> Tensor:
        """A view with the dimensions reversed."""
    def __abs__(self, *, out: Any = None) -> Tensor:
        """The magnitude of each element. Its gradient at zero is zero."""
    def __add__(self, other: Any) -> Tensor: ...
    def __and__(self, other: Any) -> Tensor: ...
    def __array__(self, dtype: Any = None, copy: _bool | None = None) -> Any: ...
    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: _bool = False) -> Tensor: ...
    def __bool__(self) -> _bool: ...
    def __complex__(self) -> complex: ...
    def __contains__(self, element: Any) -> _bool: ...
    def __copy__(self) -> Tensor: ...
    def __deepcopy__(self, memo: dict[_int, Any]) -> Tensor: ...
    def __delitem__(self, index: Any) -> None: ...
    def __div__(self, other: Any) -> Tensor: ...
    def __dlpack__(self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: Any = None) -> Any: ...
    def __dlpack_device__(self) -> Any: ...
    def __eq__(self, other: Any) -> Tensor: ...
    def __float__(self) -> _float: ...
    def __floordiv__(self, other: Any) -> Tensor: ...
    def __format__(self, format_spec: str) -> str: ...
    def __ge__(self, other: Any) -> Tensor: ...
    def __getitem__(self, index: Any) -> Tensor: ...
    def __gt__(self, other: Any) -> Tensor: ...
    def __iadd__(self, other: Any) -> Tensor: ...
    def __iand__(self, other: Any) -> Tensor: ...
    def __idiv__(self, other: Any) -> Tensor: ...
    def __ifloordiv__(self, other: Any) -> Tensor: ...
    def __ilshift__(self, other: Any) -> Tensor: ...
    def __imod__(self, other: Any) -> Tensor: ...
    def __imul__(self, other: Any) -> Tensor: ...
    def __index__(self) -> _int: ...
    def __int__(self) -> _int: ...
    def __invert__(self, *, out: Any = None) -> Tensor:
        """Flip every bit. For bools this is `not`."""
    def __ior__(self, other: Any) -> Tensor: ...
    def __ipow__(self, other: Any) -> Tensor: ...
    def __irshift__(self, other: Any) -> Tensor: ...
    def __isub__(self, other: Any) -> Tensor: ...
    def __iter__(self) -> Iterator[Tensor]: ...
    def __itruediv__(self, other: Any) -> Tensor: ...
    def __ixor__(self, other: Any) -> Tensor: ...
    def __le__(self, other: Any) -> Tensor: ...
    def __len__(self) -> _int: ...
    def __lshift__(self, other: Any) -> Tensor: ...
    def __lt__(self, other: Any) -> Tensor: ...
    def __matmul__(self, other: Tensor) -> Tensor: ...
    def __mod__(self, other: Any) -> Tensor: ...
    def __mul__(self, other: Any) -> Tensor: ...
    def __ne__(self, other: Any) -> Tensor: ...
    def __neg__(self, *, out: Any = None) -> Tensor:
        """Negate each element."""
    def __or__(self, other: Any) -> Tensor: ...
    def __pos__(self) -> Tensor:
        """The tensor itself."""
    def __pow__(self, other: Any) -> Tensor: ...
    def __radd__(self, other: Any) -> Tensor: ...
    def __rand__(self, other: Any) -> Tensor: ...
    def __rdiv__(self, other: Any) -> Tensor: ...
    def __reduce_ex__(self, protocol: Any) -> Any: ...
    def __repr__(self) -> str: ...
    def __reversed__(self) -> Tensor: ...
    def __rfloordiv__(self, other: Any) -> Tensor: ...
    def __rlshift__(self, other: Any) -> Tensor: ...
    def __rmatmul__(self, other: Tensor) -> Tensor: ...
    def __rmod__(self, other: Any) -> Tensor: ...
    def __rmul__(self, other: Any) -> Tensor: ...
    def __ror__(self, other: Any) -> Tensor: ...
    def __rpow__(self, other: Any) -> Tensor: ...
    def __rrshift__(self, other: Any) -> Tensor: ...
    def __rshift__(self, other: Any) -> Tensor: ...
    def __rsub__(self, other: Any) -> Tensor: ...
    def __rtruediv__(self, other: Any) -> Tensor: ...
    def __rxor__(self, other: Any) -> Tensor: ...
    def __setitem__(self, index: Any, value: Any) -> None: ...
    def __sub__(self, other: Any) -> Tensor: ...
    def __truediv__(self, other: Any) -> Tensor: ...
    def __xor__(self, other: Any) -> Tensor: ...
    def abs(self, *, out: Any = None) -> Tensor:
        """The magnitude of each element. Its gradient at zero is zero."""
    def abs_(self) -> Tensor:
        """`abs`, in place."""
    def absolute(self, *, out: Any = None) -> Tensor:
        """The magnitude of each element. Its gradient at zero is zero."""
    def absolute_(self) -> Tensor:
        """`abs`, in place."""
    def acos(self, *, out: Any = None) -> Tensor:
        """The inverse cosine of each element."""
    def acos_(self) -> Tensor:
        """`acos`, in place."""
    def acosh(self, *, out: Any = None) -> Tensor:
        """The inverse hyperbolic cosine of each element."""
    def acosh_(self) -> Tensor:
        """`acosh`, in place."""
    def add(self, other: Tensor | Number, scaled: Tensor | None = None, *, alpha: Tensor | Number | None = None, out: Any = None) -> Tensor:
        """Add `other`, times `alpha` if it is given. `add(input, alpha, scaled)` is the deprecated spelling."""
    def add_(self, other: Tensor | Number, scaled: Tensor | None = None, *, alpha: Tensor | Number | None = None) -> Tensor:
        """`add`, in place."""
    def addbmm(self, batch1: Tensor, batch2: Tensor, *, beta: Tensor | Number = 1, alpha: Tensor | Number = 1, out: Any = None) -> Tensor:
        """`beta * input + alpha * bmm(batch1, batch2).sum(0)`."""
    def addbmm_(self, batch1: Tensor, batch2: Tensor, *, beta: Tensor | Number = 1, alpha: Tensor | Number = 1) -> Tensor:
        """`addbmm`, in place."""
    def addcdiv(self, tensor1: Tensor | Number, tensor2: Tensor, last: Tensor | None = None, *, value: Tensor | Number = 1, out: Any = None) -> Tensor:
        """Add `value * tensor1 / tensor2`. `addcdiv(input, value, tensor1, tensor2)` is the deprecated spelling."""
    def addcdiv_(self, tensor1: Tensor | Number, tensor2: Tensor, last: Tensor | None = None, *, value: Tensor | Number = 1) -> Tensor:
        """`addcdiv`, in place."""
    def addcmul(self, tensor1: Tensor | Number, tensor2: Tensor, last: Tensor | None = None, *, value: Tensor | Number = 1, out: Any = None) -> Tensor:
        """Add `value * tensor1 * tensor2`. `addcmul(input, value, tensor1, tensor2)` is the deprecated spelling."""
    def addcmul_(self, tensor1: Tensor | Number, tensor2: Tensor, last: Tensor | None = None, *, value: Tensor | Number = 1) -> Tensor:
        """`addcmul`, in place."""
    def addmm(self, mat1: Tensor, mat2: Tensor, *, beta: Tensor | Number = 1, alpha: Tensor | Number = 1, out: Any = None) -> Tensor:
        """`beta * input + alpha * mm(mat1, mat2)`."""
    def addmm_(self, mat1: Tensor, mat2: Tensor, *, beta: Tensor | Number = 1, alpha: Tensor | Number = 1) -> Tensor:
        """`addmm`, in place."""
    def addmv(self, mat: Tensor, vec: Tensor, *, beta: Tensor | Number = 1, alpha: Tensor | Number = 1, out: Any = None) -> Tensor:
        """`beta * input + alpha * mv(mat, vec)`."""
    def addmv_(self, mat: Tensor, vec: Tensor, *, beta: Tensor | Number = 1, alpha: Tensor | Number = 1) -> Tensor:
        """`addmv`, in place."""
    def addr(self, vec1: Tensor, vec2: Tensor, *, beta: Tensor | Number = 1, alpha: Tensor | Number = 1, out: Any = None) -> Tensor:
        """`beta * input + alpha * outer(vec1, vec2)`."""
    def addr_(self, vec1: Tensor, vec2: Tensor, *, beta: Tensor | Number = 1, alpha: Tensor | Number = 1) -> Tensor:
        """`addr`, in place."""
    def adjoint(self) -> Tensor:
        """The conjugate transpose of each matrix."""
    def all(self, dim: Dims = None, keepdim: _bool = False, *, out: Any = None) -> Tensor:
        """Whether no element along `dim` is zero."""
    def allclose(self, other: Tensor, rtol: _float = 1e-05, atol: _float = 1e-08, equal_nan: _bool = False) -> _bool:
        """Whether `isclose` holds everywhere."""
    def amax(self, dim: Dims = ..., keepdim: _bool = False, *, out: Any = None) -> Tensor:
        """The largest elements along `dim`. Ties share the gradient."""
    def amin(self, dim: Dims = ..., keepdim: _bool = False, *, out: Any = None) -> Tensor:
        """The smallest elements along `dim`. Ties share the gradient."""
    def aminmax(self, *, dim: _int | None = None, keepdim: _bool = False, out: Any = None) -> Any:
        """`amin` and `amax` together."""
    def angle(self, *, out: Any = None) -> Tensor:
        """The angle of each element, in radians: pi for a negative real number."""
    def any(self, dim: Dims = None, keepdim: _bool = False, *, out: Any = None) -> Tensor:
        """Whether some element along `dim` is not zero."""
    def apply_(self, callable: Callable[[Any], Any]) -> Tensor:
        """Replace each element with `callable(element)`."""
    def arccos(self, *, out: Any = None) -> Tensor:
        """The inverse cosine of each element."""
    def arccos_(self) -> Tensor:
        """`acos`, in place."""
    def arccosh(self, *, out: Any = None) -> Tensor:
        """The inverse hyperbolic cosine of each element."""
    def arccosh_(self) -> Tensor:
        """`acosh`, in place."""
    def arcsin(self, *, out: Any = None) -> Tensor:
        """The inverse sine of each element."""
    def arcsin_(self) -> Tensor:
        """`asin`, in place."""
    def arcsinh(self, *, out: Any = None) -> Tensor:
        """The inverse hyperbolic sine of each element."""
    def arcsinh_(self) -> Tensor:
        """`asinh`, in place."""
    def arctan(self, *, out: Any = None) -> Tensor:
        """The inverse tangent of each element."""
    def arctan2(self, other: Tensor, *, out: Any = None) -> Tensor:
        """The angle of the point whose y is `input` and whose x is `other`."""
    def arctan2_(self, other: Tensor) -> Tensor:
        """`atan2`, in place."""
    def arctan_(self) -> Tensor:
        """`atan`, in place."""
    def arctanh(self, *, out: Any = None) -> Tensor:
        """The inverse hyperbolic tangent of each element."""
    def arctanh_(self) -> Tensor:
        """`atanh`, in place."""
    def argmax(self, dim: _int | None = None, keepdim: _bool = False, *, out: Any = None) -> Tensor:
        """The index of the first largest element."""
    def argmin(self, dim: _int | None = None, keepdim: _bool = False, *, out: Any = None) -> Tensor:
        """The index of the first smallest element."""
    def argsort(self, dim: _int = -1, descending: _bool = False, *, stable: _bool = False, out: Any = None) -> Tensor:
        """The indices that sort the elements along `dim`. The sort is always stable."""
    def argwhere(self) -> Tensor:
        """The position of each element that is not zero, as the rows of a matrix."""
    def as_strided(self, size: Sequence[_int], stride: Sequence[_int], storage_offset: _int | None = None) -> Tensor:
        """A view with any sizes and strides. They refer to the whole of the data, which `input` may show only part of."""
    def as_strided_(self, size: Sequence[_int], stride: Sequence[_int], storage_offset: _int | None = None) -> Tensor:
        """`as_strided`, in place. Other tensors that share the data keep their shapes."""
    def as_strided_scatter(self, src: Tensor, size: Sequence[_int], stride: Sequence[_int], storage_offset: _int | None = None) -> Tensor:
        """A copy with `src` in place of the part that `as_strided` shows."""
    def as_subclass(self, cls: _type[Tensor]) -> Tensor:
        """An alias whose class is `cls`. Operators on it still give plain Tensors."""
    def asin(self, *, out: Any = None) -> Tensor:
        """The inverse sine of each element."""
    def asin_(self) -> Tensor:
        """`asin`, in place."""
    def asinh(self, *, out: Any = None) -> Tensor:
        """The inverse hyperbolic sine of each element."""
    def asinh_(self) -> Tensor:
        """`asinh`, in place."""
    def atan(self, *, out: Any = None) -> Tensor:
        """The inverse tangent of each element."""
    def atan2(self, other: Tensor, *, out: Any = None) -> Tensor:
        """The angle of the point whose y is `input` and whose x is `other`."""
    def atan2_(self, other: Tensor) -> Tensor:
        """`atan2`, in place."""
    def atan_(self) -> Tensor:
        """`atan`, in place."""
    def atanh(self, *, out: Any = None) -> Tensor:
        """The inverse hyperbolic tangent of each element."""
    def atanh_(self) -> Tensor:
        """`atanh`, in place."""
    def backward(self, gradient: Tensor | None = None, retain_graph: _bool | None = None, create_graph: _bool = False, inputs: Any = None) -> None:
        """Add this tensor's gradient to the `.grad` of every leaf behind it. `gradient` is needed unless it is a scalar."""
    def baddbmm(self, batch1: Tensor, batch2: Tensor, *, beta: Tensor | Number = 1, alpha: Tensor | Number = 1, out: Any = None) -> Tensor:
        """`beta * input + alpha * bmm(batch1, batch2)`."""
    def baddbmm_(self, batch1: Tensor, batch2: Tensor, *, beta: Tensor | Number = 1, alpha: Tensor | Number = 1) -> Tensor:
        """`baddbmm`, in place."""
    def bernoulli(self, p: Tensor | Number | None = None, *, generator: Generator | None = None, out: Any = None) -> Tensor:
        """Ones with the chances in `input`, or with chance `p` if that is given, and zeros elsewhere."""
    def bernoulli_(self, p: Tensor | Number = 0.5, *, generator: Generator | None = None) -> Tensor:
        """Fill with ones with chance `p`, and zeros elsewhere."""
    def bfloat16(self, memory_format: memory_format | None = None) -> Tensor:
        """This tensor as bfloat16."""
    def bincount(self, weights: Tensor | None = None, minlength: _int = 0) -> Tensor:
        """How often each integer from 0 up occurs in a vector, or the total of its `weights`."""
    def bitwise_and(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """The bits that are set in both."""
    def bitwise_and_(self, other: Tensor | Number) -> Tensor:
        """`bitwise_and`, in place."""
    def bitwise_left_shift(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """Shift the bits left by `other` places."""
    def bitwise_left_shift_(self, other: Tensor | Number) -> Tensor:
        """`bitwise_left_shift`, in place."""
    def bitwise_not(self, *, out: Any = None) -> Tensor:
        """Flip every bit. For bools this is `not`."""
    def bitwise_not_(self) -> Tensor:
        """`bitwise_not`, in place."""
    def bitwise_or(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """The bits that are set in either."""
    def bitwise_or_(self, other: Tensor | Number) -> Tensor:
        """`bitwise_or`, in place."""
    def bitwise_right_shift(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """Shift the bits right by `other` places, keeping the sign."""
    def bitwise_right_shift_(self, other: Tensor | Number) -> Tensor:
        """`bitwise_right_shift`, in place."""
    def bitwise_xor(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """The bits that are set in just one."""
    def bitwise_xor_(self, other: Tensor | Number) -> Tensor:
        """`bitwise_xor`, in place."""
    def bmm(self, mat2: Tensor, *, out: Any = None) -> Tensor:
        """The products of two equally long batches of matrices."""
    def bool(self, memory_format: memory_format | None = None) -> Tensor:
        """This tensor as bool."""
    def broadcast_to(self, *sizes: Any, size: Sequence[_int] | None = None) -> Tensor:
        """A view that repeats dimensions of size 1, as `Tensor.expand` gives."""
    def byte(self, memory_format: memory_format | None = None) -> Tensor:
        """This tensor as uint8."""
    def cauchy_(self, median: _float = 0.0, sigma: _float = 1.0, *, generator: Generator | None = None) -> Tensor:
        """Fill with numbers from a Cauchy distribution."""
    def cdouble(self, memory_format: memory_format | None = None) -> Tensor:
        """This tensor as complex128."""
    def ceil(self, *, out: Any = None) -> Tensor:
        """Round each element up."""
    def ceil_(self) -> Tensor:
        """`ceil`, in place."""
    def cfloat(self, memory_format: memory_format | None = None) -> Tensor:
        """This tensor as complex64."""
    def char(self, memory_format: memory_format | None = None) -> Tensor:
        """This tensor as int8."""
    def cholesky(self, upper: _bool = False, *, out: Any = None) -> Tensor:
        """`linalg.cholesky`."""
    def cholesky_inverse(self, upper: _bool = False, *, out: Any = None) -> Tensor:
        """The inverse of the matrix whose Cholesky factor is `input`."""
    def cholesky_solve(self, input2: Tensor, upper: _bool = False, *, out: Any = None) -> Tensor:
        """Solve `A @ X = input`, where `input2` is the Cholesky factor of `A`."""
    def chunk(self, chunks: _int, dim: _int = 0) -> tuple[Tensor, ...]:
        """Views of at most `chunks` pieces of equal size. The last may be smaller."""
    def clamp(self, min: Tensor | Number | None = None, max: Tensor | Number | None = None, *, out: Any = None) -> Tensor:
        """Limit each element to the range from `min` to `max`. At a bound, the gradient goes to `input`."""
    def clamp_(self, min: Tensor | Number | None = None, max: Tensor | Number | None = None) -> Tensor:
        """`clamp`, in place."""
    def clamp_max(self, max: Tensor | Number, *, out: Any = None) -> Tensor:
        """Lower each element to at most `max`."""
    def clamp_max_(self, max: Tensor | Number) -> Tensor:
        """`clamp_max`, in place."""
    def clamp_min(self, min: Tensor | Number, *, out: Any = None) -> Tensor:
        """Raise each element to at least `min`."""
    def clamp_min_(self, min: Tensor | Number) -> Tensor:
        """`clamp_min`, in place."""
    def clip(self, min: Tensor | Number | None = None, max: Tensor | Number | None = None, *, out: Any = None) -> Tensor:
        """Limit each element to the range from `min` to `max`. At a bound, the gradient goes to `input`."""
    def clip_(self, min: Tensor | Number | None = None, max: Tensor | Number | None = None) -> Tensor:
        """`clamp`, in place."""
    def clone(self, *, memory_format: memory_format | None = None) -> Tensor:
        """A copy that passes gradients back to `input`. `memory_format` is only a hint: XLA chooses layouts."""
    def conj(self) -> Tensor:
        """A view of the complex conjugates. A real tensor gives itself."""
    def conj_physical(self, *, out: Any = None) -> Tensor:
        """The complex conjugates, as a new tensor. A real tensor gives itself."""
    def conj_physical_(self) -> Tensor:
        """`conj_physical`, in place."""
    def contiguous(self, memory_format: memory_format | None = None) -> Tensor:
        """This tensor if it is contiguous, or else a copy. `memory_format` is only a hint."""
    def copy_(self, other: Tensor | Number, non_blocking: _bool = False) -> Tensor:
        """Overwrite this tensor with `other`, broadcast and converted. `non_blocking` is only a hint."""
    def copysign(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """The magnitude of `input` with the sign of `other`."""
    def copysign_(self, other: Tensor | Number) -> Tensor:
        """`copysign`, in place."""
    def corrcoef(self) -> Tensor:
        """The matrix of correlation coefficients of the rows."""
    def cos(self, *, out: Any = None) -> Tensor:
        """The cosine of each element."""
    def cos_(self) -> Tensor:
        """`cos`, in place."""
    def cosh(self, *, out: Any = None) -> Tensor:
        """The hyperbolic cosine of each element."""
    def cosh_(self) -> Tensor:
        """`cosh`, in place."""
    def count_nonzero(self, dim: Dims = None) -> Tensor:
        """How many elements along `dim` are not zero."""
    def cov(self, *, correction: Tensor | Number = 1, fweights: Tensor | None = None, aweights: Tensor | None = None) -> Tensor:
        """The covariance matrix of the rows. `fweights` count each column, and `aweights` weigh it."""
    def cpu(self, memory_format: memory_format | None = None) -> Tensor:
        """This tensor on the CPU. `memory_format` is only a hint."""
    def cross(self, other: Tensor, dim: _int | None = None, *, out: Any = None) -> Tensor:
        """The cross products along `dim`, which by default is the first dimension of length 3."""
    def cuda(self, device: DeviceLike | None = None, non_blocking: builtins.bool = False, memory_format: memory_format | None = None) -> Tensor:
        """This tensor on a GPU. `non_blocking` and `memory_format` are only hints."""
    def cummax(self, dim: _int, *, out: Any = None) -> Any:
        """The running maximum along `dim`, with its indices."""
    def cummin(self, dim: _int, *, out: Any = None) -> Any:
        """The running minimum along `dim`, with its indices."""
    def cumprod(self, dim: _int, *, dtype: dtype | None = None, out: Any = None) -> Tensor:
        """The running product along `dim`."""
    def cumprod_(self, dim: _int, *, dtype: dtype | None = None) -> Tensor:
        """`cumprod`, in place."""
    def cumsum(self, dim: _int, *, dtype: dtype | None = None, out: Any = None) -> Tensor:
        """The running sum along `dim`."""
    def cumsum_(self, dim: _int, *, dtype: dtype | None = None) -> Tensor:
        """`cumsum`, in place."""
    @property
    def data(self) -> Tensor:
        """A detached alias. Assigning to it points this tensor at other data."""
    @data.setter
    def data(self, source: Tensor) -> None: ...
    def data_ptr(self) -> _int:
        """A number that is equal for tensors that start at the same element of the same data. It is not an address."""
    def deg2rad(self, *, out: Any = None) -> Tensor:
        """Convert degrees to radians."""
    def deg2rad_(self) -> Tensor:
        """`deg2rad`, in place."""
    def det(self, *, out: Any = None) -> Tensor:
        """`linalg.det`."""
    def detach(self) -> Tensor:
        """A tensor that shares this one's data but is not on the tape."""
    def detach_(self) -> Tensor:
        """Take a tensor off the tape, making it a leaf."""
    def diag(self, diagonal: _int = 0, *, out: Any = None) -> Tensor:
        """A matrix with the given vector on a diagonal, or a copy of a diagonal of the given matrix."""
    def diag_embed(self, offset: _int = 0, dim1: _int = -2, dim2: _int = -1) -> Tensor:
        """Square matrices that have the last dimension of `input` on a diagonal, and zeros elsewhere."""
    def diagflat(self, offset: _int = 0) -> Tensor:
        """A matrix with all the elements of `input` on a diagonal."""
    def diagonal(self, offset: _int = 0, dim1: _int = 0, dim2: _int = 1) -> Tensor:
        """A view of a diagonal of the matrices that two dimensions form. It becomes the last dimension."""
    def diagonal_scatter(self, src: Tensor, offset: _int = 0, dim1: _int = 0, dim2: _int = 1) -> Tensor:
        """A copy with `src` in place of the part that `diagonal` shows."""
    def diff(self, n: _int = 1, dim: _int = -1, prepend: Tensor | None = None, append: Tensor | None = None, *, out: Any = None) -> Tensor:
        """The differences of neighbours along `dim`, taken `n` times, after adding `prepend` and `append`."""
    def digamma(self, *, out: Any = None) -> Tensor:
        """The derivative of `lgamma`."""
    def digamma_(self) -> Tensor:
        """`digamma`, in place."""
    def dim(self) -> _int:
        """The number of dimensions."""
    def dim_order(self) -> tuple[_int, ...]:
        """The dimensions, from the one with the largest stride to the one with the smallest."""
    def dist(self, other: Tensor, p: _float = 2) -> Tensor:
        """The norm of `input - other`."""
    def div(self, other: Tensor | Number, *, rounding_mode: str | None = None, out: Any = None) -> Tensor:
        """Divide elementwise. `rounding_mode` is None, "floor" or "trunc"."""
    def div_(self, other: Tensor | Number, *, rounding_mode: str | None = None) -> Tensor:
        """`div`, in place."""
    def divide(self, other: Tensor | Number, *, rounding_mode: str | None = None, out: Any = None) -> Tensor:
        """Divide elementwise. `rounding_mode` is None, "floor" or "trunc"."""
    def divide_(self, other: Tensor | Number, *, rounding_mode: str | None = None) -> Tensor:
        """`div`, in place."""
    def dot(self, tensor: Tensor, *, out: Any = None) -> Tensor:
        """The dot product of two vectors."""
    def double(self, memory_format: memory_format | None = None) -> Tensor:
        """This tensor as float64."""
    def dsplit(self, sections: Cuts = None, *, indices: Sequence[_int] | None = None) -> tuple[Tensor, ...]:
        """`tensor_split` along the third dimension. A number of sections must divide the size."""
    def element_size(self) -> _int:
        """The bytes in one element."""
    def eq(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """Whether elements are equal."""
    def eq_(self, other: Tensor | Number) -> Tensor:
        """`eq`, in place."""
    def equal(self, other: Tensor) -> _bool:
        """Whether two tensors have the same shape and elements."""
    def erf(self, *, out: Any = None) -> Tensor:
        """The error function."""
    def erf_(self) -> Tensor:
        """`erf`, in place."""
    def erfc(self, *, out: Any = None) -> Tensor:
        """`1 - erf(input)`, accurate when it is small."""
    def erfc_(self) -> Tensor:
        """`erfc`, in place."""
    def erfinv(self, *, out: Any = None) -> Tensor:
        """The inverse of `erf`."""
    def erfinv_(self) -> Tensor:
        """`erfinv`, in place."""
    def exp(self, *, out: Any = None) -> Tensor:
        """Raise e to each element."""
    def exp2(self, *, out: Any = None) -> Tensor:
        """Raise 2 to each element."""
    def exp2_(self) -> Tensor:
        """`exp2`, in place."""
    def exp_(self) -> Tensor:
        """`exp`, in place."""
    def expand(self, *sizes: Any, size: Sequence[_int] | None = None) -> Tensor:
        """A view that repeats dimensions of size 1. A size of -1 leaves a dimension as it is."""
    def expand_as(self, other: Tensor) -> Tensor:
        """`expand`, to the shape of `other`."""
    def expm1(self, *, out: Any = None) -> Tensor:
        """`exp(input) - 1`, accurate near zero."""
    def expm1_(self) -> Tensor:
        """`expm1`, in place."""
    def exponential_(self, lambd: _float = 1.0, *, generator: Generator | None = None) -> Tensor:
        """Fill with numbers from the exponential distribution with rate `lambd`."""
    def fill_(self, value: Tensor | Number) -> Tensor:
        """Set every element to `value`."""
    def fill_diagonal_(self, fill_value: Number, wrap: _bool = False) -> Tensor:
        """Fill the main diagonal. With `wrap`, it starts again one row below its end in a tall matrix."""
    def fix(self, *, out: Any = None) -> Tensor:
        """Round each element towards zero."""
    def fix_(self) -> Tensor:
        """`trunc`, in place."""
    def flatten(self, start_dim: _int = 0, end_dim: _int = -1) -> Tensor:
        """Merge a run of dimensions into one."""
    def flip(self, *axes: Any, dims: Sequence[_int] | None = None) -> Tensor:
        """Reverse the given dimensions."""
    def fliplr(self) -> Tensor:
        """Reverse the order of the columns."""
    def flipud(self) -> Tensor:
        """Reverse the order of the rows."""
    def float(self, memory_format: memory_format | None = None) -> Tensor:
        """This tensor as float32."""
    def float_power(self, exponent: Tensor | Number, *, out: Any = None) -> Tensor:
        """`pow`, in double precision."""
    def float_power_(self, exponent: Tensor | Number) -> Tensor:
        """`float_power`, in place. The tensor must already have the result's dtype."""
    def floor(self, *, out: Any = None) -> Tensor:
        """Round each element down."""
    def floor_(self) -> Tensor:
        """`floor`, in place."""
    def floor_divide(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """Divide and round down."""
    def floor_divide_(self, other: Tensor | Number) -> Tensor:
        """`floor_divide`, in place."""
    def fmax(self, other: Tensor, *, out: Any = None) -> Tensor:
        """The larger of each pair of elements. NaN loses."""
    def fmin(self, other: Tensor, *, out: Any = None) -> Tensor:
        """The smaller of each pair of elements. NaN loses."""
    def fmod(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """The remainder of division, with the sign of `input`."""
    def fmod_(self, other: Tensor | Number) -> Tensor:
        """`fmod`, in place."""
    def frac(self, *, out: Any = None) -> Tensor:
        """The fractional part of each element, which has the element's sign."""
    def frac_(self) -> Tensor:
        """`frac`, in place."""
    def frexp(self, *, out: Any = None) -> Any:
        """Split each element into a mantissa, of magnitude from 0.5 up to 1, and an exponent of two."""
    def gather(self, dim: _int, index: Tensor, *, sparse_grad: _bool = False, out: Tensor | None = None) -> Tensor:
        """For each element of `index`, the element of `input` in the same place, but at that position along `dim`."""
    def gcd(self, other: Tensor, *, out: Any = None) -> Tensor:
        """The greatest common divisor of each pair of integers."""
    def gcd_(self, other: Tensor) -> Tensor:
        """`gcd`, in place."""
    def ge(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """Whether each element is at least `other`'s."""
    def ge_(self, other: Tensor | Number) -> Tensor:
        """`ge`, in place."""
    def geometric_(self, p: _float, *, generator: Generator | None = None) -> Tensor:
        """Fill with the number of trials up to and including the first success, when each has chance `p`."""
    def geqrf(self, *, out: Any = None) -> Any:
        """QR in LAPACK's form: `R` above the reflectors in one matrix, and the reflectors' scales."""
    def ger(self, vec2: Tensor, *, out: Any = None) -> Tensor:
        """The matrix of each element of one vector times each element of another."""
    def get_device(self) -> _int:
        """The index of the tensor's accelerator, or -1 on the CPU."""
    def greater(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """Whether each element is greater than `other`'s."""
    def greater_(self, other: Tensor | Number) -> Tensor:
        """`gt`, in place."""
    def greater_equal(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """Whether each element is at least `other`'s."""
    def greater_equal_(self, other: Tensor | Number) -> Tensor:
        """`ge`, in place."""
    def gt(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """Whether each element is greater than `other`'s."""
    def gt_(self, other: Tensor | Number) -> Tensor:
        """`gt`, in place."""
    def half(self, memory_format: memory_format | None = None) -> Tensor:
        """This tensor as float16."""
    def hardshrink(self, lambd: Tensor | Number = 0.5, *, out: Any = None) -> Tensor:
        """Zero the elements that lie within `lambd` of zero."""
    def hash_tensor(self, dim: Dims = None, *, keepdim: _bool = False, mode: _int = 0, out: Any = None) -> Tensor:
        """The exclusive or, along `dim`, of the elements widened to 64 bits."""
    def heaviside(self, values: Tensor, *, out: Any = None) -> Tensor:
        """The step function: 0 below zero, 1 above it, and `values` at zero."""
    def heaviside_(self, values: Tensor) -> Tensor:
        """`heaviside`, in place."""
    def histc(self, bins: _int = 100, min: Tensor | Number = 0, max: Tensor | Number = 0, *, out: Any = None) -> Tensor:
        """Count the elements in equal bins from `min` to `max`. If those are equal, the bins span the elements."""
    def histogram(self, bins: _int | Tensor = 100, *, range: Sequence[_float] | None = None, weight: Tensor | None = None, density: _bool = False, out: Any = None) -> Any:
        """The counts in each bin, and the edges. `bins` is their number or their edges. It has no gradient."""
    def hsplit(self, sections: Cuts = None, *, indices: Sequence[_int] | None = None) -> tuple[Tensor, ...]:
        """`tensor_split` between columns. A number of sections must divide the size."""
    def hypot(self, other: Tensor, *, out: Any = None) -> Tensor:
        """`sqrt(input ** 2 + other ** 2)`, without overflow."""
    def hypot_(self, other: Tensor) -> Tensor:
        """`hypot`, in place."""
    def i0(self, *, out: Any = None) -> Tensor:
        """The modified Bessel function of the first kind, of order 0."""
    def i0_(self) -> Tensor:
        """`i0`, in place."""
    def igamma(self, other: Tensor, *, out: Any = None) -> Tensor:
        """The regularised lower incomplete gamma function of shape `input`, at `other`."""
    def igamma_(self, other: Tensor) -> Tensor:
        """`igamma`, in place."""
    def igammac(self, other: Tensor, *, out: Any = None) -> Tensor:
        """`1 - igamma(input, other)`, accurate when it is small."""
    def igammac_(self, other: Tensor) -> Tensor:
        """`igammac`, in place."""
    @property
    def imag(self) -> Tensor:
        """A view of the imaginary parts of a complex tensor."""
    @imag.setter
    def imag(self, value: Tensor | Number) -> None: ...
    def index_add(self, dim: _int, index: Tensor, source: Tensor, *, alpha: Tensor | Number = 1, out: Any = None) -> Tensor:
        """Add `alpha` times the slices of `source` at the given positions along `dim`."""
    def index_add_(self, dim: _int, index: Tensor, source: Tensor, *, alpha: Tensor | Number = 1) -> Tensor:
        """`index_add`, in place."""
    def index_copy(self, dim: _int, index: Tensor, source: Tensor, *, out: Any = None) -> Tensor:
        """Put the slices of `source` at the given positions along `dim`."""
    def index_copy_(self, dim: _int, index: Tensor, source: Tensor) -> Tensor:
        """`index_copy`, in place."""
    def index_fill(self, dim: _int, index: Tensor, value: Tensor | Number) -> Tensor:
        """Fill the slices at the given positions along `dim` with `value`."""
    def index_fill_(self, dim: _int, index: Tensor, value: Tensor | Number) -> Tensor:
        """`index_fill`, in place."""
    def index_put(self, indices: Sequence[Tensor], values: Tensor, accumulate: _bool = False) -> Tensor:
        """A copy with `values` put, or added, where `input[indices]` lies."""
    def index_put_(self, indices: Sequence[Tensor], values: Tensor, accumulate: _bool = False) -> Tensor:
        """`index_put`, in place."""
    def index_reduce(self, dim: _int, index: Tensor, source: Tensor, reduce: str, *, include_self: _bool = True, out: Any = None) -> Tensor:
        """Reduce the slices of `source` into the given positions along `dim`, by "prod", "mean", "amax" or "amin"."""
    def index_reduce_(self, dim: _int, index: Tensor, source: Tensor, reduce: str, *, include_self: _bool = True) -> Tensor:
        """`index_reduce`, in place."""
    def index_select(self, dim: _int, index: Tensor, *, out: Any = None) -> Tensor:
        """The slices at the given positions along `dim`."""
    def inner(self, other: Tensor, *, out: Any = None) -> Tensor:
        """Sum products over the last dimension of each tensor. A 0-dim tensor just multiplies."""
    def int(self, memory_format: memory_format | None = None) -> Tensor:
        """This tensor as int32."""
    def inverse(self, *, out: Any = None) -> Tensor:
        """`linalg.inv`."""
    def is_complex(self) -> _bool:
        """Whether the dtype is a complex one."""
    def is_conj(self) -> _bool:
        """Whether this is a view of the conjugates of its data."""
    def is_contiguous(self, memory_format: memory_format | None = None) -> _bool:
        """Whether the elements lie in row-major order, with no gaps."""
    @property
    def is_cpu(self) -> _bool:
        """Whether this tensor is on the CPU."""
    @property
    def is_cuda(self) -> _bool:
        """Whether this tensor is on a GPU."""
    def is_floating_point(self) -> _bool:
        """Whether the dtype is a floating-point one."""
    def is_inference(self) -> _bool:
        """Whether the tensor's data was made in inference mode."""
    @property
    def is_meta(self) -> _bool:
        """Whether this tensor is on the meta device, and so has no data."""
    @property
    def is_mps(self) -> _bool:
        """Always false: facade has no such tensors."""
    def is_neg(self) -> _bool:
        """Whether this is a view of the negatives of its data, as the imaginary part of a `conj` view is."""
    @property
    def is_nested(self) -> _bool:
        """Always false: facade has no such tensors."""
    def is_nonzero(self) -> _bool:
        """Whether the only element is not zero."""
    def is_pinned(self, device: DeviceLike | None = None) -> _bool:
        """Always false: XLA stages its own transfers."""
    @property
    def is_quantized(self) -> _bool:
        """Always false: facade has no such tensors."""
    def is_same_size(self, other: Tensor) -> _bool:
        """Whether two tensors have the same shape."""
    def is_set_to(self, tensor: Tensor) -> _bool:
        """Whether the two tensors show the same elements of the same data in the same way."""
    def is_signed(self) -> _bool:
        """Whether the dtype can hold negative numbers."""
    @property
    def is_sparse(self) -> _bool:
        """Always false: facade has no such tensors."""
    @property
    def is_xpu(self) -> _bool:
        """Always false: facade has no such tensors."""
    def isclose(self, other: Tensor, rtol: _float = 1e-05, atol: _float = 1e-08, equal_nan: _bool = False) -> Tensor:
        """Whether elements differ by at most `atol + rtol * abs(other)`."""
    def isfinite(self) -> Tensor:
        """Whether each element is neither infinite nor NaN."""
    def isinf(self) -> Tensor:
        """Whether each element is infinite."""
    def isnan(self) -> Tensor:
        """Whether each element is NaN."""
    def isneginf(self, *, out: Any = None) -> Tensor:
        """Whether each element is minus infinity."""
    def isposinf(self, *, out: Any = None) -> Tensor:
        """Whether each element is plus infinity."""
    def isreal(self) -> Tensor:
        """Whether each element's imaginary part is zero."""
    def istft(self, n_fft: _int, hop_length: _int | None = None, win_length: _int | None = None, window: Tensor | None = None, center: _bool = True, normalized: _bool = False, onesided: _bool | None = None, length: _int | None = None, return_complex: _bool = False) -> Tensor:
        """The signal whose `stft` is nearest to `input`, cut or padded to `length` if that is given."""
    def item(self) -> Any:
        """The only element, as a Python number."""
    @property
    def itemsize(self) -> _int:
        """The bytes in one element."""
    def jax(self) -> Any:
        """The contents as a JAX array, without a copy. Later writes to this tensor do not change it."""
    def kron(self, other: Tensor, *, out: Any = None) -> Tensor:
        """The Kronecker product: a copy of `other` for each element of `input`, scaled by it."""
    def kthvalue(self, k: _int, dim: _int = -1, keepdim: _bool = False, *, out: Any = None) -> Any:
        """The `k`th smallest elements along `dim`, counting from 1, with their indices."""
    @property
    def layout(self) -> Any:
        """Always `strided`: every tensor is dense."""
    def lcm(self, other: Tensor, *, out: Any = None) -> Tensor:
        """The least common multiple of each pair of integers."""
    def lcm_(self, other: Tensor) -> Tensor:
        """`lcm`, in place."""
    def ldexp(self, other: Tensor, *, out: Any = None) -> Tensor:
        """Multiply by two to the power `other`."""
    def ldexp_(self, other: Tensor) -> Tensor:
        """`ldexp`, in place."""
    def le(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """Whether each element is at most `other`'s."""
    def le_(self, other: Tensor | Number) -> Tensor:
        """`le`, in place."""
    def lerp(self, end: Tensor, weight: Tensor | Number, *, out: Any = None) -> Tensor:
        """Move from `input` towards `end` by the fraction `weight`."""
    def lerp_(self, end: Tensor, weight: Tensor | Number) -> Tensor:
        """`lerp`, in place."""
    def less(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """Whether each element is less than `other`'s."""
    def less_(self, other: Tensor | Number) -> Tensor:
        """`lt`, in place."""
    def less_equal(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """Whether each element is at most `other`'s."""
    def less_equal_(self, other: Tensor | Number) -> Tensor:
        """`le`, in place."""
    def lgamma(self, *, out: Any = None) -> Tensor:
        """The logarithm of the magnitude of the gamma function."""
    def lgamma_(self) -> Tensor:
        """`lgamma`, in place."""
    def log(self, *, out: Any = None) -> Tensor:
        """The natural logarithm of each element."""
    def log10(self, *, out: Any = None) -> Tensor:
        """The logarithm of each element, to base 10."""
    def log10_(self) -> Tensor:
        """`log10`, in place."""
    def log1p(self, *, out: Any = None) -> Tensor:
        """`log(1 + input)`, accurate near zero."""
    def log1p_(self) -> Tensor:
        """`log1p`, in place."""
    def log2(self, *, out: Any = None) -> Tensor:
        """The logarithm of each element, to base 2."""
    def log2_(self) -> Tensor:
        """`log2`, in place."""
    def log_(self) -> Tensor:
        """`log`, in place."""
    def log_normal_(self, mean: _float = 1.0, std: _float = 2.0, *, generator: Generator | None = None) -> Tensor:
        """Fill with numbers whose logarithms have this mean and standard deviation."""
    def log_softmax(self, dim: _int, dtype: dtype | None = None, *, out: Any = None) -> Tensor:
        """The logarithm of `softmax`, computed without overflow."""
    def logaddexp(self, other: Tensor, *, out: Any = None) -> Tensor:
        """`log(exp(input) + exp(other))`, without overflow."""
    def logaddexp2(self, other: Tensor, *, out: Any = None) -> Tensor:
        """`log2(2 ** input + 2 ** other)`, without overflow."""
    def logcumsumexp(self, dim: _int, *, out: Any = None) -> Tensor:
        """`log(cumsum(exp(input)))` along `dim`, without overflow."""
    def logdet(self) -> Tensor:
        """The logarithm of the determinant: NaN where a real one is negative."""
    def logical_and(self, other: Tensor, *, out: Any = None) -> Tensor:
        """Whether neither element is zero."""
    def logical_and_(self, other: Tensor) -> Tensor:
        """`logical_and`, in place."""
    def logical_not(self, *, out: Any = None) -> Tensor:
        """Whether each element is zero."""
    def logical_not_(self) -> Tensor:
        """`logical_not`, in place."""
    def logical_or(self, other: Tensor, *, out: Any = None) -> Tensor:
        """Whether either element is not zero."""
    def logical_or_(self, other: Tensor) -> Tensor:
        """`logical_or`, in place."""
    def logical_xor(self, other: Tensor, *, out: Any = None) -> Tensor:
        """Whether just one element is not zero."""
    def logical_xor_(self, other: Tensor) -> Tensor:
        """`logical_xor`, in place."""
    def logit(self, eps: Tensor | Number | None = None, *, out: Any = None) -> Tensor:
        """The inverse of `sigmoid`. With `eps`, the input is first clamped to the range from `eps` to `1 - eps`."""
    def logit_(self, eps: Tensor | Number | None = None) -> Tensor:
        """`logit`, in place."""
    def logsumexp(self, dim: Dims, keepdim: _bool = False, *, out: Any = None) -> Tensor:
        """`log(sum(exp(input)))` along `dim`, without overflow."""
    def long(self, memory_format: memory_format | None = None) -> Tensor:
        """This tensor as int64."""
    def lt(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """Whether each element is less than `other`'s."""
    def lt_(self, other: Tensor | Number) -> Tensor:
        """`lt`, in place."""
    def lu(self, pivot: _bool = True, get_infos: _bool = False, *, out: Any = None) -> tuple[Tensor, ...]:
        """`linalg.lu_factor_ex`, whose `info` is given only with `get_infos`."""
    def lu_solve(self, LU_data: Tensor, LU_pivots: Tensor, *, out: Any = None) -> Tensor:
        """`linalg.lu_solve`, with the right-hand side first."""
    @property
    def mH(self) -> Tensor:
        """The conjugate transpose of each matrix."""
    @property
    def mT(self) -> Tensor:
        """A view with the last two dimensions swapped."""
    def map2_(self, x: Tensor, y: Tensor, callable: Callable[[Any, Any, Any], Any]) -> Tensor:
        """Replace each element with `callable` of it and of the same elements of `x` and `y`."""
    def map_(self, other: Tensor, callable: Callable[[Any, Any], Any]) -> Tensor:
        """Replace each element with `callable` of it and of the same element of `other`."""
    def masked_fill(self, mask: Tensor, value: Tensor | Number) -> Tensor:
        """Replace the elements where `mask` is true with `value`."""
    def masked_fill_(self, mask: Tensor, value: Tensor | Number) -> Tensor:
        """`masked_fill`, in place."""
    def masked_scatter(self, mask: Tensor, source: Tensor) -> Tensor:
        """Replace the elements where `mask` is true with those of `source`, taken in order."""
    def masked_scatter_(self, mask: Tensor, source: Tensor) -> Tensor:
        """`masked_scatter`, in place."""
    def masked_select(self, mask: Tensor, *, out: Any = None) -> Tensor:
        """The elements where `mask` is true, as a vector. The two tensors broadcast."""
    def matmul(self, other: Tensor, *, out: Any = None) -> Tensor:
        """The matrix product, with broadcasting over leading dimensions."""
    def matrix_exp(self) -> Tensor:
        """The exponential of a square matrix."""
    def matrix_power(self, n: _int, *, out: Any = None) -> Tensor:
        """A square matrix multiplied by itself `n` times. A negative `n` takes powers of the inverse."""
    def max(self, dim: _int | Tensor | None = None, keepdim: _bool = False, *, other: Tensor | None = None, out: Any = None) -> Any:
        """The largest element; the largest along `dim`, with their indices; or the larger of two tensors."""
    def maximum(self, other: Tensor, *, out: Any = None) -> Tensor:
        """The larger of each pair of elements. NaN wins."""
    def mean(self, dim: Dims = None, keepdim: _bool = False, *, dtype: dtype | None = None, out: Any = None) -> Tensor:
        """Average the elements along `dim`, or all of them."""
    def median(self, dim: _int | None = None, keepdim: _bool = False, *, out: Any = None) -> Any:
        """The middle element, or those along `dim` with their indices. Of two middle elements, it takes the lower."""
    def min(self, dim: _int | Tensor | None = None, keepdim: _bool = False, *, other: Tensor | None = None, out: Any = None) -> Any:
        """The smallest element; the smallest along `dim`, with their indices; or the smaller of two tensors."""
    def minimum(self, other: Tensor, *, out: Any = None) -> Tensor:
        """The smaller of each pair of elements. NaN wins."""
    def mm(self, mat2: Tensor, *, out: Any = None) -> Tensor:
        """The product of two matrices."""
    def mode(self, dim: _int = -1, keepdim: _bool = False, *, out: Any = None) -> Any:
        """The smallest of the most frequent elements along `dim`, with the index of its last occurrence."""
    def moveaxis(self, source: _int | Sequence[_int], destination: _int | Sequence[_int]) -> Tensor:
        """Move dimensions to new positions. The others keep their order."""
    def movedim(self, source: _int | Sequence[_int], destination: _int | Sequence[_int]) -> Tensor:
        """Move dimensions to new positions. The others keep their order."""
    def msort(self, *, out: Any = None) -> Tensor:
        """The elements in order along the first dimension."""
    def mul(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """Multiply elementwise."""
    def mul_(self, other: Tensor | Number) -> Tensor:
        """`mul`, in place."""
    def multinomial(self, num_samples: _int, replacement: _bool = False, *, generator: Generator | None = None, out: Tensor | None = None) -> Tensor:
        """Draw indices with chances in proportion to the weights in each row."""
    def multiply(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """Multiply elementwise."""
    def multiply_(self, other: Tensor | Number) -> Tensor:
        """`mul`, in place."""
    def mv(self, vec: Tensor, *, out: Any = None) -> Tensor:
        """The product of a matrix and a vector."""
    def mvlgamma(self, p: _int, *, out: Any = None) -> Tensor:
        """The logarithm of the multivariate gamma function of dimension `p`."""
    def mvlgamma_(self, p: _int) -> Tensor:
        """`mvlgamma`, in place."""
    def nan_to_num(self, nan: Tensor | Number | None = 0.0, posinf: Tensor | Number | None = None, neginf: Tensor | Number | None = None, *, out: Any = None) -> Tensor:
        """Replace NaN and the infinities, by default with zero and the largest finite numbers."""
    def nan_to_num_(self, nan: Tensor | Number | None = 0.0, posinf: Tensor | Number | None = None, neginf: Tensor | Number | None = None) -> Tensor:
        """`nan_to_num`, in place."""
    def nanmean(self, dim: Dims = None, keepdim: _bool = False, *, dtype: dtype | None = None, out: Any = None) -> Tensor:
        """`mean`, leaving out NaN."""
    def nanmedian(self, dim: _int | None = None, keepdim: _bool = False, *, out: Any = None) -> Any:
        """`median`, leaving out NaN."""
    def nanquantile(self, q: Tensor | _float, dim: _int | None = None, keepdim: _bool = False, *, interpolation: str = 'linear', out: Any = None) -> Tensor:
        """`quantile`, leaving out NaN."""
    def nansum(self, dim: Dims = None, keepdim: _bool = False, *, dtype: dtype | None = None, out: Any = None) -> Tensor:
        """`sum`, leaving out NaN."""
    def narrow(self, dim: _int, start: _int | Tensor, length: _int) -> Tensor:
        """A view of `length` slices along `dim`, from `start`."""
    def narrow_copy(self, dim: _int, start: _int, length: _int, *, out: Any = None) -> Tensor:
        """A copy of what `narrow` shows."""
    @property
    def nbytes(self) -> _int:
        """The bytes in all the elements."""
    def ndimension(self) -> _int:
        """The number of dimensions."""
    def ne(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """Whether elements differ."""
    def ne_(self, other: Tensor | Number) -> Tensor:
        """`ne`, in place."""
    def neg(self, *, out: Any = None) -> Tensor:
        """Negate each element."""
    def neg_(self) -> Tensor:
        """`neg`, in place."""
    def negative(self, *, out: Any = None) -> Tensor:
        """Negate each element."""
    def negative_(self) -> Tensor:
        """`neg`, in place."""
    def nelement(self) -> _int:
        """The number of elements."""
    def new(self, *data: Any, size: Any = None, device: DeviceLike | None = None) -> Tensor:
        """A tensor with this one's dtype and device, from sizes or from data. Prefer `new_empty` or `new_tensor`."""
    def new_empty(self, *sizes: Any, size: Sequence[_int] | None = None, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: _bool | None = False, requires_grad: _bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
        """`empty`, with this tensor's dtype and device."""
    def new_empty_strided(self, size: Sequence[_int], stride: Sequence[_int], *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: _bool | None = False, requires_grad: _bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
        """`empty_strided`, with this tensor's dtype and device."""
    def new_full(self, size: Sequence[_int], fill_value: Tensor | Number, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: _bool | None = False, requires_grad: _bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
        """`full`, with this tensor's dtype and device."""
    def new_ones(self, *sizes: Any, size: Sequence[_int] | None = None, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: _bool | None = False, requires_grad: _bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
        """`ones`, with this tensor's dtype and device."""
    def new_tensor(self, data: Any, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: _bool | None = False, requires_grad: _bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
        """`tensor`, with this tensor's dtype and device."""
    def new_zeros(self, *sizes: Any, size: Sequence[_int] | None = None, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: _bool | None = False, requires_grad: _bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
        """`zeros`, with this tensor's dtype and device."""
    def nextafter(self, other: Tensor, *, out: Any = None) -> Tensor:
        """The floating-point number next to `input` in the direction of `other`."""
    def nextafter_(self, other: Tensor) -> Tensor:
        """`nextafter`, in place."""
    def nonzero(self, *, as_tuple: _bool = False, out: Any = None) -> Any:
        """The position of each element that is not zero: as rows of a matrix, or as one vector for each dimension."""
    def nonzero_static(self, *, size: _int, fill_value: _int = -1, out: Any = None) -> Tensor:
        """`nonzero`, cut or padded to `size` rows. Its shape is known in advance, so it does not split a step."""
    def norm(self, p: _float | str | None = 'fro', dim: Dims = None, keepdim: _bool = False, dtype: dtype | None = None, *, out: Any = None) -> Tensor:
        """The vector norm of order `p` along `dim`. "fro" is order 2, and "nuc" is the sum of the singular values."""
    def normal_(self, mean: _float = 0.0, std: _float = 1.0, *, generator: Generator | None = None) -> Tensor:
        """Fill with numbers from a normal distribution."""
    def not_equal(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """Whether elements differ."""
    def not_equal_(self, other: Tensor | Number) -> Tensor:
        """`ne`, in place."""
    def numel(self) -> _int:
        """The number of elements."""
    def numpy(self, *, force: _bool = False) -> Any:
        """A copy of the elements as a NumPy array. `force` allows a tensor that requires gradients or is on a GPU."""
    def orgqr(self, input2: Tensor, *, out: Any = None) -> Tensor:
        """`linalg.householder_product`."""
    def ormqr(self, input2: Tensor, input3: Tensor, left: _bool = True, transpose: _bool = False, *, out: Any = None) -> Tensor:
        """Multiply `input3` by the `Q` of `geqrf`'s results `input` and `input2`, or by its adjoint."""
    def outer(self, vec2: Tensor, *, out: Any = None) -> Tensor:
        """The matrix of each element of one vector times each element of another."""
    def permute(self, *order: Any, dims: Sequence[_int] | None = None) -> Tensor:
        """Reorder the dimensions."""
    def pin_memory(self, device: DeviceLike | None = None) -> Tensor:
        """A copy. Pinning is only a speed hint: XLA stages its own transfers."""
    def pinverse(self, rcond: _float = 1e-15) -> Tensor:
        """`linalg.pinv`, with a smaller default tolerance."""
    def polygamma(self, n: _int) -> Tensor:
        """The `n`th derivative of `digamma`."""
    def polygamma_(self, n: _int) -> Tensor:
        """`polygamma`, in place."""
    def positive(self) -> Tensor:
        """The tensor itself."""
    def pow(self, exponent: Tensor | Number, *, out: Any = None) -> Tensor:
        """Raise `input` to the power `exponent`. Squares and cubes compile to plain products."""
    def pow_(self, exponent: Tensor | Number) -> Tensor:
        """`pow`, in place."""
    def prelu(self, weight: Tensor) -> Tensor:
        """`leaky_relu` with slopes that can be learned: one in all, or one for each channel."""
    def prod(self, dim: _int | None = None, keepdim: _bool = False, *, dtype: dtype | None = None, out: Any = None) -> Tensor:
        """Multiply the elements along `dim`, or all of them."""
    def put(self, index: Tensor, source: Tensor, accumulate: _bool = False) -> Tensor:
        """Put, or add, the elements of `source` at the given positions of the flattened tensor."""
    def put_(self, index: Tensor, source: Tensor, accumulate: _bool = False) -> Tensor:
        """`put`, in place."""
    def qr(self, some: _bool = True, *, out: Any = None) -> Any:
        """`linalg.qr`, reduced if `some` and complete if not."""
    def quantile(self, q: Tensor | _float, dim: _int | None = None, keepdim: _bool = False, *, interpolation: str = 'linear', out: Any = None) -> Tensor:
        """The values below which the fractions `q` of the elements lie. A vector of fractions adds a first dimension."""
    def rad2deg(self, *, out: Any = None) -> Tensor:
        """Convert radians to degrees."""
    def rad2deg_(self) -> Tensor:
        """`rad2deg`, in place."""
    def random_(self, from_: Any = None, to: Any = ..., *, generator: Generator | None = None, **keywords: _int) -> Tensor:
        """Fill with integers from `from` up to but not including `to`, by default all that the dtype holds from 0 up."""
    def ravel(self) -> Tensor:
        """The elements as a contiguous vector: a view if they are contiguous already, or else a copy."""
    @property
    def real(self) -> Tensor:
        """A view of the real parts. A real tensor gives itself."""
    @real.setter
    def real(self, value: Tensor | Number) -> None: ...
    def reciprocal(self, *, out: Any = None) -> Tensor:
        """One over each element."""
    def reciprocal_(self) -> Tensor:
        """`reciprocal`, in place."""
    def register_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(grad)` whenever this tensor's gradient is computed. It may return a gradient to use instead."""
    def register_post_accumulate_grad_hook(self, hook: Hook) -> RemovableHandle:
        """Call `hook(self)` whenever this leaf's `.grad` has been updated."""
    def relu(self) -> Tensor:
        """Replace negative elements with zero."""
    def relu_(self) -> Tensor:
        """`relu`, in place."""
    def remainder(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """The remainder of division, with the sign of `other`."""
    def remainder_(self, other: Tensor | Number) -> Tensor:
        """`remainder`, in place."""
    def renorm(self, p: _float, dim: _int, maxnorm: _float, *, out: Any = None) -> Tensor:
        """Scale down each slice along `dim` whose norm exceeds `maxnorm`."""
    def renorm_(self, p: _float, dim: _int, maxnorm: _float) -> Tensor:
        """`renorm`, in place."""
    def repeat(self, *counts: Any, repeats: Sequence[_int] | None = None) -> Tensor:
        """Tile this tensor the given number of times along each dimension."""
    def repeat_interleave(self, repeats: Tensor | _int | None = None, dim: _int | None = None, *, output_size: _int | None = None) -> Tensor:
        """Repeat each slice in its place, or each element if there is no `dim`. Given only counts, repeat their positions."""
    def requires_grad_(self, requires_grad: _bool = True) -> Tensor:
        """Set `requires_grad`, and return this tensor."""
    def reshape(self, *sizes: Any, shape: Sequence[_int] | None = None) -> Tensor:
        """The same elements in another shape: a view if the strides allow one, or else a copy."""
    def reshape_as(self, other: Tensor) -> Tensor:
        """`reshape`, to the shape of `other`."""
    def resize_(self, *sizes: Any, size: Sequence[_int] | None = None, memory_format: memory_format | None = None) -> Tensor:
        """Show the data in another shape, of any size. New elements are zero. `memory_format` is only a hint."""
    def resize_as_(self, the_template: Tensor, *, memory_format: memory_format | None = None) -> Tensor:
        """`resize_`, to the shape of another tensor."""
    def resolve_conj(self) -> Tensor:
        """A copy if `is_conj`, or else the tensor itself."""
    def resolve_neg(self) -> Tensor:
        """A copy if `is_neg`, or else the tensor itself."""
    def retain_grad(self) -> None:
        """Make backward passes fill this tensor's `.grad` even though it is not a leaf."""
    def roll(self, shifts: _int | Sequence[_int], dims: _int | Sequence[_int] | None = None) -> Tensor:
        """Shift the elements along dimensions, or as one vector. Those that leave at one end come back at the other."""
    def rot90(self, k: _int = 1, dims: Sequence[_int] = ...) -> Tensor:
        """Rotate by `k` quarter turns, from the first of two dimensions towards the second."""
    def round(self, *, decimals: _int = 0, out: Any = None) -> Tensor:
        """Round to `decimals` places. A tie goes to the even neighbour."""
    def round_(self, *, decimals: _int = 0) -> Tensor:
        """`round`, in place."""
    def rsqrt(self, *, out: Any = None) -> Tensor:
        """One over the square root of each element."""
    def rsqrt_(self) -> Tensor:
        """`rsqrt`, in place."""
    def scatter(self, dim: _int, index: Tensor, src: Tensor | Number | None = None, *, value: Number | None = None, reduce: str | None = None, out: Any = None) -> Tensor:
        """Put each element of `src`, or one value, in its own place but at the position along `dim` that `index` gives."""
    def scatter_(self, dim: _int, index: Tensor, src: Tensor | Number | None = None, *, value: Number | None = None, reduce: str | None = None) -> Tensor:
        """`scatter`, in place."""
    def scatter_add(self, dim: _int, index: Tensor, src: Tensor, *, out: Any = None) -> Tensor:
        """Like `scatter`, but add the elements of `src`."""
    def scatter_add_(self, dim: _int, index: Tensor, src: Tensor) -> Tensor:
        """`scatter_add`, in place."""
    def scatter_reduce(self, dim: _int, index: Tensor, src: Tensor, reduce: str, *, include_self: _bool = True, out: Any = None) -> Tensor:
        """Like `scatter`, but reduce the elements that meet, by "sum", "prod", "mean", "amax" or "amin"."""
    def scatter_reduce_(self, dim: _int, index: Tensor, src: Tensor, reduce: str, *, include_self: _bool = True) -> Tensor:
        """`scatter_reduce`, in place."""
    def select(self, dim: _int, index: _int | Tensor) -> Tensor:
        """The slice at `index` along `dim`, without that dimension."""
    def select_scatter(self, src: Tensor, dim: _int, index: _int) -> Tensor:
        """A copy with `src` in place of the part that `select` shows."""
    def set_(self, source: Tensor | UntypedStorage | None = None, storage_offset: _int = 0, size: Sequence[_int] | None = None, stride: Sequence[_int] | None = None) -> Tensor:
        """Make this tensor share the data of `source`, as that shows it or with the given layout. Without one, empty it."""
    def sgn(self, *, out: Any = None) -> Tensor:
        """`sign`, extended to complex numbers as `input / abs(input)`."""
    def sgn_(self) -> Tensor:
        """`sgn`, in place."""
    def short(self, memory_format: memory_format | None = None) -> Tensor:
        """This tensor as int16."""
    def sigmoid(self, *, out: Any = None) -> Tensor:
        """The logistic function of each element."""
    def sigmoid_(self) -> Tensor:
        """`sigmoid`, in place."""
    def sign(self, *, out: Any = None) -> Tensor:
        """-1, 0 or 1, by the sign of each element. NaN gives 0."""
    def sign_(self) -> Tensor:
        """`sign`, in place."""
    def signbit(self, *, out: Any = None) -> Tensor:
        """Whether each element's sign bit is set, as it is for -0.0."""
    def sin(self, *, out: Any = None) -> Tensor:
        """The sine of each element."""
    def sin_(self) -> Tensor:
        """`sin`, in place."""
    def sinc(self, *, out: Any = None) -> Tensor:
        """`sin(pi * input) / (pi * input)`, and 1 at zero."""
    def sinc_(self) -> Tensor:
        """`sinc`, in place."""
    def sinh(self, *, out: Any = None) -> Tensor:
        """The hyperbolic sine of each element."""
    def sinh_(self) -> Tensor:
        """`sinh`, in place."""
    def size(self, dim: _int | None = None) -> Any:
        """The shape, or the size of one dimension."""
    def slice_scatter(self, src: Tensor, dim: _int = 0, start: _int | None = None, end: _int | None = None, step: _int = 1, *, out: Any = None) -> Tensor:
        """A copy with `src` in place of the slice `start:end:step` along `dim`."""
    def slogdet(self, *, out: Any = None) -> Any:
        """`linalg.slogdet`."""
    def softmax(self, dim: _int, dtype: dtype | None = None, *, out: Any = None) -> Tensor:
        """Exponentiate, and scale so that the elements along `dim` add up to 1."""
    def sort(self, dim: _int = -1, descending: _bool = False, *, stable: _bool | None = False, out: Any = None) -> Any:
        """The elements in order along `dim`, with their indices. The sort is always stable."""
    def split(self, split_size: _int | Sequence[_int], dim: _int = 0) -> tuple[Tensor, ...]:
        """Views of consecutive pieces, of one size (the last may be smaller) or of the given sizes."""
    def split_with_sizes(self, split_sizes: Sequence[_int], dim: _int = 0) -> tuple[Tensor, ...]:
        """Views of consecutive pieces with the given sizes."""
    def sqrt(self, *, out: Any = None) -> Tensor:
        """The square root of each element."""
    def sqrt_(self) -> Tensor:
        """`sqrt`, in place."""
    def square(self, *, out: Any = None) -> Tensor:
        """The square of each element."""
    def square_(self) -> Tensor:
        """`square`, in place."""
    def squeeze(self, dim: Dims = None, *more_dims: _int) -> Tensor:
        """Remove the dimensions of size 1, or those among `dim`."""
    def squeeze_(self, dim: Dims = None, *more_dims: _int) -> Tensor:
        """`squeeze`, in place. Other tensors that share the data keep their shapes."""
    def std(self, dim: Dims = None, unbiased: _bool | None = None, keepdim: _bool = False, *, correction: _float | None = None, out: Any = None) -> Tensor:
        """The standard deviation: the square root of `var`."""
    def stft(self, n_fft: _int, hop_length: _int | None = None, win_length: _int | None = None, window: Tensor | None = None, center: _bool = True, pad_mode: str = 'reflect', normalized: _bool = False, onesided: _bool | None = None, return_complex: _bool | None = None, align_to_window: _bool | None = None) -> Tensor:
        """The Fourier transforms of overlapping windowed frames, as (batch, frequency, frame)."""
    def storage_offset(self) -> _int:
        """The position of the first element within the data that this tensor views."""
    def stride(self, dim: _int | None = None) -> Any:
        """How many elements apart neighbours would lie along each dimension, or along `dim`."""
    def sub(self, other: Tensor | Number, scaled: Tensor | None = None, *, alpha: Tensor | Number | None = None, out: Any = None) -> Tensor:
        """Subtract `other`, times `alpha` if it is given. `sub(input, alpha, scaled)` is the deprecated spelling."""
    def sub_(self, other: Tensor | Number, scaled: Tensor | None = None, *, alpha: Tensor | Number | None = None) -> Tensor:
        """`sub`, in place."""
    def subtract(self, other: Tensor | Number, scaled: Tensor | None = None, *, alpha: Tensor | Number | None = None, out: Any = None) -> Tensor:
        """Subtract `other`, times `alpha` if it is given. `sub(input, alpha, scaled)` is the deprecated spelling."""
    def subtract_(self, other: Tensor | Number, scaled: Tensor | None = None, *, alpha: Tensor | Number | None = None) -> Tensor:
        """`sub`, in place."""
    def sum(self, dim: Dims = None, keepdim: _bool = False, *, dtype: dtype | None = None, out: Any = None) -> Tensor:
        """Add up the elements along `dim`, or all of them."""
    def sum_to_size(self, *sizes: Any, size: Sequence[_int] | None = None) -> Tensor:
        """Sum over the dimensions that broadcasting from the given shape would have repeated."""
    def svd(self, some: _bool = True, compute_uv: _bool = True, *, out: Any = None) -> Any:
        """`linalg.svd`, but reduced by default and with `V` for `Vh`. Without `compute_uv`, `U` and `V` are zeros."""
    def swapaxes(self, axis0: _int, axis1: _int) -> Tensor:
        """Swap two dimensions."""
    def swapaxes_(self, axis0: _int, axis1: _int) -> Tensor:
        """`swapaxes`, in place. Other tensors that share the data keep their shapes."""
    def swapdims(self, dim0: _int, dim1: _int) -> Tensor:
        """Swap two dimensions."""
    def swapdims_(self, dim0: _int, dim1: _int) -> Tensor:
        """`swapdims`, in place. Other tensors that share the data keep their shapes."""
    def t(self) -> Tensor:
        """Transpose a matrix. A vector or a number stays as it is."""
    def t_(self) -> Tensor:
        """`t`, in place. Other tensors that share the data keep their shapes."""
    def take(self, index: Tensor, *, out: Any = None) -> Tensor:
        """The elements at the given positions of the flattened tensor."""
    def take_along_dim(self, indices: Tensor, dim: _int | None = None, *, out: Any = None) -> Tensor:
        """Like `gather`, but the other dimensions broadcast. Without `dim`, both tensors are flattened."""
    def tan(self, *, out: Any = None) -> Tensor:
        """The tangent of each element."""
    def tan_(self) -> Tensor:
        """`tan`, in place."""
    def tanh(self, *, out: Any = None) -> Tensor:
        """The hyperbolic tangent of each element."""
    def tanh_(self) -> Tensor:
        """`tanh`, in place."""
    def tensor_split(self, tensor_indices_or_sections: Cuts = None, dim: _int = 0, *, sections: _int | None = None, indices: Sequence[_int] | None = None) -> tuple[Tensor, ...]:
        """Views of a number of pieces whose sizes differ by at most 1, or of the pieces between the given indices."""
    def tile(self, *counts: Any, dims: Sequence[_int] | None = None) -> Tensor:
        """Like `Tensor.repeat`, but counts may be left out for the first dimensions."""
    def to(self, *target: Any, device: DeviceLike | None = None, dtype: dtype | None = None, non_blocking: builtins.bool = False, copy: builtins.bool = False, memory_format: memory_format | None = None) -> Tensor:
        """Convert to a dtype, a device or both. Gives this very tensor if it already fits and `copy` is false."""
    def tolist(self) -> Any:
        """The elements as nested Python lists."""
    def topk(self, k: _int, dim: _int = -1, largest: _bool = True, sorted: _bool = True, *, out: Any = None) -> Any:
        """The `k` largest or smallest elements along `dim`, with their indices. They are always sorted."""
    def trace(self) -> Tensor:
        """The sum of a matrix's diagonal."""
    def transpose(self, dim0: _int, dim1: _int) -> Tensor:
        """Swap two dimensions."""
    def transpose_(self, dim0: _int, dim1: _int) -> Tensor:
        """`transpose`, in place. Other tensors that share the data keep their shapes."""
    def triangular_solve(self, A: Tensor, upper: _bool = True, transpose: _bool = False, unitriangular: _bool = False, *, out: Any = None) -> Any:
        """Solve `A @ X = input` and copy `A`: the older form of `linalg.solve_triangular`."""
    def tril(self, diagonal: _int = 0, *, out: Any = None) -> Tensor:
        """Zero the elements above a diagonal of each matrix."""
    def tril_(self, diagonal: _int = 0) -> Tensor:
        """`tril`, in place."""
    def triu(self, diagonal: _int = 0, *, out: Any = None) -> Tensor:
        """Zero the elements below a diagonal of each matrix."""
    def triu_(self, diagonal: _int = 0) -> Tensor:
        """`triu`, in place."""
    def true_divide(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """Divide elementwise. Integers give floats."""
    def true_divide_(self, other: Tensor | Number) -> Tensor:
        """`true_divide`, in place."""
    def trunc(self, *, out: Any = None) -> Tensor:
        """Round each element towards zero."""
    def trunc_(self) -> Tensor:
        """`trunc`, in place."""
    def type(self, dtype: Any = None, non_blocking: _bool = False) -> Any:
        """The name of this tensor's type. Given a dtype, a tensor type or a type's name, the tensor converted to it."""
    def type_as(self, other: Tensor) -> Tensor:
        """This tensor with the dtype and device of `other`."""
    def unbind(self, dim: _int = 0) -> tuple[Tensor, ...]:
        """Views of all the slices along `dim`."""
    def unflatten(self, dim: _int, sizes: Sequence[_int]) -> Tensor:
        """Split one dimension into several. One size may be -1."""
    def unfold(self, dimension: _int, size: _int, step: _int) -> Tensor:
        """A view of the windows of `size` elements that start every `step` along a dimension. They form the last one."""
    def uniform_(self, from_: _float = 0.0, to: _float = 1.0, *, generator: Generator | None = None, **keywords: _float) -> Tensor:
        """Fill with numbers spread evenly from `from` up to `to`."""
    def unique(self, sorted: _bool = True, return_inverse: _bool = False, return_counts: _bool = False, dim: _int | None = None) -> Any:
        """The distinct elements, or slices along `dim`. They are always sorted."""
    def unique_consecutive(self, return_inverse: _bool = False, return_counts: _bool = False, dim: _int | None = None) -> Any:
        """Like `unique`, but it merges only neighbours that are equal, and does not sort."""
    def unsafe_chunk(self, chunks: _int, dim: _int = 0) -> tuple[Tensor, ...]:
        """Views of at most `chunks` pieces of equal size. The last may be smaller."""
    def unsafe_split(self, split_size: _int, dim: _int = 0) -> tuple[Tensor, ...]:
        """The same as `split`, whose pieces are always safe to write to."""
    def unsafe_split_with_sizes(self, split_sizes: Sequence[_int], dim: _int = 0) -> tuple[Tensor, ...]:
        """Views of consecutive pieces with the given sizes."""
    def unsqueeze(self, dim: _int) -> Tensor:
        """Insert a dimension of size 1."""
    def unsqueeze_(self, dim: _int) -> Tensor:
        """`unsqueeze`, in place. Other tensors that share the data keep their shapes."""
    def untyped_storage(self) -> UntypedStorage:
        """The data that this tensor shares with its aliases."""
    def var(self, dim: Dims = None, unbiased: _bool | None = None, keepdim: _bool = False, *, correction: _float | None = None, out: Any = None) -> Tensor:
        """The variance along `dim`. It divides by the count less `correction`, by default 1."""
    def vdot(self, other: Tensor, *, out: Any = None) -> Tensor:
        """The dot product of two vectors, the first of them conjugated."""
    def view(self, *sizes: Any, size: Sequence[_int] | None = None, dtype: dtypes.dtype | None = None) -> Tensor:
        """The same data in another shape, where one size may be -1. Given a dtype, the same bits as that type."""
    def view_as(self, other: Tensor) -> Tensor:
        """`view`, to the shape of `other`."""
    def vsplit(self, sections: Cuts = None, *, indices: Sequence[_int] | None = None) -> tuple[Tensor, ...]:
        """`tensor_split` between rows. A number of sections must divide the size."""
    def where(self, condition: Tensor, other: Tensor | Number) -> Tensor:
        """This tensor where `condition` holds, and `other` elsewhere."""
    def xlogy(self, other: Tensor | Number, *, out: Any = None) -> Tensor:
        """`input * log(other)`, and zero where `input` is zero."""
    def xlogy_(self, other: Tensor | Number) -> Tensor:
        """`xlogy`, in place."""
    def zero_(self) -> Tensor:
        """Set every element to zero."""
