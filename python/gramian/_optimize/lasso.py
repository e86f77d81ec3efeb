"""Quadratics with an elastic-net penalty, which the core minimises by coordinate descent."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gramian import _gramian
from gramian._base.memory import check_cells_fit
from gramian._base.types import Array, Floats
from gramian._sources import Chunk
from gramian._sources.base import mask_weightless
from gramian._sources.libraries import is_sparse
from gramian._sources.sparse import as_core, canonical

MOST_ITERATIONS = 1000
# Up to this many, reading the columns for each costs less than packing them (penalties-lasso-wide).
_FEW_VECTORS = 4


class HeldColumns(NamedTuple):
    """Columns in memory: the rows of a float64 (d, n) matrix, which is dense or CSR."""

    table: Any

    @classmethod
    def of(cls, chunk: Chunk, centre: Floats) -> "HeldColumns":
        """Transpose, with zeros for rows of weight zero. Only dense rows are centred."""
        if is_sparse(chunk.rows):
            rows: Any = mask_weightless(chunk, centre)
            columns = rows.tocsc().T
            columns.data = columns.data.astype(np.float64, copy=False)
            return cls(columns)
        n, d = chunk.rows.shape
        check_cells_fit(n * d, f"{n:,} rows of {d:,} columns", "Use fewer columns.", copies=2)
        return cls(_gramian.centred_columns(chunk.rows, chunk.weight, centre))

    def products(self, vectors: Floats) -> Floats:
        """Return ``vectors @ X``, of shape (k, d)."""
        if not is_sparse(self.table):
            if len(vectors) <= _FEW_VECTORS:
                return np.array([_gramian.matmul(self.table, v[:, None])[:, 0] for v in vectors])
            return np.ascontiguousarray(_gramian.matmul(self.table, vectors.T).T, np.float64)
        zeros = np.zeros(vectors.shape[1])
        found = _gramian.sparse_project(as_core(self.table), None, zeros, vectors, False)
        return np.ascontiguousarray(found.T)

    def scores(self, slopes: Floats, columns: Array, rows: Any = slice(None)) -> Array:
        """Return ``slopes @ X[rows, columns].T``, of shape (k, n)."""
        part = self.table[columns][:, rows]
        if not len(columns):
            return np.zeros((len(slopes), part.shape[1]))
        if not is_sparse(part):
            return _gramian.matmul(slopes, part)
        zeros = np.zeros(len(columns))
        return _gramian.sparse_project(as_core(canonical(part.T)), None, zeros, slopes, False).T

    def hessian(
        self, weights: Floats, probabilities: Floats | None = None, offsets: Floats | None = None
    ) -> Any:
        """Return what stands for their weighted products in ``_gramian.lasso_paths``."""
        table = self.table
        if is_sparse(table):
            rows = table.indices.astype(np.int32, copy=False)
            table = table.indptr.astype(np.int64, copy=False), rows, table.data
        return table, weights, probabilities, offsets


class Quadratic(NamedTuple):
    """``x @ hessian @ x / 2 - linear @ x``, the target's mean square, and a first guess."""

    hessian: Any
    linear: Floats
    squares: float
    start: Floats


class Descent(NamedTuple):
    """The penalty for each unit of alpha, and when to stop. See ``_gramian.lasso_paths``."""

    l1: float | Floats
    l2: float | Floats
    slack: float | Floats = 0.0
    positive: bool = False
    gap: float = 0.0
    max_iter: int = MOST_ITERATIONS
    is_about_start: bool = False


class Path(NamedTuple):
    """The columns that are ever nonzero, and their coefficients (alphas, m)."""

    columns: Array
    values: Floats
    gaps: Floats
    iterations: list[int]
    is_converged: bool

    def coefficients(self, n_columns: int, at: int | slice = slice(None)) -> Floats:
        """Return those of all columns, at some of the alphas."""
        values = self.values[at]
        whole = np.zeros((*values.shape[:-1], n_columns))
        whole[..., self.columns] = values
        return whole


def solve_paths(problems: Sequence[Quadratic], alphas: Any, descent: Descent) -> list[Path]:
    """Solve problems of one size side by side, each at every alpha in turn."""
    l1, l2, slack = (np.full(len(problems[0].start), each, np.float64) for each in descent[:3])
    alphas = np.ascontiguousarray(alphas, np.float64)
    paths = _gramian.lasso_paths(list(problems), alphas, l1, l2, slack, *descent[3:])
    return [Path(*path) for path in paths]
