"""What robust errors need of absorbed groups: their singletons, leverage and number.

The counts are those of fixest and pyfixest. A singleton is a row that the effects fit exactly,
because it is alone in a level, or is so once other singletons are gone. It says nothing of the
slopes, and counting it would make clustered errors too small (Correia, 2015).
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gramian import _gramian
from gramian._base.types import Array, Floats
from gramian._sources import Chunk, Source
from gramian._sources.sparse import as_core, canonical
from gramian.linear_model._absorb import Absorption, EffectEquations, tabulate
from gramian.linear_model._inference import Inference
from gramian.linear_model._weighting import UNWEIGHTED, WHOLE


class AbsorbedGroups(NamedTuple):
    """The equations of the effects, those on the columns, and which levels outlast singletons."""

    equations: EffectEquations
    tables: list[Floats]
    is_kept: list[Array]
    singletons: int

    @classmethod
    def of(cls, absorption: Absorption, inference: Inference) -> "AbsorbedGroups":
        equations, d = absorption.equations, absorption.source.n_columns
        counts, cross = equations.weights, equations.cross
        are_counts = inference.weighting == UNWEIGHTED or (
            inference.weighting == WHOLE and inference.is_frequency
        )
        if not are_counts:
            counted = absorption.source.derive(partial(_as_counts, inference.is_frequency))
            counts, cross = tabulate(counted, list(map(len, counts)))
        left = _peel(counts, cross)
        tables = [factor.effects[:, :d].copy() for factor in absorption.factors]
        singletons = round(float((counts[0] - left[0]).sum()))
        return cls(equations, tables, [count > 0 for count in left], singletons)

    def without_singletons(self, source: Source) -> Source:
        return source.derive(partial(_drop, self.is_kept)) if self.singletons else source

    def count_parameters(self, nested: Sequence[bool]) -> int:
        if not any(nested):
            return self.equations.rank - self.singletons
        pairs = zip(self.is_kept, nested, strict=True)
        return 1 + sum(int(kept.sum()) - 1 for kept, is_nested in pairs if not is_nested)

    def leverage(self) -> Callable[[Chunk], Floats]:
        weights = self.equations.weights
        # The pass has a constant of its own, which the effects span.
        constant = 1 / weights[0].sum()
        if len(weights) == 1:
            return partial(_by_level, 1 / weights[0] - constant)
        small, cross = self.equations.small, self.equations.cross
        cells = canonical(cross if small else cross.T)
        leverages = _gramian.cell_leverages(as_core(cells), self.equations.inverse_complement())
        large = np.arange(cells.shape[0]).repeat(np.diff(cells.indptr))
        keys = large * cells.shape[1] + cells.indices
        return partial(_by_cell, small, cells.shape[1], keys, leverages - constant)


def _as_counts(is_frequency: bool, chunk: Chunk) -> Chunk:
    """Count a row as 2 if it stands for several."""
    assert chunk.weight is not None
    return chunk._replace(weight=(chunk.weight > 0) + 1.0 * is_frequency * (chunk.weight > 1))


def _peel(counts: list[Floats], cross: Any) -> list[Floats]:
    """Return the levels' counts without the singletons, in time that follows their number."""
    if cross is None:
        return [np.where(counts[0] == 1, 0, counts[0])]
    counts = [count.copy() for count in counts]
    lone = [np.flatnonzero(count == 1) for count in counts]
    if not any(map(len, lone)):
        return counts
    # The sum of its rows' levels in the other factor names that of a level's last row.
    partners = [cross @ np.arange(len(counts[1])), cross.T @ np.arange(len(counts[0]))]
    own, other = 0, 1
    while len(lone[0]) or len(lone[1]):
        levels = lone[own][counts[own][lone[own]] == 1]
        theirs = partners[own][levels].astype(np.int64)
        counts[own][levels] = 0
        np.subtract.at(counts[other], theirs, 1)
        np.subtract.at(partners[other], theirs, levels)
        lone[own], lone[other] = levels[:0], np.union1d(lone[other], theirs)
        own, other = other, own
    return counts


def _drop(is_kept: list[Array], chunk: Chunk) -> Chunk:
    pairs = zip(is_kept, chunk.extras["groups"], strict=True)
    stays = np.all([kept[codes] for kept, codes in pairs], axis=0)
    return chunk._replace(weight=stays * (1.0 if chunk.weight is None else chunk.weight))


def _by_level(leverages: Floats, chunk: Chunk) -> Floats:
    return np.asarray(leverages.take(chunk.extras["groups"][0]))


def _by_cell(small: int, width: int, keys: Array, leverages: Floats, chunk: Chunk) -> Floats:
    codes = chunk.extras["groups"]
    places = keys.searchsorted(codes[1 - small].astype(np.int64) * width + codes[small])
    return np.asarray(leverages.take(places, mode="clip"))  # A row of no weight may be in no cell.
