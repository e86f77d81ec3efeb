"""A mixture in every pair of some columns."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gramian._base.types import Array, DataLike
from gramian._gaussian.conditioning import column_indices
from gramian.plot._canvas import dots, label_axes, matplotlib, name_components
from gramian.plot._scene import Scene

_USUAL_COLUMNS, _MOST_COLUMNS = 5, 12
_PANEL_INCHES, _LEAST_INCHES = 1.9, 6.5
# Marks are smaller than in a picture of one pair.
_ZOOM = 0.5
_LEGEND_ROWS = 8


def pairs(
    model: Any,
    X: DataLike | None = None,
    *,
    columns: ArrayLike | None = None,
    ax: ArrayLike | None = None,
) -> Array:
    """Draw a mixture in each pair of columns, with each column's densities on the diagonal.

    The panels are those of :func:`mixture`. They fill the lower triangle, and the legend the upper.

    Parameters
    ----------
    model : fitted mixture of Gaussians or of Student's t
    X : array-like of shape (n, d), optional
        At most 5,000 rows are drawn, coloured by their likeliest component.
    columns : 2 to 12 positions or names, optional
        By default the first five, or all if they are fewer.
    ax : array of matplotlib axes of shape (m, m), optional
        For m columns. They must not share their y axes.

    Returns
    -------
    ax : ndarray of matplotlib axes of shape (m, m)

    Examples
    --------
    >>> import gramian as gr
    >>> from matplotlib.figure import Figure
    >>> model = gr.GaussianMixture.from_parameters([1], [[0, 0]], [[[2, 1], [1, 2]]])
    >>> gr.plot.pairs(model, ax=Figure().subplots(2, 2))[1, 0].get_ylabel()
    'column 1'
    """
    scene = Scene(model, X)
    chosen = slice(_USUAL_COLUMNS) if columns is None else columns
    picked = column_indices(chosen, scene.n_columns, scene.names)
    if not 2 <= (m := len(picked)) <= _MOST_COLUMNS:
        raise ValueError(
            f"A pairs plot takes 2 to {_MOST_COLUMNS} columns, not {m}. For one, use plot.mixture."
        )
    grid = _grid(ax, m)
    for i, j in zip(*np.tril_indices(m, -1), strict=True):
        scene.points(grid[i, j], picked[[j, i]], _ZOOM)
        scene.ellipses(grid[i, j], picked[[j, i]], _ZOOM)
        grid[j, i].set_axis_off()
    limits = [_span(grid, j) for j in range(m)]
    for i, j in zip(*np.tril_indices(m), strict=True):
        panel, is_left, is_bottom = grid[i, j], j == 0 < i, i == m - 1
        if i == j:
            scene.densities(panel, picked[i])
            panel.set_yticks([])
        else:
            panel.set_ylim(limits[i])
        panel.set_xlim(limits[j])
        panel.locator_params(nbins=4)
        panel.tick_params(labelleft=is_left, labelbottom=is_bottom, labelsize="small")
        panel.xaxis.offsetText.set_visible(is_bottom)
        panel.yaxis.offsetText.set_visible(is_left)
        across = scene.title(picked[j], "\n")
        up = scene.title(picked[i], "\n") if i else "density"
        label_axes(panel, across if is_bottom else "", "" if j else up)
    weights, corner = scene.parameters.weights, grid[0, -1]
    style = {"loc": "upper right", "ncols": -(-len(weights) // _LEGEND_ROWS), "columnspacing": 0.3}
    name_components(corner, dots(scene.colours), weights, handletextpad=0, **style)
    if legend := corner.get_legend():
        legend.set_in_layout(False)  # It may reach over the blank panels beside it.
    return grid


def _span(grid: Array, j: int) -> tuple[float, float]:
    """Return limits that suit every panel of column j, whose missing cells may differ."""
    ends = [each.get_xlim() for each in grid[j + 1 :, j]] + [
        each.get_ylim() for each in grid[j, :j]
    ]
    return np.min(ends), np.max(ends)


def _grid(ax: Any, m: int) -> Array:
    if ax is None:
        side = max(m * _PANEL_INCHES, _LEAST_INCHES)
        ax = matplotlib("pyplot").subplots(m, m, figsize=(side, side), layout="constrained")[1]
    grid = np.asarray(ax, dtype=object)
    if grid.shape != (m, m):
        raise ValueError(f"ax must have shape {(m, m)}, for {m} columns, not {grid.shape}.")
    if any(len(panel.get_shared_y_axes().get_siblings(panel)) > 1 for panel in grid.diagonal()):
        raise ValueError("ax shares its y axes, but densities need their own. Leave out sharey.")
    return grid
