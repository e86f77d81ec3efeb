"""Rules that hold for every estimator."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import gramian as gr

KINDS = ["full", "tied", "diag", "spherical"]
CLASSIFIERS = [gr.LinearDiscriminantAnalysis(), gr.QuadraticDiscriminantAnalysis()]
MIXTURES = [gr.GaussianMixture(), gr.BayesianGaussianMixture(), gr.StudentMixture()]
MODELS = [gr.GaussianMixture(3, covariance_type=kind, random_state=0) for kind in KINDS]
MODELS += CLASSIFIERS
every_model = pytest.mark.parametrize("model", MODELS, ids=[*KINDS, "lda", "qda"], indirect=True)


@pytest.fixture
def model(request):
    return clone(request.param)


def exemptions(estimator):
    if is_classifier(estimator):
        return {}
    reason = "the check reads classifier tags, which a mixture lacks"
    return {"check_estimator_sparse_array": reason, "check_estimator_sparse_matrix": reason}


@pytest.mark.filterwarnings("ignore::UserWarning")
@estimator_checks.parametrize_with_checks(
    [*MIXTURES, gr.GaussianMixture(covariance_type="VVE"), *CLASSIFIERS],
    expected_failed_checks=exemptions,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", [*MIXTURES, *CLASSIFIERS], indirect=True)
def test_column_names(model):
    estimator_checks.check_dataframe_column_names_consistency(type(model).__name__, model)
    X, y = load_iris(return_X_y=True, as_frame=True)
    with pytest.warns(UserWarning, match="X does not have valid feature names") as caught:
        model.fit(X, y).predict(X.to_numpy())
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="fitted without feature names"):
        model.fit(X.to_numpy(), y).predict(X)


@every_model
def test_failed_fit_changes_nothing(model):
    X, y = load_iris(return_X_y=True)
    before = pickle.dumps(model.fit(X, y))
    bad = pd.DataFrame({"a": X[:, 0], "b": np.where(np.arange(150) == 140, np.inf, X[:, 1])})
    with pytest.raises(ValueError, match=r"infinity at row 140, column 1 \('b'\)"):
        model.fit(bad, y)
    assert pickle.dumps(model) == before


@every_model
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_dtype_is_kept_and_input_is_not_touched(model, dtype):
    X, y = load_iris(return_X_y=True)
    single = X.astype(dtype)
    single.flags.writeable = False
    probabilities = model.fit(single, y).predict_proba(single)
    assert model.means_.dtype == probabilities.dtype == dtype
    assert_allclose(probabilities, clone(model).fit(X, y).predict_proba(X), atol=2e-3)


@every_model
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_far_tails(model, dtype):
    X, y = load_iris(return_X_y=True)
    far = np.array([[1e17, 0, 0, 0], [-1e17, 1e17, 0, 3]], dtype)
    logs = model.fit(X.astype(dtype), y).predict_log_proba(far)
    assert_allclose(model.predict_proba(far).sum(axis=1), 1)
    assert np.isfinite(logs).all()
    assert logs.min() < -1e15
    assert_array_equal(model.predict(far), logs.argmax(axis=1))


@every_model
def test_chunks_and_sparse_input_give_the_same_model(model, small_chunks, rng):
    X, y = load_iris(return_X_y=True)
    if isinstance(model, gr.GaussianMixture):
        model.set_params(tol=1e-3)  # Acceleration magnifies rounding.
    fit = partial(model.fit, y=y, sample_weight=rng.uniform(0.5, 2, 150))
    expected = fit(X).predict_proba(X), model.predict(X)
    small_chunks()
    for data in (X, sparse.coo_array(X)):
        assert_allclose(fit(data).predict_proba(data), expected[0], atol=1e-10)
        assert_array_equal(model.predict(data), expected[1])


@pytest.mark.parametrize("model", [MODELS[0], *CLASSIFIERS], indirect=True)
def test_too_wide_is_refused_at_once(model):
    with pytest.raises(ValueError, match=r"500000 columns need about .* GiB.*fewer columns"):
        model.fit(sparse.eye_array(500_000), np.arange(500_000) % 2)


def test_search_over_a_pipeline():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), gr.LinearDiscriminantAnalysis())
    search = GridSearchCV(pipeline, {"lineardiscriminantanalysis__shrinkage": [None, 1.0]})
    assert search.fit(X, y).best_score_ == pytest.approx(0.98)
