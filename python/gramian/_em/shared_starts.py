"""Starts for rival models with the same number of components, from one search.

1. The richest model runs the default search, and every division that it saw goes into a pool.
2. Each model scores the pool, gives the best few some EM if that is cheap, and keeps its likeliest
   sound trial.
3. The models that lead put their own divisions into the pool, until none is new.

A division that one model reaches easily is often out of another's reach from any k-means. The
models are to be compared by their likelihoods, so here the likelihood chooses.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from gramian._base.types import Codes
from gramian._em.family import SingularComponentError
from gramian._em.fitting import Fitting, Sample
from gramian._em.search import TRIAL_CYCLES, Search, Trial, by_appearance

# These were set by the rows select-*, and by mclust's criteria on its own data sets.
# A trial has this many products, over those of a pass of the richest model, as its cycles.
_TRIAL_BUDGET = 5e5
_FINALISTS, _LEADERS, _MOST_ROUNDS = 2, 2, 3


def shared_trials(
    fittings: Sequence[Fitting[Any]], sample: Sample, rng: np.random.Generator, searches: int
) -> list[tuple[Trial | None, Search[Any]]]:
    """Return each model's best trial, or None if every one was singular, and its search."""
    richest = max(fittings, key=lambda fitting: fitting.n_parameters)
    scout, pool, verdict = richest.search(sample), list[Codes](), list[Codes]()
    for _ in range(searches):
        pool += (divisions := scout.divisions(rng))
        with suppress(SingularComponentError):
            verdict.append(scout.best(divisions, rng).components)
    cycles = min(int(_TRIAL_BUDGET / richest.pass_cost(len(sample.observations))), TRIAL_CYCLES)
    rivals = [replace(fitting.search(sample), cycles=cycles) for fitting in fittings]
    charge = math.log(rows := sample.observations.sum()) / (2 * rows)

    def standing(index: int) -> tuple[bool, float]:
        if (trial := best[index]) is None or not rivals[index].is_exact:
            return False, -math.inf
        return trial.is_sound, trial.likelihood - charge * fittings[index].n_parameters

    best: list[Trial | None] = [None] * len(rivals)
    pool, seen = verdict + pool, set[bytes]()
    for _ in range(_MOST_ROUNDS if cycles else 1):
        fresh = {codes.tobytes(): codes for codes in map(by_appearance, pool)}
        pool = [codes for key, codes in fresh.items() if key not in seen]
        seen |= fresh.keys()
        for index, search in enumerate(rivals):
            best[index] = _likeliest(search, pool, best[index])
        leaders = sorted(range(len(rivals)), key=standing, reverse=True)[:_LEADERS]
        pool = [trial.components for index in leaders if (trial := best[index])]
    return list(zip(best, rivals, strict=True))


def _likeliest(search: Search[Any], pool: list[Codes], holder: Trial | None) -> Trial | None:
    """Glance at each division, and give EM to the most promising."""
    glances = sorted(_trials(replace(search, cycles=0), pool, None), key=_merit, reverse=True)
    if search.cycles and search.is_exact:
        glances = list(_trials(search, [trial.codes for trial in glances[:_FINALISTS]], holder))
    return max(glances if holder is None else [holder, *glances], key=_merit, default=None)


def _trials(search: Search[Any], pool: list[Codes], holder: Trial | None) -> Iterator[Trial]:
    for codes in pool:
        with suppress(SingularComponentError):
            yield search.run(codes, holder)


def _merit(trial: Trial) -> tuple[bool, float]:
    return trial.is_sound, trial.likelihood
