"""Finding the rows, and running one."""

import importlib
import pkgutil
import warnings
from fnmatch import fnmatchcase

from sklearn.exceptions import ConvergenceWarning

from compare import rows
from compare.row import Options, Outcome, Row, UnavailableError

FAILED, SKIPPED = "FAILED", "skipped"


def row_modules() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(rows.__path__, f"{rows.__name__}.")]


def all_rows() -> list[Row]:
    return [row for module in row_modules() for row in importlib.import_module(module).ROWS]


def matches(row: Row, pattern: str) -> bool:
    if row.opt_in and not pattern.startswith(row.name.partition("-")[0]):
        return False
    return fnmatchcase(row.name, f"*{pattern}*")


def attempt(row: Row, options: Options) -> Outcome:
    with warnings.catch_warnings():
        # The EM rows stop at max_iter on purpose, and the peers' defaults often do.
        warnings.simplefilter("ignore", ConvergenceWarning)
        # The digits have blank pixels.
        warnings.filterwarnings("ignore", "X is constant")
        try:
            return row.measure(options)
        except UnavailableError as reason:
            return Outcome(SKIPPED, remarks=[str(reason)])
        except Exception as error:
            return Outcome(FAILED, remarks=[repr(error)])
