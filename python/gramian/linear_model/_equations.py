"""Least squares as the quadratic that coordinate descent takes: from moments, or from the rows."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gramian import _gramian
from gramian._base.range import check_squares
from gramian._base.types import Array, Floats, Statistics
from gramian._optimize.lasso import HeldColumns, Quadratic
from gramian._sources import Chunk, ChunkSource, Source
from gramian._sources.array import ArraySource
from gramian._sources.libraries import is_sparse
from gramian._sources.sparse import canonical
from gramian._stats.affine import Affine
from gramian._stats.doubled import Doubled
from gramian._stats.groups import merge_statistics
from gramian._stats.sparse import SparseSize, centre_far_columns
from gramian._stats.summary import NARROW, WideRows
from gramian.linear_model._many_targets import ManyTargets
from gramian.linear_model._summary import (
    RegressionData,
    column_moments,
    doubled_moments,
    real_targets,
)

# What a fit to sparse rows is taken to need, when routes are compared.
_USUAL_PASSES = 60
# Beside the square of a mean, a variance of this share of it keeps three or four digits.
_SWAMPED = 1e-12


class Equations(NamedTuple):
    """Mean products of d columns and t targets, about ``centre[0] + centre[1]`` (d + t,)."""

    # The matrix (d, d), or what ``HeldColumns.hessian`` returns.
    hessian: Any
    cross: Floats
    squares: Floats
    centre: Floats
    weight: float
    # See ``_swamped_columns``.
    swamped: tuple[int, ...] = ()

    @classmethod
    def of(cls, data: RegressionData, d: int, intercept: bool) -> Equations:
        if isinstance(data, WideRows):
            chunk = Chunk(data.rows[:, :d], data.rows[:, d:], data.weight)
            rows = AllRows(chunk, data.columns, np.arange(len(data.rows)))
            return HeldRows.of(rows, intercept).equations()
        weight, scatter, mean = float(data.weight[0]), data.scatter[0], data.mean[0]
        if isinstance(data, ManyTargets):
            gram, cross, squares = scatter, data.cross[0], data.squares[0]
        else:
            gram, cross, squares = scatter[:d, :d], scatter[d:, :d], scatter.diagonal()[d:]
        gram, cross, squares = gram / weight, cross / weight, squares.clip(min=0) / weight
        swamped: tuple[int, ...] = ()
        if not intercept:
            with np.errstate(over="ignore"):
                check_squares(weight * np.square(mean))
            swamped = _swamped_columns(mean[:d], gram.diagonal())
            gram += np.outer(mean[:d], mean[:d])
            cross += np.outer(mean[d:], mean[:d])
            squares += np.square(mean[d:])
        return cls(gram, cross, squares, data.mean * intercept, weight, swamped)

    def quadratic(self, target: int = 0, start: Floats | None = None) -> Quadratic:
        linear = np.ascontiguousarray(self.cross[target])
        start = np.zeros(len(linear)) if start is None else np.ascontiguousarray(start, np.float64)
        return Quadratic(self.hessian, linear, float(self.squares[target]), start)

    def affine(self, slopes: Floats) -> Affine:
        d, (high, low) = slopes.shape[1], self.centre
        at_centre = high[d:] + (low[d:] - (slopes * low[:d]).sum(axis=1))
        return Affine.about(high[:d].copy(), slopes, at_centre)


def _swamped_columns(means: Floats, variances: Floats) -> tuple[int, ...]:
    """Return the columns whose uncentred products cannot tell them from another's offset."""
    is_far = variances < _SWAMPED * np.square(means)
    # Those that vary only by rounding have nothing to lose.
    varies = variances > _SWAMPED**2 * np.square(means)
    return tuple(np.flatnonzero(is_far & varies).tolist()) if is_far.sum() > 1 else ()


def plain_moments(chunk: Chunk) -> Doubled:
    """Gather without the second, doubled pass over correlated rows, which a penalty spares."""
    if is_sparse(chunk.rows):
        return doubled_moments(chunk)
    return Doubled(*_gramian.plain_moments(chunk.rows, real_targets(chunk), chunk.weight))


def suits_rows(source: Source, n_rows: int | None = None) -> bool:
    """Whether the rows are too few, or too sparse, to repay their (d, d) moments."""
    if source.n_columns <= NARROW or not source.repeatable:
        return False
    if (n_rows or source.count_rows()) < source.n_columns:
        return True
    return source.is_sparse and not SparseSize.of(source.keep_sparse()).suits_gram(_USUAL_PASSES, 1)


class AllRows(NamedTuple):
    """A source as one chunk, the moments of its columns and targets, and each row's number.

    A large source may have left out rows of weight zero.
    """

    chunk: Chunk
    moments: Statistics
    positions: Array

    @classmethod
    def of(cls, source: Source) -> AllRows:
        is_lasting = isinstance(source, ArraySource)
        chunks, moments = (
            source.keep_sparse().converted_once().reduce(partial(_listed, is_lasting), _extend)
        )
        positions = np.concatenate([c.first_row + np.arange(len(c.rows)) for c in chunks])
        if len(chunks) == 1:
            return cls(chunks[0], moments, positions)
        rows, targets, _ = zip(*(chunk[:3] for chunk in chunks), strict=True)
        joined = (
            canonical(sparse.vstack(list(map(sparse.csr_array, rows)), "csr"))
            if any(map(is_sparse, rows))
            else np.concatenate(rows)
        )
        weight = np.concatenate(list(map(weight_of, chunks)))
        return cls(Chunk(joined, np.concatenate(targets), weight), moments, positions)

    def centred(self, intercept: bool) -> tuple[Chunk, Floats, Floats]:
        """Return the rows, their origin (d + t,), and what is still to be taken off the columns.

        The targets (n, t) are centred, and so are sparse columns that lie far from zero.
        """
        chunk, d = self.chunk, self.chunk.rows.shape[1]
        (weight,), (mean,), _, (squares,) = self.moments
        origin = mean * intercept
        with np.errstate(over="ignore"):
            check_squares(squares + weight * np.square(mean - origin))
        targets = np.where(weight_of(chunk)[:, None] > 0, real_targets(chunk) - origin[d:], 0)
        chunk, rest = chunk._replace(target=targets), origin[:d]
        if is_sparse(chunk.rows):
            shifted, rest = centre_far_columns(ChunkSource(chunk), rest, squares[:d] / weight)
            chunk = shifted.reduce(lambda only: only, lambda only, _: only)
        return chunk, origin, rest


class HeldRows(NamedTuple):
    """The columns and targets (t, n) less ``origin``, for fits that form no (d, d) matrix."""

    columns: HeldColumns
    targets: Floats
    weight: Floats
    origin: Floats
    intercept: bool
    swamped: tuple[int, ...]

    @classmethod
    def of(cls, rows: AllRows, intercept: bool) -> HeldRows:
        chunk, origin, rest = rows.centred(intercept)
        columns = HeldColumns.of(chunk, np.ascontiguousarray(rest))
        if is_sparse(chunk.rows):
            origin[: len(rest)] -= rest
        targets = np.ascontiguousarray(chunk.target.T)
        (weight,), (mean,), _, (squares,) = rows.moments
        d = len(rest)
        swamped = () if intercept else _swamped_columns(mean[:d], squares[:d] / weight)
        return cls(columns, targets, weight_of(chunk), origin, intercept, swamped)

    def equations(self, counts: Array | int = 1) -> Equations:
        """Return those of the rows, each taken so many times."""
        weight = float((self.weight * counts).sum())
        shares = self.weight * counts / weight
        levels = (self.targets * shares).sum(axis=1) * self.intercept
        targets = self.targets - levels[:, None]
        products = self.columns.products(np.vstack([shares, shares * targets]))
        means = products[0] * self.intercept
        hessian = self.columns.hessian(shares[None], offsets=means if self.intercept else None)
        centre = np.stack([self.origin, np.append(means, levels)])
        squares = (shares * targets**2).sum(axis=1)
        return Equations(hessian, products[1:], squares, centre, weight, self.swamped)

    def mean_squared_errors(
        self, counts: Array, fitted: Equations, columns: Array, slopes: Floats
    ) -> Floats:
        """Return those of the first target along a path, on rows that are taken so many times."""
        rows, means = np.flatnonzero(counts), fitted.centre[1]
        intercepts = means[-1] - (slopes * means[columns]).sum(axis=1)
        errors = self.columns.scores(slopes, columns, rows) - self.targets[0, rows]
        weight = self.weight[rows] * counts[rows]
        return np.asarray(np.average(np.square(errors + intercepts[:, None]), 1, weight))


def weight_of(chunk: Chunk) -> Floats:
    return np.ones(len(chunk.rows)) if chunk.weight is None else chunk.weight


def _listed(is_lasting: bool, chunk: Chunk) -> tuple[list[Chunk], Statistics]:
    kept = chunk._replace(extras={}, factorized=())
    if not is_lasting:  # A reader may refill its memory.
        kept = kept.map(lambda part: canonical(part.copy()) if is_sparse(part) else np.array(part))
    return [kept], column_moments(chunk)


def _extend(
    first: tuple[list[Chunk], Statistics], second: tuple[list[Chunk], Statistics]
) -> tuple[list[Chunk], Statistics]:
    return first[0] + second[0], merge_statistics("diag", first[1], second[1])
