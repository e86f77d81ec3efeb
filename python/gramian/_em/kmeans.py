"""k-means on a sample, with its columns measured in one of three ways."""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gramian import _gramian
from gramian._base.types import Array, Codes, Floats
from gramian._sources import Chunk, Source

_NEGLIGIBLE = 1e-100
# A centre farther than this would overflow, and gets no more rows for it.
_FARTHEST = 1e100
# Whitening would otherwise blow up the rounding in collinear columns.
_LEAST_CORRELATION = 1e-6
# With fewer rows a column, whitening leaves all rows about equally far apart.
_ROWS_TO_WHITEN = 3
# Two metrics that stretch no direction by more than this, beside another, divide rows alike.
_LIKE_VARIANCES = 2.0
# Twice a Gaussian's.
_ORDINARY_KURTOSIS = 6.0


def column_scales(variances: Floats, *, raw: bool = False) -> Floats:
    """Return factors that standardise the columns or, if ``raw``, keep their proportions."""
    if raw:
        # A column that is negligible beside the widest must not become too small to square.
        widest = variances.max()
        own = np.minimum(variances, _NEGLIGIBLE * widest) / _NEGLIGIBLE
        variances = np.where((variances == 0) | (variances > _NEGLIGIBLE * widest), widest, own)
    return 1 / np.sqrt(np.where(variances > 0, variances, 1))


class Points(NamedTuple):
    """A sample as centred, weighted points whose plain distances count. Some may be labelled."""

    points: Floats
    # The same with the mean, zero, in place of NaN.
    filled: Floats
    weight: Floats | None
    labels: Codes | None
    centre: Floats
    variances: Floats
    scales: Floats
    is_whitened: bool = False

    @classmethod
    def of(cls, features: Floats, sample: Chunk, *, raw: bool = False) -> "Points":
        """Standardise the features of a sample's rows or, if ``raw``, only centre them."""
        weight = None if sample.weight is None else sample.weight / sample.weight.max()
        observed, centre, squares = _gramian.observed_moments(features, weight)
        variances = squares / np.where(observed > 0, observed, 1)
        scales = column_scales(variances, raw=raw)
        points = (features - centre) * scales
        filled = (
            np.where(is_missing, 0, points) if (is_missing := np.isnan(points)).any() else points
        )
        return cls(points, filled, weight, sample.extras.get("labels"), centre, variances, scales)

    def standardised(self) -> "Points":
        factors = column_scales(self.variances) / self.scales
        return self._mapped(lambda points: points * factors)

    def in_other_metrics(self, *, whitened: bool) -> Iterator["Points"]:
        """Yield raw points without their units, and then whitened, where that makes a difference.

        A column's unit is its deviation, unless it is seldom far from its mean, as a rare pixel is.
        Then it follows how far it goes, ``sqrt(E[x⁴] / E[x²])``, or a few rows would decide all.
        """
        is_varying, standard = self.variances > 0, self.standardised()
        if is_varying.sum() < 2:
            return
        squares = np.square(standard.filled)
        kurtoses = _gramian.observed_moments(np.square(squares, out=squares), self.weight)[1]
        excess = np.maximum(kurtoses / _ORDINARY_KURTOSIS, 1)
        units = (self.variances * excess)[is_varying]
        if units.max() > _LIKE_VARIANCES * units.min():
            factors = excess**-0.5
            yield standard._mapped(lambda points: points * factors)
        if whitened and len(self.filled) >= _ROWS_TO_WHITEN * len(self.variances):
            statistics = _gramian.group_moments(standard.filled, self.weight, None, 1, "full")
            correlations = _gramian.gaussian_estimate("full", statistics, ridge=_LEAST_CORRELATION)[
                2
            ]
            factor = _gramian.gaussian_factor("full", correlations)[1][0]
            if factor.diagonal()[is_varying].max() ** 2 > _LIKE_VARIANCES**0.5:
                white = np.asarray(_gramian.matmul(standard.filled, factor), np.float64)
                yield self._replace(points=white, filled=white, is_whitened=True)

    def _mapped(self, function: Callable[[Floats], Floats]) -> "Points":
        points = function(self.points)
        filled = points if self.filled is self.points else function(self.filled)
        return self._replace(points=points, filled=filled)

    def measure(self, centres: Floats) -> Floats:
        """Turn features into points, as ``of`` did."""
        with np.errstate(over="ignore"):
            return ((centres - self.centre) * self.scales).clip(-_FARTHEST, _FARTHEST)

    def restore(self, centres: Floats) -> Floats:
        """Undo ``measure``."""
        return centres / self.scales + self.centre

    def spread_picks(self, count: int, rng: np.random.Generator) -> Array:
        """Pick ``count`` points by k-means++. Too few points are repeated."""
        distinct = min(count, len(self.filled))
        picks = _gramian.kmeans_plus_plus(self.filled, self.weight, distinct, draw_seed(rng))
        return picks if distinct == count else np.resize(picks, count)

    def random_picks(self, count: int, rng: np.random.Generator) -> Array:
        # Equal points would leave a group empty.
        rows, codes = _gramian.factorize(np.ascontiguousarray(self.filled).view(np.uint8))
        keys = rng.exponential(size=len(rows)) / np.bincount(codes, self.weight)
        return np.resize(rows[np.argsort(keys)], count)

    def centres_at(self, picks: Array) -> Floats:
        """Take points as centres. A labelled group's mean ousts the one that is nearest to it."""
        centres = self.filled[picks]
        if self.labels is None:
            return centres
        weight, means, _, _ = _gramian.group_moments(
            self.filled, self.weight, self.labels, len(picks), "diag"
        )
        for mean in means[weight > 0]:
            centres = np.delete(centres, np.square(centres - mean).sum(axis=1).argmin(), axis=0)
        means[weight == 0] = centres
        return means

    def lloyd(self, centres: Floats, repair_seed: int | None = None) -> Floats:
        """Move the centres to the means of their points until that gains little."""
        return _gramian.kmeans(self.points, self.weight, self.labels, centres, repair_seed)[0]

    def nearest(self, centres: Floats) -> tuple[Codes, float]:
        """Return each point's label or else its nearest centre, and the inertia."""
        sums, codes = _gramian.nearest_centres(self.points, self.weight, centres, None, self.labels)
        return codes, sums[2]

    def regroup(self, codes: Codes, count: int, rng: np.random.Generator) -> Codes | None:
        """Merge groups that look like one Gaussian and split others, if there is such a move."""
        return _gramian.regroup(self.points, self.weight, self.labels, codes, count, draw_seed(rng))

    def keep_labels(self, codes: Array) -> Codes:
        if self.labels is not None:
            codes = np.where(self.labels >= 0, self.labels, codes)
        return codes.astype(np.int32)


def lloyd_step(
    source: Source, features: Callable[[Chunk], Floats], centres: Floats, scales: Floats
) -> Floats:
    """Move centres, among the features, to the means of all their rows, in one pass."""
    weight, offsets = source.reduce(partial(_nearest_sums, features, centres, scales), operator.add)
    return np.asarray(centres + offsets / np.where(weight > 0, weight, 1))


def _nearest_sums(features: Any, centres: Floats, scales: Floats, chunk: Chunk) -> Floats:
    labels = chunk.extras.get("labels")
    sums = _gramian.nearest_centres(features(chunk), chunk.weight, centres, scales, labels)[0]
    return np.array(sums[:2])


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))
