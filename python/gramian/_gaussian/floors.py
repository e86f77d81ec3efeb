"""Floors under covariances, which keep a density finite where rows have no spread."""

from functools import partial
from typing import NamedTuple

import numpy as np

from gramian import _gramian
from gramian._base.types import Array, Floats
from gramian._gaussian.covariances import CovarianceModel
from gramian._stats.groups import diagonals
from gramian._stats.survey import Survey

VARIANCE_FLOOR = 1e-6
CORRELATION_FLOOR = 1e-10
LEAST_INVERTIBLE = 1e-290
# What `floored` can leave of a correlation eigenvalue that is truly zero, for each column.
FLOORED_EIGENVALUE = 1e-11
# The residual variance of a column that the earlier ones determine is this share of its variance in
# the whole data. But it is at most the second share of its variance in the component, and at least
# the third of what the floor on correlations would give it.
_RESIDUAL_SHARE = 1e-9
_LARGEST_RESIDUAL_SHARE = 5e-6
_LEAST_SHARE_OF_FLOOR = 1e-3
_TOKEN_SHARE = 1e-6
_SAME_STEP = 1e-3
_LEAST_CLASS_FLOOR = 1e-12
# Under this share of the column's total variance, a class's variance is rounding error.
_NEGLIGIBLE = np.finfo(np.float64).eps ** 2
# A column that never varied gets this factor, which mutes it and still fits in float32.
MUTED = 2.0**-100
# A column is named if the floor moved it by this share of the most that it moved any.
_INVOLVED = 1e-4


def automatic_floors(survey: Survey, model: CovarianceModel) -> tuple[Floats, Floats | None]:
    """Return two least variances for each column: one that keeps a factor finite, and its grid's.

    Both follow the gaps between values, not their spread, which one outlier could inflate. The
    first is far below what the data can resolve. The second is the variance of rounding to the
    column's step h, ``h² / 12``, or 0; it is None if no column has a step.
    """
    gaps, steps = _gramian.column_spacings(survey.first_draw.chunk.rows)
    varying = survey.variances > 0
    # A column with no step of its own, such as a blank pixel, has the one that most columns share.
    median = np.sort(steps)[len(steps) // 2]
    if 2 * np.count_nonzero(np.abs(steps - median) <= _SAME_STEP * median) > len(steps):
        steps[gaps == 0] = median
    rounding = model.common_floor(np.where(varying | (steps > 0), steps**2 / 12, np.inf))
    rounding[np.isinf(rounding)] = 0

    # A column that varies only outside the sample has its variance as its only known scale.
    squares = np.where(gaps > 0, gaps**2, survey.variances)
    squares = model.common_floor(np.where(varying, squares, np.inf))
    squares[np.isinf(squares)] = 1  # A constant has no units to follow.
    return np.maximum(
        VARIANCE_FLOOR * squares, LEAST_INVERTIBLE
    ), rounding if rounding.any() else None


def count_flat_directions(
    model: CovarianceModel,
    weights: Floats,
    covariances: Floats,
    variance_floor: Floats | None,
    ridge: float,
) -> Array:
    """Count the directions in which each covariance is under the floor, or far under the ridge."""
    if variance_floor is None:
        least = max(VARIANCE_FLOOR * ridge, LEAST_INVERTIBLE)
        variance_floor = np.full(covariances.shape[-1], least)
    raise_to = partial(_gramian.gaussian_factor, model.form)
    flat = raise_to(covariances, variance_floor, CORRELATION_FLOOR)[2]
    if model.is_coupled and not model.has_own_shapes and flat.any():
        # The other components may supply the spread that one lacks.
        lower = variance_floor * _TOKEN_SHARE, CORRELATION_FLOOR / 100
        coupled = model.couple(raise_to(covariances, *lower)[0], weights, None)
        return raise_to(coupled, variance_floor, CORRELATION_FLOOR)[2]
    return flat


def floored(
    model: CovarianceModel,
    covariances: Floats,
    variance_floor: Floats | None,
    data_variances: Floats | None = None,
    previous_factors: Floats | None = None,
) -> tuple[Floats, Floats]:
    """Return covariances that are raised to the floor, and their factors.

    The likelihood is a product over columns, each given the earlier ones, so a floor under those
    residual variances leaves the M step exact. The floor on correlations, which keeps the factors
    accurate, moves with the variances and would take the likelihood down with it. So a column that
    the earlier ones determine gets a residual variance that is the same in every component if it
    can be, and never more than before.
    """
    form = model.form
    if not model.has_correlations:
        return _gramian.gaussian_factor(form, covariances, variance_floor)[:2]
    least = 0.0 if variance_floor is None else variance_floor
    # This only keeps a constant column from dividing by zero.
    token = None if variance_floor is None else variance_floor * _TOKEN_SHARE
    raised, factors, counts = _gramian.gaussian_factor(form, covariances, token, CORRELATION_FLOOR)
    all_residuals = diagonals(factors) ** -2
    too_low = all_residuals < least
    if not (counts.any() or too_low.any()):
        return raised, factors
    held = np.flatnonzero(too_low.any(axis=1) | (counts > 0))
    higher = _gramian.gaussian_factor(form, covariances[held], token, 16 * CORRELATION_FLOOR)[1]
    for j, probe in zip(held, diagonals(higher), strict=True):
        wanted = residuals = all_residuals[j]
        if data_variances is not None:
            most = _LARGEST_RESIDUAL_SHARE * raised[j].diagonal()
            wanted = np.minimum(_RESIDUAL_SHARE * data_variances, most)
            wanted = np.maximum(wanted, _LEAST_SHARE_OF_FLOOR * residuals)
        if previous_factors is not None:
            wanted = np.minimum(wanted, previous_factors[j].diagonal() ** -2)
        determined = probe**-2 > 4 * residuals
        wanted = np.maximum(np.where(determined, wanted, residuals), least)
        factors[j] *= np.sqrt(residuals / wanted)
        raised[j] = _covariance(factors[j])
    return raised, factors


class ClassFactors(NamedTuple):
    """The factors of classes' covariances, and where the floor was needed."""

    factors: Floats
    # The columns that never varied, (d,).
    muted: Array
    # For each matrix, the columns in which it was constant or collinear.
    singular: Array


def floor_classes(
    model: CovarianceModel, covariances: Floats, total: Floats, tol: float
) -> ClassFactors:
    """Raise correlations' eigenvalues to ``tol²``, given each column's ``total`` variance.

    Only degenerate directions are raised, so tight classes that lie far apart stay as they are.
    """
    floor, flat = class_floor(tol), flat_columns(diagonals(covariances), total)
    muted = flat.any(axis=0) & (total == 0)
    if flat.any():
        covariances = covariances.copy()
        np.copyto(diagonals(covariances), floor * total, where=flat)
        diagonals(covariances)[:, muted] = 1
    raised, factors, counts = _gramian.gaussian_factor(model.form, covariances, None, floor)
    diagonals(factors)[:, muted] = MUTED
    singular = flat & ~muted
    if counts.any():
        moved = np.abs(diagonals(raised) / diagonals(covariances) - 1)
        singular |= (counts[:, None] > 0) & moved_most(moved) & ~muted
    return ClassFactors(factors, muted, singular)


def class_floor(tol: float) -> float:
    """Return the least eigenvalue of a class's correlations."""
    return min(max(tol**2, _LEAST_CLASS_FLOOR), 1.0)


def flat_columns(variances: Floats, total: Floats) -> Array:
    """Say where the variances within classes are zero but for rounding."""
    return np.asarray(variances <= _NEGLIGIBLE * total)


def moved_most(moved: Floats) -> Array:
    """Say which columns to name, given how far the floor moved the variance of each."""
    return np.asarray(moved >= _INVOLVED * moved.max(axis=-1, keepdims=True))


def muted_columns(factors: Floats) -> Array:
    """Say which columns ``floor_classes`` muted."""
    return np.asarray(diagonals(factors)[0] == MUTED)


def _covariance(factor: Floats) -> Floats:
    d = len(factor)
    root = _gramian.gaussian_colour("full", np.zeros(d), factor, np.eye(d))
    product = _gramian.matmul(root.T, root)
    return np.asarray((product + product.T) / 2, np.float64)
