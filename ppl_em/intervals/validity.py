"""Where an interval around an estimate would not be valid, and what is known even then."""

from itertools import compress

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ppl_em.data.observations import Array
from ppl_em.em.driver import DEGENERATE
from ppl_em.em.result import Estimate, Fit
from ppl_em.model.mixture import Mixture
from ppl_em.model.parameters import Params
from ppl_em.model.uncertainty import Reasons, Z, with_reason


def on_edge(mixture: Mixture, params: Params) -> NDArray[np.bool_]:
    """Which free entries lie on the boundary of their range."""
    return (mixture.packing.parameter_scale(mixture.packing.pack(params)) <= 0) & mixture.estimated


def obstacles(estimate: Estimate) -> Reasons:
    """For each quantity, the first reason why no interval around this estimate would be valid."""
    mixture = estimate.model.mixture
    edge, word = on_edge(mixture, estimate.params), mixture.family.words.component
    # With every component on an edge, the overall mean looks surer than it is.
    cornered = bool(edge.any() and edge[mixture.describes.any(axis=0) & mixture.estimated].all())
    faults: dict[str, ArrayLike] = {
        "fixed": ~mixture.touched(mixture.estimated, True),
        "not identified": ~estimate.identified,
        "no finite estimate": estimate.unbounded,
        "the fit is a spike": isinstance(estimate, Fit) and estimate.stop == DEGENERATE,
        "the fit has not converged": not estimate.converged,
        "a higher maximum exists": not estimate.is_best_maximum,
        f"on a ridge, with a redundant {word}": bool(estimate.redundant_components),
        "on the boundary": mixture.touched(edge, cornered),
        "not a finite number": np.isnan(mixture.measure(estimate.params)),
    }
    reasons: Reasons = [None] * len(mixture.quantities)
    for why, where in faults.items():
        reasons = with_reason(reasons, why, where)
    return reasons


def wilson(chance: float | Array, size: float) -> tuple[float, float, float]:
    """Wilson's interval: the usual one for a share, and cautious for any mean of values in 0..1."""
    pull = Z**2 / size
    half = np.sqrt(max(pull * chance * (1 - chance), 0) + pull**2 / 4)
    low, high = np.clip((chance + pull / 2 + np.array([-half, half])) / (1 + pull), 0, 1)
    return float(chance), float(low), float(high)


def known_chances(fit: Estimate) -> dict[str, tuple[float, float, float]]:
    """The family's chances that are determined although the parameters are not."""
    family, cells = fit.model.mixture.family, fit.model.cells
    if fit.model.mixture.formulas or not (fit.equivalence and fit.is_best_maximum):
        return {}

    def values(params: Params) -> Array:
        return np.transpose([value for value, _ in family.determined(params, cells).values()])

    chances = family.determined(fit.params, cells)
    known = compress(chances, fit.equivalence.determines(values)) if chances else ()
    return {name: wilson(*chances[name]) for name in known}
