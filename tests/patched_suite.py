"""Run scikit-learn's own tests with the patch on. suite_runner.py has the options."""

import sys
from functools import partial

import sklearn
from suite_runner import run

import gramian

SUITES = {
    "mixture": ["mixture.tests"],
    "discriminants": ["tests.test_discriminant_analysis"],
    "pca": ["decomposition.tests.test_pca", "decomposition.tests.test_truncated_svd"],
    "linear": ["linear_model.tests.test_base"],
    "ridge": ["linear_model.tests.test_ridge"],
    "logistic": ["linear_model.tests.test_logistic"],
    "lasso": [
        "linear_model.tests.test_coordinate_descent",
        "linear_model.tests.test_sparse_coordinate_descent",
    ],
    # Estimators that have the patched ones inside, or are tested with them.
    "users": [
        "linear_model.tests.test_common",
        "linear_model.tests.test_ransac",
        "compose.tests.test_target",
        "decomposition.tests.test_incremental_pca",
        "feature_selection.tests.test_from_model",
        "impute.tests.test_impute",
        "neighbors.tests.test_nca",
        "tests.test_multioutput",
        "tests.test_pipeline",
    ],
}

if __name__ == "__main__":
    gramian.patch_sklearn()
    suites = {name: partial(list, tests) for name, tests in SUITES.items()}
    sys.exit(run(sklearn, "patched_differences.toml", suites, exact_words=True))
