"""The lasso and the elastic net."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config
from sklearn.base import MultiOutputMixin
from sklearn.utils.metadata_routing import UNUSED

from gramian._base.checks import check_choice, check_floats, check_number
from gramian._base.estimator import COLUMNS, Columns
from gramian._base.incremental import Incremental, incremental_state, skips_weightless
from gramian._base.memory import memory_limit
from gramian._base.storage.records import record
from gramian._base.storage.rules import COUNT, NUMBER, array, either, optional, sequence
from gramian._base.types import DataLike, Floats, Seed
from gramian._optimize.lasso import solve_paths
from gramian._sources import Source
from gramian._sources.array import ArraySource
from gramian.linear_model import _direct
from gramian.linear_model._base import COEFFICIENTS
from gramian.linear_model._equations import AllRows, Equations, HeldRows, suits_rows
from gramian.linear_model._paths import enet_path, gather_plainly
from gramian.linear_model._penalised import (
    FITTED,
    PenalisedRegressor,
    check_descent,
    elastic_net,
    warn_of_rounding,
    warn_unless_converged,
)
from gramian.linear_model._summary import RegressionSummary, gather, merge

# Past this many columns, the moments of an array cost more than descent on its rows usually does.
_MOST_FOR_MOMENTS = 1000
_NO_SUMMARY = "that worked on the rows, and kept none. Fit with precompute=True."
_PROGRESS = {
    "n_iter_": either(COUNT, sequence(COUNT, "t")),
    "dual_gap_": either(NUMBER, array("t")),
}


class ElasticNet(MultiOutputMixin, PenalisedRegressor, Incremental[RegressionSummary]):
    """Least squares with L1 and L2 penalties, solved to the optimum.

    It minimises half the mean squared error, plus
    ``alpha * (l1_ratio * sum(abs(coef)) + (1 - l1_ratio) * sum(coef**2) / 2)``.

    Parameters
    ----------
    alpha : float, default=1.0
        With 0, this is ``LinearRegression``.
    l1_ratio : float, default=0.5
        From 0, for ridge regression, to 1, for the lasso.
    fit_intercept : bool, default=True
    precompute : bool, "auto" or array-like of shape (d, d), default=False
        True always gathers the statistics that ``partial_fit`` and ``merge`` need, as a matrix
        does, whose entries are not used. Otherwise the quicker route is taken.
    max_iter : int, default=1000
        The most iterations. Each checks every column, and then descends on a working set.
    tol : float, optional
        Stop once the duality gap is under this share of the target's variance. By default the
        optimality conditions must hold to 1e-11 of the L1 penalty, or to rounding.
    warm_start : bool, default=False
        Start from the last fit.
    positive : bool, default=False
        Allow no negative coefficient.
    copy_X, random_state, selection
        scikit-learn's options, which change nothing here.

    Attributes
    ----------
    coef_ : ndarray of shape (d,) or (t, d)
        Exactly zero for the columns that are left out.
    intercept_ : float or ndarray of shape (t,)
    dual_gap_ : float or ndarray of shape (t,)
        A bound on how far the objective is above its minimum.
    n_iter_ : int or list of int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only if ``X`` had named columns.

    References
    ----------
    Zou and Hastie (2005), Regularization and variable selection via the elastic net, Journal of
    the Royal Statistical Society B 67(2).

    Friedman, Hastie and Tibshirani (2010), Regularization paths for generalized linear models via
    coordinate descent, Journal of Statistical Software 33(1).

    Examples
    --------
    >>> from gramian import ElasticNet
    >>> ElasticNet(alpha=2).fit([[-1], [1]], [0, 8]).coef_
    array([1.5])
    """

    __metadata_request__fit = {"check_input": UNUSED}  # noqa: RUF012

    _state = incremental_state(
        record(RegressionSummary), FITTED | _PROGRESS, also=(optional(COLUMNS) | COEFFICIENTS,)
    )
    path = staticmethod(enet_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: bool | str | ArrayLike = False,
        max_iter: int | None = 1000,
        copy_X: bool = True,
        tol: float | None = None,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Seed = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def fit(
        self,
        X: DataLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        check_input: bool = True,
    ) -> Self:
        """Fit in one pass over tall data, or else on the rows in memory.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,) or (n, t)
            Each target is fitted by itself.
        sample_weight : array-like of shape (n,), optional
            How many times each row counts.
        check_input : bool, default=True
            scikit-learn's option, which changes nothing here.

        Returns
        -------
        self
        """
        self._check_options()
        source = self._source_with_target(X, y, sample_weight)
        columns = Columns.of(source)
        with self._fitting(source):
            if self._works_on_rows(source):
                rows = AllRows.of(source)
                equations = HeldRows.of(rows, bool(self.fit_intercept)).equations()
                self._descend(equations, rows.chunk.target.ndim == 1, columns)
                self._keep(_NO_SUMMARY, columns)
            else:
                self._estimate(summary := self._gather(source), columns)
                self._keep(summary, columns)
        return self

    @skips_weightless
    def partial_fit(
        self, X: DataLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows, as few as one. The result is the exact fit to all rows so far.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,) or (n, t)
        sample_weight : array-like of shape (n,), optional
            How many times each row counts.

        Returns
        -------
        self
        """
        return self._partial_fit(self._source_with_target(X, y, sample_weight), self._gather)

    @property
    def sparse_coef_(self) -> Any:
        """``coef_`` as a CSR matrix of shape (t, d)."""
        is_array = get_config().get("sparse_interface") == "sparray"
        return (sparse.csr_array if is_array else sparse.csr_matrix)(np.atleast_2d(self.coef_))

    def _check_options(self) -> None:
        check_descent(self)
        check_number("alpha", self.alpha)
        check_number("l1_ratio", self.l1_ratio, most=1)
        check_choice("warm_start", self.warm_start, (False, True))

    def _is_least_squares(self) -> bool:
        return not (self.alpha or self.positive)

    def _works_on_rows(self, source: Source) -> bool:
        if np.ndim(self.precompute):
            check_floats("precompute", self.precompute, (source.n_columns,) * 2)
            return False
        if self.precompute not in (False, "auto") or self._is_least_squares():
            return False
        if isinstance(source, ArraySource) and not source.is_sparse:
            has_room = 8 * source.count_rows() * source.n_columns < memory_limit() / 4
            return (source.n_columns > _MOST_FOR_MOMENTS and has_room) or suits_rows(source)
        return source.is_sparse and suits_rows(source)

    def _gather(self, source: Source) -> RegressionSummary:
        return gather_plainly(source) if self.alpha else gather(source)

    def _merge_summaries(
        self, first: RegressionSummary, second: RegressionSummary
    ) -> RegressionSummary:
        return merge(first, second)

    def _estimate(self, summary: RegressionSummary, columns: Columns) -> None:
        data, intercept = summary.compact(columns.n_columns), bool(self.fit_intercept)
        if not self._is_least_squares():
            self._descend(
                Equations.of(data, columns.n_columns, intercept), summary.is_flat, columns
            )
            return
        zeros, epsilon = np.zeros(summary.n_targets), summary.epsilon(columns.dtype)
        options = _direct.SolveOptions(zeros, intercept, 0.0, epsilon, summary.n_rows)
        solution = _direct.solve(data, options)
        solution.doubts.report(columns.column_names)
        self._store(solution.affine, summary.is_flat, columns.dtype)
        self._store_progress([1] * len(zeros), zeros.astype(columns.dtype))

    def _descend(self, equations: Equations, is_flat: bool, columns: Columns) -> None:
        starts = self._starts(equations.cross.shape)
        problems = [equations.quadratic(*each) for each in enumerate(starts)]
        paths = solve_paths(problems, [self.alpha], elastic_net(self, float(self.l1_ratio)))
        warn_unless_converged(paths)
        slopes = np.array([path.coefficients(columns.n_columns, 0) for path in paths])
        warn_of_rounding(equations, slopes, self.alpha, columns.column_names)
        self._store(equations.affine(slopes), is_flat, columns.dtype)
        gaps = np.array([path.gaps[0] for path in paths], columns.dtype)
        self._store_progress([path.iterations[0] for path in paths], gaps)

    def _starts(self, shape: tuple[int, ...]) -> Floats:
        if self.warm_start and hasattr(self, "coef_"):
            if (slopes := np.atleast_2d(self.coef_)).shape != shape:
                raise ValueError(
                    f"warm_start needs coefficients of shape {shape}, but the last fit's are "
                    f"{slopes.shape}. Use warm_start=False."
                )
            return check_floats("coef_", slopes, shape)
        return np.zeros(shape)

    def _store_progress(self, iterations: list[int], gaps: Any) -> None:
        self.n_iter_: int | list[int] = iterations[0] if len(gaps) == 1 else iterations
        self.dual_gap_ = gaps[0] if len(gaps) == 1 else gaps


class Lasso(ElasticNet):
    """Least squares with an L1 penalty, which leaves columns out, solved to the optimum.

    It minimises half the mean squared error, plus ``alpha * sum(abs(coef))``.

    Parameters
    ----------
    alpha : float, default=1.0
        With 0, this is ``LinearRegression``.
    fit_intercept, precompute, copy_X, max_iter, tol, warm_start, positive, random_state, selection
        As in ``ElasticNet``.

    Attributes
    ----------
    coef_ : ndarray of shape (d,) or (t, d)
        Exactly zero for the columns that are left out.
    intercept_, dual_gap_, n_iter_, n_features_in_, feature_names_in_
        As in ``ElasticNet``.

    References
    ----------
    Tibshirani (1996), Regression shrinkage and selection via the lasso, Journal of the Royal
    Statistical Society B 58(1).

    Examples
    --------
    >>> from gramian import Lasso
    >>> Lasso().fit([[-1, 0], [1, 0], [-1, 1], [1, 1]], [0, 8, 1, 9]).coef_
    array([3., 0.])
    """

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: bool | str | ArrayLike = False,
        copy_X: bool = True,
        max_iter: int | None = 1000,
        tol: float | None = None,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Seed = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
