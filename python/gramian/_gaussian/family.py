"""Gaussian components for the EM loop."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from gramian import _gramian
from gramian._base.checks import name_columns
from gramian._base.storage import rules
from gramian._base.storage.records import Plain, record, record_migration, stored
from gramian._base.types import Array, Floats, Statistics
from gramian._em.family import Family, SingularComponentError
from gramian._gaussian.covariances import COVARIANCE_MODELS, DIAGONAL, CovarianceModel
from gramian._gaussian.floors import count_flat_directions, floored
from gramian._gaussian.parameters import GaussianChart, GaussianParameters
from gramian._gaussian.shrinkage import ROWS_PER_COLUMN, is_short, shrunk
from gramian._gaussian.ties import Ties
from gramian._sources import Chunk
from gramian._stats.groups import merge_statistics, pool_statistics

# Steps of EM with known groups that fill in the missing cells of a start.
_FILLING_STEPS = 4


@stored(
    "gaussian_family",
    covariance_type=rules.same("covariance_type", rules.TEXT),
    ridge=rules.NUMBER,
    variance_floor=rules.maybe(rules.exact("d")),
    column_names=rules.COLUMN_NAMES,
    data_variances=rules.maybe(rules.exact("d")),
    fixed=rules.sequence(rules.TEXT),
    hard=rules.FLAG,
    double=rules.FLAG,
    rounding=rules.maybe(rules.exact("d")),
    rows_per_weight=rules.maybe(rules.POSITIVE),
    ties=rules.maybe(record(Ties)),
    observed_share=rules.NUMBER,
)
@dataclass(frozen=True)
class GaussianFamily(Family[GaussianParameters]):
    """Gaussians whose covariances get ``ridge`` added, or else are shrunk and floored.

    Each of those applies if its field is set, in the order: shrinkage (``rows_per_weight``), the
    floors of the grid and of tied values (``rounding``, ``ties``), and the floor that keeps factors
    finite (``variance_floor``). A coupled model then makes those covariances share what they must.
    """

    covariance_type: str
    ridge: float
    variance_floor: Floats | None
    column_names: tuple[str, ...] | None
    # Of each column in the whole data.
    data_variances: Floats | None = None
    fixed: tuple[str, ...] = ()
    hard: bool = False
    # Whether to work float32 rows in float64. Their own rounding hides gains under about 1e-6.
    double: bool = True
    rounding: Floats | None = None
    # How many rows a unit of weight is, which is more than 1 for weights that are not counts.
    rows_per_weight: float | None = None
    ties: Ties | None = None
    # The share of the cells that are not missing.
    observed_share: float = 1.0

    @property
    def model(self) -> CovarianceModel:
        return COVARIANCE_MODELS[self.covariance_type]

    @property
    def chart(self) -> GaussianChart:
        return GaussianChart()

    @property
    def ascends(self) -> bool:
        return self.ridge == 0

    def with_rows_per_weight(self, ratio: float) -> Self:
        return self if self.rows_per_weight is None else replace(self, rows_per_weight=ratio)

    def simpler(self, count: int, n_columns: int, rows: float) -> Self | None:
        needed = ROWS_PER_COLUMN * n_columns * (count if self.model.has_own_axes else 1)
        if rows >= needed or not self.model.has_correlations or self.fixed:
            return None
        return replace(self, covariance_type=DIAGONAL.name)

    def gather(self, parameters: GaussianParameters, chunk: Chunk) -> tuple[Statistics, float]:
        statistics, log_likelihood = _gramian.gaussian_pass(
            chunk.rows,
            chunk.weight,
            parameters.gaussians,
            self.model.form,
            hard=self.hard,
            labels=chunk.extras.get("labels"),
            missing=True,
            double=self.double,
            floor=self.rounding,
        )
        return Statistics(*statistics), log_likelihood

    def merge(self, first: Statistics, second: Statistics) -> Statistics:
        return merge_statistics(self.model.form, first, second)

    def reweight(self, statistics: Statistics, factor: float) -> Statistics:
        weight, mean, mean_error, scatter = statistics
        return Statistics(weight * factor, mean, mean_error, scatter * factor)

    def estimate(self, statistics: Statistics, previous: GaussianParameters) -> GaussianParameters:
        own = self.about_final_means(statistics, previous.means)
        weights, means, covariances = self._estimate(own, previous.means, previous.covariances)
        if "covariances" in self.fixed:
            spread = previous.covariances, previous.factors
        else:
            spread = self._spread(weights, means, self._shrink(covariances, statistics), previous)
        if "weights" in self.fixed:
            weights = previous.weights
        return GaussianParameters(self.covariance_type, weights, means, *spread)

    def shrunk(self, statistics: Statistics) -> list[int]:
        """Return the components that have too few rows for their covariances to stand alone."""
        if (rows := self._rows(statistics)) is None or "covariances" in self.fixed:
            return []
        is_shrunk = is_short(self.model, rows, statistics.mean.shape[1]) & (rows > 0)
        return is_shrunk.nonzero()[0].tolist()

    def collapsed(self, statistics: Statistics, parameters: GaussianParameters) -> list[int]:
        # A ridge is a floor that the user chose, and so no collapse.
        return [] if self.variance_floor is None else self.floored(statistics, parameters)[1]

    def floored(
        self, statistics: Statistics, parameters: GaussianParameters
    ) -> tuple[list[int], list[int]]:
        """Return the components that any floor or ridge holds up, and those that have collapsed.

        A collapsed one has no spread in a direction in which the whole data have some, and nothing
        in the values says how little that may be.
        """
        if (self.variance_floor is None and self.ridge == 0) or "covariances" in self.fixed:
            return [], []
        on_grid, flat = self._raised_directions(
            self.about_final_means(statistics, parameters.means)
        )
        has_rows, flat_in_data = statistics.weight > 0, np.inf
        if flat.any() and self.variance_floor is not None:
            flat_in_data = self._raised_directions(pool_statistics(self.model.form, statistics))[1][
                0
            ]
        held, collapsed = (on_grid + flat > 0) & has_rows, (flat > flat_in_data) & has_rows
        return np.flatnonzero(held).tolist(), np.flatnonzero(collapsed).tolist()

    def broad(self, mean: Floats, variances: Floats, count: int) -> GaussianParameters:
        """Return ``count`` equal components with independent columns."""
        covariances = self.model.independent(np.where(variances > 0, variances, 1), count)
        spread = _gramian.gaussian_factor(self.model.form, covariances)[:2]
        weights, means = np.full(count, 1 / count), np.tile(mean, (count, 1))
        return GaussianParameters(self.covariance_type, weights, means, *spread)

    def from_groups(self, sample: Chunk, count: int) -> GaussianParameters:
        rows, weight, codes = sample.rows, sample.weight, sample.extras["labels"]
        if not np.isnan(rows).any():
            groups = _gramian.group_moments(rows, weight, codes, count, self.model.form)
            return self.from_statistics(Statistics(*groups))
        observed, mean, squares = _gramian.observed_moments(rows, weight)
        start = self.broad(mean, squares / np.where(observed > 0, observed, 1), count)
        for _ in range(_FILLING_STEPS):
            start = self.from_statistics(self.gather(start, sample)[0])
        return start

    def recentre(self, start: GaussianParameters, means: Floats) -> GaussianParameters:
        """Return a start whose covariances are taken about ``means`` in place of its own."""
        scatter = (start.covariances.T * self.model.per_matrix(start.weights)).T
        groups = Statistics(start.weights, start.means, 0 * means, np.ascontiguousarray(scatter))
        return self.from_statistics(self.model.about(groups, means))

    def factor(
        self, covariances: Floats, previous: Floats | None = None, tie_floors: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Return the covariances, raised to any floor, and their factors."""
        covariances = self._raise_to_resolution(covariances, tie_floors)[0]
        if self.variance_floor is None:
            try:
                return _gramian.gaussian_factor(self.model.form, covariances)[:2]
            except _gramian.NotPositiveDefiniteError as error:
                if self.ridge == 0:
                    raise SingularComponentError(self._describe_singular(error)) from None
                # The ridge was rounded away beside large variances, so the floor stands in.
        return floored(self.model, covariances, self.variance_floor, self.data_variances, previous)

    def _spread(
        self, weights: Floats, means: Floats, own: Floats, previous: GaussianParameters | None
    ) -> tuple[Floats, Floats]:
        """Return the model's covariances and factors, given those of each matrix's ``own`` rows."""
        model, tie_floors = self.model, self._tie_floors(weights, means)
        if not model.is_coupled:
            return self.factor(own, previous and previous.factors, tie_floors)
        # Floors come first, since they would undo the coupling.
        if self.variance_floor is not None or self.ridge:
            own = self.factor(own, None, tie_floors)[0]
        try:
            coupled = model.couple(own, weights, previous and previous.covariances)
            return _gramian.gaussian_factor(model.form, coupled)[:2]
        except _gramian.NotPositiveDefiniteError as error:
            raise SingularComponentError(self._describe_singular(error)) from None

    def _rows(self, statistics: Statistics) -> Floats | None:
        """Count the rows behind an entry of each covariance, if there is to be shrinkage."""
        if self.rows_per_weight is None:
            return None
        cells_needed = 2 if self.model.has_correlations else 1
        return statistics.weight * (self.rows_per_weight * self.observed_share**cells_needed)

    def _shrink(self, covariances: Floats, statistics: Statistics) -> Floats:
        rows = self._rows(statistics)
        return covariances if rows is None else shrunk(self.model, covariances, rows)

    def _tie_floors(self, weights: Floats, means: Floats) -> Floats | None:
        return None if self.ties is None else self.ties.floors(self.model, weights, means)

    def _raise_to_resolution(
        self, covariances: Floats, tie_floors: Floats | None
    ) -> tuple[Floats, Array]:
        """Apply the floors of the grid and of ties, and count each matrix's raised directions."""
        form = self.model.form
        if tie_floors is None or not tie_floors.any():
            if self.rounding is None:
                return covariances, np.zeros(len(covariances), int)
            return _gramian.raise_to_grid(form, covariances, self.rounding)
        floors = tie_floors if self.rounding is None else np.maximum(tie_floors, self.rounding)
        parts = map(partial(_gramian.raise_to_grid, form), covariances[:, None], floors)
        raised, counts = map(np.concatenate, zip(*parts, strict=True))
        return raised, counts

    def _raised_directions(self, statistics: Statistics) -> tuple[Array, Array]:
        """Count, for each matrix, the directions that the grid or ties raise, and the flat ones."""
        weights, means, covariances = self.model.estimate(statistics)
        covariances, on_grid = self._raise_to_resolution(
            self._shrink(covariances, statistics), self._tie_floors(weights, means)
        )
        return on_grid, count_flat_directions(
            self.model, weights, covariances, self.variance_floor, self.ridge
        )

    def about_final_means(self, statistics: Statistics, held: Floats) -> Statistics:
        return self.model.about(statistics, held) if "means" in self.fixed else statistics

    def _estimate(
        self, statistics: Statistics, spare_means: Floats, spare_covariances: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Return weights, means and covariances. A component with no rows gets the spare ones."""
        weights, means, covariances = self.model.estimate(statistics, self.ridge)
        if not weights.all():
            np.copyto(means.T, spare_means.T, where=weights == 0)
            np.copyto(covariances.T, spare_covariances.T, where=self.model.per_matrix(weights) == 0)
        return weights, means, covariances

    def from_statistics(self, statistics: Statistics) -> GaussianParameters:
        weights, means, covariances = self.model.estimate(statistics, self.ridge)
        if not weights.all():
            whole = self.model.estimate(pool_statistics(self.model.form, statistics), self.ridge)
            weights, means, covariances = self._estimate(statistics, *whole[1:])
        spread = self._spread(weights, means, self._shrink(covariances, statistics), None)
        return GaussianParameters(self.covariance_type, weights, means, *spread)

    def _describe_singular(self, error: _gramian.NotPositiveDefiniteError) -> str:
        owner = "all components" if self.model.is_shared else f"component {error.index[0]}"
        return (
            f"The covariance of {owner} is singular at "
            f"{name_columns([error.pivot], self.column_names)}: its rows are too few, or constant "
            "or collinear there. Use reg_covar='auto' or a positive number, or fewer components."
        )


@record_migration("gaussian_family", version=1)
def _without_grid_or_shrinkage(old: Plain) -> Plain:
    return old | {"rounding": None, "rows_per_weight": None, "ties": None, "observed_share": 1.0}


@dataclass(frozen=True, kw_only=True)
class RegularisedFamily(GaussianFamily):
    """Covariances pass through ``regularise`` before the floor."""

    regularise: Callable[[Floats], Floats]

    @property
    def ascends(self) -> bool:
        return False

    def factor(
        self, covariances: Floats, previous: Floats | None = None, tie_floors: Floats | None = None
    ) -> tuple[Floats, Floats]:
        return super().factor(self.regularise(covariances), previous, tie_floors)
