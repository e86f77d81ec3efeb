"""The command line of `make figures`. A failed row, or a stale page, sets the exit status."""

import argparse
import math
import sys
import time

from compare import table
from compare.catalogue import FAILED, all_rows, matches
from compare.figures import chart, pages
from compare.figures.results import Results
from compare.row import Options, Row


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "compare.figures", description="Measure the published rows, and write the manual's figures."
    )
    add = parser.add_argument
    add("patterns", nargs="*", help="measure only these rows again, named as for make bench")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--resume", action="store_true", help="measure what the last run left out or failed")
    mode("--stored", action="store_true", help="write from the stored results; measure nothing")
    mode("--check", action="store_true", help="name the files that --stored would change")
    add("--runs", type=int, default=3, help="timed runs to take the best of (default: 3)")
    add("--peer-seconds", type=float, default=3, help="as for make bench (default: 3)")
    add("--row-seconds", type=float, default=150, help="when a row is given up (default: 150)")
    add("--minutes", type=float, default=math.inf, help="start no row after so long")
    return parser


def measure(rows: list[Row], results: Results, arguments: argparse.Namespace) -> bool:
    """Measure and store each row, and say whether any failed."""
    # Only measuring needs POSIX.
    from compare.figures import isolation, machine

    if not (results.run and (arguments.patterns or arguments.resume)):
        results.begin(machine.describe())
    if arguments.resume:
        rows = [row for row in rows if not results.is_done(row)]
    options = Options(arguments.runs, arguments.peer_seconds, ours_only=False)
    start, failed = time.monotonic(), []
    for number, row in enumerate(rows, 1):
        if time.monotonic() - start > 60 * arguments.minutes:
            print("Out of time: --resume measures the rest")
            break
        outcome = isolation.measure(row, options, arguments.row_seconds)
        results.record(row, outcome)
        progress = f"{number}/{len(rows)} {time.monotonic() - start:4.0f} s"
        print(progress, table.line(row, outcome, markdown=False), flush=True)
        if outcome.ours == FAILED:
            failed.append(row.name)
    if failed:
        print("Failed:", *failed)
    return bool(failed)


def main() -> int:
    parser = command_line()
    arguments = parser.parse_args()
    known = all_rows()
    # The large groups come last, so that a run cut short has the headlines.
    listings = sorted(pages.listings(pages.find_blocks(known)), key=lambda b: b.kind == "losses")
    rows = [row for block in listings for row in block.rows]
    results, failed = Results(rows), False
    for pattern in arguments.patterns:
        if not any(matches(row, pattern) for row in rows):
            parser.error(f"no row matches {pattern!r}; make bench OPTIONS=--list names them")
    if arguments.patterns:
        rows = [row for row in rows if any(matches(row, each) for each in arguments.patterns)]
    if not (arguments.stored or arguments.check):
        failed = measure(rows, results, arguments)

    # The pages are read again, since they may have been edited during the run.
    stale = dict(pages.rewritten(pages.find_blocks(known), results))
    picture = chart.plan(listings[0].rows, results)
    if arguments.check:
        names = [page.name for page in stale] + [chart.FILE.name] * (not picture.is_drawn())
        if names:
            print("Out of date:", *names, "\nRun make figures OPTIONS=--stored")
        return int(bool(names))
    for page, text in stale.items():
        page.write_text(text, "utf-8")
    if not picture.is_drawn():
        picture.draw()
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
