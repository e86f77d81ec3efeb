"""Choosing the number of components and the covariance type."""

from __future__ import annotations

import inspect
import math
import operator
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from gramian._base.checks import LEAST_WEIGHT, check_choice, check_integer, warn
from gramian._base.storage.state import Stored
from gramian._base.types import Array, DataLike
from gramian._em.family import SingularComponentError
from gramian._gaussian.covariances import MCLUST_MODELS, SCIKIT_LEARN_MODELS, covariance_model
from gramian._sources import Chunk
from gramian._sources.labels import read_labels
from gramian.mixture._base import BaseMixture
from gramian.mixture._contest import can_share_starts, run_contest
from gramian.mixture._gaussian_mixture import GaussianMixture
from gramian.mixture._likelihood import LikelihoodMixture, criteria

_CRITERIA = ("bic", "icl", "aic")
_FOUR_TYPES = tuple(model.name for model in SCIKIT_LEARN_MODELS)
_ROWS_SHOWN = 5
_Candidates = Sequence[tuple[Any, dict[str, Any]]]


@dataclass(frozen=True)
class Selection(Stored):
    """The outcome of :func:`select_mixture`. It prints as a table of the best candidates.

    Attributes
    ----------
    best_ : estimator
        The fit with the lowest criterion, of those that did not collapse.
    table_ : dict of ndarray
        A row for each candidate, in the columns ``n_components``, ``covariance_type``,
        ``log_likelihood``, ``n_parameters``, ``bic``, ``icl``, ``aic``, ``converged`` and
        ``collapsed``. A candidate that could not be fitted is collapsed, with NaN for its scores.
        The covariance type is empty for a family that has none.
    criterion : str

    References
    ----------
    Schwarz (1978). Estimating the dimension of a model. Annals of Statistics, 6(2).

    Biernacki, Celeux and Govaert (2000). Assessing a mixture model for clustering with the
    integrated completed likelihood. IEEE Transactions on Pattern Analysis and Machine
    Intelligence, 22(7).

    Examples
    --------
    >>> result = select_mixture([[0], [1], [2], [4]], [1, 2], "tied", random_state=0)
    >>> result.table_["n_parameters"].tolist()
    [2, 4]
    """

    best_: Any
    table_: dict[str, Array]
    criterion: str

    def __repr__(self) -> str:
        table, scores = self.table_, self.table_[self.criterion]
        ranked = [i for i in np.argsort(scores, kind="stable") if not table["collapsed"][i]]
        shown, name = ranked[:_ROWS_SHOWN], self.criterion.upper()
        columns = {
            "form": table["covariance_type"][shown].tolist(),
            "components": table["n_components"][shown].tolist(),
            "parameters": table["n_parameters"][shown].tolist(),
            "log-likelihood": [f"{value:.2f}" for value in table["log_likelihood"][shown]],
            name: [f"{value:.2f}" for value in scores[shown]],
            "behind": [f"{value:.2f}" for value in scores[shown] - scores[shown[0]]],
        }
        cells = [[title, *map(str, column)] for title, column in columns.items() if any(column)]
        padded = ([cell.rjust(max(map(len, column))) for cell in column] for column in cells)
        heading = f"{type(self.best_).__name__} by {name}: the best {len(shown)} of {len(scores)}"
        if lost := len(scores) - len(ranked):
            heading += f" ({lost} collapsed)"
        return "\n".join([heading, *map("  ".join, zip(*padded, strict=True))])


def select_mixture(
    X: DataLike,
    n_components: int | Iterable[int] = range(1, 10),
    covariance_types: str | Iterable[str] = _FOUR_TYPES,
    criterion: str = "bic",
    *,
    sample_weight: ArrayLike | None = None,
    estimator: Any = None,
    **options: Any,
) -> Selection:
    """Fit a mixture of each size and covariance type, and pick the best.

    Gaussian and Student mixtures of one size share their starts, and their passes over rows that
    are not in memory. A candidate far behind the best is not converged as closely as a lone fit.

    Parameters
    ----------
    X : array-like of shape (n, d)
    n_components : int or iterable of int, default=range(1, 10)
    covariance_types : str, iterable of str or "all", optional
        By default "full", "tied", "diag" and "spherical". "all" is mclust's 14 forms.
    criterion : {"bic", "icl", "aic"}, default="bic"
        ICL favours components that do not overlap, and AIC larger models.
    sample_weight : array-like of shape (n,), optional
    estimator : mixture or its class, optional
        What to search in place of :class:`GaussianMixture`, such as ``StudentMixture(df=4)`` or
        ``PoissonMixture()``. It is cloned, and its own size and covariance type are replaced.
    **options
        Options for every candidate, and arguments of its ``fit``, such as ``exposure``. With
        ``labels``, sizes too small for them are left out, and rows are scored unlabelled.

    Returns
    -------
    result : Selection
        The winner in ``best_``, and every candidate's scores in ``table_``.

    Warns
    -----
    UserWarning
        If the winner has the most components of those tried, or the fewest and could have fewer, or
        has under two rows for each.

    Examples
    --------
    >>> import gramian as gr
    >>> from sklearn.datasets import load_iris
    >>> gr.select_mixture(load_iris().data, range(1, 4), "all", random_state=0)
    GaussianMixture by BIC: the best 5 of 42
    form  components  parameters  log-likelihood     BIC  behind
     VEV           2          26         -215.73  561.73    0.00
     VEV           3          38         -186.07  562.55    0.82
     VVV           2          29         -214.35  574.02   12.29
     VVV           3          44         -180.19  580.84   19.11
     VVE           3          32         -214.05  588.45   26.72
    """
    check_choice("criterion", criterion, _CRITERIA)
    template, beside = _template(estimator, options)
    counts, kinds = _counts(n_components), _kinds(template, covariance_types)
    source = template._source(X, sample_weight)
    source.require_repeatable("select_mixture")
    if (weight := source.keep_sparse().reduce(_total_weight, operator.add)) <= LEAST_WEIGHT:
        raise ValueError(
            "X has only 1 sample, or a total weight of 1 or less, and the criteria count rows by "
            "weight. Add rows, or scale the weights up to counts."
        )
    rows, candidates, least, most = [], [], 1, source.count_samples()
    if (labels := beside.get("labels")) is not None:
        labelled = template._source(X, sample_weight, labels).keep_sparse()
        least = labelled.reduce(partial(_components_needed, max(counts)), max)
        counts = [k for k in counts if k >= least]
    for kind, k in product(kinds, counts):
        model = copy(template)
        vars(model).update({"n_components": k} | ({"covariance_type": kind} if kind else {}))
        model._check_options()
        row = {"n_components": k, "covariance_type": kind}
        row |= {"n_parameters": model._count_parameters(k, source.n_columns) if kind else 0}
        row |= dict.fromkeys(("log_likelihood", *_CRITERIA), math.nan)
        row |= {"converged": False, "collapsed": True}
        rows.append(row)
        if k <= most:
            candidates.append((model, row))
    with _progress(len(candidates), template.verbose) as advance:
        if candidates and not beside and can_share_starts(template):
            best = run_contest(candidates, source, criterion, advance)
        else:
            beside |= {"sample_weight": sample_weight}
            best = _fit_each(candidates, X, beside, weight, criterion, advance)
    if best is None:
        raise ValueError(
            "Every candidate collapsed or had too few rows. "
            "Include fewer components or simpler covariance types."
        )
    _warn_about_winner(best, counts, least, most)
    return Selection(best, {name: np.array([row[name] for row in rows]) for name in row}, criterion)


def _template(estimator: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Return the model that the candidates are copies of, and the options that its fit takes."""
    estimator = GaussianMixture if estimator is None else estimator
    model = estimator() if isinstance(estimator, type) else estimator
    if not isinstance(model, BaseMixture):
        library = type(model).__module__.partition(".")[0]
        raise TypeError(
            "estimator must be one of gramian's own mixtures, such as gramian.GaussianMixture() or "
            f"gramian.StudentMixture(), not {estimator!r} from {library}."
        )
    if not isinstance(model, LikelihoodMixture):
        raise TypeError(
            f"estimator cannot be a {type(model).__name__}, which has no BIC. Fit it once with "
            "plenty of components, and its prior switches off those that it does not need."
        )
    own = model.get_params().keys() - {"covariance_type"}
    of_fit = inspect.signature(model.fit).parameters.keys() - {"y", "checkpoint"}
    if unknown := sorted(options.keys() - own - of_fit):
        raise TypeError(f"select_mixture got an unexpected keyword argument {unknown[0]!r}.")
    beside = {name: options.pop(name) for name in of_fit & options.keys()}
    return clone(model).set_params(**options), beside


def _counts(n_components: Any) -> list[int]:
    counts = list(n_components) if np.iterable(n_components) else [n_components]
    if not counts:
        raise ValueError("n_components must list at least one choice.")
    return [check_integer("Each of n_components", k, least=1) for k in counts]


def _kinds(template: Any, covariance_types: Any) -> list[str]:
    if not hasattr(template, "covariance_type"):
        if covariance_types is not _FOUR_TYPES:
            raise ValueError(f"{type(template).__name__} has no covariance_types. Leave them out.")
        return [""]
    if isinstance(covariance_types, str) or not np.iterable(covariance_types):
        is_all = covariance_types == "all"
        covariance_types = [model.name for model in MCLUST_MODELS] if is_all else [covariance_types]
    if not (kinds := list(covariance_types)):
        raise ValueError("covariance_types must list at least one choice.")
    return [covariance_model(kind, "Each of covariance_types").name for kind in kinds]


def _components_needed(most: int, chunk: Chunk) -> int:
    return int(read_labels(most, chunk).max(initial=0)) + 1


def _total_weight(chunk: Chunk) -> float:
    return len(chunk.rows) if chunk.weight is None else float(chunk.weight.sum())


@contextmanager
def _progress(total: int, verbose: int) -> Iterator[Callable[[int], Any]]:
    if not verbose:
        yield int
        return
    from tqdm.auto import tqdm

    with tqdm(desc="Candidates", total=total) as bar:
        yield bar.update


def _fit_each(
    candidates: _Candidates,
    X: DataLike,
    beside: dict[str, Any],
    weight: float,
    criterion: str,
    advance: Callable[[int], Any],
) -> Any:
    """Fill in each model's row from a fit of its own, and return the best, or None."""
    best, lowest = None, math.inf
    for unfitted, row in candidates:
        model = clone(unfitted)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)  # The table tells.
                model.fit(X, **beside)
        except SingularComponentError:
            continue
        finally:
            advance(1)
        scored = {name: value for name, value in beside.items() if name != "labels"}
        count = model._count_parameters(model.n_components, model.n_features_in_)
        log_likelihood = model.score(X, **scored) * weight
        row.update(criteria(count, log_likelihood, 0.0, weight), icl=model.icl(X, **scored))
        row.update(n_parameters=count, converged=model.converged_)
        row["collapsed"] = bool(getattr(model, "collapsed_", ()))
        if not row["collapsed"] and row[criterion] < lowest:
            best, lowest = model, row[criterion]
    return best


def _warn_about_winner(best: Any, counts: list[int], least: int, rows: float) -> None:
    if best.max_iter and not best.converged_:
        warn("The best mixture did not converge. Raise max_iter.", ConvergenceWarning)
    k, fewest, most = best.n_components, min(counts), max(counts)
    if k > fewest and 2 * k > rows:
        warn(
            f"The best mixture has {k} components for only {rows:g} rows, so it follows single "
            "rows and the criterion means little. Try fewer components."
        )
    elif fewest < most and (k == most or k == fewest > least):
        edge, remedy = ("most", "more") if k == most else ("fewest", "fewer")
        warn(
            f"The best mixture has {k} components, the {edge} that were tried, so {remedy} may be "
            "better still. Widen the range of n_components.",
        )
