from __future__ import annotations

import math
from collections.abc import Sequence

from facade import Tensor, broadcast_shapes, linalg
from facade.distributions import constraints
from facade.distributions.distribution import Distribution
from facade.distributions.utils import lazy_property

__all__ = ["MultivariateNormal"]


def _factor_from_precision(precision: Tensor) -> Tensor:
    """The Cholesky factor of the inverse. Factoring with the order reversed gives `precision = U @ U.mT`."""
    upper = linalg.cholesky(precision.flip(-2, -1)).flip(-2, -1)
    return linalg.solve_triangular(upper.mT, precision.new_ones(precision.shape[-1]).diag(), upper=False)


class MultivariateNormal(Distribution):
    """A Gaussian over vectors. Give its covariance, the inverse of that, or its Cholesky factor `scale_tril`."""

    arg_constraints = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }
    support = constraints.real_vector
    has_rsample = True
    _batched = tuple(arg_constraints)

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        forms = {"covariance_matrix": covariance_matrix, "precision_matrix": precision_matrix, "scale_tril": scale_tril}
        given = [(name, matrix) for name, matrix in forms.items() if matrix is not None]
        if len(given) != 1:
            raise ValueError(f"MultivariateNormal needs exactly one of {', '.join(forms)}")
        ((name, matrix),) = given
        if loc.ndim < 1 or matrix.ndim < 2:
            raise ValueError(f"loc needs 1 dimension and {name} needs 2, but they have {loc.ndim} and {matrix.ndim}")
        batch_shape = broadcast_shapes(loc.shape[:-1], matrix.shape[:-2])
        self.loc = loc.expand(*batch_shape, -1)
        setattr(self, name, matrix.expand(*batch_shape, -1, -1))
        super().__init__(batch_shape, loc.shape[-1:], validate_args)

        # The factor keeps its own batch shape, so that a shared covariance is factored once.
        if scale_tril is None:
            matrix = linalg.cholesky(matrix) if precision_matrix is None else _factor_from_precision(matrix)
        self._unbroadcasted_scale_tril: Tensor = matrix

    def _for_batch(self, matrix: Tensor) -> Tensor:
        return matrix.expand(*self.batch_shape, -1, -1)

    @lazy_property
    def scale_tril(self) -> Tensor:
        return self._for_batch(self._unbroadcasted_scale_tril)

    @lazy_property
    def covariance_matrix(self) -> Tensor:
        return self._for_batch(self._unbroadcasted_scale_tril @ self._unbroadcasted_scale_tril.mT)

    @lazy_property
    def precision_matrix(self) -> Tensor:
        return self._for_batch(self._unbroadcasted_scale_tril.cholesky_inverse())

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self._unbroadcasted_scale_tril.square().sum(-1).expand(self._extended_shape())

    def _half_log_det(self) -> Tensor:
        return self._unbroadcasted_scale_tril.diagonal(0, -2, -1).log().sum(-1)

    def _squared_distance(self, value: Tensor) -> Tensor:
        """The Mahalanobis distance from the mean. Vectors that share a factor are the columns of one system."""
        factor, offset = self._unbroadcasted_scale_tril, value - self.loc
        shared = offset.ndim + 1 - factor.ndim
        columns = offset.reshape(math.prod(offset.shape[:shared]), *offset.shape[shared:]).movedim(0, -1)
        whitened = linalg.solve_triangular(factor, columns, upper=False)
        return whitened.square().sum(-2).movedim(-1, 0).reshape(offset.shape[:-1])

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = self.loc.new_empty(self._extended_shape(sample_shape)).normal_()
        return self.loc + (noise.unsqueeze(-2) @ self._unbroadcasted_scale_tril.mT).squeeze(-2)

    def log_prob(self, value: Tensor) -> Tensor:
        distance = self._squared_distance(self._checked(value))
        return -0.5 * (distance + self.event_shape[0] * math.log(math.tau)) - self._half_log_det()

    def entropy(self) -> Tensor:
        return (self._half_log_det() + self.event_shape[0] * math.log(math.tau * math.e) / 2).expand(self.batch_shape)
