"""Where rows come from. Estimators see only a :class:`Source`."""

from typing import Any

from gramian._sources.array import ArraySource
from gramian._sources.base import Chunk, Source

__all__ = ["Chunk", "Source", "as_source"]


def as_source(X: Any, y: Any = None, sample_weight: Any = None, trials: Any = None) -> Source:
    """Wrap the arguments of a fit or a prediction in the source that suits them."""
    return ArraySource(X, y, sample_weight, trials)
