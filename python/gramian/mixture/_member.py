"""A Gaussian mixture as a member of another estimator, which may leave its size to BIC."""

import math
from dataclasses import fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gramian._base.checks import check_integer
from gramian._base.storage import rules
from gramian._base.types import Floats
from gramian._em.family import SingularComponentError
from gramian._gaussian.family import GaussianFamily, RegularisedFamily
from gramian._gaussian.incomplete import weaken_correlations
from gramian._gaussian.shrinkage import ROWS_PER_COLUMN
from gramian._sources import Source
from gramian._sources.sampling import as_sample
from gramian._stats.survey import Survey
from gramian.mixture._gaussian_mixture import GaussianMixture

# The owner has these options too, and passes them on.
_OPTIONS = ("covariance_type", "tol", "reg_covar", "max_iter", "n_init")
# The search ends after so many sizes in a row that do not lower BIC. One may be a poor optimum.
_PATIENCE = 2


class Floors(NamedTuple):
    """The fields of ``GaussianFamily`` that a part of the rows can take from all of them."""

    variance_floor: Floats
    rounding: Floats | None
    data_variances: Floats


class _Member(GaussianMixture):
    """Its owner has looked at the columns already, and does all the warning."""

    floors: Floors | None = None

    def _survey(self, source: Source) -> Survey:
        return Survey(source, self.n_components)

    def _gaussian_family(self, survey: Survey, **options: Any) -> GaussianFamily:
        family = super()._gaussian_family(survey, **options)
        if self.floors is not None:
            family = replace(family, **self.floors._asdict())
        if family.observed_share == 1 or not family.model.has_correlations:
            return family
        # With few complete rows, EM would crawl towards a singular covariance that fits only those.
        # So a row of uncorrelated columns is imagined, as it is for one Gaussian.
        source, sample = survey.source, as_sample([survey.first_draw])
        rows = source.count_samples() / (self.n_components if family.model.has_own_axes else 1)
        complete = rows * np.average(~np.isnan(sample.rows).any(axis=1), weights=sample.weight)
        if complete >= ROWS_PER_COLUMN * source.n_columns:
            return family
        return RegularisedFamily(**vars(family), regularise=partial(_weaken, rows / (rows + 1)))

    def as_plain(self) -> GaussianMixture:
        """Return the fit as one that can be saved."""
        plain: GaussianMixture = GaussianMixture()
        plain.__dict__.update(
            {name: value for name, value in vars(self).items() if name != "floors"}
        )
        if (running := self._running) is not None:
            own = {each.name: getattr(running.family, each.name) for each in fields(GaussianFamily)}
            plain._running = running._replace(family=GaussianFamily(**own))
        return plain


def _weaken(kept: float, covariances: Floats) -> Floats:
    # Starts may be compared with diagonal covariances.
    return (
        covariances if covariances.ndim == 2 else weaken_correlations(np.array([kept]), covariances)
    )


def survey_for(owner: Any, source: Source) -> Survey:
    """Check the owner's options and the cells. The survey's source is the one to fit."""
    check_integer("max_components", owner.max_components, least=1)
    probe = GaussianMixture(**_options(owner))
    probe._check_options()
    probe._check_model(source)
    return probe._survey(source)


def check_count(name: str, count: Any) -> int | None:
    """Return a number of components, or None for "auto"."""
    if isinstance(count, str):
        if count != "auto":
            raise ValueError(f"{name} must be 'auto' or an integer of at least 1, not {count!r}.")
        return None
    return check_integer(name, count, least=1)


def fit_member(
    owner: Any, source: Source, count: int | None, seed: int, floors: Floors | None = None
) -> GaussianMixture:
    """Fit ``count`` components, or add one at a time while BIC falls. One row is enough."""

    def fit(k: int) -> GaussianMixture:
        member = _Member(k, random_state=seed, **_options(owner))
        member.floors = floors
        with member._fitting(source):
            member._run(source, resume=False)
        return member.as_plain()

    best = fit(count or 1)
    if count is not None:
        return best
    n, d = source.count_samples(), source.n_columns
    lowest = _bic(best, source)
    for k in range(2, owner.max_components + 1):
        # BIC means nothing with more parameters than cells.
        if k > min(n, best.n_components + _PATIENCE) or best._count_parameters(k, d) >= n * d:
            break
        try:
            candidate = fit(k)
        except SingularComponentError:
            continue
        if not candidate.collapsed_ and (bic := _bic(candidate, source)) < lowest:
            best, lowest = candidate, bic
    return best


def member_rule(width: str) -> rules.Rule:
    """Return the rule for a stored member, whose number of columns ``width`` stands for."""
    is_fitted = rules.satisfies(
        lambda value: type(value) is GaussianMixture and hasattr(value, "n_features_in_"),
        "a fitted GaussianMixture",
    )
    columns = rules.same(width, rules.COUNT)
    return rules.both(
        is_fitted, lambda value, place, walk: columns(value.n_features_in_, place, walk)
    )


def _options(owner: Any) -> dict[str, Any]:
    return {name: getattr(owner, name) for name in _OPTIONS}


def _bic(mixture: GaussianMixture, source: Source) -> float:
    """Return BIC with weights that average under 1 scaled up to that, as shrinkage counts them."""
    n, count = source.count_samples(), mixture._count_parameters
    penalty = count(mixture.n_components, source.n_columns) * math.log(n)
    return penalty - 2 * n * mixture._score(source)
