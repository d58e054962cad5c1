"""Shared by the tests of the numerical operators: awkward numbers, and a result together with its gradients."""

import itertools
from math import inf, nan
from operator import attrgetter

from tests.oracle import agree

AWKWARD = [0.0, 1.0, -1.0, 0.5, -2.5, 3.0, inf, -inf, nan]


def with_gradients(lib, function, *data, dtype="float32"):
    """`function` of new leaves, and the gradient of the sum of its first result with respect to each."""
    leaves = [lib.tensor(values, dtype=getattr(lib, dtype), requires_grad=True) for values in data]
    result = function(*leaves)
    first = result[0] if isinstance(result, tuple) else result
    return result, lib.autograd.grad(first, leaves, lib.ones_like(first))


def agree_with_gradients(name, *data, dtype="float32", **arguments):
    def program(lib):
        function = attrgetter(name)(lib)
        return with_gradients(lib, lambda *leaves: function(*leaves, **arguments), *data, dtype=dtype)

    agree(program)


def every_pair(values=AWKWARD):
    return list(zip(*itertools.product(values, repeat=2), strict=True))
