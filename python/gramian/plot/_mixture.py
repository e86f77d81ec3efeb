"""The components of a mixture."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from gramian._base.types import DataLike
from gramian.plot._canvas import axes_or_new, label_axes, name_components
from gramian.plot._profiles import DISCRETE, profiles
from gramian.plot._rows import pick_columns
from gramian.plot._scene import Scene

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def mixture(
    model: Any,
    X: DataLike | None = None,
    *,
    columns: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each component as ellipses at one and two standard deviations, over the rows.

    For Student's t those are units of scale. One column gives densities over a histogram. A
    mixture of counts or categories gives its :func:`profiles`.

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
    if isinstance(model, DISCRETE):
        if X is not None or columns is not None:
            name = type(model).__name__
            raise ValueError(f"A {name} is drawn from its parameters alone: omit X and columns.")
        return profiles(model, ax=ax)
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
