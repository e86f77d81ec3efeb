"""Student's t components: Gaussians whose precision each row scales by a gamma variable u.

Locations and scale matrices are the Gaussian M step of rows weighted by E[u], with the scatter
divided by the sum of those weights (Kent, Tyler and Vardi, 1994). That has plain EM's fixed point,
and reaches it far sooner. EM's own step in the degrees of freedom ν stalls as ν grows, so they take
a bounded Newton step in 1 / ν instead, on derivatives from the same pass.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from gramian import _gramian
from gramian._base.memory import row_blocks
from gramian._base.storage import rules
from gramian._base.storage.records import DECLARATIONS, record, stored
from gramian._base.types import Array, Floats, Output, Statistics
from gramian._em.family import Family
from gramian._gaussian.conditioning import impute_rows
from gramian._gaussian.covariances import CovarianceModel, in_own_form
from gramian._gaussian.family import GaussianFamily
from gramian._gaussian.parameters import GaussianChart, GaussianParameters
from gramian._sources import Chunk

LEAST_DF, MOST_DF = 0.1, 1e6
_STARTING_DF = 10.0
# A step changes 1 / ν by at most this factor, and may add this much besides, to leave a Gaussian.
_LONGEST_STEP, _FIRST_STEP = 2.0, 0.01
# Tukey's far fences: so many interquartile ranges beyond the quartiles.
_FENCE = 3.0


@stored("student_parameters", **DECLARATIONS[GaussianParameters].rules, df=rules.exact("k"))
class StudentParameters(NamedTuple):
    """The fields of ``GaussianParameters``, with scale matrices as the covariances, and ν."""

    covariance_type: str
    weights: Floats
    means: Floats
    covariances: Floats
    factors: Floats
    df: Floats

    @property
    def normal(self) -> GaussianParameters:
        """The components of rows whose u is 1."""
        return GaussianParameters(*self[:-1])

    @property
    def model(self) -> CovarianceModel:
        return self.normal.model

    def predict(self, output: Output, chunk: Chunk) -> Array:
        gaussians = self.normal.gaussians
        return _gramian.gaussian_predict(chunk.rows, gaussians, output, missing=True, df=self.df)

    def score(self, chunk: Chunk) -> tuple[float, float]:
        rows, gaussians = chunk.rows, self.normal.gaussians
        return _gramian.gaussian_score(rows, chunk.weight, gaussians, missing=True, df=self.df)

    def impute(self, return_std: bool, rows: Array) -> Array:
        return impute_rows(self.normal.gaussians, return_std, rows, self.df)

    def draw(self, counts: Array, rng: np.random.Generator) -> Floats:
        """Draw so many rows from each component in turn."""
        rows = self.normal._replace(means=np.zeros_like(self.means)).draw(counts, rng)
        components = np.repeat(np.arange(len(counts)), counts)
        for block in row_blocks(0, len(rows), rows.shape[1]):
            df = self.df[components[block], None]
            rows[block] /= np.sqrt(rng.gamma(df / 2, 2 / df))
            rows[block] += self.means[components[block]]
        return rows


@stored("student_statistics", moments=in_own_form(record(Statistics)), tails=rules.exact("k 4"))
class StudentStatistics(NamedTuple):
    """The moments of rows weighted by E[u], and plain sums for the step in ν."""

    moments: Statistics
    # The weight; the slope and curvature of the log-likelihood in 1 / ν; and the weight times the
    # 1 / ν at which they were taken, which differs between the chunks of an online fit.
    tails: Floats

    @property
    def weight(self) -> Floats:
        return self.tails[:, 0]


def _information(inverse_df: Floats, d: int) -> Floats:
    """Return about the Fisher information of a row on 1 / ν. It is exact for a Gaussian."""
    return np.asarray(0.5 / np.square(inverse_df + (d * (d + 6)) ** -0.5))


def _fenced(rows: Floats) -> Floats:
    """Return the rows themselves, or a copy with each outlier moved to its nearest inlier."""
    ascending = np.sort(rows, axis=0)
    last = np.maximum(np.count_nonzero(~np.isnan(ascending), axis=0) - 1, 0)
    low, high = ascending[[last // 4, last - last // 4], np.arange(rows.shape[1])]
    reach = np.where(high > low, _FENCE * (high - low), np.inf)
    is_outlier = (rows < low - reach) | (rows > high + reach)
    if not is_outlier.any():
        return rows
    inliers = np.where(is_outlier, np.nan, rows)
    return np.where(is_outlier, rows.clip(np.fmin.reduce(inliers), np.fmax.reduce(inliers)), rows)


class StudentChart:
    """The Gaussian coordinates, and then 1 / ν."""

    def coordinates(self, parameters: StudentParameters) -> Floats:
        return np.append(GaussianChart().coordinates(parameters.normal), 1 / parameters.df)

    def scales(self, parameters: StudentParameters) -> Floats:
        information = _information(1 / parameters.df, parameters.means.shape[1])
        of_tails = np.sqrt(parameters.weights * information)
        return np.append(GaussianChart().scales(parameters.normal), of_tails)

    def at(self, coordinates: Floats, like: StudentParameters) -> StudentParameters:
        k = len(like.df)
        # A fixed ν has not moved, and may lie outside the range of an estimate.
        inverse, before = coordinates[-k:], 1 / like.df
        df = np.where(inverse == before, like.df, 1 / inverse.clip(1 / MOST_DF, 1 / LEAST_DF))
        return StudentParameters(*GaussianChart().at(coordinates[:-k], like.normal), df)


@stored(
    "student_family",
    normal=record(GaussianFamily),
    df=rules.maybe(rules.either(rules.exact("1"), rules.exact("k"))),
)
@dataclass(frozen=True)
class StudentFamily(Family[StudentParameters]):
    """Student's t, with the constraints, shrinkage and floors of the ``normal`` family."""

    normal: GaussianFamily
    # One for all components or one for each, or None if they are to be estimated.
    df: Floats | None

    @property
    def hard(self) -> bool:  # type: ignore[override]
        return self.normal.hard

    @property
    def chart(self) -> StudentChart:
        return StudentChart()

    @property
    def ascends(self) -> bool:
        return self.normal.ascends

    def with_rows_per_weight(self, ratio: float) -> Self:
        return replace(self, normal=self.normal.with_rows_per_weight(ratio))

    def simpler(self, count: int, n_columns: int, rows: float) -> Self | None:
        normal = self.normal.simpler(count, n_columns, rows)
        return None if normal is None else replace(self, normal=normal)

    def views(self, sample: Chunk) -> list[Floats]:
        """Offer first the rows with outliers pulled in, or k-means would spend centres on them."""
        fenced = _fenced(sample.rows)
        return [sample.rows] if fenced is sample.rows else [fenced, sample.rows]

    def gather(
        self, parameters: StudentParameters, chunk: Chunk
    ) -> tuple[StudentStatistics, float]:
        moments, sums, log_likelihood = _gramian.student_pass(
            chunk.rows,
            chunk.weight,
            parameters.normal.gaussians,
            parameters.df,
            self.normal.model.form,
            hard=self.hard,
            labels=chunk.extras.get("labels"),
            floor=self.normal.rounding,
        )
        tails = np.column_stack([sums, sums[:, 0] / parameters.df])
        return StudentStatistics(Statistics(*moments), tails), log_likelihood

    def merge(self, first: StudentStatistics, second: StudentStatistics) -> StudentStatistics:
        moments = self.normal.merge(first.moments, second.moments)
        return StudentStatistics(moments, first.tails + second.tails)

    def reweight(self, statistics: StudentStatistics, factor: float) -> StudentStatistics:
        moments, tails = statistics
        return StudentStatistics(self.normal.reweight(moments, factor), tails * factor)

    def estimate(
        self, statistics: StudentStatistics, previous: StudentParameters
    ) -> StudentParameters:
        normal = self.normal.estimate(self._as_normal(statistics, previous), previous.normal)
        return StudentParameters(*normal, self._next_df(statistics, previous.df))

    def from_statistics(self, statistics: StudentStatistics) -> StudentParameters:
        return self.with_tails(self.normal.from_statistics(self._as_normal(statistics, None)))

    def from_groups(self, sample: Chunk, count: int) -> StudentParameters:
        # One outlier would spread its group's start over all the others.
        rows, codes = sample.rows.copy(), sample.extras["labels"]
        for code in np.unique(codes):
            rows[codes == code] = _fenced(rows[codes == code])
        return self.with_tails(self.normal.from_groups(sample._replace(rows=rows), count))

    def with_tails(self, start: GaussianParameters) -> StudentParameters:
        df = np.full(len(start.weights), _STARTING_DF if self.df is None else self.df)
        return StudentParameters(*start, df)

    def floored(
        self, statistics: StudentStatistics, parameters: StudentParameters
    ) -> tuple[list[int], list[int]]:
        return self.normal.floored(self._as_normal(statistics, parameters), parameters.normal)

    def collapsed(self, statistics: StudentStatistics, parameters: StudentParameters) -> list[int]:
        return self.normal.collapsed(self._as_normal(statistics, parameters), parameters.normal)

    def shrunk(self, statistics: StudentStatistics) -> list[int]:
        return self.normal.shrunk(self._as_normal(statistics, None))

    def _as_normal(
        self, statistics: StudentStatistics, held: StudentParameters | None
    ) -> Statistics:
        """Return moments with the plain weights, whose Gaussian estimate is the t's."""
        model, moments, weight = self.normal.model, statistics.moments, statistics.weight.copy()
        if held is not None:
            moments = self.normal.about_final_means(moments, held.means)
        plain, scaled = weight, moments.weight
        if not model.has_own_volumes:
            # One divisor serves all. The larger its ν, the more a component says about it.
            df = weight / np.maximum(statistics.tails[:, 3], np.finfo(float).tiny)
            plain, scaled = (df * plain).sum(), (df * scaled).sum()
        factors = plain / np.where(scaled > 0, scaled, 1)
        scatter = np.ascontiguousarray((moments.scatter.T * factors).T)
        return moments._replace(weight=weight, scatter=scatter)

    def _next_df(self, statistics: StudentStatistics, previous: Floats) -> Floats:
        if self.df is not None:
            return np.full(len(previous), self.df)
        weight, d = statistics.weight, statistics.moments.mean.shape[1]
        slope, curvature, here = statistics.tails.T[1:] / np.where(weight > 0, weight, 1)
        # Far from the optimum the likelihood may be flat, or curve upwards.
        there = here + slope / np.maximum(curvature, _information(here, d) / 2)
        there = there.clip(here / _LONGEST_STEP, here * _LONGEST_STEP + _FIRST_STEP)
        return np.where(weight > 0, 1 / there.clip(1 / MOST_DF, 1 / LEAST_DF), previous)
