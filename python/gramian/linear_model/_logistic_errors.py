"""The standard errors of an unpenalised logistic regression."""

import numpy as np

from gramian import _gramian
from gramian._base.types import Array, Floats
from gramian._optimize.coordinates import Coordinates
from gramian._optimize.newton import FactoredHessian
from gramian._optimize.objective import Objective
from gramian.linear_model._direct import SPAN_SLACK
from gramian.linear_model._inference import Inference, mark_unknown
from gramian.linear_model._sandwich import Estimate, sandwich


def logistic_errors(
    objective: Objective, coordinates: Coordinates, theta: Floats, inference: Inference
) -> tuple[Inference, Floats]:
    """Return the completed record, and the errors (k, d + 1) with the intercepts' last."""
    hessian = objective.at(theta, hessian=True).hessian
    k, units, origin = len(theta), objective.units, coordinates.origin
    assert hessian is not None
    scaled = FactoredHessian(hessian, k).whitener()
    whitener = scaled * (units / objective.weight**0.5)
    # The Jacobian J of coef_ and intercept_ in those of the pass. Their covariance is J inv(H) Jᵀ.
    axes = np.eye(len(origin)) if coordinates.axes is None else coordinates.axes
    jacobian = np.zeros((len(origin) + 1, len(units)))
    jacobian[:-1, :-1] = axes.T
    jacobian[-1] = np.append(-(axes * origin).sum(axis=1), 1)
    roots: Array = np.array([_gramian.matmul(jacobian, whitener[:, score].T) for score in range(k)])

    unit = objective.weight / inference.rows
    errors = np.sqrt(np.square(roots).sum(axis=2) * unit)
    unknown = np.square(axes[units[:-1] > 0]).sum(axis=0) < 1 - SPAN_SLACK
    errors[:, np.append(unknown, origin[unknown].any())] = np.inf
    if inference.cov_type == "classical":
        root = roots[:, :-1].reshape(-1, len(whitener)) * unit**0.5
        covariance = _gramian.mirrored(_gramian.matmul(root, root.T))[None]
        return inference._replace(covariance=mark_unknown(covariance, errors[:, :-1])), errors
    estimate = Estimate(
        objective.source,
        objective.loss,
        objective.centre,
        theta * units,
        whitener.reshape(len(whitener), -1),
        roots.reshape(-1, len(whitener)),
        float(np.square(scaled).sum(axis=0).max()),
        max(k - 1, 1) * int(np.count_nonzero(units)),
        unit,
    )
    return sandwich(estimate, inference, errors)
