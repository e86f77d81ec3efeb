"""The markers in the manual, which say what is published and where.

A block runs from ``<!-- figures KIND PATTERN... -->`` to ``<!-- /figures -->``. Its kind is a
function of ``blocks``, and its patterns match whole row names. A row is listed once, in the first
``table`` or ``losses`` that matches it, and only opt-in rows may go unlisted. A ``summary`` without
patterns sums up the next block.
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from compare.figures import blocks
from compare.figures.results import Results
from compare.row import Row

DOCS = Path(__file__).parents[3] / "docs"
MAIN_PAGE = DOCS / "performance.md"
MARKED = re.compile(r"(<!-- figures (\w+)([^>]*?) -->\n).*?(<!-- /figures -->)", re.DOTALL)
LISTING = ("table", "losses")


class Block(NamedTuple):
    page: Path
    kind: str
    rows: list[Row]


def find_blocks(rows: list[Row]) -> list[Block]:
    """Return the blocks of every page in order, the main page's first."""
    found, unlisted = [], {row.name: row for row in rows}
    for page in sorted(DOCS.glob("*.md"), key=lambda page: (page != MAIN_PAGE, page)):
        for marked in MARKED.finditer(page.read_text("utf-8")):
            kind, chosen = marked[2], []
            for pattern in marked[3].split():
                matching = [row for row in rows if fnmatchcase(row.name, pattern)]
                if not matching:
                    raise ValueError(f"{page.name}: no row matches {pattern!r}")
                if kind in LISTING:
                    matching = [unlisted.pop(row.name) for row in matching if row.name in unlisted]
                chosen += matching
            found.append(Block(page, kind, chosen))
    if forgotten := [row.name for row in unlisted.values() if not row.opt_in]:
        raise ValueError(f"no table of the manual lists {', '.join(forgotten)}")
    for block, following in pairwise(found):
        if block.kind == "summary":
            block.rows[:] = [
                row for row in block.rows or following.rows if row.name not in unlisted
            ]
    return found


def listings(found: list[Block]) -> list[Block]:
    return [block for block in found if block.kind in LISTING]


def rewritten(found: list[Block], results: Results) -> Iterator[tuple[Path, str]]:
    """Yield each page that is out of date, with the text that it should have."""
    remaining = iter(found)

    def fill(marked: re.Match) -> str:
        block = next(remaining)
        return f"{marked[1]}\n{getattr(blocks, block.kind)(block.rows, results)}\n\n{marked[4]}"

    for page in dict.fromkeys(block.page for block in found):
        old = page.read_text("utf-8")
        if (new := MARKED.sub(fill, old)) != old:
            yield page, new
