"""Logistic regression."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from gramian import _gramian
from gramian._base.checks import check_choice, check_number, warn
from gramian._base.estimator import COLUMNS, on_request
from gramian._base.storage.records import record
from gramian._base.storage.rules import LABELS, NUMBER, TEXT, array, optional, satisfies
from gramian._base.storage.state import UNFITTED, SavedState
from gramian._base.types import Array, DataLike, Floats, Output, Seed
from gramian._sources import Chunk, as_source
from gramian._sources.base import mask_weightless, refuse_iterator
from gramian._sources.labels import CLUSTERS, accuracy
from gramian._sources.libraries import is_sparse
from gramian._sources.sparse import as_core
from gramian._stats.affine import Affine
from gramian.linear_model._base import COEFFICIENTS, STANDARD_ERRORS, LinearModel
from gramian.linear_model._inference import (
    ErrorOptions,
    Inference,
    check_clusters,
    check_inference,
    mark_unknown,
)
from gramian.linear_model._logistic_fit import MOST_FOR_NEWTON, fit_logistic
from gramian.linear_model._table import Text, coefficient_table

_SOLVERS = ("auto", "newton-cholesky", "lbfgs", "gd", "sgd", "newton-cg", "sag", "saga")
_GIVEN = COEFFICIENTS | {"classes_": array("_", LABELS, lists=True)}
_FITTED = COLUMNS | {"affine": record(Affine), **_GIVEN, "weight": NUMBER, "solver_": TEXT}
_FITTED |= {"loss_curve_": array("_", lists=True), "n_iter_": array("1", "iu")}
_SCORE_A_CLASS = satisfies(
    lambda state: not state or len(state["classes_"]) == max(len(np.atleast_2d(state["coef_"])), 2),
    "one with as many classes_ as coef_ scores",
)


class LogisticRegression(ClassifierMixin, LinearModel):
    """Binary or multinomial logistic regression that reaches the optimum in any units.

    Parameters
    ----------
    penalty : {"l1", "l2", "elasticnet", None}, optional
        Deprecated in scikit-learn, and still honoured: "l1" means ``l1_ratio=1``, "l2" means
        ``l1_ratio=0``, and None means ``C=np.inf``.
    C : float, default=1.0
        The inverse strength of the penalty. ``np.inf`` means none.
    l1_ratio : float, default=0.0
        The share of the penalty that is L1, which makes coefficients exactly zero. The rest is L2.
    dual : bool, default=False
        True is refused.
    tol : float, optional
        The relative error in the coefficients at which to stop. The default leaves under 1e-6.
        With an L1 penalty, the share of it by which an optimality condition may fail: 1e-9.
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", optional
        Positive factors on the weights of each class's rows.
    random_state : int, RandomState or Generator, optional
        Orders the rows for "sgd". The default is a fixed seed.
    solver : {"auto", "newton-cholesky", "lbfgs", "gd", "sgd"}, default="auto"
        "auto" is Newton's method up to 1,024 coefficients, and then L-BFGS, which a penalised fit
        also tries first where Hessians are dear. "newton-cg", "sag" and "saga" mean "auto".
        An L1 penalty is fitted by proximal Newton. With ``l1_ratio=1``,
        "liblinear" fits that library's model, whose intercept is penalised too.
    max_iter : int, optional
        By default 200 for Newton's method, and 10,000 for the others. With the default and up to
        1,024 coefficients, Newton's method takes over from the others after 1,000 iterations.
    warm_start : bool, default=False
        Start from the last fit.
    intercept_scaling : float, default=1
        For "liblinear", what divides the intercept's penalty.
    verbose, n_jobs
        scikit-learn's options, which change nothing here.
    cov_type : {"classical", "HC0", "HC1", "HC2", "HC3", "cluster"}, default="classical"
        The kind of standard errors of an unpenalised fit, as in ``LinearRegression``. "HC2" and
        "HC3" need two classes.
    weight_type : {"frequency", "precision"}, default="frequency"
        What ``sample_weight`` times ``class_weight`` means to the standard errors: a number of
        identical rows, or a weight whose scale does not matter, such as a sampling weight.

    Attributes
    ----------
    classes_ : ndarray of shape (k,)
    coef_ : ndarray of shape (1, d) for two classes, and otherwise (k, d)
    intercept_ : ndarray of shape (1,) or (k,)
    coef_stderr_, intercept_stderr_ : ndarray
        Only without a penalty. They are inf for what the data do not determine.
    solver_ : {"newton-cholesky", "proximal-newton", "lbfgs", "gd", "sgd"}
        The method that finished the fit.
    n_iter_ : ndarray of shape (1,)
        The number of iterations on all rows.
    loss_curve_ : ndarray
        The penalised loss over the total weight, after each iteration on all rows.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only if ``X`` had named columns.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), The Elements of Statistical Learning, section 4.4.

    Albert and Anderson (1984), On the existence of maximum likelihood estimates in logistic
    regression models, Biometrika 71(1).

    Examples
    --------
    >>> from gramian import LogisticRegression
    >>> X, y = [[0]] * 4 + [[1]] * 4, [1, 0, 0, 0, 1, 1, 1, 0]
    >>> LogisticRegression(C=float("inf")).fit(X, y).predict_proba([[1]])
    array([[0.25, 0.75]])
    """

    __metadata_request__fit = on_request("clusters")

    _state = SavedState(
        UNFITTED,
        _FITTED,
        _FITTED | STANDARD_ERRORS,
        optional(COLUMNS) | _GIVEN,
        check=_SCORE_A_CLASS,
    )

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float | None = None,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Mapping[Any, float] | str | None = None,
        random_state: Seed = None,
        solver: str = "auto",
        max_iter: int | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        cov_type: str = "classical",
        weight_type: str = "frequency",
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.cov_type = cov_type
        self.weight_type = weight_type

    def fit(
        self,
        X: DataLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        clusters: ArrayLike | None = None,
    ) -> Self:
        """Fit, with a ``ConvergenceWarning`` if the classes are separated.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,)
            Class labels: whole numbers or text.
        sample_weight : array-like of shape (n,), optional
            How many times each row counts.
        clusters : array-like of shape (n,) or (n, 2), optional
            For ``cov_type="cluster"``: labels of the sets of rows that may be correlated, in one
            way or two.

        Returns
        -------
        self
        """
        self._check_options()
        penalties = self._penalties()
        check_clusters(self.cov_type, clusters)
        refuse_iterator(X, "LogisticRegression")
        source = self._source_with_target(X, y, sample_weight, {CLUSTERS: clusters})
        warm = self._present_affine() if self.warm_start and hasattr(self, "coef_") else None
        with self._fitting(source):
            fit = fit_logistic(source, self, *penalties, warm)
            self._forget()
            self.classes_, self._affine, self.loss_curve_, self.solver_, self._weight = fit[:5]
            self.coef_ = fit.affine.slopes.astype(source.dtype)
            self.intercept_ = fit.affine.intercepts.astype(source.dtype)
            self.n_iter_ = np.array([len(fit.losses)], np.int32)
            if (errors := fit.errors) is not None:
                self._inference = fit.inference
                self.coef_stderr_ = errors[:, :-1].astype(source.dtype)
                self.intercept_stderr_ = errors[:, -1].astype(source.dtype)
        return self

    def decision_function(self, X: DataLike) -> Array:
        """Return ``X @ coef_.T + intercept_``.

        Parameters
        ----------
        X : array-like of shape (n, d)

        Returns
        -------
        scores : ndarray of shape (n, k)
            For two classes, the log-odds (n,) of the second.
        """
        source = as_source(X).keep_sparse()
        return source.predict(partial(_decide, self._affine_for(source)))

    def predict(self, X: DataLike) -> Array:
        """Return the likeliest class of each row.

        Parameters
        ----------
        X : array-like of shape (n, d)

        Returns
        -------
        y : ndarray of shape (n,)
        """
        source = as_source(X).keep_sparse()
        scores = _class_scores(self._affine_for(source))
        return source.predict(partial(_classify, scores, np.asarray(self.classes_)))

    def predict_proba(self, X: DataLike) -> Array:
        """Return each class's probability, in the order of ``classes_``.

        Parameters
        ----------
        X : array-like of shape (n, d)

        Returns
        -------
        probabilities : ndarray of shape (n, k)
        """
        return self._predict(X, "probability")

    def predict_log_proba(self, X: DataLike) -> Array:
        """Return the logarithms of the probabilities, unclipped.

        Parameters
        ----------
        X : array-like of shape (n, d)

        Returns
        -------
        log_probabilities : ndarray of shape (n, k)
        """
        return self._predict(X, "log_probability")

    def score(
        self, X: DataLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the weighted share of the rows whose class is predicted.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            How many times each row counts.

        Returns
        -------
        accuracy : float
        """
        source = self._source_with_target(X, y, sample_weight).keep_sparse()
        scores = _class_scores(self._affine_for(source))
        return accuracy(source, np.asarray(self.classes_), partial(_likeliest, scores))

    def summary(self) -> Text:
        """Return a plain-text table of the coefficients, their standard errors and z tests.

        Returns
        -------
        table : str
            Its method ``to_frame`` returns the numbers as a pandas DataFrame.
        """
        self._require_stderr(
            f'They need C=np.inf, so no L1 or L2 penalty, and solver="newton-cholesky" past '
            f"{MOST_FOR_NEWTON} coefficients."
        )
        inference = self._inference or Inference.released(self._weight, self.fit_intercept)
        labels, rows = self.classes_.tolist(), inference.rows
        titles = {c: f"Score of class {c!r}; the classes' scores sum to 0" for c in labels}
        if len(labels) == 2:
            titles = {labels[1]: f"Log-odds of class {labels[1]!r} against {labels[0]!r}"}
        likelihood = -rows * self.loss_curve_[-1] if len(self.loss_curve_) else math.nan
        heading = f"Logistic regression: {rows:,.10g} rows, log-likelihood {likelihood:.8g}"
        first = next(iter(titles))
        titles[first] = f"{heading}\n{titles[first]}"
        return coefficient_table(self, "class", titles, None, inference.describe(None))

    @property
    def coef_cov_(self) -> Array:
        """The covariance of ``coef_.ravel()``, without a penalty: (d, d), or (k d, k d)."""
        if self._inference is None:
            raise AttributeError("coef_cov_ needs a fit that has standard errors, with C=np.inf.")
        covariance, errors = self._inference.covariance, self.coef_stderr_
        if covariance is None:  # The classes are separated.
            covariance = mark_unknown(np.zeros((1, errors.size, errors.size)), errors)
        return np.asarray(self._inference.published(covariance, errors.dtype)[0])

    def _predict(self, X: DataLike, output: Output) -> Array:
        source = as_source(X).keep_sparse()
        return source.predict(partial(_score, _class_scores(self._affine_for(source)), output))

    def _check_options(self) -> None:
        self._check_shared_options((*_SOLVERS, "liblinear"))
        if self.penalty is not None:
            check_choice("penalty", self.penalty, ("l1", "l2", "elasticnet", "deprecated"))
        check_number(
            "l1_ratio", self.l1_ratio, most=1, also=[None] * (self.penalty != "elasticnet")
        )
        check_choice("dual", self.dual, (False, True))
        if self.dual:
            raise ValueError(
                'dual=True is not supported: it belongs to solver="liblinear". Use dual=False.'
            )
        check_choice("warm_start", self.warm_start, (False, True))
        if not (isinstance(self.C, Real) and float(self.C) > 1e-300):
            raise ValueError(
                f"C must be a positive number (over 1e-300) or np.inf, not {self.C!r}."
            )
        check_inference(self)
        for name, default in ErrorOptions._field_defaults.items():
            if (value := getattr(self, name)) != default and self.penalty and math.inf > self.C:
                raise ValueError(
                    f'{name}="{value}" is for standard errors, which a penalised fit lacks. '
                    "Use C=np.inf."
                )
        weights = self.class_weight
        if not (isinstance(weights, Mapping | None) or str(weights) == "balanced"):
            raise ValueError(f'class_weight must be None, "balanced" or a dict, not {weights!r}.')

    def _adapt_counterpart(self, counterpart: Any) -> None:
        super()._adapt_counterpart(counterpart)
        if self._penalties()[1] and self.solver != "liblinear":
            counterpart.solver = "saga"  # So that it can be fitted again.

    def _penalties(self) -> tuple[float, float]:
        """Return the L2 and the L1 penalty, or refuse a solver that does not take them."""
        given = float(self.l1_ratio or 0)
        ratio = {"l1": 1.0, "l2": 0.0, None: 0.0}.get(self.penalty, given)
        if given not in (0, ratio):
            warn(
                f"penalty={self.penalty!r} overrides l1_ratio={given:g}. Give only l1_ratio and C."
            )
        strength = 0.0 if self.penalty is None else 1 / float(self.C)
        l2, l1 = strength * (1 - ratio), strength * ratio
        if l1 and self.solver in ("lbfgs", "gd", "sgd"):
            raise ValueError(f'solver="{self.solver}" takes no L1 penalty. Use solver="auto".')
        if self.solver == "liblinear":
            if l2 or not l1:
                raise ValueError(
                    'solver="liblinear" is supported only with l1_ratio=1 and a finite C: it '
                    'penalises the intercept, and so fits another model. Use solver="auto".'
                )
            check_number("intercept_scaling", self.intercept_scaling)
            if self.fit_intercept and not self.intercept_scaling:
                raise ValueError("intercept_scaling must be positive. Use fit_intercept=False.")
        return l2, l1


def _class_scores(affine: Affine) -> tuple[Floats, Floats, Floats]:
    """Return a score for each class: with two, the first one's is zero."""
    centre, slopes, at_centre, _ = affine
    if len(slopes) > 1:
        return centre, slopes, at_centre
    return centre, np.concatenate([np.zeros_like(slopes), slopes]), np.append(0.0, at_centre)


def _score(scores: tuple[Floats, Floats, Floats], output: Output, rows: Array) -> Array:
    if not is_sparse(rows):
        return _gramian.affine_predict(rows, *scores, output)
    centre, slopes, at_centre = scores
    found = _gramian.sparse_project(as_core(rows), None, centre, slopes, False)
    found = _gramian.softmax(found, -at_centre, output)
    return found if output == "label" else found.astype(rows.dtype, copy=False)


def _classify(scores: tuple[Floats, Floats, Floats], classes: Array, rows: Array) -> Array:
    return classes.take(_score(scores, "label", rows))


def _likeliest(scores: tuple[Floats, Floats, Floats], chunk: Chunk) -> Array:
    return _score(scores, "label", mask_weightless(chunk, scores[0]))


def _decide(affine: Affine, rows: Array) -> Array:
    scores = affine.apply(rows)
    return scores[:, 0] if scores.shape[1] == 1 else scores
