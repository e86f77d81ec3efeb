"""Robust and clustered covariances, ``H⁻¹ M H⁻¹``, from one more pass over the rows.

``H`` is the loss's Hessian, and the meat ``M`` sums the outer products of the gradient's terms, by
row or by cluster. With a whitener ``W``, for which ``WᵀW = H⁻¹``, and the Jacobian ``J`` of the
published coefficients, the covariance is ``R (W M Wᵀ) Rᵀ`` for ``R = J Wᵀ``. The middle factor is
well conditioned whatever the columns are.

References: MacKinnon and White (1985); Cameron, Gelbach and Miller (2011).
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from gramian import _gramian
from gramian._base.checks import name_columns, warn
from gramian._base.memory import check_cells_fit, row_blocks
from gramian._base.types import Array, Codes, Floats
from gramian._optimize.objective import Loss
from gramian._sources import Chunk, Source
from gramian._sources.libraries import is_sparse
from gramian._sources.sparse import as_core
from gramian._stats.doubled import chunk_doubled
from gramian.linear_model._clusters import ClusterSums, chunk_clusters, merge_clusters
from gramian.linear_model._direct import SPAN_SLACK
from gramian.linear_model._inference import Inference, mark_unknown

# Tests over-reject with fewer clusters than 20 to 50 (Cameron and Miller, 2015).
_FEW_CLUSTERS = 30
# Up to this variance inflation, a meat that is whitened after the pass keeps twelve digits.
MOST_INFLATION = 1e4
# How near to 1 a leverage counts as 1: its rounding grows with the inflation, within these bounds.
_LEAST_SLACK, _MOST_SLACK = 1e-10, 1e-6
_LEVERAGE_POWERS = {"HC2": 1, "HC3": 2}


class Absorbed(Protocol):
    """Group effects that were taken out of the rows. Chunks have the levels' codes."""

    @property
    def tables(self) -> Sequence[Floats]:
        """For each factor, the effects on the columns."""

    def leverage(self) -> Callable[[Chunk], Floats]:
        """Return what gives the effects' part in each row's leverage, for a unit of weight."""

    def count_parameters(self, nested: Sequence[bool]) -> int:
        """Count the effects, less those of the factors that are nested in the clusters."""


class Estimate(NamedTuple):
    """A fitted model, in the coordinates of a pass: the centred columns, and then a one."""

    # Its rows may be sparse only for HC0 and HC1 of least squares, without effects.
    source: Source
    loss: Loss
    centre: Floats
    coefficients: Floats
    # W (r, p), for the p coefficients of one target or of all the classes.
    whitener: Floats
    # R (q, r), for the q published ones of the same: for each score, slopes and then intercept.
    root: Floats
    # The largest variance inflation factor.
    inflation: float
    # Those that are determined, without any effects and the constant among them.
    n_parameters: int
    # The mean weight of an observation.
    unit: float
    absorbed: Absorbed | None = None


class _Pass(NamedTuple):
    """What travels to the rows."""

    model: tuple[Loss, Floats, Floats]
    tables: Sequence[Floats]
    unit: float

    def arguments(self, chunk: Chunk) -> tuple[Array, Array, Floats | None, Any, Any]:
        weight = chunk.weight if chunk.weight is None else chunk.weight / self.unit
        effects = list(zip(chunk.extras.get("groups", ()), self.tables, strict=True))
        return chunk.rows, chunk.target, weight, self.model, effects


def sandwich(
    estimate: Estimate, inference: Inference, classical: Floats, scales: Floats | float = 1.0
) -> tuple[Inference, Floats]:
    """Return the completed record, and robust errors in place of the finite ``classical`` ones.

    Those are (k, d + 1), with the intercepts' last. ``scales`` (k,) undo a scaling of the targets.
    """
    (k, width), q = classical.shape, len(estimate.root)
    blocks, names = k * width // q, estimate.source.column_names
    remedy = 'Use fewer columns, or cov_type="classical".'
    check_cells_fit(blocks * q * q, f"The covariances of {k * width:,} coefficients", remedy)
    errors, covariance = classical.astype(np.float64), np.zeros((blocks, q, q))
    if np.isfinite(errors).any():
        # Only ratios of precision weights matter, so the pass sees them near 1.
        root_unit = estimate.unit**0.5
        estimate = estimate._replace(
            whitener=np.ascontiguousarray(estimate.whitener * root_unit),
            root=estimate.root * root_unit,
        )
        if inference.cov_type == "cluster":
            meats, counts = _clustered_meats(estimate, inference)
            inference = inference._replace(clusters=counts)
        else:
            meats, is_lost = _robust_meats(estimate, inference)
            _lose(errors, np.tile(is_lost, (blocks, 1)), names, _INTERPOLATED % inference.cov_type)
        for block, meat in enumerate(meats):
            covariance[block] = _gramian.mirrored(_congruence(estimate.root, meat))
    variances = covariance.diagonal(axis1=1, axis2=2).reshape(k, width)
    is_negative = (variances < 0) & (len(inference.clusters) == 2)
    if estimate.absorbed:
        # Residuals sum to zero in every level, so clustering by the factors leaves the intercept
        # only the term that is subtracted. That says nothing of the data.
        errors[is_negative[:, -1] & np.isfinite(errors[:, -1]), -1] = np.nan
    _lose(errors, is_negative, names, _NEGATIVE)
    scales = np.broadcast_to(scales, k)[:, None]
    errors = np.where(np.isfinite(errors), np.sqrt(np.abs(variances)) * scales, errors)
    slopes = np.arange(q).reshape(-1, width)[:, :-1].ravel()
    with np.errstate(over="ignore"):
        covariance = covariance[:, slopes[:, None], slopes] * scales[:blocks, None]
        covariance = np.ascontiguousarray(covariance * scales[:blocks, None])
    # A negative variance stays in the matrix, as the sum of its three terms gives it.
    unknown = np.where((variances < 0) & np.isfinite(classical), 0, errors)[:, :-1]
    return inference._replace(covariance=mark_unknown(covariance, unknown)), errors


_INTERPOLATED = (
    "Some rows have a leverage of 1, as the only row of a category has, and %s is 0 / 0 for them. "
    'So the standard error is NaN for {}. Drop those rows, or use cov_type="HC1".'
)
_NEGATIVE = (
    "The two-way clustered variance is negative, and so the standard error NaN, for {}. That "
    "happens when one way has few clusters, or little correlation: cluster by the other alone."
)


def _lose(errors: Floats, is_lost: Any, names: tuple[str, ...] | None, message: str) -> None:
    """Set some errors to NaN, with a warning that names their columns."""
    is_lost = is_lost.reshape(errors.shape) & np.isfinite(errors)
    if is_lost.any():
        errors[is_lost] = np.nan
        columns = np.flatnonzero(is_lost[:, :-1].any(axis=0))
        places = [name_columns(columns, names)] if len(columns) else []
        warn(message.format(" and ".join(places + ["the intercept"] * int(is_lost[:, -1].any()))))


def _congruence(outer: Floats, inner: Floats) -> Array:
    return _gramian.matmul(_gramian.matmul(outer, inner), outer.T)


def _as_pass(estimate: Estimate) -> _Pass:
    model = estimate.loss, estimate.centre, estimate.coefficients
    return _Pass(model, estimate.absorbed.tables if estimate.absorbed else (), estimate.unit)


def _count(estimate: Estimate, inference: Inference, nested: Sequence[bool]) -> tuple[float, float]:
    """Return the observations, and what the parameters leave of them."""
    rows = inference.rows - inference.singletons
    effects = estimate.absorbed.count_parameters(nested) if estimate.absorbed else 0
    left = rows - estimate.n_parameters - effects
    return rows, left if left > 0 else np.nan


def _robust_meats(estimate: Estimate, inference: Inference) -> tuple[Sequence[Floats], Any]:
    """Return the whitened meats, and which coefficients depend on a row of leverage 1."""
    whitener, root, leverage = estimate.whitener, estimate.root, None
    if power := _LEVERAGE_POWERS.get(inference.cov_type):
        slack = 16 * float(np.finfo(np.float64).eps) * estimate.inflation
        absorbed = estimate.absorbed.leverage() if estimate.absorbed else None
        leverage = power, absorbed, min(max(slack, _LEAST_SLACK), _MOST_SLACK)
    # Whitening the rows triples the pass's cost, unless it leaves far fewer columns.
    is_whitened = estimate.loss != "softmax" and bool(
        leverage or estimate.inflation > MOST_INFLATION or 2 * len(whitener) < whitener.shape[1]
    )
    own = whitener if is_whitened else None
    gather = partial(_chunk_meat, _as_pass(estimate), inference.is_frequency, own, leverage)
    meats, interpolated = estimate.source.reduce(gather, _add_meats)
    if inference.cov_type == "HC1":
        rows, left = _count(estimate, inference, ())
        meats *= rows / left
    is_lost = np.zeros(len(root), bool)
    if len(interpolated):
        influences = np.square(_gramian.matmul(root, interpolated.T)).sum(axis=1)
        is_lost = influences > SPAN_SLACK * np.square(root).sum(axis=1)
    return list(meats) if is_whitened else [_congruence(whitener, m) for m in meats], is_lost


def _chunk_meat(
    work: _Pass, is_frequency: bool, whitener: Floats | None, leverage: Any, chunk: Chunk
) -> tuple[Floats, Floats]:
    if is_sparse(chunk.rows):
        meats = _sparse_meats(work, is_frequency, chunk)
        if whitener is not None:
            meats = np.array([_congruence(whitener, meat) for meat in meats])
        return meats, np.empty((0, meats.shape[1]))
    if leverage is not None and leverage[1] is not None:
        leverage = leverage[0], leverage[1](chunk) * work.unit, leverage[2]
    return _gramian.robust_meat(*work.arguments(chunk), is_frequency, whitener, leverage)


def _sparse_meats(work: _Pass, is_frequency: bool, chunk: Chunk) -> Floats:
    """Return those of least squares, which are moments with the squared residuals for weights."""
    rows, targets, weight, (_, centre, coefficients), _ = work.arguments(chunk)
    slopes, d = np.ascontiguousarray(coefficients[:, :-1]), len(centre)
    residuals = _gramian.sparse_project(as_core(rows), weight, centre, slopes, False)
    residuals += coefficients[:, -1] - targets
    if weight is not None:
        residuals[weight == 0] = 0
        residuals *= (np.sqrt(weight) if is_frequency else weight)[:, None]
    meats = np.zeros((len(slopes), d + 1, d + 1))
    for target, column in enumerate(residuals.T):
        total, mean, scatter = chunk_doubled(Chunk(rows, None, np.square(column)))
        shift = np.append(mean[0] - centre + mean[1], 1)
        meats[target] = np.outer(total[0] * shift, shift)
        meats[target, :d, :d] += scatter[0]
    return meats


def _add_meats(
    first: tuple[Floats, Floats], second: tuple[Floats, Floats]
) -> tuple[Floats, Floats]:
    return first[0] + second[0], np.concatenate([first[1], second[1]])


def _clustered_meats(
    estimate: Estimate, inference: Inference
) -> tuple[Sequence[Floats], tuple[int, ...]]:
    """Return the whitened meats, and the number of clusters in each way."""
    gather = partial(_chunk_sums, _as_pass(estimate))
    table = estimate.source.reduce_growing(gather, merge_clusters, ClusterSums.size)
    counts = tuple(map(len, table.labels))
    _judge_counts(counts)
    rows, left = _count(estimate, inference, table.nested_factors())
    whitener, (rank, size) = estimate.whitener, estimate.whitener.shape
    meats = np.zeros((table.sums.shape[1] // size, rank, rank))
    for sign, sums in table.terms():
        # statsmodels gives each term its own number of clusters, and pyfixest the least.
        count = min(counts) if estimate.absorbed else len(sums)
        factor = sign * count / (count - 1) * (rows - 1) / left
        for span in row_blocks(0, len(sums), size):
            for block in range(len(meats)):
                whitened = _gramian.matmul(sums[span, block * size :][:, :size], whitener.T)
                meats[block] += factor * _gramian.matmul(whitened.T, whitened)
    return list(meats), counts


def _chunk_sums(work: _Pass, chunk: Chunk) -> ClusterSums:
    def gather(codes: Codes, count: int) -> Floats:
        return _gramian.cluster_sums(*work.arguments(chunk), codes, count)

    return chunk_clusters(chunk, work.model[2].size, gather)


def _judge_counts(counts: tuple[int, ...]) -> None:
    least = min(counts)
    subject = "clusters" if len(counts) == 1 else f"Column {counts.index(least)} of clusters"
    if least < 2:
        raise ValueError(
            f"{subject} has only 1 cluster among the rows that count, and so no variance. Use "
            'finer clusters, or cov_type="HC1".'
        )
    if least < _FEW_CLUSTERS:
        warn(
            f"{subject} has only {least} clusters. With under {_FEW_CLUSTERS}, clustered standard "
            "errors tend to be too small, and tests to reject too often. Use finer clusters if "
            "they are independent, or check the result by a wild cluster bootstrap."
        )
