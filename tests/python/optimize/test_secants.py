"""The limited-memory step, against the BFGS update written out as matrices."""

import numpy as np
import pytest

from gramian._optimize.secants import Secants


@pytest.mark.parametrize("count", [0, 1, 5])
@pytest.mark.parametrize("diagonal", [None, np.linspace(0.5, 3, 7)])
def test_the_step_is_that_of_the_full_update(count, diagonal):
    random, secants = np.random.default_rng(0), Secants()
    hessian = np.cov(random.normal(size=(21, 50)))
    pairs = [(move, hessian @ move) for move in random.normal(size=(count, 21))]
    inverse = np.eye(21)
    if pairs:
        move, change = pairs[-1]
        inverse *= 1 if diagonal is None else np.tile(diagonal, 3)
        inverse *= move @ change / (change @ inverse @ change)
    for move, change in pairs:
        secants.learn(move.reshape(3, 7), change.reshape(3, 7))
        shear = np.eye(21) - np.outer(move, change) / (move @ change)
        inverse = shear @ inverse @ shear.T + np.outer(move, move) / (move @ change)

    gradient = random.normal(size=(3, 7))
    expected = -(inverse @ gradient.ravel()).reshape(3, 7)
    np.testing.assert_allclose(secants.direction(gradient, diagonal), expected, atol=1e-12)
