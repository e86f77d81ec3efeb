"""Models fitted by gramian run in ONNX Runtime."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramian as gr


def run_in_onnx(model, X, **options):
    with warnings.catch_warnings(action="ignore"):  # The converter's own deprecations.
        onnxruntime = pytest.importorskip("onnxruntime")
        graph = pytest.importorskip("skl2onnx").to_onnx(model.to_sklearn(), X[:1], options=options)
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    return session.run(None, {"X": X})


@pytest.mark.parametrize("cls", [gr.GaussianMixture, gr.BayesianGaussianMixture])
def test_a_mixture(cls, kind, blobs):
    X, _ = blobs(distance=8)
    model = cls(n_components=3, covariance_type=kind, tol=0.1, random_state=0).fit(X)
    labels, shares, densities = run_in_onnx(model, X.astype(np.float32), score_samples=True)
    assert_array_equal(labels.ravel(), model.predict(X))
    assert_allclose(shares, model.predict_proba(X), atol=1e-4)
    assert_allclose(densities.ravel(), model.score_samples(X), rtol=1e-4)


@pytest.mark.parametrize("whiten", [False, True])
def test_pca(whiten, blobs):
    X, _ = blobs()
    model = gr.PCA(0.9, whiten=whiten).fit(X)
    assert_allclose(run_in_onnx(model, X)[0], model.transform(X), atol=1e-10)


@pytest.mark.parametrize("k", [2, 3])
def test_logistic_regression(k, blobs):
    X, y = blobs(k=k)
    model = gr.LogisticRegression().fit(X, np.array(["a", "b", "c"])[y])
    labels, shares = run_in_onnx(model, X.astype(np.float32), zipmap=False)
    assert_array_equal(labels, model.predict(X))
    assert_allclose(shares, model.predict_proba(X), atol=1e-5)
