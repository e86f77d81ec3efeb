"""Axes, colours, legends, and text that is shown as it is written."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gramian._base.optional import import_optional
from gramian._base.types import Array, Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Without these, matplotlib reads what lies between two dollar signs as a formula.
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
# A longer legend would crowd the picture out.
_LONGEST_LEGEND, _LEGEND_ROWS = 32, 16
# Beyond so many, no eye could tell a new colour from the others.
_MOST_COLOURS = 128
# Neither like black text, nor lost on a white page.
_DARKEST, _LIGHTEST = 0.4, 0.8
# Ottosson's Oklab: from linear sRGB to the cones' responses, and from their cube roots to L, a, b.
_TO_CONES = [[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]]
_TO_OKLAB = [[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]]


def matplotlib(module: str) -> Any:
    return import_optional(f"matplotlib.{module}", "plot", "gramian.plot")


def axes_or_new(ax: "Axes | None") -> "Axes":
    return matplotlib("pyplot").subplots(layout="constrained")[1] if ax is None else ax


def palette(count: int) -> Array:
    """Return colours of shape (count, 4). A larger count only adds to them.

    After matplotlib's ten, each is the farthest from all before it (Glasbey et al., 2007).
    """
    colours = list(matplotlib("pyplot").colormaps["tab10"].colors)
    if count > len(colours):
        grid = np.mgrid[0:1:9j, 0:1:9j, 0:1:9j].reshape(3, -1).T * 0.9
        lightness = _oklab(grid)[:, 0]
        grid = grid[(lightness > _DARKEST) & (lightness < _LIGHTEST)]
        places, nearest = _oklab(grid), np.full(len(grid), np.inf)
        for j in range(min(count, _MOST_COLOURS)):
            if j == len(colours):
                colours.append(grid[nearest.argmax()])
            distances = np.square(places - _oklab(np.array(colours[j]))).sum(axis=1)
            nearest = np.minimum(nearest, distances)
    return np.column_stack([np.resize(colours, (count, 3)), np.ones(count)])


def _oklab(rgb: Floats) -> Floats:
    return np.asarray(np.cbrt(rgb**2.2 @ np.transpose(_TO_CONES)) @ np.transpose(_TO_OKLAB))


def label_axes(ax: Any, across: str, up: str) -> None:
    ax.set_xlabel(across, **PLAIN)
    ax.set_ylabel(up, **PLAIN)


def whole_ticks(ax: Any) -> None:
    ax.xaxis.set_major_locator(matplotlib("ticker").MaxNLocator(integer=True, min_n_ticks=1))


def add_legend(ax: Any, handles: Sequence[Any], labels: Sequence[Any], **options: Any) -> None:
    """Put a legend to the right of the axes, where it hides nothing, unless given a ``loc``."""
    if len(handles) > _LONGEST_LEGEND:
        return
    is_beside, has_room = "loc" not in options, ax.get_legend() is not None
    style: dict[str, Any] = {"fontsize": "small", "title_fontsize": "small", "frameon": False}
    style |= {"ncols": math.ceil(len(handles) / _LEGEND_ROWS)}
    if is_beside:
        style |= {"loc": "upper left", "bbox_to_anchor": (1, 1), "borderaxespad": 0.2}
    # The labels go in afterwards, since matplotlib may drop one that starts with an underscore.
    legend = ax.legend(handles, ["label"] * len(handles), **style | options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=str(label), **PLAIN)
    if is_beside and not has_room and ax.figure.figure.get_layout_engine() is None:
        # Nothing else will make room, so the axes give up some of theirs.
        box, share = ax.get_position(), legend.get_window_extent().width / ax.bbox.width
        ax.set_position(box.shrunk(max(1 - share, 0.5), 1))
        ax.set_in_layout(True)


def name_components(ax: Any, handles: list[Any], weights: Floats, **options: Any) -> None:
    labels = [f"{j}: {share:.1%}" for j, share in enumerate(weights / weights.sum())]
    add_legend(ax, handles, labels, title="component", **options)


def dots(colours: Array) -> list[Any]:
    """Return a legend's handles for points of these colours."""
    return [matplotlib("lines").Line2D([], [], marker="o", ls="", color=tint) for tint in colours]
