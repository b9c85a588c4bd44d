"""The marginals of sorted parameters, in a finite mixture of conjugate posteriors.

Given an allocation, the components are independent. Sorting them couples them again, but only
through one-dimensional integrals, which Gauss–Legendre panels take to about ten digits.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from scipy.special import betainc

from ppl_em.data.observations import Array, Indices
from ppl_em.em.problem import blocks
from ppl_em.model.fixed import PartlyFixed
from ppl_em.model.labels import standard_order
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params
from ppl_em.model.priors import Beta

ORDER = 8
NODES, NODE_WEIGHTS = legendre.leggauss(ORDER)  # on −1 to 1
TAILS = np.array([0.025, 0.975])


@dataclass(frozen=True, eq=False)
class Panels:
    """Stretches of the real line, end to end, each with ORDER nodes."""

    nodes: Array
    widths: Array

    @classmethod
    def covering(cls, posteriors: Any) -> "Panels":
        """Fine wherever some posterior is."""
        centres, variances = (each.ravel() for each in posteriors.real_moments())
        sds = np.sqrt(variances)
        # Tails are Gaussian for a narrow posterior, and exponential for a wide one.
        margin = 8 * sds + 20 * np.minimum(variances, sds)
        fine = 1.5 * np.minimum(sds, 0.8)
        edges, last = [(centres - margin).min()], min((centres + margin).max(), 600)
        while edges[-1] < last:
            near = np.maximum(fine, 0.35 * np.abs(edges[-1] - centres)).min()
            edges.append(edges[-1] + min(near, max(1.2, 0.35 * abs(edges[-1] - centres.max()))))
        widths = np.diff(edges)
        nodes = np.array(edges[:-1])[:, None] + np.outer(widths, (NODES + 1) / 2)
        return cls(nodes.ravel(), widths)

    @property
    def weights(self) -> Array:
        """Those of the nodes in an integral over the whole line."""
        return (np.outer(self.widths, NODE_WEIGHTS) / 2).ravel()

    def cdf(self, pdf: Array) -> Array:
        """At each node, by the polynomial through its panel's nodes: (..., node)."""
        polynomials = np.linalg.inv(legendre.legvander(NODES, ORDER - 1))
        up_to_node = legendre.legval(NODES, legendre.legint(polynomials, lbnd=-1))
        scaled = (pdf * self.widths.repeat(ORDER) / 2).reshape(-1, ORDER)
        whole = (scaled @ NODE_WEIGHTS).reshape(*pdf.shape[:-1], -1)
        before = (whole.cumsum(axis=-1) - whole).repeat(ORDER, axis=-1)
        return (scaled @ up_to_node).reshape(pdf.shape) + before

    def limits(self, pdf: Array) -> Array:
        """Where the CDF of one density reaches each of TAILS."""
        scaled = pdf.reshape(-1, ORDER) * self.widths[:, None] / 2
        below = np.append(0, (scaled @ NODE_WEIGHTS).cumsum())
        at = np.clip(np.searchsorted(below, TAILS) - 1, 0, len(self.widths) - 1)
        cdf = legendre.legint(legendre.legfit(NODES, scaled[at].T, ORDER - 1), lbnd=-1)
        within = _bisect(lambda x: below[at] + legendre.legval(x, cdf, tensor=False) - TAILS, -1, 1)
        return self.nodes.reshape(-1, ORDER)[at].mean(axis=1) + within * self.widths[at] / 2


def of_allocations(posteriors: Any, rows: Indices | slice) -> Any:
    return replace(
        posteriors, **{name: value[rows] for name, value in posteriors.arguments.items()}
    )


def sorted_densities(
    mixture: Mixture, posteriors: Any, chances: Array, panels: Panels, like: Params | None
) -> tuple[Array, Array]:
    """The density of each place's parameter (K, node), and P(k ends in place j) (state, K, K)."""
    components, weights = mixture.components, panels.weights
    terms = posteriors.from_real(panels.nodes)[2]
    places = np.arange(components) if like is None else standard_order(mixture, like)
    density = np.zeros((components, len(weights)))
    ranks = np.zeros((len(chances), components, components))
    for part in blocks(len(chances), components * len(weights)):
        some = of_allocations(posteriors, part)
        arguments = np.stack([*some.arguments.values()], axis=-1).swapaxes(0, 1)
        pdf = np.exp(np.maximum(arguments @ terms - some.log_normaliser().T[..., None], -200))
        cdf = panels.cdf(pdf)
        for group in mixture.exchangeable:
            if not mixture.estimated[components + group[0]]:  # fixed alike, so never exchanged
                ranks[part, group, group] = 1
                continue
            for k in group:
                # by_rank[r]: k's density, jointly with exactly r others of its group lying lower.
                by_rank = [pdf[k]]
                for other in group[group != k]:
                    lower = [each * cdf[other] for each in by_rank]
                    higher = [each - low for each, low in zip(by_rank, lower, strict=True)]
                    by_rank = [higher[0], *map(np.add, higher[1:], lower), lower[-1]]
                for place, joint in zip(places[group], by_rank, strict=True):
                    density[place] += chances[part] @ joint
                    ranks[part, k, place] = joint @ weights
    return density, ranks


def weight_marginals(weights: PartlyFixed, ranks: Array) -> tuple[list[Array], Array]:
    """Each free weight is a mixture of scaled Betas: their densities, and limits (2, weight)."""
    free, given = np.flatnonzero(weights.free), weights.shares
    left, ranks = weights.left[free[0]], ranks[:, free][..., free]
    pairs, which = np.unique((given.a + 1j * given.b)[:, free], return_inverse=True)
    each = Beta(pairs.real[:, None], pairs.imag[:, None])
    means, variances = each.moments()
    low, high = (means - 6 * variances**0.5).min(), (means + 6 * variances**0.5).max()
    grid = np.linspace(max(low, 0.0), min(high, 1.0), 402)[1:-1]
    shapes = np.exp(each.log_densities(grid)[0])
    shares = np.array([np.bincount(which.ravel(), x.ravel()) for x in np.moveaxis(ranks, -1, 0)])

    def beyond(x: Array) -> Array:
        return (shares.T * betainc(each.a, each.b, x[:, None])).sum(axis=1) - TAILS[:, None]

    limits = _bisect(beyond, np.zeros((2, len(shares))), 1)
    return [np.array([left * grid, share @ shapes / left]) for share in shares], left * limits


def _bisect(rising: Callable[[Array], Array], low: Any, high: Any) -> Array:
    for _ in range(45):
        middle = (low + high) / 2
        short = rising(middle) < 0
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return (low + high) / 2
