"""The default start: k-means in up to three metrics, a choice on evidence, and repairs.

1. Divide a sample by k-means on raw, unit-free and whitened columns, and run a little EM on each.
2. Keep the earliest, unless a later one is likelier by Vuong's (1989) test of paired differences.
3. While that passes the same test, merge two components that share a cluster, and split one that
   spans two (after Ueda, Nakano, Ghahramani and Hinton, 2000).

The highest likelihood alone would reward components that sit on ties or on a few outliers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import itemgetter
from typing import Any, Generic, NamedTuple

import numpy as np

from gramian import _gramian
from gramian._base.caching import cached_property
from gramian._base.types import Array, Codes, Floats
from gramian._em.family import Family, Parameters, SingularComponentError, Steps
from gramian._em.kmeans import Points, draw_seed
from gramian._em.loop import State, Stop, collapsed, iterate
from gramian._em.starts import Starter, with_codes
from gramian._sources import Chunk, ChunkSource

# A challenger must gain this many standard errors.
_EVIDENCE = 3.0
# A component with no more rows than this sits on a few outliers.
_FEW_ROWS = 3
# The rest were set by the quality suite and the benchmark's default fits.
TRIAL_CYCLES = 5
_TRIAL_STOP = Stop(coarse=1e-2, polish_cycles=0)
_MOST_REPAIRS = 4
# k-means is run again until two runs agree, within so many runs and rows × centres × columns.
_MOST_RUNS, _RUN_BUDGET, _SAME_INERTIA = 4, 2e6, 1e-3


class Trial(NamedTuple):
    """A division of the sample, and what a little EM made of it."""

    codes: Codes
    parameters: Any
    # Each row's log-likelihood and likeliest component.
    scores: Floats
    components: Codes
    # Whether no component collapsed or has only a few rows.
    is_sound: bool
    likelihood: float


@dataclass(frozen=True)
class Search(Generic[Parameters]):
    """The search on one sample, each of whose rows is so many independent observations."""

    starter: Starter[Parameters]
    sample: Chunk
    observations: Floats
    # What the starts are tried with: the starter's own family, or a simpler one.
    family: Family[Any]
    cycles: int = TRIAL_CYCLES

    @property
    def is_exact(self) -> bool:
        """Whether starts are tried with the starter's own family."""
        return self.family is self.starter.family

    @cached_property
    def _views(self) -> list[Points]:
        return [Points.of(view, self.sample, raw=True) for view in self.family.views(self.sample)]

    def divisions(self, rng: np.random.Generator) -> list[Codes]:
        """Return the distinct divisions that k-means finds, the safest first."""
        found = chain.from_iterable(self._divisions(view, rng) for view in self._views)
        return list({codes.tobytes(): codes for codes in found}.values())

    def best(self, divisions: Sequence[Codes], rng: np.random.Generator) -> Trial:
        """Choose among the divisions, and repair the choice."""
        best, errors = None, []
        for codes in divisions:
            try:
                trial = self.run(codes, best)
            except SingularComponentError as error:
                errors.append(error)
            else:
                if best is None or (trial is not best and self._beats(trial, best)):
                    best = trial
        if best is None:
            raise errors[0]
        points = self._views[0].standardised()
        for _ in range(_MOST_REPAIRS):
            if (moved := points.regroup(best.components, self.starter.count, rng)) is None:
                break
            try:
                trial = self.run(moved)
                # The second is a control, which has had as much EM but no move.
                if not (self._beats(trial, best) and self._beats(trial, self.run(best.components))):
                    break
            except SingularComponentError:
                break
            best = trial
        return best

    def _divisions(self, raw: Points, rng: np.random.Generator) -> Iterator[Codes]:
        count = self.starter.count
        runs = _RUN_BUDGET / (raw.points.size * count)
        # Whitening tells nothing where the rows are too few for the family's own covariances.
        whitened = self.is_exact and not self.family.is_discrete
        for points in chain([raw], raw.in_other_metrics(whitened=whitened)):
            found: list[tuple[Codes, float]] = []
            for _ in range(int(min(max(runs, 1), _MOST_RUNS))):
                seeds = points.centres_at(points.spread_picks(count, rng))
                found.append(points.nearest(points.lloyd(seeds, draw_seed(rng))))
                found.sort(key=itemgetter(1))
                if len(found) > 1 and found[1][1] <= (1 + _SAME_INERTIA) * found[0][1]:
                    break
            # Whitened rows look alike in every direction, so their inertia says little.
            for codes, _ in found[: len(found) if points.is_whitened else 1]:
                yield by_appearance(codes) if points.labels is None else codes

    def run(self, codes: Codes, holder: Trial | None = None) -> Trial:
        """Run a little EM, or return the holder once the present pace could not catch it."""
        sample, family, count = self.sample, self.family, self.starter.count
        if self.is_exact:
            state, cycles = State(self.starter.from_codes(sample, codes)), self.cycles
        else:  # EM would lead the simpler family away from where the real one should start.
            state, cycles = State(family.from_groups(with_codes(sample, codes), count)), 0
        steps, bounds = Steps(ChunkSource(sample), family), state.lower_bounds
        for cycle in range(1, cycles + 1):
            iterate(steps, state, "auto", cycle, _TRIAL_STOP)
            if holder is not None and holder.is_sound and len(bounds) > 1:
                reach = bounds[-1] + abs(bounds[-1] - bounds[-2]) * (cycles - cycle)
                if reach < holder.likelihood:
                    return holder
        scores, components = self._score_rows(state.parameters)
        sizes = np.bincount(components, self.observations, count)
        is_sound = sizes.min() > _FEW_ROWS and not collapsed(family, state)
        likelihood = state.lower_bound if cycles else float((self._shares * scores).sum())
        return Trial(codes, state.parameters, scores, components, bool(is_sound), likelihood)

    @cached_property
    def _shares(self) -> Floats:
        weight = np.asarray(self.sample.weight)
        return np.asarray(weight / weight.sum())

    def _score_rows(self, parameters: Any) -> tuple[Floats, Codes]:
        components = parameters.predict("label", self.sample)
        scores: Array = parameters.predict("log_total", self.sample)
        if (labels := self.sample.extras.get("labels")) is not None:
            # A labelled row counts in its own component alone.
            components = np.where(labels < 0, components, labels)
            joint = parameters.predict("score", self.sample)
            scores = np.where(labels < 0, scores, joint[np.arange(len(joint)), components])
        return scores, components.astype(np.int32)

    def _beats(self, challenger: Trial, holder: Trial) -> bool:
        """Say whether the evidence is for the challenger. Soundness shifts the burden of proof."""
        if holder.is_sound and not challenger.is_sound:
            return False
        shares = self._shares
        with np.errstate(invalid="ignore", over="ignore"):
            differences = challenger.scores - holder.scores
            gain = float((shares * differences).sum())
            error = np.sqrt((np.square(shares * (differences - gain)) / self.observations).sum())
        burden = -_EVIDENCE if challenger.is_sound and not holder.is_sound else _EVIDENCE
        return bool(gain > burden * error + 1e-9)


def by_appearance(codes: Codes) -> Codes:
    """Renumber the groups as they appear, so that equal divisions have equal codes."""
    return _gramian.factorize(codes.view(np.uint8).reshape(len(codes), -1))[1]
