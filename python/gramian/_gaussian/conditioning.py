"""Marginals, conditionals and imputation for k Gaussians, in the core's forms and shapes."""

from typing import Any

import numpy as np

from gramian import _gramian
from gramian._base.checks import check_floats, check_order
from gramian._base.types import Array, Floats, Gaussians
from gramian._gaussian.covariances import CovarianceModel
from gramian._gaussian.normal_factors import CovarianceFactors
from gramian._stats.groups import log_shares


def column_indices(indices: Any, n_columns: int, names: Any = None) -> Array:
    """Return the distinct columns that positions, names or a mask pick, in the order given."""
    if isinstance(indices, set | frozenset):
        raise TypeError("indices is a set, which has no order. Give a list.")
    picked = np.arange(n_columns)[indices] if isinstance(indices, slice) else np.atleast_1d(indices)
    if picked.ndim != 1 or not picked.size:
        raise ValueError(f"indices must list at least one column, not {indices!r}.")
    if picked.dtype.kind == "b" and len(picked) == n_columns and picked.any():
        return np.flatnonzero(picked)
    if picked.dtype.kind in "UO" and names is not None:
        places = {name: place for place, name in enumerate(names)}
        if unknown := [name for name in picked.tolist() if name not in places]:
            raise ValueError(f"indices names {unknown[0]!r}, which is not in feature_names_in_.")
        picked = np.array([places[name] for name in picked.tolist()])
    if picked.dtype.kind not in "iu":
        raise ValueError(f"indices must be whole numbers that pick columns, not {indices!r}.")
    if (outside := (picked < -n_columns) | (picked >= n_columns)).any():
        raise ValueError(f"indices has {picked[outside][0]}, but there are {n_columns} columns.")
    picked = picked.astype(np.intp) % n_columns
    if (counts := np.bincount(picked)).max() > 1:
        raise ValueError(f"indices has column {counts.argmax()} twice. List each column once.")
    return picked


def given_values(values: Any, given: Array, names: Any) -> Floats:
    """Return one finite number for each of the ``given`` columns."""
    check_order("values", values, None if names is None else (names[j] for j in given))
    return check_floats("values", np.atleast_1d(values), given.shape)


def other_columns(given: Array, n_columns: int) -> Array:
    """Return the columns that are left after conditioning on ``given``."""
    if len(given) == n_columns:
        raise ValueError("indices lists every column. Leave at least one to have a distribution.")
    return np.delete(np.arange(n_columns), given)


def marginal(means: Floats, covariances: Floats, kept: Array) -> tuple[Floats, Floats]:
    """Return the means and covariances of the ``kept`` columns."""
    for axis in range(1, covariances.ndim):
        covariances = covariances.take(kept, axis)
    return means.take(kept, axis=1), covariances


def condition(
    model: CovarianceModel, means: Floats, covariances: Floats, given: Array, values: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return the other columns' means and covariances, and each log-density of ``values``.

    With g the given columns, whose block must be positive definite, and r the rest::

        mean = μ_r + Σ_rg Σ_gg⁻¹ (values - μ_g)        covariance = Σ_rr - Σ_rg Σ_gg⁻¹ Σ_gr
    """
    rest = other_columns(given, means.shape[1])
    given_means, given_block = marginal(means, covariances, given)
    factors = _gramian.gaussian_factor(model.form, given_block)[1]
    gaussians = Gaussians(model.form, np.zeros(len(means)), given_means, factors)
    try:
        log_densities = _gramian.gaussian_predict(values[None], gaussians, "score")[0]
    except _gramian.CellError:
        raise ValueError("values are too far from the means to square. Rescale them.") from None
    rest_means, rest_block = marginal(means, covariances, rest)
    if covariances.ndim == 3:  # Or else the columns are independent.
        loadings = _gramian.matmul(covariances[:, rest[:, None], given], factors)
        whitened = _gramian.matmul(
            (values - given_means).reshape(len(factors), -1, len(given)), factors
        )
        rest_means += _gramian.matmul(whitened, loadings.mT).reshape(rest_means.shape)
        explained = _gramian.matmul(loadings, loadings.mT)
        rest_block -= (explained + explained.mT) / 2
    return rest_means, rest_block, log_densities


def condition_mixture(
    model: CovarianceModel,
    weights: Floats,
    means: Floats,
    covariances: Floats,
    given: Array,
    values: Floats,
) -> tuple[Floats, Floats, Floats]:
    """Return the weights, by Bayes' rule, and the means and covariances of the other columns."""
    means, covariances, scores = condition(model, means, covariances, given, values)
    scores = scores - scores[weights > 0].max() + log_shares(weights)
    weights = np.exp(scores - scores.max())
    return weights / weights.sum(), means, covariances


def condition_singular(
    whole: CovarianceFactors, block: CovarianceFactors, given: Array, rest: Array
) -> tuple[Floats, Floats]:
    """Return the slopes (rest, given) of the conditional means, and the loadings (r, rest) left.

    ``block`` factors the given columns' covariance. Either may be singular.
    """
    loadings = whole.loadings.take(rest, axis=1)
    # Orthonormal rows: the combinations of the underlying normals that the values reveal.
    revealed = _gramian.matmul(block.whitener, whole.loadings[:, given].T)
    gain = _gramian.matmul(revealed, loadings)
    left = loadings - _gramian.matmul(revealed.T, gain)
    left[:, np.square(left).sum(axis=0) <= whole.cutoff * np.square(loadings).sum(axis=0)] = 0
    return np.asarray(_gramian.matmul(gain.T, block.whitener)), np.asarray(left)


def impute_rows(
    gaussians: Gaussians, return_std: bool, rows: Array, df: Floats | None = None
) -> Array:
    """Return the filled rows (n, d), or those and the conditional deviations as (n, 2, d)."""
    filled, deviations = _gramian.gaussian_impute(rows, gaussians, df)
    result = np.stack([filled, deviations], axis=1) if return_std else filled
    return result.astype(rows.dtype, copy=False)
