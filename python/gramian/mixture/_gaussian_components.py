"""What mixtures share whose components are Gaussians with a covariance model."""

from __future__ import annotations

from abc import abstractmethod
from copy import copy
from typing import Any

import numpy as np

from gramian._base.checks import check_number
from gramian._base.memory import check_statistics_fit
from gramian._base.types import Array
from gramian._em.family import Parameters
from gramian._gaussian.covariances import CovarianceModel, covariance_model
from gramian._gaussian.family import GaussianFamily
from gramian._gaussian.floors import automatic_floors
from gramian._gaussian.parameters import GaussianParameters
from gramian._gaussian.student import StudentParameters
from gramian._gaussian.ties import find_ties
from gramian._sources import Source
from gramian._sources.sampling import as_sample
from gramian._stats.survey import Survey
from gramian.mixture._methods import Mixture

# scikit-learn's covariance type for each shape of `covariances_`.
_SKLEARN_TYPES = {"k d d": "full", "d d": "tied", "k d": "diag", "k": "spherical"}


class GaussianComponents(Mixture[Parameters]):
    """A mixture with ``covariance_type`` and ``reg_covar``, which can be drawn from and plotted."""

    covariance_type: str
    reg_covar: float | str
    means_: Array
    covariances_: Array
    precisions_: Array
    precisions_cholesky_: Array

    @abstractmethod
    def _components(self) -> GaussianParameters | StudentParameters:
        """Return the fitted weights, means and covariances."""

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Draw rows from the mixture, grouped by component.

        Parameters
        ----------
        n_samples : int, default=1

        Returns
        -------
        X : ndarray of shape (n_samples, d)
        y : ndarray of shape (n_samples,)
            The component that each row came from.
        """
        components = self._components()
        counts, rng = self._draw_counts(components.weights, n_samples, components.means.shape[1])
        return components.draw(counts, rng), np.repeat(np.arange(len(counts)), counts)

    def _adapt_counterpart(self, counterpart: Any) -> None:
        # Attributes that were set by hand may disagree, and scikit-learn reads other ones than we.
        parameters, current = self._parameters(), copy(self)
        current._store(parameters, np.result_type(np.asarray(self.means_), np.float32))
        vars(counterpart).update(current._published or {})
        counterpart.n_components, counterpart.n_features_in_ = counterpart.means_.shape
        counterpart.covariance_type = _SKLEARN_TYPES[self._components().model.axes]

    def _check_model(self, source: Source) -> CovarianceModel:
        model = covariance_model(self.covariance_type)
        check_number("reg_covar", self.reg_covar, also=["auto"])
        remedy = "Use covariance_type='diag', or fewer columns or components."
        check_statistics_fit(model.form, self.n_components, source.n_columns, remedy)
        return model

    def _survey(self, source: Source) -> Survey:
        survey = Survey(source, self.n_components)
        if self.reg_covar in ("auto", 0):  # A ridge swamps rounding.
            survey.settle_rounding()
        return survey

    def _gaussian_family(self, survey: Survey, **options: Any) -> GaussianFamily:
        model, ridge, floor = covariance_model(self.covariance_type), self.reg_covar, None
        if isinstance(ridge, str):
            ridge, (floor, options["rounding"]) = 0.0, automatic_floors(survey, model)
            rows = survey.source.count_samples()
            options["rows_per_weight"] = rows / survey.total_weight
            sample = as_sample([survey.first_draw])
            options["ties"] = find_ties(sample.rows, options["rounding"])
            observed = np.mean(~np.isnan(sample.rows), axis=1)
            options["observed_share"] = float(np.average(observed, weights=sample.weight))
        names = survey.source.column_names
        return GaussianFamily(model.name, float(ridge), floor, names, survey.variances, **options)

    def _shape(self, parameters: Any) -> dict[str, Any]:
        k, d = parameters.means.shape
        return {"n_features": d, "n_components": k, "covariance_type": parameters.covariance_type}
