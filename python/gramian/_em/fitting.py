"""One whole run: a start, convergence on a sample if the rows are many, then EM on all rows."""

import math
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple

import numpy as np

from gramian._base.types import Floats
from gramian._em.checkpoint import Checkpoint
from gramian._em.family import Parameters, SingularComponentError, Steps
from gramian._em.kmeans import Points, column_scales, draw_seed
from gramian._em.loop import LEAST_GAIN, State, Stop, collapsed, iterate
from gramian._em.progress import Progress
from gramian._em.race import race
from gramian._em.search import Search, Trial
from gramian._em.starts import Starter
from gramian._sources import Chunk, ChunkSource
from gramian._sources.libraries import is_sparse
from gramian._sources.sampling import Draw, Stratum, as_sample, draw
from gramian._stats.survey import Survey

# These five were set by the row em-default-fit.
_STAGE_ROWS = 2**15
_STAGE_CYCLES = 50
_STAGE_CELLS = 2**19
_STAGE_ROWS_PER_PARAMETER = 4
# Rows are many if they outnumber that sample by this.
_MANY = 3
# Fitting p parameters to n rows gains about p / 2n a row from noise alone. EM is not polished past
# this share of that, unless it is cheap.
_SHARE_OF_NOISE = 0.02
# Polishing goes on until the summed log-likelihood has less than this to gain.
_POLISHED_TOTAL = 1e-5
# It may take so many products, of which a component takes this many for each row beside its
# parameters, and a pass this many for being called. Set by the rows mixture-*.
POLISH_BUDGET, _COMPONENT_COST, PASS_COST = 6e7, 25, 5e5


class Sample(NamedTuple):
    """The rows that starts are tried on."""

    chunk: Chunk
    # How many independent observations each row is.
    observations: Floats
    # The draws of remote and labelled rows that it includes.
    unusual: list[Draw]


@dataclass(frozen=True)
class Fitting(Generic[Parameters]):
    """The steps on all rows, and the options that say how to take them."""

    steps: Steps[Parameters]
    survey: Survey
    starter: Starter[Parameters]
    method: str
    tol: float | str
    max_iter: int
    n_parameters: int
    progress: Progress
    checkpoint: Checkpoint
    # For one of many fits: the most cycles of polishing, and the gain a row to forgo after those.
    most_polish: float = math.inf
    slack: float = 0.0

    def best_of(self, runs: int, rng: np.random.Generator) -> State[Parameters]:
        """Return the likeliest of some runs. One that fails matters only if all do."""
        states, errors = [], []
        for _ in range(runs if self.starter.given is None else 1):
            try:
                states.append(self.finish(self.checkpoint.begin(lambda: State(self._start(rng)))))
            except SingularComponentError as error:
                errors.append(error)
        if not states:
            raise errors[0]
        if len(states) == 1:
            return states[0]
        # A collapsed component's likelihood measures the floor, not the fit.
        family = self.steps.family
        return max(states, key=lambda state: (not collapsed(family, state), state.lower_bound))

    def finish(self, state: State[Parameters]) -> State[Parameters]:
        """Go on from ``state`` on all rows."""
        source = self.steps.source
        observations = source.count_samples()
        stop = self._stop(observations, source.count_rows())
        report = self.checkpoint.saving(self.progress.follow(observations, self.max_iter))
        return iterate(self.steps, state, self.tol, self.max_iter, stop, report)

    def pass_cost(self, rows: int) -> float:
        """Return about how many products a pass takes."""
        return rows * (self.n_parameters + _COMPONENT_COST * self.starter.count)

    def _stop(self, observations: float, rows: int) -> Stop:
        noise = self.n_parameters / (2 * observations)
        fine = min(LEAST_GAIN, _POLISHED_TOTAL / observations)
        polish_cycles = min(POLISH_BUDGET // (self.pass_cost(rows) + PASS_COST), self.most_polish)
        return Stop(fine, polish_cycles, max(LEAST_GAIN, _SHARE_OF_NOISE * noise, self.slack))

    def _start(self, rng: np.random.Generator) -> Parameters:
        if self.starter.given is not None:
            return self.starter.given
        sample = self.draw_sample(rng)
        search = self.search(sample)
        if self.method == "auto" and self.starter.centres is None and self.starter.count > 1:
            best = search.best(search.divisions(rng), rng)
            if search.family.is_discrete and self.max_iter:
                return self._race(best.parameters, search.starter, sample, rng)
            return self.start_from(best, search, sample)
        rest = None if self.survey.first_draw.has_every_row else self.steps.source
        start = search.starter.by_method(self.method, sample.chunk, rest, rng)
        return self._converge_on_more_rows(start, sample.unusual)

    def draw_sample(self, rng: np.random.Generator) -> Sample:
        plain = self.survey.first_draw
        unusual = self._draw_unusual_rows(plain, rng)
        chunk = as_sample([plain, *unusual])
        observations = np.ones(len(chunk.rows))
        if plain.has_every_row:  # A table of frequencies may have a great weight and few rows.
            weight = np.asarray(chunk.weight)
            observations = weight * (self.steps.source.count_samples() / weight.sum())
        return Sample(chunk, observations, unusual)

    def search(self, sample: Sample) -> Search[Parameters]:
        chunk, observations, _ = sample
        family = self._family_for(chunk, observations.sum())
        simpler = family.simpler(self.starter.count, chunk.rows.shape[1], observations.sum())
        return Search(replace(self.starter, family=family), chunk, observations, simpler or family)

    def start_from(self, best: Trial, search: Search[Parameters], sample: Sample) -> Parameters:
        """Return the start on all rows that the search's best trial leads to."""
        starter = search.starter
        if search.is_exact and self.max_iter:
            start = starter.family.off_boundary(best.parameters)
            return self._converge_on_more_rows(start, sample.unusual)
        if search.is_exact or self.survey.first_draw.has_every_row:
            return starter.from_codes(sample.chunk, best.codes)
        # The sample was too small for the real family, so the simpler one divides all the rows.
        start = self.steps.family.from_statistics(self.steps.expect(best.parameters).statistics)
        return starter.complete(start, None)

    def _race(
        self,
        favourite: Parameters,
        starter: Starter[Parameters],
        sample: Sample,
        rng: np.random.Generator,
    ) -> Parameters:
        chunk, observations, unusual = sample
        won = race(starter, chunk, observations.sum(), favourite, self.n_parameters, rng)
        if self.survey.first_draw.has_every_row:
            return starter.family.off_boundary(won.parameters)
        start = starter.complete(starter.family.from_statistics(won.statistics), None)
        return self._converge_on_more_rows(start, unusual)

    def _family_for(self, sample: Chunk, observations: float) -> Any:
        return self.steps.family.with_rows_per_weight(observations / np.sum(sample.weight))  # type: ignore[arg-type]

    def _draw_unusual_rows(self, plain: Draw, rng: np.random.Generator) -> list[Draw]:
        """Draw remote rows and labelled ones, of which a plain sample may have none."""
        if plain.has_every_row or self.starter.count == 1:
            return []
        sample, strata = as_sample([plain]), []
        if not is_sparse(sample.rows):
            points = Points.of(sample.rows, sample)
            scouts = points.restore(points.filled[points.spread_picks(self.starter.count, rng)])
            strata.append(Stratum(draw_seed(rng), scouts, column_scales(self.survey.variances)))
        if "labels" in sample.extras:
            strata.append(Stratum(draw_seed(rng), labelled_only=True))
        return [draw(self.steps.source, stratum, math.ceil(plain.size / 4)) for stratum in strata]

    def _converge_on_more_rows(self, start: Parameters, unusual: list[Draw]) -> Parameters:
        """Return the fit to a larger sample, if the rows are many and that can support it."""
        source, plain = self.steps.source, self.survey.first_draw
        rows = min(_STAGE_ROWS, _STAGE_CELLS // source.n_columns)
        is_worthwhile = (
            isinstance(self.tol, str)
            and self.max_iter > 0
            and self.starter.count > 1
            and source.count_rows() > _MANY * _STAGE_ROWS
            and not plain.has_every_row
            and rows > max(plain.size, _STAGE_ROWS_PER_PARAMETER * self.n_parameters)
        )
        if not is_worthwhile:
            return start
        sample = as_sample([self.survey.plain_draw(rows), *unusual])
        family = self._family_for(sample, rows)
        state, report = State(family.off_boundary(start)), self.progress.follow(rows, _STAGE_CYCLES)
        try:
            steps = Steps(ChunkSource(sample), family)
            iterate(steps, state, "auto", _STAGE_CYCLES, self._stop(rows, rows), report)
        except SingularComponentError:
            return start
        if collapsed(family, state) or not state.parameters.weights.all():
            return start
        fitted: Parameters = family.off_boundary(state.parameters)
        return fitted
