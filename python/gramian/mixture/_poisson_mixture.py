"""The Poisson mixture estimator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from gramian._base.checks import check_floats, check_shares, name_columns
from gramian._base.incremental import skips_weightless
from gramian._base.memory import row_blocks
from gramian._base.storage.records import record
from gramian._base.storage.rules import Layout, array
from gramian._base.types import Array, DataLike, Seed
from gramian._em.online import rows_to_keep
from gramian._em.starts import Starter
from gramian._sources import Chunk, Extent, Source
from gramian._sources.frames import imputed_like
from gramian._sources.libraries import is_sparse
from gramian._sources.sampling import as_sample
from gramian._stats.survey import Survey
from gramian.mixture._arguments import EXPOSURE, check_bounded, check_weights, takes_extra
from gramian.mixture._axes import leading_axes
from gramian.mixture._base import COMPONENT_LIST, mixture_state
from gramian.mixture._discrete import DiscreteMixture
from gramian.mixture._poissons import (
    PoissonFamily,
    PoissonParameters,
    Tally,
    root_rates,
    tally,
    unit_rates,
)

# k-means sees sparse rows along this many more axes than there are components.
_SPARE_AXES = 4
# Such rows are cheap, and each says little.
_SPARSE_SAMPLE_ROWS = 2**14


@takes_extra(
    "exposure : float or array-like of shape (n,) or (n, d), optional",
    "The time, area or population over which each count was taken, by default 1.",
)
class PoissonMixture(DiscreteMixture[PoissonParameters]):
    """A mixture of products of Poissons, fitted by EM.

    ``X`` is (n, d) counts, dense or sparse, and NaN marks a missing one. Each method takes
    ``exposure``, and a count's mean is its exposure times its rate. Likelihoods include the
    factorials.

    Parameters
    ----------
    n_components : int, default=1
        The number of components, k.
    rates_init : array-like of shape (k, d), optional
        Starting rates. With one column, shape (k,) serves too.
    fixed : tuple of {"weights", "rates"}, default=()
        What stays at its starting value. Fixed weights are equal unless ``weights_init`` is given.
    tol, max_iter, n_init, init_params, weights_init, assignment, random_state, warm_start
        As in :class:`GaussianMixture`. The default start is the likeliest of up to 32.
    verbose, verbose_interval
        Likewise.

    Attributes
    ----------
    weights_ : ndarray of shape (k,)
    rates_ : ndarray of shape (k, d)
        Each component's mean count in each column, for a unit of exposure. It may be 0.
    converged_, n_iter_, lower_bound_, lower_bounds_, n_features_in_, feature_names_in_
        As in :class:`GaussianMixture`.

    References
    ----------
    McLachlan and Peel (2000). Finite Mixture Models, chapter 5. Wiley.

    Examples
    --------
    >>> from gramian import PoissonMixture
    >>> claims, years = [[1], [3], [2], [40], [110]], [1, 2, 3, 1, 2]
    >>> model = PoissonMixture(2, random_state=0).fit(claims, exposure=years)
    >>> sorted(model.rates_[:, 0].round(3).tolist())
    [1.0, 50.0]
    """

    rates_: Array

    _records: ClassVar[Layout] = {
        "parameters": record(PoissonParameters),
        "statistics": record(Tally),
        "family": record(PoissonFamily),
    }
    _state = mixture_state(
        _records,
        {"weights_": array("k", lists=True), "rates_": array("k d", lists=True)},
        {"collapsed_": COMPONENT_LIST},
    )

    def __init__(
        self,
        n_components: int = 1,
        *,
        rates_init: ArrayLike | None = None,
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
        self.n_components, self.rates_init = n_components, rates_init
        self.weights_init, self.fixed, self.assignment = weights_init, fixed, assignment
        self.init_params, self.n_init, self.tol, self.max_iter = init_params, n_init, tol, max_iter
        self.warm_start, self.random_state = warm_start, random_state
        self.verbose, self.verbose_interval = verbose, verbose_interval

    @classmethod
    def from_parameters(cls, weights: ArrayLike, rates: ArrayLike) -> Self:
        """Make a fitted mixture from its parameters. A fit starts from them.

        Parameters
        ----------
        weights : array-like of shape (k,)
        rates : array-like of shape (k, d)

        Returns
        -------
        mixture : PoissonMixture
        """
        rates = check_bounded("rates", rates)
        weights = check_weights("weights", weights, len(rates))
        model = cls(len(rates), weights_init=weights.copy(), rates_init=rates.copy())
        return model._adopt(PoissonParameters(weights, rates))

    def fit(
        self,
        X: DataLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        checkpoint: str | Path | None = None,
    ) -> Self:
        return self._fit(self._counts(X, exposure, sample_weight, labels), checkpoint)

    @skips_weightless
    def partial_fit(
        self,
        X: DataLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
        labels: ArrayLike | None = None,
    ) -> Self:
        return self._partial_fit(self._counts(X, exposure, sample_weight, labels))

    def fit_predict(
        self,
        X: DataLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
        labels: ArrayLike | None = None,
    ) -> Array:
        return self.fit(X, y, sample_weight, exposure=exposure, labels=labels).predict(
            X, exposure=exposure
        )

    def predict(self, X: DataLike, *, exposure: ArrayLike | None = None) -> Array:
        return self._predict(self._counts(X, exposure), "label")

    def predict_proba(self, X: DataLike, *, exposure: ArrayLike | None = None) -> Array:
        return self._predict(self._counts(X, exposure), "probability")

    def predict_log_proba(self, X: DataLike, *, exposure: ArrayLike | None = None) -> Array:
        return self._predict(self._counts(X, exposure), "log_probability")

    def score_samples(self, X: DataLike, *, exposure: ArrayLike | None = None) -> Array:
        return self._predict(self._counts(X, exposure), "log_total")

    def score(
        self,
        X: DataLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
    ) -> float:
        return self._score(self._counts(X, exposure, sample_weight))

    def aic(
        self,
        X: DataLike,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
    ) -> float:
        return self._criteria(self._counts(X, exposure, sample_weight))["aic"]

    def bic(
        self,
        X: DataLike,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
    ) -> float:
        return self._criteria(self._counts(X, exposure, sample_weight))["bic"]

    def icl(
        self,
        X: DataLike,
        sample_weight: ArrayLike | None = None,
        *,
        exposure: ArrayLike | None = None,
    ) -> float:
        return self._criteria(self._counts(X, exposure, sample_weight))["icl"]

    def impute(
        self, X: DataLike, return_std: bool = False, *, exposure: ArrayLike | None = None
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
        source = self._counts(X, exposure)
        result = source.map_chunks(partial(self._parameters_for(source).impute, return_std))
        return imputed_like(X, result, return_std)

    def sample(
        self, n_samples: int = 1, *, exposure: ArrayLike | None = None
    ) -> tuple[Array, Array]:
        """Draw counts, grouped by component unless ``exposure`` gives each row a place of its own.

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
        weights, rates = self._parameters()
        d, is_placed = rates.shape[1], exposure is not None
        components, rng = self._draw_components(weights, n_samples, d, shuffled=is_placed)
        amounts = EXPOSURE.check("exposure", exposure if is_placed else 1.0, Extent(n_samples, d))
        if not (np.isfinite(amounts) & (amounts >= 0)).all():
            raise ValueError("exposure must be finite and at least 0.")
        rows = np.empty((n_samples, d), np.int64)
        for block in row_blocks(0, n_samples, d):
            rows[block] = rng.poisson(amounts[block] * rates[components[block]])
        return rows, components

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _counts(self, X: Any, exposure: Any, weight: Any = None, labels: Any = None) -> Source:
        return self._source(X, weight, labels, {EXPOSURE: 1.0 if exposure is None else exposure})

    def _to_fit(self, source: Source, *, resume: bool) -> Source:
        rows = source.keep_sparse() if source.is_sparse else source.converted_once()
        return super()._to_fit(rows, resume=resume)

    def _to_score(self, source: Source) -> Source:
        return source.keep_sparse()

    def _rows_to_keep(self, n_columns: int) -> int:
        # They are kept dense, and a rate needs no more rows for there being other columns.
        return rows_to_keep(self.n_components, 1)

    def _run(self, source: Source, *, resume: bool, path: Any = None) -> None:
        super()._run(source, resume=resume, path=path)
        if self._running is not None:  # Later rows have other constants.
            self._running = self._running._replace(family=self._family())

    def _family(self) -> PoissonFamily:
        return PoissonFamily(self._fixed_names(), self.assignment == "hard")

    def _prepare(self, source: Source) -> tuple[Survey, Starter[PoissonParameters]]:
        k, rates = self.n_components, None
        if self.rates_init is not None:
            rates = check_bounded("rates_init", self.rates_init)
            rates = check_floats("rates_init", rates, (k, source.n_columns))
        weight, counts, exposures, constant, sparse_chunks = self._check_cells(source)
        if len(unexposed := np.flatnonzero(exposures == 0)):
            raise ValueError(
                f"X has only NaN, or no exposure, in {name_columns(unexposed, source.column_names)}"
                ", so there is nothing to learn of it. Drop what was never observed."
            )
        # A Poisson's variance is its mean.
        survey = Survey.of_known(source, k, float(weight), counts / weight).enlarge_sample(
            len(counts)
        )
        family = replace(
            self._family(), constant=float(constant / weight), exposure=exposures / weight
        )
        if sparse_chunks and (rates is None or self._starting_weights() is None):
            survey.sample_size = max(survey.sample_size, _SPARSE_SAMPLE_ROWS)
            sample = as_sample([survey.first_draw])
            if is_sparse(roots := root_rates(sample)) and source.n_columns > k + _SPARE_AXES:
                axes = leading_axes(Chunk(roots, None, sample.weight), k + _SPARE_AXES)
                family = replace(family, axes=axes)
        centres = None if rates is None else family.project(np.sqrt(rates))
        return survey, self._starter(family, PoissonParameters, rates, centres)

    def _check_cells(self, source: Source) -> _Totals:
        return source.reduce(_chunk_totals, lambda *pair: _Totals._make(map(np.add, *pair)))

    def _publish(self, parameters: PoissonParameters) -> dict[str, Any]:
        return {"weights_": parameters.weights, "rates_": parameters.rates}

    def _read_attributes(self, edited: set[str]) -> PoissonParameters:
        self._require_fitted("rates_")
        rates = check_bounded("rates_", self.rates_)
        return PoissonParameters(check_shares("weights_", self.weights_, len(rates)), rates)

    def _shape(self, parameters: PoissonParameters) -> dict[str, Any]:
        return {"n_features": parameters.rates.shape[1], "n_components": len(parameters.rates)}

    def _free_parameters(self, k: int, d: int) -> dict[str, int]:
        return {"rates": k * d}


class _Totals(NamedTuple):
    """Sums over all rows. The constant is the log-likelihood's terms that have no parameter."""

    weight: float
    counts: Array
    exposures: Array
    constant: float
    sparse_chunks: int


def _chunk_totals(chunk: Chunk) -> _Totals:
    unlabelled = chunk._replace(extras={"exposure": chunk.extras["exposure"]})
    sums, constant = tally(unit_rates(1, chunk.rows.shape[1]), unlabelled, "constant")
    weight, counts, exposures = (part[0] for part in sums)
    return _Totals(weight, counts, exposures, constant, int(is_sparse(chunk.rows)))
