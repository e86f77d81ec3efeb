"""Run another library's own tests with gramian in its place, against a list of expected failures.

    .venv/bin/python tests/<library>_suite.py [suites] [--any-release] [pytest options]

<library>_differences.toml lists the tests that must fail, or may if the reason is rounding. Every
other test must pass. Another release of the library than the one that it names has other tests,
and is refused. With --any-release its failures are only shown.
"""

import functools
import os
import sys
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from threadpoolctl import ThreadpoolController

ANY_RELEASE = "--any-release"


class ExpectedFailures:
    """A pytest plugin that marks the listed tests, and notes the patterns that match none."""

    def __init__(self, reasons, strict):
        self.reasons, self.strict, self.unused = reasons, strict, []

    @pytest.hookimpl(tryfirst=True)  # Before -k drops any test.
    def pytest_collection_modifyitems(self, items):
        for module, reasons in self.reasons.items():
            tests = [item for item in items if item.path.stem == module]
            for pattern, reason in reasons.items():
                literal_brackets = pattern.replace("[", "[[]")
                matched = [test for test in tests if fnmatchcase(name_of(test), literal_brackets)]
                strict = self.strict and not reason.startswith("Rounding")
                for test in matched:
                    test.add_marker(pytest.mark.xfail(reason=reason, strict=strict))
                if tests and not matched:
                    self.unused.append(pattern)


def name_of(test):
    return f"{test.cls.__name__}.{test.name}" if test.cls else test.name


def in_any_words(expect):
    """Make pytest.raises or pytest.warns ignore the message, so that a test goes on past it."""

    def relaxed(*arguments, **options):
        options.pop("match", None)
        return expect(*arguments, **options)

    return relaxed


def for_real_input(ours, theirs):
    """Leave complex input, which gramian refuses, to the library, so that a test goes on."""

    @functools.wraps(theirs)
    def either(*arguments, **options):
        try:
            return ours(*arguments, **options)
        except TypeError as error:
            if "is complex" not in str(error):
                raise
        return theirs(*arguments, **options)

    return either


def put_functions_in(module, ours):
    """Replace each function of a library's module that our module of the same names implements."""
    for name in set(module.__all__) & set(ours.__all__):
        if (function := getattr(ours, name)) is not getattr(module, name):
            setattr(module, name, for_real_input(function, getattr(module, name)))


def run(library, differences, suites, leave_out=(), exact_words=False):
    """Run the suites that the command line names, or all. Each puts ours in and lists its tests.

    Tests with a word of ``leave_out`` in their names say nothing about gramian, and are not run.
    With ``exact_words``, errors and warnings must have the messages that the tests expect.
    """
    if not exact_words:
        pytest.raises, pytest.warns = in_any_words(pytest.raises), in_any_words(pytest.warns)
    arguments = sys.argv[1:]
    options = [argument for argument in arguments if argument not in (*suites, ANY_RELEASE)]
    options = ["-k", " and ".join(f"not {word}" for word in leave_out), *options]
    chosen = [argument for argument in arguments if argument in suites] or suites
    tests = [f"{library.__name__}.{test}" for suite in chosen for test in suites[suite]()]

    reasons = tomllib.loads(Path(__file__).with_name(differences).read_text("utf-8"))
    release = reasons.pop("release")
    expected = ExpectedFailures(reasons, strict=library.__version__ == release)
    if not expected.strict and ANY_RELEASE not in arguments:
        return f"{differences} needs {library.__name__} {release}, or else {ANY_RELEASE}."
    # An empty configuration, or ours would turn the warnings that those tests allow into errors.
    options += ["-c", os.devnull, "-p", "no:cacheprovider", "--continue-on-collection-errors"]
    # On small matrices, the spinning threads of the library's BLAS cost more than the tests.
    ThreadpoolController().select(internal_api=["openblas", "mkl"]).limit(limits=1)
    status = pytest.main([*options, "--pyargs", *tests], plugins=[expected])
    if not expected.strict:
        print(f"{differences} is for {release}, so failures with this release do not count.")
        return 0 if status == pytest.ExitCode.TESTS_FAILED else status
    if expected.unused:
        return f"No test matches these lines of {differences}: {', '.join(expected.unused)}"
    return status
