"""to_sklearn gives scikit-learn's own class, with the same predictions."""

import warnings
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError

import gramian as gr
from gramian._base.counterparts import COUNTERPARTS
from gramian._gaussian.covariances import COVARIANCE_MODELS

METHODS = ("predict", "predict_proba", "decision_function", "transform", "score_samples")
MODULES = ("decomposition", "discriminant_analysis", "linear_model", "mixture")


def assert_predicts_alike(ours, X, tolerance=1e-9, methods=METHODS):
    theirs = ours.to_sklearn()
    assert type(theirs).__module__.startswith("sklearn.")
    shared = [name for name in methods if hasattr(ours, name) and hasattr(theirs, name)]
    assert shared
    for name in shared:
        expected = getattr(ours, name)(X)
        scale = tolerance * np.abs(expected).max()
        assert_allclose(getattr(theirs, name)(X), expected, atol=scale, rtol=0, err_msg=name)
    return theirs


def test_every_class_that_scikit_learn_also_has_is_listed():
    theirs = {name for module in MODULES for name in import_module(f"sklearn.{module}").__all__}
    assert {name for name in theirs & set(gr.__all__) if name[0].isupper()} == set(COUNTERPARTS)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", COUNTERPARTS)
def test_the_copy_predicts_the_same_and_can_be_fitted_again(name, dtype, blobs):
    X, y = blobs()
    X = pd.DataFrame(X.astype(dtype), columns=list("abcd"))
    ours = getattr(gr, name)()
    with pytest.raises(NotFittedError):
        ours.to_sklearn()
    if "n_components" in ours.get_params():
        ours.set_params(n_components=2)
    if "random_state" in ours.get_params():
        ours.set_params(random_state=0)
    y = y + X["a"] if is_regressor(ours) else y
    theirs = assert_predicts_alike(ours.fit(X, y), X, 1e-9 if dtype is np.float64 else 1e-4)
    assert type(theirs).__name__ == name
    assert list(theirs.feature_names_in_) == list("abcd")
    for key, value in vars(theirs).items():
        assert not isinstance(value, np.ndarray) or not np.shares_memory(value, getattr(ours, key))
    with warnings.catch_warnings(action="ignore"):
        refitted = clone(theirs).fit(X, y)
    assert {key for key in vars(refitted) if key.endswith("_")} <= vars(theirs).keys()


@pytest.mark.parametrize("form", COVARIANCE_MODELS)
def test_each_covariance_form_is_held_exactly(form, blobs):
    X, _ = blobs(distance=6)
    assert_predicts_alike(gr.GaussianMixture(3, covariance_type=form, random_state=0).fit(X), X)


@pytest.mark.parametrize("form", ["full", "tied", "diag", "spherical"])
@pytest.mark.parametrize("prior", ["dirichlet_process", "dirichlet_distribution"])
def test_a_posterior_is_held_exactly(form, prior, blobs):
    X, _ = blobs(distance=8)
    options = {"covariance_type": form, "weight_concentration_prior_type": prior, "tol": 0.1}
    ours = gr.BayesianGaussianMixture(n_components=3, random_state=0, **options).fit(X)
    assert_predicts_alike(ours, X)


def test_attributes_set_by_hand_are_followed(blobs):
    X, _ = blobs()
    mixture = gr.GaussianMixture(2, random_state=0).fit(X)
    mixture.covariances_ = 3 * mixture.covariances_
    assert_predicts_alike(mixture, X)
    assert_predicts_alike(
        gr.GaussianMixture.from_parameters([0.5, 0.5], X[:2], [1, 2], "spherical"), X
    )
    logistic = gr.LogisticRegression()
    logistic.coef_, logistic.intercept_, logistic.classes_ = [[1.0, 2, 3, 4]], [0.5], [3, 7]
    assert_predicts_alike(logistic, X)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("solver", ["svd", "lsqr", "eigen"])
def test_lda_transforms_alike_with_any_solver(solver, k, blobs):
    X, y = blobs(k=k)
    ours = gr.LinearDiscriminantAnalysis(solver, shrinkage=0.2, n_components=1).fit(X + 5, y)
    assert_predicts_alike(ours, X + 5)


@pytest.mark.parametrize("cls", [gr.LinearDiscriminantAnalysis, gr.QuadraticDiscriminantAnalysis])
def test_discriminants_keep_their_floors_and_units(cls, blobs, rng):
    X, y = blobs()
    X = np.column_stack([X * [1e-8, 1, 1e8, 1], X[:, 1] + X[:, 3], np.ones(len(X))])
    with pytest.warns(UserWarning, match="constant"):
        ours = cls().fit(X, y)
    X[:, 4:] += rng.normal(size=(len(X), 2)) * [1e-4, 1]
    assert_predicts_alike(ours, X, 1e-6)


@pytest.mark.parametrize("whiten", [False, True])
def test_null_components_score_zero_on_new_rows(whiten, rng):
    ours = gr.PCA(whiten=whiten).fit(rng.normal(size=(5, 9)))
    assert_predicts_alike(ours, rng.normal(size=(4, 9)), methods=["transform"])


def test_an_l1_penalty_gets_a_solver_that_takes_it(blobs):
    X, y = blobs(k=2)
    ours = gr.LogisticRegression(C=0.05, l1_ratio=1).fit(X, y)
    theirs = assert_predicts_alike(ours, X).set_params(tol=1e-9, max_iter=10_000)
    if theirs.penalty == "deprecated":  # Before scikit-learn 1.8, l1_ratio alone meant nothing.
        assert_allclose(theirs.fit(X, y).coef_, ours.coef_, atol=1e-6)


def test_output_settings_are_kept(blobs):
    X, _ = blobs()
    scores = gr.PCA(2).set_output(transform="pandas").fit(X).to_sklearn().transform(X)
    assert_array_equal(scores.columns, ["pca0", "pca1"])


def test_a_sparse_fit_is_not_repeated_densely(rng, monkeypatch):
    X = sparse.random(20_000, 3_000, 0.002, "csr", random_state=rng)
    ours = gr.LinearRegression().fit(X, rng.normal(size=20_000))
    monkeypatch.delattr("gramian.linear_model._least_squares.LeastSquares._exact_fit")
    assert not hasattr(assert_predicts_alike(ours, X), "rank_")


def test_what_scikit_learn_cannot_hold_is_refused_by_name(blobs):
    X, y = blobs()
    with pytest.raises(ValueError, match="absorbed groups"):
        gr.LinearRegression().fit(X[:, 1:], X[:, 0], groups=y).to_sklearn()
    with pytest.raises(ValueError, match="cannot whiten"):
        gr.PCA(whiten=True).fit(X * 1e-20).to_sklearn()
    with pytest.raises(TypeError, match="no BinomialMixture"):
        gr.BinomialMixture().fit(X > 0).to_sklearn()
