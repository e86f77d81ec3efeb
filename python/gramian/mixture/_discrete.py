"""What the mixtures of counts and categories share."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self

import numpy as np

from gramian import _gramian
from gramian._base.types import Array, Floats
from gramian._em.family import Family, Parameters
from gramian._em.kmeans import Points
from gramian._em.starts import Starter, starting_weights
from gramian._sources import Chunk
from gramian.mixture._axes import leading_axes
from gramian.mixture._likelihood import LikelihoodMixture

# EM never leaves a probability or a rate of 0, and is slow to leave one near it. So an estimate
# from part of the rows is moved this far off the edge.
EDGE = 1e-6
# With more features than this for each component, starts are also sought along the leading axes.
_WIDE = 8


@dataclass(frozen=True)
class DiscreteFamily(Family[Parameters]):
    """Components with independent columns, whose parameters are weights and then a table."""

    fixed: tuple[str, ...] = ()
    hard: bool = False
    rows_per_weight: float = field(default=1.0, kw_only=True)

    is_discrete = True

    def with_rows_per_weight(self, ratio: float) -> Self:
        return replace(self, rows_per_weight=ratio)

    def reduced_features(self, sample: Chunk, count: int) -> Floats:
        features = self.features(sample)
        if features.shape[1] <= _WIDE * count:
            return features
        points = Points.of(features, sample, raw=True).filled
        axes = leading_axes(Chunk(points, None, sample.weight), count)
        return np.asarray(_gramian.matmul(points, axes.T))

    def _weights(self, weight: Floats, previous: Parameters) -> Floats:
        return previous.weights if "weights" in self.fixed else weight / weight.sum()

    def _starting_rates(self, events: Floats, trials: Floats) -> Floats:
        """Estimate rates (k, m), but as no less than half an event, or half the pooled rate."""
        pooled = ratio(events.sum(axis=0), trials.sum(axis=0), 0.0)
        with np.errstate(over="ignore"):
            least = np.minimum(ratio(1 / self.rows_per_weight, trials, np.inf), pooled) / 2
        return np.maximum(ratio(events, trials, pooled), least)


@dataclass(frozen=True)
class RootChart(Generic[Parameters]):
    """The roots of the weights and of the table, whose information is the same even at zero."""

    # Makes parameters, like some others, of weights and a table that may need normalising.
    make: Callable[[Floats, Floats, Parameters], Parameters]
    # For each column of the table, how much of it a row is exposed to.
    exposure: Floats | float = 1.0

    def coordinates(self, parameters: Any) -> Floats:
        return np.asarray(np.sqrt(np.concatenate(parameters[:2], axis=None)))

    def scales(self, parameters: Any) -> Floats:
        weights, table = parameters[:2]
        information = weights[:, None] * np.broadcast_to(self.exposure, table.shape[1])
        return np.append(np.ones(len(weights)), np.sqrt(information))

    def at(self, coordinates: Floats, like: Parameters) -> Parameters:
        k, squares = len(like.weights), np.square(coordinates)
        return self.make(squares[:k] / squares[:k].sum(), squares[k:].reshape(k, -1), like)


class DiscreteMixture(LikelihoodMixture[Parameters]):
    """A mixture of a discrete family."""

    _FAMILY_OPTIONS = ("assignment",)

    def _starter(
        self,
        family: Family[Parameters],
        make: Callable[[Floats, Floats], Parameters],
        table: Floats | None,
        centres: Floats | None,
    ) -> Starter[Parameters]:
        """Start from any given weights, and any given table, which is at these features."""
        weights = self._starting_weights()

        def complete(start: Any, _chosen: Floats | None) -> Parameters:
            shares = starting_weights(weights, start.weights, placed=table is not None)
            return make(shares, start[1] if table is None else table)

        whole = None if weights is None or table is None else make(weights, table)
        return Starter(family, self.n_components, complete, whole, centres)

    def _draw_components(
        self, weights: Floats, n: int, d: int, *, shuffled: bool = False
    ) -> tuple[Array, np.random.Generator]:
        counts, rng = self._draw_counts(weights, n, d)
        components = np.repeat(np.arange(len(counts)), counts)
        return rng.permutation(components) if shuffled else components, rng


def ratio(top: Any, bottom: Floats, otherwise: Floats | float) -> Floats:
    """Divide where ``bottom`` is positive."""
    quotients = np.full(bottom.shape, otherwise)
    np.divide(top, bottom, out=quotients, where=bottom > 0)
    return quotients


def with_deviations(rows: Array, means: Floats, variances: Floats | None) -> Array:
    """Return the filled rows (n, d), or those and the missing cells' deviations as (n, 2, d)."""
    result = np.where(missing := np.isnan(rows), means, rows)
    if variances is not None:
        result = np.stack([result, np.sqrt(np.where(missing, variances, 0))], axis=1)
    return result.astype(rows.dtype, copy=False)


def describe_count(count: float, remedy: str) -> str | None:
    """Say why a cell, at a place that is still to be named, is not a count."""
    if count < 0:
        return f"Negative values in data: X has {count:g} at {{place}}, but must hold counts."
    if np.isinf(count):
        return "X contains infinity at {place}, but must hold counts."
    if not count.is_integer():
        return f"X has {count} at {{place}}, which is not a whole number. {remedy}"
    return None
