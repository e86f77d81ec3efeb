"""Gaussian components for the EM loop, and the floor under their covariances."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gramian import _gramian
from gramian._checks import name_columns
from gramian._sources import Chunk
from gramian._statistics import log_shares, pool_statistics
from gramian._types import Array, Floats, Form, Gaussians, Statistics
from gramian.mixture._survey import Survey

# "spherical" is "diag" with one value repeated along each row.
FORMS: dict[str, Form] = {"full": "full", "tied": "tied", "diag": "diag", "spherical": "diag"}

_VARIANCE_FLOOR = 1e-6
_CORRELATION_FLOOR = 1e-10
_LEAST_INVERTIBLE = 1e-290


class GaussianParameters(NamedTuple):
    """A mixture in float64, with covariances and factors in the core's shapes."""

    covariance_type: str
    weights: Floats
    means: Floats
    covariances: Floats
    factors: Floats

    @property
    def gaussians(self) -> Gaussians:
        form = FORMS[self.covariance_type]
        return Gaussians(form, log_shares(self.weights), self.means, self.factors)


def automatic_floor(survey: Survey, covariance_type: str) -> Floats:
    """Return a least variance for each column, far below what the data can resolve.

    It follows the gaps between values, not their spread, which one outlier could inflate.
    """
    variances = survey.variances
    squares = _gramian.smallest_gaps(survey.sample.rows) ** 2
    # A column that varies only outside the sample has its variance as its only known scale.
    squares = np.where(squares > 0, squares, variances)
    varying = variances > 0
    if covariance_type == "spherical" and varying.any():
        squares = np.full_like(squares, squares[varying].min())
    else:
        squares[~varying] = 1  # A constant has no units to follow.
    return np.maximum(_VARIANCE_FLOOR * squares, _LEAST_INVERTIBLE)


@dataclass(frozen=True)
class GaussianFamily:
    """Covariances get ``ridge`` added or, if there is one, are raised to ``variance_floor``."""

    covariance_type: str
    ridge: float
    variance_floor: Floats | None
    column_names: tuple[str, ...] | None

    @property
    def form(self) -> Form:
        return FORMS[self.covariance_type]

    def gather(self, parameters: GaussianParameters, chunk: Chunk) -> tuple[Statistics, float]:
        statistics, log_likelihood = _gramian.gaussian_pass(
            chunk.rows, chunk.weight, parameters.gaussians, self.form
        )
        return Statistics(*statistics), log_likelihood

    def estimate(self, statistics: Statistics, previous: GaussianParameters) -> GaussianParameters:
        weights, means, covariances = self._moments(statistics, self.ridge)
        if not weights.all():
            empty = weights == 0
            means[empty] = previous.means[empty]
            if self.form != "tied":
                covariances[empty] = previous.covariances[empty]
        return GaussianParameters(self.covariance_type, weights, means, *self._factor(covariances))

    def start(
        self, statistics: Statistics, means: Floats, spread: tuple[Floats, Floats] | None
    ) -> GaussianParameters:
        """Start from groups of rows, unless ``spread`` gives the covariances and factors."""
        weights, _, covariances = self._moments(statistics, self.ridge)
        if spread is None:
            if self.form != "tied" and not weights.all():
                pooled = pool_statistics(self.form, statistics)
                covariances[weights == 0] = self._moments(pooled, self.ridge)[2]
            spread = self._factor(covariances)
        return GaussianParameters(self.covariance_type, weights, means, *spread)

    def collapsed(self, statistics: Statistics) -> list[int]:
        if self.variance_floor is None and self.ridge == 0:
            return []
        raised = self._raised_directions(statistics)
        if not raised.any():
            return []
        flat_in_data = self._raised_directions(pool_statistics(self.form, statistics))
        return np.flatnonzero((raised > flat_in_data) & (statistics.weight > 0)).tolist()

    def _moments(self, statistics: Statistics, ridge: float) -> tuple[Floats, Floats, Floats]:
        spherical = self.covariance_type == "spherical"
        return _gramian.gaussian_estimate(self.form, statistics, spherical=spherical, ridge=ridge)

    def _raised_directions(self, statistics: Statistics) -> Array:
        floor = self.variance_floor
        if floor is None:
            least = max(_VARIANCE_FLOOR * self.ridge, _LEAST_INVERTIBLE)
            floor = np.full(statistics.mean.shape[1], least)
        covariances = self._moments(statistics, 0.0)[2]
        return _gramian.gaussian_factor(self.form, covariances, floor, _CORRELATION_FLOOR)[2]

    def _factor(self, covariances: Floats) -> tuple[Floats, Floats]:
        if self.variance_floor is None:
            try:
                return _gramian.gaussian_factor(self.form, covariances)[:2]
            except _gramian.NotPositiveDefiniteError as error:
                if self.ridge == 0:
                    raise ValueError(self._describe_singular(error)) from None
                # The ridge was rounded away beside large variances, so the floor stands in.
        return _gramian.gaussian_factor(
            self.form, covariances, self.variance_floor, _CORRELATION_FLOOR
        )[:2]

    def _describe_singular(self, error: _gramian.NotPositiveDefiniteError) -> str:
        owner = "all components" if self.form == "tied" else f"component {error.index[0]}"
        return (
            f"The covariance of {owner} is singular at "
            f"{name_columns([error.pivot], self.column_names)}: its rows are too few, or constant "
            "or collinear there. Use reg_covar='auto' or a positive number, or fewer components."
        )
