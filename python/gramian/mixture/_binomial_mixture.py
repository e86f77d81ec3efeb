"""The binomial mixture estimator."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from gramian._base.checks import check_floats, check_integer, check_shares, name_columns
from gramian._base.incremental import skips_weightless
from gramian._base.memory import row_blocks
from gramian._base.storage.records import record
from gramian._base.storage.rules import Layout, array
from gramian._base.types import Array, DataLike, Seed
from gramian._em.family import Steps
from gramian._em.starts import Starter
from gramian._sources import Extent, Source
from gramian._sources.frames import imputed_like
from gramian._stats.survey import Survey
from gramian.mixture._arguments import TRIALS, check_bounded, check_weights, takes_extra
from gramian.mixture._base import COMPONENT_LIST, mixture_state
from gramian.mixture._binomials import BinomialFamily, BinomialParameters, Counts, fair_coins
from gramian.mixture._discrete import DiscreteMixture


@takes_extra(
    "trials : array-like of shape (n,) or (n, d), optional",
    "How many attempts each count is out of, in place of ``n_trials``.",
)
class BinomialMixture(DiscreteMixture[BinomialParameters]):
    """A mixture of products of binomials, or with one trial of Bernoullis, fitted by EM.

    ``X`` is (n, d) counts of successes, and NaN marks a missing one. Each method takes ``trials``,
    of shape (n,) or (n, d), in place of ``n_trials``. Likelihoods include the coefficients.

    Parameters
    ----------
    n_components : int, default=1
        The number of components, k.
    n_trials : int, default=1
        How many attempts each count is out of.
    probs_init : array-like of shape (k, d), optional
        Starting probabilities. With one column, shape (k,) serves too.
    fixed : tuple of {"weights", "probs"}, default=()
        What stays at its starting value. Fixed weights are equal unless ``weights_init`` is given.
    tol, max_iter, n_init, init_params, weights_init, assignment, random_state, warm_start
        As in :class:`GaussianMixture`. The default start is the likeliest of up to 32.
    verbose, verbose_interval
        Likewise.

    Attributes
    ----------
    weights_ : ndarray of shape (k,)
    probs_ : ndarray of shape (k, d)
        Each component's chance of success in each column, which may be 0 or 1.
    converged_, n_iter_, lower_bound_, lower_bounds_, n_features_in_, feature_names_in_
        As in :class:`GaussianMixture`.

    References
    ----------
    McLachlan and Peel (2000). Finite Mixture Models, chapter 5. Wiley.

    Examples
    --------
    >>> from gramian import BinomialMixture
    >>> heads = [[5], [9], [8], [4], [7]]
    >>> coins = BinomialMixture(2, n_trials=10, probs_init=[[0.6], [0.5]], fixed=("weights",))
    >>> coins.fit(heads).probs_.round(3).tolist()
    [[0.797], [0.52]]
    """

    probs_: Array

    _records: ClassVar[Layout] = {
        "parameters": record(BinomialParameters),
        "statistics": record(Counts),
        "family": record(BinomialFamily),
    }
    _state = mixture_state(
        _records,
        {"weights_": array("k", lists=True), "probs_": array("k d", lists=True)},
        {"collapsed_": COMPONENT_LIST},
    )

    def __init__(
        self,
        n_components: int = 1,
        *,
        n_trials: int = 1,
        probs_init: ArrayLike | None = None,
        weights_init: ArrayLike | None = None,
        fixed: Sequence[str] = (),
        assignment: str = "soft",
        init_params: str = "auto",
        n_init: int = 1,
        tol: float | str = "auto",
        max_iter: int = 100,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.n_trials = n_trials
        self.probs_init = probs_init
        self.weights_init = weights_init
        self.fixed = fixed
        self.assignment = assignment
        self.init_params = init_params
        self.n_init = n_init
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    @classmethod
    def from_parameters(cls, weights: ArrayLike, probs: ArrayLike, n_trials: int = 1) -> Self:
        """Make a fitted mixture from its parameters. A fit starts from them.

        Parameters
        ----------
        weights : array-like of shape (k,)
        probs : array-like of shape (k, d)
        n_trials : int, default=1

        Returns
        -------
        mixture : BinomialMixture
        """
        probs = check_bounded("probs", probs, most=1)
        k = len(probs)
        weights = check_weights("weights", weights, k)
        model = cls(k, n_trials=n_trials, weights_init=weights.copy(), probs_init=probs.copy())
        return model._adopt(BinomialParameters(weights, probs))

    def fit(
        self,
        X: DataLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        trials: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        checkpoint: str | Path | None = None,
    ) -> Self:
        return self._fit(self._counts(X, trials, sample_weight, labels), checkpoint)

    @skips_weightless
    def partial_fit(
        self,
        X: DataLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        trials: ArrayLike | None = None,
        labels: ArrayLike | None = None,
    ) -> Self:
        return self._partial_fit(self._counts(X, trials, sample_weight, labels))

    def fit_predict(
        self,
        X: DataLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        trials: ArrayLike | None = None,
        labels: ArrayLike | None = None,
    ) -> Array:
        return self.fit(X, y, sample_weight, trials=trials, labels=labels).predict(X, trials=trials)

    def predict(self, X: DataLike, *, trials: ArrayLike | None = None) -> Array:
        return self._predict(self._counts(X, trials), "label")

    def predict_proba(self, X: DataLike, *, trials: ArrayLike | None = None) -> Array:
        return self._predict(self._counts(X, trials), "probability")

    def predict_log_proba(self, X: DataLike, *, trials: ArrayLike | None = None) -> Array:
        return self._predict(self._counts(X, trials), "log_probability")

    def score_samples(self, X: DataLike, *, trials: ArrayLike | None = None) -> Array:
        return self._predict(self._counts(X, trials), "log_total")

    def score(
        self,
        X: DataLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        trials: ArrayLike | None = None,
    ) -> float:
        return self._score(self._counts(X, trials, sample_weight))

    def aic(
        self,
        X: DataLike,
        sample_weight: ArrayLike | None = None,
        *,
        trials: ArrayLike | None = None,
    ) -> float:
        return self._criteria(self._counts(X, trials, sample_weight))["aic"]

    def bic(
        self,
        X: DataLike,
        sample_weight: ArrayLike | None = None,
        *,
        trials: ArrayLike | None = None,
    ) -> float:
        return self._criteria(self._counts(X, trials, sample_weight))["bic"]

    def icl(
        self,
        X: DataLike,
        sample_weight: ArrayLike | None = None,
        *,
        trials: ArrayLike | None = None,
    ) -> float:
        return self._criteria(self._counts(X, trials, sample_weight))["icl"]

    def impute(
        self, X: DataLike, return_std: bool = False, *, trials: ArrayLike | None = None
    ) -> Any:
        """Replace each NaN by its expected count, given the rest of its row.

        Parameters
        ----------
        X : array-like of shape (n, d)
        return_std : bool, default=False

        Returns
        -------
        filled : ndarray or frame of shape (n, d)
            A frame, with the labels of ``X``, if that is one. ``np.asarray`` gives its array.
        std : ndarray or frame of shape (n, d)
            Only with ``return_std``: the conditional standard deviations, 0 in observed cells.
        """
        source = self._counts(X, trials)
        result = source.map_chunks(partial(self._parameters_for(source).impute, return_std))
        return imputed_like(X, result, return_std)

    def sample(self, n_samples: int = 1, *, trials: ArrayLike | None = None) -> tuple[Array, Array]:
        """Draw counts, grouped by component unless ``trials`` gives each row a place of its own.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows, n.

        Returns
        -------
        X : ndarray of shape (n, d)
        y : ndarray of shape (n,)
            The component that each row came from.
        """
        weights, probs = self._parameters()
        d, is_placed = probs.shape[1], trials is not None
        components, rng = self._draw_components(weights, n_samples, d, shuffled=is_placed)
        attempts = TRIALS.check("trials", self._trials(trials), Extent(n_samples, d))
        if not (np.isfinite(attempts) & (attempts >= 0) & (attempts == np.floor(attempts))).all():
            raise ValueError("trials must be whole numbers of at least 0.")
        rows = np.empty((n_samples, d), np.int64)
        for block in row_blocks(0, n_samples, d):
            rows[block] = rng.binomial(attempts[block].astype(np.int64), probs[components[block]])
        return rows, components

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _trials(self, trials: Any) -> Any:
        return check_integer("n_trials", self.n_trials, least=1) if trials is None else trials

    def _counts(self, X: Any, trials: Any, weight: Any = None, labels: Any = None) -> Source:
        return self._source(X, weight, labels, {TRIALS: self._trials(trials)})

    def _prepare(self, source: Source) -> tuple[Survey, Starter[BinomialParameters]]:
        k, probs = self.n_components, None
        if self.probs_init is not None:
            probs = check_bounded("probs_init", self.probs_init, most=1)
            probs = check_floats("probs_init", probs, (k, source.n_columns))
        # First, because this pass finds a bad count by its row in the source and not in a sample.
        _, successes, failures = self._check_cells(source)
        survey = Survey(source, k).enlarge_sample(source.n_columns)
        if len(untried := np.flatnonzero(successes + failures == 0)):
            raise ValueError(
                f"No count in {name_columns(untried, source.column_names)} has any trials, so "
                "there is nothing to learn of it. Drop what was never tried."
            )
        family = BinomialFamily(self._fixed_names(), self.assignment == "hard")
        return survey, self._starter(family, BinomialParameters, probs, probs)

    def _check_cells(self, source: Source) -> Counts:
        steps = Steps(source, BinomialFamily())
        coins = fair_coins(
            self.n_components if "labels" in source.extra_names else 1, source.n_columns
        )
        return Counts._make(part.sum(axis=0) for part in steps.expect(coins).statistics)

    def _publish(self, parameters: BinomialParameters) -> dict[str, Any]:
        return {"weights_": parameters.weights, "probs_": parameters.probs}

    def _read_attributes(self, edited: set[str]) -> BinomialParameters:
        self._require_fitted("probs_")
        probs = check_bounded("probs_", self.probs_, most=1)
        return BinomialParameters(check_shares("weights_", self.weights_, len(probs)), probs)

    def _shape(self, parameters: BinomialParameters) -> dict[str, Any]:
        return {"n_features": parameters.probs.shape[1], "n_components": len(parameters.probs)}

    def _free_parameters(self, k: int, d: int) -> dict[str, int]:
        return {"probs": k * d}
