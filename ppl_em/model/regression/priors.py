"""The priors of a regression: weak Normals on the scaled columns, stated in the user's units.

An intercept's prior is for its value at the average covariates, where the data can speak of it.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.model.cells import Cells
from ppl_em.model.family import Family
from ppl_em.model.newton import newton
from ppl_em.model.normal_gamma import SqrtInverseGamma
from ppl_em.model.parameters import Params
from ppl_em.model.predictor import LinearPredictor
from ppl_em.model.priors import Distribution, Normal
from ppl_em.model.spacing import spaced

# Least trimmed squares needs only a rough answer here.
TRIMMED_ROWS, TRIMMED_STARTS, TRIMMED_STEPS = 300, 24, 4


def default_priors(
    plain: Family,
    linear: LinearPredictor,
    cells: Cells,
    level: Params,
    components: int,
    strength: float,
) -> dict[str, Distribution]:
    """Each coefficient's is centred on its value in `level`, the fit that has no slopes."""
    own, design = linear.split(cells.statistics)
    sds = np.tile(linear.prior_sds(design, cells.counts) / strength**0.5, (components, 1))
    priors: dict[str, Distribution] = {
        name: Normal(level[name], sd).broadcast(sd.shape) for name, sd in linear.parted(sds).items()
    }
    first, *others = plain.parameters
    if others:
        weak = plain.weak_priors(replace(cells, statistics=own), components, strength)
        priors |= {each.name: weak[each.name] for each in others}
    if first.scale:
        width = _tightest_fit(own[:, 0], design, linear.unit, components)
        of_sigma = SqrtInverseGamma(strength, strength * width**2 / 2)
        priors[first.scale] = of_sigma.broadcast((components,))
    return priors


def _tightest_fit(outcomes: Array, design: Array, unit: float, components: int) -> float:
    """How closely one regression can fit half a component's rows, by least trimmed squares.

    The residuals of one regression for all would be far too wide where components lie apart.
    """
    some = np.argsort(outcomes)[spaced(len(outcomes), TRIMMED_ROWS)]
    outcomes, design = (outcomes[some] - outcomes[some[0]]) / unit, design[some]
    size, terms = design.shape
    kept = min(max(size // (2 * components), 2 * terms + 4), size)
    chosen = np.random.default_rng(0).random((TRIMMED_STARTS, size)).argsort()[:, : terms + 1]
    for _ in range(TRIMMED_STEPS):
        x, y = design[chosen], outcomes[chosen]
        gaps = np.abs(outcomes - newton((y[:, None] @ x)[:, 0], x.mT @ x) @ design.T)
        chosen = gaps.argpartition(kept - 1, axis=-1)[:, :kept]
    width = np.take_along_axis(gaps, chosen, axis=-1).max(axis=-1).min()
    # Outcomes that were rounded can lie on a line exactly.
    steps = np.diff(np.unique(outcomes))
    return unit * max(width, steps.min() / 2 if len(steps) else 1, 1e-6)
