"""The marginals of sorted parameters, in a finite mixture of conjugate posteriors.

Given an allocation, the components are independent. Sorting them couples them again, but only
through one-dimensional integrals, which Gauss–Legendre panels take to about ten digits.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from ppl_em.data.observations import Array
from ppl_em.em.problem import blocks
from ppl_em.em.variational import Variational
from ppl_em.model.labels import standard_order
from ppl_em.model.parameters import Params
from ppl_em.model.priors import Beta, Dirichlet

ORDER = 8
NODES, NODE_WEIGHTS = legendre.leggauss(ORDER)  # on −1 to 1
# For each node, the integral of the polynomial that is 1 there and 0 at the others.
INTEGRALS = legendre.legint(np.linalg.inv(legendre.legvander(NODES, ORDER - 1)), lbnd=-1)
FINE = np.linspace(-1, 1, 1_000)  # straight lines between these place a limit to 10⁻⁶ sds
FLOOR = -200  # of a log density: the exponential is slow where it underflows
LARGEST = 300  # on the real line, so that the square of its exponential is finite


class Marginal(NamedTuple):
    summary: Array  # the mean, the sd and the 95% limits
    curve: Array  # rows of x and density


class Panels:
    """Stretches of the real line, end to end, that are fine wherever one of the posteriors is."""

    def __init__(self, posteriors: Any) -> None:
        centres, variances = posteriors.real_moments()
        sds = np.sqrt(variances)
        # Tails are Gaussian for a narrow posterior, and exponential for a wide one.
        margin = 8 * sds + 20 * np.minimum(variances, sds)
        fine = 1.5 * np.minimum(sds, 0.8)
        edges, last = [(centres - margin).min()], (centres + margin).max()
        while edges[-1] < last:
            near = np.maximum(fine, 0.35 * np.abs(edges[-1] - centres)).min()
            edges.append(edges[-1] + min(near, max(1.2, 0.35 * abs(edges[-1] - centres.max()))))
        self.from_real, self.halves = posteriors.from_real, np.diff(edges)[:, None] / 2
        self.middles = np.array(edges[1:])[:, None] - self.halves
        self.nodes, self.weights = self.points(NODES), (self.halves * NODE_WEIGHTS).ravel()

    def points(self, within: Array) -> Array:
        return (self.middles + self.halves * within).ravel()

    def pdf(self, posteriors: Any) -> Array:
        """Each one's density at the nodes: (..., node)."""
        arguments = np.stack([*posteriors.arguments.values()], axis=-1)
        logs = arguments @ self.from_real(self.nodes)[2] - posteriors.log_normaliser()[..., None]
        return np.exp(np.maximum(logs, FLOOR)) - np.exp(FLOOR)

    def cdf(self, pdf: Array, within: Array = NODES) -> Array:
        """At these places in each panel, by the polynomial through its nodes."""
        batch = pdf.shape[:-1]
        scaled = pdf.reshape(*batch, -1, ORDER) * self.halves
        whole = scaled @ NODE_WEIGHTS
        before = whole.cumsum(axis=-1) - whole
        return (before[..., None] + scaled @ legendre.legval(within, INTEGRALS)).reshape(*batch, -1)

    def marginal(self, pdf: Array, scale: float = 1) -> Marginal:
        """Of the parameter that has this density on the real line, times `scale`."""
        values, log_slope, _ = self.from_real(np.minimum(self.nodes, LARGEST))
        mass = pdf * self.weights
        mean = mass @ values
        sd = np.sqrt(mass @ (values - mean) ** 2)
        limits = self.from_real(np.interp([0.025, 0.975], self.cdf(pdf, FINE), self.points(FINE)))
        body = np.abs(mass.cumsum() - 0.5) < 0.5 - 1e-6
        curve = np.array([scale * values[body], pdf[body] * np.exp(-log_slope[body]) / scale])
        return Marginal(scale * np.array([mean, sd, *limits[0]]), curve)


@np.errstate(over="ignore")
def marginals(
    problem: Variational, points: Array, chances: Array, like: Params | None
) -> list[Marginal]:
    """Of each free entry, from the packed posterior and the probability of each allocation."""
    mixture, q = problem.mixture, problem.to_q(points)
    components, panels = mixture.components, Panels(q.components)
    free_weights, free = np.split(mixture.estimated, 2)
    places = np.arange(components) if like is None else standard_order(mixture, like)
    densities = np.zeros((components, len(panels.nodes)))
    # P(allocation, and its component k ends in place j). Those fixed alike are never exchanged.
    ranks = chances[:, None, None] * np.diag(~free)
    for part in blocks(len(chances), densities.size):
        pdf = panels.pdf(problem.to_q(points[part]).components).swapaxes(0, 1)
        cdf = panels.cdf(pdf)
        for group in mixture.exchangeable:
            for k in group[free[group]]:
                # by_rank[r]: k's density, jointly with exactly r others of its group lying lower.
                by_rank = [pdf[k]]
                for other in group[group != k]:
                    lower = [each * cdf[other] for each in by_rank]
                    higher = [each - low for each, low in zip(by_rank, lower, strict=True)]
                    by_rank = [higher[0], *map(np.add, higher[1:], lower), lower[-1]]
                for place, joint in zip(places[group], by_rank, strict=True):
                    densities[place] += chances[part] @ joint
                    ranks[part, k, place] = chances[part] * (joint @ panels.weights)
    found = [panels.marginal(density) for density in densities[free]]
    if not free_weights.any():
        return found

    # Each free weight is a mixture of a few Betas, scaled to what the fixed ones leave.
    shares = Dirichlet(q.weights.alpha[:, free_weights]).marginal
    pairs, which = np.unique((shares.a + 1j * shares.b).ravel(), return_inverse=True)
    panels = Panels(betas := Beta(pairs.real, pairs.imag))
    mixes = [np.bincount(which, each.T.ravel()) for each in ranks.T[free_weights][:, free_weights]]
    left = 1 - np.nansum(mixture.fixed.get("weights", 0.0))
    return [panels.marginal(density, left) for density in mixes @ panels.pdf(betas)] + found
