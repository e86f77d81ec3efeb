"""Penalties chosen on held-out rows, beside scikit-learn's choices and plain refits."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn import model_selection as splitters

import gramian as gr

ALPHAS = np.geomspace(1, 0.03, 6)
EXACT = {"tol": 1e-12, "max_iter": 100_000}


def table(kind):
    random = np.random.default_rng(0)
    n, d = {"tall": (63, 7), "wide": (43, 70), "sparse": (63, 90), "square": (21, 20)}[kind]
    X = random.normal(size=(n, d)) + 3
    if kind == "sparse":
        X *= random.random((n, d)) < 0.2
    X[:, -1] = np.arange(n) == 2  # Constant in one fold's training rows.
    Y = X[:, :3] @ random.normal(size=(3, 2)) + random.normal(size=(n, 2)) * [1, 4]
    return sparse.csr_array(X) if kind == "sparse" else X, Y, random.uniform(0.2, 3, n)


FOLDS = {
    "default": None,
    "shuffled": splitters.KFold(3, shuffle=True, random_state=0),
    "repeated": splitters.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    "overlapping": splitters.ShuffleSplit(3, train_size=0.6, test_size=0.3, random_state=0),
    "time": splitters.TimeSeriesSplit(2),
    "listed": [(np.arange(30) // 2 + 5, [1, 1, 2, -1]), (np.arange(20), np.arange(10, 40))],
}


@pytest.mark.parametrize("kind", ["tall", "wide", "sparse"])
@pytest.mark.parametrize("cv", FOLDS)
def test_the_elastic_net_chooses_as_scikit_learn_does(kind, cv):
    X, Y, weight = table(kind)
    options = {"l1_ratio": [0.5, 1], "alphas": ALPHAS, "cv": FOLDS[cv]}
    model = gr.ElasticNetCV(**options).fit(X, Y[:, 0], weight)
    expected = linear_model.ElasticNetCV(**options, **EXACT).fit(X, Y[:, 0], weight)
    assert (model.alpha_, model.l1_ratio_) == (expected.alpha_, expected.l1_ratio_)
    assert_allclose(model.mse_path_, expected.mse_path_, rtol=1e-4)
    assert_allclose(model.predict(X), expected.predict(X), atol=1e-7)
    assert_allclose(model.coef_path_[:, model.alpha_ == ALPHAS][:, 0], model.coef_, atol=1e-5)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("positive", [False, True])
def test_the_grid_falls_from_the_first_penalty_that_leaves_nothing(fit_intercept, positive):
    X = table("tall")[0] - 2.9
    y = X[:, 0] - 2 * X[:, 1]
    options = {"fit_intercept": fit_intercept, "positive": positive}
    model = gr.LassoCV(**options).fit(X, y)
    assert not gr.Lasso(model.alphas_[0], **options).fit(X, y).coef_.any()
    assert model.coef_path_[:, 1].any()
    assert_allclose(model.alphas_, model.alphas_[0] * np.geomspace(1, 1e-3, 100))


def test_a_huge_held_out_row_costs_the_training_rows_no_digits():
    X, Y, _ = table("tall")
    X[0, 0], y = 1e9, Y[:, 0]
    refit = linear_model.Lasso(0.1, **EXACT).fit(X[21:], y[21:])
    errors = gr.LassoCV(alphas=[0.1], cv=3).fit(X, y).mse_path_
    assert errors[0] == pytest.approx(np.square(refit.predict(X[:21]) - y[:21]).mean(), rel=1e-5)


@pytest.mark.parametrize("model", [gr.LassoCV(), gr.RidgeCV(cv=4)], ids=str)
def test_all_folds_and_the_fit_take_one_read(model):
    (X, Y, _), reads = table("tall"), []

    def chunks():
        reads.append(None)
        return iter(np.array_split(X, 6))

    streamed = sklearn.clone(model).fit(chunks, Y[:, 0])
    assert len(reads) == 1
    assert_allclose(streamed.coef_, model.fit(X, Y[:, 0]).coef_, atol=1e-12)


@pytest.mark.parametrize("name", ["LassoCV", "RidgeCV"])
def test_groups_are_routed_to_the_splitter(name):
    X, Y, _ = table("tall")
    groups, make = np.arange(len(X)) % 7, getattr(gr, name)
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        make(cv=splitters.GroupKFold(3)).fit(X, Y[:, 0], groups=groups)
    with sklearn.config_context(enable_metadata_routing=True):
        model = make(cv=splitters.GroupKFold(3)).fit(X, Y[:, 0], groups=groups)
    listed = make(cv=splitters.GroupKFold(3).split(X, groups=groups)).fit(X, Y[:, 0])
    scores = "mse_path_" if name == "LassoCV" else "cv_scores_"
    assert_allclose(getattr(model, scores), getattr(listed, scores))


@pytest.mark.parametrize("kind", ["tall", "wide"])
def test_bad_folds_and_cells_are_named(kind):
    X, Y, _ = table(kind)
    with pytest.raises(ValueError, match="test rows of fold 0 all have weight zero"):
        gr.LassoCV().fit(X, Y[:, 0], np.arange(len(X)) > 15)
    with pytest.raises(ValueError, match="must list some of the"):
        gr.LassoCV(cv=[([0, 1], [99])]).fit(X, Y[:, 0])
    with pytest.raises(ValueError, match="multi-task"):
        gr.LassoCV().fit(X, Y)
    X[40, 2] = np.nan
    with pytest.raises(ValueError, match=r"NaN .* at row 40, column 2"):
        gr.LassoCV(cv=FOLDS["shuffled"]).fit(X, Y[:, 0])


@pytest.mark.parametrize("kind", ["tall", "wide", "sparse", "square"])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("scoring", [None, "neg_mean_absolute_error"])
def test_leave_one_out_is_scikit_learns(kind, fit_intercept, scoring):
    X, Y, weight = table(kind)
    options = {"alphas": [0.3, 100, 10], "fit_intercept": fit_intercept, "scoring": scoring}
    options |= {"alpha_per_target": fit_intercept, "store_cv_results": True}
    model = gr.RidgeCV(**options).fit(X, Y, weight)
    expected = linear_model.RidgeCV(**options).fit(X, Y, weight)
    for name in ("alpha_", "best_score_", "cv_results_", "coef_", "intercept_"):
        assert_allclose(getattr(model, name), getattr(expected, name), 1e-6, 1e-9, err_msg=name)


@pytest.mark.parametrize("kind", ["tall", "wide"])
def test_leave_one_out_is_each_refit_in_any_units(kind):
    X, Y, _ = table(kind)
    X[:, 0], X[:, 1], X[:, 4], y = X[:, 0] * 1e7, X[:, 1] + 1e6, X[:, 0] * 2e7, Y[:, 0]
    model = gr.RidgeCV([0.5], store_cv_results=True).fit(X, y)
    for row in (0, 2, 30):
        rest, values = np.delete(X, row, 0), np.delete(y, row)
        A = np.vstack([rest - rest.mean(axis=0), 0.5**0.5 * np.eye(X.shape[1])])
        b = np.append(values - values.mean(), np.zeros(X.shape[1]))
        coef = np.linalg.lstsq(A, b)[0]
        error = y[row] - values.mean() - (X[row] - rest.mean(axis=0)) @ coef
        assert model.cv_results_[row, 0] == pytest.approx(error**2, rel=1e-5)
    assert_allclose(model.predict(X), gr.Ridge(0.5).fit(X, y).predict(X), atol=1e-6)


@pytest.mark.parametrize("kind", ["tall", "wide"])
@pytest.mark.parametrize("scoring", [None, "neg_root_mean_squared_error", "explained_variance"])
@pytest.mark.parametrize("cv", ["shuffled", "time"])
def test_ridge_on_folds_is_scikit_learns(kind, scoring, cv):
    X, Y, _ = table(kind)
    options = {"alphas": [0.3, 100, 10], "cv": FOLDS[cv], "scoring": scoring}
    model, expected = gr.RidgeCV(**options).fit(X, Y), linear_model.RidgeCV(**options).fit(X, Y)
    assert model.alpha_ == expected.alpha_
    assert model.best_score_ == pytest.approx(expected.best_score_, rel=1e-9)
    assert_allclose(model.predict(X), expected.predict(X), rtol=1e-9)
