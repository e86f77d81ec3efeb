"""The pass of least squares: an exact summary of the columns, with the targets after them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gramian._base.memory import check_cells_fit
from gramian._base.storage.records import record, record_migration, stored
from gramian._base.storage.rules import COUNT, FLAG, NUMBER, either, same, where
from gramian._base.types import Floats, Statistics
from gramian._gramian import CellError
from gramian._sources import Chunk, Source
from gramian._sources.libraries import is_sparse
from gramian._stats.doubled import Doubled, chunk_doubled
from gramian._stats.groups import chunk_moments
from gramian._stats.sparse import sparse_if_tall
from gramian._stats.summary import (
    MOMENTS_OR_ROWS,
    NARROW,
    WideRows,
    as_moments,
    check_summary_fits,
    merge_summaries,
)
from gramian.linear_model._many_targets import ManyTargets, gather_many, merge_many
from gramian.linear_model._weighting import UNWEIGHTED, RowCount

REMEDY = 'Use fewer columns, or solver="gd", which keeps no matrix.'
RegressionData: TypeAlias = Doubled | WideRows | ManyTargets


@stored(
    "regression_summary",
    n_targets=same("t", COUNT),
    n_rows=COUNT,
    is_flat=FLAG,
    heaviest=NUMBER,
    weighting=COUNT,
    data=either(where(MOMENTS_OR_ROWS, d="d+t"), record(ManyTargets)),
)
class RegressionSummary(NamedTuple):
    """Moments, or the rows while those are smaller, and the shape that ``y`` came in."""

    data: RegressionData
    # Those of positive weight.
    n_rows: int
    n_targets: int
    is_flat: bool
    # The largest weight of a row, or 0 if that is not known.
    heaviest: float = 0.0
    weighting: int = UNWEIGHTED

    @property
    def row_count(self) -> RowCount:
        return RowCount(self.n_rows, self.weighting)

    def epsilon(self, dtype: np.dtype[Any]) -> float:
        """Return the rounding of the rows, as a share of a column's weighted length.

        The fit goes through a row that outweighs all the rest, so its rounding scatters nothing.
        """
        others = max(1 - self.heaviest / float(self.data.weight.sum()), 0.0)
        return max(float(np.finfo(dtype).eps) * others**0.5, float(np.finfo(np.float64).eps))

    def compact(self, n_columns: int) -> RegressionData:
        """Return the data, as rows only if they are fewer than the columns without the targets."""
        if isinstance(self.data, WideRows) and len(self.data.rows) < n_columns:
            return self.data
        if isinstance(self.data, ManyTargets) or self.n_targets > NARROW:
            return _as_many(self.data, self.n_targets)
        return as_moments(self.data)


record_migration("regression_summary", version=1)(
    lambda plain: plain | {"heaviest": 0.0, "weighting": UNWEIGHTED}
)


def real_targets(chunk: Chunk) -> Floats:
    """Return the targets as (n, t)."""
    return np.require(chunk.target, np.float64, ["C", "A"]).reshape(len(chunk.rows), -1)


def doubled_moments(chunk: Chunk) -> Doubled:
    return chunk_doubled(chunk, real_targets)


def gather(
    source: Source,
    *,
    is_only_pass: bool = True,
    moments: Callable[[Chunk], Doubled] = doubled_moments,
) -> RegressionSummary:
    if source.n_columns > NARROW and source.repeatable:
        check_summary_fits(source.count_rows(), source.n_columns, REMEDY)
    rows = sparse_if_tall(source)
    rows = rows.expect_one_pass() if is_only_pass else rows
    return rows.in_long_chunks().reduce(partial(_summarise_chunk, moments), merge)


def merge(first: RegressionSummary, second: RegressionSummary) -> RegressionSummary:
    if first.n_targets != second.n_targets:
        raise ValueError(
            f"y has {second.n_targets} column(s), but had {first.n_targets} in the earlier rows. "
            "Give the same targets throughout."
        )
    data = _merge_data(first.data, second.data, first.n_targets)
    heaviest = max(first.heaviest, second.heaviest)
    n_rows, weighting = first.row_count.plus(second.row_count)
    return first._replace(data=data, n_rows=n_rows, heaviest=heaviest, weighting=weighting)


def _merge_data(first: RegressionData, second: RegressionData, t: int) -> RegressionData:
    if not (isinstance(first, ManyTargets) or isinstance(second, ManyTargets)):
        rows = [part.rows for part in (first, second) if isinstance(part, WideRows)]
        if t <= NARROW or (len(rows) == 2 and sum(map(len, rows)) < rows[0].shape[1] - t):
            return merge_summaries(first, second, REMEDY)
    return merge_many(_as_many(first, t), _as_many(second, t))


def _as_many(data: RegressionData, t: int) -> ManyTargets:
    if isinstance(data, WideRows):
        return _gather_many(Chunk(data.rows[:, :-t], data.rows[:, -t:], data.weight))
    if isinstance(data, Doubled):  # As earlier releases stored any number of targets.
        return ManyTargets.join([data], data.mean.shape[1] - t)
    return data


def _gather_many(chunk: Chunk) -> ManyTargets:
    d, targets = chunk.rows.shape[1], real_targets(chunk)
    t = targets.shape[1]
    check_cells_fit(d * (d + t), f"The statistics of {d} columns and {t} targets", REMEDY)
    return gather_many(chunk, targets, target_moments(chunk, targets))


def _summarise_chunk(moments: Callable[[Chunk], Doubled], chunk: Chunk) -> RegressionSummary:
    (n, d), targets = chunk.rows.shape, real_targets(chunk)
    t = targets.shape[1]
    data: RegressionData
    if d <= max(n, NARROW) or is_sparse(chunk.rows):
        data = _gather_many(chunk) if t > NARROW else moments(chunk)
    else:
        rows = np.hstack([chunk.rows, targets])
        weight = np.ones(n) if chunk.weight is None else chunk.weight
        kept = slice(None) if weight.all() else weight > 0
        data = WideRows(rows[kept], weight[kept].copy(), column_moments(chunk))
    heaviest = 0.0 if chunk.weight is None else float(chunk.weight.max(initial=0))
    n_rows, weighting = RowCount.of(chunk)
    return RegressionSummary(data, n_rows, t, chunk.target.ndim == 1, heaviest, weighting)


def column_moments(chunk: Chunk) -> Statistics:
    """Return the means and centred sums of squares of the columns, and then of the targets."""
    columns, targets = chunk_moments("diag", chunk), target_moments(chunk, real_targets(chunk))
    return Statistics(columns.weight, *map(np.hstack, zip(columns[1:], targets[1:], strict=True)))


def target_moments(chunk: Chunk, targets: Floats) -> Statistics:
    try:
        return chunk_moments("diag", chunk._replace(rows=targets))
    except CellError as error:
        error.column += chunk.rows.shape[1]  # So that the error names y.
        raise
