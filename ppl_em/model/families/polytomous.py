"""Latent classes whose items have any number of answers."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ppl_em.data.observations import Answers, Array, Data, Indices
from ppl_em.model.categorical import categorical
from ppl_em.model.cells import Cells
from ppl_em.model.constrained import Probabilities, sum_within
from ppl_em.model.families.formulas import POLYTOMOUS
from ppl_em.model.families.items import Items
from ppl_em.model.family import Totals, Words, log
from ppl_em.model.parameters import Parameter, Params, Support
from ppl_em.model.priors import Dirichlet, Distribution, write_rows


@dataclass(frozen=True, eq=False)
class ItemDirichlet(Dirichlet):
    """An independent Dirichlet for each item, with all their answers along the last axis."""

    sizes: tuple[int, ...] = field(kw_only=True)

    read = Distribution.read  # one number for all answers

    def total(self, values: Array) -> Array:
        return sum_within(values, self.sizes)

    @property
    def form(self) -> str:
        return "Dirichlet(alpha)"

    def __str__(self) -> str:
        return write_rows("Dirichlet", self.alpha[:, :1])


@dataclass(frozen=True, eq=False)
class Polytomous(Items):
    """Class k gives the answer a of an item with probability p[k, a], as poLCA's model does."""

    answers: Answers  # type: ignore[misc]

    name = "latent-class"
    words = Words(
        "class", "row", "answers", "place of the answers, from first (0) to last (1)",
        "overall place of the answers", "sum of the answers' places",
    )  # fmt: skip
    formulas = POLYTOMOUS

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.answers))

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (
            Probabilities(
                "p", Support.UNIT, "chance of this answer", "p", ("answer",), sizes=self.sizes
            ),
        )

    @property
    def items(self) -> Indices:
        """The item of each answer."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    @property
    def places(self) -> Indices:
        """Each answer's place within its item."""
        return np.concatenate([np.arange(size) for size in self.sizes])

    def parameter_coords(self, columns: Sequence[str]) -> dict[str, tuple[str, ...]]:
        items = zip(columns, self.answers, strict=True)
        return {"answer": tuple(f"{item}={answer}" for item, own in items for answer in own)}

    # The log density, which is all that the E-step needs

    def statistics(self, values: Array) -> Array:
        """A column of 0 and 1 for each answer. A missing answer is none of them."""
        return (values.mT[..., self.items, :] == self.places[:, None]).astype(float).mT

    def log_kernel(self, params: Params, statistics: Array) -> Array:
        """Σ over the answers given of log p."""
        return log(params["p"]) @ statistics.mT

    # The M-step

    def totals(self, statistics: Array, shares: Array) -> Totals:
        return {"answers": shares @ statistics}

    def maximise(self, totals: Totals, prior: ItemDirichlet | None, fixed: Params) -> Params:
        """Each answer's share of its item's. A Dirichlet prior adds alpha − 1 to each."""
        counts = totals["answers"] + (0 if prior is None else prior.alpha - 1)
        return {"p": counts / sum_within(counts, self.sizes)}

    # The conjugate prior

    def prior(self, cells: Cells, components: int, strength: float = 1) -> ItemDirichlet:
        return ItemDirichlet(np.full(sum(self.sizes), strength), sizes=self.sizes)

    def update(self, prior: ItemDirichlet, totals: Totals) -> ItemDirichlet:
        return ItemDirichlet(prior.alpha + totals["answers"], sizes=self.sizes)

    def expected_log_kernel(self, q: ItemDirichlet, fixed: Params, statistics: Array) -> Array:
        return q.expected_log() @ statistics.mT

    # Simulation and prediction

    def draw(self, params: Params, design: Array, rng: np.random.Generator) -> Array:
        drawn = design.copy()
        for item, p in enumerate(np.split(params["p"], np.cumsum(self.sizes)[:-1], axis=-1)):
            drawn[:, item] += categorical(p, rng)
        return drawn

    def as_points(self, values: Array) -> Array:
        return self.statistics(values)

    def mean(self, params: Params) -> Array:
        return params["p"] @ self.places / max(sum(self.sizes) - len(self.sizes), 1)

    def item_answers(self, data: Data) -> Answers:
        return self.answers

    def answer_chances(self, params: Params) -> Array:
        return params["p"]

    def score(self, params: Params, statistics: Array) -> Params:
        return {"p": statistics.T / params["p"][..., None]}
