"""How rows are measured, ordered, cut, weighted and held changes every model only by rounding.

GRAMIAN_INVARIANCE_SEEDS makes a longer run, on that many data sets of other sizes.
"""

import os
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import BaseEstimator

import gramian as gr

pytestmark = pytest.mark.filterwarnings("ignore:EM did not converge in max_iter=3 ")

LDA, QDA = gr.LinearDiscriminantAnalysis, gr.QuadraticDiscriminantAnalysis
MDA = gr.MixtureDiscriminantAnalysis
Linear, Logistic = gr.LinearRegression, gr.LogisticRegression
KINDS = ["full", "tied", "diag", "spherical"]
SEEDS = range(int(os.environ.get("GRAMIAN_INVARIANCE_SEEDS", "1")))
# Cells are multiples of this, so that float32 holds them, and offsets add to them, exactly.
GRID = 2.0**-8


@cache
def tables(seed, n=None, d=None):
    """Make all that any case reads, of rows from three overlapping classes."""
    random = np.random.default_rng(seed)
    n = n or (random.integers(200, 700) if seed else 270)
    d = d or (random.integers(3, 10) if seed else 4)
    codes = np.arange(n) % 3
    mixing = np.eye(d) + random.normal(size=(d, d)) / (3 * d**0.5)
    rows = random.normal(size=(n, d)) @ mixing + 1.5 * np.eye(3, d)[codes]
    groups = np.column_stack([random.integers(12, size=n), random.integers(4, size=n)])
    values = rows @ random.normal(size=(d, 2)) + np.sin(groups) + random.normal(size=(n, 2))
    trials = random.integers(3, 12, size=n)
    counts = random.binomial(trials[:, None], random.uniform(0.1, 0.9, (3, d))[codes])
    holes = np.where(random.random((n, d)) < 0.1, np.nan, 0)
    wide = random.normal(size=(n, 5)) @ random.normal(size=(5, 70)) + random.normal(size=(n, 70))
    rows, wide = (np.round(table / GRID) * GRID for table in (rows, wide))
    return {
        "rows": rows,
        "holed": rows + holes,
        # No cell is 0, which a sparse matrix would leave out.
        "ratings": np.where(
            np.arange(n * 20).reshape(n, 20) % 7 < 2, np.nan, wide[:, :20] + GRID / 2
        ),
        "riddled": np.where(np.arange(n)[:, None] // 3 % d == np.arange(d), np.nan, rows),
        "apart": rows + 6 * np.eye(3, d)[codes],
        "collinear": np.column_stack([rows, rows[:, 0] - 2 * rows[:, 1]]),
        "wide": wide,
        "short": wide[:30],
        "short-holed": np.where(np.arange(2100).reshape(30, 70) % 11 % 5 == 1, np.nan, wide[:30]),
        "counts": counts + holes,
        "levels": counts % 3 + holes,
        "classes": codes,
        "two": np.array(["no", "yes", "no"])[codes],
        "some": np.where(random.random(n) < 0.2, codes, -1),
        "value": values[:, 0],
        "values": values,
        "group": groups[:, 0],
        "groups": groups,
        "trials": trials,
    }


class Units(NamedTuple):
    """Each column is ``(plain + offset) * scale``."""

    offset: np.ndarray
    scale: np.ndarray

    def measure(self, rows):
        return (rows + self.offset) * self.scale


class Case(NamedTuple):
    """A model, made for some units; the tables that it reads; and the units that it allows."""

    make: Any
    X: str = "rows"
    beside: dict = {}  # noqa: RUF012
    scales: str | None = "each"
    shifts: bool = True
    # An iteration that stops at a threshold is only as exact as that.
    tolerance: float = 1e-9
    # Folds are cut by position, so the rows must keep theirs.
    has_folds: bool = False


class OneGaussian:
    """``moments`` and ``MultivariateNormal.fit``, called as an estimator is."""

    def __init__(self, summarise):
        self.summarise = summarise

    def fit(self, X, sample_weight=None):
        found = self.summarise(X, sample_weight)
        self.mean_ = found.mean
        self.covariance_ = found.cov() if isinstance(found, gr.Moments) else found.cov
        if isinstance(found, gr.MultivariateNormal):
            self.distances, self.impute = found.mahalanobis, found.impute
        return self


def plainly(make, *arguments, **options):
    return lambda units: make(*arguments, **options)


def gaussians(kind, units, ridge=None, **options):
    """Make three steps of plain EM from a start that follows the units."""
    d, precisions = len(units.scale), units.scale**-2.0
    shaped = [[np.diag(precisions)] * 3, np.diag(precisions), [precisions] * 3, precisions[[0] * 3]]
    start = {
        "weights_init": [0.2, 0.3, 0.5],
        "means_init": units.measure(np.eye(3, d)),
        "precisions_init": shaped[KINDS.index(kind)],
        "reg_covar": "auto" if ridge is None else ridge * units.scale[0] ** 2,
    }
    return gr.GaussianMixture(3, covariance_type=kind, tol=0, max_iter=3, **start | options)


def students(units):
    start = {"weights_init": [0.2, 0.3, 0.5], "scales_init": [np.diag(units.scale**2)] * 3}
    means = units.measure(np.eye(3, len(units.scale)))
    return gr.StudentMixture(3, tol=0, max_iter=3, means_init=means, **start)


def binomials(units, **options):
    probs = np.linspace(0.2, 0.8, 3 * len(units.scale)).reshape(3, -1)
    start = {"weights_init": [0.2, 0.3, 0.5], "probs_init": probs}
    return gr.BinomialMixture(3, tol=0, max_iter=3, **start | options)


def poissons(units):
    rates = np.linspace(0.2, 0.8, 3 * len(units.scale)).reshape(3, -1)
    return gr.PoissonMixture(3, tol=0, max_iter=3, weights_init=[0.2, 0.3, 0.5], rates_init=rates)


def latent_classes(units):
    probs = np.random.default_rng(0).dirichlet([9, 9, 9], (len(units.scale), 3))
    start = {"weights_init": [0.2, 0.3, 0.5], "probs_init": probs}
    return gr.CategoricalMixture(3, tol=0, max_iter=3, **start)


def ridge(units, **options):
    return gr.Ridge(30 * units.scale[0] ** 2, **options)


def lasso(units, alpha=0.2, **options):
    return gr.Lasso(alpha * units.scale[0], **options)


def ridge_cv(units, **options):
    return gr.RidgeCV(np.array([3, 30, 300]) * units.scale[0] ** 2, **options)


def sparse_logistic(units):
    return Logistic(C=0.1 / units.scale[0], l1_ratio=1)


def factorization(units):
    return gr.MatrixFactorization(3, alpha=[5 * units.scale[0], 2, 3], random_state=0)


def logistic(units, **options):
    return Logistic(C=0.1 / units.scale[0] ** 2, **options)


BAYESIAN = partial(
    gr.BayesianGaussianMixture, n_components=3, reg_covar="auto", tol=0, max_iter=3, random_state=0
)
CLASSES, TWO = {"y": "classes"}, {"y": "two"}
VALUE, VALUES = {"y": "value"}, {"y": "values"}
CASES = {
    "moments": Case(plainly(OneGaussian, gr.moments)),
    "normal": Case(plainly(OneGaussian, gr.MultivariateNormal.fit)),
    "normal-nan": Case(plainly(OneGaussian, gr.MultivariateNormal.fit), "holed", tolerance=1e-6),
    "normal-singular": Case(
        plainly(OneGaussian, partial(gr.MultivariateNormal.fit, allow_singular=True)), "collinear"
    ),
    "mixture-ridge": Case(partial(gaussians, "full", ridge=0.1), scales="all"),
    "mixture-hard": Case(partial(gaussians, "full", assignment="hard"), "apart"),
    "mixture-fixed": Case(partial(gaussians, "diag", fixed=("means", "weights"))),
    "mixture-labels": Case(partial(gaussians, "tied"), "holed", {"labels": "some"}),
    "binomial": Case(binomials, "counts", {"trials": "trials"}, None, False),
    "binomial-labels": Case(
        binomials, "counts", {"trials": "trials", "labels": "some"}, None, False
    ),
    "poisson": Case(poissons, "counts", {"exposure": "trials", "labels": "some"}, None, False),
    "categorical": Case(latent_classes, "levels", {"labels": "some"}),
    "lda": Case(plainly(LDA), beside=CLASSES),
    "lda-two": Case(plainly(LDA, priors=[0.2, 0.8]), beside=TWO),
    "lda-auto": Case(plainly(LDA, shrinkage="auto"), beside=CLASSES),
    "lda-shrunk": Case(plainly(LDA, shrinkage=0.2), beside=CLASSES, scales="all"),
    "lda-nan": Case(plainly(LDA), "holed", CLASSES, tolerance=1e-6),
    "qda": Case(plainly(QDA), beside=CLASSES),
    "qda-auto": Case(plainly(QDA, shrinkage="auto"), beside=TWO),
    "qda-reg": Case(plainly(QDA, reg_param=0.2), beside=CLASSES, scales=None),
    "qda-nan": Case(plainly(QDA), "holed", CLASSES, tolerance=1e-6),
    "qda-no-complete-row": Case(plainly(QDA), "riddled", TWO, tolerance=1e-6),
    "qda-nan-shrunk": Case(plainly(QDA, shrinkage=0.2), "holed", CLASSES, "all", tolerance=1e-6),
    "mda": Case(plainly(MDA, max_components=2, random_state=0), "apart", TWO, tolerance=1e-4),
    "mda-nan": Case(plainly(MDA, 1, tol=0, max_iter=3), "holed", CLASSES, tolerance=1e-4),
    "imputer": Case(plainly(gr.MixtureImputer), "holed", tolerance=1e-4),
    "pca": Case(plainly(gr.PCA), scales="all"),
    "pca-whiten": Case(plainly(gr.PCA, 0.8, whiten=True), scales="all"),
    "pca-mle": Case(plainly(gr.PCA, "mle"), scales="all"),
    "pca-wide": Case(plainly(gr.PCA, 3), "wide", scales="all"),
    "pca-short": Case(plainly(gr.PCA, 3), "short", scales="all"),
    "pca-nan": Case(plainly(gr.PCA, 2), "holed", scales="all", tolerance=1e-6),
    "pca-nan-short": Case(plainly(gr.PCA, 3), "short-holed", scales="all", tolerance=1e-3),
    "svd": Case(plainly(gr.TruncatedSVD, 2), scales="all", shifts=False),
    "svd-short": Case(plainly(gr.TruncatedSVD, 3), "short", scales="all", shifts=False),
    "factorization": Case(
        plainly(gr.MatrixFactorization, 6, random_state=0), "ratings", {}, "all", False, 1e-7
    ),
    "factorization-given": Case(factorization, "ratings", {}, "all", False),
    "linear": Case(plainly(Linear), beside=VALUES),
    "linear-origin": Case(plainly(Linear, fit_intercept=False), beside=VALUE, shifts=False),
    "linear-hc3": Case(plainly(Linear, cov_type="HC3"), beside=VALUES),
    "linear-collinear": Case(plainly(Linear), "collinear", VALUE, "all"),
    "linear-short": Case(plainly(Linear), "short", VALUE, "all"),
    "linear-group": Case(plainly(Linear), beside=VALUES | {"groups": "group"}),
    "linear-groups": Case(plainly(Linear), beside=VALUE | {"groups": "groups"}),
    "ridge": Case(ridge, beside=VALUES, scales="all"),
    "ridge-short": Case(ridge, "short", VALUE, "all"),
    "ridge-groups": Case(ridge, beside=VALUE | {"groups": "groups"}, scales="all"),
    "linear-positive": Case(plainly(Linear, positive=True), beside=VALUES),
    "lasso": Case(lasso, beside=VALUES, scales="all"),
    "lasso-short": Case(lasso, "short", VALUE, "all"),
    "elastic-net": Case(plainly(gr.ElasticNet, 0.2), beside=VALUE, scales=None),
    "lasso-cv": Case(plainly(gr.LassoCV), beside=VALUE, scales="all", has_folds=True),
    "lasso-cv-short": Case(plainly(gr.LassoCV, alphas=8), "short", VALUE, "all", has_folds=True),
    "elastic-net-cv": Case(plainly(gr.ElasticNetCV), beside=VALUE, scales=None, has_folds=True),
    "ridge-cv": Case(ridge_cv, beside=VALUES, scales="all", has_folds=True),
    "ridge-cv-short": Case(ridge_cv, "short", VALUE, "all", has_folds=True),
    "ridge-cv-folds": Case(partial(ridge_cv, cv=3), beside=VALUE, scales="all", has_folds=True),
    "logistic-l1": Case(sparse_logistic, beside=CLASSES, scales="all", tolerance=1e-6),
    "logistic": Case(logistic, beside=CLASSES, scales="all", tolerance=1e-6),
    "logistic-balanced": Case(
        partial(logistic, class_weight="balanced"), beside=TWO, scales="all", tolerance=1e-6
    ),
    "logistic-collinear": Case(
        plainly(Logistic, C=np.inf), "collinear", TWO, "all", tolerance=1e-6
    ),
}
CASES["student"] = Case(students)
CASES["student-nan"] = Case(students, "holed", {"labels": "some"})
for kind, scales in {
    "VEI": "each",
    "EVV": "each",
    "VEE": "each",
    "VEV": "all",
    "VVE": "all",
}.items():
    known = plainly(gr.GaussianMixture, 3, covariance_type=kind, random_state=0)
    CASES[f"mixture-{kind}"] = Case(
        known, beside={"labels": "classes"}, scales=scales, tolerance=1e-4
    )
for kind in KINDS:
    scales = "all" if kind == "spherical" else "each"
    seeded = plainly(gr.GaussianMixture, 3, covariance_type=kind, random_state=0)
    CASES[f"mixture-{kind}"] = Case(partial(gaussians, kind), scales=scales)
    CASES[f"bayesian-{kind}"] = Case(
        plainly(BAYESIAN, covariance_type=kind), beside={"labels": "classes"}, scales=scales
    )
    CASES[f"mixture-{kind}-nan"] = Case(partial(gaussians, kind), "holed", scales=scales)
    CASES[f"mixture-{kind}-default"] = Case(seeded, "apart", scales=scales, tolerance=1e-4)
for solver in ("gd", "sgd"):
    CASES[f"linear-{solver}"] = Case(plainly(Linear, solver=solver), beside=VALUE, tolerance=1e-6)
for solver in ("auto", "lbfgs", "gd", "sgd"):
    free = plainly(Logistic, C=np.inf, solver=solver)
    CASES[f"logistic-free-{solver}"] = Case(free, beside=CLASSES, tolerance=1e-6)


class Trial(NamedTuple):
    """The arguments of a fit, and the units and dtype of its rows."""

    X: Any
    beside: dict
    units: Units
    dtype: str = "float64"

    @classmethod
    def of(cls, case, *shape):
        X = tables(*shape)[case.X]
        beside = {name: tables(*shape)[table][: len(X)] for name, table in case.beside.items()}
        return cls(X, beside, Units(np.zeros(X.shape[1]), np.ones(X.shape[1])))

    def pick(self, rows):
        beside = {name: column[rows] for name, column in self.beside.items()}
        return self._replace(X=self.X[rows], beside=beside)

    def weigh(self, weight):
        return self._replace(beside=self.beside | {"sample_weight": weight})

    def measure(self, units, dtype="float64"):
        return Trial(units.measure(self.X).astype(dtype), self.beside, units, dtype)

    def fit(self, case):
        return case.make(self.units).fit(self.X, **self.beside)


def answers(model, plain, trial):
    """Return what a trial's model says of the first plain rows and of itself, in plain units."""
    X, beside, (offset, scale), _ = plain.pick(slice(40)).measure(trial.units, trial.dtype)
    beside = {name: beside[name] for name in ("groups", "trials", "exposure") if name in beside}
    is_mixture = isinstance(model, gr.GaussianMixture | gr.BayesianGaussianMixture)
    # A seeded start may number the components in any order.
    order = (model.means_ / scale - offset)[:, :2].dot([1, -1]).argsort() if is_mixture else ...
    is_raw = isinstance(model, gr.PCA | gr.TruncatedSVD) and not getattr(model, "whiten", False)
    jacobians = np.where(np.isnan(X), 0, np.log(scale)).sum(axis=1)
    readings = {
        "predict_proba": lambda method: method(X, **beside)[:, order],
        "decision_function": lambda method: np.diff(method(X)),  # Less a row's constant.
        "distances": lambda method: method(X),
        "score_samples": lambda method: method(X, **beside) + jacobians,
        "transform": lambda method: method(X) / (scale[0] if is_raw else 1),
        "impute": lambda method: method(X, return_std=True, **beside)[1] / scale,
        "covariance_": lambda matrix: matrix / scale / scale[:, None],
        "coef_": lambda slopes: slopes * scale,
        "coef_stderr_": lambda errors: errors * scale,
        "weights_": lambda weights: weights[order],
        "singular_values_": lambda values: values / scale[0],
        "group_effects_": np.concatenate,
        **dict.fromkeys(
            ["components_", "explained_variance_ratio_", "probs_", "rates_", "rank_"], np.array
        ),
    }
    if not hasattr(model, "predict_proba"):
        readings["predict"] = lambda method: method(X, **beside)
    if not offset.any():
        readings |= {"mean_": lambda mean: mean / scale, "intercept_": np.array}
    if isinstance(model, gr.MatrixFactorization):
        readings |= dict.fromkeys(["impute", "transform"], lambda f: f(X) / scale[0])
    if isinstance(model, gr.MixtureImputer):
        readings["transform"] = lambda method: method(X) / scale - offset
    if isinstance(model, gr.CategoricalMixture):  # Labels have no units.
        readings["score_samples"] = lambda method: method(X)
        readings["impute"] = lambda method: np.round(method(X) / scale - offset)
    if isinstance(model, LDA):  # The signs of its directions are arbitrary.
        readings["transform"] = lambda method: np.abs(method(X))
    found = {name: getattr(model, name) for name in readings if hasattr(model, name)}
    return {name: readings[name](value) for name, value in found.items()}


def draw_units(case, d, random, offset, decades):
    """Draw the harshest units that the case allows. Powers of two add no rounding of their own."""
    offsets = np.round(random.uniform(-offset, offset, d)) * case.shifts
    exponents = random.permutation(np.linspace(-decades, decades, d))
    exponents = {"each": exponents, "all": np.full(d, decades * random.choice([-1, 1]))}
    scales = 10.0 ** exponents.get(case.scales, np.zeros(d))
    return Units(offsets, 2 ** np.round(np.log2(scales)) if offset else scales)


def measured(offset, decades, dtype="float64"):
    def change(case, plain, random):
        units = draw_units(case, plain.X.shape[1], random, offset, decades)
        return plain, plain.measure(units, dtype)

    return change


def reordered(case, plain, random):
    return plain, plain.pick(random.permutation(len(plain.X)))


def repeated(case, plain, random):
    counts = random.integers(4, size=len(plain.X))
    return plain.pick(np.arange(len(counts)).repeat(counts)), plain.weigh(counts)


def padded(case, plain, random):
    """Add rows of weight zero that hold anything."""
    n = len(plain.X)
    rows = random.permutation(n + 40)
    trial = plain.pick(rows % n)
    trial.X[rows >= n] = np.resize([np.nan, np.inf, 1e300, 7], 40)[:, None]
    for column in trial.beside.values():
        column[rows >= n] = np.nan if column.dtype.kind == "f" else 99
    return plain, trial.weigh(rows < n)


def streamed(case, plain, random):
    """Cut the rows unevenly, with one class after another and a first chunk of one row."""
    n = len(plain.X)
    trial = plain.pick(np.argsort(np.arange(n) % 3, kind="stable"))
    cuts = np.unique([1, *random.integers(2, n, size=2)])
    return plain, trial._replace(X=partial(np.split, trial.X, cuts))


def held(hold):
    return lambda case, plain, random: (plain, plain._replace(X=hold(plain.X)))


CHANGES = {
    "shifted": measured(1e6, 0),
    "rescaled": measured(0, 8),
    "shifted-and-rescaled": measured(1e6, 100),
    "float32": measured(0, 0, "float32"),
    "float32-shifted-and-rescaled": measured(100, 8, "float32"),
    "reordered": reordered,
    "repeated": repeated,
    "padded": padded,
    "streamed": streamed,
    "fortran": held(np.asfortranarray),
    "strided": held(lambda X: X[::-1].repeat(2, axis=1)[::-1, ::2]),
    "frame": held(lambda X: pd.DataFrame(dict(enumerate(map(np.array, X.T))), copy=False)),
    "sparse": held(sparse.coo_array),
}


def assert_same(found, expected, tolerance, label):
    assert len(found) > 0
    for name, value in found.items():
        wanted = expected[name]
        slack = tolerance * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        assert_allclose(value, wanted, rtol=0, atol=slack, err_msg=f"{name}, when {label}")


def test_no_estimator_is_left_out():
    public = (getattr(gr, name) for name in gr.__all__)
    estimators = {x for x in public if isinstance(x, type) and issubclass(x, BaseEstimator)}
    assert estimators < {type(case.make(Trial.of(case, 0).units)) for case in CASES.values()}


@pytest.mark.filterwarnings("ignore:. may hold only rounding")  # In the tiniest units.
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", CASES)
def test_only_rounding_changes(name, seed):
    case, random = CASES[name], np.random.default_rng([seed, *name.encode()])
    plain = Trial.of(case, seed)
    usual = answers(plain.fit(case), plain, plain)
    for label, change in CHANGES.items():
        if case.has_folds and change in (reordered, repeated, padded, streamed):
            continue
        before, after = change(case, plain, random)
        expected = usual if before is plain else answers(before.fit(case), plain, before)
        # A mean is held only to the rounding of its offset.
        rounding = np.finfo(after.dtype).eps * (300 + 30 * np.abs(after.units.offset).max())
        found = answers(after.fit(case), plain, after)
        assert_same(found, expected, max(case.tolerance, rounding), label)


def has_holes(case):
    return np.isnan(tables(0)[case.X]).any()


def is_incremental(case):
    model = case.make(Trial.of(case, 0).units)
    is_direct = getattr(model, "solver", None) not in ("gd", "sgd") and "groups" not in case.beside
    is_exact = not has_holes(case) and getattr(model, "shrinkage", None) != "auto"
    is_exact &= getattr(model, "cov_type", "classical") == "classical"
    return hasattr(model, "merge") and is_direct and is_exact


@pytest.mark.filterwarnings("ignore:(X is constant|The covariance of)")  # In the first few rows.
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", [name for name, case in CASES.items() if is_incremental(case)])
def test_partial_fit_and_merge_are_the_whole_fit(name, seed):
    case, random = CASES[name], np.random.default_rng([seed, *name.encode()])
    plain = Trial.of(case, seed)
    n, d = plain.X.shape
    plain = plain.weigh(random.uniform(0.5, 2, n))
    trial = plain.measure(draw_units(case, d, random, 1e4, 8))
    first, second = case.make(trial.units), case.make(trial.units)
    by_class = np.argsort(np.arange(n) % 3, kind="stable")
    for j, rows in enumerate(np.split(by_class, [1, 2, 3, n // 3, n - 1])):
        part = trial.pick(rows)
        (second if j % 2 else first).partial_fit(part.X, **part.beside)
    found = answers(first.merge(second), plain, trial)
    assert_same(found, answers(plain.fit(case), plain, plain), case.tolerance, "merged")


# Cases that are too small to share out, or whose passes another case makes too.
SAME_PASSES = "short", "shrunk", "ridge", "tied-default", "diag-default", "spherical-default", "-gd"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", [name for name in CASES if not name.endswith(SAME_PASSES)])
def test_threads_change_no_bit(assert_same_bits, name):
    case = CASES[name]
    # Work enough to be shared out. Missing cells take many passes, each of more work a row.
    plain = Trial.of(case, 0, 4000 if has_holes(case) else 16_000, 24)

    def fit():
        model = case.make(plain.units)
        if hasattr(model, "max_iter"):
            model.set_params(max_iter=2)
        return answers(model.fit(plain.X, **plain.beside), plain, plain)

    assert_same_bits(fit)
