"""A Gaussian mixture for each class: the floors that classes share, and Bayes' rule."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from gramian import _gramian
from gramian._base.memory import row_blocks
from gramian._base.rounding import judge_columns
from gramian._base.types import Array, Floats, Output
from gramian._gaussian.covariances import CovarianceModel
from gramian._gaussian.floors import automatic_floors
from gramian._gaussian.parameters import GaussianParameters
from gramian._sources import Chunk, Source
from gramian._sources.subsets import class_sources, pick_rows, rows_by_class
from gramian._stats.survey import Survey
from gramian.mixture._member import Floors

# A variance from fewer values than this is often tiny by chance.
_FEW_VALUES = 5


class ClassColumns(NamedTuple):
    """Each class's count of rows and weight (k,), and the moments of its observed cells (k, d)."""

    n_rows: Array
    weight: Floats
    observed: Floats
    mean: Floats
    squares: Floats

    @classmethod
    def of(cls, labelled: Source, n_classes: int) -> "ClassColumns":
        return labelled.reduce(partial(_class_columns, n_classes), _merge_columns)

    @property
    def n_samples(self) -> Floats:
        return np.maximum(self.n_rows, self.weight)

    def sources(self, labelled: Source, whole: Survey) -> Iterator[Source]:
        """Yield each class's rows, with the overall mean in any column that it never has."""
        sources = class_sources(labelled, self.n_rows, self.n_samples)
        for source, unseen in zip(sources, self.observed == 0, strict=True):
            yield source.derive(partial(_fill, unseen, whole.mean)) if unseen.any() else source

    def floors(self, whole: Survey, model: CovarianceModel) -> Iterator[Floors]:
        """Yield each class's floors, which come from all the rows so that its density compares.

        Where a class's n values are few, or all equal, they say nothing of its spread, nor of the
        column's units. Its variance is then at least what one more row, at the pooled variance
        within classes, would give: pooled / (n + 1).
        """
        least, grid = automatic_floors(whole, model)
        dtype, counts = whole.source.dtype, self.observed * (self.n_samples / self.weight)[:, None]
        variances = self.squares / np.where(self.observed > 0, self.observed, 1)
        for mean, row in zip(self.mean, variances, strict=True):
            row[judge_columns(mean, row, dtype)[0]] = 0
        spare = (counts - 1).clip(0).sum(axis=0)
        pooled = (counts * variances).sum(axis=0) / np.maximum(spare, 1)
        pooled = np.where(pooled > 0, pooled, whole.variances / counts.sum(axis=0))
        for count, own in zip(counts, variances, strict=True):
            borrowed = np.where((own == 0) | (count < _FEW_VALUES), pooled / (count + 1), 0)
            borrowed = np.where(count > 0, borrowed, whole.variances)
            rounding = model.common_floor(borrowed)
            if grid is not None:
                rounding = np.maximum(rounding, grid)
            yield Floors(least, rounding if rounding.any() else None, whole.variances)


def _class_columns(n_classes: int, chunk: Chunk) -> ClassColumns:
    n_rows, weight = np.zeros(n_classes, np.int64), np.zeros(n_classes)
    moments = np.zeros((3, n_classes, chunk.rows.shape[1]))
    for j, positions in enumerate(rows_by_class(n_classes, chunk)):
        if len(positions):
            rows, _, weights, *_ = pick_rows(chunk, positions)
            n_rows[j], weight[j] = len(rows), len(rows) if weights is None else weights.sum()
            moments[:, j] = _gramian.observed_moments(rows, weights)
    return ClassColumns(n_rows, weight, *moments)


def _merge_columns(first: ClassColumns, second: ClassColumns) -> ClassColumns:
    ours, theirs = (
        (each.observed.ravel(), each.mean.ravel(), each.squares.ravel()) for each in (first, second)
    )
    moments = np.reshape(_gramian.merge_observed(ours, theirs), (3, *first.mean.shape))
    return ClassColumns(first.n_rows + second.n_rows, first.weight + second.weight, *moments)


def _fill(columns: Array, values: Floats, chunk: Chunk) -> Chunk:
    return chunk._replace(rows=np.where(columns, values.astype(chunk.rows.dtype), chunk.rows))


class ClassMixtures(NamedTuple):
    """The log priors and the mixtures. ``muted`` lists the columns that never varied."""

    log_priors: Floats
    mixtures: list[GaussianParameters]
    muted: Array

    @property
    def means(self) -> Floats:
        return np.array([mixture.weights @ mixture.means for mixture in self.mixtures])

    def predict(self, output: Output, rows: Array) -> Array:
        k, (n, d) = len(self.mixtures), rows.shape
        origin, identity = np.zeros(k), np.eye(k)
        parts = []
        for block in list(row_blocks(0, n, max(d, k))) or [slice(0, 0)]:
            try:
                scores = self._log_densities(rows[block])
            except _gramian.CellError as error:
                error.row += block.start
                raise
            part = _gramian.affine_predict(scores, origin, identity, self.log_priors, output)
            parts.append(part if output == "label" else part.astype(rows.dtype, copy=False))
        return np.concatenate(parts)

    def _log_densities(self, rows: Array) -> Floats:
        # In float32, large log densities would lose their differences.
        cells = np.array(rows, np.float64)
        if len(self.muted):
            found = cells[:, self.muted]
            cells[:, self.muted] = np.where(
                np.isinf(found), found, self.mixtures[0].means[0, self.muted]
            )
        return np.array([each.predict("log_total", Chunk(cells)) for each in self.mixtures]).T
