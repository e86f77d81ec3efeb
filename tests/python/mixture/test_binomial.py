import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import gramian as gr

HEADS = [[5], [9], [8], [4], [7]]
WEIGHTS, PROBS = np.array([0.3, 0.7]), np.array([[0.1, 0.5, 0.9], [0.6, 0.2, 0.4]])
unconverged = pytest.mark.filterwarnings("ignore:.*did not converge")


def coins(**options):
    start = {"probs_init": [[0.6], [0.5]], "weights_init": [0.5, 0.5]}
    return gr.BinomialMixture(2, n_trials=10, **start | options).fit(HEADS)


@pytest.fixture
def counts(rng):
    """Make counts and their trials, which differ by cell."""

    def make(n=400):
        trials = rng.integers(0, 12, (n, 3))
        return rng.binomial(trials, PROBS[rng.choice(2, n, p=WEIGHTS)]), trials

    return make


def test_two_coins_with_labels():
    model = gr.BinomialMixture(2, n_trials=10).fit(HEADS, labels=[1, 0, 0, 1, 0])
    assert_allclose(model.probs_.ravel(), [0.8, 0.45])


@unconverged
@pytest.mark.parametrize(
    ("steps", "probs"),
    [(1, [0.7130122, 0.5813393]), (10, [0.7967441, 0.5196587]), (100, [0.7967891, 0.5195831])],
)
def test_two_coins_step_by_step(steps, probs):
    assert_allclose(coins(fixed=("weights",), tol=0, max_iter=steps).probs_[:, 0], probs, atol=1e-7)


def test_two_coins_in_the_limit():
    assert coins(fixed=("weights",)).score(HEADS) * 5 == pytest.approx(-9.7969243, abs=1e-7)
    learnt = coins()
    assert_allclose(learnt.probs_[:, 0], [0.7933676, 0.5139166], atol=1e-6)
    assert learnt.weights_[0] == pytest.approx(0.5227513, abs=1e-6)
    assert_allclose(coins(fixed=("weights",), assignment="hard").probs_[:, 0], [0.8, 0.45])
    assert_array_equal(coins(fixed=("probs",), max_iter=500).probs_[:, 0], [0.6, 0.5])


def test_far_tails():
    model = gr.BinomialMixture.from_parameters([0.5, 0.5], [[0.1], [0.9]], n_trials=5000)
    assert_allclose(model.predict_proba([[2500]]), 0.5)
    assert model.score([[2500]]) == pytest.approx(-2558.612556778306, rel=1e-13)


@pytest.mark.parametrize("trials", [10**5, 10**6, 10**9, 10**15])
@pytest.mark.parametrize("p", [0.3, 1e-4])
def test_likelihoods_keep_their_digits_at_many_trials(trials, p):
    model = gr.BinomialMixture.from_parameters([1], [[p]], n_trials=trials)
    counts = np.round(trials * p + np.sqrt(trials * p) * np.array([-2, 0, 1.5]))
    with mpmath.workdps(50):
        n, q = mpmath.mpf(trials), mpmath.mpf(p)
        expected = [
            float(mpmath.log(mpmath.binomial(n, k) * q**k * (1 - q) ** (n - k)))
            for k in map(int, counts)
        ]
    assert_allclose(model.score_samples(counts[:, None]), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_toxoplasmosis(reference_data, seed):
    table = pd.read_csv(reference_data / "rainfall.txt.gz", sep=r"\s+")
    X, trials = table[["Cases"]], table["Total"]
    model = gr.BinomialMixture(3, random_state=seed).fit(X, trials=trials)
    assert -2 * 34 * model.score(X, trials=trials) == pytest.approx(146.865966, abs=1e-4)


def test_saxony(reference_data):
    table = pd.read_csv(reference_data / "Saxony.csv")
    X, families = table[["nMales"]], table["Freq"]
    model = gr.BinomialMixture(2, n_trials=12, random_state=0).fit(X, sample_weight=families)
    order = model.probs_[:, 0].argsort()
    assert model.score(X, sample_weight=families) * 6115 == pytest.approx(-12492.406222, abs=1e-4)
    assert_allclose(model.probs_[order, 0], [0.48143, 0.61640], atol=5e-5)
    assert_allclose(model.weights_[order], [0.72005, 0.27995], atol=2e-4)


def test_predictions_equal_scipys(counts, punch, small_chunks):
    X, trials = counts()
    X, model = punch(X), gr.BinomialMixture.from_parameters(WEIGHTS, PROBS)
    small_chunks()
    joint = np.nansum(stats.binom.logpmf(X[:, None], trials[:, None], PROBS), 2) + np.log(WEIGHTS)
    totals, shares = special.logsumexp(joint, axis=1), special.softmax(joint, axis=1)
    assert_allclose(model.score_samples(X, trials=trials), totals, atol=1e-12)
    assert_allclose(model.predict_proba(X, trials=trials), shares)
    assert_allclose(model.predict_log_proba(X, trials=trials), np.log(shares), atol=1e-12)
    assert_array_equal(model.predict(X, trials=trials), joint.argmax(axis=1))
    bic = 7 * np.log(400) - 2 * totals.sum()
    assert_allclose(model.aic(X, trials=trials), 14 - 2 * totals.sum())
    assert_allclose(model.bic(X, trials=trials), bic)
    assert_allclose(model.icl(X, trials=trials), bic + 2 * stats.entropy(shares, axis=1).sum())

    values = np.arange(12)
    chances = stats.binom.pmf(values, trials[:, None, :, None], PROBS[..., None])
    mean, square = (np.einsum("nk,nkdv,v->nd", shares, chances, values**p) for p in (1, 2))
    filled, std = model.impute(X, return_std=True, trials=trials)
    assert_allclose(filled, np.where(np.isnan(X), mean, X))
    assert_allclose(std**2, np.where(np.isnan(X), square - mean**2, 0), atol=1e-10)


@unconverged
@pytest.mark.parametrize("start", ["auto", "kmeans", "k-means++", "random", "random_from_data"])
@pytest.mark.parametrize("tol", ["auto", 0])
def test_the_likelihood_never_falls(counts, punch, start, tol):
    X, trials = counts()
    model = gr.BinomialMixture(3, init_params=start, tol=tol, max_iter=30, random_state=0)
    assert np.diff(model.fit(punch(X), trials=trials).lower_bounds_).min() > -1e-12


def test_many_rows_recover_the_truth(counts, punch):
    X, trials = counts(120_000)
    model = gr.BinomialMixture(2, random_state=0).fit(punch(X), trials=trials)
    assert_allclose(model.probs_[model.weights_.argsort()], PROBS, atol=0.01)


def test_a_success_outside_the_sample_is_not_impossible(rng):
    X = np.zeros((200_000, 9), bool)
    X[:, :8] = rng.random((200_000, 8)) < np.repeat([[0.05], [0.95]], 100_000, axis=0)
    X[[77, 150_001], 8] = True
    assert_allclose(gr.BinomialMixture(2, random_state=0).fit(X).probs_[:, 8], 1e-5, rtol=0.1)


def test_probabilities_of_zero_and_one():
    X = np.array([[1, 0, 0], [0, 1, 0]]).repeat([3, 1], axis=0)
    model = gr.BinomialMixture(2, random_state=0).fit(X)
    assert_allclose(model.probs_, [[1, 0, 0], [0, 1, 0]], atol=1e-12)
    assert_allclose(model.score_samples(X[2:]), np.log([0.75, 0.25]))
    assert model.score([[0, 0, 1]]) == -np.inf
    assert_allclose(model.predict_proba([[0, 0, 1]])[0], model.weights_)


def test_sample():
    model = gr.BinomialMixture.from_parameters(WEIGHTS, PROBS, 4).set_params(random_state=0)
    X, y = model.sample(20_000)
    assert_allclose([X[y == j].mean(axis=0) / 4 for j in (0, 1)], PROBS, atol=0.01)
    X, y = model.sample(20_000, trials=np.repeat([0, 10], 10_000))
    assert not X[:10_000].any()
    assert_allclose(X[10_000:].mean(axis=0), 10 * WEIGHTS @ PROBS, atol=0.1)


@pytest.mark.parametrize(
    ("count", "trial", "message"),
    [
        (-1, 5, "Negative values.* -1"),
        (0.5, 5, "X has 0.5"),
        (6, 5, "X has 6"),
        (np.inf, 5, "infinity"),
        (1, 2.5, "trials is 2.5"),
        (1, np.nan, "trials is nan"),
    ],
)
def test_a_bad_count_is_refused_by_row(small_chunks, count, trial, message):
    X, trials = np.ones((100, 2)), np.full((100, 2), 5.0)
    model = gr.BinomialMixture().fit(X, trials=trials)
    X[61, 1], trials[61, 1] = count, trial
    small_chunks()
    for method in (model.fit, model.predict, model.score, model.partial_fit):
        with pytest.raises(ValueError, match=f"{message} at row 61, column 1"):
            method(X, trials=trials)


@pytest.mark.parametrize(
    ("options", "trials", "message"),
    [
        ({"n_trials": 0}, None, "n_trials must be"),
        ({"probs_init": [[1.5]]}, 10, r"probs_init\[0, 0\] is 1.5"),
        ({"probs_init": [[0.5, 0.5]]}, 10, r"probs_init must have shape \(1, 1\)"),
        ({"fixed": ["means"]}, 10, "Each name in fixed"),
        ({}, [10, 10], r"trials has shape \(2,\)"),
        ({}, ["10"] * 5, "must hold whole numbers"),
    ],
)
def test_bad_options(options, trials, message):
    with pytest.raises(ValueError, match=message):
        gr.BinomialMixture(**options).fit(HEADS, trials=trials)


def test_trials_with_the_columns_in_another_order_are_refused():
    X, trials = pd.DataFrame({"a": [1, 2], "b": [0, 3]}), pd.DataFrame({"b": [5, 5], "a": [3, 3]})
    with pytest.raises(ValueError, match="trials has 'b' at position 0"):
        gr.BinomialMixture().fit(X, trials=trials)
    assert_allclose(gr.BinomialMixture().fit(X, trials=trials[["a", "b"]]).probs_, [[0.5, 0.3]])
