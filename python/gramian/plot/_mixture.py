"""The components of a mixture."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from gramian._base.types import DataLike
from gramian.mixture import BinomialMixture
from gramian.plot._canvas import (
    PLAIN,
    axes_or_new,
    label_axes,
    name_components,
    palette,
)
from gramian.plot._rows import column_titles, pick_columns
from gramian.plot._scene import Scene

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TICKS = 30


def mixture(
    model: Any,
    X: DataLike | None = None,
    *,
    columns: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each component as ellipses at one and two standard deviations, over the rows.

    For Student's t those are units of scale. One column gives densities over a histogram. A
    binomial mixture gives each component's probabilities, in all columns.

    Parameters
    ----------
    model : fitted mixture
    X : array-like of shape (n, d), optional
        Not for counts. At most 5,000 rows are drawn, coloured by their likeliest component.
    columns : one or two positions or names, optional
        By default the first two.
    ax : matplotlib axes, optional

    Returns
    -------
    ax : matplotlib axes

    Examples
    --------
    >>> import gramian as gr
    >>> from matplotlib.figure import Figure
    >>> model = gr.GaussianMixture.from_parameters([1], [[0, 0]], [[[2, 1], [1, 2]]])
    >>> gr.plot.mixture(model, ax=Figure().subplots()).get_xlabel()
    'column 0'
    """
    if isinstance(model, BinomialMixture):
        if X is not None or columns is not None:
            raise ValueError("A BinomialMixture is drawn from probs_ alone: omit X and columns.")
        return _profiles(model, ax)
    scene = Scene(model, X)
    picked, ax = pick_columns(columns, scene.n_columns, scene.names), axes_or_new(ax)
    if len(picked) == 1:
        handles = scene.densities(ax, picked[0])
        label_axes(ax, scene.title(picked[0]), "density")
    else:
        scene.points(ax, picked)
        handles = scene.ellipses(ax, picked)
        label_axes(ax, *map(scene.title, picked))
    name_components(ax, handles, scene.parameters.weights)
    return ax


def _profiles(model: BinomialMixture, ax: Axes | None) -> Axes:
    check_is_fitted(model)
    weights = np.asarray(model.weights_)
    probs = np.reshape(model.probs_, (len(weights), -1))
    ax, (k, d) = axes_or_new(ax), probs.shape
    marker = "o" if d <= _MOST_TICKS else None
    lines = [ax.plot(probs[j], marker=marker, color=tint)[0] for j, tint in enumerate(palette(k))]
    if d <= _MOST_TICKS:
        titles = column_titles(range(d), getattr(model, "feature_names_in_", None))
        ax.set_xticks(range(d), titles, rotation=45, ha="right", **PLAIN)
    ax.set_ylim(-0.02, 1.02)
    label_axes(ax, "" if d <= _MOST_TICKS else "column", "probability of success")
    name_components(ax, lines, weights)
    return ax
