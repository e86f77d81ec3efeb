"""What all mixtures share behind their public methods: options, fitting, attributes and state."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import closing
from copy import deepcopy
from functools import partial
from typing import Any, ClassVar, Generic, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning

from gramian._base import checks
from gramian._base.estimator import COLUMNS, Columns, Estimator, on_request
from gramian._base.memory import check_classes_fit, check_sample_fits
from gramian._base.range import narrowed
from gramian._base.storage import rules
from gramian._base.storage.records import Plain, record
from gramian._base.storage.rules import Layout
from gramian._base.storage.state import UNFITTED, SavedState
from gramian._base.types import Array, Floats, Output
from gramian._em.checkpoint import Checkpoint
from gramian._em.family import AnyStatistics, MixtureParameters, Parameters, Steps
from gramian._em.fitting import Fitting
from gramian._em.loop import State
from gramian._em.online import FirstRows, RunningStatistics, online_step, rows_to_keep
from gramian._em.progress import Progress
from gramian._em.starts import START_METHODS, Starter
from gramian._sources import NO_TARGET, Chunk, ChunkSource, Extra, Source, as_source
from gramian._sources.labels import LABELS, read_labels, with_labels
from gramian._stats.survey import Survey, observed_moments

_OUTCOME = {"converged_": rules.FLAG, "n_iter_": rules.COUNT, "lower_bound_": rules.NUMBER}
_OUTCOME |= {"lower_bounds_": rules.sequence(rules.NUMBER)}
COMPONENT_LIST = rules.sequence(rules.COUNT)


def mixture_state(
    records: Layout, public: Layout, findings: Layout, coding: Layout = UNFITTED, **options: Any
) -> SavedState:
    """Declare a mixture that is unfitted, fitted, waiting for more rows, or set up by hand.

    ``public`` has the attributes of ``_publish``, of which one that is set up by hand needs only
    the first two. ``findings`` has those of ``_findings``, and ``coding`` those of ``_to_fit``.
    """
    # Users may drop components from the public arrays, so those have a count of their own.
    edited = {name: rules.where(rule, k=None) for name, rule in public.items()}
    fitted = {"fitted": records["parameters"], "published?": rules.fields(public)}
    first_rows, running = record(FirstRows), record(RunningStatistics, **records)
    online = {"opening?": rules.maybe(first_rows), "memory?": rules.maybe(running)}
    weights, centres, *others = public.items()
    return SavedState(
        UNFITTED,
        COLUMNS | coding | fitted | edited | _OUTCOME | findings | online,
        COLUMNS | coding | {"opening": first_rows, "memory": rules.NOTHING},
        dict([weights, centres])
        | coding
        | rules.optional(COLUMNS | _OUTCOME | findings | dict(others)),
        attributes={"opening": "_first_rows", "memory": "_running"},
        check=partial(_check_counts, public),
        **options,
    )


def _check_counts(public: Layout, state: Any, place: str, walk: rules.Walk) -> None:
    """Require the public arrays to agree on the number of components."""
    present = {name: state[name] for name in public if name in state}
    rules.where(rules.fields(rules.optional(public)), k=None)(present, place, walk)


class BaseMixture(DensityMixin, Estimator, ABC, Generic[Parameters]):
    """A mixture fitted by EM. A subclass supplies the family, and its fitted attributes."""

    __metadata_request__fit = __metadata_request__score = on_request("sample_weight")
    __metadata_request__partial_fit = on_request("sample_weight")

    n_components: int
    tol: float | str
    max_iter: int
    n_init: int
    init_params: str
    random_state: Any
    warm_start: bool
    verbose: int
    verbose_interval: int
    weights_: Array

    # The rules for the stored "parameters", "statistics" and "family", which EM's records hold.
    _records: ClassVar[Layout]
    # The options that the family is made from, which partial_fit therefore cannot change.
    _FAMILY_OPTIONS: ClassVar[tuple[str, ...]]
    # The fit in float64, and a copy of the attributes made from it, to tell when one is edited.
    _fitted: Parameters | None = None
    _published: Mapping[str, Any] | None = None
    # What partial_fit goes on from.
    _first_rows: FirstRows | None = None
    _running: RunningStatistics | None = None

    @abstractmethod
    def _prepare(self, source: Source) -> tuple[Survey, Starter[Parameters]]:
        """Check the family's options and the rows, and say how to start."""

    @abstractmethod
    def _publish(self, parameters: Parameters) -> dict[str, Any]:
        """Return the attributes that show the parameters, in float64."""

    @abstractmethod
    def _read_attributes(self, edited: set[str]) -> Parameters:
        """Return the parameters, given that these attributes were set by hand."""

    @abstractmethod
    def _shape(self, parameters: Parameters) -> dict[str, Any]:
        """Return ``n_features``, and the options that such parameters can only come from."""

    @abstractmethod
    def _count_parameters(self, k: int, d: int) -> int:
        """Count the numbers that a fit is free to choose."""

    def _findings(self, family: Any, statistics: AnyStatistics, parameters: Parameters) -> Plain:
        """Return the fitted attributes that are not parameters. There may be no statistics."""
        return {"collapsed_": family.collapsed(statistics, parameters) if statistics else []}

    def _objective_weight(self, total_weight: float) -> float:
        """Return the weight of rows that ``tol`` and ``lower_bound_`` are stated for."""
        return 1.0

    def _check_cells(self, source: Source) -> Any:
        """Refuse a cell that no fit could take."""
        return observed_moments(source)

    def _source(
        self, X: Any, weight: Any = None, labels: Any = None, extras: Mapping[Extra, Any] = {}
    ) -> Source:
        return as_source(X, NO_TARGET, weight, extras={LABELS: labels, **extras})

    def _with_label_codes(self, source: Source) -> Source:
        if "labels" not in source.extra_names:
            return source
        return with_labels(source, partial(read_labels, self.n_components))

    def _to_fit(self, source: Source, *, resume: bool) -> Source:
        """Return the rows as the family reads them, in a new fit or one that goes on."""
        return self._with_label_codes(source)

    def _to_score(self, source: Source) -> Source:
        """Return the rows as the fitted parameters read them."""
        return source

    def _rows_to_keep(self, n_columns: int) -> int:
        return rows_to_keep(self.n_components, n_columns)

    def _fit(self, source: Source, checkpoint: Any = None) -> Self:
        self._check_options()
        source.require_repeatable("Fitting a mixture")
        least = max(self.n_components, 2)
        if (count := source.count_samples()) < least:
            raise ValueError(
                f"X has too few rows: n_samples = {count:g}, but n_components = "
                f"{self.n_components} needs at least {least}. Give more rows or fewer components."
            )
        with self._fitting(source):
            resume = self.warm_start and hasattr(self, "converged_")
            self._run(self._to_fit(source, resume=resume), resume=resume, path=checkpoint)
            if self.max_iter:
                self._warn_about_fit()
        return self

    def _run(self, source: Source, *, resume: bool, path: Any = None) -> None:
        rng = checks.as_generator(self.random_state)
        k = self.n_components
        check_classes_fit(k, f"n_components is {k:,}", "Use fewer.", source.n_columns)
        survey, starter = self._prepare(source)
        checkpoint = Checkpoint()
        warm = self._resume(source) if resume else None
        if path is not None:
            checkpoint.open(path, self, source, rng, warm)
        unit = self._objective_weight(survey.total_weight)
        with closing(Progress(self.verbose > 0, self.verbose_interval, unit)) as progress:
            fitting = self._plan(survey, starter, progress, checkpoint)
            if warm is not None:
                before = getattr(self, "lower_bound_", -math.inf) / unit
                state = fitting.finish(checkpoint.begin(lambda: State(warm, lower_bound=before)))
            else:
                state = fitting.best_of(self.n_init, rng)
        checkpoint.save()
        self._keep(state, fitting)

    def _plan(
        self,
        survey: Survey,
        starter: Starter[Parameters],
        progress: Progress,
        checkpoint: Checkpoint,
    ) -> Fitting[Parameters]:
        unit = self._objective_weight(survey.total_weight)
        return Fitting(
            Steps(survey.source, starter.family),
            survey,
            starter,
            self.init_params,
            self.tol if isinstance(self.tol, str) else self.tol / unit,
            self.max_iter,
            self._count_parameters(self.n_components, survey.source.n_columns),
            progress,
            checkpoint,
        )

    def _keep(self, state: State[Parameters], fitting: Fitting[Parameters]) -> None:
        """Become the outcome of a run."""
        family, unit = fitting.steps.family, self._objective_weight(fitting.survey.total_weight)
        self._store(state.parameters, fitting.steps.source.dtype)
        self.__dict__.update(self._findings(family, state.statistics, state.parameters))
        self.converged_, self.n_iter_ = state.converged, len(state.lower_bounds)
        self.lower_bound_: float = state.lower_bound * unit
        self.lower_bounds_ = [bound * unit for bound in state.lower_bounds]
        self._first_rows = self._running = None
        if state.statistics is not None:
            weight = float(state.statistics.weight.sum())
            options = self._family_options()
            self._running = RunningStatistics(family, options, state.statistics, weight)

    def _partial_fit(self, source: Source) -> Self:
        self._check_options()
        if self._running is None:
            source.require_repeatable("The start of a mixture")
        columns = Columns.of(source)
        if hasattr(self, "n_features_in_"):
            self._check_columns(source, self.n_features_in_)
            names = getattr(self, "feature_names_in_", None)
            columns = columns._replace(column_names=None if names is None else tuple(names))
        with self._fitting(columns):
            source = self._to_fit(source, resume=True)
            if self._running is None:
                self._fit_first_rows(source)
                return self
            if self._running.options != self._family_options():
                raise ValueError(
                    f"partial_fit cannot change {self._running.options}, with which the rows so "
                    "far were read. Call fit, or start again with a clone."
                )
            latest, self._running = online_step(source, self._resume(source), self._running)
            self._store(latest.parameters, self.weights_.dtype)
            family = self._running.family
            self.__dict__.update(self._findings(family, latest.statistics, latest.parameters))
            self.converged_, self.n_iter_ = False, self.n_iter_ + 1
            self.lower_bound_ = latest.likelihood * self._objective_weight(self._running.weight)
            self.lower_bounds_ = [self.lower_bound_]
        return self

    def _fit_first_rows(self, source: Source) -> None:
        """Fit all the rows so far, and keep them while they are few."""
        k, earlier = self.n_components, self._first_rows
        enough = self._rows_to_keep(source.n_columns)
        if earlier is None and source.count_samples() >= enough:
            self._run(source, resume=False)
            return
        self._check_cells(source)
        first = source.reduce(FirstRows.of, FirstRows.join)
        first = first if earlier is None else earlier.join(first)
        n, is_seen = len(first.rows), ~np.isnan(first.rows).all(axis=0)
        if n >= enough or (n >= max(k, 2) and is_seen.all()):
            extras = dict(first.extras)
            if extras["labels"].max() < 0:
                del extras["labels"]
            self._run(ChunkSource(first.as_chunk()._replace(extras=extras)), resume=False)
        if n < enough:
            self._first_rows, self._running = first, None

    def _family_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._FAMILY_OPTIONS}

    def _check_options(self) -> None:
        for name in ("n_components", "n_init", "verbose_interval"):
            checks.check_integer(name, getattr(self, name), least=1)
        for name in ("max_iter", "verbose"):
            checks.check_integer(name, getattr(self, name), least=0)
        checks.check_number("tol", self.tol, also=["auto"])
        checks.check_choice("init_params", self.init_params, START_METHODS)
        checks.check_choice("warm_start", self.warm_start, (False, True))

    def _warn_about_fit(self) -> None:
        if not self.converged_:
            checks.warn(
                f"EM did not converge in max_iter={self.max_iter} iterations. "
                "Raise max_iter or tol, or try another start.",
                ConvergenceWarning,
                benign=True,
            )

    def _store(self, parameters: Parameters, dtype: np.dtype[Any]) -> None:
        def narrow(name: str, value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(narrowed(name, part, dtype) for part in value)
            return narrowed(name, value, dtype)[()]

        self._fitted = parameters
        self._published = {name: narrow(name, v) for name, v in self._publish(parameters).items()}
        self.__dict__.update(deepcopy(self._published))

    def _parameters(self) -> Parameters:
        """Return the fit, with any change that the user has made to the attributes."""
        self._require_fitted("weights_")
        if self._fitted is None:
            return self._read_attributes(set(vars(self)))
        if (published := self._published) is None:  # A binomial mixture of format 1 kept none.
            dtype = np.asarray(self.weights_).dtype
            published = {n: v.astype(dtype) for n, v in self._publish(self._fitted).items()}
        own = vars(self)
        edited = {n for n in published if n in own and not np.array_equal(own[n], published[n])}
        return self._read_attributes(edited) if edited else self._fitted

    def _parameters_for(self, source: Source) -> Parameters:
        parameters = self._parameters()
        self._check_columns(source, self._shape(parameters)["n_features"])
        return parameters

    def _resume(self, source: Source) -> Parameters:
        """Return the current parameters, having checked that a fit can go on from them."""
        parameters = self._parameters_for(source)
        for name, value in self._shape(parameters).items():
            if getattr(self, name, value) != value:
                raise ValueError(
                    f"partial_fit and warm_start cannot change {name} from {value!r}. "
                    "Call fit with warm_start=False."
                )
        return parameters

    def _predict(self, source: Source, output: Output) -> Array:
        predict = partial(self._parameters_for(source).predict, output)
        return self._to_score(source).map_chunks(predict)

    def _totals(self, source: Source) -> list[float]:
        return totals(self._parameters_for(source), self._to_score(source))

    def _score(self, source: Source) -> float:
        log_likelihood, _, weight = self._totals(source)
        return log_likelihood / weight

    def _draw_counts(self, weights: Floats, n: int, d: int) -> tuple[Array, np.random.Generator]:
        rng = checks.as_generator(self.random_state)
        check_sample_fits(checks.check_integer("n_samples", n, least=1), d)
        return rng.multinomial(n, weights / weights.sum()), rng


def totals(parameters: MixtureParameters, source: Source) -> list[float]:
    """Return the sums of the log-likelihoods, the posteriors' entropies and the weights."""
    return list(map(float, source.reduce(partial(_chunk_totals, parameters), operator.add)))


def _chunk_totals(parameters: MixtureParameters, chunk: Chunk) -> Floats:
    weight = len(chunk.rows) if chunk.weight is None else chunk.weight.sum()
    return np.array([*parameters.score(chunk), weight])
