"""Where rows come from. Estimators see only a :class:`Source`."""

from collections.abc import Mapping
from typing import Any

from gramian._sources.array import ArraySource, ChunkSource
from gramian._sources.base import Chunk, Source
from gramian._sources.columns import CLASS_TARGET, REAL_TARGET, Extent, Extra
from gramian._sources.large import is_large, large_source
from gramian._sources.libraries import is_sparse
from gramian._sources.stored import decoded

__all__ = ["NO_TARGET", "Chunk", "ChunkSource", "Extent", "Extra", "Source", "as_source"]

# For y, where None would mean the target that a scan or a chunk brings with it.
NO_TARGET: Any = object()


def as_source(
    X: Any,
    y: Any = NO_TARGET,
    sample_weight: Any = None,
    *,
    extras: Mapping[Extra, Any] | None = None,
    real_target: bool = False,
) -> Source:
    """Wrap the arguments of a fit or a prediction in the source that suits them.

    ``y`` holds labels, or with ``real_target`` one or several columns of numbers. ``extras`` gives
    the user's value for each further argument that has an entry a row; None is left out.
    """
    given = {REAL_TARGET if real_target else CLASS_TARGET: None if y is NO_TARGET else y}
    given.update(extras or {})
    beside = {extra.name: values for extra, values in given.items() if values is not None}
    if sample_weight is not None:
        beside["sample_weight"] = sample_weight
    for name in (name for name, values in beside.items() if is_sparse(values)):
        raise TypeError(f"{name} is a sparse matrix, which only X may be. Pass {name}.toarray().")
    beside = {name: decoded(values) for name, values in beside.items()}
    if is_large(X, beside):
        return large_source(X, beside, tuple(given), with_target=y is None)
    return ArraySource(X, beside, tuple(given))
