"""A mixture whose components are ellipses, and a sample of rows, to draw in any columns."""

import math
from typing import Any

import numpy as np

from gramian import _gramian
from gramian._base.caching import cached_property
from gramian._base.types import Array, Floats
from gramian._gaussian.conditioning import marginal
from gramian._sources import Chunk
from gramian._stats.groups import variances_of
from gramian.mixture._gaussian_components import GaussianComponents
from gramian.plot._canvas import matplotlib, palette
from gramian.plot._rows import PlotSample, column_titles, sample_rows

_MOST_BINS = 60
_FEW_POINTS = 1000
# A cell that is so many deviations beyond all the components would squeeze them into a corner.
_REACH = 12


class Scene:
    """The marks that the pictures of a mixture are made of."""

    def __init__(self, model: Any, X: Any) -> None:
        if not isinstance(model, GaussianComponents):
            raise TypeError(
                f"model must be a fitted mixture of Gaussians or t's, not {type(model).__name__}."
            )
        self._model, self.parameters = model, model._components()
        means = self.parameters.means
        k, self.n_columns = means.shape
        self.colours, self.names = palette(k), getattr(model, "feature_names_in_", None)
        self._rows, self._weight = np.empty((0, self.n_columns)), np.empty(0)
        if X is not None:
            shown = X if isinstance(X, PlotSample) else sample_rows(model, self.n_columns, X)
            self._rows, self._weight, self.names = shown.rows, shown.weight, shown.names
        self._deviations = np.sqrt(variances_of(self.parameters.covariances))
        self._is_far = self._rows < (means - _REACH * self._deviations).min(axis=0)
        self._is_far |= self._rows > (means + _REACH * self._deviations).max(axis=0)
        # Unless they are few, far cells show that the model does not fit.
        self._is_far &= 4 * self._is_far.sum(axis=0) < len(self._rows)
        # NaN where a cell is not to be drawn.
        self.cells = np.where(self._is_far, np.nan, self._rows)

    @cached_property
    def posterior(self) -> Array:
        """The sampled rows' probabilities of the components, given all their columns."""
        return self._model._parameters().predict("probability", Chunk(self._rows))  # type: ignore[no-any-return]

    def title(self, column: int, gap: str = " ") -> str:
        (name,), far = column_titles([column], self.names), self._is_far[:, column].sum()
        return f"{name}{gap}({far} off the scale)" if far else name

    def points(self, ax: Any, picked: Array, zoom: float = 1.0, sizes: Any = None) -> None:
        """Draw the rows in the colours of their likeliest components."""
        if n := len(self.cells):
            sizes = zoom * (16 if n <= _FEW_POINTS else 5) if sizes is None else sizes
            tints = self.colours[self.posterior.argmax(axis=1)]
            ax.scatter(*self.cells[:, picked].T, c=tints, s=sizes, alpha=0.7, linewidths=0)

    def ellipses(self, ax: Any, picked: Array, zoom: float = 1.0) -> list[Any]:
        """Draw each component at one and two deviations, and return a handle for each."""
        means, spread = marginal(self.parameters.means, self.parameters.covariances, picked)
        blocks = self.parameters.model.blocks(spread, len(means))
        handles = [
            _ellipses(ax, *each, zoom) for each in zip(means, blocks, self.colours, strict=True)
        ]
        ax.autoscale_view()
        return handles

    def densities(self, ax: Any, column: int) -> list[Any]:
        """Draw each component's density and their sum over a histogram, and return the former."""
        values = self.cells[:, column]
        seen, total = ~np.isnan(values), self._weight[~np.isnan(self._rows[:, column])].sum()
        whole = self.parameters
        means, spread = marginal(whole.means, whole.covariances, np.array([column]))
        # Each component brings its own points, so that a narrow one keeps its peak.
        grid = (means + self._deviations[:, [column]] * np.linspace(-4, 4, 101)).ravel()
        if seen.any():
            bins = min(math.ceil(math.sqrt(seen.sum())), _MOST_BINS)
            edges = np.histogram_bin_edges(values[seen], bins)
            heights = self._weight[seen] / (total * (edges[1] - edges[0]))
            ax.hist(values[seen], bins=edges, weights=heights, color="0.85")
            grid = np.append(grid, np.linspace(edges[0], edges[-1], 101))
        factors = _gramian.gaussian_factor(whole.model.form, spread)[1]
        weights, grid = whole.weights / whole.weights.sum(), np.sort(grid)[:, None]
        part = whole._replace(weights=weights, means=means, covariances=spread, factors=factors)
        curves = np.exp(part.predict("score", Chunk(grid)))
        ax.plot(grid, curves.sum(axis=1), color="black", linestyle="--", linewidth=1, zorder=3)
        return [ax.plot(grid, curves[:, j], color=tint)[0] for j, tint in enumerate(self.colours)]


def _ellipses(ax: Any, mean: Floats, covariance: Floats, colour: Array, zoom: float) -> Any:
    (across, both), (_, up) = covariance
    major = (across + up) / 2 + math.hypot((across - up) / 2, both)
    # By the determinant, since a difference would cancel between columns of unlike units.
    minor = max(across / major * up - both / major * both, 0)
    style = {"angle": math.degrees(math.atan2(2 * both, across - up)) / 2, "edgecolor": colour}
    for deviations in (2, 1):
        width, height = 2 * deviations * np.sqrt([major, minor])
        ellipse = matplotlib("patches").Ellipse(
            mean,
            width,
            height,
            facecolor=(*colour[:3], 0.1),
            linewidth=2 * zoom / deviations,
            **style,
        )
        ax.add_patch(ellipse)
    return ellipse
