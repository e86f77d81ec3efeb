"""Logistic regression with an L1 penalty, judged by its optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn import datasets, linear_model
from sklearn.exceptions import ConvergenceWarning

import gramian as gr


def table(kind, k):
    if kind == "raw":
        return (datasets.load_breast_cancer if k == 2 else datasets.load_wine)(return_X_y=True)
    if kind == "mixed":  # Columns far from zero among rare ones.
        X, y = table("raw", k)
        rare = np.random.default_rng(0).random((len(y), 150)) < 0.02
        return sparse.csr_array(np.hstack([X[:, :13], rare])), y
    random = np.random.default_rng(0)
    n, d = {"long": (70_000, 5), "wide": (60, 1500), "sparse": (400, 900)}[kind]
    X = random.normal(size=(n, d)) + 1
    if kind == "sparse":
        X *= random.random((n, d)) < 0.05
        X[:, -1] = 1000 + random.normal(size=n)
    y = (X[:, :4] @ random.normal(size=(4, k)) + random.gumbel(size=(n, k))).argsort(0).argmax(1)
    y = np.where(random.random(n) < 0.7, np.digitize(X[:, 0], [0.5, 1.5]) % k, y)
    return sparse.csr_array(X) if kind == "sparse" else X, y


def violation(model, X, y, weight):
    """Return the worst failure of an optimality condition, as a share of the L1 penalty."""
    X, coef, ratio = X.toarray() if sparse.issparse(X) else X, model.coef_, model.l1_ratio
    scores, is_own = X @ coef.T + model.intercept_, y[:, None] == model.classes_
    chances = special.expit(scores) if len(coef) == 1 else special.softmax(scores, axis=1)
    residuals = model.C * weight[:, None] * (is_own[:, -len(coef) :] - chances)
    if model.fit_intercept:
        assert np.abs(residuals.sum(axis=0)).max() < 1e-8 * model.C * weight.sum()
        X = X - np.average(X, 0, weight)
    slopes = residuals.T @ X - (1 - ratio) * coef
    at_zero = (np.abs(slopes) - ratio).clip(min=0)
    return np.where(coef == 0, at_zero, np.abs(slopes - ratio * np.sign(coef))).max() / ratio


@pytest.mark.parametrize("kind", ["raw", "long", "wide", "sparse", "mixed"])
@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("l1_ratio", [1, 0.4])
def test_the_default_fit_is_the_optimum(kind, k, l1_ratio):
    X, y = table(kind, k)
    weight = np.random.default_rng(1).integers(3, size=len(y))
    for C, intercept in (10 / len(y), True), (3000 / len(y), True), (100 / len(y), False):
        model = gr.LogisticRegression(C=C, l1_ratio=l1_ratio, fit_intercept=intercept)
        assert violation(model.fit(X, y, weight), X, y, weight) < 1e-8
        assert (np.diff(model.loss_curve_) <= 1e-12).all()


@pytest.mark.parametrize("kind", ["wide", "sparse"])
def test_chunks_give_the_fit_in_memory(kind):
    X, y = table(kind, 3)
    model = gr.LogisticRegression(l1_ratio=0.9, class_weight="balanced")
    expected = model.fit(X, y).coef_
    assert_allclose(model.fit(lambda: [X[:25], X[25:]], y).coef_, expected, atol=1e-7)


@pytest.mark.filterwarnings("ignore:'penalty' was deprecated", "ignore:Inconsistent values")
@pytest.mark.parametrize(
    "options",
    [
        {"penalty": "l1", "solver": "liblinear", "intercept_scaling": 3},
        {"penalty": "l1", "solver": "saga"},
        {"penalty": "elasticnet", "l1_ratio": 0.3, "solver": "saga"},
    ],
)
def test_the_older_spellings_fit_scikit_learns_models(options):
    X, y = table("long", 2)
    X, y, exact = X[:200], y[:200], {"tol": 1e-10, "max_iter": 10_000, "random_state": 0}
    model = gr.LogisticRegression(C=0.1, **options).fit(X, y)
    expected = linear_model.LogisticRegression(C=0.1, **options, **exact).fit(X, y)
    assert_allclose(model.decision_function(X), expected.decision_function(X), atol=1e-6)
    assert_array_equal(model.coef_ == 0, expected.coef_ == 0)


def test_a_strong_penalty_leaves_the_class_shares():
    X, y = table("raw", 3)
    model = gr.LogisticRegression(C=1e-6, l1_ratio=1).fit(X, y)
    assert not model.coef_.any()
    assert_allclose(model.predict_proba(X[:1])[0], np.bincount(y) / len(y))


def test_what_is_refused_or_warned_of():
    X, y = table("raw", 3)
    model = gr.LogisticRegression(l1_ratio=1).fit(X, y)
    assert not hasattr(model, "coef_stderr_")
    with pytest.raises(ValueError, match="no L1"):
        model.summary()
    with pytest.raises(ValueError, match="penalised fit lacks"):
        gr.LogisticRegression(l1_ratio=1, cov_type="HC1").fit(X, y)
    with pytest.raises(ValueError, match="takes two classes"):
        gr.LogisticRegression(l1_ratio=1, solver="liblinear").fit(X, y)
    with pytest.warns(UserWarning, match="overrides l1_ratio"):
        gr.LogisticRegression("l2", l1_ratio=0.5).fit(X, y)
    with pytest.warns(ConvergenceWarning, match="proximal-newton"):
        gr.LogisticRegression(l1_ratio=1, max_iter=1).fit(X, y)
