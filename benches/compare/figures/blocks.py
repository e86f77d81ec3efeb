"""The Markdown that stands between a page's markers. Every loss and missed target is in bold."""

from statistics import median

from compare.catalogue import FAILED
from compare.figures.results import Results
from compare.row import Outcome, Row
from compare.scores import Score
from compare.table import markdown_line


def times(ratio: float) -> str:
    """Write a ratio, never rounding a loss up to 1."""
    if ratio < 1:
        return f"{min(ratio, 0.99):.2g}×"
    return f"{ratio:.1f}×" if ratio < 9.95 else f"{ratio:,.0f}×"


def speed_ups(rows: list[Row], results: Results) -> list[tuple[float, Row]]:
    """Return the ratios to other libraries, from the best to the worst."""
    found = [
        (outcome.figure, row)
        for row in rows
        if (outcome := results.outcome(row)).peer
        and not (row.at_most or outcome.peer.startswith("gramian"))
    ]
    return sorted(found, key=lambda pair: -pair[0])


def machine(_rows: list[Row], results: Results) -> str:
    run = results.run
    peers = ", ".join(f"{name} {version}" for name, version in run["versions"].items())
    return (
        f"- Measured on {run['started'][:10]}, on {run['cores']} cores: {run['processor']}.\n"
        f"- {'; '.join(run['gramian'])}.\n"
        f"- {peers}.\n"
        f"- The peers' BLAS chose its {' and '.join(run['blas_kernels'])} kernels, and `dgemm` "
        f"ran at {run['dgemm_gflops']} GFLOP/s."
    )


def summary(rows: list[Row], results: Results) -> str:
    outcomes = [results.outcome(row) for row in rows]
    lines = []
    if ranked := speed_ups(rows, results):
        ratios = [ratio for ratio, _ in ranked]
        lines = [
            (
                f"Of {len(ratios)} timed against another library, gramian is slower in "
                f"**{sum(ratio < 1 for ratio in ratios)}**. "
                f"The median speed-up is **{times(median(ratios))}**."
            ),
            f"Best: **{times(ratios[0])}**, {ranked[0][1].title}.",
            f"Worst: **{times(ratios[-1])}**, {ranked[-1][1].title}.",
        ]
    if scored := [outcome for outcome in outcomes if outcome.scores]:
        worse = sum(map(_scores_worse, scored))
        lines.append(f"Of {len(scored)} scored answers, **{worse}** are worse in some score.")
    if lacking := sum(outcome.figure is None for outcome in outcomes):
        lines.append(f"Failed or not measured: {lacking}.")
    return "\n".join(f"- {line}" for line in lines)


def table(rows: list[Row], results: Results) -> str:
    outcomes = [results.outcome(row) for row in rows]
    # Rows that share their measures get a column for each.
    kinds = {tuple(score.measure for score in each.scores) for each in outcomes if each.scores}
    lines = [_cells(row, results, len(kinds) == 1) for row in rows]
    fullest_first = sorted(lines, key=len, reverse=True)
    columns = dict.fromkeys(column for line in fullest_first for column in line)
    heading = [column for column in columns if any(line.get(column) for line in lines)]
    body = [[line.get(column, "") for column in heading] for line in lines]
    return "\n".join(map(markdown_line, [heading, ["---"] * len(heading), *body]))


def losses(rows: list[Row], results: Results) -> str:
    """Sum up a large group, and list only the rows that lose, the slowest first."""
    lost = [row for row in rows if _is_loss(results.outcome(row))]
    lost.sort(key=lambda row: results.outcome(row).figure or 0)
    return summary(rows, results) + (f"\n\n{table(lost, results)}" if lost else "")


def _scores_worse(outcome: Outcome) -> bool:
    return any(score.worse for score in outcome.scores)


def _is_loss(outcome: Outcome) -> bool:
    slower = outcome.figure is not None and outcome.figure < 1
    return slower or outcome.ours == FAILED or _scores_worse(outcome)


def _bold(text: str, wanted: bool) -> str:
    return f"**{text}**" if wanted else text


def _pair(score: Score) -> str:
    return f"{_bold(score.ours, score.worse)} / {score.theirs}"


def _cells(row: Row, results: Results, column_each: bool) -> dict[str, str]:
    outcome = results.outcome(row)
    figure, missed = outcome.figure, row.misses(outcome.figure)
    ratio = times(figure) if outcome.peer else ""
    target = f"{'≤' if row.at_most else '≥'} {row.target:g}{row.unit}"
    cells = {
        "Task": row.title + " †" * results.is_older(row),
        "gramian": _bold(outcome.ours, outcome.ours == FAILED),
        "Peer": outcome.peer,
        "Speed-up": _bold(ratio, figure < 1) if ratio and not row.at_most else "",
        "Times as long": ratio if row.at_most else "",
        # Every row aims to be no slower than its peer, which goes without saying.
        "Target": "" if row.target == 1 else _bold(target + ", missed" * missed, missed),
    }
    if column_each:
        for score in outcome.scores:
            cells[f"{score.measure[0].upper()}{score.measure[1:]}, ours / peer's"] = _pair(score)
    else:
        quality = (f"{score.measure} {_pair(score)}" for score in outcome.scores)
        cells["Quality, ours / peer's"] = "; ".join(quality)
    return cells | {"Notes": "; ".join(outcome.remarks).replace("|", r"\|")}
