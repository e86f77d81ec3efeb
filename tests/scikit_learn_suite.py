"""Run the installed scikit-learn's own tests with gramian's estimators in place of its own.

    .venv/bin/python tests/scikit_learn_suite.py [mixture] [discriminants] [pca] [pytest options]

Not part of `make test`: tests of private names, of the random stream and of what
docs/differences.md lists are expected to fail. Read the failures for anything else.
"""

import importlib
import os
import sys

import pytest

import gramian

# Suite: the classes to replace, the module that the tests import them from, and the tests.
SUITES = {
    "mixture": (
        ["GaussianMixture"],
        "sklearn.mixture",
        ["mixture.tests.test_gaussian_mixture", "mixture.tests.test_mixture"],
    ),
    "discriminants": (
        ["LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"],
        "sklearn.discriminant_analysis",
        ["tests.test_discriminant_analysis"],
    ),
    "pca": (
        ["PCA", "TruncatedSVD"],
        "sklearn.decomposition",
        ["decomposition.tests.test_pca", "decomposition.tests.test_truncated_svd"],
    ),
}


def in_any_words(expect):
    """Make pytest.raises or pytest.warns ignore the message, so that a test goes on past it."""

    def relaxed(*arguments, **options):
        options.pop("match", None)
        return expect(*arguments, **options)

    return relaxed


def main(arguments):
    pytest.raises, pytest.warns = in_any_words(pytest.raises), in_any_words(pytest.warns)
    options = [argument for argument in arguments if argument not in SUITES]
    tests = []
    for suite in [argument for argument in arguments if argument in SUITES] or SUITES:
        names, home, modules = SUITES[suite]
        for name in names:
            setattr(importlib.import_module(home), name, getattr(gramian, name))
        tests += [f"sklearn.{module}" for module in modules]
    # An empty configuration, or ours would turn the warnings that those tests allow into errors.
    return pytest.main(["-c", os.devnull, "-p", "no:cacheprovider", *options, "--pyargs", *tests])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
