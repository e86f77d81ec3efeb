"""What PCA and the truncated SVD share."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from gramian import _gramian
from gramian._base.checks import as_generator, check_choice, check_integer, check_number
from gramian._base.estimator import Columns, on_request
from gramian._base.incremental import Incremental, TooFewRowsError, skips_weightless
from gramian._base.memory import check_cells_fit
from gramian._base.range import narrowed
from gramian._base.storage.rules import array
from gramian._base.types import Array, DataLike, Floats
from gramian._sources import Source, as_source
from gramian._sources.base import MissingCellError
from gramian._sources.estimator import SourceEstimator, Transformer
from gramian._stats.affine import map_rows
from gramian._stats.sparse import KeptRows, SparseSize
from gramian._stats.summary import NARROW, MomentsOrRows
from gramian.decomposition._component_count import count_for_share
from gramian.decomposition._gather import REMEDY, gather_gram, gather_summary, merge
from gramian.decomposition._range_finder import RangeFinder, leading_spectrum
from gramian.decomposition._sketch import Sketch, merge_sketches
from gramian.decomposition._spectrum import RESOLVED, Spectrum, exact_spectrum, gram_spectrum

# A total weight this close below a whole number counts as that many rows.
_WEIGHT_SLACK = 1e-9
_RANDOMIZED = "by the randomized range finder. Call partial_fit from the start instead."
_INCOMPLETE = "with NaN in X. Call fit on all the rows."
# What both models store of a fit with k components.
AXES = {"components_": array("k d")} | dict.fromkeys(
    ("singular_values_", "explained_variance_", "explained_variance_ratio_"), array("k")
)


class Decomposition(Transformer, SourceEstimator, Incremental[MomentsOrRows | Sketch]):
    """A projection onto the leading right singular vectors of the centred or the raw rows."""

    __metadata_request__fit = __metadata_request__partial_fit = on_request("sample_weight")

    _centred: ClassVar[bool]

    n_components: Any
    n_oversamples: int
    power_iteration_normalizer: str
    random_state: Any
    tol: float

    @abstractmethod
    def _range_finder(self, n_rows: int, n_columns: int, is_sparse: bool) -> RangeFinder | None:
        """Describe the range finder that the options allow for a whole ``n_components``."""

    @abstractmethod
    def _store(self, spectrum: Spectrum, dtype: np.dtype[Any]) -> None:
        """Set the fitted attributes."""

    @abstractmethod
    def _origin_and_scales(self) -> tuple[Array | None, Array | None]:
        """Return the origin (d,) of the scores and their scales (k,), where there are any."""

    def fit(
        self, X: DataLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Find the components.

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
        self._check_options()
        source = as_source(X, sample_weight=sample_weight)
        with self._fitting(source):
            try:
                summary, spectrum = self._decompose(source, source.is_sparse)
            except MissingCellError as error:
                summary = _INCOMPLETE
                spectrum = self._decompose_incomplete(
                    source, error, lambda filled: self._decompose(filled, False)[1]
                )
            self._store(spectrum, source.dtype)
            self._keep(summary, Columns.of(source))
            self._bound_summary(spectrum)
        return self

    @skips_weightless
    def partial_fit(
        self, X: DataLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add rows, as few as one. The result is the exact fit to all rows so far.

        That takes memory for ``min(n, d)`` rows. ``PCA``'s ``max_rank`` bounds it, at some error.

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
        return self._partial_fit(as_source(X, sample_weight=sample_weight), gather_summary)

    def transform(self, X: DataLike) -> Array:
        """Return each row's scores along the components.

        Parameters
        ----------
        X : array-like of shape (n, d)

        Returns
        -------
        scores : ndarray of shape (n, k)
        """
        source = self._source_to_predict(X).keep_sparse()
        origin, scales = self._origin_and_scales()
        slopes = self.components_ if scales is None else self.components_ / scales[:, None]
        # Along a null component the fitted rows have only rounding, which a later step would fit.
        if not (is_real := self.singular_values_ > 0).all():
            slopes = slopes * is_real[:, None]
        return self._as_output(
            source.predict(self._scorer(partial(map_rows, origin, slopes, None)))
        )

    def inverse_transform(self, X: DataLike) -> Array:
        """Return the rows in the span of the components that have these scores.

        Parameters
        ----------
        X : array-like of shape (n, k)

        Returns
        -------
        rows : ndarray of shape (n, d)
        """
        self._require_fitted()
        source = as_source(X)
        if source.n_columns != len(self.components_):
            raise ValueError(
                f"X has {source.n_columns} columns, but inverse_transform takes one score for "
                f"each of the {len(self.components_)} components."
            )
        origin, scales = self._origin_and_scales()
        slopes = self.components_.T if scales is None else self.components_.T * scales
        return source.predict(partial(map_rows, None, slopes, origin))

    def _adapt_counterpart(self, counterpart: Any) -> None:
        counterpart.n_components = len(self.components_)
        counterpart.components_[self.singular_values_ == 0] = 0  # As `transform` does.

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _check_options(self) -> None:
        check_integer("n_oversamples", self.n_oversamples, least=1)
        normalizers = ("auto", "QR", "LU", "none")
        check_choice("power_iteration_normalizer", self.power_iteration_normalizer, normalizers)
        check_number("tol", self.tol)
        if not isinstance(self.random_state, np.random.RandomState | None):  # Those would advance.
            as_generator(self.random_state)

    def _check_count(self, least: int, also: tuple[Any, ...] = ()) -> None:
        wanted = self.n_components
        if isinstance(wanted, Integral):
            valid = int(wanted) >= least
        elif isinstance(wanted, Real):
            valid = 0 < float(wanted) < 1
        else:
            valid = isinstance(wanted, str | None) and wanted in also
        if not valid:
            raise ValueError(
                f"n_components must be an integer of at least {least}, a share between 0 and 1"
                f"{''.join(f', or {other!r}' for other in also)}, not {wanted!r}."
            )

    def _decompose(self, source: Source, is_sparse: bool) -> tuple[Any, Spectrum]:
        """Take the quickest route that the options allow and that is accurate for these rows."""
        if (d := source.n_columns) > NARROW and source.repeatable:
            n = source.count_rows()
            is_count = isinstance(self.n_components, Integral)
            finder = self._range_finder(n, d, is_sparse) if is_count else None
            if finder and is_sparse and not finder.beats_exact(n, d):
                size = SparseSize.of(rows := source.keep_sparse())
                converging = finder._replace(passes=None)
                if converging.beats_gram(size):
                    random = as_generator(self.random_state)
                    spectrum = leading_spectrum(rows, converging, self._centred, random)
                    return KeptRows.of(rows) if size.summary_fits() else _RANDOMIZED, spectrum
            if finder and finder.beats_exact(n, d):
                random = as_generator(self.random_state)
                return _RANDOMIZED, leading_spectrum(source, finder, self._centred, random)
            if n >= d and self.n_components != "mle":
                moments = gather_gram(source)
                spectrum = gram_spectrum(moments, self._centred, self._needed())
                if self._is_resolved(spectrum, source.dtype):
                    return moments, spectrum
        summary = gather_summary(source)
        return summary, exact_spectrum(summary, self._centred, source.dtype, self._needed())

    def _needed(self) -> int | None:
        """Return how many leading directions are enough, if that is known beforehand."""
        is_count = isinstance(self.n_components, Integral)
        return self._max_rank() or (int(self.n_components) if is_count else None)

    def _max_rank(self) -> int | None:
        """Return how many directions the summary may hold, or None for an exact one."""
        return None

    def _bound_summary(self, spectrum: Spectrum) -> None:
        if self._max_rank() or isinstance(self._summary, Sketch):
            self._summary = Sketch.of(spectrum, self._max_rank())

    def _decompose_incomplete(
        self, source: Source, error: MissingCellError, decompose: Callable[[Source], Spectrum]
    ) -> Spectrum:
        """Fit to rows with NaN, given a way to ``decompose`` complete ones, or refuse them."""
        raise MissingCellError(f"{error} PCA and MatrixFactorization take missing cells.") from None

    def _scorer(self, project: Callable[[Array], Array]) -> Callable[[Array], Array]:
        """Extend a function of complete rows to all that ``transform`` takes."""
        return project

    def _is_resolved(self, spectrum: Spectrum, dtype: np.dtype[Any]) -> bool:
        """Whether the last component kept, and the sum of the rest, stand clear of rounding."""
        squares, count = np.square(spectrum.values), self._count(spectrum)
        if not 0 < count <= len(squares):
            return False
        if spectrum.weight < len(spectrum.mean):
            count = len(squares)  # Then the rank limits the components, so every value matters.
        rest = squares[count:].sum() + spectrum.uncomputed
        rest = math.inf if count == len(spectrum.mean) else rest
        return bool(min(squares[count - 1], rest) > RESOLVED[dtype.name] * squares[0])

    def _range_finder_with(self, passes: int | None) -> RangeFinder:
        count = int(self.n_components)
        return RangeFinder(count, count + int(self.n_oversamples), passes, float(self.tol))

    def _completed(self, summary: Any) -> Any:
        is_rows = isinstance(summary, KeptRows)
        return gather_summary(summary.source(self.n_features_in_)) if is_rows else summary

    def _merge_summaries(
        self, first: MomentsOrRows | Sketch, second: MomentsOrRows | Sketch
    ) -> MomentsOrRows | Sketch:
        if isinstance(first, Sketch) or isinstance(second, Sketch):
            return merge_sketches(first, second)
        return merge(first, second)

    def _estimate(self, summary: MomentsOrRows | Sketch, columns: Columns) -> None:
        if isinstance(summary, Sketch):
            spectrum = summary.spectrum(self._needed() if self._max_rank() else None)
        else:
            spectrum = exact_spectrum(summary, self._centred, columns.dtype, self._needed())
        self._store(spectrum, columns.dtype)
        self._bound_summary(spectrum)

    def _count(self, spectrum: Spectrum) -> int:
        """Apply an ``n_components`` that is a number."""
        if not isinstance(self.n_components, Integral):
            return count_for_share(spectrum.values, float(self.n_components), spectrum.uncomputed)
        count, d, most = int(self.n_components), len(spectrum.mean), most_components(spectrum)
        if count > most:
            raise (ValueError if count > d else TooFewRowsError)(
                f"n_components={count} must be at most min(n_samples, n_features)={most}, with "
                f"n_samples={spectrum.weight:g} and n_features={d}. Ask for fewer components."
            )
        return count

    def _store_axes(self, spectrum: Spectrum, count: int, dtype: np.dtype[Any]) -> Floats:
        """Set what both models define alike, and return the centred sums of squares."""
        axes = spectrum.axes[:count]
        values, scatters = np.zeros((2, count))
        values[: len(axes)] = spectrum.values[:count]
        scatters[: len(axes)] = spectrum.scatters[:count]
        if len(axes) < count:
            d = len(spectrum.mean)
            check_cells_fit(count * d, f"{count} components of {d} columns", REMEDY)
            axes = _gramian.complete_rows(axes, count)
        self.components_: Array = axes.astype(dtype)
        self.singular_values_ = narrowed("singular_values_", values, dtype)
        self.explained_variance_ratio_ = (scatters / (spectrum.total_scatter or 1)).astype(dtype)
        return scatters

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def most_components(spectrum: Spectrum) -> int:
    """Return ``min(n, d)``, where rows count by weight but every direction they span counts."""
    rows = math.floor(spectrum.weight + _WEIGHT_SLACK)
    return min(max(rows, spectrum.most_rank, len(spectrum.values)), len(spectrum.mean))
