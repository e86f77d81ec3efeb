"""The gradient summed by cluster, in a table that merges over chunks without sorting the labels.

Clustered two ways, the table has a row for each pair of clusters that occurs. Either way's own sums
follow from those.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from gramian import _gramian
from gramian._base.memory import check_cells_fit
from gramian._base.types import Array, Codes, Floats
from gramian._sources import Chunk
from gramian._sources.factorize import factorize
from gramian._sources.labels import encode_groups, join_levels

# The levels of a factor of groups and the cluster of each, or None once some level has two.
_Nesting: TypeAlias = tuple[Codes, Codes] | None


class ClusterSums(NamedTuple):
    """Each way's distinct labels, each cell's code in each way, and its sums (cells, width)."""

    labels: list[Array]
    codes: list[Codes]
    sums: Floats
    # By way, and then by factor.
    nestings: list[list[_Nesting]]

    def size(self) -> int:
        return len(self.sums) + sum(len(n[0]) for way in self.nestings for n in way if n)

    def nested_factors(self) -> list[bool]:
        """For each factor, whether every level lies within one cluster of some way."""
        return [any(ways) for ways in zip(*self.nestings, strict=True)]

    def terms(self) -> Iterator[tuple[int, Floats]]:
        """Yield the sign and the clusters' sums of each term of the covariance."""
        if len(self.labels) == 2:
            for labels, codes in zip(self.labels, self.codes, strict=True):
                yield 1, _gramian.group_sums(self.sums, None, codes, len(labels))[1]
        yield 1 if len(self.labels) == 1 else -1, self.sums


def chunk_clusters(chunk: Chunk, width: int, gather: Callable[[Codes, int], Floats]) -> ClusterSums:
    """Make a chunk's table. ``gather`` sums its rows, given their cells and how many there are."""
    used = slice(None) if chunk.weight is None or chunk.weight.all() else chunk.weight > 0
    labels, codes = [], []
    for way in range(len(chunk.extras["clusters"])):
        found, places = encode_groups(chunk, way, "clusters")
        distinct, numbers = _number(found)
        labels.append(distinct)
        codes.append(places[used] if len(distinct) == len(found) else numbers[places[used]])
    cells, places = _find_cells(labels, codes, width)
    of_rows = np.full(len(chunk.rows), -1, np.int32)
    of_rows[used] = places
    factors = [levels[used] for levels in chunk.extras.get("groups", ())]
    nestings = [[_nesting(levels, way) for levels in factors] for way in codes]
    return ClusterSums(labels, cells, gather(of_rows, len(cells[0])), nestings)


def merge_clusters(first: ClusterSums, second: ClusterSums) -> ClusterSums:
    if not (len(first.sums) and len(second.sums)):
        return first if len(first.sums) else second
    labels, codes, nestings = [], [], []
    for way, known in enumerate(first.labels):
        distinct, numbers = _number(join_levels(known, second.labels[way], "clusters"))
        # Labels are numbered as they appear, so the first table's keep their codes.
        recode = numbers[len(known) :]
        labels.append(distinct)
        codes.append(np.append(first.codes[way], recode[second.codes[way]]))
        pairs = zip(first.nestings[way], second.nestings[way], strict=True)
        nestings.append([_merge_nestings(ours, theirs, recode) for ours, theirs in pairs])
    cells, places = _find_cells(labels, codes, first.sums.shape[1])
    sums = np.zeros((len(cells[0]), first.sums.shape[1]))
    sums[places[len(first.sums) :]] = second.sums
    sums[: len(first.sums)] += first.sums
    return ClusterSums(labels, cells, sums, nestings)


def _number(labels: Array) -> tuple[Array, Codes]:
    if not len(labels):
        return labels, np.empty(0, np.int32)
    # Labels are told apart by their bytes, in which -0.0 is not 0.0.
    return factorize(labels.astype(np.float64) + 0.0 if labels.dtype.kind == "f" else labels)


def _find_cells(labels: list[Array], codes: list[Codes], width: int) -> tuple[list[Codes], Codes]:
    """Return each way's code for the distinct cells, and the cell of each entry of ``codes``."""
    if len(codes) == 1:
        cells, places = [np.arange(len(labels[0]), dtype=np.int32)], codes[0]
    else:
        pairs, places = _number(codes[0].astype(np.int64) * len(labels[1]) + codes[1])
        cells = [part.astype(np.int32) for part in np.divmod(pairs, len(labels[1]))]
    count, noun = len(cells[0]), "clusters" if len(codes) == 1 else "pairs of clusters"
    remedy = "Use fewer columns, or fewer clusters."
    check_cells_fit(count * width, f"The sums of {count:,} {noun}", remedy, copies=4)
    return cells, places


def _nesting(levels: Codes, clusters: Codes) -> _Nesting:
    distinct, places = _number(levels)
    homes = np.empty(len(distinct), np.int32)
    homes[places] = clusters
    return (distinct, homes) if np.array_equal(homes[places], clusters) else None


def _merge_nestings(first: _Nesting, second: _Nesting, recode: Codes) -> _Nesting:
    if first is None or second is None:
        return None
    return _nesting(np.append(first[0], second[0]), np.append(first[1], recode[second[1]]))
