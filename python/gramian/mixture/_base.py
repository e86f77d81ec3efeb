"""What all mixtures share: restarts, warnings, predictions and information criteria."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning

from gramian._checks import as_generator, check_choice, check_integer, check_number, listing, warn
from gramian._estimator import Estimator
from gramian._sources import Chunk, Source, as_source
from gramian._types import Array, Floats, Output
from gramian.mixture._em import Family, Parameters, Run, run_em
from gramian.mixture._starts import START_METHODS

Starter = Callable[[np.random.Generator], Parameters]


class Mixture(DensityMixin, Estimator, ABC, Generic[Parameters]):
    """A mixture fitted by EM. A subclass supplies the family of its components."""

    n_components: int
    tol: float | str
    max_iter: int
    n_init: int
    init_params: str
    random_state: Any
    warm_start: bool
    verbose: int
    verbose_interval: int
    weights_: Array

    @abstractmethod
    def _prepare(self, source: Source) -> tuple[Family[Parameters], Starter[Parameters]]:
        """Check the family's options. Return it, and a function that makes a start."""

    @abstractmethod
    def _store(self, parameters: Parameters, source: Source) -> None:
        """Set the fitted attributes."""

    @abstractmethod
    def _parameters_for(self, source: Source) -> Parameters:
        """Return the current parameters, having checked the source's columns against them."""

    @abstractmethod
    def _resume(self, source: Source) -> Parameters:
        """Return the current parameters, having checked that a fit can go on from them."""

    @staticmethod
    @abstractmethod
    def _predict_rows(parameters: Parameters, output: Output, rows: Array) -> Array: ...

    @staticmethod
    @abstractmethod
    def _sum_log_likelihood(parameters: Parameters, chunk: Chunk) -> float: ...

    @abstractmethod
    def _n_parameters(self) -> int: ...

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit by EM from ``n_init`` starts, and keep the best.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : ignored
        sample_weight : array-like of shape (n,), optional
            How many times each row counts.
        """
        self._check_options()
        source = as_source(X, sample_weight=sample_weight)
        least = max(self.n_components, 2)
        if (count := source.count_samples()) < least:
            raise ValueError(
                f"X has too few rows: n_samples = {count:g}, but n_components = "
                f"{self.n_components} needs at least {least}. Give more rows or fewer components."
            )
        with self._fitting(source):
            best = self._best_run(source)
            self._store(best.parameters, source)
            self.converged_ = best.converged
            self.n_iter_ = len(best.lower_bounds)
            self.lower_bound_ = best.lower_bound
            self.lower_bounds_ = best.lower_bounds
            self._warn_about(best)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, then return the likeliest component of each row, of shape (n,)."""
        return self.fit(X, y, sample_weight).predict(X)

    def predict(self, X: Any) -> Array:
        """Return the likeliest component of each row, of shape (n,)."""
        return self._predict(X, "label")

    def predict_proba(self, X: Any) -> Array:
        """Return each component's posterior probability, of shape (n, k)."""
        return self._predict(X, "probability")

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithms of the posterior probabilities, unclipped, of shape (n, k)."""
        return self._predict(X, "log_probability")

    def score_samples(self, X: Any) -> Array:
        """Return the log-likelihood of each row, of shape (n,)."""
        return self._predict(X, "log_total")

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the mean log-likelihood of the rows."""
        log_likelihood, weight = self._log_likelihood(X, sample_weight)
        return log_likelihood / weight

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """Return the Bayesian information criterion on ``X``. Lower is better."""
        log_likelihood, weight = self._log_likelihood(X, sample_weight)
        return self._n_parameters() * math.log(weight) - 2 * log_likelihood

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Return Akaike's information criterion on ``X``. Lower is better."""
        log_likelihood, _ = self._log_likelihood(X, sample_weight)
        return 2 * self._n_parameters() - 2 * log_likelihood

    def _check_options(self) -> None:
        for name in ("n_components", "n_init", "verbose_interval"):
            check_integer(name, getattr(self, name), least=1)
        for name in ("max_iter", "verbose"):
            check_integer(name, getattr(self, name), least=0)
        check_number("tol", self.tol, also=["auto"])
        check_choice("init_params", self.init_params, START_METHODS)
        check_choice("warm_start", self.warm_start, (False, True))

    def _best_run(self, source: Source) -> Run[Parameters]:
        rng = as_generator(self.random_state)
        family, make_start = self._prepare(source)
        run_from = partial(
            run_em, source, family, tol=self.tol, max_iter=self.max_iter, report=self._report
        )
        if self.warm_start and hasattr(self, "converged_"):
            return run_from(
                self._resume(source), lower_bound=getattr(self, "lower_bound_", -math.inf)
            )
        runs = (run_from(make_start(rng), lower_bound=-math.inf) for _ in range(self.n_init))
        # A collapsed component's likelihood measures the floor, not the fit.
        return max(runs, key=lambda run: (not run.collapsed, run.lower_bound))

    def _report(self, iteration: int, lower_bound: float) -> None:
        if self.verbose and (iteration == 1 or iteration % self.verbose_interval == 0):
            print(f"Iteration {iteration}: mean log-likelihood {lower_bound:.6f}")

    def _warn_about(self, run: Run[Parameters]) -> None:
        if self.max_iter == 0:
            return
        if not run.converged:
            warn(
                f"EM did not converge in max_iter={self.max_iter} iterations. "
                "Raise max_iter or tol, or try another start.",
                ConvergenceWarning,
            )
        if run.collapsed:
            warn(
                f"The fit collapsed in {listing('component', run.collapsed)}: the rows there are "
                "too few or too alike to have a spread in every direction, so reg_covar sets it. "
                "Use fewer components, a simpler covariance_type or a larger reg_covar.",
                ConvergenceWarning,
            )
        if not self.weights_.all():
            empty = listing("component", np.flatnonzero(self.weights_ == 0))
            warn(
                f"No rows belong to {empty}. Use fewer components or another start.",
                ConvergenceWarning,
            )

    def _predict(self, X: Any, output: Output) -> Array:
        self._require_fitted("weights_")
        source = as_source(X)
        return source.predict(partial(self._predict_rows, self._parameters_for(source), output))

    def _log_likelihood(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        """Return the summed log-likelihood and the total weight."""
        self._require_fitted("weights_")
        source = as_source(X, sample_weight=sample_weight)
        summed = partial(self._sum_log_likelihood, self._parameters_for(source))
        log_likelihood, weight = source.reduce(partial(_with_weight, summed), operator.add).tolist()
        return log_likelihood, weight


def _with_weight(function: Callable[[Chunk], float], chunk: Chunk) -> Floats:
    return np.array(
        [function(chunk), len(chunk.rows) if chunk.weight is None else chunk.weight.sum()]
    )
