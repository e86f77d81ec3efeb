"""Checks of arguments, and the wording that errors and warnings share."""

import inspect
import math
import warnings
from collections.abc import Callable, Collection, Iterable
from contextvars import ContextVar
from numbers import Integral, Real
from typing import Any

import numpy as np

from gramian._base.types import Floats

# Weights that were meant to sum to 1 may round to a little more.
LEAST_WEIGHT = 1 + 1e-6
_LONGEST_LIST = 8
# Takes the arguments of `warn` in its place. `warnings.catch_warnings` is not safe with threads.
WARNING_LISTENER: ContextVar[Callable[[str, type[Warning], bool], None] | None] = ContextVar(
    "warning_listener", default=None
)


class NoWeightError(ValueError):
    """Every row has weight zero, which ends a ``fit`` but leaves ``partial_fit`` nothing to do."""

    def __init__(self, *_: Any) -> None:
        super().__init__("sample_weight is zero for every row. Give some row a positive weight.")


def check_integer(name: str, value: Any, least: int) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}.")
    return int(value)


def check_number(name: str, value: Any, most: float = math.inf, also: Collection[Any] = ()) -> None:
    """Require a finite number from 0 to ``most``, or one of ``also``."""
    if isinstance(value, Real) and 0 <= float(value) <= most and math.isfinite(value):
        return
    if isinstance(value, str | None) and value in also:
        return
    span = "of at least 0" if most == math.inf else f"from 0 to {most:g}"
    others = "".join(f" or {other!r}" for other in also)
    raise ValueError(f"{name} must be a finite number {span}{others}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[str | bool]) -> None:
    if not isinstance(value, str | bool | np.bool_) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def check_floats(name: str, value: Any, shape: tuple[int, ...]) -> Floats:
    """Return a finite float64 copy of a parameter that must have this shape."""
    try:
        if np.iscomplexobj(value):
            raise TypeError("it is complex")
        array = np.array(value, dtype=np.float64, order="C")
        if isinstance(value, np.ndarray) and hasattr(value, "mask"):
            array[value.mask] = np.nan
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}.") from None
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {array.shape}.")
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name}{place} is {array[tuple(place)]}, but must be finite.")
    return array


def labels_of(value: Any) -> list[Any]:
    """Return the index of a pandas Series or the columns of a frame, or else an empty list."""
    # Asked of the type, because pandas also offers a column as an attribute.
    for attribute in ("column_names", "columns", "index"):
        if hasattr(type(value), attribute) and np.iterable(labels := getattr(value, attribute)):
            return list(labels)
    return []


def check_order(name: str, value: Any, wanted: Iterable[Any] | None) -> None:
    """Refuse a value that is read by position but has the ``wanted`` labels in another order."""
    if wanted is None or not (labels := labels_of(value)):
        return
    wanted = list(wanted)
    if labels != wanted and len(labels) == len(wanted) and set(labels) == set(wanted):
        j = next(j for j, label in enumerate(labels) if label != wanted[j])
        raise ValueError(
            f"{name} has {labels[j]!r} at position {j}, where {wanted[j]!r} belongs. Reorder it."
        )


def check_shares(name: str, value: Any, count: int) -> Floats:
    """Return ``count`` non-negative numbers, not all zero."""
    shares = check_floats(name, value, (count,))
    if shares.min() < 0:
        raise ValueError(f"{name}[{shares.argmin()}] is {shares.min()}, but must be non-negative.")
    if not shares.any():
        raise ValueError(f"{name} is all zero, but must sum to 1.")
    return shares


def as_generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.Generator):
        return random_state
    if random_state is None:
        random_state = np.random  # So that np.random.seed applies, as in scikit-learn.
    if random_state is np.random or isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31 - 1, size=4))
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return np.random.default_rng(int(random_state))
    raise ValueError(
        "random_state must be None, a non-negative integer, a RandomState or a Generator, "
        f"not {random_state!r}."
    )


def listing(noun: str, items: Iterable[Any]) -> str:
    """Word a list, such as "columns 1, 4", cutting a long one short."""
    words = [str(item) for item in items]
    plural = "" if len(words) == 1 else "es" if noun.endswith("s") else "s"
    more = f" and {len(words) - _LONGEST_LIST} more" if len(words) > _LONGEST_LIST else ""
    return f"{noun}{plural} {', '.join(words[:_LONGEST_LIST])}{more}"


def name_columns(columns: Iterable[Any], names: tuple[str, ...] | None) -> str:
    return listing("column", (f"{j} ({names[j]!r})" if names else j for j in columns))


def warn(message: str, category: type[Warning] = UserWarning, *, benign: bool = False) -> None:
    """Warn at the first caller outside this package.

    A ``benign`` warning is about a fit that is still the one that scikit-learn defines.
    """
    if (listener := WARNING_LISTENER.get()) is not None:
        listener(message, category, benign)
        return
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("gramian."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
