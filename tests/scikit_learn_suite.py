"""Run scikit-learn's own tests on gramian's estimators. suite_runner.py has the options."""

import importlib
import os
import sys
from functools import partial

import sklearn
from suite_runner import run

import gramian

# Suite: the module whose classes to replace, and its tests.
SUITES = {
    "mixture": (
        "mixture",
        [
            "mixture.tests.test_gaussian_mixture",
            "mixture.tests.test_bayesian_mixture",
            "mixture.tests.test_mixture",
        ],
    ),
    "discriminants": ("discriminant_analysis", ["tests.test_discriminant_analysis"]),
    "pca": (
        "decomposition",
        ["decomposition.tests.test_pca", "decomposition.tests.test_truncated_svd"],
    ),
    "linear": ("linear_model", ["linear_model.tests.test_base"]),
    "penalties": (
        "linear_model",
        [
            "linear_model.tests.test_coordinate_descent",
            "linear_model.tests.test_sparse_coordinate_descent",
            "linear_model.tests.test_ridge",
        ],
    ),
}
# Slow tests of what gramian does not replace.
NOT_OURS = ("multitask", "multi_task", "RidgeClassifier", "lbfgs_solver_consistency")


def put_ours_in(home, tests):
    module = importlib.import_module(f"sklearn.{home}")
    for name in set(gramian.__all__) & set(module.__all__):
        setattr(module, name, getattr(gramian, name))
    return tests


if __name__ == "__main__":
    os.environ["SKLEARN_RUN_FLOAT32_TESTS"] = "1"
    suites = {name: partial(put_ours_in, *suite) for name, suite in SUITES.items()}
    sys.exit(run(sklearn, "scikit_learn_differences.toml", suites, NOT_OURS))
