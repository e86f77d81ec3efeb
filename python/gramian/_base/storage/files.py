"""Saving and loading whole models."""

from __future__ import annotations

from os import PathLike
from typing import Any

from gramian._base.aliases import VERSION_1_KINDS
from gramian._base.checks import check_integer
from gramian._base.storage.archive import (
    MOST_ARRAY_BYTES,
    UnreadableError,
    as_path,
    reading,
    write_archive,
)
from gramian._base.storage.records import RECORD, Plain, record_name
from gramian._base.storage.rules import MismatchError
from gramian._base.storage.state import (
    FORMAT_VERSION,
    Stored,
    default_parameters,
    find_class,
    public_name,
    split_attributes,
)
from gramian._base.storage.values import decode_fields, encode_fields
from gramian._base.types import Array

CHECKPOINT = "mixture_checkpoint"
# The record of a model that another holds in a public attribute.
_MODEL = "model"
_OUTPUTS = ("default", "pandas", "polars")


def save(model: Any, path: str | PathLike[str]) -> None:
    """Write a model to an ``.npz`` file, without pickle. A failure leaves the old file.

    Parameters
    ----------
    model : an estimator of gramian, fitted or not, or a Moments or MultivariateNormal
    path : str or Path
        Used as it is: no suffix is added.

    Examples
    --------
    >>> import gramian as gr
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     gr.save(gr.moments([[1.0], [3.0]]), f"{folder}/moments.npz")
    ...     gr.load(f"{folder}/moments.npz").mean
    array([2.])
    """
    cls, target = model.__class__, as_path(path)
    if _saved_class(kind := public_name(cls)) is None:
        raise TypeError(
            f"Cannot save a {cls.__module__}.{cls.__qualname__}. save(model, path) takes gramian's "
            "own estimators, Moments and MultivariateNormal. Use pickle for a subclass or a "
            "pipeline."
        )
    parameters = model.get_params(deep=False) if hasattr(model, "get_params") else {}
    arrays: dict[str, Array] = {}
    content: dict[str, Any] = {"kind": kind, "parameters": encode_fields(parameters, "", arrays)}
    content["output"] = _output_choice(model, _settings(model) if parameters else {})
    try:
        content["state"] = encode_fields(_plain_state(model), "", arrays)
        # What is checked is what load will see.
        _build(kind, {}, decode_fields(content["state"], dict(arrays)), FORMAT_VERSION)
    except MismatchError as error:
        raise ValueError(
            f"Cannot save this {type(model).__name__}: {error}. Undo what was set by hand, or "
            "use pickle."
        ) from None
    write_archive(target, content, arrays)


def load(path: str | PathLike[str], *, max_bytes: int = MOST_ARRAY_BYTES) -> Any:
    """Read a model that :func:`save` wrote. Nothing in the file is run.

    Parameters
    ----------
    path : str or Path
    max_bytes : int, default=2**32
        A file whose arrays take more than this, 4 GiB by default, is refused before any is read.

    Returns
    -------
    model : estimator, Moments or MultivariateNormal
        As it was saved, fitted or not.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, foreign, too large, or of a newer format.
    """
    with reading(as_path(path), check_integer("max_bytes", max_bytes, 0)) as (header, arrays):
        if (kind := header["kind"]) == CHECKPOINT:
            raise UnreadableError("is the checkpoint of a fit. Pass it to fit as checkpoint=.")
        name = VERSION_1_KINDS.get(kind, f"{kind} of version 1") if header["version"] == 1 else kind
        parameters = decode_fields(header["parameters"], arrays)
        model = _build(name, parameters, decode_fields(header["state"], arrays), header["version"])
        if arrays:
            raise ValueError(f"nothing refers to {min(arrays)}")
        if (output := header["output"]) is not None:
            if not (output in _OUTPUTS and hasattr(model, "set_output")):
                raise ValueError(f"a {name} cannot have the output {output!r}")
            model.set_output(transform=output)
        return model


def _plain_state(model: Any) -> Plain:
    """Return what a model stores beside its parameters, with any models in it as records."""
    options = (
        model.get_params(deep=False) | _settings(model) if hasattr(model, "get_params") else {}
    )
    private, rest = split_attributes(model.__class__, vars(model))
    public = {name: _flatten(value) for name, value in rest.items() if name not in options}
    if strays := [name for name in public if not name.endswith("_")]:
        raise MismatchError(f"{strays[0]} does not belong", 0)
    return public | private


def _flatten(value: Any) -> Any:
    if type(value) is list:
        return list(map(_flatten, value))
    if not (hasattr(value, "get_params") and _saved_class(kind := public_name(value.__class__))):
        return value
    parameters, state = value.get_params(deep=False), _plain_state(value)
    return {RECORD: _MODEL, "kind": kind, "parameters": parameters, "state": state}


def _build(name: Any, parameters: Plain, state: Plain, version: int) -> Any:
    """Check a model's plain state, and make the model."""

    def revive(value: Any) -> Any:
        if type(value) is list:
            return list(map(revive, value))
        if record_name(value) != _MODEL:
            return value
        return _build(value["kind"], value["parameters"], value["state"], version)

    if (cls := _saved_class(name)) is None:
        raise UnreadableError(f"holds an unknown kind of model, {name!r:.80}. Upgrade gramian.")
    defaults = default_parameters(cls)
    if unknown := parameters.keys() - defaults.keys():
        raise UnreadableError(f"has an unknown parameter, {min(unknown):.80}. Upgrade gramian.")
    state = cls._state.migrate({key: revive(value) for key, value in state.items()}, version)
    cls._state.check(state)
    model = object.__new__(cls)
    vars(model).update(defaults | parameters | cls._state.as_attributes(state))
    return model


def _settings(estimator: Any) -> dict[str, Any]:
    """Return what scikit-learn has noted on an estimator: all that a clone has but parameters."""
    from sklearn.base import clone

    parameters = estimator.get_params(deep=False)
    return {name: value for name, value in vars(clone(estimator)).items() if name not in parameters}


def _output_choice(model: Any, settings: dict[str, Any]) -> str | None:
    """Find the argument of ``set_output``, which has no getter, that leaves these settings."""
    for choice in _OUTPUTS if settings and hasattr(model, "set_output") else ():
        if _settings(type(model)().set_output(transform=choice)).items() <= settings.items():
            return choice
    return None


def _saved_class(name: Any) -> Any:
    """Return the class of models that gramian exports under a name, or None."""
    cls = find_class(name) if name in find_class("__all__") else None
    return cls if isinstance(cls, type) and issubclass(cls, Stored) else None
