"""Gathering, merging and sizing the statistics of groups of rows."""

import os
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from gramian import _gramian
from gramian._range import check_squares
from gramian._sources import Chunk, Source
from gramian._types import Floats, Form, Statistics

# A fit holds about this many arrays the size of its scatters: partial sums, covariances, factors.
_WORKING_COPIES = 8
_ASSUMED_MEMORY = 2**34


@cache
def _physical_memory() -> int:
    try:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError, OSError):
        return _ASSUMED_MEMORY


def check_statistics_fit(form: Form, groups: int, n_columns: int, remedy: str) -> None:
    """Refuse a problem whose statistics would exhaust the machine's memory."""
    cells = {"full": groups * n_columns, "tied": groups + n_columns, "diag": groups}[form]
    subject = f"The statistics of {groups} group(s) on {n_columns} columns"
    check_cells_fit(cells * n_columns, subject, remedy)


def check_cells_fit(cells: int, subject: str, remedy: str) -> None:
    """Refuse to work on so many float64 numbers that their copies would exhaust memory."""
    needed = _WORKING_COPIES * 8 * cells
    if needed > _physical_memory():
        raise ValueError(
            f"{subject} need about {needed / 2**30:.1f} GiB, and this machine has "
            f"{_physical_memory() / 2**30:.1f} GiB of memory. {remedy}"
        )


def merge_statistics(form: Form, first: Statistics, second: Statistics) -> Statistics:
    return _in_range(form, Statistics(*_gramian.merge_statistics(form, first, second)))


def pool_statistics(form: Form, statistics: Statistics) -> Statistics:
    return _in_range(form, Statistics(*_gramian.pool_statistics(form, statistics)))


def _in_range(form: Form, merged: Statistics) -> Statistics:
    check_squares(merged.scatter if form == "diag" else diagonals(merged.scatter))
    return merged


def chunk_moments(form: Form, chunk: Chunk) -> Statistics:
    return Statistics(*_gramian.group_moments(chunk.rows, chunk.weight, None, 1, form))


def source_moments(form: Form, source: Source) -> Statistics:
    """Gather the moments of all rows as one group."""
    merge: Callable[[Statistics, Statistics], Statistics] = partial(merge_statistics, form)
    return source.reduce(partial(chunk_moments, form), merge)


def diagonals(matrices: Floats) -> Floats:
    """Return a writable ``(k, d)`` view of the diagonals of a contiguous ``(k, d, d)`` stack."""
    return matrices.reshape(len(matrices), -1)[:, :: matrices.shape[-1] + 1]


def log_shares(shares: Floats) -> Floats:
    """Take logarithms of weights or priors, of which some may be zero."""
    with np.errstate(divide="ignore"):
        return np.log(shares)
