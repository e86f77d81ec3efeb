"""What EM needs from a kind of component, and one pass of it over a source."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from gramian._base.storage.records import stored
from gramian._base.storage.rules import NUMBER, given
from gramian._base.types import Array, Floats, Output
from gramian._sources import Chunk, Source


class MixtureParameters(Protocol):
    """The parameters of any family: a named tuple of plain arrays, which can score rows."""

    @property
    def weights(self) -> Floats: ...

    def predict(self, output: Output, chunk: Chunk) -> Array:
        """Return what ``output`` makes of each row's log joint densities."""

    def score(self, chunk: Chunk) -> tuple[float, float]:
        """Return the weighted sums of the log-likelihoods and of the posteriors' entropies."""


Parameters = TypeVar("Parameters", bound=MixtureParameters)
# A family's own named tuple of sufficient statistics. Its `weight` is each component's, (k,).
AnyStatistics: TypeAlias = Any
_TOKEN_WEIGHT = 1e-100


class SingularComponentError(ValueError):
    """A component has no density, and there is no floor to hold it up."""


class Chart(Protocol[Parameters]):
    """Unconstrained coordinates for the parameters, in which EM's steps can be extrapolated."""

    def coordinates(self, parameters: Parameters) -> Floats:
        """Flatten parameters into a vector, of which every value stands for valid parameters."""

    def scales(self, parameters: Parameters) -> Floats:
        """Return a scale for each coordinate, about the root of its Fisher information.

        With those, step lengths do not depend on the data's units.
        """

    def at(self, coordinates: Floats, like: Parameters) -> Parameters:
        """Undo ``coordinates``, as far as the E step needs."""


class Family(ABC, Generic[Parameters]):
    """A kind of component: three methods that it must have, and defaults for the rest.

    It travels with the passes, so it must be picklable. Known components come in a chunk's
    ``extras["labels"]``, with -1 for unknown.
    """

    # Whether each row goes wholly to its likeliest component.
    hard = False
    # Whether the likelihood is a probability, and so has no spikes, with columns that are
    # independent in a component. Many starts then race, and ``from_statistics`` must exist.
    is_discrete = False

    @abstractmethod
    def gather(self, parameters: Parameters, chunk: Chunk) -> tuple[AnyStatistics, float]:
        """Do the E step: return a chunk's expected statistics, and its summed log-likelihood."""

    @abstractmethod
    def estimate(self, statistics: AnyStatistics, previous: Parameters) -> Parameters:
        """Do the M step. What is fixed or empty stays as in ``previous``."""

    @abstractmethod
    def from_groups(self, sample: Chunk, count: int) -> Parameters:
        """Return a start from a sample in which every row has one of ``count`` labels."""

    @property
    def chart(self) -> Chart[Parameters] | None:
        """The coordinates that let EM be accelerated, if there are any."""
        return None

    @property
    def ascends(self) -> bool:
        """Whether the fit is the best iterate, and not a fixed point that a ridge pulls it to."""
        return True

    def prior_term(self, parameters: Parameters, statistics: AnyStatistics) -> float:
        """Return what the objective has beside the summed log-likelihood, such as a log prior."""
        return 0.0

    def merge(self, first: AnyStatistics, second: AnyStatistics) -> AnyStatistics:
        """Return the statistics of the rows of both. By default they are plain sums."""
        return first._make(map(np.add, first, second))

    def reweight(self, statistics: AnyStatistics, factor: float) -> AnyStatistics:
        """Return the statistics of the same rows with their weights multiplied by ``factor``."""
        return statistics._make(part * factor for part in statistics)

    def collapsed(self, statistics: AnyStatistics, parameters: Parameters) -> list[int]:
        """Return the components whose likelihood would be unbounded but for a floor."""
        return []

    def with_rows_per_weight(self, ratio: float) -> Self:
        """Return the family for a sample in which a unit of weight is so many observations."""
        return self

    def simpler(self, count: int, n_columns: int, rows: float) -> "Family[Parameters] | None":
        """Return a cheaper family to compare starts with, if so few rows cannot support this one.

        ``gather`` must then take its parameters, and ``from_statistics`` must exist.
        """
        return None

    def from_statistics(self, statistics: AnyStatistics) -> Parameters:
        """Do the M step with no earlier parameters."""
        raise NotImplementedError

    def features(self, sample: Chunk) -> Floats:
        """Return a sample's rows as points for k-means."""
        return sample.rows

    def views(self, sample: Chunk) -> list[Floats]:
        """Return each form of the features for the default start to divide, the safest first."""
        return [self.features(sample)]

    def reduced_features(self, sample: Chunk, count: int) -> Floats:
        """Return the features for a race to divide, along a few axes if they are many."""
        return self.features(sample)

    def off_boundary(self, parameters: Parameters) -> Parameters:
        """Nudge parameters fitted on a subsample off the boundary, where EM would stay."""
        return parameters


@stored(
    "em_point", parameters=given("parameters"), statistics=given("statistics"), likelihood=NUMBER
)
class Iterate(NamedTuple, Generic[Parameters]):
    """Parameters, their expected statistics, and the objective for a unit of weight."""

    parameters: Parameters
    statistics: AnyStatistics
    likelihood: float


@dataclass(frozen=True)
class Steps(Generic[Parameters]):
    """The E and M steps of a family on some rows."""

    source: Source
    family: Family[Parameters]

    def expect(self, parameters: Parameters) -> Iterate[Parameters]:
        """Make one pass."""
        family = self.family
        # Only the first function holds the parameters, so a cluster's merges do not carry them.
        statistics, total = self.source.reduce(
            partial(_gather, family, parameters), partial(_merge, family)
        )
        total += family.prior_term(parameters, statistics)
        return Iterate(parameters, statistics, total / float(statistics.weight.sum()))

    def maximise(self, iterate: Iterate[Parameters]) -> Parameters:
        return self.family.estimate(iterate.statistics, iterate.parameters)


def _gather(family: Family[Any], parameters: Any, chunk: Chunk) -> tuple[AnyStatistics, float]:
    if "labels" in chunk.extras and not parameters.weights.all():
        # A label brings an empty component back, as when it first appears in a later chunk.
        is_named = np.isin(np.arange(len(parameters.weights)), chunk.extras["labels"])
        weights = np.maximum(parameters.weights, is_named * _TOKEN_WEIGHT)
        parameters = parameters._replace(weights=weights)
    return family.gather(parameters, chunk)


def _merge(
    family: Family[Any], first: tuple[AnyStatistics, float], second: tuple[AnyStatistics, float]
) -> tuple[AnyStatistics, float]:
    return family.merge(first[0], second[0]), first[1] + second[1]
