"""Covariance models: what a mixture assumes of its components' covariances.

Arrays are in the core's shapes, which its ``form`` names: (k, d, d), (1, d, d) for one shared
matrix, or (k, d) for diagonals. A factor is the upper triangular U whose ``U @ U.T`` is the
precision, or the diagonal of that. A new model is a subclass and an entry in ``COVARIANCE_MODELS``.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from gramian import _gramian
from gramian._base.checks import check_choice
from gramian._base.storage.rules import Rule, array, cases, where
from gramian._base.types import Floats, Form, Statistics
from gramian._stats.groups import diagonals


class CovarianceModel(ABC):
    """The statistics, the estimate, the parameter count and the coordinates of one assumption."""

    name: str
    form: ClassVar[Form]
    # The axes of the public arrays, such as `covariances_`.
    axes: ClassVar[str]
    # Whether one matrix serves all the components.
    is_shared: ClassVar[bool] = False
    has_correlations: ClassVar[bool] = True
    # Whether each component has its own matrix, but `couple` must make them agree in part.
    is_coupled: ClassVar[bool] = False
    # mclust's name: whether volume, shape and orientation are Equal, Varying or the Identity.
    letters: str

    def __init__(self, name: str | None = None) -> None:
        self.name = name or self.name

    @property
    def has_own_volumes(self) -> bool:
        return self.letters[0] == "V"

    @property
    def has_own_shapes(self) -> bool:
        return self.letters[1] == "V"

    @property
    def has_own_axes(self) -> bool:
        return self.letters[2] == "V"

    @property
    def of_some_columns(self) -> "CovarianceModel":
        """The model that marginal and conditional covariances keep to."""
        return self

    def count_parameters(self, k: int, d: int) -> int:
        """Count the free numbers in k covariances."""
        copies, sizes = {"I": 0, "E": 1, "V": k}, (1, d - 1, d * (d - 1) // 2)
        return sum(copies[letter] * size for letter, size in zip(self.letters, sizes, strict=True))

    def constrain(self, covariances: Floats) -> Floats:
        """Return the likeliest covariances that the model allows, given those of its form."""
        return covariances

    def couple(self, covariances: Floats, weights: Floats, previous: Floats | None) -> Floats:
        """Make the components share what they must. The ``previous`` estimate is no likelier."""
        return _gramian.constrain_covariances(self.letters, weights, covariances, previous)

    def common_floor(self, floor: Floats) -> Floats:
        """Return the least variances that the model can keep to, given each column's own."""
        return floor

    def estimate(self, statistics: Statistics, ridge: float = 0.0) -> tuple[Floats, Floats, Floats]:
        """Return the weights, means and covariances, with ``ridge`` added to each variance."""
        weights, means, covariances = _gramian.gaussian_estimate(self.form, statistics, ridge=ridge)
        return weights, means, self.constrain(covariances)

    def per_matrix(self, values: Floats) -> Floats:
        """Sum the components' values (k, ...) over those that share a matrix."""
        return values.sum(axis=0, keepdims=True) if self.is_shared else values

    def about(self, statistics: Statistics, means: Floats) -> Statistics:
        """Take the scatters about these means: ``S + w (x̄ - μ)(x̄ - μ)ᵀ``."""
        shift = statistics.mean - means + statistics.mean_error
        scatter = statistics.scatter + self.outer(shift, statistics.weight)
        return Statistics(statistics.weight, means, 0 * shift, scatter)

    def public_shape(self, k: int, d: int) -> tuple[int, ...]:
        return tuple(k if axis == "k" else d for axis in self.axes.split())

    def to_public(self, matrices: Floats) -> Floats:
        return matrices[0] if self.is_shared else matrices

    def from_public(self, matrices: Floats, d: int) -> Floats:
        return matrices[None] if self.is_shared else matrices

    @abstractmethod
    def outer(self, vectors: Floats, weights: Floats) -> Floats:
        """Return ``w v vᵀ`` for each component's vector and weight, in the model's form."""

    @abstractmethod
    def independent(self, variances: Floats, k: int) -> Floats:
        """Return the covariances of k components that have these variances and no correlation."""

    @abstractmethod
    def blocks(self, covariances: Floats, k: int) -> Floats:
        """Return the covariances written out, as (k, d, d)."""

    @abstractmethod
    def coordinates(self, factors: Floats) -> list[Floats]:
        """Return unconstrained coordinates for the factors."""

    @abstractmethod
    def scales(self, weights: Floats, covariances: Floats, factors: Floats) -> list[Floats]:
        """Return about the root of each coordinate's Fisher information."""

    @abstractmethod
    def factors_at(self, coordinates: Floats, like: Floats) -> Floats:
        """Undo ``coordinates``."""


class Full(CovarianceModel):
    """A matrix for each component."""

    name, letters, axes = "full", "VVV", "k d d"
    form: ClassVar[Form] = "full"

    def outer(self, vectors: Floats, weights: Floats) -> Floats:
        roots = vectors * np.sqrt(weights)[:, None]
        stack = roots[None] if self.is_shared else roots[:, None]
        return np.asarray(_gramian.matmul(stack.mT, stack))

    def independent(self, variances: Floats, k: int) -> Floats:
        return np.repeat(np.diag(variances)[None], 1 if self.is_shared else k, axis=0)

    def blocks(self, covariances: Floats, k: int) -> Floats:
        return np.broadcast_to(covariances, (k, *covariances.shape[1:]))

    # The logarithms of a factor's diagonal, and the factor over its diagonal: minus the slopes of
    # each column on the earlier ones.

    def coordinates(self, factors: Floats) -> list[Floats]:
        pivots = diagonals(factors)
        return [np.log(pivots), factors / pivots[:, None]]

    def scales(self, weights: Floats, covariances: Floats, factors: Floats) -> list[Floats]:
        roots, deviations = np.sqrt(self.per_matrix(weights)), np.sqrt(diagonals(covariances))
        slopes = (roots[:, None] * deviations)[:, :, None] * diagonals(factors)[:, None]
        return [np.repeat(roots * 2**0.5, deviations.shape[1]), slopes]

    def factors_at(self, coordinates: Floats, like: Floats) -> Floats:
        count, d, _ = like.shape
        pivots = np.exp(coordinates[: count * d]).reshape(count, 1, d)
        return coordinates[count * d :].reshape(like.shape) * pivots


class Tied(Full):
    """One matrix for all components."""

    name, letters, form, axes, is_shared = "tied", "EEE", "tied", "d d", True


class Diagonal(CovarianceModel):
    """A variance for each component and column."""

    name, letters, form, axes, has_correlations = "diag", "VVI", "diag", "k d", False

    def outer(self, vectors: Floats, weights: Floats) -> Floats:
        return np.square(vectors) * weights[:, None]

    def independent(self, variances: Floats, k: int) -> Floats:
        return self.constrain(np.tile(variances, (k, 1)))

    def blocks(self, covariances: Floats, k: int) -> Floats:
        return covariances[:, :, None] * np.eye(covariances.shape[1])

    def coordinates(self, factors: Floats) -> list[Floats]:
        return [np.log(factors)]

    def scales(self, weights: Floats, covariances: Floats, factors: Floats) -> list[Floats]:
        return [np.repeat(np.sqrt(2 * weights), factors.shape[1])]

    def factors_at(self, coordinates: Floats, like: Floats) -> Floats:
        return np.exp(coordinates).reshape(like.shape)


class Spherical(Diagonal):
    """One variance for each component, which the core sees repeated along a diagonal."""

    name, letters, axes = "spherical", "VII", "k"

    def constrain(self, covariances: Floats) -> Floats:
        return self.from_public(covariances.mean(axis=1), covariances.shape[1])

    def common_floor(self, floor: Floats) -> Floats:
        return np.broadcast_to(floor.min(axis=-1, keepdims=True), floor.shape).copy()

    def to_public(self, matrices: Floats) -> Floats:
        return matrices[:, 0]

    def from_public(self, matrices: Floats, d: int) -> Floats:
        return np.repeat(matrices[:, None], d, axis=1)


class _Coupled(CovarianceModel):
    """One of mclust's forms that scikit-learn lacks (Celeux and Govaert, 1995)."""

    is_coupled = True

    def __init__(self, name: str) -> None:
        self.name = self.letters = name

    @property
    def of_some_columns(self) -> CovarianceModel:
        # Only covariances that are in proportion stay so.
        if not (self.has_own_shapes or self.has_own_axes):
            return self
        return COVARIANCE_MODELS["VVV" if self.has_correlations else "VVI"]


class CoupledFull(_Coupled, Full):
    """Matrices that share their volume, shape or orientation."""


class CoupledDiagonal(_Coupled, Diagonal):
    """Diagonals that share their volume or shape."""


class CoupledSpherical(_Coupled, Spherical):
    """One variance for all components and columns."""


FULL, TIED, DIAGONAL = Full(), Tied(), Diagonal()
SCIKIT_LEARN_MODELS = (FULL, TIED, DIAGONAL, Spherical())
MCLUST_MODELS = (
    CoupledSpherical("EII"),
    Spherical("VII"),
    *map(CoupledDiagonal, ("EEI", "VEI", "EVI")),
    Diagonal("VVI"),
    Tied("EEE"),
    *map(CoupledFull, ("VEE", "EVE", "VVE", "EEV", "VEV", "EVV")),
    Full("VVV"),
)
COVARIANCE_MODELS = {model.name: model for model in (*SCIKIT_LEARN_MODELS, *MCLUST_MODELS)}


def covariance_model(covariance_type: Any, name: str = "covariance_type") -> CovarianceModel:
    """Look up the model that a user's argument names."""
    check_choice(name, covariance_type, COVARIANCE_MODELS)
    return COVARIANCE_MODELS[covariance_type]


def in_own_form(rule: Rule) -> Rule:
    """Apply a rule for stored matrices with the form that the stored covariance type has."""
    forms = {name: where(rule, form=model.form) for name, model in COVARIANCE_MODELS.items()}
    return cases("covariance_type", **forms)


# The rule for a stored public array such as `covariances_`.
PUBLIC_SHAPE = cases(
    "covariance_type",
    **{name: array(model.axes, lists=True) for name, model in COVARIANCE_MODELS.items()},
)
