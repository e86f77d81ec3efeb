"""Some of a source's columns, or the rows of each class, as sources of their own."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from gramian._base.types import Array, Floats
from gramian._sources.array import ChunkSource
from gramian._sources.base import Chunk, Source, _Derived
from gramian._sources.columnar import ColumnarRows, rows_of
from gramian._sources.libraries import is_sparse
from gramian._sources.sparse import canonical

# Classes are copied into memory, so many bytes of them in each pass. A larger one is read anew
# from the whole source in every pass over it.
HELD_BYTES = 2**28


def select_columns(source: Source, kept: Array) -> Source:
    """Return the columns at these ascending positions."""
    if len(kept) == source.n_columns:
        return source
    part, names = source.derive(partial(_take_columns, kept)), source.column_names
    part.n_columns = len(kept)
    part.column_names = None if names is None else tuple(names[j] for j in kept)
    return part


def rows_by_class(n_classes: int, chunk: Chunk) -> list[Array]:
    """Return the positions of each class's rows of positive weight, given codes as "labels"."""
    codes = chunk.extras["labels"]
    if chunk.weight is not None:
        codes = np.where(chunk.weight > 0, codes, -1)
    # NumPy sorts short integers by radix.
    order = codes.astype(np.min_scalar_type(-n_classes)).argsort(kind="stable")
    return np.split(order, np.bincount(codes + 1, minlength=n_classes + 1).cumsum()[:-1])[1:]


def pick_rows(chunk: Chunk, positions: Array) -> Chunk:
    """Return some rows and their weights, with nothing else beside them."""
    weight = None if chunk.weight is None else chunk.weight[positions]
    return Chunk(chunk.rows[positions], None, weight, chunk.first_row)


def class_sources(labelled: Source, n_rows: Array, n_samples: Floats) -> Iterator[Source]:
    """Yield the rows of each class in turn, given how many each has, and counts as having."""
    k, names = len(n_rows), labelled.column_names
    sizes, first = n_rows * (labelled.n_columns * labelled.dtype.itemsize), 0
    while first < k:
        held = int(np.count_nonzero(sizes[first:].cumsum() <= HELD_BYTES))
        if held:
            pieces = labelled.reduce(partial(_pieces, k, slice(first, first + held)), _extend)
            while pieces:
                yield ChunkSource(_join(pieces.pop(0)), names)
        else:
            yield _OneClass(labelled, first, int(n_rows[first]), float(n_samples[first]))
        first += max(held, 1)


class _OneClass(_Derived):
    def __init__(self, labelled: Source, code: int, n_rows: int, n_samples: float) -> None:
        super().__init__(labelled, partial(_of_class, code))
        self.beside = labelled.beside & {"sample_weight"}
        self._n_rows, self._n_samples = n_rows, n_samples

    def count_samples(self) -> float:
        return self._n_samples

    def count_rows(self) -> int:
        return self._n_rows


def _of_class(code: int, chunk: Chunk) -> Chunk:
    if len(positions := np.flatnonzero(chunk.extras["labels"] == code)):
        return pick_rows(chunk, positions)
    # No chunk may be empty, but one may be weightless.
    return pick_rows(chunk, np.zeros(1, np.intp))._replace(weight=np.zeros(1))


def _take_columns(kept: Array, chunk: Chunk) -> Chunk:
    rows: Any = chunk.rows
    if isinstance(rows, ColumnarRows):
        return chunk._replace(rows=rows_of(rows.arrays[j] for j in kept))
    if is_sparse(rows):
        return chunk._replace(rows=canonical(rows[:, kept]))
    is_by_rows = isinstance(rows, np.ndarray) and rows.flags.c_contiguous
    return chunk._replace(rows=rows.take(kept, axis=1) if is_by_rows else rows[:, kept])


def _pieces(n_classes: int, wanted: slice, chunk: Chunk) -> list[list[Chunk]]:
    members = rows_by_class(n_classes, chunk)[wanted]
    return [[pick_rows(chunk, positions)] if len(positions) else [] for positions in members]


def _extend(first: list[list[Chunk]], second: list[list[Chunk]]) -> list[list[Chunk]]:
    return [ours + theirs for ours, theirs in zip(first, second, strict=True)]


def _join(pieces: Sequence[Any]) -> Chunk:
    rows, _, weights, *_ = zip(*pieces, strict=True)
    return Chunk(
        np.concatenate(rows), None, None if weights[0] is None else np.concatenate(weights)
    )
