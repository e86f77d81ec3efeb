"""What the Gaussian and Student mixtures share: given starts, findings and imputation."""

from __future__ import annotations

from abc import abstractmethod
from functools import partial
from typing import Any, ClassVar, NamedTuple, TypeVar

from sklearn.exceptions import ConvergenceWarning

from gramian._base.checks import check_floats, listing, warn
from gramian._base.storage.records import Plain
from gramian._base.types import DataLike, Floats
from gramian._em.starts import Starter, starting_weights
from gramian._gaussian.covariances import covariance_model
from gramian._gaussian.family import GaussianFamily
from gramian._gaussian.parameters import GaussianParameters
from gramian._gaussian.student import StudentParameters
from gramian._sources import Source
from gramian._sources.frames import imputed_like
from gramian._stats.survey import Survey
from gramian.mixture._base import COMPONENT_LIST
from gramian.mixture._gaussian_attributes import read_spread
from gramian.mixture._gaussian_components import GaussianComponents
from gramian.mixture._likelihood import LikelihoodMixture

Components = TypeVar("Components", GaussianParameters, StudentParameters)
FINDINGS = dict.fromkeys(("floored_", "collapsed_", "shrunk_"), COMPONENT_LIST)


class EllipticalMixture(GaussianComponents[Components], LikelihoodMixture[Components]):
    """A mixture of greatest likelihood, whose components each have a mean and a matrix."""

    means_init: Any
    floored_: list[int]
    shrunk_: list[int]
    collapsed_: list[int]

    # The matrices' name in `fixed`.
    _SPREAD: ClassVar[str] = "covariances"

    def impute(self, X: DataLike, return_std: bool = False) -> Any:
        """Replace each NaN by its mean given the rest of its row.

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
        source = self._source(X)
        result = source.predict(partial(self._parameters_for(source).impute, return_std))
        return imputed_like(X, result, return_std)

    @abstractmethod
    def _starter(self, survey: Survey) -> Starter[Components]:
        """Say how to start."""

    def _prepare(self, source: Source) -> tuple[Survey, Starter[Components]]:
        self._check_model(source)
        return (survey := self._survey(source)), self._starter(survey)

    def _gaussian_starter(
        self, survey: Survey, spread_option: str, fixed: tuple[str, ...]
    ) -> Starter[GaussianParameters]:
        model, k, d = covariance_model(self.covariance_type), self.n_components, len(survey.mean)
        means = spread = None
        if self.means_init is not None:
            means = check_floats("means_init", self.means_init, (k, d))
        if (matrices := getattr(self, spread_option)) is not None:
            spread = read_spread(spread_option, matrices, model, k, d)
        given = _GivenStart(self._starting_weights(), means, spread)
        family = self._gaussian_family(
            survey,
            fixed=fixed,
            hard=self.assignment == "hard",
            double=isinstance(self.tol, str),
        )
        whole = given.whole(model.name)
        return Starter(family, k, partial(given.complete, family), whole, means)

    def _findings(self, family: Any, statistics: Any, parameters: Components) -> Plain:
        if statistics is None:
            return {name: [] for name in FINDINGS}
        found = *family.floored(statistics, parameters), family.shrunk(statistics)
        return dict(zip(FINDINGS, found, strict=True))

    def _components(self) -> Components:
        return self._parameters()

    def _free_parameters(self, k: int, d: int) -> dict[str, int]:
        covariances = covariance_model(self.covariance_type).count_parameters(k, d)
        return {"means": k * d, self._SPREAD: covariances}

    def _warn_about_fit(self) -> None:
        super()._warn_about_fit()
        if self.collapsed_:
            warn(
                f"The fit collapsed in {listing('component', self.collapsed_)}: the rows there are "
                "tied or collinear in some direction, so the density has a spike. Use fewer "
                "components, or set reg_covar to the variance of the measurements' error.",
                ConvergenceWarning,
            )


class _GivenStart(NamedTuple):
    """The parts of a start that the user has set."""

    weights: Floats | None
    means: Floats | None
    # Covariances and factors.
    spread: tuple[Floats, Floats] | None

    def whole(self, covariance_type: str) -> GaussianParameters | None:
        if self.weights is None or self.means is None or self.spread is None:
            return None
        return GaussianParameters(covariance_type, self.weights, self.means, *self.spread)

    def complete(
        self, family: GaussianFamily, start: GaussianParameters, chosen: Floats | None
    ) -> GaussianParameters:
        """Take the rest from ``start``, or the means from the ``chosen`` rows."""
        if self.means is not None and "means" in family.fixed:
            # A tight group would otherwise be out of reach of its own component, for good.
            start = family.recentre(start, self.means)
        means = next(means for means in (self.means, chosen, start.means) if means is not None)
        weights = starting_weights(self.weights, start.weights, placed=self.means is not None)
        spread = self.spread or (start.covariances, start.factors)
        return GaussianParameters(start.covariance_type, weights, means, *spread)
