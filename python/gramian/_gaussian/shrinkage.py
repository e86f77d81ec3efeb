"""Shrinkage for components that have too few rows for their width.

A component of n rows in d columns, with n under 3d, gets ``a = d (1 - n / 3d)`` imaginary rows
(``a / d`` if it is diagonal) whose covariance T is the diagonal of the pooled one::

    Σ = (n S + a T) / (n + a)

So the shrinkage fades to nothing at 3d rows, and larger components stay at the maximum likelihood.

Components that share their axes are diagonal along those. Each is shrunk as such, towards the whole
pooled covariance, and only too few rows in all pull their correlations towards zero.
"""

import numpy as np

from gramian._base.types import Array, Floats
from gramian._gaussian.covariances import CovarianceModel
from gramian._stats.groups import variances_of

ROWS_PER_COLUMN = 3


def is_short(model: CovarianceModel, rows: Floats, d: int) -> Array:
    """Say which matrices have too few rows, given each component's."""
    return _counted(model, rows) < ROWS_PER_COLUMN * d


def _counted(model: CovarianceModel, rows: Floats) -> Floats:
    """Count no matrix's rows above the average.

    Less shrinkage gives a higher density, so the largest component would swallow the others.
    """
    real = model.per_matrix(rows)
    return np.asarray(np.minimum(real, real.sum() / max(np.count_nonzero(real), 1)))


def shrunk(model: CovarianceModel, covariances: Floats, rows: Floats) -> Floats:
    """Return the covariances with their imaginary rows."""
    d, real = covariances.shape[-1], model.per_matrix(rows)
    if min(real.tolist()) >= ROWS_PER_COLUMN * d:
        return covariances
    counted, weights = _counted(model, rows), real / real.sum()
    if model.has_correlations and model.is_coupled and not model.has_own_axes:
        share = _imaginary_share(counted, d, 1)[:, None, None]
        pooled = (covariances * weights[:, None, None]).sum(axis=0)
        covariances, counted = covariances + share * (pooled - covariances), real.sum(keepdims=True)
    share = _imaginary_share(counted, d, d if model.has_correlations else 1)
    pooled = (variances_of(covariances) * weights[:, None]).sum(axis=0)
    result: Floats = covariances * (1 - share).reshape(-1, *[1] * (covariances.ndim - 1))
    variances_of(result)[:] += share[:, None] * pooled
    return result


def _imaginary_share(rows: Floats, d: int, most: int) -> Floats:
    imaginary = np.maximum(1 - rows / (ROWS_PER_COLUMN * d), 0) * most
    return np.asarray(imaginary / (rows + imaginary))
