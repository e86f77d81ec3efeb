"""What every estimator shares: remembered columns, and fits that happen wholly or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from gramian._base.checks import warn
from gramian._base.counterparts import copy_to_sklearn, counterpart_name
from gramian._base.storage.rules import COUNT, array, both, same, satisfies
from gramian._base.storage.state import Stored

_NAMES_SHOWN = 5
_ALL_TEXT = satisfies(lambda names: all(isinstance(name, str) for name in names), "text")
# What every fitted estimator stores.
COLUMNS = {
    "n_features_in_": same("d", COUNT),
    "feature_names_in_?": both(array("d", "OU"), _ALL_TEXT),
}


class HasColumns(Protocol):
    """A source, or what is remembered of one."""

    @property
    def n_columns(self) -> int: ...
    @property
    def column_names(self) -> tuple[str, ...] | None: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...


class Columns(NamedTuple):
    """What an estimator remembers of a source."""

    n_columns: int
    column_names: tuple[str, ...] | None
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, source: HasColumns) -> "Columns":
        if source.column_names == ():  # A blank source's one column is not the user's.
            return cls(0, None, source.dtype)
        return cls(source.n_columns, source.column_names, source.dtype)


class Estimator(Stored, BaseEstimator):
    """A scikit-learn estimator that remembers its columns, and whose state is stored."""

    def to_sklearn(self) -> Any:
        """Return a fitted scikit-learn estimator that predicts the same, for tools such as ONNX.

        Returns
        -------
        estimator : scikit-learn estimator
            Of the class of the same name, with copies of the fitted attributes. An option that it
            lacks is dropped, and a value, such as ``tol="auto"``, becomes its default.

        Raises
        ------
        TypeError
            If scikit-learn has no such class.
        ValueError
            If its class cannot hold this fit, as with absorbed groups.
        """
        counterpart_name(self)
        check_is_fitted(self)
        self._adapt_counterpart(counterpart := copy_to_sklearn(self))
        return counterpart

    def _adapt_counterpart(self, counterpart: Any) -> None:
        """Make scikit-learn's copy of the attributes predict as this model does, or refuse."""

    @contextmanager
    def _fitting(self, source: HasColumns) -> Iterator[None]:
        """Record the columns after a fit, or put every attribute back if it fails."""
        before = dict(vars(self))
        try:
            yield
            self.n_features_in_ = source.n_columns
            self.__dict__.pop("feature_names_in_", None)
            if source.column_names is not None:
                self.feature_names_in_ = np.array(source.column_names, dtype=object)
        except BaseException:
            self.__dict__ = before
            raise

    def _require_fitted(self, attribute: str) -> None:
        if not hasattr(self, attribute):
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _check_columns(self, source: HasColumns, n_columns: int) -> None:
        """Require the columns that the model was fitted to."""
        model, names = type(self).__name__, source.column_names
        fitted = getattr(self, "feature_names_in_", None)
        if fitted is None:
            if names is not None:
                warn(f"X has feature names, but {model} was fitted without feature names.")
        elif names is None:
            warn(f"X does not have valid feature names, but {model} was fitted with them.")
        elif names != tuple(fitted):
            raise ValueError(_describe_mismatch(tuple(fitted), names))
        if source.n_columns != n_columns:
            raise ValueError(
                f"X has {source.n_columns} features, but {model} is expecting {n_columns} "
                "features as input."
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def on_request(argument: str) -> dict[str, bool]:
    """Let metadata routing pass by an argument that scikit-learn's class lacks, unless asked."""
    return {argument: False}


def _describe_mismatch(fitted: tuple[str, ...], given: tuple[str, ...]) -> str:
    # scikit-learn's estimator checks prescribe these phrases.
    lines = []
    for heading, names in (
        ("unseen at fit time", set(given) - set(fitted)),
        ("seen at fit time, yet now missing", set(fitted) - set(given)),
    ):
        if names:
            lines.append(f"Feature names {heading}:")
            lines += [f"- {name}" for name in sorted(names)[:_NAMES_SHOWN]]
    return "\n".join(
        [
            "The feature names should match those that were passed during fit.",
            *(lines or ["Feature names must be in the same order as they were in fit."]),
            "Select the columns in feature_names_in_, in that order.",
        ]
    )
