"""The command line. A failed row sets the exit status; a missed target does not."""

import compare  # noqa: F401 (It must come before NumPy, also when this folder is run by its path.)

# isort: split
import argparse
import sys

import gramian as gr
from compare import table
from compare.catalogue import FAILED, all_rows, attempt, matches
from compare.row import Options


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("compare", description="Time gramian against its peers.")
    add = parser.add_argument
    add(
        "patterns",
        nargs="*",
        help="parts of row names, with * and ? as wildcards (default: all). The small-*, "
        "shapes-*, sweep-*, cliffs-*, quality-* and clients-* rows run only for a pattern that "
        "starts with that word",
    )
    add("--list", action="store_true", help="name the rows and run nothing")
    add("--markdown", action="store_true", help="print a Markdown table")
    add("--ours-only", action="store_true", help="leave out the peers, and so the checks")
    add("--runs", type=int, default=5, help="timed runs to take the best of (default: 5)")
    add(
        "--peer-seconds",
        type=float,
        default=10,
        help="time for a peer's runs in one row, and a fifth of it in the large groups; "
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

    options = Options(arguments.runs, arguments.peer_seconds, arguments.ours_only)
    gr.show_config()
    print(f"\n{table.heading(arguments.markdown)}", flush=True)
    failed = False
    for row in chosen:
        outcome = attempt(row, options)
        failed |= outcome.ours == FAILED
        print(table.line(row, outcome, arguments.markdown), flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
