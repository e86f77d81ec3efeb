"""The leading axes of a wide sample, along which k-means can see clusters through the noise."""

import numpy as np

from gramian import _gramian
from gramian._base.types import Floats
from gramian._sources import Chunk, ChunkSource
from gramian._stats.groups import chunk_moments
from gramian._stats.sparse import scatter_product
from gramian.linalg import eigh, qr

_POWER_STEPS, _SPARE = 8, 16
# A column counts as varying at least as much as so many stray cells would make it.
_STRAY_CELLS = 10


def leading_axes(points: Chunk, count: int) -> Floats:
    """Return about the principal axes (count, d) of standardised dense or sparse points.

    They apply to the points as they are. Rare columns are scaled up less than the others, since
    they are mostly noise.
    """
    weight, centre, _, squares = (part[0] for part in chunk_moments("diag", points))
    variances, source = squares / weight, ChunkSource(points)
    least = max(variances.mean(), variances.max() * _STRAY_CELLS / len(points.rows)) or 1.0
    scales = 1 / np.sqrt(variances + least)
    axes = np.random.default_rng(0).standard_normal((min(count + _SPARE, len(scales)), len(scales)))
    for _ in range(_POWER_STEPS):
        basis = np.ascontiguousarray(qr(axes.T)[0].T)
        axes = scatter_product(source, centre, basis * scales) * scales
    # Rayleigh and Ritz: the best directions within that span.
    small = _gramian.matmul(axes, basis.T)
    best = eigh((small + small.T) / 2)[1][:, -count:]
    return np.asarray(_gramian.matmul(best.T, basis) * scales)
