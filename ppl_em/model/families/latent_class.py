"""Several yes/no items for each row, independent within a class."""

import numpy as np

from ppl_em.data.observations import Answers, Array, Data
from ppl_em.model.cells import Cells
from ppl_em.model.families.formulas import LATENT_CLASS
from ppl_em.model.families.items import Items
from ppl_em.model.family import Totals, Words, log
from ppl_em.model.parameters import Parameter, Params, Support
from ppl_em.model.priors import Beta


class LatentClass(Items):
    """Class k says yes to item j with probability p[k, j]. Values are 1, 0 or NaN for each item."""

    name = "latent-class"
    words = Words(
        "class", "row", "answers", "share of yes answers", "overall chance of yes", "yes answers"
    )
    parameters = (Parameter("p", Support.UNIT, "chance of yes", "p", dims=("item",)),)
    formulas = LATENT_CLASS

    # The log density, which is all that the E-step needs

    def statistics(self, values: Array) -> Array:
        """A yes column for each item, then a no column. A missing answer is neither."""
        return np.concatenate([values == 1, values == 0], axis=-1).astype(float)

    def log_kernel(self, params: Params, statistics: Array) -> Array:
        """Σ over items of yes · log p + no · log(1 − p)."""
        p = params["p"]
        return log(np.concatenate([p, 1 - p], axis=-1)) @ statistics.mT

    # The M-step

    def totals(self, statistics: Array, shares: Array) -> Totals:
        sums, items = shares @ statistics, statistics.shape[-1] // 2
        return {"yes": sums[..., :items], "no": sums[..., items:]}

    def maximise(self, totals: Totals, prior: Beta | None, fixed: Params) -> Params:
        """p = yes / (yes + no), item by item. A Beta prior adds a − 1 yeses and b − 1 noes."""
        yes, no = totals["yes"], totals["no"]
        if prior is not None:
            yes, no = yes + (prior.a - 1), no + (prior.b - 1)
        return {"p": yes / (yes + no)}

    # The conjugate prior

    def prior(self, cells: Cells, components: int, strength: float = 1) -> Beta:
        return Beta(strength, strength)

    def update(self, prior: Beta, totals: Totals) -> Beta:
        return Beta(prior.a + totals["yes"], prior.b + totals["no"])

    def expected_log_kernel(self, q: Beta, fixed: Params, statistics: Array) -> Array:
        return np.concatenate(q.expected_terms(), axis=-1) @ statistics.mT

    # Simulation and prediction

    def draw(self, params: Params, design: Array, rng: np.random.Generator) -> Array:
        return design + (rng.random(design.shape) < params["p"])

    def mean(self, params: Params) -> Array:
        return params["p"].mean(axis=-1)

    def item_answers(self, data: Data) -> Answers:
        named = tuple((*each, "other")[:2] for each in data.answers)
        return named or (("no", "yes"),) * len(data.columns)

    def answer_chances(self, params: Params) -> Array:
        p = params["p"]
        return np.stack([1 - p, p], axis=-1).reshape(*p.shape[:-1], -1)

    # What the data can determine

    def score(self, params: Params, statistics: Array) -> Params:
        yes, no = np.split(statistics.T, 2)
        p = params["p"][..., None]
        return {"p": yes / p - no / (1 - p)}

    def too_little(self, cells: Cells, components: int) -> str | None:
        """The answer patterns must outnumber the unknowns (Goodman 1974)."""
        needed = next(j for j in range(1, 64) if 2**j >= components * (j + 1))
        needed += components == 3  # four items pass the count, yet are the known exception
        items = cells.values.shape[1]
        if items >= needed:
            return None
        return self.words.say(
            f"With {items} item{'s' * (items != 1)}, only the overall chances of the answers can "
            f"be known: telling {components} classes apart takes at least {needed} items."
        )
