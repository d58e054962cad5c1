"""The expressions that random steps are made of, as f-strings.

`x` is a tensor, and `y` another. `d` and `e` are dimensions of `x`, and `ds` several. Dimension `d` has `n` elements,
of which `i` is one and `k` a count, and `at` is a subscript up to it. `w` is the last size of `x`, `sh` its shape and
`m` any size. `c(...)` chooses, and `tf` is a bool.

When a step runs, `R` makes a new leaf, `I` indices, `M` a mask and `N` a layer. `S` gives a shape with one size
changed, `B` one that broadcasts, and the numbers `J` and `K` change each time.
"""

MOVING = """
    {x}.transpose({d}, {e})
    {x}.flatten({min(d, e)}, {max(d, e)})
    {x}.unsqueeze({d}).expand(*{sh[:d]}, 3, *{sh[d:]}).contiguous()
    {x}.flip({ds})
    {x}.roll({c(1, -3, i, "J")}, {d})
    {x}[{at}{c(i, "J", f"{i}:", f":{k}", ":-1", f"J:J + {k}", "1::2")}]
    {x}[{at}I({n}, [{m}])]
    {x}[{at}I({n}, [{m}]), I({x}.shape[{d + 1}], [{m}])]
    {x}[M({sh})]
    {x}.index_select({d}, I({n}, [{c(1, m, 3 * n)}]))
    {x}.gather({d}, I({n}, B({x})).expand({sh}))
    {x}.scatter({d}, I({n}, S({x}, {d}, 1)), R(S({x}, {d}, 1)))
    {x}.scatter_add({d}, I({n}, {sh}), R({sh}))
    {x}.scatter_reduce({d}, I({n}, {sh}), R({sh}), {c("amax", "amin")!r}, include_self={tf})
    {x}.index_add({d}, I({n}, [{m}]), R(S({x}, {d}, {m})))
    {x}.masked_fill(M(B({x})), {c(0, "J")})
    t.where(M(B({x})), {x}, {y})
    (z := {x}.clone(), z[{at}::2].add_(R(B(z[{at}::2]))))[0]
    (z := {x}.clone(), z[{at}J].copy_({x}[{at}{i}]))[0]
    t.cat([{x}, R(S({x}, {d}, {m})), {x}], {d})
    t.stack([{x}, {y}], {d})
    {x}.repeat_interleave(2, {d})
    F.pad({x}, {[c(-2, -1, 0, 0, 1, 3) for _ in range(c(2, 4, 6))]}, value={c(0, 1)})
    F.pad({x}, {[c(0, 1, 2) for _ in range(c(2, 4))]}, {c("reflect", "replicate", "circular")!r})
    {x}.tril({c(0, -2)})
    {x}.diagonal({c(0, 1)}, {d}, {e})
    {x}.unfold({d}, {min(k, 5)}, {c(1, 2, 3)}).contiguous()
    {x}.sum({ds}, {tf})
    {x}.cumsum({d})
    {x} {c("+", "-", "*")} {c(y, "K", f"R(B({x}))")}
    {x} @ {c(f"R([{w}, {m}])", f"{y}.mT")}
    t.tensordot({x}, R([{m}, {n}]), ([{d}], [1]))
"""

# Rounding could change their results, or move their gradients.
COMPARING = """
    {x}.{c("amax", "amin")}({ds}, {tf})
    {x}.{c("max", "min", "cummax", "cummin")}({d})[{c(0, 1)}]
    {x}.sort(dim={d}, descending={tf}, stable=True)[{c(0, 1)}]
    {x}.{c("topk", "kthvalue")}({k}, {d}).values
    {x}.contiguous().median({d}).values
    ({x} > 0).{c("any", "all", "count_nonzero")}({d})
    t.maximum({x}, {y})
    t.bucketize({x}.contiguous(), t.arange(-3, 40), right={tf})
    {x}.unique(return_inverse=True, return_counts=True)[{c(0, 1, 2)}]
    F.max_pool{c(1, 2, 3)}d({x}, {c(2, 3)}, {c(1, 2, 3)}, {c(0, 1)}, ceil_mode={tf})
"""

INTEGER = """
    {x} {c("&", "|", "^")} {c(y, f"R({sh})", f"R(B({x}))")}
    {x} {c("<<", ">>", "//", "%")} {c(1, 7, "(J + 2)")}
    {x}.to({c("t.uint8", "t.int8", "t.int16", "t.int32", "t.int64")})
    {x}.{c("prod", "cumprod")}({d})
    ({x}.flatten() % {m}).bincount()
"""

SMOOTH = """
    {x}.{c("sin", "tanh", "sigmoid", "exp", "erf", "atan")}()
    ({x}.square() + 0.5){c(".log()", ".rsqrt()", " ** K")}
    F.{c("gelu", "silu", "mish", "softplus")}({x})
    {x} / ({y}.square() + 1)
    {x}.{c("mean", "var", "logsumexp")}({ds}, keepdim={tf})
    {x}.{c("softmax", "log_softmax", "logcumsumexp")}({d})
    F.layer_norm({x}, {sh[d:]}, R({sh[d:]}))
    F.batch_norm({x}, None, None, R([{x}.shape[1]]), None, True)
    t.view_as_real(t.fft.{c("fft", "rfft")}({x}, {c(None, m)}, {d}, "ortho"))
    t.linalg.solve(R([{x}.shape[-2]] * 2) / 100 + t.eye({x}.shape[-2]), {x})
    F.avg_pool{c(1, 2, 3)}d({x}, {c(2, 3)}, {c(1, 2, 3)}, {c(0, 1)}, {tf})
    F.interpolate({x}, scale_factor={c(0.5, 1.5)}, mode={c("nearest", "linear", "bilinear", "area")!r})
    F.cross_entropy({x}, I({x}.shape[1], {sh[:1] + sh[2:]}), reduction="none")
    N(nn.Linear({w}, {m}), {c(x, f"F.embedding(I({sh[0]}, [40, {m}]), {x})")})
    F.scaled_dot_product_attention({x}.tanh(), {y}.tanh(), R({sh}), is_causal={tf})
    N(nn.{c("LSTM", "GRU", "RNN")}({w}, {c(5, 64, 128)}, bidirectional={tf}), {x}[:60, :60])[0]
    N(nn.{c("Conv", "ConvTranspose")}1d({x}.shape[-2], {m}, {c(1, 2, 3, 7)}, {c(1, 2, 3)}, {c(0, 1, 4)}), {x})
    N(nn.{c("Conv", "ConvTranspose")}2d({x}.shape[-3], {c(4, 16)}, {c(1, 2, 3)}, {c(1, 2)}, {c(0, 1)}), {x})
"""
