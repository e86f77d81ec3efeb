import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import decomposition

from gramian import TruncatedSVD


def test_ratings():
    ratings = [[1, 1, 1, 0, 0], [3, 3, 3, 0, 0], [4, 4, 4, 0, 0], [5, 5, 5, 0, 0]]
    ratings += [[0, 2, 0, 4, 4], [0, 0, 0, 5, 5], [0, 1, 0, 2, 2]]
    values = TruncatedSVD(5).fit(ratings).singular_values_
    assert_allclose(values, [12.48101, 9.50861, 1.34556, 0, 0], rtol=1e-5)
    placed = TruncatedSVD(0.9).fit(ratings).transform([[5, 0, 0, 0, 0]])
    assert_allclose(np.abs(placed), [[2.81129, 0.63321]], rtol=1e-5)


@pytest.mark.parametrize("offset", [0, 3, 1e4])
@pytest.mark.parametrize("shape", [(200, 6), (9, 20), (30, 100), (200, 70)])
def test_equals_an_svd(rng, shape, offset):
    X = rng.normal(size=shape) + offset
    ours = TruncatedSVD(4).fit(X)
    theirs = decomposition.TruncatedSVD(4, n_oversamples=200, n_iter=0, random_state=0).fit(X)
    for name in ("components_", "singular_values_", "explained_variance_ratio_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, atol=1e-9)
    scores = theirs.transform(X)
    assert_allclose(ours.explained_variance_, scores.var(axis=0), rtol=1e-7)
    assert_allclose(ours.transform(X), scores, atol=1e-5)
    assert_allclose(ours.inverse_transform(scores), theirs.inverse_transform(scores), atol=1e-5)
