import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

import gramian as gr


def drawn(model, **options):
    ax = gr.plot.profiles(model, ax=Figure(layout="constrained").subplots(), **options)
    ax.figure.draw_without_rendering()
    return ax


def test_levels_are_grouped_by_column_and_stay_text():
    X = pd.DataFrame({"$a$": ["$x", "_y", "_y", "_y"], "b": [1, 2, 3, 3], "c": 0})
    ax = drawn(gr.CategoricalMixture().fit(X), columns=["b", "$a$"])
    assert_allclose(ax.lines[0].get_ydata(), [0.25, 0.25, 0.5, np.nan, 0.25, 0.75])
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["1", "2", "3", "$x", "_y"]
    assert [tick.get_text() for tick in ax.child_axes[0].get_xticklabels()] == ["b", "$a$"]
    ax = drawn(gr.CategoricalMixture().fit(X), columns=["$a$"])
    assert_allclose(ax.lines[0].get_ydata(), [0.75])
    assert ax.get_xticklabels()[0].get_text() == "$a$ = _y"


def test_a_dozen_components_have_their_own_colours_and_a_legend_off_the_data(rng):
    rates = rng.uniform(1, 9, (12, 5))
    ax = drawn(gr.PoissonMixture.from_parameters(np.full(12, 1 / 12), rates))
    assert_allclose([line.get_ydata() for line in ax.lines], rates)
    assert len({tuple(line.get_color()) for line in ax.lines}) == 12
    assert not ax.get_legend().get_window_extent().overlaps(ax.bbox)


def test_rates_of_many_sizes_keep_zero_in_view():
    ax = drawn(gr.PoissonMixture.from_parameters([1], [[0, 1, 3, 20, 1e5]]))
    assert ax.get_yscale() == "symlog"
    assert ax.get_ylim()[0] < 0 < 1e5 < ax.get_ylim()[1]


def test_other_models_are_refused():
    with pytest.raises(TypeError, match="not GaussianMixture"):
        drawn(gr.GaussianMixture())
    with pytest.raises(NotFittedError):
        drawn(gr.CategoricalMixture())
