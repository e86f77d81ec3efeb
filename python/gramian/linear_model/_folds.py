"""The folds of a cross-validation, and the moments of all of them from one pass.

Folds whose test rows do not overlap form a *round*. Its test sets and the rows that none of them
has add up to the whole, and a training set that is the rest of the rows is the whole less its test
set. Those sums are in doubled precision, so the subtraction loses nothing.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn import get_config
from sklearn.model_selection import KFold, check_cv
from sklearn.utils.metadata_routing import process_routing

from gramian import _gramian
from gramian._base.memory import check_cells_fit
from gramian._base.types import Array, Floats
from gramian._sources import Chunk, Source
from gramian._sources.array import ArraySource
from gramian._sources.columnar import ColumnarRows, rows_of
from gramian._sources.libraries import is_sparse
from gramian._sources.passes import require_same_count
from gramian._sources.sparse import cut
from gramian._stats.doubled import Doubled, merge_doubled
from gramian.linear_model._equations import Equations, weight_of

# Row numbers in order, which may repeat.
Selection: TypeAlias = range | Array
# What a doubled subtraction may leave of a column's squares, as a share of the whole's.
_CANCELLED = 1e-26


class Fold(NamedTuple):
    """The rows to test on, and those to train on, or None for all the others."""

    test: Selection
    train: Selection | None = None

    def counts(self, n: int) -> tuple[Array, Array]:
        """Return how many times each row is trained on, and tested on."""
        test = np.bincount(self.test, minlength=n)
        return 1 - test if self.train is None else np.bincount(self.train, minlength=n), test


def routed(estimator: Any, sample_weight: Any, params: dict[str, Any], to: str, method: str) -> Any:
    """Return the arguments of ``fit`` that a splitter or a scorer asks for."""
    if get_config()["enable_metadata_routing"]:
        return process_routing(estimator, "fit", sample_weight=sample_weight, **params)[to][method]
    if params:
        raise ValueError(
            f"{type(estimator).__name__}.fit takes {', '.join(params)} only for a splitter or a "
            "scorer, after sklearn.set_config(enable_metadata_routing=True)."
        )
    return {"sample_weight": sample_weight} if to == "scorer" and sample_weight is not None else {}


def splitter_of(cv: Any) -> Any:
    """Return what metadata can be routed to, without using up a generator of folds."""
    return cv if hasattr(cv, "split") else KFold()


def make_folds(cv: Any, source: Source, X: Any, y: Any, params: Any) -> tuple[list[Fold], int]:
    """Return scikit-learn's folds, and the number of rows."""
    splitter, has_y = check_cv(cv), isinstance(y, np.ndarray | list)
    n = len(y) if has_y else source.count_rows()
    if type(splitter) is KFold and not splitter.shuffle and (k := splitter.n_splits) <= n:
        ends = [fold * (n // k) + min(fold, n % k) for fold in range(k + 1)]
        return [Fold(range(ends[fold], ends[fold + 1])) for fold in range(k)], n
    if not isinstance(source, ArraySource):
        X, y = np.empty((n, 0)), y if has_y else None
    folds = [_fold(train, test, n) for train, test in splitter.split(X, y, **params)]
    if not folds:
        raise ValueError("cv gave no folds. A generator of them is used up by one fit: list it.")
    return folds, n


def _fold(train: Any, test: Any, n: int) -> Fold:
    train, test = (_row_numbers(rows, n) for rows in (train, test))
    if len(train) + len(test) == n:
        is_used = np.zeros(n, bool)
        is_used[train] = is_used[test] = True
        if is_used.all():
            return Fold(test)
    return Fold(test, train)


def _row_numbers(rows: Any, n: int) -> Array:
    numbers = np.arange(n)[rows] if isinstance(rows, slice) else np.asarray(rows)
    if numbers.dtype == bool and numbers.shape == (n,):
        numbers = np.flatnonzero(numbers)
    is_sound = numbers.ndim == 1 and numbers.dtype.kind in "iu" and len(numbers) > 0
    if not (is_sound and -n <= numbers.min() and numbers.max() < n):
        raise ValueError(f"Each side of a fold in cv must list some of the {n} rows, not {rows!r}.")
    numbers = numbers.astype(np.int64, copy=False)
    numbers = numbers % n if numbers.min() < 0 else numbers
    return numbers if (numbers[1:] >= numbers[:-1]).all() else np.sort(numbers)


def refuse_weightless(fold: int, side: str) -> ValueError:
    return ValueError(f"The {side} rows of fold {fold} all have weight zero. Use other folds.")


class FoldMoments(NamedTuple):
    """The moments of all rows, and those of each fold's test and training rows."""

    whole: Doubled
    tests: list[Doubled]
    # Those of a training set, or of the whole that it and the test set make up.
    others: list[Doubled]
    folds: list[Fold]
    is_flat: bool

    @classmethod
    def gather(cls, source: Source, folds: list[Fold], n: int, moments: Any) -> FoldMoments:
        """Make one pass. ``moments`` gives those of a chunk."""
        d, k = source.n_columns, len(folds)
        subject = f"The statistics of {k} folds of {d} columns"
        check_cells_fit((k + 2) * d * d, subject, "Use fewer folds or columns.", copies=6)
        rounds = list(_rounds(folds, n))
        trains = {i: fold.train for i, fold in enumerate(folds) if fold.train is not None}
        selections = [fold.test for fold in folds] + [rest for _, rest in rounds]
        gather = partial(_gather, moments, selections + list(trains.values()))
        rows = source.keep_sparse().expect_one_pass().in_long_chunks()
        found, is_flat, end = rows.reduce(gather, _merge)
        require_same_count(max(n, end), n)
        others: dict[int, Any] = dict(zip(trains, found[len(selections) :], strict=True))
        for (members, _), rest in zip(rounds, found[k:], strict=False):
            whole = reduce(_add, [found[i] for i in members], rest)
            others = dict.fromkeys(members, whole) | others
        for i in range(k):
            is_all = i not in trains and found[i] and found[i].weight[0] == others[i].weight[0]
            if found[i] is None or others[i] is None or is_all:
                raise refuse_weightless(i, "test" if found[i] is None else "training")
        return cls(whole, found[:k], [others[i] for i in range(k)], folds, is_flat)

    def training(self, fold: int) -> Doubled:
        other, (weight, mean, scatter) = self.others[fold], self.tests[fold]
        if self.folds[fold].train is not None:
            return other
        rest = merge_doubled(other, Doubled(-weight, mean, -scatter))
        constant = rest.scatter[0].diagonal() <= _CANCELLED * other.scatter[0].diagonal()
        rest.scatter[:, constant] = rest.scatter[:, :, constant] = 0
        return rest

    def mean_squared_errors(
        self, fold: int, fitted: Equations, columns: Array, slopes: Floats, target: int = 0
    ) -> Floats:
        """Return those of one target on a fold's test rows, along a path."""
        weight, mean, scatter = self.tests[fold]
        used = np.append(columns, fitted.cross.shape[1] + target)
        residuals = np.column_stack([-slopes, np.ones(len(slopes))])
        spread = _gramian.matmul(residuals, scatter[0][np.ix_(used, used)]) * residuals
        bias = residuals * (mean - fitted.centre).sum(axis=0)[used]
        return np.asarray(spread.sum(axis=1).clip(min=0) / weight[0] + bias.sum(axis=1) ** 2)


def _rounds(folds: list[Fold], n: int) -> Iterator[tuple[list[int], Selection]]:
    """Yield the folds of each round, and the rows that it does not test on."""
    if all(isinstance(fold.test, range) for fold in folds):
        yield list(range(len(folds))), range(0)
        return
    members: list[int] = []
    is_free = np.ones(n, bool)
    for number, (test, train) in enumerate(folds):
        if train is not None and not (is_free[test].all() and np.diff(test).all()):
            continue  # It needs no whole, and would spoil this one.
        if not is_free[test].all():
            yield members, np.flatnonzero(is_free)
            members, is_free = [], np.ones(n, bool)
        members.append(number)
        is_free[test] = False
    yield members, np.flatnonzero(is_free)


_Gathered: TypeAlias = tuple[list[Any], bool, int]


def _gather(moments: Any, selections: list[Selection], chunk: Chunk) -> _Gathered:
    found = [_of_selection(moments, rows, chunk) for rows in selections]
    return found, chunk.target.ndim == 1, chunk.first_row + len(chunk.rows)


def _of_selection(moments: Any, rows: Selection, chunk: Chunk) -> Doubled | None:
    first, n = chunk.first_row, len(chunk.rows)
    counts = None
    if isinstance(rows, range):
        span = slice(max(rows.start - first, 0), min(rows.stop - first, n))
    elif len(own := rows[slice(*rows.searchsorted([first, first + n]))]):
        span, counts = slice(own[0] - first, own[-1] - first + 1), np.bincount(own - own[0])
    else:
        return None
    if span.start >= span.stop:
        return None
    part = chunk._replace(extras={}).map(partial(_cut, span))
    if counts is not None and (counts != 1).any():
        part = part._replace(weight=weight_of(part) * counts)
    try:
        return moments(part) if part.weight is None or part.weight.any() else None
    except _gramian.CellError as error:
        error.row += int(span.start)
        raise


def _cut(span: slice, table: Any) -> Any:
    if isinstance(table, ColumnarRows):
        return rows_of(column[span] for column in table.arrays)
    return cut(table, span) if is_sparse(table) else table[span]


def _add(first: Any, second: Any) -> Any:
    return merge_doubled(first, second) if first and second else first or second


def _merge(first: _Gathered, second: _Gathered) -> _Gathered:
    return list(map(_add, first[0], second[0])), first[1], max(first[2], second[2])
