"""The kind of a fit's standard errors: its options, what is kept of it, and how it is described."""

from typing import Any, NamedTuple

import numpy as np

from gramian import _gramian
from gramian._base.checks import check_choice, warn
from gramian._base.storage.records import stored
from gramian._base.storage.rules import COUNT, FLAG, NUMBER, array, maybe, one_of, sequence
from gramian._base.types import Array, Floats
from gramian.linear_model._weighting import FRACTIONAL, UNWEIGHTED, RowCount

COV_TYPES = ("classical", "HC0", "HC1", "HC2", "HC3", "cluster")
WEIGHT_TYPES = ("frequency", "precision")
# An eigenvalue of the coefficients' correlations that is further below zero is not rounding.
_ROUNDING = 1e-8


class ErrorOptions(NamedTuple):
    """The parameters that choose the standard errors, with what an estimator without them has."""

    cov_type: str = "classical"
    weight_type: str = "frequency"


@stored(
    "inference",
    cov_type=one_of(*COV_TYPES),
    weight_type=one_of(*WEIGHT_TYPES),
    weighting=COUNT,
    rows=NUMBER,
    has_constant=FLAG,
    tolerance=NUMBER,
    clusters=sequence(COUNT),
    singletons=COUNT,
    covariance=maybe(array("_ _ _", "f")),
)
class Inference(NamedTuple):
    """How the standard errors were found, whatever the estimator's parameters have since become."""

    cov_type: str
    weight_type: str
    weighting: int
    # The observations: the total of frequency weights, or else the rows of positive weight.
    rows: float
    has_constant: bool
    # That of the rank, for a covariance that is found when it is read.
    tolerance: float = 0.0
    # How many there are of each way.
    clusters: tuple[int, ...] = ()
    # The rows that group effects fit exactly, which robust errors do not count.
    singletons: int = 0
    # Of the coefficients, for each target or for all classes, unless the moments give it.
    covariance: Floats | None = None

    @classmethod
    def of(cls, options: Any, count: RowCount, weight: float, has_constant: bool) -> "Inference":
        """Start the record, given an estimator or its ``ErrorOptions``, and the total weight."""
        rows = weight if options.weight_type == "frequency" else float(count.n_rows)
        return cls(options.cov_type, options.weight_type, count.weighting, rows, has_constant)

    @classmethod
    def released(cls, weight: float, has_constant: bool, tolerance: float = 0.0) -> "Inference":
        """Return the record of a fit by a release that stored none."""
        return cls(*ErrorOptions(), UNWEIGHTED, weight, has_constant, tolerance)

    @property
    def is_frequency(self) -> bool:
        return self.weight_type == "frequency"

    def test_freedom(self, residual_freedom: float) -> float:
        """Return the degrees of freedom of the t tests."""
        return min(self.clusters) - 1 if self.clusters else residual_freedom

    def describe(self, freedom: float | None) -> list[str]:
        """Return the notes under a summary, and warn if the weights cannot be frequencies."""
        kind = f"robust ({self.cov_type})" if self.cov_type.startswith("HC") else "classical"
        if self.cov_type == "cluster":
            counts = " and ".join(f"{count:,}" for count in self.clusters)
            kind = f"clustered ({counts} clusters)" if counts else "clustered"
        tests = "z tests" if freedom is None else f"t tests on {freedom:,.10g} degrees of freedom"
        notes = [f"Standard errors: {kind}, with {tests}."]
        if self.singletons:
            notes.append(f"They leave out {self.singletons:,} singleton row(s) of the groups.")
        if self.weighting != UNWEIGHTED:
            meaning = "each is a number of rows" if self.is_frequency else "scaled to average 1"
            notes.append(f"Weights: {self.weight_type} ({meaning}).")
        if self.weighting == FRACTIONAL and self.is_frequency:
            warn(
                "The weights are not whole numbers, but these standard errors count each as so "
                "many rows. For inverse variances, populations or sampling weights, use "
                'weight_type="precision".'
            )
        return notes

    def published(self, covariance: Floats, dtype: np.dtype[Any]) -> Array:
        """Return a copy of a stack of covariances, with a warning if one is indefinite."""
        if len(self.clusters) == 2 and any(map(_is_indefinite, covariance)):
            warn(
                "The two-way clustered covariance is not positive semidefinite, so some "
                "combination of the coefficients has a negative variance. Test few of them "
                "together, or cluster in one way."
            )
        with np.errstate(over="ignore"):
            return covariance.astype(dtype)


def check_inference(options: Any) -> None:
    check_choice("cov_type", options.cov_type, COV_TYPES)
    check_choice("weight_type", options.weight_type, WEIGHT_TYPES)


def check_clusters(cov_type: str, clusters: Any) -> None:
    if cov_type == "cluster" and clusters is None:
        raise ValueError('cov_type="cluster" needs each row\'s cluster: fit(X, y, clusters=...).')
    if cov_type != "cluster" and clusters is not None:
        raise ValueError(f'clusters are given, but cov_type="{cov_type}". Use cov_type="cluster".')


def mark_unknown(covariance: Array, errors: Array) -> Floats:
    """Give the coefficients whose ``errors`` are inf or NaN that variance, and NaN beside it."""
    errors = errors.reshape(covariance.shape[:2])
    score, column = np.nonzero(~np.isfinite(errors))
    covariance[score, column, :] = covariance[score, :, column] = np.nan
    covariance[score, column, column] = errors[score, column]
    return covariance


def _is_indefinite(covariance: Floats) -> bool:
    variances = covariance.diagonal()
    known = np.flatnonzero(np.isfinite(variances) & (variances != 0))
    roots = np.sqrt(np.abs(variances[known]))
    scaled = covariance[np.ix_(known, known)] / roots / roots[:, None]
    try:
        _gramian.cholesky(scaled + _ROUNDING * np.eye(len(known)), False, False)
    except _gramian.NotPositiveDefiniteError:
        return True
    return False
