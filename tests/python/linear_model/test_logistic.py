import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import linear_model
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning

import gramian as gr

SOLVERS = ["auto", "lbfgs", "gd", "sgd"]
every_solver = pytest.mark.parametrize("solver", SOLVERS)
STEP = 1e-5 * np.repeat([0.0, 1], 4)[:, None]


def optimum(X, y, weight=None, **options):
    model = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, **options)
    return model.fit(X, y, weight)


def assert_same_model(found, expected, tolerance=1e-6):
    for name in "coef_", "intercept_":
        theirs = getattr(expected, name)
        assert_allclose(getattr(found, name), theirs, atol=tolerance * np.abs(theirs).max())


@every_solver
@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize(
    "options",
    [{}, {"C": np.inf}, {"C": 1e-4}, {"fit_intercept": False}, {"class_weight": {1: 3}}],
    ids=str,
)
def test_equals_scikit_learn(blobs, rng, solver, k, options):
    (X, y), weight = blobs(k=k), rng.uniform(0, 3, 300)
    ours = gr.LogisticRegression(solver=solver, **options).fit(X + 1, y, weight)
    theirs = optimum(X + 1, y, weight, **options)
    assert_same_model(ours, theirs)
    for method in "decision_function", "predict_proba", "predict_log_proba", "predict":
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), 0, 1e-5, strict=True)
    assert ours.score(X, y, weight) == pytest.approx(theirs.score(X, y, weight))
    assert len(ours.loss_curve_) == ours.n_iter_[0]
    assert np.diff(ours.loss_curve_).max(initial=0) < 1e-13


@every_solver
@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer])
def test_raw_columns_reach_the_optimum(load, solver):
    X, y = load(return_X_y=True)
    found = gr.LogisticRegression(solver=solver, class_weight="balanced").fit(X, y)
    assert_same_model(found, optimum(X, y, class_weight="balanced"))


@every_solver
def test_units(solver):
    model = gr.LogisticRegression(C=np.inf, solver=solver).fit(STEP, [1, 0, 0, 0, 1, 1, 1, 0])
    assert model.coef_[0, 0] == pytest.approx(219722.46, rel=1e-7)
    assert_allclose(model.predict_proba([[0], [1e-5]])[:, 1], [0.25, 0.75])
    # Of a 2 × 2 table, the log odds ratio has the sum of the reciprocal counts as its variance.
    assert model.coef_stderr_[0, 0] == pytest.approx(1e5 * np.sqrt(8 / 3))
    assert model.intercept_stderr_[0] == pytest.approx(np.sqrt(4 / 3))
    assert "Log-odds of class 1 against 0" in model.summary()
    assert f"log-likelihood {2 * np.log(27 / 256):.8g}" in model.summary()


def test_multinomial_standard_errors():
    counts = np.array([10, 20, 50, 30, 15, 5])
    model = gr.LogisticRegression(C=np.inf).fit([[0]] * 3 + [[1]] * 3, list("abcabc"), counts)
    # Each score is a centred log count, and a log count has variance 1 / count.
    variances = (np.eye(3) - 1 / 3) ** 2 @ (1 / counts.reshape(2, 3).T)
    assert_allclose(model.intercept_stderr_**2, variances[:, 0], 1e-6)
    assert_allclose(model.coef_stderr_[:, 0] ** 2, variances.sum(axis=1), 1e-6)


@every_solver
@pytest.mark.parametrize("k", [2, 3])
def test_complete_separation_is_named(blobs, solver, k):
    X, y = blobs(k=k, distance=30)
    with pytest.warns(ConvergenceWarning, match="Complete separation"):
        model = gr.LogisticRegression(C=np.inf, solver=solver).fit(X, y)
    assert model.score(X, y) == 1
    assert np.isinf(model.coef_stderr_).all()


@every_solver
def test_quasi_complete_separation_is_named(solver, blobs):
    model = gr.LogisticRegression(C=np.inf, solver=solver, max_iter=300)
    with pytest.warns(ConvergenceWarning, match="Quasi-complete separation"):
        model.fit(STEP, [1, 0, 0, 0, 1, 1, 1, 1])
    for k in 2, 3:
        X, y = blobs(k=k)
        frame = pd.DataFrame(X, columns=list("abcd")).assign(rare=(y == 1) & (np.arange(300) < 9))
        with pytest.warns(ConvergenceWarning, match=r"separation: .* column 4 \('rare'\),"):
            model.fit(frame, y)


@pytest.mark.parametrize("far", [1e3, 1e6, 1e8])
def test_a_far_row_on_its_own_side_is_no_separation(blobs, far):
    X, y = blobs(k=2)
    expected = optimum(X, y, C=np.inf)
    outlier = far * np.sign(expected.coef_) * [1, 0, 0, 0]
    found = gr.LogisticRegression(C=np.inf).fit(np.r_[X, outlier], np.r_[y, 1])
    assert_same_model(found, expected)


def test_a_label_for_every_row_is_refused(rng):
    with pytest.raises(ValueError, match="100,000 classes"):
        gr.LogisticRegression().fit(rng.normal(size=(100_000, 2)), np.arange(100_000))


@every_solver
@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_collinear_and_constant_columns(blobs, solver, k, dtype):
    X, y = blobs(k=k)
    plain = optimum(X, y, C=np.inf)
    wider = np.c_[X, 3 * X[:, 0], np.full(300, 0.1)].astype(dtype)
    model = gr.LogisticRegression(C=np.inf, solver=solver).fit(wider, y)
    expected = np.c_[plain.coef_ * [0.1, 1, 1, 1], 0.3 * plain.coef_[:, 0], 0 * plain.intercept_]
    assert_allclose(model.coef_, expected, atol=1e-6)
    assert_array_equal(np.isinf(model.coef_stderr_[0]), [1, 0, 0, 0, 1, 1])
    assert model.predict_proba(wider).dtype == model.coef_.dtype == dtype


def test_nearly_dependent_columns_against_mpmath(rng):
    x = np.arange(1990.0, 2030)
    X, y = np.c_[x, x**2, x**3], rng.random(40) < expit(np.sin(x / 7))
    model = gr.LogisticRegression(C=np.inf).fit(X, y)
    with mpmath.workdps(60):
        A, beta = mpmath.matrix(np.c_[X, np.ones(40)].tolist()), mpmath.zeros(4, 1)
        for _ in range(8):
            p = (A * beta).apply(mpmath.sigmoid)
            hessian = A.T * mpmath.diag([q * (1 - q) for q in p]) * A
            beta += mpmath.lu_solve(hessian, A.T * (mpmath.matrix(y.astype(int).tolist()) - p))
    assert_allclose(np.r_[model.coef_[0], model.intercept_], list(map(float, beta)), 1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [2, 3])
def test_many_rows_finish_on_all_of_them(blobs, dtype, k):
    X, y = blobs(70_000, 3, k)
    rare = np.zeros(len(X))
    rare[:12] = 1
    X = np.c_[X * 10 + 100, rare].astype(dtype)
    assert_same_model(gr.LogisticRegression().fit(X, y), optimum(X.astype(float), y))


def test_two_rows_among_many_can_separate(blobs):
    X, y = blobs(70_000, 2, 2)
    rare = np.isin(np.arange(len(y)), np.flatnonzero(y)[:2])
    with pytest.warns(ConvergenceWarning, match="Quasi-complete .* column 2,"):
        gr.LogisticRegression(C=np.inf).fit(np.c_[X, rare], y)


def test_wide_data_takes_lbfgs(rng):
    X, y = rng.normal(size=(60, 1100)) * rng.uniform(0.1, 3, 1100), np.arange(60) % 2
    model = gr.LogisticRegression().fit(X, y)
    assert model.solver_ == "lbfgs"
    # At the optimum the penalty's gradient balances the loss's.
    misfit = y - expit(X @ model.coef_[0] + model.intercept_)
    assert_allclose(model.coef_[0], misfit @ X, atol=1e-7)
    assert misfit.sum() == pytest.approx(0, abs=1e-7)


@every_solver
def test_chunks_and_rows_of_weight_zero(blobs, small_chunks, solver):
    X, y = blobs(150)
    X, y = X[y.argsort()], np.sort(y)
    expected = optimum(X, y)
    small_chunks()
    X, y = np.r_[np.full((40, 4), np.nan), X], np.r_[np.full(40, 9), y]
    assert_same_model(gr.LogisticRegression(solver=solver).fit(X, y, y < 9), expected)


def test_iterations(blobs):
    X, y = blobs()
    model = gr.LogisticRegression(max_iter=2, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="did not converge in 2 iterations"):
        model.fit(X, y)
    assert_same_model(model.set_params(max_iter=None).fit(X, y), optimum(X, y))
    assert model.fit(X, y).n_iter_ == [1]
    assert model.fit(X[:, :2], y % 2).coef_.shape == (1, 2)


def test_far_tails():
    model = gr.LogisticRegression().fit(*load_iris(return_X_y=True))
    far = [[1e17, 0, 0, 0]]
    assert model.predict_proba(far).sum() == 1
    assert -np.inf < model.predict_log_proba(far).min() < -1e15


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1_ratio": 1.5}, "l1_ratio must be"),
        ({"penalty": "l1", "solver": "lbfgs"}, "takes no L1 penalty"),
        ({"solver": "liblinear"}, "penalises the intercept"),
        ({"dual": True}, "dual=True is not supported"),
        ({"C": 0}, "C must be"),
        ({"class_weight": {"1": 2}}, "names class '1', which y lacks"),
        ({"class_weight": {1: -2}}, r"class_weight\[1\]"),
    ],
)
def test_options_are_refused_by_name(blobs, options, message):
    with pytest.raises(ValueError, match=message):
        gr.LogisticRegression(**options).fit(*blobs())


@pytest.mark.parametrize("solver", ["gd", "sgd"])
def test_newton_finishes_a_descent_that_separation_has_stalled(solver):
    X, y = load_iris(return_X_y=True)
    model = gr.LogisticRegression(C=1e8, solver=solver).fit(X, y)
    assert (model.solver_, model.n_iter_[0] < 1100) == ("newton-cholesky", True)
    peer = linear_model.LogisticRegression(C=1e8, solver="newton-cholesky", tol=1e-14).fit(X, y)
    assert_allclose(model.coef_, peer.coef_, rtol=1e-4)


def test_embeddings_with_dead_columns_reach_the_optimum_in_few_steps(rng):
    y = np.arange(1500) % 6
    X = (rng.normal(size=(1500, 200)) + rng.normal(size=(6, 200))[y] / 2) / np.arange(1, 201) ** 0.5
    X = X @ np.linalg.qr(rng.normal(size=(200, 200)))[0]
    X = np.c_[X - X.mean(axis=1, keepdims=True), np.zeros(1500), 1e-9 * rng.normal(size=1500)]
    model = gr.LogisticRegression().fit(X, y)
    peer = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert model.solver_ == "lbfgs"
    assert model.n_iter_[0] < 100
    assert not model.coef_[:, 200].any()
    assert_allclose(model.coef_, peer.coef_, atol=1e-6 * np.abs(peer.coef_).max())
