"""The stored results: the last outcome of each published row, and the machine of the last run."""

import json
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from compare.catalogue import FAILED, SKIPPED
from compare.row import Outcome, Row
from compare.scores import Score

FILE = Path(__file__).parents[2] / "results.json"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Results:
    def __init__(self, rows: list[Row]) -> None:
        stored = json.loads(FILE.read_text("utf-8")) if FILE.exists() else {}
        self.run = stored.get("run", {})
        names = {row.name for row in rows}
        self.rows = {name: kept for name, kept in stored.get("rows", {}).items() if name in names}

    def begin(self, machine: dict) -> None:
        self.run = {"started": now(), **machine}

    def outcome(self, row: Row) -> Outcome:
        if row.name not in self.rows:
            return Outcome("not measured")
        fields = self.rows[row.name]["outcome"]
        return Outcome(**fields | {"scores": [Score(*score) for score in fields["scores"]]})

    def is_older(self, row: Row) -> bool:
        """Say whether the row's result is from before the last whole run."""
        return row.name in self.rows and self.rows[row.name]["measured"] < self.run["started"]

    def is_done(self, row: Row) -> bool:
        measured = row.name in self.rows and not self.is_older(row)
        return measured and self.outcome(row).ours != FAILED

    def record(self, row: Row, outcome: Outcome) -> None:
        """Store an outcome at once. A row that cannot run here keeps its last one."""
        if outcome.ours == SKIPPED:
            return
        fields = asdict(outcome) | {"figure": outcome.figure and float(f"{outcome.figure:.4g}")}
        self.rows[row.name] = {"measured": now(), "outcome": fields}
        # A line a row, so that a change can be read.
        lines = ",\n".join(
            f'"{name}": {json.dumps(kept, ensure_ascii=False)}'
            for name, kept in sorted(self.rows.items())
        )
        draft = FILE.with_suffix(".draft")
        draft.write_text(f'{{"run": {json.dumps(self.run)},\n"rows": {{\n{lines}\n}}}}\n', "utf-8")
        draft.replace(FILE)
