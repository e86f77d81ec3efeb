"""The source for chunks that are small once read, but costly to read again."""

import operator
from collections.abc import Callable
from copy import copy, deepcopy
from functools import partial, reduce

import numpy as np

from gramian._base.memory import memory_limit
from gramian._base.types import Array
from gramian._sources.base import Chunk, Result, Source, run_on_chunk
from gramian._sources.dask import DaskSource

_SHARE_OF_MEMORY = 1 / 8


def held(source: Source, cell_bytes: int) -> Source:
    """Read the rows into memory for a fit, unless they are a cluster's or would take too much."""
    if isinstance(source, DaskSource) or not source.repeatable:
        return source
    # A row may also have a weight and a label.
    size = source.count_rows() * (cell_bytes * source.n_columns + 16)
    return _HeldSource(source) if size <= _SHARE_OF_MEMORY * memory_limit() else source


class _HeldSource(Source):
    is_resident = True

    def __init__(self, source: Source) -> None:
        self.n_columns, self.column_names = source.n_columns, source.column_names
        self.dtype, self.beside = source.dtype, source.beside
        self._chunks = source.reduce(_listed_copy, operator.iadd)
        self._samples, self._rows = source.count_samples(), source.count_rows()

    def reduce(
        self, function: Callable[[Chunk], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return reduce(merge, map(partial(self._run, function), self._chunks))

    def fold(self, function: Callable[[Result, Chunk], Result], state: Result) -> Result:
        for chunk in self._chunks:
            state = self._run(partial(function, state), chunk)
        return state

    def derive(self, function: Callable[[Chunk], Chunk]) -> Source:
        derived = copy(self)
        derived._chunks = [self._run(function, chunk) for chunk in self._chunks]
        return derived

    def map_chunks(self, function: Callable[[Chunk], Array]) -> Array:
        return np.concatenate([self._run(function, chunk) for chunk in self._chunks])

    def count_samples(self) -> float:
        return self._samples

    def count_rows(self) -> int:
        return self._rows

    def _run(self, function: Callable[[Chunk], Result], chunk: Chunk) -> Result:
        return run_on_chunk(function, chunk, self.column_names)


def _listed_copy(chunk: Chunk) -> list[Chunk]:
    return [chunk.map(deepcopy)]  # A reader may use its memory again.
