"""Least squares on sparse rows, by conjugate gradients on the normal equations."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gramian import _gramian
from gramian._base.memory import spans
from gramian._base.range import check_squares
from gramian._base.rounding import Doubts, judge_columns
from gramian._base.types import Floats, Statistics
from gramian._optimize.objective import gradient_at_zero, warn_unfinished
from gramian._sources import Chunk, Source
from gramian._sources.libraries import is_sparse
from gramian._sources.sparse import as_core
from gramian._stats.affine import Affine
from gramian._stats.groups import merge_statistics, source_moments
from gramian._stats.sparse import KeptRows, SparseSize, centre_far_columns, scatter_product
from gramian._stats.summary import NARROW
from gramian.linear_model._summary import real_targets, target_moments

# The residual at which to stop, beside the right-hand side, both on columns of unit length.
_TOLERANCE = 1e-10
# Columns are scaled if the penalty is this share of the typical one's sum of squares. Under the
# first, rounding would hide its pull. Wide rows leave most directions to it, and need the second.
_LEAST_PENALTY, _LEAST_WIDE_PENALTY = 1e-8, 1e-3
_MOST_ITERATIONS = 10_000
# What a fit is taken to need, when routes are compared.
_USUAL_ITERATIONS = 60
# Up to this size an unpenalised fit is direct, which finds the rank and the errors too.
_MODEST_SUMMARY = 2048**2
_TARGETS_AT_ONCE = 32
_TOO_WIDE = "to sparse rows whose dense summary would not fit in memory. Call fit on all the rows."
# The solutions, the iterations, and whether they were enough.
_Solved: TypeAlias = tuple[Floats, int, bool]


class IterativeFit(NamedTuple):
    """The fit, and the rows to keep for ``partial_fit`` or the reason for none."""

    affine: Affine
    is_flat: bool
    iterations: int
    kept: KeptRows | str


def iterate_if_quicker(
    source: Source, options: Any, penalties_of: Callable[[int], Floats], is_penalised: bool
) -> IterativeFit | None:
    """Fit as the estimator ``options`` says, unless the direct route is the better one."""
    if not (source.is_sparse and source.repeatable) or source.n_columns <= NARROW:
        return None
    size = SparseSize.of(rows := source.keep_sparse())
    is_modest = not is_penalised and min(size.n, size.d) * size.d <= _MODEST_SUMMARY
    if is_modest or size.suits_gram(_USUAL_ITERATIONS, 1):
        return None
    most = _MOST_ITERATIONS if options.max_iter is None else options.max_iter
    # Once the iterations have cost what the direct fit would, it takes over.
    if may_give_up := options.max_iter is None and size.summary_fits():
        most = min(most, int(size.gram_cost() / size.pass_cost(1)))
    tol = options.tol if is_penalised and options.tol else _TOLERANCE
    affine, is_flat, iterations, is_converged = _conjugate_squares(
        rows, penalties_of, bool(options.fit_intercept), tol, most
    )
    if not is_converged:
        if may_give_up:
            return None
        warn_unfinished("sparse_cg", iterations)
    return IterativeFit(
        affine, is_flat, iterations, KeptRows.of(rows) if size.summary_fits() else _TOO_WIDE
    )


def _conjugate_squares(
    source: Source, penalties_of: Callable[[int], Floats], intercept: bool, tol: float, most: int
) -> tuple[Affine, bool, int, bool]:
    """Return the fit, whether ``y`` is flat, the iterations, and whether they were enough."""
    (weight,), (mean,), _, (squares,) = source_moments("diag", source)
    targets, is_flat = source.reduce(_first_pass, _merge_first_passes)
    penalties, levels = penalties_of(targets.mean.shape[1]), targets.mean[0] * intercept
    origin = mean * intercept
    squares = squares + weight * np.square(mean - origin)
    check_squares(squares)
    if not penalties.all():
        constant, suspects = judge_columns(origin, squares / weight, source.dtype)
        Doubts(suspects).report(source.column_names)
        squares[constant] = 0
    rows, centre = centre_far_columns(source, origin, squares / weight)

    typical = np.median(squares[squares > 0]) if squares.any() else 0.0
    n = source.count_rows()
    is_wide = n < np.count_nonzero(squares)
    least_scaled = (_LEAST_WIDE_PENALTY if is_wide else _LEAST_PENALTY) * typical

    slopes, iterations, is_converged = np.zeros((len(penalties), len(mean))), 0, True
    for some in spans(0, len(penalties), _TARGETS_AT_ONCE):
        picked = rows.derive(partial(_pick, some, levels[some]))
        products = -gradient_at_zero(picked, centre, some.stop - some.start)
        slopes[some], count, is_done = _solve(
            rows, n, centre, products, squares, penalties[some], float(least_scaled), tol, most
        )
        iterations, is_converged = max(iterations, count), is_converged and is_done
    return Affine.about(origin, slopes, levels), is_flat, iterations, is_converged


def _solve(rows: Source, n: int, centre: Floats, *equations: Any) -> _Solved:
    """Solve within the core if one chunk has all n rows, and otherwise by a pass for each step."""
    whole = rows.reduce(partial(_solve_whole, n, centre, equations), _neither)
    return whole or _gramian.conjugate_gradients(partial(scatter_product, rows, centre), *equations)


def _solve_whole(n: int, centre: Floats, equations: Any, chunk: Chunk) -> _Solved | None:
    if len(chunk.rows) < n or not is_sparse(chunk.rows):
        return None
    (starts, columns, values, d), (right, diagonal, *rest) = as_core(chunk.rows), equations
    used = np.flatnonzero(diagonal > 0)
    if 2 * len(used) > d or _USUAL_ITERATIONS * (d - len(used)) < len(values):
        scatter = (starts, columns, values, d), chunk.weight, centre
        return _gramian.conjugate_gradients(scatter, *equations)
    # Most columns of hashed or short text are empty. One that is left out stands for them all.
    kept, places = np.append(used, diagonal.argmin()), np.full(d, len(used), columns.dtype)
    places[used] = np.arange(len(used))
    scatter = (starts, places.take(columns), values, len(kept)), chunk.weight, centre[kept]
    found, iterations, is_converged = _gramian.conjugate_gradients(
        scatter, right.take(kept, axis=1), diagonal[kept], *rest
    )
    solutions = np.zeros_like(right)
    solutions[:, kept] = found
    return solutions, iterations, is_converged


def _neither(*_: _Solved | None) -> _Solved | None:
    return None


def _first_pass(chunk: Chunk) -> tuple[Statistics, bool]:
    return target_moments(chunk, real_targets(chunk)), chunk.target.ndim == 1


def _merge_first_passes(
    first: tuple[Statistics, bool], second: tuple[Statistics, bool]
) -> tuple[Statistics, bool]:
    return merge_statistics("diag", first[0], second[0]), first[1]


def _pick(some: slice, levels: Floats, chunk: Chunk) -> Chunk:
    return chunk._replace(target=real_targets(chunk)[:, some] - levels)
