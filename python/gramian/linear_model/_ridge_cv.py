"""Ridge regression, with its penalty chosen by cross-validation."""

from __future__ import annotations

from functools import partial
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import check_scoring, get_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from gramian._base.checks import check_choice, warn
from gramian._base.estimator import COLUMNS
from gramian._base.memory import check_cells_fit
from gramian._base.storage.rules import NUMBER, array, either, optional
from gramian._base.storage.state import UNFITTED, SavedState
from gramian._base.types import Array, DataLike, Floats
from gramian._sources import Source
from gramian._sources.array import ArraySource
from gramian._sources.base import refuse_iterator
from gramian._stats.affine import Affine
from gramian._stats.summary import WideRows, as_moments
from gramian.linear_model import _direct
from gramian.linear_model._base import COEFFICIENTS
from gramian.linear_model._equations import AllRows, suits_rows
from gramian.linear_model._folds import FoldMoments, make_folds, routed, splitter_of
from gramian.linear_model._paths import check_alphas
from gramian.linear_model._penalised import FITTED, PenalisedRegressor
from gramian.linear_model._regressors import Ridge
from gramian.linear_model._ridge_path import DualRidgePath, HeldOut, Residuals, RidgePath
from gramian.linear_model._summary import RegressionData, doubled_moments, gather

# The scores that follow from the moments of the test rows.
_BY_MOMENTS = (None, "r2", "neg_mean_squared_error", "neg_root_mean_squared_error")
_EACH = either(NUMBER, array("t"))
_CHOSEN = COLUMNS | FITTED | {"alpha_": _EACH, "best_score_": _EACH}
_CHOSEN |= {"cv_scores_": either(array("a"), array("a t"))}
_CHOSEN |= {"cv_results_?": either(array("_ a"), array("_ t a"))}


class _Search(NamedTuple):
    """The score (a,) or (a, t) of each penalty, and the fit with the best."""

    scores: Floats
    affine: Affine
    is_flat: bool
    results: Array | None = None


class _Predictions(RegressorMixin, BaseEstimator):
    """Stands in for an estimator before a scorer, which is given the predictions as its X."""

    def predict(self, predictions: Array) -> Array:
        return predictions


class RidgeCV(MultiOutputMixin, PenalisedRegressor):
    """``Ridge`` with the penalty that scores best on held-out rows.

    Parameters
    ----------
    alphas : array-like of shape (a,), default=(0.1, 1.0, 10.0)
        The penalties to try. They must be positive for leave-one-out.
    fit_intercept : bool, default=True
    scoring : str or callable, optional
        A scorer of scikit-learn's. The default is minus the mean squared error for leave-one-out,
        and otherwise R².
    cv : int, splitter or iterable, optional
        scikit-learn's folds. By default each row is left out in turn, at the cost of one more pass.
    gcv_mode : {"auto", "svd", "eigen"}, optional
        scikit-learn's option, which changes nothing here.
    store_cv_results : bool, default=False
        Keep ``cv_results_``. Only for leave-one-out.
    alpha_per_target : bool, default=False
        Choose for each target by itself. Only for leave-one-out.

    Attributes
    ----------
    alpha_, best_score_ : float or ndarray of shape (t,)
        The choice, and its score.
    cv_scores_ : ndarray of shape (a,) or (a, t)
        The score of each of ``alphas``.
    cv_results_ : ndarray of shape (n, a) or (n, t, a)
        Each row's weighted squared error when it is left out, or with ``scoring`` its prediction.
    coef_, intercept_, n_features_in_, feature_names_in_
        As in ``Ridge``, fitted to all rows.

    References
    ----------
    Rifkin and Lippert (2007), Notes on regularized least squares, MIT-CSAIL-TR-2007-025.

    Examples
    --------
    >>> from gramian import RidgeCV
    >>> RidgeCV().fit([[0], [1], [2], [3]], [0, 2, 4, 6]).alpha_
    0.1
    """

    _state = SavedState(UNFITTED, _CHOSEN, optional(COLUMNS) | COEFFICIENTS)

    def __init__(
        self,
        alphas: ArrayLike = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: Any = None,
        cv: Any = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target

    def fit(
        self,
        X: DataLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Choose the penalty and fit with it, in two passes, or in one with ``cv``.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,) or (n, t)
        sample_weight : array-like of shape (n,), optional
            How many times each row counts. A row is held out with all its weight.
        **params
            For the splitter or the scorer, with scikit-learn's metadata routing on.

        Returns
        -------
        self
        """
        alphas = self._checked_alphas()
        route = partial(routed, self, sample_weight, params)
        for_scorer = route("scorer", "score")
        refuse_iterator(X, "RidgeCV")
        source = self._source_with_target(X, y, sample_weight)
        with self._fitting(source):
            if self.cv is None:
                search = self._leave_one_out(source, alphas, for_scorer)
            elif self._needs_each_fit(source, sample_weight is not None and not for_scorer):
                weights = {} if sample_weight is None else {"sample_weight": sample_weight}
                search = self._fit_each(source, X, y, alphas, weights | params)
            else:
                folding = make_folds(self.cv, source, X, y, route("splitter", "split"))
                search = self._by_moments(source, folding, alphas)
            self._store(search.affine, search.is_flat, source.dtype)
            self.cv_scores_, best = search.scores, _best(search.scores)
            if best.ndim:
                self.alpha_: Any = alphas[best]
                self.best_score_: Any = search.scores[best, np.arange(len(best))]
            else:
                self.alpha_, self.best_score_ = float(alphas[best]), search.scores[best]
            if search.results is not None:
                results = search.results.astype(source.dtype, copy=False)
                self.cv_results_ = results[:, 0] if search.is_flat else results
        return self

    def get_metadata_routing(self) -> Any:
        """Say that ``fit`` passes metadata on to the scorer and the splitter.

        Returns
        -------
        routing : MetadataRouter
        """
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        scoring, splitting = (
            MethodMapping().add(caller="fit", callee=c) for c in ("score", "split")
        )
        router.add(scorer=self._scorer(), method_mapping=scoring)
        return router.add(splitter=splitter_of(self.cv), method_mapping=splitting)

    def _scorer(self) -> Any:
        if self.scoring is None and get_config()["enable_metadata_routing"]:
            return get_scorer("r2").set_score_request(sample_weight=True)
        return check_scoring(self, self.scoring)

    def _checked_alphas(self) -> Floats:
        for name in ("fit_intercept", "store_cv_results", "alpha_per_target"):
            check_choice(name, getattr(self, name), (False, True))
            if name != "fit_intercept" and getattr(self, name) and self.cv is not None:
                raise ValueError(f"{name}=True is only for leave-one-out. Use cv=None.")
        if self.gcv_mode is not None:
            check_choice("gcv_mode", self.gcv_mode, ("auto", "svd", "eigen"))
        if not (isinstance(self.scoring, str | None) or callable(self.scoring)):
            raise ValueError(f"scoring must be a name or a callable, not {self.scoring!r}.")
        if self.scoring is not None:
            self._scorer()
        alphas = check_alphas([self.alphas] if isinstance(self.alphas, Real) else self.alphas)
        if self.cv is None and not alphas.all():
            raise ValueError(f"alphas[{alphas.argmin()}] is 0, but leave-one-out needs a penalty.")
        return alphas

    def _leave_one_out(self, source: Source, alphas: Floats, for_scorer: Any) -> _Search:
        n, d, intercept = source.count_rows(), source.n_columns, bool(self.fit_intercept)
        if n < 2:
            raise ValueError("Leaving one row out needs at least two, but X has 1 sample.")
        if n <= d + intercept:
            dual = DualRidgePath.of(rows := AllRows.of(source), intercept, alphas)
            is_flat = rows.chunk.target.ndim == 1
            scores, results = self._judge(dual.held_out, n, is_flat, for_scorer)
            choices = np.broadcast_to(_best(scores), len(dual.held_out.squares))
            return _Search(scores, dual.affine(choices), is_flat, results)
        summary = gather(source, is_only_pass=False)
        data, t = summary.compact(d), summary.n_targets
        data = as_moments(data) if isinstance(data, WideRows) else data
        if keeps := self.scoring is not None or bool(self.store_cv_results):
            subject = f"The residuals of {n:,} rows at {len(alphas)} penalties"
            check_cells_fit(n * t * len(alphas), subject, "Use the default scoring.", copies=3)
        held_out = RidgePath.of(data, d, intercept, alphas).leave_one_out(source, intercept, keeps)
        scores, results = self._judge(held_out, n, summary.is_flat, for_scorer)
        affine = self._refit(data, np.full(t, alphas[_best(scores)]), source, n)
        return _Search(scores, affine, summary.is_flat, results)

    def _judge(
        self, held_out: HeldOut, n: int, is_flat: bool, for_scorer: Any
    ) -> tuple[Floats, Array | None]:
        """Return the scores of the leave-one-out residuals, and any ``cv_results_``."""
        squares, residuals = held_out
        is_separate = self.alpha_per_target and len(squares) > 1
        if self.scoring is None:
            scores = -squares.T / n if is_separate else -squares.mean(axis=0) / n
            if residuals is None or not self.store_cv_results:
                return scores, None
            errors = np.square(residuals.values) * residuals.weight[:, None, None]
            return scores, _for_all_rows(errors, residuals, n, 0.0)
        assert residuals is not None
        is_weighted = residuals.weight > 0
        targets = np.where(is_weighted[:, None], residuals.targets, 0)
        predictions = targets[:, :, None] - residuals.values
        if "sample_weight" in for_scorer or (
            not get_config()["enable_metadata_routing"] and (residuals.weight != 1).any()
        ):
            for_scorer = {**for_scorer, "sample_weight": residuals.weight}
        score = partial(self._scorer(), _Predictions(), **for_scorer)
        picks = range(len(squares)) if is_separate else [0 if is_flat else slice(None)]
        by_alpha = np.moveaxis(predictions, 2, 0)
        scores = np.array([[score(p[:, j], targets[:, j]) for j in picks] for p in by_alpha], float)
        scores = scores if is_separate else scores[:, 0]
        if not self.store_cv_results:
            return scores, None
        predictions[~is_weighted] = np.nan
        return scores, _for_all_rows(predictions, residuals, n, np.nan)

    def _needs_each_fit(self, source: Source, is_score_unweighted: bool) -> bool:
        """Whether the folds' moments cannot give the scores, or would cost more than the fits."""
        needs_rows = self.scoring not in _BY_MOMENTS or is_score_unweighted
        if isinstance(source, ArraySource):
            return needs_rows or suits_rows(source)
        if needs_rows:
            raise ValueError(
                f"scoring={self.scoring!r} with cv needs the rows in memory. Use cv=None, or one "
                f"of {', '.join(map(repr, _BY_MOMENTS[1:]))}, weighted as the fit is."
            )
        return False

    def _fit_each(self, source: Source, X: Any, y: Any, alphas: Floats, params: Any) -> _Search:
        ridge = Ridge(fit_intercept=self.fit_intercept)
        if get_config()["enable_metadata_routing"]:
            ridge.set_fit_request(sample_weight=True)
        scoring = self._scorer()
        search = GridSearchCV(
            ridge, {"alpha": alphas}, cv=self.cv, scoring=scoring, error_score="raise"
        )
        best = search.fit(X, y, **params).best_estimator_
        return _Search(search.cv_results_["mean_test_score"], best._affine, np.ndim(y) == 1)

    def _by_moments(self, source: Source, folding: Any, alphas: Floats) -> _Search:
        d, (folds, n) = source.n_columns, folding
        moments = FoldMoments.gather(source, folds, n, doubled_moments)
        t, total = moments.whole.mean.shape[1] - d, np.zeros(len(alphas))
        for fold, test in enumerate(moments.tests):
            path = RidgePath.of(moments.training(fold), d, bool(self.fit_intercept), alphas)
            score = partial(moments.mean_squared_errors, fold, path.equations, np.arange(d))
            errors = np.array([score(path.slopes(target), target) for target in range(t)])
            variances = test.scatter[0].diagonal()[d:, None] / test.weight[0]
            total += self._score_errors(errors, variances, len(folds[fold].test)).mean(axis=0)
        if np.isnan(total).any():
            warn(
                "R² is not defined on a fold of one row, so the first penalty was taken. "
                'Use cv=None, or scoring="neg_mean_squared_error".',
                UndefinedMetricWarning,
            )
        affine = self._refit(moments.whole, np.full(t, alphas[_best(total)]), source, n)
        return _Search(total / len(folds), affine, moments.is_flat)

    def _score_errors(self, errors: Floats, variances: Floats, n_rows: int) -> Floats:
        if self.scoring not in (None, "r2"):
            return -np.sqrt(errors) if "root" in self.scoring else -errors
        unexplained = np.divide(errors, variances, out=np.sign(errors), where=variances > 0)
        return np.asarray(1 - unexplained if n_rows > 1 else unexplained * np.nan)

    def _refit(self, data: RegressionData, penalties: Floats, source: Source, n: int) -> Affine:
        epsilon = float(np.finfo(source.dtype).eps)
        options = _direct.SolveOptions(penalties, bool(self.fit_intercept), 0.0, epsilon, n)
        solution = _direct.solve(data, options)
        solution.doubts.report(source.column_names)
        return solution.affine


def _best(scores: Floats) -> Array:
    return np.asarray(np.where(np.isnan(scores), -np.inf, scores).argmax(axis=0))


def _for_all_rows(values: Floats, residuals: Residuals, n: int, filler: float) -> Floats:
    if len(values) == n:
        return values
    whole = np.full((n, *values.shape[1:]), filler)
    whole[residuals.positions] = values
    return whole
