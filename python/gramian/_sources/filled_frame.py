"""The pandas frame that ``impute`` returns. Import it only once pandas is in use."""

from typing import Any

import numpy as np
import pandas as pd


class FilledFrame(pd.DataFrame):
    """A frame that also takes the indices and attributes of the array that version 0.1 returned.

    Whatever is made from it is a plain frame.
    """

    def __getitem__(self, key: Any) -> Any:
        return self.to_numpy()[key] if self._is_for_array(key) else super().__getitem__(key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._is_for_array(key) and not isinstance(key, int):  # Which may name a new column.
            cells = self.to_numpy(copy=True)
            cells[key] = value
            self.iloc[:, :] = cells
        else:
            super().__setitem__(key, value)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and hasattr(np.ndarray, name) and name not in self.columns:
            return getattr(self.to_numpy(), name)
        return super().__getattr__(name)

    def __reduce__(self) -> Any:
        return pd.DataFrame, (pd.DataFrame(self),)

    def _is_for_array(self, key: Any) -> bool:
        if isinstance(key, tuple):
            return not isinstance(self.columns, pd.MultiIndex) and not self._is_label(key)
        if isinstance(key, np.ndarray) and key.ndim == 2:
            return True
        is_positions = isinstance(key, int | np.integer | list | np.ndarray) and np.size(key) > 0
        if is_positions and np.asarray(key).dtype.kind in "iu":
            return not any(map(self._is_label, np.ravel(key)))
        return key is Ellipsis

    def _is_label(self, key: Any) -> bool:
        return pd.api.types.is_hashable(key) and key in self.columns
