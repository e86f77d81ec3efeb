"""The table of coefficients that ``summary`` returns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

from gramian._base.optional import import_optional
from gramian._base.types import Floats

_FORMATS = {"t": ".4g", "z": ".4g", "p": ".3g"}
_UNDETERMINED = "A row of nan marks a coefficient that the data do not determine."


class Text(str):
    """A summary as plain text, which a prompt or a notebook shows as it is, and its numbers."""

    # The coefficients' names; what a score is called and their labels; and each column (k, names).
    names: list[str]
    scores: tuple[str, list[Any]]
    columns: dict[str, Floats]

    def __repr__(self) -> str:
        return str(self)

    def to_frame(self) -> Any:
        """Return the table's numbers, unrounded.

        Returns
        -------
        table : pandas.DataFrame
            With a row for each coefficient, under each target or class if there are several.
        """
        if not vars(self):
            raise ValueError("An earlier release pickled only this text. Call summary() again.")
        pandas = import_optional("pandas", "pandas", "to_frame")
        noun, labels = self.scores
        index = pandas.Index(self.names, name="term")
        if len(labels) > 1:
            index = pandas.MultiIndex.from_product([labels, index], names=[noun, "term"])
        return pandas.DataFrame(
            {key: values.ravel() for key, values in self.columns.items()}, index
        )


def coefficient_table(
    model: Any, noun: str, titles: Mapping[Any, str], freedom: float | None, notes: Sequence[str]
) -> Text:
    """Lay out each score under its label's title, with t tests, or z tests if no ``freedom``."""
    d = model.n_features_in_
    names = list(getattr(model, "feature_names_in_", [f"x{column}" for column in range(d)]))
    estimates, errors = np.atleast_2d(model.coef_), np.atleast_2d(model.coef_stderr_)
    if model.fit_intercept:
        names = ["(intercept)", *names]
        estimates = np.column_stack([np.atleast_1d(model.intercept_), estimates])
        errors = np.column_stack([np.atleast_1d(model.intercept_stderr_), errors])
    undetermined = np.isinf(errors)
    known = (np.where(undetermined, np.nan, a).astype(np.float64) for a in (estimates, errors))
    columns = _tests(*known, freedom=freedom)
    shown = [name if name.isprintable() else repr(name) for name in names]
    tables = "\n\n".join(
        f"{title}\n{_lay_out(shown, columns, score)}" for score, title in enumerate(titles.values())
    )
    lines = [tables, *notes, *([_UNDETERMINED] if undetermined.any() else [])]
    table = Text("\n".join(lines))
    table.names, table.scores, table.columns = names, (noun, list(titles)), columns
    return table


def _tests(estimates: Floats, errors: Floats, *, freedom: float | None) -> dict[str, Floats]:
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = estimates / errors
        if freedom is None:
            tails, reach = special.ndtr(-np.abs(ratios)), special.ndtri(0.975) * errors
        else:
            tails = special.stdtr(freedom, -np.abs(ratios))
            reach = special.stdtrit(freedom, 0.975) * errors
    return {
        "estimate": estimates,
        "std. error": errors,
        "z" if freedom is None else "t": ratios,
        "p": 2 * tails,
        "2.5%": estimates - reach,
        "97.5%": estimates + reach,
    }


def _lay_out(names: Sequence[str], columns: Mapping[str, Floats], score: int) -> str:
    width = max(map(len, names), default=0)
    lines = [name.ljust(width) for name in ["", *names]]
    for heading, values in columns.items():
        cells = [heading, *(format(v, _FORMATS.get(heading, ".6g")) for v in values[score])]
        width = max(map(len, cells)) + 2
        lines = [line + cell.rjust(width) for line, cell in zip(lines, cells, strict=True)]
    return "\n".join(lines)
