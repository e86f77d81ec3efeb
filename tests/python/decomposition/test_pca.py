import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import hadamard
from scipy.stats import multivariate_normal
from sklearn import decomposition
from sklearn.datasets import load_digits, load_iris

from gramian import PCA

ATTRIBUTES = [
    "components_",
    "explained_variance_",
    "explained_variance_ratio_",
    "singular_values_",
    "mean_",
    "noise_variance_",
    "n_components_",
    "n_samples_",
]


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("n_components", [1, 4, 0.8])
@pytest.mark.parametrize("shape", [(200, 6), (9, 20), (30, 100), (300, 90)])
def test_equals_scikit_learn(rng, shape, n_components, whiten):
    X, new = np.split(rng.normal(size=(shape[0] + 7, shape[1])) * rng.uniform(1, 4, shape[1]), [-7])
    ours = PCA(n_components, whiten=whiten).fit(X + 2)
    theirs = decomposition.PCA(n_components, whiten=whiten, svd_solver="full").fit(X + 2)
    for name in ATTRIBUTES:
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-10, strict=True)
    scores = theirs.transform(new)
    assert_allclose(ours.transform(new), scores, atol=1e-10)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-10)
    theirs.set_params(whiten=False)
    assert_allclose(ours.get_covariance(), theirs.get_covariance(), atol=1e-10)
    assert_allclose(ours.get_precision(), theirs.get_precision(), atol=1e-10)
    assert_allclose(ours.score_samples(new), theirs.score_samples(new))
    assert ours.score(new) == pytest.approx(theirs.score(new))


@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 1e9), (np.float32, 1e4)])
@pytest.mark.parametrize("repeats", [10, 50_000])
def test_an_offset_costs_no_digits(dtype, offset, repeats):
    X = (np.tile([[2, 2], [-2, -2], [1, -1], [-1, 1]], (repeats, 1)) + offset).astype(dtype)
    model, tolerance = PCA().fit(X), 100 * np.finfo(dtype).eps
    expected = np.array([16, 4]) * repeats / (4 * repeats - 1)
    assert_allclose(model.explained_variance_, expected, rtol=tolerance)
    assert_allclose(model.transform(X[:1]), [[8**0.5, 0]], atol=tolerance)


def test_an_offset_costs_wide_rows_no_digits(rng):
    X = rng.integers(-9, 9, (7, 100)).astype(float)
    near, far = PCA().fit(X), PCA().fit(X + 1e12)
    assert_allclose(far.singular_values_, near.singular_values_, rtol=1e-12)
    assert_allclose(far.components_, near.components_, atol=1e-12)


@pytest.mark.parametrize("n", [64, 2**16])
def test_ill_conditioned_rows_keep_their_small_values(n):
    # Every entry is exact, so the singular values are known to the last digit.
    values = 2.0 ** (-5 * np.arange(8))
    X = (np.tile(hadamard(64)[:, 1:9], (n // 64, 1)) * values) @ hadamard(8)
    assert_allclose(PCA().fit(X).singular_values_, values * np.sqrt(8 * n), rtol=1e-6)


@pytest.mark.parametrize("d", [4, 80])
def test_null_directions_come_from_the_coordinate_axes(d):
    X = np.pad(np.outer([0, 1, 2, 5], [3, 4]), [(0, 0), (0, d - 2)]) + 1
    model = PCA(whiten=True).fit(X)
    expected = np.eye(4, d)
    expected[:2, :2] = [[0.6, 0.8], [0.8, -0.6]]
    assert_allclose(model.components_, expected, atol=1e-14)
    assert_array_equal(model.explained_variance_[1:], 0)
    assert_allclose(model.transform(X)[:, 1:], 0, atol=1e-13)
    with pytest.raises(ValueError, match=f"singular.* vary in only 1 of {d} directions"):
        model.score(X)


@pytest.mark.parametrize("seed", range(12))
def test_mle_equals_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    n, d = rng.integers(20, 200), rng.integers(2, 15)
    X = rng.normal(size=(n, d)) * (1 + rng.exponential(size=d) * (rng.random(d) < 0.5))
    expected = decomposition.PCA("mle").fit(X).n_components_
    assert [PCA("mle").fit(X * unit).n_components_ for unit in (1, 1e-12)] == [expected] * 2


@pytest.mark.parametrize("n_components", [0, 2, None])
def test_score_is_the_gaussian_density(n_components):
    X = load_iris().data
    model = PCA(n_components).fit(X)
    expected = multivariate_normal(model.mean_, model.get_covariance()).logpdf(X)
    assert_allclose(model.score_samples(X), expected)
    assert model.transform(X).shape == (150, model.n_components_)
    weight = np.arange(150) % 3
    X[0] = np.nan
    assert model.score(X, sample_weight=weight) == pytest.approx(np.average(expected, 0, weight))


def test_whitening_tiny_float32_rows():
    scores = PCA(2, whiten=True).fit_transform((load_iris().data * 1e-25).astype(np.float32))
    assert_allclose(scores.std(axis=0, ddof=1), 1, rtol=1e-5)


def test_flipping_a_component_flips_its_scores():
    X = load_iris().data
    model = PCA(2).fit(X)
    expected = model.transform(X) * [1, -1]
    model.components_[1] *= -1
    assert_allclose(model.transform(X), expected)


def test_digits_and_their_example(tmp_path, monkeypatch, capsys):
    expected = decomposition.PCA(0.9).fit(load_digits().data).n_components_
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[3] / "examples/eigen_images.py"), run_name="__main__")
    assert f"{expected} of 64 components" in capsys.readouterr().out
    assert (tmp_path / "out/eigen_images.png").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 4}, r"at most min\(n_samples, n_features\)=3"),
        ({"n_components": 1.0}, "n_components must be an integer of at least 0, a share"),
        ({"n_components": -1}, "n_components must be"),
        ({"n_components": "mle"}, "needs n_samples >= n_features"),
        ({"svd_solver": "qr"}, "svd_solver must be one of"),
        ({"iterated_power": -1}, "iterated_power"),
        ({"n_oversamples": 0}, "n_oversamples"),
        ({"whiten": "yes"}, "whiten"),
        ({"random_state": "a"}, "random_state"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        PCA(**options).fit(np.eye(3, 5))


def test_weights_that_sum_to_one_are_refused():
    with pytest.raises(ValueError, match="scale the weights up"):
        PCA().fit(load_iris().data, sample_weight=1 / 150)


def test_a_share_that_is_met_exactly_takes_one_more_component(rng):
    X = rng.normal(size=(50, 12))
    shares = PCA().fit(X).explained_variance_ratio_.cumsum()[:-1]
    assert [PCA(share).fit(X).n_components_ for share in shares] == list(range(2, 13))
