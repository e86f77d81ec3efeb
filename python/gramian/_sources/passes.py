"""What a pass over a large source held, and whether the next one holds the same.

Rows may be cut anew in each pass, and may come in another order if they bring all their columns
with them. So each row is hashed together with its target, weight and extras, and the hashes are
summed twice: alone, which any order leaves the same, and mixed with the rows' numbers.
"""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from gramian import _gramian
from gramian._base.checks import NoWeightError
from gramian._base.types import Array, Floats
from gramian._sources.base import Chunk
from gramian._sources.columnar import rows_of
from gramian._sources.factorize import factorize
from gramian._sources.label_rows import LabelRows
from gramian._sources.libraries import is_sparse
from gramian._sources.matrices import REAL_KINDS

NO_ROWS = "X is empty: it has 0 sample(s), while a minimum of 1 is required."


class PassTotals(NamedTuple):
    """Counts and checksums of some chunks."""

    rows: int = 0
    # Those of positive weight.
    positive_rows: int = 0
    weight: float = 0.0
    hashed_rows: int = 0
    # Both count modulo 2**64.
    unordered_sum: int = 0
    ordered_sum: int = 0

    def plus(self, other: "PassTotals") -> "PassTotals":
        return PassTotals._make(a + b for a, b in zip(self, other, strict=True))

    def count_samples(self) -> float:
        return max(self.positive_rows, self.weight)


def tally(chunk: Chunk, *, is_checked: bool = True) -> tuple[PassTotals, Chunk]:
    """Return a chunk's totals, and the chunk with the labels that hashing had to factorize."""
    n, weight = len(chunk.rows), chunk.weight
    positive, total = (n, n) if weight is None else (np.count_nonzero(weight), weight.sum())
    counts = n, int(positive), float(total)
    if not is_checked:
        return PassTotals(*counts), chunk
    fields = list(_beside(chunk))
    coded = [(field, *factorize(field)) for field in fields if not _is_numeric(field)]
    chunk = chunk._replace(factorized=tuple(coded))
    tables = (as_hashable(chunk.rows), *(_as_table(chunk, field) for field in fields))
    return PassTotals(*counts, n, *_gramian.checksums(tables, chunk.first_row)), chunk


class PassLog:
    """Compares each pass with the one before. ``by_position`` forbids rows to move."""

    def __init__(self, *, by_position: bool) -> None:
        self.by_position = by_position
        self.last: PassTotals | None = None

    def record(self, totals: PassTotals) -> None:
        before = self.last or totals
        require_same_count(before.rows, totals.rows)
        before = before if before.hashed_rows else totals  # It took no checksums.
        if self.by_position and (totals.ordered_sum - before.ordered_sum) % 2**64:
            raise changed(
                "it has other values, or its rows, which are matched to others by position, came "
                "in another order"
            )
        if (totals.unordered_sum - before.unordered_sum) % 2**64:
            raise changed("it has as many rows, but other values")
        if not totals.rows:
            raise ValueError(NO_ROWS)
        if not totals.positive_rows:
            raise NoWeightError
        self.last = totals


def require_same_count(before: int, now: int) -> None:
    if now != before:
        raise changed(f"it had {before} rows, and now has {now}")


def changed(change: str) -> ValueError:
    return ValueError(
        f"X changed between passes: {change}. It must give the same rows each time: from a fresh "
        "iterator, with any random generator seeded afresh, and any query sorted by a unique key."
    )


def scramble(words: Array) -> Array:
    """Apply SplitMix64's finaliser, in which every bit of a word moves every other."""
    words = (words ^ (words >> 30)) * 0xBF58476D1CE4E5B9
    words = (words ^ (words >> 27)) * 0x94D049BB133111EB
    return np.asarray(words ^ (words >> 31))


def as_hashable(rows: Any) -> Any:
    """Return float rows whose bits stand for these, which may be sparse or labels."""
    if isinstance(rows, LabelRows):
        bits = ((_label_bits(np.fromiter(each, object)), codes) for each, codes in rows.columns)
        return rows_of(words.take(codes).view(np.float64) for words, codes in bits)
    return _hash_sparse(rows) if is_sparse(rows) else rows


def _hash_sparse(rows: Any) -> Floats:
    """Return 64 bits for each row, as a table of one column."""
    words = scramble(_bits(rows.data) + scramble(rows.indices.astype(np.uint64)))
    running = np.concatenate([np.zeros(1, np.uint64), words.cumsum()])
    return np.asarray(np.diff(running[rows.indptr]).view(np.float64)[:, None])


def _beside(chunk: Chunk) -> Iterator[Any]:
    for field in (chunk.target, chunk.weight, *chunk.extras.values()):
        if field is not None:
            yield from field if isinstance(field, tuple) else [field]


def _is_numeric(field: Any) -> bool:
    return isinstance(field, np.ndarray) and field.dtype.kind in REAL_KINDS


def _as_table(chunk: Chunk, field: Any) -> Floats:
    """Return 64 bits a cell, the same in every process, as the float rows that the core takes."""
    if _is_numeric(field):
        words = _bits(field)
    else:
        labels, codes = chunk.factorize(field)
        words = _label_bits(labels).take(codes)
    return words.view(np.float64).reshape(len(words), -1)


def _bits(numbers: Array) -> Array:
    wide = np.float64 if numbers.dtype.kind == "f" else np.int64
    return np.require(numbers, wide, ["C", "A"]).view(np.uint64)


def _label_bits(labels: Array) -> Array:
    if _is_numeric(labels):
        return _bits(labels)
    if labels.dtype.kind == "U":
        return _text_bits(labels)
    values = labels.tolist()
    bits = _text_bits(np.array(list(map(str, values)), str))
    if set(map(type, values)) != {str}:
        # Numbers are objects in a chunk that has a null, but must hash as in any other.
        for j, value in enumerate(values):
            if isinstance(value, Integral | np.bool_):
                bits[j] = int(value) % 2**64
            elif isinstance(value, float):
                bits[j] = np.float64(value).view(np.uint64)
    return bits


def _text_bits(text: Array) -> Array:
    """Hash the characters. The zeros that pad them to the chunk's longest label add nothing."""
    letters = text.view(np.uint32).reshape(len(text), -1)
    multipliers = scramble(np.arange(1, letters.shape[1] + 1, dtype=np.uint64))
    return np.asarray(np.einsum("ij,j->i", letters, multipliers))
