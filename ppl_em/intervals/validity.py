"""Where an interval around an estimate would not be valid, and what is known even then."""

import numpy as np

from ppl_em.em.driver import DEGENERATE
from ppl_em.em.result import Estimate, Fit
from ppl_em.intervals.information import on_edge
from ppl_em.model.uncertainty import Reasons, Z


def obstacles(estimate: Estimate) -> Reasons:
    """For each quantity, why no interval around this estimate would be valid."""
    mixture = estimate.model.mixture
    everywhere = None
    if isinstance(estimate, Fit) and estimate.stop == DEGENERATE:
        everywhere = "the fit is a spike"
    elif not estimate.converged:
        everywhere = "the fit has not converged"
    elif not estimate.is_best_maximum:
        everywhere = "a higher maximum exists"
    elif estimate.redundant_components:
        everywhere = f"on a ridge, with a redundant {mixture.family.words.component}"
    edge = on_edge(mixture, estimate.params)
    # With every component on an edge, the overall mean looks surer than it is.
    cornered = bool(edge.any() and edge[mixture.describes.any(axis=0) & mixture.estimated].all())
    reasons = np.select(
        [~mixture.touched(mixture.estimated, True), ~estimate.identified, estimate.unbounded],
        ["fixed", "not identified", "no finite estimate"],
        np.where(
            mixture.touched(edge, cornered), everywhere or "on the boundary", everywhere or ""
        ),
    )
    undefined = np.isnan(mixture.measure(estimate.params)) & (reasons == "")
    return [str(reason) or None for reason in np.where(undefined, "not a finite number", reasons)]


def wilson(chance: float, size: float) -> tuple[float, float, float]:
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
    chances = family.determined(fit.params, cells)
    known = (
        fit.equivalence.determines(
            lambda params: np.transpose(
                [value for value, _ in family.determined(params, cells).values()]
            )
        )
        if chances
        else ()
    )
    return {
        name: wilson(float(value), size)
        for (name, (value, size)), is_known in zip(chances.items(), known, strict=True)
        if is_known
    }
