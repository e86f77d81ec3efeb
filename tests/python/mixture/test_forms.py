"""mclust's 14 covariance forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, optimize, stats
from sklearn import datasets

import gramian as gr
from gramian import _gramian

# The numbers in three covariances of four columns, from Table 1 of Celeux and Govaert (1995).
COUNTS = {"EII": 1, "VII": 3, "EEI": 4, "VEI": 6, "EVI": 10, "VVI": 12, "EEE": 10}
COUNTS |= {"VEE": 12, "EVE": 16, "VVE": 18, "EEV": 22, "VEV": 24, "EVV": 28, "VVV": 30}
ALIASES = {"VII": "spherical", "VVI": "diag", "EEE": "tied", "VVV": "full"}
COUPLED = [form for form in COUNTS if form not in ALIASES]
IRIS, SPECIES = datasets.load_iris(return_X_y=True)


def fit(form, X=IRIS, k=3, beside={}, **options):  # noqa: B006
    return gr.GaussianMixture(k, covariance_type=form, random_state=0, **options).fit(X, **beside)


def matrices(model):
    (k, d), given = model.means_.shape, model.covariances_
    if model.covariance_type.endswith("I"):
        return given.reshape(k, -1, 1) * np.eye(d)
    return np.broadcast_to(given, (k, d, d))


def assert_has_form(covariances, form):
    values = np.linalg.eigvalsh(covariances)
    volumes = stats.gmean(values, axis=1)
    shapes = values / volumes[:, None]
    if form[0] == "E":
        assert_allclose(volumes, volumes[0], rtol=1e-6)
    if form[1] != "V":
        assert_allclose(shapes / (shapes[0] if form[1] == "E" else 1), 1, rtol=1e-6)
    if form[2] == "E":  # Matrices that share their axes commute.
        products = covariances @ covariances[0]
        assert_allclose(products, products.mT, atol=1e-10 * np.abs(products).max())


def cost(weights, own, covariances):
    traces = np.trace(np.linalg.solve(covariances, own), axis1=1, axis2=2)
    return weights @ (np.linalg.slogdet(covariances)[1] + traces)


@pytest.mark.parametrize("form", COUNTS)
def test_shapes_counts_and_densities(form):
    model = fit(form)
    shape = (3,) if form[1] == "I" else (3, 4) if form[2] == "I" else (3, 4, 4)
    assert model.covariances_.shape == ((4, 4) if form == "EEE" else shape)
    assert (model.aic(IRIS) + 300 * model.score(IRIS)) / 2 == pytest.approx(14 + COUNTS[form])
    assert_has_form(matrices(model), form)
    parts = zip(model.weights_, model.means_, matrices(model), strict=True)
    densities = sum(w * stats.multivariate_normal(mean, cov).pdf(IRIS) for w, mean, cov in parts)
    assert_allclose(model.score_samples(IRIS), np.log(densities), rtol=1e-10)


@pytest.mark.parametrize(("form", "name"), ALIASES.items())
def test_four_forms_are_scikit_learns(form, name):
    assert_array_equal(fit(form).covariances_, fit(name).covariances_)


@pytest.mark.parametrize("form", COUPLED)
def test_the_estimate_is_what_a_general_optimiser_finds(form):
    X, codes = IRIS[:130, :3], SPECIES[:130]
    own = np.array([np.cov(X[codes == j].T, bias=True) for j in range(3)])
    weights = np.bincount(codes) / 130

    def build(numbers):
        table = numbers.reshape(3, 6).copy()
        for letter, part in zip(form, np.split(table, [1, 3], axis=1), strict=True):
            part[:] = {"I": 0, "E": part[0], "V": part}[letter]
        axes = np.array([linalg.expm(np.cross(np.eye(3), turn)) for turn in table[:, 3:]])
        logs = table[:, :1] + np.c_[table[:, 1:3], -table[:, 1:3].sum(axis=1)]
        return axes * np.exp(logs)[:, None] @ axes.mT

    start = np.tile([-2, 1, 0, 0, 0, 0.0], 3)
    least = optimize.minimize(lambda numbers: cost(weights, own, build(numbers)), start).fun
    model = fit(form, X, beside={"labels": codes})
    assert_has_form(matrices(model), form)
    assert cost(weights, own, matrices(model)) == pytest.approx(least, abs=1e-6)


@pytest.mark.parametrize("form", ["VEI", "VEE", "EVE", "VVE", "VEV"])
@pytest.mark.parametrize("decades", [0, 6])
def test_an_inner_iteration_never_does_worse_than_the_estimate_before(rng, form, decades):
    units, previous = np.logspace(0, decades, 7), None
    written = (lambda a: a[:, :, None] * np.eye(7)) if form == "VEI" else np.asarray
    base = rng.normal(size=(4, 9, 7)) * rng.lognormal(size=(4, 1, 7))
    for step in range(12):
        rows, weights = (base + rng.normal(size=base.shape) / 3**step) * units, np.full(4, 0.25)
        own = np.square(rows).sum(axis=1) if form == "VEI" else rows.mT @ rows
        found = _gramian.constrain_covariances(form, weights, own, previous)
        if previous is not None:
            old, new = (cost(weights, written(own), written(each)) for each in (previous, found))
            assert new <= old + 1e-10
        previous = found


@pytest.mark.parametrize("form", COUPLED)
def test_plain_steps_climb_with_holes_weights_and_labels(rng, form):
    X = np.where(rng.random(IRIS.shape) < 0.1, np.nan, IRIS)
    weight, labels = rng.integers(1, 4, 150), np.where(np.arange(150) % 9, -1, SPECIES)
    beside = {"sample_weight": weight, "labels": labels}
    model = fit(form, X, beside=beside, tol=1e-9, reg_covar=0, max_iter=999, init_params="kmeans")
    assert np.diff(model.lower_bounds_).min() > -1e-12
    assert_has_form(matrices(model), form)
    repeated = fit(form, X.repeat(weight, 0), beside={"labels": labels.repeat(weight)})
    assert repeated.lower_bound_ >= model.lower_bound_ - 1e-3


@pytest.mark.parametrize("form", COUPLED)
def test_marginals_and_conditionals(form):
    model = fit(form)
    part, given = model.marginal([0, 2]), model.condition([0, 2], IRIS[70, [0, 2]])
    for each in (part, given):
        assert_has_form(matrices(each), each.covariance_type)
    joint = part.score(IRIS[70:71, [0, 2]]) + given.score(IRIS[70:71, [1, 3]])
    assert joint == pytest.approx(model.score(IRIS[70:71]))


@pytest.mark.parametrize("form", COUPLED)
@pytest.mark.parametrize("kind", ["constant", "collinear", "wide", "one column"])
def test_awkward_columns_keep_the_form_and_the_clusters(rng, form, kind):
    n, d = {"wide": (24, 40), "one column": (90, 1)}.get(kind, (90, 3))
    codes = np.arange(n) % 2
    X = rng.normal(size=(n, d)) + 12 * codes[:, None]
    X = np.c_[X, {"constant": np.full(n, 7.0), "collinear": X[:, 0] - X[:, -1]}.get(kind, X[:, :0])]
    model = fit(form, X, 2)
    assert len(set(zip(model.predict(X), codes, strict=True))) == 2
    if kind != "collinear":  # Whose least eigenvalue no test could measure.
        assert_has_form(matrices(model), form)


@pytest.mark.filterwarnings("ignore:The fit collapsed")
@pytest.mark.parametrize("form", COUPLED)
def test_only_a_component_with_a_spread_of_its_own_can_collapse(rng, form):
    codes = np.arange(120) % 2
    X = rng.normal(size=(120, 2)) * (1 - codes[:, None]) + 9 * codes[:, None]
    model = fit(form, X, 2, {"labels": codes})
    assert model.collapsed_ == ([1] if "V" in form[:2] else [])


def test_without_a_floor_only_what_is_estimated_must_be_regular():
    X, labels = IRIS[48:100], np.minimum(SPECIES[48:100], 1)
    assert_has_form(matrices(fit("EEV", X, 2, {"labels": labels}, reg_covar=0)), "EEV")
    with pytest.raises(ValueError, match="covariance of component 0 is singular"):
        fit("EVV", X, 2, {"labels": labels}, reg_covar=0)


def test_the_bayesian_mixture_refuses_a_coupled_form():
    with pytest.raises(ValueError, match="no conjugate prior"):
        gr.BayesianGaussianMixture(covariance_type="VEV").fit(IRIS)


def test_mclusts_table_for_iris(reference_data):
    published = -pd.read_csv(reference_data / "iris_bic_published.csv", index_col=0)[:3]
    found = gr.select_mixture(IRIS, range(1, 4), "all", random_state=0)
    table = pd.DataFrame(found.table_).pivot(
        index="n_components", columns="covariance_type", values="bic"
    )
    assert (table - published).to_numpy().max() < 1e-3
    assert (found.best_.covariance_type, found.best_.n_components) == ("VEV", 2)


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("wine", 6849.39),
        ("banknote", 1607.57),
        ("thyroid", 4777.91),
        ("diabetes", 4751.32),
        ("crabs", 2842.30),
    ],
)
def test_the_best_bic_is_no_worse_than_mclusts(reference_data, name, published):
    X = datasets.load_wine().data
    if name != "wine":
        frame = pd.read_csv(reference_data / f"{name}.csv").select_dtypes("number")
        X = frame.drop(columns=["rownames", "index"], errors="ignore")
    best = gr.select_mixture(X, range(1, 9), "all", random_state=0).best_
    assert best.bic(X) < published + 0.005


def test_rounding_is_no_spread_along_a_components_own_axis(rng):
    X = rng.normal(size=(6, 4))
    with pytest.raises(ValueError, match="singular"):
        fit("EEV", X, 2, {"labels": np.arange(6) % 2}, reg_covar=0)
