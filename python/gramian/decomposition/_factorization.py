"""A low-rank model of a matrix with missing cells, such as ratings."""

from __future__ import annotations

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from gramian import _gramian
from gramian._base.checks import as_generator, check_integer, check_number, warn
from gramian._base.estimator import COLUMNS, on_request
from gramian._base.memory import check_cells_fit
from gramian._base.range import narrowed
from gramian._base.storage.records import record
from gramian._base.storage.rules import COUNT, NUMBER, POSITIVE, array, exact, same
from gramian._base.storage.state import UNFITTED, SavedState
from gramian._base.types import Array, DataLike, Floats, Seed
from gramian._sources import Chunk, Source, as_source
from gramian._sources.estimator import SourceEstimator, Transformer
from gramian._sources.frames import imputed_like
from gramian.decomposition._alternating import Factors, Penalties, as_svd, fit_rows, without_dormant
from gramian.decomposition._cells import Cells, gather_cells
from gramian.decomposition._completion import Completion
from gramian.decomposition._penalty_path import LEAST_PENALTY, approach, choose_penalties, converge

_LARGEST_PENALTY = 1e30


class MatrixFactorization(Transformer, SourceEstimator):
    """A mean, row effects, column effects and a low-rank product, fitted to the observed cells.

    ``X`` is dense with NaN for a missing cell, or sparse, where absent entries are missing and
    stored zeros are not. Alternating least squares minimises the squared error of
    ``mean + a[i] + b[j] + u[i] @ v[j]``, plus a ridge penalty on all but the mean.

    Parameters
    ----------
    n_components : int, default=10
        The largest rank of the product. The fit may leave fewer components, and 0 fits the effects
        alone.
    alpha : "auto", float or array-like of shape (3,), default="auto"
        The penalties on the squares of the factors, the row effects and the column effects, or one
        for all three. "auto" picks those that best predict a tenth of the cells from the rest,
        drops the components after a gap in the singular values if that predicts better, and then
        fits all the cells.
    max_iter : int, default=500
        The most sweeps over the rows and the columns, not counting those that pick ``alpha``.
    tol : float, default=1e-3
        The fit stops when a sweep moves the fitted cells by this share of the root mean square
        error: that of the held-out cells or, for a given ``alpha``, of the observed ones.
    random_state : int, RandomState or Generator, optional
        Seeds the start, and the choice of the held-out cells.

    Attributes
    ----------
    components_ : ndarray of shape (k, d)
        The right singular vectors of the product, the largest entry of each positive.
    singular_values_ : ndarray of shape (k,)
        Descending, with 0 for a component that the fit left out.
    mean_ : float
    row_effects_ : ndarray of shape (n,)
    column_effects_ : ndarray of shape (d,)
    alpha_ : ndarray of shape (3,)
        The penalties that were used, as ``alpha`` takes them.
    n_components_ : int
        k, which is ``n_components`` but at most d.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (d,)
        Only if ``X`` had named columns.

    References
    ----------
    Koren, Bell and Volinsky (2009), "Matrix factorization techniques for recommender systems",
    Computer 42(8).

    Hastie, Mazumder, Lee and Zadeh (2015), "Matrix completion and low-rank SVD via fast alternating
    least squares", Journal of Machine Learning Research 16.

    Examples
    --------
    >>> import numpy as np
    >>> from gramian import MatrixFactorization
    >>> X = np.outer([1, 2, 3, 4, 5], [1, 2, 3, 4.0])
    >>> X[1, 2] = np.nan
    >>> model = MatrixFactorization(1, alpha=1e-3, random_state=0).fit(X)
    >>> model.predict([1], [2]).round(1)
    array([6.])
    """

    __metadata_request__fit = on_request("sample_weight")

    _state = SavedState(
        UNFITTED,
        COLUMNS
        | {"components_": array("k d"), "singular_values_": array("k"), "mean_": NUMBER}
        | {"row_effects_": array("n"), "column_effects_": array("d"), "alpha_": array("3")}
        | {"n_components_": same("k", COUNT), "n_iter_": COUNT}
        | {"model": record(Factors), "penalties": exact("3"), "rotation": exact("r k")}
        | {"centre": NUMBER, "scale": POSITIVE},
    )

    def __init__(
        self,
        n_components: int = 10,
        *,
        alpha: str | float | ArrayLike = "auto",
        max_iter: int = 500,
        tol: float = 1e-3,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def fit(
        self, X: DataLike, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit to the observed cells, which are read once and held in memory.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n, d)
        y : ignored
        sample_weight : array-like of shape (n,), optional
            How many times each row counts.

        Returns
        -------
        self : MatrixFactorization
        """
        wanted = check_integer("n_components", self.n_components, least=0)
        check_integer("max_iter", self.max_iter, least=1)
        check_number("tol", self.tol)
        alpha, random = self._given_penalties(), as_generator(self.random_state)
        source = as_source(X, sample_weight=sample_weight)
        with self._fitting(source):
            cells = gather_cells(source)
            (n, d), rank = cells.by_rows.shape, min(wanted, source.n_columns)
            subject = f"{rank} components of {n} rows and {d} columns"
            check_cells_fit((n + d + rank) * (rank + 1), subject, "Use fewer components.")
            self._centre, self._scale = cells.standardise()
            if alpha is None:
                fit, sweeps = choose_penalties(cells, rank, random), 0
            else:
                # The product has the cells' units and each factor their root, and so α has them.
                with np.errstate(over="ignore"):
                    standard = (alpha / [self._scale, 1, 1]).clip(LEAST_PENALTY, _LARGEST_PENALTY)
                penalties = Penalties(*standard.tolist())
                fit, sweeps = approach(cells, rank, penalties, self.max_iter // 2, random)
            model, more, is_done = converge(cells, fit, self.tol, self.max_iter - sweeps)
            if not is_done:
                warn(
                    f"Alternating least squares did not converge in max_iter={self.max_iter} "
                    "sweeps. Raise max_iter, tol or alpha, or use fewer components.",
                    ConvergenceWarning,
                )
            self._store(cells, model, fit.penalties, source.dtype)
            self.n_iter_ = sweeps + more
            self.alpha_ = self._penalties * [self._scale, 1, 1] if alpha is None else alpha
        return self

    def predict(self, rows: DataLike, columns: ArrayLike | None = None) -> Array:
        """Return cells of the fitted matrix or, without ``columns``, a recommendation a row.

        Parameters
        ----------
        rows : array-like of int, or array-like or sparse matrix of shape (m, d)
            The cells' row numbers in the ``X`` of ``fit``. Without ``columns``, rows to fold in.
        columns : array-like of int, optional
            The cells' column numbers, which are broadcast against ``rows``.

        Returns
        -------
        values : ndarray of the broadcast shape, or of shape (m,)
            The model's values, for observed cells too. Without ``columns``, which is how pipelines
            call it, the first column that :meth:`recommend` gives for each row.
        """
        if columns is None:
            return self._new_rows(rows).predict(self._completion().best_column)
        self._require_fitted("components_")
        i = _positions("rows", rows, len(self._model.row_effects))
        j = _positions("columns", columns, self.n_features_in_)
        try:
            i, j = np.broadcast_arrays(i, j)
        except ValueError:
            raise ValueError(
                f"rows has shape {i.shape} and columns {j.shape}, which do not broadcast. Give a "
                "row and a column for each cell, or np.ix_(rows, columns) for a block."
            ) from None
        values = self._model.at(i.flatten(), j.flatten()) * self._scale + self._centre
        return narrowed("A fitted cell", values.reshape(i.shape), self.components_.dtype)

    def transform(self, X: DataLike) -> Array:
        """Fold rows in, and return their factors.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)

        Returns
        -------
        scores : ndarray of shape (m, k)
            ``scores @ components_`` is the low-rank part of the rows.
        """
        return self._as_output(self._new_rows(X).predict(self._completion().scores))

    def impute(self, X: DataLike) -> Any:
        """Fold rows in, and fill their missing cells.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)

        Returns
        -------
        filled : ndarray or frame of shape (m, d)
            Dense, with the observed cells as they were. A frame, with the labels of ``X``, if that
            is one.
        """
        return imputed_like(X, self._new_rows(X).predict(self._completion().filled))

    def recommend(self, X: DataLike, n: int = 10) -> tuple[Array, Array]:
        """Fold rows in, and find each one's largest values among the cells that it lacks.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (m, d)
        n : int, default=10

        Returns
        -------
        columns : ndarray of int of shape (m, n)
            The best first. A row that lacks fewer than ``n`` cells is padded with -1.
        values : ndarray of shape (m, n)
            Padded with NaN.
        """
        count, source = check_integer("n", n, least=1), self._new_rows(X)
        check_cells_fit(count, f"{count} recommendations a row", "Ask for fewer.")
        best = partial(self._completion().best, count)
        if isinstance(both := source.predict(best), np.ndarray):
            return both[:, 0].astype(np.int64), narrowed("A fitted cell", both[:, 1], source.dtype)
        source.require_repeatable("recommend, with its two lazy results,")
        columns = source.map_chunks(partial(_pick, best, 0, np.int64))
        return columns, source.map_chunks(partial(_pick, best, 1, source.dtype))

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _given_penalties(self) -> Floats | None:
        alpha: Any = self.alpha
        if isinstance(alpha, str) and alpha == "auto":
            return None
        values = list(alpha) if np.iterable(alpha) and not isinstance(alpha, str) else [alpha] * 3
        if len(values) != 3:
            raise ValueError(
                f"alpha has {len(values)} entries. Give one number, or three: for the factors, the "
                "row effects and the column effects."
            )
        for value in values:
            check_number('alpha, if not "auto",', value)
        return np.array(values, np.float64)

    def _store(self, cells: Cells, model: Factors, penalties: Penalties, dtype: Any) -> None:
        k, weight = min(int(self.n_components), len(model.column_effects)), cells.weight[:, None]
        # The rows come last, so that folding one in again gives what the model holds of it.
        model = fit_rows(cells.by_rows, without_dormant(model, penalties.factors), penalties)
        U, V = model.row_factors, model.column_factors
        values, axes = np.zeros(k), V.T
        if rank := V.shape[1]:
            values[:rank], axes = as_svd(_gramian.matmul(U.T, U * weight), V)
        rotation = np.zeros((rank, k))
        rotation[:, :rank] = _gramian.matmul(V.T, axes.T)
        self._model, self._penalties, self._rotation = model, np.array(penalties), rotation
        self.components_: Array = _gramian.complete_rows(axes.copy(), k).astype(dtype)
        self.singular_values_ = narrowed("singular_values_", values * self._scale, dtype)
        self.mean_ = narrowed("mean_", self._centre + model.mean * self._scale, dtype)[()]
        self.row_effects_ = narrowed("row_effects_", model.row_effects * self._scale, dtype)
        effects = model.column_effects * self._scale
        self.column_effects_ = narrowed("column_effects_", effects, dtype)
        self.n_components_ = k

    def _new_rows(self, X: DataLike) -> Source:
        return self._source_to_predict(X).keep_sparse()

    def _completion(self) -> Completion:
        model = self._model
        model = model._replace(row_effects=model.row_effects[:0], row_factors=model.row_factors[:0])
        penalties = Penalties(*self._penalties)
        return Completion(model, penalties, self._centre, self._scale, self._rotation)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _positions(name: str, given: Any, size: int) -> Array:
    """Check row or column numbers. Negative ones are refused, since -1 so often means unknown."""
    positions = np.asarray(given)
    if positions.size and positions.dtype.kind not in "iu":
        raise ValueError(
            f"{name} must hold whole numbers, the positions in the fitted matrix, not "
            f"{positions.dtype}. Convert labels to positions first."
        )
    if (is_outside := (positions < 0) | (positions >= size)).any():
        raise ValueError(
            f"{name} holds {positions[is_outside][0]}, but the fitted matrix has {name} 0 to "
            f"{size - 1}. Fit a matrix of the full shape, or fold new rows in with impute."
        )
    return positions.astype(np.int64)


def _pick(best: Any, part: int, dtype: Any, chunk: Chunk) -> Array:
    return narrowed("A fitted cell", best(chunk.rows)[:, part], dtype)
