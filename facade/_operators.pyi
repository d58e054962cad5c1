# Generated from the operator declarations by `make generate`. Do not edit.
# mypy: disable-error-code="override, misc, assignment"
from facade.core.kernels import Number
from facade.core.tensor import Tensor
from facade.functions.copying import memory_format
from facade.functions.factories import DeviceLike
from facade.functions.limits import finfo as _finfo
from facade.functions.limits import iinfo as _iinfo
from facade.functions.max_pooling import Ints
from facade.functions.pooling import Sequence
from facade.functions.reductions import Dims
from facade.functions.shapes import Size
from facade.functions.shapes import dtypes
from facade.functions.slicing import Cuts
from facade.functions.storage import UntypedStorage as _UntypedStorage
from facade.functions.variates import Generator
from facade.runtime.dtypes import dtype
from typing import Any

BFloat16Tensor: Any
BoolTensor: Any
ByteTensor: Any
CharTensor: Any
DoubleTensor: Any
FloatTensor: Any
HalfTensor: Any
IntTensor: Any
LongTensor: Any
ShortTensor: Any
UntypedStorage = _UntypedStorage
def _sample_dirichlet(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Positive rows that sum to one, from Dirichlet distributions, differentiable in their concentrations."""
def _standard_gamma(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Positive numbers from gamma distributions of unit scale, differentiable in their concentrations."""
def abs(input: Tensor, *, out: Any = None) -> Tensor:
    """The magnitude of each element. Its gradient at zero is zero."""
def abs_(self: Tensor) -> Tensor:
    """`abs`, in place."""
def absolute(input: Tensor, *, out: Any = None) -> Tensor:
    """The magnitude of each element. Its gradient at zero is zero."""
def acos(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse cosine of each element."""
def acos_(input: Tensor) -> Tensor:
    """`acos`, in place."""
def acosh(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse hyperbolic cosine of each element."""
def acosh_(input: Tensor) -> Tensor:
    """`acosh`, in place."""
def adaptive_avg_pool1d(input: Tensor, output_size: int | Sequence[int | None]) -> Tensor:
    """The means of 1D windows that are chosen to give `output_size`."""
def adaptive_max_pool1d(input: Tensor, output_size: Ints) -> tuple[Tensor, Tensor]:
    """The largest elements of 1D windows that are chosen to give `output_size`, and their positions."""
def add(input: Tensor | Number, other: Tensor | Number, scaled: Tensor | None = None, *, alpha: Tensor | Number | None = None, out: Any = None) -> Tensor:
    """Add `other`, times `alpha` if it is given. `add(input, alpha, scaled)` is the deprecated spelling."""
def addbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Tensor | Number = 1, alpha: Tensor | Number = 1, out: Any = None) -> Tensor:
    """`beta * input + alpha * bmm(batch1, batch2).sum(0)`."""
def addcdiv(input: Tensor, tensor1: Tensor | Number, tensor2: Tensor, last: Tensor | None = None, *, value: Tensor | Number = 1, out: Any = None) -> Tensor:
    """Add `value * tensor1 / tensor2`. `addcdiv(input, value, tensor1, tensor2)` is the deprecated spelling."""
def addcmul(input: Tensor, tensor1: Tensor | Number, tensor2: Tensor, last: Tensor | None = None, *, value: Tensor | Number = 1, out: Any = None) -> Tensor:
    """Add `value * tensor1 * tensor2`. `addcmul(input, value, tensor1, tensor2)` is the deprecated spelling."""
def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Tensor | Number = 1, alpha: Tensor | Number = 1, out: Any = None) -> Tensor:
    """`beta * input + alpha * mm(mat1, mat2)`."""
def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: Tensor | Number = 1, alpha: Tensor | Number = 1, out: Any = None) -> Tensor:
    """`beta * input + alpha * mv(mat, vec)`."""
def addr(input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Tensor | Number = 1, alpha: Tensor | Number = 1, out: Any = None) -> Tensor:
    """`beta * input + alpha * outer(vec1, vec2)`."""
def adjoint(input: Tensor) -> Tensor:
    """The conjugate transpose of each matrix."""
def affine_grid_generator(theta: Tensor, size: Sequence[int], align_corners: bool) -> Tensor:
    """`nn.functional.affine_grid`."""
def alias_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """A copy of what `alias` shows."""
def all(input: Tensor, dim: Dims = None, keepdim: bool = False, *, out: Any = None) -> Tensor:
    """Whether no element along `dim` is zero."""
def allclose(input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> bool:
    """Whether `isclose` holds everywhere."""
def alpha_dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """Dropout of the kind that the name says, with chance `p`, if `train` is true."""
def alpha_dropout_(input: Tensor, p: float, train: bool) -> Tensor:
    """`alpha_dropout`, in place."""
def amax(input: Tensor, dim: Dims = ..., keepdim: bool = False, *, out: Any = None) -> Tensor:
    """The largest elements along `dim`. Ties share the gradient."""
def amin(input: Tensor, dim: Dims = ..., keepdim: bool = False, *, out: Any = None) -> Tensor:
    """The smallest elements along `dim`. Ties share the gradient."""
def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False, out: Any = None) -> Any:
    """`amin` and `amax` together."""
def angle(input: Tensor, *, out: Any = None) -> Tensor:
    """The angle of each element, in radians: pi for a negative real number."""
def any(input: Tensor, dim: Dims = None, keepdim: bool = False, *, out: Any = None) -> Tensor:
    """Whether some element along `dim` is not zero."""
def arange(start: Any = None, end: Any = None, step: Any = 1, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """Numbers from `start` up to but not including `end`, `step` apart. A single argument is `end`."""
def arccos(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse cosine of each element."""
def arccos_(input: Tensor) -> Tensor:
    """`acos`, in place."""
def arccosh(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse hyperbolic cosine of each element."""
def arccosh_(input: Tensor) -> Tensor:
    """`acosh`, in place."""
def arcsin(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse sine of each element."""
def arcsin_(input: Tensor) -> Tensor:
    """`asin`, in place."""
def arcsinh(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse hyperbolic sine of each element."""
def arcsinh_(input: Tensor) -> Tensor:
    """`asinh`, in place."""
def arctan(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse tangent of each element."""
def arctan2(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The angle of the point whose y is `input` and whose x is `other`."""
def arctan_(input: Tensor) -> Tensor:
    """`atan`, in place."""
def arctanh(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse hyperbolic tangent of each element."""
def arctanh_(input: Tensor) -> Tensor:
    """`atanh`, in place."""
def argmax(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Any = None) -> Tensor:
    """The index of the first largest element."""
def argmin(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Any = None) -> Tensor:
    """The index of the first smallest element."""
def argsort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False, out: Any = None) -> Tensor:
    """The indices that sort the elements along `dim`. The sort is always stable."""
def argwhere(input: Tensor) -> Tensor:
    """The position of each element that is not zero, as the rows of a matrix."""
def as_strided(input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None) -> Tensor:
    """A view with any sizes and strides. They refer to the whole of the data, which `input` may show only part of."""
def as_strided_(input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None) -> Tensor:
    """`as_strided`, in place. Other tensors that share the data keep their shapes."""
def as_strided_copy(input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None, *, out: Any = None) -> Tensor:
    """A copy of what `as_strided` shows."""
def as_strided_scatter(input: Tensor, src: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None) -> Tensor:
    """A copy with `src` in place of the part that `as_strided` shows."""
def as_tensor(data: Any, dtype: dtype | None = None, device: DeviceLike | None = None) -> Tensor:
    """Like `tensor`, but a tensor that already fits is returned as it is, and stays on the tape."""
def asarray(obj: Any, *, dtype: dtype | None = None, device: DeviceLike | None = None, copy: bool | None = None, requires_grad: bool | None = None) -> Tensor:
    """Like `as_tensor`, but it also reads buffers. `copy` demands or forbids a copy; only a tensor can be shared."""
def asin(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse sine of each element."""
def asin_(input: Tensor) -> Tensor:
    """`asin`, in place."""
def asinh(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse hyperbolic sine of each element."""
def asinh_(input: Tensor) -> Tensor:
    """`asinh`, in place."""
def atan(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse tangent of each element."""
def atan2(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The angle of the point whose y is `input` and whose x is `other`."""
def atan_(input: Tensor) -> Tensor:
    """`atan`, in place."""
def atanh(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse hyperbolic tangent of each element."""
def atanh_(input: Tensor) -> Tensor:
    """`atanh`, in place."""
def atleast_1d(*tensors: Any) -> Any:
    """Each tensor, with a number viewed as a vector."""
def atleast_2d(*tensors: Any) -> Any:
    """Each tensor, with a number or a vector viewed as a matrix of one row."""
def atleast_3d(*tensors: Any) -> Any:
    """`atleast_2d`, with each matrix given a last dimension of size 1."""
def avg_pool1d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0, ceil_mode: bool = False, count_include_pad: bool = True) -> Tensor:
    """The mean of each 1D window."""
def baddbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Tensor | Number = 1, alpha: Tensor | Number = 1, out: Any = None) -> Tensor:
    """`beta * input + alpha * bmm(batch1, batch2)`."""
def bartlett_window(window_length: int, periodic: bool = True, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """A triangle that starts from zero."""
def batch_norm(input: Tensor, weight: Tensor | None, bias: Tensor | None, running_mean: Tensor | None, running_var: Tensor | None, training: bool, momentum: float, eps: float, cudnn_enabled: bool) -> Tensor:
    """The function of this name in `nn.functional`, with the weight and bias first."""
def bernoulli(input: Tensor, p: Tensor | Number | None = None, *, generator: Generator | None = None, out: Any = None) -> Tensor:
    """Ones with the chances in `input`, or with chance `p` if that is given, and zeros elsewhere."""
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input1 @ weight[k] @ input2 + bias[k]` for each output feature `k`."""
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each integer from 0 up occurs in a vector, or the total of its `weights`."""
def binomial(count: Tensor, prob: Tensor, generator: Generator | None = None) -> Tensor:
    """The number of successes in `count` trials that each have chance `prob`."""
def bitwise_and(input: Tensor | Number, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """The bits that are set in both."""
def bitwise_left_shift(input: Tensor | Number, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """Shift the bits left by `other` places."""
def bitwise_not(input: Tensor, *, out: Any = None) -> Tensor:
    """Flip every bit. For bools this is `not`."""
def bitwise_or(input: Tensor | Number, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """The bits that are set in either."""
def bitwise_right_shift(input: Tensor | Number, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """Shift the bits right by `other` places, keeping the sign."""
def bitwise_xor(input: Tensor | Number, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """The bits that are set in just one."""
def blackman_window(window_length: int, periodic: bool = True, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """Blackman's sum of three cosines."""
def block_diag(*tensors: Tensor) -> Tensor:
    """A matrix with the given ones along its diagonal, and zeros elsewhere."""
def bmm(input: Tensor, mat2: Tensor, *, out: Any = None) -> Tensor:
    """The products of two equally long batches of matrices."""
def broadcast_shapes(*shapes: int | Sequence[int]) -> Size:
    """The shape that tensors of these shapes broadcast to."""
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Views of the tensors, expanded to one shape."""
def broadcast_to(input: Tensor, *sizes: Any, size: Sequence[int] | None = None) -> Tensor:
    """A view that repeats dimensions of size 1, as `Tensor.expand` gives."""
def bucketize(input: Tensor | Number, boundaries: Tensor, *, out_int32: bool = False, right: bool = False, out: Any = None) -> Tensor:
    """The bucket of each element, among those that the sorted vector `boundaries` separates."""
def cartesian_prod(*tensors: Tensor) -> Tensor:
    """A row for each way to take one element from every vector. A single vector is returned as it is."""
def cat(tensors: Sequence[Tensor], dim: int = 0, *, out: Any = None) -> Tensor:
    """Join tensors along an existing dimension."""
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str = 'use_mm_for_euclid_dist_if_necessary') -> Tensor:
    """The p-norm distance from each row of `x1` to each row of `x2`."""
def ceil(input: Tensor, *, out: Any = None) -> Tensor:
    """Round each element up."""
def ceil_(input: Tensor) -> Tensor:
    """`ceil`, in place."""
def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Replace each negative element x with `alpha * (exp(x / alpha) - 1)`."""
def celu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    """`celu`, in place."""
def chain_matmul(*matrices: Tensor, out: Any = None) -> Tensor:
    """The product of one or more matrices: the older form of `linalg.multi_dot`."""
def channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Split the channels into `groups`, and interleave the groups."""
def cholesky(input: Tensor, upper: bool = False, *, out: Any = None) -> Tensor:
    """`linalg.cholesky`."""
def cholesky_inverse(input: Tensor, upper: bool = False, *, out: Any = None) -> Tensor:
    """The inverse of the matrix whose Cholesky factor is `input`."""
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False, *, out: Any = None) -> Tensor:
    """Solve `A @ X = input`, where `input2` is the Cholesky factor of `A`."""
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Views of at most `chunks` pieces of equal size. The last may be smaller."""
def clamp(input: Tensor, min: Tensor | Number | None = None, max: Tensor | Number | None = None, *, out: Any = None) -> Tensor:
    """Limit each element to the range from `min` to `max`. At a bound, the gradient goes to `input`."""
def clamp_(input: Tensor, min: Tensor | Number | None = None, max: Tensor | Number | None = None) -> Tensor:
    """`clamp`, in place."""
def clamp_max(input: Tensor, max: Tensor | Number, *, out: Any = None) -> Tensor:
    """Lower each element to at most `max`."""
def clamp_max_(input: Tensor, max: Tensor | Number) -> Tensor:
    """`clamp_max`, in place."""
def clamp_min(input: Tensor, min: Tensor | Number, *, out: Any = None) -> Tensor:
    """Raise each element to at least `min`."""
def clamp_min_(input: Tensor, min: Tensor | Number) -> Tensor:
    """`clamp_min`, in place."""
def clip(input: Tensor, min: Tensor | Number | None = None, max: Tensor | Number | None = None, *, out: Any = None) -> Tensor:
    """Limit each element to the range from `min` to `max`. At a bound, the gradient goes to `input`."""
def clip_(input: Tensor, min: Tensor | Number | None = None, max: Tensor | Number | None = None) -> Tensor:
    """`clamp`, in place."""
def clone(input: Tensor, *, memory_format: memory_format | None = None) -> Tensor:
    """A copy that passes gradients back to `input`. `memory_format` is only a hint: XLA chooses layouts."""
def column_stack(tensors: Sequence[Tensor], *, out: Any = None) -> Tensor:
    """Join tensors along their second dimension, with vectors as columns."""
def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """A row for each way to choose `r` elements of a vector, in their order."""
def complex(real: Tensor, imag: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The complex numbers with these parts."""
def concat(tensors: Sequence[Tensor], dim: int = 0, *, out: Any = None) -> Tensor:
    """Join tensors along an existing dimension."""
def concatenate(tensors: Sequence[Tensor], dim: int = 0, *, out: Any = None) -> Tensor:
    """Join tensors along an existing dimension."""
def conj(input: Tensor) -> Tensor:
    """A view of the complex conjugates. A real tensor gives itself."""
def conj_physical(input: Tensor, *, out: Any = None) -> Tensor:
    """The complex conjugates, as a new tensor. A real tensor gives itself."""
def conj_physical_(input: Tensor) -> Tensor:
    """`conj_physical`, in place."""
def constant_pad_nd(input: Tensor, pad: Sequence[int], value: Tensor | Number = 0) -> Tensor:
    """Pad the trailing dimensions with `value`. A negative amount crops."""
def conv1d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = 1, padding: Ints | str = 0, dilation: Ints = 1, groups: int = 1) -> Tensor:
    """Cross-correlate 1D signals with a bank of filters."""
def conv2d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = 1, padding: Ints | str = 0, dilation: Ints = 1, groups: int = 1) -> Tensor:
    """Cross-correlate 2D signals with a bank of filters."""
def conv3d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = 1, padding: Ints | str = 0, dilation: Ints = 1, groups: int = 1) -> Tensor:
    """Cross-correlate 3D signals with a bank of filters."""
def conv_tbc(input: Tensor, weight: Tensor, bias: Tensor, pad: int = 0) -> Tensor:
    """Convolve a (time, batch, channels) sequence with a (width, channels in, channels out) weight."""
def conv_transpose1d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = 1, padding: Ints = 0, output_padding: Ints = 0, groups: int = 1, dilation: Ints = 1) -> Tensor:
    """The transpose of `conv1d`: each element spreads a copy of the filters over the output."""
def conv_transpose2d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = 1, padding: Ints = 0, output_padding: Ints = 0, groups: int = 1, dilation: Ints = 1) -> Tensor:
    """The transpose of `conv2d`: each element spreads a copy of the filters over the output."""
def conv_transpose3d(input: Tensor, weight: Tensor, bias: Tensor | None = None, stride: Ints = 1, padding: Ints = 0, output_padding: Ints = 0, groups: int = 1, dilation: Ints = 1) -> Tensor:
    """The transpose of `conv3d`: each element spreads a copy of the filters over the output."""
def convolution(input: Tensor, weight: Tensor, bias: Tensor | None, stride: Ints, padding: Ints, dilation: Ints, transposed: bool, output_padding: Ints, groups: int) -> Tensor:
    """A direct or transposed convolution of a batch, in as many dimensions as the weight has."""
def copysign(input: Tensor, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """The magnitude of `input` with the sign of `other`."""
def corrcoef(input: Tensor) -> Tensor:
    """The matrix of correlation coefficients of the rows."""
def cos(input: Tensor, *, out: Any = None) -> Tensor:
    """The cosine of each element."""
def cos_(input: Tensor) -> Tensor:
    """`cos`, in place."""
def cosh(input: Tensor, *, out: Any = None) -> Tensor:
    """The hyperbolic cosine of each element."""
def cosh_(input: Tensor) -> Tensor:
    """`cosh`, in place."""
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: Tensor | Number = 1e-08) -> Tensor:
    """The cosine of the angle between the vectors along `dim`. A length below `eps` counts as `eps`."""
def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """How many elements along `dim` are not zero."""
def cov(input: Tensor, *, correction: Tensor | Number = 1, fweights: Tensor | None = None, aweights: Tensor | None = None) -> Tensor:
    """The covariance matrix of the rows. `fweights` count each column, and `aweights` weigh it."""
def cross(input: Tensor, other: Tensor, dim: int | None = None, *, out: Any = None) -> Tensor:
    """The cross products along `dim`, which by default is the first dimension of length 3."""
def cummax(input: Tensor, dim: int, *, out: Any = None) -> Any:
    """The running maximum along `dim`, with its indices."""
def cummin(input: Tensor, dim: int, *, out: Any = None) -> Any:
    """The running minimum along `dim`, with its indices."""
def cumprod(input: Tensor, dim: int, *, dtype: dtype | None = None, out: Any = None) -> Tensor:
    """The running product along `dim`."""
def cumsum(input: Tensor, dim: int, *, dtype: dtype | None = None, out: Any = None) -> Tensor:
    """The running sum along `dim`."""
def cumulative_trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Number | None = None, dim: int = -1) -> Tensor:
    """`trapezoid`, up to each sample after the first."""
def deg2rad(input: Tensor, *, out: Any = None) -> Tensor:
    """Convert degrees to radians."""
def deg2rad_(input: Tensor) -> Tensor:
    """`deg2rad`, in place."""
def det(input: Tensor, *, out: Any = None) -> Tensor:
    """`linalg.det`."""
def detach(input: Tensor) -> Tensor:
    """A tensor that shares this one's data but is not on the tape."""
def detach_(input: Tensor) -> Tensor:
    """Take a tensor off the tape, making it a leaf."""
def detach_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """A copy of what `detach` shows."""
def diag(input: Tensor, diagonal: int = 0, *, out: Any = None) -> Tensor:
    """A matrix with the given vector on a diagonal, or a copy of a diagonal of the given matrix."""
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Square matrices that have the last dimension of `input` on a diagonal, and zeros elsewhere."""
def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """A matrix with all the elements of `input` on a diagonal."""
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A view of a diagonal of the matrices that two dimensions form. It becomes the last dimension."""
def diagonal_copy(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, *, out: Any = None) -> Tensor:
    """A copy of what `diagonal` shows."""
def diagonal_scatter(input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A copy with `src` in place of the part that `diagonal` shows."""
def diff(input: Tensor, n: int = 1, dim: int = -1, prepend: Tensor | None = None, append: Tensor | None = None, *, out: Any = None) -> Tensor:
    """The differences of neighbours along `dim`, taken `n` times, after adding `prepend` and `append`."""
def digamma(input: Tensor, *, out: Any = None) -> Tensor:
    """The derivative of `lgamma`."""
def dist(input: Tensor, other: Tensor, p: float = 2) -> Tensor:
    """The norm of `input - other`."""
def div(input: Tensor | Number, other: Tensor | Number, *, rounding_mode: str | None = None, out: Any = None) -> Tensor:
    """Divide elementwise. `rounding_mode` is None, "floor" or "trunc"."""
def divide(input: Tensor | Number, other: Tensor | Number, *, rounding_mode: str | None = None, out: Any = None) -> Tensor:
    """Divide elementwise. `rounding_mode` is None, "floor" or "trunc"."""
def dot(input: Tensor, tensor: Tensor, *, out: Any = None) -> Tensor:
    """The dot product of two vectors."""
def dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """Dropout of the kind that the name says, with chance `p`, if `train` is true."""
def dropout_(input: Tensor, p: float, train: bool) -> Tensor:
    """`dropout`, in place."""
def dsplit(input: Tensor, sections: Cuts = None, *, indices: Sequence[int] | None = None) -> tuple[Tensor, ...]:
    """`tensor_split` along the third dimension. A number of sections must divide the size."""
def dstack(tensors: Sequence[Tensor], *, out: Any = None) -> Tensor:
    """Join tensors along their third dimension, after `atleast_3d`."""
def einsum(*args: Any) -> Tensor:
    """Sum products as an equation in Einstein's notation says, such as `einsum("bij,bjk->bik", a, b)`."""
def embedding(weight: Tensor, indices: Tensor, padding_idx: int = -1, scale_grad_by_freq: bool = False, sparse: bool = False) -> Tensor:
    """`nn.functional.embedding`, with the table first. A negative `padding_idx` means none."""
def empty(*sizes: Any, size: Sequence[int] | None = None, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """A tensor that is to be filled later. It holds zeros."""
def empty_like(input: Tensor, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """`empty`, with the shape, dtype and device of `input`."""
def empty_permuted(size: Sequence[int], physical_layout: Sequence[int], *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """`empty`, with its dimensions in memory in the order `physical_layout`."""
def empty_strided(size: Sequence[int], stride: Sequence[int], *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """`empty`, with the given strides."""
def eq(input: Tensor, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """Whether elements are equal."""
def equal(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape and elements."""
def erf(input: Tensor, *, out: Any = None) -> Tensor:
    """The error function."""
def erf_(input: Tensor) -> Tensor:
    """`erf`, in place."""
def erfc(input: Tensor, *, out: Any = None) -> Tensor:
    """`1 - erf(input)`, accurate when it is small."""
def erfc_(input: Tensor) -> Tensor:
    """`erfc`, in place."""
def erfinv(input: Tensor, *, out: Any = None) -> Tensor:
    """The inverse of `erf`."""
def exp(input: Tensor, *, out: Any = None) -> Tensor:
    """Raise e to each element."""
def exp2(input: Tensor, *, out: Any = None) -> Tensor:
    """Raise 2 to each element."""
def exp2_(input: Tensor) -> Tensor:
    """`exp2`, in place."""
def exp_(input: Tensor) -> Tensor:
    """`exp`, in place."""
def expand_copy(self: Tensor, *sizes: Any, size: Sequence[int] | None = None, out: Any = None) -> Tensor:
    """A copy of what `expand` shows."""
def expm1(input: Tensor, *, out: Any = None) -> Tensor:
    """`exp(input) - 1`, accurate near zero."""
def expm1_(input: Tensor) -> Tensor:
    """`expm1`, in place."""
def eye(n: int, m: int | None = None, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """A matrix of `n` rows and `m` columns, with ones on its diagonal and zeros elsewhere."""
def feature_alpha_dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """Dropout of the kind that the name says, with chance `p`, if `train` is true."""
def feature_alpha_dropout_(input: Tensor, p: float, train: bool) -> Tensor:
    """`feature_alpha_dropout`, in place."""
def feature_dropout(input: Tensor, p: float, train: bool) -> Tensor:
    """Dropout of the kind that the name says, with chance `p`, if `train` is true."""
def feature_dropout_(input: Tensor, p: float, train: bool) -> Tensor:
    """`feature_dropout`, in place."""
def fill(input: Tensor, value: Tensor | Number) -> Tensor:
    """A tensor like `input` with every element equal to `value`."""
def fill_(input: Tensor, value: Tensor | Number) -> Tensor:
    """Set every element to `value`."""
finfo = _finfo
def fix(input: Tensor, *, out: Any = None) -> Tensor:
    """Round each element towards zero."""
def fix_(input: Tensor) -> Tensor:
    """`trunc`, in place."""
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge a run of dimensions into one."""
def flip(input: Tensor, *axes: Any, dims: Sequence[int] | None = None) -> Tensor:
    """Reverse the given dimensions."""
def fliplr(input: Tensor) -> Tensor:
    """Reverse the order of the columns."""
def flipud(input: Tensor) -> Tensor:
    """Reverse the order of the rows."""
def float_power(input: Tensor | Number, exponent: Tensor | Number, *, out: Any = None) -> Tensor:
    """`pow`, in double precision."""
def floor(input: Tensor, *, out: Any = None) -> Tensor:
    """Round each element down."""
def floor_(input: Tensor) -> Tensor:
    """`floor`, in place."""
def floor_divide(input: Tensor | Number, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """Divide and round down."""
def fmax(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The larger of each pair of elements. NaN loses."""
def fmin(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The smaller of each pair of elements. NaN loses."""
def fmod(input: Tensor, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """The remainder of division, with the sign of `input`."""
def frac(input: Tensor, *, out: Any = None) -> Tensor:
    """The fractional part of each element, which has the element's sign."""
def frac_(input: Tensor) -> Tensor:
    """`frac`, in place."""
def frexp(input: Tensor, *, out: Any = None) -> Any:
    """Split each element into a mantissa, of magnitude from 0.5 up to 1, and an exponent of two."""
def from_dlpack(ext_tensor: Any, *, device: DeviceLike | None = None, copy: bool | None = None) -> Tensor:
    """A tensor from any library's array, or from a capsule. It is a copy, unless the array is JAX's or a tensor."""
def from_jax(array: Any) -> Tensor:
    """A tensor with the contents of a JAX array, without a copy. Writes to the tensor do not change the array."""
def from_numpy(ndarray: Any) -> Tensor:
    """A tensor with a copy of a NumPy array. Unlike PyTorch's, it shares no memory with the array."""
def frombuffer(buffer: Any, *, dtype: dtype, count: int = -1, offset: int = 0, requires_grad: bool = False) -> Tensor:
    """A vector with a copy of `count` elements of a buffer, from byte `offset`. It shares no memory with the buffer."""
def full(size: Sequence[int], fill_value: Tensor | Number, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """A tensor with every element equal to `fill_value`, whose kind decides the dtype."""
def full_like(input: Tensor, fill_value: Tensor | Number, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """`full`, with the shape, dtype and device of `input`."""
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False, out: Tensor | None = None) -> Tensor:
    """For each element of `index`, the element of `input` in the same place, but at that position along `dim`."""
def gcd(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The greatest common divisor of each pair of integers."""
def gcd_(input: Tensor, other: Tensor) -> Tensor:
    """`gcd`, in place."""
def ge(input: Tensor, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """Whether each element is at least `other`'s."""
def geqrf(input: Tensor, *, out: Any = None) -> Any:
    """QR in LAPACK's form: `R` above the reflectors in one matrix, and the reflectors' scales."""
def ger(input: Tensor, vec2: Tensor, *, out: Any = None) -> Tensor:
    """The matrix of each element of one vector times each element of another."""
def get_device(input: Tensor) -> int:
    """The index of the tensor's accelerator, or -1 on the CPU."""
def get_float32_matmul_precision() -> str:
    """The setting of `set_float32_matmul_precision`, which starts as "highest"."""
def get_rng_state() -> Tensor:
    """The default generator's state."""
def gradient(input: Tensor, *, spacing: float | Sequence[Any] | None = None, dim: Dims = None, edge_order: int = 1) -> tuple[Tensor, ...]:
    """Estimate the slope along each of `dim`. `spacing` is a step, or a step or coordinates for each dimension."""
def greater(input: Tensor, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """Whether each element is greater than `other`'s."""
def greater_equal(input: Tensor, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """Whether each element is at least `other`'s."""
def grid_sampler(input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool) -> Tensor:
    """`nn.functional.grid_sample`, with the modes given by number."""
def grid_sampler_2d(input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool) -> Tensor:
    """`grid_sampler`, for images only."""
def grid_sampler_3d(input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool) -> Tensor:
    """`grid_sampler`, for volumes only."""
def group_norm(input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-05, cudnn_enabled: bool = True) -> Tensor:
    """`nn.functional.group_norm`."""
def gt(input: Tensor, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """Whether each element is greater than `other`'s."""
def hamming_window(window_length: int, periodic: bool = True, alpha: float = 0.54, beta: float = 0.46, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """A cosine of amplitude `beta`, raised by `alpha`."""
def hann_window(window_length: int, periodic: bool = True, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """A raised cosine that starts from zero."""
def hardshrink(input: Tensor, lambd: Tensor | Number = 0.5, *, out: Any = None) -> Tensor:
    """Zero the elements that lie within `lambd` of zero."""
def hash_tensor(input: Tensor, dim: Dims = None, *, keepdim: bool = False, mode: int = 0, out: Any = None) -> Tensor:
    """The exclusive or, along `dim`, of the elements widened to 64 bits."""
def heaviside(input: Tensor, values: Tensor, *, out: Any = None) -> Tensor:
    """The step function: 0 below zero, 1 above it, and `values` at zero."""
def histc(input: Tensor, bins: int = 100, min: Tensor | Number = 0, max: Tensor | Number = 0, *, out: Any = None) -> Tensor:
    """Count the elements in equal bins from `min` to `max`. If those are equal, the bins span the elements."""
def histogram(input: Tensor, bins: int | Tensor = 100, *, range: Sequence[float] | None = None, weight: Tensor | None = None, density: bool = False, out: Any = None) -> Any:
    """The counts in each bin, and the edges. `bins` is their number or their edges. It has no gradient."""
def histogramdd(input: Tensor, bins: int | Sequence[int] | Sequence[Tensor], range: Sequence[float] | None = None, weight: Tensor | None = None, density: bool = False) -> Any:
    """`histogram` for points whose coordinates lie along the last dimension."""
def hsplit(input: Tensor, sections: Cuts = None, *, indices: Sequence[int] | None = None) -> tuple[Tensor, ...]:
    """`tensor_split` between columns. A number of sections must divide the size."""
def hstack(tensors: Sequence[Tensor], *, out: Any = None) -> Tensor:
    """Join vectors end to end, and other tensors along their second dimension."""
def hypot(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """`sqrt(input ** 2 + other ** 2)`, without overflow."""
def i0(input: Tensor, *, out: Any = None) -> Tensor:
    """The modified Bessel function of the first kind, of order 0."""
def i0_(input: Tensor) -> Tensor:
    """`i0`, in place."""
def igamma(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The regularised lower incomplete gamma function of shape `input`, at `other`."""
def igammac(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """`1 - igamma(input, other)`, accurate when it is small."""
iinfo = _iinfo
def imag(input: Tensor) -> Tensor:
    """A view of the imaginary parts of a complex tensor."""
def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Tensor | Number = 1, out: Any = None) -> Tensor:
    """Add `alpha` times the slices of `source` at the given positions along `dim`."""
def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor, *, out: Any = None) -> Tensor:
    """Put the slices of `source` at the given positions along `dim`."""
def index_fill(input: Tensor, dim: int, index: Tensor, value: Tensor | Number) -> Tensor:
    """Fill the slices at the given positions along `dim` with `value`."""
def index_put(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False) -> Tensor:
    """A copy with `values` put, or added, where `input[indices]` lies."""
def index_put_(input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False) -> Tensor:
    """`index_put`, in place."""
def index_reduce(input: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True, out: Any = None) -> Tensor:
    """Reduce the slices of `source` into the given positions along `dim`, by "prod", "mean", "amax" or "amin"."""
def index_select(input: Tensor, dim: int, index: Tensor, *, out: Any = None) -> Tensor:
    """The slices at the given positions along `dim`."""
def initial_seed() -> int:
    """The default generator's seed."""
def inner(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """Sum products over the last dimension of each tensor. A 0-dim tensor just multiplies."""
def instance_norm(input: Tensor, weight: Tensor | None, bias: Tensor | None, running_mean: Tensor | None, running_var: Tensor | None, training: bool, momentum: float, eps: float, cudnn_enabled: bool) -> Tensor:
    """The function of this name in `nn.functional`, with the weight and bias first."""
def inverse(input: Tensor, *, out: Any = None) -> Tensor:
    """`linalg.inv`."""
def is_complex(input: Tensor) -> bool:
    """Whether the dtype is a complex one."""
def is_conj(input: Tensor) -> bool:
    """Whether this is a view of the conjugates of its data."""
def is_floating_point(input: Tensor) -> bool:
    """Whether the dtype is a floating-point one."""
def is_inference(input: Tensor) -> bool:
    """Whether the tensor's data was made in inference mode."""
def is_neg(input: Tensor) -> bool:
    """Whether this is a view of the negatives of its data, as the imaginary part of a `conj` view is."""
def is_nonzero(input: Tensor) -> bool:
    """Whether the only element is not zero."""
def is_same_size(input: Tensor, other: Tensor) -> bool:
    """Whether two tensors have the same shape."""
def is_signed(input: Tensor) -> bool:
    """Whether the dtype can hold negative numbers."""
def is_tensor(obj: Any) -> bool:
    """Whether `obj` is a Tensor."""
def isclose(input: Tensor, other: Tensor, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False) -> Tensor:
    """Whether elements differ by at most `atol + rtol * abs(other)`."""
def isfinite(input: Tensor) -> Tensor:
    """Whether each element is neither infinite nor NaN."""
def isin(elements: Tensor | Number, test_elements: Tensor | Number, *, assume_unique: bool = False, invert: bool = False, out: Any = None) -> Tensor:
    """Whether each of `elements` is among `test_elements`. `assume_unique` is only a hint."""
def isinf(input: Tensor) -> Tensor:
    """Whether each element is infinite."""
def isnan(input: Tensor) -> Tensor:
    """Whether each element is NaN."""
def isneginf(input: Tensor, *, out: Any = None) -> Tensor:
    """Whether each element is minus infinity."""
def isposinf(input: Tensor, *, out: Any = None) -> Tensor:
    """Whether each element is plus infinity."""
def isreal(input: Tensor) -> Tensor:
    """Whether each element's imaginary part is zero."""
def istft(input: Tensor, n_fft: int, hop_length: int | None = None, win_length: int | None = None, window: Tensor | None = None, center: bool = True, normalized: bool = False, onesided: bool | None = None, length: int | None = None, return_complex: bool = False) -> Tensor:
    """The signal whose `stft` is nearest to `input`, cut or padded to `length` if that is given."""
def kaiser_window(window_length: int, periodic: bool = True, beta: float = 12.0, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """Kaiser's window, which narrows as `beta` grows."""
def kron(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The Kronecker product: a copy of `other` for each element of `input`, scaled by it."""
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False, *, out: Any = None) -> Any:
    """The `k`th smallest elements along `dim`, counting from 1, with their indices."""
def layer_norm(input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-05, cudnn_enable: bool = True) -> Tensor:
    """`nn.functional.layer_norm`."""
def lcm(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The least common multiple of each pair of integers."""
def lcm_(input: Tensor, other: Tensor) -> Tensor:
    """`lcm`, in place."""
def ldexp(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """Multiply by two to the power `other`."""
def ldexp_(input: Tensor, other: Tensor) -> Tensor:
    """`ldexp`, in place."""
def le(input: Tensor, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """Whether each element is at most `other`'s."""
def lerp(input: Tensor, end: Tensor, weight: Tensor | Number, *, out: Any = None) -> Tensor:
    """Move from `input` towards `end` by the fraction `weight`."""
def less(input: Tensor, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """Whether each element is less than `other`'s."""
def less_equal(input: Tensor, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """Whether each element is at most `other`'s."""
def lgamma(input: Tensor, *, out: Any = None) -> Tensor:
    """The logarithm of the magnitude of the gamma function."""
def linspace(start: Tensor | Number, end: Tensor | Number, steps: int, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """`steps` evenly spaced numbers from `start` to `end`, both included."""
def log(input: Tensor, *, out: Any = None) -> Tensor:
    """The natural logarithm of each element."""
def log10(input: Tensor, *, out: Any = None) -> Tensor:
    """The logarithm of each element, to base 10."""
def log10_(input: Tensor) -> Tensor:
    """`log10`, in place."""
def log1p(input: Tensor, *, out: Any = None) -> Tensor:
    """`log(1 + input)`, accurate near zero."""
def log1p_(input: Tensor) -> Tensor:
    """`log1p`, in place."""
def log2(input: Tensor, *, out: Any = None) -> Tensor:
    """The logarithm of each element, to base 2."""
def log2_(input: Tensor) -> Tensor:
    """`log2`, in place."""
def log_(input: Tensor) -> Tensor:
    """`log`, in place."""
def log_softmax(input: Tensor, dim: int, dtype: dtype | None = None, *, out: Any = None) -> Tensor:
    """The logarithm of `softmax`, computed without overflow."""
def logaddexp(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """`log(exp(input) + exp(other))`, without overflow."""
def logaddexp2(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """`log2(2 ** input + 2 ** other)`, without overflow."""
def logcumsumexp(input: Tensor, dim: int, *, out: Any = None) -> Tensor:
    """`log(cumsum(exp(input)))` along `dim`, without overflow."""
def logdet(input: Tensor) -> Tensor:
    """The logarithm of the determinant: NaN where a real one is negative."""
def logical_and(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """Whether neither element is zero."""
def logical_not(input: Tensor, *, out: Any = None) -> Tensor:
    """Whether each element is zero."""
def logical_or(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """Whether either element is not zero."""
def logical_xor(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """Whether just one element is not zero."""
def logit(input: Tensor, eps: Tensor | Number | None = None, *, out: Any = None) -> Tensor:
    """The inverse of `sigmoid`. With `eps`, the input is first clamped to the range from `eps` to `1 - eps`."""
def logit_(input: Tensor, eps: Tensor | Number | None = None) -> Tensor:
    """`logit`, in place."""
def logspace(start: Tensor | Number, end: Tensor | Number, steps: int, base: float = 10.0, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """`base` raised to `steps` evenly spaced powers from `start` to `end`."""
def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False, *, out: Any = None) -> Tensor:
    """`log(sum(exp(input)))` along `dim`, without overflow."""
def lt(input: Tensor, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """Whether each element is less than `other`'s."""
def lu(A: Tensor, pivot: bool = True, get_infos: bool = False, *, out: Any = None) -> tuple[Tensor, ...]:
    """`linalg.lu_factor_ex`, whose `info` is given only with `get_infos`."""
def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor, *, out: Any = None) -> Tensor:
    """`linalg.lu_solve`, with the right-hand side first."""
def lu_unpack(LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True, *, out: Any = None) -> Any:
    """Turn the result of `linalg.lu_factor` into that of `linalg.lu`. Parts that are not asked for are empty."""
def manual_seed(seed: int) -> Generator:
    """Seed the default generator. A seed gives the same numbers at every run, but not PyTorch's numbers."""
def masked_fill(input: Tensor, mask: Tensor, value: Tensor | Number) -> Tensor:
    """Replace the elements where `mask` is true with `value`."""
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Replace the elements where `mask` is true with those of `source`, taken in order."""
def masked_select(input: Tensor, mask: Tensor, *, out: Any = None) -> Tensor:
    """The elements where `mask` is true, as a vector. The two tensors broadcast."""
def matmul(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The matrix product, with broadcasting over leading dimensions."""
def matrix_exp(input: Tensor) -> Tensor:
    """The exponential of a square matrix."""
def matrix_power(input: Tensor, n: int, *, out: Any = None) -> Tensor:
    """A square matrix multiplied by itself `n` times. A negative `n` takes powers of the inverse."""
def max(input: Tensor, dim: int | Tensor | None = None, keepdim: bool = False, *, other: Tensor | None = None, out: Any = None) -> Any:
    """The largest element; the largest along `dim`, with their indices; or the larger of two tensors."""
def max_pool1d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0, dilation: Ints = 1, ceil_mode: bool = False, return_indices: bool = False) -> Any:
    """The largest element of each 1D window, and with `return_indices` its flat position."""
def max_pool1d_with_indices(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0, dilation: Ints = 1, ceil_mode: bool = False, return_indices: bool = False) -> tuple[Tensor, Tensor]:
    """`max_pool1d`, always with the indices."""
def max_pool2d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0, dilation: Ints = 1, ceil_mode: bool = False, return_indices: bool = False) -> Any:
    """The largest element of each 2D window, and with `return_indices` its flat position."""
def max_pool3d(input: Tensor, kernel_size: Ints, stride: Ints | None = None, padding: Ints = 0, dilation: Ints = 1, ceil_mode: bool = False, return_indices: bool = False) -> Any:
    """The largest element of each 3D window, and with `return_indices` its flat position."""
def maximum(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The larger of each pair of elements. NaN wins."""
def mean(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtype | None = None, out: Any = None) -> Tensor:
    """Average the elements along `dim`, or all of them."""
def median(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """The middle element, or those along `dim` with their indices. Of two middle elements, it takes the lower."""
def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """Views of each vector, repeated over the grid that they all span. "xy" swaps the grid's first two dimensions."""
def min(input: Tensor, dim: int | Tensor | None = None, keepdim: bool = False, *, other: Tensor | None = None, out: Any = None) -> Any:
    """The smallest element; the smallest along `dim`, with their indices; or the smaller of two tensors."""
def minimum(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The smaller of each pair of elements. NaN wins."""
def mm(input: Tensor, mat2: Tensor, *, out: Any = None) -> Tensor:
    """The product of two matrices."""
def mode(input: Tensor, dim: int = -1, keepdim: bool = False, *, out: Any = None) -> Any:
    """The smallest of the most frequent elements along `dim`, with the index of its last occurrence."""
def moveaxis(input: Tensor, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
    """Move dimensions to new positions. The others keep their order."""
def movedim(input: Tensor, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
    """Move dimensions to new positions. The others keep their order."""
def msort(input: Tensor, *, out: Any = None) -> Tensor:
    """The elements in order along the first dimension."""
def mul(input: Tensor | Number, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """Multiply elementwise."""
def multinomial(input: Tensor, num_samples: int, replacement: bool = False, *, generator: Generator | None = None, out: Tensor | None = None) -> Tensor:
    """Draw indices with chances in proportion to the weights in each row."""
def multiply(input: Tensor | Number, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """Multiply elementwise."""
def mv(input: Tensor, vec: Tensor, *, out: Any = None) -> Tensor:
    """The product of a matrix and a vector."""
def mvlgamma(input: Tensor, p: int, *, out: Any = None) -> Tensor:
    """The logarithm of the multivariate gamma function of dimension `p`."""
def nan_to_num(input: Tensor, nan: Tensor | Number | None = 0.0, posinf: Tensor | Number | None = None, neginf: Tensor | Number | None = None, *, out: Any = None) -> Tensor:
    """Replace NaN and the infinities, by default with zero and the largest finite numbers."""
def nan_to_num_(input: Tensor, nan: Tensor | Number | None = 0.0, posinf: Tensor | Number | None = None, neginf: Tensor | Number | None = None) -> Tensor:
    """`nan_to_num`, in place."""
def nanmean(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtype | None = None, out: Any = None) -> Tensor:
    """`mean`, leaving out NaN."""
def nanmedian(input: Tensor, dim: int | None = None, keepdim: bool = False, *, out: Any = None) -> Any:
    """`median`, leaving out NaN."""
def nanquantile(input: Tensor, q: Tensor | float, dim: int | None = None, keepdim: bool = False, *, interpolation: str = 'linear', out: Any = None) -> Tensor:
    """`quantile`, leaving out NaN."""
def nansum(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtype | None = None, out: Any = None) -> Tensor:
    """`sum`, leaving out NaN."""
def narrow(input: Tensor, dim: int, start: int | Tensor, length: int) -> Tensor:
    """A view of `length` slices along `dim`, from `start`."""
def narrow_copy(input: Tensor, dim: int, start: int, length: int, *, out: Any = None) -> Tensor:
    """A copy of what `narrow` shows."""
def native_batch_norm(input: Tensor, weight: Tensor | None, bias: Tensor | None, running_mean: Tensor | None, running_var: Tensor | None, training: bool, momentum: float, eps: float, *, out: Any = None) -> tuple[Tensor, Tensor, Tensor]:
    """`batch_norm`, with the batch's mean and reciprocal standard deviation. Unless training, those are empty."""
def native_channel_shuffle(input: Tensor, groups: int) -> Tensor:
    """Split the channels into `groups`, and interleave the groups."""
def native_group_norm(input: Tensor, weight: Tensor | None, bias: Tensor | None, N: int, C: int, HxW: int, group: int, eps: float) -> tuple[Tensor, Tensor, Tensor]:
    """`group_norm` of N samples of C channels, with each group's mean and reciprocal standard deviation."""
def native_layer_norm(input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float) -> tuple[Tensor, Tensor, Tensor]:
    """`layer_norm`, with the mean and the reciprocal standard deviation that it used."""
def ne(input: Tensor, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """Whether elements differ."""
def neg(input: Tensor, *, out: Any = None) -> Tensor:
    """Negate each element."""
def neg_(input: Tensor) -> Tensor:
    """`neg`, in place."""
def negative(input: Tensor, *, out: Any = None) -> Tensor:
    """Negate each element."""
def negative_(input: Tensor) -> Tensor:
    """`neg`, in place."""
def nextafter(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The floating-point number next to `input` in the direction of `other`."""
def nonzero(input: Tensor, *, as_tuple: bool = False, out: Any = None) -> Any:
    """The position of each element that is not zero: as rows of a matrix, or as one vector for each dimension."""
def nonzero_static(input: Tensor, *, size: int, fill_value: int = -1, out: Any = None) -> Tensor:
    """`nonzero`, cut or padded to `size` rows. Its shape is known in advance, so it does not split a step."""
def norm(input: Tensor, p: float | str | None = 'fro', dim: Dims = None, keepdim: bool = False, dtype: dtype | None = None, *, out: Any = None) -> Tensor:
    """The vector norm of order `p` along `dim`. "fro" is order 2, and "nuc" is the sum of the singular values."""
def norm_except_dim(v: Tensor, pow: int = 2, dim: int = 0) -> Tensor:
    """The norm of each slice along `dim`, shaped to broadcast against `v`. A `dim` of -1 gives the norm of it all."""
def normal(mean: Any = 0.0, std: Any = 1.0, size: Sequence[int] | None = None, *, generator: Generator | None = None, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """Numbers from normal distributions. Give `mean` or `std` as a tensor, or give a `size`. Its gradient is zero."""
def not_equal(input: Tensor, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """Whether elements differ."""
def numel(input: Tensor) -> int:
    """The number of elements."""
def ones(*sizes: Any, size: Sequence[int] | None = None, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """A tensor of ones."""
def ones_like(input: Tensor, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """Ones with the shape, dtype and device of `input`."""
def orgqr(input: Tensor, input2: Tensor, *, out: Any = None) -> Tensor:
    """`linalg.householder_product`."""
def ormqr(input: Tensor, input2: Tensor, input3: Tensor, left: bool = True, transpose: bool = False, *, out: Any = None) -> Tensor:
    """Multiply `input3` by the `Q` of `geqrf`'s results `input` and `input2`, or by its adjoint."""
def outer(input: Tensor, vec2: Tensor, *, out: Any = None) -> Tensor:
    """The matrix of each element of one vector times each element of another."""
def pairwise_distance(x1: Tensor, x2: Tensor, p: float = 2.0, eps: float = 1e-06, keepdim: bool = False) -> Tensor:
    """The p-norm of `x1 - x2 + eps` along the last dimension."""
def pca_lowrank(A: Tensor, q: int | None = None, center: bool = True, niter: int = 2) -> tuple[Tensor, Tensor, Tensor]:
    """`svd_lowrank` of samples in rows, less their mean if `center`. `V` holds the principal directions."""
def pdist(input: Tensor, p: float = 2) -> Tensor:
    """The p-norm distance between each pair of rows: the upper triangle of `cdist(input, input)`, flattened."""
def permute(input: Tensor, *order: Any, dims: Sequence[int] | None = None) -> Tensor:
    """Reorder the dimensions."""
def permute_copy(input: Tensor, *order: Any, dims: Sequence[int] | None = None, out: Any = None) -> Tensor:
    """A copy of what `permute` shows."""
def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """`linalg.pinv`, with a smaller default tolerance."""
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Enlarge images by turning each group of `upscale_factor ** 2` channels into a block of pixels."""
def pixel_unshuffle(input: Tensor, downscale_factor: int) -> Tensor:
    """The inverse of `pixel_shuffle`."""
def poisson(input: Tensor, generator: Generator | None = None) -> Tensor:
    """Counts from Poisson distributions with the rates in `input`."""
def polar(abs: Tensor, angle: Tensor, *, out: Any = None) -> Tensor:
    """The complex numbers with these magnitudes and angles."""
def polygamma(n: int, input: Tensor, *, out: Any = None) -> Tensor:
    """The `n`th derivative of `digamma`."""
def positive(input: Tensor) -> Tensor:
    """The tensor itself."""
def pow(input: Tensor | Number, exponent: Tensor | Number, *, out: Any = None) -> Tensor:
    """Raise `input` to the power `exponent`. Squares and cubes compile to plain products."""
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with slopes that can be learned: one in all, or one for each channel."""
def prod(input: Tensor, dim: int | None = None, keepdim: bool = False, *, dtype: dtype | None = None, out: Any = None) -> Tensor:
    """Multiply the elements along `dim`, or all of them."""
def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """Put, or add, the elements of `source` at the given positions of the flattened tensor."""
def qr(input: Tensor, some: bool = True, *, out: Any = None) -> Any:
    """`linalg.qr`, reduced if `some` and complete if not."""
def quantile(input: Tensor, q: Tensor | float, dim: int | None = None, keepdim: bool = False, *, interpolation: str = 'linear', out: Any = None) -> Tensor:
    """The values below which the fractions `q` of the elements lie. A vector of fractions adds a first dimension."""
def rad2deg(input: Tensor, *, out: Any = None) -> Tensor:
    """Convert radians to degrees."""
def rad2deg_(input: Tensor) -> Tensor:
    """`rad2deg`, in place."""
def rand(*sizes: Any, size: Sequence[int] | None = None, generator: Generator | None = None, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """Numbers spread evenly over [0, 1)."""
def rand_like(input: Tensor, *, generator: Generator | None = None, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """`rand`, with the shape, dtype and device of `input`."""
def randint(low: Any = None, high: Any = None, size: Sequence[int] | None = None, *, generator: Generator | None = None, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """Integers from `low` (0 if it is left out) up to but not including `high`."""
def randint_like(input: Tensor, low: Any = None, high: Any = None, *, generator: Generator | None = None, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """`randint`, with the shape, dtype and device of `input`."""
def randn(*sizes: Any, size: Sequence[int] | None = None, generator: Generator | None = None, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """Numbers from the standard normal distribution."""
def randn_like(input: Tensor, *, generator: Generator | None = None, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """`randn`, with the shape, dtype and device of `input`."""
def randperm(n: int, *, generator: Generator | None = None, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """The integers below `n`, in random order."""
def range(start: Any, end: Any, step: Any = 1, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """Numbers from `start` up to and including `end`, `step` apart. Prefer `arange`."""
def ravel(input: Tensor) -> Tensor:
    """The elements as a contiguous vector: a view if they are contiguous already, or else a copy."""
def real(input: Tensor) -> Tensor:
    """A view of the real parts. A real tensor gives itself."""
def reciprocal(input: Tensor, *, out: Any = None) -> Tensor:
    """One over each element."""
def reciprocal_(input: Tensor) -> Tensor:
    """`reciprocal`, in place."""
def relu(input: Tensor) -> Tensor:
    """Replace negative elements with zero."""
def relu_(input: Tensor) -> Tensor:
    """`relu`, in place."""
def remainder(input: Tensor | Number, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """The remainder of division, with the sign of `other`."""
def renorm(input: Tensor, p: float, dim: int, maxnorm: float, *, out: Any = None) -> Tensor:
    """Scale down each slice along `dim` whose norm exceeds `maxnorm`."""
def repeat_interleave(input: Tensor, repeats: Tensor | int | None = None, dim: int | None = None, *, output_size: int | None = None) -> Tensor:
    """Repeat each slice in its place, or each element if there is no `dim`. Given only counts, repeat their positions."""
def reshape(input: Tensor, *sizes: Any, shape: Sequence[int] | None = None) -> Tensor:
    """The same elements in another shape: a view if the strides allow one, or else a copy."""
def resize_as_(input: Tensor, the_template: Tensor, *, memory_format: memory_format | None = None) -> Tensor:
    """`resize_`, to the shape of another tensor."""
def resolve_conj(input: Tensor) -> Tensor:
    """A copy if `is_conj`, or else the tensor itself."""
def resolve_neg(input: Tensor) -> Tensor:
    """A copy if `is_neg`, or else the tensor itself."""
def result_type(tensor: Tensor | Number, other: Tensor | Number) -> dtype:
    """The dtype that arithmetic on these two operands gives."""
def rms_norm(input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None = None, eps: Tensor | Number | None = None) -> Tensor:
    """Divide the trailing dimensions by their root mean square, then scale."""
def roll(input: Tensor, shifts: int | Sequence[int], dims: int | Sequence[int] | None = None) -> Tensor:
    """Shift the elements along dimensions, or as one vector. Those that leave at one end come back at the other."""
def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = ...) -> Tensor:
    """Rotate by `k` quarter turns, from the first of two dimensions towards the second."""
def round(input: Tensor, *, decimals: int = 0, out: Any = None) -> Tensor:
    """Round to `decimals` places. A tie goes to the even neighbour."""
def round_(input: Tensor, *, decimals: int = 0) -> Tensor:
    """`round`, in place."""
def row_stack(tensors: Sequence[Tensor], *, out: Any = None) -> Tensor:
    """Join tensors along their first dimension, with vectors as rows."""
def rrelu(input: Tensor, lower: float = 0.125, upper: float = 0.3333333333333333, training: bool = False, generator: Generator | None = None) -> Tensor:
    """`leaky_relu` with a random slope for each element while training, and otherwise with the mean slope."""
def rrelu_(input: Tensor, lower: float = 0.125, upper: float = 0.3333333333333333, training: bool = False, generator: Generator | None = None) -> Tensor:
    """`rrelu`, in place."""
def rsqrt(input: Tensor, *, out: Any = None) -> Tensor:
    """One over the square root of each element."""
def rsqrt_(input: Tensor) -> Tensor:
    """`rsqrt`, in place."""
def rsub(input: Tensor, other: Tensor | Number, alpha: Tensor | Number | None = None) -> Tensor:
    """Subtract `input`, times `alpha` if it is given, from `other`."""
def scalar_tensor(s: Tensor | Number, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """A number as a 0-dim tensor, of the default float type unless `dtype` is given."""
def scatter(input: Tensor, dim: int, index: Tensor, src: Tensor | Number | None = None, *, value: Number | None = None, reduce: str | None = None, out: Any = None) -> Tensor:
    """Put each element of `src`, or one value, in its own place but at the position along `dim` that `index` gives."""
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor, *, out: Any = None) -> Tensor:
    """Like `scatter`, but add the elements of `src`."""
def scatter_reduce(input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True, out: Any = None) -> Tensor:
    """Like `scatter`, but reduce the elements that meet, by "sum", "prod", "mean", "amax" or "amin"."""
def searchsorted(sorted_sequence: Tensor, input: Tensor | Number, *, out_int32: bool = False, right: bool = False, side: str | None = None, sorter: Tensor | None = None, out: Any = None) -> Tensor:
    """Where each of `input` would go in the sorted last dimension: before equal elements, or after them if `right`."""
def seed() -> int:
    """Seed the default generator from the operating system, and return the seed."""
def select(input: Tensor, dim: int, index: int | Tensor) -> Tensor:
    """The slice at `index` along `dim`, without that dimension."""
def select_copy(input: Tensor, dim: int, index: int | Tensor, *, out: Any = None) -> Tensor:
    """A copy of what `select` shows."""
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """A copy with `src` in place of the part that `select` shows."""
def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """`elu`, scaled so that it keeps a mean of 0 and a variance of 1."""
def selu_(input: Tensor) -> Tensor:
    """`selu`, in place."""
def set_default_dtype(d: dtype) -> None:
    """Choose the type that Python floats become."""
def set_default_tensor_type(t: Any) -> None:
    """Set the default dtype and device together. Prefer `set_default_dtype` and `set_default_device`."""
def set_float32_matmul_precision(precision: str) -> None:
    """Let accelerators multiply float32 matrices in TensorFloat-32 ("high") or coarser ("medium")."""
def set_rng_state(new_state: Tensor) -> None:
    """Restore a state that `get_rng_state` gave."""
def sgn(input: Tensor, *, out: Any = None) -> Tensor:
    """`sign`, extended to complex numbers as `input / abs(input)`."""
def sigmoid(input: Tensor, *, out: Any = None) -> Tensor:
    """The logistic function of each element."""
def sigmoid_(input: Tensor) -> Tensor:
    """`sigmoid`, in place."""
def sign(input: Tensor, *, out: Any = None) -> Tensor:
    """-1, 0 or 1, by the sign of each element. NaN gives 0."""
def signbit(input: Tensor, *, out: Any = None) -> Tensor:
    """Whether each element's sign bit is set, as it is for -0.0."""
def sin(input: Tensor, *, out: Any = None) -> Tensor:
    """The sine of each element."""
def sin_(input: Tensor) -> Tensor:
    """`sin`, in place."""
def sinc(input: Tensor, *, out: Any = None) -> Tensor:
    """`sin(pi * input) / (pi * input)`, and 1 at zero."""
def sinc_(input: Tensor) -> Tensor:
    """`sinc`, in place."""
def sinh(input: Tensor, *, out: Any = None) -> Tensor:
    """The hyperbolic sine of each element."""
def sinh_(input: Tensor) -> Tensor:
    """`sinh`, in place."""
def slice_copy(input: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1, *, out: Any = None) -> Tensor:
    """A copy of what `slice` shows."""
def slice_scatter(input: Tensor, src: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1, *, out: Any = None) -> Tensor:
    """A copy with `src` in place of the slice `start:end:step` along `dim`."""
def slogdet(input: Tensor, *, out: Any = None) -> Any:
    """`linalg.slogdet`."""
def softmax(input: Tensor, dim: int, dtype: dtype | None = None, *, out: Any = None) -> Tensor:
    """Exponentiate, and scale so that the elements along `dim` add up to 1."""
def sort(input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = False, out: Any = None) -> Any:
    """The elements in order along `dim`, with their indices. The sort is always stable."""
def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Views of consecutive pieces, of one size (the last may be smaller) or of the given sizes."""
def split_copy(input: Tensor, split_size: int, dim: int = 0, *, out: Any = None) -> tuple[Tensor, ...]:
    """A copy of what `split` shows."""
def split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Views of consecutive pieces with the given sizes."""
def split_with_sizes_copy(input: Tensor, split_sizes: Sequence[int], dim: int = 0, *, out: Any = None) -> tuple[Tensor, ...]:
    """A copy of what `split_with_sizes` shows."""
def sqrt(input: Tensor, *, out: Any = None) -> Tensor:
    """The square root of each element."""
def sqrt_(input: Tensor) -> Tensor:
    """`sqrt`, in place."""
def square(input: Tensor, *, out: Any = None) -> Tensor:
    """The square of each element."""
def square_(input: Tensor) -> Tensor:
    """`square`, in place."""
def squeeze(input: Tensor, dim: Dims = None, *more_dims: int) -> Tensor:
    """Remove the dimensions of size 1, or those among `dim`."""
def squeeze_copy(input: Tensor, dim: Dims = None, *more_dims: int, out: Any = None) -> Tensor:
    """A copy of what `squeeze` shows."""
def stack(tensors: Sequence[Tensor], dim: int = 0, *, out: Any = None) -> Tensor:
    """Join tensors of one shape along a new dimension."""
def std(input: Tensor, dim: Dims = None, unbiased: bool | None = None, keepdim: bool = False, *, correction: float | None = None, out: Any = None) -> Tensor:
    """The standard deviation: the square root of `var`."""
def std_mean(input: Tensor, dim: Dims = None, unbiased: bool | None = None, keepdim: bool = False, *, correction: float | None = None) -> tuple[Tensor, Tensor]:
    """`std` and `mean` together."""
def stft(input: Tensor, n_fft: int, hop_length: int | None = None, win_length: int | None = None, window: Tensor | None = None, center: bool = True, pad_mode: str = 'reflect', normalized: bool = False, onesided: bool | None = None, return_complex: bool | None = None, align_to_window: bool | None = None) -> Tensor:
    """The Fourier transforms of overlapping windowed frames, as (batch, frequency, frame)."""
def sub(input: Tensor | Number, other: Tensor | Number, scaled: Tensor | None = None, *, alpha: Tensor | Number | None = None, out: Any = None) -> Tensor:
    """Subtract `other`, times `alpha` if it is given. `sub(input, alpha, scaled)` is the deprecated spelling."""
def subtract(input: Tensor | Number, other: Tensor | Number, scaled: Tensor | None = None, *, alpha: Tensor | Number | None = None, out: Any = None) -> Tensor:
    """Subtract `other`, times `alpha` if it is given. `sub(input, alpha, scaled)` is the deprecated spelling."""
def sum(input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: dtype | None = None, out: Any = None) -> Tensor:
    """Add up the elements along `dim`, or all of them."""
def svd(input: Tensor, some: bool = True, compute_uv: bool = True, *, out: Any = None) -> Any:
    """`linalg.svd`, but reduced by default and with `V` for `Vh`. Without `compute_uv`, `U` and `V` are zeros."""
def svd_lowrank(A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
    """Estimates of `U`, `S` and `V` for the `q` largest singular values of `A - M`, refined `niter` times."""
def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """Swap two dimensions."""
def swapdims(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two dimensions."""
def t(input: Tensor) -> Tensor:
    """Transpose a matrix. A vector or a number stays as it is."""
def t_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """A copy of what `t` shows."""
def take(input: Tensor, index: Tensor, *, out: Any = None) -> Tensor:
    """The elements at the given positions of the flattened tensor."""
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None, *, out: Any = None) -> Tensor:
    """Like `gather`, but the other dimensions broadcast. Without `dim`, both tensors are flattened."""
def tan(input: Tensor, *, out: Any = None) -> Tensor:
    """The tangent of each element."""
def tan_(input: Tensor) -> Tensor:
    """`tan`, in place."""
def tanh(input: Tensor, *, out: Any = None) -> Tensor:
    """The hyperbolic tangent of each element."""
def tanh_(input: Tensor) -> Tensor:
    """`tanh`, in place."""
def tensor(data: Any, *, dtype: dtype | None = None, device: DeviceLike | None = None, requires_grad: bool = False, pin_memory: bool = False) -> Tensor:
    """A new leaf with a copy of `data`: a number, nested sequences, a NumPy array or a tensor."""
def tensor_split(input: Tensor, tensor_indices_or_sections: Cuts = None, dim: int = 0, *, sections: int | None = None, indices: Sequence[int] | None = None) -> tuple[Tensor, ...]:
    """Views of a number of pieces whose sizes differ by at most 1, or of the pieces between the given indices."""
def tensordot(a: Tensor, b: Tensor, dims: Any = 2, *, out: Any = None) -> Tensor:
    """Contract the last `dims` dimensions of `a` with the first of `b`, or the pairs given as two lists."""
def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """Replace the elements that do not exceed `threshold` with `value`."""
def threshold_(input: Tensor, threshold: float, value: float) -> Tensor:
    """`threshold`, in place."""
def tile(input: Tensor, *counts: Any, dims: Sequence[int] | None = None) -> Tensor:
    """Like `Tensor.repeat`, but counts may be left out for the first dimensions."""
def to_dlpack(tensor: Tensor) -> Any:
    """A DLPack capsule that holds a copy of the contents."""
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True, *, out: Any = None) -> Any:
    """The `k` largest or smallest elements along `dim`, with their indices. They are always sorted."""
def trace(input: Tensor) -> Tensor:
    """The sum of a matrix's diagonal."""
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two dimensions."""
def transpose_copy(input: Tensor, dim0: int, dim1: int, *, out: Any = None) -> Tensor:
    """A copy of what `transpose` shows."""
def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Number | None = None, dim: int = -1) -> Tensor:
    """Integrate along `dim` by the trapezoidal rule. The samples lie at `x`, or else `dx` apart, by default 1."""
def trapz(y: Tensor, x: Tensor | None = None, *, dx: Number | None = None, dim: int = -1) -> Tensor:
    """Integrate along `dim` by the trapezoidal rule. The samples lie at `x`, or else `dx` apart, by default 1."""
def triangular_solve(input: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False, *, out: Any = None) -> Any:
    """Solve `A @ X = input` and copy `A`: the older form of `linalg.solve_triangular`."""
def tril(input: Tensor, diagonal: int = 0, *, out: Any = None) -> Tensor:
    """Zero the elements above a diagonal of each matrix."""
def tril_indices(row: int, col: int, offset: int = 0, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """The rows, then the columns, of the elements on and below a matrix's diagonal number `offset`."""
def triu(input: Tensor, diagonal: int = 0, *, out: Any = None) -> Tensor:
    """Zero the elements below a diagonal of each matrix."""
def triu_indices(row: int, col: int, offset: int = 0, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """The rows, then the columns, of the elements on and above a matrix's diagonal number `offset`."""
def true_divide(input: Tensor | Number, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """Divide elementwise. Integers give floats."""
def trunc(input: Tensor, *, out: Any = None) -> Tensor:
    """Round each element towards zero."""
def trunc_(input: Tensor) -> Tensor:
    """`trunc`, in place."""
def typename(obj: Any) -> str:
    """The full name of an object's type, or of a class or function itself."""
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """Views of all the slices along `dim`."""
def unbind_copy(input: Tensor, dim: int = 0, *, out: Any = None) -> tuple[Tensor, ...]:
    """A copy of what `unbind` shows."""
def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split one dimension into several. One size may be -1."""
def unfold_copy(self: Tensor, dimension: int, size: int, step: int, *, out: Any = None) -> Tensor:
    """A copy of what `unfold` shows."""
def unique(input: Tensor, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None) -> Any:
    """The distinct elements, or slices along `dim`. They are always sorted."""
def unique_consecutive(input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None) -> Any:
    """Like `unique`, but it merges only neighbours that are equal, and does not sort."""
def unravel_index(indices: Tensor, shape: int | Sequence[int]) -> tuple[Tensor, ...]:
    """Turn positions in a flattened tensor of this shape into one tensor of positions for each dimension."""
def unsafe_chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Views of at most `chunks` pieces of equal size. The last may be smaller."""
def unsafe_split(input: Tensor, split_size: int, dim: int = 0) -> tuple[Tensor, ...]:
    """The same as `split`, whose pieces are always safe to write to."""
def unsafe_split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Views of consecutive pieces with the given sizes."""
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert a dimension of size 1."""
def unsqueeze_copy(input: Tensor, dim: int, *, out: Any = None) -> Tensor:
    """A copy of what `unsqueeze` shows."""
def vander(x: Tensor, N: int | None = None, increasing: bool = False) -> Tensor:
    """The Vandermonde matrix, whose `N` columns are the powers of `x` down to 0, or up from it."""
def var(input: Tensor, dim: Dims = None, unbiased: bool | None = None, keepdim: bool = False, *, correction: float | None = None, out: Any = None) -> Tensor:
    """The variance along `dim`. It divides by the count less `correction`, by default 1."""
def var_mean(input: Tensor, dim: Dims = None, unbiased: bool | None = None, keepdim: bool = False, *, correction: float | None = None) -> tuple[Tensor, Tensor]:
    """`var` and `mean` together."""
def vdot(input: Tensor, other: Tensor, *, out: Any = None) -> Tensor:
    """The dot product of two vectors, the first of them conjugated."""
def view_as_complex(input: Tensor) -> Tensor:
    """A view that reads each pair along the last dimension as one complex number."""
def view_as_complex_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """A copy of what `view_as_complex` shows."""
def view_as_real(input: Tensor) -> Tensor:
    """A view with the real and imaginary parts along a new last dimension."""
def view_as_real_copy(input: Tensor, *, out: Any = None) -> Tensor:
    """A copy of what `view_as_real` shows."""
def view_copy(self: Tensor, *sizes: Any, size: Sequence[int] | None = None, dtype: dtypes.dtype | None = None, out: Any = None) -> Tensor:
    """A copy of what `view` shows."""
def vsplit(input: Tensor, sections: Cuts = None, *, indices: Sequence[int] | None = None) -> tuple[Tensor, ...]:
    """`tensor_split` between rows. A number of sections must divide the size."""
def vstack(tensors: Sequence[Tensor], *, out: Any = None) -> Tensor:
    """Join tensors along their first dimension, with vectors as rows."""
def where(condition: Tensor, input: Tensor | Number | None = None, other: Tensor | Number | None = None, *, out: Any = None) -> Any:
    """`input` where `condition` holds, and `other` elsewhere. With a condition alone, the indices where it holds."""
def xlogy(input: Tensor | Number, other: Tensor | Number, *, out: Any = None) -> Tensor:
    """`input * log(other)`, and zero where `input` is zero."""
def xlogy_(input: Tensor | Number, other: Tensor | Number) -> Tensor:
    """`xlogy`, in place."""
def zero_(input: Tensor) -> Tensor:
    """Set every element to zero."""
def zeros(*sizes: Any, size: Sequence[int] | None = None, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """A tensor of zeros."""
def zeros_like(input: Tensor, *, dtype: dtype | None = None, layout: Any = None, device: Any = None, pin_memory: bool | None = False, requires_grad: bool = False, memory_format: Any = None, out: Tensor | None = None) -> Tensor:
    """Zeros with the shape, dtype and device of `input`."""
