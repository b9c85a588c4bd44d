"""Profile limits that EM cannot find: of a derived quantity, or where two components meet.

The limits are a quantity's least and greatest values over all parameters whose log-likelihood is
within Z²/2 of the maximum, with the components in order. SciPy climbs to them, from the fit and
from the parameters' profiles.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import combinations

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.result import Fit
from ppl_em.em.starts import even_start, off_edges
from ppl_em.intervals.information import information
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
    def __init__(self, fit: Fit, inside: Array, errors: Array) -> None:
        """`inside` holds points known to be in it, and `errors` the quantities' standard errors."""
        self.fit, self.problem, self.mixture = fit, fit.problem, fit.model.mixture
        packing = self.packing = self.mixture.packing
        best = off_edges(self.problem, packing.pack(fit.params), even_start(self.problem))
        self.origin = self.problem.feasible(best[None])[0]
        found = information(replace(fit, params=packing.unpack(self.origin)))
        curvatures, axes = np.linalg.eigh(np.nan_to_num(found.observed))
        self.directions = found.directions
        self.axes = axes / np.sqrt(np.abs(curvatures) + 1)  # so a ridge too has a finite length
        self.lengths = np.linalg.norm(self.axes, axis=1)

        inside = np.vstack([packing.pack(fit.params), *inside])
        self.inside = packing.pack(relabel(self.mixture, packing.unpack(inside), fit.params))
        self.errors = errors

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

    def points(self, x: Array) -> Array:
        return self.origin + x @ (self.directions @ self.axes).T

    def margins(self, points: Array) -> Array:
        """Each is positive inside: the log-likelihood's, then the gaps that keep labels sorted."""
        log_likelihood = np.nan_to_num(self.problem.step(points)[1], nan=-np.inf)
        drop = np.minimum(self.fit.log_likelihood - log_likelihood, 1e300)
        gaps = np.vecdot(self.differences(self.packing.unpack(points)), self.apart)
        return np.column_stack([np.arcsinh(Z**2 / 2 - drop), gaps])

    def sorted_values(self, points: Array, place: int) -> Array:
        params = relabel(self.mixture, self.packing.unpack(points), self.fit.params)
        return self.mixture.measure(params)[..., place]

    def feasible(self, points: Array) -> Array:
        return self.problem.feasible(np.clip(points, *self.packing.bounds))

    def climb(self, start: Array, place: int, centre: float, unit: float) -> tuple[Array, bool]:
        """Where (quantity − centre) / unit is greatest, and whether the search settled there."""
        from scipy.optimize import minimize  # slow to import, and seldom needed

        (lower, upper), basis = self.packing.bounds, self.directions @ self.axes
        known: dict[bytes, tuple[Array, Array]] = {}

        def at(x: Array) -> tuple[Array, Array]:
            """The objective and the margins, and gradients that never step over an edge."""
            if (key := x.tobytes()) not in known:
                point, steps = self.feasible(self.points(x)[None])[0], STEP * self.lengths
                near = point + np.array([[[1]], [[-1]]]) * (self.directions * steps).T
                within = ((near >= lower) & (near <= upper)).all(axis=-1, keepdims=True)
                points = self.feasible(np.vstack([point, *np.where(within, near, point)]))
                values = self.mixture.measure(self.packing.unpack(points))[:, place]
                objective = np.nan_to_num(np.arcsinh((centre - values) / unit), nan=1e3)
                table = np.column_stack([objective, self.margins(points)])
                up, down = np.split(table[1:], 2)
                gradients = (up - down) / (np.maximum(within.sum(axis=0), 1) * steps[:, None])
                known[key] = table[0], np.nan_to_num(gradients.T @ self.axes)
            return known[key]

        edges = np.concatenate([self.origin - lower, upper - self.origin])
        bounded = np.isfinite(edges) & np.tile(basis.any(axis=1), 2)
        rows = np.vstack([basis, -basis])[bounded] / edges[bounded, None]
        constraints = {
            "type": "ineq",
            "fun": lambda x: np.append(at(x)[0][1:], 1 - 1e-9 + rows @ x),
            "jac": lambda x: np.vstack([at(x)[1][1:], rows]),
        }
        first = np.linalg.lstsq(basis, start - self.origin, rcond=None)[0]
        found = minimize(
            lambda x: at(x)[0][0],
            first,
            jac=lambda x: at(x)[1][0].copy(),
            method="SLSQP",
            constraints=constraints,
            options={"ftol": 1e-7, "maxiter": 80},
        )
        return self.feasible(self.points(found.x)[None])[0], bool(found.success)

    @np.errstate(all="ignore")
    def limit(self, place: int, sign: int) -> float:
        """A quantity's upper limit, or with sign −1 its lower. NaN if no search settled there."""
        centre = self.mixture.measure(self.fit.params)[place]
        unit = sign * self._unit(place, centre)
        known = (self.sorted_values(self.inside, place) - centre) / unit
        starts = self.origin, *self.inside[np.argsort(-known)[:STARTS]]
        runs = [self.climb(start, place, centre, unit) for start in starts]
        ends, settled = map(np.array, zip(*runs, strict=True))

        valid = self.margins(ends)[:, 0] > -SLACK
        reach = np.where(valid, (self.sorted_values(ends, place) - centre) / unit, np.nan)
        furthest = np.nanmax([*reach, *known], initial=0)
        if furthest > ENDLESS:
            return sign * np.inf
        return centre + unit * furthest if (reach[settled] > furthest - AGREEMENT).any() else np.nan

    def _unit(self, place: int, centre: float) -> float:
        """A quantity's standard error, or failing that about how fast it changes in the region."""
        around = self.feasible(self.points(0.01 * np.eye(len(self.axes))))
        rate = float(np.linalg.norm(self.sorted_values(around, place) - centre)) / 0.01
        return next((x for x in (self.errors[place], rate) if x > 1e-12 * abs(centre)), 1.0)
