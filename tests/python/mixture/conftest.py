import numpy as np
import pytest


@pytest.fixture(params=["full", "tied", "diag", "spherical"])
def kind(request):
    return request.param


@pytest.fixture
def given_start(kind):
    """Make the options of a three-component fit that leaves nothing to chance."""

    def make(X, **options):
        d = X.shape[1]
        matrix = np.eye(d) + 0.3 / d
        precisions = {
            "full": np.stack([matrix, matrix * 0.9, matrix * 1.1]),
            "tied": matrix,
            "diag": np.linspace(0.8, 1.2, 3 * d).reshape(3, d),
            "spherical": np.array([1, 0.9, 1.1]),
        }
        return {
            "n_components": 3,
            "covariance_type": kind,
            "weights_init": [0.2, 0.3, 0.5],
            "means_init": X[:3] / np.sqrt(d),
            "precisions_init": precisions[kind],
            "reg_covar": 1e-3,
            "tol": 1e-3,
        } | options

    return make


@pytest.fixture
def matrices():
    """Make the (k, d, d) covariances of a mixture of any type."""

    def make(model):
        (k, d), spread = model.means_.shape, model.covariances_
        if model.covariance_type in ("full", "tied"):
            return np.broadcast_to(spread, (k, d, d))
        return np.reshape(spread, (k, -1, 1)) * np.eye(d)

    return make


@pytest.fixture
def punch(rng):
    """Make a copy of the rows with a share of their cells missing."""
    return lambda X, share=0.25: np.where(rng.random(X.shape) < share, np.nan, X)
