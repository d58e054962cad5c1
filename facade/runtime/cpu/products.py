"""Matrix products in the forms that YNNPACK takes: the left operand's contracted axes must be its innermost."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from facade.runtime.cpu.layouts import Laid, Order, arranged, store
from facade.runtime.cpu.storing import SMALL
from facade.runtime.listings import Step

# YNNPACK repacks a right operand that lies transposed. With so few rows on the left, that is much of a product's cost,
# and the factors are better exchanged. The counts in between would then fill its vectors badly.
_FEW_ROWS = (*range(2, 9), 16, 24, 32, 40, 48)
# A weight that many products take is worth transposing once, unless they have rows enough to repay their repacking.
_MANY_USES, _UNPACKED_ROWS = 4, range(2, 33)
# Unpacked, it is read down its columns, which is slow for one that is larger than this.
_CACHED = 1 << 18
# Such a release multiplies bfloat16 as it is only for a float32 result. For any other it widens the factors first.
_WIDENS_BFLOAT16 = jax.__version_info__ < (0, 11, 2)


class _Factor(NamedTuple):
    laid: Laid
    batch: Order
    free: Order
    contracted: Order
    targets: Order
    """The result's axis for each free one."""

    def order(self, contracted_last: bool) -> Order:
        return self.batch + (self.free + self.contracted if contracted_last else self.contracted + self.free)

    @property
    def rows(self) -> int:
        return math.prod(arranged(self.laid.shape, self.free))

    def cost(self, contracted_last: bool) -> int:
        """Roughly how many elements must be copied to reach that order. Changing the innermost axis costs double."""
        order, laid = self.order(contracted_last), self.laid
        if laid.lies_in(order):
            return 0
        return laid.array.size * (1 if laid.long_axes(order)[-1] == laid.long_axes()[-1] else 2)


def _is_thin(rows: int, weight_size: int) -> bool:
    return weight_size >= 4 * SMALL and rows in _FEW_ROWS


def prefers_transposed_weight(step: Step) -> bool:
    """Whether it is `x @ weight`, and would run faster with its factors exchanged if the weight lay the other way."""
    if step.name != "dot_general" or step.params["dimension_numbers"] != (((1,), (0,)), ((), ())):
        return False
    x, weight = step.operands
    are_matrices = len(x.shape) == len(weight.shape) == 2
    return are_matrices and weight.size >= _CACHED and x.shape[0] in _FEW_ROWS and 2 * x.shape[0] < x.shape[1]


def dot_general(step: Step, left: Laid, right: Laid, uses: int = 1) -> Laid | None:
    """`uses` is the number of products that have this right operand."""
    if max(left.array.size, right.array.size) < SMALL // 8:
        return None
    contracted, batch = step.params["dimension_numbers"]
    # The paired axes are taken in the order that the larger operand has them.
    side, larger = max(enumerate((left, right)), key=lambda pair: pair[1].array.size)
    pairs = sorted(range(len(contracted[0])), key=lambda pair: larger.order.index(contracted[side][pair]))
    factors, first = [], len(batch[0])
    for laid, summed, shared in zip((left, right), contracted, batch, strict=True):
        free = tuple(axis for axis in laid.order if axis not in summed and axis not in shared)
        if laid.array.size < step.results[0].size:  # Putting the axes in order is cheaper before than after.
            free = tuple(sorted(free))
        targets = tuple(first + sorted(free).index(axis) for axis in free)
        factors.append(_Factor(laid, tuple(shared), free, arranged(summed, tuple(pairs)), targets))
        first += len(free)

    def cost(pair: Sequence[_Factor]) -> int:
        """Exchanging the factors transposes the result, which will probably have to be undone."""
        a, b = pair
        thin = _is_thin(a.rows, b.laid.array.size)
        right = min(b.cost(True) + thin * b.laid.array.size, b.cost(False))
        return a.cost(True) + right + (a is factors[1]) * 2 * step.results[0].size

    a, b = min(factors, factors[::-1], key=cost)
    is_shared = b is factors[1] and uses >= _MANY_USES and a.rows in _UNPACKED_ROWS and b.laid.array.size <= _CACHED
    b_last = b.cost(True) < b.cost(False) and not is_shared
    count, depth = len(a.batch), len(a.contracted)
    shared = tuple(range(count))
    inner = (count + len(a.free), count + len(b.free) * b_last)
    numbers = (tuple(tuple(range(start, start + depth)) for start in inner), (shared, shared))
    arrays = a.laid.to(a.order(True)), b.laid.to(b.order(b_last))
    sums_widely = _WIDENS_BFLOAT16 and step.results[0].dtype == jnp.bfloat16
    wide = {"preferred_element_type": np.dtype(np.float32)} if sums_widely else {}
    product = step.bind(*arrays, dimension_numbers=numbers, **wide)
    if a is factors[1]:  # XLA would undo the exchange, if a transposition followed it directly.
        product = store(product)
    return Laid(product.astype(step.results[0].dtype), shared + a.targets + b.targets)
