from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit

import gramian as gr


def axes(*shape, **options):
    return Figure(figsize=(7, 7), dpi=30, layout="constrained").subplots(*shape, **options)


def two_gaussians():
    return gr.GaussianMixture.from_parameters([0.5, 0.5], [[-1, 0], [1, 0]], [1, 1], "spherical")


def test_pairs_have_each_pair_below_and_each_marginal_on_the_diagonal(blobs):
    frame = pd.DataFrame(blobs()[0], columns=["a", "b", "$c^$", "d"])
    model, names = gr.GaussianMixture(2, random_state=0).fit(frame), ["d", "$c^$", "a"]
    grid = gr.plot.pairs(model, frame, columns=names, ax=axes(3, 3))
    assert [panel.get_xlabel() for panel in grid[-1]] == names
    for i, j in zip(*np.tril_indices(3, -1), strict=True):
        drawn = grid[i, j].collections[0].get_offsets().tolist()
        assert sorted(drawn) == sorted(frame[[names[j], names[i]]].to_numpy().tolist())
        assert grid[i, j].get_ylim() == grid[i, i].get_xlim()
    x, density = grid[1, 1].lines[0].get_xydata().T
    parts = stats.norm.pdf(x[:, None], model.means_[:, 2], model.covariances_[:, 2, 2] ** 0.5)
    assert_allclose(density, parts @ model.weights_)


@pytest.mark.parametrize("m", [2, 3])
def test_the_legend_of_pairs_covers_no_panel(m):
    model = gr.GaussianMixture.from_parameters([1 / 14] * 14, np.eye(14, m), [1] * 14, "spherical")
    grid = gr.plot.pairs(model, ax=axes(m, m))
    grid[0, 0].figure.draw_without_rendering()
    box = grid[0, -1].get_legend().get_window_extent()
    assert not any(box.overlaps(panel.bbox) for panel in grid[np.tril_indices(m)])


def test_students_t_is_drawn_with_its_tails():
    model = gr.StudentMixture.from_parameters([1], [[0, 3]], [[[1, 1], [1, 4]]], df=2)
    x, density = gr.plot.pairs(model, ax=axes(2, 2))[1, 1].lines[0].get_xydata().T
    assert_allclose(density, stats.t.pdf(x, 2, 3, 2))


def test_uncertainty_is_the_smaller_posterior(rng):
    X = rng.normal(size=(50, 2))
    x, height = (
        gr.plot.uncertainty(two_gaussians(), X, columns=[0], ax=axes())
        .collections[0]
        .get_offsets()
        .data.T
    )
    assert_allclose(height, expit(-2 * np.abs(x)))
    dots = gr.plot.uncertainty(two_gaussians(), X, ax=axes()).collections[0]
    assert_array_equal(dots.get_sizes().argsort(), (-np.abs(dots.get_offsets()[:, 0])).argsort())
    for rows in X, lambda: np.split(X, 2):
        steps = gr.plot.uncertainty(two_gaussians(), rows, ranked=True, ax=axes()).patches[0]
        assert_allclose(steps.get_data().values, np.sort(height))


def test_a_mixture_of_counts_has_ranked_uncertainties():
    model = gr.BinomialMixture.from_parameters([0.5, 0.5], [[0.1], [0.7]])
    steps = gr.plot.uncertainty(model, [[0], [1]], ax=axes()).patches[0]
    assert_allclose(steps.get_data().values, [0.1 / 0.8, 0.3 / 1.2])


def test_a_wild_cell_is_counted_and_not_drawn(rng):
    X = np.vstack([rng.normal(size=(99, 2)), [1e6, 0]])
    for draw in gr.plot.mixture, partial(gr.plot.decision_regions, resolution=9):
        ax = draw(two_gaussians(), X, ax=axes())
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("column 0 (1 off the scale)", "column 1")
        assert ax.get_xlim()[1] < 10
    bars = gr.plot.mixture(two_gaussians(), X, columns=[0], ax=axes()).patches
    assert sum(bar.get_width() * bar.get_height() for bar in bars) == pytest.approx(0.99)


def test_a_poor_form_leaves_the_good_ones_room(blobs):
    X = blobs(distance=8)[0] * [1, 1, 1, 1e9]
    ax = gr.plot.selection(gr.select_mixture(X, range(1, 6), random_state=0), ax=axes())
    *good, poor = (line.get_xydata() for line in ax.lines[:4])
    assert np.nanmin(poor[:, 1]) > ax.get_ylim()[0] + 10 * np.ptp(np.array(good)[..., 1])
    assert np.nanmax(poor[:, 1]) < ax.get_ylim()[1]
    assert np.ptp(ax.transData.transform(np.vstack(good))[:, 1]) > 0.3 * ax.bbox.height


def test_bad_arguments_are_named():
    model, X = two_gaussians(), np.eye(2)
    for function, arguments, options, error, message in [
        (gr.plot.pairs, [gr.PCA()], {}, TypeError, "mixture"),
        (gr.plot.pairs, [model], {"columns": [0]}, ValueError, "2 to 12 columns"),
        (gr.plot.pairs, [model], {"ax": axes()}, ValueError, r"shape \(2, 2\)"),
        (gr.plot.pairs, [model], {"ax": axes(2, 2, sharey=True)}, ValueError, "sharey"),
        (gr.plot.uncertainty, [gr.PCA(), X], {}, TypeError, "mixture"),
        (gr.plot.uncertainty, [model, X], {"ranked": True, "columns": [0]}, ValueError, "omit"),
    ]:
        with pytest.raises(error, match=message):
            function(*arguments, **options)
