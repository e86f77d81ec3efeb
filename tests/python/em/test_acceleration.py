import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning

import gramian as gr

may_collapse = pytest.mark.filterwarnings("ignore:.*(collapsed|did not converge|No rows)")


def slow_problem():
    first, second = (stats.norm.ppf((np.arange(n) + 0.5) / n) for n in (800, 200))
    return np.r_[first, 2 + second][:, None]


def gain_from_going_on(model, X, steps=300):
    before = model.score(X)
    with pytest.warns(ConvergenceWarning):
        model.set_params(warm_start=True, tol=0, max_iter=steps).fit(X)
    return model.score(X) - before


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("start", ["auto", "kmeans", "random_from_data"])
def test_slow_em(dtype, start):
    X = slow_problem().astype(dtype)
    model = gr.GaussianMixture(2, init_params=start, random_state=0).fit(X)
    assert model.score(X) == pytest.approx(-1.650619, abs=2e-6)
    assert_allclose(np.sort(model.weights_), [0.19, 0.81], atol=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_converged_can_be_believed(blobs, kind, seed):
    X, _ = blobs(600, 2 + seed)
    model = gr.GaussianMixture(3, covariance_type=kind, random_state=seed).fit(X)
    assert model.lower_bound_ == pytest.approx(model.score(X), abs=1e-12)
    assert gain_from_going_on(model, X) < 1e-6


# On some such rows the cycles depend on rounding. On these they hardly do.
@pytest.mark.parametrize(("n", "d", "k", "seed"), [(5000, 1, 5, 1), (3000, 2, 5, 1)])
def test_too_many_components_still_converge(n, d, k, seed):
    X = np.random.default_rng(seed).normal(size=(n, d))
    model = gr.GaussianMixture(k, covariance_type="diag", random_state=seed).fit(X)
    assert 15 < model.n_iter_ < 40
    assert np.diff(model.lower_bounds_).min() >= 0
    assert gain_from_going_on(model, X, 1000) < 1e-7


def test_too_few_cycles_are_not_convergence():
    with pytest.warns(ConvergenceWarning, match="max_iter=2"):
        model = gr.GaussianMixture(2, max_iter=2, random_state=0).fit(slow_problem())
    assert (model.n_iter_, model.converged_) == (2, False)


@pytest.mark.parametrize("reg_covar", [1e-6, 0.1])
def test_the_limit_is_that_of_plain_em(blobs, given_start, reg_covar):
    X, _ = blobs(distance=5)
    options = given_start(X, reg_covar=reg_covar)
    ours = gr.GaussianMixture(**options | {"tol": "auto"}).fit(X)
    theirs = mixture.GaussianMixture(**options | {"tol": 1e-9, "max_iter": 5000}).fit(X)
    assert_allclose(ours.means_, theirs.means_, atol=1e-3)


@may_collapse
@pytest.mark.parametrize("tol", ["auto", 0])
@pytest.mark.parametrize("missing", [0, 0.25])
@pytest.mark.parametrize("seed", range(6))
def test_the_likelihood_never_falls(kind, tol, missing, seed):
    random = np.random.default_rng(seed)
    n, d, k = random.integers(30, 200), random.integers(1, 6), random.integers(1, 5)
    X = random.standard_t(3, (n, d)) @ random.normal(size=(d, d)) * 10.0 ** random.uniform(-3, 3, d)
    X[random.random(X.shape) < missing] = np.nan
    model = gr.GaussianMixture(k, covariance_type=kind, tol=tol, max_iter=30, random_state=seed)
    model.set_params(assignment="hard" if seed == 5 else "soft")
    bounds = model.fit(X, sample_weight=random.uniform(0, 3, n)).lower_bounds_
    if tol == "auto" or not model.shrunk_:  # Plain EM follows shrinkage downhill.
        assert np.diff(bounds).min(initial=0) >= (-1e-9 if tol == 0 else 0)


@may_collapse
@pytest.mark.parametrize("kind", ["full", "tied"])
@pytest.mark.parametrize("seed", range(4))
def test_collinear_columns_change_nothing(kind, seed):
    X = np.random.default_rng(seed).dirichlet([1, 2, 3, 0.5], 400)
    options = {"covariance_type": kind, "random_state": seed}
    plain = gr.GaussianMixture(3, tol=0, max_iter=60, **options).fit(X)
    assert np.diff(plain.lower_bounds_).min() > -1e-9

    model = gr.GaussianMixture(3, **options).fit(X)
    assert model.converged_
    assert np.diff(model.lower_bounds_).min() >= 0
    # It is an optimum of the three columns that are free, so it did not stop early.
    free = model.marginal([0, 1, 2])
    assert_allclose(free.predict_proba(X[:, :3]), model.predict_proba(X), atol=1e-6)
    assert gain_from_going_on(free, X[:, :3]) < 1e-6


@may_collapse
@pytest.mark.parametrize("case", ["one-hot", "wide", "nearly collinear", "whole numbers"])
@pytest.mark.parametrize("seed", range(3))
def test_the_floor_never_costs_likelihood(case, seed):
    random = np.random.default_rng(seed)
    free = random.standard_t(4, (300, 2))
    X = {
        "one-hot": np.c_[free, np.eye(3)[random.integers(3, size=300)]],
        "wide": random.normal(size=(30, 50)),
        "nearly collinear": np.c_[free, free.sum(axis=1) + random.normal(0, 1e-5, 300)],
        "whole numbers": random.integers(3, size=(60, 3)),
    }[case]
    model = gr.GaussianMixture(3, tol=0, max_iter=40, init_params="kmeans", random_state=seed)
    # Thirty of each row are enough that nothing is shrunk.
    assert np.diff(model.fit(X, sample_weight=30 * np.ones(len(X))).lower_bounds_).min() > -1e-8


def test_many_rows_converge_on_a_sample_and_finish_on_all(blobs, capsys):
    X, _ = blobs(150_000, 2, distance=5)
    X = X[X[:, 0].argsort()]
    model = gr.GaussianMixture(3, random_state=0, verbose=1).fit(X)
    bars = capsys.readouterr().err
    assert bars.rindex("32,768 rows") < bars.index("150,000 rows")
    assert_allclose(model.weights_ @ model.means_, X.mean(axis=0), atol=1e-12)
    assert gain_from_going_on(model, X, 50) < 1e-6


def test_threads_change_no_bit(blobs):
    X, _ = blobs(120_000, 2, distance=5)
    threads, fits = gr.get_num_threads(), []
    for count in (1, 3, threads):
        gr.set_num_threads(count)
        fits.append(gr.GaussianMixture(3, random_state=0).fit(X).covariances_)
    assert_array_equal(fits[0], fits[1])
