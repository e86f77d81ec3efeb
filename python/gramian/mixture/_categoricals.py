"""Latent classes, whose columns are independent categoricals, for the EM loop."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gramian import _gramian
from gramian._base.memory import row_blocks
from gramian._base.storage.records import stored
from gramian._base.storage.rules import FLAG, TEXT, array, exact, sequence
from gramian._base.types import Array, Floats, Output
from gramian._sources import Chunk
from gramian._stats.groups import log_shares
from gramian.mixture._discrete import EDGE, DiscreteFamily, RootChart, ratio

# k-means sees a column as at most so many indicators, which its further levels share.
_MOST_INDICATORS = 16


@stored("categorical_parameters", weights=exact("k"), probs=exact("k m"), sizes=array("d", "i"))
class CategoricalParameters(NamedTuple):
    """Weights (k,), probabilities (k, m) of one column's levels after another's, and sizes (d,)."""

    weights: Floats
    probs: Floats
    sizes: Array

    @classmethod
    def of(cls, weights: Floats, amounts: Floats, sizes: Array) -> "CategoricalParameters":
        """Make each column's amounts sum to one. If they are all zero, they become equal."""
        equal = (1 / sizes).repeat(sizes)
        return cls(weights, ratio(amounts, column_totals(amounts, sizes), equal), sizes)

    @property
    def categoricals(self) -> tuple[Floats, Floats, list[int]]:
        return log_shares(self.weights), self.probs, self.sizes.tolist()

    @property
    def by_column(self) -> list[Floats]:
        return np.split(self.probs, self.sizes.cumsum()[:-1], axis=1)

    def predict(self, output: Output, chunk: Chunk) -> Array:
        return _gramian.categorical_predict(chunk.rows, self.categoricals, output)

    def score(self, chunk: Chunk) -> tuple[float, float]:
        return _gramian.categorical_score(chunk.rows, chunk.weight, self.categoricals)

    def impute(self, chunk: Chunk) -> Array:
        """Return the codes, with the likeliest level given the rest of its row for each NaN."""
        posterior, codes = self.predict("probability", chunk), np.array(chunk.rows)
        for column, probs in zip(codes.T, self.by_column, strict=True):
            holes = np.flatnonzero(np.isnan(column))
            for block in row_blocks(0, len(holes), probs.shape[1]):
                column[holes[block]] = _gramian.matmul(posterior[holes[block]], probs).argmax(1)
        return codes.astype(np.int32)


@stored("level_counts", weight=exact("k"), counts=exact("k m"))
class LevelCounts(NamedTuple):
    """The expected rows of each component (k,), and those of them at each level (k, m)."""

    weight: Floats
    counts: Floats


@stored("categorical_family", fixed=sequence(TEXT), hard=FLAG, sizes=array("d", "i"))
@dataclass(frozen=True, eq=False, kw_only=True)
class CategoricalFamily(DiscreteFamily[CategoricalParameters]):
    """Within a component, each column takes its levels with probabilities of its own.

    A cell is the number of its level.
    """

    sizes: Array

    @property
    def chart(self) -> RootChart[CategoricalParameters]:
        return RootChart(lambda weights, amounts, like: like.of(weights, amounts, self.sizes))

    def gather(self, parameters: CategoricalParameters, chunk: Chunk) -> tuple[LevelCounts, float]:
        labels = chunk.extras.get("labels")
        counts, log_likelihood = _gramian.categorical_pass(
            chunk.rows, chunk.weight, parameters.categoricals, hard=self.hard, labels=labels
        )
        return LevelCounts(*counts), log_likelihood

    def estimate(
        self, statistics: LevelCounts, previous: CategoricalParameters
    ) -> CategoricalParameters:
        (weight, counts), probs = statistics, previous.probs
        if "probs" not in self.fixed:
            probs = ratio(counts, column_totals(counts, self.sizes), probs)
        return CategoricalParameters(self._weights(weight, previous), probs, self.sizes)

    def features(self, sample: Chunk) -> Floats:
        codes, widths = np.asarray(sample.rows), np.minimum(self.sizes, _MOST_INDICATORS)
        indicators = np.zeros((len(codes), widths.sum()))
        places = _starts(widths) + np.nan_to_num(codes).astype(np.intp) % _MOST_INDICATORS
        np.put_along_axis(indicators, places, 1.0, axis=1)
        indicators[np.isnan(codes).repeat(widths, axis=1)] = np.nan
        return indicators

    def centres(self, probs: Floats) -> Floats:
        """Return the mean features of components with these probabilities."""
        widths = np.minimum(self.sizes, _MOST_INDICATORS)
        levels = np.arange(probs.shape[1]) - _starts(self.sizes).repeat(self.sizes)
        places = _starts(widths).repeat(self.sizes) + levels % _MOST_INDICATORS
        return np.array([np.bincount(places, own) for own in probs])

    def from_groups(self, sample: Chunk, count: int) -> CategoricalParameters:
        weights, nothing = np.full(count, 1 / count), np.zeros((count, self.sizes.sum()))
        start = CategoricalParameters.of(weights, nothing, self.sizes)
        return self.from_statistics(self.gather(start, sample)[0])

    def from_statistics(self, statistics: LevelCounts) -> CategoricalParameters:
        weight, counts = statistics
        probs = self._starting_rates(counts, column_totals(counts, self.sizes))
        return CategoricalParameters.of(weight / weight.sum(), probs.clip(EDGE), self.sizes)

    def off_boundary(self, parameters: CategoricalParameters) -> CategoricalParameters:
        if "probs" in self.fixed or parameters.probs.min() >= EDGE:
            return parameters
        return parameters.of(parameters.weights, parameters.probs.clip(EDGE), self.sizes)


def column_totals(table: Floats, sizes: Array) -> Floats:
    """Return, in the place of each level, the sum over the levels of its column."""
    return np.add.reduceat(table, _starts(sizes), axis=1).repeat(sizes, axis=1)


def widened(table: Floats, places: Sequence[Array], sizes: Array) -> Floats:
    """Move each column's levels to their places among more, whose entries are zero."""
    wider = np.zeros((len(table), sizes.sum()))
    wider[:, np.concatenate(list(map(np.add, _starts(sizes), places)))] = table
    return wider


def _starts(sizes: Array) -> Array:
    return np.asarray(sizes.cumsum() - sizes)
