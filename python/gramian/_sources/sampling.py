"""Weighted samples of a source's rows, which are the same however the rows are cut."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from gramian import _gramian
from gramian._base.types import Array, Floats
from gramian._sources.base import Chunk, Source
from gramian._sources.libraries import is_sparse
from gramian._sources.sparse import stack


class Stratum(NamedTuple):
    """A way to draw rows: by weight, times any squared distance from the nearest of ``centres``."""

    seed: int
    centres: Floats | None = None
    scales: Floats | None = None
    labelled_only: bool = False


class Draw(NamedTuple):
    """Rows drawn without replacement (Efraimidis and Spirakis, 2006), in float64.

    They are in order of their keys, Exp(1) / mass. The chunk holds one row more than ``size``,
    if the source has it, whose key says how likely the others were to be drawn.
    """

    stratum: Stratum
    size: int
    keys: Floats
    chunk: Chunk

    @property
    def has_every_row(self) -> bool:
        return len(self.keys) <= self.size


def draw(source: Source, stratum: Stratum, size: int) -> Draw:
    """Draw up to ``size`` rows, and their extras, which must be arrays, in one pass."""
    merge: Callable[[Draw, Draw], Draw] = _merge_draws
    return source.reduce(partial(_draw_chunk, stratum, size), merge)


def as_sample(draws: Sequence[Draw]) -> Chunk:
    """Join draws into rows whose weights stand for the source without bias (Horvitz-Thompson).

    A row's weight is divided by the number of times that it was expected to be drawn, in all the
    strata together.
    """
    sample = join_rows([take_rows(each.chunk, slice(each.size)) for each in draws])
    if len(draws) == 1 and draws[0].has_every_row:
        return sample
    expected = np.zeros(len(sample.rows))
    for each in draws:
        _, picked, mass = _draw_rows(each.stratum, len(expected), sample)
        expected[picked] += 1 if each.has_every_row else -np.expm1(-mass * each.keys[-1])
    return sample._replace(weight=np.divide(sample.weight, expected))  # type: ignore[arg-type]


def take_rows(chunk: Chunk, rows: slice | Array) -> Chunk:
    """Return some rows, with weights even if the chunk has none, and without a target."""
    extras = {name: column[rows] for name, column in chunk.extras.items()}
    cells = chunk.rows[rows]
    weight = np.ones(len(cells)) if chunk.weight is None else chunk.weight[rows]
    return Chunk(cells, None, weight, 0, extras)


def join_rows(chunks: Sequence[Chunk]) -> Chunk:
    """Join what ``take_rows`` gave."""
    if len(chunks) == 1:
        return chunks[0]
    extras = {name: np.concatenate([c.extras[name] for c in chunks]) for name in chunks[0].extras}
    rows, _, weights, *_ = zip(*chunks, strict=True)
    return Chunk(stack(rows), None, np.concatenate(weights), 0, extras)


def _draw_rows(stratum: Stratum, size: int, chunk: Chunk) -> tuple[Floats, Array, Floats]:
    weight = chunk.weight
    if stratum.labelled_only:
        weight = np.where(chunk.extras["labels"] >= 0, 1.0 if weight is None else weight, 0.0)
    # Sparse rows are drawn by their weights alone.
    rows = np.zeros((len(chunk.rows), 1)) if is_sparse(chunk.rows) else chunk.rows
    return _gramian.draw_rows(
        rows, weight, size, stratum.seed, chunk.first_row, stratum.centres, stratum.scales
    )[:3]


def _draw_chunk(stratum: Stratum, size: int, chunk: Chunk) -> Draw:
    keys, picked, _ = _draw_rows(stratum, size + 1, chunk)
    taken = take_rows(chunk, picked)
    rows = taken.rows.astype("f8", copy=False)
    rows = rows if is_sparse(rows) else np.ascontiguousarray(rows)
    return Draw(stratum, size, keys, taken._replace(rows=rows))


def _merge_draws(first: Draw, second: Draw) -> Draw:
    keys = np.concatenate([first.keys, second.keys])
    kept = np.argsort(keys, kind="stable")[: first.size + 1]
    chunk = take_rows(join_rows([first.chunk, second.chunk]), kept)
    return first._replace(keys=keys[kept], chunk=chunk)
