"""One EM iteration on complete data."""

from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.mixture import GaussianMixture

from compare.data import clusters
from compare.em_iteration import iteration, onedal_iteration
from compare.row import agree, timed, unchecked


def against_onedal(n, d, k, steps):
    X, _, means = clusters(n, d, k)
    yield iteration(X, means, steps)
    yield onedal_iteration(X, means, steps)


def against_scikit_learn(form):
    X, _, means = clusters(2**19, 16, 16)
    yield iteration(X, means, 3, form)
    yield iteration(X, means, 3, form, name="scikit-learn", estimator=GaussianMixture)


def against_float64():
    X, _, means = clusters(2**20, 16, 16)
    yield iteration(X.astype(np.float32), means, 4)
    yield iteration(X, means, 4, name="gramian float64")


def against_fewer_components(form):
    """Time 256 and 16 components that lie apart. The peer's time is for 16 iterations."""
    X, _, means = clusters(2**18, 16, 256, spread=40)
    yield iteration(X, means, 4, form)
    X, _, means = clusters(2**18, 16, 16, spread=40)
    fewer = iteration(X, means, 16, form, name="gramian, 16 iterations of 16 components")
    yield replace(fewer, steps=1)


ROWS = [
    timed(
        "em-full-d2",
        "EM iteration, 2²⁰ × 2, 4 full components",
        partial(against_onedal, 2**20, 2, 4, steps=20),
        3,
    ),
    timed(
        "em-full-d16",
        "EM iteration, 2²⁰ × 16, 16 full components",
        partial(against_onedal, 2**20, 16, 16, steps=3),
        3,
    ),
    timed(
        "em-full-d64",
        "EM iteration, 2¹⁷ × 64, 16 full components",
        partial(against_onedal, 2**17, 64, 16, steps=3),
        2,
    ),
    timed(
        "em-diag",
        "EM iteration, 2¹⁹ × 16, 16 diagonal components",
        partial(against_scikit_learn, "diag"),
        40,
    ),
    timed(
        "em-tied",
        "EM iteration, 2¹⁹ × 16, 16 tied components",
        partial(against_scikit_learn, "tied"),
        40,
    ),
    *(
        timed(
            f"em-apart-{form}",
            f"EM iteration, 2¹⁸ × 16, 256 {form} components that lie apart",
            partial(against_fewer_components, form),
            2,
            check=unchecked,
        )
        for form in ("full", "diag")
    ),
    timed(
        "em-float32",
        "EM iteration in float32, 2²⁰ × 16, 16 full components",
        against_float64,
        1.8,
        check=agree(1e-4),
    ),
]
