"""The quality of a default mixture fit of each covariance type, beside scikit-learn's.

Each run is a seed, which holds out another fifth of the rows, and fits a component for each class
to the rest. Seeds stop once the peer's time is spent. A row has the medians of the adjusted Rand
index of all rows, of the log-likelihood of a held-out row, and of the time of a fit.
"""

import time
import warnings
from functools import partial

import numpy as np
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

import gramian as gr
from compare.mixture_problems import COVARIANCE_TYPES, REAL, SYNTHETIC
from compare.mixture_scores import adjusted_rand
from compare.row import Outcome, Row, duration
from compare.scores import ADJUSTED_RAND, HELD_OUT_LIKELIHOOD, side_by_side
from compare.timing import wait_for_idle_threads

ESTIMATORS = gr.GaussianMixture, GaussianMixture


def time_fit(model, X):
    wait_for_idle_threads()
    start = time.perf_counter()
    model.fit(X)
    return time.perf_counter() - start


def fit_and_score(estimator, problem, form, seed):
    X_train, X_test = train_test_split(problem.X, test_size=0.2, random_state=seed)
    model = estimator(problem.n_classes, covariance_type=form, random_state=seed)
    seconds = time_fit(model, X_train)
    if estimator is GaussianMixture:
        with threadpool_limits(1):  # As in a race, the peer runs the faster way.
            seconds = min(seconds, time_fit(model, X_train))
    return seconds, adjusted_rand(model, problem), model.score(X_test)


def measure(load, form, options):
    warnings.simplefilter("ignore", UserWarning)
    problem, fits = load(), []
    for estimator in ESTIMATORS:
        estimator(2, covariance_type=form).fit(np.random.default_rng(0).normal(size=(300, 3)))
    for seed in range(options.runs):
        fits.append([fit_and_score(estimator, problem, form, seed) for estimator in ESTIMATORS])
        if np.array(fits)[:, 1, 0].sum() > options.peer_seconds:
            break
    (ours, theirs), rands, likelihoods = np.median(fits, axis=0).T
    scores = [
        {ADJUSTED_RAND: rand, HELD_OUT_LIKELIHOOD: likelihood}
        for rand, likelihood in zip(rands, likelihoods, strict=True)
    ]
    shape = "{:,} × {}, {} classes".format(*problem.X.shape, problem.n_classes)
    return Outcome(
        duration(ours),
        f"scikit-learn, {duration(theirs)}",
        theirs / ours,
        [shape if len(fits) > 1 else f"{shape}; one seed"],
        side_by_side(*scores),
    )


ROWS = [
    Row(
        f"quality-{name}-{form}",
        f"Mixture of {name}, {form}",
        partial(measure, load, form),
        1,
        opt_in=True,
    )
    for sets, forms in ((REAL, COVARIANCE_TYPES), (SYNTHETIC, ["full"]))
    for name, load in sets.items()
    for form in forms
]
