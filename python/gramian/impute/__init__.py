"""Transformers that fill in missing cells."""

from gramian.impute._mixture import MixtureImputer

__all__ = ["MixtureImputer"]
