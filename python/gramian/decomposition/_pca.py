"""Principal component analysis."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gramian._base.checks import LEAST_WEIGHT, check_choice, check_integer
from gramian._base.estimator import on_request
from gramian._base.incremental import TooFewRowsError, incremental_state
from gramian._base.memory import check_statistics_fit
from gramian._base.range import narrowed
from gramian._base.storage.records import record
from gramian._base.storage.rules import COUNT, NUMBER, array, either, same
from gramian._base.types import Array, DataLike, Floats, Seed
from gramian._sources import Chunk, Source, as_source
from gramian._sources.base import MissingCellError, mask_weightless
from gramian._sources.libraries import is_sparse
from gramian._sources.sparse import reduce_densely
from gramian._stats.sparse import or_kept_rows
from gramian._stats.summary import MOMENTS_OR_ROWS
from gramian.decomposition._base import AXES, Decomposition, most_components
from gramian.decomposition._component_count import likeliest_count
from gramian.decomposition._density import ProbabilisticPCA, unless_missing
from gramian.decomposition._incomplete import incomplete_spectrum
from gramian.decomposition._range_finder import RangeFinder
from gramian.decomposition._sketch import Sketch
from gramian.decomposition._spectrum import Spectrum

_SOLVERS = ("auto", "full", "covariance_eigh", "arpack", "randomized")


class PCA(Decomposition):
    """A projection onto the directions in which the rows vary most.

    NaN marks a missing cell. ``fit`` then decomposes the maximum-likelihood covariance or, for wide
    data, fits probabilistic PCA by EM. ``transform`` gives the scores that are expected under
    :meth:`get_covariance`, and ``score_samples`` the density of the observed cells.

    Parameters
    ----------
    n_components : int, float or "mle", optional
        How many to keep, by default ``min(n, d)``. Between 0 and 1, the share of the variance to
        keep. "mle" chooses by Minka's rule.
    copy : bool, default=True
        ``X`` is never overwritten, whichever this is.
    whiten : bool, default=False
        Scale the scores to unit variance. It changes only ``transform`` and its inverse.
    svd_solver : {"auto", "full", "covariance_eigh", "arpack", "randomized"}, default="auto"
        "full" and "covariance_eigh" give the exact answer. So do the others, unless a randomized
        range finder is quicker, as for a few components of a large matrix. "arpack" then iterates
        to ``tol``, and so does "auto" on a sparse matrix.
    tol : float, default=0
        The relative residual at which "arpack" stops. It counts as 1e-12 if it is less.
    iterated_power : int or "auto", default="auto"
        The range finder's power steps: by default 7 for under a tenth of the components, else 4.
    n_oversamples : int, default=10
        How many vectors the range finder carries beyond ``n_components``.
    power_iteration_normalizer : {"auto", "QR", "LU", "none"}, default="auto"
        All orthonormalise the vectors after every step.
    random_state : int, RandomState or Generator, optional
        Seeds the range finder.
    max_rank : int, optional
        Keep only this many directions for ``partial_fit`` and ``merge``, which bounds their memory
        and makes them approximate. With ``n_components`` of them this is ``IncrementalPCA``; more
        come closer to the exact fit.

    Attributes
    ----------
    components_ : ndarray of shape (k, d)
        Orthonormal rows, the largest entry of each positive.
    explained_variance_ : ndarray of shape (k,)
        With the total weight less 1 as divisor.
    explained_variance_ratio_ : ndarray of shape (k,)
    singular_values_ : ndarray of shape (k,)
    mean_ : ndarray of shape (d,)
    noise_variance_ : float
        The mean variance of the ``min(n, d) - k`` components that were left out.
    n_components_ : int
    n_samples_ : int or float
        The total weight.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only if ``X`` had named columns.

    References
    ----------
    Tipping and Bishop (1999), "Probabilistic principal component analysis", Journal of the Royal
    Statistical Society B 61(3).

    Minka (2000), "Automatic choice of dimensionality for PCA", NIPS 13.

    Halko, Martinsson and Tropp (2011), "Finding structure with randomness", SIAM Review 53(2).

    Examples
    --------
    >>> from gramian import PCA
    >>> PCA(0.75).fit([[2, 2], [-2, -2], [1, -1], [-1, 1]]).explained_variance_ratio_.round(6)
    array([0.8])
    """

    __metadata_request__score = on_request("sample_weight")

    _centred = True
    _state = incremental_state(
        or_kept_rows(either(MOMENTS_OR_ROWS, record(Sketch))),
        AXES
        | {"mean_": array("d"), "n_components_": same("k", COUNT)}
        | {"noise_variance_": NUMBER, "n_samples_": NUMBER},
    )

    def __init__(
        self,
        n_components: float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Seed = None,
        max_rank: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state
        self.max_rank = max_rank

    def score_samples(self, X: DataLike) -> Array:
        """Return each row's log-density under probabilistic PCA.

        Parameters
        ----------
        X : array-like of shape (n, d)

        Returns
        -------
        log_densities : ndarray of shape (n,)
        """
        return self._source_to_predict(X).predict(self._density().require_regular().log_densities)

    def score(
        self, X: DataLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """Return the mean log-density of the rows under probabilistic PCA.

        Parameters
        ----------
        X : array-like of shape (n, d)
        y : ignored
        sample_weight : array-like of shape (n,), optional
            How many times each row counts.

        Returns
        -------
        score : float
        """
        density = self._density().require_regular()
        source = as_source(X, sample_weight=sample_weight)
        self._check_columns(source, self.n_features_in_)
        total, weight = source.reduce(partial(_sum_log_densities, density), operator.add)
        return float(total / weight)

    def get_covariance(self) -> Array:
        """Return the covariance of probabilistic PCA.

        Returns
        -------
        covariance : ndarray of shape (d, d)
            With eigenvalues ``explained_variance_`` along the components, else ``noise_variance_``.
        """
        return narrowed("The covariance", self._square_density().covariance(), self._dtype_name)

    def get_precision(self) -> Array:
        """Return the inverse of :meth:`get_covariance`.

        Returns
        -------
        precision : ndarray of shape (d, d)
        """
        return narrowed("The precision", self._square_density().precision(), self._dtype_name)

    def _check_options(self) -> None:
        super()._check_options()
        self._check_count(least=0, also=("mle", None))
        check_choice("copy", self.copy, (False, True))
        check_choice("whiten", self.whiten, (False, True))
        check_choice("svd_solver", self.svd_solver, _SOLVERS)
        if not (isinstance(self.iterated_power, str) and self.iterated_power == "auto"):
            check_integer('iterated_power, if not "auto",', self.iterated_power, least=0)
        if self.max_rank is not None:
            most, count = check_integer("max_rank", self.max_rank, least=1), self.n_components
            if not (count is None or (isinstance(count, int | np.integer) and count <= most)):
                raise ValueError(
                    f"With max_rank={most}, n_components must be None or an integer of at most "
                    f"{most}, not {count!r}."
                )

    def _max_rank(self) -> int | None:
        return None if self.max_rank is None else int(self.max_rank)

    def _range_finder(self, n_rows: int, n_columns: int, is_sparse: bool) -> RangeFinder | None:
        # On these shapes scikit-learn's default is exact, so ours must be.
        modest = max(n_rows, n_columns) <= 500 or 10 * n_columns <= min(n_rows, 10_000)
        if self.svd_solver == "arpack" or (self.svd_solver == "auto" and is_sparse and not modest):
            return self._range_finder_with(None)
        if self.svd_solver != "randomized" and (self.svd_solver != "auto" or modest):
            return None
        if not isinstance(self.iterated_power, str):
            return self._range_finder_with(int(self.iterated_power) + 1)
        return self._range_finder_with(8 if 10 * self.n_components < min(n_rows, n_columns) else 5)

    def _decompose_incomplete(
        self, source: Source, error: MissingCellError, decompose: Callable[[Source], Spectrum]
    ) -> Spectrum:
        source.require_repeatable(f"{error} Fitting with NaN")
        count = int(self.n_components) if isinstance(self.n_components, Integral) else None
        is_exact = self.svd_solver in ("full", "covariance_eigh") or self.n_components == "mle"
        return incomplete_spectrum(source, count, is_exact, decompose)

    def _scorer(self, project: Callable[[Array], Array]) -> Callable[[Array], Array]:
        # Conditional means need only the variances' ratios, which neither overflow nor underflow.
        values = self.singular_values_.astype(np.float64)
        largest = values.max(initial=0) or 1.0
        noise = min(math.sqrt(self.noise_variance_) * math.sqrt(self.n_samples_ - 1) / largest, 1)
        variances = np.square(np.maximum(values / largest, noise))
        model = self.mean_, self.components_, variances, noise**2
        return partial(unless_missing, project, partial(_expected_scores, project, model))

    def _count(self, spectrum: Spectrum) -> int:
        if self.n_components is None:
            return min(most_components(spectrum), self._max_rank() or len(spectrum.mean))
        if self.n_components != "mle":
            return super()._count(spectrum)
        if most_components(spectrum) < len(spectrum.mean):
            raise TooFewRowsError(
                f"n_components='mle' needs n_samples >= n_features, but they are "
                f"{spectrum.weight:g} and {len(spectrum.mean)}. Give a number instead."
            )
        return likeliest_count(spectrum.values, len(spectrum.mean), spectrum.weight)

    def _store(self, spectrum: Spectrum, dtype: np.dtype[Any]) -> None:
        weight = spectrum.weight
        if weight <= LEAST_WEIGHT:
            raise TooFewRowsError(
                "X has only 1 sample, or a total weight of 1 or less, which leaves no variance to "
                "estimate. Add rows, or scale the weights up to counts."
            )
        count = self._count(spectrum)
        scatters = self._store_axes(spectrum, count, dtype)
        left_out = spectrum.scatters[count:].sum() + spectrum.uncomputed
        n_left_out = max(most_components(spectrum) - count, 1)
        self.explained_variance_ = narrowed("explained_variance_", scatters / (weight - 1), dtype)
        noise = left_out / n_left_out / (weight - 1)
        self.noise_variance_ = narrowed("noise_variance_", noise, dtype)[()]
        self.mean_ = spectrum.mean.astype(dtype)
        self.n_components_ = count
        self.n_samples_ = int(weight) if weight.is_integer() else weight

    def _origin_and_scales(self) -> tuple[Array, Array | None]:
        if not self.whiten:
            return self.mean_, None
        # The variances themselves may underflow in float32.
        deviations = self.singular_values_.astype(np.float64) / math.sqrt(self.n_samples_ - 1)
        return self.mean_, np.where(deviations > 0, deviations, 1)

    def _adapt_counterpart(self, counterpart: Any) -> None:
        super()._adapt_counterpart(counterpart)
        variances = self.explained_variance_[self.singular_values_ > 0]
        if self.whiten and (variances < (least := np.finfo(variances.dtype).eps) ** 2).any():
            raise ValueError(
                f"scikit-learn cannot whiten a component whose deviation is under {least:.1e}. "
                "Rescale X, or keep fewer components."
            )

    def _density(self) -> ProbabilisticPCA:
        self._require_fitted()
        noise = float(self.noise_variance_)
        variances = np.maximum(self.explained_variance_, noise, dtype=np.float64)
        held, limits = variances[self.singular_values_ > 0], np.finfo(self._dtype_name)
        if not ((limits.tiny <= held) & (held <= limits.max)).all() or 0 < noise < limits.tiny:
            raise ValueError(
                f"The variances of X are too {'large' if held.max() > 1 else 'small'} for "
                f"{self._dtype_name}, so the model has no density, covariance or precision. "
                "Rescale X, or fit to float64."
            )
        axes = np.ascontiguousarray(self.components_, np.float64)
        return ProbabilisticPCA(
            np.ascontiguousarray(self.mean_, np.float64), axes, variances, noise
        )

    def _square_density(self) -> ProbabilisticPCA:
        density = self._density()
        check_statistics_fit("full", 1, self.n_features_in_, "Work with components_ instead.")
        return density

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _expected_scores(
    project: Callable[[Array], Array], model: tuple[Array, Array, Floats, float], rows: Array
) -> Array:
    mean, axes = (np.ascontiguousarray(part, np.float64) for part in model[:2])
    density = ProbabilisticPCA(mean, axes, *model[2:])

    def scores(chunk: Chunk) -> list[Array]:
        return [project(density.impute(chunk.rows))]

    chunk = Chunk(rows)
    blocks = reduce_densely(scores, operator.add, chunk) if is_sparse(rows) else scores(chunk)
    return np.concatenate(blocks, dtype=rows.dtype)


def _sum_log_densities(density: ProbabilisticPCA, chunk: Chunk) -> Floats:
    weight = np.ones(len(chunk.rows)) if chunk.weight is None else chunk.weight
    log_densities = density.log_densities(mask_weightless(chunk, density.mean))
    return np.array([(weight * log_densities).sum(), weight.sum()])
