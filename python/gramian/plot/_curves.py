"""Numbers against a count: singular values, criteria and iterations."""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gramian._base.checks import check_choice, check_floats
from gramian._base.types import Floats
from gramian.mixture import BayesianGaussianMixture, Selection
from gramian.plot._canvas import (
    add_legend,
    axes_or_new,
    label_axes,
    matplotlib,
    palette,
    whole_ticks,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Singular values that span more than this ratio get a logarithmic axis.
_WIDE_RANGE = 1e3
_MOST_MARKERS = 50
_MARKERS = "os^Dv<>"
_TICKS = 8


def spectrum(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw singular values and, on a second axis, the share that the first so many hold.

    Parameters
    ----------
    model : fitted PCA or TruncatedSVD, or singular values of shape (r,)
        A model's share is of the whole data's variance. That of an array is of its energy, the
        sum of its squares.
    ax : matplotlib axes, optional

    Returns
    -------
    ax : matplotlib axes

    Examples
    --------
    >>> import gramian as gr
    >>> from matplotlib.figure import Figure
    >>> gr.plot.spectrum([4, 2, 1], ax=Figure().subplots()).get_ylabel()
    'singular value'
    """
    if hasattr(model, "fit"):
        check_is_fitted(model)
        if not hasattr(model, "singular_values_"):
            raise TypeError(f"model must be a PCA or a TruncatedSVD, not {type(model).__name__}.")
        values, shares, whole = model.singular_values_, model.explained_variance_ratio_, "variance"
    else:
        values = np.sort(check_floats("The singular values", model, (np.size(model),)))[::-1]
        if not values.any() or values[-1] < 0:
            raise ValueError("The singular values must be non-negative, and not all zero.")
        squares = np.square(values / values[0])
        shares, whole = squares / squares.sum(), "energy"

    ax, (first, second) = axes_or_new(ax), palette(2)
    ranks, marker = np.arange(1, len(values) + 1), _marker(values)
    ax.plot(ranks, values, marker=marker, color=first)
    if values.any() and values.max() > _WIDE_RANGE * values[values > 0].min():
        ax.set_yscale("log", nonpositive="mask")
    else:
        ax.set_ylim(bottom=0)
    twin = ax.twinx()
    twin.plot(ranks, np.cumsum(shares), marker=marker, color=second, linestyle="--")
    twin.set(ylim=(0, 1.03), ylabel=f"cumulative share of {whole}")
    label_axes(ax, "component", "singular value")
    whole_ticks(ax)
    # In place of a legend, which would lie on one curve or the other.
    ax.yaxis.label.set_color(first)
    twin.yaxis.label.set_color(second)
    return ax


def selection(result: Selection, *, criterion: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw a criterion against the number of components, for each covariance type.

    A star marks ``result.best_``. Collapsed fits, whose scores mean nothing, are gaps. The axis is
    linear near the lowest score and logarithmic far above it, so poor fits flatten nothing.

    Parameters
    ----------
    result : what :func:`gramian.select_mixture` returned
    criterion : {"bic", "icl", "aic"}, optional
        By default the one that chose ``result.best_``.
    ax : matplotlib axes, optional

    Returns
    -------
    ax : matplotlib axes

    Examples
    --------
    >>> import gramian as gr
    >>> from matplotlib.figure import Figure
    >>> result = gr.select_mixture([[0], [1], [3], [7]], 1)
    >>> gr.plot.selection(result, ax=Figure().subplots()).get_ylabel()
    'BIC (lower is better)'
    """
    if not isinstance(result, Selection):
        raise TypeError(f"result must come from select_mixture, not be a {type(result).__name__}.")
    criterion = result.criterion if criterion is None else criterion
    check_choice("criterion", criterion, ("bic", "icl", "aic"))
    table, best = result.table_, result.best_
    order = table["n_components"].argsort(kind="stable")
    counts, kinds = table["n_components"][order], table["covariance_type"][order]
    scores = np.where(table["collapsed"], np.nan, table[criterion])[order]

    ax, lines = axes_or_new(ax), []
    labels = list(dict.fromkeys(table["covariance_type"].tolist()))
    for kind, colour, marker in zip(labels, palette(len(labels)), cycle(_MARKERS)):
        own = kinds == kind
        lines += ax.plot(counts[own], scores[own], marker=marker, color=colour, ms=5, lw=1.2)
    chosen = (counts == best.n_components) & (kinds == getattr(best, "covariance_type", ""))
    lines += ax.plot(counts[chosen], scores[chosen], "*", color="black", markersize=14)
    _magnify_lowest(ax, scores[np.isfinite(scores)])
    label_axes(ax, "components", f"{criterion.upper()} (lower is better)")
    whole_ticks(ax)
    labels = [kind or type(best).__name__ for kind in labels]  # Counts and labels have no forms.
    add_legend(ax, lines, [*labels, f"best by {result.criterion.upper()}"])
    return ax


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a mixture's ``lower_bounds_``, or a regression's loss, after each iteration.

    Parameters
    ----------
    model : fitted estimator with ``lower_bounds_`` or ``loss_curve_``
    ax : matplotlib axes, optional

    Returns
    -------
    ax : matplotlib axes

    Examples
    --------
    >>> import gramian as gr
    >>> from matplotlib.figure import Figure
    >>> model = gr.GaussianMixture().fit([[0], [1], [3]])
    >>> gr.plot.convergence(model, ax=Figure().subplots()).get_ylabel()
    'mean log-likelihood'
    """
    check_is_fitted(model)
    is_mixture = hasattr(model, "lower_bounds_")
    curve = model.lower_bounds_ if is_mixture else getattr(model, "loss_curve_", ())
    if not len(curve):
        raise ValueError(
            f"This {type(model).__name__} has no iterations to draw. Give a mixture that was "
            "fitted to rows, or a regression with an iterative solver."
        )
    ax = axes_or_new(ax)
    ax.plot(np.arange(1, len(curve) + 1), curve, marker=_marker(curve))
    ax.ticklabel_format(axis="y", useOffset=False)
    bound = "lower bound" if isinstance(model, BayesianGaussianMixture) else "mean log-likelihood"
    label_axes(ax, "iteration", bound if is_mixture else "loss")
    whole_ticks(ax)
    return ax


def _magnify_lowest(ax: Any, scores: Floats) -> None:
    """Scale the axis by asinh of the excess over the lowest score, over its lower quartile."""
    lowest = scores.min(initial=np.inf)
    if not len(excess := scores[scores > lowest] - lowest):
        return
    unit = np.quantile(excess, 0.25, method="lower")

    def forward(values: Any) -> Any:
        return np.arcsinh((values - lowest) / unit)

    def inverse(heights: Any) -> Any:
        return lowest + unit * np.sinh(heights)

    ax.set_yscale("function", functions=(forward, inverse))
    # Ticks at even heights, each rounded as far as the gap to its neighbours allows.
    ticks = inverse(np.linspace(0, forward(scores.max()), _TICKS))
    slack = np.gradient(ticks) / 2
    steps = 10 ** np.floor(np.log10(slack))
    steps *= np.where(slack >= 5 * steps, 5, np.where(slack >= 2 * steps, 2, 1))
    ticker = matplotlib("ticker")
    ax.yaxis.set_major_locator(ticker.FixedLocator(np.unique(np.round(ticks / steps) * steps)))
    ax.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.12g}"))
    ax.grid(axis="y", color="0.9")


def _marker(points: Any) -> str | None:
    return "o" if len(points) <= _MOST_MARKERS else None
