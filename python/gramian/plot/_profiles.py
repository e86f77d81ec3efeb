"""The components of a mixture of counts or categories."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from gramian._base.types import Floats
from gramian._gaussian.conditioning import column_indices
from gramian.mixture import BinomialMixture, CategoricalMixture, PoissonMixture
from gramian.plot._canvas import PLAIN, axes_or_new, label_axes, name_components, palette
from gramian.plot._rows import column_titles

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DISCRETE = BinomialMixture, CategoricalMixture, PoissonMixture
_MOST_TICKS = 40
_LONGEST_TICK = 20
# Rates that span more than this factor get a logarithmic axis.
_WIDE_RANGE = 100


def profiles(model: Any, *, columns: ArrayLike | None = None, ax: Axes | None = None) -> Axes:
    """Draw each component of a discrete mixture as a line across the columns.

    A binomial mixture gives its chances of success, and a Poisson mixture its rates. A categorical
    one gives the probability of each level, with the levels grouped by column, or of the second
    level if every column has two.

    Parameters
    ----------
    model : fitted BinomialMixture, PoissonMixture or CategoricalMixture
    columns : list of positions or names, optional
        By default all.
    ax : matplotlib axes, optional

    Returns
    -------
    ax : matplotlib axes

    Examples
    --------
    >>> import gramian as gr
    >>> from matplotlib.figure import Figure
    >>> model = gr.PoissonMixture.from_parameters([0.5, 0.5], [[1, 4, 2], [3, 1, 5]])
    >>> gr.plot.profiles(model, ax=Figure().subplots()).get_ylabel()
    'rate'
    """
    if not isinstance(model, DISCRETE):
        raise TypeError(
            "model must be a BinomialMixture, PoissonMixture or CategoricalMixture, not "
            f"{type(model).__name__}."
        )
    parameters: Any = model._parameters()
    d, names = model._shape(parameters)["n_features"], getattr(model, "feature_names_in_", None)
    picked = np.arange(d) if columns is None else column_indices(columns, d, names)
    if not len(picked):
        raise ValueError("columns must name at least one column.")
    titles, ax = column_titles(picked, names), axes_or_new(ax)
    if isinstance(model, PoissonMixture):
        lines = _by_column(ax, parameters.rates[:, picked], titles, "rate")
        _scale_rates(ax, parameters.rates[:, picked])
    else:
        if isinstance(model, BinomialMixture):
            lines = _by_column(ax, parameters.probs[:, picked], titles, "probability of success")
        else:
            tables, levels = parameters.by_column, [list(model.categories_[j]) for j in picked]
            lines = _by_level(ax, [tables[j] for j in picked], levels, titles)
        ax.set_ylim(-0.03, 1.03)
    name_components(ax, lines, parameters.weights)
    return ax


def _lines(ax: Any, heights: Floats) -> list[Any]:
    """Draw a line for each row, which is broken at NaN."""
    is_few = np.isfinite(heights[0]).sum() <= _MOST_TICKS
    style = {"marker": "o", "markersize": 5} if is_few else {"linewidth": 1}
    ax.set_xlim(-0.5, heights.shape[1] - 0.5)
    pairs = zip(heights, palette(len(heights)), strict=True)
    return [ax.plot(row, color=colour, **style)[0] for row, colour in pairs]


def _by_column(ax: Any, heights: Floats, titles: list[str], quantity: str) -> list[Any]:
    is_named = _name_ticks(ax, range(len(titles)), titles)
    label_axes(ax, "" if is_named else "column", quantity)
    return _lines(ax, heights)


def _by_level(ax: Any, tables: list[Floats], levels: list[Any], titles: list[str]) -> list[Any]:
    if all(len(each) == 2 for each in levels):  # One level tells all.
        titles = [f"{title} = {each[1]}" for title, each in zip(titles, levels, strict=True)]
        return _by_column(ax, np.hstack(tables)[:, 1::2], titles, "probability")
    gap = np.full((len(tables[0]), 1), np.nan)
    heights = np.hstack([part for table in tables for part in (table, gap)])[:, :-1]
    lines, places = _lines(ax, heights), np.flatnonzero(~np.isnan(heights[0]))
    is_named = _name_ticks(ax, places, [level for each in levels for level in each])
    if not is_named:
        ax.set_xticks([])
    sizes = np.array([len(each) for each in levels])
    gaps = (sizes + 1).cumsum() - 1
    if len(tables) <= _MOST_TICKS:
        for place in gaps[:-1]:
            ax.axvline(place, color="0.85", linewidth=0.8, zorder=0)
        above = ax.secondary_xaxis("top")
        above.tick_params(length=0)
        _name_ticks(above, gaps - (sizes + 1) / 2, titles, "left", sizes.min() / heights.shape[1])
    label_axes(ax, "" if is_named else "levels, by column", "probability")
    return lines


def _name_ticks(
    ax: Any, places: Any, labels: list[Any], side: str = "right", share: float | None = None
) -> bool:
    """Name the places unless they are too many, given the ``share`` of the width that one has."""
    if len(labels) > _MOST_TICKS:
        return False
    texts = [str(label) for label in labels]
    texts = [t if len(t) <= _LONGEST_TICK else f"{t[: _LONGEST_TICK - 1]}…" for t in texts]
    # About 60 letters fit across the default axes.
    is_level = max(map(len, texts)) < 60 * (share or 1 / (places[-1] + 1))
    slant = {} if is_level else {"rotation": 45, "ha": side, "rotation_mode": "anchor"}
    slant = {"rotation": 90} if slant and places[-1] > _MOST_TICKS / 2 and not share else slant
    ax.set_xticks(places, texts, fontsize="small", **slant | PLAIN)
    return True


def _scale_rates(ax: Any, rates: Floats) -> None:
    # A rate may be zero, or as good as zero, so the axis is linear under the typical low one.
    positive = rates[rates > 1e-9 * rates.max()]
    if len(positive) and rates.max() > _WIDE_RANGE * (low := np.quantile(positive, 0.25)):
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(low)))
        ax.set_ylim(-0.1 * 10 ** np.floor(np.log10(low)), 1.5 * rates.max())
    elif len(positive):
        ax.set_ylim(-0.03 * rates.max(), 1.05 * rates.max())
