"""Mixture discriminant analysis."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from gramian._base.checks import as_generator, check_order, listing, name_columns, warn
from gramian._base.estimator import COLUMNS
from gramian._base.storage import rules
from gramian._base.storage.state import UNFITTED, SavedState
from gramian._base.types import Array, DataLike, Floats, Seed
from gramian._em.family import SingularComponentError
from gramian._em.kmeans import draw_seed
from gramian._gaussian.covariances import covariance_model
from gramian._sources import Chunk
from gramian._sources.labels import class_codes, with_labels
from gramian._stats.classes import ClassStatistics, count_numbers, gather_chunk, merge_classes
from gramian._stats.groups import log_shares
from gramian.discriminant_analysis._class_mixtures import ClassColumns, ClassMixtures
from gramian.discriminant_analysis._classifier import BayesClassifier, check_labels
from gramian.mixture._member import check_count, fit_member, member_rule, survey_for


class MixtureDiscriminantAnalysis(BayesClassifier):
    """A classifier whose classes are Gaussian mixtures, for classes that one Gaussian does not fit.

    NaN marks a missing cell, which is integrated out in fitting and in every prediction.

    Parameters
    ----------
    n_components : "auto", int, or a list or dict of those, default="auto"
        The components of every class, or of each: in the order of ``classes_``, or by label.
        "auto" adds one at a time, until two in a row have not lowered the class's BIC.
    covariance_type : str, default="full"
        Any that :class:`GaussianMixture` takes. What it ties is tied within each class.
    priors : array-like of shape (k,), optional
        The classes' probabilities, by default their shares of the weight.
    max_components : int, default=10
        The most that "auto" gives a class.
    tol, reg_covar : float or "auto", default="auto"
    max_iter : int, default=100
    n_init : int, default=1
        These four are passed to each :class:`GaussianMixture`.
    random_state : int, RandomState or Generator, optional
        Seeds the starts.

    Attributes
    ----------
    mixtures_ : list of k GaussianMixture
        In the order of ``classes_``.
    n_components_ : ndarray of shape (k,)
    priors_ : ndarray of shape (k,)
    classes_ : ndarray of shape (k,)
    n_iter_ : int
        The most that any of the mixtures took.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only if ``X`` had named columns.

    References
    ----------
    Hastie and Tibshirani (1996), "Discriminant analysis by Gaussian mixtures", Journal of the Royal
    Statistical Society B 58(1).

    Fraley and Raftery (2002), "Model-based clustering, discriminant analysis, and density
    estimation", Journal of the American Statistical Association 97(458).

    Examples
    --------
    >>> from gramian import MixtureDiscriminantAnalysis
    >>> X = [[centre + step / 10] for centre in (0, 10, 20, 30) for step in range(10)]
    >>> y = (["even"] * 10 + ["odd"] * 10) * 2
    >>> model = MixtureDiscriminantAnalysis(random_state=0).fit(X, y)
    >>> model.n_components_.tolist(), model.predict([[11], [21]]).tolist()
    ([2, 2], ['odd', 'even'])
    """

    _state = SavedState(
        UNFITTED,
        COLUMNS
        | {"classes_": rules.array("k", rules.LABELS), "priors_": rules.array("k")}
        | {"mixtures_": rules.sequence(member_rule("d"), "k"), "n_iter_": rules.COUNT}
        | {"n_components_": rules.array("k", "iu"), "is_constant": rules.array("d", "b")}
        | {"dtype_name": rules.DTYPE_NAME},
    )

    def __init__(
        self,
        n_components: int | str | Sequence[int | str] | Mapping[Any, int | str] = "auto",
        *,
        covariance_type: str = "full",
        priors: ArrayLike | None = None,
        max_components: int = 10,
        tol: float | str = "auto",
        reg_covar: float | str = "auto",
        max_iter: int = 100,
        n_init: int = 1,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.priors = priors
        self.max_components = max_components
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.random_state = random_state

    def fit(
        self, X: DataLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit a mixture to the rows of each class.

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
        source = self._source_with_target(X, y, sample_weight)
        source.require_repeatable("Fitting mixtures")
        rng, whole = as_generator(self.random_state), survey_for(self, source)
        found = source.reduce_growing(_classes_of, merge_classes, count_numbers)
        check_labels(found)
        classes, k = found.labels, len(found.labels)
        labelled = with_labels(whole.source, partial(class_codes, classes=classes))
        columns = ClassColumns.of(labelled, k)
        counts = self._counts(classes.tolist(), columns.n_samples)
        priors = self._priors(classes, columns.weight / columns.weight.sum())
        floors: Any = [None] * k
        if self.reg_covar == "auto":
            floors = columns.floors(whole, covariance_model(self.covariance_type))
        with self._fitting(source):
            self.mixtures_ = []
            parts = classes.tolist(), columns.sources(labelled, whole), counts, floors
            for label, rows, count, least in zip(*parts, strict=True):
                try:
                    self.mixtures_.append(fit_member(self, rows, count, draw_seed(rng), least))
                except SingularComponentError as error:
                    raise ValueError(f"Class {label!r} cannot be fitted. {error}") from None
            self.classes_, self.priors_ = classes.copy(), priors.astype(source.dtype)
            self.n_components_ = np.array([each.n_components for each in self.mixtures_])
            self.n_iter_ = max(each.n_iter_ for each in self.mixtures_)
            self._is_constant, self._dtype_name = whole.variances == 0, source.dtype.name
            self._warn_about_fit(columns.observed == 0, source.column_names)
        return self

    def decision_function(self, X: DataLike) -> Array:
        """Return the log of each class's prior times its density.

        Parameters
        ----------
        X : array-like of shape (n, d)

        Returns
        -------
        scores : ndarray of shape (n, k), or (n,) for two classes
            For two classes, the log-odds of the second.
        """
        return self._source_to_predict(X).predict(partial(_decide, self._gaussians))

    def score_samples(self, X: DataLike) -> Array:
        """Return each row's log density over all the classes, which is low if it is like none.

        Parameters
        ----------
        X : array-like of shape (n, d)

        Returns
        -------
        log_densities : ndarray of shape (n,)
        """
        return self._predict(X, "log_total")

    @property
    def _gaussians(self) -> ClassMixtures:
        log_priors = log_shares(np.asarray(self.priors_, np.float64))
        mixtures = [each._parameters() for each in self.mixtures_]
        return ClassMixtures(log_priors, mixtures, np.flatnonzero(self._is_constant))

    def _draw(self, codes: Array, random: np.random.Generator) -> Floats:
        rows = np.empty((len(codes), self.n_features_in_))
        for code in np.unique(codes):
            mixture, places = self.mixtures_[code]._parameters(), np.flatnonzero(codes == code)
            counts = random.multinomial(len(places), mixture.weights / mixture.weights.sum())
            rows[random.permutation(places)] = mixture.draw(counts, random)
        rows[:, self._is_constant] = mixture.means[0, self._is_constant]
        return rows

    def _counts(self, labels: list[Any], n_samples: Floats) -> list[int | None]:
        """Return each class's number of components, or None where BIC is to choose."""
        given: Any = self.n_components
        if isinstance(given, Mapping):
            if set(given) != set(labels):
                odd = listing("label", sorted(map(repr, set(given) ^ set(labels))))
                raise ValueError(f"n_components must name just the classes in y: see {odd}.")
            given = [given[label] for label in labels]
        elif isinstance(given, str) or not np.iterable(given):
            given = [given] * len(labels)
        check_order("n_components", given, labels)
        counts = [check_count("n_components", count) for count in given]
        if len(counts) != len(labels):
            raise ValueError(
                f"n_components has {len(counts)} entries, but y has {len(labels)} classes."
            )
        for label, count, n in zip(labels, counts, n_samples, strict=True):
            if count is not None and count > n:
                raise ValueError(
                    f"Class {label!r} has too few rows: n_samples = {n:g}, but n_components = "
                    f"{count}. Use 'auto', or give a number for each class."
                )
        return counts

    def _warn_about_fit(self, unseen: Array, names: tuple[str, ...] | None) -> None:
        def name_classes(marks: Any) -> str:
            return listing("class", map(repr, self.classes_[marks].tolist()))

        if unseen.any():
            warn(
                f"X has only NaN in {name_columns(np.flatnonzero(unseen.any(axis=0)), names)} for "
                f"{name_classes(unseen.any(axis=1))}, so the mean of all the rows stands in. Add "
                "rows, or drop the column."
            )
        if self.max_iter and any(slow := [not each.converged_ for each in self.mixtures_]):
            warn(
                f"EM did not converge in max_iter={self.max_iter} iterations for "
                f"{name_classes(slow)}. Raise max_iter or tol.",
                ConvergenceWarning,
            )
        if any(collapsed := [bool(each.collapsed_) for each in self.mixtures_]):
            warn(
                f"A component collapsed on tied or collinear rows in {name_classes(collapsed)}, so "
                "the density has a spike. Use fewer components, or n_components='auto'.",
                ConvergenceWarning,
            )


def _classes_of(chunk: Chunk) -> ClassStatistics:
    return gather_chunk("diag", chunk._replace(rows=np.zeros((len(chunk.rows), 1))))


def _decide(mixtures: ClassMixtures, rows: Array) -> Array:
    if len(mixtures.mixtures) > 2:
        return mixtures.predict("score", rows)
    logs = mixtures.predict("log_probability", rows)
    return np.asarray(logs[:, 1] - logs[:, 0])
