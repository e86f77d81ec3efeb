"""Components that are products of binomials, for the EM loop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gramian import _gramian
from gramian._base.storage.records import Plain, record_migration, stored
from gramian._base.storage.rules import FLAG, TEXT, exact, sequence
from gramian._base.types import Array, Floats, Output
from gramian._sources import Chunk
from gramian._sources.base import BadCellError
from gramian._stats.groups import log_shares
from gramian.mixture._discrete import EDGE, DiscreteFamily, describe_count, ratio, with_deviations

Result = TypeVar("Result")

# A start is moved this share of the way to the pooled probability.
_SHRINKAGE = 0.05


@stored("binomial_parameters", weights=exact("k"), probs=exact("k d"))
class BinomialParameters(NamedTuple):
    """A mixture in float64: weights (k,) and probabilities (k, d)."""

    weights: Floats
    probs: Floats

    @property
    def binomials(self) -> tuple[Floats, Floats]:
        return log_shares(self.weights), self.probs

    def predict(self, output: Output, chunk: Chunk) -> Array:
        return _call(_gramian.binomial_predict, chunk, self.binomials, output)

    def score(self, chunk: Chunk) -> tuple[float, float]:
        return _call(_gramian.binomial_score, chunk, chunk.weight, self.binomials)

    def impute(self, return_std: bool, chunk: Chunk) -> Array:
        """Return the filled rows (n, d), or those and the conditional deviations as (n, 2, d)."""
        rows, trials, probs = chunk.rows, cell_trials(chunk), self.probs
        posterior = self.predict("probability", chunk).astype(np.float64)
        rate, variances = _gramian.matmul(posterior, probs), None
        if return_std:
            within = _gramian.matmul(posterior, probs * (1 - probs))
            between = np.maximum(_gramian.matmul(posterior, probs**2) - rate**2, 0)
            variances = trials * within + trials**2 * between
        return with_deviations(rows, trials * rate, variances)


@stored("counts", weight=exact("k"), successes=exact("k d"), failures=exact("k d"))
class Counts(NamedTuple):
    """The expected rows (k,), successes (k, d) and failures (k, d) of each component."""

    weight: Floats
    successes: Floats
    failures: Floats

    def rates(self, otherwise: Floats | float) -> Floats:
        return ratio(self.successes, self.successes + self.failures, otherwise)


@stored("binomial_family", fixed=sequence(TEXT), hard=FLAG)
@dataclass(frozen=True)
class BinomialFamily(DiscreteFamily[BinomialParameters]):
    """Within a component, each column counts successes with a probability of its own."""

    @property
    def chart(self) -> "_ArcsineChart":
        return _ArcsineChart()

    def gather(self, parameters: BinomialParameters, chunk: Chunk) -> tuple[Counts, float]:
        options = {"hard": self.hard, "labels": chunk.extras.get("labels")}
        counts, log_likelihood = _call(
            _gramian.binomial_pass, chunk, chunk.weight, parameters.binomials, **options
        )
        return Counts(*counts), log_likelihood

    def estimate(self, statistics: Counts, previous: BinomialParameters) -> BinomialParameters:
        probs = previous.probs if "probs" in self.fixed else statistics.rates(previous.probs)
        return BinomialParameters(self._weights(statistics.weight, previous), probs)

    def features(self, sample: Chunk) -> Floats:
        trials = cell_trials(sample)
        return np.asarray(sample.rows / np.where(trials > 0, trials, np.nan))

    def from_groups(self, sample: Chunk, count: int) -> BinomialParameters:
        return self.from_statistics(self.gather(fair_coins(count, sample.rows.shape[1]), sample)[0])

    def from_statistics(self, statistics: Counts) -> BinomialParameters:
        pooled = Counts._make(part.sum(axis=0) for part in statistics).rates(0.5)
        probs = statistics.rates(pooled) * (1 - _SHRINKAGE) + pooled * _SHRINKAGE
        weights = statistics.weight / statistics.weight.sum()
        return BinomialParameters(weights, np.clip(probs, EDGE, 1 - EDGE))

    def off_boundary(self, parameters: BinomialParameters) -> BinomialParameters:
        if "probs" in self.fixed:
            return parameters
        probs = parameters.probs
        return parameters._replace(
            probs=np.where(probs > 0, np.where(probs < 1, probs, 1 - EDGE), EDGE)
        )


@record_migration("binomial_family", version=1)
def _drop_unused_fields(old: Plain) -> Plain:
    return {name: value for name, value in old.items() if name not in ("column_names", "ascends")}


class _ArcsineChart:
    """The roots of the weights, and angles whose squared sines are the probabilities.

    In these the Fisher information is the same everywhere, even at 0 and 1.
    """

    def coordinates(self, parameters: BinomialParameters) -> Floats:
        weights, probs = parameters
        return np.concatenate([np.sqrt(weights), np.arcsin(np.sqrt(probs))], axis=None)

    def scales(self, parameters: BinomialParameters) -> Floats:
        k, d = parameters.probs.shape
        return np.concatenate([np.ones(k), np.sqrt(parameters.weights).repeat(d)])

    def at(self, coordinates: Floats, like: BinomialParameters) -> BinomialParameters:
        k, d = like.probs.shape
        squares, probs = coordinates[:k] ** 2, np.sin(coordinates[k:]).reshape(k, d) ** 2
        return BinomialParameters(squares / squares.sum(), probs)


def _call(function: Callable[..., Result], chunk: Chunk, *arguments: Any, **options: Any) -> Result:
    trials = cell_trials(chunk)
    try:
        return function(chunk.rows, trials, *arguments, **options)
    except _gramian.CellError as error:
        fault = _describe(error.value, float(trials[error.row, error.column]))
        raise BadCellError(fault, error.row, error.column) from None


def fair_coins(k: int, d: int) -> BinomialParameters:
    return BinomialParameters(np.full(k, 1 / k), np.full((k, d), 0.5))


def cell_trials(chunk: Chunk) -> Floats:
    return np.broadcast_to(chunk.extras.get("trials", 1.0), chunk.rows.shape)


def _describe(count: float, trials: float) -> str:
    if not (trials >= 0 and trials.is_integer()):
        return f"trials is {trials:g} at {{place}}, but must be a whole number of at least 0."
    return describe_count(count, "Give counts, not shares.") or (
        f"X has {count:g} at {{place}}, which is more than its {trials:g} trial(s). "
        "Set n_trials, or pass trials=."
    )
