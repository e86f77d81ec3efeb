"""A model of each kind in each of its states. Run this to write the fixtures of a new format.

Files of a released format must never be rewritten: they stand for those that users hold.
"""

import argparse
import shutil
import warnings
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd

import gramian as gr
from gramian._base.storage.state import FORMAT_VERSION

FIXTURES = Path(__file__).parent / "fixtures"
CURRENT = FIXTURES / f"v{FORMAT_VERSION}"

# Unlike Generator's, RandomState's streams are the same in every NumPy.
_random = np.random.RandomState(0)
CODES = np.arange(120) % 3
X = _random.normal(size=(120, 3)) + np.array([[0, 0, 0], [3, 0, 1], [0, 3, 2]])[CODES]
TARGETS = X[:, :2] * 2 + X[:, 2:] + _random.normal(size=(120, 2))
COUNTS = _random.binomial(9, np.array([[0.2, 0.3, 0.8], [0.7, 0.6, 0.3]])[CODES % 2]) * 1.0
WIDE = _random.normal(size=(4, 66))
FRAME = pd.DataFrame(X, columns=["a", "$b$", "größe"])
HOLED = FRAME.mask(np.arange(360).reshape(120, 3) % 7 == 0)
WORDS = np.array(["x", "y", "z"])[CODES]
ANSWERS = pd.DataFrame({"word": WORDS, "is_high": COUNTS[:, 0] > 4, "third": COUNTS[:, 2] // 4})
GROUPS = np.column_stack([CODES, np.arange(120) % 4])


def gaussians(kind="full", **options):
    return gr.GaussianMixture(2, covariance_type=kind, **{"random_state": 0} | options)


def bayesian(kind="full", **options):
    return gr.BayesianGaussianMixture(
        n_components=3, covariance_type=kind, random_state=0, **options
    )


def binomials(**options):
    return gr.BinomialMixture(2, n_trials=9, **{"random_state": 0} | options)


# Each name has a way to make the model, and rows that it takes.
CASES = {
    "moments": (lambda: gr.moments(FRAME), FRAME),
    "normal": (lambda: gr.MultivariateNormal.fit(FRAME), FRAME),
    "normal_singular": (
        lambda: gr.MultivariateNormal([0, 0], [[1, 1], [1, 1]], allow_singular=True),
        X[:, [0, 0]],
    ),
    "mixture_full": (lambda: gaussians().fit(FRAME), FRAME),
    "mixture_tied": (lambda: gaussians("tied").fit(X.astype("f4")), X.astype("f4")),
    "mixture_diag": (lambda: gaussians("diag", reg_covar=1e-3, tol=1e-2).fit(X), X),
    "mixture_spherical": (lambda: gaussians("spherical").partial_fit(X[:20]), X),
    "mixture_waiting": (lambda: gaussians().partial_fit(X[:1]), X),
    "mixture_given": (lambda: gr.GaussianMixture.from_parameters([1], X[:1], [np.eye(3)]), X),
    "mixture_coupled": (lambda: gaussians("VVE").fit(X), X),
    "student": (lambda: gr.StudentMixture(2, random_state=0).fit(HOLED), HOLED),
    "student_tied": (
        lambda: gr.StudentMixture(2, df=4, covariance_type="EEE", random_state=0).fit(X),
        X,
    ),
    "bayesian": (lambda: bayesian().fit(FRAME), FRAME),
    "bayesian_tied": (
        lambda: bayesian("tied", weight_concentration_prior_type="dirichlet_distribution").fit(X),
        X,
    ),
    "binomial": (lambda: binomials().fit(COUNTS), COUNTS),
    "binomial_opening": (lambda: binomials().partial_fit(COUNTS[:20]), COUNTS),
    "poisson": (lambda: gr.PoissonMixture(2, random_state=0).fit(COUNTS), COUNTS),
    "categorical": (lambda: gr.CategoricalMixture(2, random_state=0).fit(ANSWERS), ANSWERS),
    "lda": (lambda: gr.LinearDiscriminantAnalysis(store_covariance=True).fit(FRAME, WORDS), FRAME),
    "lda_inexact": (lambda: gr.LinearDiscriminantAnalysis(shrinkage="auto").fit(X, CODES > 0), X),
    "lda_wide": (lambda: gr.LinearDiscriminantAnalysis(shrinkage=0.5).fit(WIDE, [0, 1] * 2), WIDE),
    "qda": (lambda: gr.QuadraticDiscriminantAnalysis(store_covariance=True).fit(X, WORDS), X),
    "qda_waiting": (lambda: gr.QuadraticDiscriminantAnalysis().partial_fit(X[:2], WORDS[:2]), X),
    "mda": (lambda: gr.MixtureDiscriminantAnalysis([1, 2, 1], random_state=0).fit(X, WORDS), X),
    "imputer": (lambda: gr.MixtureImputer(add_indicator=True, random_state=0).fit(HOLED), HOLED),
    "pca": (lambda: gr.PCA(2, whiten=True).fit(FRAME).set_output(transform="pandas"), FRAME),
    "pca_wide": (lambda: gr.PCA(2).fit(WIDE), WIDE),
    "pca_sketch": (lambda: gr.PCA(1, max_rank=2).fit(WIDE), WIDE),
    "truncated_svd": (lambda: gr.TruncatedSVD(random_state=np.random.default_rng(1)).fit(X), X),
    "factorization": (lambda: gr.MatrixFactorization(2, random_state=0).fit(FRAME), FRAME),
    "linear": (lambda: gr.LinearRegression().fit(X, TARGETS[:, 0]), X),
    "linear_groups": (lambda: gr.LinearRegression().fit(X, TARGETS, groups=GROUPS), X),
    "linear_clustered": (
        lambda: gr.LinearRegression(cov_type="cluster").fit(
            X, TARGETS, clusters=np.arange(120) % 40
        ),
        X,
    ),
    "ridge": (lambda: gr.Ridge(np.array([1.0, 2.0])).fit(X, TARGETS), X),
    "ridge_many_targets": (lambda: gr.Ridge().fit(X[:4], WIDE), X),
    "ridge_descent": (lambda: gr.Ridge(solver="gd").fit(X, TARGETS[:, 0]), X),
    "lasso": (lambda: gr.Lasso(0.5).fit(X, TARGETS[:, 0]), X),
    "elastic_net": (lambda: gr.ElasticNet(0.5).fit(X, TARGETS), X),
    "lasso_cv": (lambda: gr.LassoCV(alphas=4).fit(FRAME, TARGETS[:, 0]), FRAME),
    "elastic_net_cv": (lambda: gr.ElasticNetCV(l1_ratio=[0.5, 1], alphas=4).fit(X, CODES), X),
    "ridge_cv": (lambda: gr.RidgeCV(alpha_per_target=True).fit(X, TARGETS), X),
    "logistic": (lambda: gr.LogisticRegression(class_weight={"x": 2}).fit(X, WORDS), X),
    "logistic_unpenalised": (lambda: gr.LogisticRegression(C=np.inf).fit(X, CODES == 1), X),
    "unfitted": (lambda: gaussians(random_state=np.random.RandomState(1), fixed={"means"}), X),
}
CHECKPOINTS = {"checkpoint_gaussian": (gaussians, X), "checkpoint_binomial": (binomials, COUNTS)}
_METHODS = ("predict", "predict_proba", "decision_function", "score_samples", "transform", "logpdf")


def answers(name, model):
    """Return all that a model says of a few of its rows."""
    if isinstance(model, gr.Moments):
        return {"mean": model.mean, "cov": model.cov()}
    if name == "unfitted":
        return {"draws": model.random_state.get_state()[1][:4]}
    if name.endswith("_waiting"):
        model = deepcopy(model).partial_fit(X, WORDS)
    rows = CASES[name][1][:5]
    beside = {"groups": GROUPS[:5]} if name == "linear_groups" else {}
    methods = [method for method in _METHODS if hasattr(model, method)]
    return {method: np.asarray(getattr(model, method)(rows, **beside)) for method in methods}


def write_fixtures(folder):
    folder.mkdir(parents=True)
    expected = {}
    for name, (make, _) in CASES.items():
        gr.save(model := make(), folder / f"{name}.npz")
        expected |= {f"{name}.{key}": value for key, value in answers(name, model).items()}
    for name, (make, rows) in CHECKPOINTS.items():
        with warnings.catch_warnings(action="ignore"):  # It is stopped on purpose.
            make(max_iter=1).fit(rows, checkpoint=folder / f"{name}.npz")
        expected[f"{name}.score"] = make().fit(rows).score(rows)
    np.savez_compressed(folder / "expected.npz", **expected)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true", help="only for an unreleased format")
    if parser.parse_args().replace:
        shutil.rmtree(CURRENT, ignore_errors=True)
    write_fixtures(CURRENT)
