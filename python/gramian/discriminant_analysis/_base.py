"""What the linear and quadratic discriminants share."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Sized
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from gramian import _gramian
from gramian._base.checks import (
    as_generator,
    check_choice,
    check_integer,
    check_number,
    check_order,
    check_shares,
    listing,
    name_columns,
    warn,
)
from gramian._base.estimator import Columns, on_request
from gramian._base.incremental import (
    Incremental,
    TooFewRowsError,
    incremental_state,
    skips_weightless,
)
from gramian._base.memory import check_sample_fits, row_blocks
from gramian._base.rounding import Doubts, judge_columns
from gramian._base.storage.records import record
from gramian._base.storage.rules import LABELS, Layout, array, either
from gramian._base.storage.state import SavedState
from gramian._base.types import Array, DataLike, Floats, Form, Gaussians, Output, Seed
from gramian._gaussian.covariances import CovarianceModel
from gramian._gaussian.floors import MUTED, floor_classes, muted_columns
from gramian._sources import Chunk, Source
from gramian._sources.base import MissingCellError, mask_weightless, refuse_iterator
from gramian._sources.estimator import SourceEstimator
from gramian._sources.labels import accuracy
from gramian._stats.classes import ClassStatistics, gather_classes
from gramian._stats.groups import (
    diagonals,
    log_shares,
    pool_statistics,
    variances_of,
    with_constant,
)
from gramian.discriminant_analysis._class_rows import (
    ClassRows,
    ClassSummary,
    declare,
    gather_summary,
    merge,
)
from gramian.discriminant_analysis._missing import expect_classes
from gramian.discriminant_analysis._shrinkage import Shrinkage, delegate, ledoit_wolf
from gramian.discriminant_analysis._wide import WideGaussians, floor_pooled, pool_rows

_PRIOR_SUM_SLACK = 1e-5
# A column counts for nothing once shrinkage has multiplied its variance by this.
_SWAMPED = 1e6


def discriminant_state(form: Form, own: Layout, **options: Any) -> SavedState:
    """Declare the state of k classes, with the attributes that are a model's own."""
    gaussians, summary = record(Gaussians, form=form), record(ClassStatistics, form=form)
    if form == "tied":
        gaussians = either(gaussians, record(WideGaussians))
        summary = either(summary, record(ClassRows))
    shared = {"gaussians": gaussians, "classes_": array("k", LABELS)}
    shared |= {"priors_": array("k"), "means_": array("k d")}
    return incremental_state(summary, shared | own, **options)


class Discriminant(ClassifierMixin, SourceEstimator, Incremental[ClassSummary]):
    """Bayes' rule on one Gaussian a class."""

    __metadata_request__fit = __metadata_request__partial_fit = on_request("sample_weight")

    _model: ClassVar[CovarianceModel]
    _solvers: ClassVar[tuple[str, ...]]

    solver: str
    shrinkage: float | str | None
    priors: Any
    store_covariance: bool
    tol: float
    covariance_estimator: Any
    _gaussians: Any

    @abstractmethod
    def _check_classes(self, classes: ClassStatistics) -> None:
        """Refuse classes that this model cannot be fitted to."""

    @abstractmethod
    def _store(
        self, covariances: Floats, shares: Floats, priors: Floats, dtype: np.dtype[Any]
    ) -> None:
        """Set the attributes that are this model's own."""

    def fit(
        self, X: DataLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit in one pass over the rows, two with ``shrinkage="auto"``, or by EM if X has NaN.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,)
            Class labels: whole numbers or text. Not needed if ``X`` brings its own target.
        sample_weight : array-like of shape (n,), optional
            How many times each row counts.

        Returns
        -------
        self : estimator
        """
        self._check_options()
        if option := self._inexact_option():
            refuse_iterator(X, option)
        source = self._source_with_target(X, y, sample_weight)
        source, columns = source if option else source.expect_one_pass(), Columns.of(source)
        with self._fitting(source):
            try:
                classes = self._gather(source, "full" if option else self._model.form)
            except MissingCellError as error:
                if option:
                    fault = f"{option} needs complete rows, unlike a number for shrinkage."
                    raise ValueError(f"{fault} {error}") from None
                option = "NaN in X"
                source.require_repeatable(f"{error} Fitting with NaN")
                classes = expect_classes(source, self._model, self._shrinkage())
            self._estimate(classes, columns, source)
            self._keep(f"with {option}. Call fit on all the rows." if option else classes, columns)
        return self

    @skips_weightless
    def partial_fit(
        self,
        X: DataLike,
        y: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows, as few as one. The result is the exact fit to all rows so far.

        Parameters
        ----------
        X : array-like of shape (n, d)
            Without NaN.
        y : array-like of shape (n,)
        classes : array-like of shape (k,), optional
            Not needed, since a class may first appear at any time. If it is given, ``y`` must keep
            to it, and the model predicts only once each of these classes has rows.
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        self : estimator
        """
        source = self._source_with_target(X, y, sample_weight)
        return self._partial_fit(source, partial(self._gather_complete, classes))

    def predict(self, X: DataLike) -> Array:
        """Return the likeliest class of each row.

        Parameters
        ----------
        X : array-like of shape (n, d)
            NaN marks a missing cell, which is integrated out.

        Returns
        -------
        y : ndarray of shape (n,)
        """
        source = self._source_to_predict(X)
        return source.predict(partial(_predict_classes, self._gaussians, self.classes_))

    def predict_proba(self, X: DataLike) -> Array:
        """Return each class's posterior probability.

        Parameters
        ----------
        X : array-like of shape (n, d)

        Returns
        -------
        probabilities : ndarray of shape (n, k)
        """
        return self._predict(X, "probability")

    def predict_log_proba(self, X: DataLike) -> Array:
        """Return the logarithms of the posterior probabilities, unclipped.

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
        """Return the share of the rows, by weight, whose class is predicted right.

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
        self._require_fitted()
        source = self._source_with_target(X, y, sample_weight)
        self._check_columns(source, self.n_features_in_)
        return accuracy(source, self.classes_, partial(_predict_codes, self._gaussians))

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> tuple[Array, Array]:
        """Draw rows and their classes from the model, in random order.

        Parameters
        ----------
        n_samples : int, default=1
        random_state : int, RandomState or Generator, optional

        Returns
        -------
        X : ndarray of shape (n_samples, d)
        y : ndarray of shape (n_samples,)
        """
        self._require_fitted()
        n, random = check_integer("n_samples", n_samples, least=1), as_generator(random_state)
        means, priors = self._gaussians.means, self.priors_.astype(np.float64)
        k, d = means.shape
        check_sample_fits(n, d)
        rows, codes = np.empty((n, d), self._dtype_name), np.empty(n, np.intp)
        for block in row_blocks(0, n, 1):
            codes[block] = random.choice(k, len(codes[block]), p=priors / priors.sum())
        for block in row_blocks(0, n, d):
            noise = random.standard_normal(rows[block].shape)
            rows[block] = _colour(self._gaussians, codes[block], noise) + means[codes[block]]
        return rows, self.classes_.take(codes)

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

    def _inexact_option(self) -> str | None:
        if self.covariance_estimator is not None:
            return "covariance_estimator"
        return 'shrinkage="auto"' if self.shrinkage == "auto" else None

    def _gather(self, source: Source, form: Form) -> ClassSummary:
        if self._model.is_shared and self.covariance_estimator is None:
            return gather_summary(source, form)
        return gather_classes(source, form)

    def _gather_complete(self, declared: Any, source: Source) -> ClassSummary:
        try:
            summary = self._gather(source, self._model.form)
        except MissingCellError as error:
            raise ValueError(f"partial_fit cannot be exact with NaN, unlike fit. {error}") from None
        return summary if declared is None else declare(summary, declared)

    def _merge_summaries(self, first: ClassSummary, second: ClassSummary) -> ClassSummary:
        return merge(self._model.form, first, second)

    def _estimate(
        self, summary: ClassSummary, columns: Columns, source: Source | None = None
    ) -> None:
        classes = summary.classes if isinstance(summary, ClassRows) else summary
        _check_labels(classes)
        self._check_classes(classes)
        pooled = pool_statistics(classes.form, classes.moments)
        centre, total = pooled.mean[0], variances_of(pooled.scatter)[0] / pooled.weight[0]
        constant, suspects = judge_columns(centre, total, columns.dtype)
        if constant:
            moments = with_constant(classes.moments, constant, centre[constant])
            classes, total[constant] = classes._replace(moments=moments), 0
        shares, means, covariances = _gramian.gaussian_estimate(classes.form, classes.moments)
        check_order("priors", self.priors, classes.labels.tolist())
        priors = shares if self.priors is None else self._given_priors(len(shares))
        if isinstance(summary, ClassRows):
            shared = pool_rows(summary, constant, self.shrinkage)
            least, is_stored = shared.variances, self.store_covariance or self.solver != "svd"
            covariances = shared.dense()[None] if is_stored else np.empty((1, 0, 0))
            low_rank, muted, singular = floor_pooled(shared, total, self.tol)
            self._gaussians = WideGaussians.of(log_shares(priors), means, low_rank, centre)
        else:
            covariances = self._regularise(covariances, classes, source)
            if classes.form != self._model.form:
                covariances = (shares[:, None, None] * covariances).sum(axis=0, keepdims=True)
            least = diagonals(covariances).min(axis=0)
            factors, muted, singular = floor_classes(self._model, covariances, total, self.tol)
            # This makes a log density -(distance² + log det) / 2.
            offset = len(total) * math.log(2 * math.pi) / 2 - int(muted.sum()) * math.log(MUTED)
            log_weights = log_shares(priors) + offset
            self._gaussians = Gaussians(self._model.form, log_weights, means, factors)
        Doubts([j for j in suspects if least[j] < _SWAMPED * total[j]]).report(columns.column_names)
        self._report_floors(muted, np.atleast_2d(singular), classes.labels, columns.column_names)
        self.classes_ = classes.labels.copy()
        self.priors_ = priors.astype(columns.dtype)
        self.means_ = means.astype(columns.dtype)
        self.__dict__.pop("covariance_", None)
        self._store(covariances, shares, priors, columns.dtype)

    def _report_floors(
        self, muted: Array, singular: Array, labels: Array, names: tuple[str, ...] | None
    ) -> None:
        if muted.any():
            columns = name_columns(np.flatnonzero(muted), names)
            message = f"X is constant in {columns}, which the model ignores. Drop such columns."
            warn(message, benign=self._model.is_shared)
        if singular.any():
            owner = "the pooled classes"
            if not self._model.is_shared:
                owner = listing("class", map(repr, labels[singular.any(axis=1)].tolist()))
            columns = name_columns(np.flatnonzero(singular.any(axis=0)), names)
            warn(
                f"The covariance of {owner} is singular, and was floored: within a class, X is "
                f"constant or collinear in {columns}. Drop redundant columns, or set shrinkage."
            )

    def _given_priors(self, n_classes: int) -> Floats:
        if isinstance(self.priors, Sized) and len(self.priors) > n_classes:
            raise TooFewRowsError(
                f"priors must have shape ({n_classes},), one for each class in y, "
                f"but has {len(self.priors)} entries."
            )
        priors = check_shares("priors", self.priors, n_classes)
        total = float(priors.sum())
        if abs(total - 1) > _PRIOR_SUM_SLACK:
            warn(f"The priors do not sum to 1 but to {total:g}, so they were divided by that.")
        return priors / total

    def _shrinkage(self) -> Shrinkage:
        return Shrinkage(0.0 if isinstance(self.shrinkage, str) else float(self.shrinkage or 0))

    def _regularise(
        self, covariances: Floats, classes: ClassStatistics, source: Source | None
    ) -> Floats:
        if source is not None and self.covariance_estimator is not None:
            covariances = delegate(source, classes, self.covariance_estimator)
        elif source is not None and self.shrinkage == "auto":
            covariances = ledoit_wolf(source, classes, covariances)
        return self._shrinkage().apply(covariances)

    def _predict(self, X: Any, output: Output) -> Array:
        return self._source_to_predict(X).predict(partial(predict_rows, self._gaussians, output))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _colour(gaussians: Gaussians | WideGaussians, codes: Array, noise: Floats) -> Array:
    """Give standard normal ``noise``, which is overwritten, the covariances of these classes."""
    if isinstance(gaussians, WideGaussians):
        return gaussians.covariance.colour(noise)
    form, _, _, factors = gaussians
    noise[:, muted_columns(factors)] = 0
    # Sorting gathers the rows that share a factor, however many classes there are.
    owners, origin = codes % len(factors), np.zeros(noise.shape[1])
    order = owners.argsort(kind="stable")
    for members in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
        factor = factors[owners[members[0]]]
        noise[members] = _gramian.gaussian_colour(form, origin, factor, noise[members])
    return noise


def _check_labels(classes: ClassStatistics) -> None:
    if len(empty := classes.labels[classes.moments.weight == 0]):
        raise TooFewRowsError(
            f"There are no rows of {listing('class', map(repr, empty.tolist()))}, which classes "
            "declared. Give some, or start again without classes."
        )
    if len(classes.labels) < 2:
        raise TooFewRowsError(
            f"y has only 1 class of positive weight, {classes.labels.tolist()[0]!r}. "
            "Give rows of at least two classes."
        )


def predict_rows(gaussians: Gaussians | WideGaussians, output: Output, rows: Array) -> Array:
    if isinstance(gaussians, WideGaussians):
        return gaussians.predict(output, rows)
    return _gramian.gaussian_predict(rows, gaussians, output, missing=True)


def _predict_codes(gaussians: Gaussians | WideGaussians, chunk: Chunk) -> Array:
    return predict_rows(gaussians, "label", mask_weightless(chunk, gaussians.means[0]))


def _predict_classes(gaussians: Gaussians | WideGaussians, classes: Array, rows: Array) -> Array:
    return classes.take(predict_rows(gaussians, "label", rows))
