"""The default fit finds the right clusters, and warns of nothing on these ordinary data."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score, pairwise_distances_argmin
from sklearn.preprocessing import normalize

import gramian as gr

pytestmark = pytest.mark.filterwarnings("error")


def median_adjusted_rand(X, classes, covariance_type="full"):
    k = len(np.unique(classes))
    models = (
        gr.GaussianMixture(k, covariance_type=covariance_type, random_state=s) for s in range(5)
    )
    return np.median([adjusted_rand_score(classes, model.fit_predict(X)) for model in models])


def missed(true_means, model):
    """List the true means that are the nearest one to no fitted mean."""
    found = pairwise_distances_argmin(model.means_, true_means)
    return np.setdiff1d(np.arange(len(true_means)), found).tolist()


@pytest.mark.parametrize(
    ("name", "covariance_type", "least"),
    [
        ("digits", "full", 0.62),
        ("digits", "diag", 0.48),
        ("digits", "tied", 0.55),
        ("breast_cancer", "full", 0.75),
        ("breast_cancer", "tied", 0.40),
        ("wine", "full", 0.9),
        ("iris", "full", 0.9),
    ],
)
def test_clusters_match_the_classes_of_bundled_data(name, covariance_type, least):
    X, classes = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert median_adjusted_rand(X, classes, covariance_type) >= least


@pytest.mark.parametrize(
    ("name", "class_columns", "ignored", "least"),
    [
        ("banknote", ["Status"], [], 0.97999),  # 0.98: one note of the 200 is misplaced.
        ("crabs", ["sp", "sex"], ["rownames", "index"], 0.78),
        ("thyroid", ["Diagnosis"], [], 0.85),
        ("penguins", ["species"], ["island", "sex", "year"], 0.95),
    ],
)
def test_clusters_match_the_classes_of_published_data(
    reference_data, name, class_columns, ignored, least
):
    # Two penguins have no measurement at all.
    table = pd.read_csv(reference_data / f"{name}.csv").drop(columns=ignored).dropna()
    X, classes = table.drop(columns=class_columns), table.groupby(class_columns).ngroup()
    assert median_adjusted_rand(X, classes) >= least


@pytest.mark.parametrize("transform", [normalize, np.log1p])
def test_zeros_on_no_grid_do_not_decide_the_clusters(transform):
    X, classes = datasets.load_digits(return_X_y=True)
    assert median_adjusted_rand(transform(X), classes) >= 0.6


def test_the_density_of_incomplete_rows_holds_on_new_ones(rng):
    X = datasets.load_wine().data
    is_held_out = np.arange(len(X)) % 6 == 0
    holed = np.where(rng.random(X.shape) < 0.25, np.nan, X)[~is_held_out]
    independent = stats.norm(X.mean(axis=0), X.std(axis=0)).logpdf(X[is_held_out]).sum(axis=1)
    model = gr.GaussianMixture(3, random_state=0).fit(holed)
    assert model.score(X[is_held_out]) > independent.mean()


def test_the_density_of_wide_rows_holds_on_new_ones(reference_data):
    with np.load(reference_data / "gloss_embeddings.npz") as arrays:
        X = arrays["X"]
    X = X[:, X.std(axis=0) > 1e-6]
    assert X.shape == (4000, 381)
    assert gr.GaussianMixture(10, random_state=0).fit(X[:1000]).score(X[1000:]) > 600


@pytest.mark.parametrize("name", ["a3", "birch1", "birch2", "s2", "s4", "unbalance"])
def test_no_cluster_is_missed(reference_data, name):
    X, labels = (
        np.loadtxt(reference_data / f"clusters/{name}.{part}.gz") for part in ("data", "labels0")
    )
    means = pd.DataFrame(X).groupby(labels).mean().to_numpy()
    for seed in range(5):
        assert missed(means, gr.GaussianMixture(len(means), random_state=seed).fit(X)) == [], seed


def test_a_rare_remote_cluster_is_found(rng):
    means = np.array([[0, 0], [6, 0], [12, 0], [3, 50]])
    labels = rng.permutation(np.r_[np.arange(10**6) % 3, np.full(100, 3)])
    X = rng.normal(means[labels])
    fits = [gr.GaussianMixture(4, random_state=seed).fit(X) for seed in range(10)]
    # A broad component over these rows and others would not do.
    found = [np.linalg.norm(fit.means_ - means[3], axis=1).min() < 1 for fit in fits]
    assert sum(found) >= 9


@pytest.mark.parametrize("seed", range(5))
def test_ties_in_rounded_values_earn_no_components(seed):
    means = np.repeat([[1.5, 0.3], [4.2, 1.3], [5.8, 2.1]], 60, axis=0)
    X = np.random.default_rng(seed).normal(means, [0.25, 0.1]).round(1)
    bics = {k: gr.GaussianMixture(k, random_state=seed).fit(X).bic(X) for k in range(1, 8)}
    assert min(bics, key=bics.get) == 3


def test_a_floor_that_the_user_chose_is_no_collapse():
    X = datasets.load_digits().data
    best = gr.select_mixture(X, 5, "full", reg_covar=1.0, random_state=0).best_
    assert not best.collapsed_
    assert np.isfinite(best.bic(X))


def test_a_diagonal_fit_of_wide_rows_forms_no_square_matrix(rng):
    codes = np.arange(40) % 2
    X = rng.normal(size=(40, 70_000)) + codes[:, None]  # Whose square would take 39 GB.
    found = gr.GaussianMixture(2, covariance_type="diag", random_state=0).fit_predict(X)
    assert len(set(zip(found, codes, strict=True))) == 2
