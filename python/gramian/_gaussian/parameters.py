"""The parameters of a Gaussian mixture, and coordinates for them."""

from typing import NamedTuple

import numpy as np

from gramian import _gramian
from gramian._base.memory import row_blocks
from gramian._base.storage.records import stored
from gramian._base.storage.rules import TEXT, exact, same
from gramian._base.types import MATRICES, Array, Floats, Gaussians, Output
from gramian._gaussian.conditioning import impute_rows
from gramian._gaussian.covariances import COVARIANCE_MODELS, CovarianceModel, in_own_form
from gramian._sources import Chunk
from gramian._stats.groups import log_shares, variances_of


@stored(
    "gaussian_parameters",
    covariance_type=same("covariance_type", TEXT),
    weights=exact("k"),
    means=exact("k d"),
    covariances=in_own_form(MATRICES),
    factors=in_own_form(MATRICES),
)
class GaussianParameters(NamedTuple):
    """A mixture in float64, with covariances and factors in the core's shapes."""

    covariance_type: str
    weights: Floats
    means: Floats
    covariances: Floats
    factors: Floats

    @property
    def model(self) -> CovarianceModel:
        return COVARIANCE_MODELS[self.covariance_type]

    @property
    def gaussians(self) -> Gaussians:
        return Gaussians(self.model.form, log_shares(self.weights), self.means, self.factors)

    def predict(self, output: Output, chunk: Chunk) -> Array:
        return _gramian.gaussian_predict(chunk.rows, self.gaussians, output, missing=True)

    def score(self, chunk: Chunk) -> tuple[float, float]:
        return _gramian.gaussian_score(chunk.rows, chunk.weight, self.gaussians, missing=True)

    def impute(self, return_std: bool, rows: Array) -> Array:
        return impute_rows(self.gaussians, return_std, rows)

    def draw(self, counts: Array, rng: np.random.Generator) -> Floats:
        """Draw so many rows from each component in turn."""
        (k, d), form = self.means.shape, self.model.form
        factors = np.broadcast_to(self.factors, (k, *self.factors.shape[1:]))
        rows, ends = np.empty((counts.sum(), d)), counts.cumsum()
        for mean, factor, count, end in zip(self.means, factors, counts, ends, strict=True):
            for block in row_blocks(end - count, end, d):
                noise = rng.standard_normal(out=rows[block])
                rows[block] = _gramian.gaussian_colour(form, mean, factor, noise)
        return rows


class GaussianChart:
    """The roots of the weights, the means, and the covariance model's own coordinates."""

    def coordinates(self, parameters: GaussianParameters) -> Floats:
        _, weights, means, _, factors = parameters
        parts = [np.sqrt(weights), means, *parameters.model.coordinates(factors)]
        return np.concatenate(parts, axis=None)

    def scales(self, parameters: GaussianParameters) -> Floats:
        _, weights, _, covariances, factors = parameters
        of_means = np.sqrt(weights)[:, None] / np.sqrt(variances_of(covariances))
        of_factors = parameters.model.scales(weights, covariances, factors)
        return np.concatenate([np.full(len(weights), 2.0), of_means, *of_factors], axis=None)

    def at(self, coordinates: Floats, like: GaussianParameters) -> GaussianParameters:
        k, d = like.means.shape
        squares, means = coordinates[:k] ** 2, coordinates[k : k + k * d].reshape(k, d)
        factors = like.model.factors_at(coordinates[k + k * d :], like.factors)
        return like._replace(weights=squares / squares.sum(), means=means, factors=factors)
