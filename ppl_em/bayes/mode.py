"""The MAP estimate: the highest point of the PyMC model's density on the natural scale."""

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController

from ppl_em.bayes.density import Density, LogDensity
from ppl_em.data.observations import Array
from ppl_em.model.parameters import Params

STEP = 0.02  # of a difference, in posterior widths
FLAT = 1e-6  # with less curvature, a peak would be a thousand times as wide as expected

_BLAS = ThreadpoolController()


def find_mode(
    density: Density, starts: Array, scale: Array, *, jacobian: bool = False, rounding: float = 0
) -> tuple[Params, float, bool]:
    """Climb from each start (start, coordinate): the best, its log density, and if it is a peak.

    `scale` is a rough posterior width for each coordinate, which makes the search free of units.
    `rounding` is the least step that a parameter can take, in such widths.
    Of equally high points the earliest wins, so that a ridge gives a repeatable answer.
    """
    best, highest, steepest = starts[0], -np.inf, np.inf
    for start in starts:
        end, height, gradient = uphill(density.function(jacobian=jacobian), start, scale)
        if height > highest + 1e-7 + 1e-13 * abs(height):
            best, highest, steepest = end, height, np.abs(gradient).max()
    level = steepest < 1e-3 + 1e-7 * abs(highest) ** 0.5 + 10 * rounding
    return density.to_params(best), float(highest), bool(level)


def uphill(log_density: LogDensity, start: Array, scale: Array) -> tuple[Array, float, Array]:
    """Where SciPy's climb ends, with the log density there and its gradient in units of `scale`."""

    def descend(shift: Array) -> tuple[float, Array]:
        value, gradient = log_density(start + scale * shift)
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            return 1e300, np.zeros_like(shift)
        return -value, -gradient * scale

    options = {"ftol": 1e-15, "gtol": 1e-7, "maxiter": 300}
    with _BLAS.limit(limits=1):  # threads only get in each other's way on so few numbers
        end = minimize(descend, 0 * start, method="L-BFGS-B", jac=True, options=options)
    return start + scale * end.x, -end.fun, -end.jac


def curvature(density: Density, point: Array, scale: Array) -> Array:
    """Minus the Hessian, in units of `scale`."""
    log_density, shifts = density.function(), STEP * np.diag(scale)
    changes = log_density.at(point - shifts)[1] - log_density.at(point + shifts)[1]
    matrix = changes * scale / (2 * STEP)
    return np.nan_to_num(matrix + matrix.T) / 2


def laplace(curvature: Array) -> Array | None:
    """The covariance that it implies; None if this is no peak."""
    values, vectors = np.linalg.eigh(curvature)
    return (vectors / values) @ vectors.T if values.min() > FLAT else None
