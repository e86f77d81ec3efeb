"""Lines of the printed table, as aligned text or as Markdown."""

from collections.abc import Sequence

from compare.row import Outcome, Row

WIDTHS = {"Row": 28, "gramian": 10, "Peer": 32, "Ratio": 7, "Target": 15}


def heading(markdown: bool) -> str:
    if markdown:
        return (
            markdown_line([*WIDTHS, "Remarks"]) + "\n" + markdown_line(["---"] * (len(WIDTHS) + 1))
        )
    return _aligned(list(WIDTHS))


def line(row: Row, outcome: Outcome, markdown: bool) -> str:
    figure = outcome.figure
    ratio = f"{figure:.2f}×" if figure is not None and outcome.peer else ""
    cells = [row.name, outcome.ours, outcome.peer, ratio, _target(row, figure)]
    remarks = [f"{s.measure} {s.ours}, against {s.theirs}" for s in outcome.scores]
    remarks += outcome.remarks
    if markdown:
        return markdown_line([*cells, "; ".join(remarks)])
    return "\n    ".join([_aligned(cells), *remarks])


def _target(row: Row, figure: float | None) -> str:
    text = f"{'≤' if row.at_most else '≥'} {row.target:g}{row.unit}"
    if figure is None:
        return text
    return f"{text} {'missed' if row.misses(figure) else 'met'}"


def _aligned(cells: Sequence[str]) -> str:
    return " ".join(map(str.ljust, cells, WIDTHS.values())).rstrip()


def markdown_line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
