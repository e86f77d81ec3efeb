"""Ordinary and penalised least squares."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gramian._base.checks import check_floats, check_number
from gramian._base.estimator import on_request
from gramian._base.types import Array, DataLike, Floats, Seed
from gramian._stats.affine import Affine
from gramian._stats.sparse import KeptRows
from gramian.linear_model._direct import singular_values
from gramian.linear_model._inference import ErrorOptions, check_inference
from gramian.linear_model._least_squares import LeastSquares


class LinearRegression(LeastSquares):
    """Least squares to all the digits that the data allow, with optional group effects.

    Parameters
    ----------
    fit_intercept : bool, default=True
    copy_X, n_jobs
        scikit-learn's options, which change nothing here.
    tol : float, optional
        A column counts as dependent if its part outside the others is under this share of its
        length; by default, only if that part is rounding. For "gd" and "sgd", the relative error
        at which to stop.
    positive : bool, default=False
        Allow no negative coefficient. Such a fit has neither a rank nor standard errors.
    solver : {"auto", "gd", "sgd"}, default="auto"
        A direct solve, gradient descent, or stochastic gradient descent.
    max_iter : int, optional
        The most iterations of "gd", or epochs of "sgd": 10,000 by default.
    random_state : int, RandomState or Generator, optional
        Orders the rows for "sgd". The default is a fixed seed.
    cov_type : {"classical", "HC0", "HC1", "HC2", "HC3", "cluster"}, default="classical"
        The kind of standard errors. "classical" ones assume independent errors of one variance.
        "HC0" to "HC3" allow any variances, and "cluster" also any correlation within the
        ``clusters`` of ``fit``. Those take one more pass over the rows.
    weight_type : {"frequency", "precision"}, default="frequency"
        What ``sample_weight`` means to the standard errors: a number of identical rows, or the
        weight of weighted least squares, whose scale does not matter.

    Attributes
    ----------
    coef_, coef_stderr_ : ndarray of shape (d,) or (t, d)
        Of least norm if many fit equally well; a standard error is then inf.
    intercept_, intercept_stderr_ : float or ndarray of shape (t,)
    rank_ : int
        Of the centred columns, after any group effects are taken out.
    solver_ : {"cholesky", "svd", "coordinate-descent", "gd", "sgd"}
        The method that was used.
    n_iter_ : int
        The iterations of "gd" or the epochs of "sgd", and 1 for a direct solve.
    loss_curve_ : ndarray of shape (n_iter_,)
        For "gd" and "sgd", which set neither the rank nor standard errors: half the mean squared
        error after each iteration.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only if ``X`` had named columns.

    References
    ----------
    Björck (1996), Numerical Methods for Least Squares Problems.

    Frisch and Waugh (1933), Partial time regressions as compared with individual trends,
    Econometrica 1(4).

    MacKinnon and White (1985), Some heteroskedasticity-consistent covariance matrix estimators with
    improved finite sample properties, Journal of Econometrics 29(3).

    Cameron, Gelbach and Miller (2011), Robust inference with multiway clustering, Journal of
    Business and Economic Statistics 29(2).

    Examples
    --------
    >>> from gramian import LinearRegression
    >>> X, y = [[0], [1], [2], [3]], [0, 2, 14, 16]
    >>> model = LinearRegression().fit(X, y, groups=["a", "a", "b", "b"])
    >>> model.coef_, model.group_effects_
    (array([2.]), [array([-5.,  5.])])
    """

    __metadata_request__fit = on_request("groups") | on_request("clusters")

    _solvers = ("auto", "gd", "sgd")

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float | None = None,
        n_jobs: int | None = None,
        positive: bool = False,
        solver: str = "auto",
        max_iter: int | None = None,
        random_state: Seed = None,
        cov_type: str = "classical",
        weight_type: str = "frequency",
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive
        self.solver = solver
        self.max_iter = max_iter
        self.random_state = random_state
        self.cov_type = cov_type
        self.weight_type = weight_type

    def fit(
        self,
        X: DataLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
    ) -> Self:
        """Fit in one pass over the rows, or three with ``groups``, and one more for ``cov_type``.

        Parameters
        ----------
        X : array-like of shape (n, d)
            With ``groups``, it may be None or have no columns.
        y : array-like of shape (n,) or (n, t)
        sample_weight : array-like of shape (n,), optional
            How many times each row counts, or its precision: see ``weight_type``.
        groups : array-like of shape (n,) or (n, 2), optional
            Labels of one or two factors, each of whose levels gets an intercept. Of two, the
            smaller may have at most 10,000 levels.
        clusters : array-like of shape (n,) or (n, 2), optional
            For ``cov_type="cluster"``: labels of the sets of rows whose errors may be correlated,
            in one way or two.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, groups, clusters)

    @property
    def singular_(self) -> Array:
        """The singular values (min(n, d),) of the centred columns, computed when read."""
        if getattr(self, "n_features_in_", None) == 0:
            return np.zeros(0)
        summary = getattr(self, "_within", None) or getattr(self, "_summary", "")
        if summary is None or isinstance(summary, str | KeptRows):
            raise AttributeError('singular_ needs a fit with solver="auto".')
        d = self.n_features_in_
        found = singular_values(summary.data, d, bool(self.fit_intercept or self._effects))
        values = np.zeros(min(summary.n_rows, d), self._dtype_name)
        values[: len(found)] = found[: len(values)]
        return values

    def _check_options(self) -> None:
        super()._check_options()
        check_inference(self)
        if self.cov_type != "classical" and (option := super()._inexact_option()):
            raise ValueError(
                f'{option} gives no standard errors, and so takes no cov_type="{self.cov_type}". '
                'Use solver="auto".'
            )

    def _error_options(self) -> ErrorOptions:
        return ErrorOptions(self.cov_type, self.weight_type)

    def _inexact_option(self) -> str | None:
        robust = None if self.cov_type == "classical" else f'cov_type="{self.cov_type}"'
        return super()._inexact_option() or robust

    def _penalties(self, n_targets: int) -> Floats:
        return np.zeros(n_targets)

    def _rank_tolerance(self) -> float:
        return float(self.tol or 0)


class Ridge(LeastSquares):
    """Least squares with a penalty of ``alpha`` times the squared norm of the coefficients.

    Parameters
    ----------
    alpha : float or array-like of shape (t,), default=1.0
        With 0, this is ``LinearRegression`` and has its standard errors.
    solver : str, default="auto"
        "gd" and "sgd" descend. "auto" and all of scikit-learn's names solve directly, or on
        sparse rows by conjugate gradients if that is quicker, which "cholesky" and "svd" rule out.
    tol : float, optional
        The relative error at which "gd" and "sgd" stop, or the residual of conjugate gradients.
    fit_intercept, copy_X, max_iter, positive, random_state
        As in ``LinearRegression``.

    Attributes
    ----------
    coef_ : ndarray of shape (d,) or (t, d)
    intercept_ : float or ndarray of shape (t,)
    loss_curve_ : ndarray of shape (n_iter_,)
        For "gd" and "sgd": the penalised loss over the total weight, after each iteration.
    solver_, n_iter_, n_features_in_, feature_names_in_
        As in ``LinearRegression``.

    References
    ----------
    Hoerl and Kennard (1970), Ridge regression: biased estimation for nonorthogonal problems,
    Technometrics 12(1).

    Examples
    --------
    >>> from gramian import Ridge
    >>> Ridge(alpha=2).fit([[-1], [1]], [0, 4]).coef_
    array([1.])
    """

    _solvers = ("auto", "gd", "sgd", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float | None = None,
        solver: str = "auto",
        positive: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def _check_options(self) -> None:
        super()._check_options()
        for alpha in np.ravel(self.alpha).tolist():
            check_number("alpha", alpha)

    def _is_penalised(self) -> bool:
        return bool(np.all(self.alpha))

    def _penalties(self, n_targets: int) -> Floats:
        alpha = np.ravel(self.alpha)
        return check_floats(
            "alpha", alpha.repeat(n_targets if len(alpha) == 1 else 1), (n_targets,)
        )

    def _store(self, affine: Affine, is_flat: bool, dtype: np.dtype[Any]) -> None:
        super()._store(affine, is_flat, dtype)
        if len(affine.slopes) == 1:  # As in scikit-learn, even if y is a column.
            self.coef_ = self.coef_.ravel()
