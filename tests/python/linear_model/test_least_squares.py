import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn import linear_model
from sklearn.base import clone
from sklearn.metrics import r2_score

import gramian as gr


def draw(rng, n, d, targets=()):
    X = rng.normal(size=(n, d)) * rng.uniform(0.5, 3, d) + rng.normal(size=d)
    return X, X @ rng.normal(size=(d, *targets)) + rng.normal(size=(n, *targets)) + 2


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge"])
@pytest.mark.parametrize("shape", [(50, 4), (8, 20), (30, 100)])
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize("intercept", [True, False])
def test_equals_scikit_learn(rng, name, shape, targets, intercept):
    X, y = draw(rng, *shape, targets)
    weight, (new, new_y) = rng.uniform(0.5, 2, len(X)), draw(rng, 8, shape[1], targets)
    ours = getattr(gr, name)(fit_intercept=intercept).fit(X, y, weight)
    theirs = getattr(linear_model, name)(fit_intercept=intercept).fit(X, y, weight)
    for attribute in "coef_", "intercept_", "rank_", "singular_":
        if hasattr(theirs, attribute):
            found, expected = getattr(ours, attribute), getattr(theirs, attribute)
            assert_allclose(found, expected, atol=1e-10, strict=attribute != "rank_")
    assert_allclose(ours.predict(new), theirs.predict(new), atol=1e-10, strict=True)
    assert ours.score(new, new_y, weight[:8]) == pytest.approx(theirs.score(new, new_y, weight[:8]))


@pytest.mark.parametrize("shape", [(50, 4), (30, 100)])
def test_a_penalty_for_each_target(rng, shape):
    X, y = draw(rng, *shape, (3,))
    model = gr.Ridge([0, 1, 50]).fit(X, y)
    assert_allclose(model.coef_[0], linear_model.LinearRegression().fit(X, y[:, 0]).coef_)
    assert_allclose(model.coef_[1:], linear_model.Ridge(np.array([1, 50])).fit(X, y[:, 1:]).coef_)
    with pytest.raises(ValueError, match=r"alpha must have shape \(3,\)"):
        gr.Ridge([1, 2]).fit(X, y)


def test_units_and_offsets_do_not_matter(rng):
    a, b = np.tile([1.0, -1], 4), np.repeat([1.0, -1], 4)
    assert_allclose(gr.LinearRegression().fit(np.c_[1e7 * a, b], a + b).coef_, [1e-7, 1], 1e-14)
    X, y = rng.integers(100, size=(200, 3)), rng.normal(size=200)
    units = 2.0 ** np.array([-100, 0, 100])
    moved = (X + 1e12) * units
    plain, model = gr.LinearRegression().fit(X, y), gr.LinearRegression().fit(moved, y)
    assert_allclose(model.coef_ * units, plain.coef_, 1e-12)
    assert_allclose(model.predict(moved), plain.predict(X), atol=1e-12)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_collinear_columns_get_the_least_norm(rng, dtype):
    X, y = draw(rng, 100, 3)
    X = np.c_[X, X[:, 0] + 3 * X[:, 1], np.full(100, 0.1)]
    model = gr.LinearRegression().fit(X.astype(dtype), y)
    expected = np.linalg.lstsq(X - X.mean(axis=0), y, rcond=1e-10)[0]
    assert_allclose(model.coef_, expected, atol=100 * np.finfo(dtype).eps)
    assert model.rank_ == 3
    assert model.coef_.dtype == model.predict(X.astype(dtype)).dtype == dtype
    assert_array_equal(np.isinf(model.coef_stderr_), [True, True, False, True, True])


@pytest.mark.parametrize("heavy", [1e10, 1e14, 1e20])
def test_one_heavy_row_does_not_make_float32_columns_constant(rng, heavy):
    years = np.arange(1990, 2020, dtype=np.float32)
    y, weight = years / 2 + rng.normal(size=30), np.where(years == 1993, heavy, 1)
    # The line goes through the heavy row.
    run, rise = years - years[3], y - y[3]
    whole, parts = gr.LinearRegression().fit(years[:, None], y, weight), gr.LinearRegression()
    for rows in slice(10), slice(10, None):
        parts.partial_fit(years[rows, None], y[rows], weight[rows])
    assert_allclose([whole.coef_, parts.coef_], run @ rise / (run @ run), 1e-6)


@pytest.mark.parametrize("width", [0, 100])
def test_tol_lowers_the_rank(rng, width):
    X, y = draw(rng, 40, 2)
    X = np.c_[X, X[:, 0] + 1e-8 * rng.normal(size=40), np.zeros((40, width))]
    assert gr.LinearRegression().fit(X, y).rank_ == 3
    model = gr.LinearRegression(tol=1e-6).fit(X, y)
    assert model.rank_ == 2
    assert_allclose(model.coef_, np.linalg.lstsq(X - X.mean(axis=0), y, 1e-6)[0], atol=1e-6)


@pytest.mark.parametrize("width", [0, 100])
def test_standard_errors_count_weights_as_rows(rng, width):
    (X, y), weight = draw(rng, 30, 1), rng.integers(0, 4, 30)
    expected = stats.linregress(X[:, 0].repeat(weight), y.repeat(weight))
    X[weight == 0], y[weight == 0] = np.nan, np.inf
    model = gr.LinearRegression().fit(np.c_[X, np.zeros((30, width))], y, weight)
    assert model.coef_stderr_[0] == pytest.approx(expected.stderr)
    assert model.intercept_stderr_ == pytest.approx(expected.intercept_stderr)
    lines = model.summary().splitlines()
    assert f"R-squared {expected.rvalue**2:.6g}" in lines[1]
    assert float(lines[4].split()[4]) == pytest.approx(expected.pvalue, rel=0.01)


def test_summary_keeps_names_as_text(rng):
    X, y = draw(rng, 30, 3, (2,))
    model = gr.LinearRegression().fit(pd.DataFrame(X, columns=["<b>$x$", "{0}%s", "a\nb"]), y)
    lines = repr(model.summary()).splitlines()
    assert [line.split()[0] for line in lines[3:7]] == ["(intercept)", "<b>$x$", "{0}%s", r"'a\nb'"]
    assert "target 1" in lines[8]
    with pytest.raises(ValueError, match="no penalty"):
        gr.Ridge(0).fit(X, y).set_params(alpha=1).fit(X, y).summary()
    assert np.isnan(gr.LinearRegression().fit(X[:4], y[:4]).coef_stderr_).all()


def test_very_wide_rows_make_no_square_matrix(rng):
    X, y = sparse.random_array((6, 200_000), density=0.01, random_state=rng), rng.normal(size=6)
    assert_allclose(gr.LinearRegression().fit(X, y).predict(X), y, atol=1e-10)
    with pytest.raises(ValueError, match=r"500000 columns need about .* GiB"):
        gr.Ridge(solver="cholesky").fit(sparse.eye_array(500_000), np.ones(500_000))


@pytest.mark.parametrize("model", [gr.LinearRegression(), gr.Ridge(2.0, fit_intercept=False)])
@pytest.mark.parametrize(("d", "size"), [(4, 1), (4, 33), (70, 9)])
def test_partial_fit_and_merge_are_exact(rng, model, d, size):
    X, y = draw(rng, 90, d, (2,))
    X, weight, stepwise = X + 100, rng.uniform(0.5, 2, 90), clone(model)
    for stop in range(size, 90 + size, size):
        stepwise.partial_fit(*(part[stop - size : stop] for part in (X, y, weight)))
        whole = clone(model).fit(X[:stop], y[:stop], weight[:stop])
        assert_allclose(stepwise.coef_, whole.coef_, atol=1e-9)
    first = clone(model).fit(X[:20], y[:20], weight[:20])
    merged = first.merge(clone(model).fit(X[20:], y[20:], weight[20:]))
    for name in (name for name in vars(whole) if name.endswith("_") and name != "solver_"):
        assert_allclose(getattr(merged, name), getattr(whole, name), atol=1e-8, err_msg=name)
    with pytest.raises(ValueError, match=r"y has 1 column.* but had 2"):
        merged.partial_fit(X, y[:, 0])


def test_what_cannot_be_exact_is_refused(rng):
    X, y = draw(rng, 20, 2)
    with pytest.raises(ValueError, match='cannot be exact with solver="sgd"'):
        gr.Ridge(solver="sgd").partial_fit(X, y)
    with pytest.raises(ValueError, match="after a fit with groups"):
        gr.Ridge().fit(X, y, groups=np.arange(20) % 2).partial_fit(X, y)


@pytest.mark.parametrize("options", [{}, {"solver": "gd"}, {"groups": [0, 0, 1, 1]}])
@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 2, np.nan, 3], "y contains NaN .* row 2"),
        (pd.Series([1, None, 2, 3], dtype="Int64"), "y contains NaN .* row 1"),
        (pl.DataFrame({"a": [1, 2, 3, 4], "b": [1, 2, 3, None]}), "NaN .* row 3, column 1"),
        ([1, 2, 3, np.inf], "y contains infinity at row 3"),
        ([1, 1e200, 3, 4], "y contains 1e.200 at row 1"),
        ([1, 2, "3", 4], "y contains the text '3' at row 2"),
        ([1, 2, 3], "y has 3 entries"),
        (np.ones((4, 1, 1)), "y must have shape"),
    ],
)
def test_a_bad_target_is_named_and_changes_nothing(options, y, message):
    X = [[0.0], [1], [3], [7]]
    model = gr.LinearRegression(solver=options.get("solver", "auto")).fit(X, [1, 2, 3, 4])
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, groups=options.get("groups"))
    assert pickle.dumps(model) == before


def test_coefficients_set_by_hand_are_used(rng):
    X, y = draw(rng, 20, 2)
    for model in gr.LinearRegression().fit(X, y), gr.LinearRegression():
        model.coef_, model.intercept_ = np.array([1, 2]), 3
        assert_allclose(model.predict(X), X @ [1, 2] + 3)
    assert model.score(X, np.ones(20)) == r2_score(np.ones(20), model.predict(X))


def test_polyfit(rng):
    x, y, weight = rng.normal(size=30), rng.normal(size=(30, 2)), rng.uniform(0, 2, 30)
    expected = np.polynomial.polynomial.polyfit(x, y, 4, w=np.sqrt(weight))
    assert_allclose(gr.polyfit(x, y, 4, sample_weight=weight), expected, atol=1e-12)
    assert_allclose(gr.polyfit(x, y[:, 0], 0), [y[:, 0].mean()])
    with pytest.warns(np.exceptions.RankWarning, match="only 2 of the 4"):
        coefficients = gr.polyfit([1, 2, 2], [3, 4, 6], 3)
    assert_allclose(np.polynomial.polynomial.polyval([1, 2], coefficients), [3, 5])
    with pytest.raises(ValueError, match="x is nan at row 1"):
        gr.polyfit([0, None, 2], [1, 2, 3], 1)
    with pytest.raises(ValueError, match="at most 64"):
        gr.polyfit(x, y, 10**9)


def test_a_power_that_float32_cannot_hold_is_named_if_the_target_needs_it(rng):
    year = rng.integers(1990, 2021, 500)
    powers, scaled = np.float32(year[:, None] ** [1, 2, 3]), (year - 2005) / 9
    quadratic = scaled + scaled**2 + rng.normal(0, 0.3, 500)
    assert gr.LinearRegression().fit(powers, quadratic).rank_ == 2
    with pytest.warns(UserWarning, match="only rounding error in column.*ignored"):
        assert gr.LinearRegression().fit(powers, quadratic + scaled**3).rank_ == 2
    centred = np.float32((year[:, None] - 2005) ** [1, 2, 3])
    assert gr.LinearRegression().fit(centred, quadratic + scaled**3).rank_ == 3
