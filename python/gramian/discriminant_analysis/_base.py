"""What the linear and quadratic discriminants share."""

from __future__ import annotations

import math
from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from gramian import _gramian
from gramian._base.checks import (
    check_choice,
    check_number,
    listing,
    name_columns,
    warn,
)
from gramian._base.estimator import Columns, on_request
from gramian._base.incremental import (
    Incremental,
    incremental_state,
    skips_weightless,
)
from gramian._base.rounding import Doubts, judge_columns
from gramian._base.storage.records import record
from gramian._base.storage.rules import LABELS, Layout, array, either
from gramian._base.storage.state import SavedState
from gramian._base.types import Array, DataLike, Floats, Form, Gaussians
from gramian._gaussian.covariances import CovarianceModel
from gramian._gaussian.floors import MUTED, floor_classes, muted_columns
from gramian._sources import Source
from gramian._sources.base import MissingCellError, refuse_iterator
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
from gramian.discriminant_analysis._classifier import BayesClassifier, check_labels
from gramian.discriminant_analysis._missing import expect_classes
from gramian.discriminant_analysis._shrinkage import Shrinkage, delegate, ledoit_wolf
from gramian.discriminant_analysis._wide import WideGaussians, floor_pooled, pool_rows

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


class Discriminant(BayesClassifier, Incremental[ClassSummary]):
    """Bayes' rule on one Gaussian a class."""

    __metadata_request__partial_fit = on_request("sample_weight")

    _model: ClassVar[CovarianceModel]
    _solvers: ClassVar[tuple[str, ...]]

    solver: str
    shrinkage: float | str | None
    store_covariance: bool
    tol: float
    covariance_estimator: Any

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

    def _draw(self, codes: Array, random: np.random.Generator) -> Floats:
        means = self._gaussians.means
        noise = random.standard_normal((len(codes), means.shape[1]))
        return np.asarray(_colour(self._gaussians, codes, noise) + means[codes])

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
        check_labels(classes)
        self._check_classes(classes)
        pooled = pool_statistics(classes.form, classes.moments)
        centre, total = pooled.mean[0], variances_of(pooled.scatter)[0] / pooled.weight[0]
        constant, suspects = judge_columns(centre, total, columns.dtype)
        if constant:
            moments = with_constant(classes.moments, constant, centre[constant])
            classes, total[constant] = classes._replace(moments=moments), 0
        shares, means, covariances = _gramian.gaussian_estimate(classes.form, classes.moments)
        priors = self._priors(classes.labels, shares)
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
