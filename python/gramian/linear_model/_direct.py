"""Least squares from a summary: by doubled normal equations, or from few wide rows."""

from typing import NamedTuple

import numpy as np

from gramian import _gramian, linalg
from gramian._base.rounding import Doubts, judge_columns
from gramian._base.types import Array, Floats
from gramian._stats.affine import Affine
from gramian._stats.doubled import Doubled
from gramian._stats.row_gram import root_weighted, row_gram
from gramian._stats.summary import WideRows
from gramian.linear_model._dual import dual_equations, ridge_from_single
from gramian.linear_model._many_targets import ManyTargets, plain_fit
from gramian.linear_model._summary import RegressionData

# A coefficient is determined if the rows span its axis, but for this share of its square.
SPAN_SLACK = 1e-10
# Past this many distinct penalties, one SVD of wide rows is quicker than a factor for each.
_MOST_FACTORS = 16


class SolveOptions(NamedTuple):
    """A ridge penalty for each target, and what decides the rank (see ``_gramian.regress``)."""

    penalties: Floats
    intercept: bool
    tolerance: float
    epsilon: float
    n_rows: int


class Solution(NamedTuple):
    """The fit to t targets, and what its standard errors need."""

    affine: Affine
    rank: int
    weight: float
    residual_squares: Floats
    total_squares: Floats
    # Of the inverse Gram matrix, (d + 1,) with the intercept's last; inf where undetermined.
    inverse_diagonal: Floats
    doubts: Doubts
    solver: str = "cholesky"


def solve(data: RegressionData, options: SolveOptions) -> Solution:
    if isinstance(data, ManyTargets):
        return _from_plain(data, options) or _from_blocks(data, options)
    return _from_moments(data, options) if isinstance(data, Doubled) else _from_rows(data, options)


def singular_values(data: RegressionData, d: int, centred: bool) -> Array:
    """Return those of the weighted columns, of which zeros may be left out."""
    if isinstance(data, WideRows):
        return linalg.svdvals(_root_weighted(data, centred)[:, :d])
    moments = data if isinstance(data, Doubled) else data.with_targets(np.arange(1))
    return _gramian.principal_axes(_gramian.leading_moments(moments, d), centred, 0.0)[0]


def whitener(data: RegressionData, options: SolveOptions, rank: int) -> Floats:
    """Return W, such that ``WᵀW`` is a generalised inverse of a Gram matrix of this rank."""
    t = len(options.penalties)
    if isinstance(data, WideRows):
        A = _root_weighted(data, options.intercept)[:, :-t]
        return np.ascontiguousarray(_pseudoinverse(A, options.tolerance, options.epsilon)[0].T)
    if isinstance(data, Doubled):
        return _gramian.regression_whitener(data, *options)
    # The targets have a say in the rank, which is that of the block that keeps most.
    for block in data.blocks():
        own = options._replace(penalties=np.zeros(len(block)))
        if len(found := whitener(data.with_targets(block), own, rank)) >= rank:
            break
    return found


def _from_moments(moments: Doubled, options: SolveOptions) -> Solution:
    slopes, intercepts, rank, residuals, inverse, doubts = _gramian.regress(moments, *options)
    weight, squares = float(moments.weight[0]), moments.scatter[0].diagonal()[slopes.shape[1] :]
    affine, totals = _about_mean(slopes, intercepts, weight, moments.mean, squares, options)
    return Solution(affine, rank, weight, residuals, totals, inverse, Doubts(*doubts))


def _about_mean(
    slopes: Floats,
    intercepts: Floats,
    weight: float,
    mean: Floats,
    squares: Floats,
    options: SolveOptions,
) -> tuple[Affine, Floats]:
    """Return the scores, and the targets' sums of squares about the model without columns."""
    d, (high, low) = slopes.shape[1], mean
    if options.intercept:
        at_centre = high[d:] + (low[d:] - (slopes * low[:d]).sum(axis=1))
        return Affine(high[:d].copy(), slopes, at_centre, intercepts), squares
    totals = squares + weight * np.square(high[d:])
    return Affine(np.zeros(d), slopes, intercepts, intercepts), totals


def _from_plain(data: ManyTargets, options: SolveOptions) -> Solution | None:
    """Solve in float64 for all targets at once, if they share a penalty and that is accurate."""
    weight, penalty, d = float(data.weight[0]), float(options.penalties[0]), data.scatter.shape[1]
    gram, cross, squares, mean = data.scatter[0], data.cross[0], data.squares[0], data.mean[0]
    centre = mean[:d] * options.intercept
    if not options.intercept:
        with np.errstate(over="ignore"):
            gram = gram + weight * np.outer(mean[:d], mean[:d])
            cross = cross + weight * np.outer(mean[d:], mean[:d])
            squares = squares + weight * np.square(mean[d:])
    if (options.penalties != penalty).any() or not np.isfinite(squares).all():
        return None
    if (fit := plain_fit(gram, cross, squares, penalty)) is None:
        return None
    if not penalty and _rank_is_in_doubt(centre, gram.diagonal() / weight, options):
        return None
    slopes = np.ascontiguousarray(fit.slopes, np.float64)
    intercepts = (mean[d:] - (slopes * centre).sum(axis=1)) * options.intercept
    affine, totals = _about_mean(slopes, intercepts, weight, data.mean, data.squares[0], options)
    at_origin = options.intercept / weight + (fit.inverse * centre * centre[:, None]).sum()
    diagonal = np.append(fit.inverse.diagonal(), at_origin)
    return Solution(affine, d, weight, fit.residuals, totals, diagonal, Doubts())


def _from_blocks(data: ManyTargets, options: SolveOptions) -> Solution:
    def solve_for(targets: Array) -> Solution:
        own = options._replace(penalties=options.penalties[targets])
        return _from_moments(data.with_targets(targets), own)

    blocks = data.blocks()
    parts = list(map(solve_for, blocks))
    # A column that could be rounding counts for every target if it explains any. So the targets
    # that kept the most columns speak for them in the other blocks too.
    best = max(range(len(parts)), key=lambda index: parts[index].rank)
    for index, block in enumerate(blocks):
        if parts[index].rank < parts[best].rank and not options.penalties[block].all():
            parts[index] = solve_for(np.append(block, blocks[best]))
    by_target = (
        [values[: len(block)] for values in (*part.affine[1:], *part[3:5])]
        for part, block in zip(parts, blocks, strict=True)
    )
    *scores, residuals, totals = map(np.concatenate, zip(*by_target, strict=True))
    kept, dropped = ({j for part in parts for j in part.doubts[side]} for side in range(2))
    return parts[best]._replace(
        affine=Affine(parts[best].affine.centre, *scores),
        residual_squares=residuals,
        total_squares=totals,
        doubts=Doubts(sorted(kept), sorted(dropped - kept)),
    )


def _rank_is_in_doubt(centre: Floats, variances: Floats, options: SolveOptions) -> bool:
    """Whether more than the conditioning has a say in the rank."""
    dtype = np.float64 if options.epsilon <= np.finfo(np.float64).eps else np.float32
    return bool(options.tolerance) or any(judge_columns(centre, variances, dtype))


class _Inverse(NamedTuple):
    """What the standard errors need of a pseudoinverse: its rows for some of the columns."""

    columns: Array
    rows: Array
    rank: int
    doubts: Doubts


def _from_rows(data: WideRows, options: SolveOptions) -> Solution:
    table, penalties = _root_weighted(data, options.intercept), options.penalties
    d, weight = table.shape[1] - len(penalties), float(data.weight.sum())
    A, b = table[:, :d], table[:, d:]
    mean = data.columns.mean[0] * options.intercept
    by_dual = _by_dual(A, b, data, options)
    slopes, inverse = by_dual or _by_svd(A, b, options)
    rank, diagonal, doubts = len(A), np.full(d + 1, np.inf), Doubts()
    if inverse is not None:
        columns, rows, rank, doubts = inverse
        spanned = np.abs((rows * A.T[columns]).sum(axis=1) - 1) < SPAN_SLACK
        known, rows = columns[spanned], rows[spanned]
        diagonal[known] = np.square(rows).sum(axis=1)
        if not np.delete(mean[:d], known).any():
            diagonal[d] = 1 / weight + np.square((mean[known, None] * rows).sum(axis=0)).sum()
    residuals = np.full(len(penalties), np.nan)  # Only standard errors need them.
    if not penalties.any():
        residuals = np.square(b - _gramian.matmul(A, slopes.T)).sum(axis=0)
    affine, totals = Affine.about(mean[:d], slopes, mean[d:]), np.square(b).sum(axis=0)
    solver = "cholesky" if by_dual else "svd"
    return Solution(affine, rank, weight, residuals, totals, diagonal, doubts, solver)


def _by_dual(
    A: Floats, b: Floats, data: WideRows, options: SolveOptions
) -> tuple[Floats, _Inverse | None] | None:
    (n, d), distinct = A.shape, np.unique(options.penalties)
    if len(distinct) > _MOST_FACTORS:
        return None
    if not distinct[0]:
        centre = data.columns.mean[0, :d] * options.intercept
        variances = np.einsum("ij,ij->j", A, A) / data.weight.sum()
        if _rank_is_in_doubt(centre, variances, options):
            return None
    null = np.sqrt(data.weight / data.weight.sum()) if options.intercept else None
    is_ridge = len(distinct) == 1 and distinct[0] > 0
    if is_ridge and (found := ridge_from_single(A, b, null, distinct[0])) is not None:
        return np.asarray(found, np.float64), None
    if (gram := row_gram(A)) is None:
        return None
    slopes, inverse = np.empty((b.shape[1], d)), None
    for penalty in distinct.tolist():
        equations = dual_equations(A, gram, null, penalty)
        if equations is None:
            return None
        targets = options.penalties == penalty
        slopes[targets] = equations.solve(b[:, targets])
        if not penalty:
            columns = equations.candidates()
            rows = equations.inverse_rows(columns)
            inverse = _Inverse(columns, rows, n - options.intercept, Doubts())
    return slopes, inverse


def _by_svd(A: Floats, b: Floats, options: SolveOptions) -> tuple[Floats, _Inverse | None]:
    penalties, d = options.penalties, A.shape[1]
    slopes = np.zeros((len(penalties), d))
    if (penalised := penalties > 0).any():
        U, values, Vh = linalg.svd(A, full_matrices=False)
        gains = values / (np.square(values) + penalties[penalised, None])
        slopes[penalised] = _gramian.matmul(_gramian.matmul(b.T[penalised], U) * gains, Vh)
    if penalised.all():
        return slopes, None
    inverse, rank, doubts = _pseudoinverse(A, options.tolerance, options.epsilon)
    slopes[~penalised] = _gramian.matmul(b.T[~penalised], inverse.T)
    return slopes, _Inverse(np.arange(d), inverse, rank, doubts)


def _root_weighted(data: WideRows, centred: bool) -> Floats:
    return root_weighted(data.rows, data.weight, data.columns if centred else None)


def _pseudoinverse(A: Array, tolerance: float, epsilon: float) -> tuple[Array, int, Doubts]:
    if tolerance:
        lengths = np.sqrt(np.square(A).sum(axis=0))
        U, values, _ = linalg.svd(A / np.where(lengths, lengths, 1), full_matrices=False)
        kept = U[:, values > tolerance * values[0]]
        A = _gramian.matmul(kept, _gramian.matmul(kept.T, A))
    inverse, _, (rank, doubts) = _gramian.least_squares(A, None, None, epsilon, False)
    return inverse, int(rank), Doubts(*doubts)
