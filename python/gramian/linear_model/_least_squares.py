"""What ``LinearRegression`` and ``Ridge`` share."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin, clone

from gramian._base.checks import check_choice, name_columns, warn
from gramian._base.estimator import COLUMNS, Columns, on_request
from gramian._base.incremental import Incremental, incremental_state, skips_weightless
from gramian._base.storage.records import record, stored
from gramian._base.storage.rules import COUNT, NUMBER, TEXT, array, optional
from gramian._base.types import Array, DataLike, Floats
from gramian._optimize.descent import DESCENTS
from gramian._sources import Chunk, Source, as_source
from gramian._sources.base import refuse_iterator
from gramian._sources.labels import CLUSTERS, GROUPS
from gramian._stats.affine import Affine
from gramian._stats.sparse import KeptRows, or_kept_rows
from gramian.linear_model import _direct
from gramian.linear_model._absorb import Absorption, absorb
from gramian.linear_model._base import COEFFICIENTS, STANDARD_ERRORS, LinearModel
from gramian.linear_model._effects import Effects, predict_chunk, r_squared, target_effects
from gramian.linear_model._equations import AllRows, suits_rows
from gramian.linear_model._inference import ErrorOptions, Inference, check_clusters
from gramian.linear_model._iterative import iterate_if_quicker
from gramian.linear_model._positive import positive_from_rows, positive_from_summary
from gramian.linear_model._squared import descend_squares
from gramian.linear_model._squares_covariance import classical_covariance, robust_errors
from gramian.linear_model._summary import RegressionSummary, gather, merge
from gramian.linear_model._table import Text, coefficient_table


@stored(
    "misfit", weight=NUMBER, freedom=NUMBER, residual_squares=array("t"), total_squares=array("t")
)
class SumsOfSquares(NamedTuple):
    """The total weight, the residual degrees of freedom, and each target's sums of squares."""

    weight: float
    freedom: float
    residual_squares: Floats
    total_squares: Floats

    def variances(self) -> Floats:
        """Return that of an error of unit weight for each target, or NaN if nothing is free."""
        return self.residual_squares / (self.freedom if self.freedom > 0 else np.nan)


_ONLY_DIRECT = ("rank_", "singular_", "coef_stderr_", "intercept_stderr_", "coef_cov_")
_SOLVED = {"affine": record(Affine), **COEFFICIENTS, "solver_": TEXT, "n_iter_": COUNT}
_SOLVED |= {"loss_curve_?": array("_", lists=True)}
_SOLVED |= {"effects?": record(Effects), "within?": record(RegressionSummary)}


class LeastSquares(MultiOutputMixin, RegressorMixin, LinearModel, Incremental[RegressionSummary]):
    """Least squares with a ridge penalty that may be zero."""

    __metadata_request__fit = __metadata_request__score = on_request("groups")
    __metadata_request__predict = on_request("groups")

    _solvers: ClassVar[tuple[str, ...]]
    copy_X: bool
    positive: bool
    _effects: Effects | None = None

    _state = incremental_state(
        or_kept_rows(record(RegressionSummary)),
        _SOLVED,
        _SOLVED | STANDARD_ERRORS | {"rank_": COUNT, "misfit": record(SumsOfSquares)},
        also=(optional(COLUMNS) | COEFFICIENTS,),
        attributes={"misfit": "_sums_of_squares"},
    )

    @abstractmethod
    def _penalties(self, n_targets: int) -> Floats:
        """Return each target's penalty."""

    def _is_penalised(self) -> bool:
        """Whether every target has a penalty."""
        return False

    def _rank_tolerance(self) -> float:
        return 0.0

    def _error_options(self) -> ErrorOptions:
        return ErrorOptions()

    def fit(
        self,
        X: DataLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit in one pass over the rows, or three with ``groups``.

        Parameters
        ----------
        X : array-like of shape (n, d)
            With ``groups``, it may be None or have no columns.
        y : array-like of shape (n,) or (n, t)
        sample_weight : array-like of shape (n,), optional
            How many times each row counts.
        groups : array-like of shape (n,) or (n, 2), optional
            Labels of one or two factors, each of whose levels gets an unpenalised intercept. Of
            two, the smaller may have at most 10,000 levels.

        Returns
        -------
        self
        """
        return self._fit(X, y, sample_weight, groups, None)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, clusters: Any) -> Self:
        self._check_options()
        check_clusters(self._error_options().cov_type, clusters)
        option, is_descent = self._inexact_option(), self.solver in DESCENTS
        if is_descent and groups is not None:
            raise ValueError(f'{option} does not take groups. Use solver="auto".')
        if self.positive and groups is not None:
            raise ValueError("positive=True does not take groups. Give them as dummy columns.")
        if option or groups is not None:
            refuse_iterator(X, f"A fit with {option or 'groups'}")
        source = self._source_with_target(X, y, sample_weight, {GROUPS: groups, CLUSTERS: clusters})
        columns = Columns.of(source)
        with self._fitting(columns):
            if is_descent:
                self._descend(source)
                self._keep(f'with {option}. Fit again with solver="auto".', columns)
            elif groups is not None:
                self._absorb(source)
                self._keep("with groups. Call fit on all the rows.", columns)
            elif not option and (rows := self._iterate_if_quicker(source)) is not None:
                self._keep(rows, columns)
            else:
                summary = gather(source, is_only_pass=not option)
                self._estimate(summary, columns, source)
                self._keep(summary, columns)
        return self

    @skips_weightless
    def partial_fit(
        self, X: DataLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows, as few as one. The result is the exact fit to all rows so far.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,) or (n, t)
        sample_weight : array-like of shape (n,), optional
            How many times each row counts.

        Returns
        -------
        self
        """
        source = self._source_with_target(X, y, sample_weight)
        return self._partial_fit(source, gather)

    def predict(self, X: DataLike, groups: ArrayLike | None = None) -> Array:
        """Return ``X @ coef_.T + intercept_``, plus any group effects.

        Parameters
        ----------
        X : array-like of shape (n, d)
        groups : array-like of shape (n,) or (n, 2), optional
            The factors that ``fit`` was given. An unseen level adds zero, with a warning.

        Returns
        -------
        y : ndarray of shape (n,) or (n, t)
        """
        source = as_source(X, extras={GROUPS: groups}).keep_sparse()
        values = source.map_chunks(self._predictor(source, groups))
        return values[:, 0] if np.ndim(self.coef_) == 1 else values

    def score(
        self,
        X: DataLike,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> float:
        """Return the R² of the predictions, averaged over the targets.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : array-like of shape (n,) or (n, t)
        sample_weight : array-like of shape (n,), optional
            How many times each row counts.
        groups : array-like of shape (n,) or (n, 2), optional
            The factors that ``fit`` was given. An unseen level adds zero, with a warning.

        Returns
        -------
        score : float
        """
        source = self._source_with_target(X, y, sample_weight, {GROUPS: groups}).keep_sparse()
        return r_squared(source, self._predictor(source, groups))

    def summary(self) -> Text:
        """Return a plain-text table of the coefficients, their standard errors and t tests.

        Returns
        -------
        table : str
            Its method ``to_frame`` returns the numbers as a pandas DataFrame.
        """
        if isinstance(getattr(self, "_summary", None), KeptRows):
            return self._exact_fit().summary()
        self._require_stderr('They need solver="auto", no penalty and positive=False.')
        weight, freedom, residuals, totals = self._sums_of_squares
        inference = self._fitted_inference()
        with np.errstate(divide="ignore", invalid="ignore"):
            deviations = np.sqrt(self._sums_of_squares.variances() / (weight / inference.rows))
            shares = 1 - residuals / totals
        measure = "R-squared within groups" if self._effects else "R-squared"
        measure = measure if inference.has_constant else "uncentred R-squared"
        titles = {
            target: f"Least squares{f' of target {target}' if len(totals) > 1 else ''}: "
            f"{inference.rows:,.10g} rows, {freedom:,.10g} residual degrees of freedom\n"
            f"Residual standard deviation {deviations[target]:.6g}, {measure} {shares[target]:.6g}"
            for target in range(len(totals))
        }
        freedom = inference.test_freedom(freedom)
        return coefficient_table(self, "target", titles, freedom, inference.describe(freedom))

    @property
    def coef_cov_(self) -> Array:
        """The covariance of ``coef_``, without a penalty: (d, d), or (t, d, d) for t targets."""
        if "coef_stderr_" not in vars(self):
            raise AttributeError(
                'coef_cov_ needs a fit with solver="auto", no penalty and positive=False.'
            )
        inference, errors = self._fitted_inference(), np.atleast_2d(self.coef_stderr_)
        shape, covariance = (*np.shape(self.coef_stderr_), errors.shape[1]), inference.covariance
        if covariance is None:
            summary: Any = self._within if self._effects else self._summary
            options = self._solve_options(summary, np.dtype(self._dtype_name))._replace(
                penalties=np.zeros(len(errors)),
                intercept=inference.has_constant,
                tolerance=inference.tolerance,
            )
            data, variances = summary.compact(errors.shape[1]), self._sums_of_squares.variances()
            covariance = classical_covariance(data, options, self.rank_, variances, errors)
        return inference.published(covariance, errors.dtype).reshape(shape)

    @property
    def group_levels_(self) -> list[Array]:
        """For each factor, its sorted labels (g,)."""
        return [factor.levels for factor in self._fitted_effects().factors]

    @property
    def group_effects_(self) -> list[Array]:
        """For each factor, what each of ``group_levels_`` adds to a prediction: (g,) or (g, t)."""
        shape = (-1, *np.shape(self.coef_)[:-1]) if hasattr(self, "coef_") else ()
        factors = self._fitted_effects().factors
        return [factor.effects.astype(self._dtype_name).reshape(shape) for factor in factors]

    def _predictor(self, source: Source, groups: Any) -> Callable[[Chunk], Array]:
        affine = self._affine_for(Columns.of(source))
        if source.is_blank:
            affine = affine._replace(centre=np.zeros(1), slopes=np.zeros((len(affine.slopes), 1)))
        if self._effects is not None and groups is None:
            warn("The model was fitted with groups, but none are given: their effects count as 0.")
        return partial(predict_chunk, affine, self._effects)

    def _adapt_counterpart(self, counterpart: Any) -> None:
        if self._effects is not None:
            raise ValueError(
                "scikit-learn's estimator cannot hold the effects of absorbed groups. "
                "Fit without groups, with a one-hot column for each level."
            )
        super()._adapt_counterpart(counterpart)

    def _fitted_effects(self) -> Effects:
        if self._effects is None:
            raise AttributeError(f"This {type(self).__name__} was not fitted with groups.")
        return self._effects

    def _check_options(self) -> None:
        self._check_shared_options(self._solvers)
        check_choice("copy_X", self.copy_X, (False, True))
        check_choice("positive", self.positive, (False, True))
        if self.positive and self.solver in DESCENTS:
            raise ValueError(f'solver="{self.solver}" does not take positive=True. Use "auto".')
        if self.positive and (options := self._error_options()) != ErrorOptions():
            raise ValueError(
                f'cov_type="{options.cov_type}" and weight_type="{options.weight_type}" are for '
                "standard errors, which a fit with positive=True lacks. Leave both as they were."
            )

    def _inexact_option(self) -> str | None:
        return f'solver="{self.solver}"' if self.solver in DESCENTS else None

    def _merge_summaries(
        self, first: RegressionSummary, second: RegressionSummary
    ) -> RegressionSummary:
        return merge(first, second)

    def _estimate(
        self, summary: RegressionSummary, columns: Columns, source: Source | None = None
    ) -> None:
        options = self._solve_options(summary, columns.dtype)
        data = summary.compact(columns.n_columns)
        if self.positive:
            self._store_positive(
                positive_from_summary(data, options, self, columns), summary.is_flat, columns.dtype
            )
            return
        solution = _direct.solve(data, options)
        solution.doubts.report(columns.column_names)
        self._store(solution.affine, summary.is_flat, columns.dtype)
        self._store_direct(summary._replace(data=data), solution, options, source)
        self.solver_ = solution.solver

    def _absorb(self, source: Source) -> None:
        absorption = within, factors, _, _, absorbed, tolerance = absorb(source)
        options = self._solve_options(within, source.dtype)
        options = options._replace(intercept=True, tolerance=max(tolerance, options.tolerance))
        solution = _direct.solve(within.data, options)
        solution.doubts.report(source.column_names)
        affine, shift = solution.affine, np.zeros(within.n_targets)
        if not self.fit_intercept:
            shift, at_centre = affine.intercepts, affine.at_centre - affine.intercepts
            affine = affine._replace(at_centre=at_centre, intercepts=np.zeros_like(shift))
        self._store(affine, within.is_flat, source.dtype)
        self._store_direct(within, solution, options, absorption)
        self._effects = target_effects(factors, affine.slopes, shift)
        self._within, self.solver_ = within, "cholesky"
        if source.is_blank:
            self._drop_blank_column()
        elif len(absorbed):
            warn(
                f"The groups absorb {name_columns(absorbed, source.column_names)}: nothing varies "
                "within them, so the coefficient is set to 0. Drop what they absorb."
            )

    def _drop_blank_column(self) -> None:
        centre, slopes, *levels = self._affine
        self._affine, self.coef_ = Affine(centre[:0], slopes[:, :0], *levels), self.coef_[..., :0]
        del self._within
        if self._inference is not None:
            self.coef_stderr_ = self.coef_stderr_[..., :0]
            self._inference = self._inference._replace(covariance=np.zeros((len(slopes), 0, 0)))

    def _iterate_if_quicker(self, source: Source) -> KeptRows | str | None:
        """Fit sparse rows without their (d, d) moments and return what to keep, or decline."""
        if self.positive:
            if not (source.is_sparse and suits_rows(source)):
                return None
            rows = AllRows.of(source)
            fitted = positive_from_rows(rows, self._penalties, self, source)
            self._store_positive(fitted, rows.chunk.target.ndim == 1, source.dtype)
            return "with positive=True on sparse rows. Call fit on all the rows."
        is_exact = self.solver in ("cholesky", "svd") or self._rank_tolerance()
        fit = (
            None
            if is_exact
            else iterate_if_quicker(source, self, self._penalties, self._is_penalised())
        )
        if fit is None:
            return None
        self._store(fit.affine, fit.is_flat, source.dtype)
        self.n_iter_, self.solver_ = fit.iterations, "sparse_cg"
        return fit.kept

    def _completed(self, summary: Any) -> Any:
        is_rows = isinstance(summary, KeptRows)
        return gather(summary.source(self.n_features_in_)) if is_rows else summary

    def _exact_fit(self) -> Self:
        """Return the direct fit to the sparse rows that were kept."""
        if "_direct_fit" not in vars(self):
            direct = clone(self)
            direct._advance(self._completed(self._summary), self._fitted_columns())
            self._direct_fit: Self = direct
        return self._direct_fit

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            is_kept = isinstance(vars(self).get("_summary"), KeptRows)
            if name in _ONLY_DIRECT and is_kept and not self._is_penalised():
                return getattr(self._exact_fit(), name)
            return object.__getattribute__(self, name)

    def _descend(self, source: Source) -> None:
        affine, is_flat, losses = descend_squares(source, self, self._penalties)
        self._store(affine, is_flat, source.dtype)
        self.loss_curve_, self.n_iter_, self.solver_ = losses, len(losses), self.solver

    def _solve_options(
        self, summary: RegressionSummary, dtype: np.dtype[Any]
    ) -> _direct.SolveOptions:
        penalties, epsilon = self._penalties(summary.n_targets), summary.epsilon(dtype)
        return _direct.SolveOptions(
            penalties, bool(self.fit_intercept), self._rank_tolerance(), epsilon, summary.n_rows
        )

    def _store(self, affine: Affine, is_flat: bool, dtype: np.dtype[Any]) -> None:
        self._forget("_effects", "_within", "_sums_of_squares", "_direct_fit")
        self._affine, pick = affine, 0 if is_flat else slice(None)
        self.coef_ = affine.slopes.astype(dtype)[pick]
        self.intercept_ = affine.intercepts.astype(dtype)[pick] if self.fit_intercept else 0.0

    def _store_positive(self, fit: tuple[Affine, int], is_flat: bool, dtype: np.dtype[Any]) -> None:
        self._store(fit[0], is_flat, dtype)
        self.n_iter_, self.solver_ = fit[1], "coordinate-descent"

    def _store_direct(
        self,
        summary: RegressionSummary,
        solution: _direct.Solution,
        options: _direct.SolveOptions,
        rows: Source | Absorption | None,
    ) -> None:
        """Set the rank and standard errors. Only robust ones read the ``rows`` again."""
        self.n_iter_ = 1
        if options.penalties.any():
            return
        _, self.rank_, weight, residuals, totals, inverse, *_ = solution
        inference = Inference.of(
            self._error_options(), summary.row_count, weight, options.intercept
        )
        self._inference = inference = inference._replace(tolerance=options.tolerance)
        n_other = rows.equations.rank if isinstance(rows, Absorption) else options.intercept
        freedom = inference.rows - self.rank_ - n_other
        self._sums_of_squares = sums = SumsOfSquares(weight, freedom, residuals, totals)
        known = np.isfinite(inverse)
        errors = np.full((len(residuals), len(inverse)), np.inf)
        errors[:, known] = np.sqrt(sums.variances())[:, None] * np.sqrt(inverse[known])
        if inference.cov_type != "classical":
            assert rows is not None
            if not self.fit_intercept:
                errors[:, -1] = np.inf  # So that no warning names it.
            self._inference, errors = robust_errors(
                rows, summary.data, options, solution, inference, errors
            )
        errors = errors.astype(self.coef_.dtype)
        self.coef_stderr_ = errors[:, :-1].reshape(self.coef_.shape)
        self.intercept_stderr_ = (
            errors[:, -1].reshape(self.intercept_.shape)[()] if self.fit_intercept else 0.0
        )

    def _fitted_inference(self) -> Inference:
        has_constant, weight = bool(self.fit_intercept or self._effects), self._sums_of_squares[0]
        return self._inference or Inference.released(weight, has_constant, self._rank_tolerance())
