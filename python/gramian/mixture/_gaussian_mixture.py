"""The Gaussian mixture estimator."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from gramian import _gramian
from gramian._checks import (
    as_generator,
    check_choice,
    check_floats,
    check_integer,
    check_number,
    check_shares,
)
from gramian._sources import Chunk, Source
from gramian._statistics import check_statistics_fit
from gramian._types import Array, Floats, Output
from gramian.mixture._base import Mixture, Starter
from gramian.mixture._gaussian_attributes import publish, read_attributes, read_spread
from gramian.mixture._gaussian_family import (
    FORMS,
    GaussianFamily,
    GaussianParameters,
    automatic_floor,
)
from gramian.mixture._starts import divide_rows
from gramian.mixture._survey import Survey

_WEIGHT_SUM_SLACK = 1e-6


class GaussianMixture(Mixture[GaussianParameters]):
    """A mixture of Gaussians, fitted by EM with one pass over the rows an iteration.

    Parameters
    ----------
    n_components : int, default=1
        The number of components, k.
    covariance_type : {"full", "tied", "diag", "spherical"}, default="full"
        A matrix for each component, one for all, a variance for each component and column, or
        one variance for each component.
    tol : float or "auto", default="auto"
        EM stops when the mean log-likelihood changes by less than this. "auto" is 1e-5.
    reg_covar : float or "auto", default="auto"
        A number is added to every variance. "auto" is a floor that follows each column's units
        and leaves healthy components as they are.
    max_iter : int, default=100
        The most iterations from each start.
    n_init : int, default=1
        The number of starts. The likeliest fit with no collapsed component is kept.
    init_params : {"auto", "kmeans", "k-means++", "random", "random_from_data"}, default="auto"
        How to start. "auto" is k-means on standardised columns; the others use raw columns.
    weights_init : array-like of shape (k,), optional
    means_init : array-like of shape (k, d), optional
    precisions_init : array-like shaped as ``covariances_``, optional
    random_state : int, RandomState or Generator, optional
        Seeds the starts and :meth:`sample`.
    warm_start : bool, default=False
        Whether a further fit goes on from the current parameters.
    verbose : int, default=0
        If positive, print the likelihood every ``verbose_interval`` iterations.
    verbose_interval : int, default=10

    Attributes
    ----------
    weights_ : ndarray of shape (k,)
    means_ : ndarray of shape (k, d)
    covariances_ : ndarray of shape (k, d, d), (d, d), (k, d) or (k,)
        In the order of the covariance types above.
    precisions_, precisions_cholesky_ : ndarray shaped as ``covariances_``
        The inverses, and upper triangular ``U`` with ``U @ U.T`` equal to each. Any of these five
        arrays may be set by hand, and predictions and samples then follow it.
    converged_ : bool
    n_iter_ : int
    lower_bound_ : float
        The mean log-likelihood that the last iteration began with.
    lower_bounds_ : list of float
        The same for every iteration.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only if ``X`` had named columns.

    Examples
    --------
    >>> from gramian import GaussianMixture
    >>> X = [[-1.0], [0.0], [1.0], [99.0], [100.0], [101.0]]
    >>> model = GaussianMixture(2, random_state=0).fit(X)
    >>> sorted(model.means_.round(6).ravel().tolist())
    [0.0, 100.0]
    """

    means_: Array
    covariances_: Array
    precisions_: Array
    precisions_cholesky_: Array
    # The fit in float64, and a copy of the attributes made from it, to tell when one is edited.
    _fitted: GaussianParameters | None = None
    _published: Mapping[str, Array] = {}

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float | str = "auto",
        reg_covar: float | str = "auto",
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "auto",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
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
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    def sample(self, n_samples: int = 1) -> tuple[Floats, Array]:
        """Draw rows from the mixture, grouped by component.

        Returns
        -------
        X : ndarray of shape (n_samples, d)
        y : ndarray of shape (n_samples,)
            The component that each row came from.
        """
        self._require_fitted("weights_")
        check_integer("n_samples", n_samples, least=1)
        kind, weights, means, _, factors = self._parameters()
        rng = as_generator(self.random_state)
        counts = rng.multinomial(n_samples, weights / weights.sum())
        draws = [
            _gramian.gaussian_colour(
                FORMS[kind],
                means[j],
                factors[0 if kind == "tied" else j],
                rng.standard_normal((counts[j], means.shape[1])),
            )
            for j in np.flatnonzero(counts)
        ]
        return np.concatenate(draws), np.repeat(np.arange(len(counts)), counts)

    def _prepare(self, source: Source) -> tuple[GaussianFamily, Starter[GaussianParameters]]:
        kind, k = self.covariance_type, self.n_components
        check_choice("covariance_type", kind, FORMS)
        check_number("reg_covar", self.reg_covar, also=["auto"])
        remedy = "Use covariance_type='diag', or fewer columns or components."
        check_statistics_fit(FORMS[kind], k, source.n_columns, remedy)
        weights, means, spread = self._given_start(source.n_columns)

        survey = Survey(source, k)
        if isinstance(self.reg_covar, str):
            family = GaussianFamily(kind, 0.0, automatic_floor(survey, kind), source.column_names)
        else:
            family = GaussianFamily(kind, float(self.reg_covar), None, source.column_names)

        def make_start(rng: np.random.Generator) -> GaussianParameters:
            if weights is not None and means is not None and spread is not None:
                return GaussianParameters(kind, weights, means, *spread)
            groups, centres = divide_rows(survey, self.init_params, k, family.form, rng, means)
            start = family.start(groups, centres if means is None else means, spread)
            if weights is not None:
                return start._replace(weights=weights)
            if means is not None and not start.weights.all():
                return start._replace(weights=np.full(k, 1 / k))  # Give every mean its chance.
            return start

        return family, make_start

    def _given_start(
        self, d: int
    ) -> tuple[Floats | None, Floats | None, tuple[Floats, Floats] | None]:
        k = self.n_components
        weights = means = spread = None
        if self.weights_init is not None:
            weights = check_shares("weights_init", self.weights_init, k)
            if abs(weights.sum() - 1) > _WEIGHT_SUM_SLACK:
                raise ValueError(f"weights_init must sum to 1, not {weights.sum():.8g}.")
        if self.means_init is not None:
            means = check_floats("means_init", self.means_init, (k, d))
        if self.precisions_init is not None:
            spread = read_spread(
                "precisions_init", self.precisions_init, self.covariance_type, k, d
            )
        return weights, means, spread

    def _store(self, parameters: GaussianParameters, source: Source) -> None:
        self._fitted = parameters
        self._published = publish(parameters, source.dtype)
        self.__dict__.update({name: array.copy() for name, array in self._published.items()})

    def _parameters(self) -> GaussianParameters:
        self._require_fitted("means_")
        check_choice("covariance_type", self.covariance_type, FORMS)
        return read_attributes(vars(self), self.covariance_type, self._fitted, self._published)

    def _parameters_for(self, source: Source) -> GaussianParameters:
        parameters = self._parameters()
        self._check_columns(source, parameters.means.shape[1])
        return parameters

    def _resume(self, source: Source) -> GaussianParameters:
        parameters = self._parameters_for(source)
        current = len(parameters.weights), parameters.covariance_type
        if current != (self.n_components, self.covariance_type):
            raise ValueError(
                f"warm_start cannot change n_components and covariance_type from {current}. "
                "Set warm_start=False."
            )
        return parameters

    @staticmethod
    def _predict_rows(parameters: GaussianParameters, output: Output, rows: Array) -> Array:
        return _gramian.gaussian_predict(rows, parameters.gaussians, output)

    @staticmethod
    def _sum_log_likelihood(parameters: GaussianParameters, chunk: Chunk) -> float:
        return _gramian.gaussian_score(chunk.rows, chunk.weight, parameters.gaussians)[0]

    def _n_parameters(self) -> int:
        parameters = self._parameters()
        k, d = parameters.means.shape
        triangle = d * (d + 1) // 2
        spread = {"full": k * triangle, "tied": triangle, "diag": k * d, "spherical": k}
        return int(k - 1 + k * d + spread[parameters.covariance_type])
