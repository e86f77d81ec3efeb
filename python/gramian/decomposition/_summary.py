"""An exact summary of rows: their moments, or the rows themselves while those are smaller."""

from typing import NamedTuple, TypeAlias

import numpy as np

from gramian._doubled import Doubled, chunk_doubled, merge_doubled
from gramian._sources import Chunk, Source
from gramian._statistics import check_cells_fit, chunk_moments, merge_statistics, source_moments
from gramian._types import Array, Floats, Statistics

# Up to this many columns the moments are small and quick, however few the rows.
NARROW = 64
REMEDY = "Ask fit for a small whole number of components, or use fewer columns."


class Rows(NamedTuple):
    """Fewer rows than columns, each of positive weight, and the moments of each column."""

    rows: Array
    weight: Floats
    columns: Statistics


Summary: TypeAlias = Doubled | Rows


def gather_summary(source: Source) -> Summary:
    if source.n_columns > NARROW and source.repeatable:
        _check_size(source.count_rows(), source.n_columns)
    return source.reduce(_summarise_chunk, merge_summaries)


def gather_plain(source: Source) -> Doubled:
    """Gather moments whose scatter has no low part, which is quick even for collinear columns."""
    _check_size(source.n_columns, source.n_columns)
    weight, mean, mean_error, scatter = source_moments("full", source)
    return Doubled(
        np.append(weight, 0.0),
        np.concatenate([mean, mean_error]),
        np.concatenate([scatter, np.zeros_like(scatter)]),
    )


def merge_summaries(first: Summary, second: Summary) -> Summary:
    if isinstance(first, Rows) and isinstance(second, Rows):
        n, d = len(first.rows) + len(second.rows), first.rows.shape[1]
        _check_size(n, d)
        if n < d:
            return Rows(
                np.concatenate([first.rows, second.rows]),
                np.concatenate([first.weight, second.weight]),
                merge_statistics("diag", first.columns, second.columns),
            )
    return merge_doubled(_as_moments(first), _as_moments(second))


def _check_size(n: int, d: int) -> None:
    check_cells_fit(min(n, d) * d, f"The exact components of {n} rows of {d} columns", REMEDY)


def _summarise_chunk(chunk: Chunk) -> Summary:
    n, d = chunk.rows.shape
    if d <= max(n, NARROW):
        return chunk_doubled(chunk)
    weight = np.ones(n) if chunk.weight is None else chunk.weight
    kept = np.flatnonzero(weight)
    return Rows(chunk.rows[kept], weight[kept], chunk_moments("diag", chunk))


def _as_moments(summary: Summary) -> Doubled:
    if isinstance(summary, Doubled):
        return summary
    return chunk_doubled(Chunk(summary.rows, None, summary.weight, 0))
