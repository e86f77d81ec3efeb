"""Parts: the pieces in which a large source arrives, each checked like a small array."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from gramian._sources.array import ArraySource
from gramian._sources.base import Chunk
from gramian._sources.columns import Extra, as_design

_SAME = "Give every part the same columns, in the same order."


class Part(NamedTuple):
    """Some rows as the user holds them, and their y, weights and extras by argument name."""

    X: Any
    beside: dict[str, Any]
    # Such as "chunk 3", for errors.
    name: str

    def count_rows(self) -> int:
        shape = getattr(self.X, "shape", None)
        if shape:
            return int(shape[0])
        if not isinstance(self.X, list):
            raise TypeError(
                f"A chunk must be X, (X, y) or (X, y, weight), with X a 2D array or a data frame, "
                f"but {self.name} has a {type(self.X).__name__} for X."
            )
        return len(self.X)


class Schema(NamedTuple):
    """What every part of a source must have in common."""

    n_columns: int
    column_names: tuple[str, ...] | None
    dtype: np.dtype[Any]
    beside: frozenset[str]
    kinds: tuple[Extra, ...]
    is_sparse: bool = False
    # Whether sparse parts give sparse chunks.
    keeps_sparse: bool = False

    @classmethod
    def of(cls, part: Part, kinds: tuple[Extra, ...]) -> "Schema":
        with _naming(part, 0):
            matrix = as_design(part.X, part.beside, kinds)
        names, is_sparse = matrix.column_names, matrix.sparse_rows is not None
        return cls(matrix.shape[1], names, matrix.dtype, frozenset(part.beside), kinds, is_sparse)

    def chunks(self, part: Part, first_row: int) -> Iterator[Chunk]:
        """Check a part, and cut it up for the core. An empty part gives nothing."""
        if not part.count_rows():
            return
        with _naming(part, first_row):
            source = ArraySource(part.X, part.beside, self.kinds, is_part=True)
            self._check(source, part)
            for chunk in (source.keep_sparse() if self.keeps_sparse else source).chunks():
                rows = chunk.rows.astype(self.dtype, copy=False)
                yield chunk._replace(rows=rows, first_row=first_row + chunk.first_row)

    def _check(self, source: ArraySource, part: Part) -> None:
        ours, theirs = self.column_names, source.column_names
        if source.n_columns != self.n_columns:
            raise ValueError(
                f"X has {source.n_columns} columns, but began with {self.n_columns}. {_SAME}"
            )
        if ours != theirs:
            pairs = zip(ours or [None], theirs or [None], strict=False)
            j, (was, now) = next((j, pair) for j, pair in enumerate(pairs) if pair[0] != pair[1])
            raise ValueError(f"column {j} is named {now!r}, but began as {was!r}. {_SAME}")
        if self.dtype == np.float32 and not source.fits_single:
            raise ValueError("X is not float32, but began so. Cast every part to one dtype.")
        if differing := self.beside.symmetric_difference(part.beside):
            raise ValueError(f"{min(differing)} comes with some parts only. Give it with all.")


@contextmanager
def _naming(part: Part, first_row: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        counting = f", whose row 0 is row {first_row} of the source" if first_row else ""
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"In {part.name}{counting}: {error}") from error
