"""Sparse rows give the dense answers, from any source, in memory that follows their entries."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import gramian as gr
from gramian import _gramian


def draw(rng, n=3000, d=1500, each=8):
    """Return rows whose columns are ever rarer, and a linear target."""
    chances = 1 / np.arange(1, d + 1)
    places = np.arange(n).repeat(each), rng.choice(d, n * each, p=chances / chances.sum())
    X = sparse.csr_array((rng.uniform(0.5, 2, n * each), places), (n, d))
    return X, X @ rng.normal(size=d) + rng.normal(size=n)


# Each has a model, the target that it takes, its answer, and how near the dense one that must be.
CASES = {
    "svd": (
        lambda: gr.TruncatedSVD(5, algorithm="arpack", random_state=0),
        None,
        "transform",
        1e-7,
    ),
    "pca": (lambda: gr.PCA(5), None, "transform", 1e-7),
    "ridge": (gr.Ridge, lambda y: y, "predict", 1e-7),
    "ridge-targets": (
        lambda: gr.Ridge([1, 10, 3]),
        lambda y: np.c_[y, y**2, 0 * y],
        "predict",
        1e-6,
    ),
    "ridge-origin": (lambda: gr.Ridge(fit_intercept=False), lambda y: y + 5, "predict", 1e-6),
    "logistic": (gr.LogisticRegression, lambda y: y > 0, "predict_log_proba", 1e-5),
    "softmax": (gr.LogisticRegression, lambda y: np.digitize(y, [-2, 2]), "predict_proba", 1e-5),
}


def fit(name, X, y, weight=None):
    make, target, *_ = CASES[name]
    return make().fit(X, target and target(y), sample_weight=weight)


def assert_same_model(name, found, expected, X):
    method, tolerance = CASES[name][2:]
    wanted = getattr(expected, method)(X.toarray())
    slack = tolerance * np.abs(wanted).max()
    assert_allclose(getattr(found, method)(X), wanted, rtol=0, atol=slack)


@pytest.mark.parametrize("shape", [(1200, 700), (300, 900), (600, 80)])
@pytest.mark.parametrize("name", CASES)
def test_the_answer_is_the_dense_one(rng, name, shape):
    X, y = draw(rng, *shape)
    weight = rng.integers(3, size=len(y)).astype(float)
    spoiled = X.copy()
    spoiled.data[(weight == 0).repeat(np.diff(X.indptr))] = np.nan
    expected = gr.PCA(5, svd_solver="full") if name == "pca" else CASES[name][0]()
    target = CASES[name][1] and CASES[name][1](y)
    expected.fit(X.toarray(), target, sample_weight=weight)
    assert_same_model(name, fit(name, spoiled, y, weight), expected, X)


def scrambled(X):
    """Store each entry as two halves, in falling order."""
    rows = X[::-1]
    data, indices = (rows.data[::-1] / 2).repeat(2), rows.indices[::-1].repeat(2)
    return sparse.csr_array((data, indices, 2 * X.indptr), X.shape)


def widened(X):
    X = X.copy()
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


@pytest.mark.parametrize("form", [sparse.csc_matrix, sparse.coo_array, scrambled, widened])
@pytest.mark.parametrize("name", ["pca", "ridge", "logistic"])
def test_any_storage_gives_the_same(rng, name, form):
    X, y = draw(rng)
    held = form(X)
    before = held.data.copy()
    assert_same_model(name, fit(name, held, y), fit(name, X, y), X)
    assert_array_equal(held.data, before)


@pytest.mark.parametrize("name", CASES)
def test_float32_stays_float32(rng, name):
    X, y = draw(rng)
    method = CASES[name][2]
    found = getattr(fit(name, X.astype(np.float32), y), method)(X.astype(np.float32))
    expected = getattr(fit(name, X, y), method)(X)
    assert found.dtype == np.float32
    assert_allclose(found, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("name", ["pca", "ridge", "softmax"])
@pytest.mark.parametrize("kind", ["chunks", "dask"])
def test_chunks_and_dask(rng, name, kind):
    X, y = draw(rng, 1500, 1200)
    if kind == "dask":
        held = pytest.importorskip("dask.array").from_array(X, (800, -1), asarray=False)
    else:
        held = lambda: (X[start : start + 800] for start in (0, 800))  # noqa: E731
    model, method = fit(name, held, y), CASES[name][2]
    assert_same_model(name, model, fit(name, X, y), X)
    assert_allclose(np.asarray(getattr(model, method)(held)), getattr(model, method)(X))


def test_chunks_that_change_are_noticed(rng):
    X, y = draw(rng, 300, 900)
    with pytest.raises(ValueError, match="changed between passes"):
        gr.LogisticRegression().fit(lambda: iter([X * rng.uniform()]), y > 0)


@pytest.mark.parametrize("name", ["pca", "ridge", "logistic"])
def test_a_column_far_from_zero(rng, name):
    X, y = draw(rng)
    column = rng.integers(8, size=(len(y), 1)) + (y[:, None] > 0)
    near, far = (sparse.hstack([X, column + offset], "csr") for offset in (0.0, 2.0**40))
    attribute = "components_" if name == "pca" else "coef_"
    expected = getattr(fit(name, near, y), attribute)
    assert_allclose(getattr(fit(name, far, y), attribute), expected, atol=1e-4)


@pytest.mark.parametrize("offset", [0, 1e6, 1e14])
def test_moments(rng, offset):
    X, weight = draw(rng, 2000, 100, 3)[0], rng.uniform(size=2000)
    small = np.c_[X.toarray(), rng.integers(9, size=2000), np.ones(2000)]
    found = gr.moments(sparse.csr_array(small + offset * (np.arange(102) == 100)), weight)
    expected = np.cov(small, rowvar=False, aweights=weight, ddof=0)
    assert_allclose(found.cov(ddof=0), expected, atol=1e-13)


@pytest.mark.parametrize("d", [300, 2100])
def test_one_hot_columns_get_the_least_norm(rng, d):
    groups = rng.permutation(np.arange(3 * d) % d)
    X, y = sparse.eye_array(d, format="csr")[groups], rng.normal(size=3 * d)
    model, means = gr.LinearRegression().fit(X, y), np.bincount(groups, y) / 3
    assert model.solver_ == ("cholesky" if d == 300 else "sparse_cg")
    assert_allclose(model.coef_, means - means.mean(), atol=1e-9)


@pytest.mark.parametrize("alpha", [1e-2, 1e-6, 1e-12])
def test_a_small_penalty_still_settles_what_wide_rows_leave_open(rng, alpha):
    X, y = (
        sparse.csr_array(rng.random((200, 3000)) * (rng.random((200, 3000)) < 0.02)),
        rng.random(200),
    )
    U, S, Vh = np.linalg.svd(X.toarray(), full_matrices=False)
    expected = Vh.T @ (S / (S**2 + alpha) * (U.T @ y))
    model = gr.Ridge(alpha, fit_intercept=False).fit(X, y)
    assert model.solver_ == "sparse_cg"
    assert_allclose(model.coef_, expected, rtol=0, atol=1e-5 * np.abs(expected).max())


def test_a_small_penalty_still_shares_out_among_copies(rng):
    X = sparse.csr_array(rng.random((2500, 1200)) * (rng.random((2500, 1200)) < 0.01))
    model = gr.Ridge(1e-6).fit(sparse.hstack([X, 3 * X[:, :5]]), rng.normal(size=2500))
    assert model.solver_ == "sparse_cg"
    assert_allclose(model.coef_[-5:], 3 * model.coef_[:5], rtol=0, atol=1e-4)


@pytest.mark.parametrize("shape", [(600, 400), (200, 900)])
@pytest.mark.parametrize("units", [[1e7], [1e9, 1e5, 1e5]])
def test_columns_in_huge_units_do_not_drown_the_other_components(rng, shape, units):
    X = draw(rng, *shape)[0].toarray()
    X[:, : len(units)] = units * rng.random((len(X), len(units)))
    expected = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2][:8]
    found = gr.PCA(8, svd_solver="arpack", random_state=0).fit(sparse.csr_array(X)).components_
    assert_allclose(np.abs(found @ expected.T), np.eye(8), atol=1e-6)


def test_an_iterative_fit_still_has_its_rank_and_errors(rng, monkeypatch):
    X, y = draw(rng, 1500, 400, 30)
    expected = gr.LinearRegression().fit(X.toarray(), y)
    monkeypatch.setattr("gramian.linear_model._iterative._MODEST_SUMMARY", 0)
    monkeypatch.setattr("gramian.linear_model._iterative._USUAL_ITERATIONS", 0)
    model = gr.LinearRegression(max_iter=5000).fit(X, y)
    assert (model.solver_, model.rank_) == ("sparse_cg", expected.rank_)
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    assert_allclose(model.coef_stderr_, expected.coef_stderr_)
    assert_allclose(model.singular_, expected.singular_)
    assert model.summary() == expected.summary()


@pytest.mark.parametrize("name", ["pca", "ridge"])
def test_an_iterative_fit_can_be_stored_and_go_on(rng, name, tmp_path):
    X, y = draw(rng, 600, 900)
    model = fit(name, X[:100], y[:100])
    gr.save(model, tmp_path / "model")
    for again in gr.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_same_model(name, again.partial_fit(X[100:], y[100:]), fit(name, X, y), X)


def test_equal_singular_values_are_all_found():
    sizes = np.r_[[50] * 9, 10 + np.arange(1500) % 30]
    X = sparse.diags_array(np.sqrt(sizes), format="csr")
    values = gr.TruncatedSVD(12, algorithm="arpack").fit(X).singular_values_
    assert_allclose(values**2, [50] * 9 + [39] * 3)


@pytest.mark.parametrize("rank", [0, 2])
def test_fewer_directions_than_components(rng, rank):
    X = sparse.diags_array(np.r_[3.0, 2.0][:rank].tolist() + [0.0] * (2000 - rank), format="csr")
    for algorithm in "arpack", "randomized":
        model = gr.TruncatedSVD(4, algorithm=algorithm).fit(X)
        assert_allclose(model.singular_values_, [3, 2, 0, 0] if rank else 0, atol=1e-12)
        assert_allclose(model.components_ @ model.components_.T, np.eye(4), atol=1e-12)


@pytest.mark.parametrize("model", [gr.Ridge(max_iter=3), gr.LogisticRegression(max_iter=3)])
def test_falling_short_warns(rng, model):
    X, y = draw(rng)
    with pytest.warns(ConvergenceWarning, match="did not converge in 3 iterations"):
        model.fit(X, y > 0)


@pytest.mark.parametrize("name", ["svd", "ridge", "softmax"])
def test_the_bits_do_not_depend_on_the_threads(rng, name, assert_same_bits):
    X, y = draw(rng, 20_000, 2000, 20)
    assert_same_bits(lambda: [getattr(fit(name, X, y), CASES[name][2])(X)])


@pytest.mark.parametrize("name", ["svd", "pca", "ridge", "logistic"])
def test_no_row_is_made_dense(rng, name):
    X, y = draw(rng, 20_000, 40_000)
    tracemalloc.start()
    getattr(fit(name, X, y), CASES[name][2])(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120 * 8 * X.shape[1]


@pytest.mark.parametrize("name", ["svd", "ridge", "logistic"])
def test_a_bad_cell_is_named(rng, name):
    X, y = draw(rng)
    model, place = fit(name, X, y), X.indptr[7]
    X.data[place] = np.inf
    for call in lambda: fit(name, X, y), lambda: getattr(model, CASES[name][2])(X):
        with pytest.raises(ValueError, match=f"infinity at row 7, column {X.indices[place]}"):
            call()


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize("part", ["indices", "indptr"])
@pytest.mark.parametrize("index", [-1, 10**6])
def test_damaged_indices_are_refused(rng, form, part, index):
    X, y = draw(rng, 200, 100)
    X = X.asformat(form)
    getattr(X, part)[5] = index
    with pytest.raises(ValueError, match="damaged sparse matrix"):
        gr.Ridge().fit(X, y)
    matrix, d = (X.indptr, X.indices, X.data, 200), 200
    for call in (
        lambda: _gramian.sparse_moments(matrix, None),
        lambda: _gramian.sparse_project(matrix, None, np.zeros(d), np.ones((5, d)), False),
    ):
        with pytest.raises(ValueError, match="out of range"):
            call()


@pytest.mark.parametrize("targets", [(), (3,)])
@pytest.mark.parametrize("is_streamed", [False, True])
def test_ridge_on_mostly_empty_columns(rng, targets, is_streamed):
    cells = np.arange(200).repeat(8), 50 * rng.integers(400, size=1600)
    X = sparse.csr_array((rng.normal(size=1600), cells), (200, 20_000))
    y, weight = rng.normal(size=(200, *targets)), rng.integers(3, size=200)
    rows = (lambda: iter([X[:90], X[90:]])) if is_streamed else X
    model = gr.Ridge().fit(rows, y, weight)
    A = np.c_[X[:, ::50].toarray(), np.ones(200)]
    expected = np.linalg.solve(A.T * weight @ A + np.diag([1] * 400 + [0]), A.T * weight @ y)
    assert model.solver_ == "sparse_cg"
    assert_allclose(model.coef_[..., ::50], expected[:-1].T, atol=1e-8)
    assert np.count_nonzero(model.coef_) == np.count_nonzero(model.coef_[..., ::50])
