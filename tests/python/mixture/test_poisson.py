import tracemalloc

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats

import gramian as gr

WEIGHTS, RATES = np.array([0.3, 0.7]), np.array([[0.5, 4, 20], [3, 0.1, 12]])
in_both_forms = pytest.mark.parametrize("hold", [np.asarray, sparse.csr_array])


def given(weights=WEIGHTS, rates=RATES):
    return gr.PoissonMixture.from_parameters(weights, rates)


@pytest.mark.filterwarnings("ignore:.*did not converge")
@in_both_forms
@pytest.mark.parametrize("shape", [None, (), (701,), (701, 3)])
def test_scores_and_a_step_of_em_follow_scipy(rng, shape, hold):
    exposure = None if shape is None else rng.uniform(0.1, 3, shape)
    cells = np.ones((701, 3)) * (1 if shape is None else np.reshape(exposure, (*shape[:1], -1)))
    X = rng.poisson(cells * RATES[rng.choice(2, 701, p=WEIGHTS)]).astype(float)
    X[400:][rng.random((301, 3)) < 0.2] = np.nan
    weight = rng.integers(3, size=701)
    joint = np.log(WEIGHTS) + np.nansum(stats.poisson.logpmf(X, cells * RATES[:, None]), axis=2).T
    totals, posterior = special.logsumexp(joint, axis=1), special.softmax(joint, axis=1)
    model, rows = given(), hold(X)
    assert_allclose(model.score_samples(rows, exposure=exposure), totals, atol=1e-12)
    assert_allclose(model.predict_proba(rows, exposure=exposure), posterior, atol=1e-13)
    bic = 7 * np.log(weight.sum()) - 2 * weight @ totals
    assert model.bic(rows, weight, exposure=exposure) == pytest.approx(bic, rel=1e-13)

    model.set_params(tol=0, max_iter=1).fit(rows, sample_weight=weight, exposure=exposure)
    shares = posterior.T * weight
    assert_allclose(model.rates_, shares @ np.nan_to_num(X) / (shares @ (cells * ~np.isnan(X))))
    assert_allclose(model.weights_, shares.sum(axis=1) / weight.sum())
    assert model.lower_bound_ == pytest.approx(np.average(totals, weights=weight), rel=1e-13)


@in_both_forms
@pytest.mark.parametrize("mean", [6e4, 1e5, 1e9, 1e15])
def test_likelihoods_keep_their_digits_for_huge_counts(mean, hold):
    rates = np.array([[mean, 2, mean], [mean + mean**0.5, 3, 2 * mean], [mean * 1.01, 1, 1]]) / 3
    counts = np.round(mean + mean**0.5 * np.array([-2, 0, 1.5]))
    X = np.column_stack([counts, [0, 1, 5], [np.nan] * 3])
    with mpmath.workdps(50):

        def log_pmf(x, rate):
            x, expected = mpmath.mpf(x), 3 * mpmath.mpf(rate)
            return x * mpmath.log(expected) - expected - mpmath.loggamma(x + 1)

        joint = np.array([[float(sum(map(log_pmf, x[:2], r))) for r in rates] for x in X])
    model = given([1 / 3] * 3, rates)
    totals = special.logsumexp(joint - np.log(3), axis=1)
    assert_allclose(model.score_samples(hold(X), exposure=3), totals, atol=1e-9, rtol=0)
    logs = model.predict_log_proba(hold(X), exposure=3)
    assert_allclose(logs, special.log_softmax(joint, axis=1), atol=1e-9, rtol=1e-9)


def test_the_discrete_passes_agree_at_every_simd_level(run_python):
    code = """
        import numpy as np, scipy.sparse as sp, gramian as gr
        from gramian import _gramian as core
        rng = np.random.default_rng(0)
        X, exposure = rng.integers(4, size=(333, 7)) * 1.0, rng.uniform(1, 2, (333, 1))
        X[200::9, 3], logs, rates = np.nan, np.log([0.2] * 5), rng.uniform(0.1, 1, (5, 28))
        rows = sp.csr_array(X)
        passes = [core.categorical_pass(X.astype("f4"), None, (logs, rates, [4] * 7))] + [
            core.poisson_pass(counts, exposure, None, (logs, rates[:, :7].copy()), "all")
            for counts in (X, (rows.indptr, rows.indices, rows.data, 7))
        ]
        print(*np.concatenate([part for sums, total in passes for part in (*sums, total)], None))
    """
    found = [run_python(code, GRAMIAN_SIMD=level).split() for level in gr._gramian.simd_levels()]
    for other in np.array(found, float):
        assert_allclose(other, np.array(found[-1], float), rtol=1e-12)


def test_a_default_fit_separates_tiny_and_huge_rates(rng):
    rates = np.array([0.3, 12, 1e12, 1e12 + 1e7])
    X = rng.poisson(rates.repeat(200))[:, None]
    model = gr.PoissonMixture(4, random_state=0).fit(X)
    assert model.score(X) >= given([0.25] * 4, rates).score(X)
    assert model.lower_bound_ == pytest.approx(model.score(X), abs=1e-10)


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_the_unit_of_exposure_does_not_matter(rng, unit):
    exposure = rng.uniform(0.1, 3, 300)
    X = given().set_params(random_state=0).sample(300, exposure=exposure)[0]
    plain, other = (
        gr.PoissonMixture(2, random_state=0).fit(X, exposure=exposure * u) for u in (1, unit)
    )
    assert_allclose(np.sort(other.rates_ * unit, 0), np.sort(plain.rates_, 0), rtol=1e-4)
    assert_allclose(np.sort(plain.rates_, 0), np.sort(RATES, 0), rtol=0.4)


@in_both_forms
def test_a_rate_of_zero_rules_counts_out(hold):
    model, X = given(rates=[[0, 0], [2, 0]]), hold(np.array([[0, 0], [1, 0], [0, 1]]))
    assert_allclose(model.predict_proba(X)[1:], [[0, 1], WEIGHTS])
    expected = [np.log(0.3 + 0.7 * np.exp(-2)), np.log(1.4) - 2, -np.inf]
    assert_allclose(model.score_samples(X), expected)


def test_wide_sparse_documents_are_never_made_dense(rng):
    topics, lengths = np.arange(900) % 3, rng.integers(20, 60, 900)
    rows = np.arange(900).repeat(lengths)
    words = rng.zipf(1.3, len(rows)) % 10_000 + 10_000 * topics[rows] * (
        rng.random(len(rows)) < 0.4
    )
    X = sparse.csr_array((np.ones(len(rows)), (rows, words)), (900, 30_000))
    tracemalloc.start()
    model = gr.PoissonMixture(3, random_state=0).fit(X, exposure=lengths)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 900 * 30_000 / 3
    table = pd.crosstab(model.predict(X, exposure=lengths), topics).to_numpy()
    assert table.max(axis=0).sum() > 890
    assert len(set(table.argmax(axis=0))) == 3


def test_impute_gives_the_conditional_moments():
    X = pd.DataFrame([[1, np.nan, 15]], index=["a"])
    filled, std = given().impute(X, True, exposure=2)
    shares = WEIGHTS * stats.poisson.pmf([1, 15], 2 * RATES[:, [0, 2]]).prod(axis=1)
    values = np.arange(100)
    pmf = shares @ stats.poisson.pmf(values, 2 * RATES[:, [1]]) / shares.sum()
    assert_allclose(filled.loc["a"], [1, mean := pmf @ values, 15])
    assert_allclose(std.loc["a"], [0, np.sqrt(pmf @ (values - mean) ** 2), 0])


def test_fixed_rates_stay_and_are_not_counted():
    X = given().set_params(random_state=0).sample(2000)[0]
    model = gr.PoissonMixture(2, rates_init=RATES, fixed=("rates",)).fit(X)
    assert_array_equal(model.rates_, RATES)
    assert_allclose(model.weights_, WEIGHTS, atol=0.04)
    assert model.aic(X) == pytest.approx(2 - 4000 * model.score(X))


@in_both_forms
@pytest.mark.parametrize(
    ("count", "exposure", "message"),
    [
        (-1, 1, "Negative values in data: X has -1 at row 2, column 1"),
        (0.5, 1, "0.5 at row 2, column 1, which is not a whole number"),
        (np.inf, 1, "infinity at row 2, column 1"),
        (1e17, 1, r"at most 2\*\*53"),
        (1, 0, "row 2, column 1, where exposure is 0"),
        (1, -1, "exposure is -1 at row 2"),
        (1, np.nan, "exposure is nan at row 2"),
    ],
)
def test_bad_cells_are_named(count, exposure, message, hold):
    X, exposure = hold(np.array([[1, 2], [0, 3], [0, count]])), [1, 2, exposure]
    for method in (gr.PoissonMixture().fit, given([1], [[1, 1]]).predict):
        with pytest.raises(ValueError, match=message):
            method(X, exposure=exposure)
    model = gr.PoissonMixture().fit(X, sample_weight=[1, 1, 0], exposure=exposure)
    assert_allclose(model.rates_, [[1 / 3, 5 / 3]])


@in_both_forms
def test_a_column_that_was_never_observed_is_refused(hold):
    with pytest.raises(ValueError, match="only NaN, or no exposure, in column 1"):
        gr.PoissonMixture().fit(hold(np.array([[1, np.nan], [2, np.nan]])), exposure=[0.1, 0.7])
