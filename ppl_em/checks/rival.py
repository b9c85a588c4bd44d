"""Groups or a continuum? The smooth rival lets the chance, or the rate, vary without groups."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ppl_em.data.observations import Array
from ppl_em.em.fit import run_em
from ppl_em.em.result import Estimate
from ppl_em.model.smooth import Kernel
from ppl_em.model.specify import Model, specify
from ppl_em.phrases import counted

CLOSE = 2  # a difference in BIC below this is no evidence (Kass and Raftery 1995)
LEAST_CONCENTRATION = 1e-6
NO_SPREAD = 600  # a log concentration that is as good as infinite, yet does not overflow
MOST_CELLS = 20_000  # beyond this only `choose` fits it, since it would slow EM alone
MOST_STEPS = 100
STEP = 1e-3  # in numerical derivatives
LONGEST = 3  # Newton step along any axis, since the curvature may be nearly zero
LOG_CONCENTRATIONS = np.arange(-6.0, 26.0, 2.0)  # where the search may begin


@dataclass(frozen=True)
class Rival:
    name: str
    varying: str  # what varies smoothly, in words
    log_likelihood: float
    parameters: int
    bic: float
    concentration: float  # a + b of the beta, or the gamma's shape; infinite for one component

    def margin(self, bic: float) -> float:
        """By how much its BIC is the lower. At either of its limits it is no continuum at all."""
        return bic - self.bic if LEAST_CONCENTRATION < self.concentration < np.inf else -np.inf

    def against(self, model: Model, bic: float) -> str:
        """How it compares with a mixture of this BIC, and what follows."""
        words, count = model.mixture.family.words, model.mixture.components
        if np.isinf(margin := self.margin(bic)):
            ends = words.say("coins that give only heads or only tails")
            limit = f"one {words.component}" if self.concentration > 1 else ends
            return f"The smooth rival, a {self.name}, reduces to {limit}."
        verdict = "better than" if margin > CLOSE else "as well as" if margin > -CLOSE else None
        sentence = (
            f"A {self.name}, in which the {words.say(self.varying)} varies smoothly, does "
            f"{verdict or 'worse than'} {counted(count, words.component, words.components)} "
            f"(BIC {self.bic:,.1f} against {bic:,.1f})"
        )
        if verdict and count > 1:
            return f"{sentence}, so these data are no evidence of distinct groups."
        if margin > 0:
            return f"{sentence}, so the {words.say(self.varying)} may well vary."
        return f"{sentence}."


def better_rival(fit: Estimate) -> str | None:
    """A sentence, if the smooth rival clearly beats a sound maximum-likelihood fit."""
    model = fit.model
    if fit.log_posterior is not None or fit.doubt or len(model.cells) > MOST_CELLS:
        return None
    own, rival = bic(model, fit.log_likelihood, model.mixture.dimension), smooth_rival(model)
    return rival.against(model, own) if rival and rival.margin(own) > CLOSE else None


def bic(model: Model, log_likelihood: float, parameters: int) -> float:
    return float(parameters * np.log(model.data.observations) - 2 * log_likelihood)


@np.errstate(all="ignore")
def smooth_rival(model: Model) -> Rival | None:
    """Its maximum likelihood, with the same slopes for all rows if there are covariates.

    None for other families, where labels show the groups, and with `group` or `weights_by`.
    """
    family, cells = model.mixture.family, model.cells
    if model.mixture.weighting.predictor or cells.sizes is not None:
        return None
    if linear := family.predictor:
        family, design = family.plain, cells.statistics[:, -linear.terms :]
        cells = replace(cells, values=cells.values[:, :2])
    else:
        design = np.ones((len(cells), 1))
    if not family.smooth_rival or cells.labelled:
        return None
    name, varying, kernel = family.smooth_rival

    def log_likelihood(point: Array) -> float:
        return float(cells.counts @ kernel(cells.values, design @ point[:-1], np.exp(point[-1])))

    # With no spread every flip counts the same, and with much spread every trial does.
    outcomes, sizes = cells.values.T
    means = [cells.counts @ outcomes / (cells.counts @ sizes)]
    means.append(np.average(outcomes / sizes, weights=cells.counts))
    pooled, spread = np.clip(family.parameters[0].support.to_free(means), -700, 700)[:, None]
    if linear:
        name, one = f"{name} regression", run_em(specify(model.data, 1, family=family))
        pooled, spread = linear.scaled(one.params)[0], spread * np.eye(design.shape[1])[0]
    starts = [np.append(mean, each) for mean in (pooled, spread) for each in LOG_CONCENTRATIONS]
    point = max(starts, key=log_likelihood)
    for _ in range(MOST_STEPS):
        step = _newton_step(kernel, cells.values, cells.counts, design, point)
        before = log_likelihood(point)
        trials = (point + step / 2**halvings for halvings in range(12))
        point = next((each for each in trials if log_likelihood(each) > before), point)
        if log_likelihood(point) - before < 1e-10:
            break

    single, value = log_likelihood(np.append(pooled, NO_SPREAD)), log_likelihood(point)
    varies = value - single > 1e-8 + 1e-12 * abs(single)
    value = (value if varies else single) + float(cells.counts @ cells.log_constant)
    concentration = float(np.exp(point[-1])) if varies else np.inf
    return Rival(name, varying, value, len(point), bic(model, value, len(point)), concentration)


def _newton_step(
    kernel: Kernel, values: Array, counts: Array, design: Array, point: Array
) -> Array:
    """Uphill in the coefficients and the log concentration, also where it is not concave."""
    predictor = design @ point[:-1]

    def at(a: int, b: int) -> Array:
        """Each cell's log-likelihood, a steps on in the predictor and b in the concentration."""
        return counts * kernel(values, predictor + a * STEP, np.exp(point[-1] + b * STEP))

    centre, right, left, up, down = at(0, 0), at(1, 0), at(-1, 0), at(0, 1), at(0, -1)
    gradient = np.append((right - left) @ design, (up - down).sum()) / (2 * STEP)
    own = design.T * (right - 2 * centre + left) @ design
    cross = (at(1, 1) - at(1, -1) - at(-1, 1) + at(-1, -1))[None] @ design / 4
    hessian = np.block([[own, cross.T], [cross, (up - 2 * centre + down).sum()]]) / STEP**2
    curvatures, axes = np.linalg.eigh(np.nan_to_num(hessian))
    return axes @ np.clip(gradient @ axes / (np.abs(curvatures) + 1e-300), -LONGEST, LONGEST)
