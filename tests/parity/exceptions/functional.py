"""nn.functional."""

from tests.parity.rules import differs, form_only, rounding

RANDOM = "draws random numbers, which tests/functions checks by their statistics"


def _drops(by_default):
    return lambda sample: sample.kwargs.get("training", by_default) and 0 < sample.kwargs.get("p", 0.5) < 1


RULES = {
    "native_layer_norm": rounding(checks=["grad"], dtypes=["float32"]),
    **{
        f"nn.functional.{name}": rounding(checks=["grad"], dtypes=["bfloat16"])
        for name in ("bilinear", "normalize", "triplet_margin*")
    },
    "nn.functional.linear_cross_entropy*": rounding(dtypes=["bfloat16"]),
    "nn.functional.linear_cross_entropy.chunked": differs(
        "PyTorch's chunked form gives zeros for its second derivative, and facade the true one", checks=["gradgrad"]
    ),
    "nn.functional.poisson_nll_loss": differs(
        "at a target of 0, PyTorch's gradient takes NaN from the Stirling term that its value leaves out",
        checks=["grad", "gradgrad"],
        when=lambda sample: sample.kwargs.get("full") and (sample.args[0] == 0).any(),
    ),
    "nn.functional.dropout*": form_only(RANDOM, when=_drops(by_default=True)),
    "nn.functional.*alpha_dropout*": form_only(RANDOM, when=_drops(by_default=False)),
    "nn.functional.rrelu": form_only(RANDOM, when=lambda sample: sample.kwargs.get("training")),
    "nn.functional.fractional_max_pool*": form_only(RANDOM, when=lambda sample: "_random_samples" not in sample.kwargs),
    "nn.functional.scaled_dot_product_attention": [
        form_only(RANDOM, when=lambda sample: sample.kwargs.get("dropout_p")),
        rounding(checks=["gradgrad"], dtypes=["float32"]),
    ],
    "nn.functional.multi_head_attention_forward": form_only(
        RANDOM, when=lambda sample: sample.args[9] and sample.kwargs.get("training", True)
    ),
}
