"""Between plain data and the header's JSON, with arrays set aside."""

import datetime as dt
import math
import sys
from collections.abc import Callable
from decimal import Decimal
from importlib import import_module
from numbers import Real
from typing import Any

import numpy as np

from gramian._base.storage.archive import DTYPES
from gramian._base.storage.records import RECORD, record_name
from gramian._base.types import Array

_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_BIT_GENERATORS = {
    name: getattr(np.random, name) for name in ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
}
# Values that are stored as one string: the class, the way there, and the way back.
_TEXTS: dict[str, tuple[type, Callable[[Any], str], Callable[[str], Any]]] = {
    "float": (float, repr, float),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "decimal": (Decimal, str, Decimal),
    "datetime": (dt.datetime, dt.datetime.isoformat, dt.datetime.fromisoformat),
    "date": (dt.date, dt.date.isoformat, dt.date.fromisoformat),
    "time": (dt.time, dt.time.isoformat, dt.time.fromisoformat),
}
_MICROSECOND = dt.timedelta(microseconds=1)


def encode(value: Any, place: str, arrays: dict[str, Array]) -> Any:
    """Return JSON for ``value``, and add its arrays to ``arrays``. An object's one key is a tag."""

    def each(items: Any) -> list[Any]:
        return [encode(item, f"{place}[{index}]", arrays) for index, item in enumerate(items)]

    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return each(value)
    if kind in _COLLECTIONS.values():
        return {kind.__name__: each(value)}
    if name := record_name(value):
        fields = {field: item for field, item in value.items() if field != RECORD}
        return {name: encode_fields(fields, f"{place}.", arrays)}
    if isinstance(value, dict):
        return {"dict": [each(pair) for pair in value.items()]}
    if isinstance(value, np.str_ | np.bytes_):
        return encode(value.item(), place, arrays)
    if isinstance(value, np.generic) and DTYPES.fullmatch(value.dtype.str):
        number = value.astype(np.int64) if value.dtype.kind in "Mm" else value
        return {"scalar": [value.dtype.str, encode(number.item(), place, arrays)]}
    if isinstance(value, np.dtype) and value.kind == "f":
        return {"dtype": value.name}
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return _encode_random(value, place, arrays)
    if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
        raise _refusal(value, place)  # Python's own times stop at microseconds.
    if isinstance(value, dt.timedelta):
        return {"timedelta": value // _MICROSECOND}
    for tag, (cls, write, _) in _TEXTS.items():
        if isinstance(value, cls) and not isinstance(value, np.generic):
            return {tag: write(value)}
    if _is_numeric_interval(value):
        return {"interval": each((value.left, value.right, value.closed))}
    if hasattr(kind, "__array__") and not np.ma.is_masked(value):
        array = np.asarray(value)
        if array.dtype.kind in "OT":
            return {"objects": [list(array.shape), each(array.flat)]}
        if DTYPES.fullmatch(array.dtype.str):
            arrays[name := f"array{len(arrays)}"] = array
            return {"array": name}
    raise _refusal(value, place)


def encode_fields(fields: dict[str, Any], prefix: str, arrays: dict[str, Array]) -> dict[str, Any]:
    return {name: encode(value, prefix + name, arrays) for name, value in sorted(fields.items())}


def decode(node: Any, arrays: dict[str, Array]) -> Any:
    """Undo ``encode``, taking each array out of ``arrays`` so that none serves twice."""
    if isinstance(node, list):
        return [decode(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    if len(node) != 1:
        raise ValueError(f"a value has the tags {list(node)}, and not one")
    ((tag, body),) = node.items()
    if tag in _TEXTS:
        return _TEXTS[tag][2](body)
    if isinstance(body, dict) and tag not in ("generator", "random_state"):
        return decode_fields(body, arrays) | {RECORD: tag}
    match tag, decode(body, arrays):
        case "array", str(name):
            return arrays.pop(name)
        case "objects", [list(shape), list(items)]:
            return np.fromiter(items, object, len(items)).reshape(shape)
        case "scalar", [str(dtype), int() | float() as number] if _is_numeric(dtype):
            with np.errstate(all="raise"):
                return np.array(number, dtype)[()]
        case "dtype", "float32" | "float64":
            return np.dtype(body)
        case "dict", list(pairs):
            return dict(pairs)
        case "timedelta", int(microseconds):
            return microseconds * _MICROSECOND
        case "interval", [left, right, str(closed)]:
            return import_module("pandas").Interval(left, right, closed)
        case "generator" | "random_state", dict(state):
            return _decode_random(tag, state)
        case _, list(items) if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](items)
    raise ValueError(f"a value tagged {tag!r} cannot be read")


def decode_fields(node: Any, arrays: dict[str, Array]) -> dict[str, Any]:
    if not isinstance(node, dict):
        raise ValueError(f"a {type(node).__name__} stands in place of named values")
    return {name: decode(value, arrays) for name, value in node.items()}


def _is_numeric_interval(value: Any) -> bool:
    """Say whether this is a bin such as ``pandas.cut`` makes of numbers."""
    pandas = sys.modules.get("pandas")
    return bool(pandas and isinstance(value, pandas.Interval) and isinstance(value.left, Real))


def _is_numeric(dtype: str) -> bool:
    return bool(DTYPES.fullmatch(dtype)) and dtype[1] not in "US"


def _encode_random(value: Any, place: str, arrays: dict[str, Array]) -> Any:
    is_legacy = isinstance(value, np.random.RandomState)
    state = value.get_state(legacy=False) if is_legacy else value.bit_generator.state
    if state["bit_generator"] not in _BIT_GENERATORS:
        raise _refusal(value, place)
    return {"random_state" if is_legacy else "generator": encode(state, place, arrays)}


def _decode_random(tag: str, state: dict[str, Any]) -> Any:
    bits = _BIT_GENERATORS[state["bit_generator"]]()
    bits.state = state
    # NumPy reads its buffers at these positions unchecked, and may spin on a stream of zeros.
    taken = bits.state
    is_inside = 0 <= taken["state"].get("pos", 0) <= 624 and 0 <= taken.get("buffer_pos", 0) <= 4
    if not (is_inside and bits.random_raw(1000)[-100:].any()):
        raise ValueError("the state of its random generator is not valid")
    if tag == "generator":
        bits.state = state
        return np.random.Generator(bits)
    legacy = np.random.RandomState(bits)
    legacy.set_state(state)
    return legacy


def _refusal(value: Any, place: str) -> TypeError:
    return TypeError(
        f"Cannot save {place}, which is a {type(value).__name__}: a file holds only numbers, text, "
        "times, arrays and NumPy's random generators. Replace it first, with set_params if it is "
        "a parameter, or use pickle."
    )
