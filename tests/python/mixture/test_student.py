import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score

import gramian as gr

WEIGHTS, DF = np.array([0.3, 0.7]), np.array([2.5, 9.0])


def truth(rng, d=3):
    roots = rng.normal(size=(2, d, d)) / d**0.5
    means, scales = 4 * rng.normal(size=(2, d)), roots @ roots.mT + np.eye(d)
    model = gr.StudentMixture.from_parameters(WEIGHTS, means, scales, DF)
    return model.set_params(random_state=0)


def joint(model, row):
    """SciPy's log joint densities of a row's observed cells."""
    seen = ~np.isnan(row)
    parts = zip(model.means_[:, seen], model.scales_[:, seen][:, :, seen], model.df_, strict=True)
    logs = [stats.multivariate_t(*part).logpdf(row[seen]) if seen.any() else 0 for part in parts]
    return np.log(model.weights_) + logs


def holed(rng, X, share=0.2):
    return np.where(rng.random(X.shape) < share, np.nan, X)


@pytest.mark.parametrize("d", [1, 3, 40])
@pytest.mark.parametrize("share", [0, 0.2])
def test_predictions_are_scipys(rng, d, share):
    model = truth(rng, d)
    X = holed(rng, model.sample(50)[0] * np.logspace(0, 8, 50)[:, None], share)
    logs = np.array([joint(model, row) for row in X])
    assert_allclose(model.score_samples(X), special.logsumexp(logs, axis=1), 1e-11, 1e-12)
    assert_allclose(model.predict_proba(X), special.softmax(logs, axis=1), atol=1e-10)
    assert model.score(X) == pytest.approx(special.logsumexp(logs, axis=1).mean())


@pytest.mark.parametrize("df", [1e-3, 1, 31.9, 1e4, 1e12])
def test_the_density_is_accurate_for_any_degrees_of_freedom(df):
    with mpmath.workdps(40):
        nu = mpmath.mpf(df)
        constant = mpmath.loggamma((nu + 1) / 2) - mpmath.loggamma(nu / 2)
        exact = constant - mpmath.log(nu * mpmath.pi) / 2 - (nu + 1) / 2 * mpmath.log1p(9 / nu)
    model = gr.StudentMixture.from_parameters([1], [[0]], [1], df, "spherical")
    assert model.score([[3.0]]) == pytest.approx(float(exact), rel=1e-13)


@pytest.mark.parametrize("df", [0.7, 3, 8])
def test_one_column_is_scipys_fit(df):
    x = stats.t(df, 5, 0.1).rvs(2000, random_state=0)
    model, theirs = gr.StudentMixture().fit(x[:, None]), stats.t.fit(x, df, loc=5, scale=0.1)
    assert model.score(x[:, None]) >= stats.t.logpdf(x, *theirs).mean() - 1e-9
    ours = model.df_.item(), model.means_.item(), model.scales_.item() ** 0.5
    assert_allclose(ours, theirs, rtol=5e-3)


@pytest.mark.parametrize(("form", "d"), [("full", 3), ("tied", 3), ("diag", 3), ("full", 34)])
def test_the_fit_with_holes_and_weights_is_a_maximum(rng, form, d):
    X, weight = holed(rng, truth(rng, d).sample(700)[0], 0.3 / d), rng.integers(1, 4, 700)
    options = {"covariance_type": form, "tol": 1e-12, "max_iter": 999, "reg_covar": 0}
    model = gr.StudentMixture(2, random_state=0, **options).fit(X, sample_weight=weight)
    assert np.diff(model.lower_bounds_).min() > -1e-12
    best = model.score(X, sample_weight=weight)
    for name in ("means_", "scales_", "df_"):
        fitted = getattr(model, name)
        for change in (-2e-3, 2e-3):
            setattr(model, name, fitted * (1 + change))
            assert model.score(X, sample_weight=weight) < best
        setattr(model, name, fitted)


@pytest.mark.parametrize("form", ["EII", "VEI", "EVV", "VVE"])
def test_a_coupled_form_is_at_a_maximum_in_its_volume(rng, form):
    X = truth(rng).sample(600)[0]
    model = gr.StudentMixture(2, covariance_type=form, random_state=0).fit(X)
    best, scales = model.score(X), model.scales_
    for factor in (0.995, 1.005):
        model.scales_ = scales * factor
        assert model.score(X) < best


def test_samples_follow_the_model_and_give_it_back(rng):
    true = truth(rng)
    X, codes = true.sample(20_000)
    for j, df in enumerate(DF):
        gaps = X[codes == j] - true.means_[j]
        distances = (gaps * np.linalg.solve(true.scales_[j], gaps.T).T).sum(axis=1)
        assert stats.kstest(distances / 3, stats.f(3, df).cdf).pvalue > 1e-3
    model = gr.StudentMixture(2, random_state=0).fit(X)
    assert_allclose(np.sort(model.df_), DF, rtol=0.15)
    assert model.score(X) > true.score(X)
    assert (model.aic(X) + 2 * 20_000 * model.score(X)) / 2 == pytest.approx(1 + 6 + 12 + 2)


def test_light_tails_give_a_gaussian(rng):
    X = rng.random((2000, 4))
    model = gr.StudentMixture().fit(X)
    assert model.df_.item() > 1e4
    assert model.score(X) == pytest.approx(gr.GaussianMixture().fit(X).score(X), abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_outliers_take_no_component(seed):
    random, codes = np.random.default_rng(seed), np.arange(600) % 3
    X = random.normal(size=(600, 3)) + 7 * np.eye(3)[codes]
    X[:15] = random.normal(size=(15, 3)) * 1e4
    found = gr.StudentMixture(3, random_state=seed).fit_predict(X)
    assert adjusted_rand_score(codes[15:], found[15:]) > 0.99


def test_imputation_is_the_conditional_mean_and_deviation(rng):
    model, row = truth(rng, 2), np.array([3.0, np.nan])
    # The joint density along the missing cell, on a grid that reaches far into the tails.
    angles = np.linspace(-12, 12, 20_001)
    cells = np.sinh(angles)
    parts = zip(WEIGHTS, model.means_, model.scales_, DF, strict=True)
    points = np.c_[np.full_like(cells, 3), cells]
    mass = np.cosh(angles) * sum(w * stats.multivariate_t(*part).pdf(points) for w, *part in parts)
    mean = np.average(cells, weights=mass)
    filled, deviation = model.impute([row], return_std=True)
    assert_allclose(filled, [[3, mean]], rtol=1e-6)
    assert_allclose(deviation, [[0, np.average((cells - mean) ** 2, weights=mass) ** 0.5]], 1e-5)


def test_what_is_fixed_stays_and_is_not_counted(rng):
    true = truth(rng)
    X = true.sample(500)[0]
    start = {"means_init": true.means_, "scales_init": true.scales_}
    model = gr.StudentMixture(2, df=4, fixed=("means", "scales"), **start).fit(X)
    assert model.df_.tolist() == [4, 4]
    assert_allclose(model.means_, true.means_)
    assert_allclose(model.scales_, true.scales_)
    assert (model.aic(X) + 1000 * model.score(X)) / 2 == pytest.approx(1)


def test_online_learning_comes_near_the_fit(rng):
    X = rng.permutation(truth(rng).sample(8000)[0])
    online = gr.StudentMixture(2, random_state=0)
    for chunk in np.split(X, 100):
        online.partial_fit(chunk)
    assert online.score(X) > gr.StudentMixture(2, random_state=0).fit(X).score(X) - 0.01


@pytest.mark.parametrize("df", [0, -1, np.inf, np.nan, "estimate", None, [1, 2, 3]])
def test_bad_degrees_of_freedom(rng, df):
    with pytest.raises(ValueError, match="df"):
        gr.StudentMixture(2, df=df).fit(rng.normal(size=(20, 2)))


def test_every_simd_level_gives_the_same_fit(run_python):
    code = """
        import numpy as np, gramian as gr
        X = np.random.default_rng(0).standard_t(3, size=(333, 5))
        X[200::9, 3] = np.nan
        for form in ("VVE", "diag"):
            model = gr.StudentMixture(2, covariance_type=form, tol=1e9, max_iter=3, random_state=0)
            model.fit(X, labels=np.where(np.arange(333) < 99, np.arange(333) % 2, -1))
            print(*model.df_, *model.means_.ravel(), model.score(X))
    """
    found = [run_python(code, GRAMIAN_SIMD=level).split() for level in gr._gramian.simd_levels()]
    for other in np.array(found, float):
        assert_allclose(other, np.array(found[-1], float), rtol=1e-7)


def test_a_constant_column_is_named_if_it_would_distort_the_degrees_of_freedom(rng):
    X = np.column_stack([rng.standard_t(4, 200), np.ones(200)])
    with pytest.warns(UserWarning, match="constant in column 1"):
        gr.StudentMixture().fit(X)
    assert gr.StudentMixture(df=4).fit(X).means_[0, 1] == pytest.approx(1)


def test_a_collinear_column_is_named(rng):
    X = rng.normal(size=(200, 3))
    with pytest.warns(UserWarning, match="earlier columns in column 3"):
        gr.StudentMixture().fit(np.c_[X, X[:, 0] - X[:, 2]])


@pytest.mark.parametrize("seed", range(3))
def test_a_few_wild_rows_leave_the_species_their_components(seed):
    X = load_iris().data
    wild = np.vstack([X, [[50, 3, 1, 0], [5, 3, -40, 1], [6, 30, 5, 2]]])
    assert np.bincount(gr.StudentMixture(3, random_state=seed).fit(wild).predict(X)).min() > 30
