"""Every estimator on every source gives the in-memory answer to rounding."""

from functools import partial

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator
from sklearn.model_selection import KFold

import gramian as gr

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

random = np.random.default_rng(0)
# Sorted by class, as files often are, so that classes first appear late.
CODES = np.repeat([0, 1, 2], 120)
MEANS = random.normal(size=(3, 4)) * 2 + 100
X = MEANS[CODES] + random.normal(size=(360, 4))
NAMES = np.array(["pear", "fig", "plum"])[CODES]
WEIGHT = random.integers(4, size=360).astype(float)
WEIGHT[:40] = 0
HOLED = np.where(random.random(X.shape) < 0.05, np.nan, X)
LABELS = np.where(random.random(360) < 0.2, CODES, -1)
TRIALS = random.integers(5, 20, size=360)
COUNTS = random.binomial(TRIALS[:, None], random.uniform(0.1, 0.9, (3, 4))[CODES])
WIDE = random.normal(size=(360, 5)) @ random.normal(size=(5, 70)) + random.normal(size=(360, 70))
VALUES = X @ random.normal(size=(4, 2)) + random.normal(size=(360, 2))
GROUPS = np.column_stack([CODES, random.integers(5, size=360)])

STEPS = {"tol": 0, "max_iter": 2, "weights_init": np.full(3, 1 / 3)}
GAUSSIANS = partial(
    gr.GaussianMixture, 3, means_init=MEANS, precisions_init=[np.eye(4)] * 3, **STEPS
)
BINOMIALS = partial(gr.BinomialMixture, 3, probs_init=np.linspace(0.2, 0.8, 12).reshape(3, 4))
WEIGHTED = {"sample_weight": WEIGHT}

# The estimator, its rows, and the arguments beside them.
CASES = {
    "mixture": (GAUSSIANS, HOLED, {"labels": LABELS, **WEIGHTED}),
    "student": (
        partial(gr.StudentMixture, 3, covariance_type="VEE", means_init=MEANS, **STEPS),
        HOLED,
        {"labels": LABELS, **WEIGHTED},
    ),
    "bayesian": (
        partial(gr.BayesianGaussianMixture, n_components=3, tol=0, max_iter=2, random_state=0),
        X,
        {"labels": LABELS, **WEIGHTED},
    ),
    "binomial": (partial(BINOMIALS, **STEPS), COUNTS, {"trials": TRIALS, **WEIGHTED}),
    "poisson": (
        partial(gr.PoissonMixture, 3, random_state=0, **STEPS),
        np.where(np.isnan(HOLED), np.nan, COUNTS),
        {"exposure": TRIALS, "labels": CODES, **WEIGHTED},
    ),
    "categorical": (
        partial(gr.CategoricalMixture, 3, random_state=0, init_params="random", **STEPS),
        np.where(np.isnan(HOLED), np.nan, COUNTS % 3),
        {"labels": LABELS, **WEIGHTED},
    ),
    "lda": (partial(gr.LinearDiscriminantAnalysis, shrinkage="auto"), X, {"y": NAMES, **WEIGHTED}),
    "qda": (gr.QuadraticDiscriminantAnalysis, X, {"y": CODES}),
    "mda": (
        partial(gr.MixtureDiscriminantAnalysis, [1, 2, 1], tol=0, max_iter=2, random_state=0),
        HOLED,
        {"y": NAMES, **WEIGHTED},
    ),
    "imputer": (
        partial(gr.MixtureImputer, 3, sample_posterior=True, tol=0, max_iter=2, random_state=0),
        HOLED,
        WEIGHTED,
    ),
    "pca": (partial(gr.PCA, 3, whiten=True), WIDE, WEIGHTED),
    "pca-nan": (partial(gr.PCA, 2), HOLED, WEIGHTED),
    "svd": (partial(gr.TruncatedSVD, 2), X, {}),
    "factorization": (partial(gr.MatrixFactorization, 2, random_state=0), HOLED, WEIGHTED),
    "linear": (gr.LinearRegression, X, {"y": VALUES[:, 0], "groups": GROUPS, **WEIGHTED}),
    "linear-clustered": (
        partial(gr.LinearRegression, cov_type="cluster", weight_type="precision"),
        X,
        {"y": VALUES, "clusters": np.arange(360) // 6, **WEIGHTED},
    ),
    "ridge": (gr.Ridge, X, {"y": VALUES}),
    "lasso": (partial(gr.Lasso, 0.5), X, {"y": VALUES, **WEIGHTED}),
    "elastic-net": (gr.ElasticNet, X, {"y": VALUES[:, 0]}),
    "lasso-cv": (gr.LassoCV, X, {"y": VALUES[:, 0], **WEIGHTED}),
    "elastic-net-cv": (
        partial(gr.ElasticNetCV, alphas=10, cv=KFold(3, shuffle=True, random_state=0)),
        X,
        {"y": VALUES[:, 0]},
    ),
    "ridge-cv": (partial(gr.RidgeCV, store_cv_results=True), X, {"y": VALUES, **WEIGHTED}),
    "logistic-l1": (partial(gr.LogisticRegression, C=0.05, l1_ratio=1), X, {"y": NAMES}),
    "logistic": (partial(gr.LogisticRegression, C=1e-2), X, {"y": NAMES, **WEIGHTED}),
}
PREDICTIONS = [
    "predict",
    "predict_proba",
    "predict_log_proba",
    "decision_function",
    "score_samples",
    "transform",
    "impute",
]


def assert_same(ours, expected, name=""):
    ours, expected = np.asarray(ours), np.asarray(expected)
    if expected.dtype.kind == "f":
        assert ours.dtype == expected.dtype, name
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        assert_allclose(ours, expected, rtol=0, atol=1e-9 * scale, err_msg=name, strict=True)
    else:
        assert_array_equal(ours.astype(object), expected.astype(object), name, strict=True)


def assert_same_fit(model, expected):
    fitted = {name for name in vars(expected) if name.endswith("_") and name[0] != "_"}
    assert fitted
    assert fitted == {name for name in vars(model) if name.endswith("_") and name[0] != "_"}
    for name in fitted - {"random_state_", "dual_gap_"}:  # A gap is only rounding.
        ours, wanted = getattr(model, name), getattr(expected, name)
        if name in ("mixture_", "mixtures_"):
            for pair in zip(np.ravel(ours), np.ravel(wanted), strict=True):
                assert_same_fit(*pair)
        else:
            assert_same(ours, wanted, name)


def test_no_estimator_is_left_out():
    public = (getattr(gr, name) for name in gr.__all__)
    estimators = {x for x in public if isinstance(x, type) and issubclass(x, BaseEstimator)}
    assert {type(make()) for make, _, _ in CASES.values()} == estimators


@pytest.mark.parametrize("case", CASES)
def test_fit_predictions_and_score(case, hold):
    make, rows, beside = CASES[case]
    source, held, in_memory = hold(rows, **beside)
    model, expected = make().fit(source, **held), make().fit(in_memory, **beside)
    assert_same_fit(model, expected)

    def pick(arguments, *names):
        return {name: value for name, value in arguments.items() if name in names}

    for name in filter(partial(hasattr, model), PREDICTIONS):
        ours = getattr(model, name)(source, **pick(held, "trials", "exposure", "groups"))
        assert_same(
            ours, getattr(expected, name)(in_memory, **pick(beside, "trials", "exposure", "groups"))
        )
    if hasattr(model, "score"):
        names = "y", "sample_weight", "trials", "exposure", "groups"
        score = expected.score(in_memory, **pick(beside, *names))
        assert model.score(source, **pick(held, *names)) == pytest.approx(score, rel=1e-9)


def test_moments_and_one_gaussian(hold):
    source, held, in_memory = hold(X, **WEIGHTED)
    assert_allclose(gr.moments(source, **held).cov(), np.cov(X.T, aweights=WEIGHT, ddof=0), 1e-10)
    normal = gr.MultivariateNormal.fit(source, **held)
    assert_allclose(normal.mean, np.average(X, 0, WEIGHT), 1e-13)
    for method in (normal.logpdf, normal.pdf, normal.mahalanobis):
        assert_same(method(source), method(in_memory))
    for ours, expected in zip(normal.impute(source, True), normal.impute(X, True), strict=True):
        assert_same(ours, expected)


def test_a_seeded_start_is_drawn_from_all_the_rows_as_in_memory(hold, monkeypatch):
    monkeypatch.setattr("gramian._stats.survey.SAMPLE_ROWS", 64)
    source, _, in_memory = hold(X)
    make = partial(gr.GaussianMixture, 3, random_state=0, max_iter=1, tol=0)
    model = make().fit(source)
    assert_same_fit(model, make().fit(in_memory))
    assert np.abs(MEANS[:, None] - model.means_).max(axis=2).min(axis=1).max() < 0.5


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: gr.GaussianMixture(3, random_state=0).fit(X),
        lambda X, y: gr.GaussianMixture(3, random_state=0).partial_fit(X).partial_fit(X),
        lambda X, y: gr.select_mixture(X, 3, ["diag", "VEI"], random_state=0).best_,
        lambda X, y: gr.LinearDiscriminantAnalysis().fit(X, y),
    ],
)
def test_fits_that_run_to_convergence_and_use_a_target_only_if_they_need_one(fit):
    def chunks():
        return zip(np.array_split(HOLED, 5), np.array_split(CODES, 5), strict=True)

    model, expected = fit(chunks, None), fit(HOLED, CODES)
    assert_allclose(model.means_, expected.means_, atol=1e-5)
    assert_array_equal(np.asarray(model.predict(chunks)), expected.predict(HOLED))


@pytest.mark.parametrize("solver", ["gd", "sgd"])
def test_descent_reaches_the_direct_answer(solver):
    y = VALUES[:, 0]
    expected = gr.Ridge().fit(X, y).coef_
    for rows in (lambda: np.array_split(X, 3), da.from_array(X, 120)):
        assert_allclose(gr.Ridge(solver=solver, tol=1e-6).fit(rows, y).coef_, expected, atol=1e-4)
