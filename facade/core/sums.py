"""Adding up the gradients that reach one place on the tape."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import lru_cache, reduce

from facade.core.dispatch import apply
from facade.core.kernels import Array
from facade.core.operators import Operator, parameters_of
from facade.core.planning import make_plan
from facade.core.promotion import COMMON
from facade.core.tensor import Tensor
from facade.runtime.calls import Call
from facade.runtime.values import Spec

# Recording one sum of several terms costs little more than recording one of two. The limit bounds what is kept alive.
MAX_TERMS = 8


def _add_all(terms: Sequence[Array]) -> Array:
    return reduce(operator.add, terms)


_ADD_ALL = Operator("add", _add_all, parameters_of(_add_all), promote=COMMON, linear=True)


def total(terms: list[Tensor]) -> Tensor:
    return terms[0] if len(terms) == 1 else apply(_ADD_ALL, tuple(terms), (len(terms),))


@lru_cache(maxsize=4096)
def sum_call(*terms: Spec) -> Call:
    """The call that `total` records."""
    return make_plan(_ADD_ALL, (len(terms),), terms).call
