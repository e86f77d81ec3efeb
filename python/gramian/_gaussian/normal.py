"""One Gaussian."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from gramian import _gramian
from gramian._base.caching import cached_property
from gramian._base.checks import as_generator, check_choice, check_integer, check_order
from gramian._base.memory import check_sample_fits, check_statistics_fit, row_blocks
from gramian._base.range import narrowed
from gramian._base.rounding import Doubts, judge_columns
from gramian._base.storage.records import Plain, record
from gramian._base.storage.rules import COLUMN_NAMES, DTYPE_NAME, NUMBER, exact
from gramian._base.storage.state import SavedState, Stored
from gramian._base.types import Array, DataLike, Floats, Gaussians, Seed
from gramian._gaussian import conditioning
from gramian._gaussian.covariances import FULL
from gramian._gaussian.floors import FLOORED_EIGENVALUE
from gramian._gaussian.incomplete import likeliest_moments
from gramian._gaussian.normal_arguments import (
    as_parameters,
    as_points,
    is_plain_point,
    parameter_names,
)
from gramian._gaussian.normal_factors import CovarianceFactors, factor_covariance
from gramian._gaussian.normal_singular import SingularNormal
from gramian._sources.base import Chunk, MissingCellError, run_on_chunk
from gramian._sources.frames import imputed_like
from gramian._stats.affine import map_rows
from gramian._stats.groups import source_moments


def _migrate_version_1(state: Plain) -> Plain:
    state["factors"] = state.pop("shape")
    del state["gaussians"]  # They follow from the rest.
    return state


class MultivariateNormal(Stored):
    """A Gaussian distribution. NaN in a point is a missing cell, and is integrated out.

    Points are rows ``(n, d)``, a stack ``(..., d)`` or one vector ``(d,)``. If d is 1, a vector
    holds many points. The object never changes.

    Parameters
    ----------
    mean : array-like of shape (d,), or a number
    cov : array-like of shape (d, d), its diagonal (d,), or one variance for every column
    allow_singular : bool, default=False
        Accept a covariance of lower rank, judged on the correlations. Densities are then on the
        subspace that holds the distribution, and zero off it.

    References
    ----------
    Anderson (2003), An Introduction to Multivariate Statistical Analysis, chapters 2 and 3.

    Examples
    --------
    >>> import gramian as gr
    >>> normal = gr.MultivariateNormal([0, 0], [[4, 2], [2, 2]])
    >>> rest = normal.condition([0], [2])
    >>> rest.mean, rest.cov
    (array([1.]), array([[1.]]))
    """

    _state = SavedState(
        {
            "mean": exact("d"),
            "covariance": exact("d d"),
            "factors": record(CovarianceFactors),
            "rounding": NUMBER,
        }
        | {"dtype_name": DTYPE_NAME, "column_names": COLUMN_NAMES},
        migrations={1: _migrate_version_1},
    )

    def __init__(self, mean: ArrayLike, cov: ArrayLike, *, allow_singular: bool = False) -> None:
        centre, covariance, dtype = as_parameters(mean, cov)
        rounding, names = float(np.finfo(dtype).eps), parameter_names(mean, cov)
        self._set(centre, covariance, allow_singular, rounding, dtype.name, names)
        self._warn_of_rounding("cov")

    @classmethod
    def fit(
        cls, X: DataLike, sample_weight: ArrayLike | None = None, *, allow_singular: bool = False
    ) -> Self:
        """Return the maximum-likelihood Gaussian, whose divisor is the total weight.

        Parameters
        ----------
        X : array-like of shape (n, d), or (n,) for one column
            It is read once, or by EM if it has NaN.
        sample_weight : array-like of shape (n,), optional
            How many times each row counts.
        allow_singular : bool, default=False

        Returns
        -------
        normal : MultivariateNormal
        """
        source, _ = as_points(X, None, sample_weight)
        check_statistics_fit("full", 1, source.n_columns, "Use fewer columns.")
        least = float(np.finfo(np.float64).eps)
        try:
            statistics = source_moments("full", source)
        except MissingCellError as error:
            source.require_repeatable(f"{error} Fitting with NaN")
            statistics = likeliest_moments(source)
            least = FLOORED_EIGENVALUE
        _, (mean,), (covariance,) = _gramian.gaussian_estimate("full", statistics)
        rounding = max(least, _rounding_variance(mean, covariance.diagonal(), source.dtype))
        fitted = cls.__new__(cls)
        fitted._set(
            mean, covariance, allow_singular, rounding, source.dtype.name, source.column_names
        )
        fitted._warn_of_rounding("X")
        return fitted

    @property
    def mean(self) -> Array:
        """The mean, of shape (d,)."""
        return self._mean.astype(self._dtype_name)

    @property
    def cov(self) -> Array:
        """The covariance, of shape (d, d)."""
        return narrowed("cov", self._covariance, self._dtype_name)

    @property
    def precision(self) -> Array:
        """The inverse of the covariance, or its pseudoinverse, of shape (d, d)."""
        root = self._factors.whitener
        if self._factors.is_singular and len(root):
            root = _gramian.least_squares(self._factors.loadings, None, np.zeros(()), 0, False)[0].T
        return narrowed("precision", _gram(root), self._dtype_name)

    def logpdf(self, X: DataLike) -> Any:
        """Return the log-density of each point's observed cells.

        Parameters
        ----------
        X : array-like of shape (n, d), (..., d) or (d,)

        Returns
        -------
        log_densities : ndarray of shape (n,) or (...), or a float
        """
        return self._on_points(X, self._log_density(normalised=True))

    def pdf(self, X: DataLike) -> Any:
        """Return the density of each point's observed cells.

        Parameters
        ----------
        X : array-like of shape (n, d), (..., d) or (d,)

        Returns
        -------
        densities : ndarray of shape (n,) or (...), or a float
        """
        return self._on_points(X, partial(_densities, self._log_density(normalised=True)))

    def mahalanobis(self, X: DataLike) -> Any:
        """Return each point's distance, ``sqrt((x - mean) @ precision @ (x - mean))``.

        Parameters
        ----------
        X : array-like of shape (n, d), (..., d) or (d,)

        Returns
        -------
        distances : ndarray of shape (n,) or (...), or a float
        """
        return self._on_points(X, partial(_distances, self._log_density(normalised=False)))

    def mgf(self, t: DataLike) -> Any:
        """Return the moment generating function, the mean of ``exp(t @ x)``, at each point.

        Parameters
        ----------
        t : array-like of shape (n, d), (..., d) or (d,)

        Returns
        -------
        values : ndarray of shape (n,) or (...), or a float
        """
        slopes = np.concatenate([self._mean[None], self._factors.loadings])
        return self._on_points(t, partial(_generate_moments, slopes))

    def impute(self, X: DataLike, return_std: bool = False) -> Any:
        """Replace each NaN by its mean given the point's observed cells.

        Parameters
        ----------
        X : array-like of shape (n, d), (..., d) or (d,)
        return_std : bool, default=False

        Returns
        -------
        filled : ndarray or frame of the shape of X
            A frame, with the labels of ``X``, if that is one. ``np.asarray`` gives its array.
        std : ndarray or frame of the shape of X
            Only with ``return_std``: the conditional standard deviations, 0 in observed cells.
        """
        regular = partial(conditioning.impute_rows, self._gaussians)
        impute = self._singular.impute if self._factors.is_singular else regular
        result = self._on_points(X, partial(impute, return_std))
        parts = imputed_like(X, result, return_std)
        if len(self._mean) == 1 and isinstance(result, np.ndarray) and np.ndim(X) < 2:
            return tuple(part[..., 0] for part in parts) if return_std else parts[..., 0]
        return parts

    def sample(self, n: int, random_state: Seed = None) -> Array:
        """Draw points from the distribution.

        Parameters
        ----------
        n : int
        random_state : int, RandomState or Generator, optional

        Returns
        -------
        X : ndarray of shape (n, d)
        """
        loadings = self._factors.loadings
        rng, (rank, d) = as_generator(random_state), loadings.shape
        check_sample_fits(n := check_integer("n", n, least=0), d)
        rows = np.empty((n, d), self._dtype_name)
        for block in row_blocks(0, n, d):
            noise = rng.standard_normal((len(rows[block]), rank))
            rows[block] = map_rows(None, loadings.T, self._mean, noise) if rank else self._mean
        return rows

    def entropy(self) -> float:
        """Return the differential entropy, ``log det(2 pi e cov) / 2``.

        Returns
        -------
        entropy : float
            In nats, and on the support if the covariance is singular.
        """
        return len(self._factors.loadings) / 2 - self._factors.log_constant

    def kl(self, other: MultivariateNormal) -> float:
        """Return the Kullback-Leibler divergence KL(self || other).

        Parameters
        ----------
        other : MultivariateNormal

        Returns
        -------
        divergence : float
            In nats. It is infinite unless both lie in the same subspace.
        """
        if not isinstance(other, MultivariateNormal):
            raise TypeError(f"other must be a MultivariateNormal, not {type(other).__name__}.")
        if len(other._mean) != len(self._mean):
            raise ValueError(f"other has {len(other._mean)} columns, not {len(self._mean)}.")
        self._check_names(other._column_names)
        ours, theirs = self._factors, other._factors
        rank = len(ours.loadings)
        if rank != len(theirs.loadings):
            return math.inf
        if theirs.is_singular:
            points = np.concatenate([self._mean[None], self._mean + ours.loadings])
            if theirs.leaves_support(other._mean, points).any():
                return math.inf
        offsets = np.concatenate([(self._mean - other._mean)[None], ours.loadings])
        squares = float(np.square(map_rows(None, theirs.whitener, None, offsets)).sum())
        return max((squares - rank + theirs.log_determinant - ours.log_determinant) / 2, 0.0)

    def marginal(self, indices: ArrayLike) -> Self:
        """Return the distribution of these columns, in this order.

        Parameters
        ----------
        indices : array-like of shape (m,)
            Positions or names of columns.

        Returns
        -------
        normal : MultivariateNormal
            Of m columns.
        """
        kept = conditioning.column_indices(indices, len(self._mean), self._column_names)
        return self._of_columns(kept, self._mean[kept], self._covariance[np.ix_(kept, kept)])

    def condition(self, indices: ArrayLike, values: ArrayLike) -> Self:
        """Return the distribution of the other columns, given the values of these.

        Parameters
        ----------
        indices : array-like of shape (m,)
            Positions or names of columns.
        values : array-like of shape (m,)

        Returns
        -------
        normal : MultivariateNormal
            Of d - m columns.
        """
        given = conditioning.column_indices(indices, len(self._mean), self._column_names)
        rest = conditioning.other_columns(given, len(self._mean))
        values = conditioning.given_values(values, given, self._column_names)
        if self._factors.is_singular:
            (mean,), loadings = self._singular.condition(given, rest, values[None])
            return self._of_columns(rest, mean, _gram(loadings))
        (mean,), (covariance,), _ = conditioning.condition(
            FULL, self._mean[None], self._covariance[None], given, values
        )
        return self._of_columns(rest, mean, covariance)

    def __repr__(self) -> str:
        return f"MultivariateNormal(columns={len(self._mean)}, rank={len(self._factors.loadings)})"

    def _warn_of_rounding(self, subject: str) -> None:
        # Such a column is not made constant, since its own rows would then leave the support.
        verdicts = judge_columns(self._mean, self._covariance.diagonal(), self._dtype_name)
        Doubts(sorted(verdicts.rounding + verdicts.suspect)).report(self._column_names, subject)

    def _set(
        self,
        mean: Floats,
        covariance: Floats,
        allow_singular: bool,
        rounding: float,
        dtype_name: str,
        column_names: tuple[str, ...] | None,
    ) -> None:
        check_choice("allow_singular", allow_singular, (False, True))
        self._factors = factor_covariance(covariance, allow_singular, rounding, column_names)
        self._mean, self._covariance, self._rounding = mean, covariance, rounding
        self._dtype_name, self._column_names = dtype_name, column_names

    @cached_property
    def _gaussians(self) -> Gaussians:
        factors = np.ascontiguousarray(self._factors.whitener.T[None])
        return Gaussians("full", np.zeros(1), self._mean[None], factors)

    def _of_columns(self, columns: Array, mean: Floats, covariance: Floats) -> Self:
        names = self._column_names and tuple(self._column_names[j] for j in columns)
        part = type(self).__new__(type(self))
        singular = self._factors.is_singular
        part._set(mean, covariance, singular, self._rounding, self._dtype_name, names or None)
        return part

    @property
    def _singular(self) -> SingularNormal:
        return SingularNormal(self._mean, self._covariance, self._factors, self._rounding)

    def _log_density(self, normalised: bool) -> Any:
        if self._factors.is_singular:
            return partial(self._singular.log_densities, normalised)
        return partial(_log_densities, self._gaussians, normalised)

    def _on_points(self, X: Any, function: Any) -> Any:
        if is_plain_point(X, len(self._mean)):  # A source would cost more than the arithmetic.
            return run_on_chunk(
                lambda one: function(one.rows), Chunk(X[None], None, None, 0), None
            )[0]
        source, leading = as_points(X, len(self._mean))
        self._check_names(source.column_names)
        if leading == ():  # One point, perhaps as a Series.
            check_order("X", X, self._column_names)
        result = source.predict(function)
        return result if leading is None else result.reshape(leading + result.shape[1:])[()]

    def _check_names(self, names: tuple[str, ...] | None) -> None:
        ours = self._column_names
        if ours and names and names != ours:
            j = next(j for j in range(len(ours)) if ours[j] != names[j])
            raise ValueError(
                f"Column {j} is {names[j]!r}, but should be {ours[j]!r}. "
                "Give the same columns in the same order."
            )


def _rounding_variance(mean: Floats, variances: Floats, dtype: np.dtype[Any]) -> float:
    """Return the largest share of a column's variance that could be the rounding of its cells."""
    unit, varying = float(np.finfo(dtype).eps), variances > 0
    offset = float((np.abs(mean[varying]) / np.sqrt(variances[varying])).max(initial=0))
    # One column far from zero says little of the others, so the share has a limit.
    return min((unit * (1 + offset)) ** 2 / 4, unit)


def _log_densities(gaussians: Gaussians, normalised: bool, rows: Array) -> Array:
    scores = _gramian.gaussian_predict(
        rows, gaussians, "score", missing=True, normalised=normalised
    )
    return scores[:, 0]


def _densities(log_densities: Any, rows: Array) -> Array:
    return np.asarray(np.exp(log_densities(rows)))


def _distances(exponents: Any, rows: Array) -> Array:
    return np.asarray(np.sqrt(np.abs(2 * exponents(rows))))


def _generate_moments(slopes: Floats, points: Array) -> Array:
    mapped = map_rows(None, slopes, None, points)
    return np.asarray(np.exp(mapped[:, 0] + np.square(mapped[:, 1:]).sum(axis=1) / 2))


def _gram(root: Floats) -> Floats:
    product = _gramian.matmul(root.T, root)
    return np.asarray(product / 2 + product.T / 2, np.float64)
