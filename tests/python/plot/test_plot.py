import io
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.exceptions import NotFittedError
from sklearn.naive_bayes import GaussianNB

import gramian as gr


@pytest.fixture
def ax():
    return Figure(figsize=(3, 3), dpi=30).subplots()


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_ellipses_lie_at_one_and_two_deviations(blobs, ax, kind):
    X, _ = blobs()
    model = gr.GaussianMixture(2, covariance_type=kind, random_state=0).fit(X)
    assert gr.plot.mixture(model, X, columns=(3, 1), ax=ax) is ax
    spread = model.covariances_ if kind == "tied" else model.covariances_[1]
    block = (spread if spread.ndim == 2 else spread * np.eye(4))[np.ix_([3, 1], [3, 1])]
    circle = np.column_stack([np.cos(np.arange(6)), np.sin(np.arange(6))])
    for ellipse, deviations in zip(ax.patches[2:], (2, 1), strict=True):
        offsets = ellipse.get_patch_transform().transform(circle) - model.means_[1, [3, 1]]
        assert_allclose((offsets @ np.linalg.inv(block) * offsets).sum(axis=1), deviations**2)


def test_one_column_gives_the_density(ax):
    model = gr.GaussianMixture.from_parameters([0.25, 0.75], [[0], [5]], [1, 4], "spherical")
    x, density = gr.plot.mixture(model, [[0], [np.nan], [4]], ax=ax).lines[0].get_xydata().T
    assert_allclose(density, 0.25 * stats.norm.pdf(x) + 0.75 * stats.norm.pdf(x, 5, 2))
    assert legend_of(ax) == ["0: 25.0%", "1: 75.0%"]


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_a_dozen_components_differ_in_colour_and_their_legend_is_clear_of_the_axes(layout):
    model = gr.GaussianMixture.from_parameters([1 / 12] * 12, np.eye(12, 2), [1] * 12, "spherical")
    figure = Figure(layout=layout)
    left, right = figure.subplots(1, 2)
    legend = gr.plot.mixture(model, ax=left).get_legend()
    figure.draw_without_rendering()
    box = legend.get_window_extent()
    assert left.bbox.x1 <= box.x0 < box.x1 <= right.bbox.x0
    assert pdist([patch.get_edgecolor() for patch in left.patches[::2]]).min() > 0.25


def test_the_histogram_counts_rows_by_weight(ax):
    rows = pd.DataFrame({"x": [0.0, 0, 2, 2], "count": [1, 2, 9, 0]})
    gr.plot.mixture(gr.GaussianMixture().fit(rows[["x"]]), gr.scan(rows, weight="count"), ax=ax)
    assert_allclose([bar.get_height() for bar in ax.patches], [0.25, 0.75])


def test_any_classifier_needs_its_own_columns(blobs, ax):
    X, y = blobs(d=2)
    frame = pd.DataFrame(X, columns=["a", "b"])
    with pytest.raises(ValueError, match="the model's columns, in their order"):
        gr.plot.decision_regions(GaussianNB().fit(frame, y), frame[["b", "a"]], ax=ax)


def test_binomials_give_their_probabilities(ax):
    model = gr.BinomialMixture.from_parameters([0.5, 0.5], [[0.1, 0.2], [0.9, 0.5]])
    assert_array_equal(gr.plot.mixture(model, ax=ax).lines[1].get_ydata(), [0.9, 0.5])


def test_many_rows_are_sampled_from_the_whole_source(ax):
    rows = np.column_stack([np.arange(20_000.0), np.arange(20_000) % 7])
    gr.plot.mixture(gr.GaussianMixture().fit(rows), lambda: iter(np.split(rows, 4)), ax=ax)
    points = ax.collections[0].get_offsets()
    assert len(points) == 5000
    assert points[:, 0].mean() == pytest.approx(10_000, rel=0.05)


def test_regions_of_a_discriminant_are_those_of_its_two_columns(blobs, ax):
    X, y = blobs()
    model = gr.QuadraticDiscriminantAnalysis().fit(X, y)
    assert gr.plot.decision_regions(model, X, y, columns=(2, 0), resolution=20, ax=ax) is ax
    corners = ax.collections[0].get_coordinates().data
    centres = ((corners[1:, 1:] + corners[:-1, :-1]) / 2).reshape(-1, 2)
    wanted = gr.QuadraticDiscriminantAnalysis().fit(X[:, [2, 0]], y).predict(centres)
    assert_array_equal(ax.collections[0].get_array().ravel(), wanted)


@pytest.mark.parametrize("name", ["LinearDiscriminantAnalysis", "LogisticRegression"])
def test_names_stay_plain_text(blobs, ax, name):
    X, codes = blobs(d=3)
    # Drawing these as formulas would raise.
    frame = pd.DataFrame(X, columns=[r"$\oops$", "$x^$", "c"])
    y = np.array([r"$\bad$", "_hidden", "z"])[codes]
    gr.plot.decision_regions(getattr(gr, name)().fit(frame, y), frame, y, resolution=5, ax=ax)
    ax.figure.savefig(io.BytesIO())
    assert legend_of(ax) == [r"$\bad$", "_hidden", "z"]
    assert [ax.get_xlabel(), ax.get_ylabel()] == list(frame)[:2]


def test_the_spectrum_and_its_shares(blobs, ax):
    X, _ = blobs()
    values = np.linalg.svdvals(X - X.mean(axis=0))
    for given, count in [(gr.PCA(2).fit(X), 2), (values, 4)]:
        assert_allclose(gr.plot.spectrum(given, ax=ax).lines[-1].get_ydata(), values[:count])
        shares = np.cumsum(values**2)[:count] / np.sum(values**2)
        assert_allclose(ax.figure.axes[-1].lines[0].get_ydata(), shares)


def test_selection_stars_the_best_and_leaves_out_collapsed_fits(blobs, ax):
    X, _ = blobs(n=60)
    result = gr.select_mixture(X, [61, 1, 2], ["full", "diag"], random_state=0)
    full, _, star = gr.plot.selection(result, ax=ax).lines
    assert_array_equal(full.get_xdata(), [1, 2, 61])
    assert np.isnan(full.get_ydata()[-1])
    assert_allclose(star.get_xydata(), [[result.best_.n_components, result.best_.bic(X)]])


def test_convergence_follows_the_iterations(blobs, ax):
    X, y = blobs()
    mixture, logistic = gr.GaussianMixture(2, random_state=0), gr.LogisticRegression()
    for model, curve in [(mixture, "lower_bounds_"), (logistic, "loss_curve_")]:
        line = gr.plot.convergence(model.fit(X, y), ax=ax).lines[-1]
        assert_array_equal(line.get_ydata(), getattr(model, curve))


def test_a_bayesian_mixture_has_regions_and_a_lower_bound(blobs, ax):
    X, _ = blobs(d=3, distance=20)
    model = gr.BayesianGaussianMixture(n_components=3, random_state=0).fit(X)
    mesh = gr.plot.decision_regions(model, X, resolution=20, ax=ax).collections[0]
    corners = mesh.get_coordinates().data
    centres = ((corners[1:, 1:] + corners[:-1, :-1]) / 2).reshape(-1, 2)
    wanted = model.predict(np.c_[centres, np.full(400, X[:, 2].mean())])
    assert_array_equal(mesh.get_array().ravel(), wanted)
    assert gr.plot.convergence(model, ax=ax).get_ylabel() == "lower bound"


def test_bad_arguments_are_named(blobs, ax):
    X, y = blobs()
    model = gr.LinearDiscriminantAnalysis().fit(X, y)
    for function, arguments, options, error, message in [
        (gr.plot.mixture, [gr.GaussianMixture()], {}, NotFittedError, "not fitted"),
        (gr.plot.mixture, [model], {}, TypeError, "mixture"),
        (gr.plot.decision_regions, [model, X[:, :2]], {}, ValueError, "2 features"),
        (gr.plot.decision_regions, [model, X, y + 1], {}, ValueError, "y contains 3"),
        (gr.plot.decision_regions, [model, X], {"columns": [0]}, ValueError, "two columns"),
        (gr.plot.spectrum, [model], {}, TypeError, "PCA"),
        (gr.plot.selection, [model], {}, TypeError, "select_mixture"),
        (gr.plot.convergence, [model], {}, ValueError, "no iterations"),
    ]:
        with pytest.raises(error, match=message):
            function(*arguments, **options, ax=ax)
    assert not ax.has_data()


def test_a_missing_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"gramian\[plot\]"):
        gr.plot.spectrum([2, 1])
