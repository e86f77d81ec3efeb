"""Components that are products of Poissons, for the EM loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from gramian import _gramian
from gramian._base.storage.records import stored
from gramian._base.storage.rules import FLAG, TEXT, exact, sequence
from gramian._base.types import Array, Floats, Output
from gramian._sources import Chunk
from gramian._sources.base import BadCellError
from gramian._sources.libraries import is_sparse
from gramian._sources.sparse import as_core, dense
from gramian._stats.groups import log_shares
from gramian.mixture._discrete import (
    EDGE,
    DiscreteFamily,
    RootChart,
    describe_count,
    ratio,
    with_deviations,
)

Result = TypeVar("Result")

_LARGEST_COUNT = 2**53


@stored("poisson_parameters", weights=exact("k"), rates=exact("k d"))
class PoissonParameters(NamedTuple):
    """A mixture in float64: weights (k,) and rates (k, d)."""

    weights: Floats
    rates: Floats

    @property
    def poissons(self) -> tuple[Floats, Floats]:
        return log_shares(self.weights), self.rates

    def predict(self, output: Output, chunk: Chunk) -> Array:
        result = _call(_gramian.poisson_predict, chunk, self.poissons, output)
        return result if output == "label" else result.astype(chunk.rows.dtype, copy=False)

    def score(self, chunk: Chunk) -> tuple[float, float]:
        return _call(_gramian.poisson_score, chunk, chunk.weight, self.poissons)

    def impute(self, return_std: bool, chunk: Chunk) -> Array:
        """Return the filled rows (n, d), or those and the conditional deviations as (n, 2, d)."""
        posterior = self.predict("probability", chunk._replace(rows=chunk.rows.astype(float)))
        # A cell that has neither a count nor an exposure stays NaN.
        exposure = chunk.extras["exposure"]
        exposure = np.where((exposure >= 0) & np.isfinite(exposure), exposure, np.nan)
        rate, variances = _gramian.matmul(posterior, self.rates), None
        if return_std:
            pairs = zip(posterior.T, self.rates, strict=True)
            between = sum(share[:, None] * np.square(own - rate) for share, own in pairs)
            variances = exposure * (rate + exposure * between)
        return with_deviations(chunk.rows, exposure * rate, variances)


@stored("poisson_tally", weight=exact("k"), counts=exact("k d"), exposures=exact("k d"))
class Tally(NamedTuple):
    """The expected rows (k,), counts (k, d) and observed exposures (k, d) of each component."""

    weight: Floats
    counts: Floats
    exposures: Floats


@stored("poisson_family", fixed=sequence(TEXT), hard=FLAG)
@dataclass(frozen=True, eq=False)
class PoissonFamily(DiscreteFamily[PoissonParameters]):
    """Within a component, each column counts events at a rate of its own.

    The fields that it adds describe the rows of one fit, and are not stored.
    """

    # The mean over the rows of the terms that have no parameter in them, so that passes skip those.
    constant: float | None = None
    # Each column's mean exposure.
    exposure: Floats | float = 1.0
    # The directions (m, d) along which k-means sees sparse rows.
    axes: Floats | None = None

    @property
    def chart(self) -> RootChart[PoissonParameters]:
        return RootChart(lambda weights, rates, _: PoissonParameters(weights, rates), self.exposure)

    def gather(self, parameters: PoissonParameters, chunk: Chunk) -> tuple[Tally, float]:
        return tally(parameters, chunk, "all" if self.constant is None else "varying", self.hard)

    def prior_term(self, parameters: PoissonParameters, statistics: Tally) -> float:
        return (self.constant or 0.0) * float(statistics.weight.sum())

    def estimate(self, statistics: Tally, previous: PoissonParameters) -> PoissonParameters:
        weight, counts, exposures = statistics
        rates = previous.rates
        if "rates" not in self.fixed:
            rates = ratio(counts, exposures, rates)
        return PoissonParameters(self._weights(weight, previous), rates)

    def features(self, sample: Chunk) -> Floats:
        roots = root_rates(sample)
        if self.axes is None:
            return np.asarray(dense(roots))
        if is_sparse(roots):
            origin = np.zeros(roots.shape[1])
            return _gramian.sparse_project(as_core(roots), None, origin, self.axes, False)
        return self.project(np.nan_to_num(roots))

    def project(self, roots: Floats) -> Floats:
        """Turn the roots of dense rates into features."""
        return roots if self.axes is None else np.asarray(_gramian.matmul(roots, self.axes.T))

    def from_groups(self, sample: Chunk, count: int) -> PoissonParameters:
        start = unit_rates(count, sample.rows.shape[1])
        return self.from_statistics(tally(start, sample, "varying")[0])

    def from_statistics(self, statistics: Tally) -> PoissonParameters:
        weight, counts, exposures = statistics
        rates = _lifted(self._starting_rates(counts, exposures))
        return PoissonParameters(weight / weight.sum(), rates)

    def off_boundary(self, parameters: PoissonParameters) -> PoissonParameters:
        if "rates" in self.fixed:
            return parameters
        return parameters._replace(rates=_lifted(parameters.rates, self.exposure))


def tally(
    parameters: PoissonParameters,
    chunk: Chunk,
    terms: Literal["all", "varying", "constant"],
    hard: bool = False,
) -> tuple[Tally, float]:
    options = {"hard": hard, "labels": chunk.extras.get("labels")}
    sums, log_likelihood = _call(
        _gramian.poisson_pass, chunk, chunk.weight, parameters.poissons, terms, **options
    )
    return Tally(*sums), log_likelihood


def unit_rates(k: int, d: int) -> PoissonParameters:
    return PoissonParameters(np.full(k, 1 / k), np.ones((k, d)))


def root_rates(chunk: Chunk) -> Any:
    """Return sqrt(count / exposure), whose variance is about the same at any rate."""
    rows, exposure = _counts_of(chunk), chunk.extras["exposure"]
    exposure = np.where(exposure > 0, exposure, np.nan)
    with np.errstate(invalid="ignore"):  # A row of weight zero may hold anything.
        if not is_sparse(rows):
            return np.sqrt(rows) / np.sqrt(exposure)
        roots = rows.astype(np.float64)
        rates = roots.data / exposure[:, 0].repeat(np.diff(roots.indptr))
        roots.data = np.nan_to_num(np.sqrt(rates), posinf=0)
        return roots


def _lifted(rates: Floats, exposure: Floats | float = 1.0) -> Floats:
    """Replace zeros by a rate that is negligible beside the others, and over an exposure."""
    if rates.all():
        return rates
    lowest = np.min(rates, axis=0, where=rates > 0, initial=np.inf)
    lowest = np.where(lowest < np.inf, lowest, min(lowest.min(), 1 / np.max(exposure)))
    return np.where(rates > 0, rates, np.maximum(EDGE * lowest, np.finfo(float).tiny))


def _counts_of(chunk: Chunk) -> Any:
    """Return the rows, which stay sparse unless each of their cells has an exposure anyway."""
    return dense(chunk.rows) if chunk.extras["exposure"].shape[1] > 1 else chunk.rows


def _call(function: Callable[..., Result], chunk: Chunk, *arguments: Any, **options: Any) -> Result:
    counts, exposure = _counts_of(chunk), chunk.extras["exposure"]
    given: Floats | None = exposure
    if is_sparse(counts):
        counts, given = as_core(counts), np.ascontiguousarray(exposure)
    elif not any(exposure.strides) and (exposure[:1] == 1).all():
        given = None
    try:
        return function(counts, given, *arguments, **options)
    except _gramian.CellError as error:
        own = float(exposure[error.row, error.column % exposure.shape[1]])
        raise BadCellError(_describe(error.value, own), error.row, error.column) from None


def _describe(count: float, exposure: float) -> str:
    if not 0 <= exposure < np.inf:
        return f"exposure is {exposure:g} at {{place}}, but must be finite and at least 0."
    if fault := describe_count(count, "Give counts, and pass what they are out of as exposure."):
        return fault
    if count > _LARGEST_COUNT:
        return f"X has {count:g} at {{place}}, but a count can be at most 2**53."
    if exposure == 0:
        return f"X has {count:g} at {{place}}, where exposure is 0. Make that count NaN or 0."
    return "The expected count overflows at {place}. Rescale exposure."
