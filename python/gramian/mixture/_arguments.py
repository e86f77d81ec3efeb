"""Checks of what the mixtures take: weights, tables of parameters, trials and exposures."""

import inspect
import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from gramian._base.checks import check_floats, check_order, check_shares
from gramian._base.types import Array, Floats
from gramian._sources import Extent, Extra
from gramian._sources.columns import as_array
from gramian._sources.libraries import is_frame
from gramian._sources.matrices import REAL_KINDS, as_matrix

Class = TypeVar("Class", bound=type)
_WEIGHT_SUM_SLACK = 1e-6


def check_weights(name: str, value: Any, count: int) -> Floats:
    weights = check_shares(name, value, count)
    if abs(weights.sum() - 1) > _WEIGHT_SUM_SLACK:
        raise ValueError(f"{name} must sum to 1, not {weights.sum():.8g}.")
    return weights


def check_table(name: str, value: Any) -> Floats:
    """Return a finite float64 copy of a parameter that has a row for each component."""
    shape = np.shape(np.asarray(value, dtype=object) if isinstance(value, list) else value)
    if len(shape) != 2 or 0 in shape:
        raise ValueError(f"{name} must have shape (n_components, n_features), not {shape}.")
    return check_floats(name, value, shape)


def check_bounded(name: str, value: Any, most: float = math.inf) -> Floats:
    """Return such a table of numbers from 0 to ``most``. A vector is its one column."""
    table = np.asarray(value, dtype=object) if isinstance(value, list) else np.asarray(value)
    table = check_table(name, table[:, None] if table.ndim == 1 else table)
    if (outside := (table < 0) | (table > most)).any():
        place = np.argwhere(outside)[0].tolist()
        span = "at least 0" if most == math.inf else f"from 0 to {most:g}"
        raise ValueError(f"{name}{place} is {table[outside][0]}, but must be {span}.")
    return table


def _as_amounts(wanted: str, name: str, amounts: Any, extent: Extent) -> Array:
    """Return the trials or exposures behind the counts, as (n, 1) or (n, d) real numbers."""
    if is_frame(amounts):
        check_order(name, amounts, extent.column_names)
    array, shape = as_array(amounts), extent[:2]
    if array.shape not in ((), shape[:1], (shape[0], 1), shape):
        raise ValueError(
            f"{name} has shape {array.shape}, but X has shape {shape}. "
            "Give one number for each row, or for each cell."
        )
    if array.dtype.kind == "O" and not any(isinstance(cell, str) for cell in array.flat):
        array = as_matrix(array.reshape(shape[0], -1), name).read(slice(0, shape[0]))
    if array.dtype.kind not in REAL_KINDS:
        raise ValueError(f"{name} has dtype {array.dtype}, but must hold {wanted}.")
    return array if array.ndim == 2 else np.broadcast_to(array, shape[0])[:, None]


TRIALS = Extra("trials", partial(_as_amounts, "whole numbers"), np.float64)
EXPOSURE = Extra("exposure", partial(_as_amounts, "real numbers"), np.float64)


def takes_extra(heading: str, description: str) -> Callable[[Class], Class]:
    """Document an argument that a class adds to its methods, in their own or inherited text."""
    name, entry = heading.partition(" ")[0], f"\n{heading}\n    {description}\n\nReturns\n"

    def document(cls: Class) -> Class:
        for title, method in vars(cls).items():
            if inspect.isfunction(method) and name in inspect.signature(method).parameters:
                inherited = getattr(getattr(cls.__mro__[1], title, None), "__doc__", None)
                text = inspect.cleandoc(method.__doc__ or inherited or "")
                method.__doc__ = text.replace("\n\nReturns\n", entry, 1)
        return cls

    return document
