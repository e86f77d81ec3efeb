"""The Gaussian mixture estimator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from gramian._base.storage.records import Plain, record
from gramian._base.storage.rules import Layout
from gramian._base.types import Array, Floats, Seed, Statistics
from gramian._em.starts import Starter
from gramian._gaussian import conditioning
from gramian._gaussian.covariances import covariance_model, in_own_form
from gramian._gaussian.family import GaussianFamily
from gramian._gaussian.floors import floored
from gramian._gaussian.parameters import GaussianParameters
from gramian._stats.survey import Survey
from gramian.mixture._arguments import check_table, check_weights
from gramian.mixture._base import mixture_state
from gramian.mixture._elliptical import FINDINGS, EllipticalMixture
from gramian.mixture._gaussian_attributes import ATTRIBUTES, publish, read_attributes, read_spread


def _add_findings(state: Plain) -> Plain:
    """Convert from format 1, whose only floor was the one under a collapse."""
    if "collapsed_" not in state:
        return state
    return state | {"floored_": list(state["collapsed_"]), "shrunk_": []}


class GaussianMixture(EllipticalMixture[GaussianParameters]):
    """A mixture of Gaussians, fitted by EM with one pass over the rows an iteration.

    NaN marks a missing cell, which is integrated out in fitting and in every prediction.

    Parameters
    ----------
    n_components : int, default=1
        The number of components, k.
    covariance_type : str, default="full"
        "full" is a matrix for each component, "tied" one for all, "diag" a variance for each
        component and column, and "spherical" one variance for each component. Or one of mclust's
        EII, VII, EEI, VEI, EVI, VVI, EEE, VEE, EVE, VVE, EEV, VEV, EVV and VVV, whose letters say
        whether the components' volumes, shapes and orientations are Equal, Varying or the Identity.
    tol : float or "auto", default="auto"
        "auto" is accelerated EM, which stops when the gain still to come is far below the sampling
        noise, and goes on to about 1e-7 a row where that is cheap. With a number, plain EM stops
        when the mean log-likelihood changes by less than that.
    reg_covar : float or "auto", default="auto"
        A number is added to every variance. "auto" leaves healthy components as they are, keeps
        variances above the rounding of the grid that a column's values lie on, or of a value that
        many rows share, and shrinks components that have under three rows a column.
    max_iter : int, default=100
        The most iterations on all rows from each start. An accelerated one is about three passes,
        and after the 15th may be 50 or more.
    n_init : int, default=1
        The number of starts. The likeliest fit with no collapsed component is kept.
    init_params : {"auto", "kmeans", "k-means++", "random", "random_from_data"}, default="auto"
        How to start. "auto" runs k-means on raw, standardised and whitened columns, takes a later
        one only on clear evidence, and then repairs missed clusters. The others use raw columns.
    weights_init : array-like of shape (k,), optional
    means_init : array-like of shape (k, d), optional
    precisions_init : array-like shaped as ``covariances_``, optional
    fixed : tuple of {"weights", "means", "covariances"}, default=()
        What stays at its starting value. Fixed weights are equal unless ``weights_init`` is given.
    assignment : {"soft", "hard"}, default="soft"
        "hard" gives each row wholly to its likeliest component in each step.
    random_state : int, RandomState or Generator, optional
        Seeds the starts and :meth:`sample`.
    warm_start : bool, default=False
        Whether a further fit goes on from the current parameters.
    verbose : int, default=0
        If positive, show a progress bar.
    verbose_interval : int, default=10
        The bar is redrawn at least once in so many iterations.

    Attributes
    ----------
    weights_ : ndarray of shape (k,)
    means_ : ndarray of shape (k, d)
    covariances_ : ndarray of shape (k, d, d), (d, d), (k, d) or (k,)
        For "full", "tied", "diag" and "spherical", which VVV, EEE, VVI and VII equal. EII is
        (k,), the other forms that end in I are (k, d), and the rest (k, d, d).
    precisions_, precisions_cholesky_ : ndarray shaped as ``covariances_``
        The inverses, and upper triangular ``U`` with ``U @ U.T`` equal to each. Any of these five
        arrays may be set by hand, and predictions and samples then follow it.
    converged_ : bool
    shrunk_ : list of int
        The components that had too few rows, and were shrunk towards the pooled variances.
    floored_ : list of int
        The components whose covariances a floor, or ``reg_covar``, holds up in some direction.
    collapsed_ : list of int
        Those of them whose rows are equal or collinear, so that the density has a spike.
    n_iter_ : int
    lower_bound_ : float
        The mean log-likelihood of the fit or, if ``tol`` is a number, of the iterate before it.
    lower_bounds_ : list of float
        The same for every iteration.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only if ``X`` had named columns.

    References
    ----------
    Dempster, Laird and Rubin (1977). Maximum likelihood from incomplete data via the EM algorithm.
    Journal of the Royal Statistical Society B, 39(1).

    Celeux and Govaert (1995). Gaussian parsimonious clustering models. Pattern Recognition, 28(5).

    Varadhan and Roland (2008). Simple and globally convergent methods for accelerating the
    convergence of any EM algorithm. Scandinavian Journal of Statistics, 35(2).

    Examples
    --------
    >>> from gramian import GaussianMixture
    >>> X = [[-1.0], [0.0], [1.0], [99.0], [100.0], [101.0]]
    >>> model = GaussianMixture(2, random_state=0).fit(X)
    >>> sorted(model.means_.round(6).ravel().tolist())
    [0.0, 100.0]
    """

    _FAMILY_OPTIONS = ("assignment", "reg_covar")
    _records: ClassVar[Layout] = {
        "parameters": record(GaussianParameters),
        "statistics": in_own_form(record(Statistics)),
        "family": record(GaussianFamily),
    }
    _state = mixture_state(
        _records,
        ATTRIBUTES,
        FINDINGS,
        migrations={1: _add_findings},
    )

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
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        fixed: Sequence[str] = (),
        assignment: str = "soft",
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
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.fixed = fixed
        self.assignment = assignment
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    @classmethod
    def from_parameters(
        cls,
        weights: ArrayLike,
        means: ArrayLike,
        covariances: ArrayLike,
        covariance_type: str = "full",
    ) -> Self:
        """Make a fitted mixture from its parameters. A fit starts from them.

        Parameters
        ----------
        weights : array-like of shape (k,)
        means : array-like of shape (k, d)
        covariances : array-like shaped as ``covariances_``
        covariance_type : str, default="full"

        Returns
        -------
        mixture : GaussianMixture

        Examples
        --------
        >>> model = GaussianMixture.from_parameters([0.5, 0.5], [[0], [4]], [1, 1], "spherical")
        >>> model.predict_proba([[2]]).tolist()
        [[0.5, 0.5]]
        """
        model, means = covariance_model(covariance_type), check_table("means", means)
        spread = read_spread("covariances", covariances, model, *means.shape)
        weights = check_weights("weights", weights, len(means))
        mixture = cls(len(means), covariance_type=covariance_type)
        mixture._adopt(GaussianParameters(covariance_type, weights, means, *spread))
        mixture.weights_init, mixture.means_init = weights.copy(), means.copy()
        mixture.precisions_init = mixture.precisions_.copy()
        return mixture

    def marginal(self, indices: ArrayLike) -> Self:
        """Return the fitted mixture of some columns.

        Parameters
        ----------
        indices : array-like of shape (m,)
            Positions or names, in the order wanted, or a mask.

        Returns
        -------
        mixture : GaussianMixture
            Over those m columns.
        """
        _, weights, means, covariances, _ = self._parameters()
        kept = conditioning.column_indices(indices, means.shape[1], self._column_names())
        return self._derive(kept, weights, *conditioning.marginal(means, covariances, kept))

    def condition(self, indices: ArrayLike, values: ArrayLike) -> Self:
        """Return the fitted mixture of the other columns, given the values of some.

        Parameters
        ----------
        indices : array-like of shape (m,)
            Positions or names, or a mask.
        values : array-like of shape (m,)

        Returns
        -------
        mixture : GaussianMixture
            Over the other d - m columns.

        Examples
        --------
        >>> model = GaussianMixture.from_parameters([1], [[0, 0]], [[[1, 0.5], [0.5, 1]]])
        >>> given = model.condition([1], [2])
        >>> given.means_.item(), given.covariances_.item()
        (1.0, 0.75)
        """
        parameters, names = self._parameters(), self._column_names()
        given = conditioning.column_indices(indices, parameters.means.shape[1], names)
        rest = conditioning.other_columns(given, parameters.means.shape[1])
        known = conditioning.given_values(values, given, names)
        others = conditioning.condition_mixture(parameters.model, *parameters[1:4], given, known)
        return self._derive(rest, *others)

    def _column_names(self) -> Array | None:
        return getattr(self, "feature_names_in_", None)

    def _derive(self, columns: Array, weights: Floats, means: Floats, covariances: Floats) -> Self:
        """Return a mixture over some of this one's columns."""
        model = self._parameters().model.of_some_columns
        single = np.asarray(self.means_).dtype == np.float32
        parameters = GaussianParameters(
            model.name, weights, means, *floored(model, covariances, None)
        )
        part = type(self)(len(weights), covariance_type=model.name, random_state=self.random_state)
        if (names := self._column_names()) is not None:
            part.feature_names_in_ = names[columns]
        return part._adopt(parameters, single=single)

    def _publish(self, parameters: GaussianParameters) -> dict[str, Any]:
        return publish(parameters)

    def _read_attributes(self, edited: set[str]) -> GaussianParameters:
        self._require_fitted("means_")
        return read_attributes(vars(self), edited, self._fitted)

    def _starter(self, survey: Survey) -> Starter[GaussianParameters]:
        return self._gaussian_starter(survey, "precisions_init", self._fixed_names())
