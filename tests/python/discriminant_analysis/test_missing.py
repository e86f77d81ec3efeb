import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.covariance import OAS
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import gramian as gr


def punch(X, share, rng):
    return np.where(rng.random(X.shape) < share, np.nan, X)


def plain_em(X, y, tied, steps=150, regularise=lambda S: S):
    """Fit by the textbook's steps, one pattern of missing cells at a time."""
    k, d = y.max() + 1, X.shape[1]
    means, covariances = np.zeros((k, d)), np.array([np.eye(d)] * k)
    for _ in range(steps):
        for j in range(k):
            rows, S, extra = X[y == j].copy(), covariances[j], np.zeros((d, d))
            holes = np.isnan(rows)
            for m in np.unique(holes, axis=0):
                members, o = (holes == m).all(axis=1), ~m
                slopes = np.linalg.solve(S[np.ix_(o, o)], S[np.ix_(o, m)])
                rows[np.ix_(members, m)] = means[j, m] + (rows[members] - means[j])[:, o] @ slopes
                extra[np.ix_(m, m)] += members.sum() * (S[np.ix_(m, m)] - S[np.ix_(m, o)] @ slopes)
            means[j], covariances[j] = rows.mean(axis=0), np.cov(rows.T, ddof=0) + extra / len(rows)
        if tied:
            covariances[:] = np.average(covariances, axis=0, weights=np.bincount(y))
        covariances = regularise(covariances)
    return means, covariances


@pytest.mark.parametrize("k", [2, 3])
def test_predictions_use_the_marginals(make, blobs, rng, k):
    X, y = blobs(k=k)
    model = make(store_covariance=True).fit(X, y)
    holed = punch(X[:30], 0.3, rng)
    holed[0], holed[1] = np.nan, X[1]
    covariances = np.broadcast_to(model.covariance_, (k, 4, 4))
    logs = np.tile(np.log(model.priors_), (30, 1))
    for i, j in np.ndindex(logs.shape):
        if (o := ~np.isnan(holed[i])).any():
            marginal = multivariate_normal(model.means_[j, o], covariances[j][np.ix_(o, o)])
            logs[i, j] += marginal.logpdf(holed[i, o])
    assert_allclose(model.predict_proba(holed), softmax(logs, axis=1), atol=1e-12)
    decisions = model.decision_function(holed)
    assert_allclose(decisions[1], model.decision_function(X[1:2])[0], atol=1e-12)
    odds = decisions if k == 2 else decisions[:, 1] - decisions[:, 0]
    assert_allclose(odds, logs[:, 1] - logs[:, 0], atol=1e-10)


def test_transform_is_the_expectation(blobs):
    X, y = blobs(d=2)
    model = gr.LinearDiscriminantAnalysis(store_covariance=True).fit(X, y)
    row, S, means = [[0.7, np.nan]], model.covariance_, model.means_
    filled = model.predict_proba(row)[0] @ (means[:, 1] + S[0, 1] / S[0, 0] * (0.7 - means[:, 0]))
    assert_allclose(model.transform(row), model.transform([[0.7, filled]]))


def test_weighted_fit_equals_plain_em_on_repeated_rows(make, blobs, rng, small_chunks):
    X, y = blobs(120, 3, 2)
    X, weight = punch(X, 0.2, rng), rng.integers(0, 3, 120)
    tied = make is gr.LinearDiscriminantAnalysis
    means, covariances = plain_em(X.repeat(weight, axis=0), y.repeat(weight), tied, steps=60)
    small_chunks()
    model = make(store_covariance=True).fit(X, y, weight)
    assert_allclose(model.means_, means, atol=1e-6)
    assert_allclose(model.covariance_, covariances[0] if tied else covariances, atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_constant_column_with_holes_is_ignored(make, blobs, rng, dtype):
    X, y = blobs()
    holed = punch(np.insert(X, 2, 0.1, axis=1), 0.1, rng).astype(dtype)
    with pytest.warns(UserWarning, match="constant in column 2"):
        model = make().fit(holed, y)
    rest = np.delete(holed, 2, axis=1)
    assert_allclose(model.predict_proba(holed), make().fit(rest, y).predict_proba(rest), atol=1e-4)


def test_breast_cancer_with_three_tenths_missing(make, rng):
    X, X_test, y, y_test = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
    assert make().fit(X, y).score(punch(X_test, 0.3, rng), y_test) > 0.9


def test_a_fit_to_breast_cancer_with_three_tenths_missing(make, rng):
    X, X_test, y, y_test = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
    assert make().fit(punch(X, 0.3, rng), y).score(X_test, y_test) > 0.92


@pytest.mark.parametrize("complete", [0, 20])
def test_each_step_is_shrunk_and_few_complete_rows_weaken_correlations(make, blobs, complete):
    X, y = blobs(60, 3, 2)
    X[np.arange(complete, 60), np.arange(complete, 60) % 3] = np.nan
    tied = make is gr.LinearDiscriminantAnalysis
    rows = 60 if tied else 30

    def regularise(S):
        S = S if complete else (rows * S + 3 * S * np.eye(3)) / (rows + 3)
        return 0.8 * S + 0.2 * np.trace(S, axis1=1, axis2=2)[:, None, None] / 3 * np.eye(3)

    means, covariances = plain_em(X, y, tied, 40, regularise)
    model = make(shrinkage=0.2, store_covariance=True).fit(X, y)
    assert_allclose(model.means_, means, atol=1e-6)
    assert_allclose(model.covariance_, covariances[0] if tied else covariances, atol=1e-6)


def test_refusals(make, blobs):
    X, y = blobs()
    X[5, 1] = np.nan
    for name, value in ("shrinkage", "auto"), ("covariance_estimator", OAS()):
        with pytest.raises(ValueError, match=f"{name}.* needs complete rows.* row 5, column 1"):
            make(**{name: value}).fit(X, y)
    X[9, 0] = np.inf
    with pytest.raises(ValueError, match="infinity at row 9, column 0"):
        make().fit(X, y)
    X[y == 1, 3] = np.nan
    with pytest.raises(ValueError, match="only NaN in column 3 for class 1"):
        make().fit(X, y)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("far", [1e13, 1e17, -1e17])
def test_a_far_row_with_a_missing_cell_keeps_its_odds(rng, far, dtype):
    y = np.arange(60) % 3
    X, row = rng.normal(size=(60, 3)) + y[:, None], np.array([[far, 1, np.nan]], dtype)
    found = gr.LinearDiscriminantAnalysis().fit(X, y).predict_log_proba(row)
    expected = gr.LinearDiscriminantAnalysis().fit(X[:, :2], y).predict_log_proba(row[:, :2])
    assert_allclose(found, expected, rtol=1e-5)
