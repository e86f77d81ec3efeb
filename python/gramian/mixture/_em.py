"""The EM loop, over any source and any family of components."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Generic, Protocol, TypeVar

from gramian._sources import Chunk, Source
from gramian._statistics import merge_statistics
from gramian._types import Form, Statistics

Parameters = TypeVar("Parameters")

# What tol="auto" means: the gain in log-likelihood a row under which EM stops.
AUTO_TOLERANCE = 1e-5


class Family(Protocol[Parameters]):
    """A kind of component. It travels with the passes, so it must be picklable."""

    @property
    def form(self) -> Form:
        """The form of the statistics."""

    def gather(self, parameters: Parameters, chunk: Chunk) -> tuple[Statistics, float]:
        """Return a chunk's expected statistics, and its summed log-likelihood."""

    def estimate(self, statistics: Statistics, previous: Parameters) -> Parameters:
        """Return the likeliest parameters. An empty component keeps its previous ones."""

    def collapsed(self, statistics: Statistics) -> list[int]:
        """Return the components that only the floor holds up."""


@dataclass(frozen=True)
class Run(Generic[Parameters]):
    """Where EM ended from one start."""

    parameters: Parameters
    lower_bounds: list[float]
    converged: bool
    collapsed: list[int]

    @property
    def lower_bound(self) -> float:
        return self.lower_bounds[-1] if self.lower_bounds else -math.inf


def merge_passes(
    form: Form, first: tuple[Statistics, float], second: tuple[Statistics, float]
) -> tuple[Statistics, float]:
    return merge_statistics(form, first[0], second[0]), first[1] + second[1]


def expect(
    source: Source, family: Family[Parameters], parameters: Parameters
) -> tuple[Statistics, float]:
    """Make one pass: the expected statistics, and the mean log-likelihood of ``parameters``."""
    statistics, log_likelihood = source.reduce(
        partial(family.gather, parameters), partial(merge_passes, family.form)
    )
    return statistics, log_likelihood / float(statistics.weight.sum())


def run_em(
    source: Source,
    family: Family[Parameters],
    parameters: Parameters,
    *,
    tol: float | str,
    max_iter: int,
    lower_bound: float,
    report: Callable[[int, float], None],
) -> Run[Parameters]:
    """Iterate from ``parameters``, whose forerunner's likelihood was ``lower_bound``."""
    threshold = AUTO_TOLERANCE if isinstance(tol, str) else tol
    lower_bounds: list[float] = []
    converged = False
    while len(lower_bounds) < max_iter and not converged:
        previous = lower_bound
        statistics, lower_bound = expect(source, family, parameters)
        parameters = family.estimate(statistics, parameters)
        lower_bounds.append(lower_bound)
        report(len(lower_bounds), lower_bound)
        converged = bool(abs(lower_bound - previous) < threshold)
    collapsed = family.collapsed(statistics) if lower_bounds else []
    return Run(parameters, lower_bounds, converged, collapsed)
