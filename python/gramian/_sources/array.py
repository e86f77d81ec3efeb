"""The source for data that is already in memory."""

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial, reduce
from typing import Any

import numpy as np

from gramian._base.caching import cached_property
from gramian._base.types import Array
from gramian._sources.base import Chunk, Result, Source, run_on_chunk
from gramian._sources.columns import Extent, Extra, as_design, as_weights
from gramian._sources.sparse import cut

# Few enough that a chunk's codes and weights stay within a few megabytes.
CHUNK_ROWS = 2**20
CONVERTED_CHUNK_BYTES = 2**24
# Rows for each column in a long chunk: enough to repay checking and merging its (d, d) moments.
_LONG_CHUNK = 8
_LONGEST_CHUNK_BYTES = 2**29


class ArraySource(Source):
    """Reads float arrays in place, and converts anything else a chunk at a time.

    ``beside`` holds the other arguments by name, and ``kinds`` says how to check them.
    A part of a larger source may have no weight at all, and is always cut small.
    """

    is_resident = True

    def __init__(
        self, X: Any, beside: dict[str, Any], kinds: tuple[Extra, ...], *, is_part: bool = False
    ) -> None:
        matrix = as_design(X, beside, kinds)
        self._n_rows, self.n_columns = matrix.shape
        self.column_names, self.dtype = matrix.column_names, matrix.dtype
        self.beside, self.fits_single = frozenset(beside), matrix.fits_single
        extent = Extent(*matrix.shape, self.column_names)
        self._columns = {
            kind: kind.check(kind.name, beside[kind.name], extent)
            for kind in kinds
            if kind.name in beside
        }
        self._weight = None
        if "sample_weight" in beside:
            self._weight = as_weights(beside["sample_weight"], self._n_rows, may_be_zero=is_part)

        converted_rows = CONVERTED_CHUNK_BYTES // (self.n_columns * self.dtype.itemsize)
        chunk_rows = min(max(converted_rows, 1), CHUNK_ROWS)
        if self._n_rows > chunk_rows and not is_part and matrix.reads_in_place():
            chunk_rows = CHUNK_ROWS
        self._starts = range(0, self._n_rows, chunk_rows)
        # A lone chunk is converted once, not once a pass.
        self._read = matrix.read if len(self._starts) == 1 and not is_part else matrix.read_columnar
        self._sparse_rows, self._keeps_sparse = matrix.sparse_rows, False
        if not self.is_sparse:  # Sparse rows may never have to be dense.
            self._only_chunk = self._lone_chunk()

    def _lone_chunk(self) -> Chunk | None:
        return self._chunk(0) if len(self._starts) == 1 else None

    @cached_property
    def _only_chunk(self) -> Chunk | None:
        return self._lone_chunk()

    @property
    def is_sparse(self) -> bool:
        return self._sparse_rows is not None

    def keep_sparse(self) -> "ArraySource":
        if not self.is_sparse or self._keeps_sparse:
            return self
        kept = copy(self)
        kept._keeps_sparse = True
        kept._starts, kept._read = (
            range(0, self._n_rows, CHUNK_ROWS),
            partial(cut, self._sparse_rows),
        )
        kept._only_chunk = kept._lone_chunk()
        return kept

    def in_long_chunks(self) -> Source:
        return self._recut(min(_LONG_CHUNK * self.n_columns, self._longest_chunk()))

    def converted_once(self) -> Source:
        return self._recut(self._n_rows) if self._n_rows <= self._longest_chunk() else self

    def _longest_chunk(self) -> int:
        return min(_LONGEST_CHUNK_BYTES // (self.n_columns * self.dtype.itemsize), CHUNK_ROWS)

    def _recut(self, chunk_rows: int) -> Source:
        if self.is_sparse or len(self._starts) == 1 or chunk_rows <= self._starts.step:
            return self
        longer = copy(self)
        longer._starts = range(0, self._n_rows, chunk_rows)
        longer._only_chunk = longer._lone_chunk()
        return longer

    def reduce(
        self, function: Callable[[Chunk], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return reduce(merge, (self._run(function, start) for start in self._starts))

    def fold(self, function: Callable[[Result, Chunk], Result], state: Result) -> Result:
        for start in self._starts:
            state = self._run(partial(function, state), start)
        return state

    def derive(self, function: Callable[[Chunk], Chunk]) -> Source:
        if self._only_chunk is None:
            return super().derive(function)
        derived = copy(self)
        derived._only_chunk, derived._sparse_rows = self._run(function, 0), None
        return derived

    def chunks(self) -> Iterator[Chunk]:
        return (self._only_chunk or self._chunk(start) for start in self._starts)

    def map_chunks(self, function: Callable[[Chunk], Array]) -> Array:
        part = self._run(function, 0)
        if len(self._starts) == 1:
            return part
        whole = np.empty((self._n_rows, *part.shape[1:]), part.dtype)
        whole[: len(part)] = part
        del part
        for start in self._starts[1:]:
            whole[start : start + self._starts.step] = self._run(function, start)
        return whole

    def count_samples(self) -> float:
        return _count_samples(self._n_rows, self._weight)

    def count_rows(self) -> int:
        return self._n_rows

    def _run(self, function: Callable[[Chunk], Result], start: int) -> Result:
        return run_on_chunk(function, self._only_chunk or self._chunk(start), self.column_names)

    def _chunk(self, start: int) -> Chunk:
        span = slice(start, min(start + self._starts.step, self._n_rows))
        weight = None
        if self._weight is not None:
            weight = np.require(self._weight[span], np.float64, ["C", "A"])
        extras = {kind.name: kind.cut(values, span) for kind, values in self._columns.items()}
        return Chunk(self._read(span), extras.pop("y", None), weight, start, extras)


class ChunkSource(Source):
    """One chunk that is ready for the core, such as a sample. Nothing is checked or copied."""

    is_resident = True

    def __init__(self, chunk: Chunk, column_names: tuple[str, ...] | None = None) -> None:
        self.chunk, self.column_names = chunk, column_names
        self.n_columns, self.dtype = chunk.rows.shape[1], chunk.rows.dtype
        beside = {"y": chunk.target, "sample_weight": chunk.weight, **chunk.extras}
        self.beside = frozenset(name for name, column in beside.items() if column is not None)

    def reduce(
        self, function: Callable[[Chunk], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return run_on_chunk(function, self.chunk, self.column_names)

    def fold(self, function: Callable[[Result, Chunk], Result], state: Result) -> Result:
        return run_on_chunk(partial(function, state), self.chunk, self.column_names)

    def map_chunks(self, function: Callable[[Chunk], Array]) -> Array:
        return run_on_chunk(function, self.chunk, self.column_names)

    def count_samples(self) -> float:
        return _count_samples(len(self.chunk.rows), self.chunk.weight)


def _count_samples(n_rows: int, weight: Array | None) -> float:
    if weight is None:
        return n_rows
    return max(int(np.count_nonzero(weight)), float(weight.sum(dtype=np.float64)))
