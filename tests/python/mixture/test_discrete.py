"""What the mixtures of counts and categories have in common."""

import pickle
from functools import wraps

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import estimator_checks

import gramian as gr

_random = np.random.default_rng(0)
CLASSES = _random.integers(2, size=600)
COUNTS = _random.poisson(np.array([[1, 6, 0.1, 3], [5, 1, 2, 0.3]])[CLASSES])
WORDS = np.array(["none", "one", "few", "few", "many"], object)[COUNTS.clip(max=4)]
every_kind = pytest.mark.parametrize(
    ("kind", "X"),
    [
        (gr.PoissonMixture, COUNTS),
        (gr.PoissonMixture, sparse.csr_array(COUNTS)),
        (gr.CategoricalMixture, WORDS),
    ],
    ids=["poisson", "sparse", "categorical"],
)


def agreement(model, X):
    return max(share := np.mean(model.predict(X) == CLASSES), 1 - share)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "k", "published"),
    [
        *[("carcinoma", 2, -317.2568), ("carcinoma", 3, -293.705), ("carcinoma", 4, -289.2858)],
        *[("gss82", 2, -2783.268), ("gss82", 3, -2754.545), ("gss82", 4, -2746.621)],
    ],
)
def test_the_default_fit_reaches_polca(reference_data, name, k, published, seed):
    X = pd.read_csv(reference_data / f"{name}.csv")
    model = gr.CategoricalMixture(k, random_state=seed).fit(X)
    assert model.score(X) * len(X) == pytest.approx(published, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_earthquakes(reference_data, seed):
    X = pd.read_csv(reference_data / "earthquakes.csv")[["count"]]
    model = gr.PoissonMixture(3, random_state=seed).fit(X)
    assert model.score(X) * len(X) == pytest.approx(-356.84894, abs=1e-5)
    assert_allclose(np.sort(model.rates_[:, 0]), [12.736, 19.786, 31.630], atol=2e-3)


def test_two_levels_are_a_bernoulli(reference_data):
    X = pd.read_csv(reference_data / "carcinoma.csv") - 1
    model = gr.BinomialMixture(4, random_state=0).fit(X)
    assert model.score(X) * len(X) == pytest.approx(-289.2858, abs=1e-3)


@every_kind
@pytest.mark.parametrize("method", ["auto", "kmeans", "k-means++", "random", "random_from_data"])
def test_every_start_finds_plain_classes(kind, X, method, monkeypatch):
    monkeypatch.setattr("gramian._stats.survey.SAMPLE_ROWS", 100)
    model = kind(2, init_params=method, random_state=0).fit(X)
    assert agreement(model, X) > 0.97
    assert model.lower_bound_ == pytest.approx(model.score(X), rel=1e-12)


@every_kind
def test_labels_fixed_weights_and_hard_assignment(kind, X):
    labels = np.where(np.arange(600) < 20, CLASSES, -1)
    model = kind(2, fixed=("weights",), assignment="hard", random_state=0).fit(X, labels=labels)
    assert np.mean(model.predict(X) == CLASSES) > 0.97
    assert_array_equal(model.weights_, [0.5, 0.5])


@every_kind
def test_online_from_one_row(kind, X):
    model = kind(2, random_state=0)
    for start, stop in zip([0, 1, 3, 120, 300], [1, 3, 120, 300, 600], strict=True):
        model = pickle.loads(pickle.dumps(model))
        before = model.score(X[start:stop]) if start == 300 else None
        model.partial_fit(X[start:stop])
    assert model.lower_bound_ == pytest.approx(before, rel=1e-4)
    assert model.score(X) > kind(2, random_state=0).fit(X).score(X) - 0.02


@every_kind
@pytest.mark.filterwarnings("ignore:.*did not converge")
def test_a_checkpoint_resumes(kind, X, tmp_path):
    model, path = kind(3, init_params="random", random_state=0), tmp_path / "fit.npz"
    clone(model).set_params(max_iter=2).fit(X, checkpoint=path)
    assert clone(model).fit(X, checkpoint=path).lower_bounds_ == model.fit(X).lower_bounds_
    with pytest.raises(ValueError, match="checkpoint of another fit"):
        model.fit(X[::-1], checkpoint=path)


def as_counts(X):
    """Turn fractions into whole numbers of tenths, and leave any other cell to be judged."""
    if sparse.issparse(X):
        return type(X)((X.tocsr() * 10).rint())
    cells = np.asarray(X)
    if cells.dtype == object:
        return np.frompyfunc(lambda x: round(10 * x) if isinstance(x, float) else x, 1, 1)(cells)
    if cells.dtype.kind != "f" or np.array_equal(cells, cells.round()):
        return X
    counts = (10 * cells).round()
    counts.flags.writeable = cells.flags.writeable
    return counts


@pytest.fixture
def _fractions_become_counts(monkeypatch):
    """Let scikit-learn's checks, which make fractions, get past the refusal of those."""

    def rounding(method):
        @wraps(method)
        def call(self, X, *arguments, **options):
            return method(self, as_counts(X), *arguments, **options)

        return call

    fits = "fit", "partial_fit", "fit_predict"
    for name in *fits, "predict", "predict_proba", "predict_log_proba", "score", "score_samples":
        for kind in (gr.BinomialMixture, gr.PoissonMixture):
            monkeypatch.setattr(kind, name, rounding(getattr(kind, name)))


EXPECTED_FAILURES = dict.fromkeys(
    ["check_estimator_sparse_array", "check_estimator_sparse_matrix"],
    "the check reads classifier tags, which a mixture lacks",
)


@pytest.mark.usefixtures("_fractions_become_counts")
@pytest.mark.filterwarnings("ignore::UserWarning")
@estimator_checks.parametrize_with_checks(
    [gr.BinomialMixture(n_trials=1000), gr.PoissonMixture(), gr.CategoricalMixture()],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
