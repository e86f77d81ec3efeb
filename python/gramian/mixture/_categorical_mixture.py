"""The latent class estimator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from gramian._base.checks import check_floats, check_shares, name_columns, warn
from gramian._base.memory import check_cells_fit
from gramian._base.storage.records import record
from gramian._base.storage.rules import LABELS, Layout, array, sequence
from gramian._base.types import Array, DataLike, Floats, Seed
from gramian._em.starts import Starter
from gramian._sources import Chunk, Extra, Source
from gramian._sources.categories import (
    check_categories,
    codebook_of,
    decode,
    find_categories,
    with_codes,
)
from gramian._sources.frames import labelled_like
from gramian._sources.held import held
from gramian._sources.label_rows import LABEL_CELLS
from gramian._sources.libraries import is_frame
from gramian._stats.survey import Survey
from gramian.mixture._arguments import check_weights
from gramian.mixture._base import COMPONENT_LIST, mixture_state
from gramian.mixture._categoricals import (
    CategoricalFamily,
    CategoricalParameters,
    LevelCounts,
    column_totals,
    widened,
)
from gramian.mixture._discrete import DiscreteMixture

# A fit keeps a cell as a float32, and for a while as a byte or two.
_CELL_BYTES = 6
_SUM_SLACK = 1e-6
# A column with more levels than this, and than half its rows, is hardly one of categories.
_MANY_LEVELS = 100


class CategoricalMixture(DiscreteMixture[CategoricalParameters]):
    """Latent class analysis: a mixture in which each column takes one of a few levels.

    ``X`` is (n, d) labels of any type, such as text, numbers, booleans or a frame's categoricals.
    A null is missing. So, with a warning, is a level that the fit did not see.

    Parameters
    ----------
    n_components : int, default=1
        The number of classes, k.
    categories : "auto" or list of d lists, default="auto"
        Each column's levels, in order. "auto" takes those that occur, sorted.
    probs_init : list of d array-likes of shape (k, levels), optional
        Starting probabilities, laid out as ``probs_``.
    fixed : tuple of {"weights", "probs"}, default=()
        What stays at its starting value. Fixed weights are equal unless ``weights_init`` is given.
    tol, max_iter, n_init, init_params, weights_init, assignment, random_state, warm_start
        As in :class:`GaussianMixture`. The default start is the likeliest of up to 32.
    verbose, verbose_interval
        Likewise.

    Attributes
    ----------
    weights_ : ndarray of shape (k,)
    categories_ : list of d ndarrays
        Each column's levels.
    probs_ : list of d ndarrays of shape (k, levels)
        For each column, each class's probability of each level, which may be 0 or 1.
    converged_, n_iter_, lower_bound_, lower_bounds_, n_features_in_, feature_names_in_
        As in :class:`GaussianMixture`.

    References
    ----------
    Goodman (1974). Exploratory latent structure analysis using both identifiable and
    unidentifiable models. Biometrika 61.

    Examples
    --------
    >>> from gramian import CategoricalMixture
    >>> answers = [["yes", "often", True]] * 6 + [["no", "never", False]] * 4
    >>> model = CategoricalMixture(2, random_state=0).fit(answers)
    >>> model.categories_[1].tolist(), sorted(model.weights_.round(3).tolist())
    (['never', 'often'], [0.4, 0.6])
    >>> model.impute([["no", None, None]]).tolist()
    [['no', 'never', False]]
    """

    categories_: list[Array]
    probs_: list[Array]

    _records: ClassVar[Layout] = {
        "parameters": record(CategoricalParameters),
        "statistics": record(LevelCounts),
        "family": record(CategoricalFamily),
    }
    _state = mixture_state(
        _records,
        {"weights_": array("k", lists=True), "probs_": sequence(array("k _", lists=True), "d")},
        {"collapsed_": COMPONENT_LIST},
        coding={"categories_": sequence(array("_", LABELS, lists=True), "d")},
    )

    def __init__(
        self,
        n_components: int = 1,
        *,
        categories: str | Sequence[ArrayLike] = "auto",
        probs_init: Sequence[ArrayLike] | None = None,
        weights_init: ArrayLike | None = None,
        fixed: Sequence[str] = (),
        assignment: str = "soft",
        init_params: str = "auto",
        n_init: int = 1,
        tol: float | str = "auto",
        max_iter: int = 100,
        warm_start: bool = False,
        random_state: Seed = None,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components, self.categories, self.probs_init = n_components, categories, probs_init
        self.weights_init, self.fixed, self.assignment = weights_init, fixed, assignment
        self.init_params, self.n_init, self.tol, self.max_iter = init_params, n_init, tol, max_iter
        self.warm_start, self.random_state = warm_start, random_state
        self.verbose, self.verbose_interval = verbose, verbose_interval

    @classmethod
    def from_parameters(
        cls,
        weights: ArrayLike,
        probs: Sequence[ArrayLike],
        categories: Sequence[ArrayLike] | None = None,
    ) -> Self:
        """Make a fitted mixture from its parameters. A fit starts from them.

        Parameters
        ----------
        weights : array-like of shape (k,)
        probs : list of d array-likes of shape (k, levels)
        categories : list of d lists, optional
            Each column's levels, by default 0, 1 and so on.

        Returns
        -------
        mixture : CategoricalMixture
        """
        weights = check_weights("weights", weights, np.size(weights))
        if categories is None:
            categories = [np.arange(np.shape(table)[-1]) for table in map(np.atleast_1d, probs)]
        levels = check_categories("categories", categories, len(probs))
        table = _check_probs("probs", probs, len(weights), levels)
        parameters = CategoricalParameters(weights, table, _sizes(levels))
        start = {"weights_init": weights.copy(), "probs_init": parameters.by_column}
        model = cls(len(weights), categories=[each.copy() for each in levels], **start)  # type: ignore[arg-type]
        model.categories_ = levels
        return model._adopt(parameters)

    def impute(self, X: DataLike) -> Any:
        """Replace each missing cell by its likeliest level, given the rest of its row.

        Parameters
        ----------
        X : array-like of shape (n, d)

        Returns
        -------
        filled : ndarray or frame of shape (n, d)
            A frame, with the labels and column types of ``X``, if that is one. An array holds
            objects, unless the levels are all numbers or all booleans.
        """
        source = self._source(X)
        fill, coded = self._parameters_for(source).impute, self._to_score(source)
        categories = self._categories()
        if is_frame(X):
            return labelled_like(X, categories, coded.map_chunks(fill))
        return coded.map_chunks(partial(_filled_labels, fill, categories))

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """Draw rows of labels, grouped by component.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows, n.

        Returns
        -------
        X : ndarray of shape (n, d)
            Of objects, unless the levels are all numbers or all booleans.
        y : ndarray of shape (n,)
            The component that each row came from.
        """
        parameters = self._parameters()
        d = len(parameters.sizes)
        components, rng = self._draw_components(parameters.weights, n_samples, d)
        codes = np.empty((d, n_samples), np.int32)
        ends = np.bincount(components, minlength=len(parameters.weights)).cumsum()
        for column, table in zip(codes, parameters.by_column, strict=True):
            for part, probs in zip(np.split(column, ends[:-1]), table, strict=True):
                part[:] = rng.choice(len(probs), len(part), p=probs / probs.sum())
        return decode(self._categories(), codes.T), components

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        return tags

    def _source(
        self, X: Any, weight: Any = None, labels: Any = None, extras: Mapping[Extra, Any] = {}
    ) -> Source:
        return super()._source(X, weight, labels, {LABEL_CELLS: None}).in_long_chunks()

    def _to_fit(self, source: Source, *, resume: bool) -> Source:
        is_new = not (resume and hasattr(self, "categories_"))
        if not is_new and len(self.categories_) != source.n_columns:
            self._check_columns(source, len(self.categories_))
        is_auto = isinstance(self.categories, str) and self.categories == "auto"
        if not is_auto:
            listed = check_categories("categories", self.categories, source.n_columns)
            if not is_new and list(map(list, listed)) != list(map(list, self._categories())):
                raise ValueError(
                    "partial_fit and warm_start cannot change categories. Call fit with "
                    "warm_start=False."
                )
            self.categories_ = listed
        source = held(source, _CELL_BYTES)
        if is_auto and is_new:
            self.categories_ = find_categories(source)
            self._warn_of_identifiers(source)
        elif is_auto and source.repeatable and "probs" not in self._fixed_names():
            self._add_levels(find_categories(source, self._categories()))
        coded = with_codes(source, codebook_of(self._categories()), np.float32)
        return super()._to_fit(coded, resume=resume)

    def _to_score(self, source: Source) -> Source:
        # A level that was listed in `categories`, but never occurred, is unseen too.
        tables = zip(codebook_of(self._categories()), self.probs_, strict=True)
        codebook = [
            {level: code for level, code in codes.items() if is_seen[code]}
            for codes, table in tables
            for is_seen in [np.any(table, axis=0)]
        ]
        return with_codes(source, codebook, np.float64)

    def _warn_of_identifiers(self, source: Source) -> None:
        most = max(_MANY_LEVELS, source.count_samples() / 2)
        if len(columns := np.flatnonzero(_sizes(self.categories_) > most)):
            place = name_columns(columns, source.column_names)
            warn(
                f"Most rows have a level of their own in {place}. "
                "Drop an identifier, and cut a measurement into bins."
            )

    def _add_levels(self, categories: list[Array]) -> None:
        """Renumber all that the model holds, for categories that include its own."""
        sizes, old = _sizes(categories), self._categories()
        if np.array_equal(sizes, _sizes(old)):
            return
        pairs = zip(codebook_of(old), codebook_of(categories), strict=True)
        places = [np.array([new[level] for level in own], np.intp) for own, new in pairs]
        if self._first_rows is not None:
            rows = self._first_rows.rows.copy()
            for column, moved in zip(rows.T, places, strict=True):
                seen = ~np.isnan(column)
                column[seen] = moved[column[seen].astype(np.intp)]
            self._first_rows = self._first_rows._replace(rows=rows)
        if (running := self._running) is not None:
            weight, counts = running.statistics
            self._running = running._replace(
                family=replace(running.family, sizes=sizes),  # type: ignore[type-var]
                statistics=LevelCounts(weight, widened(counts, places, sizes)),
            )
        if hasattr(self, "probs_"):
            weights, probs, _ = self._parameters()
            wider = CategoricalParameters(weights, widened(probs, places, sizes), sizes)
            self._store(CategoricalFamily(sizes=sizes).off_boundary(wider), np.dtype(float))
        self.categories_ = categories

    def _prepare(self, source: Source) -> tuple[Survey, Starter[CategoricalParameters]]:
        k, sizes = self.n_components, _sizes(self.categories_)
        subject = f"{k} classes of {sizes.sum():,} levels"
        check_cells_fit(k * int(sizes.sum()), subject, "Use fewer, or merge rare levels.")
        survey, probs, centres = Survey(source, k).enlarge_sample(int(sizes.sum())), None, None
        family = CategoricalFamily(self._fixed_names(), self.assignment == "hard", sizes=sizes)
        if self.probs_init is not None:
            probs = _check_probs("probs_init", self.probs_init, k, self.categories_)
            centres = family.centres(probs)
        make = partial(CategoricalParameters, sizes=sizes)
        return survey, self._starter(family, make, probs, centres)

    def _categories(self) -> list[Array]:
        categories = self.categories_
        if all(isinstance(levels, np.ndarray) for levels in categories):
            return categories
        return check_categories("categories_", categories, len(categories))

    def _store(self, parameters: CategoricalParameters, dtype: np.dtype[Any]) -> None:
        # Labels have no precision to follow, so the attributes are the fit itself.
        self._fitted = parameters
        self.__dict__.update(self._publish(parameters))

    def _parameters(self) -> CategoricalParameters:
        return self._read_attributes(set())

    def _publish(self, parameters: CategoricalParameters) -> dict[str, Any]:
        tables = [table.copy() for table in parameters.by_column]
        return {"weights_": parameters.weights.copy(), "probs_": tables}

    def _read_attributes(self, edited: set[str]) -> CategoricalParameters:
        for name in ("weights_", "probs_", "categories_"):
            self._require_fitted(name)
        weights = check_shares("weights_", self.weights_, np.size(self.weights_))
        categories = self._categories()
        probs = _check_probs("probs_", self.probs_, len(weights), categories)
        return CategoricalParameters(weights, probs, _sizes(categories))

    def _shape(self, parameters: CategoricalParameters) -> dict[str, Any]:
        return {"n_features": len(parameters.sizes), "n_components": len(parameters.weights)}

    def _free_parameters(self, k: int, d: int) -> dict[str, int]:
        return {"probs": k * sum(len(levels) - 1 for levels in getattr(self, "categories_", ()))}


def _sizes(categories: Sequence[Array]) -> Array:
    return np.array([len(levels) for levels in categories], np.int64)


def _filled_labels(fill: Any, categories: list[Array], chunk: Chunk) -> Array:
    return decode(categories, fill(chunk))


def _check_probs(name: str, value: Any, k: int, categories: Sequence[Array]) -> Floats:
    """Return the tables of all columns side by side."""
    sizes = _sizes(categories)
    if not hasattr(value, "__len__") or len(value) != len(sizes) or not len(sizes):
        raise ValueError(f"{name} must be a list with a table for each of {len(sizes)} column(s).")
    tables = [check_floats(f"{name}[{j}]", value[j], (k, int(n))) for j, n in enumerate(sizes)]
    probs = np.concatenate(tables, axis=1)
    is_bad = (probs < 0) | (np.abs(column_totals(probs, sizes) - 1) > _SUM_SLACK)
    if is_bad.any():
        component, level = np.argwhere(is_bad)[0]
        j = sizes.cumsum().searchsorted(level, "right")
        raise ValueError(f"{name}[{j}][{component}] must be probabilities that sum to 1.")
    return probs.clip(max=1)
