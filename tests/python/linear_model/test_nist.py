"""NIST's certified least-squares fits."""

import runpy
from pathlib import Path

import pytest

import gramian as gr

nist = runpy.run_path(str(Path(__file__).parents[3] / "benches" / "nist.py"))
digits = nist["digits"]
# The correct digits that a float64 design matrix allows, where they are fewer than 15.
CEILINGS = {
    "Norris": 14.1,
    "Pontius": 13.5,
    "NoInt1": 14.7,
    "Filip": 7.6,
    "Longley": 14.6,
    "Wampler2": 13.2,
}


@pytest.mark.parametrize("name", nist["NAMES"])
@pytest.mark.parametrize("chunked", [False, True])
def test_within_a_digit_of_the_ceiling(reference_data, name, chunked, small_chunks):
    data, model = nist["load"](reference_data, name), gr.LinearRegression()
    if chunked:
        small_chunks()
    ceiling = CEILINGS.get(name, 15)
    assert digits(nist["coefficients"](model, data), data.certified) >= ceiling - 1
    if data.errors.all():
        errors = [model.intercept_stderr_] * data.has_intercept + list(model.coef_stderr_)
        assert digits(errors, data.errors) >= min(ceiling, 13) - 1


def test_polyfit_on_filip(reference_data):
    data = nist["load"](reference_data, "Filip")
    assert digits(gr.polyfit(data.X[:, 0], data.y, 10), data.certified) > 10
