"""Profile limits that EM cannot find: of a derived quantity, or where two components meet.

The limits are a quantity's least and greatest values over all parameters whose log-likelihood is
within Z²/2 of the maximum, with the components in order. SciPy climbs to them, from the fit and
from the parameters' profiles.
"""

from collections.abc import Callable
from functools import cache
from itertools import combinations

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.result import Fit
from ppl_em.em.starts import even_start, off_edges
from ppl_em.model.labels import relabel
from ppl_em.model.parameters import Params
from ppl_em.model.uncertainty import Z

STEP = 1e-5  # in a numerical gradient, of about a standard error
SLACK = 1e-4  # in log-likelihood, by which an end may miss the region
ENDLESS = 1e5  # standard errors from the estimate, beyond which there is no limit
STARTS = 2  # from the profiles, for each limit
AGREEMENT = 0.01  # standard errors by which a settled search may fall short of the furthest point


class Region:
    """The likelihood region, in coordinates where it is roughly a ball of radius Z."""

    @np.errstate(all="ignore")
    def __init__(self, fit: Fit, inside: list[Array]) -> None:
        """`inside` holds points that are known to be in it."""
        self.fit, self.problem, self.mixture = fit, fit.problem, fit.model.mixture
        packing = self.packing = self.mixture.packing
        self.inside = self.sorted(np.array([packing.pack(fit.params), *inside]))
        self.origin = self.feasible(
            off_edges(self.problem, self.inside[:1], even_start(self.problem))
        )[0]
        found = self.mixture.information(fit.model.cells, packing.unpack(self.origin), False)
        curvatures, axes = np.linalg.eigh(np.nan_to_num(found.observed))
        self.directions = found.directions
        self.axes = axes / np.sqrt(np.abs(curvatures) + 1)  # so a ridge too has a finite length
        self.basis = self.directions @ self.axes

        pairs = [pair for group in self.mixture.exchangeable for pair in combinations(group, 2)]
        self.first, self.second = np.array(pairs, dtype=int).reshape(-1, 2).T
        self.matched = self.mixture.needs_matching(fit.params)
        apart = self.differences(fit.params)
        self.apart = apart / np.maximum(np.vecdot(apart, apart), 1e-300)[:, None]

    def differences(self, params: Params) -> Array:
        """Between each pair of components, in whatever tells them apart: (..., pair, feature)."""
        if self.matched:
            places = self.mixture.features(params, self.fit.params)
        else:
            places = self.mixture.family.mean(params)[..., None]
        return places[..., self.second, :] - places[..., self.first, :]

    def feasible(self, points: Array) -> Array:
        return self.problem.feasible(np.clip(points, *self.packing.bounds))

    def sorted(self, points: Array) -> Array:
        return self.packing.pack(
            relabel(self.mixture, self.packing.unpack(points), self.fit.params)
        )

    def points(self, x: Array) -> Array:
        return self.feasible(self.origin + np.atleast_2d(x) @ self.basis.T)

    def margins(self, points: Array) -> Array:
        """Each is positive inside: the log-likelihood's, then the gaps that keep labels sorted."""
        log_likelihood = np.nan_to_num(self.problem.step(points)[1], nan=-np.inf)
        drop = np.minimum(self.fit.log_likelihood - log_likelihood, 1e300)
        gaps = np.vecdot(self.differences(self.packing.unpack(points)), self.apart)
        return np.column_stack([np.arcsinh(Z**2 / 2 - drop), gaps])

    def climb(self, height: Callable[[Array], Array], start: Array) -> tuple[Array, bool]:
        """Where the `height` of packed points is greatest, and whether the search settled there."""
        from scipy.optimize import minimize  # slow to import, and seldom needed

        (lower, upper), steps = self.packing.bounds, STEP * np.linalg.norm(self.axes, axis=1)
        nudges = np.multiply.outer([1, -1], (self.directions * steps).T)

        @cache
        def at(*x: float) -> tuple[Array, Array]:
            """The loss and the margins, and gradients that never step over an edge."""
            point = self.points(np.array(x))
            near = point + nudges
            within = ((near >= lower) & (near <= upper)).all(axis=-1, keepdims=True)
            points = self.feasible(np.vstack([point, *np.where(within, near, point)]))
            loss = np.nan_to_num(-np.arcsinh(height(points)), nan=1e3)
            table = np.column_stack([loss, self.margins(points)])
            up, down = np.split(table[1:], 2)
            gradients = (up - down) / (np.maximum(within.sum(axis=0), 1) * steps[:, None])
            return table[0], np.nan_to_num(gradients.T @ self.axes)

        edges = np.concatenate([self.origin - lower, upper - self.origin])
        rows = np.nan_to_num(
            np.vstack([self.basis, -self.basis]) / edges[:, None], posinf=0, neginf=0
        )
        constraints = {
            "type": "ineq",
            "fun": lambda x: np.append(at(*x)[0][1:], 1 - 1e-9 + rows @ x),
            "jac": lambda x: np.vstack([at(*x)[1][1:], rows]),
        }
        found = minimize(
            lambda x: at(*x)[0][0],
            np.linalg.lstsq(self.basis, start - self.origin)[0],
            jac=lambda x: at(*x)[1][0].copy(),
            method="SLSQP",
            constraints=constraints,
            options={"ftol": 1e-7, "maxiter": 80},
        )
        return self.points(found.x)[0], found.success

    @np.errstate(all="ignore")
    def limit(self, place: int, sign: int) -> float:
        """A quantity's upper limit, or with sign −1 its lower. NaN if no search settled there."""
        centre = self.mixture.measure(self.fit.params)[place]

        def change(points: Array) -> Array:
            return self.mixture.measure(self.packing.unpack(points))[:, place] - centre

        # The unit is how fast the quantity changes in the region: about its standard error.
        rate = np.linalg.norm(change(self.points(0.01 * np.eye(len(self.axes))))) / 0.01
        unit = sign * (rate if rate > 1e-12 * abs(centre) else 1.0)
        known = change(self.inside) / unit
        starts = self.origin, *self.inside[np.argsort(-known)[:STARTS]]
        runs = [self.climb(lambda x: change(x) / unit, start) for start in starts]
        ends, settled = map(np.array, zip(*runs, strict=True))

        reach = np.where(
            self.margins(ends)[:, 0] > -SLACK, change(self.sorted(ends)) / unit, np.nan
        )
        furthest = np.nanmax([*reach, *known], initial=0)
        if furthest > ENDLESS:
            return sign * np.inf
        return centre + unit * furthest if (reach[settled] > furthest - AGREEMENT).any() else np.nan
