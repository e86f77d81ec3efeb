"""The covariance of least squares: classical from its summary, and robust from one more pass."""

from functools import partial

import numpy as np

from gramian import _gramian
from gramian._base.memory import check_cells_fit
from gramian._base.types import Array, Floats
from gramian._sources import Chunk, Source
from gramian._stats.summary import WideRows
from gramian.linear_model import _direct
from gramian.linear_model._absorb import Absorption
from gramian.linear_model._absorbed_errors import AbsorbedGroups
from gramian.linear_model._inference import Inference, mark_unknown
from gramian.linear_model._sandwich import MOST_INFLATION, Estimate, sandwich
from gramian.linear_model._summary import RegressionData, real_targets


def classical_covariance(
    data: RegressionData, options: _direct.SolveOptions, rank: int, variances: Floats, errors: Array
) -> Floats:
    """Return ``variance * inv(XᵀX)`` for each target, whose standard ``errors`` are given."""
    t, d = errors.shape
    remedy = "Use coef_stderr_, which is the root of its diagonal."
    check_cells_fit(t * d * d, f"The {t * d * d:,} entries of coef_cov_", remedy, copies=3)
    whitener = _direct.whitener(data, options, rank)
    inverse = _gramian.mirrored(_gramian.matmul(whitener.T, whitener))
    with np.errstate(over="ignore"):
        return mark_unknown(variances[:, None, None] * inverse, errors)


def robust_errors(
    rows: Source | Absorption,
    data: RegressionData,
    options: _direct.SolveOptions,
    solution: _direct.Solution,
    inference: Inference,
    classical: Floats,
) -> tuple[Inference, Floats]:
    """Return what ``sandwich`` does, for the fit to these rows or to what groups left of them."""
    slopes, weight = solution.affine.slopes, solution.weight
    d, has_constant = slopes.shape[1], options.intercept
    means, squares = _means_and_squares(data, d)
    high, low = means * has_constant
    squares = squares + (0 if has_constant else weight * np.square(means[0, :d]))

    # The pass centres on the mean's high part. Group effects hold the low one, or else the constant
    # makes up for it.
    low = low * isinstance(rows, Source)
    inner = _direct.whitener(data, options, solution.rank)
    whitener = np.zeros((len(inner) + 1, d + 1))
    whitener[:-1, :-1], whitener[-1, -1] = inner, has_constant / weight**0.5
    whitener[:-1, -1] = -(inner * low[:d]).sum(axis=1)
    root = whitener.T.copy()
    root[-1, :-1] -= (inner * high[:d]).sum(axis=1)

    # Powers of two keep the squares of residuals times columns in range, and round nothing.
    sizes = np.where(
        solution.residual_squares > 0, solution.residual_squares, solution.total_squares
    )
    scales = np.ldexp(1.0, np.frexp(np.sqrt(sizes / weight))[1])
    at_centre = low[d:] - (slopes * low[:d]).sum(axis=1)
    coefficients = np.column_stack([slopes, at_centre]) / scales[:, None]

    inverse = np.square(inner).sum(axis=0)
    inflation = float((inverse * squares).max())
    groups, centre, offsets = None, high[:d].copy(), [high[None, d:].copy()]
    if isinstance(rows, Absorption):
        groups = AbsorbedGroups.of(rows, inference)
        inference = inference._replace(singletons=groups.singletons)
        offsets += [factor.effects[:, d:].copy() for factor in rows.factors]
        rows = groups.without_singletons(rows.source)
    elif inference.cov_type in ("HC0", "HC1") and inflation <= MOST_INFLATION:
        # Sparse rows are centred implicitly, which costs a far column's residuals their digits.
        is_near = (np.abs(centre) * np.sqrt(inverse * weight)).max() <= MOST_INFLATION
        rows = rows.keep_sparse() if is_near else rows
    estimate = Estimate(
        rows.derive(partial(_scaled_targets, offsets, scales)),
        "squared",
        centre,
        np.ascontiguousarray(coefficients),
        whitener,
        root,
        inflation,
        solution.rank + (has_constant and groups is None),
        weight / inference.rows,
        groups,
    )
    return sandwich(estimate, inference, classical, scales)


def _means_and_squares(data: RegressionData, d: int) -> tuple[Floats, Floats]:
    """Return the high and low parts of all means, and the columns' centred sums of squares."""
    if isinstance(data, WideRows):
        return np.vstack([data.columns.mean, data.columns.mean_error]), data.columns.scatter[0, :d]
    return data.mean, data.scatter[0].diagonal()[:d].clip(min=0)


def _scaled_targets(offsets: list[Floats], scales: Floats, chunk: Chunk) -> Chunk:
    keys = np.zeros(len(chunk.rows), np.int32), *chunk.extras.get("groups", ())
    targets = _gramian.subtract_effects(real_targets(chunk), list(zip(keys, offsets, strict=True)))
    with np.errstate(over="ignore"):  # A row of weight zero may hold anything.
        targets /= scales
    return chunk._replace(target=targets)
