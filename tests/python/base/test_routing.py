"""Metadata routing treats our estimators as it does scikit-learn's."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import decomposition, discriminant_analysis, linear_model, mixture
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import gramian as gr

PEERS = {
    name: getattr(module, name)
    for module in (decomposition, discriminant_analysis, linear_model, mixture)
    for name in set(module.__all__) & set(gr.__all__)
    if name[0].isupper()
}


@pytest.fixture(autouse=True)
def _routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize("name", sorted(PEERS))
def test_no_further_request_must_be_set(name):
    def unset(model):
        routing = model.get_metadata_routing()
        routing = getattr(routing, "_self_request", routing)  # Of a router, such as LassoCV.
        return {
            (method, argument)
            for method in ("fit", "predict", "score")
            for argument, request in getattr(routing, method).requests.items()
            if request is None and argument in ("sample_weight", "groups")
        }

    assert unset(getattr(gr, name)()) == unset(PEERS[name]())


def test_groups_go_to_the_splitter(blobs):
    X, y = blobs()
    options = {"cv": GroupKFold(3), "params": {"groups": np.arange(300) % 7}}
    expected = cross_val_score(linear_model.Ridge(), X, y, **options)
    assert_allclose(cross_val_score(gr.Ridge(), X, y, **options), expected)


def test_weights_pass_a_step_unless_it_asks(blobs, rng):
    (X, y), weight = blobs(), rng.random(300)
    ridge = gr.Ridge().set_fit_request(sample_weight=True)
    for pca, used in (gr.PCA(2), None), (gr.PCA(2).set_fit_request(sample_weight=True), weight):
        make_pipeline(pca, ridge).fit(X, y, sample_weight=weight)
        assert_allclose(pca.mean_, np.average(X, axis=0, weights=used))
