"""Print the correct digits of least-squares fits to NIST's StRD sets, as a Markdown table.

Usage: python benches/nist.py FOLDER, where FOLDER/nist_lls holds NIST's files.
"""

import re
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LinearRegression

import gramian as gr

NAMES = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NAMES += [f"Wampler{number}" for number in range(1, 6)]
HEADER_LINES = 60


class Problem(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    has_intercept: bool
    is_polynomial: bool
    certified: np.ndarray
    errors: np.ndarray


def load(folder, name):
    lines = (Path(folder) / "nist_lls" / f"{name}.dat").read_text("ascii").splitlines()
    found = re.findall(r"^ +B(\d+) +(\S+) +(\S+) *$", "\n".join(lines[:HEADER_LINES]), re.MULTILINE)
    powers, certified, errors = np.array(found, float).T
    table = np.loadtxt(lines[HEADER_LINES:])
    X, has_intercept, is_single = table[:, 1:], bool(powers[0] == 0), table.shape[1] == 2
    if is_single:
        X = X ** powers[powers > 0]
    return Problem(X, table[:, 0], has_intercept, is_single and has_intercept, certified, errors)


def digits(found, certified):
    """Count those of the worst coefficient, from 0 to the 15 that NIST gives."""
    error = np.max(np.abs((found - certified) / certified))
    return max(0.0, -np.log10(max(error, 1e-15)))


def coefficients(model, data):
    model.set_params(fit_intercept=data.has_intercept).fit(data.X, data.y)
    return np.r_[[model.intercept_] * data.has_intercept, model.coef_]


def main(folder):
    print("| Set | gramian | NumPy `lstsq` | scikit-learn | `gr.polyfit` | NumPy `polyfit` |")
    print("| --- |" + " ---: |" * 5)
    for name in NAMES:
        data = load(folder, name)
        design = np.c_[np.ones(len(data.y)), data.X] if data.has_intercept else data.X
        fits = [
            coefficients(gr.LinearRegression(), data),
            np.linalg.lstsq(design, data.y)[0],
            coefficients(LinearRegression(), data),
        ]
        if data.is_polynomial:
            points = data.X[:, 0], data.y, data.X.shape[1]
            fits += [gr.polyfit(*points), np.polynomial.polynomial.polyfit(*points)]
        cells = [f"{digits(fit, data.certified):.1f}" for fit in fits] + [""] * (5 - len(fits))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
