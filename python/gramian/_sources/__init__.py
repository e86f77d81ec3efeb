"""Where rows come from. Estimators see only a :class:`Source`."""

from typing import Any

from gramian._sources.array import ArraySource
from gramian._sources.base import Chunk, Source
from gramian._sources.large import is_large, large_source

__all__ = ["NO_TARGET", "Chunk", "Source", "as_source"]

# For y, where None would mean the target that a scan or a chunk brings with it.
NO_TARGET: Any = object()


def as_source(
    X: Any,
    y: Any = NO_TARGET,
    sample_weight: Any = None,
    trials: Any = None,
    *,
    groups: Any = None,
    real_target: bool = False,
) -> Source:
    """Wrap the arguments of a fit or a prediction in the source that suits them.

    ``y`` holds labels, or with ``real_target`` one or several columns of numbers.
    """
    # By ArraySource's names for them, which is all that the other sources need to know.
    beside = {"y": None if y is NO_TARGET else y, "sample_weight": sample_weight, "trials": trials}
    beside |= {"groups": groups, "real_target": real_target or None}
    if is_large(X, beside):
        return large_source(X, beside, with_target=y is None)
    return ArraySource(X, **beside)
