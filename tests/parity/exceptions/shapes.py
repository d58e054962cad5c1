"""Views, joining and indexing."""

from tests.parity.rules import differs

RULES = {
    "as_strided_scatter": differs(
        "the gradient for the input is the true one, while PyTorch's fails its own gradcheck",
        checks=["grad", "gradgrad"],
    ),
    "gather": differs(
        "an out= tensor of a wider dtype is accepted", checks=["errors"], when=lambda sample: "out" in sample.kwargs
    ),
    "index_reduce.prod": differs(
        "float32 second derivatives lose a few digits at factors near zero", checks=["gradgrad"], dtypes=["float32"]
    ),
    "narrow_copy": differs("a dimension out of range raises IndexError, as it does in narrow", checks=["errors"]),
}
