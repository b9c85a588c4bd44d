"""The MAP estimate: the highest point of the PyMC model's density on the natural scale."""

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController

from ppl_em.bayes.density import Density
from ppl_em.data.observations import Array
from ppl_em.model.parameters import Params

_BLAS = ThreadpoolController()


def find_mode(
    density: Density, starts: Array, scale: Array, *, jacobian: bool = False, rounding: float = 0
) -> tuple[Params, float, bool]:
    """Climb from each start (start, coordinate): the best, its log density, and if it is a peak.

    `scale` is a rough posterior width for each coordinate, which makes the search free of units.
    `rounding` is the least step that a parameter can take, in such widths.
    Of equally high points the earliest wins, so that a ridge gives a repeatable answer.
    """
    log_density = density.function(jacobian=jacobian)

    def descend(shift: Array, start: Array) -> tuple[float, Array]:
        value, gradient = log_density(start + scale * shift)
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            return 1e300, np.zeros_like(shift)
        return -value, -gradient * scale

    best, highest, slope = starts[0], -np.inf, np.inf
    for start in starts:
        options = {"ftol": 1e-15, "gtol": 1e-7, "maxiter": 300}
        with _BLAS.limit(limits=1):  # threads only get in each other's way on so few numbers
            end = minimize(descend, 0 * start, (start,), "L-BFGS-B", jac=True, options=options)
        if -end.fun > highest + 1e-7 + 1e-13 * abs(end.fun):
            best, highest, slope = start + scale * end.x, -end.fun, np.abs(end.jac).max()
    level = slope < 1e-3 + 1e-7 * abs(highest) ** 0.5 + 10 * rounding
    return density.to_params(best), float(highest), bool(level)


def laplace(density: Density, peak: Array, scale: Array) -> Array | None:
    """The covariance that the curvature implies, in units of `scale`; None if this is no peak."""
    log_density, shifts, step = density.function(), np.diag(scale), 0.02
    slopes = log_density.at(peak - step * shifts)[1] - log_density.at(peak + step * shifts)[1]
    curvature = slopes * scale / (2 * step)
    values, vectors = np.linalg.eigh(np.nan_to_num(curvature + curvature.T) / 2)
    return (vectors / values) @ vectors.T if values.min() > 1e-6 else None
