"""Sparse rows: checked once, cut without copies, and made dense only a block at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from gramian._base.memory import spans
from gramian._base.types import Array
from gramian._gramian import CellError
from gramian._sources.base import Chunk, Result
from gramian._sources.libraries import is_sparse

_DENSE_CELLS = 2**21
_LEAST_DENSE_ROWS = 256


@cache
def _rows_class() -> Any:
    """Return the class of CSR rows that can stand in a chunk. SciPy is slow to import."""
    from scipy.sparse import csr_array

    class SparseRows(csr_array):
        def __len__(self) -> int:
            return int(self.shape[0])

        def __reduce__(self) -> tuple[Any, ...]:
            return _assemble, as_core(self)

    return SparseRows


def canonical(X: Any) -> Any:
    """Return float CSR rows with rising indices, which share what they can with ``X``."""
    if X.format in ("csr", "csc"):
        _check_indices(X)  # SciPy's own conversions trust them.
    elif X.format == "coo":
        for index, size in zip((X.row, X.col), X.shape, strict=True):
            _check_range(index, size)
    X = X.tocsr()
    data = X.data if X.dtype in (np.float32, np.float64) else X.data.astype(np.float64)
    rows = _assemble(X.indptr, X.indices, data, X.shape[1])
    if not rows.has_canonical_format:  # Asked afresh, since X's own flag may be stale.
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def as_core(rows: Any) -> tuple[Array, Array, Array, int]:
    return rows.indptr, rows.indices, rows.data, rows.shape[1]


def cut(rows: Any, span: slice) -> Any:
    """Return consecutive rows, whose entries are views."""
    starts = rows.indptr[span.start : span.stop + 1]
    if len(starts) == len(rows.indptr):
        return rows
    stored = slice(starts[0], starts[-1])
    return _assemble(starts - starts[0], rows.indices[stored], rows.data[stored], rows.shape[1])


def dense(rows: Any) -> Any:
    return rows.toarray() if is_sparse(rows) else rows


def stack(parts: Sequence[Any]) -> Any:
    """Join rows end to end. They are sparse if any of them were."""
    if not any(map(is_sparse, parts)):
        return np.concatenate(parts)
    from scipy.sparse import csr_array, vstack

    return canonical(vstack(list(map(csr_array, parts)), "csr"))


def reduce_densely(
    function: Callable[[Chunk], Result], merge: Callable[[Result, Result], Result], chunk: Chunk
) -> Result:
    """Apply a function of dense rows to a sparse chunk, a small block at a time."""

    def results() -> Iterator[Result]:
        n, d = chunk.rows.shape
        for span in spans(0, n, max(_DENSE_CELLS // d, _LEAST_DENSE_ROWS)):
            target, weight = (None if column is None else column[span] for column in chunk[1:3])
            try:
                yield function(Chunk(cut(chunk.rows, span).toarray(), target, weight))
            except CellError as error:
                error.row += span.start
                raise

    return reduce(merge, results())


def _assemble(indptr: Array, indices: Array, data: Array, n_columns: int) -> Any:
    # SciPy's constructor would copy a view of a much larger array, and narrow wide indices.
    rows = _rows_class()((len(indptr) - 1, n_columns), dtype=data.dtype)
    wider = np.promote_types(indptr.dtype, indices.dtype)
    rows.indptr = np.require(indptr, wider, ["C", "A"])
    rows.indices = np.require(indices[: indptr[-1]], wider, ["C", "A"])
    rows.data = np.require(data[: indptr[-1]], None, ["C", "A"])
    return rows


def _check_indices(X: Any) -> None:
    lines, size = X.shape if X.format == "csr" else X.shape[::-1]
    starts, stored = X.indptr, min(len(X.indices), len(X.data))
    if len(starts) != lines + 1 or starts[0] or starts[-1] > stored or (np.diff(starts) < 0).any():
        raise ValueError(
            f"X is a damaged sparse matrix: its indptr must have {lines + 1} entries, which rise "
            f"from 0 to at most {stored}. Build it again."
        )
    _check_range(X.indices[: starts[-1]], size)


def _check_range(indices: Array, size: int) -> None:
    # Negative numbers are huge without their sign, so one search finds both faults.
    if len(indices) and indices.view(f"u{indices.itemsize}").max() >= size:
        bad = indices[(indices < 0) | (indices >= size)][0]
        raise ValueError(
            f"X is a damaged sparse matrix: it has the index {bad} on an axis of length {size}. "
            "Build it again, with the right shape."
        )
