"""Quadratic discriminant analysis."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gramian import _gramian
from gramian._base.caching import cached_property
from gramian._base.checks import check_number, listing
from gramian._base.incremental import TooFewRowsError
from gramian._base.range import narrowed
from gramian._base.storage.rules import array, exact, sequence
from gramian._base.types import Array, DataLike, Floats, Gaussians
from gramian._gaussian.covariances import FULL
from gramian._gaussian.floors import muted_columns
from gramian._stats.classes import ClassStatistics
from gramian.discriminant_analysis._base import Discriminant, discriminant_state
from gramian.discriminant_analysis._classifier import predict_rows
from gramian.discriminant_analysis._shrinkage import Shrinkage


class QuadraticDiscriminantAnalysis(Discriminant):
    """A classifier whose classes are Gaussians, each with its own covariance.

    Parameters
    ----------
    solver : {"svd", "eigen"}, default="svd"
        Both give the same model.
    shrinkage : float from 0 to 1 or "auto", optional
        How far to move each covariance towards a multiple of the identity. "auto" is Ledoit and
        Wolf's amount, on the class's standardised columns.
    priors : array-like of shape (k,), optional
        The classes' probabilities, by default their shares of the weight.
    reg_param : float from 0 to 1, default=0
        How far to move each covariance towards the identity itself, after any shrinkage.
    store_covariance : bool, default=False
    tol : float, default=1e-4
        Eigenvalues of each correlation matrix are raised to ``tol ** 2``, with a warning.
    covariance_estimator : estimator, optional
        Fitted to the rows of each class, in place of ``shrinkage``. It must set ``covariance_``.

    Attributes
    ----------
    covariance_ : list of k ndarrays of shape (d, d)
        With the class's weight as divisor, before any floor. Only if ``store_covariance``.
    means_ : ndarray of shape (k, d)
    priors_ : ndarray of shape (k,)
    classes_ : ndarray of shape (k,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only if ``X`` had named columns.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), The Elements of Statistical Learning, section 4.3.

    Friedman (1989), "Regularized discriminant analysis", Journal of the American Statistical
    Association 84(405).

    Examples
    --------
    >>> from gramian import QuadraticDiscriminantAnalysis
    >>> X, y = [[-1], [1], [-9], [9]], ["narrow", "narrow", "wide", "wide"]
    >>> QuadraticDiscriminantAnalysis().fit(X, y).predict([[0], [5]]).tolist()
    ['narrow', 'wide']
    """

    _model = FULL
    _solvers = ("svd", "eigen")
    _state = discriminant_state(
        _model.form, {"covariances": exact("k d d"), "covariance_?": sequence(array("d d"), "k")}
    )

    def __init__(
        self,
        *,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: ArrayLike | None = None,
        reg_param: float = 0.0,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: Any = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.reg_param = reg_param
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator

    def decision_function(self, X: DataLike) -> Array:
        """Return the unnormalised log-posterior of each class.

        Parameters
        ----------
        X : array-like of shape (n, d)

        Returns
        -------
        scores : ndarray of shape (n, k), or (n,) for two classes
            For two classes, the log-odds of the second.
        """
        return self._source_to_predict(X).predict(partial(_decide, self._gaussians))

    @property
    def rotations_(self) -> list[Array]:
        """For each class, its covariance's eigenvectors as the columns of a (d, d) array."""
        self._require_fitted()
        return list(self._axes[1])

    @property
    def scalings_(self) -> list[Array]:
        """For each class, its covariance's descending eigenvalues (d,), before any floor."""
        self._require_fitted()
        return list(self._axes[0])

    @cached_property
    def _axes(self) -> tuple[Array, Array]:
        values, vectors = _gramian.eigh(self._covariances)
        scalings = narrowed("scalings_", values[:, ::-1].clip(0), self._dtype_name)
        return scalings, vectors[:, :, ::-1].astype(self._dtype_name)

    def _adapt_counterpart(self, counterpart: Any) -> None:
        # Predictions follow the floored precisions U Uᵀ, without the constant columns.
        factors = self._gaussians.factors
        kept = np.flatnonzero(~muted_columns(factors))
        vectors, values, _ = _gramian.svd(np.ascontiguousarray(factors[:, :, kept]), False)
        counterpart.rotations_ = list(vectors[:, :, ::-1].astype(self._dtype_name))
        counterpart.scalings_ = list(narrowed("scalings_", values[:, ::-1] ** -2, self._dtype_name))

    def _check_options(self) -> None:
        super()._check_options()
        check_number("reg_param", self.reg_param, most=1)

    def _check_classes(self, classes: ClassStatistics) -> None:
        if len(light := classes.labels[classes.moments.weight <= 1]):
            raise TooFewRowsError(
                f"y has only 1 sample, or a total weight of 1 or less, in "
                f"{listing('class', map(repr, light.tolist()))}, which leaves no covariance to "
                "estimate. Add rows, scale the weights up to counts, or drop the class."
            )

    def _shrinkage(self) -> Shrinkage:
        return super()._shrinkage()._replace(to_identity=float(self.reg_param))

    def _store(
        self, covariances: Floats, shares: Floats, priors: Floats, dtype: np.dtype[Any]
    ) -> None:
        self._covariances = covariances
        self.__dict__.pop("_axes", None)
        if self.store_covariance:
            self.covariance_ = list(narrowed("covariance_", covariances, dtype))


def _decide(gaussians: Gaussians, rows: Array) -> Array:
    if (muted := muted_columns(gaussians.factors)).any():
        # The scores allow for every muted column, so a NaN in one must not take it away.
        rows = np.where(muted & np.isnan(rows), gaussians.means[0].astype(rows.dtype), rows)
    scores = predict_rows(gaussians, "score", rows)
    return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores
