"""The inverse Hessian of limited-memory BFGS."""

from collections import deque

import numpy as np

from gramian import _gramian
from gramian._base.types import Floats

_MEMORY = 12


class Secants:
    """The last few steps s, the changes y of the gradient over them, and their curvatures sᵀy."""

    def __init__(self) -> None:
        self._pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)

    def learn(self, move: Floats, change: Floats) -> None:
        if (curvature := dot(move, change)) > 0:
            self._pairs.append(
                (np.ascontiguousarray(move), np.ascontiguousarray(change), curvature)
            )

    def direction(self, gradient: Floats, diagonal: Floats | None = None) -> Floats:
        """Return the quasi-Newton step ``-H @ gradient``, by the two-loop recursion.

        ``H`` is built on a multiple of ``diagonal``, or of the identity.
        """
        return _gramian.secant_step(tuple(self._pairs), np.ascontiguousarray(gradient), diagonal)


def dot(first: Floats, second: Floats) -> float:
    return float(np.add.reduce(first * second, axis=None))
