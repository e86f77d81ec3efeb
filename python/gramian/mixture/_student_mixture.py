"""The mixture of Student's t distributions."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from gramian import _gramian
from gramian._base.checks import check_floats, name_columns, warn
from gramian._base.storage.records import record
from gramian._base.storage.rules import Layout, array
from gramian._base.types import Array, Floats, Seed
from gramian._em.starts import Starter
from gramian._gaussian.covariances import PUBLIC_SHAPE, covariance_model
from gramian._gaussian.floors import CORRELATION_FLOOR
from gramian._gaussian.shrinkage import ROWS_PER_COLUMN
from gramian._gaussian.student import StudentFamily, StudentParameters, StudentStatistics
from gramian._sources import Source
from gramian._stats.groups import diagonals
from gramian._stats.survey import Survey
from gramian.mixture._arguments import check_table, check_weights
from gramian.mixture._base import mixture_state
from gramian.mixture._elliptical import FINDINGS, EllipticalMixture
from gramian.mixture._gaussian_attributes import ATTRIBUTES, read_attributes, read_spread

_LEAST_GIVEN_DF, _MOST_GIVEN_DF = 1e-3, 1e12


class StudentMixture(EllipticalMixture[StudentParameters]):
    """A mixture of multivariate Student's t distributions, for clusters with heavy tails.

    A row counts for less the farther it lies from a component, so outliers neither move the
    components nor need one of their own. NaN marks a missing cell, which is integrated out.

    Parameters
    ----------
    n_components : int, default=1
        The number of components, k.
    df : "auto", float or array-like of shape (k,), default="auto"
        The degrees of freedom. "auto" estimates each component's, between 0.1 and 1e6, and numbers
        fix them. 1 is a Cauchy distribution, and over 100 is nearly Gaussian.
    covariance_type : str, default="full"
        The form of the scale matrices: any that :class:`GaussianMixture` takes.
    tol, reg_covar, max_iter, n_init, init_params
        As in :class:`GaussianMixture`. The default start also tries the rows with their outliers
        pulled in.
    weights_init : array-like of shape (k,), optional
    means_init : array-like of shape (k, d), optional
    scales_init : array-like shaped as ``scales_``, optional
    fixed : tuple of {"weights", "means", "scales"}, default=()
        What stays at its starting value. Fixed weights are equal unless ``weights_init`` is given.
    assignment, random_state, warm_start, verbose, verbose_interval
        As in :class:`GaussianMixture`.

    Attributes
    ----------
    weights_ : ndarray of shape (k,)
    means_ : ndarray of shape (k, d)
        The locations, which are the means if ``df_`` is over 1.
    scales_ : ndarray shaped as ``GaussianMixture.covariances_``
        The scale matrices. A covariance is ``df / (df - 2)`` times one, if ``df`` is over 2.
    df_ : ndarray of shape (k,)
        Any of these four arrays may be set by hand, and predictions and samples then follow it.
    shrunk_, floored_, collapsed_ : list of int
        As in :class:`GaussianMixture`.
    converged_ : bool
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
    Peel and McLachlan (2000). Robust mixture modelling using the t distribution. Statistics and
    Computing, 10(4).

    Kent, Tyler and Vardi (1994). A curious likelihood identity for the multivariate
    t-distribution. Communications in Statistics: Simulation and Computation, 23(2).

    Examples
    --------
    >>> from gramian import StudentMixture
    >>> X = [[-1.0], [-0.5], [0.0], [0.5], [1.0], [1000.0]]
    >>> round(StudentMixture(df=1).fit(X).means_.item(), 2)
    0.0
    """

    scales_: Array
    df_: Array

    _SPREAD = "scales"
    _FAMILY_OPTIONS = ("assignment", "reg_covar")
    _records: ClassVar[Layout] = {
        "parameters": record(StudentParameters),
        "statistics": record(StudentStatistics),
        "family": record(StudentFamily),
    }
    _state = mixture_state(
        _records,
        {name: ATTRIBUTES[name] for name in ("weights_", "means_")}
        | {"scales_": PUBLIC_SHAPE, "df_": array("k", lists=True)},
        FINDINGS,
    )

    def __init__(
        self,
        n_components: int = 1,
        *,
        df: ArrayLike | str = "auto",
        covariance_type: str = "full",
        tol: float | str = "auto",
        reg_covar: float | str = "auto",
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "auto",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        scales_init: ArrayLike | None = None,
        fixed: Sequence[str] = (),
        assignment: str = "soft",
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.df = df
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.scales_init = scales_init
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
        scales: ArrayLike,
        df: ArrayLike,
        covariance_type: str = "full",
    ) -> Self:
        """Make a fitted mixture from its parameters. A fit starts from them, and keeps ``df``.

        Parameters
        ----------
        weights : array-like of shape (k,)
        means : array-like of shape (k, d)
        scales : array-like shaped as ``scales_``
        df : float or array-like of shape (k,)
        covariance_type : str, default="full"

        Returns
        -------
        mixture : StudentMixture

        Examples
        --------
        >>> cauchy = StudentMixture.from_parameters([1], [[0]], [[[1]]], df=1)
        >>> round(cauchy.score([[0]]), 4)  # -ln π
        -1.1447
        """
        model, means = covariance_model(covariance_type), check_table("means", means)
        spread = read_spread("scales", scales, model, *means.shape)
        weights, df = check_weights("weights", weights, len(means)), _check_df("df", df, len(means))
        mixture = cls(len(means), df=df.copy(), covariance_type=covariance_type)
        mixture._adopt(StudentParameters(covariance_type, weights, means, *spread, df))
        mixture.weights_init, mixture.means_init = weights.copy(), means.copy()
        mixture.scales_init = mixture.scales_.copy()
        return mixture

    def _check_options(self) -> None:
        super()._check_options()
        self._given_df()

    def _given_df(self) -> Floats | None:
        """Return one number for all, one for each component, or None for "auto"."""
        if isinstance(self.df, str) and self.df == "auto":
            return None
        return _check_df("df", self.df, self.n_components if np.ndim(self.df) else 1)

    def _family_options(self) -> dict[str, Any]:
        df = self._given_df()
        return super()._family_options() | {"df": "auto" if df is None else df.tolist()}

    def _survey(self, source: Source) -> Survey:
        survey = super()._survey(source)
        if self._given_df() is None and (flat := self._flat_columns(survey)):
            warn(
                f"X is {flat}, which counts as a dimension in which no row is far, and so distorts "
                "df_. Drop it, or give df a number."
            )
        return survey

    def _flat_columns(self, survey: Survey) -> str:
        """Describe any constant columns, or else the first that the earlier ones determine."""
        names, rows = survey.source.column_names, survey.first_draw.chunk.rows
        if len(constant := np.flatnonzero(survey.variances == 0)):
            return f"constant in {name_columns(constant, names)}"
        rows = rows[~np.isnan(rows).any(axis=1)]
        model = covariance_model(self.covariance_type)
        if model.has_correlations and len(rows) >= ROWS_PER_COLUMN * rows.shape[1]:
            scatter = _gramian.group_moments(rows, None, None, 1, "full")[3]
            # Columns that vary only outside the sample are no concern here.
            variances = diagonals(scatter)
            variances[:] = np.where(variances > 0, variances * (1 - CORRELATION_FLOOR), 1)
            try:
                _gramian.gaussian_factor("full", scatter)
            except _gramian.NotPositiveDefiniteError as error:
                return (
                    f"a combination of its earlier columns in {name_columns([error.pivot], names)}"
                )
        return ""

    def _starter(self, survey: Survey) -> Starter[StudentParameters]:
        fixed = tuple("covariances" if name == "scales" else name for name in self._fixed_names())
        normal = self._gaussian_starter(survey, "scales_init", fixed)
        family = StudentFamily(normal.family, self._given_df())  # type: ignore[arg-type]
        given = None if normal.given is None else family.with_tails(normal.given)
        complete = partial(_complete, normal.complete)
        return Starter(family, normal.count, complete, given, normal.centres)

    def _publish(self, parameters: StudentParameters) -> dict[str, Any]:
        _, weights, means, scales, _, df = parameters
        scales = parameters.model.to_public(scales)
        return {"weights_": weights, "means_": means, "scales_": scales, "df_": df}

    def _read_attributes(self, edited: set[str]) -> StudentParameters:
        self._require_fitted("means_")
        fitted = self._fitted and self._fitted.normal
        normal = read_attributes(vars(self), edited, fitted, ["scales_"])
        return StudentParameters(
            *normal, _check_df("df_", vars(self).get("df_"), len(normal.means))
        )

    def _count_parameters(self, k: int, d: int) -> int:
        return super()._count_parameters(k, d) + (k if isinstance(self.df, str) else 0)


def _complete(complete: Any, start: StudentParameters, chosen: Floats | None) -> StudentParameters:
    return StudentParameters._make((*complete(start.normal, chosen), start.df))


def _check_df(name: str, value: Any, k: int) -> Floats:
    if value is None or isinstance(value, str):
        raise ValueError(
            f"{name} must be 'auto', a number or one for each component, not {value!r}."
        )
    df = check_floats(name, np.full(k, value) if np.ndim(value) == 0 else value, (k,))
    if df.min() < _LEAST_GIVEN_DF or df.max() > _MOST_GIVEN_DF:
        raise ValueError(
            f"{name} must be from {_LEAST_GIVEN_DF:g} to {_MOST_GIVEN_DF:g}, not {value!r}. "
            "For infinite degrees of freedom, use GaussianMixture."
        )
    return df
