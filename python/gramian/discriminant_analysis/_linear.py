"""Linear discriminant analysis."""

from functools import partial
from typing import Any

import numpy as np

from gramian import _gramian
from gramian._checks import check_integer
from gramian._sources import Source
from gramian._statistics import log_shares
from gramian._types import Array, Floats
from gramian.discriminant_analysis._base import Discriminant
from gramian.discriminant_analysis._class_statistics import ClassStatistics


class LinearDiscriminantAnalysis(Discriminant):
    """A classifier whose classes are Gaussians with one shared covariance.

    Parameters
    ----------
    solver : {"svd", "lsqr", "eigen"}, default="svd"
        All give the same model. The last two also store ``covariance_``.
    shrinkage : float from 0 to 1 or "auto", optional
        How far to move the covariance towards a multiple of the identity. "auto" is Ledoit and
        Wolf's amount, on each class's standardised columns.
    priors : array-like of shape (k,), optional
        The classes' probabilities, by default their shares of the weight. They move only the
        intercepts.
    n_components : int, optional
        At most ``min(k - 1, d)``. It has no effect on classification.
    store_covariance : bool, default=False
    tol : float, default=1e-4
        Eigenvalues of the correlation matrix are raised to ``tol ** 2``, with a warning.
    covariance_estimator : estimator, optional
        Fitted to the rows of each class, in place of ``shrinkage``. It must set ``covariance_``.

    Attributes
    ----------
    coef_ : ndarray of shape (k, d), or (1, d) for two classes
    intercept_ : ndarray of shape (k,), or (1,) for two classes
    covariance_ : ndarray of shape (d, d)
        The pooled covariance, with the total weight as divisor, before any floor.
    means_ : ndarray of shape (k, d)
    priors_ : ndarray of shape (k,)
    xbar_ : ndarray of shape (d,)
        The mean of ``means_``, weighted by ``priors_``.
    classes_ : ndarray of shape (k,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only if ``X`` had named columns.

    Examples
    --------
    >>> from gramian import LinearDiscriminantAnalysis
    >>> model = LinearDiscriminantAnalysis().fit([[-1], [1], [1], [7]], ["a", "a", "b", "b"])
    >>> model.predict([[0], [5]]).tolist()
    ['a', 'b']
    """

    _form = "tied"
    _solvers = ("svd", "lsqr", "eigen")

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: Any = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator

    def decision_function(self, X: Any) -> Array:
        """Return ``X @ coef_.T + intercept_``: (n, k), or the (n,) log-odds of two classes."""
        return self._source_to_predict(X).predict(partial(_decide, *self._affine))

    def _check_classes(self, classes: ClassStatistics, source: Source) -> None:
        k = len(classes.labels)
        if classes.moments.weight.sum() <= k and source.count_samples() <= k:
            raise ValueError(
                f"X has too few rows: each of the {k} classes has only 1 sample, which leaves no "
                "covariance to estimate. Give more rows than classes."
            )
        if self.n_components is not None:
            most = min(k - 1, source.n_columns)
            if check_integer("n_components", self.n_components, least=1) > most:
                raise ValueError(
                    f"n_components cannot be larger than min(n_features, n_classes - 1) = {most}, "
                    f"but is {self.n_components}."
                )

    def _store(self, covariances: Floats, priors: Floats, dtype: np.dtype[Any]) -> None:
        means, factor = self._gaussians.means, self._gaussians.factors[0]
        log_priors = log_shares(priors)
        if len(means) == 2:
            centre = means.mean(axis=0)
            whitened = _gramian.matmul(means[1:] - means[:1], factor)
            at_centre = np.diff(log_priors)
        else:
            centre = _average(means, self._statistics.moments.weight)
            whitened = _gramian.matmul(means - centre, factor)
            at_centre = log_priors - np.square(whitened).sum(axis=1) / 2
        slopes = np.ascontiguousarray(_gramian.matmul(whitened, factor.T), np.float64)
        self._affine = centre, slopes, at_centre
        self.coef_ = slopes.astype(dtype)
        self.intercept_ = (at_centre - (slopes * centre).sum(axis=1)).astype(dtype)
        self.xbar_ = _average(means, priors).astype(dtype)
        if self.store_covariance or self.solver != "svd":
            self.covariance_ = covariances[0].astype(dtype)


def _average(means: Floats, weights: Floats) -> Floats:
    """Average about the first mean, so that a constant column stays exact."""
    return np.asarray(
        means[0] + (weights[:, None] / weights.sum() * (means - means[0])).sum(axis=0)
    )


def _decide(centre: Floats, slopes: Floats, at_centre: Floats, rows: Array) -> Array:
    if len(slopes) > 1:
        return _gramian.affine_predict(rows, centre, slopes, at_centre, "score")
    # A prior of zero makes the log-odds infinite, and the core wants one finite score a row.
    certain = np.isinf(at_centre[0])
    scores = _gramian.affine_predict(
        rows, centre, slopes, np.zeros(1) if certain else at_centre, "score"
    )
    return np.full_like(scores[:, 0], at_centre[0]) if certain else scores[:, 0]
