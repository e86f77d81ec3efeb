"""Many starts, of which the less likely half drops out at each round (successive halving).

Mixtures of counts and categories have many local maxima, but no spikes, so the likeliest is best.
"""

from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from gramian import _gramian
from gramian._base.types import Codes
from gramian._em.family import Parameters, Steps
from gramian._em.kmeans import Points, draw_seed
from gramian._em.loop import State, Stop, iterate
from gramian._em.starts import Starter
from gramian._sources import Chunk, ChunkSource
from gramian._sources.libraries import is_sparse
from gramian._sources.sampling import take_rows

# These were set on carcinoma, gss82 and simulated classes, by how often the best fit was found.
_MOST_STARTS, _LEAST_STARTS = 32, 4
_FIRST_CYCLES = 3
# The starts share so many products for each of their passes.
_BUDGET = 4e7
# Of the summed log-likelihood: a start has arrived once it has less than this to gain.
_ARRIVED = 1e-3


def race(
    starter: Starter[Parameters],
    sample: Chunk,
    observations: float,
    favourite: Parameters,
    n_parameters: int,
    rng: np.random.Generator,
) -> State[Parameters]:
    """Return the best of a given start and some random ones, after EM on the sample."""
    sample, margin = _distinct_rows(sample), _ARRIVED / observations
    steps, stop = Steps(ChunkSource(sample), starter.family), Stop(coarse=margin, polish_cycles=0)
    filled = sample.rows.size / np.prod(sample.rows.shape)  # Under one, if they are sparse.
    cost = n_parameters * (len(sample.rows) * filled + 100)
    count = int(np.clip(_BUDGET / max(cost, 1), _LEAST_STARTS, _MOST_STARTS))
    divisions = _divisions(starter, sample, count - 1, rng)
    field = [State(favourite), *(State(starter.from_codes(sample, codes)) for codes in divisions)]
    cycles = _FIRST_CYCLES
    while len(field) > 1:
        for state in field:
            iterate(steps, state, "auto", cycles, stop)
        field.sort(key=attrgetter("lower_bound"), reverse=True)
        field, cycles = field[: len(field) // 2], 2 * cycles
    return field[0]


def _divisions(
    starter: Starter[Parameters], sample: Chunk, number: int, rng: np.random.Generator
) -> Iterator[Codes]:
    """Divide the rows, first by k-means, and then in turn at random and by the nearest of a few."""
    count = starter.count
    points = Points.of(starter.family.reduced_features(sample, count), sample, raw=True)
    for turn in range(number):
        if turn % 2:
            yield points.keep_labels(rng.permutation(len(sample.rows)) % count)
        else:
            centres = points.centres_at(points.spread_picks(count, rng))
            yield points.nearest(centres if turn else points.lloyd(centres, draw_seed(rng)))[0]


def _distinct_rows(sample: Chunk) -> Chunk:
    """Merge equal rows, of which a few columns of small counts or few levels have many."""
    if is_sparse(sample.rows):
        return sample
    cells = np.ascontiguousarray(np.column_stack([sample.rows, *sample.extras.values()]))
    firsts, codes = _gramian.factorize(cells.view(np.uint8))
    weight = np.bincount(codes, sample.weight).astype(np.float64)
    return take_rows(sample, firsts)._replace(weight=weight)
