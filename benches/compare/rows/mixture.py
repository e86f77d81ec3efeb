"""Whole mixture fits, with default arguments on both sides: the mean time of a few seeds."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn import mixture
from threadpoolctl import threadpool_limits

import gramian as gr
from compare import mixture_problems as problems
from compare.data import clusters
from compare.em_iteration import variational_iteration
from compare.mixture_problems import Problem
from compare.mixture_scores import adjusted_rand, classes_found
from compare.row import agree, timed
from compare.scores import ADJUSTED_RAND, HELD_OUT_LIKELIHOOD, Measure
from compare.timing import Side

HELD_OUT_ROWS = 10_000
BLOBS_FOUND = Measure("blobs found", 0)
# How far below the peer's a fit may score before its speed no longer counts. The two random
# streams differ, and with them the optima.
RAND_SLACK = 0.1
LIKELIHOOD_SLACK_A_COLUMN = 0.02


class Job(NamedTuple):
    X: np.ndarray
    n_components: int
    # Each of these that is given scores the fit.
    labels: np.ndarray | None = None
    held_out: np.ndarray | None = None
    count_blobs: bool = False


class Scores(NamedTuple):
    """The medians over the seeds, but the fewest blobs. NaN is a score that the job lacks."""

    job: Job
    adjusted_rand: float = np.nan
    log_likelihood: float = np.nan
    blobs_found: float = np.nan

    def measured(self):
        pairs = zip((ADJUSTED_RAND, HELD_OUT_LIKELIHOOD, BLOBS_FOUND), self[1:], strict=True)
        return {measure: value for measure, value in pairs if not np.isnan(value)}

    def __str__(self):
        return ", ".join(f"{measure.name} {value:g}" for measure, value in self.measured().items())


def score(job, models):
    problem, scores = Problem(job.X, job.labels), {}
    if job.labels is not None:
        scores["adjusted_rand"] = np.median([adjusted_rand(model, problem) for model in models])
    if job.held_out is not None:
        scores["log_likelihood"] = np.median([model.score(job.held_out) for model in models])
    if job.count_blobs:
        scores["blobs_found"] = min(classes_found(model, problem) for model in models)
    if np.isnan(list(scores.values())).any():
        raise ValueError(f"a score is NaN: {scores}")
    return Scores(job, **scores)


def about_as_good(ours, theirs):
    job = ours.job
    if (
        ours.adjusted_rand < theirs.adjusted_rand - RAND_SLACK
        or ours.log_likelihood < theirs.log_likelihood - LIKELIHOOD_SLACK_A_COLUMN * job.X.shape[1]
    ):
        raise ValueError(f"our fit is worse: {ours}, against {theirs}")
    if job.count_blobs and ours.blobs_found < job.labels.max() + 1:
        raise ValueError(f"our fit misses a blob: {ours}")


def bundled(name):
    problem = problems.bundled(name)
    return Job(problem.X, problem.n_classes, problem.labels)


def lognormal(n, k):
    X = np.random.default_rng(0).lognormal(size=(n + HELD_OUT_ROWS, 1))
    return Job(X[:n], k, held_out=X[n:])


def embeddings(n):
    X, labels = problem = problems.embeddings()
    return Job(X[:n], problem.n_classes, labels[:n], X[n:])


def blobs(n, d, count, spread, k=None):
    """Make the job of finding each blob or, with another number of components, their density."""
    X, labels = problems.blobs(n + HELD_OUT_ROWS, d, count, spread)
    if k is not None:
        return Job(X[:n], k, held_out=X[n:])
    return Job(X[:n], count, labels[:n], X[n:], count_blobs=True)


def default_fits(make_job, seeds, estimator="GaussianMixture", **options):
    job = make_job()

    def fit(make, X, seeds):
        return [make(random_state=seed).fit(X) for seed in range(seeds)]

    for name, module in ("gramian", gr), ("scikit-learn", mixture):
        make = partial(getattr(module, estimator), **options)
        yield Side(
            name,
            partial(fit, partial(make, n_components=job.n_components), job.X, seeds),
            partial(score, job),
            steps=seeds,
            warm_up=partial(fit, partial(make, n_components=2), job.X[:500, :8], 1),
        )


def fit_row(name, title, make_job, target, seeds, **options):
    sides = partial(default_fits, make_job, seeds, **options)
    return timed(
        f"mixture-{name}", title, sides, target, check=about_as_good, scores=Scores.measured
    )


def on_one_thread(row):
    def measure(options):
        with threadpool_limits(1):
            return row.measure(options)

    return replace(
        row, name=f"{row.name}-one-thread", title=f"{row.title}, on one thread", measure=measure
    )


def bayesian_iteration(n, d, k):
    X, _, _ = clusters(n, d, k)
    for name, module in ("gramian", gr), ("scikit-learn", mixture):
        yield variational_iteration(X, k, 5, name, module.BayesianGaussianMixture)


SMALL = [
    fit_row("iris", "`GaussianMixture(3)`, iris, 150 × 4", partial(bundled, "iris"), 1, seeds=5),
    fit_row(
        "cancer",
        "`GaussianMixture(2)`, breast cancer, 569 × 30",
        partial(bundled, "breast_cancer"),
        1,
        seeds=5,
    ),
]
ROWS = [
    *SMALL,
    *map(on_one_thread, SMALL),
    fit_row(
        "digits",
        "`GaussianMixture(10)`, digits, 1,797 × 64",
        partial(bundled, "digits"),
        3,
        seeds=5,
    ),
    fit_row(
        "lognormal",
        "`GaussianMixture(10)`, 50,000 lognormal values",
        partial(lognormal, 50_000, 10),
        3,
        seeds=3,
    ),
    fit_row(
        "spare-components",
        "`GaussianMixture(20)`, 20,000 × 10 of 5 blobs",
        partial(blobs, 20_000, 10, 5, 3.0, k=20),
        4,
        seeds=3,
    ),
    fit_row(
        "embeddings",
        "`GaussianMixture(10)`, embeddings, 2,000 × 384",
        partial(embeddings, 2000),
        2,
        seeds=3,
    ),
    fit_row(
        "wide",
        "`GaussianMixture(10)`, 10,000 × 384 of 10 blobs",
        partial(blobs, 10_000, 384, 10, 0.5),
        3,
        seeds=1,
    ),
    fit_row(
        "k100",
        "`GaussianMixture(100)`, 50,000 × 32 of 100 blobs",
        partial(blobs, 50_000, 32, 100, 2.0),
        10,
        seeds=1,
    ),
    fit_row(
        "k256-diag",
        "Diagonal `GaussianMixture(256)`, 100,000 × 39 of 256 blobs",
        partial(blobs, 100_000, 39, 256, 1.0),
        10,
        1,
        covariance_type="diag",
    ),
    fit_row(
        "bayesian-fit",
        "`BayesianGaussianMixture(10)`, 100,000 lognormal values",
        partial(lognormal, 100_000, 10),
        25,
        1,
        estimator="BayesianGaussianMixture",
    ),
    # The two sides start from different rows, so their likelihoods are only near each other.
    timed(
        "mixture-bayesian-iteration",
        "An iteration of `BayesianGaussianMixture(16)`, 2¹⁷ × 16",
        partial(bayesian_iteration, 2**17, 16, 16),
        20,
        check=agree(0.01),
    ),
]
