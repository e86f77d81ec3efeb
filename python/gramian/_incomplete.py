"""Gaussians of known groups from rows with missing cells, by the mixtures' EM loop."""

from collections.abc import Callable

import numpy as np

from gramian._checks import warn
from gramian._sources import Chunk, Source
from gramian._types import Codes, Form, Statistics

# With known groups the likelihood has one peak as a rule, so it is worth climbing to the top.
_THRESHOLD = 1e-12
_MOST_CYCLES = 500


def expected_statistics(
    source: Source, form: Form, groups: int, labels: Callable[[Chunk], Codes] | None
) -> Statistics:
    """Return the moments that the complete rows are expected to have at the likeliest Gaussians."""
    # Imported here because they bring in scikit-learn, which complete data does not need.
    from sklearn.exceptions import ConvergenceWarning

    from gramian.mixture._em import run_em
    from gramian.mixture._floor import automatic_floor
    from gramian.mixture._gaussian_family import GaussianFamily
    from gramian.mixture._survey import Survey

    survey = Survey(source, groups)
    floor = automatic_floor(survey, form)
    family = GaussianFamily(form, 0.0, floor, source.column_names, survey.variances)
    start = family.broad(survey.mean, survey.variances, groups)
    state = run_em(source, family, start, labels, max_iter=_MOST_CYCLES, threshold=_THRESHOLD)
    if not state.converged:
        warn(
            f"EM for the missing cells did not converge in {_MOST_CYCLES} cycles: too little is "
            "observed to settle the covariance. Drop the columns that are mostly NaN, or add rows.",
            ConvergenceWarning,
        )
    statistics: Statistics = state.statistics
    # The floor leaves a trace of variance in the missing cells of a constant column.
    constant = np.flatnonzero(survey.variances == 0)
    statistics.mean[:, constant], statistics.mean_error[:, constant] = survey.mean[constant], 0
    statistics.scatter[:, constant] = statistics.scatter[:, :, constant] = 0
    return statistics
