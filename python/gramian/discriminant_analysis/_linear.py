"""Linear discriminant analysis."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gramian import _gramian
from gramian._base.checks import check_integer
from gramian._base.incremental import TooFewRowsError
from gramian._base.range import narrowed
from gramian._base.storage.records import RECORD, Plain, record
from gramian._base.storage.rules import array, exact
from gramian._base.types import Array, DataLike, Floats, Gaussians
from gramian._gaussian.conditioning import impute_rows
from gramian._gaussian.covariances import TIED
from gramian._sources.estimator import Transformer
from gramian._stats.affine import Affine, map_rows
from gramian._stats.classes import ClassStatistics
from gramian._stats.groups import log_shares
from gramian.discriminant_analysis._base import Discriminant, discriminant_state
from gramian.discriminant_analysis._classifier import predict_rows
from gramian.discriminant_analysis._wide import WideGaussians


def _migrate_version_1(state: Plain) -> Plain:
    if "affine" in state:  # It and the frame were bare tuples.
        centre, slopes, at_centre = state.pop("affine")
        shift = (slopes * centre).sum(axis=1)
        state["scores"] = {RECORD: "affine", "centre": centre, "slopes": slopes}
        state["scores"] |= {"at_centre": at_centre, "intercepts": at_centre - shift}
        state["origin"], state["directions"] = state.pop("frame")
    return state


class LinearDiscriminantAnalysis(Transformer, Discriminant):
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
        How many columns ``transform`` gives: by default the most, ``min(k - 1, d)``.
    store_covariance : bool, default=False
        Set ``covariance_`` with the "svd" solver too.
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
    scalings_ : ndarray of shape (d, min(k - 1, d))
        The directions that best separate the classes, scaled to unit variance within a class.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        Each direction's share of the variance between the classes.
    means_ : ndarray of shape (k, d)
    priors_ : ndarray of shape (k,)
    xbar_ : ndarray of shape (d,)
        The mean of ``means_``, weighted by ``priors_``.
    classes_ : ndarray of shape (k,)
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only if ``X`` had named columns.

    References
    ----------
    Hastie, Tibshirani and Friedman (2009), The Elements of Statistical Learning, section 4.3.

    Ledoit and Wolf (2004), "A well-conditioned estimator for large-dimensional covariance
    matrices", Journal of Multivariate Analysis 88(2).

    Examples
    --------
    >>> from gramian import LinearDiscriminantAnalysis
    >>> model = LinearDiscriminantAnalysis().fit([[-1], [1], [1], [7]], ["a", "a", "b", "b"])
    >>> model.predict([[0], [5]]).tolist()
    ['a', 'b']
    """

    _model = TIED
    _solvers = ("svd", "lsqr", "eigen")
    _state = discriminant_state(
        _model.form,
        {"scores": record(Affine), "coef_": array("t d"), "intercept_": array("t")}
        | {"origin": exact("d"), "directions": exact("c d")}
        | {"xbar_": array("d"), "scalings_": array("d _")}
        | {"explained_variance_ratio_": array("c"), "covariance_?": array("d d")},
        migrations={1: _migrate_version_1},
    )

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: ArrayLike | None = None,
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

    def decision_function(self, X: DataLike) -> Array:
        """Return ``X @ coef_.T + intercept_``.

        Parameters
        ----------
        X : array-like of shape (n, d)

        Returns
        -------
        scores : ndarray of shape (n, k), or (n,) for two classes
            For two classes, the log-odds of the second.
        """
        return self._source_to_predict(X).predict(partial(_decide, self._gaussians, self._scores))

    def transform(self, X: DataLike) -> Array:
        """Return ``(X - xbar_) @ scalings_[:, :n_components]``, or its expectation under NaN.

        Parameters
        ----------
        X : array-like of shape (n, d)

        Returns
        -------
        scores : ndarray of shape (n, n_components)
        """
        scores = self._source_to_predict(X).predict(
            partial(_transform, self._gaussians, self._origin, self._directions)
        )
        return self._as_output(scores)

    @property
    def _n_features_out(self) -> int:
        return len(self.explained_variance_ratio_)

    _max_components = _n_features_out  # scikit-learn's `transform` reads it.

    def _adapt_counterpart(self, counterpart: Any) -> None:
        counterpart.solver = "svd"  # With any other, its `transform` is missing or uncentred.

    def _check_classes(self, classes: ClassStatistics) -> None:
        k, d = classes.moments.mean.shape
        if classes.moments.weight.sum() <= k and not classes.moments.scatter.any():
            raise TooFewRowsError(
                f"X has too few rows: each of the {k} classes has only 1 sample, which leaves no "
                "covariance to estimate. Give more rows than classes."
            )
        if self.n_components is not None:
            most = min(k - 1, d)
            if check_integer("n_components", self.n_components, least=1) > most:
                raise (ValueError if self.n_components > d else TooFewRowsError)(
                    f"n_components cannot be larger than min(n_features, n_classes - 1) = {most}, "
                    f"but is {self.n_components}."
                )

    def _store(
        self, covariances: Floats, shares: Floats, priors: Floats, dtype: np.dtype[Any]
    ) -> None:
        means = self._gaussians.means
        log_priors = log_shares(priors)
        if len(means) == 2:
            centre = means.mean(axis=0)
            whitened = self._whiten(means[1:] - means[:1])
            at_centre = np.diff(log_priors)
        else:
            centre = _average(means, shares)
            whitened = self._whiten(means - centre)
            at_centre = log_priors - np.square(whitened).sum(axis=1) / 2
        slopes = self._to_slopes(whitened)
        self._scores = Affine.about(centre, slopes, at_centre)
        self.coef_ = slopes.astype(dtype)
        self.intercept_ = self._scores.intercepts.astype(dtype)
        self._store_directions(priors, dtype)
        if self.store_covariance or self.solver != "svd":
            self.covariance_ = narrowed("covariance_", covariances[0], dtype)

    def _store_directions(self, priors: Floats, dtype: np.dtype[Any]) -> None:
        """Find Fisher's directions, by an SVD of the whitened class means."""
        means = self._gaussians.means
        centre, most = _average(means, priors), min(len(means) - 1, means.shape[1])
        between = self._whiten((means - centre) * np.sqrt(priors)[:, None])
        _, values, axes = _gramian.svd(between, False)
        scalings = self._to_slopes(axes[:most])
        variances = np.square(values[:most])
        self._origin, self._directions = centre, scalings[: self.n_components]
        self.xbar_, self.scalings_ = centre.astype(dtype), scalings.T.astype(dtype)
        shares = variances[: self.n_components] / (variances.sum() or 1)
        self.explained_variance_ratio_ = shares.astype(dtype)

    def _whiten(self, rows: Array) -> Array:
        """Return ``rows @ U``, where ``U @ U.T`` is the precision."""
        if isinstance(self._gaussians, WideGaussians):
            return self._gaussians.covariance.whiten(rows)
        return _gramian.matmul(rows, self._gaussians.factors[0])

    def _to_slopes(self, whitened: Array) -> Floats:
        """Return ``whitened @ U.T``."""
        if isinstance(self._gaussians, WideGaussians):
            slopes = self._gaussians.covariance.to_slopes(whitened)
        else:
            slopes = _gramian.matmul(whitened, self._gaussians.factors[0].T)
        return np.ascontiguousarray(slopes, np.float64)


def _average(means: Floats, weights: Floats) -> Floats:
    """Average about the first mean, so that a constant column stays exact."""
    return np.asarray(
        means[0] + (weights[:, None] / weights.sum() * (means - means[0])).sum(axis=0)
    )


def _decide(gaussians: Gaussians | WideGaussians, affine: Affine, rows: Array) -> Array:
    try:
        scores = _gramian.affine_predict(
            rows, affine.centre, affine.slopes, affine.at_centre, "score"
        )
    except _gramian.CellError as error:
        if not math.isnan(error.value):
            raise
        scores = _decide_incomplete(gaussians, affine, rows)
    return scores[:, 0] if scores.shape[1] == 1 else scores


def _decide_incomplete(gaussians: Gaussians | WideGaussians, affine: Affine, rows: Array) -> Array:
    """Score by the log-odds against a Gaussian at the centre, which is what the slopes give."""
    if isinstance(gaussians, WideGaussians):
        odds = gaussians.predict("score", rows)
        return odds if odds.shape[1] > 2 else odds[:, 1:] - odds[:, :1]
    form, log_weights, means, factors = gaussians
    if len(means) > 2:
        log_weights = np.append(log_weights - np.logaddexp.reduce(log_weights), 0.0)
        gaussians = Gaussians(form, log_weights, np.vstack([means, affine.centre]), factors)
    logs = predict_rows(gaussians, "log_probability", rows)
    return logs[:, :-1] - logs[:, -1:] if len(means) > 2 else logs[:, 1:] - logs[:, :1]


def _transform(
    gaussians: Gaussians | WideGaussians, centre: Floats, axes: Floats, rows: Array
) -> Array:
    try:
        return map_rows(centre, axes, None, rows)
    except _gramian.CellError as error:
        if not math.isnan(error.value):
            raise
    if isinstance(gaussians, WideGaussians):
        return map_rows(centre, axes, None, gaussians.impute(rows)).astype(rows.dtype, copy=False)
    return map_rows(centre, axes, None, impute_rows(gaussians, False, rows))
