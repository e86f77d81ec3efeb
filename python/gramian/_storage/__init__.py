"""Models as plain arrays in a versioned file."""

from gramian._storage._models import load, save

__all__ = ["load", "save"]
