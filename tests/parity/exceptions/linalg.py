"""Products, linalg and fft."""

from tests.parity.rules import compared_by, differs, form_only, rounding, undefined


def _from_svd(U, S, Vh):
    count = S.shape[-1]
    # Vectors past the first `count` are an arbitrary basis with no gradient, so orthogonality is not differentiated.
    return S, (U[..., :count] * S.unsqueeze(-2)) @ Vh[..., :count, :], (U.mH @ U).detach(), (Vh @ Vh.mH).detach()


def _svd(lib, result, sample):
    return _from_svd(*result)


def _older_svd(lib, result, sample):
    return _from_svd(result.U, result.S, result.V.mH)


def _eigh(lib, result, sample):
    values, vectors = result
    return values, (vectors * values.unsqueeze(-2)) @ vectors.mH, vectors.abs()


def _in_order(values):
    return (values.real + 1e-3 * values.imag).argsort(-1)


def _eigvals(lib, result, sample):
    return result.gather(-1, _in_order(result))


def _eig(lib, result, sample):
    values, vectors = result
    order = _in_order(values)
    return values.gather(-1, order), vectors.gather(-1, order.unsqueeze(-2).expand(vectors.shape)).abs()


def _over_one_dimension(sample):
    dims = sample.kwargs.get("dim", sample.kwargs.get("s", sample.input.shape))
    return isinstance(dims, int) or len(dims) == 1


RULES = {
    "addbmm": differs(
        "`addbmm_` raises on an input that would have to grow, as the database says it should; PyTorch resizes it",
        checks=["inplace"],
        when=lambda sample: sample.input.shape != (sample.args[0].shape[1], sample.args[1].shape[2]),
    ),
    "linalg.norm.subgradients_at_zero": undefined("a norm has no second derivative at zero", checks=["gradgrad"]),
    "lu": rounding(checks=["gradgrad"], dtypes=["float32"]),
    "linalg.lu_factor*": rounding(checks=["gradgrad"], dtypes=["float32", "complex64"]),
    "linalg.norm": differs(
        "through the second gradient of a p-norm of no elements, PyTorch gives NaN where facade gives 0",
        checks=["gradgrad"],
        when=lambda sample: sample.input.numel() == 0 and sample.args[:1] == (3.5,),
    ),
    "linalg.svd": compared_by(_svd, "the phases of singular vectors are arbitrary"),
    "svd": compared_by(_older_svd, "the phases of singular vectors are arbitrary"),
    "*svd": rounding("rounding, where singular values lie close together", checks=["gradgrad"], dtypes=["float32"]),
    "linalg.eigh": compared_by(_eigh, "the phases of eigenvectors are arbitrary"),
    "linalg.eig": compared_by(_eig, "the order of eigenvalues and the phases of eigenvectors are arbitrary"),
    "linalg.eigvals": compared_by(_eigvals, "the order of eigenvalues is arbitrary"),
    "fft.ihfft[2n]": undefined(
        "over a single dimension, PyTorch leaves `out=` unwritten",
        checks=["out"],
        when=_over_one_dimension,
    ),
    "*_lowrank": form_only("random; a reconstruction test checks the values"),
}
