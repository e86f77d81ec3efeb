"""The lasso, the elastic net and positive coefficients, judged by their optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from sklearn import datasets, linear_model
from sklearn.exceptions import ConvergenceWarning

import gramian as gr


def table(kind, n, d, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d))
    if kind == "sparse":
        X = np.abs(X) * (random.random((n, d)) < 0.03)
        X[:, 0] = 1000 + random.normal(size=n)
    elif kind == "dummies":
        X = np.hstack([np.eye(5)[random.integers(5, size=n)] for _ in range(d // 5)])
        X[:, -1], X[:, -2] = X[:, 0], 3
    elif kind != "plain":
        X = X / 100 + random.normal(size=(n, 3)) @ random.normal(size=(3, d))
    y = X[:, :8] @ random.normal(size=8) + random.normal(size=n) / 3 + 5
    if kind == "units":
        X = (X + random.normal(size=d) * 100) * 10 ** random.uniform(-3, 2, d)
    return sparse.csr_array(X) if kind == "sparse" else X, y


def violation(model, X, y, weight, alpha, l1_ratio):
    """Return the worst failure of an optimality condition, as a share of the L1 penalty."""
    X = np.asarray(X.toarray() if sparse.issparse(X) else X, np.longdouble)
    if model.fit_intercept:
        assert abs(np.average(y - model.predict(X.astype(float)), weights=weight)) < 1e-9
        X, y = X - np.average(X, 0, weight), y - np.average(y, weights=weight)
    coef, l1 = model.coef_, alpha * l1_ratio
    slopes = X.T @ (weight * (y - X @ coef)) / weight.sum() - alpha * (1 - l1_ratio) * coef
    at_zero = ((slopes if model.positive else np.abs(slopes)) - l1).clip(min=0)
    return np.where(coef == 0, at_zero, np.abs(slopes - l1 * np.sign(coef))).max() / l1


SHAPES = [("units", 500, 40), ("correlated", 500, 40), ("dummies", 300, 40), ("plain", 5, 9)]
SHAPES += [("plain", 60, 400), ("units", 60, 200), ("dummies", 50, 200), ("sparse", 400, 900)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0.02])
@pytest.mark.parametrize("positive", [False, True])
def test_the_default_fit_is_the_optimum(shape, l1_ratio, positive):
    X, y = table(*shape)
    weight = np.random.default_rng(1).integers(3, size=len(y)) + np.eye(len(y))[0] / 2
    for l1 in (0.3, 0.003):
        alpha = l1 / l1_ratio
        model = gr.ElasticNet(alpha, l1_ratio=l1_ratio, positive=positive).fit(X, y, weight)
        assert violation(model, X, y, weight, alpha, l1_ratio) < 1e-8
        assert 0 <= model.dual_gap_ < 1e-8
        assert not positive or model.coef_.min() >= 0


@pytest.mark.parametrize("shape", [("plain", 200, 20), ("plain", 40, 100), ("sparse", 300, 500)])
def test_without_an_intercept(shape):
    X, y = table(*shape)
    model = gr.Lasso(0.02, fit_intercept=False).fit(X, y)
    assert violation(model, X, y, np.ones(len(y)), 0.02, 1) < 1e-7
    assert model.intercept_ == 0


def test_orthogonal_columns_are_soft_thresholded_to_exact_zeros():
    X = np.linalg.qr(np.random.default_rng(0).normal(size=(50, 5)))[0] * 50**0.5
    slopes = np.array([3, -2, 1, 0.5, 0])
    model = gr.ElasticNet(2, fit_intercept=False).fit(X, X @ slopes)
    assert_allclose(model.coef_, [1, -0.5, 0, 0, 0], rtol=1e-13)
    assert model.sparse_coef_.nnz == 2


@pytest.mark.parametrize("load", [datasets.load_wine, datasets.load_breast_cancer])
def test_real_raw_columns_agree_with_least_angle_regression(load):
    X, y = load(return_X_y=True)
    for alpha in (0.1, 1e-3):
        model, expected = gr.Lasso(alpha).fit(X, y), linear_model.LassoLars(alpha).fit(X, y)
        assert_allclose(model.coef_, expected.coef_, atol=1e-8)
        assert violation(model, X, y, np.ones(len(y)), alpha, 1) < 1e-8


@pytest.mark.parametrize(("shape", "t"), [(("plain", 100, 10), 70), (("plain", 30, 80), 2)])
def test_each_target_is_fitted_by_itself(shape, t):
    X, y = table(*shape)
    Y = y[:, None] * np.linspace(-1, 2, t) + X[:, np.arange(t) % 10]
    model = gr.Lasso(0.1).fit(X, Y)
    assert model.dual_gap_.shape == np.shape(model.n_iter_) == (t,)
    for target in (0, t - 1):
        alone = gr.Lasso(0.1).fit(X, Y[:, target])
        assert_allclose(model.predict(X)[:, target], alone.predict(X), rtol=1e-10)


def test_no_penalty_is_least_squares_and_no_l1_is_ridge():
    X, y = table("units", 200, 10)
    assert_array_equal(gr.Lasso(0).fit(X, y).coef_, gr.LinearRegression().fit(X, y).coef_)
    ridge = linear_model.Ridge(0.1 * 200, solver="svd").fit(X, y)
    assert_allclose(gr.ElasticNet(0.1, l1_ratio=0).fit(X, y).coef_, ridge.coef_, rtol=1e-8)


def test_the_gap_bounds_an_unfinished_fit_and_a_warm_start_goes_on():
    X, y = table("plain", 100, 600)

    def objective(model):
        return np.square(y - model.predict(X)).mean() / 2 + 0.002 * np.abs(model.coef_).sum()

    best = objective(gr.Lasso(0.002).fit(X, y))
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        model = gr.Lasso(0.002, max_iter=1, warm_start=True).fit(X, y)
    assert 0 < objective(model) - best <= model.dual_gap_
    rough = gr.Lasso(0.002, tol=1e-2).fit(X, y)
    assert objective(rough) - best <= rough.dual_gap_ <= 1e-2 * y.var()
    assert objective(model.set_params(max_iter=100).fit(X, y)) == pytest.approx(best, rel=1e-12)
    assert model.fit(X, y).n_iter_ == 0


def test_a_fit_on_the_rows_keeps_none_unless_asked_to():
    X, y = table("plain", 40, 100)
    with pytest.raises(ValueError, match="precompute=True"):
        gr.Lasso(0.1).fit(X[:20], y[:20]).partial_fit(X[20:], y[20:])
    model = gr.Lasso(0.1, precompute=True).fit(X[:20], y[:20]).partial_fit(X[20:], y[20:])
    assert_allclose(model.coef_, gr.Lasso(0.1).fit(X, y).coef_, atol=1e-12)


def test_a_million_sparse_columns_need_no_square_matrix():
    X = sparse.eye_array(50, 10**6, format="csr")
    model = gr.Lasso(0.1, fit_intercept=False).fit(X, np.arange(50.0))
    assert_allclose(model.coef_[:51], np.append((np.arange(50) - 5).clip(min=0), 0), atol=1e-12)


@pytest.mark.parametrize("shape", [("plain", 100, 10), ("plain", 30, 80), ("sparse", 100, 200)])
def test_paths(shape):
    X, y = table(*shape)
    X = X[:, 1:]
    alphas, coefs, _ = gr.enet_path(X, y, l1_ratio=0.8, alphas=8, eps=0.02)
    grid = np.abs(X.T @ y).max() / (0.8 * len(y)) * np.geomspace(1, 0.02, 8)
    expected = linear_model.enet_path(X, y, l1_ratio=0.8, alphas=grid, tol=1e-13, max_iter=10**5)
    assert_allclose(alphas, grid, rtol=1e-12)
    assert_allclose(coefs, expected[1], atol=1e-7)
    assert not coefs[:, 0].any()
    with pytest.raises(ValueError, match="multi-task"):
        gr.lasso_path(X, np.column_stack([y, y]))


@pytest.mark.parametrize("shape", [("units", 300, 20), ("dummies", 200, 30), *SHAPES[-4::3]])
@pytest.mark.parametrize("alpha", [0, 2])
def test_positive_least_squares_is_scipys(shape, alpha):
    X, y = table(*shape)
    X, d = X[:, :300], min(shape[2], 300)
    model = gr.Ridge(alpha, positive=True) if alpha else gr.LinearRegression(positive=True)
    coef, dense = model.fit(X, y).coef_, X.toarray() if sparse.issparse(X) else X
    A = np.vstack([dense - dense.mean(axis=0), alpha**0.5 * np.eye(d)])
    b = np.append(y - y.mean(), np.zeros(d))
    assert coef.min() == 0
    assert np.linalg.norm(A @ coef - b) == pytest.approx(optimize.nnls(A, b)[1], 1e-10, 1e-9)


def test_a_positive_fit_keeps_the_digits_of_a_polynomial():
    X = np.arange(21.0)[:, None] ** np.arange(1, 6)
    assert_allclose(gr.LinearRegression(positive=True).fit(X, X.sum(axis=1)).coef_, 1, rtol=1e-12)


def test_a_positive_fit_has_no_standard_errors():
    X, y = table("plain", 50, 8)
    model = gr.LinearRegression().fit(X, y).set_params(positive=True).fit(X, y)
    assert not any(hasattr(model, name) for name in ("coef_stderr_", "coef_cov_", "rank_"))
    with pytest.raises(ValueError, match="positive=False"):
        model.summary()
    with pytest.raises(ValueError, match="positive=True does not take groups"):
        model.fit(X, y, groups=np.arange(50) % 3)
    for options in ({"cov_type": "HC1"}, {"solver": "gd"}):
        with pytest.raises(ValueError, match="positive=True"):
            gr.LinearRegression(positive=True, **options).fit(X, y)


@pytest.mark.parametrize(
    "options", [{"alpha": -1}, {"l1_ratio": 2}, {"max_iter": 0}, {"selection": "greedy"}]
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        gr.ElasticNet(**options).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("shape", [(60, 8), (20, 80)])
def test_offsets_that_swamp_a_fit_without_an_intercept_give_a_warning(shape):
    X, y = table("plain", *shape)
    X[:, 0] += 1e9
    gr.Lasso(0.1, fit_intercept=False).fit(X, y)  # One such column only plays the intercept.
    X[:, 1] += 1e9
    gr.Lasso(0.1).fit(X, y)
    for fit in (
        gr.Lasso(0.1, fit_intercept=False).fit,
        gr.LassoCV(alphas=2, fit_intercept=False).fit,
        gr.lasso_path,
    ):
        with pytest.warns(ConvergenceWarning, match="million deviations in columns 0, 1"):
            fit(X, y)


@pytest.mark.parametrize("degree", [4, 6])
def test_columns_too_dependent_for_a_weak_penalty_give_a_warning(rng, degree):
    years = 1990 + 10 * (z := rng.normal(size=120))
    X, y = years[:, None] ** np.arange(1, degree + 1), np.sin(2 * z)
    gr.Lasso(1e-9).fit(X[:, :2], y)
    with pytest.warns(ConvergenceWarning, match="to seven digits"):
        gr.Lasso(1e-9).fit(X, y)
