"""A first look at rows that may have missing cells: each column's moments, and a sample."""

from functools import partial

import numpy as np

from gramian import _gramian
from gramian._base.checks import name_columns
from gramian._base.range import check_squares
from gramian._base.rounding import Doubts, judge_columns
from gramian._base.types import Floats
from gramian._sources import Chunk, Source
from gramian._sources.sampling import Draw, Stratum, draw

SAMPLE_ROWS = 4096
_SAMPLE_CELLS, _LINEAR_SAMPLE_CELLS = 2**19, 2**22
_ROWS_PER_COMPONENT = 40
# A component may be much tighter than the data, and its variance must still have an inverse.
_LEAST_VARIANCE = 1e-270
_Moments = tuple[Floats, Floats, Floats, float]


class Survey:
    """The weight, mean and variance of each column's observed cells, and a sample on demand."""

    def __init__(self, source: Source, n_components: int) -> None:
        self._plan_sample(source, n_components)
        weight, self.mean, squares, self.total_weight = observed_moments(source)
        if not weight.all():
            unseen = name_columns(np.flatnonzero(weight == 0), source.column_names)
            raise ValueError(
                f"X has only NaN in {unseen}, so there is nothing to learn of it. "
                "Drop what was never observed."
            )
        check_squares(squares)
        self.variances = squares / weight
        if (tiny := (self.variances > 0) & (self.variances < _LEAST_VARIANCE)).any():
            raise ValueError(
                f"X is too small in {name_columns(np.flatnonzero(tiny), source.column_names)}: EM "
                f"needs a standard deviation of at least {_LEAST_VARIANCE**0.5:g}. Rescale it."
            )

    @classmethod
    def of_known(
        cls, source: Source, n_components: int, total_weight: float, variances: Floats
    ) -> "Survey":
        """Take the findings of a family's own pass, which has checked the cells."""
        survey = cls.__new__(cls)
        survey._plan_sample(source, n_components)
        survey.total_weight, survey.variances = total_weight, variances
        return survey

    def _plan_sample(self, source: Source, n_components: int) -> None:
        self.source = source
        affordable = min(SAMPLE_ROWS, _SAMPLE_CELLS // source.n_columns)
        self.sample_size = max(affordable, _ROWS_PER_COMPONENT * n_components)
        self._draws: dict[int, Draw] = {}

    def enlarge_sample(self, n_features: int) -> "Survey":
        """Afford more of wide rows, for a start whose cost is linear in their features."""
        affordable = min(SAMPLE_ROWS, _LINEAR_SAMPLE_CELLS // n_features)
        self.sample_size = max(self.sample_size, affordable)
        return self

    def settle_rounding(self) -> None:
        """Make constant the columns that vary only by rounding, and warn of those that may."""
        constant, suspects = judge_columns(self.mean, self.variances, self.source.dtype)
        Doubts(suspects).report(self.source.column_names)
        if constant:
            self.mean[constant] = self.mean[constant].astype(self.source.dtype)
            self.source = self.source.derive(partial(_with_constant, constant, self.mean[constant]))
            self.variances[constant] = 0

    @property
    def first_draw(self) -> Draw:
        return self.plain_draw(self.sample_size)

    def plain_draw(self, size: int) -> Draw:
        if size not in self._draws:
            # A fixed seed keeps the variance floor, and so the model, apart from random_state.
            self._draws[size] = draw(self.source, Stratum(0), size)
        return self._draws[size]


def observed_moments(source: Source) -> _Moments:
    """Return each column's weight, mean and centred squares without NaN, and the rows' weight."""
    return source.reduce(_observed_in_chunk, _merge_observed)


def _observed_in_chunk(chunk: Chunk) -> _Moments:
    total = len(chunk.rows) if chunk.weight is None else float(chunk.weight.sum())
    return *_gramian.observed_moments(chunk.rows, chunk.weight), total


def _merge_observed(first: _Moments, second: _Moments) -> _Moments:
    return *_gramian.merge_observed(first[:3], second[:3]), first[3] + second[3]


def _with_constant(columns: list[int], values: Floats, chunk: Chunk) -> Chunk:
    rows = np.array(chunk.rows)
    rows[:, columns] = np.where(np.isnan(rows[:, columns]), np.nan, values)
    return chunk._replace(rows=rows)
