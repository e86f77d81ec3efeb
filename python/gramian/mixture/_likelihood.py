"""What mixtures that are fitted by maximum likelihood share: constraints and criteria."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from gramian._base.checks import check_choice, listing, warn
from gramian._base.types import DataLike, Floats
from gramian._em.family import Parameters
from gramian._sources import Source
from gramian.mixture._arguments import check_weights
from gramian.mixture._methods import Mixture


class LikelihoodMixture(Mixture[Parameters]):
    """A mixture that takes NaN, a given start, ``fixed`` and ``assignment``, and has criteria."""

    weights_init: Any
    fixed: Any
    assignment: str

    @abstractmethod
    def _free_parameters(self, k: int, d: int) -> dict[str, int]:
        """Count the numbers in each kind of parameter but the weights, by its name in ``fixed``."""

    def aic(self, X: DataLike, sample_weight: ArrayLike | None = None) -> float:
        """Return Akaike's information criterion, ``2 p - 2 ln L`` for p parameters.

        Parameters
        ----------
        X : array-like of shape (n, d)
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        criterion : float
            Lower is better.
        """
        return self._criteria(self._source(X, sample_weight))["aic"]

    def bic(self, X: DataLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the Bayesian information criterion, ``p ln n - 2 ln L`` for p parameters.

        Parameters
        ----------
        X : array-like of shape (n, d)
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        criterion : float
            Lower is better.
        """
        return self._criteria(self._source(X, sample_weight))["bic"]

    def icl(self, X: DataLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the BIC plus twice the posteriors' entropy, which penalises overlap.

        Parameters
        ----------
        X : array-like of shape (n, d)
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        criterion : float
            Lower is better.
        """
        return self._criteria(self._source(X, sample_weight))["icl"]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _criteria(self, source: Source) -> dict[str, float]:
        count = self._count_parameters(len(self._parameters().weights), source.n_columns)
        return criteria(count, *self._totals(source))

    def _count_parameters(self, k: int, d: int) -> int:
        counts, fixed = {"weights": k - 1, **self._free_parameters(k, d)}, self._fixed_names()
        return sum(count for name, count in counts.items() if name not in fixed)

    def _check_options(self) -> None:
        super()._check_options()
        check_choice("assignment", self.assignment, ("soft", "hard"))
        self._fixed_names()

    def _family_options(self) -> dict[str, Any]:
        return {"fixed": self._fixed_names(), **super()._family_options()}

    def _fixed_names(self) -> tuple[str, ...]:
        fixed = () if self.fixed is None else self.fixed
        names = tuple(fixed) if np.iterable(fixed) and not isinstance(fixed, str) else (fixed,)
        for name in names:
            check_choice("Each name in fixed", name, ("weights", *self._free_parameters(1, 1)))
        return names

    def _starting_weights(self) -> Floats | None:
        k = self.n_components
        if self.weights_init is None:
            return np.full(k, 1 / k) if "weights" in self._fixed_names() else None
        return check_weights("weights_init", self.weights_init, k)

    def _warn_about_fit(self) -> None:
        super()._warn_about_fit()
        if not self.weights_.all():
            empty = listing("component", np.flatnonzero(self.weights_ == 0))
            warn(
                f"No rows belong to {empty}. Use fewer components or another start.",
                ConvergenceWarning,
            )

    def _adopt(self, parameters: Parameters, *, single: bool = False) -> Self:
        """Become a fitted mixture with these parameters, which came from no rows."""
        self._store(parameters, np.dtype(np.float32 if single else np.float64))
        self.n_features_in_ = self._shape(parameters)["n_features"]
        self.converged_, self.n_iter_ = False, 0
        self.lower_bound_, self.lower_bounds_ = -math.inf, []
        self.__dict__.update(self._findings(None, None, parameters))
        return self


def criteria(count: int, log_likelihood: float, entropy: float, weight: float) -> dict[str, float]:
    """Return the criteria of a fit with ``count`` parameters, given its rows' totals."""
    bic, aic = (count * charge - 2 * log_likelihood for charge in (math.log(weight), 2))
    return {"log_likelihood": log_likelihood, "bic": bic, "icl": bic + 2 * entropy, "aic": aic}
