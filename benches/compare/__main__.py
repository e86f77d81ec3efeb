"""The command line. A failed row sets the exit status; a missed target does not."""

import compare  # noqa: F401 (It must come before NumPy, also when this folder is run by its path.)

# isort: split
import argparse
import importlib
import pkgutil
import sys
import warnings
from fnmatch import fnmatchcase

from sklearn.exceptions import ConvergenceWarning

import gramian as gr
from compare import rows, table
from compare.row import Options, Outcome, Row, UnavailableError


def all_rows() -> list[Row]:
    modules = pkgutil.iter_modules(rows.__path__, prefix=f"{rows.__name__}.")
    return [row for module in modules for row in importlib.import_module(module.name).ROWS]


def matches(row: Row, pattern: str) -> bool:
    if row.opt_in and not pattern.startswith(row.name.partition("-")[0]):
        return False
    return fnmatchcase(row.name, f"*{pattern}*")


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("compare", description="Time gramian against its peers.")
    add = parser.add_argument
    add(
        "patterns",
        nargs="*",
        help="parts of row names, with * and ? as wildcards (default: all). The small-*, "
        "sweep-*, cliffs-* and clients-* rows run only for a pattern that starts with that word",
    )
    add("--list", action="store_true", help="name the rows and run nothing")
    add("--markdown", action="store_true", help="print a Markdown table")
    add("--ours-only", action="store_true", help="leave out the peers, and so the checks")
    add("--runs", type=int, default=5, help="timed runs to take the best of (default: 5)")
    add(
        "--peer-seconds",
        type=float,
        default=10,
        help="time for a peer's runs in one row, and a twentieth of it in small-* and sweep-*; "
        "it always gets one run (default: 10)",
    )
    return parser


def main() -> int:
    parser = command_line()
    arguments = parser.parse_args()
    known = all_rows()
    patterns = arguments.patterns or [""]
    for pattern in patterns:
        if not any(matches(row, pattern) for row in known):
            parser.error(f"no row matches {pattern!r}; --list names them")
    chosen = [row for row in known if any(matches(row, pattern) for pattern in patterns)]
    if arguments.list:
        print(*(row.name for row in chosen), sep="\n")
        return 0

    # The EM rows stop at max_iter on purpose.
    warnings.simplefilter("ignore", ConvergenceWarning)
    # The digits have blank pixels.
    warnings.filterwarnings("ignore", "X is constant")
    options = Options(arguments.runs, arguments.peer_seconds, arguments.ours_only)
    gr.show_config()
    print(f"\n{table.heading(arguments.markdown)}", flush=True)
    failed = False
    for row in chosen:
        try:
            outcome = row.measure(options)
        except UnavailableError as reason:
            outcome = Outcome("skipped", remarks=[str(reason)])
        except Exception as error:
            outcome = Outcome("FAILED", remarks=[repr(error)])
            failed = True
        print(table.line(row, outcome, arguments.markdown), flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
