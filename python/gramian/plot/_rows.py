"""The rows and columns that a picture shows."""

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gramian._base.checks import warn
from gramian._base.types import Array, Floats
from gramian._gaussian.conditioning import column_indices
from gramian._sources import NO_TARGET, as_source
from gramian._sources.labels import class_codes, with_labels
from gramian._sources.sampling import Stratum, as_sample, draw
from gramian._stats.survey import Survey

_MOST_POINTS = 5000


class PlotSample(NamedTuple):
    """A weighted sample of the rows, their places among the classes, and the columns' means."""

    rows: Floats
    weight: Any
    codes: Array | None
    mean: Floats
    names: Any


def sample_rows(model: Any, n_columns: int, X: Any, y: Any = NO_TARGET) -> PlotSample:
    source = as_source(X, y)
    source.require_repeatable("A plot")
    names: Any = getattr(model, "feature_names_in_", source.column_names)
    if source.n_columns != n_columns:
        raise ValueError(f"X has {source.n_columns} features, but the model takes {n_columns}.")
    if source.column_names is None and names is not None:
        warn("X does not have valid feature names, but the model was fitted with them.")
    elif source.column_names and source.column_names != tuple(names):
        raise ValueError(f"X must have the model's columns, in their order: {list(names)}.")
    if source.has_target:
        source = with_labels(
            source, partial(class_codes, classes=np.asarray(model.classes_), is_new_data=True)
        )
    mean, sample = Survey(source, 1).mean, as_sample([draw(source, Stratum(0), _MOST_POINTS)])
    return PlotSample(sample.rows, sample.weight, sample.extras.get("labels"), mean, names)


def pick_columns(columns: Any, n_columns: int, names: Any) -> Array:
    """Return the positions of the chosen columns: by default, the first two."""
    chosen = list(range(min(n_columns, 2))) if columns is None else columns
    positions = column_indices(chosen, n_columns, names)
    if not 1 <= len(positions) <= 2:
        raise ValueError(f"columns must name one or two columns, not {len(positions)}.")
    return positions


def column_titles(positions: Any, names: Any) -> list[str]:
    return [f"column {j}" if names is None else str(names[j]) for j in positions]


def predict_unnamed(model: Any, rows: Array) -> Array:
    """Predict rows that are in the model's own order of columns."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        return np.asarray(model.predict(rows))
