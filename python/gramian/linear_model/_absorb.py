"""Group effects without dummy columns: the within transformation.

The effects are taken out of every column, and what is left is regressed (Frisch-Waugh-Lovell).
The normal equations of two factors are ``[[A, B], [B.T, D]]`` with diagonal ``A`` and ``D`` and a
sparse cross-tabulation ``B``. The larger factor is eliminated by the Schur complement.
"""

from collections.abc import Iterator
from functools import partial, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from gramian import _gramian
from gramian._base.memory import check_cells_fit
from gramian._base.storage.records import stored
from gramian._base.storage.rules import LABELS, array, exact
from gramian._base.types import Array, Codes, Floats, Statistics
from gramian._sources import Chunk, Source
from gramian._sources.labels import chunk_levels, level_codes, merge_levels
from gramian._stats.doubled import Doubled, merge_doubled
from gramian._stats.groups import merge_statistics
from gramian.linalg import SchurComplement
from gramian.linear_model._summary import RegressionSummary, column_moments, real_targets
from gramian.linear_model._weighting import RowCount

# The dense complement of so many levels takes 800 MB.
MOST_SMALLER_LEVELS = 10_000
_BLOCK_CELLS = 2**21
# Below this share of a column's length, what is left could be the rounding of the group sums.
_REFINE_BELOW = 1e-6
_ROUNDING_UNITS = 4
# With more levels than this for each row, a table of them all costs more than sorting the codes.
_MOST_LEVELS_A_ROW = 4


@stored("factor", levels=array("g", LABELS), effects=exact("g t"), sets=array("g", "iu"))
class Factor(NamedTuple):
    """Sorted levels (g,), their effects (g, columns), and which connected set each is in."""

    levels: Array
    effects: Floats
    sets: Array


class Absorption(NamedTuple):
    """The rows less their effects, about the overall mean, and what was taken out."""

    within: RegressionSummary
    factors: list[Factor]
    # The rows, with their levels' codes for groups.
    source: Source
    equations: "EffectEquations"
    absorbed: Array
    # The share of a column's remaining length that may be rounding.
    tolerance: float


class _FirstPass(NamedTuple):
    levels: list[Array]
    columns: Statistics
    row_count: RowCount
    is_flat: bool


class _LevelSums(NamedTuple):
    """Some of a factor's levels, by their sorted codes (g,), with their weights and sums."""

    codes: Array
    weights: Floats
    sums: Floats


class _Sums(NamedTuple):
    """The sums of each factor, and the sparse cross-tabulation of two."""

    factors: list[_LevelSums]
    cross: Any = None


# What to subtract from the columns, and from the targets: the centre, then each factor's effects.
_Offsets: TypeAlias = tuple[list[Floats], list[Floats]]


def absorb(source: Source) -> Absorption:
    """Make three passes, and two more if the groups leave almost nothing of some column."""
    d = source.n_columns
    first_pass = source.reduce_growing(_first_pass, _merge_first_passes, _count_levels)
    levels, columns, (n_rows, weighting), is_flat = first_pass
    centre, totals = columns.mean[0], columns.scatter[0]
    cells = len(centre) * (len(centre) + sum(map(len, levels)))
    check_cells_fit(cells, f"The effects of the groups on {d} columns", "Use fewer of either.")
    source = source.derive(partial(_number_groups, levels))

    tables: list[Floats] = []
    counts, offsets, system = list(map(len, levels)), _offsets(d, centre, tables), None
    # The second round is iterative refinement.
    for _ in range(2):
        sums = source.reduce_growing(partial(_sum_chunk, counts, offsets), _add_sums, _count_sums)
        system = system or EffectEquations(sums)
        changes = system.solve([factor.sums for factor in sums.factors])
        tables = [a + b for a, b in zip(tables, changes, strict=True)] if tables else changes
        offsets = _offsets(d, centre, tables)
        moments = source.reduce(partial(_within_chunk, offsets), merge_doubled)
        left = moments.scatter[0].diagonal()[:d].clip(min=0)
        if (left >= _REFINE_BELOW**2 * totals[:d]).all():
            break
    assert system is not None

    epsilon = float(np.finfo(source.dtype).eps)
    noise = _ROUNDING_UNITS * epsilon * np.sqrt(totals[:d])
    offset_noise = epsilon / 2 * np.abs(centre[:d]) * np.sqrt(columns.weight[0])
    is_absorbed = np.sqrt(left) <= noise + offset_noise
    absorbed = np.flatnonzero(is_absorbed)
    tolerance = (noise[~is_absorbed] / np.sqrt(left[~is_absorbed])).max(initial=0.0)
    moments.scatter[:, absorbed] = moments.scatter[:, :, absorbed] = 0
    moments.mean[:] = centre, columns.mean_error[0]
    moments.mean[:, absorbed] = 0
    return Absorption(
        RegressionSummary(moments, n_rows, len(centre) - d, is_flat, weighting=weighting),
        list(map(Factor, levels, tables, system.sets)),
        source,
        system,
        absorbed,
        min(float(tolerance), 1e-4),
    )


class EffectEquations:
    """The normal equations of the effects alone."""

    def __init__(self, sums: _Sums) -> None:
        self.weights = weights = [factor.weights for factor in sums.factors]
        self.sets: list[Array] = [np.zeros(len(weights[0]), np.int64)]
        # The degrees of freedom that the effects take, with the intercept.
        self.rank = len(weights[0])
        self.cross: Any = None
        if len(weights) == 1:
            return
        self.cross = cross = sums.cross.tocsr()
        first, second = (np.ascontiguousarray(axis, np.int32) for axis in cross.nonzero())
        sets = _gramian.connected_groups(first, second, *cross.shape)
        self.sets = np.split(sets, [len(weights[0])])
        self.small = small = int(len(weights[1]) <= len(weights[0]))
        # In each connected set one level is free. Fixing the heaviest conditions the rest best.
        by_weight = np.argsort(-weights[small], kind="stable")
        fixed = by_weight[np.unique(self.sets[small][by_weight], return_index=True)[1]]
        self._kept = kept = np.delete(np.arange(len(by_weight)), fixed)
        self.rank = len(weights[1 - small]) + len(kept)
        cross = (cross if small else cross.T.tocsr())[:, kept]
        diagonal = np.diag(weights[small][kept])
        self._schur = SchurComplement(diagonal, cross.T, None, weights[1 - small])

    def solve(self, sums: list[Floats]) -> list[Floats]:
        """Return effects, of which the smaller factor's average zero in each connected set."""
        if len(sums) == 1:
            return [sums[0] / self.weights[0][:, None]]
        small, own = self.small, np.zeros_like(sums[self.small])
        own[self._kept], other = self._schur.solve(sums[small][self._kept], sums[1 - small])
        sets = self.sets[small].astype(np.int32)
        weight, total = _gramian.group_sums(own, self.weights[small], sets, int(sets.max()) + 1)
        mean = total / weight[:, None]
        effects = [np.ascontiguousarray(other + mean[self.sets[1 - small]]), own - mean[sets]]
        return effects if small else effects[::-1]

    def inverse_complement(self) -> Floats:
        """Return the inverse of the smaller factor's equations, with zeros for its fixed levels."""
        inverse = np.zeros((len(self.weights[self.small]),) * 2)
        if len(self._kept):
            factor = _gramian.cholesky(_gramian.mirrored(self._schur.matrix), False, False)
            inverse[np.ix_(self._kept, self._kept)] = _gramian.cholesky_inv(factor)
        return inverse


def tabulate(source: Source, counts: list[int]) -> tuple[list[Floats], Any]:
    """Return the weight of each numbered level, and the cross-tabulation of two factors."""
    gather = partial(_sum_chunk, counts, _offsets(1, np.zeros(2), []))
    sums = source.derive(_without_values).reduce_growing(gather, _add_sums, _count_sums)
    cross = None if sums.cross is None else sums.cross.tocsr()
    return [factor.weights for factor in sums.factors], cross


def _without_values(chunk: Chunk) -> Chunk:
    zeros = np.zeros((len(chunk.rows), 1))
    return chunk._replace(rows=zeros, target=zeros)


def _first_pass(chunk: Chunk) -> _FirstPass:
    levels = [chunk_levels(chunk, factor) for factor in range(len(chunk.extras["groups"]))]
    return _FirstPass(
        _limited(levels), column_moments(chunk), RowCount.of(chunk), chunk.target.ndim == 1
    )


def _merge_first_passes(first: _FirstPass, second: _FirstPass) -> _FirstPass:
    levels = _limited(list(map(merge_levels, first.levels, second.levels)))
    columns = merge_statistics("diag", first.columns, second.columns)
    return _FirstPass(levels, columns, first.row_count.plus(second.row_count), first.is_flat)


def _count_levels(first_pass: _FirstPass) -> int:
    return sum(map(len, first_pass.levels))


def _limited(levels: list[Array]) -> list[Array]:
    if len(levels) == 2 and (smaller := min(map(len, levels))) > MOST_SMALLER_LEVELS:
        raise ValueError(
            f"Both columns of groups have at least {smaller:,} levels, but the smaller may have "
            f"at most {MOST_SMALLER_LEVELS:,}. Pool its rare levels, or absorb only one factor."
        )
    return levels


def _number_groups(levels: list[Array], chunk: Chunk) -> Chunk:
    codes = [level_codes(chunk, factor, known) for factor, known in enumerate(levels)]
    return chunk._replace(extras={**chunk.extras, "groups": tuple(codes)})


def _offsets(d: int, centre: Floats, tables: list[Floats]) -> _Offsets:
    whole = centre[None], *tables
    return [table[:, :d].copy() for table in whole], [table[:, d:].copy() for table in whole]


def _blocks(
    offsets: _Offsets, least_rows: int, chunk: Chunk
) -> Iterator[tuple[Floats, Floats, Floats | None, list[Codes]]]:
    """Yield columns and targets less their offsets, with their weights and codes."""
    (n, d), targets = chunk.rows.shape, real_targets(chunk)
    parts = list(zip((chunk.rows, targets), offsets, strict=True))
    width = d + targets.shape[1]
    step = max(_BLOCK_CELLS // width, 4 * width, least_rows)
    for start in range(0, n, step):
        span = slice(start, start + step)
        codes = [factor[span] for factor in chunk.extras["groups"]]
        keys = [np.zeros_like(codes[0]), *codes]
        rows, values = (
            _gramian.subtract_effects(cells[span], list(zip(keys, own, strict=False)))
            for cells, own in parts
        )
        yield rows, values, None if chunk.weight is None else chunk.weight[span], codes


def _sum_chunk(counts: list[int], offsets: _Offsets, chunk: Chunk) -> _Sums:
    # A block may make a table of all the levels, so it must have as many rows.
    blocks = (
        _Sums(list(map(partial(_sum_levels, rows, values, weight), codes, counts)))
        for rows, values, weight, codes in _blocks(offsets, max(counts), chunk)
    )
    total = reduce(_add_sums, blocks)
    if len(counts) == 1 or len(offsets[0]) > 1:
        return total
    weight = np.ones(len(chunk.rows)) if chunk.weight is None else chunk.weight
    places = tuple(codes[weight > 0] for codes in chunk.extras["groups"])
    cross = sparse.coo_array((weight[weight > 0], places), tuple(counts))
    return total._replace(cross=cross.tocsr() if _is_dense(counts[0], cross.nnz) else cross)


def _is_dense(levels: int, rows: int) -> bool:
    return levels <= _MOST_LEVELS_A_ROW * rows


def _sum_levels(
    rows: Floats, values: Floats, weight: Floats | None, codes: Codes, count: int
) -> _LevelSums:
    places: Array
    if _is_dense(count, len(codes)):
        present, places = np.arange(count), codes
    else:
        present, places = np.unique(codes.clip(min=0), return_inverse=True)  # -1 has no weight.
    own = places.astype(np.int32, copy=False), len(present)
    weights, sums = _gramian.group_sums(rows, weight, *own)
    return _LevelSums(
        present, weights, np.hstack([sums, _gramian.group_sums(values, weight, *own)[1]])
    )


def _add_sums(first: _Sums, second: _Sums) -> _Sums:
    factors = list(map(_add_levels, first.factors, second.factors))
    if first.cross is None:
        return _Sums(factors)
    if _is_dense(first.cross.shape[0], first.cross.nnz + second.cross.nnz):
        return _Sums(factors, first.cross.tocsr() + second.cross.tocsr())
    entries = [
        (cross.data, cross.row, cross.col) for cross in (first.cross.tocoo(), second.cross.tocoo())
    ]
    weight, *places = map(np.concatenate, zip(*entries, strict=True))
    return _Sums(factors, sparse.coo_array((weight, places), first.cross.shape))


def _add_levels(first: _LevelSums, second: _LevelSums) -> _LevelSums:
    if np.array_equal(first.codes, second.codes):
        return _LevelSums(first.codes, first.weights + second.weights, first.sums + second.sums)
    codes = merge_levels(first.codes.astype(int), second.codes.astype(int))
    total = _LevelSums(codes, np.zeros(len(codes)), np.zeros((len(codes), first.sums.shape[1])))
    for part in first, second:
        places = codes.searchsorted(part.codes)
        total.weights[places] += part.weights
        total.sums[places] += part.sums
    return total


def _count_sums(sums: _Sums) -> int:
    return sum(factor.sums.size for factor in sums.factors) + getattr(sums.cross, "nnz", 0)


def _within_chunk(offsets: _Offsets, chunk: Chunk) -> Doubled:
    blocks = _blocks(offsets, 1, chunk)
    return reduce(merge_doubled, (Doubled(*_gramian.doubled_moments(*b[:3])) for b in blocks))
