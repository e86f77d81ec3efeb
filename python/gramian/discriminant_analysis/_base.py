"""What the linear and quadratic discriminants share."""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from gramian import _gramian
from gramian._checks import check_choice, check_number, check_shares, warn
from gramian._estimator import Estimator
from gramian._sources import Source, as_source
from gramian._statistics import diagonals, log_shares
from gramian._types import Array, Floats, Form, Gaussians, Output
from gramian.discriminant_analysis._class_statistics import ClassStatistics, gather_classes
from gramian.discriminant_analysis._floor import floored_factors
from gramian.discriminant_analysis._shrinkage import delegate, ledoit_wolf, shrink

_PRIOR_SUM_SLACK = 1e-5


class Discriminant(ClassifierMixin, Estimator, ABC):
    """Bayes' rule on one Gaussian a class."""

    _form: ClassVar[Form]
    _solvers: ClassVar[tuple[str, ...]]

    solver: str
    shrinkage: float | str | None
    priors: Any
    store_covariance: bool
    tol: float
    covariance_estimator: Any

    @abstractmethod
    def _check_classes(self, classes: ClassStatistics, source: Source) -> None:
        """Refuse classes that this model cannot be fitted to."""

    @abstractmethod
    def _store(self, covariances: Floats, priors: Floats, dtype: np.dtype[Any]) -> None:
        """Set the attributes that are this model's own."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit in one pass over the rows, or two with ``shrinkage="auto"``.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,)
            Class labels: whole numbers or text.
        sample_weight : array-like of shape (n,), optional
            How many times each row counts.
        """
        self._check_options()
        source = as_source(X, y, sample_weight)
        if not source.has_target:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        by_class = self.shrinkage == "auto" or self.covariance_estimator is not None
        with self._fitting(source):
            self._fit_classes(gather_classes(source, "full" if by_class else self._form), source)
        return self

    def predict(self, X: Any) -> Array:
        """Return the likeliest class of each row, of shape (n,)."""
        source = self._source_to_predict(X)
        return source.predict(partial(_predict_classes, self._gaussians, self.classes_))

    def predict_proba(self, X: Any) -> Array:
        """Return each class's posterior probability, of shape (n, k)."""
        return self._predict(X, "probability")

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithms of the posterior probabilities, unclipped, of shape (n, k)."""
        return self._predict(X, "log_probability")

    def _check_options(self) -> None:
        check_choice("solver", self.solver, self._solvers)
        check_number("shrinkage", self.shrinkage, most=1, also=["auto", None])
        check_number("tol", self.tol)
        check_choice("store_covariance", self.store_covariance, (False, True))
        if self.covariance_estimator is not None:
            if not hasattr(self.covariance_estimator, "fit"):
                raise ValueError("covariance_estimator must be None or have a fit method.")
            if self.shrinkage:
                raise ValueError("Set only one of covariance_estimator and shrinkage.")

    def _fit_classes(self, classes: ClassStatistics, source: Source) -> None:
        if len(classes.labels) < 2:
            raise ValueError(
                f"y has only 1 class of positive weight, {classes.labels.tolist()[0]!r}. "
                "Give rows of at least two classes."
            )
        self._check_classes(classes, source)
        shares, means, covariances = _gramian.gaussian_estimate(classes.form, classes.moments)
        priors = shares if self.priors is None else self._given_priors(len(shares))
        covariances = self._regularise(covariances, classes, source)
        if classes.form != self._form:
            covariances = (shares[:, None, None] * covariances).sum(axis=0, keepdims=True)
        factors, offset = floored_factors(
            self._form, covariances, classes, self.tol, source.column_names
        )
        self._statistics = classes
        self._gaussians = Gaussians(self._form, log_shares(priors) + offset, means, factors)
        self.classes_ = classes.labels.copy()
        self.priors_ = priors.astype(source.dtype)
        self.means_ = means.astype(source.dtype)
        self.__dict__.pop("covariance_", None)
        self._store(covariances, priors, source.dtype)

    def _given_priors(self, n_classes: int) -> Floats:
        priors = check_shares("priors", self.priors, n_classes)
        total = float(priors.sum())
        if abs(total - 1) > _PRIOR_SUM_SLACK:
            warn(f"The priors do not sum to 1 but to {total:g}, so they were divided by that.")
        return priors / total

    def _regularise(self, covariances: Floats, classes: ClassStatistics, source: Source) -> Floats:
        if self.covariance_estimator is not None:
            return delegate(source, classes, self.covariance_estimator)
        if self.shrinkage == "auto":
            return ledoit_wolf(source, classes, covariances)
        if self.shrinkage:
            level = diagonals(covariances).mean(axis=1, keepdims=True)
            return shrink(covariances, float(self.shrinkage), level)
        return covariances

    def _source_to_predict(self, X: Any) -> Source:
        self._require_fitted("_gaussians")
        source = as_source(X)
        self._check_columns(source, self.n_features_in_)
        return source

    def _predict(self, X: Any, output: Output) -> Array:
        return self._source_to_predict(X).predict(partial(predict_rows, self._gaussians, output))


def predict_rows(gaussians: Gaussians, output: Output, rows: Array) -> Array:
    return _gramian.gaussian_predict(rows, gaussians, output)


def _predict_classes(gaussians: Gaussians, classes: Array, rows: Array) -> Array:
    return classes.take(predict_rows(gaussians, "label", rows))
