"""Bayes' rule: the priors and the predictions of every discriminant."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sized
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from gramian import _gramian
from gramian._base.checks import (
    as_generator,
    check_integer,
    check_order,
    check_shares,
    listing,
    warn,
)
from gramian._base.estimator import on_request
from gramian._base.incremental import TooFewRowsError
from gramian._base.memory import check_sample_fits, row_blocks
from gramian._base.types import Array, DataLike, Floats, Gaussians, Output, Seed
from gramian._sources import Chunk
from gramian._sources.base import mask_weightless
from gramian._sources.estimator import SourceEstimator
from gramian._sources.labels import accuracy
from gramian._stats.classes import ClassStatistics

_PRIOR_SUM_SLACK = 1e-5


class BayesClassifier(ClassifierMixin, SourceEstimator, ABC):
    """A classifier with a density for each class."""

    __metadata_request__fit = on_request("sample_weight")

    priors: Any
    priors_: Array
    classes_: Array
    # ``Gaussians``, or anything else that has ``means`` and ``predict(output, rows)``.
    _gaussians: Any
    _dtype_name: str

    @abstractmethod
    def _draw(self, codes: Array, random: np.random.Generator) -> Floats:
        """Draw a row from each of these classes."""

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
        self._require_fitted("classes_")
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
        self._require_fitted("classes_")
        n, random = check_integer("n_samples", n_samples, least=1), as_generator(random_state)
        priors = np.asarray(self.priors_, np.float64)
        k, d = len(priors), self.n_features_in_
        check_sample_fits(n, d)
        rows, codes = np.empty((n, d), self._dtype_name), np.empty(n, np.intp)
        for block in row_blocks(0, n, 1):
            codes[block] = random.choice(k, len(codes[block]), p=priors / priors.sum())
        for block in row_blocks(0, n, d):
            rows[block] = self._draw(codes[block], random)
        return rows, self.classes_.take(codes)

    def _priors(self, labels: Array, shares: Floats) -> Floats:
        if self.priors is None:
            return shares
        check_order("priors", self.priors, labels.tolist())
        if isinstance(self.priors, Sized) and len(self.priors) > len(labels):
            raise TooFewRowsError(
                f"priors must have shape ({len(labels)},), one for each class in y, "
                f"but has {len(self.priors)} entries."
            )
        priors = check_shares("priors", self.priors, len(labels))
        total = float(priors.sum())
        if abs(total - 1) > _PRIOR_SUM_SLACK:
            warn(f"The priors do not sum to 1 but to {total:g}, so they were divided by that.")
        return priors / total

    def _predict(self, X: Any, output: Output) -> Array:
        return self._source_to_predict(X).predict(partial(predict_rows, self._gaussians, output))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def check_labels(classes: ClassStatistics) -> None:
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


def predict_rows(gaussians: Any, output: Output, rows: Array) -> Array:
    if isinstance(gaussians, Gaussians):
        return _gramian.gaussian_predict(rows, gaussians, output, missing=True)
    return np.asarray(gaussians.predict(output, rows))


def _predict_codes(gaussians: Any, chunk: Chunk) -> Array:
    return predict_rows(gaussians, "label", mask_weightless(chunk, gaussians.means[0]))


def _predict_classes(gaussians: Any, classes: Array, rows: Array) -> Array:
    return classes.take(predict_rows(gaussians, "label", rows))
