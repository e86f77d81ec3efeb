import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import lsqr
from sklearn.model_selection import GridSearchCV

import gramian as gr


def panel(rng, design, n=300):
    first, second = rng.integers(24, size=n), rng.integers(6, size=n)
    groups = {
        "one": first[:, None],
        "crossed": np.c_[first, second],
        "smaller first": np.c_[second, first],
        "disconnected": np.c_[first, second + 6 * (first % 3)],
        "nested": np.c_[first, first // 4],
    }[design]
    X = rng.normal(size=(n, 3)) + groups.sum(axis=1, keepdims=True) / 5
    return X, X @ [1, -2, 3] + np.sin(groups).sum(axis=1) + rng.normal(size=n), groups


def with_dummies(X, groups):
    return np.column_stack([X, *(column[:, None] == np.unique(column) for column in groups.T)])


@pytest.mark.parametrize("design", ["one", "crossed", "smaller first", "disconnected", "nested"])
@pytest.mark.parametrize("chunked", [False, True])
def test_equals_the_fit_with_dummy_columns(rng, design, chunked, small_chunks):
    (X, y, groups), weight = panel(rng, design), rng.integers(1, 4, 300)
    A = with_dummies(X, groups) * np.sqrt(weight)[:, None]
    expected, _, rank, _ = np.linalg.lstsq(A, y * np.sqrt(weight))
    fitted = with_dummies(X, groups) @ expected
    variance = weight @ (y - fitted) ** 2 / (weight.sum() - rank)
    if chunked:
        small_chunks()
    junk = np.full((40, 3), np.nan)
    model = gr.LinearRegression().fit(
        np.r_[junk, X],
        np.r_[junk[:, 0], y],
        np.r_[np.zeros(40), weight],
        np.r_[junk[:, : groups.shape[1]], groups],
    )
    assert_allclose(model.coef_, expected[:3], 1e-11)
    assert_allclose(model.coef_stderr_**2, variance * (np.linalg.pinv(A, 1e-12)[:3] ** 2).sum(1))
    assert_allclose(model.predict(X, groups), fitted, atol=1e-10)
    assert f"{weight.sum() - rank} residual degrees" in model.summary()
    total = model.intercept_ + X @ model.coef_
    for labels, levels, effects in zip(
        groups.T, model.group_levels_, model.group_effects_, strict=True
    ):
        total += effects[levels.searchsorted(labels)]
        assert weight @ effects[levels.searchsorted(labels)] == pytest.approx(0, abs=1e-9)
    assert_allclose(total, fitted, atol=1e-10)


def test_ridge_leaves_the_effects_unpenalised(rng):
    X, y, groups = panel(rng, "one")
    A, y = with_dummies(X, groups), np.c_[y, rng.normal(size=300)]
    expected = np.linalg.solve(A.T @ A + np.diag([50] * 3 + [0] * 24), A.T @ y)
    model = gr.Ridge(50, fit_intercept=False).fit(X, y, groups=groups)
    assert_allclose(model.coef_, expected[:3].T)
    assert_allclose(model.group_effects_[0], expected[3:])
    assert_allclose(model.predict(X, groups), A @ expected)


def test_offsets_cost_nothing(rng):
    X, y, groups = panel(rng, "crossed")
    X, y = np.round(X * 64), np.round(y * 64)
    expected = gr.LinearRegression().fit(X, y, groups=groups).coef_
    assert_allclose(gr.LinearRegression().fit(X + 1e13, y - 1e13, groups=groups).coef_, expected)
    apart = X + 1e11 * groups[:, :1]
    assert_allclose(gr.LinearRegression().fit(apart, y, groups=groups).coef_, expected, 1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_absorbed_column_is_named(rng, dtype):
    X, y, groups = panel(rng, "crossed", 20_000)
    age = 1990.1 + np.cos(groups[:, 0]) * 17 - groups[:, 1] / 3
    frame = pd.DataFrame(np.c_[X, age].astype(dtype), columns=[*"abc", "age"])
    expected = gr.LinearRegression().fit(X.astype(dtype), y, groups=groups)
    with pytest.warns(UserWarning, match=r"groups absorb column 3 \('age'\)"):
        model = gr.LinearRegression().fit(frame, y, groups=groups)
    assert_allclose(model.coef_, [*expected.coef_, 0], 1e-6)
    assert_allclose(model.coef_stderr_, [*expected.coef_stderr_, np.inf], 1e-6)
    assert_allclose(model.predict(frame, groups), expected.predict(X, groups), atol=1e-4)


def test_an_absorbed_combination_lowers_the_rank(rng):
    X, y, groups = panel(rng, "one")
    for spread in 1e6, 30:
        wider = np.c_[X, X[:, 0] + spread * np.cos(groups[:, 0])]
        model = gr.LinearRegression().fit(wider, y, groups=groups)
        assert model.rank_ == 3
    assert_array_equal(np.isinf(model.coef_stderr_), [True, False, False, True])


@pytest.mark.parametrize(
    "wrap",
    [
        lambda names, years: list(zip(names, years, strict=True)),
        lambda names, years: pd.DataFrame({"a": pd.Categorical(names), "b": years}),
        lambda names, years: pd.DataFrame({"a": names, "b": pd.to_datetime(years, unit="D")}),
        lambda names, years: pl.DataFrame({"a": names, "b": np.divide(years, 2)}),
        lambda names, years: pa.table({"a": names, "b": years}),
    ],
)
def test_labels_as_users_hold_them(rng, wrap, small_chunks):
    X, y, groups = panel(rng, "crossed")
    expected = gr.LinearRegression().fit(X, y, groups=groups).predict(X, groups)
    held = wrap([f"firm {code}" for code in groups[:, 0]], groups[:, 1].tolist())
    small_chunks()
    assert_allclose(gr.LinearRegression().fit(X, y, groups=held).predict(X, held), expected)


def test_what_the_fit_did_not_see_is_named(rng):
    X, y, groups = panel(rng, "disconnected")
    model = gr.LinearRegression().fit(X, y, groups=groups)
    bare = model.intercept_ + X[:1] @ model.coef_
    with pytest.warns(UserWarning, match="did not see group 'new' in column 0"):
        assert_allclose(model.predict(X[:1], [["new", 0]]), bare + model.group_effects_[1][0])
    with pytest.warns(UserWarning, match="none are given"):
        assert_allclose(model.predict(X[:1]), bare)
    with pytest.warns(UserWarning, match="connect the two groups of row 1,"):
        model.predict(X[:2], [[0, 0], [0, 6]])
    with pytest.raises(ValueError, match="fitted with 2"):
        model.predict(X, groups[:, 0])
    assert not hasattr(model.fit(X, y), "group_effects_")


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (["a", None, "b"], "None at row 1, .* cannot be missing"),
        ([1, 2, np.nan], "nan at row 2, .* cannot be missing"),
        (pl.Series(["a", "b", None]), "row 2, .* cannot be missing"),
        (["a", "b", 1], "1 at row 2, .* mixed"),
        ([1, 2], "groups has 2 entries"),
        (np.ones((3, 3)), "dummy columns"),
    ],
)
def test_bad_groups(groups, message):
    with pytest.raises(ValueError, match=message):
        gr.Ridge().fit([[1], [2], [4]], [1, 2, 3], groups=groups)


def test_limits():
    x = np.arange(400_000)
    model = gr.LinearRegression().fit(x[:, None], 2 * x + x // 2 % 7, groups=x // 2)
    assert model.coef_ == pytest.approx(2)
    with pytest.raises(ValueError, match=r"20,000 levels, .* at most 10,000"):
        model.fit(x[:, None], x, groups=np.c_[x // 2, x % 20_000])
    with pytest.raises(ValueError, match='solver="gd" does not take groups'):
        model.set_params(solver="gd").fit(x[:, None], x, groups=x)


def test_a_search_routes_the_groups(rng):
    X, y, groups = panel(rng, "crossed")
    with sklearn.config_context(enable_metadata_routing=True):
        ridge = gr.Ridge().set_fit_request(groups=True).set_score_request(groups=True)
        search = GridSearchCV(ridge, {"alpha": [0.1, 1e4]}).fit(X, y, groups=groups)
    assert search.best_params_ == {"alpha": 0.1}
    assert search.best_score_ > 0.9


def test_grunfeld(reference_data):
    data = pd.read_csv(reference_data / "Grunfeld.csv")
    model = gr.LinearRegression().fit(data[["value", "capital"]], data.inv, groups=data.firm)
    assert_allclose(model.coef_, [0.11012, 0.31007], atol=5e-6)
    assert_allclose(model.coef_stderr_, [0.01186, 0.01735], atol=6e-6)


def test_insteval_with_both_factors(reference_data):
    data = pd.read_csv(reference_data / "InstEval.csv")
    X, groups = data[["service", "lectage"]], data[["s", "d"]]
    model = gr.LinearRegression().fit(X, data.y, groups=groups)
    dummies = sklearn.preprocessing.OneHotEncoder().fit_transform(groups)
    A = sparse.hstack([X.to_numpy(float), dummies]).tocsc()
    lengths = sparse.linalg.norm(A, axis=0)
    expected = lsqr(A / lengths, data.y, atol=1e-13, btol=1e-13)[0] / lengths
    assert_allclose(model.coef_, expected[:2], 1e-7)
    assert_allclose(model.predict(X, groups), A @ expected, atol=1e-7)
    assert f"{len(data) - 2972 - 1128 + 1 - 2:,} residual degrees" in model.summary()
