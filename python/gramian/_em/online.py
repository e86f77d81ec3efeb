"""Online EM: running statistics in which later rows count for more (Cappé and Moulines, 2009)."""

from typing import Any, NamedTuple

import numpy as np

from gramian._base.storage import rules
from gramian._base.storage.records import RECORD, Plain, record_migration, stored
from gramian._base.types import Array, Floats
from gramian._em.family import AnyStatistics, Family, Iterate, Parameters, Steps
from gramian._sources import Chunk, Source
from gramian._sources.sampling import join_rows, take_rows
from gramian._sources.sparse import dense

# Row t counts as t to this power. Early rows, divided up by poor parameters, fade, and the
# estimate's variance is (p + 1)² / (2p + 1) = 1.8 times that of a fit to all rows at once.
_RECENCY_POWER = 2
# Rows are kept, and fitted together, until there are this many for each component, and this many
# for each component and column.
_FIRST_ROWS = 50
_FIRST_ROWS_PER_COLUMN = 5


@stored(
    "online_memory",
    family=rules.given("family"),
    options=rules.ANYTHING,
    statistics=rules.given("statistics"),
    weight=rules.POSITIVE,
)
class RunningStatistics(NamedTuple):
    """What an online fit keeps of the rows so far, and how it read them."""

    family: Family[Any]
    options: dict[str, Any]
    statistics: AnyStatistics
    weight: float


_EXTRA = rules.either(rules.array("n"), rules.array("n d"))


@stored(
    "first_rows",
    rows=rules.array("n d", "f"),
    weight=rules.exact("n"),
    extras=rules.both(rules.mapping(_EXTRA), rules.satisfies(lambda e: "labels" in e, "labelled")),
)
class FirstRows(NamedTuple):
    """The rows of an online fit, while they are too few for running statistics."""

    rows: Array
    weight: Floats
    # Labels, with -1 for unknown, and the family's own extras. A table has an entry for each cell.
    extras: dict[str, Array]

    @classmethod
    def of(cls, chunk: Chunk) -> "FirstRows":
        """Copy the rows of positive weight."""
        n, chunk = len(chunk.rows), chunk._replace(rows=dense(chunk.rows))
        extras = {"labels": np.full(n, -1, np.int32)} | {
            name: np.broadcast_to(column, chunk.rows.shape[: column.ndim])
            for name, column in chunk.extras.items()
        }
        kept = np.arange(n) if chunk.weight is None else np.flatnonzero(chunk.weight)
        return cls._from_chunk(take_rows(chunk._replace(extras=extras), kept))

    @classmethod
    def _from_chunk(cls, chunk: Any) -> "FirstRows":
        return cls(chunk.rows, chunk.weight, chunk.extras)

    def join(self, other: "FirstRows") -> "FirstRows":
        return self._from_chunk(join_rows([self.as_chunk(), other.as_chunk()]))

    def as_chunk(self) -> Chunk:
        return Chunk(self.rows, None, self.weight, 0, self.extras)


@record_migration("online_opening", version=1)
def _name_the_extras(old: Plain) -> Plain:
    extras = {name: old[name] for name in ("labels", "trials") if old[name] is not None}
    return {RECORD: "first_rows", "rows": old["rows"], "weight": old["weight"], "extras": extras}


def rows_to_keep(n_components: int, n_columns: int) -> int:
    return n_components * max(_FIRST_ROWS, _FIRST_ROWS_PER_COLUMN * n_columns)


def online_step(
    source: Source, parameters: Parameters, running: RunningStatistics
) -> tuple[Iterate[Parameters], RunningStatistics]:
    """Return the parameters after these rows, with the rows' objective before, and the totals."""
    family = running.family
    _, fresh, likelihood = Steps(source, family).expect(family.off_boundary(parameters))
    added = float(fresh.weight.sum())
    weight = running.weight + added
    # The share that these rows get depends on their weight alone, not on how they were cut.
    renewed = -np.expm1(-(_RECENCY_POWER + 1) * np.log1p(added / running.weight))
    kept = (1 - renewed) * (weight / float(running.statistics.weight.sum()))
    statistics = family.merge(
        family.reweight(running.statistics, kept), family.reweight(fresh, renewed * weight / added)
    )
    latest = Iterate(family.estimate(statistics, parameters), statistics, likelihood)
    return latest, running._replace(statistics=statistics, weight=weight)
