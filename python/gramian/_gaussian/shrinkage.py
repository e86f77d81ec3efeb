"""Shrinkage for components that have too few rows for their width.

A component of n rows in d columns, with n under 3d, gets ``a = d (1 - n / 3d)`` imaginary rows
(``a / d`` if it is diagonal) whose covariance T is the diagonal of the pooled one::

    Σ = (n S + a T) / (n + a)

So the shrinkage fades to nothing at 3d rows, and larger components stay at the maximum likelihood.

Components that share their axes are diagonal along those. Each is shrunk as such, towards the whole
pooled covariance, and only too few rows in all pull their correlations towards zero.
"""

import numpy as np

from gramian import _gramian
from gramian._base.types import Array, Floats
from gramian._gaussian.covariances import CovarianceModel

ROWS_PER_COLUMN = 3


def is_short(model: CovarianceModel, rows: Floats, d: int) -> Array:
    """Say which matrices have too few rows, given each component's."""
    return np.less(_counted(model.per_matrix(rows).tolist()), ROWS_PER_COLUMN * d)


def shrunk(model: CovarianceModel, covariances: Floats, rows: Floats) -> Floats:
    """Return the covariances with their imaginary rows."""
    # Lists, since on a few numbers NumPy's calls would cost a small fit a fifth of its time.
    d, real = covariances.shape[-1], model.per_matrix(rows).tolist()
    if min(real) >= ROWS_PER_COLUMN * d:
        return covariances
    counted, total = _counted(real), sum(real)
    weights = np.array([[own / total for own in real]])
    sums = _gramian.matmul(weights, covariances.reshape(len(real), -1))
    pooled = np.asarray(sums, np.float64).reshape(1, *covariances.shape[1:])
    if not model.has_correlations:
        return _mixed(covariances, pooled, counted, 1)
    if model.is_coupled and not model.has_own_axes:
        covariances, counted = _mixed(covariances, pooled, counted, 1), [total]
    return _mixed(covariances, pooled * np.eye(d), counted, d)


def _counted(real: list[float]) -> list[float]:
    """Count no matrix's rows above the average.

    Less shrinkage gives a higher density, so the largest component would swallow the others.
    """
    average = sum(real) / max(len(real) - real.count(0), 1)
    return [min(own, average) for own in real]


def _mixed(covariances: Floats, target: Floats, rows: list[float], most: int) -> Floats:
    """Give each covariance up to ``most`` imaginary rows of the target's."""
    enough = ROWS_PER_COLUMN * covariances.shape[-1]
    if min(rows) >= enough:
        return covariances
    imaginary = [most * max(1 - own / enough, 0) for own in rows]
    shares: Floats = np.array([a / (own + a) for own, a in zip(rows, imaginary, strict=True)])
    return covariances + shares.reshape(-1, *[1] * (target.ndim - 1)) * (target - covariances)
