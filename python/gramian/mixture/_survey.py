"""A first look at a source: its columns' moments and a weighted sample of its rows."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from gramian import _gramian
from gramian._sources import Chunk, Source
from gramian._statistics import source_moments
from gramian._types import Floats, Statistics

SAMPLE_ROWS = 4096
_SAMPLE_CELLS = 2**19
_ROWS_PER_COMPONENT = 8


class Sample(NamedTuple):
    """Rows in float64, each weighted by how much of the source it stands for."""

    rows: Floats
    weight: Floats
    is_whole: bool


class _Draw(NamedTuple):
    keys: Floats
    rows: Floats
    weight: Floats
    mass: Floats
    total_mass: float


class Survey:
    """Each fact costs a pass, so it is found when first wanted and then kept."""

    def __init__(self, source: Source, n_components: int) -> None:
        self.source = source
        affordable = min(SAMPLE_ROWS, _SAMPLE_CELLS // source.n_columns)
        self._size = max(affordable, _ROWS_PER_COMPONENT * n_components)

    @cached_property
    def _moments(self) -> Statistics:
        return source_moments("diag", self.source)

    @property
    def mean(self) -> Floats:
        return np.asarray(self._moments.mean[0])

    @property
    def variances(self) -> Floats:
        return np.asarray(self._moments.scatter[0] / self._moments.weight[0])

    @cached_property
    def sample(self) -> Sample:
        # A fixed seed keeps the variance floor, and so the model, apart from random_state.
        return self._draw(self._size, 0)

    def enriched_sample(self, centres: Floats, scales: Floats, seed: int) -> Sample:
        """Add rows far from ``centres``, so that a small distant cluster is not missed."""
        plain, far = self.sample, self._draw(self._size // 4, seed, centres, scales)
        # A near row is seldom drawn, and would stand for too many when it is.
        weight = np.minimum(far.weight, plain.weight.max())
        rows = np.concatenate([plain.rows, far.rows])
        return Sample(rows, np.concatenate([plain.weight, weight]), is_whole=False)

    def _draw(
        self, count: int, seed: int, centres: Floats | None = None, scales: Floats | None = None
    ) -> Sample:
        draw = self.source.reduce(
            partial(_draw_chunk, count, seed, centres, scales), partial(_merge_draws, count)
        )
        if len(draw.keys) < count:
            return Sample(draw.rows, draw.weight, is_whole=True)
        chance = np.minimum(draw.mass / draw.total_mass * count, 1)
        return Sample(draw.rows, draw.weight / chance, is_whole=False)


def _draw_chunk(
    count: int, seed: int, centres: Floats | None, scales: Floats | None, chunk: Chunk
) -> _Draw:
    keys, picked, mass, total_mass = _gramian.draw_rows(
        chunk.rows, chunk.weight, count, seed, chunk.first_row, centres, scales
    )
    weight = np.ones(len(picked)) if chunk.weight is None else chunk.weight[picked]
    return _Draw(
        keys, np.ascontiguousarray(chunk.rows[picked], np.float64), weight, mass, total_mass
    )


def _merge_draws(count: int, first: _Draw, second: _Draw) -> _Draw:
    keys, rows, weight, mass = map(np.concatenate, zip(first[:4], second[:4], strict=True))
    kept = np.argsort(keys, kind="stable")[:count]
    return _Draw(
        keys[kept], rows[kept], weight[kept], mass[kept], first.total_mass + second.total_mass
    )
