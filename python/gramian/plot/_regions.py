"""Where each class wins."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from gramian._base.checks import check_integer
from gramian._base.types import DataLike, Floats
from gramian._sources import NO_TARGET
from gramian.discriminant_analysis._classifier import BayesClassifier
from gramian.mixture._gaussian_components import GaussianComponents
from gramian.mixture._likelihood import LikelihoodMixture
from gramian.plot._canvas import add_legend, axes_or_new, dots, label_axes, matplotlib, palette
from gramian.plot._rows import column_titles, pick_columns, predict_unnamed, sample_rows
from gramian.plot._scene import Scene

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARGIN = 0.08
_FINEST = 2000
# These take NaN as a cell to integrate out.
_INTEGRATING = (BayesClassifier, LikelihoodMixture)


def decision_regions(
    model: Any,
    X: DataLike,
    y: ArrayLike | None = None,
    *,
    columns: ArrayLike | None = None,
    resolution: int = 300,
    ax: Axes | None = None,
) -> Axes:
    """Colour the plane of two columns by the predicted class, under the rows.

    The discriminants, and the mixtures that take NaN, integrate any other columns out. Other
    models hold them at their means in ``X``.

    Parameters
    ----------
    model : fitted classifier or mixture of Gaussians
    X : array-like of shape (n, d)
        At most 5,000 rows are drawn, and the plane spans those.
    y : array-like of shape (n,), optional
        The true classes, which colour the rows. By default the predicted ones do.
    columns : two positions or names, optional
        By default the first two.
    resolution : int, default=300
        The cells along each side, at most 2,000.
    ax : matplotlib axes, optional

    Returns
    -------
    ax : matplotlib axes

    Examples
    --------
    >>> import gramian as gr
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = gr.LinearDiscriminantAnalysis().fit(X, y)
    >>> gr.plot.decision_regions(model, X, y, ax=Figure().subplots()).get_title()
    'Other columns integrated out'
    """
    if check_integer("resolution", resolution, least=2) > _FINEST:
        raise ValueError(f"resolution must be at most {_FINEST}, not {resolution}.")
    check_is_fitted(model)
    if isinstance(model, GaussianComponents):
        if y is not None:
            raise ValueError("A mixture has components, not classes: omit y.")
        k, d = np.shape(model.means_)
        classes, y = np.arange(k), NO_TARGET
    else:
        if not hasattr(model, "classes_"):
            name = type(model).__name__
            raise TypeError(f"model must be a classifier or a mixture of Gaussians, not {name}.")
        classes, d = np.asarray(model.classes_), model.n_features_in_
    shown = sample_rows(model, d, X, y)
    picked = pick_columns(columns, d, shown.names)
    if len(picked) != 2:
        raise ValueError("Decision regions need two columns, but there is only one to draw.")

    cells, titles = shown.rows, column_titles(picked, shown.names)
    if isinstance(model, GaussianComponents):  # It leaves out wild cells.
        scene = Scene(model, shown)
        cells, titles = scene.cells, list(map(scene.title, picked))
    order = classes.argsort()

    def classify(rows: Floats) -> Any:
        return order[classes.searchsorted(predict_unnamed(model, rows), sorter=order)]

    integrates = isinstance(model, _INTEGRATING)
    across, up = (_span(cells[:, j], shown.mean[j], resolution) for j in picked)
    # A line of the plane at a time, so that wide rows need little memory.
    line = np.tile(np.full(d, np.nan) if integrates else shown.mean, (resolution, 1))
    line[:, picked[0]], winners = across, []
    for height in up:
        line[:, picked[1]] = height
        winners.append(classify(line))
    codes = classify(shown.rows) if shown.codes is None else shown.codes

    ax, colours = axes_or_new(ax), palette(len(classes))
    pale = matplotlib("colors").ListedColormap(0.75 + colours / 4)
    limits: dict[str, Any] = {"vmin": -0.5, "vmax": len(classes) - 0.5}
    ax.pcolormesh(across, up, np.array(winners), cmap=pale, rasterized=True, **limits)
    first, second = cells[:, picked].T
    ax.scatter(first, second, c=colours[codes], s=16, edgecolors="white", linewidths=0.4)
    label_axes(ax, *titles)
    if d > 2:
        ax.set_title(f"Other columns {'integrated out' if integrates else 'at their means'}")
    add_legend(ax, dots(colours), list(classes))
    return ax


def _span(values: Floats, mean: float, count: int) -> Floats:
    seen = values[~np.isnan(values)]
    least, most = (seen.min(), seen.max()) if len(seen) else (mean, mean)
    margin = _MARGIN * (most - least or abs(most) or 1)
    return np.asarray(np.linspace(least - margin, most + margin, count))
