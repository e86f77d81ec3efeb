"""Fitting many Gaussian or Student mixtures at once, each as exactly as its chances deserve.

The candidates share one survey of the rows, and those of one size share their starts. All are first
fitted loosely. Those within reach of the best are then taken further, the nearest the furthest.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from gramian import _gramian
from gramian._base.checks import as_generator
from gramian._em.checkpoint import Checkpoint
from gramian._em.family import SingularComponentError
from gramian._em.fitting import PASS_COST, POLISH_BUDGET, Fitting
from gramian._em.kmeans import draw_seed
from gramian._em.loop import State, collapsed
from gramian._em.progress import Progress
from gramian._em.shared_starts import shared_trials
from gramian._sources import Source
from gramian._sources.side_by_side import on_shared_passes, on_threads
from gramian.mixture._base import totals
from gramian.mixture._elliptical import EllipticalMixture
from gramian.mixture._likelihood import criteria

# These were set by the rows select-*, and by mclust's table for iris. A loose fit forgoes this much
# log-likelihood a row, after up to so many cycles of polishing if all can afford them.
_LOOSE, _MOST_POLISH = 1e-3, 8
# In the end a fit may forgo this share of its distance from the best.
_SHARE_OF_GAP = 0.02
# One that is within this of the best criterion is polished as a lone fit is.
_CLOSE = 10.0


@dataclass
class Entrant:
    """A candidate, its row of the table, and its state while it may still win."""

    model: EllipticalMixture[Any]
    row: dict[str, Any]
    fitting: Fitting[Any]
    state: State[Any] | None = None

    @property
    def is_unfinished(self) -> bool:
        is_loose = self.model.tol == "auto" and self.fitting.slack > 0
        return not self.row["collapsed"] and (self.state is None or is_loose)

    def run(self, begin: Callable[[Fitting[Any]], State[Any]], source: Source) -> None:
        fitting = replace(self.fitting, steps=replace(self.fitting.steps, source=source))
        try:
            self.state = state = fitting.finish(begin(fitting))
        except SingularComponentError:
            self.state, self.row["collapsed"] = None, True
            return
        self.row |= criteria(fitting.n_parameters, *totals(state.parameters, source))
        self.row["converged"] = state.converged
        self.row["collapsed"] = bool(collapsed(fitting.steps.family, state))


def can_share_starts(model: Any) -> bool:
    """Say whether the model would make the default start, from nothing that the user gave."""
    if not isinstance(model, EllipticalMixture) or type(model).fit is not EllipticalMixture.fit:
        return False
    is_given = (np.ndim(value) and np.size(value) for value in model.get_params().values())
    return model.init_params == "auto" and not model.fixed and not any(is_given)


def run_contest(
    candidates: Sequence[tuple[Any, dict[str, Any]]],
    source: Source,
    criterion: str,
    advance: Callable[[int], Any],
) -> Any:
    """Fill in each model's row, and return the best, fitted, or None."""
    entrants = _enter(candidates, source)
    first, rng = entrants[0], as_generator(entrants[0].model.random_state)
    survey = first.fitting.survey
    sizes = sorted({each.model.n_components for each in entrants}, reverse=True)
    seeds = dict(zip(reversed(sizes), (draw_seed(rng) for _ in sizes), strict=True))

    def slack(entrant: Entrant, among: Sequence[Entrant]) -> float:
        gap = _score(entrant, criterion) - min(_score(each, criterion) for each in among)
        return 0.0 if gap < _CLOSE else _SHARE_OF_GAP * gap / (2 * survey.total_weight)

    def heat(size: int) -> None:
        rivals = [each for each in entrants if each.model.n_components == size]
        _fit_loosely(rivals, survey.source, np.random.default_rng(seeds[size]))
        for each in rivals:
            if not slack(each, rivals) < _LOOSE:
                each.state = None
        advance(len(rivals))

    rows = survey.source.count_rows()
    cost = sum(each.fitting.pass_cost(rows) for each in entrants)
    for each in entrants:
        most_polish = min(POLISH_BUDGET // cost, _MOST_POLISH)
        each.fitting = replace(each.fitting, most_polish=most_polish, slack=_LOOSE)
    # Between short passes, threads would only fight over the GIL.
    is_threaded = source.is_resident and cost > PASS_COST * len(entrants)
    threads = _gramian.get_num_threads() if is_threaded else 1
    on_threads([partial(heat, size) for size in sizes], threads)

    finals = []
    for each in entrants:
        # A fit that stopped at a number for `tol` has done what was asked.
        if (
            each.state is not None
            and each.model.tol == "auto"
            and (gain := slack(each, entrants)) < _LOOSE
        ):
            each.fitting = replace(each.fitting, slack=gain, most_polish=0 if gain else math.inf)
            finals.append(partial(each.run, partial(_resume, each.state)))
    if threads > 1:
        on_threads([partial(final, survey.source) for final in finals], threads)
    else:
        on_shared_passes(finals, survey.source)

    # If the leaders collapsed on the way, the winner is one that was given up or fitted loosely.
    while (best := min(entrants, key=partial(_score, criterion=criterion))).is_unfinished:
        best.fitting = replace(best.fitting, slack=0.0, most_polish=math.inf)
        anew = partial(Fitting.best_of, runs=best.model.n_init, rng=rng)
        best.run(anew if best.state is None else partial(_resume, best.state), survey.source)
    if best.state is None or best.row["collapsed"]:
        return None
    with best.model._fitting(source):
        best.model._keep(best.state, best.fitting)
    return best.model


def _score(entrant: Entrant, criterion: str) -> float:
    return math.inf if entrant.row["collapsed"] else float(entrant.row[criterion])


def _enter(candidates: Sequence[tuple[Any, dict[str, Any]]], source: Source) -> list[Entrant]:
    for model, _ in candidates:
        model._check_model(source)
    largest = max((model for model, _ in candidates), key=lambda model: model.n_components)
    survey, starters, entrants = largest._survey(source), {}, []
    for model, row in candidates:
        if model.covariance_type not in starters:
            starters[model.covariance_type] = model._starter(survey)
        starter = replace(starters[model.covariance_type], count=model.n_components)
        fitting = model._plan(survey, starter, Progress(False, 1, 1.0), Checkpoint())
        entrants.append(Entrant(model, row, fitting))
    return entrants


def _fit_loosely(rivals: Sequence[Entrant], source: Source, rng: np.random.Generator) -> None:
    model, sample = rivals[0].model, rivals[0].fitting.draw_sample(rng)
    trials = shared_trials([each.fitting for each in rivals], sample, rng, model.n_init)

    def begin(trial: Any, search: Any, fitting: Fitting[Any]) -> State[Any]:
        return State(fitting.start_from(trial, search, sample))

    runs = [
        partial(each.run, partial(begin, trial, search))
        for each, (trial, search) in zip(rivals, trials, strict=True)
        if trial is not None
    ]
    on_shared_passes(runs, source)


def _resume(state: State[Any], fitting: Fitting[Any]) -> State[Any]:
    state.converged &= len(state.lower_bounds) >= fitting.max_iter
    return state
