"""Ridge regressions at many penalties from one eigendecomposition, and their held-out errors."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from gramian import _gramian, linalg
from gramian._base.memory import check_cells_fit, row_blocks
from gramian._base.types import Array, Floats, Statistics
from gramian._optimize.lasso import HeldColumns
from gramian._sources import Chunk, Source
from gramian._sources.base import mask_weightless
from gramian._sources.libraries import is_sparse
from gramian._sources.sparse import as_core, cut
from gramian._stats.affine import Affine
from gramian._stats.doubled import Doubled
from gramian._stats.row_gram import root_weighted
from gramian.linear_model._equations import AllRows, Equations, weight_of
from gramian.linear_model._many_targets import ManyTargets
from gramian.linear_model._summary import real_targets

# Above this reciprocal condition, with the least penalty, a Gram matrix keeps about seven digits.
_LEAST_RCOND = 1e-9


class RidgePath(NamedTuple):
    """Principal axes (r, d), ``1 / (λ + α)`` (a, r), and the coefficients (t, a, r) on the axes."""

    equations: Equations
    axes: Floats
    gains: Floats
    loadings: Floats

    @classmethod
    def of(cls, data: Doubled | ManyTargets, d: int, intercept: bool, alphas: Floats) -> RidgePath:
        equations, least = Equations.of(data, d, intercept), alphas.min()
        shifted = equations.hessian * equations.weight + least * np.eye(d)
        if _rcond(shifted) > _LEAST_RCOND:
            values, vectors = _gramian.eigh(shifted)
            axes, shifts = vectors.T, alphas - least
        else:
            moments = data if isinstance(data, Doubled) else data.with_targets(np.arange(1))
            roots, axes, _ = _gramian.principal_axes(
                _gramian.leading_moments(moments, d), intercept, float(np.finfo(np.float64).eps)
            )
            values, shifts = np.square(roots), alphas
            if not len(values):
                values, axes = np.ones(1), np.zeros((1, d))
        axes, gains = np.ascontiguousarray(axes, np.float64), 1 / (values + shifts[:, None])
        cross = _gramian.matmul(equations.cross * equations.weight, axes.T)
        return cls(equations, axes, gains, np.ascontiguousarray(cross[:, None] * gains))

    def slopes(self, target: int) -> Floats:
        """Return one target's coefficients (a, d)."""
        return np.asarray(_gramian.matmul(self.loadings[target], self.axes), np.float64)

    def leave_one_out(self, source: Source, intercept: bool, keeps: bool) -> HeldOut:
        """Make one pass, and keep each row's residuals if asked to."""
        base = intercept / self.equations.weight
        loadings = self.loadings.reshape(-1, len(self.axes))
        model = self.equations.centre[0].copy(), self.axes, self.gains, loadings, base, keeps
        squares, parts = source.reduce(partial(_leave_one_out, model), _add)
        if not keeps:
            return HeldOut(squares)
        positions, *rest = map(np.concatenate, zip(*parts, strict=True))
        return HeldOut(squares, Residuals(positions, *rest))


class Residuals(NamedTuple):
    """The numbers of some rows, and their residuals (n, t, a), targets (n, t) and weights."""

    positions: Array
    values: Floats
    targets: Floats
    weight: Floats


class HeldOut(NamedTuple):
    """The weighted sums (t, a) of the squared leave-one-out residuals."""

    squares: Floats
    residuals: Residuals | None = None


def _rcond(matrix: Floats) -> float:
    if not (matrix.diagonal() > 0).all():
        return 0.0
    scales = matrix.diagonal() ** -0.5
    try:
        factor = _gramian.cholesky(matrix * scales * scales[:, None], False, False)
    except linalg.NotPositiveDefiniteError:
        return 0.0
    return float(_gramian.cholesky_rcond(factor, False))


_Sums = tuple[Floats, list[Residuals]]


def _leave_one_out(model: tuple, chunk: Chunk) -> _Sums:  # type: ignore[type-arg]
    targets = real_targets(chunk)
    squares, values = _gramian.leave_one_out(chunk.rows, targets, chunk.weight, *model)
    if not len(values):
        return squares, []
    positions = chunk.first_row + np.arange(len(values))
    return squares, [Residuals(positions, values, targets.copy(), weight_of(chunk).copy())]


def _add(first: _Sums, second: _Sums) -> _Sums:
    return first[0] + second[0], first[1] + second[1]


class DualRidgePath(NamedTuple):
    """The same for wide rows, from the eigenvectors of their (n, n) Gram matrix K.

    With ``G = inv(K + α I)`` the dual coefficients are ``G y``, and the residual of a row that is
    left out is its own over ``G[i, i]``. Nothing cancels, however near 1 a leverage is.
    """

    # The coefficients are combinations of these rows, with the factors ``duals`` (n, t, a).
    table: Array
    origin: Floats
    rest: Floats
    duals: Array
    held_out: HeldOut

    @classmethod
    def of(cls, rows: AllRows, intercept: bool, alphas: Floats) -> DualRidgePath:
        chunk, origin, rest = rows.centred(intercept)
        (n, d), weight = chunk.rows.shape, weight_of(chunk)
        check_cells_fit(n * n, f"The products of {n:,} rows", "Use cv=5, or fewer rows.")
        roots = np.sqrt(weight)
        gram: Array
        if is_sparse(chunk.rows):
            table, gram = chunk.rows, _sparse_gram(chunk, rest) * roots * roots[:, None]
        else:
            total, *sums = rows.moments
            columns = Statistics(total, *(part[:, :d] for part in sums)) if intercept else None
            table = root_weighted(mask_weightless(chunk, rest), weight, columns)
            gram = _gramian.matmul(table, table.T)
        null = roots / np.sqrt(weight.sum()) if intercept else None
        values, vectors, right = _dual_spectrum(table, gram, null, weight > 0, alphas.min())
        gains = 1 / (values[:, None] + alphas)
        projected = _gramian.matmul(vectors.T, chunk.target * roots[:, None])
        scaled = (projected[:, :, None] * gains[:, None]).reshape(len(values), -1)
        duals = _gramian.matmul(vectors, scaled).reshape(n, -1, len(alphas))
        divisors = _gramian.matmul(np.square(vectors), gains) * roots[:, None]
        residuals = duals / np.where(divisors > 0, divisors, np.inf)[:, None]
        squares = np.einsum("n,nta->ta", weight, np.square(residuals))
        kept = Residuals(rows.positions, residuals, real_targets(rows.chunk), weight)
        if is_sparse(table):
            duals *= roots[:, None, None]
        elif right is not None:  # The rows' own combinations would cancel in the large columns.
            table, duals = right, scaled[: len(right)].reshape(len(right), -1, len(alphas))
        return cls(table, origin, rest, duals, HeldOut(squares, kept))

    def affine(self, choices: Array) -> Affine:
        """Return the fit with each target's choice among the penalties."""
        duals = np.ascontiguousarray(self.duals[:, np.arange(len(choices)), choices].T)
        if is_sparse(self.table):
            columns = HeldColumns.of(Chunk(self.table, None, np.abs(duals).max(axis=0)), self.rest)
            slopes = columns.products(duals) - duals.sum(axis=1, keepdims=True) * self.rest
        else:
            slopes = _gramian.matmul(duals, self.table)
        d = len(self.rest)
        return Affine.about(self.origin[:d].copy(), slopes, self.origin[d:])


def _sparse_gram(chunk: Chunk, centre: Floats) -> Floats:
    rows = mask_weightless(chunk, centre)
    project = partial(_gramian.sparse_project, as_core(rows), None, centre)
    blocks = row_blocks(0, *rows.shape)
    gram = np.hstack([project(cut(rows, span).toarray() - centre, False) for span in blocks])
    return np.asarray(_gramian.mirrored(gram), np.float64)


def _dual_spectrum(
    table: Array, gram: Array, null: Floats | None, is_weighted: Array, least: float
) -> tuple[Array, Array, Array | None]:
    """Return the Gram matrix's eigenpairs, without the direction that the intercept fits.

    Where those come from the SVD of the rows, also return ``S Vᵀ``.
    """
    n, typical = len(gram), gram.diagonal().max() or 1.0
    # Centring gave that direction the eigenvalue 0. A negative one tells it from the others.
    values, vectors = _gramian.eigh(gram if null is None else gram - np.outer(typical * null, null))
    if null is not None:
        values, vectors = values[1:], vectors[:, 1:]
    if not len(values):
        raise ValueError("Leaving one row out needs at least two, but X has 1 sample.")
    values, needed = values.clip(min=0), int(is_weighted.sum()) - (null is not None)
    if is_sparse(table) or values[-max(needed, 1)] + least > _LEAST_RCOND * values[-1]:
        return values, vectors, None
    # Squaring lost the small columns, so the rows themselves are decomposed, in that basis.
    rotated = _gramian.matmul(vectors.T, table)
    left, roots, right = linalg.svd(rotated, full_matrices=n > table.shape[1])
    values = np.append(np.square(roots), np.zeros(len(values) - len(roots)))
    return values, _gramian.matmul(vectors, left), right[: len(roots)] * roots[:, None]
