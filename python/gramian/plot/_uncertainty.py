"""How unsure a mixture is of each row's component."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gramian._base.types import Array, DataLike
from gramian._sources.predictions import Predictions
from gramian.mixture._base import BaseMixture
from gramian.mixture._gaussian_components import GaussianComponents
from gramian.plot._canvas import add_legend, axes_or_new, dots, label_axes, name_components
from gramian.plot._rows import pick_columns
from gramian.plot._scene import Scene

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLE = "uncertainty"
# In square points: of a row that is certain, and the gain for each unit of uncertainty.
_LEAST_AREA, _AREA = 5, 240
# Dots shrink when there are more rows than this, or they would hide each other.
_FEW_ROWS = 500
_KEY = np.array([0, 0.1, 0.25, 0.5])
_MOST_RANKS = 2000


def uncertainty(
    model: Any,
    X: DataLike,
    *,
    columns: ArrayLike | None = None,
    ranked: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Draw each row's uncertainty: one minus the probability of its likeliest component.

    In two columns the dots grow with it, and in one it is their height. It depends on all the
    columns, drawn or not.

    Parameters
    ----------
    model : fitted mixture
    X : array-like of shape (n, d)
        At most 5,000 rows are drawn, coloured by their likeliest component.
    columns : one or two positions or names, optional
        By default the first two.
    ranked : bool, default=False
        Whether to draw all the rows' uncertainties in rising order, and no columns. A mixture of
        counts or labels is always drawn so.
    ax : matplotlib axes, optional

    Returns
    -------
    ax : matplotlib axes

    Examples
    --------
    >>> import gramian as gr
    >>> from matplotlib.figure import Figure
    >>> model = gr.GaussianMixture.from_parameters([0.5, 0.5], [[0], [4]], [1, 1], "spherical")
    >>> ax = gr.plot.uncertainty(model, [[2]], ax=Figure().subplots())
    >>> ax.collections[0].get_offsets().tolist()
    [[2.0, 0.5]]
    """
    if not isinstance(model, BaseMixture):
        raise TypeError(f"model must be a fitted mixture, not {type(model).__name__}.")
    if ranked or not isinstance(model, GaussianComponents):
        if columns is not None:
            raise ValueError("Ranked uncertainties are drawn against no column: omit columns.")
        return _ranked(model.predict_proba(X), ax)
    if X is None:
        raise ValueError("X is None, but uncertainty is drawn for rows. Give some.")
    scene = Scene(model, X)
    picked, ax = pick_columns(columns, scene.n_columns, scene.names), axes_or_new(ax)
    doubt, handles = _doubt(scene.posterior), dots(scene.colours)
    if len(picked) == 1:
        tints = scene.colours[scene.posterior.argmax(axis=1)]
        ax.scatter(scene.cells[:, picked[0]], doubt, c=tints, s=12, alpha=0.7, linewidths=0)
        label_axes(ax, scene.title(picked[0]), _TITLE)
        name_components(ax, handles, scene.parameters.weights)
        return ax
    zoom = min(1.0, (_FEW_ROWS / len(doubt)) ** 0.5)
    scene.points(ax, picked, sizes=zoom * (_LEAST_AREA + _AREA * doubt))
    scene.ellipses(ax, picked, zoom=0.4)
    label_axes(ax, *map(scene.title, picked))
    key = dots(np.full((len(_KEY), 3), 0.5))
    for dot, area in zip(key, zoom * (_LEAST_AREA + _AREA * _KEY), strict=True):
        dot.set(markersize=area**0.5, markeredgewidth=0)
    add_legend(ax, key, [f"{value:g}" for value in _KEY], title=_TITLE, labelspacing=0.9)
    return ax


def _doubt(posterior: Array) -> Array:
    return np.asarray(1 - posterior.max(axis=1))


def _ranked(posterior: Any, ax: Axes | None) -> Axes:
    if isinstance(posterior, Predictions):
        doubt = np.concatenate([_doubt(chunk) for chunk in posterior])
    else:
        doubt = _doubt(posterior)
    n, ax = len(doubt := np.sort(doubt)), axes_or_new(ax)
    # Each row is a step, whose right edge is the share of rows that are no more uncertain.
    ranks = np.linspace(0, n, min(n, _MOST_RANKS) + 1).round().astype(int)
    ax.stairs(doubt[ranks[1:] - 1], ranks / n, fill=True)
    ax.set(xlim=(0, 1), ylim=(0, 1.04 * max(doubt[-1], 0.5)))
    label_axes(ax, "share of rows, from the surest", _TITLE)
    return ax
