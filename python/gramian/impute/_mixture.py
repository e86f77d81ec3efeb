"""Imputation by a Gaussian mixture."""

from __future__ import annotations

import operator
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin
from sklearn.exceptions import ConvergenceWarning

from gramian import _gramian
from gramian._base.checks import as_generator, check_choice, check_order, name_columns, warn
from gramian._base.estimator import COLUMNS, on_request
from gramian._base.storage import rules
from gramian._base.storage.state import UNFITTED, SavedState
from gramian._base.types import Array, DataLike, Floats, Seed
from gramian._em.kmeans import draw_seed
from gramian._gaussian.parameters import GaussianParameters
from gramian._sources import NO_TARGET, Chunk, Source, as_source
from gramian._sources.estimator import SourceEstimator, Transformer
from gramian._sources.matrices import is_missing
from gramian._sources.subsets import select_columns
from gramian._stats.survey import observed_moments
from gramian.impute._draws import draw_missing
from gramian.mixture._member import check_count, fit_member, member_rule, survey_for

if TYPE_CHECKING:
    from sklearn.impute import MissingIndicator

_GENERATOR = rules.satisfies(lambda value: isinstance(value, np.random.Generator), "a Generator")


def _check_width(state: Any, place: str, walk: rules.Walk) -> None:
    """Require the mixture to have just the columns that were seen."""
    if "is_seen" in state:
        width = getattr(state["mixture_"], "n_features_in_", 0)
        wanted = rules.satisfies(lambda seen: seen.sum() == width, "true of the mixture's columns")
        wanted(state["is_seen"], "is_seen", walk)


class MixtureImputer(Transformer, SourceEstimator):
    """A transformer that fills missing cells from a Gaussian mixture, fitted to the observed ones.

    With one component each hole gets a linear regression on the rest of its row, with all such
    regressions fitted together by maximum likelihood. More components follow curves and clusters.

    Parameters
    ----------
    n_components : int or "auto", default=1
        "auto" adds one at a time, until two in a row have not lowered BIC.
    sample_posterior : bool, default=False
        Whether to draw each row's holes from their conditional distribution, in place of its mean.
        Each call of :meth:`transform` then gives new draws, for multiple imputation.
    covariance_type : str, default="full"
        Any that :class:`GaussianMixture` takes.
    missing_values : number, default=np.nan
        What marks a missing cell. NaN and nulls always do.
    add_indicator : bool, default=False
        Whether to append a column of 0 and 1 for each that had missing cells in the fit.
    keep_empty_features : bool, default=False
        Whether a column with nothing observed in the fit is filled with 0, rather than dropped.
    min_value, max_value : float or array-like of shape (d,), default=-inf and inf
        Imputed values are clipped to these.
    max_components : int, default=10
        The most that "auto" takes.
    tol, reg_covar : float or "auto", default="auto"
    max_iter : int, default=100
    n_init : int, default=1
        These four are passed to the :class:`GaussianMixture`.
    random_state : int, RandomState or Generator, optional
        Seeds the starts and the draws.

    Attributes
    ----------
    mixture_ : GaussianMixture
        Of the columns that had anything observed. None if no column had.
    random_state_ : Generator
        Where the next draws come from.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only if ``X`` had named columns.

    References
    ----------
    Ghahramani and Jordan (1994), "Supervised learning from incomplete data via an EM approach",
    Advances in Neural Information Processing Systems 6.

    Examples
    --------
    >>> from gramian import MixtureImputer
    >>> from numpy import nan
    >>> imputer = MixtureImputer().fit([[x, 2 * x] for x in range(100)])
    >>> imputer.transform([[30, nan], [nan, 80]]).round(1).tolist()
    [[30.0, 60.0], [40.0, 80.0]]
    """

    __metadata_request__fit = on_request("sample_weight")

    _state = SavedState(
        UNFITTED,
        COLUMNS
        | {"mixture_": rules.maybe(member_rule("m")), "random_state_": _GENERATOR}
        | {"n_iter_": rules.COUNT}
        | dict.fromkeys(["is_seen", "had_holes"], rules.array("d", "b")),
        check=_check_width,
    )

    def __init__(
        self,
        n_components: int | str = 1,
        *,
        sample_posterior: bool = False,
        covariance_type: str = "full",
        missing_values: float | None = np.nan,
        add_indicator: bool = False,
        keep_empty_features: bool = False,
        min_value: ArrayLike = -np.inf,
        max_value: ArrayLike = np.inf,
        max_components: int = 10,
        tol: float | str = "auto",
        reg_covar: float | str = "auto",
        max_iter: int = 100,
        n_init: int = 1,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.sample_posterior = sample_posterior
        self.covariance_type = covariance_type
        self.missing_values = missing_values
        self.add_indicator = add_indicator
        self.keep_empty_features = keep_empty_features
        self.min_value = min_value
        self.max_value = max_value
        self.max_components = max_components
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.random_state = random_state

    def fit(self, X: DataLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the mixture to the observed cells.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : ignored
        sample_weight : array-like of shape (n,), optional
            How many times each row counts.

        Returns
        -------
        self : estimator
        """
        for name in ("sample_posterior", "add_indicator", "keep_empty_features"):
            check_choice(name, getattr(self, name), (False, True))
        count, rng = check_count("n_components", self.n_components), as_generator(self.random_state)
        source = as_source(X, NO_TARGET, sample_weight)
        source.require_repeatable("Fitting a mixture")
        self._bounds(source)
        marked = self._with_nan(source)
        with self._fitting(source):
            self._is_seen = observed_moments(marked)[0] > 0
            self._had_holes = marked.reduce(_has_holes, operator.or_)
            self.mixture_, self.n_iter_ = None, 0
            if self._is_seen.any():
                rows = survey_for(
                    self, select_columns(marked, np.flatnonzero(self._is_seen))
                ).source
                if (count or 1) > (n := rows.count_samples()):
                    raise ValueError(
                        f"X has too few rows: n_samples = {n:g}, but n_components = {count}."
                    )
                self.mixture_ = fit_member(self, rows, count, draw_seed(rng))
                self.n_iter_ = self.mixture_.n_iter_
            self.random_state_ = np.random.default_rng(draw_seed(rng))
            self._warn_about_fit(source.column_names)
        return self

    def transform(self, X: DataLike) -> Array:
        """Fill the missing cells, and leave the others as they are.

        Parameters
        ----------
        X : array-like of shape (n, d)

        Returns
        -------
        filled : ndarray of shape (n, m)
            Without any dropped columns, and followed by any indicators.
        """
        source, seed = self._source_to_predict(X), None
        if self.sample_posterior:
            source, seed = source.numbered(), draw_seed(self.random_state_)
        mixture = None if self.mixture_ is None else self.mixture_._parameters()
        least, most = self._bounds(source)
        if self.sample_posterior:  # A constant's variance is only a floor, and not to be drawn.
            held = np.clip(self._constants(), least, most)
            least, most = np.fmax(least, held), np.fmin(most, held)
        filler = _Filler(mixture, self._is_seen, *self._outputs(), least, most, seed)
        return self._as_output(self._with_nan(source).map_chunks(filler.fill))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return the names of the columns that :meth:`transform` gives.

        Parameters
        ----------
        input_features : array-like of str of shape (d,), optional
            The names of the columns of ``X``, if it had none.

        Returns
        -------
        names : ndarray of str of shape (m,)
        """
        self._require_fitted("n_features_in_")
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        kept, flagged = self._outputs()
        return np.array([*names[kept], *(f"missingindicator_{n}" for n in names[flagged])], object)

    @property
    def indicator_(self) -> MissingIndicator | None:
        """scikit-learn's transformer for the added columns, or None without ``add_indicator``."""
        from sklearn.impute import MissingIndicator

        self._require_fitted("n_features_in_")
        if not self.add_indicator:
            return None
        mark = np.nan if is_missing(self.missing_values) else self.missing_values
        row = np.where(self._had_holes, mark, mark == 0)  # type: ignore[arg-type]
        return MissingIndicator(missing_values=mark, error_on_new=False).fit([row])

    def _outputs(self) -> tuple[Array, Array]:
        """Say which columns are kept, and which get an indicator."""
        return self._is_seen | self.keep_empty_features, self._had_holes & self.add_indicator

    def _constants(self) -> Floats:
        """Return the value of each column that never varied, and NaN for the others."""
        values, mixture = np.full(self.n_features_in_, np.nan), self.mixture_
        if mixture is not None and mixture._running is not None:
            family: Any = mixture._running.family
            means = mixture._parameters().means[0]
            values[self._is_seen] = np.where(family.data_variances == 0, means, np.nan)
        return values

    def _with_nan(self, source: Source) -> Source:
        mark: Any = self.missing_values
        if not isinstance(mark, Real) and (np.ndim(mark) or not is_missing(mark)):
            raise ValueError(f"missing_values must be a number, NaN or None, not {mark!r}.")
        return source if is_missing(mark) else source.derive(partial(_mark_missing, float(mark)))

    def _bounds(self, source: Source) -> tuple[Floats, Floats]:
        bounds, d = [], source.n_columns
        for name, default in ("min_value", -np.inf), ("max_value", np.inf):
            check_order(name, value := getattr(self, name), source.column_names)
            bound = np.asarray(default if value is None else value)
            if bound.dtype.kind not in "iuf" or bound.shape not in ((), (d,)):
                raise ValueError(f"{name} must be a number, or one for each of the {d} columns.")
            bounds.append(np.broadcast_to(bound.astype(np.float64), d))
        if len(crossed := np.flatnonzero(~(bounds[0] < bounds[1]))):
            columns = name_columns(crossed, source.column_names)
            raise ValueError(f"min_value must be less than max_value, but is not in {columns}.")
        return bounds[0], bounds[1]

    def _warn_about_fit(self, names: tuple[str, ...] | None) -> None:
        if len(dropped := np.flatnonzero(~self._outputs()[0])):
            warn(
                f"X has nothing observed in {name_columns(dropped, names)}, which transform drops. "
                "To fill with 0 instead, set keep_empty_features=True."
            )
        if self.max_iter and self.mixture_ is not None and not self.mixture_.converged_:
            warn(
                f"EM did not converge in max_iter={self.max_iter} iterations. Raise that or tol.",
                ConvergenceWarning,
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class _Filler(NamedTuple):
    """All that ``transform`` sends to a chunk. Each array has an entry for each column."""

    mixture: GaussianParameters | None
    is_seen: Array
    is_kept: Array
    is_flagged: Array
    least: Floats
    most: Floats
    # None for conditional means.
    seed: int | None

    def fill(self, chunk: Chunk) -> Array:
        rows = np.asarray(chunk.rows)
        if self.is_seen.all():
            filled = self._from_mixture(chunk)
        else:
            _gramian.observed_moments(rows, None)  # This refuses infinity, by its place in X.
            filled = np.nan_to_num(rows)
            if self.mixture is not None:
                filled[:, self.is_seen] = self._from_mixture(
                    chunk._replace(rows=rows[:, self.is_seen])
                )
        if np.isfinite([self.least, self.most]).any():
            np.clip(filled, self.least, self.most, out=filled, where=np.isnan(rows))
        filled = filled.astype(rows.dtype, copy=False)
        if not self.is_kept.all():
            filled = filled[:, self.is_kept]
        if self.is_flagged.any():
            filled = np.hstack([filled, np.isnan(rows[:, self.is_flagged])])
        return filled

    def _from_mixture(self, chunk: Chunk) -> Floats:
        assert self.mixture is not None
        if self.seed is None:
            return _gramian.gaussian_impute(chunk.rows, self.mixture.gaussians)[0]
        return draw_missing(self.mixture, self.seed, chunk)


def _mark_missing(mark: float, chunk: Chunk) -> Chunk:
    rows = np.asarray(chunk.rows)
    return chunk._replace(rows=np.where(rows == mark, np.nan, rows))


def _has_holes(chunk: Chunk) -> Array:
    counted = True if chunk.weight is None else chunk.weight[:, None] > 0
    return np.asarray(np.isnan(chunk.rows).any(axis=0, where=counted))
