"""The components of a mixture."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from gramian._base.types import Array, DataLike, Floats
from gramian._gaussian.conditioning import marginal
from gramian.mixture import BinomialMixture
from gramian.mixture._gaussian_components import GaussianComponents
from gramian.plot._canvas import PLAIN, add_legend, axes_or_new, label_axes, matplotlib, palette
from gramian.plot._rows import column_titles, pick_columns, predict_unnamed, sample_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TICKS = 30
_MOST_BINS = 60
_FEW_POINTS = 1000


def mixture(
    model: Any,
    X: DataLike | None = None,
    *,
    columns: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each Gaussian as ellipses at one and two standard deviations, over the rows.

    One column gives densities over a histogram. A binomial mixture gives each component's
    probabilities, in all columns.

    Parameters
    ----------
    model : fitted mixture
    X : array-like of shape (n, d), optional
        For Gaussians. At most 5,000 rows are drawn, coloured by their likeliest component.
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
    if not isinstance(model, GaussianComponents):
        raise TypeError(f"model must be a fitted mixture, not {type(model).__name__}.")
    parameters = model._components()
    weights, means = parameters.weights, parameters.means
    k, d = means.shape
    shown = None if X is None else sample_rows(model, d, X)
    names = getattr(model, "feature_names_in_", None) if shown is None else shown.names
    picked, titles = pick_columns(columns, d, names)
    blocks = parameters.model.blocks(marginal(means, parameters.covariances, picked)[1], k)

    ax, colours = axes_or_new(ax), palette(k)
    if len(picked) == 1:
        if shown is not None:
            _histogram(ax, shown.rows[:, picked[0]], shown.weight)
        handles = _densities(ax, weights, means[:, picked[0]], blocks[:, 0, 0], colours)
        label_axes(ax, titles[0], "density")
    else:
        if shown is not None:
            tints = colours[predict_unnamed(model, shown.rows)]
            size = 16 if len(tints) <= _FEW_POINTS else 5
            across, up = shown.rows[:, picked].T
            ax.scatter(across, up, c=tints, s=size, alpha=0.7, linewidths=0)
        handles = [_ellipses(ax, means[j, picked], blocks[j], colours[j]) for j in range(k)]
        ax.autoscale_view()
        label_axes(ax, *titles)
    _name_components(ax, handles, weights)
    return ax


def _ellipses(ax: Any, mean: Floats, covariance: Floats, colour: Array) -> Any:
    (across, both), (_, up) = covariance
    major = (across + up) / 2 + math.hypot((across - up) / 2, both)
    # By the determinant, since a difference would cancel between columns of unlike units.
    minor = max(across / major * up - both / major * both, 0)
    style = {"angle": math.degrees(math.atan2(2 * both, across - up)) / 2, "edgecolor": colour}
    for deviations in (2, 1):
        width, height = 2 * deviations * np.sqrt([major, minor])
        ellipse = matplotlib("patches").Ellipse(
            mean, width, height, facecolor=(*colour[:3], 0.1), linewidth=2 / deviations, **style
        )
        ax.add_patch(ellipse)
    return ellipse


def _histogram(ax: Any, values: Floats, weight: Floats) -> None:
    if (seen := ~np.isnan(values)).any():
        bins = min(math.ceil(math.sqrt(seen.sum())), _MOST_BINS)
        ax.hist(values[seen], bins=bins, weights=weight[seen], density=True, color="0.85")


def _densities(
    ax: Any, weights: Floats, means: Floats, variances: Floats, colours: Array
) -> list[Any]:
    # Each component brings its own points, so that a narrow one keeps its peak.
    deviations = np.sqrt(variances)
    grid = np.sort(means + deviations * np.linspace(-4, 4, 101)[:, None], axis=None)[:, None]
    heights = weights / weights.sum() / (deviations * math.sqrt(2 * math.pi))
    curves = heights * np.exp(-np.square((grid - means) / deviations) / 2)
    ax.plot(grid, curves.sum(axis=1), color="black", linestyle="--", linewidth=1, zorder=3)
    return [ax.plot(grid, curves[:, j], color=colour)[0] for j, colour in enumerate(colours)]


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
    _name_components(ax, lines, weights)
    return ax


def _name_components(ax: Any, handles: list[Any], weights: Floats) -> None:
    labels = [f"{j}: {share:.1%}" for j, share in enumerate(weights / weights.sum())]
    add_legend(ax, handles, labels, title="component")
