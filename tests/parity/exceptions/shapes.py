"""Views, joining and indexing."""

from tests.parity.rules import differs, rounding

RULES = {
    "as_strided_scatter": differs(
        "the gradient for the input is the true one, while PyTorch's fails its own gradcheck",
        checks=["grad", "gradgrad"],
    ),
    "index_reduce.prod": rounding(checks=["gradgrad"], dtypes=["float32"]),
}
