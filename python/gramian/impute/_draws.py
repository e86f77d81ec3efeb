"""Draws of a row's missing cells from a Gaussian mixture, given its other cells."""

import numpy as np
from scipy.special import ndtri

from gramian import _gramian
from gramian._base.memory import row_blocks
from gramian._base.types import Array, Floats, Gaussians
from gramian._gaussian.parameters import GaussianParameters
from gramian._sources import Chunk
from gramian._sources.passes import scramble

# SplitMix64's increment.
_GAMMA = np.uint64(0x9E3779B97F4A7C15)


def draw_missing(mixture: GaussianParameters, seed: int, chunk: Chunk) -> Floats:
    """Return the rows with draws for NaN.

    A row's component is drawn from its posterior. With z a whole draw from that Gaussian, the holes
    get ``z + E[x - z | the observed cells of x - z]``, which has the conditional distribution
    (Matheron's rule) and needs no factor of a conditional covariance.
    """
    rows = np.array(chunk.rows, np.float64)
    (k, d), (form, _, means, factors) = mixture.means.shape, mixture.gaussians
    shares = mixture.predict("probability", Chunk(rows))
    for block in row_blocks(0, len(rows), d):
        holed = block.start + np.flatnonzero(np.isnan(rows[block]).any(axis=1))
        uniform = _uniform(seed, chunk.first_row + holed, d + 1)
        bounds = shares[holed].cumsum(axis=1)
        picks = (uniform[:, :1] * bounds[:, -1:] > bounds).sum(axis=1)
        for j in np.flatnonzero(np.bincount(picks, minlength=k)):
            members, factor = holed[picks == j], factors[j % len(factors)]
            noise = ndtri(uniform[picks == j, 1:])
            z, cells = _gramian.gaussian_colour(form, means[j], factor, noise), rows[members]
            centred = Gaussians(form, np.zeros(1), np.zeros((1, d)), factor[None])
            drawn = z + _gramian.gaussian_impute(cells - z, centred)[0]
            rows[members] = np.where(np.isnan(cells), drawn, cells)
    return rows


def _uniform(seed: int, positions: Array, width: int) -> Floats:
    """Return numbers inside (0, 1) that depend on a row's position, not on how rows are cut."""
    keys = scramble(positions.astype(np.uint64) * _GAMMA + np.uint64(seed))
    words = scramble(keys[:, None] + np.arange(1, width + 1, dtype=np.uint64) * _GAMMA)
    return np.asarray(((words >> 12) + 0.5) * 2.0**-52)
