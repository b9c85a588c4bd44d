"""Groups or a continuum? The smooth rival lets the chance, or the rate, vary without groups."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ppl_em.em.fit import run_em
from ppl_em.em.result import Estimate
from ppl_em.model.families.beta_binomial import BetaBinomial
from ppl_em.model.families.negative_binomial import NegativeBinomial
from ppl_em.model.families.overdispersed import INFINITE_SIZE
from ppl_em.model.specify import Model, specify
from ppl_em.phrases import counted

CLOSE = 2  # a difference in BIC below this is no evidence (Kass and Raftery 1995)
LEAST_CONCENTRATION = 1e-6
MOST_CELLS = 20_000  # beyond this only `choose` fits it, since it would slow EM alone
# For each family that has one: its rival, and what varies smoothly in that.
RIVALS = {"binomial": (BetaBinomial(), "chance"), "poisson": (NegativeBinomial(), "rate")}


@dataclass(frozen=True)
class Rival:
    name: str
    varying: str  # what varies smoothly, in words
    log_likelihood: float
    parameters: int
    aic: float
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
        ours = counted(count, words.component, words.components)
        if model.mixture.zero_inflated:
            ours = f"{counted(count - 1, words.component, words.components)} and extra zeros"
        sentence = (
            f"A {self.name}, in which the {words.say(self.varying)} varies smoothly, does "
            f"{verdict or 'worse than'} {ours} "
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
    own, rival = fit.criteria["bic"], smooth_rival(model)
    return rival.against(model, own) if rival and rival.margin(own) > CLOSE else None


@np.errstate(all="ignore")
def smooth_rival(model: Model) -> Rival | None:
    """Its maximum likelihood, with the same slopes for all rows if there are covariates.

    None for other families, where labels show the groups, and with `group` or `weights_by`.
    """
    mixture, cells = model.mixture, model.cells
    grouped_or_known = mixture.weighting.predictor or cells.sizes is not None or cells.labelled
    if mixture.family.name not in RIVALS or grouped_or_known:
        return None
    family, varying = RIVALS[mixture.family.name]
    fit = run_em(specify(model.data, 1, family=family))
    name = family.name.replace("negative-", "negative ")
    if mixture.family.linear_predictor:
        name += " regression"
    size = float(fit.params["size"][0])
    concentration = size if size < INFINITE_SIZE else np.inf
    return Rival(name, varying, fit.log_likelihood, concentration=concentration, **fit.criteria)
