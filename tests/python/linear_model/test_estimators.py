"""Rules that hold for all the linear models."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.utils import estimator_checks

import gramian as gr

MODELS = [gr.LinearRegression(), gr.Ridge(), gr.LogisticRegression()]
MODELS += [gr.Lasso(), gr.ElasticNet(), gr.LassoCV(alphas=10), gr.ElasticNetCV(alphas=10)]
MODELS += [gr.RidgeCV(), gr.LogisticRegression(l1_ratio=0.5)]


@estimator_checks.parametrize_with_checks(MODELS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_column_names(model):
    estimator_checks.check_dataframe_column_names_consistency(type(model).__name__, model)


@pytest.mark.parametrize("model", [*MODELS, gr.Ridge(solver="sgd")], ids=str)
def test_a_stream_gives_the_fit_in_memory(model, blobs):
    X, y = blobs()

    def chunks():
        return ((X[start : start + 70], y[start : start + 70]) for start in range(0, 300, 70))

    streamed, expected = clone(model).fit(chunks), clone(model).fit(X, y)
    assert_allclose(streamed.coef_, expected.coef_, atol=1e-7)
    assert_allclose(np.asarray(streamed.predict(chunks)), expected.predict(X), atol=1e-6)
    assert streamed.score(chunks) == pytest.approx(expected.score(X, y))
