"""The classes' moments when some cells are missing."""

from functools import partial

import numpy as np

from gramian._checks import name_columns
from gramian._incomplete import expected_statistics
from gramian._sources import Chunk, Source
from gramian._statistics import check_statistics_fit
from gramian._types import Form
from gramian.discriminant_analysis._class_statistics import (
    REMEDY,
    ClassStatistics,
    class_codes,
    gather_chunk,
    merge_classes,
)


def gather_observed(source: Source) -> ClassStatistics:
    """Return the classes, with the share of each column that is observed as their means."""
    return source.reduce(_observed_shares, merge_classes)


def expect_classes(source: Source, form: Form, observed: ClassStatistics) -> ClassStatistics:
    labels, unseen = observed.labels, observed.moments.mean == 0
    check_statistics_fit(form, len(labels), source.n_columns, REMEDY)
    if unseen.any():
        first = unseen.any(axis=1).argmax()
        columns = name_columns(np.flatnonzero(unseen[first]), source.column_names)
        raise ValueError(
            f"X has only NaN in {columns} for class {labels.tolist()[first]!r}, so the class has "
            "no mean there. Drop the column or the class."
        )
    codes = partial(class_codes, classes=labels)
    return ClassStatistics(labels, form, expected_statistics(source, form, len(labels), codes))


def _observed_shares(chunk: Chunk) -> ClassStatistics:
    return gather_chunk("diag", chunk._replace(rows=(~np.isnan(chunk.rows)).astype(np.float32)))
