"""Real and generated problems on which to judge a mixture's defaults."""

from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn import datasets


class Problem(NamedTuple):
    X: np.ndarray
    n_components: int
    covariance_type: str = "full"


def shipped(load, k, form="full"):
    return Problem(load().data, k, form)


def pixels():
    return Problem(datasets.load_sample_image("flower.jpg").reshape(-1, 3)[::37].astype(float), 6)


def generated(sizes, d, *, distance=4.0, elongation=1.0, form="full", alter=None):
    """Draw Gaussians of these sizes, each turned at random, with centres about so far apart."""
    random = np.random.default_rng([len(sizes), d, sum(sizes)])
    parts = []
    for size in sizes:
        rotation = np.linalg.qr(random.normal(size=(d, d)))[0]
        noise = random.normal(size=(size, d)) * np.geomspace(1, 1 / elongation, d)
        parts.append(noise @ rotation + random.normal(size=d) * distance / np.sqrt(2 * d))
    X = np.concatenate(parts)
    return Problem(X if alter is None else alter(X, random), len(sizes), form)


def mix_units(X, _random):
    return X * np.geomspace(0.1, 1e4, X.shape[1]) + 1e3


def add_outliers(X, random):
    return np.r_[X, random.uniform(-40, 40, (len(X) // 50, X.shape[1]))]


def duplicate_rows(X, random):
    return X.repeat(random.geometric(0.3, len(X)), axis=0)


def add_noise_columns(X, random):
    return np.c_[X, random.normal(0, 20, (len(X), 3))]


def thicken_tails(X, random):
    return X + random.standard_t(2.5, X.shape)


def parallel_cigars():
    random = np.random.default_rng(0)
    X = random.normal(size=(900, 2)) * [10, 0.3] + np.outer(np.arange(900) % 3, [0, 2])
    return Problem(X @ [[0.8, 0.6], [-0.6, 0.8]], 3)


def nested():
    random = np.random.default_rng(0)
    return Problem(random.normal(size=(1500, 3)) * np.repeat([0.3, 1, 4], 500)[:, None], 3)


def grid():
    random = np.random.default_rng(0)
    centres = 5 * np.indices((4, 4)).reshape(2, -1).T
    return Problem(centres.repeat(100, axis=0) + random.normal(size=(1600, 2)), 16, "spherical")


def moons():
    return Problem(datasets.make_moons(1000, noise=0.08, random_state=0)[0], 6)


PROBLEMS = {
    "iris": partial(shipped, datasets.load_iris, 3),
    "iris-tied": partial(shipped, datasets.load_iris, 4, "tied"),
    "wine": partial(shipped, datasets.load_wine, 3),
    "wine-diag": partial(shipped, datasets.load_wine, 4, "diag"),
    "cancer": partial(shipped, datasets.load_breast_cancer, 2),
    "cancer-diag": partial(shipped, datasets.load_breast_cancer, 5, "diag"),
    "diabetes-tied": partial(shipped, datasets.load_diabetes, 3, "tied"),
    "digits-spherical": partial(shipped, datasets.load_digits, 10, "spherical"),
    "pixels": pixels,
    "mixed-units": partial(generated, [300] * 4, 5, distance=6, alter=mix_units),
    "noise-columns": partial(generated, [300] * 3, 2, distance=8, alter=add_noise_columns),
    "elongated": partial(generated, [300] * 5, 4, distance=2, elongation=20),
    "parallel-cigars": parallel_cigars,
    "overlap": partial(generated, [700] * 3, 2, distance=1.5),
    "overlap-1d": partial(generated, [1500, 500, 300], 1, distance=3),
    "nested": nested,
    "unequal": partial(generated, [3000, 300, 60, 30], 3, distance=7),
    "outliers": partial(generated, [400] * 4, 3, distance=7, alter=add_outliers),
    "heavy-tails": partial(generated, [500] * 3, 2, distance=9, alter=thicken_tails),
    "duplicates": partial(generated, [100] * 4, 3, distance=5, alter=duplicate_rows),
    "wide-diag": partial(generated, [20] * 3, 200, distance=10, form="diag"),
    "wide-spherical": partial(generated, [15] * 4, 100, distance=8, form="spherical"),
    "grid": grid,
    "moons": moons,
    "large": partial(generated, [60_000, 40_000, 15_000, 5_000], 3, elongation=4),
}
