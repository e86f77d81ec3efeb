"""Robust and clustered errors, against their formulas written out on dummy columns."""

import pickle

import dask.array as da
import dask.dataframe as dd
import mpmath
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats
from sklearn import config_context
from sklearn.model_selection import cross_validate

import gramian as gr

N = 480
random = np.random.default_rng(0)
FIRM, YEAR, TOWN = np.arange(N) // 8, random.permutation(N) % 32, random.permutation(N) % 40
X = random.normal(size=(N, 3)) + random.normal(size=(60, 3))[FIRM] + [0, 5, -20]
X += random.normal(size=(32, 3))[YEAR]
NOISE = random.normal(size=(N, 2)) * (1 + np.abs(X[:, :1])) + random.normal(size=(60, 2))[FIRM]
Y = X @ random.normal(size=(3, 2)) + NOISE + random.normal(size=(32, 2))[YEAR]
y, WEIGHT, COUNTS = Y[:, 0], random.uniform(0.2, 5, N), random.integers(4, size=N)
CLASSES = np.digitize(y, np.quantile(y, [0.4, 0.7]))
BOTH, A = np.c_[FIRM, YEAR], np.c_[X, np.ones(N)]
KINDS = {kind: (kind, None) for kind in ("classical", "HC0", "HC1", "HC2", "HC3")}
KINDS |= {"one-way": ("cluster", FIRM), "two-way": ("cluster", BOTH)}
every_kind = pytest.mark.parametrize(("cov_type", "clusters"), KINDS.values(), ids=KINDS)


def formula(cov_type, clusters, bread, scores, leverage, k, least=False):
    """Return the sandwich of each row's scores, with k parameters."""
    n = len(scores)
    if cov_type != "cluster":
        power = {"HC2": 1, "HC3": 2}.get(cov_type, 0)
        meat = scores.T / (1 - leverage) ** power @ scores
        return bread @ meat @ bread * (n / (n - k) if cov_type == "HC1" else 1)
    ways, meat = clusters.reshape(n, -1), 0
    fewest = min(len(set(way)) for way in ways.T)
    for sign, picked in [(1, [0]), (1, [1]), (-1, [0, 1])][: 2 * ways.shape[1] - 1]:
        sums = pd.DataFrame(scores).groupby(list(ways.T[picked])).sum().to_numpy()
        count = fewest if least else len(sums)
        meat = meat + sign * sums.T @ sums * count / (count - 1)
    return bread @ meat @ bread * (n - 1) / (n - k)


def least_squares(cov_type, clusters, A, y, weight=1.0, k=None, least=False):
    root = np.sqrt(np.broadcast_to(weight, len(y)))
    A, y = A * root[:, None], y * root
    inverse, rank = np.linalg.pinv(A, 1e-10), np.linalg.matrix_rank(A)
    residuals, bread = y - A @ (inverse @ y), inverse @ inverse.T
    if cov_type == "classical":
        return bread * (residuals @ residuals) / (len(y) - rank)
    leverage = (A * inverse.T).sum(axis=1)
    return formula(cov_type, clusters, bread, A * residuals[:, None], leverage, k or rank, least)


def dummies(X, groups):
    factors = groups.reshape(len(X), -1).T
    return np.column_stack([X, *(factor[:, None] == np.unique(factor) for factor in factors)])


def linear(cov_type, **options):
    return gr.LinearRegression(cov_type=cov_type, **options)


def logistic(cov_type, **options):
    return gr.LogisticRegression(C=np.inf, cov_type=cov_type, **options)


def errors(model):
    return np.c_[np.atleast_2d(model.coef_stderr_), np.atleast_1d(model.intercept_stderr_)]


def take(clusters, rows):
    return None if clusters is None else clusters[rows]


@every_kind
@pytest.mark.parametrize("intercept", [True, False])
def test_weighted_least_squares_follows_the_formulas(cov_type, clusters, intercept):
    model = linear(cov_type, weight_type="precision", fit_intercept=intercept)
    model.fit(X, Y, WEIGHT * 1e-30, clusters=clusters)
    design = A if intercept else X
    freedom = N - design.shape[1] if clusters is None else 59 if clusters.ndim == 1 else 31
    table = model.summary().to_frame()
    for target in range(2):
        expected = least_squares(cov_type, clusters, design, Y[:, target], WEIGHT)
        assert_allclose(model.coef_cov_[target], expected[:3, :3], 1e-8)
        found, deviations = table.loc[target], np.roll(np.sqrt(expected.diagonal()), int(intercept))
        assert_allclose(found["std. error"], deviations, 1e-9)
        assert_allclose(found.p, 2 * stats.t.sf(np.abs(found.estimate / deviations), freedom), 1e-6)
        interval = stats.t.interval(0.95, freedom, found.estimate, deviations)
        assert_allclose(found[["2.5%", "97.5%"]].T, interval, 1e-7)
    assert model.summary() == model.fit(X, Y, WEIGHT * 4, clusters=clusters).summary()


@every_kind
@pytest.mark.parametrize("job", ["linear", "groups", "logistic"])
def test_frequencies_are_repeated_rows_and_zero_is_no_row(cov_type, clusters, job):
    make, target = (logistic, CLASSES > 0) if job == "logistic" else (linear, y)

    def fit(rows, X=X, weight=None, **options):
        beside = {"groups": np.c_[FIRM, TOWN][rows]} if job == "groups" else {}
        model = make(cov_type, **options)
        return model.fit(X[rows], target[rows], weight, clusters=take(clusters, rows), **beside)

    every, holed = np.arange(N), np.where(COUNTS[:, None] > 0, X, np.nan)
    assert_allclose(errors(fit(every, holed, COUNTS)), errors(fit(every.repeat(COUNTS))), 1e-6)
    precise = fit(every, holed, 7.0 * (COUNTS > 0), weight_type="precision")
    assert_allclose(errors(precise), errors(fit(COUNTS > 0)), 1e-6)


@every_kind
@pytest.mark.parametrize("groups", [FIRM, TOWN, np.c_[FIRM, TOWN], np.c_[YEAR, FIRM]])
def test_groups_equal_dummies_and_nested_ones_are_not_counted(cov_type, clusters, groups):
    model = linear(cov_type, weight_type="precision").fit(X, y, WEIGHT, groups, clusters)
    ways = [] if clusters is None else clusters.reshape(N, -1).T.tolist()
    k = 4 + sum(len(set(f)) - 1 for f in groups.reshape(N, -1).T.tolist() if f not in ways)
    expected = least_squares(cov_type, clusters, dummies(X, groups), y, WEIGHT, k, least=True)
    assert_allclose(model.coef_cov_, expected[:3, :3], 1e-8)


@every_kind
@pytest.mark.parametrize("weight", [None, WEIGHT])
def test_singletons_change_nothing(cov_type, clusters, weight):
    # Rows 0 to 3 are a chain, each alone once the one before is gone. Row 4 starts alone.
    groups = np.c_[FIRM, TOWN]
    groups[:5] = [[100, 100], [101, 100], [101, 101], [30, 101], [102, 0]]
    model = linear(cov_type, weight_type="precision").fit(X, y, weight, groups, clusters)
    rest = (take(column, slice(5, None)) for column in (X, y, weight, groups, clusters))
    assert_allclose(model.coef_cov_, linear(cov_type, weight_type="precision").fit(*rest).coef_cov_)
    assert ("5 singleton" in model.summary()) == (cov_type != "classical")


@every_kind
@pytest.mark.parametrize("k", [2, 3])
def test_logistic_follows_the_formulas(cov_type, clusters, k):
    target, weight = CLASSES.clip(max=k - 1), WEIGHT / WEIGHT.mean()
    model = logistic(cov_type, weight_type="precision")
    if k > 2 and cov_type in ("HC2", "HC3"):
        with pytest.raises(ValueError, match=f'"{cov_type}" needs one leverage'):
            model.fit(X, target)
        return
    chances = model.fit(X, target, WEIGHT, clusters).predict_proba(X)[:, 3 - k :]
    m, residuals = chances.shape[1], np.eye(k)[target, 3 - k :] - chances
    curvatures = weight[:, None, None] * chances[:, None] * (np.eye(m) - chances[:, :, None])
    hessian = np.einsum("nab,ni,nj->aibj", curvatures, A, A).reshape(4 * m, -1)
    expected = bread = np.linalg.pinv(hessian, 1e-12)
    if cov_type != "classical":
        scores = np.einsum("n,na,ni->nai", weight, residuals, A).reshape(N, -1)
        leverage = curvatures[:, 0, 0] * (A @ bread[:4, :4] * A).sum(axis=1)
        expected = formula(cov_type, clusters, bread, scores, leverage, 4 * (k - 1))
    assert_allclose(errors(model).ravel(), np.sqrt(expected.diagonal()), 1e-6)
    slopes = np.arange(4 * m) % 4 < 3
    assert_allclose(model.coef_cov_, expected[slopes][:, slopes], 1e-5, 1e-10)
    table = model.summary().to_frame()
    assert_allclose(table.p, 2 * special.ndtr(-np.abs(table.estimate / table["std. error"])))


def test_petersen(reference_data):
    data = pd.read_csv(reference_data / "PetersenCL.csv")

    def fit(cov_type, clusters=None):
        return errors(linear(cov_type).fit(data[["x"]], data.y, clusters=clusters))[0, ::-1]

    assert_allclose(fit("cluster", data.firm), [0.067013, 0.050596], atol=6e-7)
    assert_allclose(fit("HC1"), [0.0284, 0.0284], atol=6e-5)
    with pytest.warns(UserWarning, match="clusters has only 10 clusters"):
        assert_allclose(fit("cluster", data.year), [0.0234, 0.0334], atol=6e-5)
    with pytest.warns(UserWarning, match="Column 1 of clusters has only 10"):
        assert_allclose(fit("cluster", data[["firm", "year"]]), [0.0651, 0.0536], atol=6e-5)


@pytest.mark.parametrize("name", ["classical", "HC1", "HC3", "one-way"])
def test_nearly_dependent_columns_with_large_offsets(name):
    (cov_type, clusters), n = KINDS[name], 240
    year, target = 2000.0 + YEAR[:n], 1e15 + np.rint(10 * y[:n])
    columns = np.c_[year, year**2, year**3, 1e15 + TOWN[:n]]
    with mpmath.workdps(100):
        exact = np.vectorize(mpmath.mpf)
        design, values = exact(np.c_[columns, np.ones(n)]), exact(target)
        bread = np.array((mpmath.matrix((design.T @ design).tolist()) ** -1).tolist())
        inverse = design @ bread
        residuals = values - design @ (values @ inverse)
        # The rows' influences are all that the formula needs, and may be rounded.
        scores = (inverse * residuals[:, None]).astype(float)
        leverage = (design * inverse).sum(axis=1).astype(float)
        expected = (bread * (residuals @ residuals) / (n - 5)).astype(float)
    if cov_type != "classical":
        expected = formula(cov_type, take(clusters, slice(n)), np.eye(5), scores, leverage, 5)
    model = linear(cov_type).fit(columns, target, clusters=take(clusters, slice(n)))
    assert_allclose(errors(model)[0], np.sqrt(expected.diagonal()), 1e-8)
    assert_allclose(model.coef_cov_[:3, :3], expected[:3, :3], 1e-8)


@every_kind
@pytest.mark.parametrize("size", [1e-120, 1e120])
def test_units_do_not_matter(cov_type, clusters, size):
    expected = errors(linear(cov_type).fit(X, y, clusters=clusters))
    found = errors(linear(cov_type).fit(X * size, y * size, clusters=clusters))
    assert_allclose(found, expected * [1, 1, 1, size], 1e-9)


@every_kind
@pytest.mark.parametrize("width", [1, 500])
def test_undetermined_coefficients_spoil_no_others(cov_type, clusters, width):
    model = linear(cov_type).fit(np.c_[X, 2 * X[:, 0], np.zeros((N, width))], y, clusters=clusters)
    expected = least_squares(cov_type, clusters, A, y)
    assert_allclose(model.coef_cov_[1:3, 1:3], expected[1:3, 1:3], 1e-7)
    assert np.isinf(model.coef_cov_[0, 0])
    assert np.isnan(model.coef_cov_[0, 1:]).all()
    table = model.summary().to_frame()
    assert table.loc[["x0", "x3", "x4"]].isna().all(axis=None)
    assert table.loc[["x1", "x2"]].notna().all(axis=None)
    assert model.summary().splitlines()[4].split() == ["x0", *["nan"] * 6]


@every_kind
def test_many_targets(cov_type, clusters):
    targets = np.tile(Y, 35) * np.arange(1, 71)
    found = linear(cov_type).fit(X, targets, clusters=clusters).coef_cov_
    assert_allclose(found[-2], least_squares(cov_type, clusters, A, 69 * y)[:3, :3], 1e-8)


@pytest.mark.parametrize("cov_type", ["HC2", "HC3"])
def test_a_leverage_of_one_costs_only_what_depends_on_that_row(cov_type):
    with pytest.warns(UserWarning, match=r"leverage of 1.* NaN for column 3\. "):
        model = linear(cov_type).fit(np.c_[X, np.arange(N) == 0], y)
    assert np.isnan(model.coef_stderr_[3])
    assert_allclose(model.coef_cov_[:3, :3], least_squares(cov_type, None, A[1:], y[1:])[:3, :3])


def test_a_negative_two_way_variance_is_nan():
    # A chequerboard sums to zero in every row and column, and not in a cell.
    clusters = np.indices((30, 30)).reshape(2, -1).T
    x = clusters[:, :1] // 2
    target = (-1.0) ** clusters.sum(axis=1)
    with pytest.warns(UserWarning, match="negative.* for column 0 and the intercept"):
        model = linear("cluster").fit(x, target, clusters=clusters)
    assert np.isnan(errors(model)).all()
    with pytest.warns(UserWarning, match="not positive semidefinite"):
        found = model.coef_cov_
    assert_allclose(found, least_squares("cluster", clusters, np.c_[x, x**0], target)[:1, :1])


@every_kind
def test_no_freedom_gives_nan(cov_type, clusters):
    rows = slice(0, 32, 8)
    model = linear(cov_type).fit(X[rows], y[rows], clusters=take(clusters, rows))
    assert np.isnan(errors(model)).all()
    assert np.isnan(model.coef_cov_).all()


@pytest.mark.parametrize(
    "labels",
    [
        np.char.add("f" * 3, FIRM.astype(str)),
        np.array([f"firm {firm}" for firm in FIRM], object),
        FIRM.astype(np.uint64) + np.uint64(2**63),
        np.where(FIRM, FIRM / 7, np.where(YEAR % 2, 0.0, -0.0)),
        FIRM.astype("M8[D]"),
        pd.Series(FIRM.astype(str), dtype="category"),
        pd.Series([(firm // 8, firm % 8) for firm in FIRM.tolist()]),
        pl.Series(FIRM.astype(str)),
    ],
)
def test_labels_of_any_type(labels, small_chunks):
    small_chunks()
    expected = least_squares("cluster", FIRM, A, y)[:3, :3]
    assert_allclose(linear("cluster").fit(X, y, clusters=labels).coef_cov_, expected)


@pytest.mark.parametrize("name", ["HC3", "one-way", "two-way"])
@pytest.mark.parametrize("job", ["linear", "groups", "logistic"])
def test_every_source(name, job, tmp_path, small_chunks):
    (cov_type, clusters), weight = KINDS[name], np.where(np.arange(N) < 40, 0, COUNTS)
    make, target = (logistic, CLASSES > 0) if job == "logistic" else (linear, y)
    arrays, names = {"clusters": clusters}, {}
    if clusters is not None:
        names["clusters"] = "firm" if clusters.ndim == 1 else ("firm", "year")
    if job == "groups":
        arrays["groups"], names["groups"] = np.c_[FIRM, TOWN], ("firm", "town")
    expected = errors(make(cov_type).fit(X, target, weight, **arrays))

    frame = pd.DataFrame(X, columns=list("abc"))
    frame = frame.assign(y=target, w=weight, firm=FIRM.astype(str), year=YEAR, town=TOWN)
    frame.to_parquet(tmp_path / "rows.parquet", row_group_size=100)
    for table in tmp_path / "rows.parquet", dd.from_pandas(frame, 2):
        model = make(cov_type).fit(gr.scan(table, list("abc"), "y", "w"), **names)
        assert_allclose(errors(model), expected, 1e-6)
    for rows in lambda: iter(np.split(X, 12)), da.from_array(X, 240), sparse.csr_array(X):
        assert_allclose(errors(make(cov_type).fit(rows, target, weight, **arrays)), expected, 1e-6)
    small_chunks()
    single = make(cov_type).fit(np.asfortranarray(X, np.float32), target, weight, **arrays)
    assert single.coef_cov_.dtype == single.coef_stderr_.dtype == np.float32
    assert_allclose(errors(single), expected, 1e-4)


@pytest.mark.parametrize("weight_type", ["frequency", "precision"])
@pytest.mark.parametrize(("offset", "empty"), [(0, 0), (0, 40), (1e12, 0)])
def test_sparse_rows_give_the_dense_errors(weight_type, offset, empty):
    rows = np.c_[TOWN[:, None] == np.arange(1, 40 - empty // 2), X + offset, np.zeros((N, empty))]
    targets, model = np.where(COUNTS[:, None], Y, np.nan), linear("HC1", weight_type=weight_type)
    expected = model.fit(rows, targets, COUNTS).coef_cov_
    assert_allclose(model.fit(sparse.csr_array(rows), targets, COUNTS).coef_cov_, expected, 1e-7)


@pytest.mark.parametrize("cov_type", ["HC1", "HC3", "cluster"])
def test_threads_change_no_bit(rng, cov_type, assert_same_bits):
    X, y = rng.normal(size=(30_000, 20)), rng.normal(size=30_000)
    clusters = rng.integers(500, size=30_000) if cov_type == "cluster" else None
    assert_same_bits(lambda: linear(cov_type).fit(X, y, clusters=clusters).coef_cov_)
    expected = least_squares(cov_type, clusters, np.c_[X, y**0], y)[:20, :20]
    assert_allclose(linear(cov_type).fit(X, y, clusters=clusters).coef_cov_, expected, 0, 1e-15)


def test_precision_weights_merge_and_robust_errors_refuse_to():
    weight, model = WEIGHT * (COUNTS > 0), linear("classical", weight_type="precision")
    merged = model.partial_fit(X[:9], y[:9], weight[:9]).merge(
        gr.LinearRegression().fit(X[9:], y[9:], weight[9:])
    )
    assert merged.summary() == model.fit(X, y, weight).summary()
    robust = linear("HC1").fit(X, y)
    for call in lambda: robust.partial_fit(X, y), lambda: model.merge(robust):
        with pytest.raises(ValueError, match='cannot be exact with cov_type="HC1"'):
            call()
    assert "robust (HC1)" in robust.set_params(cov_type="classical").summary()
    assert "Standard errors: classical" in robust.partial_fit(X, y).summary()


@pytest.mark.parametrize(
    ("model", "rows", "clusters", "message"),
    [
        (linear("hc1"), X, None, "cov_type must be one of"),
        (linear("HC1", weight_type="analytic"), X, None, "weight_type must be one of"),
        (linear("cluster"), X, None, "needs each row's cluster"),
        (logistic("HC1"), X, FIRM, "clusters are given"),
        (linear("cluster"), X, FIRM * 0, "only 1 cluster"),
        (linear("cluster"), X, np.where(FIRM == 1, np.nan, FIRM), "clusters contains nan at row 8"),
        (linear("cluster"), X, np.c_[BOTH, TOWN], "clusters must have shape"),
        (linear("HC1", solver="gd"), X, None, "gives no standard errors"),
        (linear("HC1"), iter([X]), None, "one-shot iterator"),
        (gr.LogisticRegression(cov_type="HC1"), X, None, "a penalised fit lacks"),
        (gr.LogisticRegression(weight_type="precision"), X, None, "a penalised fit lacks"),
    ],
)
def test_refusals(model, rows, clusters, message):
    with pytest.raises(ValueError, match=message):
        model.fit(rows, CLASSES, clusters=clusters)
    assert not hasattr(model, "coef_")
    assert not hasattr(model, "coef_cov_")


def test_the_summary_says_what_it_is():
    assert "uncentred R-squared" in linear("HC1", fit_intercept=False).fit(X, y).summary()
    text = linear("cluster").fit(X, y, COUNTS, clusters=BOTH).summary()
    assert "uncentred" not in text
    assert "clustered (60 and 32 clusters), with t tests on 31 degrees" in text
    assert "Weights: frequency" in text
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(text)).to_frame(), text.to_frame())
    for model in linear("classical"), logistic("HC0"):
        model.fit(X, CLASSES, WEIGHT)
        with pytest.warns(UserWarning, match='not whole numbers.*weight_type="precision"'):
            model.summary()


def test_separated_classes_have_no_robust_errors():
    with pytest.warns(UserWarning, match="separation"):
        model = logistic("cluster").fit(X, X[:, 0] > 0, clusters=FIRM)
    assert np.isinf(model.coef_cov_.diagonal()).all()


@pytest.mark.parametrize("cov_type", ["classical", "HC2"])
def test_groups_alone(cov_type, tmp_path):
    design = dummies(X[:, :0], BOTH)
    expected = design @ np.linalg.lstsq(design, y)[0]
    frame = pd.DataFrame({"y": y, "firm": FIRM, "year": YEAR})
    frame.to_parquet(tmp_path / "rows.parquet")
    tables = (gr.scan(table, target="y") for table in (tmp_path, dd.from_pandas(frame, 2)))
    models = [linear(cov_type).fit(rows, groups=("firm", "year")) for rows in tables]
    models += [linear(cov_type).fit(rows, y, groups=BOTH) for rows in (None, X[:, :0], frame[[]])]
    for model in models:
        gr.save(model, tmp_path.with_suffix(".npz"))
        loaded = gr.load(tmp_path.with_suffix(".npz"))
        assert_allclose(loaded.predict(None, BOTH), expected)
        assert (loaded.coef_.shape, loaded.coef_cov_.shape) == ((0,), (0, 0))
        assert_allclose(loaded.summary().to_frame().estimate, [y.mean()])
    with pytest.raises(ValueError, match="X has 3 features, but LinearRegression is expecting 0"):
        model.predict(X, BOTH)
    with pytest.raises(ValueError, match="X has 0 features"):
        linear(cov_type).fit(X, y, groups=BOTH).predict(None, BOTH)


@every_kind
def test_saved_models_keep_their_errors(cov_type, clusters, tmp_path):
    for model in linear(cov_type), logistic(cov_type):
        gr.save(model.fit(X, CLASSES > 0, COUNTS, clusters=clusters), tmp_path / "model.npz")
        loaded = gr.load(tmp_path / "model.npz")
        assert loaded.summary() == model.summary()
        assert_array_equal(loaded.coef_cov_, model.coef_cov_)


def test_clusters_are_routed_on_request():
    with config_context(enable_metadata_routing=True):
        model = linear("cluster").set_fit_request(clusters=True)
        folds = cross_validate(model, X, y, params={"clusters": FIRM}, return_estimator=True)
    assert "(48 clusters)" in folds["estimator"][0].summary()


def test_a_sparse_target_is_refused_by_name():
    with pytest.raises(TypeError, match=r"y is a sparse matrix.*y\.toarray\(\)"):
        gr.Ridge().fit(X, sparse.csr_array(Y))


def test_clustering_by_both_absorbed_factors_does_not_warn_of_the_intercept():
    model = gr.LinearRegression(cov_type="cluster")
    model.fit(X - X.mean(axis=0), y, groups=BOTH, clusters=BOTH)
    assert np.isnan(model.intercept_stderr_)
    found = model.coef_stderr_
    assert_allclose(found, model.fit(X, y, groups=BOTH, clusters=BOTH).coef_stderr_)


def test_clusters_in_a_mistaken_form_are_refused_with_one_that_works():
    model, index = gr.LinearRegression(cov_type="cluster"), pd.MultiIndex.from_arrays(BOTH.T)
    frame = pd.DataFrame({"x": X[:, 0], "firm": FIRM, "year": YEAR})
    for rows, clusters, remedy in [
        (X, index, "to_frame"),
        (frame, "firm", "gr.scan"),
        (gr.scan(frame), ["firm", "year"], "a tuple"),
    ]:
        with pytest.raises(ValueError, match=remedy):
            model.fit(rows, y, clusters=clusters)
    found = model.fit(X, y, clusters=index.to_frame()).coef_cov_
    assert_allclose(found, least_squares("cluster", BOTH, A, y)[:3, :3])
