"""Pictures of fitted models. Each function takes ``ax=`` and returns the matplotlib axes."""

from gramian.plot._curves import convergence, selection, spectrum
from gramian.plot._mixture import mixture
from gramian.plot._pairs import pairs
from gramian.plot._penalties import coefficient_path, validation_curve
from gramian.plot._profiles import profiles
from gramian.plot._regions import decision_regions
from gramian.plot._uncertainty import uncertainty

__all__ = [
    "coefficient_path",
    "convergence",
    "decision_regions",
    "mixture",
    "pairs",
    "profiles",
    "selection",
    "spectrum",
    "uncertainty",
    "validation_curve",
]
