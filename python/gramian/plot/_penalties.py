"""Coefficients and held-out errors against the penalty."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from gramian._base.types import Array
from gramian.linear_model import ElasticNetCV, LassoCV, RidgeCV
from gramian.plot._canvas import add_legend, axes_or_new, label_axes, palette

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The columns that get a colour and a name. The rest are grey.
_MOST_NAMED = 10


def coefficient_path(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each coefficient against the penalty, which weakens to the right.

    The first ten columns to enter are named, and a dashed line marks a model's ``alpha_``.

    Parameters
    ----------
    model : fitted LassoCV or ElasticNetCV, or what ``lasso_path`` or ``enet_path`` returned
    ax : matplotlib axes, optional

    Returns
    -------
    ax : matplotlib axes

    Examples
    --------
    >>> import gramian as gr
    >>> from matplotlib.figure import Figure
    >>> path = gr.lasso_path([[-1], [1]], [-4, 4])
    >>> gr.plot.coefficient_path(path, ax=Figure().subplots()).get_ylabel()
    'coefficient'
    """
    if isinstance(model, LassoCV | ElasticNetCV):
        check_is_fitted(model)
        grids, ratios = np.atleast_2d(model.alphas_), np.ravel(getattr(model, "l1_ratio", 1))
        chosen = np.argmax(ratios == getattr(model, "l1_ratio_", 1)) if len(grids) > 1 else 0
        alphas, path = grids[chosen], model.coef_path_
    elif isinstance(model, tuple) and len(model) > 1 and np.ndim(model[1]) == 2:
        alphas, path = np.asarray(model[0]), np.asarray(model[1])
    else:
        raise TypeError(
            "model must be a LassoCV, an ElasticNetCV or the result of lasso_path or enet_path, "
            f"not a {type(model).__name__}."
        )
    used = np.flatnonzero(path.any(axis=1))
    entries = (path[used] != 0).argmax(axis=1)
    order = used[np.lexsort((-np.abs(path[used, entries]), entries))]
    named, rest = order[:_MOST_NAMED], order[_MOST_NAMED:]
    names = getattr(model, "feature_names_in_", None)

    ax, lines, marker = axes_or_new(ax), [], "o" if len(alphas) == 1 else None
    labels = [f"column {j}" if names is None else names[j] for j in named]
    for j, colour in zip(named, palette(len(named)), strict=True):
        lines += ax.plot(alphas, path[j], color=colour, marker=marker, zorder=3)
    if len(rest):
        lines += ax.plot(alphas, path[rest].T, color="0.75", linewidth=0.7, marker=marker)[:1]
        labels.append(f"{len(rest):,} more")
    return _finish(ax, model, alphas, "coefficient", lines, labels)


def validation_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the held-out error or score against the penalty, which weakens to the right.

    A band is one standard error of the mean over the folds, and a dashed line marks ``alpha_``.

    Parameters
    ----------
    model : fitted LassoCV, ElasticNetCV or RidgeCV
    ax : matplotlib axes, optional

    Returns
    -------
    ax : matplotlib axes

    Examples
    --------
    >>> import gramian as gr
    >>> from matplotlib.figure import Figure
    >>> model = gr.LassoCV().fit([[0], [1], [2], [3], [4]], [0, 3, 4, 5, 8])
    >>> gr.plot.validation_curve(model, ax=Figure().subplots()).get_ylabel()
    'held-out mean squared error'
    """
    if not isinstance(model, LassoCV | ElasticNetCV | RidgeCV):
        raise TypeError(
            f"model must be a LassoCV, an ElasticNetCV or a RidgeCV, not a {type(model).__name__}."
        )
    check_is_fitted(model)
    measure, lines = "mean squared error", []
    if isinstance(model, RidgeCV):
        order = np.argsort(alphas := np.ravel(model.alphas).astype(float))
        curves = model.cv_scores_.reshape(len(alphas), -1)[order].T[:, :, None]
        grids, labels = alphas[None, order], [f"target {t}" for t in range(len(curves))]
        if model.scoring is None and model.cv is None:
            curves = -curves
        else:
            measure = "score" if callable(model.scoring) else model.scoring or "R²"
    else:
        grids, ratios = np.atleast_2d(model.alphas_), np.ravel(getattr(model, "l1_ratio", 1))
        curves = model.mse_path_.reshape(len(ratios), grids.shape[1], -1)
        labels = [f"l1_ratio = {ratio:g}" for ratio in ratios]

    ax, grids = axes_or_new(ax), np.broadcast_to(grids, curves.shape[:2])
    for alphas, folds, colour in zip(grids, curves, palette(len(curves)), strict=True):
        mean, k = folds.mean(axis=1), folds.shape[1]
        lines += ax.plot(alphas, mean, color=colour, marker="o" if len(alphas) <= 20 else None)
        if k > 1:
            error = folds.std(axis=1, ddof=1) / np.sqrt(k)
            ax.fill_between(alphas, mean - error, mean + error, color=colour, alpha=0.15, lw=0)
    labels = labels if len(lines) > 1 else [measure]
    return _finish(ax, model, grids, f"held-out {measure}", lines, labels)


def _finish(
    ax: Axes, model: Any, alphas: Array, measure: str, lines: list[Any], labels: list[Any]
) -> Axes:
    if alphas.all():
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=alphas[alphas > 0].min(initial=1))
    if len(chosen := np.unique(getattr(model, "alpha_", []))):
        marks = [ax.axvline(alpha, color="black", linestyle="--", linewidth=1) for alpha in chosen]
        lines.append(marks[0])
        labels.append(f"chosen: {chosen[0]:.3g}" if len(chosen) == 1 else "chosen")
    ax.xaxis.set_inverted(True)
    label_axes(ax, "alpha", measure)
    add_legend(ax, lines, labels)
    return ax
