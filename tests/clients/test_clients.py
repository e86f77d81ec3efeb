"""Packages from PyPI, unchanged, under `python -m gramian`. `make test-clients` runs these."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pyod.models.gmm import GMM
from pyod.models.pca import PCA
from rdt import HyperTransformer
from rdt.transformers import ClusterBasedNormalizer
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score

import gramian as gr
from gramian._patch.status import STATUS


@pytest.fixture
def fits(capsys, monkeypatch):
    """Call this for the report's lines about fits."""
    assert STATUS.is_on, "Run pytest with python -m gramian."
    monkeypatch.setattr(STATUS, "verbose", True)
    STATUS.reported.clear()
    return lambda: [line for line in capsys.readouterr().err.splitlines() if ".fit " in line]


def test_rdt_round_trips_a_table(fits):
    rng, n = np.random.default_rng(0), 2000
    table = pd.DataFrame(
        {
            "bimodal": rng.normal(size=n) + 12 * rng.integers(2, size=n),
            "count": rng.poisson(3, n),
            "mostly_zero": rng.exponential(500, n) * (rng.random(n) < 0.2),
            "small": rng.normal(size=n) * 1e-4,
            "constant": np.full(n, 7.0),
            "holed": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
        }
    )
    normalizers = {
        name: ClusterBasedNormalizer(missing_value_generation="from_column") for name in table
    }
    transformer = HyperTransformer()
    transformer.set_config(
        {"sdtypes": dict.fromkeys(table, "numerical"), "transformers": normalizers}
    )
    transformer.fit(table)
    [line] = fits()
    assert "BayesianGaussianMixture.fit" in line
    assert "ran in gramian" in line

    transformer = pickle.loads(pickle.dumps(transformer))
    encoded = transformer.transform(table)
    restored = transformer.reverse_transform(encoded)
    assert restored.dtypes.equals(table.dtypes)
    for name in table:
        is_kept = encoded[f"{name}.normalized"].abs() < 0.99  # RDT clips at four deviations.
        assert is_kept.mean() > 0.99
        assert_allclose(restored[name][is_kept], table[name][is_kept], atol=1e-9)
    modes = encoded["bimodal.component"].groupby(table["bimodal"] > 6).unique()
    assert set(modes[False]).isdisjoint(modes[True])


@pytest.mark.parametrize(
    ("detector", "options"),
    [
        (GMM, {}),
        (GMM, {"n_components": 3, "random_state": 0}),
        (PCA, {}),
        (PCA, {"n_components": 5}),
    ],
)
def test_pyod_finds_the_outliers_that_it_finds_unpatched(detector, options, fits):
    X, is_benign = load_breast_cancer(return_X_y=True)
    train = X[is_benign == 1][::2]
    scores = detector(**options).fit(train).decision_function(X)
    [line] = fits()
    assert "ran in gramian" in line
    gr.unpatch_sklearn()
    try:
        expected = detector(**options).fit(train).decision_function(X)
    finally:
        gr.patch_sklearn()
    assert (
        roc_auc_score(1 - is_benign, scores) > roc_auc_score(1 - is_benign, expected) - 0.02 > 0.8
    )
    if "random_state" not in options:
        assert_allclose(scores, expected, rtol=1e-6)
