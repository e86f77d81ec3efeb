"""The lasso and the elastic net, with penalties chosen by cross-validation."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from gramian import _gramian
from gramian._base.checks import check_number, warn
from gramian._base.estimator import COLUMNS
from gramian._base.memory import spans
from gramian._base.storage.rules import COUNT, NUMBER, array, either, exact, optional
from gramian._base.storage.state import UNFITTED, SavedState
from gramian._base.types import Array, DataLike, Floats, Seed
from gramian._optimize.lasso import Path, solve_paths
from gramian._sources import Source
from gramian._sources.base import refuse_iterator
from gramian.linear_model._base import COEFFICIENTS
from gramian.linear_model._equations import AllRows, Equations, HeldRows, plain_moments, suits_rows
from gramian.linear_model._folds import (
    Fold,
    FoldMoments,
    make_folds,
    refuse_weightless,
    routed,
    splitter_of,
)
from gramian.linear_model._paths import (
    alpha_grid,
    check_grid,
    enet_path,
    lasso_path,
    require_one_target,
)
from gramian.linear_model._penalised import (
    FITTED,
    PenalisedRegressor,
    check_descent,
    elastic_net,
    warn_of_rounding,
    warn_unless_converged,
)

# The paths only compare penalties, so their optimality conditions may fail by this share.
_PATH_SLACK = 1e-6
_CHOSEN = COLUMNS | FITTED | {"alpha_": NUMBER, "l1_ratio_?": NUMBER, "dual_gap_": NUMBER}
_CHOSEN |= {
    "n_iter_": COUNT,
    "alphas_": either(array("a"), array("_ a")),
    "mse_path_": either(*(array(" ".join("_" * axes)) for axes in range(4))),
    "path_columns": array("m", "i"),
    "path_values": exact("a m"),
}


class _Folding(NamedTuple):
    """The equations of all rows, and a way to get a fold's and to score a path on its test rows."""

    whole: Equations
    training: Callable[[int], Equations]
    errors: Callable[[int, Equations, Array, Floats], Floats]
    is_flat: bool


def _by_moments(source: Source, folds: list[Fold], n: int, intercept: bool) -> _Folding:
    moments = FoldMoments.gather(source, folds, n, plain_moments)
    equations = partial(Equations.of, d=source.n_columns, intercept=intercept)
    return _Folding(
        equations(moments.whole),
        lambda fold: equations(moments.training(fold)),
        moments.mean_squared_errors,
        moments.is_flat,
    )


def _by_rows(source: Source, folds: list[Fold], n: int, intercept: bool) -> _Folding:
    rows = AllRows.of(source)
    held = HeldRows.of(rows, intercept)

    def counts(fold: int, side: int) -> Array:
        found = folds[fold].counts(n)[side][rows.positions]
        if not (found * held.weight).any():
            raise refuse_weightless(fold, ("training", "test")[side])
        return found

    return _Folding(
        held.equations(),
        lambda fold: held.equations(counts(fold, 0)),
        lambda fold, *fit: held.mean_squared_errors(counts(fold, 1), *fit),
        rows.chunk.target.ndim == 1,
    )


class CrossValidatedPath(PenalisedRegressor):
    """What ``LassoCV`` and ``ElasticNetCV`` share."""

    _state = SavedState(UNFITTED, _CHOSEN, optional(COLUMNS) | COEFFICIENTS)
    eps: float
    alphas: int | ArrayLike
    cv: Any
    positive: bool

    def fit(
        self,
        X: DataLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Choose the penalty and fit with it, all from one pass over tall data.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            How many times each row counts, in training and in testing.
        **params
            For the splitter, such as ``groups``, with scikit-learn's metadata routing on.

        Returns
        -------
        self
        """
        name, ratios = type(self).__name__, self._l1_ratios()
        check_descent(self)
        alphas = check_grid(self.alphas, self.eps, ratios)
        params = routed(self, sample_weight, params, "splitter", "split")
        refuse_iterator(X, name)
        source = self._source_with_target(X, y, sample_weight)
        with self._fitting(source):
            folds, n = make_folds(self.cv, source, X, y, params)
            route = _by_rows if suits_rows(source, n) else _by_moments
            folding = route(source, folds, n, bool(self.fit_intercept))
            whole, d = folding.whole, source.n_columns
            require_one_target(whole, name, "Fit each target by itself.")
            if not folding.is_flat:
                message = "A column-vector y was passed when a 1d array was expected."
                warn(f"{message} Pass y.ravel().", DataConversionWarning)
            grids = [alpha_grid(alphas, self.eps, whole, ratio, self.positive) for ratio in ratios]
            errors, paths = self._validate(folding, len(folds), ratios, grids)

            means = errors.mean(axis=2)
            best, place = divmod(int(means.argmin()), means.shape[1])
            alpha, path = grids[best][place], paths[best]
            problem = whole.quadratic(0, path.coefficients(d, place))
            (final,) = solve_paths([problem], [alpha], elastic_net(self, ratios[best]))
            warn_unless_converged([final])
            warn_of_rounding(whole, final.coefficients(d), alpha, source.column_names)
            self._store(whole.affine(final.coefficients(d)), True, source.dtype)
            self.alpha_, self.mse_path_ = alpha, errors.squeeze()
            self.alphas_ = np.array(grids) if len(grids) > 1 and np.ndim(alphas) == 0 else grids[0]
            self.dual_gap_ = source.dtype.type(final.gaps[0])
            self.n_iter_ = max(path.iterations[place] + final.iterations[0], 1)
            self._path_columns, self._path_values = path.columns, path.values
            if hasattr(self, "l1_ratio"):
                self.l1_ratio_ = ratios[best]
        return self

    @property
    def coef_path_(self) -> Array:
        """The coefficients (d, a) on all rows, at each alpha of the chosen ``l1_ratio``."""
        self._require_fitted("alphas_")
        path = np.zeros((self.n_features_in_, len(self._path_values)), self.coef_.dtype)
        path[self._path_columns] = self._path_values.T
        return path

    def get_metadata_routing(self) -> Any:
        """Say that ``fit`` passes metadata on to the splitter.

        Returns
        -------
        routing : MetadataRouter
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        mapping = MethodMapping().add(caller="fit", callee="split")
        return router.add(splitter=splitter_of(self.cv), method_mapping=mapping)

    def _l1_ratios(self) -> list[float]:
        ratios = np.ravel(np.asarray(getattr(self, "l1_ratio", 1.0), object)).tolist()
        for ratio in ratios or [ratios]:
            check_number("l1_ratio", ratio, most=1)
        return list(map(float, ratios))

    def _validate(
        self, folding: _Folding, k: int, ratios: list[float], grids: list[Floats]
    ) -> tuple[Floats, list[Path]]:
        """Return the test errors (ratios, alphas, folds), and each ratio's path on all rows."""
        errors, on_all, unfinished = np.empty((len(ratios), len(grids[0]), k)), [], []
        # All the rows are fold k. Enough folds are held at once to keep the threads busy.
        for batch in spans(0, k + 1, 4 * _gramian.get_num_threads()):
            folds = range(k + 1)[batch]
            fits = [folding.training(fold) if fold < k else folding.whole for fold in folds]
            problems = [equations.quadratic() for equations in fits]
            for i, (ratio, grid) in enumerate(zip(ratios, grids, strict=True)):
                paths = solve_paths(problems, grid, elastic_net(self, ratio, _PATH_SLACK))
                unfinished += [path for path in paths if not path.is_converged]
                for fold, equations, path in zip(folds, fits, paths, strict=True):
                    if fold < k:
                        errors[i, :, fold] = folding.errors(fold, equations, *path[:2])
                    else:
                        on_all.append(path)
        warn_unless_converged(unfinished)
        return errors, on_all


class ElasticNetCV(CrossValidatedPath):
    """``ElasticNet`` with the penalties of least mean squared error on held-out rows.

    Parameters
    ----------
    l1_ratio : float or list of float, default=0.5
        The shares of the L1 penalty to try.
    eps : float, default=1e-3
        The ratio of the least alpha to the largest.
    alphas : int or array-like of shape (a,), default=100
        The penalties to try, or how many, from the least that makes every coefficient zero.
    cv : int, splitter or iterable, optional
        scikit-learn's folds: by default five runs of consecutive rows.
    fit_intercept, max_iter, tol, positive
        As in ``ElasticNet``.
    precompute, copy_X, verbose, n_jobs, random_state, selection
        scikit-learn's options, which change nothing here.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
        The choice.
    alphas_ : ndarray of shape (a,) or (ratios, a)
        In falling order.
    mse_path_ : ndarray of shape (a, folds) or (ratios, a, folds)
        The mean squared error on each fold's test rows.
    coef_, intercept_, dual_gap_, n_iter_, n_features_in_, feature_names_in_
        As in ``ElasticNet``, fitted to all rows.

    References
    ----------
    Friedman, Hastie and Tibshirani (2010), Regularization paths for generalized linear models via
    coordinate descent, Journal of Statistical Software 33(1).

    Examples
    --------
    >>> from gramian import ElasticNetCV
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 2, 4, 6, 8]
    >>> ElasticNetCV(l1_ratio=[0.5, 1], alphas=[0.1]).fit(X, y).l1_ratio_
    1.0
    """

    path = staticmethod(enet_path)

    def __init__(
        self,
        *,
        l1_ratio: float | ArrayLike = 0.5,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: bool | str | ArrayLike = "auto",
        max_iter: int | None = 1000,
        tol: float | None = None,
        cv: Any = None,
        copy_X: bool = True,
        verbose: bool | int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Seed = None,
        selection: str = "cyclic",
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection


class LassoCV(CrossValidatedPath):
    """``Lasso`` with the penalty of least mean squared error on held-out rows.

    Parameters
    ----------
    eps, alphas, cv
        As in ``ElasticNetCV``.
    fit_intercept, max_iter, tol, positive
        As in ``ElasticNet``.
    precompute, copy_X, verbose, n_jobs, random_state, selection
        scikit-learn's options, which change nothing here.

    Attributes
    ----------
    alpha_ : float
        The choice.
    alphas_ : ndarray of shape (a,)
        In falling order.
    mse_path_ : ndarray of shape (a, folds)
        The mean squared error on each fold's test rows.
    coef_, intercept_, dual_gap_, n_iter_, n_features_in_, feature_names_in_
        As in ``ElasticNet``, fitted to all rows.

    References
    ----------
    Tibshirani (1996), Regression shrinkage and selection via the lasso, Journal of the Royal
    Statistical Society B 58(1).

    Examples
    --------
    >>> from gramian import LassoCV
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 2, 4, 6, 8]
    >>> LassoCV(alphas=[1, 0.1]).fit(X, y).coef_
    array([1.95])
    """

    path = staticmethod(lasso_path)

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: bool | str | ArrayLike = "auto",
        max_iter: int | None = 1000,
        tol: float | None = None,
        copy_X: bool = True,
        cv: Any = None,
        verbose: bool | int = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: Seed = None,
        selection: str = "cyclic",
    ) -> None:
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.copy_X = copy_X
        self.cv = cv
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
