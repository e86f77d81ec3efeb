"""The Bayesian Gaussian mixture estimator."""

from __future__ import annotations

from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from gramian._base.checks import check_choice, check_floats, name_columns, warn
from gramian._base.range import narrowed
from gramian._base.storage import rules
from gramian._base.storage.records import record
from gramian._base.types import Floats, Seed, Statistics
from gramian._em.starts import Starter
from gramian._gaussian.covariances import CovarianceModel, covariance_model, in_own_form
from gramian._gaussian.parameters import GaussianParameters
from gramian._sources import Source
from gramian._stats.groups import source_moments
from gramian._stats.survey import Survey
from gramian.mixture._base import mixture_state
from gramian.mixture._gaussian_attributes import ATTRIBUTES, publish, read_attributes, read_spread
from gramian.mixture._gaussian_components import GaussianComponents
from gramian.mixture._variational import Posterior, VariationalFamily

_DEFAULT_RIDGE = 1e-6
# The default ridge gets a warning where it is more than this share of a column's variance.
_HEAVY_RIDGE = 0.01
_VECTOR = rules.array("k", lists=True)
_POSTERIOR = ATTRIBUTES | {
    "weight_concentration_": rules.either(_VECTOR, rules.sequence(_VECTOR, "2")),
    "mean_precision_": _VECTOR,
    "degrees_of_freedom_": rules.either(_VECTOR, rules.NUMBER),
}
_PRIORS = {
    "weight_concentration_prior_": rules.NUMBER,
    "mean_precision_prior_": rules.NUMBER,
    "mean_prior_": rules.array("d"),
    "degrees_of_freedom_prior_": rules.NUMBER,
    "covariance_prior_": rules.either(rules.array("d d"), rules.array("d"), rules.NUMBER),
}


class BayesianGaussianMixture(GaussianComponents[Posterior]):
    """A mixture of Gaussians fitted by variational Bayes, which empties components it can spare.

    The arguments, defaults and attributes are scikit-learn's. NaN is refused.

    Parameters
    ----------
    n_components : int, default=1
        The most components, k.
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
    tol : float or "auto", default=1e-3
        Stop when the lower bound, a sum over the rows, changes by less than this. "auto" stops
        when the gain still to come is small for the number of rows.
    reg_covar : float or "auto", default=1e-6
        Added to each component's sample variances. "auto" adds nothing, and keeps covariances
        above a floor that follows each column's units.
    max_iter : int, default=100
    n_init : int, default=1
        The number of starts. The fit with the highest lower bound is kept.
    init_params : {"kmeans", "k-means++", "random", "random_from_data", "auto"}, default="kmeans"
        As in :class:`GaussianMixture`.
    weight_concentration_prior_type : {"dirichlet_process", "dirichlet_distribution"}
        The prior on the weights: by default, stick-breaking.
    weight_concentration_prior : float, optional
        The lower, the fewer components keep their weight. By default ``1 / n_components``.
    mean_precision_prior : float, optional
        How many rows the prior on each mean is worth. By default 1.
    mean_prior : array-like of shape (d,), optional
        By default the mean of the rows.
    degrees_of_freedom_prior : float, optional
        Of the Wishart prior on each precision. It must exceed d - 1, and is by default d.
    covariance_prior : array-like of shape (d, d), (d,) for "diag", or a number for "spherical"
        The inverse of that prior's scale. By default the covariance of the rows.
    random_state, warm_start, verbose, verbose_interval
        As in :class:`GaussianMixture`.

    Attributes
    ----------
    weights_ : ndarray of shape (k,)
    means_ : ndarray of shape (k, d)
    covariances_, precisions_, precisions_cholesky_ : ndarray
        Shaped as in :class:`GaussianMixture`. The precisions are the posterior's expected ones.
    weight_concentration_ : ndarray of shape (k,), or a pair of them for stick-breaking
    mean_precision_ : ndarray of shape (k,)
    degrees_of_freedom_ : ndarray of shape (k,), or a number for "tied"
    weight_concentration_prior_, mean_precision_prior_, degrees_of_freedom_prior_ : float
    mean_prior_, covariance_prior_ : ndarray
        The priors that were used.
    lower_bound_ : float
        The evidence lower bound, less its constant terms.
    converged_, n_iter_, lower_bounds_, n_features_in_, feature_names_in_
        As in :class:`GaussianMixture`.

    References
    ----------
    Bishop (2006). Pattern Recognition and Machine Learning, section 10.2. Springer.

    Blei and Jordan (2006). Variational inference for Dirichlet process mixtures. Bayesian
    Analysis, 1(1).

    Examples
    --------
    >>> import numpy as np
    >>> from gramian import BayesianGaussianMixture
    >>> X = np.random.default_rng(0).normal([0, 20], size=(100, 2)).reshape(-1, 1)
    >>> model = BayesianGaussianMixture(n_components=5, random_state=0).fit(X)
    >>> int((model.weights_ > 0.05).sum())
    2
    """

    _FAMILY_OPTIONS = ("reg_covar", "weight_concentration_prior_type")
    _records: ClassVar[rules.Layout] = {
        "parameters": record(Posterior),
        "statistics": in_own_form(record(Statistics)),
        "family": record(VariationalFamily),
    }
    _state = mixture_state(_records, _POSTERIOR, _PRIORS)

    def __init__(
        self,
        *,
        n_components: int = 1,
        covariance_type: str = "full",
        tol: float | str = 1e-3,
        reg_covar: float | str = _DEFAULT_RIDGE,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weight_concentration_prior_type: str = "dirichlet_process",
        weight_concentration_prior: float | None = None,
        mean_precision_prior: float | None = None,
        mean_prior: ArrayLike | None = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: ArrayLike | None = None,
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weight_concentration_prior_type = weight_concentration_prior_type
        self.weight_concentration_prior = weight_concentration_prior
        self.mean_precision_prior = mean_precision_prior
        self.mean_prior = mean_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior
        self.covariance_prior = covariance_prior
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    def _prepare(self, source: Source) -> tuple[Survey, Starter[Posterior]]:
        model, k, d = self._check_model(source), self.n_components, source.n_columns
        kinds = ("dirichlet_process", "dirichlet_distribution")
        check_choice("weight_concentration_prior_type", self.weight_concentration_prior_type, kinds)
        concentration = self._scalar_prior("weight_concentration_prior", 1 / k)
        mean_precision = self._scalar_prior("mean_precision_prior", 1.0)
        degrees_of_freedom = self._scalar_prior("degrees_of_freedom_prior", d, above=d - 1)
        survey = self._survey(source)
        moments = self._check_cells(survey.source)
        mean = survey.mean if self.mean_prior is None else self.mean_prior
        family = VariationalFamily(
            self._gaussian_family(survey),
            self.weight_concentration_prior_type == kinds[0],
            concentration,
            mean_precision,
            check_floats("mean_prior", mean, (d,)),
            degrees_of_freedom,
            self._covariance_prior(model, moments),
        )
        swamped = (survey.variances > 0) & (_HEAVY_RIDGE * survey.variances < _DEFAULT_RIDGE)
        if self.reg_covar == _DEFAULT_RIDGE and swamped.any():
            warn(
                f"reg_covar={_DEFAULT_RIDGE:g} is large beside the variance of "
                f"{name_columns(np.flatnonzero(swamped), source.column_names)}, and will blur the "
                "components there. Pass reg_covar='auto', or rescale.",
                benign=True,
            )
        return survey, Starter(family, k, _with_chosen_means)

    def _check_options(self) -> None:
        super()._check_options()
        if covariance_model(self.covariance_type).is_coupled:
            raise ValueError(
                f"covariance_type={self.covariance_type!r} has no conjugate prior. Use 'full', "
                "'tied', 'diag' or 'spherical', or fit a GaussianMixture."
            )

    def _family_options(self) -> dict[str, Any]:
        priors = {name[:-1]: getattr(self, name[:-1]) for name in _PRIORS}
        given = {name: np.asarray(v).tolist() for name, v in priors.items() if v is not None}
        return super()._family_options() | given

    def _check_cells(self, source: Source) -> Statistics:
        return source_moments(covariance_model(self.covariance_type).form, source)

    def _scalar_prior(self, name: str, default: float, above: float = 0) -> float:
        if (value := getattr(self, name)) is None:
            return default
        if not (isinstance(value, Real) and above < float(value) < np.inf):
            raise ValueError(f"{name} must be a finite number greater than {above}, not {value!r}.")
        return float(value)

    def _covariance_prior(self, model: CovarianceModel, moments: Statistics) -> Floats:
        """Return one matrix, in the model's form."""
        if (given := self.covariance_prior) is not None:
            shape = model.public_shape(1, d := moments.mean.shape[1])
            given = check_floats("covariance_prior", given, shape if model.is_shared else shape[1:])
            return read_spread("covariance_prior", given.reshape(shape), model, 1, d)[0]
        # Weights that were made to sum to 1 may pass it by a rounding error.
        if round(weight := moments.weight[0], 3) < 2:
            raise ValueError(
                f"The total weight is {weight:.3g}, but the priors need at least 2 rows' worth. "
                "Scale the weights up to counts."
            )
        return model.constrain(moments.scatter / (weight - 1))

    def _publish(self, parameters: Posterior) -> dict[str, Any]:
        components, concentration = parameters.components, parameters.concentration
        nu = parameters.degrees_of_freedom
        sticks = len(concentration) == 2
        return publish(components) | {
            "weight_concentration_": tuple(concentration) if sticks else concentration[0],
            "mean_precision_": parameters.mean_precision,
            "degrees_of_freedom_": nu[0] if components.model.is_shared else nu,
        }

    def _findings(self, family: Any, statistics: Any, parameters: Posterior) -> dict[str, Any]:
        model, dtype = family.gaussian.model, self.weights_.dtype
        covariance = narrowed("covariance_prior_", model.to_public(family.covariance), dtype)
        return {
            "weight_concentration_prior_": family.concentration,
            "mean_precision_prior_": family.mean_precision,
            "mean_prior_": family.mean.astype(dtype),
            "degrees_of_freedom_prior_": family.degrees_of_freedom,
            "covariance_prior_": covariance if model.is_shared else covariance[0],
        }

    def _read_attributes(self, edited: set[str]) -> Posterior:
        for name in ("means_", "weight_concentration_", "mean_precision_", "degrees_of_freedom_"):
            self._require_fitted(name)
        components = read_attributes(vars(self), edited, self._fitted and self._fitted.components)
        k, sticks = len(components.means), np.ndim(self.weight_concentration_) == 2

        def read(name: str, *shape: int) -> Floats:
            return check_floats(name, np.array(getattr(self, name), ndmin=len(shape)), shape)

        return Posterior(
            *components,
            read("weight_concentration_", 1 + sticks, k),
            read("mean_precision_", k),
            read("degrees_of_freedom_", len(components.factors)),
        )

    def _components(self) -> GaussianParameters:
        return self._parameters().components

    def _count_parameters(self, k: int, d: int) -> int:
        return k - 1 + k * d + covariance_model(self.covariance_type).count_parameters(k, d)

    def _objective_weight(self, total_weight: float) -> float:
        return total_weight


def _with_chosen_means(start: Posterior, chosen: Floats | None) -> Posterior:
    return start if chosen is None else start._replace(means=chosen)
