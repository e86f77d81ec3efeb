"""Between scikit-learn's arrays, which users may set by hand, and the core's parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gramian import _gramian
from gramian._base.checks import check_floats, check_shares
from gramian._base.storage.rules import array
from gramian._base.types import Array, Floats, Form
from gramian._gaussian.covariances import PUBLIC_SHAPE, CovarianceModel, covariance_model
from gramian._gaussian.parameters import GaussianParameters
from gramian._stats.groups import diagonals
from gramian.linalg._arguments import require_symmetric
from gramian.mixture._arguments import check_table

# Each says all there is to say about spread. Of those that a user has set, the first is used.
SPREADS = ("precisions_cholesky_", "covariances_", "precisions_")
# How what `publish` gives is stored.
ATTRIBUTES = {"weights_": array("k", lists=True), "means_": array("k d", lists=True)}
ATTRIBUTES |= dict.fromkeys(SPREADS, PUBLIC_SHAPE)


def publish(parameters: GaussianParameters) -> dict[str, Array]:
    """Return the fitted attributes, in scikit-learn's shapes."""
    model = parameters.model
    precisions = _gramian.gaussian_precisions(model.form, parameters.factors)
    spreads = map(model.to_public, (parameters.factors, parameters.covariances, precisions))
    centres = {"weights_": parameters.weights, "means_": parameters.means}
    return centres | dict(zip(SPREADS, spreads, strict=True))


def read_attributes(
    attributes: Mapping[str, Any],
    edited: set[str],
    fitted: GaussianParameters | None,
    spreads: Sequence[str] = SPREADS,
) -> GaussianParameters:
    """Return the ``fitted`` parameters, changed where an attribute was ``edited``."""
    model = covariance_model(attributes["covariance_type"])
    means = check_table("means_", attributes["means_"])
    weights = check_shares("weights_", attributes.get("weights_", ()), len(means))
    if fitted is not None and fitted.means.shape == means.shape:
        means = means if "means_" in edited else fitted.means
        if edited.isdisjoint(spreads):
            return fitted._replace(weights=weights, means=means)
    plain = next(name for name in spreads if not name.startswith("precision"))
    name = next((name for name in spreads if name in edited), plain)
    spread = read_spread(name, attributes.get(name, ()), model, *means.shape)
    return GaussianParameters(model.name, weights, means, *spread)


def read_spread(
    name: str, value: Any, model: CovarianceModel, k: int, d: int
) -> tuple[Floats, Floats]:
    """Return covariances and factors from the array called ``name``, in scikit-learn's shape."""
    matrices = model.from_public(check_floats(name, value, model.public_shape(k, d)), d)
    try:
        if name == "precisions_cholesky_":
            return _from_factors(model.form, matrices)
        if matrices.ndim == 3:
            require_symmetric(model.to_public(matrices), name)
            matrices = np.ascontiguousarray((matrices + matrices.mT) / 2)
        if not name.startswith("precision"):
            return _gramian.gaussian_factor(model.form, matrices)[:2]
        return _gramian.gaussian_from_precisions(model.form, matrices)
    except _gramian.NotPositiveDefiniteError as error:
        owner = name if model.is_shared else f"{name}[{error.index[0]}]"
        raise ValueError(
            f"{owner} must be positive definite, but fails at column {error.pivot}."
        ) from None


def _from_factors(form: Form, factors: Floats) -> tuple[Floats, Floats]:
    if factors.ndim == 2:
        return _gramian.gaussian_from_precisions(form, factors**2)
    # A lower triangle, as from cholesky(inv(covariance)), serves in scikit-learn too.
    precisions: Array = _gramian.matmul(factors, factors.mT)
    covariances, upper = _gramian.gaussian_from_precisions(form, precisions)
    usable = not np.tril(factors, -1).any() and diagonals(factors).min() > 0
    return covariances, factors if usable else upper
